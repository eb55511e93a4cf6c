"""Every sampler on one regression, side by side."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from arviz_base import rc_context
from pymc.exceptions import SamplingError

from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.common.messages import SamplingWarning, unknown_name
from ssvs_pymc.common.workers import Progress
from ssvs_pymc.fit import Fit
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock
from ssvs_pymc.nuts.model import require_dense
from ssvs_pymc.nuts.priors import VARIANTS
from ssvs_pymc.nuts.sampling import ARVIZ_LAYOUT, sample_nuts
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.diagnostics import Convergence
from ssvs_pymc.results.fitting import sampled
from ssvs_pymc.samplers.driver import Plan, Seed

REFERENCE = "binary_gibbs"
SAMPLERS = (REFERENCE, "stock", *VARIANTS)
COLUMNS = [
    *("status", "rank", "seconds", "compile_seconds", "ess_per_second", "divergences", "r_hat"),
    *("elpd_loo", "loo_gap_se", "coef_gap", "pip_gap", "note"),
]
# Two samplers of one posterior disagree when an inclusion probability differs by both of these.
PLAIN_GAP, PLAIN_ERRORS = 0.05, 5


@dataclass(frozen=True)
class Run:
    """A fit, and the CPU seconds of its sampling (with tuning) and of what came before."""

    fit: Any
    seconds: float
    compile_seconds: float

    @cached_property
    def convergence(self) -> Convergence:
        return Convergence.of(self.fit)

    @cached_property
    def means(self) -> pd.Series:
        return self.fit.summary()["mean"]

    @cached_property
    def loo(self) -> Any:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # it becomes a note
            return self.fit.loo()


def _binary_gibbs(regression: Problem, **settings: Any) -> Run:
    start = time.process_time()
    sampled(Fit, regression, Plan(1, 1, 1, 0, progressbar=False, tune=0))
    compiled = time.process_time()
    fit = sampled(Fit, regression.with_priors(), Plan(**settings))  # a copy keeps no pilot run
    return Run(fit, time.process_time() - compiled, compiled - start)


def _stock(regression: Problem, draws: int, **settings: Any) -> Fit:
    require_dense(regression)
    with RegressionBlock.declared(regression).model as model, rc_context(ARVIZ_LAYOUT):
        gamma, *others = model.free_RVs
        step = [pm.BinaryGibbsMetropolis([gamma]), pm.NUTS(others)]
        idata = pm.sample(
            draws, step=step, quiet=True, compute_convergence_checks=False, **settings
        )
    return Fit.from_idata(idata, model)


def _timed(sample: Callable[[], Any]) -> Run:
    """PyMC times its sampling by the clock, which gives that part's share of the CPU time."""
    clock, start = time.perf_counter(), time.process_time()
    fit = sample()
    total = time.process_time() - start
    share = fit.variables.attrs["sampling_time"] / (time.perf_counter() - clock)
    return Run(fit, total * share, total * (1 - share))


def _row(run: Run, reference: Run) -> dict[str, Any]:
    fit, regression, convergence = run.fit, run.fit.regression, run.convergence
    reduction, problems, remarks = regression.reduction, [*convergence.problems], []
    gaps = abs(run.means - reference.means).to_numpy() / reduction.typical_coefficients
    row: dict[str, Any] = {
        "seconds": run.seconds,
        "compile_seconds": run.compile_seconds,
        "ess_per_second": convergence.ess / run.seconds,
        "divergences": convergence.divergences,
        "r_hat": convergence.r_hat,
        "coef_gap": gaps[reduction.columns].max(),
    }
    if hasattr(fit, "pip"):
        gap, error = (
            abs(fit.pip - reference.fit.pip),
            np.hypot(fit.pip_mcse, reference.fit.pip_mcse),
        )
        row["pip_gap"] = gap.max()
        comparable = isinstance(fit, Fit) and not reference.convergence.problems
        if comparable and (gap > np.maximum(PLAIN_GAP, PLAIN_ERRORS * error)).any():
            problems.append(f"disagrees with {REFERENCE}")
    if regression.design.has_rows and np.isfinite(convergence.r_hat):
        by_row = (run.loo.elpd_i - reference.loo.elpd_i).to_numpy()
        row |= {"elpd_loo": run.loo.elpd, "loo_gap_se": np.sqrt(by_row.size * by_row.var())}
        remarks = ["LOO has a high Pareto k"] if run.loo.warning else []
    status = "not converged" if problems else "converged"
    return row | {"status": status, "note": "; ".join(problems + remarks)}


def compare_samplers(
    regression: Problem,
    samplers: str | Iterable[str] = SAMPLERS,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Run each sampler on one core, and compare it with `Regression.sample`.

    Parameters
    ----------
    samplers : "binary_gibbs", which always runs; "stock", which is `pm.sample` with NUTS and
        `BinaryGibbsMetropolis` on `regression.model`; and the variants of `sample_nuts`.
    draws, chains : for every sampler.
    tune : for those that use NUTS; by default PyMC's choice.

    Returns
    -------
    DataFrame by sampler, which `plot_samplers` draws. `status` is "converged", "not converged" or
    "not run", and `note` says why. Only converged runs have a `rank`, by `ess_per_second`. ESS and
    `r_hat` are those of the worst parameter. `seconds` is the CPU time of tuning and sampling, and
    `compile_seconds` the rest. `elpd_loo` comes with `loo_gap_se`, the standard error of its
    difference from "binary_gibbs". `coef_gap` and `pip_gap` are the largest differences from that
    sampler in a standardised posterior mean and in an inclusion probability.
    """
    if not isinstance(regression, Problem):
        raise TypeError(f"compare_samplers needs a Regression, not {type(regression).__name__}.")
    names = [samplers] if isinstance(samplers, str) else list(samplers)
    if unknown := [name for name in names if name not in SAMPLERS]:
        raise unknown_name("sampler", unknown[0], SAMPLERS)
    draws, tune = (
        whole_number("draws", draws, 100),
        None if tune is None else whole_number("tune", tune, 0),
    )
    # A stream each, so that a sampler's draws do not depend on which others run.
    streams = dict(
        zip(SAMPLERS, np.random.default_rng(random_seed).spawn(len(SAMPLERS)), strict=True)
    )
    settings: dict[str, Any] = {"draws": draws, "chains": chains, "cores": 1, "progressbar": False}
    with warnings.catch_warnings(action="ignore", category=SamplingWarning):  # they become notes
        reference = _binary_gibbs(regression, random_seed=streams[REFERENCE], **settings)
        rows = {REFERENCE: _row(reference, reference)}
        others = [name for name in dict.fromkeys(names) if name != REFERENCE]
        for name in Progress("Samplers", len(others), progressbar, iterable=others, leave=False):
            sample: Any = _stock if name == "stock" else partial(sample_nuts, variant=name)
            try:
                run = _timed(
                    partial(sample, regression, tune=tune, random_seed=streams[name], **settings)
                )
            except (ValueError, NotImplementedError, SamplingError) as refusal:
                rows[name] = {"status": "not run", "note": str(refusal)}
            else:
                rows[name] = _row(run, reference)
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="sampler"), COLUMNS)
    speed = table["ess_per_second"].where(table["status"] == "converged")
    table["rank"] = speed.rank(ascending=False, method="min")
    return table.astype({"rank": "Int64", "divergences": "Int64"})
