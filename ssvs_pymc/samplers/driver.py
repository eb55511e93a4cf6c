"""The compiled driver: whole chains on threads, or on the workers of an executor."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

import cloudpickle
import numpy as np
from scipy.sparse import issparse

from ssvs_pymc.common.arrays import Draws, end_to_end
from ssvs_pymc.common.checks import require_above, whole_number
from ssvs_pymc.common.messages import SamplingWarning, warn
from ssvs_pymc.common.monte_carlo import FEWEST_DRAWS, mcse
from ssvs_pymc.common.workers import Progress, core_count, one_blas_thread, threads
from ssvs_pymc.samplers.chain import DEFAULT_TUNE, Chain

MOST_WORK_A_CHAIN = 60e9  # counted nanoseconds that target_mcse may spend on its last run
MOST_WATCHED = 1000

type Start = Callable[[], Chain]


type Seed = int | np.random.Generator | None


class Plan:
    """The checked arguments of `Regression.sample`. `seed` reproduces even an unseeded run."""

    def __init__(
        self,
        draws: int,
        chains: int,
        cores: int | None,
        random_seed: Seed,
        progressbar: bool,
        tune: int = DEFAULT_TUNE,
        target_mcse: float | None = None,
        executor: Any = None,
    ) -> None:
        self.draws, self.tune = whole_number("draws", draws, 1), whole_number("tune", tune)
        self.chains, self.cores = whole_number("chains", chains, 1), core_count(cores)
        if random_seed is None or isinstance(random_seed, np.random.Generator):
            random_seed = int(np.random.default_rng(random_seed).integers(2**63))
        self.seed = whole_number("random_seed", random_seed)
        if target_mcse is not None:
            require_above("target_mcse", target_mcse)
        self.target_mcse, self.progressbar = target_mcse, progressbar
        self.executor = _as_executor(executor)


def _finished(running: Collection[Future]) -> set[Future]:
    # The time-out lets Ctrl-C through on Windows, where a plain wait blocks it.
    return wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done


class _Run:
    """One pass of every chain, in calls short enough for them to take turns and be interrupted."""

    def __init__(self, chains: list[Chain], draws: int) -> None:
        self.chains, self.draws = chains, draws
        self.filled = [0] * len(chains)
        # Asking for no draws gives the shapes, and compiles here, where Ctrl-C can reach.
        empty = chains[0].advance(0)
        self.dense = {
            name: np.empty((len(chains), draws, *own.shape[1:]), dtype=own.dtype)
            for name, own in empty.items()
            if not issparse(own)
        }
        self.sparse = [[{name: empty[name] for name in empty.keys() - self.dense}] for _ in chains]

    def steps(self, index: int, tune: int | None) -> Iterator[int]:
        chain = self.chains[index]
        if tune is not None:
            yield from (0 for _ in chain.tune(tune))
        for count in chain.batches(self.draws):
            batch, start = chain.advance(count), self.filled[index]
            for name, values in self.dense.items():
                values[index, start : start + count] = batch.pop(name)
            self.sparse[index].append(batch)
            self.filled[index] += count
            yield count

    def complete(self, pool: Executor, width: int, progress: Progress, tune: int | None) -> None:
        """The chain that is furthest behind goes next, so all end together, however they differ."""
        steps = [self.steps(index, tune) for index in range(len(self.chains))]
        waiting, running = list(range(len(steps))), dict[Future, int]()
        while waiting or running:
            waiting.sort(key=self.filled.__getitem__)
            while waiting and len(running) < width:
                index = waiting.pop(0)
                running[pool.submit(next, steps[index], None)] = index
            for done in _finished(running):
                index, count = running.pop(done), done.result()
                if count is not None:
                    progress.update(count)
                    waiting.append(index)

    def so_far(self) -> Draws:
        """The draws that every chain has reached, one chain after another."""
        count = min(self.filled)
        sparse = [
            {name: own[:count] for name, own in end_to_end(one).items()} for one in self.sparse
        ]
        dense = {
            name: own[:, :count].reshape(-1, *own.shape[2:]) for name, own in self.dense.items()
        }
        return dense | end_to_end(sparse)

    def longest(self) -> float:
        """The counted work of the slowest chain."""
        return max(self.draws * chain.cycles * chain.cycle_cost for chain in self.chains)

    def lengthened(self, factor: float) -> "_Run":
        for chain in self.chains:
            chain.cycles = math.ceil(chain.cycles * factor)
        return _Run(self.chains, self.draws)


def _whole_chain(start: bytes, draws: int, tune: int, factors: list[float]) -> tuple[Draws, float]:
    """A worker's task. It depends on its arguments alone, so another worker can take it over."""
    with one_blas_thread:
        run = _Run([cloudpickle.loads(start)()], draws)
        sum(run.steps(0, tune))
        for factor in factors:
            run = run.lengthened(factor)
            sum(run.steps(0, None))
    return run.so_far(), run.longest()


