"""A design's records as plain JSON. Reading builds only the records listed here."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ssvs_pymc.design.blocks import Block
from ssvs_pymc.design.expression import Expression
from ssvs_pymc.design.formula import FormulaEncoder
from ssvs_pymc.design.interpreter import Memory
from ssvs_pymc.design.matrix import MatrixEncoder
from ssvs_pymc.design.outcome import Outcome
from ssvs_pymc.design.variable import Variable
from ssvs_pymc.saved_fields import saved_values
from ssvs_pymc.terms import Terms

VERSION = 1

_RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (
        Block,
        Expression,
        FormulaEncoder,
        MatrixEncoder,
        Memory,
        Outcome,
        Terms,
        Variable,
    )
}
_SCALARS = (str, int, float, bool, type(None))


def dumps(parts: Mapping[str, Any]) -> str:
    return json.dumps({"version": VERSION, "design": _plain(dict(parts))}, separators=(",", ":"))


def loads[T](text: str, context: Mapping[str, Any], build: Callable[..., T]) -> T:
    """Build a design from its parts. Its expressions are untrusted, and may call only `context`."""
    try:
        saved = json.loads(text)
        if saved["version"] == VERSION:
            return build(**_revived(saved["design"], context))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"The saved design is damaged: {error!r}.") from error
    raise ValueError(
        f"The design was saved in format {saved['version']!r}, and this release reads format "
        f"{VERSION}. Upgrade ssvs_pymc."
    )


def _plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, np.ndarray):
        return {"array": value.tolist() if value.dtype.kind in "fiub" else _plain(value.tolist())}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _plain(list(value))}
    if isinstance(value, dict):
        return {"keys": _plain(list(value)), "values": _plain(list(value.values()))}
    if type(value) not in _RECORDS.values():
        raise TypeError(f"A {type(value).__name__} can't be saved.")
    try:
        saved = {name: _plain(own) for name, own in saved_values(value).items()}
    except TypeError:
        if not isinstance(value, Expression):
            raise
        # The user's own transform keeps objects as its state: new rows must bring its values.
        return _plain(Expression(value.name, [value.name]))
    return {"record": type(value).__name__, "fields": saved}


def _revived(value: Any, context: Mapping[str, Any]) -> Any:
    if type(value) in _SCALARS:
        return value
    match value:
        case list():
            return [_revived(item, context) for item in value]
        case {"array": cells}:
            return np.array(cells)
        case {"tuple": items}:
            return tuple(_revived(items, context))
        case {"keys": keys, "values": values}:
            return dict(zip(_revived(keys, context), _revived(values, context), strict=True))
    record = _RECORDS[value["record"]]
    arguments = {name: _revived(item, context) for name, item in value["fields"].items()}
    if record is Expression:
        arguments.update(trusted=False, objects=dict(context))
    return record(**arguments)
