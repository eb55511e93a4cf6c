"""A ridge regression on the included columns, kept up to date as columns come and go.

This is the sweep operator (Goodnight 1979) on G = A' W A + ridge I, storing only the swept rows.
With S the included columns:

                    j excluded                          j included
    rows[i, j]      (inv(G_SS) G_Sj)[i]                 -inv(G_SS)[i, j]
    pivot[j]        its residual variance               -inv(G_SS)[j, j]
    covariance[j]   its residual covariance with y      its coefficient

Either way, toggling j multiplies det(G_SS) by |pivot[j]| and takes covariance[j]**2 / pivot[j] off
the penalised residual sum of squares. A toggle costs O(pk), whatever n is.

With no ridge, an included column that the others determine is an alias: it is not swept, and is
left out of S until one of those others is dropped. The size of S is then the model's rank.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import inlined, inner, scalars
from ssvs_pymc.kernels.lanes import LANES, Lanes, lane_zeros, largest, load, splat, store, where
from ssvs_pymc.kernels.linear import (
    DEPENDENT,
    ROUNDING,
    SUSPECT,
    add_rows,
    cholesky,
    copy,
    set_to_rows,
)

MOST_INCLUDED = 4096  # columns in one model
MOST_CELLS = 2**26  # in the rows of a tableau, and in its Gram rows
MOST_WEAR = 1e4  # summed squares of the dropped columns' variance inflation


class Tableau(NamedTuple):
    """The caller sets `weights`, `variance` and `response_covariance`, then calls `rebuild`."""

    data: Floats  # (row, column) A
    weights: Floats  # (row,) the diagonal of W
    variance: Floats  # (column,) the diagonal of A' W A
    response_covariance: Floats  # (column,) A' W y
    gram: Floats  # (line, column) rows of A' W A, computed on first use
    gram_line: Ints  # (column,) the line that holds its row, or -1
    gram_column: Ints  # (line,) the reverse
    rows: Floats  # (slot, column)
    pivot: Floats  # (column,)
    covariance: Floats  # (column,)
    included: Floats  # (column,) 0 or 1
    swept: Floats  # (column,) 1 if it is included and no alias
    members: Ints  # (slot,) the swept columns
    slot: Ints  # (column,) where a swept column is in `members`
    aliases: Ints
    toggled_row: Floats  # (column,) scratch
    multipliers: Floats  # (row or slot,) scratch
    square: Floats  # scratch
    # count (of members), aliased, ridge, rss, gram_rows (computed so far), overflowed, wear;
    # and overlaps, which the caller sets if the ridge is 0 and some columns determine others.
    now: Any


def new_tableau(
    data: Floats, widest_move: int, lines: int | None = None, capacity: int | None = None
) -> Tableau:
    """An empty model on `data`, laid out by `in_lanes`, with unit weights."""
    height, width = data.shape
    capacity = min(width, MOST_INCLUDED, MOST_CELLS // width) if capacity is None else capacity
    lines = min(width, MOST_CELLS // width) if lines is None else lines
    weights = lane_zeros(height) + 1.0
    variance = lane_zeros(width)
    np.einsum("ij,ij->j", data, data, out=variance)
    side = max(min(capacity + widest_move, width), widest_move) + 1
    return Tableau(
        data=data,
        weights=weights,
        variance=variance,
        response_covariance=lane_zeros(width),
        gram=lane_zeros(lines, width),
        gram_line=np.full(width, -1),
        gram_column=np.full(lines, -1),
        rows=lane_zeros(capacity, width),
        pivot=lane_zeros(width),
        covariance=lane_zeros(width),
        included=lane_zeros(width),
        swept=lane_zeros(width),
        members=np.zeros(capacity, dtype=np.int64),
        slot=np.zeros(width, dtype=np.int64),
        aliases=np.zeros(capacity, dtype=np.int64),
        toggled_row=lane_zeros(width),
        multipliers=lane_zeros(max(height, side)),
        square=lane_zeros(side, side),
        now=scalars(
            count=0,
            aliased=0,
            ridge=0.0,
            rss=0.0,
            gram_rows=0,
            overflowed=0,
            wear=0.0,
            overlaps=False,
        ),
    )


@inner
def _compute_gram_row(
    out: Floats, data: Floats, weights: Floats, scratch: Floats, column: int
) -> None:
    for row in range(len(data)):
        scratch[row] = weights[row] * data[row, column]
    set_to_rows(out, data, scratch)


@inlined
def _gram_line(t: Tableau, column: int) -> int:
    line = t.gram_line[column]
    if line < 0:
        line = t.now.gram_rows % len(t.gram)
        if t.gram_column[line] >= 0:
            t.gram_line[t.gram_column[line]] = -1
        _compute_gram_row(t.gram[line], t.data, t.weights, t.multipliers, column)
        t.gram_line[column], t.gram_column[line] = line, column
        t.now.gram_rows += 1
    return line


@inlined
def forget_gram(t: Tableau) -> None:
    """To be called when the weights or the data change."""
    t.now.gram_rows = 0
    for line in range(len(t.gram_column)):
        t.gram_column[line] = -1
    for column in range(len(t.gram_line)):
        t.gram_line[column] = -1


@inlined
def _squared_coefficients(t: Tableau, column: int) -> float:
    """Those of a column on the members, summed; 0 where no columns overlap."""
    squares = 0.0
    for slot in range(t.now.count * t.now.overlaps):
        squares += t.rows[slot, column] ** 2
    return squares


@inlined
def _least_pivot(variance: Lanes, squared_coefficients: Lanes) -> Lanes:
    return variance * min(max(ROUNDING * squared_coefficients, DEPENDENT), SUSPECT)


@inlined
def _sweep(t: Tableau, column: int) -> None:
    """Make a column a member, or a member no longer."""
    width, count, row = len(t.pivot), t.now.count, t.toggled_row
    pivot, adding = t.pivot[column], t.swept[column] == 0
    if adding:
        # Rounding must not turn the sign of a pivot, which tells included from excluded.
        pivot = max(pivot, DEPENDENT * t.variance[column])
        line = _gram_line(t, column)
        for at in range(0, width, LANES):
            store(row, at, load(t.gram, line * width + at) * (1.0 - load(t.swept, at)))
        for slot in range(count):
            t.multipliers[slot] = -t.gram[line, t.members[slot]]
        add_rows(row, t.rows, t.multipliers, count)
    else:
        count -= 1
        vacated, last = t.slot[column], t.members[count]
        for at in range(0, width, LANES):
            store(row, at, load(t.rows, vacated * width + at))
            store(t.rows, vacated * width + at, load(t.rows, count * width + at))
        t.members[vacated], t.slot[last] = last, vacated

    inverse = 1.0 / pivot
    for slot in range(count):
        shared = row[t.members[slot]]
        factor = shared * inverse
        for at in range(0, width, LANES):
            cell = slot * width + at
            store(t.rows, cell, load(t.rows, cell) - factor * load(row, at))
        t.rows[slot, column] = shared * abs(inverse)
    covariance = t.covariance[column]
    for at in range(0, width, LANES):
        scaled = load(row, at) * inverse
        store(t.pivot, at, load(t.pivot, at) - scaled * load(row, at))
        store(t.covariance, at, load(t.covariance, at) - scaled * covariance)
        store(t.rows, count * width + at, scaled)  # past the last slot after a drop
    t.pivot[column], t.covariance[column] = -inverse, covariance * abs(inverse)
    t.now.rss -= covariance * covariance * inverse
    if adding:
        t.rows[count, column] = -inverse
        t.members[count], t.slot[column] = column, count
        count += 1
    t.swept[column], t.now.count = adding, count


@inlined
def stand_in(t: Tableau, member: int) -> int:
    """An alias that would keep the model's span whole without this member; else -1."""
    for which in range(t.now.aliased):
        alias = t.aliases[which]
        if t.rows[t.slot[member], alias] ** 2 > -t.pivot[member] * DEPENDENT * t.variance[alias]:
            return alias
    return -1


