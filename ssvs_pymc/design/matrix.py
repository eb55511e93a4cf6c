"""From a matrix and named groups of its columns to terms, and the same columns for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ssvs_pymc.common.messages import counted, unknown_name
from ssvs_pymc.data.rows import Matrix, Rows
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.data.values import absent, holds_labels
from ssvs_pymc.design.aliasing import unaliased, warn_of_dropped
from ssvs_pymc.design.gaps import Gaps
from ssvs_pymc.design.outcome import Outcome, Reading
from ssvs_pymc.design.table import (
    Table,
    as_column,
    as_row,
    column_name,
    distinct_names,
    is_table,
    refuse_totals,
)


@dataclass(frozen=True, eq=False)
class MatrixEncoder:
    """Picks the fitted columns from new rows.

    Attributes
    ----------
    names : the columns as they were given.
    named : whether those names were the user's own.
    kept : the positions left after aliased columns were dropped; None for all.
    """

    names: list[str]
    named: bool
    kept: list[int] | None

    def encode(
        self, new: Any, outcome: Outcome, given: Mapping[str, Any], y: Any, response: bool
    ) -> Rows:
        labelled = isinstance(new, pd.DataFrame)
        if isinstance(new, pd.Series):
            is_row = len(self.names) > 1 or self.names[0] in map(column_name, new.index)
            new = as_row(new) if is_row else new.to_frame(self.names[0])
        table = Table(new) if is_table(new) else None
        if table is not None:
            by_name = self.named or all(name in table for name in self.names)
            X, index = table.matrix(self.names if by_name else table.names), table.index
            if y is None and response and outcome.name in table:
                y = table[outcome.name]
        else:
            X = as_matrix(new, one_row=len(self.names) > 1)
            index = pd.RangeIndex(X.shape[0])
        if X.shape[1] != len(self.names):
            raise ValueError(
                f"The new rows have {counted(X.shape[1], 'column')}, but the fitted ones had "
                f"{len(self.names):,}. Give the same columns in the same order."
            )
        gaps = Gaps(index)
        gaps.add_matrix(self.names, X)
        column = None
        if response:
            if y is None:
                raise ValueError("The response of the new rows is needed: pass y=.")
            column = as_column(y, outcome.name, index, labelled=labelled)
            gaps.add(outcome.name, absent(column))
        extras = outcome.new_extras(given, table, gaps, labelled=labelled, response=response)
        gaps.refuse_in_new_rows()
        return outcome.rows(X if self.kept is None else X[:, self.kept], column, extras, index)


def default_names(width: int) -> list[str]:
    return [f"x{column}" for column in range(width)]


def as_matrix(X: Any, *, one_row: bool = False) -> Matrix:
    """X as floats in two dimensions, copied only if its type or layout needs it."""
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    elif not sparse.issparse(X):
        X = np.asarray(X)
    if X.ndim == 1:
        X = X.reshape((1, -1) if one_row else (-1, 1))
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    if X.dtype in (np.float64, np.float32):
        return X
    if X.dtype.kind in "fiub":
        return X.astype(np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)
    if X.dtype.kind == "c":
        raise ValueError("X holds complex numbers. Give real and imaginary parts as columns.")
    names = default_names(X.shape[1])
    return Table(pd.DataFrame(X, columns=names)).matrix(names)


def numeric_predictors(table: Table, taken: Sequence[str]) -> list[str]:
    names, numeric = table.predictors(taken), table.numeric_names()
    table.check_headers(names)
    for name in names:
        if name not in numeric and holds_labels(table[name]):
            raise ValueError(
                f"Column {name!r} holds labels, and from_arrays takes only numbers. Use a "
                "formula such as 'y ~ .', which makes it a factor, or pass its dummies as a group."
            )
    return names


def response_name(y: Any) -> str:
    label = getattr(y, "name", None)
    return "y" if label in (None, "") else str(label)


def fit_matrix(
    X: Any, y: Any, groups: Mapping[Any, Any] | None, labels: Sequence[str] | None, reading: Reading
) -> tuple[Rows, Terms, Outcome, MatrixEncoder]:
    if isinstance(X, pd.Series):
        X = X.to_frame("x0" if X.name is None else X.name)
    labelled = isinstance(X, pd.DataFrame)
    table = Table(X) if is_table(X) else None
    if table is not None:
        names, index = numeric_predictors(table, reading.named_columns), table.index
        X = table.matrix(names)
        refuse_totals(X, index)
    else:
        X = as_matrix(X)
        names = default_names(X.shape[1]) if labels is None else distinct_names(labels)
        index = pd.RangeIndex(X.shape[0])
    if not names:
        raise ValueError("X has no columns, so there is no predictor to choose from.")
    response = as_column(y, response_name(y), index, labelled=labelled)
    extras = reading.extras(table, index, labelled=labelled)

    gaps = Gaps(index)
    gaps.add(str(response.name), absent(response))
    gaps.add_matrix(names, X)
    keep, tally = reading.usable_rows(gaps, extras)
    tally.enforce(reading.missing)
    if not keep.all():
        X, response = X[keep], response[keep]
        extras = {role: values[keep] for role, values in extras.items()}

    terms = grouped(names, groups, table.names if table else names)
    terms, kept = without_aliased(X, terms)
    outcome = reading.outcome(response)
    rows = outcome.fitted_rows(X if kept is None else X[:, kept], response, extras)
    return rows, terms, outcome, MatrixEncoder(names, table is not None or labels is not None, kept)


def grouped(names: list[str], groups: Mapping[Any, Any] | None, as_given: list[str]) -> Terms:
    """Terms in the order of their first columns. A column in no group is a term of its own."""
    if groups is None:
        return Terms.one_column_each(names)
    if not isinstance(groups, Mapping):
        raise TypeError("groups must map names to columns, as in {'region': [0, 1, 2]}.")
    known = set(names)
    owner: dict[str, str] = {}
    for group, members in groups.items():
        if isinstance(members, slice):
            members = as_given[members]
        members = [members] if np.isscalar(members) else list(members)
        if not members:
            raise ValueError(f"The group {group!r} has no columns. Leave it out.")
        for member in members:
            name = column_name(member)
            is_position = isinstance(member, int | np.integer) and not isinstance(member, bool)
            if name not in known and is_position and -len(as_given) <= member < len(as_given):
                name = as_given[member]
            if name not in known:
                raise unknown_name("column", member, names)
            if owner.setdefault(name, str(group)) != str(group):
                raise ValueError(
                    f"Column {name!r} is in the groups {owner[name]!r} and {group!r}. "
                    "Put it in one only."
                )
    if clash := (set(owner.values()) & known) - set(owner):
        raise ValueError(
            f"The group {min(clash)!r} has the name of a column outside it. Rename it."
        )
    positions: dict[str, int] = {}
    term_of_column = [positions.setdefault(owner.get(n, n), len(positions)) for n in names]
    return Terms(tuple(positions), tuple(names), np.array(term_of_column), ((),) * len(positions))


def without_aliased(X: Matrix, terms: Terms) -> tuple[Terms, list[int] | None]:
    """The terms less their aliased columns, and the columns kept if any were dropped."""
    if len(terms) == len(terms.columns):
        return terms, None
    keep = unaliased(X, terms, np.flatnonzero(terms.widths > 1).tolist())
    warn_of_dropped(terms, ~keep)
    for term in np.unique(terms.term_of_column[~keep]):
        own = terms.columns_by_term[term]
        keep[own[0]] |= not keep[own].any()  # a constant term keeps one column
    if keep.all():
        return terms, None
    kept = np.flatnonzero(keep).tolist()
    columns = tuple(terms.columns[column] for column in kept)
    return Terms(terms.names, columns, terms.term_of_column[keep], terms.parents), kept
