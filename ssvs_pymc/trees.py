"""Draws as the DataTree that ArviZ reads and `pm.sample` returns."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ssvs_pymc.arrays import Floats
from ssvs_pymc.chain import Draws
from ssvs_pymc.messages import listed
from ssvs_pymc.terms import Terms

VERSION = version("ssvs_pymc")
STATISTICS = ("inclusion_probability", "log_posterior")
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
            name: (("chain", "draw", _LAST_DIM.get(name))[: draws[name].ndim], draws[name])
            for name in names
        }
        unused = labels.keys() - {_LAST_DIM.get(name) for name in names}
        return xr.Dataset(variables, coords, attrs).drop_vars(unused)

    groups = {"posterior": group([name for name in draws if name not in STATISTICS])}
    if statistics := [name for name in STATISTICS if name in draws]:
        groups["sample_stats"] = group(statistics)
    if y is not None:
        rows = {"obs": pd.RangeIndex(len(y))}  # a plain range would be spelt out
        groups["observed_data"] = xr.Dataset({"y": ("obs", y)}, rows, attrs)
    return xr.DataTree(children={name: xr.DataTree(data) for name, data in groups.items()})


def checked_gamma(gamma: Any, names: Sequence[str] | None) -> tuple[NDArray[np.int8], list[str]]:
    """Another sampler's indicators, and a name for each: those given, its own, or x0, x1, ..."""
    if isinstance(gamma, xr.DataArray) and gamma.ndim == 3 and {"chain", "draw"} < set(gamma.dims):
        gamma = gamma.transpose("chain", "draw", ...)
        labels = gamma[gamma.dims[-1]].to_numpy()
        names = labels.tolist() if names is None and labels.dtype.kind in "OUT" else names
    values = np.asarray(gamma)
    if values.ndim != 3 or not values.size:
        raise ValueError(
            f"gamma must have the shape (chain, draw, term), not {values.shape}. "
            "For the draws of one chain, pass gamma[None]."
        )
    if not ((values == 0) | (values == 1)).all():
        raise ValueError(
            "gamma must hold only 0 and 1: draws of the indicators, not probabilities."
        )
    count = values.shape[-1]
    names = [f"x{term}" for term in range(count)] if names is None else [str(n) for n in names]
    if len(names) != count or len(set(names)) != count:
        raise ValueError(
            f"names must hold {count} different names, one a term, not {listed(names)}."
        )
    return values.astype(np.int8), names


def require_same_labels(idata: xr.DataTree, model: Any, names: list[str]) -> None:
    """Draws are read by position, so those of another model would take the wrong names."""
    for name in names:
        if name not in idata.children.get("posterior", ()):
            raise ValueError(f"idata has no posterior draws of {name!r}. Sample this model.")
        draws, (dim,) = idata["posterior"][name], model.named_vars_to_dims[name]
        found, expected = draws[str(draws.dims[-1])].to_numpy().tolist(), list(model.coords[dim])
        if found != expected:
            raise ValueError(
                f"idata holds {name!r} for {listed(found)}, but this model has {listed(expected)}. "
                "Pass the model that was sampled."
            )
