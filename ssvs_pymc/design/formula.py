"""From a formula and a table to numeric columns, and the same columns for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.design.blocks import Block, expand, fill
from ssvs_pymc.design.expression import Expression
from ssvs_pymc.design.outcome import Outcome, named_columns, read_extras, rows_to_fit
from ssvs_pymc.design.rows import Gaps, Matrix, Rows
from ssvs_pymc.design.syntax import Atom, Parser, Term, single_atom, split
from ssvs_pymc.design.table import Table, as_column, as_row, is_table, refuse_totals
from ssvs_pymc.design.values import absent
from ssvs_pymc.design.variable import Variable, single_column
from ssvs_pymc.messages import listed
from ssvs_pymc.terms import Terms


@dataclass(frozen=True, eq=False)
class FormulaEncoder:
    """Rebuilds a formula's columns.

    Attributes
    ----------
    plain : the numeric columns that are terms as they stand, each with its place in X.
    blocks : every other term, made from `variables`.
    order : the columns of a bare array, or None where formula and table order them differently.
    """

    response: Expression
    plain: dict[str, int]
    variables: list[Variable]
    blocks: list[Block]
    order: list[str] | None

    def encode(
        self, new: Any, outcome: Outcome, given: Mapping[str, Any], y: Any, response: bool
    ) -> Rows:
        table, labelled = self._table(new), isinstance(new, pd.DataFrame)
        if y is not None:  # it stands for the response's column, before any transform
            sole = len(self.response.columns) == 1
            name = self.response.columns[0] if sole else self.response.name
            table.add(name, as_column(y, "y", table.index, labelled=labelled))
        expressions = [variable.expression for variable in self.variables]
        expressions += [self.response] * response
        plain = table.matrix(list(self.plain))
        gaps = _gaps(table, list(self.plain), plain, expressions)
        extras = outcome.new_extras(given, table, gaps, labelled=labelled)
        gaps.refuse_in_new_rows()
        data = [variable.data(table) for variable in self.variables]
        X = fill(plain, list(self.plain.values()), self.blocks, self.variables, data)
        for block in self.blocks:
            block.check_cells(self.variables, data, table.index)
        column = None
        if response:
            column = single_column(self.response.evaluate(table), self.response, table)
        return outcome.rows(X, column, extras, table.index)

    def _table(self, new: Any) -> Table:
        if isinstance(new, pd.Series):
            return Table(as_row(new))
        if is_table(new):
            return Table(new)
        if isinstance(new, list) and new and isinstance(new[0], Mapping):
            return Table(pd.DataFrame(new))
        cells = np.asarray(new, dtype=None if isinstance(new, np.ndarray) else object)
        if self.order is not None and cells.ndim == 1:
            cells = cells[:, None] if len(self.order) == 1 else cells[None]
        if self.order is None or cells.shape[1:] != (len(self.order),):
            as_array = f", or an array of the columns {listed(self.order)}" if self.order else ""
            raise ValueError(f"Give new rows as a data frame or a dict of columns{as_array}.")
        return Table(pd.DataFrame(cells, columns=self.order))


def _gaps(
    table: Table, names: Sequence[str], plain: Matrix, expressions: Sequence[Expression]
) -> Gaps:
    gaps = Gaps(table.index)
    gaps.add_matrix(names, plain)
    needed = dict.fromkeys(name for expression in expressions for name in expression.needs(table))
    for name in needed:
        gaps.add(name, absent(table[name]))
    return gaps


def _parse(
    formula: str, table: Table, taken: Sequence[str], context: Mapping[str, Any]
) -> tuple[Expression, list[Term], dict[Atom, Expression]]:
    """The response, the terms, and an expression for each atom that the user wrote."""
    left, right = split(formula)
    response = Expression.parse(Atom(left) if left in table else single_atom(left), table, context)
    dot = cache(lambda: table.predictors({*response.columns, *taken}))
    parser = Parser(right, dot, table.__contains__)
    terms = parser.terms()
    try:
        written = {atom: Expression.parse(atom, table, context) for atom in sorted(parser.written)}
    except ValueError as error:
        odd = [name for name in table.names if name and not name.replace(".", "_").isidentifier()]
        if bare := [name for name in odd if name in right and f"`{name}`" not in right]:
            raise ValueError(f"{error} To name {bare[0]!r}, write `{bare[0]}`.") from None
        raise
    if not terms:
        raise ValueError(f"The formula {formula!r} leaves no predictor to choose from.")
    atoms = dict.fromkeys(atom for term in terms for atom in term)
    if any(atom in written and written[atom].name == response.name for atom in atoms):
        raise ValueError(f"The response {response.name!r} is among the predictors. Take it out.")
    table.check_headers([atom.text for atom in atoms if atom not in written])
    return response, terms, written


def fit_formula(
    formula: str,
    data: Any,
    given: Mapping[str, Any],
    missing: str,
    kind: str,
    context: Mapping[str, Any],
) -> tuple[Rows, Terms, Outcome, FormulaEncoder]:
    table = Table(data)
    response, terms, written = _parse(formula, table, named_columns(given), context)
    numeric = table.numeric_names()
    is_plain = [len(term) == 1 and term[0].text in numeric for term in terms]
    names = [term[0].text for term, flag in zip(terms, is_plain, strict=True) if flag]
    expressions = {
        atom: written.get(atom) or Expression(atom.text, [atom.text])
        for term, flag in zip(terms, is_plain, strict=True)
        if not flag
        for atom in term
    }

    plain = table.matrix(names)
    refuse_totals(plain, table.index)
    extras = read_extras(given, table, table.index, labelled=isinstance(data, pd.DataFrame))
    gaps = _gaps(table, names, plain, [response, *expressions.values()])
    keep = rows_to_fit(gaps, extras, given, missing)
    if not keep.all():
        table.keep_rows(keep)
        plain, extras = plain[keep], {role: values[keep] for role, values in extras.items()}

    y = single_column(response.fit(table, context), response, table)
    outcome = Outcome.fit(y, kind, given)
    fitted = {atom: Variable.fit(each, table, context) for atom, each in expressions.items()}
    X, structure, places, blocks = expand(terms, is_plain, plain, fitted)

    used = list(
        dict.fromkeys(
            name
            for term in terms
            for atom in term
            for name in (expressions[atom].columns if atom in expressions else [atom.text])
        )
    )
    wanted = set(used)
    order = used if used == [name for name in table.names if name in wanted] else None
    variables = [variable for variable, _ in fitted.values()]
    encoder = FormulaEncoder(
        response, dict(zip(names, places, strict=True)), variables, blocks, order
    )
    return outcome.fitted_rows(X, y, extras), structure, outcome, encoder
