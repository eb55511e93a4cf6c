"""Wide data, beside susieR, millipede and LassoCV.

millipede pins old libraries, so it runs under the interpreter that MILLIPEDE_PYTHON names.
"""

import multiprocessing
import os
import subprocess
import time
import tracemalloc

import numpy as np
from sklearn.linear_model import LassoCV

import ssvs_pymc as ssvs
from benchmarks import harness

MILLIPEDE = """
import sys, time, pandas, torch, millipede
torch.set_num_threads(1)
data, length, seed = pandas.read_csv(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
data = (data - data.mean()) / data.std()
start = time.process_time()
selector = millipede.NormalLikelihoodVariableSelector(
    data, "y", S=5, prior="gprior", c=float(len(data)), precompute_XX=True
)
selector.run(T=length, T_burnin=length // 10, verbosity=None, seed=seed)
print(time.process_time() - start, *selector.pip)
"""


def finemapping(chosen):
    data = harness.read(chosen.data, "n3finemapping").drop(columns="y2")
    X, y, errors = data.drop(columns="y1"), data["y1"], []

    def pips(draws, seed):
        reg = ssvs.Regression.from_arrays(X, y)
        fit = reg.sample(
            draws, tune=100, cores=1, random_seed=seed, progressbar=False, target_mcse=0.01
        )
        errors.append(fit.pip_mcse.max())
        return fit.pip

    runs = [harness.timed(pips)(150, seed) for seed in range(chosen.seeds + 1)][1:]
    row = {
        "CPU s": np.mean([taken for taken, _ in runs]),
        "largest mcse": max(errors),
        "largest sd over seeds": np.std([pip for _, pip in runs], axis=0, ddof=1).max(),
    }
    call = "fit <- suppressMessages(susie(as.matrix(d[, -1]) + 0, d$y1))"
    if susie := harness.r_peer("susieR", data[["y1", *X]], call, "0"):
        row["susieR, s"] = np.mean([susie(0, seed)[0] for seed in range(4)])
    return row


def riboflavin(chosen):
    data = harness.read(chosen.data, "riboflavin")
    priors = {"prior": ssvs.GPrior(), "model_prior": ssvs.Bernoulli(expected_size=5)}

    def pips(draws, seed):
        reg = ssvs.Regression("y ~ .", data, **priors)
        return reg.sample(draws, cores=1, random_seed=seed, progressbar=False).pip

    def millipede(length, seed):
        command = [python, "-c", MILLIPEDE, next(chosen.data.glob("riboflavin*")), length, seed]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        numbers = np.array(done.stdout.split(), dtype=float)
        return numbers[0], numbers[1:]

    pips(10, 0)
    row = {"T": harness.time_to_accuracy(harness.timed(pips), 1000, chosen.seeds)}
    if python := os.environ.get("MILLIPEDE_PYTHON"):
        row["millipede"] = harness.time_to_accuracy(millipede, 10_000, chosen.seeds)
        row["millipede / ours"] = row["millipede"] / row["T"]
    else:
        print("Skipping millipede: MILLIPEDE_PYTHON is not set.")
    fit = ssvs.Regression("y ~ .", data).sample(random_seed=0, progressbar=False)
    return row | {"default prior, chain spread": fit.diagnose()["chain_spread"][:-2].max()}


def planted(chosen):
    """n = 1,000, p = 100,000, neighbours correlated 0.8. LassoCV gets 10 times our time."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 100_000))
    for column in range(1, X.shape[1]):
        X[:, column] = 0.8 * X[:, column - 1] + 0.6 * X[:, column]
    true = np.sort(rng.choice(X.shape[1], 10, replace=False))
    y = X[:, true] @ np.resize([0.4, -0.4], 10) + rng.standard_normal(1000)
    ssvs.Regression.from_arrays(X[:30, :600], y[:30]).sample(progressbar=False)  # compiles

    start = time.perf_counter()
    fit = ssvs.Regression.from_arrays(X, y).sample(cores=1, random_seed=0, progressbar=False)
    taken = time.perf_counter() - start
    tracemalloc.start()
    ssvs.Regression.from_arrays(X, y).sample(cores=1, random_seed=0, progressbar=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    lasso = multiprocessing.get_context("fork").Process(target=LassoCV().fit, args=(X, y))
    start = time.perf_counter()
    lasso.start()
    lasso.join(10 * taken)
    row = {
        "s": taken,
        "LassoCV, s, at least": time.perf_counter() - start,
        "extra memory / X": peak / X.nbytes,
        "found": len(set(fit.select()) & {f"x{column}" for column in true}),
        "selected": len(fit.select()),
        "chain spread": fit.diagnose()["chain_spread"][:-2].max(),
    }
    lasso.terminate()
    return row


if __name__ == "__main__":
    cases = {"n3finemapping": finemapping, "riboflavin": riboflavin, "planted": planted}
    chosen = harness.options(__doc__, cases)
    for case in chosen.cases:
        harness.show({case: cases[case](chosen)})
