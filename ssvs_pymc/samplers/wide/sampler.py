"""Starting chains on wide data, once a pilot has found the columns that deserve their time."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws, Floats, spans, to_slots
from ssvs_pymc.common.monte_carlo import mcse
from ssvs_pymc.kernels.collapsed import NO_SPIKES
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import SCAN_STATE
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.posterior import Sampler
from ssvs_pymc.samplers.wide.chain import FocusedChain
from ssvs_pymc.samplers.wide.scanner import Scanner, Visits, joined, spread

PROMISING = 128  # the expected number of columns in a set that are there for their odds
RANDOM = 64  # and of those that are there by luck
LEAST_CORE_SCORE = 0.0005
SURPRISE = 0.05  # a score outside the core that shows the search has not settled
FEWEST_ROUNDS, MOST_ROUNDS = 3, 14
DRAWS_A_ROUND = 32
WORK_A_ROUND = 4e6
MOSTLY_FULL = 0.85
FEWEST_VISITS = 4
MOST_SCANS = 1024
SCAN_CELLS = 2**22


def _chances(scores: Floats, scanner: Scanner) -> Floats:
    """Proportional to the scores, up to 1, and never 0 for a column that is free."""
    free = scanner.rules.free[scanner.rules.term_of_column]
    scores = (
        np.maximum(scores, np.isin(scanner.rules.term_of_column, scanner.rules.prominent)) * free
    )
    ranked = np.sort(scores)[::-1]
    capped = np.arange(min(PROMISING, len(ranked)))
    # With the best k at 1, the others share what is left.
    levels = (np.cumsum(ranked[::-1])[::-1][: len(capped)]) / (PROMISING - capped)
    level = max(levels.min(), LEAST_CORE_SCORE)
    chances = np.maximum(scores / level, RANDOM / len(scores))
    return np.where(chances > 0.4, 1.0, chances) * free


def _learn_chances(scanner: Scanner, starts: Iterable[Bools], rng: np.random.Generator) -> Floats:
    """Alternate short runs with scans of all columns, until the scans stop finding new ones."""
    models, scores = list(starts), np.zeros(scanner.width)
    chances, terms = _chances(scores, scanner), scanner.rules.term_of_column
    for number in range(MOST_ROUNDS):
        parts = []
        for gamma in models:
            chain = FocusedChain(scanner, chances, gamma, rng)
            for _ in chain.settle():
                pass
            draws = min(1 + 16 * number, DRAWS_A_ROUND)
            cycles = int(WORK_A_ROUND * number / DRAWS_A_ROUND / chain.cycle_cost) + 1
            parts.append(chain.run(draws, cycles).visits)
            gamma[terms] = False
            gamma[terms[chain.members]] = True
        visits = joined(parts)
        odds = scanner.odds(visits, rng, with_swaps=True)
        # Odds far above 1 still rank the columns, as they must while strong ones are missing.
        found = spread(visits.members, 1, np.log1p(odds)).mean(axis=0)
        surprise = found[chances < 1].max(initial=0)
        scores = (scores.clip(max=1) * number + 2 * found) / (number + 2)
        chances = _chances(scores, scanner)
        if number + 1 >= FEWEST_ROUNDS and surprise < SURPRISE:
            break
    full = scanner.space.is_full((visits.members >= 0).sum(axis=1))
    scanner.is_blind = bool(full.mean() > MOSTLY_FULL)
    return chances


class WideSampler(Sampler[GaussianPosterior]):
    def __init__(self, posterior: GaussianPosterior) -> None:
        self.posterior, self.can_be_sparse = posterior, posterior.spikes == NO_SPIKES

    def _learn_focus(
        self, space: ModelSpace, rng: np.random.Generator, walkers: int
    ) -> tuple[Scanner, Floats]:
        starts = [self.posterior.start(space, rng) for _ in range(walkers)]
        scanner = Scanner(self.posterior, space)
        return scanner, _learn_chances(scanner, starts, rng)

    @cached_property
    def focus(self) -> tuple[Scanner, Floats]:
        """Shared by all chains. It affects only their speed, so one seed serves every run."""
        return self._learn_focus(self.posterior.space, np.random.default_rng(0), walkers=2)

    def _chain(self, space: ModelSpace, start: Bools, rng: np.random.Generator) -> FocusedChain:
        own = space is self.posterior.space
        return FocusedChain(*(self.focus if own else self._learn_focus(space, rng, 1)), start, rng)

    def _scanned(self, draws: Draws, chains: int) -> tuple[Floats, Floats]:
        """(chain, column) mean conditionals at evenly spaced draws, and the error of their mean."""
        scanner, length = self.focus[0], len(draws["sigma"]) // chains
        count = int(np.clip(SCAN_CELLS / scanner.width, 16, MOST_SCANS))
        spaced = np.linspace(0, length - 1, min(count, length)).astype(int)
        means, squares = np.zeros((2, chains, scanner.width))
        for chain, at in enumerate(spaced + length * np.arange(chains)[:, None]):
            members, unused = to_slots(draws["gamma"][at][:, scanner.rules.term_of_column])
            visits = Visits(members, unused, *(draws[name][at] for name in SCAN_STATE))
            # With no spikes, a scan reads neither the coefficients nor the random numbers.
            conditionals = scanner.conditionals(visits, np.random.default_rng(0))
            means[chain], squares[chain] = conditionals.mean(axis=0), conditionals.var(axis=0)
        within = squares.mean(axis=0) / max(len(spaced) - 1, 1)
        between = means.var(axis=0, ddof=min(chains - 1, 1))
        return means, np.sqrt(np.maximum(within, between) / chains)

    def inclusion(self, draws: Draws, chains: int) -> tuple[Floats, Floats]:
        """From sparse draws: (chain, term) probabilities, and the error of their mean."""
        always, terms = self.posterior.space.always, self.posterior.reduction.term_of_column
        means, errors = np.tile(always.astype(float), (chains, 1)), np.zeros(len(always))
        means[:, terms], errors[terms] = self._scanned(draws, chains)
        # The few scans miss a term that is rarely in but is then indispensable. The visits do not.
        estimates = draws["inclusion_probability"]
        fewest = 1 if self.focus[0].is_blind else FEWEST_VISITS
        known = np.flatnonzero(np.bincount(estimates.indices) >= fewest)
        for part in spans(len(known), SCAN_CELLS // estimates.shape[0]):
            own = estimates[:, known[part]].toarray().reshape(chains, -1, part.stop - part.start)
            means[:, known[part]], errors[known[part]] = own.mean(axis=1), mcse(own)
        return means, errors
