"""The default prior needs no tuning, and the awkward inputs give the right answer."""

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ssvs_pymc as ssvs

ZELLNER = [ssvs.GPrior(), ssvs.ZellnerSiow(), ssvs.HyperG(), ssvs.HyperGN(), ssvs.Robust()]


def exact_pip(formula, data, **options):
    return oracle.exact(ssvs.Regression(formula, data, **options), 1).pip


def least_squares(X, y):
    X = np.column_stack([np.ones(len(y)), X])
    root = np.linalg.inv(np.linalg.qr(X, mode="r"))
    coefficients = root @ (root.T @ (y @ X))
    return coefficients[1:], np.std(y - X @ coefficients) * np.linalg.norm(root, axis=1)[1:]


@pytest.mark.parametrize("n", [7, 60])
@given(
    st.integers(0, 999),
    st.sampled_from([1e-9, 1, 1e9]),
    st.sampled_from([0, 1e6]),
    st.sampled_from(["x0", "x3", "y"]),
)
def test_units_and_origins_change_nothing(n, seed, scale, shift, column):
    data = oracle.simulate(seed, n)
    moved = data.assign(**{column: (data[column] + shift * data[column].std()) * scale})
    np.testing.assert_allclose(exact_pip("y ~ .", moved), exact_pip("y ~ .", data), atol=1e-5)


@pytest.mark.parametrize("p", [10, 600])
def test_units_and_origins_change_no_sampled_probability(p):
    data = oracle.simulate(0, 50, [0.8, 0.4] + [0] * (p - 2))
    moved = data.assign(x0=data["x0"] * 1e9, x1=data["x1"] + 1e6)
    one, other = (
        oracle.sample(ssvs.Regression("y ~ .", own), seed=int(own is data)) for own in (data, moved)
    )
    assert (abs(one.pip - other.pip) < 5 * np.hypot(one.pip_mcse, other.pip_mcse) + 1e-3).all()


@pytest.mark.filterwarnings("ignore::ssvs_pymc.SamplingWarning")
@pytest.mark.parametrize(("n", "p"), [(50, 10), (50, 500), (100_000, 20)])
def test_noise_is_rarely_selected(n, p):
    rng, alarms = np.random.default_rng(n + p), 0
    X = rng.normal(size=(n, p))
    for seed in range(200):
        X = rng.normal(size=(n, p)) if n < 1000 else X
        reg = ssvs.Regression.from_arrays(X, rng.normal(size=n))
        alarms += oracle.sample(reg, 100, seed, chains=1, tune=0).pip.max() > 0.5
    assert alarms <= 24


def test_strong_effects_are_not_biased_at_a_million_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 8)) + 0.5 * rng.normal(size=(10**6, 1))
    y = X[:, :3] @ [2, -1, 0.1] + rng.normal(size=10**6)
    estimate, error = least_squares(X[:, :3], y)
    found = oracle.sample(ssvs.Regression.from_arrays(X, y), 4000).summary()["mean"][:3]
    assert (abs(found - estimate) < 0.1 * error).all()


@pytest.mark.parametrize("seed", range(3))
def test_year_and_its_square(seed):
    rng = np.random.default_rng(seed)
    year = rng.integers(1990, 2021, 500)
    data = pd.DataFrame({"year": year, "y": 0.02 * (year - 2005) ** 2 + rng.normal(size=500)})
    assert oracle.sample(ssvs.Regression("y ~ year + I(year**2)", data)).pip.min() > 0.99


@pytest.mark.parametrize("noise_columns", [0, 30])
def test_a_difference_of_two_nearly_equal_columns(noise_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2 + noise_columns))
    X[:, 1] = 0.999 * X[:, 0] + np.sqrt(1 - 0.999**2) * X[:, 1]
    y = X[:, 0] - X[:, 1] + 0.02 * rng.normal(size=1000)
    summary = oracle.sample(ssvs.Regression.from_arrays(X, y)).summary()[:2]
    estimate, error = least_squares(X[:, :2], y)
    assert summary["pip"].min() > 0.99
    assert (abs(summary["mean"] - estimate) < 0.5 * error).all()


def test_a_factor_of_thirty_levels():
    rng = np.random.default_rng(3)
    level, unrelated = np.arange(600) % 30, rng.integers(30, size=600)
    y = 0.45 * stats.zscore(rng.normal(size=30))[level] + rng.normal(size=600)
    assert 1e-16 < stats.f_oneway(*(y[level == own] for own in range(30))).pvalue < 1e-12
    data = pd.DataFrame({"y": y, "real": pd.Categorical(level), "idle": pd.Categorical(unrelated)})
    fit = oracle.sample(ssvs.Regression("y ~ .", data))
    assert fit.pip["real"] > 0.95
    assert fit.pip["idle"] < 0.05


@pytest.mark.parametrize("formula", ["y ~ f + x1", "y ~ f * x1"])
@given(st.integers(0, 999), st.permutations("abcd"))
def test_a_factors_reference_level_changes_nothing(formula, seed, levels):
    data = oracle.simulate(seed, 40).assign(f=list("aaabbcddda") * 4)
    data["y"] += (data["f"] == "b") * data["x1"]
    recoded = data.assign(f=pd.Categorical(data["f"], levels))
    np.testing.assert_allclose(exact_pip(formula, recoded), exact_pip(formula, data), atol=1e-8)


