import warnings

import numpy as np
import pytest
import shared_data
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.design.aliasing import independent
from ssvs_pymc.design.leakage import giveaways
from ssvs_pymc.design.screening import constants_and_copies

seeds = st.integers(0, 10**6)
layouts = st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csc_array])


@given(seeds, st.sampled_from([5, 150, 4000]), layouts)
def test_constants_and_copies_equal_a_comparison_of_all_pairs(seed, n, layout):
    rng = np.random.default_rng(seed)
    base = (rng.random((n, 12)) < rng.choice([0, 2 / n, 0.4], 12)).astype(float)
    X = base[:, rng.integers(12, size=30)]
    X[rng.integers(n, size=5), rng.integers(30, size=5)] = 2  # near copies
    varies = np.ptp(X, axis=0) > 0
    same = np.abs(np.corrcoef(X[:, varies].T)) > 1 - 1e-12
    expected = {tuple(np.flatnonzero(varies)[row]) for row in same if row.sum() > 1}

    X = (X + rng.choice([0, 1e3], 30)) * rng.choice([-1e9, 1e-9, 0.3], 30)
    constant, copies = constants_and_copies(layout(X))
    assert (constant == ~varies).all()
    assert set(map(tuple, copies)) == expected


@given(seeds, st.sampled_from([4, 30, 3000]), layouts)
def test_independent_columns_are_those_that_raise_the_rank(seed, n, layout):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(n, 5)) @ (rng.random((5, 8)) < 0.3) + rng.integers(3, size=8)
    ranks = [np.linalg.matrix_rank(np.column_stack([np.ones(n), X[:, :k]])) for k in range(2, 9)]
    scaled = layout(X * rng.choice([1e-9, 1, 1e9], 8))
    assert independent(scaled, np.arange(2), np.arange(2, 8)).tolist() == list(np.diff(ranks) > 0)


def test_constants_and_copies_are_named_once_and_kept(table):
    table = table.assign(one=1, same="s", twin=table.a, fahrenheit=32 + 1.8 * table.b)
    with pytest.warns(DataWarning) as caught:
        design = from_formula("y ~ .", table)
    constants, copies = (str(warning.message) for warning in caught)
    assert "'one', 'same'" in constants
    assert "'a', 'twin'; 'b', 'fahrenheit'" in copies
    assert design.terms.named(design.constant) == ("one", "same")
    assert len(design.terms) == 8
    assert caught[0].filename == __file__


@pytest.mark.parametrize("n", [15, 60, 5000])
@pytest.mark.parametrize("leak", [np.copy, np.exp, np.negative, lambda y: 1 / (9 + y)])
def test_a_transform_of_the_response_is_named(rng, n, leak):
    X, y = rng.normal(size=(n, 20)), rng.normal(size=n)
    X[:, 7] = leak(y)
    for predictors in (X, sparse.csc_array(X)):
        with pytest.warns(DataWarning, match="give the response 'y' away: 'x7'"):
            from_arrays(predictors, y)


def test_other_giveaways(rng):
    X, noise = rng.normal(size=(500, 3)), rng.normal(size=500)
    assert giveaways(X, X[:, 1] + 1e-3 * noise) == {1: "is almost perfectly correlated with it"}
    assert giveaways(X, 1.0 * (X[:, 2] > 1)) == {2: "separates its values perfectly"}
    assert giveaways(X, np.round(30 * np.exp(X[:, 0]))) == {0: "is a monotone transform of it"}


@pytest.mark.parametrize(("n", "p"), [(3, 500), (5, 5000), (8, 5000), (12, 3), (25, 3), (500, 3)])
def test_no_false_giveaways(rng, n, p):
    for _ in range(20):
        X, noise = rng.normal(size=(n, p)), rng.normal(size=n)
        one_event = np.eye(n)[0]
        for y in (noise, X[:, 0] + 0.05 * noise, X[:, :3].sum(axis=1), one_event):
            assert giveaways(X, y) == {}
        assert giveaways(1.0 * (X > 0), 20 * (X[:, 0] > 0) + noise) == {}


@pytest.mark.parametrize(
    ("name", "formula", "warning"),
    [
        ("hald", "y ~ .", None),
        ("uscrime", "np.log(y) ~ .", None),
        ("ozone35", "y ~ .", None),
        ("growth_fls", "y ~ .", None),
        ("riboflavin", "y ~ .", None),
        ("wagepan", "lwage ~ .", None),
        ("birthwt", "bwt ~ .", None),
        ("protein", "prot.act4 ~ (. - prot.act1 - prot.act2 - prot.act3)**2", None),
        ("n3finemapping", "y1 ~ . - y2", "Duplicate predictors"),
        ("nyc_taxi_2016", "np.log(trip_duration) ~ vendor_id + trip_duration", "monotone"),
    ],
)
def test_real_tables(name, formula, warning):
    data = shared_data.read(name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        design = from_formula(formula, data)
    assert [warning in str(each.message) for each in caught] == ([True] if warning else [])
    np.testing.assert_array_equal(design.encode(data.iloc[3]).X, design.rows.X[3:4])
