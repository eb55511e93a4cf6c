"""A table of frequencies gives the design of its repeated rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssvs_pymc as ssvs
from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_formula
from ssvs_pymc.design.formula import frequencies
from ssvs_pymc.likelihoods.binomial import Logistic
from ssvs_pymc.likelihoods.poisson import Poisson

COUNTS = {"likelihood": Poisson(), "weights": "w"}


@pytest.fixture
def table(table, rng):
    return table.assign(y=rng.poisson(2, 60), w=np.ceil(table.b**2).astype(int))


def repeated(table):
    return table.loc[table.index.repeat(table.w)].reset_index(drop=True)


@pytest.mark.parametrize(
    "terms",
    [
        "center(b) * g",
        "scale(b)",
        "poly(b, 3)",
        "bs(b, df=6)",
        "cr(b, df=4, constraints='center')",
        "I(b > b.median())",
    ],
)
def test_transforms_learn_from_the_repeated_rows(table, terms):
    found = from_formula(f"y ~ {terms}", table, **COUNTS)
    expected = from_formula(f"y ~ {terms}", repeated(table), likelihood=Poisson())
    assert_allclose(found.rows.X, expected.encode(table).X, atol=1e-12)
    assert_allclose(found.encode(table[:3]).X, found.rows.X[:3], atol=1e-12)


def test_too_many_repeats_are_thinned_but_keep_their_range(table, monkeypatch):
    monkeypatch.setattr(frequencies, "MOST_REPEATED_ROWS", 5000)
    table["w"] = np.where(table.b == table.b.min(), 1, table.w * 10**9)
    design = from_formula("y ~ center(b) + bs(b, df=4)", table, **COUNTS)
    assert_allclose(design.rows.X[:, 0], table.b - np.average(table.b, weights=table.w), atol=0.01)


def test_precisions_are_no_frequencies(table):
    design = from_formula("y ~ center(b)", table, weights="w")
    assert_allclose(design.rows.X[:, 0], table.b - table.b.mean())


def test_a_label_in_each_row_is_no_identifier_if_rows_repeat():
    table = pd.DataFrame({"y": [1, 4, 2], "g": list("uvw"), "w": [9, 1, 1]})
    assert from_formula("y ~ g", table, **COUNTS).terms.columns == ("g[T.v]", "g[T.w]")


def test_a_giveaway_is_judged_on_all_observations():
    table = pd.DataFrame({"y": [0, 0, 1, 1], "a": [1, 2, 3, 4], "b": [0, 1, 1, 0], "w": 20})
    for data, weights in ((repeated(table), None), (table, "w")):
        with pytest.warns(DataWarning, match="'a' separates its values"):
            from_formula("y ~ a + b", data, likelihood=Logistic(), weights=weights)


def test_the_printout_counts_the_observations(table):
    regression = ssvs.Regression("y ~ a", table, likelihood="poisson", weights="w")
    assert f"60 rows that stand for {table.w.sum():,} observations" in repr(regression)
    assert "observations" not in repr(ssvs.Regression("y ~ a", table, weights="w"))


@pytest.mark.parametrize("likelihood", ["logistic", "probit", "poisson", "negative_binomial"])
@pytest.mark.parametrize("mean", [1750.0, 2.5, 0.3, 1 / 60])
def test_weights_that_are_neither_counts_nor_near_one_are_refused(table, likelihood, mean):
    table = table.assign(y=np.resize([0, 1], 60), w=mean * table.b / table.b.mean())
    both_readings = r"counts of rows.*round them.*survey.*w / w\.mean\(\)"
    with pytest.raises(ValueError, match=both_readings):
        ssvs.Regression("y ~ a", table, weights="w", likelihood=likelihood)
    with pytest.raises(ValueError, match=both_readings):
        ssvs.Regression.from_arrays(table[["a"]], table.y, weights=table.w, likelihood=likelihood)
    remedies = (table.w / table.w.mean(), likelihood), (np.ceil(table.w), likelihood)
    for weights, name in (*remedies, (table.w, "gaussian"), (table.w, "student_t")):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The weights look like survey weights")
            regression = ssvs.Regression("y ~ a", table, weights=weights, likelihood=name)
        assert_allclose(regression.design.rows.weights, weights)


@pytest.mark.parametrize("term", ["pd.qcut(b, 3)", "b.rank()"])
def test_terms_that_would_ignore_the_frequencies_are_refused(table, term):
    with pytest.raises(ValueError, match="weights that count rows"):
        from_formula(f"y ~ {term}", table, **COUNTS, context={"pd": pd})


def test_rounded_survey_weights_are_named(rng):
    X, y = rng.normal(size=(500, 3)), rng.random(500) < 0.5
    weights = rng.integers(500, 3000, size=500)
    with pytest.warns(DataWarning, match="look like survey weights"):
        ssvs.Regression.from_arrays(X, y, likelihood="logistic", weights=weights)
