"""A ridge regression on the included columns, kept up to date as columns come and go.

This is the sweep operator (Goodnight 1979) on G = A' W A + ridge I, storing only the swept rows.
With S the included columns:

                    j excluded                          j included
    rows[i, j]      (inv(G_SS) G_Sj)[i]                 -inv(G_SS)[i, j]
    pivot[j]        its residual variance               -inv(G_SS)[j, j]
    covariance[j]   its residual covariance with y      its coefficient

Either way, toggling j multiplies det(G_SS) by |pivot[j]| and takes covariance[j]**2 / pivot[j] off
the penalised residual sum of squares. A toggle costs O(pk), whatever n is.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import inlined, inner, scalars
from ssvs_pymc.kernels.lanes import LANES, lane_zeros, load, store
from ssvs_pymc.kernels.linear import DEPENDENT, add_rows, cholesky, copy, set_to_rows

MOST_INCLUDED = 4096  # columns in one model
MOST_CELLS = 2**26  # in the rows of a tableau, and in its Gram rows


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
    members: Ints  # (slot,) the included columns
    slot: Ints  # (column,) where an included column is in `members`
    toggled_row: Floats  # (column,) scratch
    multipliers: Floats  # (row or slot,) scratch
    square: Floats  # scratch
    now: Any  # count, rss, gram_rows (computed so far), overflowed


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
    side = max(capacity, widest_move + 1)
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
        members=np.zeros(capacity, dtype=np.int64),
        slot=np.zeros(width, dtype=np.int64),
        toggled_row=lane_zeros(width),
        multipliers=lane_zeros(max(height, side)),
        square=lane_zeros(side, side),
        now=scalars(count=0, rss=0.0, gram_rows=0, overflowed=0),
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
def toggle(t: Tableau, column: int) -> None:
    """Add an excluded column, or drop an included one."""
    width, count, row = len(t.pivot), t.now.count, t.toggled_row
    pivot, adding = t.pivot[column], t.included[column] == 0
    if adding:
        if count == len(t.members):
            t.now.overflowed = 1
            return
        # Rounding must not turn the sign of a pivot, which tells included from excluded.
        pivot = max(pivot, DEPENDENT * t.variance[column])
        line = _gram_line(t, column)
        for at in range(0, width, LANES):
            store(row, at, load(t.gram, line * width + at) * (1.0 - load(t.included, at)))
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
    t.included[column], t.now.count = adding, count


@inner
def rebuild(t: Tableau, ridge: float, total_squares: float) -> None:
    """Sweep the members in afresh, which also clears the rounding that toggles have gathered."""
    for at in range(0, len(t.pivot), LANES):
        store(t.pivot, at, load(t.variance, at) + ridge)
    copy(t.covariance, t.response_covariance)
    count, t.now.count, t.now.rss = t.now.count, 0, total_squares
    for slot in range(count):
        t.included[t.members[slot]] = 0.0
    for slot in range(count):
        toggle(t, t.members[slot])


@inner
def preview(t: Tableau, columns: Ints, count: int) -> tuple[float, float]:
    """What toggling `columns[:count]` would do: the rise in log det, and the fall in rss.

    Included columns must come first. The rise is infinite if the result is rank deficient.
    """
    square = t.square
    for i in range(count):
        column = columns[i]
        square[i, i], square[i, count] = t.pivot[column], t.covariance[column]
        if t.included[column]:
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
    log_det = fall = 0.0
    for i in range(count):
        pivot = square[i, i]
        if not t.included[columns[i]] and pivot <= DEPENDENT * t.variance[columns[i]]:
            return math.inf, 0.0
        log_det += math.log(abs(pivot))
        fall += square[i, count] ** 2 / pivot
        for j in range(i + 1, count):
            factor = square[i, j] / pivot
            for later in range(j, count + 1):
                square[j, later] -= factor * square[i, later]
    return log_det, fall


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
