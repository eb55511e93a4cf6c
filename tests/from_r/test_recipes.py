"""The recipes of docs/from-r.md give R's numbers."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
from from_r import page
from scipy import integrate, stats
from scipy.special import beta, hyp2f1

import ssvs_pymc as ssvs

BMS = json.loads(Path(__file__).with_name("bms.json").read_text())


def fixed_g(g):
    return lambda n, k, r2: (1 + g) ** ((n - 1 - k) / 2) * (1 + g * (1 - r2)) ** ((1 - n) / 2)


def unit_information(n, k, r2):
    return fixed_g(n)(n, k, r2)


def jzs(n, k, r2):
    def integrand(log_g):
        g = np.exp(log_g)
        return g * fixed_g(g)(n, k, r2) * stats.invgamma.pdf(g, 0.5, scale=n / 2)

    return integrate.trapezoid(integrand(np.arange(-5, 40, 0.1)), dx=0.1)


def hyper_g(n, k, r2):
    return hyp2f1((n - 1) / 2, 1, (k + 3) / 2, r2) / (k + 1)


def bernoulli(chance):
    return lambda k, p: chance**k * (1 - chance) ** (p - k)


def beta_binomial(a, b, trunc=np.inf):
    return lambda k, p: beta(a + k, b + p - k) * (k <= trunc)


def bas_lm(X, y, prior=unit_information, modelprior=None, include=(), force_heredity=False):
    """BAS's inclusion probabilities by column. X's columns bear the names of their terms."""
    modelprior, terms = modelprior or beta_binomial(1, 1), list(X.columns)
    X, y = (X - X.mean()).to_numpy(), (y - y.mean()).to_numpy()
    forced = np.isin(terms, include)
    # A column needs those of its term's parents, and the others of its own term.
    needs = np.array([[set(b.split(":")) <= set(a.split(":")) for b in terms] for a in terms])
    models = np.array(list(product([False, True], repeat=len(terms))))
    weights = np.zeros(len(models))
    for index, model in enumerate(models):
        if (forced & ~model).any() or (force_heredity and (needs[model] & ~model).any()):
            continue
        r2 = y @ X[:, model] @ np.linalg.lstsq(X[:, model], y)[0] / (y @ y)
        weights[index] = prior(len(y), model.sum(), r2)
        weights[index] *= modelprior((model & ~forced).sum(), (~forced).sum())
    return pd.Series(weights @ models / weights.sum(), terms)


BAS = {
    'prior="g-prior", alpha=100': {"prior": fixed_g(100)},
    'prior="JZS"': {"prior": jzs},
    'prior="hyper-g", alpha=3': {"prior": hyper_g},
    "modelprior=uniform()": {"modelprior": bernoulli(0.5)},
    "modelprior=Bernoulli(0.2)": {"modelprior": bernoulli(0.2)},
    "modelprior=beta.binomial(1, 4)": {"modelprior": beta_binomial(1, 4)},
    "modelprior=tr.beta.binomial(1, 1, trunc=2)": {"modelprior": beta_binomial(1, 1, 2)},
    "modelprior=uniform(), include.always=~a": {"modelprior": bernoulli(0.5), "include": ["a"]},
    'method="BAS", force.heredity=TRUE': {"force_heredity": True},
    'method="deterministic", force.heredity=TRUE': {},
}


@pytest.fixture(scope="module")
def names():
    return page.run()


@pytest.fixture
def d(names):
    return names["d"]


def all_pairs(d):
    pairs = {f"{one}:{other}": d[one] * d[other] for one, other in ("ab", "ac", "bc")}
    return d[list("abc")].assign(**pairs)


def with_factor(d):
    dummies = pd.get_dummies(d["f"], drop_first=True, dtype=float).set_axis(["f", "f"], axis=1)
    return pd.concat([d[list("abc")], dummies], axis=1)


def follow(recipe, d, draws=100):
    changes = eval(f"dict({recipe})", vars(ssvs) | {"n": len(d), "p": 6})
    arguments = {"prior": ssvs.GPrior(), "heredity": None} | changes
    return oracle.exact(ssvs.Regression("y ~ (a + b + c)**2", d, **arguments), draws)


def test_every_recipe_on_the_page_has_an_answer():
    assert list(page.recipes("bas.lm")) == list(BAS)
    assert list(page.recipes("bms")) == list(BMS)


def test_the_first_call_gives_the_defaults_of_both_packages(names, d):
    np.testing.assert_allclose(names["fit"].pip, bas_lm(all_pairs(d), d["y"]), atol=1e-7)
    np.testing.assert_allclose(names["fit"].pip, BMS['g="UIP"']["pip"], atol=1e-6)


@pytest.mark.parametrize("call", BAS)
def test_a_recipe_gives_the_numbers_of_bas(call, d):
    fit = follow(page.recipes("bas.lm")[call], d)
    np.testing.assert_allclose(fit.pip, bas_lm(all_pairs(d), d["y"], **BAS[call]), atol=1e-6)


@pytest.mark.parametrize("call", BMS)
def test_a_recipe_gives_the_numbers_of_bms(call, d):
    fit, expected = follow(page.recipes("bms")[call], d, 2000), BMS[call]
    np.testing.assert_allclose(fit.pip, expected["pip"], atol=1e-6)
    draws = fit.idata["posterior"]
    assert oracle.worst_z(draws["beta"], expected["mean"])[0] < 4.5
    assert oracle.worst_z(draws["intercept"], expected["intercept"])[0] < 4.5
    if "hyper" not in call:  # where, as the page says, BMS's sd is too small
        squares = (draws["beta"].to_numpy() - expected["mean"]) ** 2
        assert oracle.worst_z(squares, np.square(expected["sd"]))[0] < 4.5


def test_reweighting_counts_a_factors_columns_and_keeps_a_forced_terms_slab(names, d):
    expected = bas_lm(with_factor(d), d["y"], include=["a"], force_heredity=True)
    assert names["reweighted"].to_dict() == pytest.approx(expected.drop("a").to_dict())


def test_a_factor_by_column_or_as_a_whole(d):
    X, prior = with_factor(d), ssvs.GPrior()
    by_column = ssvs.Regression.from_arrays(X.to_numpy(), d["y"], prior=prior)
    np.testing.assert_allclose(oracle.exact(by_column).pip, bas_lm(X, d["y"]), atol=1e-7)
    whole = ssvs.Regression("y ~ a + b + c + f", d, prior=prior, model_prior=ssvs.Bernoulli(0.5))
    expected = bas_lm(X, d["y"], modelprior=bernoulli(0.5), force_heredity=True)
    assert oracle.exact(whole).pip.to_dict() == pytest.approx(expected.to_dict())


def test_a_boolean_as_a_factor_has_a_slope_for_each_value(d):
    t = d["a"] > 0
    X = ssvs.Regression("y ~ C(t):c", d.assign(t=t)).design.rows.X
    np.testing.assert_array_equal(X, np.column_stack([~t * d["c"], t * d["c"]]))
