import re

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ssvs_pymc.common.messages import DataWarning
from ssvs_pymc.design import from_formula
from ssvs_pymc.design.formula.syntax import Parser

rank = np.linalg.matrix_rank


def with_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ .", "a b g h"),
        ("np.log(y) ~ .-g", "a b h"),
        ("I(y - b) ~ 1 + .", "a g h"),
        ("y ~ (a + b + g)**2", "a b g a:b a:g b:g"),
        ("y ~ .**2 - g:a - b:h", "a b g h a:b a:h b:g g:h"),
        ("y ~ b:a + a*b", "a b b:a"),
        ("y ~ g/a", "g g:a"),
        ("y ~ I(a**2) + I(a ** 2) + {a*b}", "I(a**2) a*b"),
    ],
)
def test_terms_are_named_as_written(table, formula, names):
    assert from_formula(formula, table).terms.names == tuple(names.split())


sides = st.recursive(
    st.sampled_from("abcde"),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+*:"), inner),
        st.builds("({}) {} ({})".format, inner, st.sampled_from("+-*:"), inner),
        st.builds("({} + f + g)**{}".format, inner, st.integers(1, 3)),
    ),
    max_leaves=6,
)


@given(sides)
def test_algebra_agrees_with_formulaic(side):
    ours = Parser(side, list, lambda name: False).terms()
    theirs = {frozenset(f.expr for f in term.factors) for term in formulaic.Formula(side)}
    assert {frozenset(atom.text for atom in term) for term in ours} == theirs - {frozenset("1")}


@pytest.mark.parametrize(
    "side",
    [
        "a*g + h",
        "g*h",
        "C(g, Treatment('red')) + C(h, Sum)",
        "C(g, contr.helmert) + scale(a) + center(b)",
        "C(g, levels=['red', 'green', 'blue']) + poly(a, 3) + bs(b, df=5)",
        "g + g:a",
        "np.log(b):g",
    ],
)
def test_columns_equal_formulaics(table, side):
    design = from_formula(f"y ~ {side}", table)
    expected = formulaic.model_matrix(side, table).drop(columns="Intercept")
    assert design.terms.columns == tuple(expected.columns)
    assert_allclose(design.rows.X, expected.to_numpy(), atol=1e-12)


@pytest.mark.parametrize("side", ["g:h", "cr(a, df=4)", "h + g:h", "g*h*a", "cc(b, df=4)"])
def test_span_equals_formulaics_at_full_rank(table, side):
    ours = with_intercept(from_formula(f"y ~ {side}", table).rows.X)
    theirs = formulaic.model_matrix(side, table).to_numpy()
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_parents_are_the_nearest_terms_present(table):
    terms = from_formula("y ~ a + b + h + a:b + a:b:h + b:g", table).terms
    parents = {
        name: {terms.names[parent] for parent in terms.parents[term]}
        for term, name in enumerate(terms.names)
    }
    assert parents["a:b:h"] == {"a:b", "h"}
    assert parents["b:g"] == {"b"}
    assert parents["a"] == set()


@pytest.mark.parametrize("name", ["body mass", "M.F", "km/h", "größe", "µg", 7, "class", "C", "x'"])
def test_odd_column_names(table, name):
    data = table[["y", "b"]].rename(columns={"b": name})
    design = from_formula(f"y ~ . + np.log(`{name}`)", data)
    assert design.terms.names == (str(name), f"np.log({name})")
    assert_allclose(design.encode(data).X, np.column_stack([table.b, np.log(table.b)]))


def test_dotted_names_need_no_backticks(table):
    data = table.rename(columns={"a": "x4", "b": "x4.x5"})
    design = from_formula("y ~ x4.x5 + I(x4 * x4.x5) + sqrt(Q('x4.x5'))", data)
    assert_allclose(design.rows.X.T, [table.b, table.a * table.b, np.sqrt(table.b)])


def test_arithmetic_means_what_an_analyst_expects(table):
    table["k"] = np.arange(60, dtype=np.int8)
    X = from_formula("y ~ I(k*k) + I(a^2 + 1) + I((a > 0) + (g == 'red'))", table).rows.X
    flags = (table.a > 0).astype(int) + (table.g == "red").astype(int)
    assert_allclose(X.T, [np.arange(60) ** 2, table.a**2 + 1, flags])


