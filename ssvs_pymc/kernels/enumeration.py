"""The weight of every model, depth first.

The upper terms are decided one at a time, and including one projects it out of the later columns.
The last few terms are decided breadth first instead, on their Gram matrix, with all their models
side by side in vector lanes, which costs a handful of operations a model. A Gram matrix would lose
the residual of an overwhelming effect, so such a term is never one of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.lanes import (
    LANES,
    Lanes,
    interpolate,
    largest,
    load,
    splat,
    store,
    total,
    where,
)
from ssvs_pymc.kernels.linear import SUSPECT
from ssvs_pymc.kernels.odds import shrunken
from ssvs_pymc.kernels.selection import Rules, has_parents

KNOWN_VARIANCE, FIXED_G, TABULATED_G = 0, 1, 2
UNDECIDED = -1
LANE_BITS = LANES.bit_length() - 1


class Tree(NamedTuple):
    """The factor has the upper terms' columns, then the lane terms', then y."""

    upper: Ints  # terms, parents first
    first_column: Ints  # (upper + 1,)
    forced_from: Ints  # (upper + 1,) how many of this and the later upper terms are forced in
    lane_terms: Ints
    least_pivot: Floats  # (column,) below which a column depends on those before it
    rounding: Floats  # (lane term,) `ROUNDING` if other columns may determine it, else 0
    bits_set: Ints  # of each vector's index
    fixed: Any  # smallest and largest size; overlaps, if any `rounding` is above 0


class Scores(NamedTuple):
    """Row k of a table holds its values at k + the bits set in each lane.

    Tables by rank start at a rank of -LANE_BITS, since any of those bits may be an alias.
    """

    log_size: Floats
    cost: Floats  # by rank, as are the next three
    alias_cost: Floats  # 0, or -inf where a model may hold no alias
    shape: Floats  # 1 / (1 + g) for a fixed g; else the slope of the log evidence in log rss
    curve_start: Floats  # where a rank's curve starts in `curves`
    curves: Floats  # what the slope leaves of the log evidence, against log(1 - df log rss)
    fixed: Any  # kind, df, knots_a_unit, least_rss


class Scratch(NamedTuple):
    stack: Floats  # (size, column, row) what is left of each column; [0] is triangular
    tried: Ints  # (upper + 1,) and likewise the next four, on the way down
    size: Ints
    rank: Ints
    aliased: Ints  # how many columns the earlier ones determine
    log_weight: Floats
    gamma: NDArray[np.int8]
    entries: Floats  # (lane term or y, lane term or y, model)
    determinant: Floats  # (model,)
    weakest: Floats  # (model,) the least pivot of its lane terms, which bounds later rounding
    lane_aliases: Floats  # (model,) how many lane terms the earlier columns determine
    weight: Floats  # (model,)


class Totals(NamedTuple):
    """Masses are in units of exp(now.scale)."""

    lane_mass: Floats  # (upper size, model)
    term_mass: Floats  # (term,) for the upper terms
    log_task_mass: Floats  # (task,)
    best_weight: Floats  # a min-heap
    best_row: Ints
    best: NDArray[np.int8]
    now: Any  # scale, task_mass


class Targets(NamedTuple):
    """Draws to locate: each is the model at which a task's running mass passes a share of it."""

    first: Ints  # (task + 1,)
    share: Floats  # ascending within a task
    log_task_mass: Floats
    found: NDArray[np.int8]
    now: Any  # next


@inlined
def _product(stack: Floats, one: int, other: int, length: int) -> float:
    """Of the columns at two flat offsets, the first of which is 0 from `length` on."""
    sums = splat(0.0)
    for at in range(0, length, LANES):
        sums += load(stack, one + at) * load(stack, other + at)
    return total(sums)


