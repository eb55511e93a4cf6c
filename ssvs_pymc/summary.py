"""The table of coefficients."""

import math

import numpy as np
import pandas as pd

from ssvs_pymc import monte_carlo
from ssvs_pymc.arrays import Floats
from ssvs_pymc.checks import require_share
from ssvs_pymc.design.rows import spans
from ssvs_pymc.evidence.bayes_factors import BOUNDS
from ssvs_pymc.evidence.posterior import ModelPosterior
from ssvs_pymc.stored import Stored

BLOCK_CELLS = 2**19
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


def coefficient_table(models: ModelPosterior, stored: Stored, ci_prob: float) -> pd.DataFrame:
    terms = models.space.terms
    tails(ci_prob)
    factors = models.quick_bayes_factors()
    by_term = {
        "term": np.array(terms.names, dtype=object),
        "pip": models.pip,
        "pip_mcse": models.pip_mcse,
        "log_bf": factors["log_bf"].to_numpy(),
    }
    if factors["kind"].isin(BOUNDS).any():
        by_term["log_bf_kind"] = factors["kind"].to_numpy()
    table = {name: values[terms.term_of_column] for name, values in by_term.items()}
    if stored.has_beta:
        table |= {name: np.full(len(terms.columns), value) for name, value in _NEVER_IN.items()}
        used = stored.used_columns
        for span in spans(len(used), BLOCK_CELLS // math.prod(stored.shape)):
            beta = stored.beta(used[span])
            mixing = {"ess": monte_carlo.ess(beta), "r_hat": monte_carlo.r_hat(beta)}
            for name, values in (moments(beta, ci_prob) | mixing).items():
                table[name][used[span]] = values
    return pd.DataFrame(table, pd.Index(terms.columns, name="coef"))
