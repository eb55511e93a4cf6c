"""Finding a block in the model that a user sampled."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import logit, logsumexp, xlog1py, xlogy

from ssvs_pymc.common.messages import DataWarning, listed, unknown_name, warn
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock
from ssvs_pymc.priors.space import ModelSpace

PRIOR_DRAWS = 200_000
QUANTILES = 4000


def _block_named(model: pm.Model, name: str | None) -> SlabBlock:
    if not isinstance(model, pm.Model):
        raise TypeError(f"model must be the pm.Model that was sampled, not {type(model).__name__}.")
    blocks = {block.name: block for own in model.free_RVs if (block := SlabBlock.of(own))}
    if not blocks:
        raise ValueError(
            "The model holds no spike_slab block. For other indicators, use Fit.from_gamma."
        )
    if name is None and len(blocks) > 1:
        raise ValueError(f"The model holds the blocks {listed(blocks)}. Name one of them.")
    if name is not None and (name := model.name_for(name)) not in blocks:
        raise unknown_name("spike_slab block", name, list(blocks))
    return blocks[name or next(iter(blocks))]


def _marginal_space(block: SlabBlock, inclusion: Tensor) -> ModelSpace:
    """The prior on models, with a random inclusion probability integrated out by simulation."""
    space, free = block.space, np.flatnonzero(block.space.free)
    count = min(PRIOR_DRAWS, 20 * PRIOR_DRAWS // len(free))
    drawn = pm.draw(inclusion[free], count, random_seed=0)
    if (drawn == drawn[:, :1]).all():
        shared = np.quantile(drawn[:, 0], (np.arange(QUANTILES) + 0.5) / QUANTILES)
        sizes = np.arange(len(free) + 1)[:, None]
        weights = xlogy(sizes, shared) + xlog1py(len(free) - sizes, -shared)
        return replace(space, log_size=logsumexp(weights, axis=1) - np.log(QUANTILES))
    if drawn.sum(axis=1).var() > 1.2 * drawn.var(axis=0).sum() + 1e-12:
        warn(
            f"The inclusion probabilities of {block.name!r} share a hyperparameter. Bayes factors "
            "and evidences of more than one term treat them as independent; posterior "
            "probabilities of terms and models are not affected.",
            DataWarning,
        )
    log_odds = np.zeros(len(space.terms))
    log_odds[free] = logit(drawn.mean(axis=0)).clip(-700, 700)
    return replace(space, log_odds=log_odds)


def regression_of(model: pm.Model, name: str | None) -> Any:
    """The Regression behind the model, unless something added has changed its posterior."""
    declared = hasattr(model, "regression") and name in (None, "beta")
    return model.regression if declared and RegressionBlock.of(model["gamma"]) else None


def block_variables(model: pm.Model, name: str | None) -> tuple[str, str, ModelSpace]:
    """The names of a block's indicators and coefficients, and its prior on models."""
    if hasattr(model, "regression") and name in (None, "beta"):
        return "gamma", "beta", model.regression.space
    block = _block_named(model, name)
    inclusion = block.hyperparameters(model)[0]
    space = block.space if inclusion is None else _marginal_space(block, inclusion)
    return block.gamma, block.name, space
