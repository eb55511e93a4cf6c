"""Small groups of rows that one term can fit perfectly, such as a level with no events.

Their log likelihood is a wall and then a plateau as wide as the slab. A parabola fitted at the wall
would never propose the plateau, and one fitted on the plateau would not see the wall. So these rows
get the parabola that gives the group's effect its right posterior mean and variance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.data.rows import dense
from ssvs_pymc.kernels.densities import LINEAR, VALUE
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.glm.reduction import LinkReduction
from ssvs_pymc.samplers.glm.separation import sides

MOST_CURVATURE = 0.1  # above it the slab ends so near the wall that any parabola will do
GLANCE = 256  # rows, which show most columns to be continuous
_SDS = np.linspace(-4, 8, 1201)


@dataclass(frozen=True)
class Plateau:
    """
    Attributes
    ----------
    level : (row,) the linear predictor without the term.
    slope, curvature : of each row's parabola, at `level`.
    log_bf, surrogate_log_bf : roughly what the group says for the term, truly and by the parabola.
    """

    term: int
    rows: Ints
    level: Floats
    slope: float
    curvature: float
    log_bf: float
    surrogate_log_bf: float


def _pure_groups(observed: Observed, columns: Ints, side: Floats) -> Iterator[Ints]:
    """The sets of rows, all on one side, that these columns can move apart from the others."""
    X, mixture = observed.rows.X, np.sqrt(np.arange(len(columns)) + math.pi)
    if len(np.unique(dense(X[:GLANCE, columns]) @ mixture)) > len(columns) + GLANCE // 8:
        return
    key = np.einsum("ij,j->i", dense(X[:, columns]), mixture)
    if len(columns) == 1:
        key = np.sign(key - np.median(key))
        if key.all():
            return
    _, group, counts = np.unique(key, return_inverse=True, return_counts=True)
    if len(counts) <= len(columns) + 1:
        for pure in np.flatnonzero(abs(np.bincount(group, side)) == counts):
            yield np.flatnonzero(group == pure)


def find_plateaus(
    reduction: LinkReduction, slab_directions: Floats, allowed: Bools
) -> list[Plateau]:
    """`slab_directions` is (coordinate, column): what one sd of each slab adds to a point."""
    observed, terms, first = reduction.observed, reduction.terms, reduction.first_column
    side = sides(observed.rows, observed.likelihood)
    null, taken, found = observed.by_row(reduction.null[None])[0], side == 0, []
    for term in np.flatnonzero(allowed & side.any()).tolist():
        columns = np.concatenate([terms.columns_of(own) for own in [term, *terms.ancestors(term)]])
        directions = slab_directions[: observed.rank, first[term] : first[term + 1]]
        for rows in _pure_groups(observed, columns, side):
            sd = np.linalg.norm(observed.basis[:, rows].mean(axis=1) @ directions)
            if taken[rows].mean() > 0.5 or sd < 1:
                continue
            # Moved outwards by t, the group's log likelihood is about -misfit * exp(-t).
            misfit, t = -null[VALUE, rows].sum(), sd * _SDS
            log_density = misfit * (1 - np.exp(np.minimum(-t, 50))) - _SDS**2 / 2
            mean = softmax(log_density) @ t
            variance = softmax(log_density) @ (t - mean) ** 2
            if 0 < (curvature := 1 / variance - 1 / sd**2) < MOST_CURVATURE:
                taken[rows] = True
                plateau = Plateau(
                    term,
                    rows,
                    level=null[LINEAR, rows],
                    slope=side[rows[0]] * mean / variance / len(rows),
                    curvature=curvature / len(rows),
                    log_bf=logsumexp(log_density) - logsumexp(-(_SDS**2) / 2),
                    surrogate_log_bf=(math.log(variance / sd**2) + mean**2 / variance) / 2,
                )
                found.append(plateau)
    return found


def boost(plateaus: list[Plateau], space: ModelSpace, size: int) -> Floats:
    """(term,) what the surrogate's log odds lack, in a model of about this size.

    Another term may explain the same rows, so leaving must still be proposed now and then.
    """
    true, assumed = np.zeros((2, len(space.terms)))
    for plateau in plateaus:
        true[plateau.term] += plateau.log_bf
        assumed[plateau.term] += plateau.surrogate_log_bf
    steps = np.diff(space.log_size[np.isfinite(space.log_size)][: size + 2])
    prior = space.log_odds + (steps[-1] if len(steps) else 0.0)
    most = np.maximum(math.log(10 * len(plateaus) + 1) - prior, 0)
    return (np.minimum(true, most) - assumed) * space.free
