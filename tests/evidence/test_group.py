"""Selection across subjects."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln
from shared_data import read, reference

from ssvs_pymc.evidence import fixed_effects, random_effects
from ssvs_pymc.evidence.group import exceedance

LME = pd.DataFrame(np.random.default_rng(0).normal(-900, 2, (9, 4)), columns=list("abcd"))


def test_the_published_example():
    known, table = reference("bmsr_log_evidence"), random_effects(read("bmsr_log_evidence"))
    for name in ("alpha", "exceedance"):
        np.testing.assert_allclose(table[name], known[name], atol=2e-6)
    risk = known["omnibus_risk"]
    np.testing.assert_allclose(table["omnibus_risk"], risk, atol=1e-5)
    protected = (1 - risk) * np.array(known["exceedance"]) + risk / 6
    np.testing.assert_allclose(table["protected_exceedance"], protected, atol=1e-5)


@given(st.floats(1, 1e5), st.floats(0.5, 2))
def test_exceedance_of_two_is_a_beta_tail(a, ratio):
    b = max(a * ratio, 1)
    assert exceedance(np.array([a, b]))[0] == pytest.approx(stats.beta.sf(0.5, a, b), abs=1e-9)


def test_exceedance_of_many_matches_simulation():
    alpha = np.r_[5, 4, np.ones(30)]
    winners = np.random.default_rng(0).dirichlet(alpha, 100_000).argmax(axis=1)
    np.testing.assert_allclose(exceedance(alpha), np.bincount(winners) / 1e5, atol=0.006)


def test_decisive_subjects_give_the_dirichlet_multinomial():
    counts = np.array([7, 2, 0])
    table = random_effects(np.where(np.eye(3).repeat(counts, axis=0), -5000.0, -np.inf))
    np.testing.assert_allclose(table["alpha"], counts + 1)
    unequal = np.exp(gammaln(3) + gammaln(counts + 1).sum() - gammaln(12))
    np.testing.assert_allclose(table["omnibus_risk"], 3.0**-9 / (3.0**-9 + unequal))


def test_one_outlier_sways_fixed_effects_only():
    lme = np.array([[0.0, -4]] * 11 + [[-300, 0]])
    assert fixed_effects(lme)["log_bf"].tolist() == [-256, 0]
    assert random_effects(lme)["exceedance"][0] > 0.99


@given(st.integers(0, 10**6))
def test_constants_by_subject_and_the_order_of_models_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    other = (LME + rng.normal(0, 1e4, (9, 1)))[rng.permutation(LME.columns)]
    pd.testing.assert_frame_equal(random_effects(other).sort_index(), random_effects(LME))


def test_a_family_gains_nothing_from_its_size():
    table = random_effects(LME[list("aaab")].to_numpy(), ["many"] * 3 + ["one"])
    assert list(table.index) == ["many", "one"]
    np.testing.assert_allclose(table, random_effects(LME[["a", "b"]]))


def test_fixed_effects_sum_over_subjects_before_averaging_a_family():
    families, total = {"d": "y", "a": "x", "b": "x", "c": "y"}, LME.sum()
    table = fixed_effects(LME, families, within=[3, 1, 1, 0])
    x = np.logaddexp(total["a"] + np.log(0.75), total["b"] + np.log(0.25))
    np.testing.assert_allclose(table["log_evidence"], [x, total["c"]])
    assert table["posterior"]["x"] == pytest.approx(1 / (1 + np.exp(total["c"] - x)))


@pytest.mark.parametrize("table", [pl.DataFrame(LME.to_dict("list")), LME.convert_dtypes()])
def test_other_tables_give_the_same(table):
    pd.testing.assert_frame_equal(random_effects(table), random_effects(LME))


@pytest.mark.parametrize("function", [fixed_effects, random_effects])
@pytest.mark.parametrize(
    ("lme", "message"),
    [
        (LME["a"], "one row a subject"),
        (LME[["a"]], "two models"),
        (LME.reset_index(names="subject"), "subject numbers in 'subject'"),
        (LME.assign(who="s"), "text or subject numbers in 'who'"),
        (LME.assign(b=LME["b"].where(LME.index != 4)), "subjects 4, in the models 'b'"),
        (LME * np.inf, "No model has any evidence"),
    ],
)
def test_bad_tables_are_refused(function, lme, message):
    with pytest.raises(ValueError, match=message):
        function(lme)
