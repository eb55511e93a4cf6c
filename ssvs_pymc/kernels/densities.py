"""The log likelihoods that are not Gaussian, with their gradients, in vector lanes.

A point holds the linear predictor's coordinates in `basis`, then the logs of the likelihood's own
parameters. The priors of those parameters count as part of the likelihood.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.lanes import LANES, Lanes, load, splat, store, total, where

LOGISTIC, PROBIT, POISSON, NEGATIVE_BINOMIAL, STUDENT_T, GAMMA = range(6)
LINEAR, VALUE, SLOPE = range(3)  # what is worked out for each row
ROW_MULTIPLE = 2 * LANES
CHUNK = 512  # rows; their part of the basis is still in cache when the gradient needs it
LARGEST_LOG = 300.0


def _scaled_tail(x: Any) -> Any:
    """Phi(-a) exp(a**2 / 2) / t, which is smooth in x = 2t - 1, for t = 5 / (5 + a)."""
    t = (x + 1) / 2
    return erfcx((5 / t - 5) / math.sqrt(2)) / (2 * t)


_TAIL = Chebyshev.interpolate(_scaled_tail, 20).convert(kind=Polynomial).coef[::-1].copy()


class KernelRows(NamedTuple):
    """What a likelihood tells its density below. Each pair agrees on what `y` and `weight` mean."""

    kind: int
    y: Floats  # (row,)
    weight: Floats  # (row,)
    constant: Floats  # (row,) the part of the log density that no parameter changes
    levels: Floats = np.zeros((2, 0))  # each z in gamma(z + shape) / gamma(shape), and its weight
    # A point holds z for the log parameter z + exp(z - tail_start), which shortens a long tail.
    tail_start: float = math.inf


class Observations(NamedTuple):
    """Rows are padded with zeros to a multiple of `ROW_MULTIPLE`."""

    rows: KernelRows
    basis: Floats  # (coordinate, row)
    offset: Floats  # (row,)
    priors: Floats  # (element, 4): see `Parameter.log_prior`


@inlined
def _log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    return math.log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def _softplus(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 + exp(x)) and its derivative."""
    small = math.exp(0.0 - abs(x))
    return max(x, 0.0) + _log1p(small), where(x > 0.0, 1.0, small) / (1.0 + small)


@inlined
def _probit(linear: Lanes, successes: Lanes, failures: Lanes) -> tuple[Lanes, Lanes]:
    size, positive = abs(linear), linear > 0.0
    t, scaled = 5.0 / (5.0 + size), splat(0.0)
    for power in range(len(_TAIL)):
        scaled = scaled * (2.0 * t - 1.0) + _TAIL[power]
    scaled, exponent = scaled * t, -0.5 * size * size
    tail = scaled * math.exp(exponent)
    likely, unlikely = where(positive, successes, failures), where(positive, failures, successes)
    value = likely * _log1p(0.0 - tail) + unlikely * (math.log(scaled) + exponent)
    outwards = (likely * tail / (1.0 - tail) - unlikely) / (scaled * math.sqrt(2 * math.pi))
    return value, where(positive, outwards, 0.0 - outwards)


@inlined
def _stirling_remainder(x: Lanes) -> Lanes:
    s = 1.0 / (x * x)
    return (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188))))) / x


@inner
def _log_rising(levels: Floats, shape: float) -> float:
    """Sums log(gamma(z + shape) / gamma(shape) / shape**z), without loss at any shape."""
    count, shifted, sums = levels.shape[1], shape + 8, splat(0.0)
    for at in range(0, count, LANES):
        z, product = load(levels, at), splat(1.0)
        for step in range(8):
            product = product * (1.0 + z * (1 / (shape + step)))
        value = (z + (shifted - 0.5)) * _log1p(z / shifted) + z * (math.log1p(8 / shape) - 1)
        value += _stirling_remainder(z + shifted) - _stirling_remainder(splat(shifted))
        sums += load(levels, count + at) * (value - math.log(product))
    return total(sums)


@inner
def _shape_terms(own: KernelRows, shape: float) -> float:
    """The gamma functions of the last parameter."""
    if own.kind == NEGATIVE_BINOMIAL:
        return _log_rising(own.levels, shape)
    if own.kind == STUDENT_T:
        return _log_rising(own.levels, shape / 2)
    if own.kind == GAMMA:
        return own.levels[1, 0] * (shape * (math.log(shape) - 1) - math.lgamma(shape))
    return 0.0


