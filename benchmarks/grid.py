"""Held-out loss and coverage of the default prior on simulated data, from few effects to all.

Each cell's loss is its mean over the data sets, and is set against the peer with the least.
"""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error

import ssvs_pymc as ssvs
from benchmarks import harness

FIRST_SEED = 100  # the default was chosen on lower ones
HELD_OUT = 2000


class Cell(NamedTuple):
    likelihood: str
    rows: int
    columns: int
    effects: int
    r2: float  # under "logistic", of the latent response
    correlation: float  # of neighbouring columns


SHAPES = {
    "gaussian": [
        (300, 280, 40, 0.8),
        (300, 280, 280, 0.8),
        (300, 295, 295, 0.8),
        (500, 2000, 5, 0.5),
        (500, 2000, 20, 0.5),
        (500, 2000, 100, 0.5),
        (500, 2000, 100, 0.9),
        (500, 2000, 2000, 0.9),
    ],
    "logistic": [
        (300, 50, 5, 0.5),
        (300, 50, 50, 0.5),
        (300, 280, 40, 0.8),
        (300, 280, 280, 0.8),
        (300, 1000, 5, 0.5),
        (300, 1000, 100, 0.8),
    ],
}


def cells(likelihood):
    return [Cell(likelihood, *shape, rho) for rho in (0.0, 0.8) for shape in SHAPES[likelihood]]


def simulate(cell, seed):
    """X, y and the mean of y, for the fitted rows and then the held-out ones."""
    rng, rho = np.random.default_rng([seed, cell.columns, cell.effects]), cell.correlation
    shocks = rng.normal(size=(cell.rows + HELD_OUT, cell.columns))
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    X = lfilter([1], [1, -rho], shocks)
    chosen = rng.choice(cell.columns, cell.effects, replace=False)
    signal = X[:, chosen] @ rng.normal(size=cell.effects)
    signal *= np.sqrt(cell.r2) / signal.std()
    if cell.likelihood == "gaussian":
        return X, rng.normal(signal, np.sqrt(1 - cell.r2)), signal
    chance = expit(signal * np.pi / np.sqrt(3 * (1 - cell.r2)))
    return X, 1.0 * (rng.random(len(X)) < chance), chance


def loss(cell, y, predicted):
    measure = root_mean_squared_error if cell.likelihood == "gaussian" else log_loss
    return measure(y[cell.rows :], predicted)


def bglr(model, X, y, new):
    call = (
        f"fit <- BGLR(d$y, ETA=list(list(X=as.matrix(d[, -1]), model='{model}')), nIter=length, "
        "burnIn=length / 5, verbose=FALSE)"
    )
    table = pd.DataFrame(np.column_stack([y, X])).rename(columns={0: "y"})
    run = harness.r_peer("BGLR", table, call, "fit$mu, fit$ETA[[1]]$b")
    if run is None:
        return None
    intercept, *coefficients = run(3000, 1)[1]
    return intercept + new @ coefficients


def peers(cell, seed):
    X, y, _ = simulate(cell, seed)
    fitted, new = (X[: cell.rows], y[: cell.rows]), X[cell.rows :]
    if cell.likelihood == "gaussian":
        predictions = {
            "LassoCV": LassoCV(eps=0.005).fit(*fitted).predict(new),
            "RidgeCV": RidgeCV(np.geomspace(0.1, 1e6, 57)).fit(*fitted).predict(new),
            "BayesC": bglr("BayesC", *fitted, new),
            "BayesB": bglr("BayesB", *fitted, new),
        }
    else:
        shared = {"Cs": np.geomspace(1e-3, 10, 25), "scoring": "neg_log_loss", "random_state": 0}
        predictions = {
            name: LogisticRegressionCV(l1_ratios=[share], solver="liblinear", **shared)
            .fit(*fitted)
            .predict_proba(new)[:, 1]
            for name, share in {"L1": 1.0, "L2": 0.0}.items()
        }
    return {name: loss(cell, y, own) for name, own in predictions.items() if own is not None}


def ours(cell, seed):
    X, y, mean = simulate(cell, seed)
    start = time.process_time()
    reg = ssvs.Regression.from_arrays(X[: cell.rows], y[: cell.rows], likelihood=cell.likelihood)
    fit = reg.sample(250, chains=2, cores=1, random_seed=seed, progressbar=False)
    row = {"seconds": time.process_time() - start}
    predicted, truth = fit.predict(X[cell.rows :], interval="mean"), mean[cell.rows :]
    row["loss"] = loss(cell, y, predicted["mean"])
    row["covers mean"] = np.mean((predicted["lower"] < truth) & (truth < predicted["upper"]))
    if cell.likelihood == "gaussian":
        lower, upper = np.quantile(fit.idata["posterior"]["sigma"], [0.025, 0.975])
        row["covers sigma"] = float(lower < np.sqrt(1 - cell.r2) < upper)
    return row


def compare(cell, count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    own, others = (pd.DataFrame([run(cell, s) for s in seeds]).mean() for run in (ours, peers))
    return {**own, **others, "over the best": own["loss"] / others.min()}


if __name__ == "__main__":
    chosen = harness.options(__doc__, SHAPES, reads_data=False, seeds=5)
    for name in chosen.cases:
        harness.show({str(cell[1:]): compare(cell, chosen.seeds) for cell in cells(name)})
