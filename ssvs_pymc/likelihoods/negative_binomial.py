"""Counts of variance mu + mu**2 / alpha."""

import math
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.kernels.densities import NEGATIVE_BINOMIAL, KernelRows
from ssvs_pymc.likelihoods.base import ALPHA, Given
from ssvs_pymc.likelihoods.counts import Counts, count_quantile


class NegativeBinomial(Counts):
    name = "negative_binomial"
    parameters = (ALPHA,)
    distributions = ("negative_binomial",)
    other_names: ClassVar = {"quasipoisson|nb2?|nbinom2?|negbin(om(ial)?)?": ""}

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        return pm.NegativeBinomial, {"alpha": given["alpha"], "mu": pm.math.exp(linear)}

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        def cdf(count: Floats, alpha: Floats, failure: Floats) -> Floats:
            return special.betainc(alpha, count + 1, failure)

        mean = self.mean(linear, given, rows)
        alpha = np.minimum(given["alpha"], 1e9 * (mean + 1e-100))  # or `failure` would round to 1
        variance = mean + mean**2 / alpha
        return count_quantile(share, mean, variance, cdf, alpha, alpha / (alpha + mean))

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        alpha = given["alpha"]
        log_odds = linear - np.log(alpha)
        ways = -np.log(y + alpha) - special.betaln(y + 1, alpha)
        return ways + y * special.log_expit(log_odds) + alpha * special.log_expit(-log_odds)

    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows:
        weight, (values, which) = rows.weights_or_ones, np.unique(y, return_inverse=True)
        constant = -weight * special.gammaln(y + 1)
        levels = np.array([values, np.bincount(which, weight)])
        # Not far above it, the data cannot tell alpha from a Poisson's infinite one.
        tail_start = math.log((weight * y) @ y / 2 + 1) / 2 - 2
        return KernelRows(NEGATIVE_BINOMIAL, weight * y, weight, constant, levels, tail_start)
