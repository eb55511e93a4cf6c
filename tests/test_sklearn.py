import os
import sys

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssvs_pymc.common.workers import core_count
from ssvs_pymc.sklearn import SSVSRegressor

DATA = oracle.simulate(0, 60, [2, 1] + [0] * 28)
X, y = DATA.drop(columns="y"), DATA["y"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([SSVSRegressor(draws=100, chains=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_beats_least_squares_in_a_cross_validated_pipeline():
    ours = make_pipeline(StandardScaler(), SSVSRegressor(draws=300, random_state=0))
    assert cross_val_score(ours, X, y).mean() > cross_val_score(LinearRegression(), X, y).mean()


def test_it_selects_columns_by_name():
    model = SSVSRegressor(always=["x5"], groups={"pair": ["x1", "x7"]}, random_state=0).fit(X, y)
    assert model.get_feature_names_out().tolist() == ["x0", "x1", "x5", "x7"]
    np.testing.assert_allclose(model.predict(X), model.intercept_ + X @ model.coef_)
    assert model.pip_[1] == model.pip_[7] > 0.9


def fitted(table, **options):
    return SSVSRegressor(draws=200, random_state=0, **options).fit(table, y)


def sparse_frame(table):
    return table.astype(pd.SparseDtype(float, 0.0))


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse_frame, pl.from_pandas])
@pytest.mark.parametrize("names", [["a ", " b", "c\t", "d"], ["x3", "x2", "x1", "x0"]])
def test_coefficients_stand_at_their_columns_whatever_the_names(convert, names):
    table = convert(X.iloc[:, :4].set_axis(names, axis=1))
    model = fitted(table, always=[names[3]], groups={"pair": names[1:3]})
    expected = fitted(X.iloc[:, :4].to_numpy(), always=["x3"], groups={"pair": [1, 2]})
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=0.02)
    np.testing.assert_allclose(model.pip_, expected.pip_, atol=0.02)
    assert model.get_feature_names_out().tolist() == names
    np.testing.assert_allclose(model.predict(table), model.intercept_ + X.iloc[:, :4] @ model.coef_)


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse_frame])
def test_numbered_columns_are_chosen_by_label(convert):
    table = convert(X.iloc[:, :5].set_axis([4, 3, 2, 1, 0], axis=1))
    model = fitted(table, always=[0], groups={"pair": [4, 1]})
    assert model.pip_[0] == model.pip_[3] > 0.99
    assert model.pip_[4] == 1
    assert model.pip_[2] < 0.9


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse_frame])
def test_names_that_differ_only_in_outer_spaces_are_refused(convert):
    with pytest.raises(ValueError, match="Several columns are named 'a'"):
        fitted(convert(X.iloc[:, :3].set_axis(["a", "a ", "b"], axis=1)))


def test_negative_n_jobs_count_back_from_all_cores():
    np.testing.assert_array_equal(fitted(X, n_jobs=-2).coef_, fitted(X).coef_)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cores that the process may use")
def test_threads_keep_to_the_allowed_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert core_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)
