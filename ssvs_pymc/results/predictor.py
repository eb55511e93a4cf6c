"""Predictions for rows, old or new, a block of rows at a time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import issparse
from scipy.special import logsumexp

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import BLOCK_CELLS, Draws, Floats, Ints, spans
from ssvs_pymc.common.messages import unknown_name, warn
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.likelihoods.base import Likelihood
from ssvs_pymc.results.summary import tails

MOST_LEFT_OUT = 5 * 10**7  # observations that a table of frequencies may stand for in LOO
KINDS = ("observation", "mean")


def _row_of_each_observation(count: int, frequencies: Floats | None) -> Ints:
    if frequencies is None:
        return np.arange(count)
    if frequencies.sum() > MOST_LEFT_OUT:
        raise ValueError(
            f"The weights stand for {frequencies.sum():,.0f} observations, and LOO lists at most "
            f"{MOST_LEFT_OUT:,}. Among so many, leaving one out changes next to nothing: compare "
            "log_predictive_density(data).sum() on the fitted rows."
        )
    return np.repeat(np.arange(count), frequencies.astype(np.int64))


def predicting_names(likelihood: Likelihood) -> list[str]:
    """The variables that prediction needs besides beta."""
    return ["intercept", *(parameter.name for parameter in likelihood.parameters)]


def _check_kind(name: str, kind: str) -> None:
    if kind not in KINDS:
        raise unknown_name(name, kind, KINDS)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A likelihood, a dense or sparse (draw, column) beta, and (chain, draw) draws of the rest."""

    likelihood: Likelihood
    beta: Any
    draws: Draws

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.draws["intercept"].shape

    @cached_property
    def _parameters(self) -> dict[str, Floats]:
        parameters = self.likelihood.parameters
        return {own.name: self.draws[own.name].reshape(-1, *own.shape) for own in parameters}

    def _linear(self, rows: Rows, averaged: bool = False) -> Iterator[tuple[Floats, Rows]]:
        """Blocks of the (row, draw) linear predictor, each with its rows."""
        intercept = self.draws["intercept"].ravel()
        beta = self.beta
        used: Any = slice(None)
        if issparse(beta):
            used = np.unique(beta.indices)
            beta = beta[:, used].toarray()
        if averaged:
            intercept, beta = intercept.mean(keepdims=True), beta.mean(axis=0, keepdims=True)
        for span in spans(max(len(rows.index), 1), max(BLOCK_CELLS // max(beta.shape), 128)):
            part = rows.part(span)
            linear = (part.X if isinstance(used, slice) else part.X[:, used]) @ beta.T
            linear += intercept if part.offset is None else intercept + part.offset[:, None]
            yield linear, part

    def table(self, rows: Rows, interval: str | None, ci_prob: float) -> pd.DataFrame:
        likelihood, count = self.likelihood, self.draws["intercept"].size
        if interval is None:
            blocks = self._linear(rows, averaged=likelihood.mean_is_linear)
            means = [
                likelihood.mean(linear, self._parameters, part).mean(axis=1)
                for linear, part in blocks
            ]
            return pd.DataFrame({"mean": np.concatenate(means)}, rows.index)
        _check_kind("interval", interval)
        cut = int(tails(ci_prob)[0] * count)
        # Every row meets the same evenly spread noise, so no row's interval depends on the others.
        shares = (np.random.default_rng(0).permutation(count) + 0.5) / count
        table = []
        for linear, part in self._linear(rows):
            values = likelihood.mean(linear, self._parameters, part)
            mean = values.mean(axis=1)
            if interval == "observation":
                values = likelihood.quantile(shares, linear, self._parameters, part)
            values.sort(axis=1)
            table.append(np.column_stack([mean, values[:, cut], values[:, -1 - cut]]))
        return pd.DataFrame(np.concatenate(table), rows.index, ["mean", "lower", "upper"])

    def sample(self, rows: Rows, kind: str, rng: np.random.Generator) -> xr.DataArray:
        _check_kind("kind", kind)
        blocks = [
            self.likelihood.mean(linear, self._parameters, part)
            if kind == "mean"
            else self.likelihood.quantile(rng.random(linear.shape), linear, self._parameters, part)
            for linear, part in self._linear(rows)
        ]
        labels = {"obs": rows.index.to_flat_index().to_numpy()}
        return self._by_draw(np.concatenate(blocks)).assign_coords(labels).rename(kind)

    def _by_draw(self, values: Floats) -> xr.DataArray:
        by_row = xr.DataArray(
            values.reshape(len(values), *self._shape), dims=("obs", "chain", "draw")
        )
        return by_row.transpose("chain", "draw", "obs")

    def _log_densities(self, rows: Rows) -> Iterator[Floats]:
        for linear, part in self._linear(rows):
            yield self.likelihood.weighted_log_density(linear, self._parameters, part)

    def log_density(self, rows: Rows) -> pd.Series:
        sums = np.concatenate([logsumexp(block, axis=1) for block in self._log_densities(rows)])
        values = sums - np.log(self.draws["intercept"].size)
        return pd.Series(values, rows.index, name="log_predictive_density")

    def loo(self, rows: Rows, frequencies: Floats | None = None) -> object:
        """ArviZ's PSIS-LOO, block by block, so that no rows-by-draws array is ever whole.

        With `frequencies`, one observation is left out at a time, and each gets its own entry.
        """
        from arviz_stats import loo

        row_of = _row_of_each_observation(len(rows.index), frequencies)
        if frequencies is not None:
            rows = replace(rows, weights=None)
        scalars = np.dstack([self.draws[name] for name in predicting_names(self.likelihood)])
        efficiency = np.nanmean(np.append(monte_carlo.ess(scalars) / scalars[..., 0].size, 1.0))
        results, fitted = [], []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # one warning for all blocks follows
            for block in self._log_densities(rows):
                tree = xr.DataTree.from_dict(
                    {"log_likelihood": self._by_draw(block).to_dataset(name="y")}
                )
                results.append(
                    replace(loo(tree, pointwise=True, reff=efficiency), log_weights=None)
                )
                fitted.append(logsumexp(block, axis=1) - np.log(block.shape[1]))
        pointwise = {
            name: xr.concat([own[name] for own in results], "obs")
            .isel(obs=row_of)
            .assign_coords(obs=range(len(row_of)))
            for name in ("elpd_i", "pareto_k", "p_loo_i")
            if results[0][name] is not None
        }
        elpd, good_k = pointwise["elpd_i"].to_numpy(), results[0].good_k
        if doubtful := int((pointwise["pareto_k"] > good_k).sum()):
            warn(
                f"{doubtful:,} of {len(elpd):,} rows have a Pareto k above {good_k:.2f}: they sway "
                "the fit so much that LOO is probably too optimistic about them.",
                UserWarning,
            )
        return replace(
            results[0],
            elpd=float(elpd.sum()),
            se=float(np.sqrt(len(elpd) * elpd.var(ddof=1))),
            p=float((np.concatenate(fitted)[row_of] - elpd).sum()),
            n_data_points=len(elpd),
            warning=bool(doubtful),
            **pointwise,
        )
