"""How NUTS fares on the summed-out prior as the spike narrows. Medians over seeds."""

import pandas as pd

import ssvs_pymc as ssvs
from benchmarks import harness

CASES = ("hald", "uscrime")
SPIKES = ((1, 10), (3, 30), (10, 100), (10, 500))  # se_ratio, c
DRAWS = 5000


def compare(data, spike, seeds):
    prior = ssvs.GeorgeMcCulloch.semiautomatic(*spike)
    reg = ssvs.Regression("y ~ .", data, prior=prior, model_prior=ssvs.Bernoulli(0.5))
    tables = [
        ssvs.compare_samplers(reg, "marginal", draws=DRAWS, random_seed=seed, progressbar=False)
        for seed in range(seeds)
    ]
    nuts, gibbs = (
        pd.DataFrame([table.loc[name] for table in tables]) for name in ("marginal", "binary_gibbs")
    )
    return {
        "converged": (nuts["status"] == "converged").mean(),
        **nuts[["r_hat", "divergences", "pip_gap", "ess_per_second"]].median(),
        "binary_gibbs ess_per_second": gibbs["ess_per_second"].median(),
    }


if __name__ == "__main__":
    chosen = harness.options(__doc__, CASES)
    harness.show(
        {
            f"{name} {spike}": compare(harness.read(chosen.data, name), spike, chosen.seeds)
            for name in chosen.cases
            for spike in SPIKES
        }
    )
