"""Positive amounts of variance mu**2 / alpha, behind a log link."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows, require_rows
from ssvs_pymc.data.values import as_numbers
from ssvs_pymc.kernels.densities import GAMMA, LARGEST_LOG, KernelRows
from ssvs_pymc.likelihoods.base import ALPHA, Given, GlmLikelihood

LEAST_SPREAD = 1e-6  # of y over its fitted mean; below it, rounding swamps the density


class Gamma(GlmLikelihood):
    name, response_kind = "gamma", "positive"
    parameters = (ALPHA,)
    distributions = ("gamma",)
    other_names: ClassVar = {"gamma|exponential": ""}

    def read(self, response: pd.Series, extra: Mapping[str, Floats]) -> Floats:
        y, rule = as_numbers(response), f"The response {response.name!r} must be above 0"
        remedy = "Fit the positive rows, and whether a row is positive with likelihood='logistic'."
        require_rows(y > 0, rule, y, response.index, remedy)
        return y

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        return pm.Gamma, {"alpha": given["alpha"], "beta": given["alpha"] * pm.math.exp(-linear)}

    def mean(self, linear: Floats, given: Given, rows: Rows) -> Floats:
        return np.exp(np.minimum(linear, LARGEST_LOG))

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        alpha = given["alpha"]
        return self.mean(linear, given, rows) * (special.gammaincinv(alpha, share) / alpha)

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        alpha, excess = given["alpha"], np.minimum(np.log(y) - linear, LARGEST_LOG)
        normaliser = alpha * (np.log(alpha) - 1) - special.gammaln(alpha)
        return alpha * (excess - np.expm1(excess)) + normaliser - np.log(y)

    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows:
        weight, logs = rows.weights_or_ones, np.log(y)
        return KernelRows(GAMMA, logs, weight, -weight * logs, np.array([[0.0], [weight.sum()]]))

    def link_sd(self, rows: Rows) -> float:
        return math.sqrt(np.cov(_logs_less_offset(rows), aweights=rows.weights, ddof=0))

    def null_intercept(self, own: KernelRows, offset: Floats) -> float:
        return special.logsumexp(own.y - offset, b=own.weight / own.weight.sum())

    def require_noise(self, rows: Rows, columns: Floats) -> None:
        logs = _logs_less_offset(rows)
        if np.std(logs - columns @ np.linalg.lstsq(columns, logs)[0]) < LEAST_SPREAD:
            raise ValueError(
                "The terms and any offset give the response exactly, so alpha has no posterior. "
                "Leave out those that are derived from it."
            )


def _logs_less_offset(rows: Rows) -> Floats:
    return np.log(np.asarray(rows.y)) - (0.0 if rows.offset is None else rows.offset)
