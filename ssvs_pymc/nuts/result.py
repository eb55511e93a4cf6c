"""Draws under a prior that shrinks coefficients and has no models to choose between."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from ssvs_pymc import monte_carlo
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.predicting import Predicting
from ssvs_pymc.prediction import Predictor
from ssvs_pymc.report import MOST_TERMS, headed, success_notes
from ssvs_pymc.summary import moments

if TYPE_CHECKING:
    from ssvs_pymc.regression import Regression


class ShrinkageFit(Predicting):
    """The result of `Regression.sample_nuts` under a horseshoe or the relaxed prior.

    `predict`, `predict_draws`, `log_predictive_density` and `loo` are those of `Fit`.

    Attributes
    ----------
    idata : the draws as an `xarray.DataTree`, with the statistics of NUTS.
    regression : what was fitted.
    """

    def __init__(self, idata: xr.DataTree, regression: "Regression") -> None:
        self.idata, self.regression = idata, regression

    @property
    def _variant(self) -> str:
        return self.idata["posterior"].attrs["method"]

    def _inclusion(self) -> pd.DataFrame:
        if "gamma" not in self.idata["posterior"]:
            raise AttributeError(
                f"The {self._variant} prior has no gamma, so no inclusion probabilities. "
                "summary() has the coefficients, and Regression.sample() selects terms."
            )
        above = (self.idata["posterior"]["gamma"].to_numpy() > 0.5).astype(np.int8)
        table = {"pip": above.mean(axis=(0, 1)), "pip_mcse": monte_carlo.mcse(above)}
        return pd.DataFrame(table, pd.Index(self.regression.terms, name="term"))

    @property
    def pip(self) -> pd.Series:
        """The probability that a relaxed gamma is above 0.5. A horseshoe has none."""
        return self._inclusion()["pip"]

    @property
    def pip_mcse(self) -> pd.Series:
        """The Monte Carlo error of `pip`."""
        return self._inclusion()["pip_mcse"]

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """As `Fit.summary`, without `log_bf`, and with `pip` only where there is a gamma."""
        terms, beta = self.regression.design.terms, self.idata["posterior"]["beta"].to_numpy()
        names = np.array(terms.names, dtype=object)[terms.term_of_column]
        table = pd.DataFrame({"term": names}, pd.Index(terms.columns, name="coef"))
        if "gamma" in self.idata["posterior"]:
            table = table.join(self._inclusion(), on="term")
        mixing = {"ess": monte_carlo.ess(beta), "r_hat": monte_carlo.r_hat(beta)}
        return headed(table.assign(**moments(beta, ci_prob), **mixing), self.regression)

    def _fitted(self) -> "Regression":
        return self.regression

    def _predictor(self, model: str | Iterable[str] = "average") -> Predictor:
        if not isinstance(model, str) or model != "average":
            raise ValueError(f"The {self._variant} prior has no models to choose. Leave model out.")
        draws = {str(name): own.to_numpy() for name, own in self.idata["posterior"].dataset.items()}
        beta = draws["beta"].reshape(draws["intercept"].size, -1)
        return Predictor(likelihood_named(self.regression.likelihood), beta, draws)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As `Fit.save`. `ssvs.load` gives back a `ShrinkageFit`."""
        from ssvs_pymc.storage import save

        save(self, path)

    def __repr__(self) -> str:
        chains, draws = self.idata["posterior"]["intercept"].shape
        table = self.summary().drop(columns=["term", "ess", "r_hat"])
        text = table.to_string(max_rows=MOST_TERMS, float_format="{:.3g}".format, index_names=False)
        headline = f"Fit under the {self._variant} prior ({chains} chains of {draws:,} draws)"
        return "\n".join([headline, text, *success_notes(self.regression)])
