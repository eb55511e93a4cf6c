"""From a formula and a table to numeric columns, and the same columns for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.rows import Matrix, Rows
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.data.values import absent
from ssvs_pymc.design.formula.blocks import Block, ColumnLayout, fill
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.formula.frequencies import learn_from_repeats
from ssvs_pymc.design.formula.syntax import Atom, Parser, Term, single_atom, split
from ssvs_pymc.design.formula.variable import Variable, single_column
from ssvs_pymc.design.gaps import Gaps, Tally
from ssvs_pymc.design.outcome import Extras, Outcome, Reading
from ssvs_pymc.design.table import Table, as_column, as_row, is_table, refuse_totals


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
        expressions += [self.response] if response else []
        plain = table.matrix(list(self.plain))
        gaps = _gaps(table, list(self.plain), plain, expressions)
        extras = outcome.new_extras(given, table, gaps, labelled=labelled, response=response)
        gaps.refuse_in_new_rows()
        data = [variable.coded(table) for variable in self.variables]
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
    if parser.squared:
        name = min(parser.squared).text
        raise ValueError(
            f"In a formula, : and * cross terms, so {name}:{name} would be just {name}. For the "
            f"square, write I({name}**2); otherwise leave the repeat out."
        )
    if not terms:
        raise ValueError(f"The formula {formula!r} leaves no predictor to choose from.")
    atoms = dict.fromkeys(atom for term in terms for atom in term)
    if any(atom in written and written[atom].name == response.name for atom in atoms):
        raise ValueError(f"The response {response.name!r} is among the predictors. Take it out.")
    table.check_headers([atom.text for atom in atoms if atom not in written])
    return response, terms, written


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula as read against a table's columns, before anything is fitted.

    Attributes
    ----------
    is_plain, plain : which terms are numeric columns as they stand, and their names.
    expressions : of the atoms of the other terms.
    """

    response: Expression
    terms: list[Term]
    is_plain: list[bool]
    plain: list[str]
    expressions: dict[Atom, Expression]

    @classmethod
    def parse(
        cls, formula: str, table: Table, reading: Reading, context: Mapping[str, Any]
    ) -> "Formula":
        response, terms, written = _parse(formula, table, reading.named_columns, context)
        numeric = table.numeric_names()
        is_plain = [len(term) == 1 and term[0].text in numeric for term in terms]
        plain = [term[0].text for term, flag in zip(terms, is_plain, strict=True) if flag]
        expressions = {
            atom: written.get(atom) or Expression(atom.text, [atom.text])
            for term, flag in zip(terms, is_plain, strict=True)
            if not flag
            for atom in term
        }
        return cls(response, terms, is_plain, plain, expressions)

    @classmethod
    def of_columns(cls, response: str, names: list[str]) -> "Formula":
        terms: list[Term] = [(Atom(name),) for name in names]
        return cls(Expression(response, [response]), terms, [True] * len(names), names, {})

    @property
    def computed(self) -> list[Expression]:
        """The response and every variable."""
        return [self.response, *self.expressions.values()]

    @property
    def predictors(self) -> list[str]:
        """The columns that the terms read, in the order of their first use."""
        atoms = (atom for term in self.terms for atom in term)
        read = (self.expressions[a].columns if a in self.expressions else [a.text] for a in atoms)
        return list(dict.fromkeys(name for names in read for name in names))

    def sift(
        self, table: Table, plain: Floats, reading: Reading, *, labelled: bool
    ) -> tuple[Floats, Extras, Tally]:
        """Take the unusable rows out of the table, of its `plain` columns and of the extras."""
        extras = reading.extras(table, table.index, labelled=labelled)
        keep, tally = reading.usable_rows(_gaps(table, self.plain, plain, self.computed), extras)
        if not keep.all():
            table.keep_rows(keep)
            plain, extras = plain[keep], {role: values[keep] for role, values in extras.items()}
        return plain, extras, tally

    def layout(self, table: Table, context: Mapping[str, Any], observations: int) -> ColumnLayout:
        fitted = {
            atom: Variable.fit(expression, table, context, observations)
            for atom, expression in self.expressions.items()
        }
        return ColumnLayout(self.terms, self.is_plain, fitted, len(table))

    def encoder(self, layout: ColumnLayout, names: Sequence[str]) -> FormulaEncoder:
        """`names` are all the table's columns."""
        used = self.predictors
        wanted = set(used)
        order = used if used == [name for name in names if name in wanted] else None
        places = dict(zip(self.plain, layout.places, strict=True))
        blocks = list(layout.blocks.values())
        return FormulaEncoder(self.response, places, layout.variables, blocks, order)


def fit_formula(
    text: str, data: Any, reading: Reading, context: Mapping[str, Any]
) -> tuple[Rows, Terms, Outcome, FormulaEncoder]:
    table = Table(data)
    formula = Formula.parse(text, table, reading, context)
    plain = table.matrix(formula.plain)
    refuse_totals(plain, table.index)
    labelled = isinstance(data, pd.DataFrame)
    plain, extras, tally = formula.sift(table, plain, reading, labelled=labelled)
    tally.enforce(reading.missing)

    observations = len(table)
    if (frequencies := reading.likelihood.frequencies(extras.get("weights"))) is not None:
        observations = int(frequencies.sum())
        for expression in formula.computed:
            if expression.may_learn:
                learn_from_repeats(expression, table, frequencies, context)
    y = single_column(formula.response.fit(table, context), formula.response, table)
    outcome = reading.outcome(y)
    layout = formula.layout(table, context, observations)
    X = layout.matrix(plain)
    if layout.drop_aliased(X) is not None:
        del X  # frees the first before the second is built
        X = layout.matrix(plain)
    encoder = formula.encoder(layout, table.names)
    return outcome.fitted_rows(X, y, extras), layout.terms, outcome, encoder
