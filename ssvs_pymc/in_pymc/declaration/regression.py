"""The whole model of a `Regression`."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.in_pymc.declaration.coefficients import normal_slab, zellner_slab
from ssvs_pymc.in_pymc.declaration.custom import Tensor, custom, times
from ssvs_pymc.in_pymc.declaration.indicators import declare_indicators, model_size
from ssvs_pymc.in_pymc.declaration.response import declare_parameters, observe
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.problem import Problem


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
    rows, terms, likelihood = problem.design.rows, problem.design.terms, problem.design.likelihood
    space, prior, reduction = problem.space, problem.posterior.prior, problem.reduction
    coords = {"term": terms.names, "coef": terms.columns, "obs": range(len(rows.index))}
    with pm.Model(coords=coords, model=None) as model:
        gamma = declare_indicators("gamma", space, "term")
        included, size = reduction.in_use(gamma), model_size(gamma, space)
        noise = prior.noise if isinstance(prior, Scales) else np.zeros((3, len(space.log_size)))
        given = declare_parameters(likelihood, size, noise, reduction.noise_sd)
        if isinstance(prior, Scales):
            beta = normal_slab(included, prior, reduction)
        else:
            beta = zellner_slab(included, given["sigma"], prior, reduction)
        mean = _intercept(beta, reduction.scatter.mean) + times(rows.X, beta)
        mean += 0.0 if rows.offset is None else rows.offset
        observe(likelihood, mean, given, rows)
    return model
