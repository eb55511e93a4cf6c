"""The conditional of the one continuous parameter that the odds of gamma depend on.

That is the noise variance under an independent slab, and g under a mixture of Zellner's slabs.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import inlined, inner
from ssvs_pymc.kernels.lanes import LANES, load, splat, total
from ssvs_pymc.kernels.odds import Slab, set_scale, shrunken, size_cost


class Noise(NamedTuple):
    """Rotated row i has noise variance v + spike[i], and v ~ InvGamma(shape, rate), by size."""

    response: Floats  # (row,)
    spike: Floats  # (row,) the variance that the spikes of all coefficients add
    shape: Floats  # (size + 1,)
    rate: Floats
    log_normaliser: Floats  # of the inverse gamma; 0 where it is improper
    log_size: Floats  # (size + 1,) the model prior's own weights
    fixed: Any  # df, by_size


@inlined
def log_variance_prior(noise: Noise, size: int, log_variance: float) -> float:
    """The prior density of log v."""
    decay = noise.rate[size] * math.exp(-log_variance)
    return noise.log_normaliser[size] - noise.shape[size] * log_variance - decay


@inner
def weigh_sizes(size_weight: Floats, noise: Noise, log_variance: float) -> None:
    """Where the prior of v depends on the model's size, v has a say in the odds of each size."""
    if noise.fixed.by_size:
        for size in range(len(noise.log_size)):
            prior = log_variance_prior(noise, size, log_variance)
            size_weight[size + 1] = noise.log_size[size] + prior


@inlined
def log_likelihood(noise: Noise, residual: Floats, log_variance: float) -> float:
    """Of the rotated residuals, spikes integrated out, without the powers of 2 pi."""
    variance = math.exp(log_variance)
    sums = splat(0.0)
    for at in range(0, len(residual), LANES):
        spread = variance + load(noise.spike, at)
        sums += math.log(spread) + load(residual, at) * load(residual, at) / spread
    return -0.5 * (total(sums) + (noise.fixed.df - len(residual)) * log_variance)


@inlined
def log_g_prior(hyperprior: Floats, log_t: float) -> float:
    """The density of log t, up to a constant: t**power (1 + t/scale)**-tail exp(-cutoff/t)."""
    power, tail, scale, cutoff = hyperprior[0], hyperprior[1], hyperprior[2], hyperprior[3]
    t = math.exp(log_t)
    return power * log_t - tail * math.log1p(t / scale) - cutoff / t


class Conditions(NamedTuple):
    """What the parameter is conditioned on."""

    residual: Floats
    size: int
    columns: int
    rss: float


@inner
def log_conditional(
    x: float, noise: Noise, slab: Slab, hyperprior: Floats, given: Conditions
) -> float:
    """The log density of log v or of log t at x. Leaves `slab` at x."""
    if not slab.now.zellner:
        return log_likelihood(noise, given.residual, x) + log_variance_prior(noise, given.size, x)
    set_scale(slab, math.log1p(math.exp(x)))
    cost, shrinkage = size_cost(slab, given.columns)
    fit = -slab.now.half_df * math.log(shrunken(given.rss, shrinkage))
    return cost + fit + log_g_prior(hyperprior, x)


@inner
def slice_update(
    x: float,
    noise: Noise,
    slab: Slab,
    hyperprior: Floats,
    given: Conditions,
    rng: np.random.Generator,
) -> tuple[float, float, float]:
    """One slice update of log v or log t (Neal 2003).

    Returns the new value, its log density, and a control variate: the density at a step above the
    old value, over that at the old value, has a mean of 1.
    """
    width = 6.0 if slab.now.zellner else 4.0 / math.sqrt(slab.now.half_df)
    here = log_conditional(x, noise, slab, hyperprior, given)
    control = math.expm1(log_conditional(x + width / 64, noise, slab, hyperprior, given) - here)
    level = here - rng.standard_exponential()
    low = x - width * rng.random()
    high = low + width
    # Far below the mode the slice is endless. A limit on the steps is valid if split at random.
    steps = 32 + int(16 / width)
    down = int(steps * rng.random())
    up = steps - 1 - down
    while down and log_conditional(low, noise, slab, hyperprior, given) > level:
        low, down = low - width, down - 1
    while up and log_conditional(high, noise, slab, hyperprior, given) > level:
        high, up = high + width, up - 1
    while True:
        candidate = low + (high - low) * rng.random()
        density = log_conditional(candidate, noise, slab, hyperprior, given)
        if not density < level:
            return candidate, density, control
        if candidate < x:
            low = candidate
        else:
            high = candidate