@inner
def _eliminate(tree: Tree, stack: Floats, size: int, level: int) -> tuple[float, int]:
    """stack[size + 1] from stack[size], with a term in. Returns the log det and rank it adds."""
    side, width = stack.shape[1], stack.shape[2]
    first, last = tree.first_column[level], tree.first_column[level + 1]
    log_det, rank, source = 0.0, 0, size
    for column in range(first, last):
        own = (source * side + column) * width
        pivot = _product(stack, own, own, column + 1)
        if pivot > tree.least_pivot[column]:
            log_det += math.log(pivot)
            rank += 1
        else:
            pivot = math.inf  # an alias takes nothing out of the later columns
        # With no room for another term, only y will be read.
        is_last = size + 1 == tree.fixed.largest and column + 1 == last
        for later in range(side - 1 if is_last else column + 1, side):
            old, new = (source * side + later) * width, ((size + 1) * side + later) * width
            factor = _product(stack, own, old, column + 1) / pivot
            for at in range(0, later + 1, LANES):
                store(stack, new + at, load(stack, old + at) - factor * load(stack, own + at))
        source = size + 1
    return log_det, rank


@inlined
def _spread(tree: Tree, rules: Rules, w: Scratch, size: int) -> int:
    """Decide the lane terms: at each, the models so far double.

    Leaves log prior odds in `weight`, and returns the most `lane_aliases` of any model.
    """
    count, first = len(tree.lane_terms), tree.first_column[-1]
    side, stride, width = count + 1, w.entries.shape[2], w.stack.shape[2]
    start = (size * w.stack.shape[1] + first) * width
    for i in range(side):
        for j in range(i, side):
            product = _product(w.stack, start + i * width, start + j * width, first + i + 1)
            store(w.entries, (i * side + j) * stride, splat(product))
    store(w.weight, 0, splat(0.0))
    store(w.determinant, 0, splat(1.0))
    store(w.weakest, 0, splat(1.0))
    store(w.lane_aliases, 0, splat(0.0))
    most_aliases = splat(0.0)
    for level in range(count):
        term, models = tree.lane_terms[level], 1 << level
        log_odds = rules.log_odds[term] if has_parents(rules, w.gamma, term) else -math.inf
        least, pivots = tree.least_pivot[first + level], level * side * stride
        rounding = tree.rounding[level]
        for at in range(0, models, LANES):
            pivot = load(w.entries, pivots + level * stride + at)
            adds = pivot > least
            if tree.fixed.overlaps:
                weakest = load(w.weakest, at)
                adds = min(pivot - least, max(pivot * weakest - rounding, pivot - SUSPECT)) > 0.0
                store(w.weakest, models + at, where(adds, min(weakest, pivot), weakest))
            aliases = load(w.lane_aliases, at) + where(adds, 0.0, 1.0)
            most_aliases = max(most_aliases, aliases)
            store(w.lane_aliases, models + at, aliases)
            store(w.weight, models + at, load(w.weight, at) + log_odds)
            store(w.determinant, models + at, load(w.determinant, at) * pivot)
            store(w.entries, pivots + level * stride + at, where(adds, 1.0 / pivot, 0.0))
        for i in range(level + 1, side):
            for j in range(i, side):
                entry = (i * side + j) * stride
                for at in range(0, models, LANES):
                    factor = load(w.entries, pivots + i * stride + at) * load(
                        w.entries, pivots + level * stride + at
                    )
                    change = factor * load(w.entries, pivots + j * stride + at)
                    store(w.entries, entry + models + at, load(w.entries, entry + at) - change)
    for model in range(1 << count, LANES):
        w.weight[model] = -math.inf
    return int(largest(most_aliases))


@inlined
def _log_fit(scores: Scores, kind: int, row: int, rss: Lanes, determinant: Lanes) -> Lanes:
    if kind == KNOWN_VARIANCE:
        return -0.5 * (rss + math.log(determinant))
    cost, shape = load(scores.cost, row), load(scores.shape, row)
    if kind == FIXED_G:
        return cost - 0.5 * scores.fixed.df * math.log(shrunken(rss, shape))
    log_rss = math.log(min(max(rss, scores.fixed.least_rss), 1.0))
    position = math.log(1.0 - scores.fixed.df * log_rss) * scores.fixed.knots_a_unit
    return (
        cost
        + shape * log_rss
        + interpolate(scores.curves, load(scores.curve_start, row) + position)
    )


