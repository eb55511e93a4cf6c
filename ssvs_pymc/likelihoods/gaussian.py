"""Normal noise around the linear predictor."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.values import as_numbers, holds_labels
from ssvs_pymc.likelihoods.base import SIGMA, Given, Likelihood


class LocationScale(Likelihood):
    response_kind = "real"
    mean_is_linear = True

    def read(self, response: pd.Series, extra: Mapping[str, Floats]) -> Floats:
        if holds_labels(response) and response.nunique() == 2:
            return as_numbers(response, " For two labels, use likelihood='logistic'.")
        return as_numbers(response)

    def mean(self, linear: Floats, given: Given, rows: Rows) -> Floats:
        return linear

    def spread(self, given: Given, rows: Rows, by_draw: bool = True) -> Any:
        if rows.weights is None:
            return given["sigma"]
        return given["sigma"] / np.sqrt(rows.weights[:, None] if by_draw else rows.weights)


class Gaussian(LocationScale):
    name = "gaussian"
    parameters = (SIGMA,)
    other_names: ClassVar = {
        "normal|linear|identity|ols|lm": "",
        "lognormal|inversegaussian": " on the log of the response: np.log(y) ~ ...",
    }

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        return pm.Normal, {"mu": linear, "sigma": self.spread(given, rows, by_draw=False)}

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        return linear + self.spread(given, rows) * special.ndtri(share)

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        spread = self.spread(given, rows)
        return -0.5 * ((y - linear) / spread) ** 2 - np.log(spread * math.sqrt(2 * math.pi))


GAUSSIAN = Gaussian()
