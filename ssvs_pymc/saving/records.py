"""Designs, terms and model spaces as plain JSON. Reading builds only the records in `fields`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import Scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.design.design import Design
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.outcome import Outcome
from ssvs_pymc.likelihoods.base import Likelihood
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.saving.fields import SPACE_MASKS, record_name, revived, saved_values

DESIGN_VERSION = 1
_SCALARS = (str, int, float, bool, type(None))


def design_to_json(design: Design) -> str:
    """Everything but the fitted rows and the user's own functions."""
    saved = {"version": DESIGN_VERSION, "design": _plain(saved_values(design))}
    return json.dumps(saved, separators=(",", ":"))


def design_from_json(
    text: str,
    data: Rows | Scatter,
    likelihood: Likelihood,
    context: Mapping[str, Any] | None = None,
) -> Design:
    """Its expressions are untrusted: beyond the allow-list they may call only `context`."""
    try:
        saved = json.loads(text)
        if saved["version"] == DESIGN_VERSION:
            parts = _revived(saved["design"], context or {})
            name, labels, sources = (parts["outcome"][key] for key in ("name", "labels", "sources"))
            outcome = Outcome(name, replace(likelihood, labels=labels), sources)
            return revived("Design", parts, fitted=data, outcome=outcome)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"The saved design is damaged: {error!r}.") from error
    raise ValueError(
        f"The design was saved in format {saved['version']!r}, and this release reads format "
        f"{DESIGN_VERSION}. Upgrade ssvs_pymc."
    )


def space_to_json(space: ModelSpace) -> dict[str, str]:
    """The texts "terms" and "space"."""
    saved = {name: np.flatnonzero(getattr(space, name)).tolist() for name in SPACE_MASKS} | {
        "log_odds": space.log_odds.tolist(),
        "log_size": [None if weight == -np.inf else weight for weight in space.log_size.tolist()],
        "heredity": space.heredity,
        "parents": space.parents,
    }
    terms = json.dumps(saved_values(space.terms), default=np.ndarray.tolist)
    return {"terms": terms, "space": json.dumps(saved)}


def space_from_json(texts: Mapping[Any, str]) -> ModelSpace:
    names, columns, term_of_column, parents = json.loads(texts["terms"]).values()
    saved = json.loads(texts["space"])
    return ModelSpace(
        Terms(tuple(names), tuple(columns), np.array(term_of_column), tuple(map(tuple, parents))),
        **{name: np.isin(np.arange(len(names)), saved[name]) for name in SPACE_MASKS},
        log_odds=np.array(saved["log_odds"], dtype=float),
        log_size=np.array([-np.inf if weight is None else weight for weight in saved["log_size"]]),
        heredity=saved["heredity"],
        parents=tuple(map(tuple, saved["parents"])),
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
    try:
        saved = {name: _plain(own) for name, own in saved_values(value).items()}
    except TypeError:
        if not isinstance(value, Expression):
            raise
        # The user's own transform keeps objects as its state: new rows must bring its values.
        return _plain(Expression(value.name, [value.name]))
    return {"record": record_name(value), "fields": saved}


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
    values = {name: _revived(item, context) for name, item in value["fields"].items()}
    if value["record"] == "Outcome":  # its likelihood is saved apart
        return values
    if value["record"] == "Expression":
        return revived("Expression", values, trusted=False, objects=dict(context))
    return revived(value["record"], values)
