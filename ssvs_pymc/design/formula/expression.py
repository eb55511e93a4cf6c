"""A column, or a piece of Python on columns, that gives new rows what it gave the fitted ones."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.design.formula.conditions import AmbiguousError, bracketed
from ssvs_pymc.design.formula.dialects import foreign_syntax, refuse_foreign_function
from ssvs_pymc.design.formula.functions import FUNCTIONS
from ssvs_pymc.design.formula.interpreter import Declared, Interpreter, Memory, NotAllowedError
from ssvs_pymc.design.formula.syntax import QUOTED, Atom
from ssvs_pymc.design.table import Table, as_column

_PIECE = re.compile(rf"Q\(\s*({QUOTED})\s*\)|{QUOTED}|(?<![\w.])[^\W\d][\w.]*|\^")
_COLUMN = "_column_{}"


@dataclass(eq=False)
class Expression:
    """How to get one variable from a table.

    Attributes
    ----------
    name : as the user wrote it, without backticks.
    columns : the columns that it reads.
    code : Python in which placeholders stand for `columns`; None for a bare column.
    by_row : whether each row's value depends on that row alone, as prediction needs.
    objects : the user's own functions. They are never saved.
    trusted : whether the code was typed in this process. It is never saved either.
    """

    name: str
    columns: list[str]
    code: str | None = None
    memory: Memory = field(default_factory=Memory)
    by_row: bool = True
    objects: dict[str, Any] = field(default_factory=dict)
    trusted: bool = False

    @classmethod
    def parse(cls, atom: Atom, table: Table, context: Mapping[str, Any]) -> "Expression":
        """Find the columns. An array in `context` with one value a row joins the table."""

        def is_column(name: str) -> bool:
            values = context.get(name)
            if name not in table and getattr(values, "shape", None) == (len(table),):
                table.add(name, as_column(values, name, table.index, labelled=True))
            return name in table

        text = atom.text
        if is_column(text):
            return cls(text, [text])
        if not atom.is_code and not ("." in text and is_column(text.partition(".")[0])):
            raise table.unknown(text)
        source = text[1:-1].strip() if text[0] == "{" else text
        columns: dict[str, str] = {}

        def placeholder(name: str) -> str:
            if not is_column(name):
                raise table.unknown(name)
            return columns.setdefault(name, _COLUMN.format(len(columns)))

        def rewritten(match: re.Match[str]) -> str:
            piece, rest = match[0], source[match.end() :]
            if match[1] or piece[0] == "`":
                return placeholder((match[1] or piece)[1:-1].strip())
            called = rest.lstrip().startswith("(")
            if called and not callable(context.get(piece)):
                refuse_foreign_function(piece, source)
            if piece[0] in "'\"" or re.match(r"\s*=(?!=)", rest) or (called and piece in FUNCTIONS):
                return piece
            parts = piece.split(".")  # M.F may be a column, or the attribute F of a column
            for length in range(len(parts) - called, 0, -1):
                if is_column(name := ".".join(parts[:length])):
                    return ".".join([placeholder(name), *parts[length:]])
            return "**" if piece == "^" else piece

        code, name = _PIECE.sub(rewritten, source), source.replace("`", "")
        flags = {own for column, own in columns.items() if table[column].dtype.kind == "b"}
        try:
            code = bracketed(code, set(columns.values()), flags)
        except (SyntaxError, AmbiguousError) as error:
            cause = foreign_syntax(source) or error.args[0]
            raise ValueError(f"Can't compute {name}: {cause}.") from None
        return cls(name, list(columns), code, trusted=True)

    def fit(self, table: Table, context: Mapping[str, Any]) -> Any:
        """The values on the fitted rows, whose means, knots and the like are then kept."""
        if self.code is None:
            return table[self.name]
        interpreter = self._interpreter(table, slice(None))
        interpreter.fitting, interpreter.context = True, context
        values = self._run(interpreter, table)
        if not self.columns:
            raise ValueError(f"{self.name} uses no column of the data. Add it as a column.")
        if interpreter.beyond_allow_list:
            self.by_row = self._agrees_on_parts(table, values)
        return values

    def evaluate(self, table: Table) -> Any:
        """The values on new rows."""
        if self.is_given(table):
            return table[self.name]
        if not self.by_row:
            raise ValueError(
                f"Can't compute {self.name} for new rows: its value in one row depends on the "
                f"other rows. Use center() or scale(), which keep the fitted values, or give "
                f"the new rows a column named {self.name!r}."
            )
        return self._run(self._interpreter(table, slice(None)), table)

    @property
    def may_learn(self) -> bool:
        """Whether fitting may keep something that depends on all rows, such as a mean or knots."""
        for node in ast.walk(ast.parse(self.code or "0", mode="eval")):
            if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) != "C":
                function = FUNCTIONS.get(name)
                if function is None or hasattr(function, "__is_stateful_transform__"):
                    return True
            elif isinstance(node, ast.Attribute | ast.Subscript) and _reads_a_column(
                ast.unparse(node)
            ):
                return True
        return False

    @property
    def keeps_summaries(self) -> bool:
        """Whether fitting kept a summary of a column, such as x.sum(), as a constant."""
        return any(map(_reads_a_column, self.memory.constants))

    def is_given(self, table: Table) -> bool:
        """Whether the table holds the values themselves."""
        return self.code is None or self.name in table

    def needs(self, table: Table) -> list[str]:
        return [self.name] if self.is_given(table) else self.columns

    def _interpreter(self, table: Table, rows: slice) -> Interpreter:
        columns = {_COLUMN.format(i): table[name].iloc[rows] for i, name in enumerate(self.columns)}
        return Interpreter(columns, self.memory, self.objects, self.trusted)

    def _run(self, interpreter: Interpreter, table: Table) -> Any:
        try:
            with np.errstate(all="ignore"):  # values that are not finite get an error of their own
                return interpreter.value(ast.parse(str(self.code), mode="eval").body)
        except NotAllowedError as error:
            raise ValueError(
                f"Can't compute {self.name} for new rows: {error} You can also give the new rows "
                f"a column named {self.name!r}."
            ) from None
        except Exception as error:
            if isinstance(error, NameError) and error.name:
                if re.search(rf"{re.escape(error.name)} *\(", self.name):
                    in_numpy = f"np.{error.name}" in FUNCTIONS
                    remedy = f"Write np.{error.name}" if in_numpy else "Define or import it first"
                    raise ValueError(
                        f"There is no function named {error.name!r}, which {self.name} calls. "
                        f"{remedy}."
                    ) from None
                if error.name in ("TRUE", "FALSE"):
                    raise ValueError(
                        f"In {self.name}, write {error.name.title()} for {error.name}."
                    ) from None
                raise table.unknown(error.name) from None
            raise ValueError(f"Can't compute {self.name}: {error}") from error

    def _agrees_on_parts(self, table: Table, whole: Any) -> bool:
        """Whether a few rows on their own get the values that they got among all rows."""
        expected = _cells(whole)
        for rows in (slice(-1, None), slice(1, None, max(len(table) // 16, 2))):
            try:
                found = _cells(self._run(self._interpreter(table, rows), table))
                if found.dtype.kind == "f":
                    slack = 1e-9 * np.abs(found).max()
                    np.testing.assert_allclose(found, expected[rows], atol=slack)
                else:
                    np.testing.assert_array_equal(found, expected[rows])
            except (AssertionError, IndexError, ValueError):
                return False
        return True


def _reads_a_column(code: str) -> bool:
    return _COLUMN.format("") in code


def _cells(values: Any) -> np.ndarray:
    values = values.values if isinstance(values, Declared) else values
    return np.asarray(pd.DataFrame(dict(values)) if isinstance(values, dict) else values)
