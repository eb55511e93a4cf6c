"""Point-mass spikes with Zellner's slab, beta_S ~ N(0, g sigma^2 inv(X_S' X_S)).

The mixtures of g are those of Liang et al. (2008) and Bayarri et al. (2012). All have the prior
1 / sigma^2. The slab is a prior on the fitted values, so a model's rank counts, not its columns.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.common.checks import require_above
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.kernels.odds import LEAST_RSS
from ssvs_pymc.priors.normal import CoefficientPrior
from ssvs_pymc.priors.space import ModelSpace


@dataclass(frozen=True, eq=False)
class ZellnerSlab:
    """1 + g = (1 + t) * stretch[k] for a model of rank k.

    Attributes
    ----------
    t : its value, or a start if it has a hyperprior.
    hyperprior : empty, or (power, tail, scale, cutoff, log_normaliser): log t has the density
        exp(log_normaliser) * t**power * (1 + t / scale)**-tail * exp(-cutoff / t).
    """

    t: float
    stretch: Floats
    hyperprior: Floats = field(default_factory=lambda: np.zeros(0))

    def log_density(self, t: Any, library: Any = np) -> Any:
        """The hyperprior's density of log t, in NumPy or in PyTensor."""
        power, tail, scale, cutoff, normaliser = self.hyperprior
        return normaliser + power * library.log(t) - tail * library.log1p(t / scale) - cutoff / t

    def log_bayes_factor(self, rank: Ints, rss: Floats, df: int) -> Floats:
        """Against the empty model, for models of this rank that leave this share of y."""
        if not len(self.hyperprior):
            return self._given_t(rank, rss, df, np.array([self.t]))[:, 0]
        # The integrand is analytic in log t and about sqrt(2 / k) wide, so the trapezoid rule is
        # exact to 1e-9. It peaks near df / rss, and its tails fall at least as fast as sqrt(t).
        rss = np.maximum(rss, LEAST_RSS)
        step = min(0.4, 0.8 * math.sqrt(2 / float(rank.max(initial=1))))
        log_t = np.arange(-25, math.log(df * max(self.hyperprior[2], 1) / rss.min()) + 25, step)
        t = np.exp(log_t)
        log_prior = self.log_density(t)
        batches = np.array_split(np.arange(len(rss)), 1 + len(rss) * len(t) // 2**18)
        sums = [
            logsumexp(self._given_t(rank[batch], rss[batch], df, t) + log_prior, axis=1)
            for batch in batches
        ]
        return np.where(rank == 0, 0.0, np.concatenate(sums) + math.log(step))

    def table(self, reduction: Reduction) -> pd.DataFrame:
        raise ValueError("Zellner's slab has no sd by coefficient: it depends on the model.")

    def describe(self, reduction: Reduction) -> str:
        return f"  g:           {'inferred' if len(self.hyperprior) else f'{self.t:g}'}"

    def _given_t(self, rank: Ints, rss: Floats, df: int, t: Floats) -> Floats:
        stretch, rss = self.stretch[rank, None], rss[:, None]
        shrunken = rss + (1 - rss) / stretch / (1 + t)
        return -(rank[:, None] * (np.log(stretch) + np.log1p(t)) + df * np.log(shrunken)) / 2


class ZellnerPrior(CoefficientPrior):
    """A new mixture of g needs only its `_hyperprior`."""

    def _hyperprior(self, rows: int) -> tuple[float, ...]:
        return ()

    def resolve(self, reduction: Reduction, space: ModelSpace) -> ZellnerSlab:
        rows = reduction.scatter.count
        stretch = np.ones(len(reduction.columns) + 1)
        return ZellnerSlab(float(rows), stretch, np.array(self._hyperprior(rows), dtype=float))


@dataclass(frozen=True, repr=False)
class GPrior(ZellnerPrior):
    """Zellner's g-prior with a fixed `g`; by default the number of rows (unit information)."""

    g: float | None = None

    def __post_init__(self) -> None:
        if self.g is not None:
            require_above("g", self.g)

    def resolve(self, reduction: Reduction, space: ModelSpace) -> ZellnerSlab:
        slab = super().resolve(reduction, space)
        return slab if self.g is None else ZellnerSlab(float(self.g), slab.stretch)


@dataclass(frozen=True, repr=False)
class ZellnerSiow(ZellnerPrior):
    """A Cauchy slab: g ~ InvGamma(1/2, n/2)."""

    def _hyperprior(self, rows: int) -> tuple[float, ...]:
        return -0.5, 0, 1, rows / 2, math.log(rows / (2 * math.pi)) / 2


@dataclass(frozen=True, repr=False)
class HyperG(ZellnerPrior):
    """g has a density proportional to (1 + g)**(-a/2), with `a` above 2."""

    a: float = 3

    def __post_init__(self) -> None:
        require_above("a", self.a, 2)

    def _hyperprior(self, rows: int) -> tuple[float, ...]:
        return 1, self.a / 2, 1, 0, math.log(self.a / 2 - 1)


@dataclass(frozen=True, repr=False)
class HyperGN(HyperG):
    """g / n has the density of `HyperG`, which makes the choice of the empty model consistent."""

    def _hyperprior(self, rows: int) -> tuple[float, ...]:
        return 1, self.a / 2, rows, 0, math.log((self.a / 2 - 1) / rows)


@dataclass(frozen=True, repr=False)
class Robust(ZellnerPrior):
    """The robust prior: 1 + g is Pareto(1/2) above (1 + n) / k, for k coefficients in all."""

    def resolve(self, reduction: Reduction, space: ModelSpace) -> ZellnerSlab:
        rows = reduction.scatter.count
        coefficients = rows - reduction.df + np.arange(len(reduction.columns) + 1)
        return ZellnerSlab(1.0, (1 + rows) / coefficients, np.array(HyperG(3)._hyperprior(rows)))
