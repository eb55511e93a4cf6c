"""Simulated tables like the published ones of test_reference.py, against enumeration."""

import numpy as np
import oracle
import pandas as pd
import pytest
from g_prior_oracle import Enumeration, budgets
from scipy.special import betaln

import ssvs_pymc as ssvs


def mixture():
    """Thirteen rows of four shares that nearly sum to 100."""
    rng = np.random.default_rng(0)
    X = 100 * rng.dirichlet([2, 8, 3, 5], 13) + rng.normal(0, 1, (13, 4))
    y = 50 + X[:, :2] @ [1.5, 0.7] + rng.normal(0, 2.5, 13)
    return pd.DataFrame(X, columns=["x0", "x1", "x2", "x3"]).assign(y=y)


@pytest.mark.parametrize(
    ("se_ratio", "c", "R"),
    [(1, 5, "identity"), (10, 500, "identity"), (10, 100, "design"), (10, 100, "predictors")],
)
def test_the_semiautomatic_prior_on_a_mixture(se_ratio, c, R):
    data = mixture()
    X, y = (data - data.mean()).drop(columns="y").to_numpy(), data["y"] - data["y"].mean()
    inverse, rss = np.linalg.inv(X.T @ X), np.linalg.lstsq(X, y)[1][0]
    root = np.sqrt(inverse.diagonal())
    named = {"design": inverse / np.outer(root, root), "predictors": np.corrcoef(X.T)}
    covariance = oracle.spike_and_slab(root * np.sqrt(rss / 8) / se_ratio, c, named.get(R))
    truth = oracle.Oracle(X, y, covariance).posterior()

    prior = ssvs.GeorgeMcCulloch.semiautomatic(se_ratio, c, R)
    reg = ssvs.Regression("y ~ .", data, prior=prior, model_prior=ssvs.Bernoulli())
    fits = [oracle.exact(reg, 1500), oracle.sample(reg, 1500)]
    if se_ratio == 1:
        fits.append(oracle.sample(reg, 2000, collapsed=False))
    for fit in fits:
        oracle.assert_draws_match(fit.idata["posterior"], truth)
        assert (abs(fit.pip - truth.pip) < 4.5 * fit.pip_mcse + 1e-5).all()
    found = dict(fits[0].top_models(16)[["terms", "probability"]].values)
    listed = [found[tuple(data.columns[:4][model])] for model in truth.models]
    np.testing.assert_allclose(listed, truth.probability, atol=1e-5)


def test_the_robust_prior_counts_the_terms_in_always():
    data = oracle.simulate(2)

    def least_g(k):
        return (1 + len(data)) / (k + 2) - 1

    def log_density(g, k):
        return np.log(0.5 * np.sqrt(least_g(k) + 1)) - 1.5 * np.log1p(g)

    nodes = oracle.g_nodes(log_density, least_g)
    slow = oracle.Oracle(data[["x0", "x1", "x2"]], data["y"], log_g_density=nodes, flat=data["x3"])
    truth = slow.posterior(lambda gamma: betaln(1 + gamma.sum(), 4 - gamma.sum()))
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.Robust(), always="x3")
    np.testing.assert_allclose(oracle.exact(reg).pip[:3], truth.pip, atol=1e-5)
    fit = oracle.sample(reg)
    assert (abs(fit.pip[:3] - truth.pip) < 4.5 * fit.pip_mcse[:3] + 1e-5).all()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("rows", [47, 5000])
def test_fifteen_correlated_columns(rows, shared):
    data = budgets(rows)
    truth = Enumeration(data, shared)
    model_prior = ssvs.BetaBinomial() if shared else ssvs.Bernoulli()
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.GPrior(), model_prior=model_prior)
    np.testing.assert_allclose(oracle.exact(reg).pip, truth.pip, atol=1e-6)
    fit = oracle.sample(reg)
    assert fit.pip_mcse.max() < 0.01
    assert (abs(fit.pip - truth.pip) < 4.5 * fit.pip_mcse + 1e-6).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [47, 5000])
def test_default_runs_are_silent(rows):
    reg = ssvs.Regression("y ~ .", budgets(rows))
    for seed in range(3):
        table = oracle.sample(reg, seed=seed).diagnose()
        assert table.index.tolist() == [*reg.terms, "(model size)", "(log posterior)"]
        assert not table["problem"].any()


def test_a_credible_set_pairs_two_columns_that_stand_in_for_each_other():
    sets = oracle.exact(ssvs.Regression("y ~ .", budgets(47))).credible_sets()
    assert {"Po1", "Po2"} in [set(terms) for terms in sets["terms"]]
