"""The likelihood's parameters, and the response given its linear predictor."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.in_pymc.declaration.custom import Tensor, custom
from ssvs_pymc.likelihoods.base import SIGMA, Given, Likelihood, Parameter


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


def _positive(parameter: Parameter) -> Tensor:
    """Under its prior, c * value**d is a gamma variable."""
    a, b, c, d = parameter.log_prior
    return custom(
        parameter.name,
        "GeneralizedGamma",
        start=np.full(parameter.shape, parameter.start),
        logp=lambda x: pt.switch(x > 0, a + (b - 1) * pt.log(x) - c * x**d, -np.inf),
        draw=lambda rng: (rng.standard_gamma(b / d, parameter.shape) / c) ** (1 / d),
        default_transform=transforms.log,
    )


def declare_parameters(likelihood: Likelihood, size: Tensor, noise: Floats, sd: float) -> Given:
    return {
        own.name: _sigma(size, noise, sd) if own is SIGMA else _positive(own)
        for own in likelihood.parameters
    }


def observe(likelihood: Likelihood, linear: Tensor, given: Given, rows: Rows) -> None:
    """Declare y. A weight divides sigma**2 or, where there is none, multiplies the log density."""
    kind, parameters = likelihood.distribution(linear, given, rows)
    if rows.weights is None or likelihood.has_sigma:
        kind("y", **parameters, observed=rows.y, dims="obs")
        return

    def dist(*values: Tensor) -> Tensor:
        return kind.dist(**dict(zip(parameters, values, strict=False)), size=values[-1])

    def logp(y: Tensor, *values: Tensor) -> Tensor:
        return rows.weights * pm.logp(dist(*values, None), y)

    options = {"dist": dist, "logp": logp, "class_name": f"Weighted{kind.__name__}"}
    pm.CustomDist("y", *parameters.values(), **options, observed=rows.y, dims="obs")
