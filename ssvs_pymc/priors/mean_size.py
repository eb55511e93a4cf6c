"""Setting a model prior's one free parameter so that the allowed models have a given mean size."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from ssvs_pymc.common.arrays import Floats

# Log odds. The outer two stand for the limits. The mean rises with the odds, unless the terms that
# they favour crowd out others under max_size, so the root is sought between neighbours.
KNOTS = np.array([-100.0, -16, -8, -4, -2, 0, 2, 4, 8, 16, 100])
ROUNDING = 1e-9


def mean_of(log_weight_by_size: Floats) -> float:
    return float(softmax(log_weight_by_size) @ np.arange(len(log_weight_by_size)))


def out_of_reach(wanted: float, lowest: float, highest: float) -> ValueError:
    lowest, highest = round(lowest, 4), round(highest, 4)
    if lowest == highest:
        return ValueError(
            f"expected_size={wanted} has nothing to set: the other settings fix the mean size at "
            f"{lowest:g}. Leave it out."
        )
    return ValueError(
        f"expected_size={wanted} is out of reach: the terms to select from, max_size, heredity and "
        f"any probabilities by term leave a mean size between {lowest:g} and {highest:g}. Choose a "
        "size strictly between them, or loosen those settings."
    )


def log_odds_for(wanted: float, mean_size: Callable[[float], float]) -> float:
    """The log odds at which `mean_size` is as wanted."""
    means = np.array([mean_size(knot) for knot in KNOTS])
    if not means.min() * (1 + ROUNDING) < wanted < means.max() * (1 - ROUNDING):
        raise out_of_reach(wanted, means.min(), means.max())
    first = np.flatnonzero(np.diff(means > wanted))[0]
    return brentq(lambda log_odds: mean_size(log_odds) - wanted, KNOTS[first], KNOTS[first + 1])
