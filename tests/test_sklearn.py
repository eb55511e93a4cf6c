import numpy as np
import oracle
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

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
