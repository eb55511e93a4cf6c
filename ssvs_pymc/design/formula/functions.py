"""The allow-list: all that a formula from a saved file may call."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

_CONTRASTS = ("treatment", "sum", "helmert", "diff", "poly", "SAS", "custom")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        f"{prefix}.{name}": function
        for name, function in vars(np).items()
        if (isinstance(function, np.ufunc) and function.signature is None)
        or name in ("where", "clip", "round")
        for prefix in ("np", "numpy")
    },
    **{name: vars(np)[name] for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{
        name: TRANSFORMS[name]
        for name in ("I", "bs", "cc", "cr", "cs", "poly", "center", "scale", "standardize")
    },
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in _CONTRASTS},
}

# These pass labels through; every other function takes its columns as numbers.
TAKE_LABELS = ("I", "np.where", "numpy.where")

ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.Not: np.logical_not,
}

COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: np.isin,
    ast.NotIn: lambda values, among: ~np.isin(values, among),
}
