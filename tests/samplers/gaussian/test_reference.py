"""Published data sets against exact answers that were computed elsewhere."""

import re

import numpy as np
import oracle
import pymc as pm
import pytest
import shared_data

import ssvs_pymc as ssvs

HALD = [
    "se_ratio=1, c=5, R=identity, nu=0",
    "se_ratio=1, c=10, R=identity, nu=0",
    "se_ratio=10, c=100, R=identity, nu=0",
    "se_ratio=10, c=500, R=identity, nu=0",
    "se_ratio=10, c=100, R=design, nu=0",
    "se_ratio=10, c=100, R=predictors, nu=0",
    "tau=0.05, c=40, R=identity, nu=4, lam=6",
]
CRIME = {
    "GeorgeMcCulloch se_ratio=10, c=100, nu=0": ssvs.GeorgeMcCulloch.semiautomatic(10, 100),
    "GPrior g=47": ssvs.GPrior(),
    "GPrior g=47, BetaBinomial(1,1)": ssvs.GPrior(47),
    "ZellnerSiow": ssvs.ZellnerSiow(),
    "HyperG a=3 (4 decimals)": ssvs.HyperG(),
    "HyperGN a=3 (4 decimals)": ssvs.HyperGN(),
}


def through_pymc(reg, draws):
    idata = pm.sample(
        draws,
        model=reg.model,
        chains=4,
        cores=1,
        random_seed=1,
        quiet=True,
        compute_convergence_checks=False,
    )
    return ssvs.Fit.from_idata(idata, reg.model)


def hald(case):
    given = {
        name: value if name == "R" else float(value)
        for name, value in re.findall(r"(\w+)=([^,]+)", case)
    }
    if "se_ratio" in given:
        prior = ssvs.GeorgeMcCulloch.semiautomatic(given["se_ratio"], given["c"], given["R"])
    else:
        prior = ssvs.GeorgeMcCulloch(**given)
    reg = ssvs.Regression(
        "y ~ .", shared_data.read("hald"), prior=prior, model_prior=ssvs.Bernoulli(0.5)
    )
    return reg, shared_data.reference("hald")["cases"][case]


def assert_matches_hald(fit, expected):
    gamma, beta = (fit.idata["posterior"][name].values for name in ("gamma", "beta"))
    z, error = oracle.worst_z(
        (gamma @ [1, 2, 4, 8])[..., None] == np.arange(16), expected["probability"]
    )
    assert z < 4.5
    assert error < 0.01
    z, error = oracle.worst_z(beta, expected["beta_mean"])
    assert z < 4.5
    assert error < 0.01
    assert (
        oracle.worst_z((beta - expected["beta_mean"]) ** 2, np.square(expected["beta_sd"]))[0] < 4.5
    )
    assert_matches_pip(fit, expected["pip"])


def assert_matches_pip(fit, expected, rounding=1e-6):
    assert fit.pip_mcse.max() < 0.01
    assert (abs(fit.pip - expected) < 4.5 * fit.pip_mcse + rounding).all()


@pytest.mark.parametrize("driver", [oracle.sample, through_pymc])
@pytest.mark.parametrize("case", HALD)
def test_both_drivers_on_hald(case, driver):
    reg, expected = hald(case)
    assert_matches_hald(driver(reg, 1500), expected)


@pytest.mark.parametrize("case", HALD[:2])
def test_the_papers_scheme_on_hald(case):
    reg, expected = hald(case)
    assert_matches_hald(oracle.sample(reg, 2000, collapsed=False), expected)


@pytest.mark.parametrize("case", HALD)
def test_exact_on_hald(case):
    reg, expected = hald(case)
    models = [tuple(f"x{j + 1}" for j in range(4) if model >> j & 1) for model in range(16)]
    log_bf = [reg.log_evidence(model) - reg.log_evidence([]) for model in models]
    np.testing.assert_allclose(log_bf, expected["log_bf"], atol=1e-4)
    fit = oracle.exact(reg, 1500)
    found = dict(fit.top_models(16)[["terms", "probability"]].values)
    np.testing.assert_allclose(
        [found[model] for model in models], expected["probability"], atol=1e-5
    )
    assert_matches_hald(fit, expected)


def test_the_published_hald_frequencies_hold_loosely():
    published = shared_data.reference("hald")["published"]
    models = [() if name == "none" else tuple(name.split("+")) for name in published["models"]]
    for case, key in zip(HALD, ["1,5", "1,10", "10,100", "10,500"], strict=False):
        found = dict(oracle.exact(hald(case)[0]).top_models(16)[["terms", "probability"]].values)
        np.testing.assert_allclose([found[model] for model in models], published[key], atol=0.08)


@pytest.mark.parametrize("case", CRIME)
def test_uscrime(case):
    model_prior = ssvs.BetaBinomial() if "Beta" in case else ssvs.Bernoulli()
    reg = ssvs.Regression(
        "y ~ .", shared_data.logged_uscrime(), prior=CRIME[case], model_prior=model_prior
    )
    expected = shared_data.reference("uscrime")["pip"][case]
    np.testing.assert_allclose(oracle.exact(reg).pip, expected, atol=1e-4)
    assert_matches_pip(oracle.sample(reg), expected, rounding=5e-5)
    if case.startswith("George"):
        assert_matches_pip(through_pymc(reg, 500), expected)


def test_uscrime_under_the_robust_prior():
    reg = ssvs.Regression("y ~ .", shared_data.read("uscrime"), prior=ssvs.Robust(), always=["Ed"])
    expected = shared_data.reference("uscrime")["robust"]
    expected = [
        dict(zip(expected["terms"], expected["pip"], strict=True)).get(t, 1) for t in reg.terms
    ]
    np.testing.assert_allclose(oracle.exact(reg).pip, expected, atol=1e-4)
    assert_matches_pip(oracle.sample(reg), expected, rounding=5e-5)


@pytest.mark.parametrize("model_prior", ["Bernoulli(0.5)", "BetaBinomial(1,1)"])
def test_sampling_ozone35(model_prior):
    chosen = ssvs.BetaBinomial() if "Beta" in model_prior else ssvs.Bernoulli()
    reg = ssvs.Regression(
        "y ~ .", shared_data.read("ozone35"), prior=ssvs.GPrior(), model_prior=chosen
    )
    assert_matches_pip(
        oracle.sample(reg), shared_data.reference("ozone35")["pip"][model_prior], 1e-5
    )


def test_the_taxi_trips():
    formula = (
        "np.log(trip_duration) ~ np.log1p(haversine_km) + vendor_id + passenger_count + min_temp_f"
        " + precipitation_in + snow_depth_in"
    )
    reg = ssvs.Regression(
        formula,
        shared_data.read("nyc_taxi_2016"),
        prior=ssvs.GPrior(),
        model_prior=ssvs.Bernoulli(),
    )
    expected = shared_data.reference("nyc_taxi_2016")["pip"]
    np.testing.assert_allclose(oracle.exact(reg).pip, expected, atol=1e-5)
    assert_matches_pip(oracle.sample(reg), expected)
