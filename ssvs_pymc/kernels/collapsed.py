"""Whole chains for the Gaussian likelihood with independent spikes, or with Zellner's slab.

Write each coefficient as spike + gamma * slab. After a rotation the spikes are independent noise
(see `Noise`), and what remains is a point-mass problem. A cycle draws the continuous parameters
given gamma, then lets gamma jump with the slab integrated out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import entry, inlined, inner
from ssvs_pymc.kernels.jump import Search, add_inclusion, enlist, jump
from ssvs_pymc.kernels.linear import copy, set_to_rows
from ssvs_pymc.kernels.noise import Conditions, Noise, slice_update, weigh_sizes
from ssvs_pymc.kernels.odds import Slab, set_scale, shrunken, size_cost
from ssvs_pymc.kernels.selection import adopt, log_prior_weight
from ssvs_pymc.kernels.tableau import (
    Tableau,
    draw_coefficients,
    forget_gram,
    rebuild,
    share_with_aliases,
)

# What becomes of the spikes while gamma moves. Integrating them out mixes best, but reweights the
# Gram matrix at every cycle. Conditioning keeps the weights of a typical v, integrates out as much
# of the spikes as those weights can stand for, and draws the rest.
NO_SPIKES, CONDITIONED, INTEGRATED = 0, 1, 2


class Continuous(NamedTuple):
    coefficients: Floats  # (slot,) the slab part
    residual: Floats  # (row,) of the slab part
    target: Floats  # (row,) the weighted response that the tableau regresses
    squared_data: Floats  # (row, column), only where the spikes are integrated
    hyperprior: Floats  # of t; empty for a fixed g
    now: Any  # log_variance, log_t, log_density, control, spikes, posed_variance (of the tableau)


class Trace(NamedTuple):
    """Zeroed arrays with one row a draw, for a kernel to fill."""

    gamma: NDArray[np.int8]
    inclusion: Floats
    controls: Floats
    coefficients: Floats
    log_variance: Floats
    log_t: Floats
    log_posterior: Floats
    rank: Ints


@inlined
def _draw_zellner(
    t: Tableau, slab: Slab, noise: Noise, c: Continuous, rng: np.random.Generator
) -> None:
    """t given gamma; v given both; the coefficients given all three."""
    if len(c.hyperprior):
        given = Conditions(c.residual, 0, t.now.count, t.now.rss)
        c.now.log_t, _, c.now.control = slice_update(
            c.now.log_t, noise, slab, c.hyperprior, given, rng
        )
    cost, shrinkage = size_cost(slab, t.now.count)
    squares = shrunken(t.now.rss, shrinkage)
    variance = squares / (2 * rng.standard_gamma(slab.now.half_df))
    kept = 1 - shrinkage
    draw_coefficients(t, c.coefficients, kept, math.sqrt(kept * variance), rng)
    c.now.log_variance = math.log(variance)
    c.now.log_density = cost - slab.now.half_df * math.log(squares)


@inlined
def _draw_independent(
    t: Tableau, slab: Slab, noise: Noise, size: int, c: Continuous, rng: np.random.Generator
) -> None:
    """The slab part given gamma and v; then v given that, with the spikes integrated out."""
    draw_coefficients(t, c.coefficients, 1.0, math.sqrt(c.now.posed_variance), rng)
    copy(c.residual, noise.response)
    log_prior = 0.0
    for slot in range(t.now.count):
        coefficient, column = c.coefficients[slot], t.members[slot]
        log_prior -= 0.5 * (coefficient**2 + math.log(2 * math.pi))
        for row in range(len(t.data)):
            c.residual[row] -= coefficient * t.data[row, column]
    given = Conditions(c.residual, size, t.now.count, 0.0)
    c.now.log_variance, density, c.now.control = slice_update(
        c.now.log_variance, noise, slab, c.hyperprior, given, rng
    )
    c.now.log_density = density + log_prior


@inlined
def _condition(
    t: Tableau, noise: Noise, c: Continuous, variance: float, rng: np.random.Generator
) -> float:
    """Draw the part of each row's noise beyond posed / weight, and return that posed variance."""
    posed = math.inf
    for row in range(len(t.data)):
        posed = min(posed, t.weights[row] * (variance + noise.spike[row]))
    for row in range(len(t.data)):
        left = posed / t.weights[row]
        share = max(1 - left / (variance + noise.spike[row]), 0.0)
        drawn = share * c.residual[row] + math.sqrt(share * left) * rng.standard_normal()
        c.target[row] = t.weights[row] * (noise.response[row] - drawn)
    return posed


@inner
def _restate(t: Tableau, slab: Slab, noise: Noise, c: Continuous, rng: np.random.Generator) -> None:
    """Pose the point-mass problem at the current v, or t."""
    if slab.now.zellner:
        set_scale(slab, math.log1p(math.exp(c.now.log_t)))
        rebuild(t, 0.0, 1.0)
        return
    variance, spikes = math.exp(c.now.log_variance), c.now.spikes
    posed = variance
    if spikes == INTEGRATED:
        for row in range(len(t.data)):
            t.weights[row] = variance / (variance + noise.spike[row])
            c.target[row] = t.weights[row] * noise.response[row]
    elif spikes == CONDITIONED:
        posed = _condition(t, noise, c, variance, rng)
    c.now.posed_variance = posed
    set_scale(slab, math.log(posed))
    if spikes != NO_SPIKES:
        set_to_rows(t.response_covariance, t.data, c.target)
    if spikes == INTEGRATED:
        set_to_rows(t.variance, c.squared_data, t.weights)
        forget_gram(t)
    rebuild(t, posed, 0.0)


@entry
def run_collapsed(
    search: Search,
    noise: Noise,
    c: Continuous,
    moving: bool,
    cycles: int,
    trace: Trace,
    rng: np.random.Generator,
) -> None:
    """Fill `trace`, with `cycles` cycles a draw. Unless `moving`, gamma is read from it."""
    t, slab, rules, s, _ = search
    for draw in range(len(trace.gamma)):
        if not moving:
            adopt(rules, s, trace.gamma[draw])
            c.now.log_variance = trace.log_variance[draw]
        if draw == 0 or not moving:
            enlist(t, rules, s)
        for _ in range(cycles):
            _restate(t, slab, noise, c, rng)
            if moving:
                weigh_sizes(s.size_weight, noise, c.now.log_variance)
                jump(search, rng)
                if t.now.overflowed:
                    return
                add_inclusion(trace.inclusion[draw], trace.controls[draw], 1 / cycles, search)
            if slab.now.zellner:
                _draw_zellner(t, slab, noise, c, rng)
            else:
                _draw_independent(t, slab, noise, s.now.size, c, rng)
            trace.controls[draw, -1] += c.now.control / cycles
        for slot in range(t.now.count):
            trace.coefficients[draw, t.members[slot]] = c.coefficients[slot]
        if t.now.aliased:
            share_with_aliases(t, trace.coefficients[draw])
        trace.rank[draw] = t.now.count
        for term in range(len(s.gamma)):
            trace.gamma[draw, term] = s.gamma[term]
        trace.log_variance[draw], trace.log_t[draw] = c.now.log_variance, c.now.log_t
        trace.log_posterior[draw] = c.now.log_density + log_prior_weight(rules, noise.log_size, s)
