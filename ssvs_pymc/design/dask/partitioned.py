"""A design from Dask data, by the code that makes one in memory.

Up to three passes. Transforms that learn, such as `scale`, are fitted on their own columns. Factors
are fitted on examples: a sample, and a row of every level and combination of levels. Then every
partition is encoded as new rows are, and digested. Plain numeric columns need only the last pass.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.limits import MOST_DENSE_SIDE
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.data.values import extremes
from ssvs_pymc.design.dask.digest import Digest, spread_over
from ssvs_pymc.design.dask.partitions import Folded, Partitions, placed, stacked
from ssvs_pymc.design.formula.encoder import Formula, FormulaEncoder
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.formula.variable import labels_in
from ssvs_pymc.design.matrix import (
    MatrixEncoder,
    grouped,
    numeric_predictors,
    response_name,
    without_aliased,
)
from ssvs_pymc.design.outcome import Outcome, Reading
from ssvs_pymc.design.table import Table, column_name
from ssvs_pymc.likelihoods.base import GlmLikelihood

MAX_LEARNING_ROWS = 10**7
_SAMPLED_EXAMPLES = 1_000
_MOST_CELLS = 20_000  # more levels, or combinations of them, than any term may have


@dataclass
class _Reader:
    """Passes over the usable rows. The first applies the policy on the others."""

    partitions: Partitions
    formula: Formula
    reading: Reading
    is_first_pass: bool = True

    def fold[T](
        self, work: Callable[[Table], T], merge: Callable[[Sequence[T]], T], width: int = 0
    ) -> T:
        names = [*self.formula.response.columns, *self.formula.predictors]
        names += [each.name for each in self.formula.computed] + self.reading.named_columns
        task = partial(_on_usable_rows, self.formula, self.reading, work)
        tally, found = self.partitions.fold(names, max(width, len(names)), task, merge)
        if self.is_first_pass:
            tally.enforce(self.reading.missing)
            self.is_first_pass = False
        assert found is not None
        return found


def _on_usable_rows[T](
    formula: Formula, reading: Reading, work: Callable[[Table], T], frame: pd.DataFrame
) -> Folded[T]:
    table = Table(frame)
    tally = formula.sift(table, table.matrix(formula.plain), reading, labelled=True)[2]
    return tally, work(table) if len(table) else None


def _thinned(names: Sequence[str], step: int, table: Table) -> pd.DataFrame:
    """Every so many rows of some columns, and the rows of their extremes."""
    keep = np.arange(len(table)) % step == 0
    keep[extremes(table[name] for name in names)] = True
    return table.frame.iloc[keep, list(map(table.position, names))].reset_index(drop=True)


def _learn(reader: _Reader, learners: Sequence[Expression], context: Mapping[str, Any]) -> None:
    names = list(dict.fromkeys(name for each in learners for name in each.columns))
    step = math.ceil(len(reader.partitions) / MAX_LEARNING_ROWS)
    table = Table(reader.fold(partial(_thinned, names, step), stacked).reset_index(drop=True))
    for expression in learners:
        expression.fit(table, context)
        if step > 1 and expression.keeps_summaries:
            raise ValueError(
                f"{expression.name} summarises a whole column, which a formula can do for at most "
                f"{MAX_LEARNING_ROWS:,} rows of Dask data. Compute the number first and use that."
            )


def _examples(formula: Formula, table: Table) -> pd.DataFrame:
    keep = np.zeros(len(table), dtype=bool)
    keep[spread_over(len(table), _SAMPLED_EXAMPLES)] = True
    labels = {atom: labels_in(each, table) for atom, each in formula.expressions.items()}
    factors = {atom: column.array for atom, column in labels.items() if column is not None}
    for cell in {frozenset(factors.keys() & term) for term in formula.terms} - {frozenset()}:
        repeated = pd.DataFrame(dict(enumerate(factors[atom] for atom in cell))).duplicated()
        keep[np.flatnonzero(~repeated)[:_MOST_CELLS]] = True
    return table.frame[keep]


def _fewer_examples(formula: Formula, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return _examples(formula, Table(stacked(parts)))


def _digest(
    encoder: FormulaEncoder, outcome: Outcome, given: Mapping[str, Any], table: Table
) -> Digest:
    return Digest.of(encoder.encode(table.frame, outcome, given, None, response=True))


def _digested(reader: _Reader, encoder: FormulaEncoder, outcome: Outcome, width: int) -> Digest:
    if width > MOST_DENSE_SIDE:
        raise ValueError(
            f"{width:,} columns are over the limit of {MOST_DENSE_SIDE:,} for Dask data: every "
            f"partition would need {8e-9 * width**2:,.1f} GB for its cross-products. Use fewer "
            "columns or, if there are few rows, pass data.compute()."
        )
    digest = reader.fold(
        partial(_digest, encoder, outcome, reader.reading.given), Digest.merge, width
    )
    if "offset" not in outcome.sources:  # the sample has none; the reduction checks y less it
        outcome.fitted_rows(digest.sample.X, pd.Series(digest.sample.y), {})  # refuses a constant
    return digest


def _unused(name: str, data: Any) -> str:
    taken = list(map(column_name, getattr(data, "columns", ())))
    while name in taken:
        name += "_"
    return name


def _as_columns(reading: Reading, data: Any) -> tuple[dict[str, Any], Reading]:
    """The companions that are vectors, as columns; and a reading that names those columns."""
    if isinstance(reading.likelihood, GlmLikelihood):
        raise ValueError(
            "Dask data take the Gaussian likelihood only: the others read every row at every "
            "step. Pass data.compute(), or a sample of the rows that fits in memory."
        )
    given = reading.given
    names = {role: _unused(role, data) for role, own in given.items() if np.ndim(own)}
    columns = {name: given[role] for role, name in names.items()}
    return columns, replace(reading, given={**given, **names})


def reduce_formula(
    text: str, data: Any, reading: Reading, context: Mapping[str, Any]
) -> tuple[Digest, Terms, Outcome, FormulaEncoder]:
    if not hasattr(data, "columns"):
        raise TypeError("A formula needs a Dask DataFrame. Give a Dask array to from_arrays.")
    columns, by_name = _as_columns(reading, data)
    partitions = Partitions.of(data, columns)
    head = Table(partitions.head())
    formula = Formula.parse(text, head, by_name, context)
    outcome = reading.outcome(pd.Series(name=formula.response.name))
    reader = _Reader(partitions, formula, by_name)

    if learners := [each for each in formula.computed if each.may_learn]:
        _learn(reader, learners, context)
    for expression in formula.computed:
        if expression not in learners:
            expression.fit(head, context)
        if not expression.by_row:
            raise ValueError(
                f"{expression.name} can't be computed a partition at a time: its value in one row "
                "depends on the other rows. Add it to the Dask DataFrame as a column."
            )
    examples = head
    if formula.expressions:
        found = reader.fold(partial(_examples, formula), partial(_fewer_examples, formula))
        examples = Table(found)
    with placed("a sample of the rows"):
        layout = formula.layout(examples, context, len(examples))

    encoder = formula.encoder(layout, head.names)
    digest = _digested(reader, encoder, outcome, len(layout.terms.columns))
    digest = digest.take(layout.drop_aliased(digest.stand_ins()))
    return digest, layout.terms, outcome, formula.encoder(layout, head.names)


def reduce_matrix(
    X: Any, y: Any, groups: Mapping[Any, Any] | None, reading: Reading
) -> tuple[Digest, Terms, Outcome, MatrixEncoder]:
    columns, by_name = _as_columns(reading, X)
    response = _unused("y", X)
    columns[response] = y
    partitions = Partitions.of(X, columns)
    head = Table(partitions.head())
    names = numeric_predictors(head, [*columns, *reading.named_columns])
    terms = grouped(names, groups, [name for name in head.names if name not in columns])
    # A Dask array's name is only its key.
    name = response_name(y) if hasattr(y, "index") else "y"
    outcome = reading.outcome(pd.Series(name=name))

    formula = Formula.of_columns(response, names)
    encoder = formula.encoder(formula.layout(head, {}, len(head)), names)
    digest = _digested(_Reader(partitions, formula, by_name), encoder, outcome, len(names))
    terms, kept = without_aliased(digest.stand_ins(), terms)
    return digest.take(kept), terms, outcome, MatrixEncoder(names, partitions.named, kept)
