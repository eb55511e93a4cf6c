"""Posterior inclusion odds in logs, also where an inclusion probability rounds to 0 or 1."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.evidence.cells import Cell
from ssvs_pymc.evidence.comparison import FAMILY_WORK, Evidences
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.families import Has
from ssvs_pymc.evidence.members import Members
from ssvs_pymc.evidence.model_sets import Models, listing_length
from ssvs_pymc.evidence.sums import FEWEST_DRAWS, WANTED_ERROR, CellSampler
from ssvs_pymc.evidence.target import SECOND

QUICK_WORK = 0.3 * SECOND
QUICK_ERROR = 0.1
TABLE_WORK = 10 * SECOND
LEAST_TERM_WORK = 0.15 * SECOND
NEIGHBOURS = 200
ENUMERATION_GAIN = 20  # how much less a model costs, at least, in an enumeration than alone


@dataclass(frozen=True, eq=False)
class InclusionOdds:
    """`pip` and `pip_mcse` are the first answer; `open_terms` are those the prior leaves open."""

    evidences: Evidences
    pip: Floats
    pip_mcse: Floats
    open_terms: Bools

    def _first(self) -> tuple[Floats, Floats, Bools]:
        """The log odds and errors that `pip` implies, and where they cannot be trusted."""
        rarer = np.minimum(self.pip, 1 - self.pip)
        if self.evidences.exact is not None:
            floor, extreme = 1e-300, (self.pip < 1e-100) | (self.pip > 1 - 1e-9)
        else:
            floor = 1 / self.evidences.draws.index.size
            extreme = (rarer <= 0) | (~(self.pip_mcse < 0.3 * rarer) & (self.pip > 0.99))
        rarer = np.where(rarer > 0, rarer, floor / 2)
        log_odds = np.where(self.pip > 0.5, -1, 1) * logit(rarer)
        return log_odds, self.pip_mcse / (rarer * (1 - rarer)), extreme & self.open_terms

    def _side(self, term: int, included: bool) -> Cell:
        return replace(Cell.whole(self.evidences.space), decided={term: included})

    def quick(self) -> Floats:
        """Finite log odds for every term, from a fixed amount of work."""
        log_odds, _, extreme = self._first()
        evidences, terms = self.evidences, np.flatnonzero(extreme)
        if evidences.source is None or not len(terms):
            return log_odds
        work, size = QUICK_WORK / len(terms), evidences.typical_size
        enumeration = listing_length(evidences.space) * evidences.target.cost(size)
        if evidences.exact is not None and enumeration <= ENUMERATION_GAIN * max(work, 1e8):
            return self.precise(terms)[0]
        sampler = CellSampler(evidences.target, evidences.source, size, evidences.stream(3))
        for term in terms.tolist():
            included = bool(self.pip[term] < 0.5)
            if sampler.cost(FEWEST_DRAWS) <= work:
                rare = sampler.total([self._side(term, included)], work, QUICK_ERROR).value
                rare -= evidences.total.value
            else:
                rare = self._from_neighbours(term, included, work)
            if -np.inf < rare < np.log(0.5):
                log_odds[term] = (1 if included else -1) * (rare - np.log1p(-np.exp(rare)))
        return log_odds

    def _from_neighbours(self, term: int, included: bool, work: float) -> float:
        """A low estimate of the rarer side's log probability: flip the term in the best models."""
        evidences = self.evidences
        count = int(
            np.clip(work / 2 / evidences.target.cost(evidences.typical_size), 1, NEIGHBOURS)
        )
        best = evidences.draws.models[np.argsort(-evidences.draws.frequency)[:count]]
        side = self._side(term, included).within(evidences.space)
        flipped = Models.of([(best.dense() | side.forced_in) & ~side.forced_out]).distinct()[0]
        ratio = evidences.target.total(flipped).value - evidences.target.total(best).value
        rarer = self.pip[term] if included else 1 - self.pip[term]
        return max(ratio, np.log(rarer)) if rarer > 0 else ratio

    def precise(self, terms: Ints) -> tuple[Floats, Floats, list[str]]:
        """Log odds, errors and kinds by term. Of `terms`, those that need it are summed afresh."""
        log_odds, errors, extreme = self._first()
        evidences = self.evidences
        kinds = ["exact" if evidences.exact is not None else "estimate"] * len(log_odds)
        wanting = terms[self.open_terms[terms] & (extreme | ~(errors <= 1.5 * WANTED_ERROR))[terms]]
        wanting = wanting[np.lexsort((-self.pip[wanting], ~extreme[wanting]))]
        if evidences.source is None:
            wanting = wanting[np.isin(self.pip[wanting], (0, 1))]
        elif evidences.exact is None:
            # Terms with no usable first answer come first, and are never left out.
            wanting = wanting[: max(int(TABLE_WORK / LEAST_TERM_WORK), extreme[terms].sum())]
        for term in wanting.tolist():
            odds, bound = self._summed(term, min(FAMILY_WORK, TABLE_WORK / len(wanting)))
            if extreme[term] or not odds.mcse >= errors[term]:
                log_odds[term], errors[term], kinds[term] = *odds, bound or odds.kind
        return log_odds, errors, kinds

    def _summed(self, term: int, work: float) -> tuple[Estimate, str | None]:
        evidences, name = self.evidences, self.evidences.space.terms.names[term]
        (inside, unseen_in), (outside, unseen_out) = (
            evidences.weighted(
                Members(Has(name) if included else ~Has(name), [self._side(term, included)]),
                evidences.space,
                evidences.stream(4, term, included),
                work / 2,
            )
            for included in (True, False)
        )
        return inside.less(outside), unseen_in or (unseen_out and "lower bound")
