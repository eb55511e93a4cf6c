"""One standard of convergence for every sampler."""

from dataclasses import dataclass

import numpy as np

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.messages import listed
from ssvs_pymc.fit import Fit
from ssvs_pymc.nuts.result import ShrinkageFit
from ssvs_pymc.results.diagnostics import LEAST_ESS, MOST_R_HAT
from ssvs_pymc.results.prediction import problem_of

MOST_DIVERGENT = 0.005  # of the draws


@dataclass(frozen=True)
class Convergence:
    """The worst ESS and R-hat of any coefficient or other parameter, and what is wrong."""

    ess: float
    r_hat: float
    divergences: float  # NaN for a sampler that cannot have any
    problems: list[str]

    @classmethod
    def of(cls, fit: Fit | ShrinkageFit) -> "Convergence":
        names = ["intercept", *problem_of(fit).design.likelihood.parameter_names]
        scalars = np.dstack([fit.variables[name] for name in names])
        summary, statistics = fit.summary(), fit.idata["sample_stats"]
        ess = float(np.fmin.reduce(np.append(summary["ess"], monte_carlo.ess(scalars))))
        r_hat = float(np.max(np.append(summary["r_hat"], monte_carlo.r_hat(scalars))))
        divergences = float(statistics["diverging"].sum()) if "diverging" in statistics else np.nan
        checks = {
            f"{divergences:,.0f} divergences": divergences > MOST_DIVERGENT * scalars[..., 0].size,
            f"R-hat {r_hat:.2f}": r_hat > MOST_R_HAT,
            f"ESS {np.nan_to_num(ess):.0f}": not ess >= LEAST_ESS,
        }
        problems = [problem for problem, failed in checks.items() if failed]
        if isinstance(fit, Fit):
            found = fit.diagnose().query("problem != ''").groupby("problem").groups
            problems += [f"{problem}: {listed(own, 3)}" for problem, own in found.items()]
        return cls(ess, r_hat, divergences, problems)
