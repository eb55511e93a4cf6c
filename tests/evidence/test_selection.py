"""Selection, model size, jointness and credible sets, against sums over every model."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from shared_data import logged_uscrime, read

import ssvs_pymc as ssvs

QUIET = {"random_seed": 1, "progressbar": False}


def fit_of(gamma, names=None):
    return ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli(0.5), names)


def with_shares(shares):
    return fit_of((np.arange(100)[:, None] < np.array(shares))[None])


@pytest.fixture(scope="module")
def twins():
    """a and b are near copies that carry one signal; c is clear; z is always in."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(60, 6)), columns=list("abcdez"))
    data["b"] = data["a"] + 0.1 * data["b"]
    data["y"] = 0.3 * (data["a"] + data["b"]) + data["c"] + 0.25 * data["d"] + rng.normal(size=60)
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.GPrior(), always="z")
    models = pd.DataFrame(product([False, True], repeat=5), columns=list("abcde"))
    evidence = [reg.log_evidence(models.columns[row]) for row in models.to_numpy()]
    prior = 1 / 6 / models.sum(axis=1).map({0: 1, 1: 5, 2: 10, 3: 10, 4: 5, 5: 1})
    return reg, models, softmax(evidence + np.log(prior).to_numpy())


def test_median_and_best_model_leave_out_the_always_terms(twins):
    reg, models, chance = twins
    for fit in (reg.exact(**QUIET), reg.sample(**QUIET)):
        assert fit.select() == list(models.columns[chance @ models > 0.5])
        assert fit.median_model == tuple(fit.select())
        assert fit.best_model == tuple(models.columns[models.iloc[chance.argmax()]])


@given(st.lists(st.integers(0, 100), min_size=1, max_size=7), st.floats(0.011, 0.6))
def test_fdr_takes_the_longest_list_within_the_rate(shares, fdr):
    fit = with_shares(shares)
    lists = [fit.pip[fit.pip >= bar] for bar in fit.pip]
    allowed = [list(own.index) for own in lists if round((1 - own).mean(), 10) <= fdr]
    assert fit.select(fdr=fdr) == max(allowed, key=len, default=[])


def test_forced_terms_do_not_dilute_the_false_discovery_rate():
    gamma = (np.arange(100)[:, None] < np.array([100, 100, 100, 85]))[None]
    fit = ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli([1, 1, 1, 0.5]))
    assert fit.select(fdr=0.05) == ["x0", "x1", "x2"]


@pytest.mark.parametrize("fdr", [0, 1, 5, "0.05", np.nan])
def test_an_impossible_rate_is_refused(fdr):
    with pytest.raises(ValueError, match="fdr must lie between 0 and 1"):
        with_shares([50]).select(fdr=fdr)


def test_model_size(twins):
    reg, models, chance = twins
    truth = np.bincount(models.sum(axis=1), chance)
    exact, sampled = reg.exact(**QUIET).model_size(), reg.sample(**QUIET).model_size()
    np.testing.assert_allclose(exact, np.c_[np.full(6, 1 / 6), truth, np.zeros(6)], atol=1e-9)
    assert (abs(sampled["posterior"] - truth) < 4 * sampled["mcse"]).all()
    assert sampled["mcse"].max() < 0.015


def test_model_size_lists_only_the_sizes_that_the_prior_allows(twins):
    prior = ssvs.Bernoulli({"c": 1, "e": 0}, max_size=3)
    table = twins[0].with_priors(model_prior=prior).exact(**QUIET).model_size()
    assert list(table.index) == [1, 2, 3]
    np.testing.assert_allclose(table[["prior", "posterior"]].sum(), 1)


def test_jointness(twins):
    reg, models, chance = twins
    table = reg.sample(**QUIET).jointness(["a", "b", "d", "e"])
    covariance = pd.DataFrame(np.cov(models.T, aweights=chance), models.columns, models.columns)
    for (a, b), row in table.iterrows():
        truth = covariance[a][b] / np.sqrt(covariance[a][a] * covariance[b][b])
        assert abs(row["correlation"] - truth) < 4 * row["mcse"]
        assert row["either"] == pytest.approx(chance @ (models[a] | models[b]), abs=0.03)
    assert (table.index[0], table["relation"].iloc[0]) == (("a", "b"), "substitutes")


def test_jointness_errors_match_the_spread_of_sticky_chains():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        first = rng.random((2, 250)) < 0.3
        gamma = np.stack([first, first ^ (rng.random((2, 250)) < 0.2)], axis=-1)
        found.append(fit_of(gamma.repeat(4, axis=1)).jointness().iloc[0])
    found = pd.DataFrame(found)
    assert found["mcse"].mean() == pytest.approx(found["correlation"].std(), rel=0.2)
    assert set(found["relation"]) == {"complements"}


def test_jointness_is_bounded_and_quiet_on_independent_terms():
    fit = fit_of(np.random.default_rng(0).random((2, 300, 5000)) < 0.05)
    table = fit.jointness()
    assert len(table) == 30 * 29 / 2
    assert (table["relation"] != "").sum() <= 1
    with pytest.raises(ValueError, match="2 to 100 terms, not 5,000"):
        fit.jointness(fit.pip.index)


def test_jointness_of_terms_that_never_switch():
    fit = with_shares([100, 0, 40])
    assert fit.jointness().empty
    assert fit.jointness(["x0", "x2"])["correlation"].isna().all()


