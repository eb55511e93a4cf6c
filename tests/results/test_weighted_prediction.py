"""After a weighted fit, just the results that depend on a weight ask for it."""

import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssvs_pymc as ssvs
from ssvs_pymc.nuts.result import ShrinkageFit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=80), "w": rng.uniform(9000, 11000, 80)})
    return data.assign(y=data.a + rng.normal(size=80))


@pytest.fixture(
    scope="module",
    params=["column", "series", "arrays", "student_t", "dask", "loaded", "shrinkage"],
)
def fit(request, data, tmp_path_factory):
    source = request.param
    if source == "arrays":
        return oracle.sample(ssvs.Regression.from_arrays(data[["a"]], data.y, weights=data.w))
    regression = ssvs.Regression(
        "y ~ a",
        dd.from_pandas(data, npartitions=2) if source == "dask" else data,
        weights=data.w if source == "series" else "w",
        likelihood="student_t" if source == "student_t" else "gaussian",
    )
    fit = oracle.sample(regression)
    if source == "loaded":
        fit.save(path := tmp_path_factory.mktemp("weighted") / "fit.nc")
        return ssvs.load(path)
    return ShrinkageFit(fit.idata, fit.space, regression) if source == "shrinkage" else fit


def test_a_new_observation_needs_its_weight(fit, data):
    for method in (fit.predict, fit.predict_draws, fit.log_predictive_density):
        with pytest.raises(ValueError, match=r"new rows need weights too.*pass weights="):
            method(data[["a", "y"]])
    table = fit.predict(data[["a"]], weights=data.w)
    assert (table["upper"] - table["lower"]).between(3, 5.5).all()


def test_a_mean_needs_no_weight(fit, data):
    expected = fit.predict(data, weights=data.w)["mean"]
    for new in (data[["a"]], data.assign(w=np.nan)):
        for interval in ("mean", None):
            assert_allclose(fit.predict(new, interval=interval)["mean"], expected)
        assert_allclose(fit.predict_draws(new, kind="mean").mean(("chain", "draw")), expected)


@pytest.fixture(scope="module")
def cells():
    a, y = np.repeat([0.0, 1, 2, 3], 2), np.tile([0, 1], 4)
    return pd.DataFrame({"a": a, "y": y, "w": [30, 6, 20, 14, 11, 25, 1, 40]})


@pytest.fixture(scope="module")
def counted(cells):
    return oracle.sample(ssvs.Regression("y ~ a", cells, likelihood="logistic", weights="w"))


def test_a_probability_needs_no_count(counted, cells):
    for new in (cells[["a"]], cells.assign(w=np.nan)):
        pd.testing.assert_frame_equal(counted.predict(new), counted.predict(cells))


def test_loo_leaves_out_one_observation_and_not_a_cell(counted, cells):
    people = cells.loc[cells.index.repeat(cells.w)].reset_index(drop=True)
    regression = ssvs.Regression("y ~ a", people, likelihood="logistic")
    found, expected = counted.loo(), ssvs.Fit(counted.idata, counted.space, regression).loo()
    assert found.n_data_points == len(people)
    for name in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        assert_allclose(found[name], expected[name], rtol=1e-6)


@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "negative_binomial"])
def test_equal_counts_out_of_unequal_totals_are_fitted(likelihood):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"]).assign(y=5)
    totals = np.round(500 * np.exp(rng.normal(-data.a, 0.1)))
    given = {"trials": totals} if likelihood == "logistic" else {"offset": np.log(totals)}
    fit = oracle.sample(ssvs.Regression("y ~ a + b", data, likelihood=likelihood, **given))
    assert fit.select() == ["a"]
    assert fit.summary().loc["a", "mean"] == pytest.approx(1, abs=0.06)
