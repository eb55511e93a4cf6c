"""Time to accuracy of logistic and Poisson regressions, beside BoomSpikeSlab."""

import numpy as np
import pandas as pd
from scipy.special import expit

import ssvs_pymc as ssvs
from benchmarks import harness

PRIORS = {"default": None, "point mass": ssvs.PointMass()}
BOOM = {"logistic": "logit.spike", "poisson": "poisson.spike"}


def pima(folder):
    data = harness.read(folder, "pima")
    return "logistic", data.drop(columns="type"), data["type"] == "Yes"


def nmes1988(folder):
    data = harness.read(folder, "nmes1988")
    outcomes = ["visits", "nvisits", "ovisits", "novisits", "emergency"]
    X = pd.get_dummies(data.drop(columns=outcomes), drop_first=True, dtype=float)
    return "poisson", X, data["visits"]


def simulated(likelihood):
    """n = 100,000 and p = 50, with three clear effects and five near the limit of detection."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 50))
    X[:, 1:] = 0.5 * X[:, :-1] + X[:, 1:]
    error = (2 if likelihood == "logistic" else 1) / np.sqrt(len(X))
    linear = X[:, :40:5] @ [0.4, -0.3, 0.2, *(error * np.array([2.5, -3, 3.5, -4, 4.5]))]
    y = rng.binomial(1, expit(linear)) if likelihood == "logistic" else rng.poisson(np.exp(linear))
    return likelihood, pd.DataFrame(X).add_prefix("x"), y


CASES = {
    "pima": pima,
    "nmes1988": nmes1988,
    "tall-logistic": lambda _: simulated("logistic"),
    "tall-poisson": lambda _: simulated("poisson"),
}


def compiled(likelihood, X, y, prior):
    def pips(draws, seed):
        reg = ssvs.Regression.from_arrays(X, y, likelihood=likelihood, prior=prior)
        return reg.sample(draws, cores=1, random_seed=seed, progressbar=False).pip

    return harness.timed(pips)


def truth(likelihood, X, y, prior, draws):
    """From 100 times the draws."""
    reg = ssvs.Regression.from_arrays(X, y, likelihood=likelihood, prior=prior)
    seeds = range(1000, 1020)
    pips = [reg.sample(5 * draws, random_seed=seed, progressbar=False).pip for seed in seeds]
    return np.mean(pips, axis=0)


def boom_spike_slab(likelihood, X, y, size):
    """Its own default slab, on standardised columns. It is judged by its spread over seeds."""
    data = ((X - X.mean()) / X.std()).assign(y=np.asarray(y, dtype=int))
    call = (
        f"fit <- {BOOM[likelihood]}(y ~ ., data=d, niter=length, ping=0, seed=seed, "
        f"expected.model.size={size + 1})"
    )
    pips = "colMeans(fit$beta[-(1:(length %/% 10)), -1] != 0)"
    return harness.r_peer("BoomSpikeSlab", data, call, pips)


def compare(name, chosen):
    problem, times, truths = CASES[name](chosen.data), {}, {}
    for label, prior in PRIORS.items():
        run = compiled(*problem, prior)
        draws = harness.long_enough(run, 250, chosen.seconds)
        truths[label] = truth(*problem, prior, draws)
        times[label] = harness.time_to_accuracy(run, draws, chosen.seeds, truths[label])
    if peer := boom_spike_slab(*problem, truths["point mass"].sum()):
        times["Boom"] = harness.measure(peer, 200, chosen)
        times |= {f"Boom / {label}": times["Boom"] / times[label] for label in PRIORS}
    return times


if __name__ == "__main__":
    chosen = harness.options(__doc__, CASES)
    harness.show({name: compare(name, chosen) for name in chosen.cases})
