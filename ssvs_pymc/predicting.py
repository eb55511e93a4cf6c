"""The methods of a fit that predict."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc.design import Rows
from ssvs_pymc.design.design import Weighting
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.prediction import Predictor
from ssvs_pymc.report import headed, success

if TYPE_CHECKING:
    from ssvs_pymc.regression import Regression


class Predicting(ABC):
    @abstractmethod
    def _fitted(self) -> "Regression": ...

    @abstractmethod
    def _predictor(self, model: str | Iterable[str] = "average") -> Predictor: ...

    def _weighting(self, kind: str | None) -> Weighting:
        """Precisions shape an observation's noise. Counts of rows only multiply a log density."""
        if likelihood_named(self._fitted().likelihood).weights_are_precisions:
            return "required" if kind in ("observation", "log density") else "ignored"
        return "optional" if kind == "log density" else "ignored"

    def _rows(self, new: Any, given: dict[str, Any], kind: str | None, **response: Any) -> Rows:
        for name in given.keys() - {"weights", "offset", "trials"}:
            raise TypeError(f"Prediction has no argument named {name!r}. See help(fit.predict).")
        return self._fitted().design.encode(
            new, **given, **response, weighting=self._weighting(kind)
        )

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
        rows = self._rows(new, given, interval)
        return headed(self._predictor(model).table(rows, interval, ci_prob), self._fitted())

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
        rows = self._rows(new, given, kind)
        draws = self._predictor(model).sample(rows, kind, np.random.default_rng(random_seed))
        event = success(self._fitted())
        return draws if event is None else draws.assign_attrs(success=event)

    def log_predictive_density(
        self, new: Any, y: Any = None, *, model: str | Iterable[str] = "average", **given: Any
    ) -> pd.Series:
        """Of each new row's response, which is in `new` or given as `y`. See `predict`."""
        rows = self._rows(new, given, "log density", response=True, y=y)
        return self._predictor(model).log_density(rows)

    def loo(self) -> Any:
        """Leave-one-out predictive accuracy: ``az.compare({"a": a.loo(), "b": b.loo()})``."""
        design = self._fitted().design
        return self._predictor().loo(design.rows, design.frequencies)
