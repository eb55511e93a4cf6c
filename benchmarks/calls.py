"""CPU seconds of every public call, on simulated data of several shapes."""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import ssvs_pymc as ssvs

SHAPES = [(200, 20), (2000, 20), (2000, 200), (20_000, 200), (100, 400), (100, 4000)]
PRIORS = [ssvs.PointMass(), ssvs.GPrior(), ssvs.Robust()]
LIKELIHOODS = ["student_t", "logistic", "probit", "poisson", "negative_binomial", "gamma"]
METHODS = ["summary", "diagnose", "top_models", "credible_sets", "jointness", "loo"]
PLOTS = ["inclusion", "models", "coefficients", "model_size", "running_inclusion", "jointness"]


def simulate(n, p, rng):
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    linear = X[:, :5] @ (np.array([8, -6, 4, 3, -2]) / np.sqrt(n))
    return pd.DataFrame(X).add_prefix("x"), linear


def response(likelihood, linear, rng):
    if likelihood in ("logistic", "probit"):
        return 2 * linear + rng.logistic(size=len(linear)) > 0
    if likelihood in ("poisson", "negative_binomial"):
        return rng.poisson(np.exp(linear))
    if likelihood == "gamma":
        return rng.gamma(2, np.exp(linear) / 2)
    return linear + rng.normal(size=len(linear))


def calls(n, p, folder):
    rng = np.random.default_rng(0)
    X, linear = simulate(n, p, rng)
    times, data = {}, X.assign(y=response("gaussian", linear, rng))

    def timed(label, call):
        start = time.process_time()
        result = call()
        times[label] = time.process_time() - start
        return result

    def fitted(data, **options):
        reg = ssvs.Regression("y ~ .", data, **options)
        return reg.sample(cores=1, random_seed=0, progressbar=False)

    fit = timed("fit, default", partial(fitted, data))
    for prior in PRIORS:
        timed(f"fit, {prior!r}", partial(fitted, data, prior=prior))
    for likelihood in LIKELIHOODS:
        own = X.assign(y=response(likelihood, linear, rng))
        timed(f"fit, {likelihood}", partial(fitted, own, likelihood=likelihood))
    if p <= 20:
        timed("exact", partial(fit.regression.exact, cores=1, progressbar=False))
    for method in METHODS:
        timed(method, getattr(fit, method))
    timed("families", partial(fit.compare_families, {"in": ssvs.has("x0"), "out": ~ssvs.has("x0")}))
    timed("predict, all rows", partial(fit.predict, X))
    for plot in PLOTS:
        timed(
            f"plot_{plot}",
            lambda plot=plot: getattr(fit, f"plot_{plot}")().savefig(folder / "a.png"),
        )
    plt.close("all")
    timed("save", partial(fit.save, folder / "fit.nc"))
    timed("load", partial(ssvs.load, folder / "fit.nc"))
    return times


if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    shapes = [tuple(map(int, given.split("x"))) for given in sys.argv[1:]] or SHAPES
    with tempfile.TemporaryDirectory() as folder:
        calls(60, 6, Path(folder))  # compiles and imports
        table = pd.DataFrame({f"{n} x {p}": calls(n, p, Path(folder)) for n, p in shapes})
    print(table.to_string(float_format="{:.2f}".format, na_rep="-"))
