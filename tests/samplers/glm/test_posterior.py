"""Inclusion probabilities, coefficients and evidences against an independent enumeration."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import shared_data
from glm_oracle import PARAMETERS, Enumeration, log_density, log_prior_of_logs, simulate
from scipy.special import betaln

import ssvs_pymc as ssvs

QUIET = {"random_seed": 1, "progressbar": False}


@pytest.mark.parametrize(
    "prior",
    [ssvs.PointMass(), ssvs.GeorgeMcCulloch(), ssvs.GeorgeMcCulloch(tau=0.1, c=8)],
    ids=repr,
)
def test_draws_and_evidences_match_enumeration(table, prior):
    data, options = table
    regression = ssvs.Regression("y ~ a + g + z", data, prior=prior, always="z", **options)
    fit, truth = regression.sample(2000, **QUIET), Enumeration(regression, 4000)
    truth.check(fit)
    truth.check_moments(fit.idata["posterior"])
    summary = fit.summary()
    assert (abs(summary["mean"] - truth.beta) < 0.1 * summary["sd"]).all()
    values, errors = regression.posterior.log_evidence_and_error(truth.gamma)
    assert errors.max() < 0.02
    assert (abs(values - truth.log_evidence) < 4 * np.hypot(errors, truth.error)).all()


@pytest.mark.parametrize("likelihood", PARAMETERS)
def test_the_harness_rejects_wrong_parameters_and_covariances(table, likelihood):
    data, options = table
    regression = ssvs.Regression("y ~ a + g + z", data, always="z", **options)
    draws, truth = regression.sample(2000, **QUIET).idata["posterior"], Enumeration(regression)
    draws = {name: draws[name].to_numpy() for name in truth.draws}
    truth.check_moments(draws)
    for name in PARAMETERS[likelihood]:
        with pytest.raises(AssertionError, match="means"):
            truth.check_moments(draws | {name: 1.15 * draws[name]})
    unrelated = np.random.default_rng(0).permuted(draws["beta"], axis=1)
    mean = draws["beta"].mean(axis=(0, 1))
    for beta in (unrelated, mean + 1.1 * (draws["beta"] - mean)):
        with pytest.raises(AssertionError, match="covariances"):
            truth.check_moments(draws | {"beta": beta})


@pytest.mark.parametrize(
    ("likelihood", "heredity", "slope"),
    [("negative_binomial", "strong", 0.85), ("probit", "weak", 1.3)],
)
def test_heredity_matches_enumeration(likelihood, heredity, slope):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(1, 1, 60), "g": np.resize(list("uvw"), 60)})
    data["y"] = simulate(likelihood, slope * data["a"] * (data["g"] == "u"), [3.0], rng)

    def log_prior(gamma):
        parents = (np.all if heredity == "strong" else np.any)(gamma[:, :2], axis=1)
        size = gamma.sum(axis=1)
        return np.where(parents | ~gamma[:, 2], betaln(1 + size, 4 - size), -np.inf)

    regression = ssvs.Regression(
        "y ~ a * g", data, likelihood=likelihood, heredity=heredity, model_prior=ssvs.BetaBinomial()
    )
    fit, truth = regression.sample(2000, **QUIET), Enumeration(regression, log_prior=log_prior)
    assert 0.1 < truth.pip[2] < 0.9
    truth.check(fit)
    truth.check_moments(fit.idata["posterior"])
    gamma = fit.idata["posterior"]["gamma"].to_numpy().reshape(-1, 3) == 1
    assert np.isfinite(log_prior(gamma)).all()


@pytest.fixture(scope="module", params=["logistic", "negative_binomial"])
def correlated(request):
    """A regression on four correlated columns with doubtful effects, and its enumeration."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 4)) + rng.normal(size=(60, 1))
    y = simulate(request.param, X[:, :2] @ [0.35, 0.2], [2.0], rng)
    priors = {"prior": ssvs.GeorgeMcCulloch(tau=0.01, c=100), "model_prior": ssvs.Bernoulli(0.5)}
    regression = ssvs.Regression.from_arrays(X, y, likelihood=request.param, **priors)
    return regression, Enumeration(regression, log_prior=lambda gamma: np.zeros(len(gamma)))


