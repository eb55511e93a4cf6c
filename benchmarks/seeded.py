"""Seeded results of every kind of chain, to show that a change leaves them bit for bit the same.

    python benchmarks/seeded.py record before.npz
    python benchmarks/seeded.py compare before.npz [case ...]

Rounding depends on the processor and the libraries, so record and compare on one machine.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm

import ssvs_pymc as ssvs

QUIET = {"random_seed": 1, "progressbar": False}
IN_PYMC = {"chains": 1, "tune": 120, "random_seed": 1, "quiet": True}


def table(rows=80, columns=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    data = pd.DataFrame(X).add_prefix("x")
    return data, 0.6 * X[:, 0] - 0.4 * X[:, 1], rng


def answers(fit, new=None):
    found = {name: own.to_numpy() for name, own in fit.idata["posterior"].data_vars.items()}
    found |= {"pip": fit.pip, "pip_mcse": fit.pip_mcse}
    if new is not None:
        found["predicted"] = fit.predict(new)
        found["predicted by one model"] = fit.predict(new, model=["x0"])
    if new is not None and len(fit.pip) < 100:
        found["models"] = fit.top_models(3)[["probability", "log_evidence"]]
        found["log_bf"] = fit.summary()["log_bf"]
    return found


def gaussian(prior=None, rows=80, columns=6, formula="y ~ .", how="sample", **options):
    data, signal, rng = table(rows, columns)
    data["y"] = 2 * signal + rng.normal(size=rows)
    regression = ssvs.Regression(formula, data, prior=prior, always="x2")
    return answers(getattr(regression, how)(100, **QUIET, **options), data.head())


def sparse(prior):
    data, signal, rng = table(60, 12_000)
    regression = ssvs.Regression.from_arrays(data, 3 * signal + rng.normal(size=60), prior=prior)
    return answers(regression.sample(**QUIET), data.head())


def linked(likelihood, rows=80, columns=6):
    data, signal, rng = table(rows, columns)
    given = {"offset": rng.normal(0, 0.1, rows), "weights": rng.integers(1, 3, rows)}
    if likelihood in ("logistic", "probit"):
        given["trials"] = rng.integers(1, 4, rows)
        y = rng.binomial(given["trials"], 1 / (1 + np.exp(-signal)))
    elif likelihood == "student_t":
        y = signal + rng.standard_t(3, rows)
    else:
        y = rng.poisson(np.exp(signal) * rng.gamma(5, 0.2, rows))
    data = data.assign(y=y, rare=(y == 0) & (data["x3"] > 1), **given)
    names = {name: name for name in given}
    regression = ssvs.Regression("y ~ .", data, likelihood=likelihood, **names)
    return answers(regression.sample(100, **QUIET), data.head())


def families():
    data, signal, rng = table(80, 30)
    fit = ssvs.Regression.from_arrays(data, signal + rng.normal(size=80)).sample(200, **QUIET)
    compared = fit.compare_families({"in": ssvs.has("x0"), "out": ~ssvs.has("x0")})
    return {"families": compared[["log_evidence", "mcse"]]}


def other_priors():
    data, signal, rng = table()
    regression = ssvs.Regression.from_arrays(data, signal + rng.normal(size=80))
    return {"grid": regression.sensitivity(**QUIET).pip, "tipping": regression.tipping_points()}


def step(prior=None):
    data, signal, rng = table()
    model = ssvs.Regression.from_arrays(data, signal + rng.normal(size=80), prior=prior).model
    return answers(ssvs.Fit.from_idata(pm.sample(100, model=model, **IN_PYMC), model))


def own_model():
    data, signal, rng = table()
    with pm.Model() as model:
        rate = pm.math.exp(pm.Normal("intercept") + ssvs.spike_slab("beta", data))
        pm.Poisson("y", rate, observed=rng.poisson(np.exp(signal)))
        return answers(ssvs.Fit.from_idata(pm.sample(100, **IN_PYMC), model))


OTHERS = ("student_t", "logistic", "probit", "poisson", "negative_binomial")
CASES = {
    "default": gaussian,
    "wide spike": partial(gaussian, ssvs.GeorgeMcCulloch(tau=0.2, c=10)),
    "point mass": partial(gaussian, ssvs.PointMass()),
    "g-prior": partial(gaussian, ssvs.GPrior()),
    "robust": partial(gaussian, ssvs.Robust(), target_mcse=0.001),
    "general R": partial(gaussian, ssvs.GeorgeMcCulloch(R="design")),
    "uncollapsed": partial(gaussian, collapsed=False),
    "heredity": partial(gaussian, formula="y ~ x0 * x1 + x2 + bs(x3, df=4)"),
    "exact": partial(gaussian, how="exact"),
    "exact, hyper-g": partial(gaussian, ssvs.HyperG(), how="exact"),
    "exact, general R": partial(gaussian, ssvs.GeorgeMcCulloch(R="design"), how="exact"),
    "wide": partial(gaussian, columns=700),
    "wide, g-prior": partial(gaussian, ssvs.GPrior(), columns=700),
    "sparse": partial(sparse, None),
    "sparse, hyper-g": partial(sparse, ssvs.HyperGN()),
    **{name: partial(linked, name) for name in OTHERS},
    "wide poisson": partial(linked, "poisson", 50, 120),
    "families": families,
    "other priors": other_priors,
    "step": step,
    "step, g-prior": partial(step, ssvs.GPrior()),
    "own model": own_model,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    action, path, *chosen = sys.argv[1:]
    now = {
        f"{case}: {name}": np.asarray(values, dtype=float)
        for case in chosen or CASES
        for name, values in CASES[case]().items()
    }
    if action == "record":
        np.savez(path, **now)
        sys.exit()
    before = np.load(path)
    changed = [key for key in now if not np.array_equal(now[key], before[key], equal_nan=True)]
    for key in changed:
        same_shape = now[key].shape == before[key].shape
        print(key, f"{np.nanmax(abs(now[key] - before[key])):.2g}" if same_shape else "(shape)")
    print(f"{len(now) - len(changed)} of {len(now)} arrays are the same.")
    sys.exit(bool(changed))
