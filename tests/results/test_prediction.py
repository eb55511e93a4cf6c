import arviz as az
import numpy as np
import oracle
import pandas as pd
import pymc as pm
import pytest
import shared_data
from scipy import stats

import ssvs_pymc as ssvs
from ssvs_pymc.results import predictor as prediction

DATA = oracle.simulate(0, 45).assign(f=list("abc") * 15).set_axis([f"row{i}" for i in range(45)])


@pytest.fixture(scope="module")
def fit():
    return oracle.sample(ssvs.Regression("y ~ .", DATA))


def test_one_flat_model_gives_the_classical_intervals():
    weights = np.linspace(0.5, 2, 45)
    data = DATA.assign(w=weights, shift=np.arange(45.0), y=DATA["y"] + np.arange(45))
    reg = ssvs.Regression(
        "y ~ x0 + x1 + x2", data, prior=ssvs.GPrior(1e9), weights="w", offset="shift"
    )
    fit, X = oracle.sample(reg, 5000), np.column_stack([np.ones(45), DATA[["x0", "x1"]]])
    unscaled = np.linalg.inv(X.T * weights @ X)
    centre = X @ unscaled @ (X.T * weights @ DATA["y"])
    variance, leverage = weights @ (DATA["y"] - centre) ** 2 / 44, np.diag(X @ unscaled @ X.T)
    centre += np.arange(45)
    for interval, spread in (("mean", leverage), ("observation", leverage + 1 / weights)):
        law = stats.t(44, centre, np.sqrt(variance * spread))
        table = fit.predict(data, model=["x0", "x1"], interval=interval, ci_prob=0.9)
        for column, share in (("lower", 0.05), ("mean", 0.5), ("upper", 0.95)):
            assert abs(law.cdf(table[column]) - share).max() < 0.012
    found = fit.log_predictive_density(data, model=["x0", "x1"])
    np.testing.assert_allclose(found, law.logpdf(data["y"]), atol=0.04)


def test_rows_and_columns_may_come_in_any_order(fit, monkeypatch):
    whole = fit.predict(DATA)
    assert whole.index.equals(DATA.index)
    pd.testing.assert_frame_equal(fit.predict(DATA.iloc[::-1, ::-1]), whole[::-1])
    np.testing.assert_allclose(fit.predict(DATA.iloc[7]), whole[7:8])
    np.testing.assert_allclose(fit.predict(DATA, interval=None)["mean"], whole["mean"])
    monkeypatch.setattr(prediction, "BLOCK_CELLS", 1)
    pd.testing.assert_frame_equal(fit.predict(pd.concat([DATA] * 7))[-45:], whole)


def test_the_median_and_best_models_are_lists_of_terms(fit):
    for name, terms in (("median", fit.median_model), ("best", fit.best_model)):
        pd.testing.assert_frame_equal(fit.predict(DATA, model=name), fit.predict(DATA, model=terms))
    assert not np.allclose(fit.predict(DATA, model="median"), fit.predict(DATA))


def test_draws_agree_with_the_table(fit):
    draws, table = fit.predict_draws(DATA, random_seed=0), fit.predict(DATA)
    assert draws.dims == ("chain", "draw", "obs")
    assert draws["obs"].values.tolist() == DATA.index.tolist()
    inside = (draws > table["lower"].values) & (draws < table["upper"].values)
    assert float(inside.mean()) == pytest.approx(0.95, abs=0.01)
    np.testing.assert_allclose(
        fit.predict_draws(DATA, kind="mean").mean(("chain", "draw")), table["mean"]
    )


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (DATA.assign(f="d"), {}, "'d'"),
        (DATA.assign(x1=np.nan), {}, "'x1'"),
        (DATA.drop(columns="x2"), {}, "'x2'"),
        (DATA, {"model": "x0"}, "list of terms"),
        (DATA, {"interval": "means"}, "Did you mean 'mean'"),
        (DATA, {"ci_prob": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests_are_errors(fit, new, options, message):
    with pytest.raises(ValueError, match=message):
        fit.predict(new, **options)


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_loo_in_blocks_equals_arviz_on_pymcs_log_likelihood():
    data = oracle.simulate(0, 300)
    fits = {name: oracle.sample(ssvs.Regression(f"y ~ {name}", data)) for name in ("x0 + x1", "x2")}
    fit = fits["x0 + x1"]
    idata = pm.compute_log_likelihood(
        fit.idata.copy(), model=fit.regression.model, progressbar=False
    )
    found, expected = fit.loo(), az.loo(idata, pointwise=True)
    np.testing.assert_allclose(found.elpd_i, expected.elpd_i, atol=1e-3)
    np.testing.assert_allclose(
        [found.elpd, found.se, found.p], [expected.elpd, expected.se, expected.p], atol=0.01
    )
    assert az.compare({name: own.loo() for name, own in fits.items()}).index[0] == "x0 + x1"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_probabilities_and_intervals_are_calibrated_under_the_prior():
    rng, pips, truths, covered = np.random.default_rng(0), [], [], []
    priors = {
        "prior": ssvs.GeorgeMcCulloch(0.03, 20, nu=6, lam=1),
        "model_prior": ssvs.Bernoulli(0.4),
    }
    for seed in range(300):
        gamma, X = rng.random(8) < 0.4, rng.normal(size=(35, 8)) + 0.5 * rng.normal(size=(35, 1))
        y = X @ rng.normal(0, np.where(gamma, 0.6, 0.03)) + rng.normal(
            0, np.sqrt(6 / rng.chisquare(6)), 35
        )
        fit = oracle.sample(
            ssvs.Regression.from_arrays(X[:25], y[:25], **priors), 400, seed, chains=1, tune=0
        )
        table = fit.predict(X[25:], ci_prob=0.9)
        covered.append(np.mean((table["lower"] < y[25:]) & (y[25:] < table["upper"])))
        pips.extend(fit.pip)
        truths.extend(gamma)
    assert abs(np.mean(covered) - 0.9) < 3.5 * stats.sem(covered)
    pips, truths = np.array(pips), np.array(truths)
    for band in range(5):
        own = np.digitize(pips, [0.2, 0.4, 0.6, 0.8]) == band
        assert abs((truths - pips)[own].sum()) < 3.5 * np.sqrt((pips * (1 - pips))[own].sum())


@pytest.mark.parametrize(
    ("name", "formula", "expected"),
    [
        ("protein", "prot.act4 ~ (buf + pH + NaCl + con + ra + det + MgCl2 + temp)**2", "det"),
        ("birthwt", "bwt ~ . - low", "ui"),
        ("wagepan", "lwage ~ . - nr", "educ"),
        (
            "nyc_taxi_2016",
            "np.log(trip_duration) ~ np.log1p(haversine_km) + store_and_fwd_flag + min_temp_f",
            "np.log1p(haversine_km)",
        ),
    ],
)
def test_real_tables_from_read_csv_to_a_loaded_fit(name, formula, expected, tmp_path):
    data = shared_data.read(name)
    fit = oracle.sample(ssvs.Regression(formula, data), 500)
    assert expected in fit.select()
    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    table, y = loaded.predict(data), fit.idata["observed_data"]["y"].values
    pd.testing.assert_frame_equal(table, fit.predict(data))
    assert 0.92 < np.mean((table["lower"] < y) & (y < table["upper"])) <= 1