def test_credible_sets_have_the_probability_that_they_state(twins):
    reg, models, chance = twins
    for fit in (reg.exact(**QUIET), reg.sample(**QUIET)):
        sets = fit.credible_sets()
        assert sorted(map(sorted, sets["terms"])) == [["a", "b"], ["c"]]
        for row in sets.itertuples():
            truth = chance @ models[list(row.terms)].any(axis=1)
            assert abs(row.probability - truth) < 4 * row.mcse + 1e-9
    assert fit.credible_sets(min_correlation=0.9999)["terms"].tolist() == [("c",)]
    assert fit.credible_sets(max_terms=1)["terms"].tolist() == [("c",)]


def test_no_credible_set_without_a_signal():
    basis = np.linalg.qr(np.c_[np.ones(500), np.random.default_rng(0).normal(size=(500, 6))])[0]
    priors = {"prior": ssvs.GPrior(), "model_prior": ssvs.Bernoulli(0.5)}
    fit = ssvs.Regression.from_arrays(basis[:, 1:6], basis[:, 6], **priors).exact(**QUIET)
    np.testing.assert_allclose(fit.pip, 0.0428, atol=1e-4)
    assert fit.credible_sets().empty
    assert fit.select() == fit.select(fdr=0.05) == list(fit.best_model) == []


def test_one_signal_shared_by_two_columns_among_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 202))
    X[:, 1] = 0.999 * X[:, 0] + np.sqrt(1 - 0.999**2) * X[:, 1]
    y = 8 / np.sqrt(200) * X[:, 0] + rng.normal(size=200)
    sets = ssvs.Regression.from_arrays(X, y).sample(**QUIET).credible_sets()
    assert [set(terms) for terms in sets["terms"]] == [{"x0", "x1"}]
    assert sets["min_correlation"][0] == pytest.approx(np.corrcoef(X[:, :2].T)[0, 1])


def test_a_factor_and_its_stand_in_use_the_canonical_correlation():
    rng = np.random.default_rng(2)
    level = rng.integers(3, size=80)
    data = pd.DataFrame({"f": np.array(list("pqr"))[level], "x": level + rng.normal(0, 0.3, 80)})
    data["y"] = level + rng.normal(size=80) + 0.1 * data["x"]
    sets = ssvs.Regression("y ~ f + x", data).exact(**QUIET).credible_sets(0.9999)
    assert [set(terms) for terms in sets["terms"]] == [{"f", "x"}]
    fitted = data.groupby("f")["x"].transform("mean")
    assert sets["min_correlation"][0] == pytest.approx(fitted.corr(data["x"]))


def test_identical_columns_stay_together():
    rng = np.random.default_rng(0)
    fit = fit_of(np.eye(40)[rng.integers(40, size=(2, 500))])
    sets = fit.credible_sets(X=np.tile(rng.normal(size=(20, 1)), 40))
    assert sets["terms"].map(len).tolist() == [40]


@given(st.integers(0, 10**6), st.floats(0.5, 0.99), st.floats(0, 0.95))
def test_sets_are_disjoint_covering_pure_and_minimal(seed, coverage, purity):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(30, 2)).repeat(4, axis=1) + 0.4 * rng.normal(size=(30, 8)))
    X = X.add_prefix("x")
    gamma = pd.DataFrame(rng.random((300, 8)) < rng.random(8), columns=X.columns)
    fit = fit_of(gamma.to_numpy()[None])
    sets = fit.credible_sets(coverage, min_correlation=purity, X=X[X.columns[::-1]])
    assert sets["terms"].explode().is_unique
    for row in sets.itertuples():
        terms = list(row.terms)
        assert row.probability == pytest.approx(gamma[terms].any(axis=1).mean())
        assert row.probability >= coverage - 1e-12
        assert row.min_correlation == pytest.approx(X[terms].corr().abs().min(axis=None))
        assert row.min_correlation >= purity
        for fewer in combinations(terms, len(terms) - 1):
            assert gamma[list(fewer)].any(axis=1).mean() < coverage + 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass the predictors as X"),
        ({"X": np.ones((5, 3))}, "X must hold a column"),
        ({"X": np.eye(2), "coverage": 95}, "coverage must lie"),
        ({"X": np.eye(2), "min_correlation": -1}, "min_correlation must lie"),
    ],
)
def test_credible_sets_refuse_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        with_shares([50, 50]).credible_sets(**options)


def test_uscrime_pairs_the_two_police_budgets():
    sets = ssvs.Regression("y ~ .", logged_uscrime()).exact(**QUIET).credible_sets()
    assert {"Po1", "Po2"} in [set(terms) for terms in sets["terms"]]


def test_fine_mapping_finds_each_true_effect_once():
    data, truth = read("n3finemapping"), read("n3finemapping_truth")
    with pytest.warns(ssvs.DataWarning, match="Duplicate"):
        reg = ssvs.Regression("y1 ~ .", data.drop(columns="y2"))
    sets, causal = reg.sample(**QUIET).credible_sets(), set(truth["snp"][truth["beta1"] != 0])
    assert [len(causal & set(terms)) for terms in sets["terms"]] == [1, 1, 1]
    assert sets["terms"].explode().is_unique
    for terms in sets["terms"]:
        assert len(terms) <= 40
        assert data[list(terms)].corr().abs().min(axis=None) > 0.5