def test_context_gives_functions_numbers_and_columns(table):
    context = {"scale": lambda x: x / 1000, "k": 2, "z": table.b.to_numpy() ** 2, "a": "hidden"}
    X = from_formula("y ~ z + scale(a) + I(a**k)", table, context=context).rows.X
    assert_allclose(X.T, [table.b**2, table.a / 1000, table.a**2])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ 0 + a", "always has an intercept"),
        ("y ~ a - 1", "always has an intercept"),
        ("y ~ -1 + a", "always has an intercept"),
        ("a + b", "no response"),
        ("~ a", "no response"),
        ("y + a ~ b", "one column or one call"),
        ("y ~", "ends too soon"),
        ("y ~ 1", "no predictor"),
        ("y ~ a b", "backticks"),
        ("y ~ (a + b", "ends too soon"),
        ("y ~ np.log(a", "never closed"),
        ("y ~ a + (1 | g)", "random effects"),
        ("y ~ a + a**2", "I(a**2)"),
        ("y ~ y + a", "among the predictors"),
        ("y ~ aa", "Did you mean 'a'"),
        ("y ~ . - gg", "Did you mean 'g'"),
        ("y ~ np.log(bb)", "Did you mean 'b'"),
        ("y ~ wiggle(b)", "no function named 'wiggle'"),
        ("y ~ a + offset(b)", "offset="),
        ("y ~ np.log(a)", "np.log(a) is undefined"),
        ("y ~ np.log(g)", "'g' is not numeric"),
        ("y ~ C(g, Treatment('rde'))", "Did you mean 'red'"),
        ("y ~ C(g, levels=['red', 'blue'])", "lack 'green'"),
    ],
)
def test_bad_formulas(table, formula, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        from_formula(formula, table)


def test_a_name_with_a_sign_gets_a_hint(table):
    with pytest.raises(ValueError, match="write `km/h`"):
        from_formula("y ~ km/h", table.rename(columns={"a": "km/h"}))


def test_term_named(table):
    design = from_formula("y ~ a*g + I(b**2)", table)
    assert [design.terms.index(name) for name in ("`a`", "I(b ** 2)", "g : a")] == [0, 2, 3]
    with pytest.raises(ValueError, match="Did you mean 'a:g'"):
        design.terms.index("a:gg")


@given(st.permutations(range(8)))
def test_level_order_ignores_row_order_and_unused_levels(order):
    data = pd.DataFrame({"y": np.arange(8.0) % 3, "g": list("bbAAccbc"), "k": [10, 9, 2, 9] * 2})
    data["o"] = pd.Categorical(["lo", "hi", "hi", "lo"] * 2, ["none", "lo", "hi"])
    design = from_formula("y ~ g + C(k) + o", data.iloc[order])
    assert design.terms.columns == ("g[T.b]", "g[T.c]", "C(k)[T.9]", "C(k)[T.10]", "o[T.hi]")


def test_dtypes_and_frames_agree(table):
    table = table.assign(k=np.arange(60) % 7, flag=np.arange(60) % 5 == 0)
    columns = {name: table[name].tolist() for name in table}
    polars = pl.DataFrame(columns)
    expected = from_formula("y ~ .", table)
    for data in (
        table.convert_dtypes(),
        table.astype(object),
        table.astype({"g": "category"}),
        table.to_records(index=False),
        columns,
        polars,
        polars.with_columns(
            pl.col("g").cast(pl.Categorical), pl.col("h").cast(pl.Enum(["u", "v"]))
        ),
    ):
        design = from_formula("y ~ .", data)
        assert design.terms.columns == expected.terms.columns
        assert_array_equal(design.rows.X, expected.rows.X)
        assert_array_equal(expected.encode(data).X, expected.rows.X)


def test_later_edits_of_the_table_do_not_reach_the_design(table):
    design = from_formula("y ~ a + b", table, offset="b")
    before = design.rows.X.copy(), design.rows.y.copy(), design.rows.offset.copy()
    table.loc[100, ["y", "a", "b"]] = 0.0
    for now, then in zip((design.rows.X, design.rows.y, design.rows.offset), before, strict=True):
        assert_array_equal(now, then)


@pytest.mark.parametrize("empty", ["blue", "red"])
def test_an_empty_cell_costs_the_interaction_one_column(table, empty):
    data = table[(table.g != empty) | (table.h != "u")]
    with pytest.warns(DataWarning, match="Dropped from 'g:h'"):
        design = from_formula("y ~ g*h", data)
    assert design.terms.widths.tolist() == [2, 1, 1]
    assert rank(with_intercept(design.rows.X)) == 5
    assert_array_equal(design.encode(data).X, design.rows.X)
    with pytest.warns(DataWarning, match="No fitted row has the combination"):
        design.encode(table)


def test_an_interaction_that_adds_nothing_is_constant(table):
    table = table.assign(p=table.b > 3, q=table.b > 6)
    with pytest.warns(DataWarning, match="lower-order terms: 'p:q'"):
        design = from_formula("y ~ p*q", table)
    assert design.constant.tolist() == [False, False, True]


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e9), (0, 1e-9), (1e6, 1e-9)])
def test_units_alias_nothing(table, shift, scale):
    table[["a", "b"]] = (table[["a", "b"]] + shift * table[["a", "b"]].std()) * scale
    design = from_formula("y ~ a*b + a*g + I(a**2)", table)
    assert design.terms.widths.tolist() == [1, 1, 2, 1, 1, 2]
    assert not design.constant.any()


def test_limits(rng):
    n = 4000
    data = pd.DataFrame({"y": rng.random(n), "u": np.arange(n), "v": np.arange(n) % 100})
    data["w"] = np.arange(n) % 101
    with pytest.raises(ValueError, match="4,000 levels, over the limit of 2,000"):
        from_formula("y ~ C(u)", data)
    with pytest.raises(ValueError, match="10,100 columns, over the limit of 5,000"):
        from_formula("y ~ C(v):C(w)", data)
    with pytest.raises(ValueError, match="limit of 250,000 interactions"):
        from_formula("x0 ~ .**2", pd.DataFrame(rng.random((5, 3000))).add_prefix("x"))
    tall = pd.DataFrame({"y": rng.random(600_000), "u": np.arange(600_000) % 2000})
    with pytest.raises(ValueError, match="the limit is 8 GB"):
        from_formula("y ~ C(u)", tall)
