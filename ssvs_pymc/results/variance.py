"""How the response's variance divides between the terms in the model, the spikes and the noise."""

import numpy as np

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.results.result import Result

MOST_DRAWS = 100


def variance_shares(result: Result) -> Floats | None:
    """Their posterior means in that order, after the `always` terms. None without a spike.

    Behind a link they are on its scale, where the noise is that of a typical row.
    """
    problem = result.problem
    prior = None if problem is None else problem.posterior.prior
    if problem is None or not isinstance(prior, Scales) or prior.is_point_mass:
        return None
    reduction, stored = problem.reduction, result.stored
    if not stored.has_beta:
        return None
    count = stored.coefficients.shape[0]
    draws = np.linspace(0, count - 1, min(count, MOST_DRAWS)).astype(int)
    working = prior.from_coefficients(stored.coefficients[draws][:, reduction.columns])
    included = result.variables["gamma"].to_numpy().reshape(count, -1)[draws]
    included = included[:, reduction.term_of_column]
    columns = np.asarray(reduction.predictors)
    named, spikes = (
        np.sum((prior.to_coefficients(working * own) @ columns.T) ** 2, axis=1)
        for own in (included, 1 - included)
    )
    noise = np.full(len(draws), prior.lam[0])
    if reduction.has_sigma and "sigma" in result.variables:
        noise = result.variables["sigma"].to_numpy().ravel()[draws] ** 2
    parts = np.array([named, spikes, reduction.df * noise])
    return np.mean(parts / parts.sum(axis=0), axis=1)
