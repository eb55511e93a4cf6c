"""The posterior under Zellner's slab."""

import math

import numpy as np

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.chain import Draws
from ssvs_pymc.gaussian.base import GaussianPosterior
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.linear import DEPENDENT
from ssvs_pymc.kernels.noise import Noise
from ssvs_pymc.kernels.odds import Slab, new_slab
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction


class ZellnerPosterior(GaussianPosterior):
    """The columns and the response have unit length."""

    prior: ZellnerSlab

    def __init__(self, reduction: Reduction, space: ModelSpace, prior: ZellnerSlab) -> None:
        super().__init__(reduction, space)
        self.prior, self.length = prior, math.sqrt(reduction.total_squares)
        self.data = self._laid_out(reduction.data / reduction.norms)
        self.hyperprior, self.log_t = prior.hyperprior, math.log(prior.t)
        self.response = in_lanes(reduction.response / self.length)
        self.units = self.length / reduction.norms
        self.spike = lane_zeros(len(self.data))
        self.log_null = math.lgamma(reduction.df / 2) - reduction.df / 2 * math.log(
            reduction.total_squares / 2
        )

    def evidence_cost(self, size: float) -> float:
        return self._fit_cost(size) + (5000 if len(self.prior.hyperprior) else 100)

    def _log_evidence(self, gamma: Bools) -> Floats:
        members, bounds = self._members(gamma)
        _, rss = self._fit(members, bounds, np.ones(len(gamma)), ridged=False)
        columns = np.diff(bounds)[:, 0]
        valid = np.isfinite(rss) & (columns <= self.reduction.df)
        log_bf = self.prior.log_bayes_factor(columns, np.where(valid, rss, 1), self.reduction.df)
        return np.where(valid, log_bf + self.log_null, -np.inf)

    def _can_start_at(self, gamma: Bools) -> bool:
        columns = self.data[:, np.flatnonzero(gamma[self.reduction.term_of_column])]
        if columns.shape[1] > self.reduction.df:
            return False
        return bool((np.linalg.qr(columns, mode="r").diagonal() ** 2 > DEPENDENT).all())

    def slab(self) -> Slab:
        stretch = np.append(self.prior.stretch, np.inf)
        stretch[self.reduction.df + 1 :] = np.inf  # rounding must not let in more than a full rank
        return new_slab(stretch, zellner=True, df=self.reduction.df)

    def noise(self, space: ModelSpace) -> Noise:
        unused = np.zeros(1)
        return self._noise(space, unused, unused, unused)

    def conditioned(
        self,
        log_variance: Floats,
        log_t: Floats,
        coefficients: Floats,
        columns: Floats,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        return np.logaddexp(0, log_t), self.response[None, : len(self.data)]

    def scalars(self, log_variance: Floats, log_t: Floats, columns: Ints) -> Draws:
        draws, stretch = (
            {"sigma": self.length * np.exp(log_variance / 2)},
            self.prior.stretch[columns],
        )
        return draws | (
            {"g": np.exp(log_t) * stretch + (stretch - 1)} if len(self.hyperprior) else {}
        )

    def finish(self, trace: Trace, rng: np.random.Generator) -> Draws:
        selectable = trace.coefficients[:, : len(self.units)] * self.units
        return self._with_slab(self._named(trace, selectable, rng), rng)