@inner
def _regroup(t: Tableau, column: int) -> tuple[int, int]:
    """Update the aliases for a toggle. Returns the columns to sweep in turn, or -1 for none."""
    if t.included[column]:
        if t.pivot[column] > _least_pivot(t.variance[column], _squared_coefficients(t, column)):
            return column, -1
        t.aliases[t.now.aliased] = column
        t.now.aliased += 1
        return -1, -1
    is_member = t.swept[column] > 0
    freed = stand_in(t, column) if is_member else column
    if freed >= 0:
        t.now.aliased -= 1
        for which in range(t.now.aliased):
            if t.aliases[which] == freed:
                t.aliases[which] = t.aliases[t.now.aliased]
    return (column, freed) if is_member else (-1, -1)


@inlined
def toggle(t: Tableau, column: int) -> None:
    """Add an excluded column, or drop an included one."""
    adding, successor = t.included[column] == 0, -1
    if adding and t.now.count + t.now.aliased == len(t.members):
        t.now.overflowed = 1
        return
    t.included[column] = adding
    t.now.wear += t.swept[column] * t.pivot[column] ** 2
    suspect = adding and t.pivot[column] <= SUSPECT * t.variance[column]
    if t.now.ridge == 0 and (suspect or t.now.aliased):
        column, successor = _regroup(t, column)
    while column >= 0:  # a loop, so that the sweep is compiled once
        _sweep(t, column)
        column, successor = successor, -1


