"""What a table means does not depend on how its equal rows are merged, nor on its layout."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pytest

import ssvs_pymc as ssvs


def repeated(table):
    return table.loc[table.index.repeat(table["w"])].drop(columns="w").reset_index(drop=True)


def cells(likelihood):
    grid = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
    ill = np.array([0, 0, 3, 6, 3, 6, 6, 9])
    high = 1 if likelihood in ("logistic", "probit") else 2
    parts = [grid.assign(y=high, w=ill), grid.assign(y=0, w=20 - ill)]
    return pd.concat(parts, ignore_index=True).query("w > 0")


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("likelihood", ["logistic", "probit", "poisson", "negative_binomial"])
def test_frequency_weights_equal_repeated_rows(likelihood):
    table = cells(likelihood)
    merged = ssvs.Regression("y ~ a*b*c", table, likelihood=likelihood, weights="w")
    plain = ssvs.Regression("y ~ a*b*c", repeated(table), likelihood=likelihood)
    assert merged.model_prior == plain.model_prior
    np.testing.assert_allclose(merged.prior_scales, plain.prior_scales, rtol=1e-4)
    one, other = oracle.sample(merged), oracle.sample(plain, seed=2)
    assert (abs(one.pip - other.pip) < 4.5 * np.hypot(one.pip_mcse, other.pip_mcse)).all()


def test_overdispersion_is_judged_on_the_observations():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 6, 0, 8], "w": 50})
    messages = []
    for data, options in ((table, {"weights": "w"}), (repeated(table), {})):
        with pytest.warns(ssvs.DataWarning, match="overdispersed") as caught:
            ssvs.Regression("y ~ x", data, likelihood="poisson", **options)
        messages.append([str(own.message) for own in caught])
    assert messages[0] == messages[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("most", [1, 2])
def test_events_with_exposure_are_not_called_overdispersed(most):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    time = rng.exponential(np.exp(-0.5 * X[:, 0]))
    offset = np.log(np.minimum(time, 2))
    events = np.append(most, time[1:] < 2)
    reg = ssvs.Regression.from_arrays(X, events, likelihood="poisson", offset=offset)
    assert oracle.sample(reg).select() == ["x0"]


@pytest.mark.parametrize("columns", [3, 80])
@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_rates_that_are_all_equal_select_nothing(likelihood, columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, columns)), rng.integers(1, 3, size=30)
    given = {"trials": 2 * y} if likelihood == "logistic" else {"offset": np.log(y)}
    reg = ssvs.Regression.from_arrays(X, y, likelihood=likelihood, **given)
    assert oracle.sample(reg, 300).select() == []


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial", "student_t"])
def test_a_loaded_fit_has_the_evidences_that_it_had(likelihood, tmp_path):
    data = oracle.simulate(0, 300, (0.8, 0.2, 0, 0, 0)).assign(f=np.resize(list("abc"), 300))
    data["y"] = (data["y"] > 3).astype(int) if likelihood == "logistic" else data["y"].abs().round()
    fit = oracle.sample(ssvs.Regression("y ~ .", data, likelihood=likelihood), 200)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ssvs.load(tmp_path / "fit.nc").top_models(), fit.top_models())
