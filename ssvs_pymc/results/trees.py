"""Draws as the DataTree that ArviZ reads and `pm.sample` returns."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc.common.arrays import Draws, Floats
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.in_pymc.steps.reporting import TERM_ORDER, order_digest
from ssvs_pymc.samplers.chain import STATISTICS

VERSION = version("ssvs_pymc")
_LAST_DIM = {"gamma": "term", "inclusion_probability": "term", "beta": "coef", "beta_slab": "coef"}


def to_tree(draws: Draws, terms: Terms, y: Floats | None = None) -> xr.DataTree:
    """Of (chain, draw, ...) arrays."""
    chains, length = next(iter(draws.values())).shape[:2]
    labels = {"term": list(terms.names), "coef": list(terms.columns)}
    coords = xr.Coordinates({"chain": np.arange(chains), "draw": np.arange(length), **labels})
    attrs = {"inference_library": "ssvs_pymc", "inference_library_version": VERSION}

    def group(names: list[str]) -> xr.Dataset:
        dims = {name: ("chain", "draw", _LAST_DIM.get(name, f"{name}_dim_0")) for name in names}
        variables = {name: (dims[name][: draws[name].ndim], draws[name]) for name in names}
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
