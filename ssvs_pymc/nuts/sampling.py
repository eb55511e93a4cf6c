"""Running NUTS on one variant."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
from arviz_base import rc_context

from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.common.limits import require_room_for_draws
from ssvs_pymc.common.messages import unknown_name
from ssvs_pymc.fit import Fit
from ssvs_pymc.nuts.model import ContinuousModel
from ssvs_pymc.nuts.priors import VARIANTS
from ssvs_pymc.nuts.result import ShrinkageFit
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.diagnostics import Convergence, warn_of
from ssvs_pymc.results.trees import to_tree
from ssvs_pymc.samplers.driver import Seed

# How every fit labels its draws, whatever the user has set for ArviZ.
ARVIZ_LAYOUT = {"data.index_origin": 0, "data.sample_dims": ("chain", "draw")}


def sample_nuts(
    regression: Problem,
    variant: str,
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    target_accept: float | None = None,
    **options: Any,
) -> Fit | ShrinkageFit:
    """Fit the regression with NUTS, under a prior that has no discrete variable.

    Parameters
    ----------
    variant : "marginal" sums gamma out, and has the posterior of `sample`. "relaxed" lets gamma lie
        between 0 and 1. "horseshoe" and "regularized_horseshoe" replace the spike and slab, and
        take the expected number of terms from the model prior.
    draws, tune, chains, cores, random_seed : as in `pm.sample`, which uses nutpie if it is there.
    target_accept : by default 0.9 for "marginal", and 0.95 for the others.
    **options : go to `pm.sample`, such as ``nuts_sampler="pymc"`` or ``nuts={...}``.

    Returns
    -------
    A `Fit` for "marginal", and otherwise a `ShrinkageFit`. Both have `idata`, `summary`, `predict`
    and `loo`. A `SamplingWarning` says when the run has not converged.
    """
    if not isinstance(variant, str) or variant not in VARIANTS:
        raise unknown_name("NUTS variant", variant, list(VARIANTS))
    draws, chains = whole_number("draws", draws, 1), whole_number("chains", chains, 1)
    design, rng = regression.design, np.random.default_rng(random_seed)
    key = "nuts_sampler_kwargs" if options.get("nuts_sampler_kwargs") is not None else "nuts"
    options[key] = dict(options.get(key) or {})  # a copy, since PyMC writes to it
    if target_accept is None:
        options[key].setdefault("target_accept", VARIANTS[variant].target_accept)
    else:
        options["target_accept"] = target_accept
    # Single precision would lose a narrow spike, and the likelihood of many rows.
    with pytensor.config.change_flags(floatX="float64"), rc_context(ARVIZ_LAYOUT):
        continuous = ContinuousModel(regression, VARIANTS[variant])
        require_room_for_draws(chains * draws * len(design.terms.columns))
        sampled = pm.sample(
            draws,
            tune=None if tune is None else whole_number("tune", tune, 0),
            chains=chains,
            cores=None if cores is None else whole_number("cores", cores, 1),
            random_seed=rng,
            model=continuous.model,
            var_names=continuous.recorded,
            **{"quiet": not progressbar, "compute_convergence_checks": False} | options,
        )
    named = continuous.draws(sampled["posterior"], rng)
    idata = to_tree(named, design.terms, design.y)
    own = idata["sample_stats"].data_vars if "sample_stats" in idata else {}
    idata["sample_stats"] = sampled["sample_stats"].to_dataset().assign(own)
    seconds = sampled["posterior"].attrs["sampling_time"]
    idata["posterior"].attrs.update(method=variant, sampling_time=seconds)

    kind = Fit if "inclusion_probability" in named else ShrinkageFit
    fit = kind(idata, regression.space, regression)
    remedy = "Raise draws, or target_accept against divergences, or use sample()."
    warn_of(Convergence.of(fit).problems, "This run of NUTS", remedy)
    return fit
