import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.likelihoods import LIKELIHOODS
from ssvs_pymc.likelihoods.binomial import Logistic
from ssvs_pymc.likelihoods.poisson import Poisson


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 0], None),
        ([True, False], None),
        (["Yes", "no"], ("no", "Yes")),
        ([2, 1], (1, 2)),
        (pd.Categorical(["ill", "well"], ["well", "unused", "ill"]), ("well", "ill")),
    ],
)
def test_binary_responses(table, values, labels):
    table["y"] = pd.Series(values).iloc[np.arange(60) % 2].array
    design = from_formula("y ~ a", table, likelihood=Logistic())
    assert design.likelihood.labels == labels
    assert_array_equal(design.rows.y, [1, 0] * 30)
    assert_array_equal(design.encode(table[:1], response=True).y, [1])


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        ([3.0], {}, "constant"),
        ([0.3, 0.1 + 0.2], {}, "constant"),
        (["no"], {"likelihood": Logistic()}, "constant"),
        ([4], {"likelihood": Logistic(), "trials": 4}, "all successes"),
        (["no", "yes"], {}, "logistic"),
        (["no", "yes", "Yes"], {"likelihood": Logistic()}, "two labels"),
        ([0, 1, 2], {"likelihood": Logistic()}, "0 or 1"),
        ([0, 5], {"likelihood": Logistic(), "trials": 4}, "up to trials"),
        ([0, 1], {"likelihood": Logistic(), "trials": 1.5}, "whole numbers"),
        ([0, 1], {"trials": 4}, "logistic or probit"),
        ([0, 1.5], {"likelihood": Poisson()}, "a count"),
        ([-1, 1], {"likelihood": Poisson()}, "a count"),
        ([0, 1], {"weights": -1}, "positive"),
        ([0, 1], {"weights": np.ones(59)}, "59 values"),
        ([0, 1], {"offset": pd.Series(np.ones(60))}, "index of offset differs"),
        ([0, 1], {"offset": "bb"}, "Did you mean 'b'"),
        ([0, 1], {"missing": "omit"}, "'raise' or 'drop'"),
    ],
)
def test_bad_outcomes(table, values, settings, message):
    table["y"] = np.resize(values, 60)
    with pytest.raises(ValueError, match=message):
        from_formula("y ~ a", table, **settings)
    with pytest.raises(ValueError, match=message):
        from_arrays(table[["a", "b"]], table.y, **settings)


def test_named_columns_leave_the_dot_and_are_read_from_new_rows(table):
    design = from_formula("y ~ .", table, weights="b", offset="a")
    assert design.terms.names == ("g", "h")
    rows = design.encode(table[:5])
    assert_array_equal(rows.weights, table.b[:5])
    assert_array_equal(rows.offset, table.a[:5])
    assert design.encode(table.drop(columns="b")).weights is None
    with pytest.raises(ValueError, match="the column 'a'"):
        design.encode(table.drop(columns="a"))


def test_an_offset_array_must_be_given_again(table):
    design = from_formula("y ~ a", table, offset=np.log(table.b))
    with pytest.raises(ValueError, match="pass offset="):
        design.encode(table)
    assert_array_equal(design.encode(table[:2], offset=[1, 2]).offset, [1, 2])


def test_rows_of_zero_weight_are_dropped_with_their_levels(table):
    with pytest.warns(DataWarning, match="20 rows with zero weights"):
        design = from_formula("y ~ g", table, weights=table.g != "blue")
    assert design.terms.columns == ("g[T.red]",)
    assert_array_equal(design.rows.y, table.y[table.g != "blue"])


@pytest.mark.parametrize("kind", ["poisson", "gaussian"])
def test_an_equal_response_over_varying_offsets_is_not_constant(table, kind):
    design = from_formula("y ~ a", table.assign(y=3), offset="b", likelihood=LIKELIHOODS[kind])
    assert_array_equal(design.rows.y, [3] * 60)
    with pytest.raises(ValueError, match="constant"):
        from_formula("y ~ a", table.assign(y=3), offset=2.0, likelihood=LIKELIHOODS[kind])


@pytest.mark.parametrize(("value", "kind"), [(0, "poisson"), (0, "probit"), (1, "probit")])
def test_no_offset_saves_a_response_at_its_bound(table, value, kind):
    with pytest.raises(ValueError, match="constant"):
        from_formula("y ~ a", table.assign(y=value), offset="b", likelihood=LIKELIHOODS[kind])
