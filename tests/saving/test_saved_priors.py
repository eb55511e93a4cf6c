"""A loaded fit's priors, given to other regressions."""

import numpy as np
import oracle
import pandas as pd
import pytest

import ssvs_pymc as ssvs

FORMULA = "y ~ a + b + f + a:f + z"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4)) * [1, 100, 0.01, 1], columns=list("abcz"))
    table["f"] = list("uvw") * 20
    table["y"] = table["a"] + 0.004 * table["b"] + rng.normal(size=60)
    return table.assign(high=table["y"] > 0)


def loaded(regression, tmp_path):
    oracle.exact(regression, 5).save(tmp_path / "fit.nc")
    return ssvs.load(tmp_path / "fit.nc").regression


@pytest.mark.parametrize(
    "prior",
    [
        ssvs.GeorgeMcCulloch(),
        ssvs.PointMass(),
        ssvs.GeorgeMcCulloch(R="design"),
        ssvs.GeorgeMcCulloch(nu=[1, 2, 3, 4, 5], lam=[5, 4, 3, 2, 1]),
        ssvs.GeorgeMcCulloch.semiautomatic(),
        ssvs.Robust(),
    ],
    ids=repr,
)
def test_the_order_of_the_terms_does_not_matter(prior, data, tmp_path):
    model_prior = ssvs.Bernoulli({"b": 0.8, "a:f": 0.3}, max_size=np.int64(3))
    original = ssvs.Regression(FORMULA, data, prior=prior, model_prior=model_prior, always="z")
    saved = loaded(original, tmp_path)
    assert repr(saved.model_prior).endswith("max_size=3)")
    reordered = ssvs.Regression(
        "y ~ z + f + b + a + f:a",
        data,
        prior=saved.prior,
        model_prior=saved.model_prior,
        always="z",
    )
    found = oracle.exact(reordered).pip.rename({"f:a": "a:f"})
    expected = oracle.exact(original).pip
    np.testing.assert_allclose(found[expected.index], expected, atol=1e-7)


def test_other_rows_keep_the_saved_values(data, tmp_path):
    original = ssvs.Regression("y ~ a + b + f", data)
    other = ssvs.Regression("y ~ f + b + a", data[:30], prior=loaded(original, tmp_path).prior)
    pd.testing.assert_frame_equal(other.prior_scales, original.prior_scales, check_like=True)


@pytest.mark.parametrize("prior", [ssvs.GeorgeMcCulloch(R="design"), ssvs.GPrior()], ids=repr)
@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (FORMULA + " + c", {}, "also has 'c' among"),
        ("y ~ a + c + f + a:f + z", {}, "also has 'c' among"),
        ("y ~ a + f + a:f + z", {}, "no match for 'b' among"),
        (FORMULA, {"always": None}, "no match for 'z' in always"),
        (FORMULA + " + c", {"always": ["z", "c"]}, "also has 'c' in always"),
        (FORMULA.replace("y", "high"), {"likelihood": "logistic"}, "another likelihood"),
    ],
)
def test_a_regression_that_it_does_not_suit_is_refused(
    prior, formula, options, cause, data, tmp_path
):
    saved = loaded(ssvs.Regression(FORMULA, data, prior=prior, always="z"), tmp_path)
    with pytest.raises(ValueError, match=cause):
        ssvs.Regression(formula, data, prior=saved.prior, **{"always": "z"} | options)


@pytest.mark.parametrize(
    ("prior", "rows", "options", "cause"),
    [
        (ssvs.ZellnerSiow(), 30, {}, "30 rows, not 60"),
        (ssvs.GeorgeMcCulloch.semiautomatic(), 8, {}, "improper"),
        (ssvs.PointMass(), 60, {"heredity": None}, "strong heredity"),
    ],
)
def test_values_that_would_change_their_meaning_are_refused(
    prior, rows, options, cause, data, tmp_path
):
    saved = loaded(ssvs.Regression(FORMULA, data, prior=prior), tmp_path)
    with pytest.raises(ValueError, match=cause):
        ssvs.Regression(FORMULA, data[:rows], prior=saved.prior, **options)


def test_other_groups_are_refused(data, tmp_path):
    X, y = data[["a", "b", "c"]], data["y"]
    saved = loaded(ssvs.Regression.from_arrays(X, y, groups={"pair": ["a", "b"]}), tmp_path)
    with pytest.raises(ValueError, match="groups the columns"):
        ssvs.Regression.from_arrays(X, y, groups={"pair": ["a", "c"]}, prior=saved.prior)
