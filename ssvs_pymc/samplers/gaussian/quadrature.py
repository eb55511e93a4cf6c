"""Integrals over the log of the noise variance, for many integrands at once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints

NEGLIGIBLE_NATS = 17.0


class Nodes(NamedTuple):
    owner: Ints  # which integrand
    log_variance: Floats
    log_mass: Floats  # the integrand times the step

    def log_integrals(self, count: int) -> Floats:
        sums = np.full(count, -np.inf)
        np.logaddexp.at(sums, self.owner, self.log_mass)
        return sums


def lattice_step(df: float) -> float:
    """No peak is narrower than sqrt(2 / df), so the trapezoid rule at this step is good to 1e-7."""
    return min(0.3, math.sqrt(2 / df))


def integrate(
    log_density: Callable[[Ints, Floats], Floats], count: int, low: float, high: float, df: float
) -> Nodes:
    """The lattice nodes that carry each of `count` integrals, found by bisection.

    A prior that is not scaled by the noise can give several peaks, far apart, and none may be
    missed. Whatever the model or set of models, log_density(s) + s df/2 is convex in the precision
    exp(-s). So its chord bounds it between two nodes, and only that bound drops an interval.
    """
    step = lattice_step(df)
    span = 2 ** max(math.ceil(math.log2((high - low) / step)), 1)
    owner, left = np.arange(count), np.full(count, low)
    at_left, at_right = log_density(owner, left), log_density(owner, left + span * step)
    found = [(owner, left, at_left), (owner, left + span * step, at_right)]
    best = np.maximum(at_left, at_right)
    while span > 1:
        bound = _highest_between(at_left, at_right, span * step, df)
        live = bound > best[owner] - NEGLIGIBLE_NATS
        owner, left, at_left, at_right = owner[live], left[live], at_left[live], at_right[live]
        span //= 2
        middle = left + span * step
        at_middle = log_density(owner, middle)
        found.append((owner, middle, at_middle))
        np.maximum.at(best, owner, at_middle)
        owner, left = np.tile(owner, 2), np.concatenate([left, middle])
        at_left, at_right = np.concatenate([at_left, at_middle]), np.r_[at_middle, at_right]
    owner, nodes, values = (np.concatenate(part) for part in zip(*found, strict=True))
    return Nodes(owner, nodes, values + math.log(step))


def _highest_between(at_left: Floats, at_right: Floats, width: float, df: float) -> Floats:
    """In x = precision / precision at the right end: the peak of chord(x) + log(x) df/2."""
    reach = math.expm1(min(width, 700))
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = (at_right + df / 2 * width - at_left) / reach
        x = np.clip(np.where(slope > 0, df / 2 / slope, np.inf), 1, 1 + reach)
        bound = at_right - slope * (x - 1) + df / 2 * np.log(x)
    # An end that rounding made -inf bounds nothing.
    return np.where(np.isfinite(at_left) == np.isfinite(at_right), bound, np.inf)
