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

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.jump import Search, enlist, jump, proposal_log_odds
from ssvs_pymc.kernels.linear import copy, set_to_rows
from ssvs_pymc.kernels.selection import adopt, toggle_proposal
from ssvs_pymc.kernels.tableau import draw_coefficients, forget_gram, rebuild, toggle

STRONGEST_PULL = 4.0  # in sds of a row's proposal; more would draw in columns by the hundred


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


class Tethering(NamedTuple):
    """The tethers to choose from and how they have fared, the estimates, and the tether in use."""

    tethers: Floats  # (choice,) k; the first is 0
    drifts: Floats  # (choice,) the share of the gradient to follow
    cumulative: Floats  # (choice,) the probability of this choice or a lower one
    tried: Floats  # (choice,)
    accepted: Floats  # (choice,) summed probabilities
    inclusion: Floats  # (term,) an unbiased estimate, from the latest move that counts
    surprise: Floats  # (term,) the proposed indicator, less the probability it was drawn with
    trust: Floats  # (term,) the share of that to take off the estimate
    toggles: Floats  # (2, term) how often an untethered move proposed a change, and was accepted
    anchor: Floats  # (row,) the pseudo-observation, less the centre
    response: Floats  # (row,) data and anchor together
    pull: Floats  # (row,) the gradient of the excess
    scratch: Floats  # (row,)
    drawn: Floats  # (slot,)
    now: Any  # choice, weighted_for, slab_scale, excess, forced, heat, refined


class MoveState(NamedTuple):
    """All that a move reads and changes."""

    search: Search
    quadratic: Quadratic
    tethering: Tethering
    current: State
    proposed: State


@inner
def _excess(q: Quadratic, state: State, tethering: Tethering) -> float:
    """True less surrogate log likelihood. Its gradient goes to `pull`, within bounds."""
    pull, most = (
        tethering.pull,
        STRONGEST_PULL * math.sqrt(1 + tethering.tethers[tethering.now.choice]),
    )
    set_to_rows(pull, q.from_point, state.gradient)
    excess = state.now.log_likelihood
    for row in range(len(q.to_point)):
        distance = state.fitted[row] - q.centre[row]
        excess -= distance * (q.slope[row] - distance / 2)
        pull[row] = max(min(pull[row] + distance - q.slope[row], most), -most)
    return excess


@inner
def _log_anchoring(q: Quadratic, state: State, tethering: Tethering) -> float:
    """What the shift along `pull` adds to the anchor's log density."""
    tether = tethering.tethers[tethering.now.choice]
    drift, added = tethering.drifts[tethering.now.choice], 0.0
    if tether > 0:
        for row in range(len(q.to_point)):
            shift = drift * tethering.pull[row]
            gap = tethering.anchor[row] - (state.fitted[row] - q.centre[row])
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
def _tie(q: Quadratic, tethering: Tethering, current: State, rng: np.random.Generator) -> float:
    """Choose a tether and draw its anchor. Returns the noise variance of the response."""
    choice, chance = 0, rng.random()
    while tethering.cumulative[choice] < chance:
        choice += 1
    tethering.now.choice, tether = choice, tethering.tethers[choice]
    tethering.now.excess = _excess(q, current, tethering)
    for row in range(len(q.to_point)):
        if tether > 0:
            noise = math.sqrt(tether) * rng.standard_normal()
            shift = (tethering.drifts[choice] * tethering.pull[row] + noise) / tether
            tethering.anchor[row] = current.fitted[row] - q.centre[row] + shift
        pooled = (q.slope[row] + tether * tethering.anchor[row]) / (1 + tether)
        tethering.response[row] = q.centre[row] + pooled
    tethering.now.excess += _log_anchoring(q, current, tethering)
    return tethering.now.heat / (1 + tether)


@inner
def _draw_term(search: Search, term: int, rng: np.random.Generator) -> float:
    """A Gibbs draw of one indicator. Returns it, less its probability."""
    t, slab, rules, s, walk = search
    s.proposal[0], direction = term, 1 - 2 * s.gamma[term]
    one: Any = np.int64(1)  # a literal would compile a second copy
    chance = 1 / (1 + math.exp(-proposal_log_odds(t, slab, rules, s, walk, one)))
    if not rng.random() < chance:
        return -direction * chance
    for column in range(rules.first_column[term], rules.first_column[term + 1]):
        toggle(t, column)
    toggle_proposal(s, 1)
    return direction * (1 - chance)


