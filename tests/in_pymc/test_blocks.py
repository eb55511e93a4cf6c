"""Hyperpriors, several blocks, new data and extended regressions, against enumeration."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from in_pymc.models import sample
from scipy import stats
from scipy.special import betaln, softmax

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import mcse

RNG = np.random.default_rng(3)
X = RNG.normal(1, 1, size=(30, 6)) + 0.5 * RNG.normal(size=(30, 1))
Y = X @ [0.6, 0.3, 0, 0.3, 0.2, 0] + RNG.normal(size=30)


def all_models(count):
    return np.array(list(itertools.product([0, 1], repeat=count)))


def log_evidence(X, y, variances, intercept_sd=0.0):
    covariance = (X * variances) @ X.T + intercept_sd**2 + np.eye(len(y))
    return stats.multivariate_normal.logpdf(y, cov=covariance)


def assert_near(fit, pip):
    assert fit.pip_mcse.max() < 0.01
    assert (abs(fit.pip - pip) <= 4 * fit.pip_mcse + 1e-9).all()


@pytest.fixture(scope="module")
def two_blocks():
    with pm.Model() as model:
        hyperpriors = {"inclusion": pm.Beta("share", 2, 3), "slab_scale": pm.LogNormal("scale")}
        first = ssvs.spike_slab("a", X[:, :3], prior=ssvs.PointMass(0.5), **hyperpriors)
        second = ssvs.spike_slab(
            "b",
            X[:, 3:],
            prior=ssvs.GeorgeMcCulloch(tau=0.05, c=10),
            model_prior=ssvs.Bernoulli(0.4),
            groups={"pair": [0, 2]},
        )
        pm.Potential("rivals", -1.0 * model["a_gamma"][1] * model["b_gamma"][0])
        pm.Normal("y", pm.Normal("intercept", 0, 3) + first + second, 1, observed=Y)
    models, logs = all_models(5), np.linspace(-5, 5, 41)

    def density(gamma, log_scale):
        slabs = (
            gamma[:3] * (0.5 * np.exp(log_scale)) ** 2,
            np.where(gamma[[3, 4, 3]], 0.5, 0.05) ** 2,
        )
        prior = betaln(2 + gamma[:3].sum(), 6 - gamma[:3].sum()) + gamma[3:].sum() * np.log(
            0.4 / 0.6
        )
        return (
            log_evidence(X, Y, np.concatenate(slabs), 3)
            + prior
            - gamma[1] * gamma[3]
            - log_scale**2 / 2
        )

    exact = softmax([[density(gamma, log) for log in logs] for gamma in models])
    return model, sample(model, 2000, tune=300), models, exact.sum(axis=1), exact.sum(axis=0) @ logs


def test_two_blocks_with_hyperpriors_match_quadrature(two_blocks):
    model, idata, models, exact, log_scale = two_blocks
    assert_near(ssvs.Fit.from_idata(idata, model, "a"), exact @ models[:, :3])
    assert_near(ssvs.Fit.from_idata(idata, model, "b"), exact @ models[:, 3:])
    drawn = np.log(idata["posterior"]["scale"].to_numpy())
    assert abs(drawn.mean() - log_scale) < 4 * mcse(drawn)
    drawn = idata["posterior"]["share"].to_numpy()
    assert abs(drawn.mean() - exact @ (2 + models[:, :3].sum(axis=1)) / 8) < 4 * mcse(drawn)


def test_a_block_is_read_like_any_fit(two_blocks):
    model, idata, models, exact, _ = two_blocks
    fit = ssvs.Fit.from_idata(idata, model, "a")
    for terms, probability, error in fit.top_models(3)[["terms", "probability", "mcse"]].to_numpy():
        same = (models[:, :3] == fit.space.terms.mask(terms)).all(axis=1)
        assert abs(probability - exact[same].sum()) < 4 * error
    both = ssvs.has("x1") & ssvs.has("x2")
    family = fit.compare_families({"both": both, "other": ~both}).loc["both"]
    assert family["prior"] == pytest.approx(2 * 3 / (5 * 6), abs=0.003)  # E[share**2]
    assert family["posterior"] == pytest.approx(exact @ (models[:, 1] * models[:, 2]), abs=0.03)
    assert list(fit.summary().index) == ["x0", "x1", "x2"]
    for plot in (ssvs.plot_inclusion, ssvs.plot_models, ssvs.plot_coefficients):
        assert plot(fit) is not None
    plt.close("all")
    with pytest.raises(ValueError, match=r"blocks 'a', 'b'\. Name one"):
        ssvs.Fit.from_idata(idata, model)
    with pytest.raises(ValueError, match="no spike_slab block named 'c'"):
        ssvs.Fit.from_idata(idata, model, "c")


def test_one_seed_gives_the_same_chains_under_fork_and_spawn(two_blocks):
    first, *others = (
        sample(two_blocks[0], 20, tune=20, cores=cores, mp_ctx=start)["posterior"]["a"].to_numpy()
        for cores, start in [(1, None), (2, "fork"), (2, "spawn")]
    )
    assert (first[0] != first[1]).any()
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-6)


def test_new_data_serve_for_prediction_and_for_a_new_fit():
    with pm.Model(coords={"column": list("uvw")}) as model:
        rows = pm.Data("X", X[:10, :3], dims=("row", "column"))
        effect = ssvs.spike_slab("beta", rows, model_prior=ssvs.Bernoulli(0.5))
        pm.Normal("y", effect, 1, observed=pm.Data("seen", Y[:10]), shape=effect.shape)
        step = ssvs.BinaryGibbs()
        new = X[:, 3:] * [1, 1000, 0.001]
        pm.set_data({"X": new, "seen": Y})
        idata = sample(model, 1000, tune=100, step=[step])
        pm.set_data({"X": 50 * new[:2]})
        predicted = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)

    slab = ssvs.Regression.from_arrays(new, Y, prior=ssvs.PointMass()).prior_scales["slab"]
    exact = softmax([log_evidence(new, Y, gamma * slab.to_numpy() ** 2) for gamma in all_models(3)])
    fit = ssvs.Fit.from_idata(idata, model, "beta")
    assert list(fit.pip.index) == list("uvw")
    assert_near(fit, exact @ all_models(3))
    noise = predicted["posterior_predictive"]["y"] - idata["posterior"]["beta"].to_numpy() @ (
        50 * new[:2].T
    )
    assert stats.kstest(noise.to_numpy().ravel(), "norm").pvalue > 0.001


def test_more_columns_than_rows():
    with pm.Model() as model:
        priors = {"prior": ssvs.PointMass(1.0), "model_prior": ssvs.Bernoulli(0.5)}
        pm.Normal("y", ssvs.spike_slab("beta", X[:3], **priors), 1, observed=3 * Y[:3])
    exact = softmax([log_evidence(X[:3], 3 * Y[:3], gamma) for gamma in all_models(6)])
    assert_near(ssvs.Fit.from_idata(sample(model, 500, tune=0), model), exact @ all_models(6))


@pytest.mark.parametrize("prior", [ssvs.GPrior(), ssvs.HyperG()], ids=repr)
def test_an_extended_regression_mixes_on_uncentred_columns(prior):
    data = pd.DataFrame(X[:, :3] + 100, columns=list("abc")).assign(y=Y)
    reg = ssvs.Regression("y ~ .", data, prior=prior)
    with reg.model as model:
        pm.Normal("earlier study", model["beta"][1], 0.3, observed=0.5)
    step = [ssvs.BinaryGibbs(model=model), pm.Metropolis(model.continuous_value_vars, model=model)]
    idata = sample(model, 1500, tune=100, step=step)

    plain = reg.exact(50_000, random_seed=1, progressbar=False).idata["posterior"]
    weights = stats.norm.pdf(0.5, plain["beta"][..., 1], 0.3)
    for name in ("gamma", "beta", "sigma"):
        drawn = idata["posterior"][name].to_numpy()
        expected = np.tensordot(weights, plain[name], 2) / weights.sum()
        assert np.all(mcse(drawn) < 0.02)
        assert np.all(abs(drawn.mean(axis=(0, 1)) - expected) < 4 * np.hypot(mcse(drawn), 0.002))


@pytest.mark.parametrize("prior", [ssvs.GeorgeMcCulloch(), ssvs.GPrior()], ids=repr)
def test_an_extended_regression_is_sampled_as_extended(prior):
    data = pd.DataFrame(X[:, :3], columns=list("abc")).assign(y=Y)
    reg = ssvs.Regression(
        "y ~ a * b + c", data, prior=prior, model_prior=ssvs.BetaBinomial(), always="c"
    )
    a, b = reg.terms.index("a"), reg.terms.index("b")
    with reg.model as model:
        pm.Potential("together", -2.0 * model["gamma"][a] * model["gamma"][b])
    fit = ssvs.Fit.from_idata(sample(model, 2000, tune=300), model)

    plain = reg.exact(progressbar=False).top_models(5)
    models = np.array([reg.design.terms.mask([*terms, "c"]) for terms in plain["terms"]])
    exact = softmax(np.log(plain["probability"]) - 2 * models[:, a] * models[:, b])
    assert abs(exact - plain["probability"]).max() > 0.2
    assert (abs(fit.pip - exact @ models) <= 4 * fit.pip_mcse + 1e-9).all()
    assert fit.pip_mcse.max() < 0.02
    assert fit.top_models(1)["probability"].iloc[0] == pytest.approx(exact.max(), abs=0.06)
