"""The columns of a term that add nothing to the intercept, its ancestors and its other columns."""

from collections.abc import Iterable

import numpy as np

from ssvs_pymc.common.arrays import CACHE_CELLS, Bools, Ints, spans
from ssvs_pymc.common.messages import DataWarning, listed, warn
from ssvs_pymc.data.rows import Matrix, dense
from ssvs_pymc.data.terms import Terms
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
    for rows in spans(X.shape[0], max(CACHE_CELLS // width, 4 * width)):
        block = dense(X[rows, columns]) - origin
        block = np.column_stack([np.ones(len(block)), block])
        triangle = triangle_of(np.vstack([triangle, block]))
    centred = triangle[1:, 1:]
    size = np.abs(origin[0]) * np.sqrt(X.shape[0]) + np.abs(triangle[0, 1:])
    floor = _OF_SPREAD * np.linalg.norm(centred, axis=0) + _OF_SIZE * size
    return rank_raising(centred, floor)


def unaliased(X: Matrix, terms: Terms, suspects: Iterable[int]) -> Bools:
    """(column,) False where a column of one of these terms adds nothing."""
    keep, columns = np.ones(len(terms.columns), dtype=bool), terms.columns_by_term
    for term in suspects:
        ancestors = np.concatenate(
            [columns[term][:0], *(columns[own] for own in terms.ancestors(term))]
        )
        keep[columns[term]] = independent(X, ancestors, columns[term])
    return keep


def warn_of_dropped(terms: Terms, dropped: Bools) -> None:
    """A term that has lost every column is constant, and gets another warning."""
    lost = np.bincount(terms.term_of_column, dropped)
    partly = (lost > 0) & (lost < terms.widths)
    if partly.any():
        columns = np.flatnonzero(dropped & partly[terms.term_of_column])
        warn(
            f"Dropped from {listed(terms.named(partly))} the columns that the intercept, "
            "lower-order terms or the term's other columns determine, as for an empty cell: "
            f"{listed(terms.columns[column] for column in columns)}.",
            DataWarning,
        )
