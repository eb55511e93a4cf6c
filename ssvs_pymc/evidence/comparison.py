"""The evidence of families of models."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import SamplingWarning, listed, warn
from ssvs_pymc.evidence.bridge import Bridge
from ssvs_pymc.evidence.cells import Cell
from ssvs_pymc.evidence.estimate import Estimate, log_sum_of
from ssvs_pymc.evidence.members import Members, find_members
from ssvs_pymc.evidence.source import Enumeration, EvidenceSource
from ssvs_pymc.evidence.sums import (
    ALWAYS_LISTED,
    FEWEST_DRAWS,
    FIRST_DRAWS,
    LISTING_WORK,
    UNRELIABLE,
    CellSampler,
    Sum,
    listed_sum,
    walked_sum,
)
from ssvs_pymc.evidence.target import Target
from ssvs_pymc.priors.model_sets import ModelDraws, Models
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.costs import SECOND

WANTED_ERROR = 0.01
FAMILY_WORK = 2 * SECOND
BRIDGE_WORK = 0.5 * SECOND
PROPOSAL_WORK = 0.03 * SECOND
PRIOR_HITS = 400


def share_of(series: Floats) -> Estimate:
    """The log of the mean of non-negative draws, not all 0. One more draw could always move it."""
    error = np.hypot(monte_carlo.mcse(series), series.max() / series.size)
    return Estimate(float(np.log(series.mean())), float(error / series.mean()))


@dataclass(frozen=True, eq=False)
class Evidences:
    """Sums of evidence times prior weight over families, by the best means at hand."""

    space: ModelSpace
    draws: ModelDraws
    source: EvidenceSource | None
    exact: Enumeration | None
    seed: int

    def stream(self, *purpose: int) -> np.random.Generator:
        """Random numbers that do not depend on what was asked before."""
        return np.random.default_rng([self.seed, *purpose])

    @cached_property
    def typical_size(self) -> float:
        return float(self.draws.frequency @ self.draws.models.sizes)

    @cached_property
    def target(self) -> Target:
        return Target(self.space, self.source)

    @cached_property
    def bridge(self) -> Bridge:
        """The bridge on the fit's own draws."""
        cost = self.target.cost(self.typical_size)
        affordable = max(int(BRIDGE_WORK / cost), ALWAYS_LISTED)
        proposals = min(max(self.draws.index.size, int(PROPOSAL_WORK / cost)), affordable // 2)
        return Bridge(self.target, self.draws.thinned(affordable), proposals, self.stream(0))

    @cached_property
    def total(self) -> Estimate:
        """The sum over all models."""
        if self.exact is not None:
            return Estimate(self.exact.log_marginal + self.space.log_total)
        exact = listed_sum(self.target, [Cell.whole(self.space)], self.typical_size, LISTING_WORK)
        return exact or self.bridge.total()

    @cached_property
    def unvisited_bound(self) -> float:
        """No visit in n independent draws puts a probability below 3 / n, with 95% confidence."""
        index, best = self.draws.index, self.draws.frequency.argmax()
        series = np.stack([self.draws.models.sizes[index], index == best], axis=-1)
        return float(min(3 / np.fmin.reduce(monte_carlo.ess(series), initial=index.size), 1))

    def mass(self, members: Members, space: ModelSpace, rng: np.random.Generator) -> Sum:
        """The summed weight of a family's models."""
        if members.cells:
            return log_sum_of(_mass(cell.within(space)) for cell in members.cells), None
        target, known = Target(space, family=members.family), members.examples(space, rng)
        if members.complete:
            return Target(space).total(known), None
        size = float(space.inclusion.sum())
        count = int(
            FAMILY_WORK / 8 / (target.cost(size) + costs.prior_draw(len(space.terms), size))
        )
        drawn = Models.drawn(partial(space.draw, rng), count, len(space.terms))
        hits = drawn.map(partial(members.family.contains, space=space)).sum()
        if hits < PRIOR_HITS:
            return walked_sum(target, known, FAMILY_WORK / 2, rng)
        error = np.sqrt((count - hits + 1) / (count * hits))
        return _mass(space).less(Estimate(np.log(count / hits), error)), None

    def weighted(
        self,
        members: Members,
        space: ModelSpace,
        rng: np.random.Generator,
        work: float = FAMILY_WORK,
    ) -> Sum:
        """The sum of evidence times weight over a family's models."""
        if self.source is None:
            return self._from_visits(members, space)
        target, cells, size = Target(space, self.source), members.cells, self.typical_size
        if members.complete:
            return target.total(members.examples(space, rng)), None
        if cells and self.exact is not None:
            spaces = (cell.within(space) for cell in cells)
            within = self.exact.log_marginal_within
            return log_sum_of(Estimate(within(part) + part.log_total) for part in spaces), None
        if cells and (exact := listed_sum(target, cells, size, LISTING_WORK)):
            return exact, None

        contains = partial(members.family.contains, space=space)
        known = self.bridge.part(contains) if space is self.space else None
        sampler, caveat = CellSampler(target, self.source, size, rng), None
        if known:
            visits = self.draws.index.size * np.exp(known.value - self.total.value)
            if known.mcse <= WANTED_ERROR or sampler.affordable(work) < visits:
                return known, None
        if cells and len(cells) * sampler.cost(FEWEST_DRAWS) <= 4 * max(
            work, sampler.cost(FIRST_DRAWS)
        ):
            own = sampler.total(cells, work, WANTED_ERROR)
        elif known:
            return known, None
        else:
            visited = self.draws.models[self.draws.models.map(contains)]
            starts = Models.joined([members.examples(space, rng), visited])
            own, caveat = walked_sum(Target(space, self.source, members.family), starts, work, rng)
        return (known, None) if known and (caveat or known.mcse < own.mcse) else (own, caveat)

    def _from_visits(self, members: Members, space: ModelSpace) -> Sum:
        """With the marginal likelihood taken as 1, evidence is posterior over prior."""
        models, index = self.draws.models, self.draws.index
        inside = models.map(partial(members.family.contains, space=space))
        if inside.any():
            log_ratio = models.map(space.log_weight) - models.map(self.space.log_weight)
            largest = log_ratio[inside].max()
            share = share_of(np.exp(np.where(inside, log_ratio - largest, -np.inf))[index])
            return Estimate(share.value + largest + self.space.log_total, share.mcse), None
        bound = np.log(self.unvisited_bound) + self.space.log_total
        if space is not self.space:
            parts = [cell.within(self.space) for cell in members.cells or []] or [self.space]
            bound -= min(map(_least_log_weight, parts))
        return Estimate(float(bound), 1.0), "upper bound"

    def compare(self, families: Any, prior: Any, within: str | None) -> pd.DataFrame:
        if not isinstance(families, Mapping) or not families:
            raise TypeError("families must map names to families: {'with': has('x'), ...}.")
        if not (within is None or (isinstance(within, str) and within == "uniform")):
            raise ValueError(f"within must be None (the model prior) or 'uniform', not {within!r}.")
        space = self.space if within is None else self.space.uniform()
        found = find_members(families, self.space, self.draws.models, self.stream(1))
        log_prior = None if prior is None else _log_family_prior(prior, list(families))
        if log_prior is not None and len(found) > len(families):
            log_prior = _against_the_rest(prior, log_prior)
        masses, evidences, kinds = [], [], []
        for number, members in enumerate(found.values()):
            rng = self.stream(2, number)
            mass, mass_caveat = self.mass(members, space, rng)
            weighted, caveat = self.weighted(members, space, rng)
            evidences.append(weighted.less(mass))
            kinds.append(mass_caveat or caveat or evidences[-1].kind)
            if within and log_prior is None:
                mass = self.mass(members, self.space, rng)[0]
            masses.append(mass.value)
        if UNRELIABLE in kinds:
            names = [name for name, kind in zip(found, kinds, strict=True) if kind == UNRELIABLE]
            warn(
                f"The chains inside {listed(names)} did not agree, so the evidence may be off by "
                "more than its error. A short expression of has() and size() samples far better.",
                SamplingWarning,
            )
        log_evidence, mcse = np.array(evidences).T
        log_prior = np.array(masses) if log_prior is None else log_prior
        return pd.DataFrame(
            {
                "prior": softmax(log_prior),
                "posterior": np.exp(log_prior + log_evidence - logsumexp(log_prior + log_evidence)),
                "log_evidence": log_evidence,
                "mcse": mcse,
                "kind": kinds,
            },
            index=pd.Index(list(found), name="family", tupleize_cols=False),
        )


def _mass(space: ModelSpace) -> Estimate:
    return Estimate(space.log_total, space.log_total_error)


def _least_log_weight(space: ModelSpace) -> float:
    """No model of the space weighs less."""
    least_odds = np.r_[0, np.sort(space.log_odds[space.free]).cumsum()]
    weights = space.log_size[space.size(space.forced_in) :][: len(least_odds)] + least_odds
    return float(weights[weights > -np.inf].min())


def _against_the_rest(prior: Any, log_weight: Floats) -> Floats:
    """A single family's weight is its probability."""
    if isinstance(prior, str):
        return np.zeros(2)
    if log_weight[0] > 0:
        raise ValueError(f"The prior of a single family is its probability, not {prior!r}.")
    with np.errstate(divide="ignore"):
        return np.append(log_weight, np.log1p(-np.exp(log_weight)))


def _log_family_prior(prior: Any, names: list[Hashable]) -> Floats:
    if isinstance(prior, str) and prior == "uniform":
        return np.zeros(len(names))
    if isinstance(prior, Mapping | pd.Series):
        if set(prior.keys()) != set(names):
            raise ValueError(
                f"prior names {listed(prior.keys())}, not the families {listed(names)}."
            )
        prior = [prior[name] for name in names]
    weights = np.asarray(prior)
    numeric = weights.shape == (len(names),) and weights.dtype.kind in "iuf"
    if not (numeric and np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            f"prior must be 'uniform', or one weight for each of the {len(names)} families, "
            f"none negative and not all 0. It is {prior!r}."
        )
    with np.errstate(divide="ignore"):
        return np.log(weights)
