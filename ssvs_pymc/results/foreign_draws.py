"""Draws that a user hands in, read by their labels into the layout that `Stored` reads by position.

They may have been transposed, reordered, thinned or cut on the way.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_base import rcParams
from numpy.typing import NDArray

from ssvs_pymc.common.messages import listed
from ssvs_pymc.in_pymc.own_models.reading import block_variables
from ssvs_pymc.in_pymc.steps.reporting import TERM_ORDER, order_digest, statistic_named
from ssvs_pymc.in_pymc.steps.update import inclusion_statistic
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.results.trees import to_tree

_SAMPLE_DIMS = ["chain", "draw"]


def missing_draws(names: Sequence[str]) -> ValueError:
    return ValueError(
        f"idata has no posterior draws of {listed(names)}. Sample this model, and leave out "
        "var_names or list them there."
    )


def _by_chain_and_draw[T: (xr.Dataset, xr.DataArray)](draws: T, what: str) -> T:
    if "draw" not in draws.dims:
        raise ValueError(
            f"{what} must have the dimensions 'chain' and 'draw', not {listed(draws.dims)}. If "
            "they are stacked, unstack them; to keep one draw, select it with a list."
        )
    if "chain" not in draws.dims:  # one was selected
        draws = draws.expand_dims("chain")
    for dim in _SAMPLE_DIMS:
        if not draws.sizes[dim]:
            raise ValueError(f"{what} is empty along {dim!r}. Select a range that holds draws.")
        # Labels repeat where runs were joined end to end, and those are in order already.
        if (index := draws.get_index(dim)).is_unique and not index.is_monotonic_increasing:
            draws = draws.sortby(dim)
    return draws.transpose(*_SAMPLE_DIMS, ...)


def _in_order(draws: xr.Dataset, name: str, labels: Sequence[str]) -> xr.Dataset:
    """With the last dimension of the named variable in the order of `labels`."""
    dim = draws[name].dims[-1]
    if draws[name].ndim != 3 or draws[name].dims[:2] != tuple(_SAMPLE_DIMS):
        raise ValueError(
            f"{name!r} must have one dimension besides 'chain' and 'draw', for {listed(labels)}, "
            f"but has {listed(draws[name].dims)}. Pass idata with every term."
        )
    found, expected = draws.get_index(dim), pd.Index(labels)
    if found.equals(expected):
        return draws
    if not found.isin(expected).all() or not found.is_unique:
        raise ValueError(
            f"idata holds {name!r} for {listed(found)}, but this model has {listed(expected)}. "
            "Pass the model that was sampled."
        )
    if len(absent := expected.difference(found, sort=False)):
        raise ValueError(
            f"idata lacks {name!r} for {listed(absent)}. Pass the model that was sampled, and its "
            "draws of every term."
        )
    return draws.isel({dim: found.get_indexer(expected)})


def _require_binary(values: NDArray, name: str) -> None:
    if not ((values == 0) | (values == 1)).all():
        raise ValueError(
            f"{name} must hold only 0 and 1: draws of the indicators, not probabilities."
        )


def _require_whole(draws: xr.Dataset) -> None:
    if gaps := [name for name, values in draws.items() if values.isnull().any()]:
        raise ValueError(
            f"idata has missing values in {listed(gaps)}, as from a run that was cut short or "
            "from chains of unequal length. Select the draws that every chain has."
        )


def _at_same_draws(statistics: xr.Dataset, variables: xr.Dataset) -> xr.Dataset:
    for dim in _SAMPLE_DIMS:
        found, wanted = statistics.get_index(dim), variables.get_index(dim)
        if found.equals(wanted):
            continue
        if not found.is_unique or not wanted.isin(found).all():
            raise ValueError(
                f"The sample_stats of idata are not those of its posterior: their {dim!r} is "
                f"{listed(found, 3)}, against {listed(wanted, 3)}. Select from the whole tree, as "
                "in idata.sel(draw=...), or delete idata['sample_stats']."
            )
        statistics = statistics.isel({dim: found.get_indexer(wanted)})
    return statistics


def _of_last_step(values: xr.DataArray, ndim: int) -> xr.DataArray:
    """Where two steps took the same block, PyMC stacks their statistics along a last dimension."""
    return values.isel({f"{values.name}_dim_{ndim}": -1}, drop=True, missing_dims="ignore")


def _by_term(
    estimates: xr.DataArray, gamma: xr.DataArray, terms: Sequence[str]
) -> xr.DataArray | None:
    """Inclusion estimates in the order of `terms`; None if they can't be placed."""
    dim, term = estimates.dims[-1], gamma.dims[-1]
    if dim == term:
        name = str(estimates.name)
        estimates = _in_order(estimates.to_dataset(), name, terms)[name]
        if estimates.attrs.get(TERM_ORDER) not in (None, order_digest(terms)):
            raise ValueError(
                f"idata was drawn with its terms in another order than this model's "
                f"{listed(terms)}. Pass the model that was sampled."
            )
        return estimates
    # A ZarrTrace only numbers them, in the order that gamma had before any rearranging.
    if gamma.get_index(term).tolist() != list(terms) or estimates.sizes[dim] != len(terms):
        return None
    return estimates.sortby(dim).drop_vars([dim], errors="ignore").rename({dim: term})