@inner
def propose(state: MoveState, rng: np.random.Generator) -> None:
    """Fill `proposed`, up to `point`."""
    search, q, tethering, current, proposed = state
    t, slab, rules, s, _ = search
    variance, rows = _tie(q, tethering, current, rng), len(q.to_point)
    if len(q.squared_data):
        for row in range(rows):
            t.weights[row] = variance / (variance + q.spike[row])
            tethering.scratch[row] = t.weights[row] * tethering.response[row]
        if variance != tethering.now.weighted_for:
            tethering.now.weighted_for = variance
            set_to_rows(t.variance, q.squared_data, t.weights)
            forget_gram(t)
    else:
        # Drawing the spikes both before and after the jump keeps the whole move reversible.
        for row in range(rows):
            proposed.fitted[row] = current.fitted[row] - current.spikes[row]
        _draw_spikes(q, tethering.response, variance, proposed, rng)
        for row in range(rows):
            tethering.scratch[row] = tethering.response[row] - proposed.spikes[row]
    set_to_rows(t.response_covariance, t.data, tethering.scratch)
    ridge = variance / tethering.now.slab_scale**2
    slab.now.log_scale, slab.now.inverse_scale = math.log(ridge), 1 / variance
    adopt(rules, s, current.gamma)
    enlist(t, rules, s)
    rebuild(t, ridge, 0.0)

    # The first sweep mirrors the last, for reversibility.
    sweeps = tethering.now.refined and tethering.now.choice == 0
    for which in range(len(rules.movable) if sweeps else 0):
        _draw_term(search, rules.movable[len(rules.movable) - 1 - which], rng)
    jump(search, rng)
    for which in range(len(rules.movable) if sweeps else 0):
        term = rules.movable[which]
        tethering.surprise[term] = _draw_term(search, term, rng)

    draw_coefficients(t, tethering.drawn, 1.0, math.sqrt(variance), rng)
    for term in range(len(s.gamma)):
        proposed.gamma[term] = s.gamma[term]
    for column in range(len(proposed.slab)):
        proposed.slab[column] = tethering.drawn[t.slot[column]] if t.included[column] else 0.0
    for row in range(rows):
        fitted = 0.0
        for slot in range(t.now.count):
            fitted += tethering.drawn[slot] * t.data[row, t.members[slot]]
        proposed.fitted[row] = fitted
    _draw_spikes(q, tethering.response, variance, proposed, rng)
    for row in range(rows):
        proposed.fitted[row] += proposed.spikes[row]
    set_to_rows(proposed.point, q.to_point, proposed.fitted)


@inlined
def _estimate_inclusion(
    tethering: Tethering, current: State, proposed: State, chance: float
) -> None:
    """The expected next gamma, less a share of `surprise`.

    That has a mean of exactly 0 whatever the true likelihood, and holds most of the noise.
    """
    for term in range(len(current.gamma)):
        change = proposed.gamma[term] - current.gamma[term]
        if tethering.now.choice == 0:
            tethering.toggles[0, term] += abs(change)
            tethering.toggles[1, term] += abs(change) * chance
        if tethering.now.choice == 0 or not tethering.now.refined:
            control = tethering.now.refined * tethering.trust[term] * tethering.surprise[term]
            tethering.inclusion[term] = current.gamma[term] + chance * change - control


@inlined
def decide(state: MoveState, rng: np.random.Generator) -> bool:
    """Accept `proposed` into `current`, or not, once the caller has evaluated it."""
    _, q, tethering, current, proposed = state
    log_ratio = _excess(q, proposed, tethering) - tethering.now.excess
    log_ratio += _log_anchoring(q, proposed, tethering)
    if not log_ratio > -math.inf:
        log_ratio = -math.inf
    chance = math.exp(min(log_ratio, 0.0))
    tethering.tried[tethering.now.choice] += 1
    tethering.accepted[tethering.now.choice] += chance
    _estimate_inclusion(tethering, current, proposed, chance)
    if not log_ratio > (-math.inf if tethering.now.forced else -rng.standard_exponential()):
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
    deciding: bool, proposing: bool, state: MoveState, rng: np.random.Generator
) -> bool:
    """For a likelihood that Python evaluates. One call can end a move and begin the next."""
    accepted = deciding and decide(state, rng)
    if proposing:
        propose(state, rng)
    return accepted
