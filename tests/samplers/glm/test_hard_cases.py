"""Posteriors that no one parabola fits. A warning that chains disagree fails these tests."""

import numpy as np
import pandas as pd
import pytest
import shared_data
from glm_oracle import Enumeration, simulate
from scipy import special

import ssvs_pymc as ssvs
from ssvs_pymc.common.messages import DataWarning

pytestmark = pytest.mark.filterwarnings("error::ssvs_pymc.common.messages.SamplingWarning")


def regression_of(likelihood, shape, effects, intercept=0.0, given=(), **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = simulate(likelihood, intercept + X[:, : len(effects)] @ effects, given, rng)
    return ssvs.Regression.from_arrays(X, y, likelihood=likelihood, **options)


def sample(regression, draws=1000):
    return regression.sample(draws, random_seed=1, progressbar=False)


@pytest.mark.parametrize("prior", [None, ssvs.PointMass(20)], ids=repr)
def test_perfect_separation(prior):
    X = np.random.default_rng(0).normal(size=(60, 3))
    regression = ssvs.Regression.from_arrays(X, X[:, 0] > 0, likelihood="logistic", prior=prior)
    fit, truth = sample(regression), Enumeration(regression)
    truth.check(fit)
    assert fit.summary()["mean"].iloc[0] == pytest.approx(truth.beta[0], rel=0.04)


@pytest.mark.parametrize("events_missed", [1, 4, 12])
def test_a_rare_level_without_events(events_missed):
    """The slab is tens of logits wide, and all of its negative half fits."""
    y = np.arange(1000) % 3 == 0
    x = np.isin(np.arange(1000), np.flatnonzero(~y)[:events_missed])
    options = {"prior": ssvs.PointMass(50), "model_prior": ssvs.Bernoulli(0.2)}
    fit = sample(ssvs.Regression.from_arrays(x, y, likelihood="logistic", **options))
    intercept, beta = np.linspace(-1.2, -0.2, 201)[:, None], np.linspace(-300, 300, 6001)
    rest = y.sum() * intercept + (1000 - events_missed) * special.log_expit(-intercept)
    joint = rest + events_missed * special.log_expit(-intercept - beta)
    density = np.exp(joint - joint.max()).sum(axis=0)
    slab = special.softmax(-((beta / 50) ** 2) / 2)
    pip = 1 / (1 + 4 * density[3000] / (slab @ density))
    assert fit.pip.iloc[0] == pytest.approx(pip, abs=4 * fit.pip_mcse.iloc[0] + 1e-3)
    mean = pip * np.average(beta, weights=slab * density)
    assert fit.summary()["mean"].iloc[0] == pytest.approx(mean, abs=2)


def by_evidence(fit):
    """Inclusion probabilities from importance sampling, which shares no move with the chains."""
    posterior, count = fit.regression.posterior, len(fit.pip)
    gamma = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    gamma = gamma[posterior.space.log_weight(gamma) > -np.inf]
    return (
        special.softmax(posterior.log_evidence(gamma) + posterior.space.log_weight(gamma)) @ gamma
    )


def test_one_event_in_a_hundred():
    fit = sample(regression_of("logistic", (50_000, 4), [0.5, 0.12], -4.7), 400)
    assert fit.pip.to_numpy() == pytest.approx(by_evidence(fit), abs=0.01)
    assert fit.summary()["mean"].iloc[0] == pytest.approx(0.5, abs=0.12)


def test_logistic_with_twenty_columns_a_row():
    """Under a slab twice as wide, as the default learns here, chains stick at separating models."""
    prior = ssvs.GeorgeMcCulloch(tau=0.0045, c=200)
    fit = sample(regression_of("logistic", (100, 2000), [2.5, -2, 1.5], prior=prior), 600)
    assert fit.pip.iloc[:2].min() > 0.95
    assert fit.pip.iloc[3:].max() < 0.5
    # Given the rest, the odds of the doubtful term are a ratio of two evidences.
    gamma = fit.idata["posterior"]["gamma"].to_numpy().reshape(-1, 2000) == 1
    chosen = gamma[:, :2].all(axis=1) & ~gamma[:, 3:].any(axis=1)
    pair, posterior = np.arange(2000) < np.array([[2], [3]]), fit.regression.posterior
    share = special.softmax(posterior.log_evidence(pair) + posterior.space.log_weight(pair))[1]
    assert gamma[chosen, 2].mean() == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize(
    ("likelihood", "effects"), [("poisson", [1, 0.002]), ("negative_binomial", [1, 0.1])]
)
def test_counts_in_the_tens_of_thousands(likelihood, effects):
    fit = sample(regression_of(likelihood, (100, 3), effects, 10, [5.0]))
    assert fit.pip.to_numpy() == pytest.approx(by_evidence(fit), abs=0.01)
    summary = fit.summary().iloc[0]
    assert abs(summary["mean"] - 1) < 4 * summary["sd"] < 0.25


def test_precise_wide_counts_trap_no_chain():
    fit = sample(regression_of("poisson", (60, 400), [1, -0.7, 0.5], 9), 300)
    assert fit.select() == ["x0", "x1", "x2"]


def simulated_absences():
    rng = np.random.default_rng(0)
    levels = {"Eth": "AN", "Sex": "FM", "Age": "0123", "Lrn": "AS"}
    data = pd.DataFrame({name: rng.choice(list(own), 150) for name, own in levels.items()})
    linear = 2.5 + 0.5 * (data["Eth"] == "A") * (1 + (data["Age"] == "2"))
    return data.assign(Days=simulate("negative_binomial", linear, [1.5], rng))


@pytest.mark.parametrize(
    "read", [simulated_absences, lambda: shared_data.read("quine")], ids=["simulated", "quine"]
)
@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial"])
def test_overdispersed_counts_by_factors(likelihood, read, recwarn):
    regression = ssvs.Regression("Days ~ Eth * (Sex + Age) + Lrn", read(), likelihood=likelihood)
    warned = [w for w in recwarn if w.category is DataWarning and "overdispersed" in str(w.message)]
    assert len(warned) == (likelihood == "poisson")
    fit = sample(regression)
    assert fit.pip.to_numpy() == pytest.approx(by_evidence(fit), abs=0.02)
    assert fit.summary()["r_hat"].max() < 1.02


def test_outliers_hide_nothing_from_a_student_t():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    y = X[:, 0] + rng.normal(size=80)
    y[:4] = 1e6
    fit = sample(ssvs.Regression.from_arrays(X, y, likelihood="student_t"))
    assert fit.pip["x0"] > 0.99 > 0.5 > sample(ssvs.Regression.from_arrays(X, y)).pip["x0"]
    assert fit.summary()["mean"].iloc[0] == pytest.approx(1, abs=0.35)
