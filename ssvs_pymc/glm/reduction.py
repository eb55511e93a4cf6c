"""A Gaussian problem on the link's scale, from which the priors take their defaults."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, logsumexp, ndtri

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.design import Rows
from ssvs_pymc.design.outcome import as_frequencies
from ssvs_pymc.glm.laplace import Model
from ssvs_pymc.glm.observed import Observed
from ssvs_pymc.glm.separation import require_overlap
from ssvs_pymc.kernels.densities import LINEAR, POISSON, SLOPE, STUDENT_T
from ssvs_pymc.likelihoods import Likelihood
from ssvs_pymc.messages import DataWarning, warn
from ssvs_pymc.reduction import LeastSquares, Reduction
from ssvs_pymc.scatter import Scatter, scatter
from ssvs_pymc.surrogate import Expansion
from ssvs_pymc.terms import Terms

VAGUE = 10.0  # link sds: the prior sd that keeps a rough fit finite under separation
OUTLYING = 4.0  # robust sds
PLAINLY_OVERDISPERSED = 1.5


def _robust_sd(residuals: Floats) -> float:
    """Falls back on the mean deviation where most residuals are tied."""
    sizes = abs(residuals)
    return float(np.median(sizes) / ndtri(0.75) or sizes.mean())


def _repeats(rows: Rows, likelihood: Likelihood) -> Floats:
    """(row,) how many observations each stands for: its trials, times a weight that is a count."""
    frequencies = as_frequencies(rows.weights, likelihood.response_kind)
    repeats = np.ones(len(rows.index)) if frequencies is None else frequencies
    return repeats if rows.trials is None else repeats * rows.trials


def _scatter(rows: Rows, likelihood: Likelihood) -> Scatter:
    """It counts observations, so that merging equal rows changes no default."""
    count = int(_repeats(rows, likelihood).sum())
    if rows.trials is not None:
        weights = rows.trials if rows.weights is None else rows.trials * rows.weights
        rows = replace(rows, weights=weights)
    return replace(scatter(rows), count=count)


class LinkReduction(Reduction):
    """The response is a working one, whose least squares is a rough fit of the true likelihood.

    Attributes
    ----------
    null, rough : points of `observed`, fitted with no term and with all. In wide data they agree.
    """

    def __init__(
        self, rows: Rows, terms: Terms, always: Bools, constant: Bools, likelihood: Likelihood
    ) -> None:
        self.likelihood, self.has_sigma = likelihood, "sigma" in likelihood.parameters
        super().__init__(_scatter(rows, likelihood), terms, always, constant)
        require_overlap(rows, likelihood, terms, self.flat_columns)
        used = np.concatenate([self.columns, self.flat_columns])
        self.observed = Observed(rows, likelihood, self.scatter, used)
        robust = likelihood.kernel == STUDENT_T
        working = self._winsorised(rows) if robust else self._linearised()
        super().__init__(_scatter(replace(rows, y=working), likelihood), terms, always, self.never)

    def _require_noise(self, always: Bools) -> None:
        """Without a sigma, equal counts or equal rates are data like any other."""
        if "sigma" in self.likelihood.parameters:
            super()._require_noise(always)

    def _winsorised(self, rows: Rows) -> Floats:
        """y with its outliers pulled in, which the Gaussian defaults then suit."""
        observed = self.observed
        assert rows.y is not None
        offset = 0.0 if rows.offset is None else rows.offset
        y, root = rows.y - offset, np.sqrt(observed.weights)
        basis, shares = observed.basis, observed.weights / observed.weights.sum()
        point = np.median(y) * np.eye(1, observed.rank)[0]
        points, spare = [], 1.0
        for _ in range(1 if self.is_wide else 20):
            fitted = point @ basis
            sd = _robust_sd((y - fitted) * root) / math.sqrt(spare)
            points.append(np.append(point, [math.log(sd), math.log(5)]))
            pulled = fitted + np.clip(y - fitted, -OUTLYING * sd / root, OUTLYING * sd / root)
            point, spare = basis @ (shares * pulled), max(1 - observed.rank / len(y), 0.01)
        self.null, self.rough = points[0], points[-1]
        return pulled + offset

    def _fit(self, coordinates: int, start: Floats) -> Floats:
        observed = self.observed
        flat = [0, *range(observed.rank, observed.size)]
        order = [*flat, *range(1, coordinates)]
        scales = np.where(np.isin(order, flat), 1.0, VAGUE * observed.likelihood.link_sd)
        model = Model(observed, np.eye(observed.size)[:, order] * scales, len(flat), len(order))
        return model.directions @ model.mode((start[order] / scales)[None])[0]

    def _linearised(self) -> Floats:
        observed = self.observed
        weights = observed.data.weight[: observed.count]
        offset, start = observed.data.offset[: observed.count], np.zeros(observed.size)
        start[0] = -np.average(offset, weights=weights)
        if observed.likelihood.response_kind == "count":
            start[0] = math.log(observed.data.y.sum()) - logsumexp(offset, b=weights)
        self.null = self._fit(1, start)
        self.rough = self.null if self.is_wide else self._fit(observed.rank, self.null)
        by_row, self._curvatures = observed.row_curvatures(self.rough)
        # A fit that separates the response has no curvature left, yet the rows are informative.
        information = max(self._curvatures.sum(), observed.row_curvatures(self.null)[1].sum())
        self.noise_sd = math.sqrt(weights.sum() / information)
        self.total_squares = observed.likelihood.link_sd**2 * weights.sum()
        return by_row[LINEAR] + by_row[SLOPE] / weights * self.noise_sd**2

    def recoded_least_squares(self, recode: Callable[[Floats], Floats]) -> LeastSquares:
        """With the standard errors of the likelihood's own weights."""
        observed = self.observed
        if observed.data.kind == STUDENT_T:
            return super().recoded_least_squares(recode)
        linear = slice(observed.rank)
        curvature = observed.summed(self._curvatures)[linear, linear] * self.noise_sd**2
        columns = np.column_stack([observed.coordinates[linear], self.rough[linear]])
        white = Expansion(self.rough, self.rough, curvature).whitened
        flat = np.column_stack([np.eye(observed.rank, 1), columns[:, self.flat_columns]])
        axes, rest = np.linalg.qr(white(flat))[0], white(columns)
        rest -= axes @ (axes.T @ rest)
        fit = LeastSquares.of(recode(rest[:, self.columns]), rest[:, -1], self.df)
        return replace(fit, sd=self.noise_sd)

    def _warn_of_misfit(self) -> None:
        """From Pearson's statistic of the fit on every term, which wide data do not have."""
        observed = self.observed
        if observed.data.kind != POISSON or self.is_wide:
            return
        # Events of 0 or 1, as in survival data, have no dispersion apart from their mean.
        if np.asarray(observed.rows.y).max() <= 1:
            return
        count, y = self.scatter.count, np.asarray(observed.rows.y)
        means = np.exp(observed.by_row(self.rough[None])[0, LINEAR]).clip(1 / count)
        df = count - observed.rank
        squares = np.average((y - means) ** 2 / means, weights=observed.weights)
        ratio = float(squares) * count / df
        # Small means make the statistic vary more.
        df /= 1 + np.average(1 / means, weights=observed.weights) / 2
        # An event that ends its exposure early inflates Pearson's statistic, but not this score
        # (Dean and Lawless 1989).
        excess = (y - means) ** 2 - y
        # Its variance is that of Poisson counts, plus what such events add.
        variance = observed.weights @ (2 * means**2 + 8 * np.minimum(y, 1))
        is_spread = observed.weights @ excess > 3 * math.sqrt(variance)
        if is_spread and ratio > PLAINLY_OVERDISPERSED and chdtrc(df, ratio * df) < 1e-4:
            warn(
                f"The counts are overdispersed: they vary {ratio:.3g} times as much as a Poisson "
                "likelihood allows, so it will select too many terms and be too sure of them. "
                "Use likelihood='negative_binomial'.",
                DataWarning,
            )
