"""A likelihood as a Gaussian problem near a fit, from which the default prior learns."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.reduction import Linearised
from ssvs_pymc.kernels.densities import SLOPE
from ssvs_pymc.samplers.glm.laplace import Model
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.surrogate.expansion import Expansion

CLOSE_ENOUGH = 0.01  # the squared distance between two fits in posterior sds, for each parameter
MOST_TRIALS = 5
MOST_GROWTH = 3.0  # of the misfit
MOST_DOUBT = 2.0  # squared link sds; beyond it, doubt and a dispersion would inflate each other
FARTHEST_ROW = 3.0  # sds
LEAST_INFORMATION = 0.03  # of that in the fit with no term; less is left where rows are separated
MOST_NODES = 10


class Blurred(Observed):
    """The log likelihood's mean, when each linear predictor is uncertain by this variance.

    At one point the likelihood would seem to need no more than the shrunken fit, and the scales of
    many small effects would come out far too small.
    """

    def __init__(self, observed: Observed, variance: float) -> None:
        vars(self).update(vars(observed))
        sd = math.sqrt(variance)
        nodes, weights = roots_hermitenorm(min(1 + math.ceil(4 * sd), MOST_NODES))
        self._shifts = sd * np.outer(nodes, np.eye(1, self.size))
        self._shares = weights / weights.sum()

    def _evaluate(self, points: Floats, kept: int, sloped: bool) -> tuple[Floats, Floats, Floats]:
        shifted = [Observed._evaluate(self, points + own, kept, sloped) for own in self._shifts]
        with np.errstate(invalid="ignore", over="ignore"):
            values, gradients, rows = (
                np.tensordot(self._shares, part, 1) for part in zip(*shifted, strict=True)
            )
        return values, gradients, rows


class Frame(NamedTuple):
    """
    Attributes
    ----------
    selectable, flat : (coordinate, direction) what each coefficient adds to a point. The flat
        ones end with the likelihood's parameters.
    weight, df : of all rows.
    link_sd : stands for the response's sd.
    """

    observed: Observed
    selectable: Floats
    flat: Floats
    weight: float
    df: int
    link_sd: float

    def refitted(
        self, observed: Observed, coefficients: Floats, start: Floats
    ) -> tuple[Floats, Floats, float]:
        """The point that is best given these, its flat coefficients, and its log likelihood."""
        origin = self.selectable @ coefficients
        model = Model(observed, self.flat, len(start), len(start), origin)
        flat = model.mode(start[None])[0]
        return origin + self.flat @ flat, flat, float(model.log_density(flat[None])[0])


class Local:
    """Near `coefficients`, a step changes the log likelihood by gap @ m - m @ m / 2.

    Here m = columns @ step, and `doubt` is the posterior variance of a row's linear predictor.
    """

    def __init__(self, frame: Frame, coefficients: Floats, start: Floats, doubt: float) -> None:
        self.frame, self.coefficients, self.doubt = frame, coefficients, doubt
        self.observed = observed = Blurred(frame.observed, doubt)
        point, self.flat, self.height = frame.refitted(observed, coefficients, start)
        linear, (by_row, curvatures) = slice(observed.rank), observed.row_curvatures(point)
        if observed.elements:  # under a dispersion, a row can pull hard and have no curvature
            pulls = by_row[SLOPE] ** 2 / observed.kernel_rows.weight
            curvatures = np.maximum(curvatures, pulls / FARTHEST_ROW**2)
        slope, self.information = observed(point)[1][linear], float(curvatures.sum())
        expansion = Expansion(point[linear], slope, observed.summed(curvatures)[linear, linear])
        always = frame.flat[linear, : len(start) - len(observed.elements)]
        axes = np.linalg.qr(expansion.whitened(always))[0]
        white = np.column_stack(
            [expansion.whitened(frame.selectable[linear]), slope @ expansion.root_covariance]
        )
        white -= axes @ (axes.T @ white)
        self.columns, self.gap = white[:, :-1], white[:, -1]
        self.misfit, self.first_information = float(self.gap @ self.gap), self.information

    @property
    def problem(self) -> Linearised:
        unit = math.sqrt(self.frame.weight / self.information)  # keeps a typical column's length
        constant = self.height + (self.misfit + self.doubt * self.information) / 2
        constant += self.frame.df * math.log(unit)
        response = unit * (self.columns @ self.coefficients + self.gap)
        return Linearised(unit * self.columns, response, unit**2, constant, self._nearer)

    @np.errstate(all="ignore")  # a step may overflow, and is then shortened
    def _nearer(self, aim: Floats, parameters: float) -> Linearised | None:
        """As far towards `aim` as the quadratic holds, and leaves no row hopelessly misfitted."""
        frame, step = self.frame, aim - self.coefficients
        moved = self.columns @ step
        if moved @ moved < CLOSE_ENOUGH * (1 + parameters):
            return None
        change = min(parameters / self.information, MOST_DOUBT * frame.link_sd**2) - self.doubt
        for _ in range(MOST_TRIALS):
            promised, coefficients = moved @ (self.gap - moved / 2), self.coefficients + step
            _, flat, reached = frame.refitted(self.observed, coefficients, self.flat)
            if reached - self.height > promised - max(abs(promised), moved @ moved) / 2 - 1:
                other = Local(frame, coefficients, flat, self.doubt + change)
                other.first_information = self.first_information
                if other.information < LEAST_INFORMATION * self.first_information:
                    return None
                if other.misfit < MOST_GROWTH * (self.misfit + moved @ moved + len(self.gap)):
                    return other.problem
            step, moved, change = step / 3, moved / 3, change / 3
        return None
