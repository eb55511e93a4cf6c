"""The whole model of a `Regression`."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from ssvs_pymc.arrays import Floats
from ssvs_pymc.declaration.coefficients import continuous_spike, independent_slab, zellner_slab
from ssvs_pymc.declaration.custom import Tensor, custom, times
from ssvs_pymc.declaration.indicators import declare_indicators, model_size
from ssvs_pymc.declaration.response import observe
from ssvs_pymc.likelihoods import LOG_PRIORS, likelihood_named
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.problem import Problem


def _sigma(size: Tensor, by_size: Floats, estimate: float) -> Tensor:
    """sigma**2 is an inverse gamma (`Scales.noise`). If improper, draws are `estimate`."""

    def logp(sigma: Tensor, size: Tensor) -> Tensor:
        shape, rate, normaliser = (pt.as_tensor(row)[size] for row in by_size)
        density = normaliser + math.log(2) - (2 * shape + 1) * pt.log(sigma) - rate / sigma**2
        return pt.switch(sigma > 0, density, -np.inf)

    def draw(rng: np.random.Generator, size: int) -> float:
        shape, rate, _ = by_size[:, size]
        return np.sqrt(rate / rng.standard_gamma(shape)) if shape else estimate

    return custom(
        "sigma",
        "RootInverseGamma",
        size,
        start=estimate,
        logp=logp,
        draw=draw,
        default_transform=transforms.log,
    )


def _shape(name: str) -> Tensor:
    """A parameter with one of `LOG_PRIORS`, under which c * value**d is a gamma variable."""
    a, b, c, d = LOG_PRIORS[name]
    return custom(
        name,
        "GeneralizedGamma",
        start=(b / d / c) ** (1 / d),
        logp=lambda x: pt.switch(x > 0, a + (b - 1) * pt.log(x) - c * x**d, -np.inf),
        draw=lambda rng: (rng.standard_gamma(b / d) / c) ** (1 / d),
        default_transform=transforms.log,
    )


def declare_parameters(
    likelihood: str, size: Tensor, noise: Floats, sd: float
) -> dict[str, Tensor]:
    """The likelihood's parameters besides its linear predictor."""
    names = likelihood_named(likelihood).parameters
    return {name: _sigma(size, noise, sd) if name == "sigma" else _shape(name) for name in names}


def _intercept(beta: Tensor, means: Floats) -> Tensor:
    """Flat. A prior draw puts the regression through the means."""
    return custom(
        "intercept",
        "Flat",
        means[-1] - beta @ means[:-1],
        start=means[-1],
        logp=lambda intercept, _: pt.zeros_like(intercept),
        draw=lambda _, centred: centred,
    )


def declare(problem: Problem) -> pm.Model:
    rows, terms, likelihood = problem.design.rows, problem.design.terms, problem.likelihood
    space, prior, reduction = problem.space, problem.posterior.prior, problem.reduction
    coords = {"term": terms.names, "coef": terms.columns, "obs": range(len(rows.index))}
    with pm.Model(coords=coords, model=None) as model:
        gamma = declare_indicators("gamma", space, "term")
        included, size = reduction.in_use(gamma), model_size(gamma, space)
        noise = prior.noise if isinstance(prior, Scales) else np.zeros((3, len(space.log_size)))
        given = declare_parameters(likelihood, size, noise, reduction.noise_sd)
        if isinstance(prior, Scales):
            kind = independent_slab if prior.is_point_mass else continuous_spike
            beta = kind(included, prior, reduction)
        else:
            beta = zellner_slab(included, given["sigma"], prior, reduction)
        mean = _intercept(beta, reduction.scatter.mean) + times(rows.X, beta)
        mean += 0.0 if rows.offset is None else rows.offset
        observe(likelihood, mean, given, rows)
    return model
