"""The methods of a fit that predict."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc.design import Rows
from ssvs_pymc.prediction import Predictor

if TYPE_CHECKING:
    from ssvs_pymc.regression import Regression


class Predicting(ABC):
    @abstractmethod
    def _fitted(self) -> "Regression": ...

    @abstractmethod
    def _predictor(self, model: str | Iterable[str] = "average") -> Predictor: ...

    def _rows(self, new: Any, given: dict[str, Any], **response: Any) -> Rows:
        for name in given.keys() - {"weights", "offset", "trials"}:
            raise TypeError(f"Prediction has no argument named {name!r}. See help(fit.predict).")
        return self._fitted().design.encode(new, **given, **response)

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
        **given : `weights`, `offset` or `trials`, where `new` does not hold them.

        Returns
        -------
        DataFrame on the index of `new`, with `mean`, `lower` and `upper`.
        """
        rows = self._rows(new, given)
        return self._predictor(model).table(rows, interval, ci_prob)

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
        rows = self._rows(new, given)
        return self._predictor(model).sample(rows, kind, np.random.default_rng(random_seed))

    def log_predictive_density(
        self, new: Any, y: Any = None, *, model: str | Iterable[str] = "average", **given: Any
    ) -> pd.Series:
        """Of each new row's response, which is in `new` or given as `y`. See `predict`."""
        rows = self._rows(new, given, response=True, y=y)
        return self._predictor(model).log_density(rows)

    def loo(self) -> Any:
        """Leave-one-out predictive accuracy: ``az.compare({"a": a.loo(), "b": b.loo()})``."""
        return self._predictor().loo(self._fitted().design.rows)