@inlined
def _log_fit_of_aliased(scores: Scores, row: int, rss: Lanes) -> Lanes:
    if scores.fixed.kind == KNOWN_VARIANCE:  # rounding has swallowed the ridge
        return splat(-math.inf)
    at = max(row, 0) * LANES
    return _log_fit(scores, scores.fixed.kind, at, rss, rss) + load(scores.alias_cost, at)


@inlined
def _weigh(tree: Tree, scores: Scores, w: Scratch, level: int, most_aliases: int) -> float:
    """Turn `w.weight` into log posterior weights. Returns the largest."""
    size, base, kind = w.size[level], w.log_weight[level], scores.fixed.kind
    first_row, fewest_aliases = LANE_BITS + w.rank[level], 0 if w.aliased[level] else 1
    rss_at, highest = w.entries.size - w.entries.shape[2], splat(-math.inf)
    for vector in range(len(tree.bits_set)):
        at, bits = vector * LANES, tree.bits_set[vector]
        prior = load(w.weight, at) + load(scores.log_size, (size + bits) * LANES)
        rss, determinant = load(w.entries, rss_at + at), load(w.determinant, at)
        fit = _log_fit(scores, kind, (first_row + bits) * LANES, rss, determinant)
        for aliases in range(fewest_aliases, most_aliases + 1):
            lowered = _log_fit_of_aliased(scores, first_row + bits - aliases, rss)
            fit = where(load(w.lane_aliases, at) > aliases - 0.5, lowered, fit)
        weight = where(prior > -math.inf, prior + base + fit, -math.inf)
        store(w.weight, at, weight)
        highest = max(highest, weight)
    return largest(highest)


@inlined
def _write_model(out: NDArray[np.int8], row: int, tree: Tree, w: Scratch, model: int) -> None:
    for term in range(len(w.gamma)):
        out[row, term] = w.gamma[term]
    for level in range(len(tree.lane_terms)):
        out[row, tree.lane_terms[level]] = model >> level & 1


@inner
def _keep_best(tree: Tree, w: Scratch, totals: Totals) -> None:
    heap, rows = totals.best_weight, totals.best_row
    for model in range(len(tree.bits_set) * LANES):
        if w.weight[model] > heap[0]:
            row, node, child = rows[0], 0, 1
            _write_model(totals.best, row, tree, w, model)
            while child < len(heap):
                child += child + 1 < len(heap) and heap[child + 1] < heap[child]
                if heap[child] >= w.weight[model]:
                    break
                heap[node], rows[node] = heap[child], rows[child]
                node, child = child, 2 * child + 1
            heap[node], rows[node] = w.weight[model], row


@inner
def _rescale(totals: Totals, scale: float) -> None:
    factor = math.exp(totals.now.scale - scale)
    totals.now.scale, totals.now.task_mass = scale, totals.now.task_mass * factor
    for at in range(0, totals.lane_mass.size, LANES):
        store(totals.lane_mass, at, load(totals.lane_mass, at) * factor)
    for term in range(len(totals.term_mass)):
        totals.term_mass[term] *= factor


@inlined
def _add_up(tree: Tree, w: Scratch, totals: Totals, size: int) -> float:
    """Turn `w.weight` into masses, and add them to the totals. Returns their sum."""
    sums, scale, start = splat(0.0), totals.now.scale, size * totals.lane_mass.shape[1]
    for at in range(0, len(tree.bits_set) * LANES, LANES):
        mass = math.exp(load(w.weight, at) - scale)
        store(w.weight, at, mass)
        store(totals.lane_mass, start + at, load(totals.lane_mass, start + at) + mass)
        sums += mass
    mass = total(sums)
    for term in range(len(w.gamma)):
        totals.term_mass[term] += w.gamma[term] * mass
    return mass


