import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_arrays


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_floats_are_not_copied(rng, dtype):
    X = rng.random((30, 6), dtype=dtype)[:, ::2]
    design = from_arrays(X, rng.random((30, 1)))
    assert design.rows.X is X
    assert design.encode(X).X is X
    assert (design.terms.names, design.response) == (("x0", "x1", "x2"), "y")


@pytest.mark.parametrize("shape", [(200_000, 50), (2_000, 5_000)])
def test_checks_need_little_memory(rng, shape):
    X, y = rng.random(shape), rng.random(shape[0])
    X[:, 1] = X[:, 2]
    tracemalloc.start()
    with pytest.warns(DataWarning, match="'x1', 'x2'"):
        from_arrays(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_sparse_stays_sparse(rng):
    X = sparse.random_array((200, 30), density=0.2, format="csr", rng=rng)
    design = from_arrays(X, rng.random(200), groups={"g": [3, 4]})
    assert design.rows.X.format == design.encode(X[:4]).X.format == "csc"
    assert_array_equal(design.rows.X.toarray(), X.toarray())
    X.data[0] = np.nan
    with pytest.warns(DataWarning, match="Dropped 1 of 200"):
        dropped = from_arrays(X, rng.random(200), missing="drop")
    assert_array_equal(dropped.rows.X.toarray(), X.toarray()[1:])


def test_frames_give_names(table):
    for X in (table[["a", "b"]], pl.DataFrame({name: table[name].tolist() for name in "ab"})):
        design = from_arrays(X, table.y.rename("size"))
        assert (design.terms.names, design.response) == (("a", "b"), "size")
        for new in (table[["h", "b", "a"]][:1], table.iloc[0], design.rows.X[0]):
            assert_array_equal(design.encode(new).X, design.rows.X[:1])


def test_groups(rng):
    X = pd.DataFrame(rng.random((30, 5)), columns=list("abcde"))
    terms = from_arrays(X, rng.random(30), groups={"g": ["d", 1], "h": [-1]}).terms
    assert terms.names == ("a", "g", "c", "h")
    assert terms.term_of_column.tolist() == [0, 1, 2, 1, 3]


def test_a_full_set_of_dummies_loses_one(rng):
    X = np.column_stack([np.eye(3)[np.arange(3000) % 3], rng.random(3000)])
    with pytest.warns(DataWarning, match="Dropped from 'g'.*'x2'"):
        design = from_arrays(X, rng.random(3000), groups={"g": range(3)})
    assert design.terms.columns == ("x0", "x1", "x3")
    assert_array_equal(design.encode(X).X, X[:, [0, 1, 3]])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": [0, 9]}, "no column named 9"),
        ({"g": [0, 1], "h": [1]}, "'x1' is in the groups"),
        ({"x2": [0, 1]}, "name of a column"),
        ({"g": []}, "no columns"),
    ],
)
def test_bad_groups(rng, groups, message):
    with pytest.raises(ValueError, match=message):
        from_arrays(rng.random((9, 3)), rng.random(9), groups=groups)


def test_bad_arrays(table):
    X = table[["a", "b"]].to_numpy()
    for predictors, y, message in [
        (X, table.y[1:], "59 values.*60 rows"),
        (X, X, r"shape \(60, 2\)"),
        (X * [1, 1e200], table.y, "'x1' has values too large"),
        (X[None], table.y, "rows and columns"),
        (X[:, :0], table.y, "no columns"),
        (table[["a"]], table.y[::-1], "index of y differs"),
        (table[["a", "g"]], table.y, "'g' holds labels"),
        (np.ma.masked_greater(X, 8), table.y, "Missing or infinite values in 'x1'"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_arrays(predictors, y)


def test_new_rows(rng):
    design = from_arrays(rng.random((9, 3)), rng.random(9))
    assert_array_equal(design.encode([1, 2, 3], y=4.0).y, [4])
    with pytest.raises(ValueError, match="2 columns"):
        design.encode(np.ones((4, 2)))
    with pytest.raises(ValueError, match="'x1', at row 0"):
        design.encode([1, np.nan, 3])
    with pytest.raises(ValueError, match="pass y="):
        design.encode([1, 2, 3], response=True)
    assert from_arrays(rng.random(9), rng.random(9)).encode([1, 2, 3]).X.shape == (3, 1)
