"""Exact moves of gamma and the coefficients under any likelihood, proposed by a Gaussian one.

The surrogate is a quadratic in `fitted`, the whitened and rotated linear predictor: row i is the
slab part plus independent spike noise, as in `collapsed`. A flat coefficient is a row whose spike
is endless. `propose` is reversible under the surrogate's posterior, so `decide` needs only the
excess of the true log likelihood over the surrogate, at both ends.

Where the two differ much, a proposal is tethered: it also conditions on a pseudo-observation of the
current fit, k times as precise as the data and shifted along the gradient of the excess (Titsias
and Papaspiliopoulos 2018). That leaves the Gram matrix as it is. k = 0 proposes from afar.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.arrays import Floats
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.jump import Walk, add_inclusion, enlist, jump
from ssvs_pymc.kernels.linear import copy, set_to_rows
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.kernels.selection import Rules, Selection, adopt
from ssvs_pymc.kernels.tableau import Tableau, draw_coefficients, forget_gram, rebuild


class State(NamedTuple):
    """The caller reads `point`, and writes `gradient` and `now.log_likelihood` there."""

    gamma: NDArray[np.int8]  # (term,)
    slab: Floats  # (column,) the slab part of each coefficient, over its sd
    spikes: Floats  # (row,) what the spikes add to `fitted`
    fitted: Floats  # (row,)
    point: Floats  # (coordinate,) where the expansion's own coordinates are
    gradient: Floats  # (coordinate,)
    now: Any  # log_likelihood


class Quadratic(NamedTuple):
    """The log likelihood slope @ d - d @ d / 2, with d = fitted - centre."""

    centre: Floats  # (row,)
    slope: Floats  # (row,)
    spike: Floats  # (row,) variances
    squared_data: Floats  # (row, column); empty unless the spikes are integrated out
    to_point: Floats  # (row, coordinate)
    from_point: Floats  # its transpose


class Ladder(NamedTuple):
    """The tethers to choose from, how they have fared, and the one in use."""

    tethers: Floats  # (rung,) k; the first is 0
    cumulative: Floats  # (rung,) the probability of this rung or a lower one
    tried: Floats  # (rung,)
    accepted: Floats  # (rung,) summed probabilities
    inclusion: Floats  # (term,) an unbiased estimate, from the latest move that counts
    conditional: Floats  # (term,) the surrogate's inclusion, along the jump
    controls: Floats  # scratch: the jump's own control variates hold only under the surrogate
    anchor: Floats  # (row,) the pseudo-observation, less the centre
    response: Floats  # (row,) data and anchor together
    pull: Floats  # (row,) the gradient of the excess
    scratch: Floats  # (row,)
    drawn: Floats  # (slot,)
    now: Any  # rung, weighted_for, slab_scale, excess, forced, refined, typical_excess


@inner
def _excess(q: Quadratic, state: State, pull: Floats) -> float:
    """True less surrogate log likelihood. Its gradient goes to `pull`."""
    set_to_rows(pull, q.from_point, state.gradient)
    excess = state.now.log_likelihood
    for row in range(len(q.to_point)):
        distance = state.fitted[row] - q.centre[row]
        excess -= distance * (q.slope[row] - distance / 2)
        pull[row] += distance - q.slope[row]
    return excess


@inlined
def _drift(tether: float) -> float:
    """The share of the gradient to follow. Under a loose tether it would add only noise."""
    return tether**2 / (0.25 + tether**2)


@inner
def _log_anchoring(q: Quadratic, state: State, ladder: Ladder) -> float:
    """What the shift along `pull` adds to the anchor's log density."""
    tether = ladder.tethers[ladder.now.rung]
    drift, added = _drift(tether), 0.0
    if tether > 0:
        for row in range(len(q.to_point)):
            shift = drift * ladder.pull[row]
            gap = ladder.anchor[row] - (state.fitted[row] - q.centre[row])
            added += shift * (gap - shift / (2 * tether))
    return added


@inner
def _draw_spikes(
    q: Quadratic, response: Floats, variance: float, out: State, rng: np.random.Generator
) -> None:
    """Given the slab part, which `out.fitted` holds."""
    for row in range(len(q.to_point)):
        share = q.spike[row] / (variance + q.spike[row])
        out.spikes[row] = share * (response[row] - out.fitted[row])
        if share > 0:
            out.spikes[row] += math.sqrt(share * variance) * rng.standard_normal()


@inlined
def _tie(q: Quadratic, ladder: Ladder, current: State, rng: np.random.Generator) -> float:
    """Choose a tether and draw its anchor. Returns the noise variance of the response."""
    rung, chance = 0, rng.random()
    while ladder.cumulative[rung] < chance:
        rung += 1
    ladder.now.rung, tether = rung, ladder.tethers[rung]
    ladder.now.excess = _excess(q, current, ladder.pull)
    for row in range(len(q.to_point)):
        if tether > 0:
            noise = math.sqrt(tether) * rng.standard_normal()
            shift = (_drift(tether) * ladder.pull[row] + noise) / tether
            ladder.anchor[row] = current.fitted[row] - q.centre[row] + shift
        pooled = (q.slope[row] + tether * ladder.anchor[row]) / (1 + tether)
        ladder.response[row] = q.centre[row] + pooled
    ladder.now.excess += _log_anchoring(q, current, ladder)
    return 1 / (1 + tether)


