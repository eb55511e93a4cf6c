"""Computes a formula's Python code by walking its syntax tree.

Code from a file gets only the cases spelt out here, the allow-list, and functions that the user
hands over by name. Code that the user typed in this process may also do anything else.
"""

import ast
import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssvs_pymc.common.messages import counted
from ssvs_pymc.data.values import as_codes, as_numbers, is_numeric, label_of
from ssvs_pymc.design.formula.conditions import EXCLUSIVE_OR
from ssvs_pymc.design.formula.functions import ARITHMETIC, COMPARISONS, FUNCTIONS, TAKE_LABELS

_BY_ORDER = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Declared(NamedTuple):
    """The result of C(): values that the user declares to be a factor."""

    values: Any
    contrasts: Any = None
    levels: Any = None


class NotAllowedError(ValueError):
    """A saved formula needs something that is outside the allow-list."""


@dataclass
class Memory:
    """What fitting fixed for good, by the code that it stands for."""

    constants: dict[str, Any] = field(default_factory=dict)  # such as k, or x.mean()
    states: dict[str, dict[Any, Any]] = field(default_factory=dict)  # such as a spline's knots
    foreign: list[str] = field(default_factory=list)  # the user's own functions and objects


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _refuse_bit_operations(sign: ast.operator | ast.unaryop, values: list[Any]) -> None:
    """Python would work on the bits of these values, and a formula would not."""
    if not isinstance(sign, ast.BitAnd | ast.BitOr | ast.Invert | ast.Pow):
        return
    are_conditions = all(np.isin(own, (0, 1)).all() for own in values)
    if not isinstance(sign, ast.Pow) and not are_conditions:
        raise ValueError(
            "&, | and ~ take conditions, not other numbers. Write a comparison, as in (n > 0); "
            "for one bit of a number, write (flags // 4) % 2."
        )
    if isinstance(sign, ast.Pow) and are_conditions and all(map(np.ndim, values)):
        raise ValueError(f"{EXCLUSIVE_OR}.")


