"""A normal spike-and-slab prior with every value settled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.data.columns import Columns
from ssvs_pymc.data.reduction import Reduction

MOST_CUBIC_COLUMNS = 500


def require_few_columns(columns: int, what: str) -> None:
    if columns > MOST_CUBIC_COLUMNS:
        raise ValueError(
            f"{what} costs p**3 a sweep and is limited to {MOST_CUBIC_COLUMNS} columns; here there "
            f"are {columns:,}. The default sampler with R='identity' has no such limit."
        )


def crossing(c: ArrayLike) -> Floats:
    """Spike and slab have equal density at |b| = tau * crossing(c)."""
    c = np.maximum(c, 1 + 1e-9)
    return np.sqrt(2 * np.log(c) / (1 - c**-2.0))


@dataclass(frozen=True, eq=False)
class Scales:
    """beta = W u, with u ~ N(0, D R D) and D = diag(slab if gamma else spike).

    Arrays follow the selectable columns, term by term (`Reduction.columns`).

    Attributes
    ----------
    spike, slab : standard deviations; a point-mass spike is 0.
    nu, lam : (size + 1,) the noise variance is InvGamma(nu / 2, nu * lam / 2).
    mixed, mixing : W is the identity but for `mixing` on the `mixed` columns. It whitens terms of
        several columns, and parts an interaction from its parents.
    correlation : R, or None for the identity.
    """

    spike: Floats
    slab: Floats
    nu: Floats
    lam: Floats
    mixed: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    mixing: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    correlation: Floats | None = None

    @property
    def is_point_mass(self) -> bool:
        return not self.spike.any()

    @cached_property
    def noise(self) -> Floats:
        """(3, size + 1) the inverse gamma's shape, rate and log normaliser (0 if improper)."""
        shape, rate = self.nu / 2, self.nu * self.lam / 2
        return np.array([shape, rate, xlogy(shape, rate) - gammaln(shape + (self.nu == 0))])

    def to_working(self, data: Columns) -> Floats:
        """X W: the columns that u multiplies."""
        return mix(data, self.mixed, self.mixing)

    def to_coefficients(self, working: Floats) -> Floats:
        """(draw, column) u -> beta."""
        return mix(working, self.mixed, self.mixing.T)

    def from_coefficients(self, beta: Floats) -> Floats:
        """(draw, column) beta -> u."""
        return mix(beta, self.mixed, self._unmixing.T)

    @cached_property
    def _unmixing(self) -> Floats:
        return np.linalg.inv(self.mixing)

    def in_data_units(self, sds: Floats) -> Floats:
        """The coefficients' prior sds when u has these."""
        variances = mix(sds[None] ** 2, self.mixed, self.mixing.T**2)[0]
        return np.sqrt(variances * (1 if self.correlation is None else self.correlation.diagonal()))

    def table(self, reduction: Reduction) -> pd.DataFrame:
        """The spike's and the slab's sd for each selectable coefficient."""
        names = pd.Index(reduction.terms.columns, name="coef")[reduction.columns]
        spike, slab = self.in_data_units(self.spike), self.in_data_units(self.slab)
        if self.is_point_mass:
            return pd.DataFrame({"slab": slab}, names)
        return pd.DataFrame({"tau": spike, "c": slab / spike, "slab": slab}, names)

    def describe(self, reduction: Reduction) -> str:
        table = self.table(reduction).to_string(
            max_rows=12, float_format="{:.3g}".format, index_names=False
        )
        if not reduction.has_sigma:
            return f"\n{table}"
        nu, lam = (
            f"{values[0]:.4g}{' and others by size' if np.ptp(values) else ''}"
            for values in (self.nu, self.lam)
        )
        return f"  noise prior: {f'nu={nu}, lam={lam}' if self.nu.any() else 'nu=0'}\n\n{table}"


def mix(matrix: Columns, columns: Ints, mixing: Floats) -> Any:
    """Lazy columns stay lazy if nothing is mixed."""
    if not len(columns):
        return matrix
    mixed = np.array(matrix)
    mixed[:, columns] = matrix[:, columns] @ mixing
    return mixed
