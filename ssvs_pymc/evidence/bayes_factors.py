"""Posterior inclusion odds in logs, also where an inclusion probability rounds to 0 or 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.evidence.cells import Cell
from ssvs_pymc.evidence.comparison import FAMILY_WORK, WANTED_ERROR, Evidences
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.families import Has
from ssvs_pymc.evidence.members import Members
from ssvs_pymc.evidence.sums import CellSampler
from ssvs_pymc.priors.model_sets import listing_length
from ssvs_pymc.samplers.costs import ENUMERATION_GAIN, SECOND

USUAL_WORK = 0.3 * SECOND
MOST_WORK = 3 * SECOND  # a quick table that would need more shows bounds
SHORTEST_RUN = 16  # draws a chain
AIMED_ERROR = 0.1
# An estimate is shown only if its error is below one of these.
TOLERATED_ERROR, TOLERATED_SHARE = 0.3, 0.03
LEAST_EXACT = 1e-5  # an enumeration's quadrature skips the noise variances of rarer models
BOUNDS = ("lower bound", "upper bound")


@dataclass(frozen=True)
class OddsTable:
    """By term. A `kind` is "exact", "estimate", or one of `BOUNDS`, whose error stands at 1."""

    log_odds: Floats
    errors: Floats
    kinds: NDArray[np.object_]

    @property
    def is_bound(self) -> Bools:
        return np.isin(self.kinds, BOUNDS)

    def updated(self, found: dict[int, Estimate]) -> "OddsTable":
        table = OddsTable(self.log_odds.copy(), self.errors.copy(), self.kinds.copy())
        for term, odds in found.items():
            table.log_odds[term], table.errors[term] = odds
            table.kinds[term] = odds.kind
        return table


@dataclass(frozen=True, eq=False)
class InclusionOdds:
    """Starts from `pip` and its error, and sums afresh for the terms where those give a bound."""

    evidences: Evidences
    pip: Floats
    pip_mcse: Floats

    @cached_property
    def open_terms(self) -> Bools:
        """The terms that the prior leaves open."""
        return (self.evidences.space.inclusion > 0) & (self.evidences.space.inclusion < 1)

    @cached_property
    def _from_pip(self) -> OddsTable:
        likely, rarer = self.pip > 0.5, np.minimum(self.pip, 1 - self.pip)
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = self.pip_mcse / (self.pip * (1 - self.pip))
        if self.evidences.exact is not None:
            vague, most = rarer < LEAST_EXACT, np.full(len(rarer), LEAST_EXACT)
        else:
            vague = (rarer < 0.01) & ~(errors < TOLERATED_ERROR)
            most = np.fmax(rarer + 2 * self.pip_mcse, self.evidences.unvisited_bound)
        vague &= self.open_terms
        log_odds = np.where(likely, -1, 1) * logit(np.where(vague, most.clip(max=1 - 1e-9), rarer))
        kinds = np.select([vague & likely, vague, errors == 0], [*BOUNDS, "exact"], "estimate")
        return OddsTable(log_odds, np.where(vague, 1.0, errors), kinds.astype(object))

    @cached_property
    def quick(self) -> OddsTable:
        """From a limited amount of work: the likely terms all get a sum, or none does."""
        table, left = self._from_pip, MOST_WORK
        if self.evidences.source is None:
            return table
        for kind in BOUNDS:
            terms = np.flatnonzero(table.kinds == kind)
            least = len(terms) * self._sampler(0).cost(SHORTEST_RUN)
            if 0 < least <= left:
                work = max(least, USUAL_WORK)
                table = table.updated(self._from_rarer_sides(terms, work / len(terms)))
                left -= work
        return table

    @cached_property
    def whole(self) -> OddsTable:
        """The quick table, with sums for every likely term and for the first unlikely ones."""
        table = self.quick
        if self.evidences.source is None:
            return table
        if self.evidences.exact is not None:
            return self.precise(np.flatnonzero(self.open_terms))
        likely, unlikely = (np.flatnonzero(table.kinds == kind) for kind in BOUNDS)
        affordable = int(MOST_WORK / self._sampler(0).cost(SHORTEST_RUN))
        terms = np.append(likely, unlikely[:affordable])
        work = MOST_WORK / max(len(terms), 1)
        table = table.updated(self._from_rarer_sides(terms, work))
        return table.updated(self._from_both_sides(likely[table.is_bound[likely]]))

    def precise(self, terms: Ints) -> OddsTable:
        """Each of these terms gets the work of a family, if it needs that."""
        table = self._from_pip
        if self.evidences.source is None:
            return table
        rough = self.open_terms & ~(table.errors <= 1.5 * WANTED_ERROR)
        found = self._from_both_sides(terms[rough[terms]])
        return table.updated(
            {
                term: odds
                for term, odds in found.items()
                if table.kinds[term] in BOUNDS or not odds.mcse >= table.errors[term]
            }
        )

    def _side(self, term: int, included: bool) -> Cell:
        return replace(Cell.whole(self.evidences.space), decided={term: included})

    @cached_property
    def _coarse(self) -> Evidences:
        """For sums that need not be precise."""
        source = self.evidences.source
        coarse = source and source.to_within(AIMED_ERROR)
        return self.evidences if coarse is source else replace(self.evidences, source=coarse)

    def _sampler(self, term: int) -> CellSampler:
        evidences = self._coarse
        assert evidences.source is not None
        size, rng = evidences.typical_size, evidences.stream(3, term)
        return CellSampler(evidences.target, evidences.source, size, rng, SHORTEST_RUN)

    def _from_rarer_sides(self, terms: Ints, work: float) -> dict[int, Estimate]:
        """The log odds of those terms for which this much work each gives a tolerable error."""
        evidences, found = self._coarse, {}
        if evidences.exact is not None:
            cost = listing_length(evidences.space) * evidences.target.cost(evidences.typical_size)
            if cost <= ENUMERATION_GAIN * work:
                return self._from_both_sides(terms)
        for term in terms.tolist():
            included = bool(self.pip[term] < 0.5)
            side = self._sampler(term).total([self._side(term, included)], work, AIMED_ERROR)
            rare = side.less(evidences.total)
            tolerated = max(TOLERATED_ERROR, -TOLERATED_SHARE * rare.value)
            if rare.value < np.log(0.5) and rare.mcse <= tolerated:
                log_odds = rare.value - np.log1p(-np.exp(rare.value))
                found[term] = Estimate(log_odds if included else -log_odds, rare.mcse)
        return found

    def _from_both_sides(self, terms: Ints) -> dict[int, Estimate]:
        return {term: self._sum(term, True).less(self._sum(term, False)) for term in terms.tolist()}

    def _sum(self, term: int, included: bool) -> Estimate:
        evidences, family = self.evidences, Has(self.evidences.space.terms.names[term])
        members = Members(family if included else ~family, [self._side(term, included)])
        rng = evidences.stream(4, term, included)
        return evidences.weighted(members, evidences.space, rng, FAMILY_WORK)[0]
