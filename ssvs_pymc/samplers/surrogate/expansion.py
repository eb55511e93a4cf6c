"""A quadratic expansion of a log likelihood, posed as the problem that the kernels solve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.surrogate import Quadratic

LEAST_CURVATURE = 1e-11  # as a share of the greatest
ENDLESS = 1e100  # the spike variance that stands for a flat prior


def _floored_roots(values: Floats) -> Floats:
    return np.sqrt(np.maximum(abs(values), LEAST_CURVATURE * (abs(values).max() or 1)))


def _times(matrix: Floats, other: Floats) -> Floats:
    return matrix[:, None] * other if matrix.ndim == 1 else matrix @ other


@dataclass(frozen=True, eq=False)
class Expansion:
    """log likelihood ~ gradient @ d - d @ curvature @ d / 2, with d = point - centre.

    It need not be accurate, only fixed while draws are kept. `curvature` is a matrix, or a
    vector for a diagonal one.
    """

    centre: Floats
    gradient: Floats
    curvature: Floats

    @cached_property
    def _roots(self) -> tuple[Floats, Floats]:
        """A root of the curvature, made positive definite, and its inverse; vectors if diagonal."""
        if self.curvature.ndim == 1:
            roots = _floored_roots(self.curvature)
            return roots, 1 / roots
        scales = np.sqrt(abs(self.curvature.diagonal()))
        scales[scales == 0] = 1e-3 * (scales[scales > 0].min() if scales.any() else 1)
        values, axes = np.linalg.eigh(self.curvature / scales / scales[:, None])
        roots = _floored_roots(values)
        return (axes * roots).T * scales, axes / roots / scales[:, None]

    @property
    def root_covariance(self) -> Floats:
        """R, such that R @ R.T is the inverse of the curvature."""
        return self.unwhitened(np.eye(len(self.curvature)))

    def whitened(self, points: Floats) -> Floats:
        """(coordinate, any) -> (row, any), in which the curvature is the identity."""
        return _times(self._roots[0], points)

    def unwhitened(self, rows: Floats) -> Floats:
        return _times(self._roots[1], rows)


class Surrogate:
    """An expansion together with the coefficients' prior. It holds no chain's state.

    Parameters
    ----------
    design : (coordinate, coefficient) such that point = design @ coefficients: X for an expansion
        in the linear predictor, the identity for one in the coefficients. The selectable columns
        come first, term by term; any further ones have flat priors.
    spike, slab : (column,) the prior sds of the selectable coefficients; a point mass is 0.
    """

    def __init__(self, expansion: Expansion, design: Floats, spike: Floats, slab: Floats) -> None:
        self.design, self.spike, self.slab_part = design, spike, np.sqrt(slab**2 - spike**2)
        self.columns, self.flat = len(slab), design.shape[1] - len(slab)
        flat = self.flat
        axes, triangle = np.linalg.qr(np.roll(expansion.whitened(design), flat, axis=1))
        self._flat_rows, self._rows = triangle[:flat], triangle[flat:, flat:]
        self._spike_sds, self._spike_axes = np.zeros(len(self._rows)), None
        if spike.any():
            turn, self._spike_sds, self._spike_axes = np.linalg.svd(
                self._rows * spike, full_matrices=False
            )
            axes[:, flat:], self._rows = axes[:, flat:] @ turn, turn.T @ self._rows
        self.data = in_lanes(np.pad(self._rows * self.slab_part, ((flat, 0), (0, 0))))
        from_point = expansion.unwhitened(axes)
        self.quadratic = Quadratic(
            centre=in_lanes(expansion.whitened(expansion.centre[:, None])[:, 0] @ axes),
            slope=in_lanes(expansion.gradient @ from_point),
            spike=in_lanes(np.append(np.full(flat, ENDLESS), self._spike_sds**2)),
            squared_data=in_lanes(self.data**2) if self._integrates else lane_zeros(0, 0),
            to_point=in_lanes(from_point.T),
            from_point=in_lanes(from_point),
        )

    @property
    def _integrates(self) -> bool:
        """Conditioning on the spikes instead slows mixing by up to 1 + their greatest variance.

        Integrating computes Gram rows afresh in every cycle, which costs more as the data grow, up
        to about a hundred cycles' work.
        """
        return bool(self._spike_sds.max() ** 2 > np.clip(self.data.size / 20_000, 0.25, 100))

    def split(
        self, included: Floats, coefficients: Floats, slab_scale: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Draw a state's `slab`, `spikes` and `fitted`, given its coefficients."""
        u, variance = coefficients[: self.columns], included * (slab_scale * self.slab_part) ** 2
        share = np.divide(variance, variance + self.spike**2, out=0 * u, where=variance > 0)
        part = share * u + np.sqrt(share) * self.spike * rng.standard_normal(len(u))
        slab = np.divide(part, self.slab_part, out=0 * u, where=variance > 0)
        flat = self._flat_rows @ np.roll(coefficients, self.flat)
        spikes = np.append(flat, self._rows @ ((u - part) * (self.spike > 0)))
        return slab, spikes, spikes + np.append(np.zeros(self.flat), self._rows @ part)

    def coefficients(self, slab: Floats, spikes: Floats, rng: np.random.Generator) -> Floats:
        """(draw, ...) states -> (draw, coefficient). What the likelihood cannot see is drawn."""
        flat, u = self.flat, slab[:, : self.columns] * self.slab_part
        if self._spike_axes is not None:
            white, sds = rng.standard_normal(u.shape), self._spike_sds
            prior = white @ self._spike_axes.T
            seen = np.divide(
                spikes[:, flat : flat + len(sds)], sds, out=prior.copy(), where=sds > 0
            )
            u += (white + (seen - prior) @ self._spike_axes) * self.spike
        if not flat:
            return u
        rest = spikes[:, :flat] - u @ self._flat_rows[:, flat:].T
        solved = linalg.solve_triangular(self._flat_rows[:, :flat], rest.T, check_finite=False)
        return np.hstack([u, solved.T])
