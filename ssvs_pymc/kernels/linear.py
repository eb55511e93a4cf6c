"""Small dense linear algebra, where a call to BLAS would cost more than the work."""

import math

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import inlined, inner
from ssvs_pymc.kernels.lanes import LANES, load, store

# A column that keeps less than this share of its variance, given others, counts as their
# combination.
DEPENDENT = 1e-12
# A pivot taken from a Gram matrix is only good to this, times the squares of the column's
# coefficients on the others. Those can be large, as for a level of two rows beside thousands.
ROUNDING = 1e-13
SUSPECT = 1e-3  # no pivot above this share is taken for rounding


@inlined
def add_rows(out: Floats, matrix: Floats, weights: Floats, count: int) -> None:
    """out += weights[:count] @ matrix[:count], for rows in whole lanes."""
    width = matrix.shape[1]
    in_fours = count - count % 4
    for row in range(0, in_fours, 4):
        first, second, third, fourth = (
            weights[row], weights[row + 1], weights[row + 2], weights[row + 3],
        )  # fmt: skip
        for at in range(0, width, LANES):
            cell = row * width + at
            upper = first * load(matrix, cell) + second * load(matrix, cell + width)
            lower = third * load(matrix, cell + 2 * width) + fourth * load(matrix, cell + 3 * width)
            store(out, at, load(out, at) + (upper + lower))
    for row in range(in_fours, count):
        weight = weights[row]
        for at in range(0, width, LANES):
            store(out, at, load(out, at) + weight * load(matrix, row * width + at))


@inner
def set_to_rows(out: Floats, matrix: Floats, weights: Floats) -> None:
    """out = weights @ matrix."""
    for at in range(len(out)):
        out[at] = 0.0
    add_rows(out, matrix, weights, len(matrix))


@inner
def copy(out: Floats, values: Floats) -> None:
    for at in range(0, out.size, LANES):
        store(out, at, load(values, at))


@inner
def cholesky(matrix: Floats, size: int) -> None:
    """Overwrite the leading lower triangle with its factor. A direction lost to rounding gets 0."""
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= matrix[row, earlier] * matrix[column, earlier]
            if column == row:
                matrix[row, row] = math.sqrt(max(rest, 0.0))
            else:
                pivot = matrix[column, column]
                matrix[row, column] = rest / pivot if pivot > 0 else 0.0
