"""Refits over a grid of priors, to show which conclusions depend on them."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ssvs_pymc.common.checks import check_numbers
from ssvs_pymc.common.messages import SamplingWarning
from ssvs_pymc.common.workers import Progress
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial, ModelPrior
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.settled import Layout, Settled
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.diagnostics import flagged, warn_of, worded
from ssvs_pymc.results.fitting import enumerated, sampled
from ssvs_pymc.results.report import SHOWN_TERMS, success_notes
from ssvs_pymc.results.result import Result
from ssvs_pymc.samplers.driver import Plan, Seed

FACTORS = (1 / 3, 3.0)
LEAST_C = 2.0  # a slab any closer to its spike selects nothing
GRID_DRAWS = 500
MANY_TERMS = 100
MOST_SETTINGS = 1000


def _rescaled(
    prior: Scales | ZellnerSlab, spike: float, slab: float
) -> Scales | ZellnerSlab | None:
    """With these multiples of the sds; None if they bring the slab down to the spike."""
    if isinstance(prior, Scales):
        scaled = replace(prior, spike=spike * prior.spike, slab=slab * prior.slab)
        closes = slab < spike and (scaled.slab < LEAST_C * scaled.spike).any()
        return None if closes else scaled
    growth = slab**2  # of g
    if (prior.stretch != 1).any():
        return replace(prior, stretch=1 + growth * (prior.stretch - 1).clip(0))
    hyperprior = prior.hyperprior.copy()
    if len(hyperprior):
        hyperprior[2:4] *= growth
        hyperprior[4] -= hyperprior[0] * math.log(growth)
    return replace(prior, t=growth * prior.t, hyperprior=hyperprior)


def _factors(name: str, given: Any) -> list[float]:
    check_numbers(name, given)
    return sorted({1.0, *np.ravel(FACTORS if given is None else given).astype(float).tolist()})


def _share_that_expects(size: float, problem: Problem) -> float:
    """The inclusion probability that gives this mean size under the regression's heredity."""
    own = problem.space
    space = Bernoulli(expected_size=size).space(own.terms, None, ~own.counted, own.heredity)
    return float(expit(space.log_odds[space.free][0]))


def _usual_model_priors(problem: Problem) -> list[ModelPrior]:
    """Common choices on both sides of the default. They keep the user's `max_size`."""
    most = vars(problem.model_prior).get("max_size")
    count = int(problem.space.counted.sum())
    if count > MANY_TERMS or 2 * count > problem.reduction.scatter.count:
        shares = (_share_that_expects(min(size, count / 2), problem) for size in (2, 10))
        return [Bernoulli(float(f"{share:.2g}"), max_size=most) for share in shares]
    usual = BetaBinomial(1, 1), Bernoulli(0.5), Bernoulli(0.2)
    return [replace(prior, max_size=most) for prior in usual]


def _is_cheap_to_enumerate(problem: Problem) -> bool:
    """Whether visiting every model takes about as long as a short run of the sampler."""
    prior = problem.posterior.prior
    doublings = 24 if isinstance(prior, ZellnerSlab) else 19 if prior.correlation is None else 8
    small = len(problem.design.terms.columns) <= MANY_TERMS
    few = small and problem.space.log_count <= doublings * math.log(2) + 1e-9
    return few and problem.has_closed_form


