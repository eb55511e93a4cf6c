"""How `pm.sample` reports on the indicators that `BinaryGibbs` drew.

PyMC gives a step no way to name the dimensions of a statistic, nor to say that a variable may
rightly be constant. So the first `BinaryGibbs` wraps the two functions concerned. For draws that no
such step made, they do exactly what they did.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import DataTreeConverter
from pymc.sampling import mcmc

# An attribute of the inclusion estimates, which tells rearranged draws from those of another model.
TERM_ORDER = "term_order"
# For each model with a BinaryGibbs step, `Update.indicators`.
_INDICATORS: WeakKeyDictionary[pm.Model, dict[str, str]] = WeakKeyDictionary()


def report_indicators(model: pm.Model, indicators: dict[str, str]) -> None:
    _wrap_pymc()
    _INDICATORS.setdefault(model, {}).update(indicators)


@cache
def _wrap_pymc() -> None:
    DataTreeConverter.sample_stats_to_xarray = _labelling(DataTreeConverter.sample_stats_to_xarray)
    mcmc.run_convergence_checks = _checking_apart(mcmc.run_convergence_checks)


def _labelled(group: xr.Dataset, converter: DataTreeConverter) -> xr.Dataset:
    for statistic, variable in _INDICATORS[converter.model].items():
        if statistic not in group:
            continue
        dims = converter.dims.get(variable, ())
        for numbered, dim in zip(group[statistic].dims[2:], dims, strict=False):
            if dim is None:
                continue
            values = group[statistic].drop_vars([numbered]).rename({numbered: dim})
            if dim in converter.coords:
                values = values.assign_coords({dim: converter.coords[dim]})
                values = values.assign_attrs({TERM_ORDER: order_digest(converter.coords[dim])})
            group = group.drop_dims([numbered]).assign({statistic: values})
    return group


def _labelling(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Give each statistic of inclusion probabilities the dimensions of its indicators."""

    @wraps(convert)
    def wrapper(converter: DataTreeConverter) -> Any:
        groups = convert(converter)
        if not groups or converter.model not in _INDICATORS:
            return groups
        return {name: _labelled(group, converter) for name, group in groups.items()}

    return wrapper


def _checking_apart(check: Callable[..., Any]) -> Callable[..., Any]:
    """Check each variable of indicators on its own.

    One that never changes has an R-hat of 0 / 0. That is no problem, but NumPy warns of it, and in
    PyMC's maximum the NaN can hide the R-hat of every other variable.
    """

    @wraps(check)
    def wrapper(idata: xr.DataTree, model: pm.Model) -> Any:
        drawn = idata.children.get("posterior", ())
        statistics = idata.children.get("sample_stats", ())
        indicators = [
            variable
            for statistic, variable in _INDICATORS.get(model, {}).items()
            if variable in drawn and statistic_named(statistics, statistic)
        ]
        if not indicators:
            return check(idata, model)

        def check_only(names: Collection[str]) -> Any:
            part = idata.copy()
            part["posterior"] = idata["posterior"].to_dataset()[list(names)]
            return check(part, model)

        others = [
            rv.name for rv in model.free_RVs if rv.name in drawn and rv.name not in indicators
        ]
        found = check_only(others) if others else []
        # Chains that are stuck at different values divide by 0, and get PyMC's own warning.
        with np.errstate(invalid="ignore", divide="ignore"):
            found += [warning for name in indicators for warning in check_only([name])]
        return list({warning.message: warning for warning in found}.values())

    return wrapper


def order_digest(terms: Iterable[object]) -> str:
    return hashlib.sha256(repr([str(term) for term in terms]).encode()).hexdigest()[:16]


def statistic_named(statistics: Iterable[Any], name: str) -> str | None:
    """The name that a sampler statistic is stored under. A ZarrTrace prefixes its step's number."""
    found = [own for own in statistics if re.sub(r"^sampler_\d+__", "", own) == name]
    return found[-1] if found else None
