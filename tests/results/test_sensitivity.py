"""The grid of priors and the tipping points, against fits that state each prior outright."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import ssvs_pymc as ssvs
from ssvs_pymc.priors.settled import Layout, Settled
from ssvs_pymc.results.refits import _rescaled, _usual_model_priors
from ssvs_pymc.sensitivity import Sensitivity

QUIET = {"random_seed": 1, "progressbar": False}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    table = pd.DataFrame(rng.normal(size=(60, 4)) * [1, 1, 10, 1], columns=list("abcz"))
    table["b"] += 0.5 * table["a"]
    table["f"] = rng.choice(list("pqr"), 60)
    return table.assign(y=table["a"] - 0.35 * table["b"] + rng.normal(size=60))


def stated(spike=1, slab=1):
    return ssvs.GeorgeMcCulloch(tau=0.01 * spike, c=100 * slab / spike, nu=1, lam=1)


@pytest.mark.parametrize(
    "prior",
    [
        stated,
        lambda spike=1, slab=1: ssvs.PointMass(0.7 * slab),
        lambda spike=1, slab=1: ssvs.GPrior(40 * slab**2),
    ],
)
def test_each_setting_equals_the_fit_that_states_it(data, prior):
    reg = ssvs.Regression("y ~ a + b + c + z", data, prior=prior(), always="z")
    result = reg.sensitivity(model_priors=ssvs.Bernoulli(0.1), **QUIET)
    model_priors = {repr(own): own for own in (reg.model_prior, ssvs.Bernoulli(0.1))}
    assert len(result.pip) == (18 if prior is stated else 6)
    assert result.pip.index[0] == (1, 1, repr(reg.model_prior))
    assert not result.mcse.any(axis=None)
    for (spike, slab, name), pip in result.pip.iterrows():
        fit = reg.with_priors(prior(spike, slab), model_priors[name]).exact(1, **QUIET)
        np.testing.assert_allclose(pip, fit.pip.drop("z"), atol=1e-8)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (ssvs.ZellnerSiow(), stats.invgamma(0.5, scale=30).pdf),
        (ssvs.HyperG(), lambda g: 0.5 * (1 + g) ** -1.5),
    ],
)
def test_a_mixture_of_g_is_stretched(data, prior, density):
    reg = ssvs.Regression("y ~ b", data, prior=prior)
    left = 1 - data["y"].corr(data["b"]) ** 2

    def weighted(log_g):
        g = np.exp(log_g)
        return (1 + 4 * g) ** 29 * (1 + 4 * g * left) ** -29.5 * density(g) * g

    odds = integrate.quad(weighted, -25, 20, limit=200)[0]
    pip = reg.sensitivity(slab=2, model_priors=[], **QUIET).pip["b"].iloc[1]
    assert pip == pytest.approx(odds / (1 + odds), abs=1e-5)


def test_the_robust_prior_moves_its_least_g(data):
    prior = ssvs.Regression("y ~ a + b", data, prior=ssvs.Robust()).posterior.prior
    np.testing.assert_allclose(_rescaled(prior, 1, 3).stretch - 1, 9 * (prior.stretch - 1))


def test_the_summary_tells_firm_conclusions_from_fragile_ones(data):
    prior = ssvs.GeorgeMcCulloch(tau={"a": 0.01, "b": 0.01, "c": 0.001}, c=150)
    result = ssvs.Regression("y ~ a + b + c", data, prior=prior).sensitivity(**QUIET)
    table = result.summary()
    assert table["verdict"].to_dict() == {"a": "in", "b": "depends", "c": "out"}
    assert "27 priors (exact): 1 in, 1 depends, 1 out" in repr(result)
    blurred = Sensitivity(result.pip, result.mcse + 0.3).summary()
    assert set(blurred["verdict"]) == {"borderline"}


def test_a_large_problem_is_sampled_reproducibly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 110))
    reg = ssvs.Regression.from_arrays(X, 3 * X[:, 7] + rng.normal(size=40))
    first, second = (reg.sensitivity(spike=1, slab=1, **QUIET) for _ in range(2))
    pd.testing.assert_frame_equal(first.pip, second.pip)
    assert first.pip.shape == (3, 110)
    assert first.mcse.all(axis=None)
    assert first.summary().query("verdict == 'in'").index.tolist() == ["x7"]
    points = reg.tipping_points(given=["x7"])
    assert len(points) == 100
    assert points.query("abs(t) > tipping_t").index.tolist() == ["x7"]
    with pytest.warns(ssvs.SamplingWarning, match="Raise draws") as caught:
        reg.sensitivity(spike=1, slab=1, draws=5, **QUIET)
    assert len(caught) == 1


def test_settings_that_close_the_gap_are_skipped_and_named(data):
    reg = ssvs.Regression("y ~ a + b", data, prior=ssvs.GeorgeMcCulloch(c=10))
    result = reg.sensitivity(model_priors=[], **QUIET)
    assert (len(result.pip), result.skipped) == (8, ((3, 1 / 3),))
    assert "Skipped" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spike": 2}, "point-mass spike"),
        ({"slab": [0, 1]}, "slab must be finite and above 0"),
        ({"slab": np.arange(1, 400)}, "the limit is 1,000"),
        ({"model_priors": [0.5]}, "model_prior must be a prior"),
    ],
)
def test_bad_grids_are_refused(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ssvs.Regression("y ~ a + b", data, prior=ssvs.GPrior()).sensitivity(**options)


def exact_chance_at_the_tipping_point(data, formula, term, others, t, **options):
    """Move y until the term has that t, refit under the same prior, and compare the two models."""
    reg = ssvs.Regression(formula, data, always="z", **options)
    terms, X, y = reg.design.terms, reg.design.rows.X, data["y"].to_numpy()

    def fitted(names):
        columns = np.c_[np.ones(len(y)), X[:, terms.mask([*names, "z"])[terms.term_of_column]]]
        return columns @ np.linalg.lstsq(columns, y)[0], len(y) - columns.shape[1]

    (small, more), (large, df) = fitted(others), fitted([*others, term])
    observed = np.sqrt(np.sum((large - small) ** 2) / (more - df) / np.sum((y - large) ** 2) * df)
    moved = data.assign(y=y + (t / observed - 1) * (large - small))
    options["prior"] = Settled(
        reg.posterior.prior, Layout.of(reg.posterior.reduction), "", reg.prior.learns_slab
    )
    top = ssvs.Regression(formula, moved, always="z", **options).exact(1, **QUIET).top_models(99)
    chance = dict(zip(top["terms"].map(frozenset), top["probability"], strict=True))
    inside, outside = chance[frozenset([*others, term])], chance[frozenset(others)]
    return observed, inside / (inside + outside)


@pytest.mark.parametrize(
    "prior",
    [
        ssvs.GeorgeMcCulloch(),
        ssvs.GeorgeMcCulloch.semiautomatic(1, 10, R="design"),
        ssvs.PointMass(),
        ssvs.GPrior(),
        ssvs.ZellnerSiow(),
        ssvs.Robust(),
    ],
    ids=repr,
)
def test_at_its_tipping_point_a_term_has_the_asked_probability(data, prior):
    formula = "y ~ a * b + c + f + z"
    reg = ssvs.Regression(formula, data, prior=prior, always="z")
    table = reg.tipping_points(given=["a"], probability=0.8)
    for term, others in {"a": [], "c": ["a"], "f": ["a"], "a:b": ["a", "b"]}.items():
        row = table.loc[term]
        t, chance = exact_chance_at_the_tipping_point(
            data, formula, term, others, row["tipping_t"], prior=prior
        )
        assert abs(row["t"]) == pytest.approx(t)
        assert chance == pytest.approx(0.8, abs=1e-4)


def test_estimates_are_those_of_least_squares_in_the_users_units(data):
    table = ssvs.Regression("y ~ a * c", data).tipping_points(given=["a", "c", "a:c"])
    X = np.c_[np.ones(60), data["a"], data["c"], data["a"] * data["c"]]
    beta, rss = np.linalg.lstsq(X, data["y"])[:2]
    se = np.sqrt(rss[0] / 56 * np.linalg.inv(X.T @ X)[3, 3])
    row = table.loc["a:c"]
    assert (row["estimate"], row["se"]) == pytest.approx((beta[3], se))
    assert row["tipping_effect"] == pytest.approx(row["tipping_t"] * se)


@given(st.floats(1, 1e6), st.floats(0.01, 0.5))
def test_the_g_prior_has_a_closed_form(data, g, p):
    reg = ssvs.Regression("y ~ c", data, prior=ssvs.GPrior(g), model_prior=ssvs.Bernoulli(p))
    left = (((1 + g) ** 29 * p / (1 - p)) ** (1 / 29.5) - 1) / g
    t = reg.tipping_points(given=[])["tipping_t"].item()
    assert t == pytest.approx(np.sqrt(58 * (1 / left - 1)), rel=1e-5)


def test_the_best_model_holds_just_the_terms_past_their_tipping_points(data):
    reg = ssvs.Regression("y ~ .", data)
    table = reg.tipping_points()
    assert (table["given"] == (abs(table["t"]) > table["tipping_t"])).all()
    assert tuple(table.index[table["given"]]) == reg.exact(**QUIET).best_model


def test_terms_that_no_effect_would_tip(data):
    def points(model_prior, *terms, given):
        reg = ssvs.Regression("y ~ a + b + z", data, model_prior=model_prior, always="z")
        return reg.tipping_points(*terms, given=given)["tipping_t"]

    assert points(ssvs.Bernoulli(max_size=1), given="a")["b"] == np.inf
    assert points(ssvs.Bernoulli(0.999), given="a")["b"] == 0
    with pytest.raises(ValueError, match="'z' is forced"):
        points(None, "z", given=[])
    with pytest.raises(ValueError, match="rules out"):
        points(ssvs.Bernoulli(max_size=1), given=["a", "b"])


def test_the_usual_model_priors_count_trials_as_rows():
    cells = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3)), columns=list("abc"))
    table = cells.assign(k=[10, 20, 25, 30, 15], n=50)
    reg = ssvs.Regression("k ~ a + b + c", table, likelihood="logistic", trials="n")
    assert ssvs.Bernoulli(0.2) in _usual_model_priors(reg)


def test_one_warning_names_each_problem_once():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(50, 30)) + 1.5 * rng.normal(size=(50, 1))
    y = 0.4 * X[:, :8].sum(axis=1) + rng.normal(size=50)
    reg = ssvs.Regression.from_arrays(X, y, prior=ssvs.GeorgeMcCulloch(tau=0.01, c=100))
    with pytest.warns(ssvs.SamplingWarning, match="imprecise: 'x") as caught:
        reg.sensitivity(spike=1, draws=8, random_seed=np.random.SeedSequence(1), progressbar=False)
    (message,) = (str(warning.message) for warning in caught)
    assert message.count("imprecise") == message.count("too few effective draws") == 1
