"""What every kind of fit offers."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc.results.prediction import new_rows, predictor_of, problem_of
from ssvs_pymc.results.report import headed
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.summary import coefficient_table, inclusion_column
from ssvs_pymc.saving.file import write_result


class BaseFit(Result):
    @property
    def regression(self) -> Any:
        """The `Regression` that was fitted; None for a fit made from draws alone."""
        return self.problem

    @property
    def pip(self) -> pd.Series:
        """The posterior inclusion probability of each term. A horseshoe has none."""
        return inclusion_column(self, "pip")

    @property
    def pip_mcse(self) -> pd.Series:
        """The Monte Carlo error of `pip`."""
        return inclusion_column(self, "pip_mcse")

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """One row a coefficient, averaged over models.

        Returns
        -------
        DataFrame with the coefficient's `term`; that term's `pip`, `pip_mcse` and log inclusion
        Bayes factor `log_bf`; and the coefficient's `mean`, `sd`, equal-tailed interval `lower` to
        `upper`, `ess` and `r_hat`. If any `log_bf` is only a bound, the column `log_bf_kind` says
        which; `inclusion_bayes_factors` takes the time to find their values.
        """
        return headed(coefficient_table(self, ci_prob), self.success)

    def predict(
        self,
        new: Any,
        *,
        model: str | Iterable[str] = "average",
        interval: str | None = "observation",
        ci_prob: float = 0.95,
        **given: Any,
    ) -> pd.DataFrame:
        """Predict the response, as the formula transforms it, for new rows.

        Parameters
        ----------
        new : a data frame or array, or one row as a Series, dict or 1-D array.
        model : "average" over all models, the "median" model, the "best" one, or a list of terms.
        interval : for a new "observation", for the "mean", or None, which is much faster.
        ci_prob : the probability of the equal-tailed interval.
        **given : `weights`, `offset` or `trials`, where `new` does not hold them. After a weighted
            Gaussian or Student-t fit, a new observation needs its weight; a mean does not.

        Returns
        -------
        DataFrame on the index of `new`, with `mean`, `lower` and `upper`. For a response of two
        labels, the heading of the columns names the success.
        """
        rows = new_rows(self, new, given, interval)
        return headed(predictor_of(self, model).table(rows, interval, ci_prob), self.success)

    def predict_draws(
        self,
        new: Any,
        *,
        model: str | Iterable[str] = "average",
        kind: str = "observation",
        random_seed: int | np.random.Generator | None = None,
        **given: Any,
    ) -> xr.DataArray:
        """(chain, draw, obs) draws of a new "observation", or of the "mean". See `predict`."""
        rows = new_rows(self, new, given, kind)
        draws = predictor_of(self, model).sample(rows, kind, np.random.default_rng(random_seed))
        return draws if self.success is None else draws.assign_attrs(success=self.success)

    def log_predictive_density(
        self, new: Any, y: Any = None, *, model: str | Iterable[str] = "average", **given: Any
    ) -> pd.Series:
        """Of each new row's response, which is in `new` or given as `y`. See `predict`."""
        rows = new_rows(self, new, given, "log density", response=True, y=y)
        return predictor_of(self, model).log_density(rows)

    def loo(self) -> Any:
        """Leave-one-out predictive accuracy: ``az.compare({"a": a.loo(), "b": b.loo()})``."""
        design = problem_of(self).design
        return predictor_of(self).loo(design.rows, design.frequencies)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `ssvs.load` and ArviZ open. It holds the fitted rows too."""
        write_result(self, path)