@inner
def empty(t: Tableau, ridge: float, total_squares: float, held: Ints) -> int:
    """Start again from no column. Lists the members and aliases in `held`, and counts them."""
    for at in range(0, len(t.pivot), LANES):
        store(t.pivot, at, load(t.variance, at) + ridge)
    copy(t.covariance, t.response_covariance)
    count = t.now.count + t.now.aliased
    for which in range(count):
        column = t.members[which] if which < t.now.count else t.aliases[which - t.now.count]
        held[which], t.included[column], t.swept[column] = column, 0.0, 0.0
    t.now.count = t.now.aliased = 0
    t.now.ridge, t.now.rss, t.now.wear = ridge, total_squares, 0.0
    return count


@inner
def rebuild(t: Tableau, ridge: float, total_squares: float) -> None:
    """Add the members and aliases afresh, which clears the rounding that toggles have gathered."""
    for slot in range(empty(t, ridge, total_squares, t.members)):
        toggle(t, t.members[slot])


@inlined
def is_worn(t: Tableau) -> bool:
    """Dropping one of two close columns leaves errors that would pass for an overlap's pivot."""
    return t.now.overlaps and t.now.wear > MOST_WEAR


@inlined
def clear_rounding(t: Tableau) -> None:
    """Where unit columns overlap, set the pivots of those that the members determine to 0."""
    width, nearest = len(t.pivot), splat(0.0)
    for at in range(0, width, LANES):
        pivot = load(t.pivot, at)
        nearest = max(nearest, where(pivot > 0.0, SUSPECT * load(t.variance, at) - pivot, 0.0))
    if not largest(nearest) > 0.0:
        return
    for at in range(0, width, LANES):
        pivot, squares = load(t.pivot, at), splat(0.0)
        for slot in range(t.now.count):
            squares += load(t.rows, slot * width + at) * load(t.rows, slot * width + at)
        least = _least_pivot(load(t.variance, at), squares)
        store(t.pivot, at, where(pivot > least, pivot, min(pivot, 0.0)))


@inlined
def _exchange_aliases(t: Tableau, columns: Ints, count: int) -> int:
    """Aliases that leave change nothing, and those that stay may have to be swept."""
    listed = count
    for which in range(t.now.aliased):
        leaves = False
        for i in range(count):
            leaves |= columns[i] == t.aliases[which]
        if not leaves:
            columns[listed] = t.aliases[which]
            listed += 1
    kept = 0
    for i in range(listed):
        if i >= count or t.included[columns[i]] == t.swept[columns[i]]:
            columns[kept] = columns[i]
            kept += 1
    return kept


