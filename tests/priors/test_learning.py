"""The default prior learns its scales, and is right from a few effects to all of them."""

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from shared_data import logged_uscrime, read

import ssvs_pymc as ssvs
from ssvs_pymc.data.reduction import Linearised
from ssvs_pymc.priors.learning.noise import Noise
from ssvs_pymc.priors.learning.rotated import Rotated
from ssvs_pymc.priors.learning.sites import Sites
from ssvs_pymc.priors.learning.slab import TAIL, Estimates, Slab
from ssvs_pymc.results.variance import variance_shares

from_arrays = ssvs.Regression.from_arrays


def many_effects(seed, rows, columns, r2):
    """Every column has a normal effect, and y has a variance of 1. Then 1,000 more rows."""
    rng = np.random.default_rng(seed)
    X, beta = rng.normal(size=(rows + 1000, columns)), rng.normal(size=columns)
    mean = X @ beta * np.sqrt(r2 / (beta @ beta))
    return X[:rows], rng.normal(mean[:rows], np.sqrt(1 - r2)), X[rows:], mean[rows:]


@given(st.integers(0, 999), st.sampled_from([5, 20]))
def test_a_terms_estimate_is_generalised_least_squares_given_the_other_sites(seed, rows):
    rng = np.random.default_rng(seed)
    X, y, mean = rng.normal(size=(rows, 8)), rng.normal(size=rows), rng.normal(size=8)
    variance, problem = rng.lognormal(0, 2, 8), Rotated(Linearised(X, y), with_spike=True)
    noise = Noise(problem.eigenvalues, rows, 0.7, share=0.3)
    sites = Sites(problem.block(np.arange(8)), np.ones(8), np.ones(8, dtype=int), variance, mean)
    fitted, rest = sites.fit(problem.response, noise), X[:, 1:]
    covariance = 0.7 * (np.eye(rows) + noise.ratio * X @ X.T) + (rest * variance[1:]) @ rest.T
    weighted = np.linalg.solve(covariance, X[:, 0])
    assert fitted.estimates.error[0] == pytest.approx(1 / (weighted @ X[:, 0]))
    estimate = weighted @ (y - rest @ mean[1:]) / (weighted @ X[:, 0])
    assert fitted.coefficients[0] == pytest.approx(estimate)


@given(st.floats(0.01, 30), st.floats(0.2, 5), st.floats(0.01, 0.5))
def test_the_slabs_verdict_is_that_of_quadrature(estimate, error, rate):
    verdict = Slab(9.0, 1.0, rate).judge(Estimates(*np.array([[estimate**2], [error], [1]])))
    values, step = np.linspace(-60, 60, 24_001, retstep=True)
    wide = max(9.0, estimate**2 - error)
    prior = (1 - TAIL) * np.exp(-(values**2) / 18) / 3
    prior += (
        TAIL
        * min(np.sqrt(max(9, 9 * error) / wide), 1)
        / np.sqrt(wide)
        * np.exp(-(values**2) / 2 / wide)
    )
    mass = (
        rate * step * prior / np.sqrt(2 * np.pi) * np.exp(-((values - estimate) ** 2) / 2 / error)
    )
    total = mass.sum() + (1 - rate) * np.exp(-(estimate**2) / 2 / error)
    mean = mass @ values / total
    assert verdict.tally[0, 0] == pytest.approx(mass.sum() / total)
    assert verdict.kept[0] * estimate == pytest.approx(mean)
    assert verdict.variance[0] == pytest.approx(mass @ values**2 / total - mean**2)


def test_uscrime_keeps_about_half_of_its_predictors():
    selected = set(oracle.exact(ssvs.Regression("y ~ .", logged_uscrime())).select())
    assert 4 <= len(selected) <= 9
    assert not selected & {"So", "U1"}


def test_pimas_training_rows_drop_skin():
    reg = ssvs.Regression("type ~ .", read("pima")[:200], likelihood="logistic")
    assert oracle.sample(reg).pip["skin"] < 0.5


def small_table(name):
    if name == "simulated":
        return oracle.simulate(0, 60, [0.5] * 8)
    if name == "birthwt":
        return read(name).drop(columns="low").rename(columns={"bwt": "y"})
    return logged_uscrime() if name == "uscrime" else read(name)


