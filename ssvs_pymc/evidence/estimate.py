"""A number with its Monte Carlo error."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ssvs_pymc.common.arrays import Floats


class Estimate(NamedTuple):
    """A value and its Monte Carlo standard error, which is 0 only where the value is exact."""

    value: float
    mcse: float = 0.0

    def less(self, other: "Estimate") -> "Estimate":
        """The difference from an independent estimate."""
        return Estimate(self.value - other.value, float(np.hypot(self.mcse, other.mcse)))

    @property
    def kind(self) -> str:
        return "exact" if self.mcse == 0 else "estimate"


def log_sum(log_values: Floats, errors: Floats) -> Estimate:
    """The log of a sum, from the logs of independently estimated parts."""
    total = float(logsumexp(log_values)) if len(log_values) else -np.inf
    if total == -np.inf:
        return Estimate(total, float(errors.max(initial=0)))
    error = np.linalg.norm(np.exp(log_values - total) * errors)
    return Estimate(total, float(np.maximum(error, np.finfo(float).eps)) if errors.any() else 0.0)


def log_sum_of(parts: Iterable[Estimate]) -> Estimate:
    return log_sum(*np.array(list(parts), dtype=float).reshape(-1, 2).T)