@inner
def preview(t: Tableau, columns: Ints, count: int) -> tuple[float, float, int]:
    """What toggling `columns[:count]` would give: a rise in log det, a fall in rss, and the rank.

    Included columns must come first, and the list is overwritten. With a ridge, the rise is
    infinite if rounding has swallowed that ridge.
    """
    square, squares = t.square, t.toggled_row
    if t.now.aliased and count and t.included[columns[0]]:
        count = _exchange_aliases(t, columns, count)
    for i in range(count):
        column = columns[i]
        square[i, i], square[i, count] = t.pivot[column], t.covariance[column]
        squares[i] = 0.0 if t.swept[column] else _squared_coefficients(t, column)
        if t.swept[column]:
            for j in range(i + 1, count):
                square[i, j] = t.rows[t.slot[column], columns[j]]
        elif i + 1 < count:
            line = _gram_line(t, column)
            for j in range(i + 1, count):
                square[i, j] = t.gram[line, columns[j]]
            for slot in range(t.now.count):
                shared = t.gram[line, t.members[slot]]
                for j in range(i + 1, count):
                    square[i, j] -= shared * t.rows[slot, columns[j]]
    log_det, fall, rank = 0.0, 0.0, t.now.count
    for i in range(count):
        pivot = square[i, i]
        if t.swept[columns[i]]:
            rank -= 1
        elif pivot > _least_pivot(t.variance[columns[i]], squares[i]):
            rank += 1
        elif t.now.ridge == 0:
            continue
        else:
            return math.inf, 0.0, rank
        log_det += math.log(abs(pivot))
        fall += square[i, count] ** 2 / pivot
        for j in range(i + 1, count):
            factor = square[i, j] / pivot
            if t.now.overlaps and pivot > 0:
                squares[j] += factor**2 * (1 + squares[i])
            for later in range(j, count + 1):
                square[j, later] -= factor * square[i, later]
    return log_det, fall, rank


@inner
def draw_coefficients(
    t: Tableau, out: Floats, mean_factor: float, scale: float, rng: np.random.Generator
) -> None:
    """out[slot] ~ N(mean_factor * coefficients, scale**2 * inv(G_SS))."""
    count = t.now.count
    for i in range(count):
        for j in range(i + 1):
            t.square[i, j] = -t.rows[i, t.members[j]]
    cholesky(t.square, count)
    for i in range(count):
        t.multipliers[i] = rng.standard_normal()
        noise = 0.0
        for j in range(i + 1):
            noise += t.square[i, j] * t.multipliers[j]
        out[i] = mean_factor * t.covariance[t.members[i]] + scale * noise


@inner
def share_with_aliases(t: Tableau, coefficients: Floats) -> None:
    """Turn the members' (column,) coefficients into the shortest ones with the same fit.

    These do not depend on which columns happen to be the aliases. With R their coefficients on the
    members, the aliases get z = inv(I + R'R) R'b, and the members b - Rz.
    """
    count, square, z = t.now.aliased, t.square, t.multipliers
    for i in range(count):
        z[i] = 0.0
        for j in range(i + 1):
            square[i, j] = i == j
        for slot in range(t.now.count):
            shared = t.rows[slot, t.aliases[i]]
            z[i] += shared * coefficients[t.members[slot]]
            for j in range(i + 1):
                square[i, j] += shared * t.rows[slot, t.aliases[j]]
    cholesky(square, count)
    for i in range(count):
        for j in range(i):
            z[i] -= square[i, j] * z[j]
        z[i] /= square[i, i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            z[i] -= square[j, i] * z[j]
        z[i] /= square[i, i]
        coefficients[t.aliases[i]] = z[i]
        for slot in range(t.now.count):
            coefficients[t.members[slot]] -= t.rows[slot, t.aliases[i]] * z[i]
