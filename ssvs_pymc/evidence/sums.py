"""Summing a target over the models of a family: exactly if that is cheap, else by sampling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools, Ints
from ssvs_pymc.evidence.bridge import Bridge
from ssvs_pymc.evidence.cells import Cell
from ssvs_pymc.evidence.estimate import Estimate, log_sum_of
from ssvs_pymc.evidence.source import EvidenceSource
from ssvs_pymc.evidence.target import Target
from ssvs_pymc.priors.model_sets import ModelDraws, Models, every_model, listing_length
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.costs import SECOND

LISTING_WORK = 0.15 * SECOND
ALWAYS_LISTED = 256

CHAINS = 2
FIRST_DRAWS, FEWEST_DRAWS = 500, 50
MOST_INDICATORS = 2**28  # in one run, which comes back dense

WALKERS = 32
WALK_DRAWS = 125
UNRELIABLE = "unreliable"

Sum = tuple[Estimate, str | None]  # with its kind, if it is less than an estimate


def listed_sum(target: Target, cells: Sequence[Cell], size: float, work: float) -> Estimate | None:
    """The exact sum over some cells, if it takes no more than this work."""
    count = cost = 0.0
    for cell in cells:
        length = listing_length(cell.within(target.space))
        count, cost = count + length, cost + length * target.cost(max(size, cell.at_least))
        if count > ALWAYS_LISTED and cost > work:
            return None
    return log_sum_of(target.total(every_model(cell.within(target.space))) for cell in cells)


class CellSampler:
    """Runs chains inside cells, and keeps count of the work. `size` is a typical model's."""

    def __init__(
        self,
        target: Target,
        source: EvidenceSource,
        size: float,
        rng: np.random.Generator,
        fewest_draws: int = FEWEST_DRAWS,
    ) -> None:
        self._fewest_draws = fewest_draws
        self._target, self._source, self._size, self._rng = target, source, size, rng
        self._width = len(target.space.terms)
        self._start_cost = costs.chain_start(self._width)
        self._draw_cost = costs.chain_draw(self._width)
        self.spent = 0.0

    def _evaluation_cost(self, at_least: int) -> float:
        return self._target.cost(max(self._size, at_least))

    def _proposals_a_draw(self, at_least: int) -> float:
        """Cheap evaluations are a better buy than draws."""
        return float(np.clip(self._draw_cost / 3 / self._evaluation_cost(at_least), 1, 4))

    def cost(self, draws: float, at_least: int = 0) -> float:
        """The work of one run, with the evaluation of its draws and proposals."""
        evaluations = (1 + self._proposals_a_draw(at_least)) * self._evaluation_cost(at_least)
        return self._start_cost + CHAINS * draws * (self._draw_cost + evaluations)

    def affordable(self, work: float, at_least: int = 0) -> int:
        """The draws a chain that this work buys."""
        draws = (work - self._start_cost) / (self.cost(1, at_least) - self._start_cost)
        return int(min(draws, MOST_INDICATORS / (CHAINS * self._width)))

    def _run(self, cell: Cell, draws: int) -> Estimate:
        work = self.cost(draws, cell.at_least)
        self.spent += work
        if exact := listed_sum(self._target, [cell], self._size, 2 * work):
            return exact
        target = replace(self._target, space=cell.within(self._target.space))
        sample = ModelDraws.of(self._source.sample_models(target.space, draws, self._rng))
        proposals = int(sample.index.size * self._proposals_a_draw(cell.at_least))
        return Bridge(target, sample, proposals, self._rng).total()

    def total(self, cells: Sequence[Cell], work: float, wanted: float) -> Estimate:
        """Run each cell briefly; then rerun, for longer, whichever adds most to the error."""
        limit = self.spent + work
        # A run is worth at least as much as it costs to start.
        share = max(work / len(cells), 2 * self._start_cost)
        first = max(FIRST_DRAWS, self.affordable(2 * self._start_cost))
        draws = [
            int(np.clip(self.affordable(share, cell.at_least), self._fewest_draws, first))
            for cell in cells
        ]
        parts = [self._run(cell, count) for cell, count in zip(cells, draws, strict=True)]
        while (total := log_sum_of(parts)).mcse > wanted and total.value > -np.inf:
            worst = int(np.argmax([part.mcse * np.exp(part.value - total.value) for part in parts]))
            growth = np.clip(1.3 * (total.mcse / wanted) ** 2, 2, 16)
            longer = min(
                int(growth * draws[worst]),
                self.affordable(limit - self.spent, cells[worst].at_least),
            )
            if longer < 1.5 * draws[worst]:
                break
            # The shorter run is dropped: it chose this length, so pooling them would be biased.
            parts[worst], draws[worst] = self._run(cells[worst], longer), longer
        return total


def _any_of(mask: Bools, rng: np.random.Generator) -> Ints:
    """A random true column of each row."""
    return (mask.cumsum(axis=1) > rng.random((len(mask), 1)) * mask.sum(axis=1)[:, None]).argmax(1)


def walked_sum(target: Target, members: Models, work: float, rng: np.random.Generator) -> Sum:
    """The sum over a family that has no cells.

    Metropolis chains start from the best known members, and add, drop or swap one term a step.
    """
    cost = target.cost(members.sizes.mean())
    members = members[rng.permutation(len(members))[: max(int(work / 8 / cost), WALKERS)]]
    values = target.over(members)[0]
    best = np.argsort(-values)[: np.clip(np.isfinite(values).sum(), 1, WALKERS)]
    start = np.resize(best, WALKERS)
    gamma, values = members[start].dense(), values[start]
    free, walker = target.space.free, np.arange(WALKERS)
    steps = work / costs.walk_step(WALKERS, cost, len(free))
    draws = int(np.clip(steps / 2, 8, WALK_DRAWS))
    kept = []
    for _ in range(2 * draws):
        for _ in range(max(int(steps / (2 * draws)), 1)):
            move = rng.integers(3, size=WALKERS)
            drop, add = move != 0, move != 1
            held, spare = (gamma & free).sum(axis=1), (~gamma & free).sum(axis=1)
            possible = (~drop | (held > 0)) & (~add | (spare > 0))
            proposed = gamma.copy()
            proposed[walker, _any_of(gamma & free, rng)] ^= drop & possible
            proposed[walker, _any_of(~gamma & free, rng)] ^= add & possible
            back = np.where(drop & add, 1, np.where(add, spare / (held + 1), held / (spare + 1)))
            new = target.evaluate(proposed)[:, 0]
            threshold = values - rng.exponential(size=WALKERS) - np.log(np.where(possible, back, 1))
            accept = new > threshold
            gamma[accept], values[accept] = proposed[accept], new[accept]
        kept.append(Models.of([gamma]))
    models, index = Models.joined(kept[draws:]).distinct()
    sample = ModelDraws(models, index.reshape(draws, WALKERS).T)
    proposals = int(np.clip(work / 4 / cost, index.size, 5 * index.size))
    bridge = Bridge(target, sample, proposals, rng)
    agreed = monte_carlo.r_hat(np.nan_to_num(bridge.values[sample.index], neginf=0)) < 1.2
    return bridge.total(), None if agreed else UNRELIABLE
