import numpy as np
import pandas as pd
import pytest
from evidence.tabulated import Enumerated, Tabulated

from ssvs_pymc.evidence import ModelPosterior, comparison, has, members, size, sums
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial

SOURCE = Tabulated(14)
SPACE = BetaBinomial().space(SOURCE.terms)
G = SOURCE.models
MARGINAL = SOURCE.family_evidence(SPACE, slice(None))


@pytest.fixture(autouse=True)
def _never_list(monkeypatch):
    """The space is small enough for brute force here, so stop the package from using it too."""
    for module in (sums, comparison):
        monkeypatch.setattr(module, "listed_sum", lambda *_: None)
    monkeypatch.setattr(members, "LISTING_WORK", 0)


def scores(table, exact):
    assert (table["mcse"] > 0).all()
    return ((table["log_evidence"] - exact) / table["mcse"]).to_numpy()


def test_intervals_hold_the_truth_95_times_in_100():
    families = {"visited": has("x0") & has("x1"), "never": ~has("x0")}
    exact = [SOURCE.family_evidence(SPACE, mask) for mask in (G[:, 0] & G[:, 1], ~G[:, 0])]
    pip = SOURCE.posterior(SPACE) @ G
    common = (pip > 0.05) & (pip < 0.95)
    found, terms = [], []
    for seed in range(100):
        fit = SOURCE.fit(SPACE, seed)
        total = fit.log_marginal_likelihood
        table = fit.compare_families(families)
        found.append([*scores(table, exact), (total.value - MARGINAL) / total.mcse])
        terms.append(((fit.pip - pip) / fit.pip_mcse)[common])
    assert ((np.abs(found) < 1.96).sum(axis=0) >= 88).all()
    assert np.sqrt(np.mean(np.square(found), axis=0)) == pytest.approx(1, abs=0.25)
    assert (np.abs(terms) < 1.96).mean() == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("within", [None, "uniform"])
@pytest.mark.parametrize("heredity", ["strong", "weak", None])
def test_unvisited_families_of_several_cells(heredity, within):
    source = Tabulated(14, parents=((),) * 9 + ((0, 3), (1, 4), (3, 4), (5, 6), (9, 11)))
    space = BetaBinomial(1, 3).space(source.terms, heredity=heredity)
    families = {
        "lacking": (~has("x0") | ~has("x1") & ~has("x2")) & size(at_most=11),
        "large": size(at_least=12),
    }
    large = G.sum(axis=1) >= 12
    masks = ((~G[:, 0] | ~G[:, 1] & ~G[:, 2]) & ~large, large)
    exact = [source.family_evidence(space.uniform() if within else space, mask) for mask in masks]
    table = source.fit(space).compare_families(families, within=within)
    assert np.abs(scores(table, exact)).max() < 4
    assert table["mcse"].max() < 0.015


@pytest.mark.parametrize(
    "function",
    [lambda g: g.sum() % 2 == 0, lambda g: sum(g) > 3 and not g[0], lambda g: sum(g) >= 12],
)
def test_functions_that_must_be_sampled(function):
    space = Bernoulli(0.4).space(SOURCE.terms)
    mask = np.array([bool(function(g)) for g in G])
    table = SOURCE.fit(space).compare_families({"in": function, "out": lambda g: not function(g)})
    exact = [SOURCE.family_evidence(space, side) for side in (mask, ~mask)]
    assert np.abs(scores(table, exact)).max() < 4
    assert table["mcse"].max() < 0.06
    assert table.loc["in", "prior"] == pytest.approx(np.exp(space.log_prior(G[mask])).sum(), 0.1)


def test_top_models_are_true_probabilities():
    fit, exact = SOURCE.fit(SPACE, draws=250), SOURCE.posterior(SPACE)
    table = fit.top_models(5)
    best = np.argsort(-exact)[:5]
    assert table["terms"].tolist() == [SOURCE.terms.named(g) for g in G[best]]
    assert (np.abs(table["probability"] - exact[best]) < 4 * table["mcse"]).all()
    assert table["log_evidence"].tolist() == pytest.approx(SOURCE.table[best])
    visited = exact[fit.draws.models.dense() @ SOURCE.code].sum()
    assert visited < 0.9
    assert fit.visited_mass == pytest.approx(visited, rel=4 * fit.log_marginal_likelihood.mcse)
    assert table["renormalized"].tolist() == pytest.approx(exact[best] / visited)


def test_results_follow_from_the_seed_whatever_was_asked_before():
    families = {"a": ~has("x0")}
    one, other = SOURCE.fit(SPACE, 3), SOURCE.fit(SPACE, 3)
    other.quick_bayes_factors()
    pd.testing.assert_frame_equal(one.compare_families(families), other.compare_families(families))


def exact_log_bf():
    sides = [(G[:, j], ~G[:, j]) for j in range(14)]
    return np.array([np.subtract(*(SOURCE.family_evidence(SPACE, m) for m in s)) for s in sides])


