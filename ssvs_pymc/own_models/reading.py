"""One block's draws out of a whole model's, in the form that `Fit` reads."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from scipy.special import logit, logsumexp, xlog1py, xlogy

from ssvs_pymc.declaration.custom import Tensor
from ssvs_pymc.messages import DataWarning, listed, unknown_name, warn
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.results.foreign_draws import aligned_tree
from ssvs_pymc.results.trees import to_tree
from ssvs_pymc.steps.regression import RegressionBlock
from ssvs_pymc.steps.slab_block import SlabBlock
from ssvs_pymc.steps.update import inclusion_statistic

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


def read_block(
    idata: xr.DataTree, model: pm.Model, name: str | None
) -> tuple[xr.DataTree, ModelSpace]:
    if hasattr(model, "regression") and name in (None, "beta"):
        gamma, beta, space = "gamma", "beta", model.regression.space
    else:
        block = _block_named(model, name)
        gamma, beta, inclusion = block.gamma, block.name, block.hyperparameters(model)[0]
        space = block.space if inclusion is None else _marginal_space(block, inclusion)
    statistic = inclusion_statistic(gamma)
    idata = aligned_tree(idata, model, gamma, beta, statistic)
    draws = {"gamma": idata["posterior"][gamma].to_numpy()}
    draws["beta"] = idata["posterior"][beta].to_numpy()
    if statistic in idata.children.get("sample_stats", ()):
        draws["inclusion_probability"] = idata["sample_stats"][statistic].to_numpy()
    return to_tree(draws, space.terms), space