class _ShippedRun:
    """One pass of every chain in other processes.

    A chain's state does not survive pickling, so a later pass replays the earlier, shorter ones.
    """

    def __init__(self, starts: list[bytes], draws: int, tune: int, factors: list[float]) -> None:
        self.starts, self.draws, self.tune, self.factors = starts, draws, tune, factors
        self.results: dict[int, tuple[Draws, float]] = {}

    @property
    def filled(self) -> list[int]:
        return [self.draws] * len(self.results) or [0]

    def complete(self, pool: Executor, width: int, progress: Progress, tune: int | None) -> None:
        running: dict[Future, int] = {}
        try:
            for index, start in enumerate(self.starts):
                task = pool.submit(_whole_chain, start, self.draws, self.tune, self.factors)
                running[task] = index
            while running:
                for done in _finished(running):
                    self.results[running.pop(done)] = done.result()
                    progress.update(self.draws)
        finally:
            for task in running:
                task.cancel()

    def so_far(self) -> Draws:
        return end_to_end([self.results[index][0] for index in sorted(self.results)])

    def longest(self) -> float:
        return max(work for _, work in self.results.values())

    def lengthened(self, factor: float) -> "_ShippedRun":
        return _ShippedRun(self.starts, self.draws, self.tune, [*self.factors, factor])


def _needed_factor(run: _Run | _ShippedRun, target_mcse: float, effort: float) -> float | None:
    """How many times the cycles a draw should meet the target. None if there is no need or room."""
    inclusion = run.so_far()["inclusion_probability"]
    floor = 1 / (inclusion.shape[0] * effort)  # as in `ModelPosterior.pip_mcse`
    if issparse(inclusion):  # the largest errors are among the terms that are in most often
        inclusion = inclusion[:, np.argsort(-inclusion.sum(axis=0))[:MOST_WATCHED]].toarray()
    inclusion = inclusion.reshape(len(run.filled), run.draws, -1)
    error = math.hypot(mcse(inclusion).max(initial=0), floor)
    if not error > target_mcse:
        return None
    factor = min(max(1.5 * (error / target_mcse) ** 2, 2), MOST_WORK_A_CHAIN / run.longest())
    if factor < 1.5:
        warn(
            f"target_mcse={target_mcse:g} was not reached within the limit of about a minute a "
            f"chain: the largest error is {error:.2g}. More chains will lower it.",
            SamplingWarning,
        )
        return None
    return factor


def _as_executor(given: Any) -> Executor | None:
    if hasattr(given, "get_executor"):
        return given.get_executor(pure=False)
    if given is not None and not isinstance(given, Executor):
        raise TypeError(
            "executor must be a dask.distributed.Client or a concurrent.futures executor, such as "
            f"ProcessPoolExecutor(), not {given!r}."
        )
    return given


def sample_chains(starts: Sequence[Start], plan: Plan) -> tuple[Draws, int, float]:
    """The chains' draws end to end, the number of chains, and a draw's lengthening.

    A run that misses `target_mcse` becomes the warm-up of a longer one with as many stored draws,
    so precision costs no memory. Ctrl-C returns the draws that every chain has reached or, from
    other processes, the chains that have finished.
    """
    executor, draws, target = plan.executor, plan.draws, plan.target_mcse
    kept, effort = None, 1.0
    run: _Run | _ShippedRun
    with one_blas_thread:
        if executor is None or isinstance(executor, ThreadPoolExecutor):
            run = _Run([start() for start in starts], draws)
        else:
            run = _ShippedRun([cloudpickle.dumps(start) for start in starts], draws, plan.tune, [])
    try:
        with (
            threads(min(plan.cores, len(starts))) as own,
            Progress("Sampling", draws * len(starts), plan.progressbar) as progress,
        ):
            width = len(starts) if executor else plan.cores
            run.complete(executor or own, width, progress, plan.tune)
            while target is not None and (factor := _needed_factor(run, target, effort)):
                kept, run = run, run.lengthened(factor)
                progress.reset()
                run.complete(executor or own, width, progress, tune=None)
                effort *= factor
    except KeyboardInterrupt:
        run = kept or run
        if min(run.filled) < FEWEST_DRAWS:
            raise
        chains = "each chain" if len(run.filled) == len(starts) else "each finished chain"
        warn(f"Interrupted: keeping {min(run.filled):,} draws of {chains}.", SamplingWarning)
    return run.so_far(), len(run.filled), effort