@pytest.mark.parametrize("name", ["simulated", "uscrime", "birthwt", "hald"])
def test_a_column_of_noise_in_a_small_dense_table_is_rarely_selected(name):
    table, rng = small_table(name), np.random.default_rng(1)
    tables = (table.assign(noise=rng.normal(size=len(table))) for _ in range(60))
    pips = [oracle.exact(ssvs.Regression("y ~ .", own), 1).pip["noise"] for own in tables]
    assert np.mean(np.array(pips) > 0.5) <= 0.1


@pytest.mark.parametrize("rows", [12, 50, 100_000])
def test_three_clear_effects_alone_in_a_table_are_sure(rows):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(np.c_[np.ones(rows), rng.normal(size=(rows, 4))])[0]
    y = 5 * axes[:, 1:4].sum(axis=1) + np.sqrt(rows - 4) * axes[:, 4]
    assert oracle.exact(from_arrays(axes[:, 1:4], y), 1).pip.min() > 0.95


def test_one_more_row_flips_no_answer():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(214, 200))
    y = X[:, :60].sum(axis=1) + 2 * rng.normal(size=214)
    one, other = (oracle.sample(from_arrays(X[:n], y[:n]), 250).pip > 0.5 for n in (210, 211))
    assert min(one[:60].sum(), other[:60].sum()) >= 57
    assert (one != other).sum() <= 5


def test_many_effects_are_kept_and_sigma_is_right():
    X, y, new, mean = many_effects(0, 300, 295, 0.8)
    fit = oracle.sample(from_arrays(X, y), 250)
    lower, upper = np.quantile(fit.idata["posterior"]["sigma"], [0.025, 0.975])
    assert lower < np.sqrt(0.2) < upper
    # Ridge regression at the true penalty is the best that can be done here.
    best = new @ np.linalg.solve(X.T @ X + 295 / 4 * np.eye(295), y @ X)
    found = fit.predict(new, interval="mean")
    assert np.std(found["mean"] - mean) < 1.03 * np.std(best - mean)
    assert np.mean((found["lower"] < mean) & (mean < found["upper"])) > 0.9
    assert variance_shares(fit) == pytest.approx([0, 0.8, 0.2], abs=0.07)
    assert f"{variance_shares(fit)[1]:.0%} in the spike" in repr(fit).splitlines()[-1]


def test_many_effects_behind_a_link_widen_the_spike():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 300))
    y = rng.random(400) < special.expit(X @ rng.normal(0, 0.15, 300))
    spike = from_arrays(X, y, likelihood="logistic").prior_scales["tau"]
    assert spike.mean() == pytest.approx(0.15, rel=0.25)


def test_a_few_effects_leave_the_spike_narrow():
    fit = oracle.exact(ssvs.Regression("y ~ .", oracle.simulate(0, 500, [1, 1] + [0] * 8)))
    assert variance_shares(fit)[1] < 0.001
    assert "spike" not in repr(oracle.exact(fit.regression.with_priors(ssvs.PointMass())))


@pytest.mark.parametrize("seed", range(3))
def test_forty_effects_in_a_thousand_columns_are_the_slabs(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 1000))
    reg = from_arrays(X, X[:, :40].sum(axis=1) + 0.3 * rng.normal(size=200))
    assert np.sqrt(reg.posterior.prior.lam[0]) < 0.4
    assert reg.prior_scales["slab"].median() == pytest.approx(1, rel=0.2)


def test_a_short_bump_is_not_halved():
    X, held = np.tril(np.ones((200, 199)), -1), 0
    for seed in range(20, 32):
        y = np.random.default_rng(seed).normal(size=200)
        y[100:103] += 4
        found = oracle.sample(from_arrays(X, y), 400).predict(X[101], interval="mean").iloc[0]
        held += found["lower"] < 4 < found["upper"]
    assert held >= 8