@inner
def propose(
    t: Tableau,
    slab: Slab,
    rules: Rules,
    s: Selection,
    walk: Walk,
    q: Quadratic,
    ladder: Ladder,
    current: State,
    proposed: State,
    rng: np.random.Generator,
) -> None:
    """Fill `proposed`, up to `point`."""
    variance, rows = _tie(q, ladder, current, rng), len(q.to_point)
    if len(q.squared_data):
        for row in range(rows):
            t.weights[row] = variance / (variance + q.spike[row])
            ladder.scratch[row] = t.weights[row] * ladder.response[row]
        if variance != ladder.now.weighted_for:
            ladder.now.weighted_for = variance
            set_to_rows(t.variance, q.squared_data, t.weights)
            forget_gram(t)
    else:
        # Drawing the spikes both before and after the jump keeps the whole move reversible.
        for row in range(rows):
            proposed.fitted[row] = current.fitted[row] - current.spikes[row]
        _draw_spikes(q, ladder.response, variance, proposed, rng)
        for row in range(rows):
            ladder.scratch[row] = ladder.response[row] - proposed.spikes[row]
    set_to_rows(t.response_covariance, t.data, ladder.scratch)
    ridge = variance / ladder.now.slab_scale**2
    slab.now.log_scale, slab.now.inverse_scale = math.log(ridge), 1 / variance
    adopt(rules, s, current.gamma)
    enlist(t, rules, s)
    rebuild(t, ridge, 0.0)

    for term in range(len(s.gamma)):
        ladder.conditional[term] = 0.0
    # A term of several columns is looked at only where the jump ends; reversal needs both ends.
    refining = ladder.now.refined and ladder.now.rung == 0
    if refining and len(rules.blocks):
        add_inclusion(ladder.conditional, ladder.controls, 1.0, t, slab, rules, s, walk)
    jump(t, slab, rules, s, walk, rng)
    add_inclusion(ladder.conditional, ladder.controls, 1.0, t, slab, rules, s, walk)
    for which in range(len(rules.blocks)):
        ladder.conditional[rules.blocks[which]] /= 2

    draw_coefficients(t, ladder.drawn, 1.0, math.sqrt(variance), rng)
    for term in range(len(s.gamma)):
        proposed.gamma[term] = s.gamma[term]
    for column in range(len(proposed.slab)):
        proposed.slab[column] = ladder.drawn[t.slot[column]] if t.included[column] else 0.0
    for row in range(rows):
        fitted = 0.0
        for slot in range(t.now.count):
            fitted += ladder.drawn[slot] * t.data[row, t.members[slot]]
        proposed.fitted[row] = fitted
    _draw_spikes(q, ladder.response, variance, proposed, rng)
    for row in range(rows):
        proposed.fitted[row] += proposed.spikes[row]
    set_to_rows(proposed.point, q.to_point, proposed.fitted)


@inlined
def _estimate_inclusion(
    rules: Rules, ladder: Ladder, current: State, proposed: State, log_ratio: float
) -> None:
    """Both ends, each weighted by its exp(excess), plus a control variate of mean zero.

    Under the surrogate, gamma at either end has the mean of `conditional`. A path arises forwards
    or backwards, so dividing by the sum of the two weights carries that over to the true posterior.
    """
    towards = 1 / (1 + math.exp(-log_ratio))
    control = 0.0
    if ladder.now.refined:
        if ladder.now.rung > 0:
            return
        larger = ladder.now.excess + max(log_ratio, 0.0)
        control = math.exp(ladder.now.typical_excess - larger) * max(towards, 1 - towards)
    for term in range(len(current.gamma)):
        here, there = current.gamma[term], proposed.gamma[term]
        ladder.inclusion[term] = here + towards * (there - here)
        if rules.free[term]:
            ladder.inclusion[term] += control * (2 * ladder.conditional[term] - here - there)


@inner
def decide(
    rules: Rules,
    q: Quadratic,
    ladder: Ladder,
    current: State,
    proposed: State,
    rng: np.random.Generator,
) -> bool:
    """Accept `proposed` into `current`, or not, once the caller has evaluated it."""
    log_ratio = _excess(q, proposed, ladder.pull) - ladder.now.excess
    log_ratio += _log_anchoring(q, proposed, ladder)
    if not log_ratio > -math.inf:
        log_ratio = -math.inf
    ladder.tried[ladder.now.rung] += 1
    ladder.accepted[ladder.now.rung] += math.exp(min(log_ratio, 0.0))
    _estimate_inclusion(rules, ladder, current, proposed, log_ratio)
    if not log_ratio > (-math.inf if ladder.now.forced else -rng.standard_exponential()):
        return False
    for term in range(len(current.gamma)):
        current.gamma[term] = proposed.gamma[term]
    copy(current.slab, proposed.slab)
    copy(current.spikes, proposed.spikes)
    copy(current.fitted, proposed.fitted)
    copy(current.point, proposed.point)
    copy(current.gradient, proposed.gradient)
    current.now.log_likelihood = proposed.now.log_likelihood
    return True


@entry
def decide_and_propose(
    deciding: bool,
    proposing: bool,
    t: Tableau,
    slab: Slab,
    rules: Rules,
    s: Selection,
    walk: Walk,
    q: Quadratic,
    ladder: Ladder,
    current: State,
    proposed: State,
    rng: np.random.Generator,
) -> bool:
    """For a likelihood that Python evaluates. One call can end a move and begin the next."""
    accepted = deciding and decide(rules, q, ladder, current, proposed, rng)
    if proposing:
        propose(t, slab, rules, s, walk, q, ladder, current, proposed, rng)
    return accepted
