"""What users of R and statsmodels type is answered with the form to use here."""

import re

import numpy as np
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.design import from_formula


@pytest.mark.parametrize(
    ("formula", "hint"),
    [
        ("cbind(y, b) ~ a", "trials="),
        ("y + b ~ a", "trials="),
        ("y | trials(b) ~ a", "trials="),
        ("y ~ factor(g)", "C(g)"),
        ("y ~ a:as.factor(g)", "C(g)"),
        ("y ~ relevel(g, ref='red')", "Treatment("),
        ("y ~ ns(a, 3)", "cr(x"),
        ("y ~ s(a)", "bs(x"),
        ("y ~ ifelse(a > 0, a, 0)", "np.where"),
        ("y ~ bs(b, knots=c(3, 5))", "[1, 2]"),
        ("y ~ log(b, 10)", "log10"),
        ("y ~ I(a - mean(a))", "x.mean()"),
        ("y ~ sin(a)", "np.sin"),
        ("y ~ poly(a, 2, raw=TRUE)", "write True"),
        ("y ~ I(g %in% ['red'])", "g in ["),
        ("y ~ g + h %in% g", "a/b"),
        ("y ~ I(a > 0 && b < 3)", "write & and |"),
        ("y ~ I(!(a > 0))", "write ~"),
        ("y ~ (a > 0)", "inside I()"),
        ("y ~ a + offset(log(b))", "a column of them, as offset="),
        ("y ~ a + a:a", "I(a**2)"),
        ("y ~ a*a", "I(a**2)"),
        ("y ~ a:b:a", "I(a**2)"),
        ("y ~ b*a*a", "I(a**2)"),
    ],
)
def test_formulas(table, formula, hint):
    with pytest.raises(ValueError, match=re.escape(hint)):
        from_formula(formula, table)


@pytest.mark.parametrize("terms", ["(a + b)**2", "a*(a + b)", "(a + b)*a", "(a + b):(a + b)"])
def test_a_sum_may_be_crossed_with_its_own_terms(table, terms):
    names = from_formula(f"y ~ {terms}", table).terms.names
    assert sorted(sorted(name.split(":")) for name in names) == [["a"], ["a", "b"], ["b"]]


def test_ones_own_function_may_have_one_of_rs_names(table):
    design = from_formula("y ~ factor(b)", table, context={"factor": np.sqrt})
    np.testing.assert_allclose(design.rows.X[:, 0], np.sqrt(table.b))


@pytest.mark.parametrize("given", [{"offset": "np.log(b)"}, {"weights": "1/b"}])
def test_code_in_place_of_a_column(table, given):
    with pytest.raises(ValueError, match="as a column and give its name"):
        from_formula("y ~ a", table, **given)


class Binomial:
    """As statsmodels gives a family."""


@pytest.mark.parametrize(
    ("likelihood", "hint"),
    [
        ("binomial", "'logistic'.*trials="),
        ("Bernoulli", "'logistic'"),
        (Binomial(), "'logistic'"),
        ("normal", "'gaussian'"),
        ("t", "'student_t'"),
        ("quasipoisson", "'negative_binomial'"),
        ("Gamma(link=log)", "'gamma'"),
        ("inverse.gaussian", r"'gaussian' on the log"),
    ],
)
def test_likelihoods(table, likelihood, hint):
    with pytest.raises(ValueError, match=f"Use likelihood={hint}"):
        ssvs.Regression("y ~ a", table, likelihood=likelihood)