@pytest.mark.parametrize(("columns", "cell"), [(5, 9999), (5, 1e7), (320, 9999)])
def test_one_wild_cell_leaves_the_logistic_slab_alone(columns, cell):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, columns))
    y = rng.random(300) < special.expit(X[:, 0])
    y[0], X[0, 0] = True, cell
    fit = oracle.sample(from_arrays(X, y, likelihood="logistic"), 300)
    assert fit.pip["x0"] > 0.99
    assert fit.idata["posterior"]["beta"][..., 0].mean() == pytest.approx(1, abs=0.3)


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from([(30, 8), (40, 40), (40, 150)]),
    st.sampled_from([0, 1, 5]),
    st.sampled_from(["gaussian", "logistic", "poisson"]),
)
def test_the_order_and_units_of_the_columns_move_no_scale(seed, shape, shared, likelihood):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + shared * rng.normal(size=(shape[0], 1))
    y = X @ (rng.normal(size=shape[1]) * (rng.random(shape[1]) < 0.3)) + rng.normal(size=shape[0])
    y = {"logistic": y > np.median(y), "poisson": rng.poisson(np.exp(y / y.std()))}.get(
        likelihood, y
    )
    table, units = pd.DataFrame(X).add_prefix("x"), rng.lognormal(0, 3, shape[1])
    moved = ((table + 10) * units)[rng.permutation(table.columns)]
    one, other = (from_arrays(own, y, likelihood=likelihood).prior_scales for own in (table, moved))
    for name in ("tau", "slab"):
        np.testing.assert_allclose(other[name][one.index] * units, one[name], rtol=0.01)


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t", "logistic"])
@pytest.mark.parametrize("span", [(1990, 2020), (36, 41)])
def test_a_raw_cubic_keeps_its_clear_effect(span, likelihood):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400), "t": rng.uniform(*span, 400)})
    signal = (3.3 * (table["t"] - np.mean(span)) / np.ptp(span)) ** 3
    y = 0.4 * signal + rng.normal(size=400)
    if likelihood == "logistic":
        y = 2 * signal - 3 * np.cbrt(signal) + rng.logistic(size=400) > 0
    reg = ssvs.Regression("y ~ t + I(t**2) + I(t**3) + x", table.assign(y=y), likelihood=likelihood)
    powers = ["t", "I(t**2)", "I(t**3)"]
    assert reg.log_evidence(powers) > reg.log_evidence(["t"]) + 8


def test_near_copies_of_a_large_effect_get_one_slab():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    reg = from_arrays(X, 5 * X[:, 0] + 0.25 * X[:, 2:30].sum(axis=1) + rng.normal(size=400))
    slab = reg.prior_scales["slab"]
    assert slab["x1"] == pytest.approx(slab["x0"], rel=0.01)
    assert slab["x0"] > 4 * slab.median()


@pytest.mark.parametrize("shared", [0.0, 1.0])
def test_the_ten_thousandth_column_is_like_any_other(monkeypatch, shared):
    monkeypatch.setattr("ssvs_pymc.common.limits.MOST_DENSE_COLUMNS", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 1001)) + shared * rng.normal(size=(80, 20)) @ rng.normal(
        size=(20, 1001)
    )
    y = X[:, 0] + shared * X @ rng.normal(0, 0.1, 1001) + rng.normal(size=80)
    dense, lazy = (oracle.sample(from_arrays(X[:, :p], y), 400) for p in (1000, 1001))
    assert lazy.regression.reduction.is_lazy
    assert lazy.regression.posterior.prior.is_point_mass == (not shared)
    error = np.hypot(lazy.pip_mcse[:1000], dense.pip_mcse)
    assert (abs(lazy.pip[:1000] - dense.pip) < 0.01 + 4.5 * error).all()
    sigmas = [float(own.idata["posterior"]["sigma"].mean()) for own in (dense, lazy)]
    assert sigmas[0] == pytest.approx(sigmas[1], rel=0.03)


@pytest.mark.parametrize(
    ("prior", "learned"),
    [
        (ssvs.PointMass(), True),
        (ssvs.GeorgeMcCulloch(c=10), True),
        (ssvs.GeorgeMcCulloch.practical(0.1), True),
        (ssvs.PointMass(1), False),
        (ssvs.GeorgeMcCulloch(0.1, 10), False),
        (ssvs.GeorgeMcCulloch.semiautomatic(), False),
        (ssvs.GPrior(), False),
    ],
    ids=repr,
)
def test_only_a_learned_slab_changes_the_default_model_prior(prior, learned):
    data, expected = oracle.simulate(0), ssvs.BetaBinomial(max_rate=0.5 if learned else None)
    assert ssvs.Regression("y ~ .", data, prior=prior).model_prior == expected
    assert ssvs.Regression("y ~ .", data).with_priors(prior).model_prior == expected
    own = ssvs.Regression("y ~ .", data).with_priors(model_prior=ssvs.Bernoulli(0.3))
    assert own.with_priors(prior).model_prior == ssvs.Bernoulli(0.3)