def test_a_noise_term_in_always_is_in_every_draw():
    fit = oracle.sample(ssvs.Regression("y ~ .", oracle.simulate(0), always=["x3"]))
    assert fit.idata["posterior"]["gamma"].sel(term="x3").all()
    assert fit.pip["x3"] == 1
    assert not any("x3" in terms for terms in fit.top_models(8)["terms"])
    assert fit.top_models(8)["probability"].sum() == pytest.approx(fit.visited_mass)


@pytest.mark.parametrize("prior", [None, ssvs.PointMass(), *ZELLNER], ids=repr)
def test_a_copy_of_a_column_shares_its_probability(prior):
    data = oracle.simulate(0, 100, (1, 0, 0))
    with pytest.warns(ssvs.DataWarning, match="'x0', 'copy'") as caught:
        reg = ssvs.Regression("y ~ .", data.assign(copy=data["x0"]), prior=prior)
    assert len(caught) == 1
    fit, truth = oracle.sample(reg), oracle.exact(reg).pip
    assert truth["x0"] == pytest.approx(truth["copy"], abs=1e-6)
    assert (abs(fit.pip - truth) < 4.5 * fit.pip_mcse).all()
    assert fit.idata["posterior"]["gamma"].sel(term=["x0", "copy"]).any("term").all()


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("prior", [None, *ZELLNER], ids=repr)
def test_rank_deficiency_buys_no_perfect_fit(prior):
    X, y = np.outer([1.0, 2, 4, 3], [1, 2, -3, 0.5, 10, 7]), np.array([0.3, -1, 0.2, 1.5])
    reg = ssvs.Regression.from_arrays(X, y, prior=prior)
    assert reg.log_evidence(reg.terms) <= reg.log_evidence(["x0"]) < reg.log_evidence([])
    fit, truth = oracle.sample(reg), oracle.exact(reg).pip
    assert (abs(fit.pip - truth) < 4.5 * fit.pip_mcse).all()
    assert np.isfinite(fit.idata["posterior"]["beta"]).all()


@pytest.mark.parametrize("prior", [None, *ZELLNER], ids=repr)
def test_twelve_rows_and_twenty_columns(prior):
    data = oracle.simulate(0, 17, [2] + [0] * 19)
    reg = ssvs.Regression("y ~ .", data[:12], prior=prior)
    fit = oracle.sample(reg)
    assert np.isfinite(fit.predict(data[12:])).all(axis=None)
    assert (abs(fit.pip - oracle.exact(reg).pip) < 5 * fit.pip_mcse).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", [None, ssvs.HyperG()], ids=repr)
def test_every_term_has_a_strong_effect(prior):
    reg = ssvs.Regression("y ~ .", oracle.simulate(0, 200, (2, 2, 2, 2)), prior=prior)
    fit = oracle.sample(reg)
    assert fit.best_model == reg.terms
    assert np.isfinite(fit.summary().drop(columns="term")).all(axis=None)


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("prior", [None, ssvs.GPrior(), ssvs.Robust()], ids=repr)
def test_a_response_without_noise(prior):
    data = oracle.simulate(0, 30).assign(y=lambda own: own["x0"] - 2 * own["x2"])
    reg = ssvs.Regression("y ~ .", data, prior=prior)
    assert oracle.sample(reg).select() == oracle.exact(reg).select() == ["x0", "x2"]


@pytest.mark.parametrize("prior", [None, ssvs.PointMass(), ssvs.HyperG()], ids=repr)
@pytest.mark.parametrize("n", [500, 100_000])
def test_a_total_column_is_named_and_selects_only_its_parts(prior, n):
    data = oracle.simulate(0, n, [0] * 6).round(2).assign(y=lambda own: own["x1"] + own["x5"])
    with pytest.warns(ssvs.DataWarning, match="'x1', 'x5' give the response away"):
        reg = ssvs.Regression("y ~ .", data, prior=prior)
    for fit in (oracle.exact(reg), oracle.sample(reg)):
        assert fit.select() == ["x1", "x5"]
        assert fit.top_models(1)["probability"][0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("scale", [1e-45, 1e45])
def test_extreme_units_are_right_or_refused(scale):
    data = oracle.simulate(0)
    fit = oracle.sample(ssvs.Regression("y ~ .", data.assign(y=data["y"] * scale)))
    assert (abs(fit.pip - exact_pip("y ~ .", data)) < 4.5 * fit.pip_mcse).all()
    with pytest.raises(ValueError, match=r"'the response'.*Change its units"):
        ssvs.Regression("y ~ .", data.assign(y=data["y"] * scale**2))


def test_an_offset_that_is_the_response_is_refused():
    with pytest.raises(ValueError, match="less any offset, is constant"):
        ssvs.Regression("y ~ x0", oracle.simulate(0), offset="y")
