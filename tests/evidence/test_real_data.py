"""Families through the public interface, against published or enumerated answers."""

import numpy as np
import pandas as pd
import pytest
import shared_data
from g_prior_oracle import Enumeration, budgets

import ssvs_pymc as ssvs
from ssvs_pymc import has
from ssvs_pymc.evidence import comparison, sums

POLICE = {
    "Po1 only": has("Po1") & ~has("Po2"),
    "Po2 only": ~has("Po1") & has("Po2"),
    "both": has("Po1") & has("Po2"),
    "neither": ~has("Po1") & ~has("Po2"),
}
CRIME_PRIORS = {
    "GeorgeMcCulloch se_ratio=10, c=100, nu=0": (
        ssvs.GeorgeMcCulloch.semiautomatic(10, 100),
        ssvs.Bernoulli(),
    ),
    "GPrior g=47": (ssvs.GPrior(47), ssvs.Bernoulli()),
    "GPrior g=47, BetaBinomial(1,1)": (ssvs.GPrior(47), ssvs.BetaBinomial()),
}
CASES = [*CRIME_PRIORS, "simulated", "simulated, BetaBinomial(1,1)"]
ROUNDING = 1e-4


@pytest.fixture
def never_list(monkeypatch):
    """Make the package sample families that are small enough to sum."""
    for module in (sums, comparison):
        monkeypatch.setattr(module, "listed_sum", lambda *_: None)


def simulated(shared):
    data, model_prior = budgets(47), ssvs.BetaBinomial() if shared else ssvs.Bernoulli()
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.GPrior(), model_prior=model_prior)
    truth = Enumeration(data, shared)
    first, second = truth.models["Po1"], truth.models["Po2"]
    members = first & ~second, ~first & second, first & second, ~first & ~second
    exact = pd.Series(map(truth.family_log_bf, members), list(POLICE))
    return reg, exact + reg.log_evidence([])


def crime(case):
    if case.startswith("simulated"):
        return simulated(shared="Beta" in case)
    prior, model_prior = CRIME_PRIORS[case]
    reg = ssvs.Regression(
        "y ~ .", shared_data.logged_uscrime(), prior=prior, model_prior=model_prior
    )
    exact = pd.Series(shared_data.reference("uscrime")["family_log_bf"][case])
    return reg, exact[list(POLICE)] + reg.log_evidence([])


def assert_right(table, exact):
    gap = (table["log_evidence"] - exact).abs()
    assert (gap < 0.05).all()
    assert (gap < 4 * table["mcse"] + ROUNDING).all()


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_police_spending_families(case, sampled, request):
    if sampled:
        request.getfixturevalue("never_list")
    reg, exact = crime(case)
    assert_right(reg.sample(random_seed=1, progressbar=False).compare_families(POLICE), exact)


@pytest.mark.parametrize("case", CASES)
def test_an_exact_fit_has_exact_families(case):
    reg, exact = crime(case)
    table = reg.exact(progressbar=False).compare_families(POLICE)
    assert set(table["kind"]) == {"exact"}
    assert_right(table, exact)


def taxi():
    distance = "np.log1p(haversine_km)"
    reg = ssvs.Regression(
        f"np.log(trip_duration) ~ {distance} + vendor_id + passenger_count + min_temp_f"
        " + precipitation_in + snow_depth_in",
        shared_data.read("nyc_taxi_2016"),
        prior=ssvs.GPrior(5550),
        model_prior=ssvs.Bernoulli(),
    )
    exact = pd.Series(shared_data.reference("nyc_taxi_2016")["family_log_bf"])
    return reg, distance, exact


def simulated_taxi():
    data = budgets(5000)[["x0", "x1", "x2", "x3", "x4", "x5", "y"]]
    reg = ssvs.Regression("y ~ .", data, prior=ssvs.GPrior(), model_prior=ssvs.Bernoulli())
    truth = Enumeration(data)
    members = {"with distance": truth.models["x0"], "without distance": ~truth.models["x0"]}
    return reg, "x0", pd.Series({name: truth.family_log_bf(own) for name, own in members.items()})


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("problem", [taxi, simulated_taxi])
def test_families_two_thousand_nats_apart(problem, sampled, request):
    if sampled:
        request.getfixturevalue("never_list")
    reg, distance, exact = problem()
    fit = reg.sample(random_seed=1, progressbar=False)
    families = {"with distance": has(distance), "without distance": ~has(distance)}
    assert_right(fit.compare_families(families), exact + reg.log_evidence([]))
    log_bf = exact["with distance"] - exact["without distance"]
    assert log_bf > 1500
    assert fit.summary().loc[distance, "log_bf"] == pytest.approx(log_bf, abs=0.05)
    assert fit.inclusion_bayes_factors(distance)["log_bf"].item() == pytest.approx(log_bf, abs=0.05)


@pytest.mark.filterwarnings("ignore::ssvs_pymc.SamplingWarning")
@pytest.mark.usefixtures("never_list")
@pytest.mark.parametrize(
    ("case", "seeds", "covered"), [("GPrior g=47", 100, 88), ("simulated", 40, 34)]
)
def test_intervals_over_many_seeds(case, seeds, covered, monkeypatch):
    monkeypatch.setattr(comparison, "WANTED_ERROR", 0.05)
    monkeypatch.setattr(comparison, "PROPOSAL_WORK", 0)
    reg, exact = crime(case)
    if case == "simulated":
        pip = Enumeration(budgets(47)).pip
    else:
        pip = np.array(shared_data.reference("uscrime")["pip"][case])
    families = {name: POLICE[name] for name in ("Po1 only", "neither")}
    family_scores, term_scores = [], []
    for seed in range(seeds):
        fit = reg.sample(500, chains=2, random_seed=seed, progressbar=False, cores=1)
        table = fit.compare_families(families)
        family_scores.append((table["log_evidence"] - exact[table.index]) / table["mcse"])
        term_scores.append((fit.pip - pip) / fit.pip_mcse)
    assert ((np.abs(family_scores) < 1.96).sum(axis=0) >= covered).all()
    assert np.sqrt(np.mean(np.square(family_scores), axis=0)) == pytest.approx(1, abs=0.3)
    assert (np.abs(term_scores) < 1.96).mean() == pytest.approx(0.95, abs=0.03)


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
def test_a_family_of_rank_deficient_models_has_the_evidence_of_their_spans():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 30))
    X[:, 2] = X[:, 0] + X[:, 1]
    reg = ssvs.Regression.from_arrays(X, X[:, 5] + rng.normal(size=80), prior=ssvs.GPrior())
    dependent = has("x0") & has("x1") & has("x2")
    fit = reg.sample(random_seed=0, progressbar=False)
    table = fit.compare_families({"dependent": dependent, "rest": ~dependent})
    assert table["posterior"].between(1e-6, 1 - 1e-6).all()
    # With these weights, dropping x2 from each model changes nothing but its size.
    families = {"all three": dependent, "two": has("x0") & has("x1") & ~has("x2")}
    table = fit.compare_families(families, within="uniform")
    assert abs(np.diff(table["log_evidence"])[0]) < 4.5 * np.hypot(*table["mcse"])
