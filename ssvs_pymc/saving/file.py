"""A fit as one netCDF file. docs/saving.md describes the format.

The file holds numbers and JSON, and nothing that is read from it is ever run.
"""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ssvs_pymc.common.messages import DataWarning, listed, warn
from ssvs_pymc.common.workers import core_count
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.likelihoods.base import Likelihood
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.trees import VERSION
from ssvs_pymc.saving import netcdf
from ssvs_pymc.saving.fields import record_name, revived, saved_values
from ssvs_pymc.saving.records import (
    design_from_json,
    design_to_json,
    space_from_json,
    space_to_json,
)

# A file has the oldest format that can hold it.
FIT_FORMAT = 1
SHRINKAGE_FORMAT = 2
MAX_RATE_FORMAT = 3
GROUP = "ssvs_pymc"
_SPARSE_PARTS = ("data", "indices", "indptr")


def _plain_number(value: Any) -> int | float:
    return int(value) if isinstance(value, np.integer) else float(value)


def _variables(prefix: str, arrays: Mapping[str, Any]) -> dict[str, xr.Variable]:
    return {
        f"{prefix}_{name}": xr.Variable(
            [f"{prefix}_{name}_{axis}" for axis in range(np.ndim(values))], values
        )
        for name, values in arrays.items()
        if values is not None
    }


def _arrays(prefix: str, saved: xr.DataTree) -> dict[str, Any]:
    return {
        str(name).removeprefix(f"{prefix}_"): values.to_numpy()[()]
        for name, values in saved.data_vars.items()
        if str(name).startswith(f"{prefix}_")
    }


def _row_arrays(rows: Rows) -> dict[str, Any]:
    arrays = saved_values(rows) | dict(rows.extra)
    if sparse.issparse(rows.X):
        arrays |= {"X": None} | {part: getattr(rows.X, part) for part in _SPARSE_PARTS}
    else:
        # Rounding follows the layout, and simulated evidences follow the rounding.
        arrays["by_column"] = np.int8(rows.X.strides[0] < rows.X.strides[1])
    return arrays


def _rows(arrays: dict[str, Any], columns: int, likelihood: Likelihood) -> Rows:
    count = len(arrays["y"])
    if "X" not in arrays:
        arrays["X"] = sparse.csc_array(tuple(arrays[p] for p in _SPARSE_PARTS), (count, columns))
        arrays["X"].check_format()
    elif arrays.get("by_column"):
        arrays["X"] = np.asfortranarray(arrays["X"])
    extra = {name: arrays[name] for name in likelihood.columns if name in arrays}
    arrays = {"weights": None, "offset": None} | arrays
    return revived("Rows", arrays, index=pd.RangeIndex(count), extra=extra)


def _own_group(result: Result) -> xr.Dataset:
    """All that `idata` lacks."""
    problem, exact = result.problem, result.exact
    variables: dict[str, xr.Variable] = {}
    attrs = space_to_json(result.space)
    if problem is not None:
        settled, model_prior = problem.posterior.prior, problem.model_prior
        settings = {
            "likelihood": problem.likelihood,
            "heredity": problem.heredity,
            "prior": repr(problem.prior),
            "prior_kind": record_name(settled),
            "model_prior": saved_values(model_prior),
            "model_prior_kind": record_name(model_prior),
            "model_prior_is_default": problem.model_prior_is_default,
        }
        attrs |= {
            "design": design_to_json(problem.design),
            "settings": json.dumps(settings, default=_plain_number),
        }
        variables |= _variables("prior", saved_values(settled))
        if problem.design.has_rows:
            variables |= _variables("rows", _row_arrays(problem.design.rows))
        else:
            variables |= _variables("scatter", saved_values(problem.design.scatter))
    if exact is not None:
        variables |= _variables("exact", saved_values(exact))
    if not result.has_models:
        attrs["kind"] = "shrinkage"
    return xr.Dataset(variables, attrs=attrs)


def _format(result: Result) -> int:
    if result.problem is not None and result.problem.model_prior.limits_rate:
        return MAX_RATE_FORMAT
    return FIT_FORMAT if result.has_models else SHRINKAGE_FORMAT


def write_result(result: Result, path: str | os.PathLike[str]) -> None:
    tree, number = result.idata.copy(), _format(result)
    tree[GROUP] = xr.DataTree(_own_group(result))
    tree.attrs = tree.attrs | {"ssvs_pymc_format": number, "ssvs_pymc_version": VERSION}
    netcdf.write(tree, path)


def _problem(saved: xr.DataTree, space: ModelSpace, context: Any, kind: type[Problem]) -> Problem:
    settings = json.loads(saved.attrs["settings"])
    likelihood = likelihood_named(settings["likelihood"])
    rows, scatter = _arrays("rows", saved), _arrays("scatter", saved)
    data = (
        revived("Scatter", scatter)
        if scatter
        else _rows(rows, len(space.terms.columns), likelihood)
    )
    settled = revived(settings["prior_kind"], _arrays("prior", saved))
    return kind.restored(
        design_from_json(saved.attrs["design"], data, likelihood, context),
        space,
        settled,
        heredity=settings["heredity"],
        prior=settings["prior"],
        model_prior=revived(settings["model_prior_kind"], settings["model_prior"]),
        model_prior_is_default=settings.get("model_prior_is_default", False),
    )


def _warn_if_overlap_was_barred(problem: Problem) -> None:
    reduction = problem.reduction
    if not isinstance(problem.posterior.prior, ZellnerSlab) or reduction.is_wide:
        return
    if len(terms := np.unique(reduction.term_of_column[reduction.overlapping])):
        warn(
            f"The columns of {listed(reduction.terms.names[term] for term in terms)} overlap, and "
            "version 0.1.0, which made this fit, gave no weight to a model that holds such an "
            "overlap. Its draws are as saved, but evidences count those models, so the two can "
            "disagree. Fit again with fit.regression.sample().",
            DataWarning,
        )


class Kinds(NamedTuple):
    """The classes that a file is read into."""

    problem: type[Problem]
    with_models: type[Result]
    without_models: type[Result]


def _result(tree: xr.DataTree, context: Any, kinds: Kinds) -> Result:
    saved = tree.children[GROUP]
    space, idata = space_from_json(saved.attrs), tree.drop_nodes(GROUP)
    if "settings" not in saved.attrs:
        return kinds.with_models(idata, space)
    problem, exact = _problem(saved, space, context, kinds.problem), None
    if tree.attrs.get("ssvs_pymc_version") == "0.1.0":
        _warn_if_overlap_was_barred(problem)
    if sums := _arrays("exact", saved):
        exact = revived("Exact", sums, posterior=problem.posterior, cores=core_count(None))
    kind = kinds.without_models if saved.attrs.get("kind") == "shrinkage" else kinds.with_models
    return kind(idata, space, problem, exact)


def read_result(path: str | os.PathLike[str], context: Any, kinds: Kinds) -> Any:
    tree = netcdf.read(path)
    found = tree.attrs.get("ssvs_pymc_format")
    if found is None:
        raise ValueError(f"{str(path)!r} was not written by Fit.save. Try arviz.from_netcdf.")
    if np.ndim(found) or found not in (FIT_FORMAT, SHRINKAGE_FORMAT, MAX_RATE_FORMAT):
        raise ValueError(
            f"{str(path)!r} has format {found}, and this release reads formats up to "
            f"{MAX_RATE_FORMAT}. Upgrade ssvs_pymc."
        )
    try:
        return _result(tree, context, kinds)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"The fit in {str(path)!r} is damaged: {error!r}.") from error
