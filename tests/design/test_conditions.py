import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssvs_pymc.design import from_formula
from ssvs_pymc.saving.records import design_from_json, design_to_json


@pytest.fixture
def table(table):
    return table.assign(b=table.b / 4, p=table.y > 1, q=table.h == "u")


@pytest.mark.parametrize(
    ("code", "meant"),
    [
        ("I(a > 0 & b < 1)", lambda t: (t.a > 0) & (t.b < 1)),
        ("{a > 0 | b < 1}", lambda t: (t.a > 0) | (t.b < 1)),
        ("I((a > 0) & b < 1)", lambda t: (t.a > 0) & (t.b < 1)),
        ("I(a > 0 & (b < 1))", lambda t: (t.a > 0) & (t.b < 1)),
        ("I(p & b > 1)", lambda t: t.p & (t.b > 1)),
        ("I(a < -1 | a > 0 & b < 1)", lambda t: (t.a < -1) | ((t.a > 0) & (t.b < 1))),
        ("I((a < -1 | a > 0) & b < 1)", lambda t: ((t.a < -1) | (t.a > 0)) & (t.b < 1)),
        ("I(g == 'red' & h != '&(')", lambda t: t.g == "red"),
        ("I(g in ['red', 'blue'] & a^2 > 0.5)", lambda t: (t.g != "green") & (t.a**2 > 0.5)),
        ("I(-1 < a < 1 & b > 1)", lambda t: (abs(t.a) < 1) & (t.b > 1)),
        ("I(~a > 0)", lambda t: t.a <= 0),
        ("I(~a > 0 & ~b < 1)", lambda t: (t.a <= 0) & (t.b >= 1)),
        ("I(not a > 0 & b < 1)", lambda t: (t.a <= 0) & (t.b < 1)),
        ("I(a > 0 and not b < 1 or q)", lambda t: ((t.a > 0) & (t.b >= 1)) | t.q),
        ("I(a.gt(0) and b.lt(1))", lambda t: (t.a > 0) & (t.b < 1)),
        ("np.where(a > 0 & b < 1, a, b)", lambda t: np.where((t.a > 0) & (t.b < 1), t.a, t.b)),
        ("I(a * (a > 0 | b < 1))", lambda t: t.a * ((t.a > 0) | (t.b < 1))),
        ("I(a - a[a > 0 & b < 1].mean())", lambda t: t.a - t.a[(t.a > 0) & (t.b < 1)].mean()),
    ],
)
def test_comparisons_bind_before_and_or_and_not(table, code, meant):
    design = from_formula(f"y ~ {code}", table)
    assert_allclose(design.rows.X[:, 0], meant(table))
    assert_allclose(design.encode(table[:7]).X, design.rows.X[:7])
    assert_allclose(from_formula(f"{code} ~ y", table).rows.y, meant(table))


@pytest.mark.parametrize(
    ("code", "meant"),
    [
        ("I((p & q) == 0)", lambda t: ~(t.p & t.q)),
        ("I(0.5 < b^2 <= 2)", lambda t: (t.b**2 > 0.5) & (t.b**2 <= 2)),
        ("I(a < (2^b) < 3)", lambda t: (t.a < 2**t.b) & (2**t.b < 3)),
        ("I(b^p)", lambda t: t.b**t.p),
        ("I(a * ~p)", lambda t: t.a * ~t.p),
        ("I(a / (a.std() or 1))", lambda t: t.a / t.a.std()),
        ("a.map(lambda v: v > 0 and v or 2)", lambda t: t.a.where(t.a > 0, 2)),
    ],
)
def test_code_that_is_clear_keeps_its_meaning(table, code, meant):
    assert_allclose(from_formula(f"y ~ {code}", table).rows.X[:, 0], meant(table))


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("a > 0 ^ b < 1", r"\(a > 0\) != \(b < 1\)"),
        ("a > 0 ^ b > 1", r"\(a > 0\) != \(b < 1\)"),
        ("(a > 0) ^ (b < 1)", r"\(a > 0\) != \(b < 1\)"),
        ("p ^ q", r"\(a > 0\) != \(b < 1\)"),
        ("a > 0 * b < 1", r"\(a > 0\) & \(b < 1\)"),
        ("a == 1 | 2", r"\(a == 1\) \| \(a == 2\)"),
        ("g == 'red' or 'blue'", r"\(a == 1\) \| \(a == 2\)"),
        ("np.logical_and(a > 0, b < 1, p)", "Join conditions with &"),
        ("a & 4 > 0", "join conditions"),
    ],
)
def test_unclear_conditions_are_refused_with_the_bracketed_form(table, code, remedy):
    with pytest.raises(ValueError, match=remedy):
        from_formula(f"y ~ I({code})", table)


def test_a_saved_condition_keeps_its_grouping(table):
    design = from_formula("y ~ I(a > 0 & b < 1 or q)", table)
    found = design_from_json(design_to_json(design), design.rows, design.likelihood).encode(table)
    assert_array_equal(found.X[:, 0], ((table.a > 0) & (table.b < 1)) | table.q)


def test_new_labels_are_compared_in_their_fitted_order(table):
    ordered = pd.Categorical(table.g, ["red", "green", "blue"], ordered=True)
    design = from_formula("y ~ I(g > 'red')", table.assign(g=ordered))
    for own in (design, design_from_json(design_to_json(design), design.rows, design.likelihood)):
        assert_array_equal(own.encode(table).X[:, 0], table.g != "red")


def test_saved_code_without_brackets_gives_the_column_that_was_fitted(table):
    design = from_formula("y ~ I((a > 0) & (b < 1))", table)
    code = design.encoder.variables[0].expression.code
    text = design_to_json(design).replace(json.dumps(code), '"I(_column_0 > 0 & _column_1 < 1)"')
    assert_array_equal(
        design_from_json(text, design.rows, design.likelihood).encode(table).X[:, 0], table.a > 0
    )


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("I((flags & mask) > 0)", "one bit"),
        ("I(~flags)", "one bit"),
        ("I(p ^ one)", "!="),
        ("I(a.gt(0) ^ b.gt(1))", "!="),
    ],
)
def test_operations_on_bits_are_refused(table, code, remedy):
    table = table.assign(flags=np.arange(len(table)) % 8, one=np.arange(len(table)) % 2)
    with pytest.raises(ValueError, match=remedy):
        from_formula(f"y ~ {code}", table, context={"mask": 4})
