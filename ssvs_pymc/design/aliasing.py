"""The columns of a term that add nothing to the intercept, its ancestors and its other columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from ssvs_pymc.common.arrays import Bools, Ints, spans
from ssvs_pymc.common.messages import DataWarning, listed, warn
from ssvs_pymc.data.rows import BLOCK_CELLS, Matrix, dense
from ssvs_pymc.data.triangle import rank_raising, triangle_of

# A column is aliased if what is left of it is this small beside its spread, or beside its size.
_OF_SPREAD, _OF_SIZE = 1e-9, 1e-14


def independent(X: Matrix, ancestors: Ints, own: Ints) -> Bools:
    """Which of the `own` columns to keep, taking them in order."""
    columns = np.concatenate([ancestors, own])
    step = X.shape[0] // (20 * len(columns) + 200)
    if step > 4:  # columns that are independent on some rows are so on all
        keep = _independent(X[::step], columns)[len(ancestors) :]
        if keep.all():
            return keep
    return _independent(X, columns)[len(ancestors) :]


def _independent(X: Matrix, columns: Ints) -> Bools:
    origin = dense(X[:1, columns])
    width = len(columns) + 1
    triangle = np.empty((0, width))
    for rows in spans(X.shape[0], max(BLOCK_CELLS // width, 4 * width)):
        block = dense(X[rows, columns]) - origin
        block = np.column_stack([np.ones(len(block)), block])
        triangle = triangle_of(np.vstack([triangle, block]))
    centred = triangle[1:, 1:]
    size = np.abs(origin[0]) * np.sqrt(X.shape[0]) + np.abs(triangle[0, 1:])
    floor = _OF_SPREAD * np.linalg.norm(centred, axis=0) + _OF_SIZE * size
    return rank_raising(centred, floor)


def warn_of_dropped(dropped: Mapping[str, Sequence[str]]) -> None:
    """`dropped` holds the names of the columns that each term lost."""
    if dropped:
        columns = [column for names in dropped.values() for column in names]
        warn(
            f"Dropped from {listed(dropped)} the columns that the intercept, lower-order terms "
            f"or the term's other columns determine, as for an empty cell: {listed(columns)}.",
            DataWarning,
        )
