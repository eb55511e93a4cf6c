"""Whole chains that work on the full p x p posterior precision Q = G / v + inv(D R D).

Two samplers need it: the collapsed one under a general R, where a flip rescales a row and a column
of the prior precision, and the scheme of George & McCulloch (1993), which draws gamma given the
coefficients. Columns are in units of tau, so D holds 1 or c.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.lanes import LANES, load, store
from ssvs_pymc.kernels.linear import cholesky, copy, set_to_rows
from ssvs_pymc.kernels.noise import Noise, log_variance_prior, weigh_sizes
from ssvs_pymc.kernels.selection import (
    Rules,
    Selection,
    adopt,
    log_prior_weight,
    prior_change,
    propose_together,
    toggle_proposal,
)


class Dense(NamedTuple):
    data: Floats  # (column, row)
    gram: Floats  # (column, column)
    response_covariance: Floats
    inverse_correlation: Floats  # (column, column) inv(R)
    inverse_c: Floats  # (column,)
    inverse_scale: Floats  # (column,) the diagonal of inv(D)
    covariance: Floats  # (column, column) inv(Q); zero for a column while it is taken out
    saved: Floats  # (column, column) scratch
    coefficients: Floats
    vector: Floats  # scratch
    other_vector: Floats
    residual: Floats  # (row,)
    now: Any  # log_variance, log_density, collapsed


@inlined
def _dot(left: Floats, right: Floats) -> float:
    product = 0.0
    for at in range(len(left)):
        product += left[at] * right[at]
    return product


@inner
def _add_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    width = matrix.shape[1]
    for row in range(len(matrix)):
        scaled = factor * vector[row]
        for at in range(0, width, LANES):
            cell = row * width + at
            store(matrix, cell, load(matrix, cell) + scaled * load(vector, at))


@inlined
def _contribution(d: Dense, column: int, precision: float, shift: float) -> float:
    """What a column adds to the log evidence, from its Schur complement in Q and in X'y / v."""
    return math.log(d.inverse_scale[column]) + 0.5 * (shift**2 / precision - math.log(precision))


@inner
def _take_out(d: Dense, column: int) -> float:
    copy(d.vector, d.covariance[column])
    precision = 1 / d.vector[column]
    mean = _dot(d.vector, d.response_covariance) * math.exp(-d.now.log_variance)
    _add_outer(d.covariance, d.vector, -precision)
    for other in range(len(d.covariance)):
        d.covariance[column, other] = d.covariance[other, column] = 0.0
    return _contribution(d, column, precision, mean * precision)


@inner
def _put_in(d: Dense, column: int) -> float:
    inverse_variance, row = math.exp(-d.now.log_variance), d.other_vector
    for other in range(len(d.covariance)):
        prior = d.inverse_correlation[column, other] * d.inverse_scale[other]
        row[other] = d.gram[column, other] * inverse_variance + prior * d.inverse_scale[column]
    set_to_rows(d.vector, d.covariance, row)
    d.vector[column] = -1.0
    precision = -_dot(d.vector, row)
    shift = -_dot(d.vector, d.response_covariance) * inverse_variance
    _add_outer(d.covariance, d.vector, 1 / precision)
    return _contribution(d, column, precision, shift)


@inner
def _set_scales(d: Dense, rules: Rules, s: Selection, term: int) -> None:
    for column in range(rules.first_column[term], rules.first_column[term + 1]):
        d.inverse_scale[column] = d.inverse_c[column] if s.gamma[term] else 1.0


@inner
def _toggle(d: Dense, rules: Rules, s: Selection, count: int) -> None:
    toggle_proposal(s, count)
    for which in range(count):
        _set_scales(d, rules, s, s.proposal[which])


@inner
def _log_coefficient_prior(d: Dense, first: int, last: int) -> float:
    """The part of log N(b; 0, D R D) that involves the columns from `first` up to `last`."""
    density = 0.0
    for column in range(first, last):
        density += math.log(d.inverse_scale[column])
        for other in range(len(d.covariance)):
            weight = 0.5 if first <= other < last else 1.0
            scaled = d.coefficients[other] * d.inverse_scale[other]
            pull = d.inverse_correlation[column, other] * scaled
            density -= weight * pull * d.coefficients[column] * d.inverse_scale[column]
    return density


