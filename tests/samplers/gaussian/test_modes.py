"""Posteriors whose best models no path of single flips leads to."""

import numpy as np
import oracle
import pandas as pd
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import mcse
from ssvs_pymc.kernels.collapsed import CONDITIONED, INTEGRATED
from ssvs_pymc.samplers.gaussian.collapsed import CollapsedSampler
from ssvs_pymc.samplers.wide.sampler import WideSampler

pytestmark = pytest.mark.filterwarnings("error::ssvs_pymc.SamplingWarning")


def with_a_hidden_pair(n, p, gap, size=1.0, others=0.4, seed=0):
    """Only the difference of the first two columns matters, beside six ordinary effects."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    difference, X[:, 1] = X[:, 1].copy(), X[:, 0] + gap * X[:, 1]
    return X, size * difference + others * X[:, 2:8].sum(axis=1) + rng.normal(size=n)


def assert_matches_exact(reg):
    truth = oracle.exact(reg).pip
    for seed in range(3):
        fit = oracle.sample(reg, seed=seed)
        assert (abs(fit.pip - truth) < 4.5 * fit.pip_mcse + 1e-4).all()
    return truth


@pytest.mark.parametrize("size", [0.3, 1.0])
@pytest.mark.parametrize(("p", "max_size"), [(10, 2), (60, 3)])
def test_a_pair_under_a_limit_on_the_size(p, max_size, size):
    X, y = with_a_hidden_pair(2000, p, 0.05, size)
    assert_matches_exact(
        ssvs.Regression.from_arrays(X, y, model_prior=ssvs.BetaBinomial(max_size=max_size))
    )


def test_a_family_of_small_models_finds_the_pair():
    reg = ssvs.Regression.from_arrays(
        *with_a_hidden_pair(2000, 60, 0.05), model_prior=ssvs.BetaBinomial()
    )
    small = {"small": ssvs.size(at_most=3)}
    found = oracle.sample(reg).compare_families(small).iloc[0]
    truth = oracle.exact(reg.with_priors(model_prior=ssvs.BetaBinomial(max_size=3)))
    assert abs(found["log_evidence"] - truth.log_marginal_likelihood.value) < 4.5 * found["mcse"]


def test_two_interactions_with_room_for_one():
    rng = np.random.default_rng(1)
    half = pd.DataFrame(rng.normal(size=(5000, 5)), columns=list("abcde"))
    half["y"] = half["a"] * half["b"] + half["c"] * half["d"] + rng.normal(size=5000)
    data = pd.concat([half, half.rename(columns=dict(zip("abcd", "cdab", strict=True)))])
    reg = ssvs.Regression(
        "y ~ (a + b + c + d + e)**2", data, model_prior=ssvs.Bernoulli(max_size=3)
    )
    assert assert_matches_exact(reg)["a:b"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("prior", [None, ssvs.GPrior(), ssvs.Robust()], ids=repr)
def test_a_factor_against_the_dummies_that_it_spans(prior):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"f": rng.choice(list("abcd"), 600), "x": rng.normal(size=600)})
    data = data.assign(u=1.0 * (data["f"] == "b"), v=1.0 * (data["f"] == "c"))
    data["y"] = 3 * data["u"] - 2 * data["v"] + 0.25 * (data["f"] == "d") + rng.normal(size=600)
    assert 0.01 < assert_matches_exact(ssvs.Regression("y ~ .", data, prior=prior))["f"] < 0.99


def test_a_pair_among_thousands_of_columns():
    X, y = with_a_hidden_pair(300, 3000, 0.1, size=2, others=0)
    summary = oracle.sample(ssvs.Regression.from_arrays(X, y)).summary()
    assert summary.index[summary["pip"] > 0.5].tolist() == ["x0", "x1"]
    np.testing.assert_allclose(summary["mean"][:2], [-20, 20], atol=2)


@pytest.mark.parametrize("size", [0.62, 0.75])
def test_a_doubtful_pair_in_wide_data(size):
    X, y = with_a_hidden_pair(100, 600, 0.1, size, others=0)
    priors = {"prior": ssvs.GPrior(), "model_prior": ssvs.Bernoulli(expected_size=1, max_size=2)}
    assert 0.001 < assert_matches_exact(ssvs.Regression.from_arrays(X, y, **priors))["x0"] < 0.95


def steps(rows):
    y = np.random.default_rng(0).normal(size=rows)
    y[rows // 2 : rows // 2 + 3] += 8
    return np.tril(np.ones((rows, rows - 1)), -1), y


def test_large_data_condition_on_spikes_well_above_the_noise():
    """Integrating them out would compute the Gram rows of every cycle afresh."""
    prior = ssvs.GeorgeMcCulloch(tau=0.017, c=300)
    reg = ssvs.Regression.from_arrays(*steps(700), prior=prior)
    assert reg.posterior.spike.max() > 12 * reg.posterior.reduction.noise_sd**2
    assert isinstance(reg.sampler, WideSampler)
    assert oracle.sample(reg, 250).select() == ["x349", "x352"]


def test_tuning_counts_the_gram_rows_that_it_computes():
    reg = ssvs.Regression.from_arrays(*steps(700), prior=ssvs.GeorgeMcCulloch(tau=0.1, c=10))
    reg.posterior.spikes = INTEGRATED
    reg.sampler = CollapsedSampler(reg.posterior)
    chain = reg.sampler.chain(np.random.default_rng(0))
    list(chain.settle())
    rows = []
    for _ in range(20):
        chain.run(1, 1)
        rows.append(chain.tableau.now.gram_rows)
    assert 0 < np.mean(rows) * chain.pacing.costs.gram_row < chain.cycle_cost


@pytest.mark.parametrize(("rows", "columns"), [(25, 12), (60, 12), (30, 600)])
def test_fixed_row_weights_are_exact_and_mix_under_a_wide_spike(rows, columns):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = X @ rng.normal(0, 0.3, columns) + 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=rows)
    priors = {"prior": ssvs.GeorgeMcCulloch(tau=0.3, c=15, nu=4, lam=1)}
    if columns > rows:
        priors["model_prior"] = ssvs.Bernoulli(0.01, max_size=2)
        priors["prior"] = ssvs.GeorgeMcCulloch(tau=0.05, c=100, nu=4, lam=1)
        y = X @ rng.normal(0, 0.05, columns) + 3 * X[:, 0] + rng.normal(size=rows)
    reg = ssvs.Regression.from_arrays(X, y, **priors)
    truth, reg.posterior.spikes = oracle.exact(reg, 500), CONDITIONED
    assert reg.posterior.spike.max() > 15
    fit = oracle.sample(reg)
    assert fit.pip_mcse.max() < 0.005
    assert (abs(fit.pip - truth.pip) < 4.5 * fit.pip_mcse + 1e-4).all()
    for name in ("sigma", "beta"):
        one, other = (own.idata["posterior"][name].to_numpy() for own in (fit, truth))
        gap = abs(one.mean(axis=(0, 1)) - other.mean(axis=(0, 1)))
        assert (gap < 4.5 * np.hypot(mcse(one), mcse(other))).all()