def test_inclusion_bayes_factors_reach_e_to_the_2000():
    fit, exact = SOURCE.fit(SPACE), exact_log_bf()
    assert fit.pip[0] == 1
    assert fit.pip_mcse[0] > 0
    assert fit.quick_bayes_factors()["log_bf"].to_numpy() == pytest.approx(exact, abs=0.5)
    table = fit.inclusion_bayes_factors(["x5", "x0", "x1"])
    assert (np.abs(table["log_bf"] - exact[[5, 0, 1]]) < 4 * table["mcse"]).all()
    assert table["mcse"].between(1e-6, 0.02).all()


def test_an_enumeration_gives_exact_answers():
    fit = SOURCE.fit(SPACE, exact=Enumerated(SOURCE, SPACE))
    assert not fit.pip_mcse.any()
    assert fit.log_marginal_likelihood == pytest.approx((MARGINAL, 0))
    assert fit.quick_bayes_factors()["log_bf"].to_numpy() == pytest.approx(exact_log_bf(), abs=1e-6)
    assert set(fit.inclusion_bayes_factors()["kind"]) == {"exact"}
    top = fit.top_models(3)
    assert top["probability"].tolist() == pytest.approx(np.sort(SOURCE.posterior(SPACE))[:-4:-1])
    row = fit.compare_families({"a": ~has("x0") | size(13)}).iloc[0]
    exact = SOURCE.family_evidence(SPACE, ~G[:, 0] | (G.sum(axis=1) >= 13))
    assert (row["log_evidence"], row["mcse"]) == pytest.approx((exact, 0), abs=1e-8)


@pytest.mark.parametrize("within", [None, "uniform"])
def test_visits_alone_give_evidence_up_to_a_constant_or_a_bound(within):
    fit = SOURCE.fit(SPACE, source=None)
    families = {"a": has("x0") & has("x1"), "b": has("x0") & ~has("x1"), "never": ~has("x0")}
    table = fit.compare_families(families, within=within)
    masks = (G[:, 0] & G[:, 1], G[:, 0] & ~G[:, 1], ~G[:, 0])
    inside = SPACE.uniform() if within else SPACE
    found = scores(table, [SOURCE.family_evidence(inside, mask) - MARGINAL for mask in masks])
    assert np.abs(found[:2]).max() < 4
    assert 0 < found[2] < np.inf
    assert table["kind"].tolist() == ["estimate", "estimate", "upper bound"]
    assert np.isfinite(fit.quick_bayes_factors()["log_bf"].to_numpy()).all()
    assert fit.inclusion_bayes_factors("x0")["kind"].item() == "lower bound"
    top = fit.top_models(3)
    assert top["probability"].tolist() == pytest.approx(top["frequency"].tolist())
    assert (top["mcse"] > 0).all()


def test_chains_that_have_not_met_give_a_large_error():
    rng = np.random.default_rng(0)
    x1 = SOURCE.terms.mask("x1")
    stuck = [SOURCE.sample_models(SPACE.restrict(*s), 1000, rng)[:2] for s in [(x1,), (None, x1)]]
    total = ModelPosterior(SPACE, np.vstack(stuck), source=SOURCE, seed=0).log_marginal_likelihood
    assert total.mcse > 0.1
    assert abs(total.value - MARGINAL) < 4 * total.mcse


def test_slow_and_noisy_evidences_keep_to_a_small_budget():
    class Simulated(Tabulated):
        def log_evidence_and_error(self, gamma):
            exact = super().log_evidence_and_error(gamma)[0]
            return exact + noise[gamma @ self.code], np.full(len(gamma), 0.05)

    noise = np.random.default_rng(0).normal(0, 0.05, 2**14)
    source = Simulated(14, cost=5e6)
    table = source.fit(SPACE).compare_families({"never": ~has("x0"), "one": [["x0"]]})
    exact = [SOURCE.family_evidence(SPACE, ~G[:, 0]), SOURCE.table[1]]
    assert np.abs(scores(table, exact)).max() < 4
    assert table.loc["one", "mcse"] == pytest.approx(0.05)
    assert source.evaluated < 1000


def test_forced_terms_are_certain_and_have_no_bayes_factor():
    fit = SOURCE.fit(Bernoulli({"x3": 1, "x4": 0}).space(SOURCE.terms))
    assert fit.pip[3:5].tolist() == [1, 0]
    assert (fit.pip_mcse == 0).nonzero()[0].tolist() == [3, 4]
    assert np.isnan(fit.quick_bayes_factors()["log_bf"].to_numpy()).nonzero()[0].tolist() == [3, 4]


def test_draws_outside_the_prior_are_refused():
    fit = ModelPosterior(Bernoulli(max_size=1).space(SOURCE.terms), np.ones((1, 9, 14), np.int8))
    with pytest.raises(ValueError, match="rules out"):
        fit.top_models()
