"""The PyMC model is the definition: the kernels' odds follow from its log density."""

import numpy as np
import oracle
import pymc as pm
import pytest
from scipy import sparse, stats
from scipy.special import expit, logsumexp

import ssvs_pymc as ssvs
from ssvs_pymc.kernels.collapsed import INTEGRATED

NEAR = np.array([0.5, 0.2, 0.1, -0.1])


def compiled(reg):
    model = reg.model
    logp = model.compile_logp(mode="FAST_COMPILE")
    names = ["beta_slab" if "beta_slab" in model.named_vars else "beta", "intercept"]
    point = {names[0]: np.resize(NEAR, len(model.coords["coef"])), "intercept": np.array(2.0)}

    def collapsed(gamma, log_sigma, **others):
        given = {"gamma": np.int8(gamma), "sigma_log__": np.array(log_sigma), **others}
        return oracle.log_collapsed(logp, point | given, names)

    return collapsed


def factor_regression(prior):
    data = oracle.simulate(3, 40).assign(f=np.resize(list("abc"), 40), w=np.linspace(1, 2, 40))
    return ssvs.Regression("y ~ x0 * f + x2", data, prior=prior, always="x2", weights="w")


@pytest.mark.parametrize("name", ["wide spike", "noise by size", "point mass", "factors"])
def test_the_kernels_conditionals_follow_from_the_log_density(name):
    plain = name != "factors"
    data = oracle.simulate(2)
    reg = (
        oracle.paired(name, data, model_prior=ssvs.BetaBinomial(2, 3))[0]
        if plain
        else factor_regression(None)
    )
    if name != "point mass":
        reg.posterior.spikes = INTEGRATED
    gamma = np.array([1, 0, 1, 0] if plain else [1, 1, 1, 0])
    chain = reg.sampler.chain(np.random.default_rng(0), start=gamma.astype(bool))
    chain.walk.pace.duration, chain.walk.pace.most_events = 1e-12, 1  # too brief to move
    chain.continuous.now.log_variance = 0.4
    conditionals = chain.search(1)[1][0]

    collapsed = compiled(reg)
    for term in np.flatnonzero(reg.posterior.space.free) if plain else [3]:
        out, into = (
            collapsed(np.where(np.arange(4) == term, state, gamma), 0.2) for state in (0, 1)
        )
        assert conditionals[term] == pytest.approx(expit(into - out), rel=1e-4)


@pytest.mark.parametrize(
    "name", ["general R", "improper noise", "g-prior", "factors", "factors, point mass"]
)
def test_the_log_density_integrates_to_prior_times_evidence(name):
    if name.startswith("factors"):
        reg = factor_regression(ssvs.PointMass() if "point" in name else None)
    else:
        reg = oracle.paired(name, oracle.simulate(2))[0]
    collapsed, gamma = compiled(reg), np.array([1, 1, 1, name == "factors"])
    integral = logsumexp([collapsed(gamma, at) for at in np.arange(-0.9, 1.3, 0.14)]) + np.log(0.14)
    expected = reg.log_evidence(np.array(reg.terms)[gamma == 1]) + reg.posterior.space.log_prior(
        gamma
    )
    assert integral == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["Zellner-Siow", "hyper-g", "hyper-g/n", "robust"])
def test_g_has_its_published_density(name):
    reg, slow = oracle.paired(name, oracle.simulate(2))
    logp = reg.model.compile_logp([reg.model["g"]], mode="FAST_COMPILE")
    g, log_mass = slow.log_g_density(2)
    point = reg.model.initial_point() | {"gamma": np.int8([1, 0, 0, 1])}
    for node in (55, 62, 70):
        step = 0.4 * (g[node] - g[0])
        density = logp(point | {"g_log__": np.log(g[node])}) - np.log(g[node])
        assert density == pytest.approx(log_mass[node] - np.log(step), abs=1e-6)


def test_models_outside_the_prior_have_no_density():
    model = factor_regression(None).model
    logp = model.compile_logp([model["gamma"]], mode="FAST_COMPILE")
    models = np.arange(16)[:, None] >> np.arange(4) & 1
    density = np.exp([logp(model.initial_point() | {"gamma": np.int8(own)}) for own in models])
    assert density.sum() == pytest.approx(1)
    assert np.count_nonzero(density) == 5


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize("name", ["narrow spike", "robust"])
def test_pymcs_own_tools_work_on_the_model(name):
    data = oracle.simulate(2)
    reg = oracle.paired(name, data)[0]
    idata = oracle.sample(reg, 200).idata
    pm.compute_log_likelihood(idata, model=reg.model, progressbar=False)
    draws = idata["posterior"]
    mean = (
        draws["intercept"].values[..., None]
        + draws["beta"].values @ data.drop(columns="y").values.T
    )
    expected = stats.norm.logpdf(data["y"], mean, draws["sigma"].values[..., None])
    np.testing.assert_allclose(idata["log_likelihood"]["y"], expected)

    predicted = pm.sample_posterior_predictive(
        idata, model=reg.model, progressbar=False, random_seed=1
    )
    residuals = (predicted["posterior_predictive"]["y"] - mean) / draws["sigma"]
    assert float(residuals.std()) == pytest.approx(1, abs=0.03)
    assert "gamma -> " in pm.model_to_graphviz(reg.model).source
    assert reg.model.named_vars_to_dims["gamma"] == ("term",)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_prior_draws_have_the_declared_spike_and_slab():
    reg = ssvs.Regression(
        "y ~ .", oracle.simulate(2), prior=ssvs.GeorgeMcCulloch(0.1, 10, nu=8, lam=2)
    )
    prior = pm.sample_prior_predictive(1000, model=reg.model, random_seed=1)["prior"]
    standardised = prior["beta"].values / np.where(prior["gamma"], 1.0, 0.1)
    assert stats.kstest(standardised.ravel(), "norm").pvalue > 0.001
    assert stats.kstest(16 / prior["sigma"].values.ravel() ** 2, stats.chi2(8).cdf).pvalue > 0.001


def test_sparse_predictors_declare_the_same_density():
    data = oracle.simulate(2)
    X, densities = data.drop(columns="y").to_numpy(), []
    for form in (np.asarray, sparse.csr_array):
        model = ssvs.Regression.from_arrays(form(X), data["y"]).model
        densities.append(
            model.compile_logp(mode="FAST_COMPILE")(model.initial_point() | {"beta": NEAR})
        )
    assert densities[1] == pytest.approx(densities[0])
