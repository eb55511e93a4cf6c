"""The collapsed update of gamma: a reversible jump process over models, in continuous time.

A Gibbs scan spends most of its time deciding not to move. Here all p conditionals are computed at
once, in vector lanes, and the next move and the wait for it are drawn directly. The state after a
fixed time is an ordinary, unweighted draw, and the chain cannot be periodic. Four kinds of move
race each other:

- flip: a term of one column, at rate min(1, odds);
- relocation: an included column gives way to any other, or to itself, by a Gibbs draw;
- block: a Metropolis flip of a term of several columns;
- together: a Metropolis toggle of several terms (`propose_together`).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import inlined, inner, scalars
from ssvs_pymc.kernels.lanes import LANES, Lanes, lane_zeros, load, splat, store, total
from ssvs_pymc.kernels.odds import (
    Slab,
    flip_odds,
    log_evidence_after,
    relocation_odds,
    takes_aliases,
)
from ssvs_pymc.kernels.selection import (
    Rules,
    Selection,
    below,
    mark_flippable,
    prior_change,
    propose_together,
    toggle_proposal,
)
from ssvs_pymc.kernels.tableau import (
    Tableau,
    clear_rounding,
    empty,
    is_worn,
    preview,
    stand_in,
    toggle,
)


class Walk(NamedTuple):
    bias: Floats  # (column,) log prior odds of a flip, apart from size; -inf where it is barred
    flip_rates: Floats  # (column,)
    conditional: Floats  # (column,) probability of inclusion given all others
    replacement_odds: Floats  # (column,)
    lane_sums: Floats
    integrals: Floats  # (3, column) over time: `conditional` and its two controls
    columns: Ints  # those of the proposed terms, the included first
    pace: Any  # duration, most_events, and the total rates of relocation, block and together
    tally: Any  # time, flips


class Search(NamedTuple):
    """All that a jump reads and changes."""

    tableau: Tableau
    slab: Slab
    rules: Rules
    selection: Selection
    walk: Walk


def new_walk(width: int, widest_move: int) -> Walk:
    return Walk(
        bias=lane_zeros(width) - math.inf,
        flip_rates=lane_zeros(width),
        conditional=lane_zeros(width),
        replacement_odds=lane_zeros(width),
        lane_sums=lane_zeros(LANES),
        integrals=lane_zeros(3, width),
        columns=np.zeros(widest_move, dtype=np.int64),
        pace=scalars(duration=0.0, most_events=0, relocation=0.0, block=0.0, together=0.0),
        tally=scalars(time=0.0, flips=0),
    )


@inlined
def set_bias(rules: Rules, s: Selection, walk: Walk, term: int) -> None:
    column = rules.first_column[term]
    if rules.first_column[term + 1] == column + 1:
        towards = (1 - 2 * s.gamma[term]) * rules.log_odds[term]
        walk.bias[column] = towards if s.flippable[term] else -math.inf


@inner
def set_all_biases(rules: Rules, s: Selection, walk: Walk) -> None:
    mark_flippable(rules, s)
    for term in range(len(s.gamma)):
        set_bias(rules, s, walk, term)


@inlined
def _update_rates(t: Tableau, slab: Slab, s: Selection, walk: Walk) -> Lanes:
    flip_odds(t, slab, s, walk.bias, walk.flip_rates)
    sums = splat(0.0)
    for at in range(0, len(walk.flip_rates), LANES):
        odds, included = load(walk.flip_rates, at), load(t.included, at)
        store(walk.conditional, at, (included + (1.0 - included) * odds) / (1.0 + odds))
        store(walk.flip_rates, at, min(odds, 1.0))
        sums += min(odds, 1.0)
    return sums


@inlined
def _integrate(t: Tableau, s: Selection, walk: Walk, wait: float) -> None:
    width, sums, size = len(walk.conditional), walk.integrals, s.now.size
    for at in range(0, width, LANES):
        held, included = wait * load(walk.conditional, at), load(t.included, at)
        control = held - wait * included
        store(sums, at, load(sums, at) + held)
        store(sums, width + at, load(sums, width + at) + control)
        store(sums, 2 * width + at, load(sums, 2 * width + at) + control * (size - included))
    walk.tally.time += wait


@inlined
def _pick(weights: Floats, sums: Lanes, scratch: Floats, target: float) -> int:
    """The index at which the running sum, taken lane by lane, passes `target`; else -1."""
    store(scratch, 0, sums)
    # Counting instead of breaking out keeps unpredictable branches out of the hottest loop.
    index, running, passed = 0, 0.0, 0.0
    for lane in range(LANES - 1):
        running += scratch[lane]
        index += running <= target
        passed = running if running <= target else passed
    for at in range(index, len(weights) - LANES, LANES):
        passed += weights[at]
        index += LANES * (passed <= target)
    return index if weights[index] > 0 else -1


@inlined
def _list_columns(rules: Rules, s: Selection, walk: Walk, count: int) -> tuple[int, int]:
    """Fill `walk.columns` from the proposal. Returns how many there are, and how many leave."""
    filled = leaving = 0
    for state in range(1, -1, -1):
        leaving = filled
        for which in range(count):
            term = s.proposal[which]
            if s.gamma[term] == state:
                for column in range(rules.first_column[term], rules.first_column[term + 1]):
                    walk.columns[filled] = column
                    filled += 1
    return filled, leaving


@inner
def proposal_log_odds(
    t: Tableau, slab: Slab, rules: Rules, s: Selection, walk: Walk, count: int
) -> float:
    """The log posterior odds of toggling the first `count` terms of the proposal."""
    change = prior_change(rules, s, count)
    if change == -math.inf:
        return change
    filled, leaving = _list_columns(rules, s, walk, count)
    log_det, fall, rank = preview(t, walk.columns, filled)
    columns = t.now.count + t.now.aliased + filled - 2 * leaving
    if log_det == math.inf or (columns > rank and not takes_aliases(slab, rank)):
        return -math.inf
    after = log_evidence_after(t, slab, rank, fall, log_det)
    return change + after - log_evidence_after(t, slab, t.now.count, 0.0, 0.0)


@inlined
def _relocate(
    t: Tableau, slab: Slab, rules: Rules, s: Selection, walk: Walk, rng: np.random.Generator
) -> int:
    if t.now.count == 0:
        return 0
    column = t.members[below(t.now.count, rng)]
    if walk.bias[column] + rules.leaf_bias[column] == -math.inf or stand_in(t, column) >= 0:
        return 0
    sums = relocation_odds(t, slab, column, walk.bias, rules.leaf_bias, walk.replacement_odds)
    target = rng.random() * (total(sums) + 1.0) - 1.0
    replacement = -1 if target < 0 else _pick(walk.replacement_odds, sums, walk.lane_sums, target)
    if replacement < 0:
        return 0
    s.proposal[0], s.proposal[1] = rules.term_of_column[column], rules.term_of_column[replacement]
    return 2


@inner
def enlist(t: Tableau, rules: Rules, s: Selection) -> None:
    """Make the tableau's members those of gamma, ready for `rebuild`."""
    t.now.count = t.now.aliased = 0
    for column in range(len(rules.term_of_column)):
        t.included[column] = t.swept[column] = 0.0
        if s.gamma[rules.term_of_column[column]]:
            t.members[t.now.count] = column
            t.now.count += 1


