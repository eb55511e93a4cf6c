"""Dask data give the design, the warnings and the errors that the same rows give in memory."""

import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.design.dask import partitioned, partitions


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    """So that a few hundred rows are more than any sample, head or slice holds."""
    monkeypatch.setattr(partitioned, "_SAMPLED_EXAMPLES", 210)
    monkeypatch.setattr(partitions, "HEAD_ROWS", 50)
    monkeypatch.setattr(partitions, "SLICE_CELLS", 1000)
    with dask.config.set(scheduler="synchronous"):
        yield


def sorted_table(n=900):
    """No partition looks like another: `a` rises, and each level keeps to its own stretch."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "y": rng.lognormal(size=n),
            "a": np.sort(rng.normal(size=n)),
            "b": rng.uniform(1, 9, size=n),
            "g": np.repeat(["red", "blue", "green"], n // 3),
            "h": rng.choice(["v", "u"], n),
            "k": rng.integers(1, 4, n),
        }
    )
    table.loc[n - 7, "k"] = 0
    return table


def caught(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        return function(*args, **kwargs), [
            str(w.message) for w in found if w.category is DataWarning
        ]


def assert_alike(lazy, eager, new):
    (found, said), (expected, expected_said) = lazy, eager
    assert said == expected_said
    assert not found.has_rows
    assert (found.terms.names, found.terms.columns) == (
        expected.terms.names,
        expected.terms.columns,
    )
    assert (found.count, found.outcome) == (expected.count, expected.outcome)
    assert (found.constant == expected.constant).all()
    a, b = found.scatter, expected.scatter
    np.testing.assert_allclose(a.mean, b.mean, 1e-10, 1e-12)
    np.testing.assert_allclose(a.factor.T @ a.factor, b.factor.T @ b.factor, 1e-9, 1e-8)
    np.testing.assert_allclose([a.total_weight, a.log_weights], [b.total_weight, b.log_weights])
    encoded = [caught(design.encode, new, weights=1, offset=0) for design in (found, expected)]
    np.testing.assert_allclose(encoded[0][0].X, encoded[1][0].X, 1e-10, 1e-12)
    assert encoded[0][1] == encoded[1][1]


def compare(formula, table, frame=None, new=None, **options):
    frame = dd.from_pandas(table, npartitions=5) if frame is None else frame
    lazy, eager = (caught(from_formula, formula, data, **options) for data in (frame, table))
    assert_alike(lazy, eager, table.dropna() if new is None else new)
    return lazy[1]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + b",
        "np.log(y) ~ . + g:h + a:g + I(b**power)",
        "scale(y) ~ center(k) + scale(np.log(b)) + poly(a, power) + I(b - b.median())",
        "y ~ bs(a, df=5) + cr(b, df=4)",
        "y ~ C(k, Sum) + C(g, Treatment('red')) + C(center(a) > 0) + halved(b)",
        "y ~ g:h + a",
    ],
)
def test_levels_and_transforms_agree(formula):
    assert not compare(formula, sorted_table(), context={"power": 2, "halved": lambda x: x / 2})


def test_empty_cells_lose_the_same_columns():
    table = sorted_table()
    said = compare("y ~ g * C(k)", table, new=table.assign(k=0))
    assert "as for an empty cell" in said[0]
    assert "fixed by lower-order" in compare("y ~ g * z + b", table.assign(z=table.g))[0]


def test_constants_copies_and_giveaways_are_judged_on_all_rows():
    table = sorted_table()[["y", "a", "b"]]
    table = table.assign(one=0.1, twin=32 + 1.8 * table.b, leak=np.log(table.y))
    table = table.assign(step=table.index // 180, nearly=table.a + (table.index == 555))
    constants, copies, leaks = compare("y ~ .", table)
    assert constants.endswith(": 'one'.")
    assert "1 set: 'b', 'twin'." in copies
    assert "'leak' is a monotone" in leaks


@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(st.integers(0, 900), max_size=10), st.integers(0, 900))
def test_any_partitioning_drops_the_same_rows(cuts, gap):
    table = sorted_table().assign(w=lambda t: t.k / 2, text=lambda t: t.b.astype(str))
    table.loc[gap : gap + 200, "a"] = np.nan
    table.loc[899, "g"] = None
    edges = [0, *sorted(cuts), 900]
    frame = dd.from_map(lambda rows: table.iloc[rows], list(map(slice, edges, edges[1:])))
    compare("y ~ scale(a) + g + text", table, frame, weights="w", offset="b", missing="drop")


def test_categories_that_differ_between_partitions():
    kinds = {"g": "category", "k": pd.CategoricalDtype(ordered=True)}
    frame = dd.from_pandas(sorted_table(), npartitions=5).astype(kinds)
    compare("y ~ g + k", sorted_table().astype(kinds), frame)


def test_weights_as_a_series_or_a_number():
    table = sorted_table()
    frame = dd.from_pandas(table, npartitions=3)
    lazy, eager = (
        caught(from_formula, "y ~ .", data, weights=data.b * 2, offset=1.5)
        for data in (frame, table)
    )
    assert_alike(lazy, eager, table)


@pytest.mark.parametrize("kind", ["array", "unknown chunks", "sparse", "frame"])
def test_arrays_and_groups(kind):
    table = sorted_table()
    X = np.column_stack([table[["a", "b"]], pd.get_dummies(table.g)]).astype(np.float32)
    y, weights = table.y.to_numpy(copy=True), table.b.to_numpy()
    y[400] = np.inf
    lazy = da.from_array(X, (170, 2)), da.from_array(y, 400), weights
    if kind == "unknown chunks":
        lazy = dd.from_array(X, 200).to_dask_array(), dd.from_array(y, 300), weights
    elif kind == "sparse":
        lazy = da.from_array(X, (170, 5)).map_blocks(sparse.csr_array), y, weights
    elif kind == "frame":
        X = pd.DataFrame(X, columns=list("abcde"))
        frame = dd.from_pandas(X.assign(y=y, w=weights), npartitions=4)
        lazy = frame[list("abcde")], frame.y, frame.w
    found, expected = (
        caught(from_arrays, *own[:2], weights=own[2], groups={"G": [2, 3, 4]}, missing="drop")
        for own in (lazy, (X, y, weights))
    )
    assert len(found[0].terms.columns) == 4
    assert_alike(found, expected, X)


def changed(column, row, value):
    table = sorted_table().assign(text=lambda t: t.b.astype(str))
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        (
            "y ~ a",
            changed("a", [400, 800], np.nan),
            r"2 rows \(the first is row 400 of partition 2",
        ),
        ("y ~ a + g", changed("a", slice(None), np.nan), "Every value of 'a' is missing"),
        ("y ~ text", changed("text", 881, "1,5"), "'1,5' in row 881 has a decimal comma"),
        ("y ~ np.log(b)", changed("b", 555, 0), "partition 3: np.log.b. is undefined .* row 555"),
        ("y ~ g", changed("g", 881, "RED"), "differ only in case"),
        ("y ~ id", sorted_table().assign(id=lambda t: "p" + t.b.astype(str)), "an identifier"),
        ("y ~ a", changed("y", slice(None), 2), "'y' is constant"),
        ("y ~ a.rank()", sorted_table(), "a partition at a time"),
        ("y ~ aa", sorted_table(), "Did you mean 'a'"),
        ("y ~ a", sorted_table()[:0], "no rows"),
    ],
)
def test_a_fault_in_any_partition_is_named(formula, table, message):
    with pytest.raises(ValueError, match=message):
        from_formula(formula, dd.from_pandas(table, npartitions=5))


def test_arguments_that_do_not_suit_dask():
    frame = dd.from_pandas(sorted_table(), npartitions=2)
    with pytest.raises(ValueError, match="weights must be a Dask Series"):
        from_formula("y ~ a", frame, weights=np.ones(900))
    with pytest.raises(ValueError, match=r"partition \d: The weights must be positive"):
        from_formula("y ~ b", frame, weights="a")
    with pytest.raises(ValueError, match="'g' holds labels"):
        from_arrays(frame[["a", "g"]], frame.y)
    with pytest.raises(ValueError, match=r"y has shape \(8,\)"):
        from_arrays(da.ones((9, 2)), np.ones(8))
    with pytest.raises(ValueError, match="over the limit of 5,000"):
        from_arrays(da.ones((9, 5001)), np.ones(9))
    with pytest.raises(TypeError, match="from_arrays"):
        from_formula("y ~ .", da.ones((9, 2)))


def test_past_the_limit_transforms_learn_from_a_sample_with_the_extremes(monkeypatch):
    monkeypatch.setattr(partitioned, "MAX_LEARNING_ROWS", 100)
    table = sorted_table()
    frame = dd.from_pandas(table, npartitions=5)
    design = from_formula("y ~ bs(b, df=4) + scale(a)", frame)
    X = design.encode(table).X
    np.testing.assert_allclose(design.scatter.mean[:-1], X.mean(axis=0))
    assert abs(X[:, -1].mean()) < 0.1
    with pytest.raises(ValueError, match="summarises a whole column"):
        from_formula("y ~ I(b / b.sum())", frame)


def test_numeric_columns_are_read_once():
    table, reads = sorted_table(), []

    def read(part):
        reads.append(part)
        return table[300 * part : 300 * part + 300]

    from_formula("np.log(y) ~ a + b", dd.from_map(read, range(3), meta=table[:0]))
    assert sorted(reads) == [0, 0, 1, 2]  # the first also for its head


@pytest.mark.parametrize("levels", [["w", "v", "u"], [10, 2, 1]])
def test_unknown_categories_are_sorted_as_in_pandas(rng, levels):
    table = pd.DataFrame({"y": rng.normal(size=90), "g": np.repeat(levels, 30)})
    frame = dd.from_pandas(table, npartitions=18).astype({"g": "category"})
    found = from_formula("y ~ g", frame)
    expected = from_formula("y ~ g", table.astype({"g": "category"}))
    assert found.terms.columns == expected.terms.columns
    np.testing.assert_allclose(found.scatter.mean, expected.scatter.mean)


def test_an_equal_response_over_varying_offsets_is_not_constant(rng):
    table = pd.DataFrame({"y": 3.0, "a": rng.normal(size=90), "shift": rng.normal(size=90)})
    found = from_formula("y ~ a", dd.from_pandas(table, npartitions=3), offset="shift")
    assert found.scatter.mean[-1] == pytest.approx(3 - table["shift"].mean())
