"""Counts whose variance is their mean."""

import math
from typing import Any

import numpy as np
import pymc as pm
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import DataWarning, warn
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.kernels.densities import POISSON, KernelRows
from ssvs_pymc.likelihoods.base import Given
from ssvs_pymc.likelihoods.counts import Counts, count_quantile

PLAINLY_OVERDISPERSED = 1.5


class Poisson(Counts):
    name = "poisson"
    parameters = ()
    distributions = ("poisson",)

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        return pm.Poisson, {"mu": pm.math.exp(linear)}

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        mean = self.mean(linear, given, rows)
        return count_quantile(share, mean, mean, special.pdtr, mean)

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        return y * linear - self.mean(linear, given, rows) - special.gammaln(y + 1)

    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows:
        weight = rows.weights_or_ones
        return KernelRows(POISSON, weight * y, weight, -weight * special.gammaln(y + 1))

    def check_fit(self, rows: Rows, linear: Floats, count: int, rank: int) -> None:
        """By Pearson's statistic."""
        y, weights = np.asarray(rows.y), rows.weights_or_ones
        # Events of 0 or 1, as in survival data, have no dispersion apart from their mean.
        if y.max() <= 1:
            return
        means, df = np.exp(linear).clip(1 / count), float(count - rank)
        squares = np.average((y - means) ** 2 / means, weights=weights)
        ratio = float(squares) * count / df
        # Small means make the statistic vary more.
        df /= 1 + np.average(1 / means, weights=weights) / 2
        # An event that ends its exposure early inflates Pearson's statistic, but not this score
        # (Dean and Lawless 1989).
        excess = (y - means) ** 2 - y
        # Its variance is that of Poisson counts, plus what such events add.
        variance = weights @ (2 * means**2 + 8 * np.minimum(y, 1))
        is_spread = weights @ excess > 3 * math.sqrt(variance)
        if is_spread and ratio > PLAINLY_OVERDISPERSED and special.chdtrc(df, ratio * df) < 1e-4:
            warn(
                f"The counts are overdispersed: they vary {ratio:.3g} times as much as a Poisson "
                "likelihood allows, so it will select too many terms and be too sure of them. "
                "Use likelihood='negative_binomial'.",
                DataWarning,
            )
