"""Finds constant and duplicate columns, reading all rows of only those that a few rows suspect."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ssvs_pymc.common.arrays import CACHE_CELLS, Bools, Floats, Ints, spans
from ssvs_pymc.data.rows import Matrix

_PROJECTIONS = 4
_SAME = {"float64": 1e-8, "float32": 1e-6}  # copies differ by less than this share of their spread
_ROUNDING = 4 * np.finfo(np.float64).eps


def constants_and_copies(X: Matrix) -> tuple[Bools, list[Ints]]:
    """The constant columns, and the sets of columns that are equal up to shift and scale."""
    rows, width = X.shape
    suspects = np.arange(width)
    for step in [1] if sparse.issparse(X) else _steps(rows):
        if len(suspects) > width / 4:  # slices of all columns are quicker than picking so many
            suspects = np.arange(width)
        sketch = _sparse_sketch(X) if sparse.issparse(X) else _sketch(X[::step], suspects)
        projections, squares, origin = sketch
        flat = squares <= (_ROUNDING * origin) ** 2 * (rows // step)
        keys = np.abs(projections[:, ~flat]) / np.sqrt(squares[~flat])
        members, groups = _matching(keys, _SAME[X.dtype.name])
        constants, members = suspects[flat], suspects[~flat][members]
        suspects = np.union1d(constants, members)
        if not len(suspects):
            break
    constant = np.zeros(width, dtype=bool)
    constant[constants] = True
    sets = np.split(members, np.flatnonzero(np.diff(groups)) + 1) if len(members) else []
    return constant, sorted(map(np.sort, sets), key=lambda columns: columns[0])


def _steps(rows: int) -> Iterator[int]:
    """Strides through ever more rows, ending with all."""
    step = rows // 24
    while step > 3:
        yield step
        step //= 16
    yield 1


def _sketch(X: Matrix, columns: Ints) -> tuple[Floats, Floats, Floats]:
    """Random projections and squared lengths of the columns less their first row, and that row."""
    rng = np.random.default_rng(0)
    origin = X[0, columns].astype(np.float64)
    projections, squares = np.zeros((_PROJECTIONS, len(columns))), np.zeros(len(columns))
    height = min(len(X), max(CACHE_CELLS // len(columns), 2048 if X.strides[0] <= 8 else 16))
    for rows in spans(len(X), height):
        directions = rng.random((_PROJECTIONS, len(X[rows]))) - 0.5
        for part in spans(len(columns), CACHE_CELLS // height):
            block = X[rows, part if len(columns) == X.shape[1] else columns[part]] - origin[part]
            projections[:, part] += directions @ block
            squares[part] += np.einsum("ij,ij->j", block, block)
    return projections, squares, origin


def _sparse_sketch(X: sparse.csc_array) -> tuple[Floats, Floats, Floats]:
    rows, width = X.shape
    directions = np.random.default_rng(0).random((_PROJECTIONS, rows)) - 0.5
    origin = X[:1].toarray()[0].astype(np.float64)
    stored = np.diff(X.indptr)
    column = np.repeat(np.arange(width), stored)
    squares = np.bincount(column, (X.data - origin[column]) ** 2, minlength=width)
    projections = directions @ X - np.outer(directions.sum(axis=1), origin)
    return projections, squares + (rows - stored) * origin**2, origin


def _matching(keys: Floats, same: float) -> tuple[Ints, Ints]:
    """The columns whose keys all match another's, in runs, and the number of each one's run."""
    members, groups = np.arange(keys.shape[1]), np.zeros(keys.shape[1], dtype=np.int64)
    for key in keys:
        order = np.lexsort((key[members], groups))
        members, groups = members[order], groups[order]
        starts = (np.diff(key[members], prepend=-1) > same) | (np.diff(groups, prepend=-1) != 0)
        groups = np.cumsum(starts)
        shared = np.bincount(groups)[groups] > 1
        members, groups = members[shared], groups[shared]
        if not len(members):
            break
    return members, groups
