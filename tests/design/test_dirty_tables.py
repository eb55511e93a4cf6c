import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_formula


def reread(text):
    return pd.read_csv(io.StringIO(text))


def assert_same(design, expected):
    assert design.terms.columns == expected.terms.columns
    assert_allclose(design.rows.X, expected.rows.X)
    assert_allclose(design.rows.y, expected.rows.y)


def test_stray_spaces_and_empty_margins_change_nothing(table):
    dirty = table.map(lambda cell: f" {cell}").rename(columns=lambda name: f"{name} ")
    dirty.iloc[0, 3] = "red\xa0"
    dirty["Unnamed: 5"] = np.nan
    assert_same(from_formula("y ~ .", dirty), from_formula("y ~ .", table))


def test_a_saved_index_is_left_out(table):
    with pytest.warns(DataWarning, match="'Unnamed: 0' is left out"):
        design = from_formula("y ~ .", reread(table.to_csv()))
    assert_same(design, from_formula("y ~ .", table))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1,5", "decimal="),
        ("1 200", "thousands="),
        ("n/a", "na_values=['n/a']"),
        ("#DIV/0!", "missing value"),
        ("12%", "percentage"),
        ("$3", "currency"),
        ("3 kg", "unit"),
        ("(3.5)", "negative"),
        ("00501", "leading zero"),
        ("b", "repeats the header"),
        ("about three", "no number"),
    ],
)
def test_one_bad_cell_is_named(table, cell, cause):
    table["b"] = table.b.astype(str)
    table.loc[104, "b"] = cell
    with pytest.raises(ValueError, match=re.escape(cause)) as error:
        from_formula("y ~ .", table)
    assert f"'b' is not numeric: {cell!r} in row 104" in str(error.value)


@pytest.mark.parametrize("values", [["1,5", "2,5"], ["5%", "10%"], ["$3", "$4"], ["1", "?", "?"]])
def test_a_few_misspelt_numbers_are_no_factor_unless_declared(table, values):
    table["b"] = np.resize(values, 60)
    with pytest.raises(ValueError, match="'b' is not numeric"):
        from_formula("y ~ b", table)
    assert from_formula("y ~ C(b)", table).rows.X.shape == (60, 1)


@pytest.mark.parametrize(
    "labels", [["<18", "18-64", "65+"], ["none", "low", "high"], ["market 10", "market 11", "x"]]
)
def test_ordinary_labels_are_a_factor(table, labels):
    assert from_formula("y ~ b", table.assign(b=np.resize(labels, 60))).rows.X.shape == (60, 2)


def test_codes_as_text_are_named(table):
    with pytest.warns(DataWarning, match=r"If they are codes, write C\(b\)"):
        design = from_formula("y ~ b", table.assign(b=np.resize(["1", "2", "7"], 60)))
    assert_array_equal(design.rows.X[:3, 0], [1, 2, 7])


@pytest.mark.parametrize(
    "form",
    [
        None,
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%d.%m.%y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%H:%M",
    ],
)
def test_dates_are_refused(table, form):
    days = pd.Series(np.resize(pd.date_range("2024-03-01", periods=4, freq="25h"), 60), table.index)
    table["day"] = days if form is None else days.dt.strftime(form)
    with pytest.raises(ValueError, match=r"'day' is not numeric.*date or a time"):
        from_formula("y ~ .", table)
    assert from_formula("y ~ C(day)", table).rows.X.shape == (60, 3)


def test_identifiers_are_refused_or_named(table):
    table["id"] = [f"trip{row}" for row in range(60)]
    with pytest.raises(ValueError, match=r"'id' has 60 different labels.*y ~ \. - id"):
        from_formula("y ~ .", table)
    assert len(from_formula("y ~ . - id", table).terms) == 4
    with pytest.warns(DataWarning, match="identifier.*'id'"):
        from_formula("y ~ .", table.assign(id=range(60)))


def test_hundreds_of_levels_need_consent(rng):
    data = pd.DataFrame({"y": rng.random(3000), "shop": [f"s{row % 300}" for row in range(3000)]})
    with pytest.raises(ValueError, match="300 different labels"):
        from_formula("y ~ .", data)
    assert from_formula("y ~ .", data.astype({"shop": "category"})).rows.X.shape == (3000, 299)


def test_labels_that_differ_in_case(table):
    table.loc[100, "g"] = "Red"
    with pytest.raises(ValueError, match="'Red' and 'red'"):
        from_formula("y ~ g", table)
    assert from_formula("y ~ C(g)", table).rows.X.shape == (60, 3)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (lambda t: t.to_csv(index=False, sep=";"), "sep=';'"),
        (lambda t: t.to_csv(index=False, sep=";", decimal=","), "sep=';'"),
        (lambda t: t.to_csv(index=False, sep="\t"), r"sep='\t'"),
        (lambda t: "Survey,,,,\n,,,,\n" + t.to_csv(index=False), "title rows"),
        (lambda t: "Survey\n" + t.to_csv(index=False), "title rows"),
        (lambda t: t.to_csv(index=False) + ",,,,\n", "rows are empty"),
        (lambda t: t.assign(notes=None).to_csv(index=False), "Every value of 'notes'"),
        (lambda t: t.to_csv(index=False) + "{},{},{},,".format(*t.iloc[:, :3].sum()), "totals"),
        (lambda t: t[:0].to_csv(index=False), "no rows"),
    ],
)
def test_misread_files_name_the_cause(table, written, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        from_formula("y ~ .", reread(written(table)))


def test_repeated_column_names(table):
    table.columns = ["y", "a", "a", "g", "h"]
    with pytest.raises(ValueError, match="Several columns are named 'a'"):
        from_formula("y ~ .", table)
    assert from_formula("y ~ g", table).terms.names == ("g",)
    with pytest.warns(DataWarning, match=r"repeat a column name.*'a\.1'"):
        from_formula("y ~ .", reread(table.to_csv(index=False)))


@pytest.mark.parametrize(
    ("column", "gap"), [("y", np.nan), ("a", np.inf), ("b", np.nan), ("g", None), ("g", " ")]
)
def test_missing_values(table, column, gap):
    formula = "y ~ a + scale(b) + g"
    expected = from_formula(formula, table.drop(index=[103, 110]))
    table.loc[[103, 110], column] = gap
    table["h"] = None  # not in the formula
    with pytest.raises(ValueError, match=rf"'{column}', at 2 rows \(the first is row 103\).*drop"):
        from_formula(formula, table)
    with pytest.warns(DataWarning, match="Dropped 2 of 60 rows"):
        design = from_formula(formula, table, missing="drop")
    assert_same(design, expected)
    assert design.rows.index.equals(expected.rows.index)


def test_nulls_of_nullable_dtypes_and_polars(table):
    columns = {name: table[name].tolist() for name in table}
    columns["k"] = [None, *range(59)]
    columns["flag"] = [True, None, *(row % 7 == 0 for row in range(58))]
    for data in (pd.DataFrame(columns).convert_dtypes(), pl.DataFrame(columns)):
        with pytest.warns(DataWarning, match="Dropped 2 of 60 rows.*'k', 'flag'"):
            design = from_formula("y ~ .", data, missing="drop")
        assert_array_equal(design.rows.X[:, -2].T, np.arange(1, 59))


def test_data_that_is_no_table():
    with pytest.raises(TypeError, match="read_csv"):
        from_formula("y ~ .", "data.csv")
    with pytest.raises(ValueError, match="'x' has 2 values but 'y' has 3"):
        from_formula("y ~ .", {"y": [1, 2, 3], "x": [1, 2]})
