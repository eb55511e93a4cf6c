"""Every number in a table is a value, or is marked as a bound; and the tables agree."""

import numpy as np
import oracle
import pytest
import xarray as xr
from scipy.special import logit, logsumexp

import ssvs_pymc as ssvs
from ssvs_pymc.evidence import bayes_factors, comparison


@pytest.fixture(scope="module")
def with_a_stand_in():
    """x21 can take over from x0, but never has to, so no draw shows what x0 is worth."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 22))
    X[:, 21] = X[:, 0] + 0.3 * rng.normal(size=600)
    y = X[:, :12].sum(axis=1) + 2 * X[:, 0] + rng.normal(size=600)
    reg = ssvs.Regression.from_arrays(X, y, prior=ssvs.GPrior())
    return reg, oracle.exact(reg).inclusion_bayes_factors()["log_bf"]


def test_both_tables_give_one_value_for_every_sure_term(with_a_stand_in):
    reg, truth = with_a_stand_in
    fit = oracle.sample(reg)
    summary, table = fit.summary(), fit.inclusion_bayes_factors()
    assert "log_bf_kind" not in summary
    np.testing.assert_array_equal(summary["log_bf"], table["log_bf"])
    assert (abs(table["log_bf"] - truth) < 4.5 * table["mcse"]).all()
    assert (table["mcse"] < 0.3).all()


def test_a_summary_that_cannot_afford_the_sums_marks_its_bounds(with_a_stand_in, monkeypatch):
    monkeypatch.setattr(bayes_factors, "MOST_WORK", 1.0)
    reg, truth = with_a_stand_in
    fit = oracle.sample(reg)
    summary, table = fit.summary(), fit.inclusion_bayes_factors()
    assert summary["log_bf_kind"].tolist() == ["lower bound"] * 12 + ["estimate"] * 10
    assert (summary["log_bf"] < truth)[:12].all()
    assert set(table["kind"]) == {"estimate"}
    np.testing.assert_allclose(table["log_bf"][:12], truth[:12], rtol=0.03)


def test_a_sure_term_of_a_logistic_fit_gets_its_value():
    data = oracle.simulate(0, 300, (2.5, 0.3, 0))
    reg = ssvs.Regression("y ~ .", data.assign(y=data["y"] > 3), likelihood="logistic")
    fit = oracle.sample(reg)
    table = fit.compare_families({"in": ssvs.has("x0"), "out": ~ssvs.has("x0")})
    expected = -np.diff(table["log_evidence"])[0]
    assert fit.summary().loc["x0", "log_bf"] == pytest.approx(expected, abs=0.3)


def test_conditionals_alone_bound_a_term_that_never_left():
    rng = np.random.default_rng(0)
    gamma = np.stack([np.ones((4, 500)), np.ones((4, 500)), rng.random((4, 500)) < 0.5], axis=-1)
    fit = ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli())
    chances = np.broadcast_to([1.0, 1 - 1e-11, 0.5], gamma.shape)
    statistics = {"inclusion_probability": (("chain", "draw", "term"), chances)}
    fit.idata["sample_stats"] = xr.Dataset(statistics)
    summary, table = fit.summary(), fit.inclusion_bayes_factors()
    assert summary["log_bf_kind"].tolist() == table["kind"].tolist()
    assert table["kind"].tolist()[:2] == ["lower bound"] * 2
    np.testing.assert_array_equal(summary["log_bf"], table["log_bf"])
    assert table["log_bf"].iloc[0] == table["log_bf"].iloc[1] <= logit(1 - 3 / 2000) + 1e-9


@pytest.mark.parametrize("source", ["every model", "some models", "visits"])
def test_renormalized_is_the_probability_over_the_visited_mass(source, monkeypatch):
    if source == "some models":
        monkeypatch.setattr(comparison, "BRIDGE_WORK", 0)
    data = oracle.simulate(0, 60, [0.5] * 3 + [0.15] * 13, correlation=0.2)
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.GPrior(), model_prior=ssvs.Bernoulli())
    fit, exact = oracle.sample(reg), oracle.exact(reg)
    gamma = fit.idata["posterior"]["gamma"].to_numpy()
    visited = np.unique(gamma.reshape(-1, 16), axis=0) == 1
    log_mass = reg.posterior.log_evidence(visited) + fit.space.log_prior(visited)
    truth = np.exp(log_mass - exact.log_marginal_likelihood.value).sum()
    if source == "visits":
        fit = ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli())
    else:
        assert fit.top_models(3)["terms"].tolist() == exact.top_models(3)["terms"].tolist()
    table = fit.top_models(5)
    np.testing.assert_allclose(table["probability"] / table["renormalized"], fit.visited_mass)
    assert fit.visited_mass == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize(
    "family", [ssvs.has("x1"), lambda g: sum(g[[1]]) % 2 == 1], ids=["cells", "function"]
)
def test_a_single_family_is_set_against_the_rest(family):
    fit = oracle.exact(
        ssvs.Regression("y ~ .", oracle.simulate(0), model_prior=ssvs.Bernoulli(0.2))
    )
    row = fit.compare_families({"with": family}).squeeze()
    assert (row["prior"], row["posterior"]) == pytest.approx((0.2, fit.pip["x1"]), abs=1e-5)
    log_bf = fit.inclusion_bayes_factors("x1")["log_bf"].item()
    for prior, chance in (("uniform", 0.5), ([0.1], 0.1)):
        posterior = fit.compare_families({"with": family}, prior)["posterior"].item()
        assert logit(posterior) == pytest.approx(logit(chance) + log_bf, abs=1e-4)


def test_a_single_family_of_every_model_or_of_one():
    fit = oracle.exact(ssvs.Regression("y ~ .", oracle.simulate(0)))
    assert fit.compare_families({"all": ssvs.size()})["posterior"].item() == 1
    best = fit.top_models(1).squeeze()
    found = fit.compare_families({"best": [best["terms"]]})["posterior"].item()
    assert found == pytest.approx(best["probability"], abs=1e-5)


@pytest.fixture(scope="module")
def crowded():
    """No room for a fourth term, so noise enters only in place of a strong effect."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 10))
    X[:, 9] = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=400)
    y = X[:, :3].sum(axis=1) + rng.normal(size=400)
    regressions = {}
    for columns in (9, 10):
        model_prior = ssvs.Bernoulli(0.5, max_size=3)
        reg = ssvs.Regression.from_arrays(X[:, :columns], y, model_prior=model_prior)
        models = (np.arange(2**columns)[:, None] >> np.arange(columns) & 1).astype(bool)
        models = models[models.sum(axis=1) <= 3]
        evidence = reg.posterior.log_evidence(models)
        sides = [
            [logsumexp(evidence[own]) - np.log(own.sum()) for own in (m, ~m)] for m in models.T
        ]
        regressions[columns] = reg, np.subtract(*np.transpose(sides))
    return regressions


def test_exact_factors_are_exact_for_the_rarest_terms(crowded):
    reg, truth = crowded[9]
    fit = oracle.exact(reg)
    for table in (fit.summary(), fit.inclusion_bayes_factors()):
        np.testing.assert_allclose(table["log_bf"], truth, atol=1e-3)


def test_one_lucky_draw_is_no_estimate(crowded):
    reg, truth = crowded[10]
    for seed in range(4):
        np.testing.assert_allclose(oracle.sample(reg, seed=seed).summary()["log_bf"], truth, atol=1)
