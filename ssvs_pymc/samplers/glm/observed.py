"""The rows and their likelihood, as a function of a few well-conditioned coordinates."""

import copy
import math

import numpy as np

from ssvs_pymc.common.arrays import CACHE_CELLS, Draws, Floats, Ints, spans
from ssvs_pymc.common.limits import require_memory
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.rows import Rows, dense
from ssvs_pymc.data.scatter import Scatter
from ssvs_pymc.kernels.densities import ROW_MULTIPLE, SLOPE, Observations, log_likelihoods
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.likelihoods.base import SIGMA, GlmLikelihood
from ssvs_pymc.samplers import costs

ROUNDING = 1e-10  # a relative length below which a direction of the design is no direction
STEP = 1e-3  # of finite differences


class Observed:
    """A point holds the mean linear predictor, its coordinates in an orthonormal basis of the
    centred design, and then the likelihood's parameters on a log-like scale.

    Attributes
    ----------
    coordinates : (coordinate, column) what each column of the design adds to a point.
    rank : how many coordinates make up the linear predictor; `size` is how many there are in all.
    """

    def __init__(self, rows: Rows, likelihood: GlmLikelihood, scatter: Scatter, used: Ints) -> None:
        self.rows, self.likelihood, self.count = rows, likelihood, len(rows.index)
        side = min(self.count, len(used))
        require_memory(
            max(16 * self.count, 80 * len(used)) * side,
            f"This likelihood's dense copies of {self.count:,} rows and {len(used):,} columns",
            "Use fewer columns, or merge equal rows with weights= or trials=.",
        )
        self.elements = [own for own in likelihood.parameters for _ in np.ndindex(own.shape)]
        self.kernel_rows = likelihood.kernel_rows(np.asarray(rows.y), rows)
        self.offset = np.zeros(self.count) if rows.offset is None else rows.offset
        self.observations = self._in_lanes(self._basis(scatter, used))

    def _basis(self, scatter: Scatter, used: Ints) -> Floats:
        factor = scatter.factor[:, used] / math.sqrt(scatter.total_weight)
        sds = column_norms(factor)
        sds[sds == 0] = 1.0
        _, lengths, axes = np.linalg.svd(factor / sds, full_matrices=False)
        kept = min(int((lengths > ROUNDING).sum()), self.count - 1)
        self.rank, self.size = 1 + kept, 1 + kept + len(self.elements)
        self.coordinates = np.zeros((self.size, self.rows.X.shape[1]))
        self.coordinates[1 : self.rank, used] = lengths[:kept, None] * axes[:kept] * sds
        whiten = np.zeros((kept, self.rows.X.shape[1]))
        whiten[:, used] = axes[:kept] / sds / lengths[:kept, None]
        basis = lane_zeros(self.rank, -(-self.count // ROW_MULTIPLE) * ROW_MULTIPLE)
        basis[0, : self.count] = 1.0
        for part in spans(self.count, max(16 * CACHE_CELLS // whiten.shape[1], 64)):
            centred = dense(self.rows.X[part]) - scatter.mean[:-1]
            basis[1:, : self.count][:, part] = whiten @ centred.T
        return basis

    def _in_lanes(self, basis: Floats) -> Observations:
        own, padded = self.kernel_rows, lane_zeros(4, basis.shape[1])
        padded[:, : self.count] = own.y, own.weight, own.constant, self.offset
        y, weight, constant, offset = padded
        own = own._replace(y=y, weight=weight, constant=constant, levels=in_lanes(own.levels))
        priors = np.reshape([element.log_prior for element in self.elements], (-1, 4))
        return Observations(own, basis, offset, priors)

    def with_noise_prior(self, shape: float, rate: float, log_normaliser: float) -> "Observed":
        """With an inverse gamma on sigma**2, if the likelihood has a sigma."""
        other, priors = copy.copy(self), self.observations.priors.copy()
        if self.likelihood.has_sigma:
            priors[self.elements.index(SIGMA)] = log_normaliser + math.log(2), -2 * shape, rate, -2
        other.observations = self.observations._replace(priors=priors)
        return other

    def parameters(self, coordinates: Floats) -> Draws:
        """The likelihood's parameters by name, from the (draw, element) ends of points."""
        values = np.exp(coordinates + np.exp(coordinates - self.kernel_rows.tail_start))
        return {
            own.name: values[:, [element is own for element in self.elements]].reshape(
                -1, *own.shape
            )
            for own in dict.fromkeys(self.elements)
        }

    @property
    def basis(self) -> Floats:
        return self.observations.basis[:, : self.count]

    @property
    def cost(self) -> float:
        """The counted work of one log likelihood and its gradient."""
        cells, levels = self.observations.basis.size, self.observations.rows.levels.shape[1]
        return costs.log_likelihood(self.count, self.rank, cells, levels)

    def new_rows(self, *shape: int) -> Floats:
        return lane_zeros(*shape, 3, self.observations.basis.shape[1])

    def _evaluate(self, points: Floats, kept: int, sloped: bool) -> tuple[Floats, Floats, Floats]:
        values, gradients, rows = np.zeros(len(points)), np.zeros(points.shape), self.new_rows(kept)
        log_likelihoods(
            self.observations, np.array(points, order="C"), values, gradients, rows, sloped
        )
        return np.where(values < np.inf, values, -np.inf), gradients, rows[..., : self.count]

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The log likelihood and its gradient."""
        values, gradients, _ = self._evaluate(point[None], 1, sloped=True)
        return float(values[0]), gradients[0]

    def log_likelihoods(self, points: Floats) -> Floats:
        return self._evaluate(points, 1, sloped=False)[0]

    def by_row(self, points: Floats) -> Floats:
        """(point, 3, row) each row's linear predictor, log density and its slope."""
        return self._evaluate(points, len(points), sloped=False)[2]

    def row_curvatures(self, point: Floats) -> tuple[Floats, Floats]:
        """(3, row) as `by_row`, and (row,) minus the second derivative in the linear predictor."""
        step = STEP
        if self.likelihood.has_sigma:
            step *= math.exp(point[self.rank + self.elements.index(SIGMA)])
        here, beyond = self.by_row(np.array([point, point + step * np.eye(1, self.size)[0]]))
        return here, (here[SLOPE] - beyond[SLOPE]) / step

    def summed(self, by_row: Floats, directions: Floats | None = None) -> Floats:
        """The curvature along (coordinate, direction) `directions` that these rows' ones add to."""
        count = self.size if directions is None else directions.shape[1]
        curvature = np.zeros((count, count))
        for part in spans(self.count, max(CACHE_CELLS // self.rank, 1024)):
            block = self.basis[:, part]
            block = block if directions is None else directions[: self.rank].T @ block
            curvature[: len(block), : len(block)] += (block * by_row[part]) @ block.T
        return curvature

    def curvature(self, point: Floats, directions: Floats | None = None) -> Floats:
        """Minus the Hessian, along `directions` if given."""
        curvature = self.summed(self.row_curvatures(point)[1], directions)
        if self.size == self.rank:
            return curvature
        steps = STEP * np.eye(self.size - self.rank, self.size, self.rank)
        gradients = self._evaluate(np.vstack([point - steps, point + steps]), 1, sloped=True)[1]
        half = (gradients[: len(steps)] - gradients[len(steps) :]) / (2 * STEP)
        half[:, self.rank :] /= 2
        units = np.eye(self.size) if directions is None else directions
        mixed = units[self.rank :].T @ (half @ units)
        return curvature + mixed + mixed.T
