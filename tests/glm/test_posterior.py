"""Inclusion probabilities, coefficients and evidences against an independent enumeration."""

import numpy as np
import pymc as pm
import pytest
import shared_data
from glm_oracle import PARAMETERS, Enumeration, log_density, log_prior_of_logs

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
    fit, truth = regression.sample(**QUIET), Enumeration(regression, 4000)
    truth.check(fit)
    summary = fit.summary()
    assert (abs(summary["mean"] - truth.beta) < 0.1 * summary["sd"]).all()
    values, errors = regression.posterior.log_evidence_and_error(truth.gamma)
    assert errors.max() < 0.02
    assert (abs(values - truth.log_evidence) < 4 * np.hypot(errors, truth.error)).all()


def test_heredity_matches_enumeration():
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
    fits = [pima.sample(200, chains=2, random_seed=seed, progressbar=False) for seed in range(24)]
    spread = np.var([fit.pip for fit in fits], axis=0, ddof=1).sum()
    assert 0.5 < spread / np.mean([(fit.pip_mcse**2).sum() for fit in fits]) < 2


def test_the_pymc_model_declares_the_same_density(table, likelihood):
    data, options = table
    regression = ssvs.Regression("y ~ a + g", data, **options)
    draw = regression.posterior.chain(np.random.default_rng(0)).advance(1)
    model, rows, prior = regression.model, regression.design.rows, regression.posterior.prior
    names = PARAMETERS.get(likelihood, [])
    assert {rv.name for rv in model.free_RVs} == {"gamma", "beta", "intercept", *names}
    given = [draw[name][0] for name in names]
    point = {name: draw[name][0] for name in ("gamma", "beta", "intercept")}
    point |= {f"{name}_log__": np.log(value) for name, value in zip(names, given, strict=True)}
    declared = model.compile_logp([model[name] for name in ["y", *names]], mode="FAST_COMPILE")
    linear = rows.X @ point["beta"] + point["intercept"] + rows.offset
    expected = log_density(likelihood, rows.y, linear, given, rows.trials, rows.weights).sum()
    expected += log_prior_of_logs(likelihood, given, prior.nu[0], prior.lam[0])
    assert declared(point) == pytest.approx(expected)
    assert pm.draw(model["y"], mode="FAST_COMPILE", random_seed=0).shape == (len(data),)