def test_models_and_families_match_enumeration(correlated):
    regression, truth = correlated
    fit = regression.sample(**QUIET)
    for terms, probability, error in fit.top_models(3)[["terms", "probability", "mcse"]].values:
        model = (truth.gamma == np.isin(regression.terms, terms)).all(axis=1).argmax()
        error = np.hypot(error, truth.probability[model] * truth.error[model])
        assert abs(probability - truth.probability[model]) < 4.5 * error < 0.05
    families = fit.compare_families({"in": ssvs.has("x1"), "out": ~ssvs.has("x1")})
    assert (families["mcse"] > 0).all()
    share = truth.pip[1]
    error = np.hypot(np.linalg.norm(families["mcse"]) * share * (1 - share), truth.pip_error[1])
    assert abs(families.loc["in", "posterior"] - share) < 4.5 * error < 0.05


def test_pm_sample_matches_enumeration(correlated):
    regression, truth = correlated
    options = {"chains": 2, "cores": 1, "compute_convergence_checks": False, "quiet": True}
    idata = pm.sample(1500, tune=200, model=regression.model, random_seed=1, **options)
    truth.check(ssvs.Fit.from_idata(idata, regression.model))
    truth.check_moments(idata["posterior"])


def test_reported_errors_match_the_spread_on_simulated_data(correlated):
    assert_errors_match_the_spread(correlated[0])


def assert_errors_match_the_spread(regression):
    options = {"chains": 2, "progressbar": False}
    fits = [regression.sample(200, random_seed=seed, **options) for seed in range(24)]
    spread = np.var([fit.pip for fit in fits], axis=0, ddof=1).sum()
    assert 0.5 < spread / np.mean([(fit.pip_mcse**2).sum() for fit in fits]) < 2


def test_heredity_on_quine_matches_enumeration():
    quine = shared_data.read("quine")
    regression = ssvs.Regression("Days ~ Eth * Age", quine, likelihood="negative_binomial")
    Enumeration(regression).check(regression.sample(**QUIET))


@pytest.fixture(scope="module")
def pima():
    data = shared_data.read("pima")
    X = data.drop(columns="type")
    priors = {"prior": ssvs.GeorgeMcCulloch(tau=0.01, c=100), "model_prior": ssvs.Bernoulli(0.5)}
    X = (X - X.mean()) / X.std()
    return ssvs.Regression.from_arrays(X, data["type"], likelihood="logistic", **priors)


def test_pima_matches_its_reference(pima):
    fit, reference = pima.sample(**QUIET), shared_data.reference("pima")["pip"]
    assert fit.pip.to_numpy() == pytest.approx(reference, abs=0.006)
    best = fit.top_models(3)
    assert best["probability"].to_numpy() == pytest.approx(best["frequency"], abs=0.03)
    families = fit.compare_families({"in": ssvs.has("age"), "out": ~ssvs.has("age")})
    assert families.loc["in", "posterior"] == pytest.approx(reference[-1], abs=0.015)
    assert (families["mcse"] > 0).all()


def test_pm_sample_gives_the_same_posterior(pima):
    idata = pm.sample(500, chains=2, cores=1, model=pima.model, random_seed=1, quiet=True)
    pip = ssvs.Fit.from_idata(idata, pima.model).pip
    assert pip.to_numpy() == pytest.approx(shared_data.reference("pima")["pip"], abs=0.008)


def test_reported_errors_match_the_spread_over_seeds(pima):
    assert_errors_match_the_spread(pima)


def test_the_pymc_model_declares_the_same_density(table, likelihood):
    data, options = table
    regression = ssvs.Regression("y ~ a + g", data, **options)
    draw = regression.sampler.chain(np.random.default_rng(0)).advance(1)
    model, rows, prior = regression.model, regression.design.rows, regression.posterior.prior
    names = PARAMETERS.get(likelihood, [])
    assert {rv.name for rv in model.free_RVs} == {"gamma", "beta", "intercept", *names}
    given = [draw[name][0] for name in names]
    point = {name: draw[name][0] for name in ("gamma", "beta", "intercept")}
    point |= {f"{name}_log__": np.log(value) for name, value in zip(names, given, strict=True)}
    declared = model.compile_logp([model[name] for name in ["y", *names]], mode="FAST_COMPILE")
    linear = rows.X @ point["beta"] + point["intercept"] + rows.offset
    expected = log_density(
        likelihood, rows.y, linear, given, rows.extra.get("trials"), rows.weights
    ).sum()
    expected += log_prior_of_logs(likelihood, given, prior.nu[0], prior.lam[0])
    assert declared(point) == pytest.approx(expected)
    assert pm.draw(model["y"], mode="FAST_COMPILE", random_seed=0).shape == (len(data),)
