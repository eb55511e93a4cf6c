"""Draws as the DataTree that ArviZ reads and `pm.sample` returns."""

import hashlib
import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc.arrays import Draws, Floats
from ssvs_pymc.samplers.chain import STATISTICS
from ssvs_pymc.terms import Terms

VERSION = version("ssvs_pymc")
# An attribute of the inclusion estimates, which tells rearranged draws from those of another model.
TERM_ORDER = "term_order"
_LAST_DIM = {"gamma": "term", "inclusion_probability": "term", "beta": "coef", "beta_slab": "coef"}


def to_tree(
    draws: Draws, terms: Terms | dict[str, list[str]], y: Floats | None = None
) -> xr.DataTree:
    """`terms` gives the labels of the dimensions "term" and "coef"."""
    chains, length = next(iter(draws.values())).shape[:2]
    labels = (
        terms
        if isinstance(terms, dict)
        else {"term": list(terms.names), "coef": list(terms.columns)}
    )
    coords = xr.Coordinates({"chain": np.arange(chains), "draw": np.arange(length), **labels})
    attrs = {"inference_library": "ssvs_pymc", "inference_library_version": VERSION}

    def group(names: list[str]) -> xr.Dataset:
        variables = {
            name: (
                ("chain", "draw", _LAST_DIM.get(name, f"{name}_dim_0"))[: draws[name].ndim],
                draws[name],
            )
            for name in names
        }
        unused = labels.keys() - {_LAST_DIM.get(name) for name in names}
        return xr.Dataset(variables, coords, attrs).drop_vars(unused)

    groups = {"posterior": group([name for name in draws if name not in STATISTICS])}
    if statistics := [name for name in STATISTICS if name in draws]:
        groups["sample_stats"] = group(statistics)
    if "inclusion_probability" in draws:
        estimates = groups["sample_stats"]["inclusion_probability"]
        estimates.attrs[TERM_ORDER] = order_digest(labels["term"])
    if y is not None:
        rows = {"obs": pd.RangeIndex(len(y))}  # a plain range would be spelt out
        groups["observed_data"] = xr.Dataset({"y": ("obs", y)}, rows, attrs)
    return xr.DataTree(children={name: xr.DataTree(data) for name, data in groups.items()})


def order_digest(terms: Iterable[object]) -> str:
    return hashlib.sha256(repr([str(term) for term in terms]).encode()).hexdigest()[:16]


def statistic_named(statistics: Iterable[Any], name: str) -> str | None:
    """The name that a sampler statistic is stored under. A ZarrTrace prefixes its step's number."""
    found = [own for own in statistics if re.sub(r"^sampler_\d+__", "", own) == name]
    return found[-1] if found else None
