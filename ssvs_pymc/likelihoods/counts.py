"""What the likelihoods of whole numbers share."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows, is_count, require_rows
from ssvs_pymc.data.values import as_numbers
from ssvs_pymc.kernels.densities import LARGEST_LOG, KernelRows
from ssvs_pymc.likelihoods.base import Given, GlmLikelihood

LARGEST_COUNT = 2.0**51  # whole numbers beyond it have no neighbours to search among


class Counts(GlmLikelihood):
    """With no upper limit, and a log link."""

    response_kind = "count"
    separation = "marks rows whose counts are all 0"

    def read(self, response: pd.Series, extra: Mapping[str, Floats]) -> Floats:
        y, rule = as_numbers(response), f"The response {response.name!r} must be a count"
        remedy = "For a rate, model the count with the log of the exposure as offset."
        require_rows(is_count(y), rule, y, response.index, remedy)
        return y

    def is_constant(self, rows: Rows) -> bool:
        return not np.any(np.asarray(rows.y)) or super().is_constant(rows)

    def mean(self, linear: Floats, given: Given, rows: Rows) -> Floats:
        return np.exp(np.minimum(linear, LARGEST_LOG))

    def null_intercept(self, own: KernelRows, offset: Floats) -> float:
        return math.log(own.y.sum()) - special.logsumexp(offset, b=own.weight)

    def bounds(self, rows: Rows) -> tuple[Any, Any]:
        return 0, np.inf

    def most_curvature(self, own: KernelRows) -> Floats:
        return own.y / own.weight + 0.5


def count_quantile(
    share: Floats, mean: Floats, variance: Floats, cdf: Callable[..., Floats], *others: Floats
) -> Floats:
    """The least k with cdf(k, *others) >= share, searched for from a gamma's quantile.

    SciPy's `ppf` takes three to twenty times as long.
    """
    ratio = np.minimum(variance / (mean + 1e-100) ** 2 / 9, 1e6)
    guess = mean * np.maximum(1 - ratio + special.ndtri(share) * np.sqrt(ratio), 0) ** 3
    shape, found = guess.shape, np.floor(np.nan_to_num(guess)).ravel()
    share, *given = (np.broadcast_to(own, shape).ravel() for own in (share, *others))
    low, high = np.full(len(found), -1.0), np.full(len(found), np.inf)
    open_, stride = np.flatnonzero(found < LARGEST_COUNT), 1.0
    while len(open_):
        tried = found[open_]
        enough = ~(cdf(tried, *(own[open_] for own in given)) < share[open_])
        high[open_[enough]], low[open_[~enough]] = tried[enough], tried[~enough]
        below, above = low[open_], high[open_]
        middle = np.ceil((below + above) / 2)
        tried = np.where(enough, np.fmax(middle, above - stride), np.fmin(middle, below + stride))
        found[open_] = tried
        open_, stride = open_[(above - below > 1) & (tried < LARGEST_COUNT)], 2 * stride
    return found.reshape(shape)
