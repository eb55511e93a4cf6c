import json
import pickle

import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import stateful_transform
from numpy.testing import assert_allclose, assert_array_equal

from ssvs_pymc.design import from_arrays, from_formula
from ssvs_pymc.likelihoods.binomial import Logistic
from ssvs_pymc.saving.records import design_from_json, design_to_json

FORMULA = (
    "np.log(y) ~ C(g, Sum)*scale(a) + h + bs(b, knots=knots) + cr(a, df=3, constraints='center')"
    " + poly(b, k) + I((b - b.mean())**2 / np.std(a)) + np.where(g == 'red', b, 0) + C(b > 5)"
)


def reloaded(design, context=None):
    return design_from_json(design_to_json(design), design.rows, design.likelihood, context)


@pytest.fixture(params=["fitted", "loaded", "pickled"])
def design(request, table):
    context = {"knots": np.array([3.0, 6.0]), "k": 2, "np": np}
    design = from_formula(FORMULA, table, context=context)
    context["knots"][:] = 4  # later changes to the caller's variables must not matter
    if request.param == "pickled":
        return pickle.loads(pickle.dumps(design))
    return reloaded(design) if request.param == "loaded" else design


def test_new_rows_get_their_fitted_values(design, table):
    new = table.iloc[[9, 3], ::-1].assign(extra=None)
    rows = design.encode(new, response=True)
    assert_allclose(rows.X, design.rows.X[[9, 3]], atol=1e-12)
    assert_allclose(rows.y, np.log(new.y))
    assert rows.index.tolist() == [109, 103]
    assert_allclose(design.encode(new.drop(columns="y"), y=[1, np.e]).y, [0, 1])


def test_a_single_row(design, table):
    row = table.drop(columns="y").iloc[4]
    for new in (table[4:5], row, row.to_dict(), [row.to_dict()]):
        rows = design.encode(new)
        assert_allclose(rows.X, design.rows.X[4:5], atol=1e-12)
        assert rows.y is None


def test_faults_in_new_rows_are_errors(design, table):
    for new, message in [
        (table.assign(g="pink"), "unseen level 'pink'"),
        (table.assign(a=table.a.shift()), "'a', at row 100"),
        (table.assign(h=None), "Missing or infinite values in 'h'"),
        (table.assign(a="1,5"), "'a' is not numeric"),
        (table.drop(columns="b"), "no column named 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            design.encode(new)
    with pytest.raises(ValueError, match="no column named 'y'"):
        design.encode(table.drop(columns="y"), response=True)


def test_a_bare_array_only_where_its_order_is_beyond_doubt(table):
    assert_array_equal(from_formula("y ~ a + h", table).encode([2.0, "v"]).X, [[2, 1]])
    with pytest.raises(ValueError, match="data frame"):
        from_formula("y ~ b + a", table).encode([1.0, 2.0])


def test_levels_match_across_dtypes(table):
    design = from_formula("y ~ C(k, Treatment(2))", table.assign(k=np.arange(60) % 3))
    assert_array_equal(design.encode({"k": [1.0, " 0", 2]}).X, [[0, 1], [1, 0], [0, 0]])


@pytest.mark.parametrize("term", ["zscore(a)", "a.rank()", "np.cumsum(a)", "pd.qcut(a, 3)"])
def test_code_that_looks_at_other_rows_does_not_predict(table, term):
    context = {"zscore": lambda x: (x - x.mean()) / x.std(), "pd": pd}
    design = from_formula(f"y ~ {term}", table, context=context)
    with pytest.raises(ValueError, match="depends on the other rows"):
        design.encode(table[:9])


def test_saving_loses_nothing(table):
    formula = from_formula("h ~ a*g", table, weights="b", likelihood=Logistic())
    arrays = from_arrays(table[["a", "b"]], table.y, groups={"both": ["a", "b"]})
    for design in (formula, arrays):
        loaded = reloaded(design)
        assert design_to_json(loaded) == design_to_json(design)
        assert (loaded.likelihood.labels, loaded.terms.parents) == (
            design.likelihood.labels,
            design.terms.parents,
        )
        assert loaded.constant.dtype == bool
        assert_array_equal(loaded.encode(table, response=True).y, design.rows.y)


def test_own_functions_must_be_handed_over_after_loading(table):
    context = {"log": np.cbrt}  # hides the built-in one, after loading too
    design = from_formula("y ~ log(a)", table, context=context)
    assert_allclose(design.encode(table).X[:, 0], np.cbrt(table.a))
    loaded = reloaded(design)
    with pytest.raises(ValueError, match=r"context=\{'log'"):
        loaded.encode(table)
    assert_array_equal(reloaded(loaded, context).encode(table).X, design.rows.X)


@pytest.mark.parametrize(
    "term", ["a.clip(0, 1)", "g.str[0]", "poly(a, 2)[:, 1]", "b.map(lambda v: v**k)"]
)
def test_methods_predict_in_this_process_only(table, term):
    design = from_formula(f"y ~ {term}", table, context={"k": 2})
    assert_allclose(design.encode(table[:2]).X, design.rows.X[:2])
    with pytest.raises(ValueError, match="may not run"):
        reloaded(design).encode(table)


def test_new_rows_may_bring_a_terms_values(table):
    @stateful_transform
    def odd(x, _state):
        _state.setdefault("function", np.sin)
        return _state["function"](x)

    loaded = reloaded(from_formula("y ~ odd(a) + b.clip(2, 3)", table, context={"odd": odd}))
    assert_array_equal(loaded.encode({"odd(a)": 0.5, "b.clip(2, 3)": 2}).X, [[0.5, 2]])


@pytest.mark.parametrize(
    "code",
    [
        "open(PATH, 'w')",
        "np.save(PATH, _column_0)",
        "_column_0.to_csv(PATH)",
        "I(_column_0).to_csv(PATH)",
        "np.exp(_column_0).tofile(PATH)",
        "(lambda: open(PATH, 'w'))()",
        "[open(PATH, 'w') for _ in [1]]",
        "f'{open(PATH, \"w\")}'",
        "np.exp(_column_0, where=open(PATH, 'w'))",
        "np.exp.__class__",
        "mine.__globals__",
        "[mine][0](_column_0)",
    ],
)
def test_an_edited_file_gets_only_the_allow_list(table, tmp_path, code):
    design = from_formula("y ~ np.exp(a)", table)
    edited = json.dumps(code.replace("PATH", repr(str(tmp_path / "marker"))))
    text = design_to_json(design).replace('"np.exp(_column_0)"', f'{edited},"trusted":true')
    loaded = design_from_json(text, design.rows, design.likelihood, {"mine": lambda x: x})
    with pytest.raises(ValueError, match="a saved file"):
        loaded.encode(table)
    assert not list(tmp_path.iterdir())


def test_damaged_and_newer_files(table):
    design = from_formula("y ~ a", table)
    text = design_to_json(design)
    for edited, message in [
        (text[:50], "damaged"),
        (text.replace('"record":"Terms"', '"record":"Path"'), "damaged"),
        (text.replace('"formula"', '"other"'), "damaged"),
        (text.replace('"version":1', '"version":2'), "Upgrade"),
    ]:
        with pytest.raises(ValueError, match=message):
            design_from_json(edited, design.rows, design.likelihood)
