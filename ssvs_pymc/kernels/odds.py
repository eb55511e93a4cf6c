"""Posterior odds of neighbouring models, with the coefficients integrated out.

An independent N(0, 1) slab at a known noise variance v gives a model of k columns the log evidence

    k/2 log v - 1/2 log det(G_SS) - rss / 2v,                       with ridge v.

Zellner's slab, with v integrated out too and y scaled to a unit sum of squares, gives

    -k/2 log(1 + g) - df/2 log(rss + (1 - rss) / (1 + g)),          with ridge 0,

where k is the model's rank. At a rank of df a model fits any response, and more columns are no
overlap but a lack of rows. So a model of that rank has no weight if it holds an alias.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import inlined, scalars
from ssvs_pymc.kernels.lanes import LANES, Lanes, load, splat, store, where
from ssvs_pymc.kernels.linear import DEPENDENT
from ssvs_pymc.kernels.selection import Selection
from ssvs_pymc.kernels.tableau import Tableau, stand_in

LEAST_RSS = 1e-13  # as a share of the total; below it there is only rounding


class Slab(NamedTuple):
    """Under Zellner's slab, 1 + g = (1 + t) * stretch[k]; only the robust prior stretches."""

    log_stretch: Floats  # (columns + 2,)
    inverse_stretch: Floats
    now: Any  # zellner, half_df, log_scale and inverse_scale: of v, or of 1 + t


def new_slab(stretch: Floats, zellner: bool, df: float) -> Slab:
    now = scalars(zellner=zellner, half_df=df / 2, log_scale=0.0, inverse_scale=1.0)
    return Slab(log_stretch=np.log(stretch), inverse_stretch=1 / stretch, now=now)


@inlined
def set_scale(slab: Slab, log_scale: float) -> None:
    slab.now.log_scale, slab.now.inverse_scale = log_scale, math.exp(-log_scale)


@inlined
def size_cost(slab: Slab, columns: int) -> tuple[float, float]:
    """The part of the log evidence that depends only on k, and the shrinkage 1 / (1 + g)."""
    if slab.now.zellner:
        log_scale = slab.now.log_scale + slab.log_stretch[columns]
        return -0.5 * columns * log_scale, slab.now.inverse_scale * slab.inverse_stretch[columns]
    return 0.5 * columns * slab.now.log_scale, 0.0


@inlined
def takes_aliases(slab: Slab, rank: int) -> bool:
    return slab.now.zellner and rank < 2 * slab.now.half_df


@inlined
def shrunken(rss: Lanes, shrinkage: Lanes) -> Lanes:
    return max(rss, LEAST_RSS) * (1.0 - shrinkage) + shrinkage


@inlined
def _fit(slab: Slab, rss: float, fall: Lanes, log_det: Lanes, shrinkage: Lanes) -> Lanes:
    """The rest of the log evidence once rss has fallen, up to what all neighbours share."""
    if slab.now.zellner:
        return -slab.now.half_df * math.log(shrunken(rss - fall, shrinkage))
    return 0.5 * (fall * slab.now.inverse_scale - log_det)


@inlined
def log_evidence_after(t: Tableau, slab: Slab, columns: int, fall: float, log_det: float) -> float:
    """The log evidence of a neighbour, up to what all neighbours share."""
    cost, shrinkage = size_cost(slab, columns)
    return cost + _fit(slab, t.now.rss, fall, log_det, shrinkage)


@inlined
def _exponentiate(values: Floats) -> Lanes:
    """In a loop of its own: a processor overlaps short iterations far better than long ones."""
    sums = splat(0.0)
    for at in range(0, len(values), LANES):
        store(values, at, math.exp(load(values, at)))
        sums += load(values, at)
    return sums


@inlined
def _drop_without_loss(t: Tableau, smaller: float, bias: Floats, out: Floats) -> None:
    """Only the prior has a say on the columns that the model's other columns determine."""
    for which in range(t.now.aliased):
        out[t.aliases[which]] = smaller + bias[t.aliases[which]]
    for slot in range(t.now.count):
        member = t.members[slot]
        if bias[member] > -math.inf and stand_in(t, member) >= 0:
            out[member] = smaller + bias[member]


@inlined
def flip_odds(t: Tableau, slab: Slab, s: Selection, bias: Floats, out: Floats) -> None:
    """The odds of toggling each column. `bias` holds the log prior odds, apart from size."""
    count, size = t.now.count, s.now.size
    here = log_evidence_after(t, slab, count, 0.0, 0.0) + s.size_weight[size + 1]
    smaller, shrinkage_smaller = size_cost(slab, max(count - 1, 0))
    larger, shrinkage_larger = size_cost(slab, count + 1)
    smaller += s.size_weight[size] - here
    larger += s.size_weight[size + 2] - here
    if t.now.aliased and not takes_aliases(slab, count + 1):
        larger = -math.inf
    as_alias = s.size_weight[size + 2] - s.size_weight[size + 1]
    as_alias = as_alias if takes_aliases(slab, count) else -math.inf
    for at in range(0, len(out), LANES):
        pivot, covariance = load(t.pivot, at), load(t.covariance, at)
        swept = load(t.swept, at) > 0.0
        shrinkage = where(swept, shrinkage_smaller, shrinkage_larger)
        fall = covariance * covariance / pivot
        fit = _fit(slab, t.now.rss, fall, math.log(abs(pivot)), shrinkage)
        log_odds = fit + (where(swept, smaller, larger) + load(bias, at))
        changes_span = where(swept, math.inf, pivot) > DEPENDENT * load(t.variance, at)
        store(out, at, where(changes_span, log_odds, as_alias + load(bias, at)))
    if t.now.aliased:
        _drop_without_loss(t, s.size_weight[size] - s.size_weight[size + 1], bias, out)
    _exponentiate(out)


@inlined
def relocation_odds(
    t: Tableau, slab: Slab, column: int, bias: Floats, eligible: Floats, out: Floats
) -> Lanes:
    """The odds of each excluded column against a member, in its place. Sums by lane.

    The member must have no stand-in, and only columns that keep the rank as it is count.
    """
    start = t.slot[column] * len(out)
    inverse, own_covariance = 1.0 / t.pivot[column], t.covariance[column]
    own_fall, own_pivot = own_covariance * own_covariance * inverse, abs(t.pivot[column])
    _, shrinkage = size_cost(slab, t.now.count)
    leaving = bias[column] - _fit(slab, t.now.rss, 0.0, 0.0, shrinkage)
    for at in range(0, len(out), LANES):
        shared = load(t.rows, start + at)
        pivot = load(t.pivot, at) - shared * shared * inverse
        covariance = load(t.covariance, at) - shared * (inverse * own_covariance)
        fall = own_fall + covariance * covariance / pivot
        fit = _fit(slab, t.now.rss, fall, math.log(own_pivot * pivot), splat(shrinkage))
        prior = where(pivot > DEPENDENT * load(t.variance, at), load(bias, at), -math.inf)
        prior = where(load(t.included, at) > 0.0, -math.inf, prior + load(eligible, at))
        store(out, at, fit + prior + leaving)
    return _exponentiate(out)
