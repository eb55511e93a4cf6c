"""What a result predicts from, and the new rows that it predicts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from ssvs_pymc.arrays import Bools
from ssvs_pymc.chain import Draws
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.design.design import Weighting
from ssvs_pymc.design.outcome import Reading
from ssvs_pymc.evidence.selection import selected
from ssvs_pymc.gaussian.base import GaussianPosterior
from ssvs_pymc.messages import listed
from ssvs_pymc.posterior import Posterior
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.foreign_draws import missing_draws
from ssvs_pymc.results.predictor import Predictor
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.sparse_tree import sparse_beta

_MODELS = ("average", "median", "best")


def problem_of(result: Result) -> Problem:
    if result.problem is None:
        raise ValueError(
            "This fit holds draws but no regression, so it cannot predict. For a model of your "
            "own, use pm.sample_posterior_predictive and pm.compute_log_likelihood."
        )
    return result.problem


def new_rows(
    result: Result, new: Any, given: dict[str, Any], kind: str | None, **response: Any
) -> Rows:
    """Precisions shape an observation's noise. Counts of rows only multiply a log density."""
    problem = problem_of(result)
    weighting: Weighting = "optional" if kind == "log density" else "ignored"
    if problem.design.likelihood.has_sigma and kind in (
        "observation",
        "log density",
    ):
        weighting = "required"
    Reading(problem.design.likelihood, given)  # refuses a name that only `encode` would take
    return problem.design.encode(new, **given, **response, weighting=weighting)


def predictor_of(result: Result, model: str | Iterable[str] = "average") -> Predictor:
    problem, stored = problem_of(result), result.stored
    likelihood = problem.design.likelihood
    if isinstance(model, str) and model == "average":
        names = ("intercept", *likelihood.parameter_names)
        if absent := [name for name in names if name not in result.variables]:
            raise missing_draws(absent)
        others = {name: result.variables[name].to_numpy() for name in names}
        return Predictor(likelihood, stored.coefficients, others)
    if not result.has_models:
        raise ValueError(f"The {result.method} prior has no models to choose. Leave model out.")
    gamma = _named_model(result, model) | result.space.always
    return Predictor(
        likelihood, *_draws_of_one_model(problem.posterior, gamma, stored.shape, result.seed)
    )


def _named_model(result: Result, model: str | Iterable[str]) -> Bools:
    if not isinstance(model, str):
        return result.space.terms.mask(model)
    if model not in _MODELS:
        raise ValueError(f"model must be {listed(_MODELS)} or a list of terms, not {model!r}.")
    if model == "median":
        return selected(result.models)
    return result.space.terms.mask(result.models.best_model)


def _draws_of_one_model(
    posterior: Posterior, gamma: Bools, shape: tuple[int, ...], seed: int
) -> tuple[Any, Draws]:
    """A `Predictor`'s draws given one model, which the model prior need not allow."""
    space = posterior.space
    anything = replace(
        space,
        heredity=None,
        forced_in=space.always,
        forced_out=~(space.counted | space.always),
        log_size=np.zeros_like(space.log_size),
    )
    rng, only = np.random.default_rng(seed), anything.restrict(gamma, ~gamma)
    if isinstance(posterior, GaussianPosterior) and posterior.can_be_compact:
        chain = posterior.chain(rng, space=only, compact=True)
        finish = partial(sparse_beta, posterior, rng=rng)
    else:
        chain, finish = posterior.chain(rng, space=only), partial(dict)
    for _ in chain.tune(100):
        pass
    parts = [finish(chain.advance(count)) for count in chain.batches(shape[0] * shape[1])]
    beta = (vstack if issparse(parts[0]["beta"]) else np.vstack)([part["beta"] for part in parts])
    others = {
        name: np.concatenate([part[name] for part in parts])
        for name in parts[0].keys() - {"gamma", "beta", "beta_slab", "inclusion_probability"}
    }
    return beta, {name: own.reshape(*shape, *own.shape[1:]) for name, own in others.items()}
