from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.messages import DataWarning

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
