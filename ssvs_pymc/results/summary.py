"""The table of coefficients."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import BLOCK_CELLS, Floats, spans
from ssvs_pymc.common.checks import require_share
from ssvs_pymc.evidence.bayes_factors import BOUNDS
from ssvs_pymc.results.result import Result

_NEVER_IN = {"mean": 0.0, "sd": 0.0, "lower": 0.0, "upper": 0.0, "ess": np.nan, "r_hat": 1.0}


def tails(ci_prob: float) -> list[float]:
    """The quantiles that bound an equal-tailed interval."""
    require_share("ci_prob", ci_prob, 0.95)
    return [(1 - ci_prob) / 2, (1 + ci_prob) / 2]


def moments(draws: Floats, ci_prob: float) -> dict[str, Floats]:
    """Of (chain, draw, variable) draws."""
    by_variable = np.sort(draws.reshape(-1, draws.shape[-1]).T.copy(), axis=1)
    lower, upper = np.quantile(by_variable, tails(ci_prob), axis=1, overwrite_input=True)
    mean, sd = by_variable.mean(axis=1), by_variable.std(axis=1)
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}


def _inclusion(result: Result) -> dict[str, Floats]:
    if result.has_models:
        return {"pip": result.models.pip, "pip_mcse": result.models.pip_mcse}
    if "gamma" not in result.variables:
        return {}
    above = (result.variables["gamma"].to_numpy() > 0.5).astype(np.int8)
    return {"pip": above.mean(axis=(0, 1)), "pip_mcse": monte_carlo.mcse(above)}


def inclusion_column(result: Result, name: str) -> pd.Series:
    if not (columns := _inclusion(result)):
        raise AttributeError(
            f"The {result.method} prior has no gamma, so no inclusion probabilities. "
            "summary() has the coefficients, and Regression.sample() selects terms."
        )
    terms = pd.Index(result.space.terms.names, name="term")
    return pd.Series(columns[name], terms, name=name, copy=True)


def coefficient_table(result: Result, ci_prob: float) -> pd.DataFrame:
    terms, stored = result.space.terms, result.stored
    tails(ci_prob)
    by_term: dict[str, Any] = {"term": np.array(terms.names, dtype=object)} | _inclusion(result)
    if result.has_models:
        factors = result.models.quick_bayes_factors()
        by_term["log_bf"] = factors["log_bf"].to_numpy()
        if factors["kind"].isin(BOUNDS).any():
            by_term["log_bf_kind"] = factors["kind"].to_numpy()
    table = {name: values[terms.term_of_column] for name, values in by_term.items()}
    if stored.has_beta:
        table |= {name: np.full(len(terms.columns), value) for name, value in _NEVER_IN.items()}
        used = stored.used_columns
        for span in spans(len(used), BLOCK_CELLS // math.prod(stored.shape)):
            beta = stored.beta(used[span])
            for name, values in (moments(beta, ci_prob) | monte_carlo.mixing(beta)).items():
                table[name][used[span]] = values
    return pd.DataFrame(table, pd.Index(terms.columns, name="coef"))