@inner
def _score(d: Dense, rules: Rules, s: Selection, count: int, toggled: bool) -> float:
    """The proposed terms' share of the log posterior, before or after they are toggled."""
    score = 0.0
    for which in range(count):
        term = s.proposal[which]
        first, last = rules.first_column[term], rules.first_column[term + 1]
        if d.now.collapsed:
            for column in range(first, last):
                score += _put_in(d, column) if toggled else _take_out(d, column)
        else:
            score += _log_coefficient_prior(d, first, last)
    return score


@inner
def _update(d: Dense, rules: Rules, s: Selection, count: int, rng: np.random.Generator) -> float:
    """Choose between this model and the proposed one by their odds. Returns the latter's chance."""
    log_odds = prior_change(rules, s, count)
    if count == 0 or log_odds == -math.inf:
        return 0.0
    if d.now.collapsed:
        copy(d.saved, d.covariance)
    log_odds -= _score(d, rules, s, count, False)
    _toggle(d, rules, s, count)
    log_odds += _score(d, rules, s, count, True)
    chance = 1 / (1 + math.exp(-log_odds))
    if not rng.random() < chance:
        _toggle(d, rules, s, count)
        if d.now.collapsed:
            copy(d.covariance, d.saved)
    return chance


@inner
def _update_gamma(
    d: Dense, rules: Rules, s: Selection, inclusion: Floats, share: float, rng: np.random.Generator
) -> None:
    for which in range(len(rules.movable)):
        term = s.proposal[0] = rules.movable[which]
        included = s.gamma[term]
        chance = _update(d, rules, s, 1, rng)
        inclusion[term] += share * (1 - chance if included else chance)
    if d.now.collapsed:
        for _ in range(1 + len(rules.movable) // 4):
            _update(d, rules, s, propose_together(rules, s, rng), rng)


@inlined
def _draw_coefficients_and_noise(
    d: Dense, noise: Noise, size: int, rng: np.random.Generator
) -> None:
    """b ~ N(inv(Q) X'y / v, inv(Q)); then v given b, which is an inverse gamma."""
    columns = len(d.covariance)
    set_to_rows(d.coefficients, d.covariance, d.response_covariance)
    cholesky(d.covariance, columns)
    for column in range(columns):
        d.vector[column] = rng.standard_normal()
        d.coefficients[column] *= math.exp(-d.now.log_variance)
        d.coefficients[column] += _dot(d.covariance[column, : column + 1], d.vector)
    set_to_rows(d.residual, d.data, d.coefficients)
    rss = 0.0
    for row in range(len(d.residual)):
        rss += (noise.response[row] - d.residual[row]) ** 2
    half_df = noise.fixed.df / 2
    variance = (noise.rate[size] + rss / 2) / rng.standard_gamma(noise.shape[size] + half_df)
    d.now.log_variance = math.log(variance)
    d.now.log_density = -half_df * d.now.log_variance - rss / (2 * variance)


@entry
def run_dense(
    d: Dense,
    noise: Noise,
    rules: Rules,
    s: Selection,
    moving: bool,
    cycles: int,
    trace: Trace,
    rng: np.random.Generator,
) -> None:
    """Fill `trace`, with `cycles` sweeps a draw. Unless `moving`, gamma is read from it."""
    columns = len(d.covariance)
    for draw in range(len(trace.gamma)):
        if not moving:
            adopt(rules, s, trace.gamma[draw])
            d.now.log_variance = trace.log_variance[draw]
        for term in range(len(s.gamma)):
            _set_scales(d, rules, s, term)
        for _ in range(cycles):
            for column in range(columns):
                for other in range(columns):
                    d.covariance[column, other] = 0.0
            for column in range(columns):
                _put_in(d, column)
            if not d.now.collapsed:
                _draw_coefficients_and_noise(d, noise, s.now.size, rng)
            if moving:
                weigh_sizes(s.size_weight, noise, d.now.log_variance)
                _update_gamma(d, rules, s, trace.inclusion[draw], 1 / cycles, rng)
            if d.now.collapsed:
                _draw_coefficients_and_noise(d, noise, s.now.size, rng)
        copy(trace.coefficients[draw], d.coefficients)
        for term in range(len(s.gamma)):
            trace.gamma[draw, term] = s.gamma[term]
        trace.log_variance[draw] = d.now.log_variance
        trace.log_posterior[draw] = (
            d.now.log_density
            + log_variance_prior(noise, s.now.size, d.now.log_variance)
            + _log_coefficient_prior(d, 0, columns)
            + log_prior_weight(rules, noise.log_size, s)
        )
