"""Checks of numeric arguments."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ssvs_pymc.common.messages import listed


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, Real) or not float(value).is_integer() or float(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def require_share(name: str, value: object, example: float) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as {example}, not {value!r}.")


def require_above(name: str, value: object, least: float = 0.0) -> None:
    if not isinstance(value, Real) or not least < float(value) < np.inf:
        bound = f"a number above {least:g}" if least else "a positive number"
        raise ValueError(f"{name} must be {bound}, not {value!r}.")


def check_numbers(name: str, given: Any, least: float = 0.0, closed: bool = False) -> None:
    """A number, a sequence or a mapping of them, or None."""
    if given is None:
        return
    values = np.asarray(list(given.values()) if isinstance(given, Mapping) else given)
    if values.dtype.kind not in "iuf" or values.ndim > 1:
        raise ValueError(f"{name} must be a number, or one number each, not {given!r}.")
    if (bad := ~(np.isfinite(values) & (values >= least if closed else values > least))).any():
        bound = f"{least:g} or more" if closed else f"above {least:g}"
        raise ValueError(
            f"{name} must be finite and {bound}, but holds {listed(values[bad].tolist())}."
        )
