from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.likelihoods.binomial import Logistic

FORMULA = "np.log(y) ~ . + a:g + I(h == 'u'):b + bs(b, df=4) + C(count)"


@pytest.fixture
def mixed(table, rng):
    table = table.reset_index(drop=True)
    return table.assign(count=rng.integers(3, size=60), flag=rng.random(60) < 0.5)


def as_arrow(table):
    return pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("convert", [as_arrow, pa.Table.from_pandas, pd.DataFrame.convert_dtypes])
def test_arrow_columns_give_the_same_design(mixed, convert):
    expected, found = from_formula(FORMULA, mixed), from_formula(FORMULA, convert(mixed))
    assert found.terms.columns == expected.terms.columns
    np.testing.assert_array_equal(found.rows.X, expected.rows.X)
    np.testing.assert_array_equal(expected.encode(convert(mixed)).X, expected.rows.X)


@pytest.mark.parametrize("column", ["y", "a", "g", "count", "flag"])
def test_a_null_is_a_missing_value(mixed, column):
    table = as_arrow(mixed)
    table.loc[5, column] = None
    with pytest.raises(ValueError, match=f"values in '{column}', at row 5"):
        from_formula("y ~ .", table)
    with pytest.warns(DataWarning, match="Dropped 1 of 60"):
        found = from_formula("y ~ .", table, missing="drop")
    np.testing.assert_array_equal(found.rows.X, from_formula("y ~ .", mixed.drop(5)).rows.X)


def test_decimals_and_dictionaries(mixed):
    plain = mixed.assign(b=mixed.b.round(2), count=mixed["count"].astype("category"))
    plain["g"] = pd.Categorical(plain.g, ["red", "green", "blue"])
    table = as_arrow(plain.assign(b=[Decimal(str(value)) for value in plain.b]))
    found, expected = from_formula("y ~ .", table), from_formula("y ~ .", plain)
    assert found.terms.columns == expected.terms.columns
    np.testing.assert_array_equal(found.rows.X, expected.rows.X)
    np.testing.assert_array_equal(from_arrays(table[["b"]], table.y).rows.X[:, 0], plain.b)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.date_range("2020", periods=60), "is a date"),
        (pd.date_range("2020", periods=60).date, "is a date"),
        ([[1, 2]] * 60, "lists or other containers"),
    ],
)
def test_dates_and_lists_are_refused(mixed, values, message):
    with pytest.raises(ValueError, match=message):
        from_formula("y ~ .", as_arrow(mixed.assign(odd=values)))


@pytest.mark.parametrize("wide", [pl.Int128, pl.UInt128])
def test_128_bit_integers_are_numbers(mixed, wide):
    table = pl.from_pandas(mixed).with_columns(pl.col("count").cast(wide))
    for formula in ("y ~ a", "y ~ .", "y ~ C(count)"):
        found, expected = from_formula(formula, table), from_formula(formula, mixed)
        assert found.terms.columns == expected.terms.columns
        np.testing.assert_array_equal(found.rows.X, expected.rows.X)


def as_enum(table):
    return pl.from_pandas(table).with_columns(pl.col("g").cast(pl.Enum(table.g.cat.categories)))


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, as_enum])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ I(g > 'red')"])
def test_ordered_levels_keep_their_order(mixed, convert, formula):
    mixed["g"] = pd.Categorical(mixed.g, ["red", "green", "blue"], ordered=True)
    found, expected = from_formula(formula, convert(mixed)), from_formula(formula, mixed)
    assert found.terms.columns == expected.terms.columns
    np.testing.assert_array_equal(found.rows.X, expected.rows.X)


@pytest.mark.parametrize(
    "convert",
    [
        lambda array: array,
        lambda array: pa.chunked_array([array]),
        lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    ],
)
def test_an_ordered_dictionary_as_response_keeps_its_success(mixed, convert):
    y = pa.array(pd.Categorical(["ill", "well"] * 30, ["well", "ill"], ordered=True))
    assert from_arrays(mixed[["a"]], convert(y), likelihood=Logistic()).likelihood.labels == (
        "well",
        "ill",
    )


def test_an_unordered_dictionary_is_sorted_by_value(mixed):
    table = pa.table({"y": mixed.y, "k": pa.array([10, 2, 1] * 20).dictionary_encode()})
    assert from_formula("y ~ k", table).terms.columns == ("k[T.2]", "k[T.10]")
