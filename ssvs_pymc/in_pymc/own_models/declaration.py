"""`spike_slab`: the declaration of a block of selectable coefficients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.checks import check_numbers
from ssvs_pymc.in_pymc.declaration.coefficients import draw_spike_and_slab, log_spike_and_slab
from ssvs_pymc.in_pymc.declaration.custom import Tensor, custom, log_normal
from ssvs_pymc.in_pymc.declaration.indicators import declare_indicators
from ssvs_pymc.in_pymc.own_models.defaults import LatePrior, reduced
from ssvs_pymc.in_pymc.own_models.predictors import Predictors
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock
from ssvs_pymc.priors.models import Bernoulli, ModelPrior, default_model_prior
from ssvs_pymc.priors.normal import GeorgeMcCulloch, PointMass


def spike_slab(
    name: str,
    X: Any,
    *,
    prior: PointMass | GeorgeMcCulloch | None = None,
    model_prior: ModelPrior | None = None,
    groups: Mapping[Any, Any] | None = None,
    inclusion: Any = None,
    slab_scale: Any = None,
) -> Tensor:
    """Add selectable coefficients to the current PyMC model, and return ``X @ beta``.

    The model gains the coefficients `name` and their indicators ``f"{name}_gamma"``. `pm.sample`
    gives them to `BinaryGibbs`, and `Fit.from_idata` reads the result. The likelihood can be any
    with a gradient, and the model should have an intercept of its own.

    Parameters
    ----------
    X : an array, a data frame or `pm.Data`, of up to 3,000 columns in any units. A data frame's
        text columns become factors, and the dims of `pm.Data` name its columns.
    prior : `PointMass()` by default, or `GeorgeMcCulloch(tau, c)`. What is left out is learned
        from the response that the effect reaches, as in `Regression`.
    model_prior : as in `Regression`.
    groups : maps a term's name to the columns that enter and leave together.
    inclusion : in place of `model_prior`, the prior inclusion probability as a tensor: a scalar,
        or one for each term.
    slab_scale : a scalar tensor that multiplies the slab's sd.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> with pm.Model() as model:
    ...     rate = pm.math.exp(pm.Normal("intercept") + spike_slab("beta", X))
    ...     _ = pm.Poisson("y", rate, observed=rng.poisson(np.exp(X[:, 1])))
    >>> list(model.named_vars)
    ['intercept', 'beta_gamma', 'beta_slab', 'beta', 'y']
    """
    model = pm.modelcontext(None)
    prior = _checked(PointMass() if prior is None else prior)
    predictors = Predictors(X, groups, model)
    terms, never = predictors.design.terms, predictors.design.constant
    alone = reduced(predictors, predictors.design.rows.X, None)
    default = default_model_prior(alone, prior.learns_slab)
    space = _model_prior(model_prior, inclusion, default).space(terms, never=never)
    late = LatePrior(
        model.name_for(name), predictors, prior, space, model, once=slab_scale is not None
    )
    prior.resolve(alone, space)  # refuses a bad setting at the user's own line
    scale = _scale(slab_scale)
    probability = None if inclusion is None else _probability(inclusion, len(terms)) * space.free

    by_term, by_coefficient = (f"{model.name_for(name)}_{dim}" for dim in ("term", "coef"))
    model.add_coords({by_term: terms.names, by_coefficient: terms.columns})
    if probability is None:
        gamma = declare_indicators(f"{name}_gamma", space, by_term)
    else:
        gamma = pm.Bernoulli(
            f"{name}_gamma", probability, dims=by_term, initval=np.zeros(len(terms), dtype=int)
        )
    included = gamma[terms.term_of_column]
    if isinstance(prior, PointMass):
        carrier = _coefficients(f"{name}_slab", included, scale, late, by_coefficient)
        beta = pm.Deterministic(name, pt.switch(included, carrier, 0.0), dims=by_coefficient)
    else:
        beta = carrier = _coefficients(name, included, scale, late, by_coefficient)
    block = SlabBlock(
        beta.name, gamma.name, carrier.name, space, late.settled_for, slab_scale is not None
    )
    block.attach(model)
    effect = predictors.times(beta)
    effect.tag.ssvs_effect = beta.name
    return effect


def _checked(prior: Any) -> PointMass | GeorgeMcCulloch:
    if not isinstance(prior, PointMass | GeorgeMcCulloch):
        raise TypeError(
            f"prior must be ssvs.PointMass() or ssvs.GeorgeMcCulloch(), not {prior!r}. "
            "The g-priors need the Gaussian likelihood of a Regression."
        )
    if given := [own for own in ("R", "nu", "lam") if getattr(prior, own, None) is not None]:
        raise ValueError(
            f"spike_slab can't use a prior with {' and '.join(given)}: its coefficients are "
            "independent, and the noise is the model's own. Give only tau and c."
        )
    return prior


def _model_prior(given: Any, inclusion: Any, default: ModelPrior) -> ModelPrior:
    if given is None:
        return default if inclusion is None else Bernoulli()
    if inclusion is not None:
        raise ValueError("inclusion takes the place of model_prior. Give one of them, not both.")
    if not isinstance(given, ModelPrior):
        raise TypeError(f"model_prior must be a prior such as ssvs.BetaBinomial(), not {given!r}.")
    return given


def _probability(inclusion: Any, count: int) -> Tensor:
    if not isinstance(inclusion, pt.TensorVariable):
        raise TypeError(
            "inclusion is for a tensor, such as pm.Beta(...). For fixed probabilities, pass "
            "model_prior=ssvs.Bernoulli(p)."
        )
    if (shape := tuple(inclusion.shape.eval(mode="FAST_COMPILE").tolist())) not in ((), (count,)):
        raise ValueError(
            f"inclusion must be a scalar or hold {count} values, one a term, but its "
            f"shape is {shape}."
        )
    return inclusion


def _scale(slab_scale: Any) -> Tensor:
    if not isinstance(slab_scale, pt.TensorVariable):
        check_numbers("slab_scale", slab_scale)
    scale = pt.as_tensor(1.0 if slab_scale is None else slab_scale).astype("float64")
    if scale.ndim:
        raise ValueError(
            "slab_scale must be a scalar. For a fixed scale of each coefficient, pass "
            "prior=ssvs.PointMass(scale=...)."
        )
    return scale


def _coefficients(name: str, included: Tensor, scale: Tensor, late: LatePrior, dims: str) -> Tensor:
    """A coefficient that the effect does not use is noise of a typical size, whatever the scale."""
    point_mass = isinstance(late.prior, PointMass)
    selectable = ~late.predictors.design.constant[late.space.terms.term_of_column]

    def logp(beta: Tensor, included: Tensor, scale: Tensor) -> Tensor:
        prior, reduction = late.settled()
        own, used = reduction.columns, included if point_mass else pt.as_tensor(selectable)
        spare = (1 - used) * log_normal(beta, reduction.typical_coefficients)
        return log_spike_and_slab(beta[own], included[own], scale, prior, reduction) + spare.sum()

    def draw(rng: np.random.Generator, included: Floats, scale: float) -> Floats:
        prior, reduction = late.settled()
        beta, own = rng.normal(0, reduction.typical_coefficients), reduction.columns
        drawn = draw_spike_and_slab(rng, included[own], scale, prior)
        beta[own] = np.where(included[own], drawn, beta[own]) if point_mass else drawn
        return beta

    options: dict[str, Any] = {"logp": logp, "draw": draw, "signature": "(c),()->(c)", "dims": dims}
    return custom(name, "SpikeAndSlab", included, scale, start=np.zeros(len(selectable)), **options)
