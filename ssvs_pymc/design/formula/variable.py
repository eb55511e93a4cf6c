"""A variable of a formula, coded as numeric columns: a quantity, a basis or a factor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import listed, located, unknown_name
from ssvs_pymc.data.values import (
    absent,
    as_codes,
    as_numbers,
    as_predictor,
    check_undeclared_factor,
    holds_labels,
    is_numeric,
    label_of,
    levels_of,
)
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.formula.interpreter import Declared
from ssvs_pymc.design.table import Table, as_column

MAX_LEVELS = 2_000


@dataclass(eq=False)
class Variable:
    """An expression, and how its values become columns.

    Its *coded* values are (row, column) numbers or, for a factor, each row's level.

    Attributes
    ----------
    names : of its columns; for a factor, of its contrasts.
    levels : None unless it is a factor.
    contrasts : (level, contrast); None compares each level with the first.
    """

    expression: Expression
    names: list[str]
    levels: list[str] | None = None
    contrasts: Floats | None = None

    @classmethod
    def fit(
        cls, expression: Expression, table: Table, context: Mapping[str, Any], observations: int
    ) -> tuple["Variable", np.ndarray]:
        """The variable and its coded values, on rows that stand for so many observations."""
        name, values = expression.name, expression.fit(table, context)
        if (basis := _basis(values, expression, table)) is not None:
            names = [f"{name}[{field}]" for field in basis[0]]
            return cls(expression, names if len(names) > 1 else [name]), basis[1]
        column = single_column(values, expression, table)
        if isinstance(values, Declared):
            levels = _declared_levels(column, values.levels)
        elif holds_labels(column):
            levels = levels_of(column)
            check_undeclared_factor(column, levels, observations)
        else:
            return cls(expression, [name]), as_predictor(column)[:, None]
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"{name} has {len(levels):,} levels, over the limit of {MAX_LEVELS:,}; its columns "
                f"would take {8e-9 * len(levels) * len(table):.2g} GB. Merge levels or drop it."
            )
        variable = cls(expression, [f"{name}[T.{level}]" for level in levels[1:]], levels)
        if isinstance(values, Declared) and values.contrasts is not None and len(levels) > 1:
            variable._set_contrasts(values.contrasts, levels)
        return variable, as_codes(column, levels)

    def _set_contrasts(self, contrasts: Any, levels: list[str]) -> None:
        name = self.expression.name
        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        if isinstance(contrasts, str | int):
            raise ValueError(f"In {name}, write Treatment({contrasts!r}) for a reference level.")
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        base = getattr(contrasts, "base", None)
        if isinstance(base, str | int | float | np.generic) and type(base).__name__ != "Sentinel":
            if label_of(base) not in levels:
                raise unknown_name(f"level of {name}", base, levels)
            contrasts = replace(contrasts, base=label_of(base))
        self.contrasts = np.asarray(contrasts.get_coding_matrix(levels), dtype=np.float64)
        template = contrasts.get_factor_format(levels)
        fields = contrasts.get_coding_column_names(levels)
        self.names = [template.format(name=name, field=field) for field in fields]

    def coded(self, table: Table) -> np.ndarray:
        """Its coded values on new rows."""
        values = self.expression.evaluate(table)
        if self.levels is not None:
            return as_codes(single_column(values, self.expression, table), self.levels)
        if (basis := _basis(values, self.expression, table)) is not None:
            numbers = basis[1]
        else:
            numbers = as_numbers(single_column(values, self.expression, table))[:, None]
        if numbers.shape[1] != len(self.names):
            raise ValueError(
                f"{self.expression.name} had {len(self.names)} columns when fitted, "
                f"but has {numbers.shape[1]} for the new rows."
            )
        return numbers

    def column_names(self, every_level: bool) -> list[str]:
        if self.levels is not None and (every_level or len(self.levels) == 1):
            return [f"{self.expression.name}[{level}]" for level in self.levels]
        return self.names

    def column(self, data: np.ndarray, position: int, every_level: bool) -> np.ndarray:
        if self.levels is None:
            return data[:, position]
        if every_level or len(self.levels) == 1:
            return data == position
        return data == position + 1 if self.contrasts is None else self.contrasts[data, position]


def labels_in(expression: Expression, table: Table) -> pd.Series | None:
    """A fitted expression's values, if they may be a factor's labels."""
    values = expression.evaluate(table)
    if _basis(values, expression, table) is not None:
        return None
    column = single_column(values, expression, table)
    return column if isinstance(values, Declared) or not is_numeric(column.dtype) else None


def single_column(values: Any, expression: Expression, table: Table) -> pd.Series:
    """An expression's values as one column with no gaps."""
    values = values.values if isinstance(values, Declared) else values
    column = as_column(values, expression.name, table.index, labelled=True)
    if not expression.is_given(table):
        _refuse_undefined(absent(column), expression, table)
    return column


def _basis(values: Any, expression: Expression, table: Table) -> tuple[list[Any], Floats] | None:
    """The column labels and numbers of values that come as several columns."""
    if isinstance(values, dict | pd.DataFrame):
        fields = list(values)
        numbers = np.column_stack([values[field] for field in fields])
    elif getattr(values, "ndim", 1) == 2:
        numbers = np.asarray(values)
        fields = list(range(1, numbers.shape[1] + 1))
    else:
        return None
    if len(numbers) != len(table) or numbers.dtype.kind not in "fiub" or not fields:
        raise ValueError(f"{expression.name} must give numbers, one row for each row of the data.")
    _refuse_undefined(~np.isfinite(numbers).all(axis=1), expression, table)
    return fields, numbers.astype(np.float64, copy=False)


def _refuse_undefined(rows: np.ndarray, expression: Expression, table: Table) -> None:
    if rows.any():
        first = int(rows.argmax())
        inputs = ", ".join(f"{name} = {table[name].iloc[first]}" for name in expression.columns)
        raise ValueError(
            f"{expression.name} is undefined or infinite in {located(rows, table.index)}, where "
            f"{inputs}. Use a transform that suits every value, or leave such rows out."
        )


def _declared_levels(column: pd.Series, wanted: Any) -> list[str]:
    present = levels_of(column)
    if wanted is None:
        return present
    order = {label_of(level): position for position, level in enumerate(wanted)}
    if others := [level for level in present if level not in order]:
        raise ValueError(f"The levels given in {column.name} lack {listed(others)}. Add them.")
    return sorted(present, key=order.__getitem__)
