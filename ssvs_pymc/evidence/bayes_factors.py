"""Posterior inclusion odds in logs, also where an inclusion probability rounds to 0 or 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.evidence.cells import Cell
from ssvs_pymc.evidence.comparison import FAMILY_WORK, WANTED_ERROR, Evidences
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.families import Has
from ssvs_pymc.evidence.members import Members
from ssvs_pymc.evidence.model_sets import Models, listing_length
from ssvs_pymc.evidence.source import EvidenceSource
from ssvs_pymc.evidence.sums import FEWEST_DRAWS, FIRST_DRAWS, CellSampler
from ssvs_pymc.evidence.target import SECOND

QUICK_WORK = 0.3 * SECOND
QUICK_ERROR = 0.1
NEIGHBOURS = 200
NEIGHBOURS_COST = 0.0005 * SECOND
ENUMERATION_GAIN = 100  # roughly how much less a model costs in an enumeration than alone
TABLE_WORK = 3 * SECOND


@dataclass(frozen=True, eq=False)
class InclusionOdds:
    """Starts from `pip` and its error, and looks further for the terms where those fail."""

    evidences: Evidences
    pip: Floats
    pip_mcse: Floats

    @cached_property
    def open_terms(self) -> Bools:
        """The terms that the prior leaves open."""
        return (self.evidences.space.inclusion > 0) & (self.evidences.space.inclusion < 1)

    @cached_property
    def _rarer(self) -> Floats:
        """The probability of each term's rarer side, in or out."""
        return np.minimum(self.pip, 1 - self.pip)

    @cached_property
    def _extreme(self) -> Ints:
        """The terms whose `pip` says little about their odds, the included ones first."""
        if self.evidences.exact is not None:
            vague = self.pip > 1 - 1e-9
        else:
            vague = (self.pip > 0.99) & ~(self.pip_mcse < 0.3 * self._rarer)
        terms = np.flatnonzero((vague | (self._rarer <= 0)) & self.open_terms)
        return terms[np.argsort(-self.pip[terms], kind="stable")]

    def _log_odds(self, unseen: Floats | float) -> Floats:
        """The log odds of `pip`, where a side that was never seen has the probability `unseen`."""
        rarer = np.where(self._rarer > 0, self._rarer, unseen)
        return np.where(self.pip > 0.5, -1, 1) * logit(rarer)

    def _side(self, term: int, included: bool) -> Cell:
        return replace(Cell.whole(self.evidences.space), decided={term: included})

    def _sampler(self, source: EvidenceSource) -> CellSampler:
        evidences = self.evidences
        return CellSampler(evidences.target, source, evidences.typical_size, evidences.stream(3))

    def quick(self) -> Floats:
        """Finite log odds for every open term, from a fixed amount of work."""
        evidences = self.evidences
        # Half a visit, but never more than the prior gave that side.
        prior = np.where(self.pip > 0.5, 1 - evidences.space.inclusion, evidences.space.inclusion)
        log_odds = self._log_odds(prior / (1 + 2 * evidences.draws.index.size * prior))
        if evidences.source is None or not len(self._extreme):
            return log_odds
        size = evidences.typical_size
        least_work = NEIGHBOURS_COST + 20 * len(log_odds) + 2 * evidences.target.cost(size)
        terms = self._extreme[: max(int(QUICK_WORK / least_work), 1)]
        work = QUICK_WORK / len(terms)
        enumeration = listing_length(evidences.space) * evidences.target.cost(size)
        if evidences.exact is not None and enumeration <= ENUMERATION_GAIN * work:
            summed = self.precise(terms)[0]
            log_odds[terms] = np.where(np.isfinite(summed), summed, log_odds)[terms]
            return log_odds
        sampler = self._sampler(evidences.source)
        for term in terms.tolist():
            included = bool(self.pip[term] < 0.5)
            if sampler.cost(FEWEST_DRAWS) <= work:
                rare = sampler.total([self._side(term, included)], work, QUICK_ERROR).value
                rare -= evidences.total.value
            else:
                rare = self._from_neighbours(term, included, work - NEIGHBOURS_COST)
            if -np.inf < rare < np.log(0.5):
                log_odds[term] = (1 if included else -1) * (rare - np.log1p(-np.exp(rare)))
        return log_odds

    def _from_neighbours(self, term: int, included: bool, work: float) -> float:
        """A low estimate of the rarer side's log probability: flip the term in the best models."""
        target, draws = self.evidences.target, self.evidences.draws
        count = int(np.clip(work / 2 / target.cost(self.evidences.typical_size), 1, NEIGHBOURS))
        best = draws.models[np.argsort(-draws.frequency)[:count]]
        side = self._side(term, included).within(target.space)
        flipped = Models.of([(best.dense() | side.forced_in) & ~side.forced_out]).distinct()[0]
        ratio = target.total(flipped).value - target.total(best).value
        return max(ratio, np.log(self._rarer[term])) if self._rarer[term] > 0 else ratio

    def precise(self, terms: Ints) -> tuple[Floats, Floats, list[str]]:
        """Log odds, errors and kinds by term. Of `terms`, those that need it are summed afresh."""
        evidences, seen = self.evidences, self._rarer > 0
        log_odds = self._log_odds(min(evidences.unvisited_bound, 0.5))
        errors = np.ones(len(seen))
        errors[seen] = self.pip_mcse[seen] / (self.pip * (1 - self.pip))[seen]
        bound = np.where(self.pip > 0.5, "lower bound", "upper bound")
        kinds = np.where(seen, np.where(errors == 0, "exact", "estimate"), bound).tolist()
        if evidences.source is None:
            return log_odds, errors, kinds

        extreme = self._extreme[np.isin(self._extreme, terms)]
        rough = np.setdiff1d(
            terms[(self.open_terms & ~(errors <= 1.5 * WANTED_ERROR))[terms]], extreme
        )
        sampler = self._sampler(evidences.source)
        most = int(TABLE_WORK / (2 * sampler.cost(FIRST_DRAWS)))
        work = TABLE_WORK
        if len(terms) < len(seen):  # terms asked for by name each get what a family gets
            most, work = len(terms), np.inf
        for wanting in (
            extreme[: max(most, (self.pip[extreme] > 0.5).sum())],
            rough[np.argsort(-self.pip[rough])[:most]],
        ):
            for term in wanting.tolist():
                odds = self._summed(term, min(2 * FAMILY_WORK, work / len(wanting)))
                if term in extreme or not odds.mcse >= errors[term]:
                    log_odds[term], errors[term], kinds[term] = *odds, odds.kind
        return log_odds, errors, kinds

    def _summed(self, term: int, work: float) -> Estimate:
        evidences, family = self.evidences, Has(self.evidences.space.terms.names[term])
        inside, outside = (
            evidences.weighted(
                Members(family if included else ~family, [self._side(term, included)]),
                evidences.space,
                evidences.stream(4, term, included),
                work / 2,
            )[0]
            for included in (True, False)
        )
        return inside.less(outside)