def _statistics(
    statistics: xr.Dataset, gamma: xr.DataArray, terms: Sequence[str], inclusion: str
) -> xr.Dataset:
    """With this package's statistics under their plain names."""
    read = {}
    if name := statistic_named(statistics, "log_posterior"):
        read["log_posterior"] = _of_last_step(statistics[name], 0)
        statistics = statistics.drop_vars(name)
    if name := statistic_named(statistics, inclusion):
        if (estimates := _by_term(_of_last_step(statistics[name], 1), gamma, terms)) is not None:
            _require_whole(estimates.to_dataset())
            read[inclusion] = estimates
        statistics = statistics.drop_dims(statistics[name].dims[2:])
    return statistics.assign(read)


def aligned_tree(
    idata: xr.DataTree, model: Any, gamma: str, beta: str, inclusion: str
) -> xr.DataTree:
    """`idata` with (chain, draw, ...) arrays in the model's order, and statistics to match.

    `gamma` and `beta` name variables of the model, and `inclusion` a sampler statistic.
    """
    if not isinstance(idata, xr.DataTree):
        raise TypeError(
            f"idata must be the whole DataTree that pm.sample returns, not {type(idata).__name__}."
        )
    drawn = idata.children.get("posterior", ())
    if absent := [name for name in (gamma, beta) if name not in drawn]:
        raise missing_draws(absent)
    given = variables = _by_chain_and_draw(idata["posterior"].to_dataset(), "The posterior")
    labels = {name: model.coords[model.named_vars_to_dims[name][0]] for name in (gamma, beta)}
    for name, expected in labels.items():
        variables = _in_order(variables, name, expected)
    variables = variables.compute()  # else a trace on disk is read again at every use
    _require_whole(variables[[gamma, beta]])
    _require_binary(variables[gamma].to_numpy(), repr(gamma))
    groups = {name: node.to_dataset() for name, node in idata.children.items()}
    groups["posterior"] = variables.assign({gamma: variables[gamma].astype(np.int8)})

    if statistics := groups.get("sample_stats"):
        statistics = _at_same_draws(_by_chain_and_draw(statistics, "The sample_stats"), variables)
        groups["sample_stats"] = _statistics(
            statistics.compute(), given[gamma], labels[gamma], inclusion
        )
    return xr.DataTree(
        idata.to_dataset(), children={name: xr.DataTree(data) for name, data in groups.items()}
    )


def _own_names(gamma: xr.DataArray) -> list[str]:
    """Its labels. Numbers stand for x0, x1, ..., and ArviZ may be set to count from 1."""
    labels = gamma.get_index(gamma.dims[-1])
    if labels.dtype.kind not in "iu":
        return [str(label) for label in labels]
    from_one = rcParams["data.index_origin"] == 1 or all(
        gamma.get_index(dim)[0] == 1 for dim in _SAMPLE_DIMS
    )
    origin = int(from_one and 0 not in labels)
    return [f"x{label - origin}" for label in labels]


def checked_gamma(gamma: Any, names: Sequence[str] | None) -> tuple[NDArray[np.int8], list[str]]:
    """Another sampler's indicators, and a name for each: those given, its own, or x0, x1, ..."""
    own = None
    if isinstance(gamma, xr.DataArray) and "draw" in gamma.dims:
        gamma = _by_chain_and_draw(gamma, "gamma")
        own = _own_names(gamma)
    values = np.asarray(gamma)
    if values.ndim != 3 or not values.size:
        raise ValueError(
            f"gamma must have the shape (chain, draw, term), not {values.shape}. "
            "For the draws of one chain, pass gamma[None]."
        )
    _require_binary(values, "gamma")
    count = values.shape[-1]
    if names is None:
        names = own or [f"x{term}" for term in range(count)]
    names = [str(name) for name in names]
    if len(names) != count or len(set(names)) != count:
        raise ValueError(
            f"names must hold {count} different names, one a term, not {listed(names)}."
        )
    if own and set(own) == set(names):
        values = values[..., pd.Index(own).get_indexer(names)]
    return values.astype(np.int8), names


def read_block(idata: xr.DataTree, model: Any, name: str | None) -> tuple[xr.DataTree, ModelSpace]:
    """One block's draws out of a whole model's."""
    gamma, beta, space = block_variables(model, name)
    statistic = inclusion_statistic(gamma)
    idata = aligned_tree(idata, model, gamma, beta, statistic)
    draws = {"gamma": idata["posterior"][gamma].to_numpy()}
    draws["beta"] = idata["posterior"][beta].to_numpy()
    if statistic in idata.children.get("sample_stats", ()):
        draws["inclusion_probability"] = idata["sample_stats"][statistic].to_numpy()
    return to_tree(draws, space.terms), space
