"""A Gaussian problem on the link's scale, for rough fits and for the priors' defaults."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from ssvs_pymc.common.arrays import BLOCK_CELLS, Bools, Floats, spans
from ssvs_pymc.data.columns import Columns, column_norms
from ssvs_pymc.data.reduction import LeastSquares, Linearised, Reduction
from ssvs_pymc.data.rows import Rows, dense
from ssvs_pymc.data.scatter import Scatter, scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.kernels.densities import LINEAR, SLOPE
from ssvs_pymc.likelihoods.base import SIGMA, GlmLikelihood, Likelihood
from ssvs_pymc.samplers.glm.laplace import Model
from ssvs_pymc.samplers.glm.linearised import Frame, Local
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.glm.separation import require_overlap
from ssvs_pymc.samplers.surrogate.expansion import Expansion

VAGUE = 10.0  # link sds: the prior sd that keeps a rough fit finite under separation
OUTLYING = 4.0  # robust sds
WILD = 30.0  # median deviations of a predictor


def _robust_sd(residuals: Floats) -> float:
    """Falls back on the mean deviation where most residuals are tied."""
    sizes = abs(residuals)
    return float(np.median(sizes) / ndtri(0.75) or sizes.mean())


def _tame_shares(values: Floats, weights: Floats) -> Floats:
    """(row, column) -> (column,) the sd with wild cells pulled in, over the sd as it is."""

    def median(cells: Floats, counted: Floats) -> Floats:
        return np.quantile(cells, 0.5, axis=0, weights=counted, method="inverted_cdf")

    def sd(cells: Floats) -> Floats:
        return np.sqrt(np.sum(weights * (cells - weights[:, 0] @ cells / weights.sum()) ** 2, 0))

    deviations = values - median(values, weights[:, 0])
    # Leaving out the cells at the median keeps a rare indicator from looking wild.
    reach = WILD * median(abs(deviations), weights * (deviations != 0))
    return sd(deviations.clip(-reach, reach)) / sd(deviations)


def _scatter(rows: Rows, likelihood: Likelihood) -> Scatter:
    """It counts observations, so that merging equal rows changes no default."""
    frequencies = likelihood.frequencies(rows.weights)
    repeats = np.ones(len(rows.index)) if frequencies is None else frequencies
    if (trials := likelihood.trials(rows)) is not None:
        repeats, rows = repeats * trials, replace(rows, weights=trials * rows.weights_or_ones)
    return replace(scatter(rows), count=int(repeats.sum()))


class LinkReduction(Reduction):
    """The response is a working one, whose least squares is a rough fit of the true likelihood.

    Attributes
    ----------
    null, rough : points of `observed`, fitted with no term and with all, or few in wide data.
    """

    def __init__(
        self, rows: Rows, terms: Terms, always: Bools, constant: Bools, likelihood: GlmLikelihood
    ) -> None:
        self.likelihood, self.has_sigma = likelihood, likelihood.has_sigma
        super().__init__(_scatter(rows, likelihood), terms, always, constant)
        require_overlap(rows, likelihood, terms, self.flat_columns)
        used = np.concatenate([self.columns, self.flat_columns])
        self.observed = Observed(rows, likelihood, self.scatter, used)
        # Wide data fit any response, so there only the terms of every model are suspect.
        suspects = self.observed.basis.T
        if self.is_wide:
            flat = dense(rows.X[:, self.flat_columns]) - self.scatter.mean[self.flat_columns]
            suspects = np.column_stack([suspects[:, 0], flat / column_norms(flat)])
        likelihood.require_noise(rows, suspects)
        working = self._winsorised(rows) if self.has_sigma else self._linearised()
        super().__init__(_scatter(replace(rows, y=working), likelihood), terms, always, self.never)

    def _winsorised(self, rows: Rows) -> Floats:
        """y with its outliers pulled in, which the Gaussian defaults then suit."""
        observed = self.observed
        y, weights = np.asarray(rows.y) - observed.offset, rows.weights_or_ones
        basis, shares, root = observed.basis, weights / weights.sum(), np.sqrt(weights)
        point = np.median(y) * np.eye(1, observed.rank)[0]
        points, spare = [], 1.0
        for _ in range(1 if self.is_wide else 20):
            fitted = point @ basis
            sd = _robust_sd((y - fitted) * root) / math.sqrt(spare)
            starts = [sd if own is SIGMA else own.start for own in observed.elements]
            points.append(np.append(point, np.log(starts)))
            pulled = fitted + np.clip(y - fitted, -OUTLYING * sd / root, OUTLYING * sd / root)
            point, spare = basis @ (shares * pulled), max(1 - observed.rank / len(y), 0.01)
        self.null, self.rough = points[0], points[-1]
        return pulled + observed.offset

    def _fit(self, slopes: Floats, start: Floats) -> Floats:
        """Along the orthonormal (coordinate, any) `slopes`, besides intercept and parameters."""
        observed = self.observed
        flat = np.eye(observed.size)[:, [0, *range(observed.rank, observed.size)]]
        directions = np.hstack([flat, VAGUE * self._link_sd * slopes])
        model = Model(observed, directions, flat.shape[1], directions.shape[1])
        return directions @ model.mode(np.append(start @ flat, 0 * slopes[0])[None])[0]

    def _rough_slopes(self) -> Floats:
        """All; in wide data only those of wild columns, whose worst row would hide their effect."""
        observed = self.observed
        if not self.is_wide:
            return np.eye(observed.size)[:, 1 : observed.rank]
        wild = self.tame_shares < 1 / 2
        return linalg.orth(observed.coordinates[:, self.columns[wild]] / self.norms[wild])

    def _linearised(self) -> Floats:
        observed = self.observed
        weights, start = observed.kernel_rows.weight, np.zeros(observed.size)
        start[0] = observed.likelihood.null_intercept(observed.kernel_rows, observed.offset)
        start[observed.rank :] = np.log([element.start for element in observed.elements])
        self._link_sd = observed.likelihood.link_sd(observed.rows)
        self.null = self._fit(np.zeros((observed.size, 0)), start)
        slopes = self._rough_slopes()
        self.rough = self._fit(slopes, self.null) if slopes.size else self.null
        by_row, self._curvatures = observed.row_curvatures(self.rough)
        # A fit that separates the response has no curvature left, yet the rows are informative.
        information = max(self._curvatures.sum(), observed.row_curvatures(self.null)[1].sum())
        self.noise_sd = math.sqrt(weights.sum() / information)
        self.total_squares = self._link_sd**2 * weights.sum()
        return by_row[LINEAR] + by_row[SLOPE] / weights * self.noise_sd**2

    def linearised(self, recode: Callable[[Columns], Columns]) -> Linearised:
        """At first, near the fit with no term."""
        if self.has_sigma:
            return super().linearised(recode)
        observed, units = self.observed, np.eye(self.observed.size)
        always = observed.coordinates[:, self.flat_columns]
        flat = np.hstack([units[:, :1], always, units[:, observed.rank :]])
        selectable = np.asarray(recode(observed.coordinates[:, self.columns]))
        start = np.r_[self.null[0], np.zeros(always.shape[1]), self.null[observed.rank :]]
        frame = Frame(observed, selectable, flat, self.scatter.total_weight, self.df, self._link_sd)
        return Local(frame, np.zeros(len(self.columns)), start, 0.0).problem

    @cached_property
    def tame_shares(self) -> Floats:
        """Behind a link, or under heavy tails, a wild cell need not move the response much."""
        rows, shares = self.observed.rows, np.ones(len(self.columns))
        trials = self.observed.likelihood.trials(rows)
        weights = rows.weights_or_ones * (1 if trials is None else trials)
        plain = (self.terms.widths == 1) & [not own for own in self.terms.parents]
        chosen = np.flatnonzero(plain[self.term_of_column])
        for part in spans(len(chosen), max(BLOCK_CELLS // len(weights), 1)):
            values = dense(rows.X[:, self.columns[chosen[part]]])
            shares[chosen[part]] = _tame_shares(values, weights[:, None])
        return shares

    @cached_property
    def least_squares(self) -> LeastSquares:
        """With the standard errors of the likelihood's own weights."""
        observed = self.observed
        if self.has_sigma:
            return super().least_squares
        linear = slice(observed.rank)
        curvature = observed.summed(self._curvatures)[linear, linear] * self.noise_sd**2
        columns = np.column_stack([observed.coordinates[linear], self.rough[linear]])
        white = Expansion(self.rough, self.rough, curvature).whitened
        flat = np.column_stack([np.eye(observed.rank, 1), columns[:, self.flat_columns]])
        axes, rest = np.linalg.qr(white(flat))[0], white(columns)
        rest -= axes @ (axes.T @ rest)
        fit = LeastSquares.of(rest[:, self.columns], rest[:, -1], self.df)
        return replace(fit, sd=self.noise_sd)

    def _warn_of_misfit(self) -> None:
        """From the fit on every term, which wide data do not have."""
        if not self.is_wide:
            observed = self.observed
            linear = observed.by_row(self.rough[None])[0, LINEAR]
            observed.likelihood.check_fit(observed.rows, linear, self.scatter.count, observed.rank)
