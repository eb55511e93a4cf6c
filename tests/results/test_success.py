"""Of a response's two labels, the one whose probability is modelled is named with every result."""

from html import escape

import numpy as np
import oracle
import pandas as pd
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.nuts.result import ShrinkageFit

LABEL = "control <b>"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
    return data.assign(y=np.where(2 * data.a + rng.logistic(size=150) > 0, "case", LABEL))


@pytest.fixture(scope="module", params=["sampled", "loaded"])
def fit(request, data, tmp_path_factory):
    fit = oracle.sample(ssvs.Regression("y ~ .", data, likelihood="logistic"))
    if request.param == "sampled":
        return fit
    fit.save(path := tmp_path_factory.mktemp("labelled") / "fit.nc")
    return ssvs.load(path)


def test_printouts_and_predictions_name_the_success(fit, data):
    shrunk = ShrinkageFit(fit.idata, fit.space, fit.regression)
    table = fit.predict(data.head())
    assert table.columns.tolist() == ["mean", "lower", "upper"]
    for shown in (
        fit.regression,
        fit,
        fit.summary(),
        shrunk,
        table,
        fit.predict_draws(data.head()),
    ):
        assert f"y = {LABEL!r}" in repr(shown)
    for shown in (fit, table):
        assert escape(LABEL) in shown._repr_html_()
        assert LABEL not in shown._repr_html_()


def test_a_condition_chooses_the_other_label(fit, data):
    other = oracle.sample(ssvs.Regression("I(y == 'case') ~ .", data, likelihood="logistic"))
    chances = [own.predict(data, interval=None)["mean"] for own in (fit, other)]
    np.testing.assert_allclose(sum(chances), 1, atol=0.02)
    assert fit.summary().loc["a", "mean"] < 0 < other.summary().loc["a", "mean"]


def test_a_sensitivity_grid_names_the_success(fit):
    options = {"spike": 1, "slab": 1, "model_priors": [], "draws": 100, "progressbar": False}
    result = fit.regression.sensitivity(**options, random_seed=0)
    assert f"y = {LABEL!r}" in repr(result)
    figure = result.plot().viz["figure"].item()
    assert f"y = {LABEL!r}" in figure.axes[0].get_xlabel()
