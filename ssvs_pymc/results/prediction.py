"""What a result predicts from, and the new rows that it predicts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws, by_chain, end_to_end
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.design.design import Weighting
from ssvs_pymc.evidence.selection import selected
from ssvs_pymc.likelihoods import readers_of
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.foreign_draws import missing_draws
from ssvs_pymc.results.predictor import Predictor, predicting_names
from ssvs_pymc.results.result import Result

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
    design = problem_of(result).design
    weighting: Weighting = "optional" if kind == "log density" else "ignored"
    if design.likelihood.has_sigma and kind in ("observation", "log density"):
        weighting = "required"
    for name in given:
        if name not in ("weights", "offset") and not readers_of(name):
            raise TypeError(f"Prediction has no argument named {name!r}. See help(fit.predict).")
    return design.encode(new, **given, **response, weighting=weighting)


def predictor_of(result: Result, model: str | Iterable[str] = "average") -> Predictor:
    likelihood = problem_of(result).design.likelihood
    names = predicting_names(likelihood)
    if isinstance(model, str) and model == "average":
        if absent := [name for name in names if name not in result.variables]:
            raise missing_draws(absent)
        others = {name: result.variables[name].to_numpy() for name in names}
        return Predictor(likelihood, result.stored.coefficients, others)
    if not result.has_models:
        raise ValueError(f"The {result.method} prior has no models to choose. Leave model out.")
    gamma = _named_model(result, model) | result.space.always
    return Predictor(likelihood, *_draws_of_one_model(result, gamma, names))


def _named_model(result: Result, model: str | Iterable[str]) -> Bools:
    if not isinstance(model, str):
        return result.space.terms.mask(model)
    if model not in _MODELS:
        raise ValueError(f"model must be {listed(_MODELS)} or a list of terms, not {model!r}.")
    if model == "median":
        return selected(result.models)
    return result.space.terms.mask(result.models.best_model)


def _draws_of_one_model(result: Result, gamma: Bools, names: list[str]) -> tuple[Any, Draws]:
    """A `Predictor`'s draws given one model, which the model prior need not allow."""
    space, shape = result.space, result.stored.shape
    anything = replace(
        space,
        heredity=None,
        forced_in=space.always,
        forced_out=~(space.counted | space.always),
        log_size=np.zeros_like(space.log_size),
    )
    only = anything.restrict(gamma, ~gamma)
    rng = np.random.default_rng(result.seed)
    chain = problem_of(result).sampler.chain(rng, space=only, sparse=True)
    for _ in chain.tune(100):
        pass
    draws = end_to_end([chain.advance(count) for count in chain.batches(shape[0] * shape[1])])
    return draws["beta"], by_chain({name: draws[name] for name in names}, shape[0])