@inner
def _locate(tree: Tree, w: Scratch, totals: Totals, targets: Targets, task: int) -> None:
    whole = math.exp(targets.log_task_mass[task] - totals.now.scale)
    running = totals.now.task_mass
    for model in range(len(tree.bits_set) * LANES):
        running += w.weight[model]
        while targets.now.next < targets.first[task + 1]:
            if not targets.share[targets.now.next] * whole < running:
                break
            _write_model(targets.found, targets.now.next, tree, w, model)
            targets.now.next += 1


@inlined
def _leaf(
    tree: Tree,
    rules: Rules,
    scores: Scores,
    w: Scratch,
    totals: Totals,
    targets: Targets,
    task: int,
) -> None:
    level = len(tree.upper)
    most_aliases = _spread(tree, rules, w, w.size[level])
    highest = _weigh(tree, scores, w, level, most_aliases)
    if highest > totals.best_weight[0]:
        _keep_best(tree, w, totals)
    if highest > totals.now.scale + 50:
        _rescale(totals, highest)
    if highest == -math.inf:
        return
    mass = _add_up(tree, w, totals, w.size[level])
    if targets.now.next < targets.first[task + 1]:
        whole = math.exp(targets.log_task_mass[task] - totals.now.scale)
        if targets.share[targets.now.next] * whole < totals.now.task_mass + mass:
            _locate(tree, w, totals, targets, task)
    totals.now.task_mass += mass


@inlined
def _descend(tree: Tree, rules: Rules, scores: Scores, w: Scratch, level: int, state: int) -> bool:
    """Give the term at `level` this state, unless that leaves no model."""
    term, size = tree.upper[level], w.size[level]
    later = len(tree.upper) - level - 1 + len(tree.lane_terms)
    if size + state + later < tree.fixed.smallest:
        return False
    if size + state + tree.forced_from[level + 1] > tree.fixed.largest:
        return False
    w.size[level + 1] = size + state
    w.rank[level + 1], w.aliased[level + 1] = w.rank[level], w.aliased[level]
    w.log_weight[level + 1] = w.log_weight[level]
    if state == 0:
        return rules.free[term]
    if not has_parents(rules, w.gamma, term):
        return False
    log_det, rank = _eliminate(tree, w.stack, size, level)
    w.gamma[term] = 1
    w.rank[level + 1] += rank
    w.aliased[level + 1] += tree.first_column[level + 1] - tree.first_column[level] - rank
    if scores.fixed.kind == KNOWN_VARIANCE:
        w.log_weight[level + 1] += rules.log_odds[term] - 0.5 * log_det
        return w.aliased[level + 1] == 0
    w.log_weight[level + 1] += rules.log_odds[term]
    return w.aliased[level + 1] == 0 or w.rank[level + 1] < scores.fixed.df


@entry
def enumerate_tasks(
    tree: Tree,
    rules: Rules,
    scores: Scores,
    tasks: NDArray[np.int8],
    w: Scratch,
    totals: Totals,
    targets: Targets,
) -> None:
    """Add every model of each task to `totals`. A task fixes the first few upper terms."""
    for task in range(len(tasks)):
        totals.now.task_mass, targets.now.next, level = 0.0, targets.first[task], 0
        while level >= 0:
            if level == len(tree.upper):
                _leaf(tree, rules, scores, w, totals, targets, task)
                level -= 1
            elif w.tried[level] == 2:
                w.tried[level] = w.gamma[tree.upper[level]] = 0
                level -= 1
            else:
                state = w.tried[level]
                w.tried[level] += 1
                if level >= tasks.shape[1] or tasks[task, level] != 1 - state:
                    level += _descend(tree, rules, scores, w, level, state)
        totals.log_task_mass[task] = math.log(totals.now.task_mass) + totals.now.scale
