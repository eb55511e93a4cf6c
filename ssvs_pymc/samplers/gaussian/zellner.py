"""The posterior under Zellner's slab."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints
from ssvs_pymc.data.reduction import NEGLIGIBLE, Reduction
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.odds import Slab, new_slab
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior


class ZellnerPosterior(GaussianPosterior):
    """The columns and the response have unit length."""

    prior: ZellnerSlab

    def __init__(self, reduction: Reduction, space: ModelSpace, prior: ZellnerSlab) -> None:
        super().__init__(reduction, space)
        self.prior, self.length = prior, math.sqrt(reduction.total_squares)
        self.data = self._laid_out(reduction.predictors / reduction.norms)
        self.hyperprior, self.log_t = prior.hyperprior, math.log(prior.t)
        self.response = in_lanes(reduction.response / self.length)
        self.units = self.length / reduction.norms
        self.spike = lane_zeros(len(self.data))
        self.log_null = math.lgamma(reduction.df / 2) - reduction.df / 2 * math.log(
            reduction.total_squares / 2
        )

    def evidence_cost(self, size: float) -> float:
        return costs.zellner_evidence(
            len(self.data), self._columns_of(size), len(self.hyperprior) > 0
        )

    @cached_property
    def overlapping(self) -> Bools:
        return self.reduction.overlapping

    def _log_evidence(self, gamma: Bools) -> Floats:
        members, bounds = self._members(gamma)
        _, rss, rank = self._fit(members, bounds, np.ones(len(gamma)), ridged=False)
        valid, df = self._has_weight(np.diff(bounds)[:, 0], rank), self.reduction.df
        log_bf = self.prior.log_bayes_factor(rank.astype(np.int64), np.where(valid, rss, 1), df)
        return np.where(valid, log_bf + self.log_null, -np.inf)

    def _has_weight(self, columns: Any, rank: Any) -> Any:
        """More columns than the rows allow are no overlap, but a lack of rows."""
        return (columns <= self.reduction.df) | (rank < self.reduction.df)

    def can_start_at(self, gamma: Bools) -> bool:
        own = np.flatnonzero(gamma[self.reduction.term_of_column])
        if len(own) <= self.reduction.df:
            return True
        rank = np.linalg.matrix_rank(self.data[:, own], NEGLIGIBLE)
        return bool(self._has_weight(len(own), rank))

    def slab(self) -> Slab:
        stretch = np.append(self.prior.stretch, np.inf)
        stretch[self.reduction.df + 1 :] = np.inf  # rounding must not let in more than a full rank
        return new_slab(stretch, zellner=True, df=self.reduction.df)

    def log_scale(self, log_variance: Floats, log_t: Floats) -> Floats:
        return np.logaddexp(0, log_t)

    def scalars(self, log_variance: Floats, log_t: Floats, rank: Ints) -> Draws:
        draws = {"sigma": self.length * np.exp(log_variance / 2)}
        if len(self.hyperprior):
            stretch = self.prior.stretch[rank]
            draws["g"] = np.exp(log_t) * stretch + (stretch - 1)
        return draws

    def finish(self, trace: Trace, rng: np.random.Generator) -> Draws:
        selectable = trace.coefficients[:, : len(self.units)] * self.units
        draws = self._with_slab(self.named(trace, selectable, rng), rng)
        if self.overlapping.any():
            draws["beta_slab"][:, self.reduction.columns] += self._idle_parts(trace, rng)
        return draws

    def _idle_parts(self, trace: Trace, rng: np.random.Generator) -> Floats:
        """(draw, column) from the pseudo-prior of the combinations that change no fitted value."""
        included = trace.gamma[:, self.reduction.term_of_column] == 1
        aliased, idle = np.flatnonzero(included.sum(axis=1) > trace.rank), np.zeros(included.shape)
        patterns, which = np.unique(
            included[aliased] & self.overlapping, axis=0, return_inverse=True
        )
        for number, pattern in enumerate(patterns):
            draws, columns = aliased[which == number], np.flatnonzero(pattern)
            axes = linalg.orth(self.data[:, columns].T, NEGLIGIBLE)
            noise = rng.standard_normal((len(draws), len(columns)))
            idle[np.ix_(draws, columns)] = noise - noise @ axes @ axes.T
        return idle * self.units
