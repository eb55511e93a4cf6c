"""Quadratic expansions of the built-in likelihoods, at a point or over many."""

import numpy as np

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.densities import LINEAR, SLOPE, VALUE
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.glm.plateaus import Plateau
from ssvs_pymc.samplers.surrogate.expansion import Expansion

CROWDED = 0.2  # coordinates a row
LEAST_CURVATURE = 0.5  # of a row in wide data, as a share of the mean


def _amended(
    observed: Observed,
    expansion: Expansion,
    slopes: Floats,
    curvatures: Floats,
    plateaus: list[Plateau],
) -> Expansion:
    """Given its rows' slopes and curvatures, mend those that would mislead the proposals."""
    gradient, curvature = expansion.gradient.copy(), expansion.curvature.copy()
    rank = observed.rank
    if (crowding := rank / observed.count) > CROWDED:
        # Here a model can move one row alone, and would move a row that seems free far too much.
        weight = observed.kernel_rows.weight
        most = observed.likelihood.most_curvature(observed.kernel_rows)
        typical = np.minimum(abs(curvatures).sum() / weight.sum(), most)
        raised = np.maximum(curvatures, LEAST_CURVATURE * crowding**2 * typical * weight)
        curvature, curvatures = curvature + observed.summed(raised - curvatures), raised
    for plateau in plateaus:
        basis = observed.basis[:, plateau.rows]
        moved = expansion.centre[:rank] @ basis + observed.offset[plateau.rows] - plateau.level
        gradient[:rank] += basis @ (
            plateau.slope - plateau.curvature * moved - slopes[plateau.rows]
        )
        curvature[:rank, :rank] += basis * (plateau.curvature - curvatures[plateau.rows]) @ basis.T
    return Expansion(expansion.centre, gradient, curvature)


def expansion_at(observed: Observed, point: Floats, plateaus: list[Plateau]) -> Expansion:
    expansion = Expansion(point, observed(point)[1], observed.curvature(point))
    by_row, curvatures = observed.row_curvatures(point)
    return _amended(observed, expansion, by_row[SLOPE], curvatures, plateaus)


def expansion_over(observed: Observed, points: Floats, plateaus: list[Plateau]) -> Expansion:
    """Each row's log density, fitted by a parabola over the range that these states give it.

    The likelihood's own parameters are nearly orthogonal to the mean, and get their moments.
    """
    centre, rank = points.mean(axis=0), observed.rank
    frozen = np.hstack([points[:, :rank], np.tile(centre[rank:], (len(points), 1))])
    by_row = observed.by_row(frozen)
    shift, values = (by_row[:, part] - by_row[:, part].mean(axis=0) for part in (LINEAR, VALUE))
    variance = np.mean(shift**2, axis=0)
    lean = np.mean(shift**2 * shift, axis=0) / variance
    bend = shift**2 - variance - lean * shift  # orthogonal to 1 and to the shift
    second = np.mean(bend * values, axis=0) / np.mean(bend**2, axis=0)
    slopes = np.mean(shift * values, axis=0) / variance - lean * second
    curvatures = -2 * second
    curvature = observed.summed(curvatures)
    own = points[:, rank:] - centre[rank:]
    curvature[rank:, rank:] = np.linalg.inv(own.T @ own / len(own))
    gradient = np.pad(observed.basis @ slopes, (0, len(centre) - rank))
    return _amended(observed, Expansion(centre, gradient, curvature), slopes, curvatures, plateaus)
