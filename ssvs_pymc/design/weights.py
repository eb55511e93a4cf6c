"""Whether weights can be read as counts of rows."""

import numpy as np

from ssvs_pymc.common.messages import DataWarning, located, warn
from ssvs_pymc.data.rows import Rows, is_count
from ssvs_pymc.likelihoods.base import Likelihood

NEAR_ONE = 1.5  # relative weights average 1 to within this factor
LARGE_COUNT = 50


def check_counting_weights(rows: Rows, likelihood: Likelihood) -> None:
    """Without a sigma to absorb it, the scale of the weights is the amount of evidence."""
    if (weights := rows.weights) is None:
        return
    whole, mean = is_count(weights), weights.mean()
    if not whole.all() and not 1 / NEAR_ONE < mean < NEAR_ONE:
        raise ValueError(
            f"The weights are ambiguous: they average {mean:.4g}, not about 1, and are not whole "
            f"numbers in {located(~whole, rows.index)}. This likelihood counts a row as many "
            f"times as its weight, so these {len(weights):,} rows would be {weights.sum():,.6g} "
            "observations. If the weights are counts of rows (frequencies), round them to whole "
            "numbers. If they are survey or other relative weights, divide them by their mean "
            "over the fitted rows: w / w.mean()."
        )
    if (
        weights.min() >= LARGE_COUNT
        and likelihood.trials(rows) is None
        and _each_has_one_response(rows)
    ):
        warn(
            f"The weights look like survey weights: as counts of rows, they say that at least "
            f"{weights.min():,.0f} observations share each row's predictors, and that their "
            "responses never differ. They are read as counts. If they are relative weights, "
            "divide them by their mean, w / w.mean(), or every term will be selected.",
            DataWarning,
        )


def _each_has_one_response(rows: Rows) -> bool:
    """Whether there are many rows, of which hardly two have the same predictors."""
    count, width = rows.X.shape
    patterns = np.unique(rows.X @ np.sqrt(np.arange(width) + np.pi))
    return count >= 30 and len(patterns) > 0.9 * count