def quick_fit(problem: Problem, draws: int, cores: int | None, seed: Seed) -> Result:
    """For inclusion probabilities and the best model only. The caller judges the run."""
    if _is_cheap_to_enumerate(problem):
        return enumerated(Result, problem, Plan(1, 1, cores, seed, progressbar=False))
    with warnings.catch_warnings(action="ignore", category=SamplingWarning):
        result = sampled(Result, problem, Plan(draws, 4, cores, seed, progressbar=False))
    if result.stored.shape[1] < draws:
        raise KeyboardInterrupt  # sample() caught it, but it was meant for the whole job
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """The fields are those of `Sensitivity`."""

    pip: pd.DataFrame
    mcse: pd.DataFrame
    skipped: tuple[tuple[float, float], ...] = ()
    notes: tuple[str, ...] = ()

    def summary(self) -> pd.DataFrame:
        """One row a term, the most probable first.

        Returns
        -------
        DataFrame with the regression's own `pip`; the `lowest` and `highest` on the grid;
        `selected`, the share of settings above 0.5; the `verdict`; and `driver`, the setting that
        moves the probability most. The verdict is "in" or "out" if every setting agrees, "depends"
        if some disagree, and "borderline" if Monte Carlo error leaves that open.
        """
        pip, margin = self.pip, 2 * self.mcse
        above, below = pip - margin > 0.5, pip + margin < 0.5
        cases = [above.all(), below.all(), above.any() & below.any()]
        swings = {name: np.ptp(pip.groupby(name).mean().to_numpy(), 0) for name in pip.index.names}
        table = pd.DataFrame(
            {
                "pip": pip.iloc[0],
                "lowest": pip.min(),
                "highest": pip.max(),
                "selected": (pip > 0.5).mean(),
                "verdict": np.select(cases, ["in", "out", "depends"], "borderline"),
                "driver": pd.DataFrame(swings, pip.columns).idxmax(axis=1),
            }
        )
        table.loc[table["highest"] - table["lowest"] < 0.01, "driver"] = ""
        return table.sort_values("pip", ascending=False, kind="stable")

    def __repr__(self) -> str:
        table = self.summary()
        counts = table["verdict"].value_counts(sort=False)
        how = "sampled" if self.mcse.to_numpy().any() else "exact"
        shown = table[table["highest"].rank(ascending=False, method="first") <= SHOWN_TERMS]
        lines = [
            f"Sensitivity to {len(self.pip):,} priors ({how}): "
            + ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()),
            shown.to_string(float_format="{:.3f}".format, index_names=False),
        ]
        if len(rest := table.drop(shown.index)):
            lines.append(f"... and {len(rest):,} more, each at most {rest['highest'].max():.3f}")
        if self.skipped:
            pairs = ", ".join(f"({spike:.3g}, {slab:.3g})" for spike, slab in self.skipped)
            lines.append(f"Skipped, as the slab would meet the spike: (spike, slab) = {pairs}")
        return "\n".join([*lines, *self.notes])


def refit_over_grid[G: Grid](
    kind: type[G],
    problem: Problem,
    spike: Any = None,
    slab: Any = None,
    model_priors: Any = None,
    draws: int = GRID_DRAWS,
    cores: int | None = None,
    random_seed: Seed = 0,
    progressbar: bool = True,
) -> G:
    """`sensitivity` describes the arguments."""
    prior = problem.posterior.prior
    if not (isinstance(prior, Scales) and prior.spike.any()):
        if spike is not None and _factors("spike", spike) != [1]:
            raise ValueError(f"{problem.prior!r} has a point-mass spike, with no width to vary.")
        spike = 1
    if model_priors is None:
        model_priors = _usual_model_priors(problem)
    others = model_priors if isinstance(model_priors, Iterable) else [model_priors]
    settled = Settled(
        prior, Layout.of(problem.reduction), repr(problem.prior), problem.prior.learns_slab
    )
    named: dict[str, Problem] = {}
    for own in [problem, *(problem.with_priors(settled, one) for one in others)]:
        if all(own.model_prior != known.model_prior for known in named.values()):
            name = repr(own.model_prior)  # long lists of probabilities print alike
            named[f"{name} #{len(named)}" if name in named else name] = own
    pairs = sorted(
        product(_factors("spike", spike), _factors("slab", slab)), key=lambda pair: pair != (1, 1)
    )
    if len(pairs) * len(named) > MOST_SETTINGS:
        raise ValueError(
            f"The grid has {len(pairs) * len(named):,} settings, and the limit is "
            f"{MOST_SETTINGS:,}. Give fewer values of spike, slab or model_priors."
        )
    priors = {
        pair: replace(settled, values=values)
        for pair in pairs
        if (values := _rescaled(prior, *pair))
    }
    grid = [(*pair, name) for name in named for pair in priors]
    rng, results = np.random.default_rng(random_seed), []
    troubled = []
    with Progress("Refitting", len(grid), progressbar) as progress:
        for setting in grid:
            refitted = named[setting[2]].with_priors(priors[setting[:2]])
            result = quick_fit(refitted, draws, cores, rng)
            results.append((result.models.pip, result.models.pip_mcse))
            if not result.exact:
                troubled.append(flagged(result, above=0.1))
            progress.update()
    if troubled:
        warn_of(worded(pd.concat(troubled)), "Under some priors the runs", "Raise draws.")
    selectable = problem.space.counted
    settings = pd.MultiIndex.from_tuples(grid, names=["spike", "slab", "model_prior"])
    terms = pd.Index(problem.terms, name="term")[selectable]
    pip, mcse = (
        pd.DataFrame(np.array(values)[:, selectable], settings, terms)
        for values in zip(*results, strict=True)
    )
    skipped = tuple(pair for pair in pairs if pair not in priors)
    return kind(pip, mcse, skipped, tuple(success_notes(problem.design.success)))