def _numeric(value: Any) -> Any:
    """Columns become fresh floats: integers would overflow, and booleans add up to True."""
    if isinstance(value, pd.Series):
        return np.array(as_numbers(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        return value.astype(np.float64)
    return value


def _comparable(value: Any, other: Any) -> Any:
    sample = other[0] if isinstance(other, list | tuple) and other else other
    if isinstance(value, pd.Series) and isinstance(sample, Number):
        return _numeric(value)
    if isinstance(value, pd.Series) and isinstance(sample, str) and value.dtype.kind in "OU":
        return value if getattr(value.dtype, "ordered", False) else value.map(label_of).astype(str)
    return value


@dataclass
class Interpreter:
    """One evaluation. While `fitting`, it fills `memory` and `objects` from `context`."""

    columns: Mapping[str, pd.Series]
    memory: Memory
    objects: dict[str, Any]
    trusted: bool
    fitting: bool = False
    context: Mapping[str, Any] = field(default_factory=dict)
    beyond_allow_list: bool = False

    def value(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
            return self._computed(node)
        code = ast.unparse(node)
        if code in self.memory.constants:
            return self.memory.constants[code]
        if not self.fitting:
            return self._computed(node)
        before = dict(self.memory.constants), list(self.memory.foreign), self.beyond_allow_list
        value = self._computed(node)
        if self._is_constant(value):  # then its parts are never needed again
            self.memory.constants, self.memory.foreign, self.beyond_allow_list = before
            self.memory.constants[code] = value.copy() if hasattr(value, "copy") else value
        return value

    def _is_constant(self, value: Any) -> bool:
        if type(value) in (list, tuple, np.ndarray):
            array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
            rows = len(next(iter(self.columns.values()), ()))
            return rows not in array.shape and all(map(self._is_constant, array.flat))
        return isinstance(value, int | float | str | np.integer | np.floating | np.bool_)

    def _computed(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.Name(name) if name in self.columns:
                return self.columns[name].copy()
            case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
                return self._arithmetic(sign, left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in ARITHMETIC:
                return self._arithmetic(sign, operand)
            case ast.Compare(first, signs, rest) if all(type(s) in COMPARISONS for s in signs):
                by_order = any(type(sign) in _BY_ORDER for sign in signs)
                sides = list(map(self._ordered if by_order else self.value, (first, *rest)))
                results = (
                    np.asarray(COMPARISONS[type(sign)](_comparable(a, b), _comparable(b, a)))
                    for sign, a, b in zip(signs, sides, sides[1:], strict=False)
                )
                return reduce(np.logical_and, results)
            case ast.Call(ast.Name("C"), [values, *_]) if not self.fitting:
                return Declared(self.value(values))  # its levels and contrasts are fixed by now
            case ast.Call():
                return self._call(node)
        path = _dotted(node)
        if path and path.partition(".")[0] not in self.columns:
            return self._named(path)
        return self._unrestricted(node)

    def _arithmetic(self, sign: ast.operator | ast.unaryop, *operands: ast.expr) -> Any:
        values = [_numeric(self.value(operand)) for operand in operands]
        if self.fitting:
            _refuse_bit_operations(sign, values)
        return ARITHMETIC[type(sign)](*values)

    def _ordered(self, node: ast.expr) -> Any:
        """Ordered labels keep their fitted order, also where new rows hold them as plain text."""
        value, key = self.value(node), f"order of {ast.unparse(node)}"
        if not isinstance(value, pd.Series):
            return value
        if getattr(value.dtype, "ordered", False):
            if self.fitting and not is_numeric(value.cat.categories.dtype):
                self.memory.states[key] = {"levels": list(map(label_of, value.cat.categories))}
        elif key in self.memory.states:
            levels = self.memory.states[key]["levels"]
            labels = pd.Categorical.from_codes(as_codes(value, levels), levels, ordered=True)
            return pd.Series(labels, value.index, name=value.name)
        return value

    def _call(self, node: ast.Call) -> Any:
        name = _dotted(node.func)
        function: Callable[..., Any] = Declared if name == "C" else self.value(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if function is FUNCTIONS.get(name or "") and name not in TAKE_LABELS:
            arguments = [_numeric(argument) for argument in arguments]
        # NumPy would silently take a further argument for the place to write its result.
        if self.fitting and isinstance(function, np.ufunc) and len(arguments) > function.nin:
            raise ValueError(
                f"{name} takes {counted(function.nin, 'argument')}, not {len(arguments)}. Join "
                "conditions with & or |, nest other calls, and use log2 or log10 for a base."
            )
        if getattr(function, "__is_stateful_transform__", False):
            keywords["_state"] = self.memory.states.setdefault(ast.unparse(node), {})
        return function(*arguments, **keywords)

    def _named(self, name: str) -> Any:
        """A function or variable. The user's own function hides a built-in one."""
        if self.fitting:
            root, *attributes = name.split(".")
            scope = {**vars(builtins), "np": np, "numpy": np}
            own = self.context.get(root) if root not in ("np", "numpy", "contr") else None
            if name not in FUNCTIONS or (callable(own) and own is not FUNCTIONS[name]):
                if root not in self.context and root not in scope:
                    raise NameError(name=name)
                start = self.context[root] if root in self.context else scope[root]
                self.objects[name] = reduce(getattr, attributes, start)
                self.memory.foreign = list(dict.fromkeys([*self.memory.foreign, name]))
        if name in FUNCTIONS and name not in self.memory.foreign:
            return FUNCTIONS[name]
        if name not in self.objects:
            raise NotAllowedError(
                f"it needs {name!r}, and a saved file holds no code. If that is your own "
                f"function, load the file with context={{{name!r}: ...}}."
            )
        self.beyond_allow_list = True
        return self.objects[name]

    def _unrestricted(self, node: ast.expr) -> Any:
        if not self.trusted:
            raise NotAllowedError("it uses methods or syntax that a saved file may not run.")
        self.beyond_allow_list = True
        if isinstance(node, ast.Attribute):
            return getattr(self.value(node.value), node.attr)
        if isinstance(node, ast.Subscript):
            return self.value(node.value)[self._unrestricted(node.slice)]
        if self.fitting:
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            self.objects.update({name: self.context[name] for name in names & set(self.context)})
        scope = {"np": np, **FUNCTIONS, **self.objects, **self.columns}
        return eval(compile(ast.Expression(node), "<formula>", "eval"), scope)
