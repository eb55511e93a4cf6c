"""What the arguments of the coefficient priors mean, and which are refused."""

import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import stats

import ssvs_pymc as ssvs
from ssvs_pymc import GeorgeMcCulloch

DATA = oracle.simulate(0, 40)


def scales(prior, **options):
    return ssvs.Regression("y ~ .", DATA, prior=prior, **options).prior_scales


def test_tau_and_c_by_number_array_and_name():
    default = scales(None)
    by_name = scales(GeorgeMcCulloch(tau={"x1": 0.2}, c=pd.Series({"x1": 5, "x2": 30})))
    np.testing.assert_allclose(by_name.loc["x1"], [0.2, 5, 1])
    np.testing.assert_allclose(by_name.loc["x2", ["c", "slab"]], [30, default.loc["x2", "slab"]])
    np.testing.assert_allclose(by_name.loc["x0"], default.loc["x0"])
    for tau in ([9, 0.1, 0.2, 0.3], [0.1, 0.2, 0.3]):
        np.testing.assert_allclose(scales(GeorgeMcCulloch(tau, 10), always="x0")["slab"], [1, 2, 3])


def test_semiautomatic_is_a_share_of_the_standard_error():
    X = np.column_stack([np.ones(40), DATA.drop(columns="y")])
    variance = np.linalg.lstsq(X, DATA["y"])[1] / 35
    errors = np.sqrt(variance * np.linalg.inv(X.T @ X).diagonal())[1:]
    np.testing.assert_allclose(scales(GeorgeMcCulloch.semiautomatic(5, 50))["tau"], errors / 5)


@pytest.mark.parametrize("c", [None, 3, 200])
def test_practical_spike_and_slab_cross_at_delta(c):
    delta = np.array([0.01, 0.1, 0.5, 2])
    table = scales(GeorgeMcCulloch.practical(delta, c))
    np.testing.assert_allclose(
        stats.norm.pdf(delta, 0, table["tau"]), stats.norm.pdf(delta, 0, table["slab"])
    )


def test_a_labelled_matrix_is_read_by_its_labels():
    R = DATA.drop(columns="y").corr()
    priors = (GeorgeMcCulloch(R=own) for own in ("predictors", R.to_numpy(), R.iloc[::-1, ::-1]))
    found = [ssvs.Regression("y ~ .", DATA, prior=prior).log_evidence(["x0"]) for prior in priors]
    np.testing.assert_allclose(found, found[0])


def test_a_regression_shows_what_it_chose():
    text = repr(ssvs.Regression("y ~ .", DATA, prior=GeorgeMcCulloch.semiautomatic(1, 10)))
    assert "GeorgeMcCulloch.semiautomatic(se_ratio=1, c=10)" in text
    assert "BetaBinomial(a=1, b=1)" in text
    assert text.splitlines()[-5].split() == ["tau", "c", "slab"]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda: GeorgeMcCulloch(tau=0), "tau must be finite and above 0"),
        (lambda: GeorgeMcCulloch(tau="0.1"), "tau must be a number"),
        (lambda: GeorgeMcCulloch(c=0.5), "c must be finite and 1 or more"),
        (lambda: GeorgeMcCulloch(tau=[1, 2]), "2 values, but there are 4"),
        (lambda: GeorgeMcCulloch(tau={"X1": 1}), "Did you mean 'x1'"),
        (lambda: GeorgeMcCulloch(nu=[1, 2]), "it needs 5"),
        (lambda: GeorgeMcCulloch(nu=[0, 1, 1, 1, 1]), "0 for some model sizes"),
        (lambda: GeorgeMcCulloch(nu=2, lam=0), "lam must be"),
        (lambda: GeorgeMcCulloch(R="desing"), "Did you mean 'design'"),
        (lambda: GeorgeMcCulloch(R=np.ones((4, 4))), "positive definite"),
        (lambda: GeorgeMcCulloch(R=np.eye(3)), "a row and a column for each"),
        (lambda: GeorgeMcCulloch.practical(-1), "delta must be"),
        (lambda: ssvs.PointMass(np.inf), "scale must be finite"),
        (lambda: ssvs.HyperG(2), "a must be a number above 2"),
        (lambda: ssvs.GPrior(-1), "g must be"),
        (lambda: ssvs.GPrior, "must be a prior such as"),
        (lambda: ssvs.Bernoulli(), "must be a prior such as"),
    ],
)
def test_impossible_priors_are_refused(prior, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ssvs.Regression("y ~ .", DATA, prior=prior())


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (GeorgeMcCulloch(nu=0), "improper"),
        (GeorgeMcCulloch.semiautomatic(), "more rows"),
        (GeorgeMcCulloch(R="design"), "more rows"),
    ],
)
def test_priors_that_need_more_rows_say_so(prior, message):
    with pytest.raises(ValueError, match=message):
        ssvs.Regression("y ~ .", DATA[:4], prior=prior)


def test_terms_that_repeat_the_always_terms_change_nothing():
    data = DATA.assign(total=DATA["x0"] + DATA["x1"])
    with pytest.warns(ssvs.DataWarning, match=r"always terms overlap.*'total'"):
        spare = oracle.exact(ssvs.Regression("y ~ .", data, always=["x0", "x1", "total"]))
    with pytest.warns(ssvs.DataWarning, match="'total' repeats"):
        fit = oracle.exact(ssvs.Regression("y ~ .", data, always=["x0", "x1"]))
    without = oracle.exact(ssvs.Regression("y ~ .", DATA, always=["x0", "x1"]))
    np.testing.assert_allclose(fit.pip, [*without.pip, 0])
    np.testing.assert_allclose(spare.pip, [*without.pip, 1])
