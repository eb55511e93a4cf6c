"""A likelihood as a Gaussian problem near a fit, from which the default prior learns."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import roots_hermitenorm

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.reduction import Linearised
from ssvs_pymc.samplers.glm.laplace import Model
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.surrogate.expansion import Expansion

CLOSE_ENOUGH = 0.01  # the squared distance between two fits in posterior sds, for each parameter
MOST_HALVINGS = 30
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
        self._shifts, self._shares = (
            sd * np.outer(nodes, np.eye(1, self.size)),
            weights / weights.sum(),
        )

    def _evaluate(self, points: Floats, kept: int, sloped: bool) -> tuple[Floats, Floats, Floats]:
        shifted = [Observed._evaluate(self, points + own, kept, sloped) for own in self._shifts]
        with np.errstate(invalid="ignore", over="ignore"):
            values, gradients, rows = (
                np.tensordot(self._shares, part, 1) for part in zip(*shifted, strict=True)
            )
        return values, gradients, rows


@dataclass(frozen=True, eq=False)
class Lineariser:
    """
    Attributes
    ----------
    selectable, flat : (coordinate, direction) what each coefficient adds to a point. The flat
        ones end with the likelihood's parameters.
    weight, df : of all rows.
    """

    observed: Observed
    selectable: Floats
    flat: Floats
    weight: float
    df: int

    def _refitted(
        self, observed: Observed, coefficients: Floats, start: Floats
    ) -> tuple[Floats, Floats, float]:
        """The point that is best given these, its flat coefficients, and its log likelihood."""
        origin = self.selectable @ coefficients
        model = Model(observed, self.flat, len(start), len(start), origin)
        flat = model.mode(start[None])[0]
        return origin + self.flat @ flat, flat, float(model.log_density(flat[None])[0])

    def at(self, coefficients: Floats, start: Floats, doubt: float) -> Linearised:
        """`doubt` is the posterior variance of a typical row's linear predictor."""
        observed, linear = Blurred(self.observed, doubt), slice(self.observed.rank)
        point, flat, height = self._refitted(observed, coefficients, start)
        curvatures, slope = observed.row_curvatures(point)[1], observed(point)[1][linear]
        expansion = Expansion(point[linear], slope, observed.summed(curvatures)[linear, linear])
        always = self.flat[linear, : len(flat) - len(observed.elements)]
        axes = np.linalg.qr(expansion.whitened(always))[0]
        white = np.column_stack(
            [expansion.whitened(self.selectable[linear]), slope @ expansion.root_covariance]
        )
        white -= axes @ (axes.T @ white)
        columns, gap, information = white[:, :-1], white[:, -1], float(curvatures.sum())

        def nearer(aim: Floats, parameters: float) -> Linearised | None:
            step = aim - coefficients
            moved = columns @ step
            if moved @ moved < CLOSE_ENOUGH * (1 + parameters):
                return None
            for halving in range(MOST_HALVINGS):  # until the quadratic holds
                promised = moved @ (gap - moved / 2)
                _, refitted, reached = self._refitted(observed, coefficients + step, flat)
                if reached - height > promised - max(abs(promised), moved @ moved) / 2 - 1:
                    change = (parameters / information - doubt) / 2**halving
                    return self.at(coefficients + step, refitted, doubt + change)
                step, moved = step / 2, moved / 2
            return None

        unit = math.sqrt(self.weight / information)  # in which a typical column keeps its length
        constant = height + (float(gap @ gap) + doubt * information) / 2 + self.df * math.log(unit)
        response = unit * (columns @ coefficients + gap)
        return Linearised(unit * columns, response, unit**2, constant, nearer)
