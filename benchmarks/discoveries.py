"""The false discovery rate that select(fdr=) keeps under the default prior, with known truth."""

import warnings

import numpy as np

import ssvs_pymc as ssvs
from benchmarks import harness

RATES, DATA_SETS = (0.05, 0.1, 0.2), 200
# Rows, columns, true effects, their expected t-statistic, and the correlation of all columns.
SCENARIOS = [
    (50, 10, 0, 0, 0),
    (100, 14, 4, 2.7, 0),
    (100, 14, 4, 4, 0.5),
    (200, 40, 10, 3, 0),
    (1000, 50, 5, 5, 0.5),
    (100, 300, 5, 5, 0.3),
]


def rates(n, p, effects, t, correlation, seed=0):
    rng, false, found = np.random.default_rng(seed), [], []
    for number in range(DATA_SETS):
        X = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
        X += np.sqrt(correlation) * rng.normal(size=(n, 1))
        beta = t / np.sqrt(n * (1 - correlation)) * rng.choice([-1, 1], effects)
        reg = ssvs.Regression.from_arrays(X, X[:, :effects] @ beta + rng.normal(size=n))
        fit = reg.sample(300, tune=0, chains=1, random_seed=number, progressbar=False)
        chosen = [np.array([int(term[1:]) for term in fit.select(rate)]) for rate in RATES]
        false.append([(own >= effects).sum() / max(len(own), 1) for own in chosen])
        found.append((chosen[0] < effects).sum())
    row = {f"FDR at {rate}": mean for rate, mean in zip(RATES, np.mean(false, axis=0), strict=True)}
    return row | {f"found at {RATES[0]}": np.mean(found)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    harness.show({str(scenario): rates(*scenario) for scenario in SCENARIOS})
