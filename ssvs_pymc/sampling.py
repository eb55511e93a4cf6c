"""The compiled driver: whole chains on threads."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, wait

import numpy as np

from ssvs_pymc.chain import Chain, Draws
from ssvs_pymc.messages import SamplingWarning, warn
from ssvs_pymc.monte_carlo import FEWEST_DRAWS, mcse
from ssvs_pymc.workers import Progress, threads

MOST_WORK_A_CHAIN = 60e9  # counted nanoseconds that target_mcse may spend on its last run


class _Run:
    """One pass of every chain, in calls short enough for them to take turns and be interrupted."""

    def __init__(self, chains: list[Chain], draws: int) -> None:
        self.chains, self.draws = chains, draws
        self.filled = [0] * len(chains)
        # Asking for no draws gives the shapes, and compiles here, where Ctrl-C can reach.
        self.stored = {
            name: np.empty((len(chains), draws, *empty.shape[1:]), dtype=empty.dtype)
            for name, empty in chains[0].advance(0).items()
        }

    def _steps(self, index: int, tune: int | None) -> Iterator[int]:
        chain = self.chains[index]
        if tune is not None:
            yield from (0 for _ in chain.tune(tune))
        for count in chain.batches(self.draws):
            start = self.filled[index]
            for name, values in chain.advance(count).items():
                self.stored[name][index, start : start + count] = values
            self.filled[index] += count
            yield count

    def complete(self, pool: Executor, progress: Progress, tune: int | None) -> None:
        steps = [self._steps(index, tune) for index in range(len(self.chains))]
        running = {pool.submit(next, own, None): own for own in steps}
        while running:
            # The time-out lets Ctrl-C through on Windows, where a plain wait blocks it.
            for done in wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done:
                own, count = running.pop(done), done.result()
                if count is not None:
                    progress.update(count)
                    running[pool.submit(next, own, None)] = own

    def so_far(self) -> Draws:
        return {name: values[:, : min(self.filled)] for name, values in self.stored.items()}


def _lengthen(run: _Run, target_mcse: float) -> bool:
    """Give each draw the cycles that should meet the target. False if there is no need or room."""
    error = float(mcse(run.stored["inclusion_probability"]).max())
    if not error > target_mcse:
        return False
    longest = max(run.draws * chain.cycles * chain.cycle_cost for chain in run.chains)
    factor = min(max(1.5 * (error / target_mcse) ** 2, 2), MOST_WORK_A_CHAIN / longest)
    if factor < 1.5:
        warn(
            f"target_mcse={target_mcse:g} was not reached within the limit of about a minute a "
            f"chain: the largest error is {error:.2g}. More chains will lower it.",
            SamplingWarning,
        )
        return False
    for chain in run.chains:
        chain.cycles = math.ceil(chain.cycles * factor)
    return True


def sample_chains(
    chains: list[Chain],
    draws: int,
    tune: int,
    cores: int,
    progressbar: bool,
    target_mcse: float | None,
) -> Draws:
    """Tune the chains and return their draws, as (chain, draw, ...) arrays.

    A run that misses `target_mcse` becomes the warm-up of a longer one with as many stored draws,
    so precision costs no memory. Ctrl-C returns the draws that every chain has reached.
    """
    run, kept = _Run(chains, draws), None
    try:
        with (
            threads(min(cores, len(chains))) as pool,
            Progress("Sampling", draws * len(chains), progressbar) as progress,
        ):
            run.complete(pool, progress, tune)
            while target_mcse is not None and _lengthen(run, target_mcse):
                kept, run = run, _Run(chains, draws)
                progress.reset()
                run.complete(pool, progress, tune=None)
    except KeyboardInterrupt:
        run = kept or run
        if min(run.filled) < FEWEST_DRAWS:
            raise
        warn(f"Interrupted: keeping {min(run.filled):,} draws of each chain.", SamplingWarning)
    return run.so_far()
