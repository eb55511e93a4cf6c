"""The priors on the coefficients, one row of a table each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ssvs_pymc.common.messages import listed
from ssvs_pymc.in_pymc.declaration.custom import Tensor, log_normal
from ssvs_pymc.nuts.coordinates import Coordinates
from ssvs_pymc.priors.defaults import default_scales
from ssvs_pymc.priors.models import BetaBinomial
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.problem import Problem

TEMPERATURE = 0.25
SLAB_DEGREES = 4  # of the Student-t slab of the regularised horseshoe


def _own_scales(problem: Problem, needs_spike: bool) -> Scales:
    """The regression's prior, if each indicator touches nothing but its own coefficients."""
    scales, space = problem.posterior.prior, problem.space
    tied = space.children
    tied = tied[~space.allowed_children(space.forced_in)] if space.heredity else tied
    if not isinstance(scales, Scales):
        cause = f"{problem.prior!r} ties the slabs together. Use GeorgeMcCulloch()"
    elif needs_spike and scales.is_point_mass:
        cause = "a point mass has no density for NUTS to follow. Use GeorgeMcCulloch()"
    elif scales.correlation is not None:
        cause = "R ties the coefficients together. Leave R out"
    elif np.ptp(scales.noise, axis=1).any():
        cause = "nu or lam depends on the model's size. Give one number each"
    elif names := [space.terms.names[term] for term in tied if space.free[term]]:
        cause = f"heredity ties {listed(names)} to other terms. Use heredity=None"
    elif space.log_size[space.size(~space.forced_out)] == -np.inf:
        cause = "max_size ties the indicators together. Leave it out"
    else:
        return scales
    raise ValueError(f"gamma cannot be {'summed out' if needs_spike else 'relaxed'}: {cause}.")


def _default_scales(problem: Problem) -> Scales:
    reduction, space = problem.reduction, problem.space
    return default_scales(reduction, space, np.ones(len(space.terms), dtype=bool), False)


def _log_odds(problem: Problem) -> Tensor:
    """Of the free terms, which are independent given these."""
    space, prior = problem.space, problem.model_prior
    if not isinstance(prior, BetaBinomial) or not space.free.any():
        return pt.as_tensor(space.log_odds[space.free])
    a = prior.a + space.size(space.forced_in)
    if prior.max_rate is None:
        share = pm.Beta("share", a, a * (1 / space.inclusion[space.free][0] - 1))
    else:
        whole = pm.Beta.dist(a, prior.b + space.size(space.forced_out))
        share = pm.Truncated("share", whole, 0, prior.max_rate, initval=prior.max_rate / 2)
    return pt.full(int(space.free.sum()), pt.log(share) - pt.log1p(-share))


def _by_term(free: Tensor, space: ModelSpace) -> Tensor:
    """With 0 or 1 for the forced terms."""
    return pt.as_tensor(space.forced_in.astype(float))[np.flatnonzero(space.free)].set(free)


def _marginal(problem: Problem, coordinates: Coordinates, _: Tensor) -> Tensor:
    space, scales = problem.space, coordinates.scales
    u, log_odds = coordinates.widened(), _log_odds(problem)
    slab = log_normal(u, scales.slab)
    # Relative to the slab, whose density does not vanish at a strong effect.
    spike = pt.zeros(len(space.terms))[coordinates.reduction.term_of_column].inc(
        log_normal(u, scales.spike) - slab
    )
    against = spike[np.flatnonzero(space.free)] - log_odds
    mixture = pt.sum(pt.softplus(against) - pt.softplus(-log_odds))
    pm.Potential("prior", slab.sum() + mixture + spike[np.flatnonzero(space.forced_out)].sum())
    pm.Deterministic("inclusion_probability", _by_term(pt.sigmoid(-against), space))
    return u


def _relaxed(problem: Problem, coordinates: Coordinates, _: Tensor) -> Tensor:
    """The binary Concrete distribution: gamma exceeds 0.5 with the model prior's probability."""
    space, scales = problem.space, coordinates.scales
    latent = pm.Logistic("latent", _log_odds(problem), initval=np.ones(space.free.sum()))
    gamma = pm.Deterministic("gamma", _by_term(pt.sigmoid(latent / TEMPERATURE), space))
    gamma = gamma[coordinates.reduction.term_of_column]
    if scales.is_point_mass:
        return coordinates.normal(gamma * scales.slab)
    return coordinates.normal(scales.spike * pt.exp(gamma * np.log(scales.slab / scales.spike)))


def _horseshoe(
    problem: Problem, coordinates: Coordinates, noise: Tensor, regularized: bool
) -> Tensor:
    """With the global scale and the slab of Piironen and Vehtari (2017), and one scale a term."""
    space, slab = problem.space, coordinates.scales.slab
    owner = coordinates.reduction.term_of_column
    expected = space.inclusion[space.free].sum()
    odds = expected / (space.free.sum() - expected) if expected else 1.0
    shrinkage = odds * pm.HalfCauchy("global_scale", 1.0) * noise
    owners, own = np.unique(owner, return_inverse=True)
    sds = shrinkage * pm.HalfCauchy("local_scale", 1.0, shape=len(owners))[own] * coordinates.errors
    if regularized:
        variance = pm.InverseGamma("slab_variance", SLAB_DEGREES / 2, SLAB_DEGREES / 2)
        sds = sds / pt.sqrt(1 + (sds / slab) ** 2 / variance)
    return coordinates.normal(sds * space.free[owner] + slab * space.forced_in[owner])


@dataclass(frozen=True)
class Variant:
    """
    Attributes
    ----------
    scales : the spike, slab and noise prior to build on. It refuses what the variant cannot take.
    declare : u, given sigma over its rough estimate (1 where the likelihood has none).
    """

    scales: Callable[[Problem], Scales]
    declare: Callable[[Problem, Coordinates, Tensor], Tensor]
    target_accept: float


VARIANTS = {
    "marginal": Variant(partial(_own_scales, needs_spike=True), _marginal, 0.9),
    "horseshoe": Variant(_default_scales, partial(_horseshoe, regularized=False), 0.95),
    "regularized_horseshoe": Variant(_default_scales, partial(_horseshoe, regularized=True), 0.95),
    "relaxed": Variant(partial(_own_scales, needs_spike=False), _relaxed, 0.95),
}