@inner
def _start(observed: Observations, point: Floats, gradient: Floats) -> float:
    """The terms that do not depend on the linear predictor."""
    for coordinate in range(len(gradient)):
        gradient[coordinate] = 0.0
    own, first, value = observed.rows, len(observed.basis), 0.0
    for which in range(len(observed.priors)):
        stretch, prior = math.exp(point[first + which] - own.tail_start), observed.priors[which]
        x = point[first + which] + stretch
        if not abs(x) < LARGEST_LOG:
            return -math.inf
        decay = prior[2] * math.exp(prior[3] * x)
        value += prior[0] + prior[1] * x - decay + math.log1p(stretch)
        slope = prior[1] - prior[3] * decay
        if which == len(observed.priors) - 1:
            shape = math.exp(x)
            value += _shape_terms(own, shape)
            # The gradient only guides proposals, so a difference will do.
            rise = _shape_terms(own, shape * 1.001) - _shape_terms(own, shape / 1.001)
            slope += rise / (2 * math.log(1.001))
        gradient[first + which] = slope * (1 + stretch) + stretch / (1 + stretch)
    if own.kind == STUDENT_T:
        value -= own.levels[1, 0] * point[first]
        gradient[first] -= own.levels[1, 0]
    return value


@inlined
def _add_densities(
    observed: Observations, point: Floats, gradient: Floats, rows: Floats, start: int, stop: int
) -> float:
    own, count, first = observed.rows, rows.shape[1], len(observed.basis)
    last = first + len(observed.priors) - 1
    log_shape = point[last] if len(observed.priors) else 0.0
    stretch = math.exp(log_shape - own.tail_start)
    log_shape += stretch
    shape = math.exp(log_shape)
    precision = math.exp(-2 * point[first] - log_shape) if own.kind == STUDENT_T else 0.0
    sums, by_shape, by_scale = splat(0.0), splat(0.0), splat(0.0)
    for at in range(start, stop, LANES):
        linear, y, weight = load(rows, at), load(own.y, at), load(own.weight, at)
        value = slope = splat(math.nan)  # so that a kind with no density fails at once
        if own.kind == LOGISTIC:
            soft, chance = _softplus(linear)
            value, slope = y * linear - weight * soft, y - weight * chance
        elif own.kind == PROBIT:
            value, slope = _probit(linear, y, weight - y)
        elif own.kind == POISSON:
            mean = weight * math.exp(linear)
            value, slope = y * linear - mean, y - mean
        elif own.kind == NEGATIVE_BINOMIAL:
            soft, chance = _softplus(linear - log_shape)
            trials = y + shape * weight
            value, slope = y * linear - trials * soft, y - trials * chance
            by_shape += trials * chance - shape * weight * soft
        elif own.kind == STUDENT_T:
            pull = (y - linear) * weight * precision
            soft = _log1p(pull * (y - linear))
            value = -0.5 * (shape + 1) * soft
            slope = (shape + 1) * pull / (1.0 + pull * (y - linear))
            by_scale += slope * (y - linear)
            by_shape += 0.5 * (slope * (y - linear) - shape * soft)
        elif own.kind == GAMMA:
            slope = shape * weight * (math.exp(y - linear) - 1.0)
            value = shape * weight * (y - linear) - slope
            by_shape += value
        value += load(own.constant, at)
        store(rows, VALUE * count + at, value)
        store(rows, SLOPE * count + at, slope)
        sums += value
    if len(observed.priors):
        gradient[first] += total(by_scale)
        gradient[last] += total(by_shape) * (1 + stretch)
    return total(sums)


@inner
def _add_chunk(
    observed: Observations, point: Floats, gradient: Floats, rows: Floats, start: int, sloped: bool
) -> float:
    count = rows.shape[1]
    stop = min(start + CHUNK, count)
    for at in range(start, stop, LANES):
        store(rows, at, load(observed.offset, at))
    for coordinate in range(len(observed.basis)):
        factor, line = point[coordinate], coordinate * count
        for at in range(start, stop, LANES):
            store(rows, at, load(rows, at) + factor * load(observed.basis, line + at))
    value = _add_densities(observed, point, gradient, rows, start, stop)
    for coordinate in range(len(observed.basis) if sloped else 0):
        even, odd, line = splat(0.0), splat(0.0), coordinate * count
        for at in range(start, stop, 2 * LANES):
            even += load(rows, SLOPE * count + at) * load(observed.basis, line + at)
            odd += load(rows, SLOPE * count + at + LANES) * load(observed.basis, line + at + LANES)
        gradient[coordinate] += total(even + odd)
    return value


@inlined
def log_likelihood(observed: Observations, point: Floats, gradient: Floats, rows: Floats) -> float:
    """Also fills `gradient`, and the (3, row) `rows`."""
    value, sloped = (
        _start(observed, point, gradient),
        len(gradient) > 0,
    )  # True would compile a copy
    for start in range(0, rows.shape[1], CHUNK):
        value += _add_chunk(observed, point, gradient, rows, start, sloped)
    return value


@entry
def log_likelihoods(
    observed: Observations,
    points: Floats,
    values: Floats,
    gradients: Floats,
    rows: Floats,
    sloped: bool,
) -> None:
    """At many points, in one pass over the basis. Points take turns at the (any, 3, row) `rows`."""
    for which in range(len(points)):
        values[which] = _start(observed, points[which], gradients[which])
    for start in range(0, rows.shape[2], CHUNK):
        for which in range(len(points)):
            own = rows[which % len(rows)]
            values[which] += _add_chunk(
                observed, points[which], gradients[which], own, start, sloped
            )
