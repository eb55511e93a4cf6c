"""Conditions in a formula's code, grouped as they read.

Python binds &, | and ~ before a comparison, so it takes `a > 0 & b < 1` for `a > (0 & b) < 1`.
Here comparisons come first, as in R and `pandas.eval`. The brackets go into the code itself, so
saved code always means what Python makes of it.
"""

import ast
import re
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import reduce

from ssvs_pymc.design.formula.syntax import QUOTED

_SIGN = re.compile(rf"{QUOTED}|[(\[{{]|[)\]}}]|[&|]")
_WORDS = {"&": " and ", "|": " or "}
_DIRECTIONS = ({ast.Lt, ast.LtE}, {ast.Gt, ast.GtE}, {ast.Eq})
_ON_SINGLE_VALUES = ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
EXCLUSIVE_OR = (
    "^ is a power here. For one condition or the other but not both, write (a > 0) != (b < 1); "
    "put a power between two comparisons in brackets"
)


class AmbiguousError(ValueError):
    """Code that would run, but hardly as its author meant."""


def bracketed(code: str, columns: Set[str], flags: Set[str]) -> str:
    """The code with its conditions in brackets, joined by & and |. `flags` are boolean columns."""
    return ast.unparse(_Grouping(code, columns, flags).tree())


def _in_words(code: str) -> str:
    """With `and` and `or`, which bind last, for the & and | that are outside all brackets."""
    depth = 0

    def worded(match: re.Match[str]) -> str:
        nonlocal depth
        depth += (match[0] in "([{") - (match[0] in ")]}")
        return match[0] if depth else _WORDS.get(match[0], match[0])

    return _SIGN.sub(worded, code)


def _binds_after_signs(node: ast.AST) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
            return True
    return False


@dataclass
class _Grouping(ast.NodeTransformer):
    code: str
    columns: Set[str]
    flags: Set[str]
    is_worded: bool = False  # whether `and` and `or` may stand for signs

    def tree(self) -> ast.AST:
        return self.visit(ast.parse(self.code, mode="eval").body)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _ON_SINGLE_VALUES) or not self._reads_a_column(node):
            return node
        if _binds_after_signs(node):
            text = self._text(node)
            if (worded := _in_words(text)) != text:
                return replace(self, code=f"({worded})", is_worded=True).tree()
        if isinstance(node, ast.Compare):
            self._check_chain(node)
            if self._text(node).startswith("~"):
                return replace(self, code=f"~({self._text(node)[1:]})").tree()
        node = self.generic_visit(node)
        match node:
            case ast.BoolOp(word, parts) if self.is_worded or self._are_by_row(parts):
                sign = ast.BitAnd() if isinstance(word, ast.And) else ast.BitOr()
                return reduce(lambda left, right: self._joined(left, sign, right), parts)
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as either, right):
                return self._joined(left, either, right)
        return node

    def _text(self, node: ast.AST) -> str:
        return str(ast.get_source_segment(self.code, node))

    def _reads_a_column(self, node: ast.AST) -> bool:
        return any(isinstance(own, ast.Name) and own.id in self.columns for own in ast.walk(node))

    def _is_condition(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name in self.flags
            case ast.UnaryOp(ast.Invert()) | ast.BinOp(_, ast.BitAnd() | ast.BitOr(), _):
                return True
        return _binds_after_signs(node)

    def _are_by_row(self, parts: list[ast.expr]) -> bool:
        """False for a default, so that `x.std() or 1` stays Python's."""
        return all(map(self._reads_a_column, parts)) or any(map(self._is_condition, parts))

    def _joined(self, left: ast.expr, sign: ast.operator, right: ast.expr) -> ast.expr:
        for side in (left, right):
            if not any(isinstance(own, ast.Name) for own in ast.walk(side)):
                raise AmbiguousError(
                    f"& and | join conditions on columns, and {ast.unparse(side)} is none. "
                    "Write each in full, as in (a == 1) | (a == 2)"
                )
        return ast.BinOp(left, sign, right)

    def _check_chain(self, node: ast.Compare) -> None:
        """A chain such as 0 < a < 1 is fine. Most others are two conditions without brackets."""
        if len(node.ops) == 1:
            return
        for inner in node.comparators[:-1]:
            match inner:
                case ast.BinOp(_, ast.Pow(), exponent) if self._reads_a_column(exponent):
                    in_brackets = f"({self._text(inner)})" in self._text(node)
                    if self._reads_a_column(node.left) and not in_brackets:
                        raise AmbiguousError(EXCLUSIVE_OR)
        if not any(set(map(type, node.ops)) <= direction for direction in _DIRECTIONS):
            raise AmbiguousError(
                "a chain of comparisons must run one way, as in 0 < a < 1. Put each condition in "
                "brackets, as in (a > 0) & (b < 1)"
            )
