"""Whether a run can be trusted, judged on its indicators.

ArviZ gives a constant indicator an R-hat of NaN, and passes chains that are stuck at different
values. Here the first is healthy and the second is flagged.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools, Ints
from ssvs_pymc.common.messages import SamplingWarning, listed, warn
from ssvs_pymc.results.result import Result

MOST_SPREAD = 0.1
MOST_MCSE = 0.03
MOST_R_HAT = 1.05
LEAST_ESS = 100
STUCK_ODDS = 0.1
STUCK_CHECK_WORK = 0.5e9  # counted nanoseconds


def _mixing(draws: NDArray) -> pd.DataFrame:
    """Of (chain, draw, series) draws. Only series that vary cost anything."""
    varying = np.flatnonzero(draws.min(axis=(0, 1)) != draws.max(axis=(0, 1)))
    table = np.tile([0.0, np.nan, 1.0], (draws.shape[-1], 1))
    own = draws[..., varying]
    switches = np.count_nonzero(own[:, 1:] != own[:, :-1], axis=(0, 1))
    table[varying] = np.column_stack([switches, monte_carlo.ess(own), monte_carlo.r_hat(own)])
    return pd.DataFrame(table, columns=["switches", "ess", "r_hat"]).astype({"switches": int})


def _indicator_mixing(result: Result, terms: Ints) -> pd.DataFrame:
    """Without reading the draws of terms that were never in, which may be most of very many."""
    seen = np.flatnonzero(
        np.isin(terms, result.space.terms.term_of_column[result.stored.used_columns])
    )
    table = _mixing(result.stored.gamma(terms[seen])).set_axis(seen).reindex(range(len(terms)))
    return table.fillna({"switches": 0, "r_hat": 1.0}).astype({"switches": int})


def _stuck(result: Result, still: Bools) -> Bools:
    """Terms that never switched, though the evidence of a chain's last model says they should."""
    stuck, terms = np.zeros_like(still), np.flatnonzero(still)
    if result.problem is None or not len(terms):
        return stuck
    posterior, last = (
        result.problem.posterior,
        result.models.draws.models[result.models.draws.index[0, -1:]].dense()[0],
    )
    terms = terms[: int(STUCK_CHECK_WORK / posterior.evidence_cost(last.sum()))]
    models = np.vstack([last, last ^ (terms[:, None] == np.arange(len(last)))])
    weight = result.space.log_weight(models)
    weight[weight > -np.inf] += posterior.log_evidence(models[weight > -np.inf])
    stuck[terms] = weight[1:] - weight[0] > np.log(STUCK_ODDS)
    return stuck


def _indicators(result: Result, terms: Bools) -> pd.DataFrame:
    posterior, models = result.variables, result.models
    by_chain = result.stored.pip_by_chain()[:, terms]
    table = _indicator_mixing(result, np.flatnonzero(terms)).set_axis(
        list(result.space.terms.named(terms))
    )
    table.insert(0, "mean", models.pip[terms])
    table.insert(1, "mcse", models.pip_mcse[terms])
    table.insert(2, "chain_spread", np.ptp(by_chain, axis=0))
    still = np.zeros_like(terms)
    # The collapsed kernel reports these very odds in its inclusion probabilities.
    if posterior.attrs.get("method") not in ("collapsed", "exact"):
        still[terms] = table["switches"] == 0
    problems = {
        "chains disagree": (table["chain_spread"] > MOST_SPREAD) & (table["r_hat"] > MOST_R_HAT),
        "stuck": _stuck(result, still & result.space.free)[terms],
        "imprecise": table["mcse"] > MOST_MCSE,
    }
    return table.assign(problem=np.select(list(problems.values()), list(problems), ""))


def _overall(result: Result) -> pd.DataFrame:
    series = {"(model size)": result.stored.sizes}
    if (log_posterior := result.stored.statistic("log_posterior")) is not None:
        series["(log posterior)"] = log_posterior
    draws = np.stack(list(series.values()), axis=-1).astype(float)
    table = _mixing(draws).set_axis(list(series))
    table.insert(0, "mean", draws.mean(axis=(0, 1)))
    table.insert(1, "mcse", monte_carlo.mcse(draws))
    table.insert(2, "chain_spread", np.ptp(draws.mean(axis=1), axis=0))
    problems = {
        "chains disagree": table["r_hat"] > MOST_R_HAT,
        "too few effective draws": (table["ess"] < LEAST_ESS)
        | (draws.shape[1] < monte_carlo.FEWEST_DRAWS),
    }
    return table.assign(problem=np.select(list(problems.values()), list(problems), ""))


def diagnose(result: Result, terms: Bools | None = None) -> pd.DataFrame:
    terms = np.ones(len(result.space.terms), dtype=bool) if terms is None else terms
    table = pd.concat([_indicators(result, terms), _overall(result)]).rename_axis("quantity")
    return table.assign(problem="") if result.exact else table


def warn_if_unreliable(result: Result) -> None:
    collapsed = result.variables.attrs["method"] == "collapsed"
    table = diagnose(result, result.models.pip > (0.005 if collapsed else -1))
    flagged = table[table["problem"] != ""].groupby("problem", sort=False).groups
    if flagged:
        found = "; ".join(f"{problem}: {listed(names)}" for problem, names in flagged.items())
        remedy = "Raise draws, or set target_mcse" if collapsed else "Use collapsed=True"
        warn(
            f"This run cannot be trusted ({found}). Its probabilities may be off by more than "
            f"their reported errors. {remedy}; fit.diagnose() has the details.",
            SamplingWarning,
        )
