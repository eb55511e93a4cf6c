"""Whether a run can be trusted, by one standard for every sampler.

ArviZ gives a constant indicator an R-hat of NaN, and passes chains that are stuck at different
values. Here the first is healthy and the second is flagged.
"""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.messages import SamplingWarning, listed, warn
from ssvs_pymc.results.prediction import problem_of
from ssvs_pymc.results.predictor import predicting_names
from ssvs_pymc.results.result import Result

MOST_SPREAD = 0.1
MOST_MCSE = 0.03
MOST_R_HAT = 1.05
LEAST_ESS = 100
MOST_DIVERGENT = 0.005  # of the draws
STUCK_ODDS = 0.1
STUCK_CHECK_WORK = 0.5e9  # counted nanoseconds


type Mixing = Callable[[NDArray], dict[str, Floats]]


def _mixing(draws: NDArray, mixing: Mixing) -> pd.DataFrame:
    switches = np.count_nonzero(draws[:, 1:] != draws[:, :-1], axis=(0, 1))
    return pd.DataFrame({"switches": switches} | mixing(draws))


def _wary_mixing(draws: NDArray) -> dict[str, Floats]:
    """Quick, with a margin for the differences from ArviZ's."""
    return {"ess": monte_carlo.ess(draws) / 2, "r_hat": monte_carlo.r_hat(draws) + 0.01}


def _indicator_mixing(result: Result, terms: Ints, mixing: Mixing) -> pd.DataFrame:
    """Without reading the draws of terms that were never in, which may be most of very many."""
    seen = np.flatnonzero(np.isin(terms, result.models.draws.models.rows.indices))
    table = (
        _mixing(result.stored.gamma(terms[seen]), mixing).set_axis(seen).reindex(range(len(terms)))
    )
    return table.fillna({"switches": 0, "r_hat": 1.0}).astype({"switches": int})


def _stuck(result: Result, still: Bools) -> Bools:
    """Terms that never switched, though the evidence of a chain's last model says they should."""
    stuck, terms = np.zeros_like(still), np.flatnonzero(still)
    if result.problem is None or not len(terms):
        return stuck
    posterior, draws = result.problem.posterior, result.models.draws
    last = draws.models[draws.index[0, -1:]].dense()[0]
    terms = terms[: int(STUCK_CHECK_WORK / posterior.evidence_cost(last.sum()))]
    models = np.vstack([last, last ^ (terms[:, None] == np.arange(len(last)))])
    weight = result.space.log_weight(models)
    weight[weight > -np.inf] += posterior.log_evidence(models[weight > -np.inf])
    stuck[terms] = weight[1:] - weight[0] > np.log(STUCK_ODDS)
    return stuck


def _indicators(result: Result, terms: Bools, mixing: Mixing) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "mean": result.models.pip[terms],
            "mcse": result.models.pip_mcse[terms],
            "chain_spread": np.ptp(result.stored.pip_by_chain()[:, terms], axis=0),
        }
    ).join(_indicator_mixing(result, np.flatnonzero(terms), mixing))
    still = np.zeros_like(terms)
    # The collapsed kernel reports these very odds in its inclusion probabilities.
    if result.method not in ("collapsed", "exact"):
        still[terms] = table["switches"] == 0
    problems = {
        "chains disagree": (table["chain_spread"] > MOST_SPREAD) & (table["r_hat"] > MOST_R_HAT),
        "stuck": _stuck(result, still & result.space.free)[terms],
        "imprecise": table["mcse"] > MOST_MCSE,
    }
    return _with_problem(table.set_axis(list(result.space.terms.named(terms))), problems)


def _overall(result: Result, mixing: Mixing) -> pd.DataFrame:
    series = {"(model size)": result.stored.sizes}
    if (log_posterior := result.stored.statistic("log_posterior")) is not None:
        series["(log posterior)"] = log_posterior
    draws = np.dstack(list(series.values())).astype(float)
    means = {"mean": draws.mean(axis=(0, 1)), "mcse": monte_carlo.mcse(draws)}
    table = pd.DataFrame(means).assign(chain_spread=np.ptp(draws.mean(axis=1), axis=0))
    table = table.join(_mixing(draws, mixing)).set_axis(list(series))
    too_few = (table["ess"] < LEAST_ESS) | (draws.shape[1] < monte_carlo.FEWEST_DRAWS)
    problems = {"chains disagree": table["r_hat"] > MOST_R_HAT, "too few effective draws": too_few}
    return _with_problem(table, problems)


def _with_problem(table: pd.DataFrame, problems: dict[str, Any]) -> pd.DataFrame:
    return table.assign(problem=np.select(list(problems.values()), list(problems), ""))


def diagnose(
    result: Result, above: float = -1, mixing: Mixing = monte_carlo.mixing
) -> pd.DataFrame:
    """Of the terms whose inclusion probability is `above` this."""
    parts = _indicators(result, result.models.pip > above, mixing), _overall(result, mixing)
    table = pd.concat(parts).rename_axis("quantity")
    return table.assign(problem="") if result.exact else table


def flagged(result: Result, above: float = -1) -> pd.Series:
    """The problems that `diagnose` finds, by quantity. A sound run is passed without ArviZ."""
    for mixing in (_wary_mixing, monte_carlo.mixing):
        problems = diagnose(result, above, mixing)["problem"]
        if (problems == "").all():
            break
    return problems[problems != ""]


def worded(problems: pd.Series) -> list[str]:
    """Each kind of problem once, with where it is."""
    groups = problems.groupby(problems.to_numpy(), sort=False).groups
    return [f"{problem}: {listed(names.unique())}" for problem, names in groups.items()]


class Convergence(NamedTuple):
    """The worst ESS and R-hat of any coefficient or other parameter, and all that is wrong."""

    ess: float
    r_hat: float
    divergences: float  # NaN for a sampler that cannot have any
    problems: list[str]

    @classmethod
    def of(cls, result: Result) -> "Convergence":
        names = ["beta", *predicting_names(problem_of(result).design.likelihood)]
        found = monte_carlo.mixing(np.dstack([result.variables[name] for name in names]))
        ess, r_hat = float(np.fmin.reduce(found["ess"])), float(found["r_hat"].max())
        diverging = result.stored.statistic("diverging")
        divergences = np.nan if diverging is None else float(diverging.sum())
        checks = {
            f"{divergences:,.0f} divergences": divergences
            > MOST_DIVERGENT * math.prod(result.stored.shape),
            f"R-hat {r_hat:.2f}": r_hat > MOST_R_HAT,
            f"ESS {np.nan_to_num(ess):.0f}": not ess >= LEAST_ESS,
        }
        problems = [problem for problem, failed in checks.items() if failed]
        problems += worded(flagged(result)) if result.has_models else []
        return cls(ess, r_hat, divergences, problems)


def warn_of(problems: Collection[str], run: str, remedy: str) -> None:
    if problems:
        warn(f"{run} cannot be trusted ({'; '.join(problems)}). {remedy}", SamplingWarning)


def warn_if_unreliable(result: Result) -> None:
    collapsed = result.method == "collapsed"
    remedy = "Raise draws, or set target_mcse" if collapsed else "Use collapsed=True"
    warn_of(
        worded(flagged(result, 0.005 if collapsed else -1)),
        "This run",
        "Its probabilities may be off by more than their reported errors. "
        f"{remedy}; fit.diagnose() has the details.",
    )
