"""The models of test_references.py on small simulated tables, against slow answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from in_pymc import make_references, models
from in_pymc.problems import Problem
from scipy import stats
from scipy.special import softmax

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import ess, mcse


def random_intercepts(rng):
    person = np.repeat(np.arange(40), 4)
    X = pd.DataFrame({"school": rng.normal(12, 2, 40)[person], "hours": rng.normal(40, 5, 160)})
    y = X @ [0.06, 0.01] + rng.normal(0, 0.3, 40)[person] + rng.normal(0, 0.35, 160)
    problem = Problem(X, 0.5 / X.std(), {}, y.to_numpy(), person)
    return problem, [(exact, 0) for exact in by_quadrature(problem)]


def by_quadrature(problem):
    """pip, beta and the intercept, on a grid of the two sds with all else integrated out."""
    X = np.column_stack([problem.X, np.ones(len(problem.y))])
    between, axes = np.linalg.eigh(1.0 * np.equal.outer(problem.extra, problem.extra))
    X, y = axes.T @ X, axes.T @ problem.y
    log_weights, values = [], []
    for *gamma, sigma, tau in product(
        [0, 1], [0, 1], np.linspace(0.2, 0.55, 30), np.linspace(0.1, 0.7, 30)
    ):
        variances, sds = sigma**2 + tau**2 * between, np.append(problem.slab * gamma, 10)
        white = X * sds
        precision, score = white.T / variances @ white + np.eye(3), white.T @ (y / variances)
        mean = np.linalg.solve(precision, score)
        log_det = np.log(variances).sum() + np.linalg.slogdet(precision)[1]
        deviance = log_det + y @ (y / variances) - score @ mean + sigma**2 + tau**2
        log_weights.append(make_references.log_model_prior(sum(gamma), 2) - deviance / 2)
        values.append([*gamma, *mean * sds])
    return np.split(softmax(log_weights) @ np.array(values), [2, 4])


def censored_survival(rng):
    cell = np.eye(3)[rng.integers(3, size=70)]
    X = pd.DataFrame({"score": rng.normal(60, 20, 70), "cell1": cell[:, 1], "cell2": cell[:, 2]})
    lifetime = np.exp(3 + X.to_numpy() @ [0.012, 0.5, 0]) * rng.weibull(1.1, 70)
    followed = rng.uniform(30, 200, 70)
    y, groups = np.minimum(lifetime, followed), {"cell": ["cell1", "cell2"]}
    problem = Problem(X, 0.5 / X.std(), groups, y, lifetime < followed)
    runs = make_references.censored_survival(problem, rng)
    return problem, [(own.mean(axis=0), stats.sem(own)) for own in runs]


@pytest.mark.parametrize("simulate", [random_intercepts, censored_survival])
def test_a_model_matches_an_independent_sampler(simulate):
    problem, references = simulate(np.random.default_rng(0))
    model = getattr(models, simulate.__name__)(problem)
    idata = models.sample(model, 1000, tune=500)
    fit = ssvs.Fit.from_idata(idata, model, "beta")
    assert fit.pip_mcse.max() < 0.015
    beta, level = (idata["posterior"][name].to_numpy() for name in ("beta", "intercept"))
    assert ess(level) > 400  # though the columns are far from centred
    found = {
        "pip": (fit.pip.to_numpy(), fit.pip_mcse.to_numpy()),
        "beta": (beta.mean(axis=(0, 1)), mcse(beta)),
        "level": (level.mean(), mcse(level)),
    }
    for name, (expected, its_error) in zip(found, references, strict=True):
        value, error = found[name]
        assert np.all(abs(value - expected) < 4.5 * np.hypot(error, its_error)), name
