"""Noise with heavy tails, which resists outliers."""

import math
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.kernels.densities import STUDENT_T, KernelRows
from ssvs_pymc.likelihoods.base import SIGMA, Given, GlmLikelihood, Parameter
from ssvs_pymc.likelihoods.gaussian import LocationScale

NU = Parameter("nu", (2 * math.log(0.1), 2.0, 0.1, 1.0), start=5.0)  # Gamma(2, rate 0.1)


class StudentT(LocationScale, GlmLikelihood):
    name = "student_t"
    parameters = (SIGMA, NU)
    other_names: ClassVar = {"t|student|robust": ""}

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        spread = self.spread(given, rows, by_draw=False)
        return pm.StudentT, {"nu": given["nu"], "mu": linear, "sigma": spread}

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        return linear + self.spread(given, rows) * special.stdtrit(given["nu"], share)

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        nu, spread = given["nu"], self.spread(given, rows)
        decay = (nu + 1) / 2 * np.log1p(((y - linear) / spread) ** 2 / nu)
        return -decay - np.log(spread * np.sqrt(nu)) - special.betaln(nu / 2, 0.5)

    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows:
        weight = rows.weights_or_ones
        constant = np.log(weight / (2 * math.pi)) / 2
        return KernelRows(STUDENT_T, y, weight, constant, np.array([[0.5], [len(y)]]))