@inner
def jump(search: Search, rng: np.random.Generator) -> None:
    """Run for `pace.duration`. Only tuning may let `pace.most_events` cut that short."""
    t, slab, rules, s, walk = search
    pace = walk.pace
    set_all_biases(rules, s, walk)
    left, moved = pace.duration, True
    sums, flip_rate = splat(0.0), 0.0
    for _ in range(pace.most_events):
        if moved:
            if t.now.overlaps:
                clear_rounding(t)
            sums = _update_rates(t, slab, s, walk)
            flip_rate = total(sums)
        rate = flip_rate + pace.relocation + pace.block + pace.together
        wait = min(rng.standard_exponential() / rate, left)
        _integrate(t, s, walk, wait)
        if wait == left:
            break
        left -= wait

        draw = rng.random() * rate
        if draw < flip_rate:
            column = _pick(walk.flip_rates, sums, walk.lane_sums, draw)
            s.proposal[0], count = rules.term_of_column[column], int(column >= 0)
            walk.tally.flips += 1
        elif draw < flip_rate + pace.relocation:
            count = _relocate(t, slab, rules, s, walk, rng)
        else:
            if draw < flip_rate + pace.relocation + pace.block:
                s.proposal[0], count = rules.blocks[below(len(rules.blocks), rng)], 1
            else:
                count = propose_together(rules, s, rng)
            if proposal_log_odds(t, slab, rules, s, walk, count) < -rng.standard_exponential():
                count = 0

        moved = count > 0
        filled, _ = _list_columns(rules, s, walk, count)
        while filled:  # a rebuild shares this loop, so that `toggle` is compiled once
            for which in range(filled):
                toggle(t, walk.columns[which])
            filled = empty(t, 0.0, 1.0, walk.columns) if is_worn(t) else 0
        toggle_proposal(s, count)
        if moved and len(rules.children):
            set_all_biases(rules, s, walk)
        else:
            for which in range(count):
                set_bias(rules, s, walk, s.proposal[which])
        if t.now.overflowed:
            break


@inner
def add_inclusion(inclusion: Floats, controls: Floats, share: float, search: Search) -> None:
    """Add `share` times each free term's Rao-Blackwellised inclusion over the last `jump`.

    `controls` is laid out as `ControlVariates` reads it.
    """
    t, slab, rules, s, walk = search
    sums, by_time = walk.integrals, share / walk.pace.duration
    for which in range(len(rules.movable)):
        term = rules.movable[which]
        column, included = rules.first_column[term], s.gamma[term]
        if rules.first_column[term + 1] == column + 1:
            held, control, sized = sums[0, column], sums[1, column], sums[2, column]
        else:
            s.proposal[0] = term
            one: Any = np.int64(1)  # a literal would compile a second copy
            towards = (1 - 2 * included) * proposal_log_odds(t, slab, rules, s, walk, one)
            held = walk.pace.duration / (1.0 + math.exp(-towards))
            control = held - walk.pace.duration * included
            sized = control * (s.now.size - included)
        inclusion[term] += by_time * held
        controls[term] += by_time * control
        controls[len(s.gamma) + term] += by_time * sized
    for at in range(0, sums.size, LANES):
        store(sums, at, splat(0.0))
