"""One pass over every model of a space, split into tasks for threads."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from ssvs_pymc.common.arrays import Bools, Floats, Ints, spans
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import OVERWHELMING_T, Reduction
from ssvs_pymc.kernels.enumeration import (
    UNDECIDED,
    Scores,
    Scratch,
    Targets,
    Totals,
    Tree,
    enumerate_tasks,
)
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.lanes import LANES, lane_zeros, whole_lanes
from ssvs_pymc.kernels.linear import DEPENDENT, ROUNDING
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.chain import kernel_rules
from ssvs_pymc.samplers.exact.scores import MOST_LANE_TERMS

MOST_TASKS = 2**15
WORK_A_TASK = 2e5  # counted nanoseconds
WORK_A_BATCH = 5e7


@dataclass
class Sums:
    """What a pass finds. Shares are of its own total weight."""

    log_total: float
    inclusion: Floats
    sizes: Floats
    log_tasks: Floats
    best: Bools
    log_best: Floats


class Enumerator:
    def __init__(self, space: ModelSpace, reduction: Reduction, overlapping: Bools) -> None:
        first_column, ordinary = reduction.first_column, reduction.strength < OVERWHELMING_T
        self.space, self.rules = space, kernel_rules(space, first_column)
        self.first_column, self.overlapping = first_column, overlapping
        self.smallest, self.largest = space.sizes[[0, -1]].tolist()
        singles = np.flatnonzero(space.free & ordinary & (np.diff(first_column) == 1))
        leaves = singles[self.rules.leaf_bias[first_column[singles]] == 0][::-1]
        options = [leaves[:count] for count in range(min(len(leaves), MOST_LANE_TERMS) + 1)]
        # Lanes waste work on sizes that the prior rules out, so a size limit may call for fewer.
        limited = self.largest < space.size(~space.forced_out)
        self.lane_terms = min(options, key=self._log_work) if limited else options[-1]
        upper = space.counted & ~space.forced_out
        upper[self.lane_terms] = False
        self.upper = np.flatnonzero(upper)

    def _log_work(self, lane_terms: Ints) -> float:
        space, without = self.space, np.zeros(len(self.space.terms), dtype=bool)
        without[lane_terms] = True
        sizes = np.arange(len(space.log_size))
        reachable = (sizes >= self.smallest - len(lane_terms)) & (sizes <= self.largest)
        leaves = replace(space, log_size=np.where(reachable, 0.0, -np.inf)).restrict(
            exclude=without
        )
        return leaves.log_count + math.log(costs.enumerated_leaf(len(space.terms), len(lane_terms)))

    @cached_property
    def log_work(self) -> float:
        """The log of the counted nanoseconds of one pass."""
        return self._log_work(self.lane_terms)

    def prefixes(self, parts: float) -> NDArray[np.int8]:
        """(task, upper term) states that split the models into at least `parts` similar shares."""
        free = self.space.free[self.upper]
        tasks = np.zeros((1, 0), dtype=np.int8)
        room, is_open = np.array([self.largest - int((~free).sum())]), np.ones(1, dtype=bool)
        log_share = -math.inf
        for level in range(len(free)):
            left = int(free[level:].sum())
            more = np.arange(left + 1)
            ways = np.logaddexp.accumulate(
                gammaln(left + 1) - gammaln(more + 1) - gammaln(left - more + 1)
            )
            log_leaves = ways[np.minimum(room, left)]
            log_share = log_leaves[0] - math.log(parts) if level == 0 else log_share
            is_open &= log_leaves > max(log_share, 0) + 1e-9
            if not is_open.any():
                break
            split = is_open & free[level]
            stay = np.where(split, 0, UNDECIDED).astype(np.int8)
            branched = np.column_stack([tasks[split], np.ones(split.sum(), dtype=np.int8)])
            tasks = np.vstack([np.column_stack([tasks, stay]), branched])
            room, is_open = np.append(room, room[split] - 1), np.append(is_open, is_open[split])
        return tasks

    @cached_property
    def tasks(self) -> NDArray[np.int8]:
        most = min(MOST_TASKS, 2**24 / len(self.space.terms))
        return self.prefixes(np.clip(math.exp(self.log_work) / WORK_A_TASK, 1, most))

    @cached_property
    def columns(self) -> Ints:
        """The order in which the kernel wants the factor's columns; y is last."""
        first, terms = self.first_column, np.concatenate([self.upper, self.lane_terms])
        return np.concatenate([*(np.arange(first[t], first[t + 1]) for t in terms), first[-1:]])

    def _batches(self, count: int) -> list[slice]:
        return spans(count, int(WORK_A_BATCH * len(self.tasks) / math.exp(self.log_work)))

    def _run(
        self, factor: Floats, scores: Scores, tasks: NDArray[np.int8], keep: int, targets: Targets
    ) -> Totals:
        space, levels, lanes = self.space, len(self.upper) + 1, len(self.lane_terms)
        models, deepest = whole_lanes(2**lanes), min(self.largest, len(self.upper))
        overlapping = self.overlapping[self.first_column[self.lane_terms]]
        tree = Tree(
            upper=self.upper,
            first_column=np.cumsum([0, *np.diff(self.first_column)[self.upper]]),
            forced_from=np.cumsum([0, *space.forced_in[self.upper][::-1]])[::-1].copy(),
            lane_terms=self.lane_terms.copy(),
            least_pivot=DEPENDENT * column_norms(factor) ** 2,
            rounding=ROUNDING * overlapping,
            bits_set=np.bitwise_count(np.arange(models // LANES)).astype(np.int64),
            fixed=scalars(
                smallest=self.smallest, largest=self.largest, overlaps=bool(overlapping.any())
            ),
        )
        scratch = Scratch(
            lane_zeros(deepest + 1, *factor.shape),
            tried=np.zeros(levels, dtype=np.int64),
            size=np.zeros(levels, dtype=np.int64),
            rank=np.zeros(levels, dtype=np.int64),
            aliased=np.zeros(levels, dtype=np.int64),
            log_weight=np.zeros(levels),
            gamma=space.always.astype(np.int8),
            entries=lane_zeros(lanes + 1, lanes + 1, models + LANES),
            determinant=lane_zeros(models + LANES),
            weakest=lane_zeros(models + LANES),
            lane_aliases=lane_zeros(models + LANES),
            weight=lane_zeros(models + LANES),
        )
        scratch.stack[0, :, : len(factor)] = factor.T
        totals = Totals(
            lane_mass=lane_zeros(deepest + 1, models),
            term_mass=np.zeros(len(space.terms)),
            log_task_mass=np.zeros(len(tasks)),
            best_weight=np.full(max(keep, 1), -np.inf if keep else np.inf),
            best_row=np.arange(max(keep, 1)),
            best=np.zeros((keep, len(space.terms)), dtype=np.int8),
            now=scalars(scale=-1e300, task_mass=0.0),
        )
        enumerate_tasks(tree, self.rules, scores, tasks, scratch, totals, targets)
        return totals

    def _targets(self, counts: Ints, shares: Floats, log_tasks: Floats) -> Targets:
        found = np.zeros((len(shares), len(self.space.terms)), dtype=np.int8)
        return Targets(np.cumsum([0, *counts]), shares, log_tasks, found, scalars(next=0))

    def _summarise(self, totals: Totals) -> Sums:
        lane_mass, inclusion = totals.lane_mass, totals.term_mass
        models = np.arange(lane_mass.shape[1])
        bits = models[:, None] >> np.arange(len(self.lane_terms)) & 1
        inclusion[self.lane_terms] = lane_mass.sum(axis=0) @ bits
        size = np.arange(len(lane_mass))[:, None] + np.bitwise_count(models)
        count = len(self.space.log_size)
        sizes = np.bincount(size.ravel(), lane_mass.ravel(), count)[:count]
        mass, held = sizes.sum() or 1.0, np.isfinite(totals.best_weight)
        return Sums(
            float(logsumexp(totals.log_task_mass)),
            inclusion / mass,
            sizes / mass,
            totals.log_task_mass,
            totals.best[totals.best_row[held]].astype(bool),
            totals.best_weight[held],
        )

    def sums(
        self,
        factor: Floats,
        scores: Scores,
        keep: int,
        pool: Executor,
        report: Callable[[float], object],
    ) -> Sums:
        """One pass that keeps the `keep` best models, and reports each share that is done."""

        def run(batch: slice) -> Sums:
            tasks = self.tasks[batch]
            none = self._targets(np.zeros(len(tasks), dtype=np.int64), np.zeros(0), np.zeros(0))
            return self._summarise(self._run(factor, scores, tasks, keep, none))

        batches = self._batches(len(self.tasks))
        merged, log_tasks = None, []
        for part in pool.map(run, batches):
            merged = part if merged is None else _merge(merged, part, keep)
            log_tasks.append(part.log_tasks)
            report(1 / len(batches))
        assert merged is not None
        return replace(merged, log_tasks=np.concatenate(log_tasks))

    def draw(
        self,
        factor: Floats,
        scores: Scores,
        sums: Sums,
        count: int,
        pool: Executor,
        rng: np.random.Generator,
    ) -> NDArray[np.int8]:
        """Independent draws, in no random order. Only the tasks that hold one are passed again."""
        chances = np.exp(sums.log_tasks - sums.log_total)
        counts = rng.multinomial(count, chances / chances.sum())
        chosen = np.flatnonzero(counts)
        jobs = []
        for tasks in (chosen[batch] for batch in self._batches(len(chosen))):
            # Kept just below 1, so that rounding cannot carry a share past the last model.
            shares = [np.sort(rng.random(own)) * (1 - 1e-7) for own in counts[tasks]]
            targets = self._targets(counts[tasks], np.concatenate(shares), sums.log_tasks[tasks])
            jobs.append((self.tasks[tasks], targets))
        for _ in pool.map(lambda job: self._run(factor, scores, job[0], 0, job[1]), jobs):
            pass
        return np.concatenate([targets.found for _, targets in jobs])


def _merge(first: Sums, second: Sums, keep: int) -> Sums:
    log_total = float(np.logaddexp(first.log_total, second.log_total))
    share = math.exp(second.log_total - log_total) if log_total > -math.inf else 0.0
    log_best = np.concatenate([first.log_best, second.log_best])
    order = np.argsort(-log_best, kind="stable")[:keep]
    return Sums(
        log_total,
        first.inclusion + share * (second.inclusion - first.inclusion),
        first.sizes + share * (second.sizes - first.sizes),
        first.log_tasks,
        np.concatenate([first.best, second.best])[order],
        log_best[order],
    )
