from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import comb, logsumexp
from scipy.stats import beta, betabinom, binom

from ssvs_pymc.data.terms import Terms
from ssvs_pymc.priors import heredity as counting
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial
from ssvs_pymc.saving.records import space_from_json, space_to_json


def plain(count):
    return Terms.one_column_each([f"x{j}" for j in range(count)])


def with_parents(parents):
    names = tuple(f"x{j}" for j in range(len(parents)))
    return Terms(names, names, np.arange(len(names)), tuple(map(tuple, parents)))


def two_way(mains, pairs=None):
    return with_parents([()] * mains + list(pairs or combinations(range(mains), 2)))


def every_model(count):
    return np.array(list(product([False, True], repeat=count)))


def test_max_size_leaves_22_models():
    space = Bernoulli(max_size=2).space(plain(6))
    probability = np.exp(space.log_prior(every_model(6)))
    assert np.count_nonzero(probability) == 22 == round(np.exp(space.log_count))
    assert probability.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("prior", "inclusion"),
    [(Bernoulli(), [0.6, 0.6, 0.2]), (BetaBinomial(), [5 / 9, 5 / 9, 1 / 3])],
)
def test_strong_heredity_leaves_five_models(prior, inclusion):
    space = prior.space(two_way(2))
    assert np.exp(space.log_count) == pytest.approx(5)
    assert space.inclusion == pytest.approx(inclusion)


@pytest.mark.parametrize("count", [200, 100_000])
@pytest.mark.parametrize("prior", [Bernoulli(expected_size=5), BetaBinomial(2, expected_size=5)])
def test_expected_size_is_the_prior_mean(prior, count):
    space = prior.space(plain(count))
    assert space.inclusion.sum() == pytest.approx(5)
    assert space.size_distribution @ np.arange(count + 1) == pytest.approx(5)


def test_a_mapping_shares_out_the_rest_of_expected_size():
    space = Bernoulli({"x0": 1, "x1": 0.5}, expected_size=2).space(plain(4))
    assert space.inclusion == pytest.approx([1, 0.5, 0.25, 0.25])
    assert Bernoulli(pd.Series({"x1": 0.1})).space(plain(2)).inclusion == pytest.approx([0.5, 0.1])


@st.composite
def problems(draw):
    parents = [()] * draw(st.integers(1, 5))
    for _ in range(draw(st.integers(0, 6))):
        among = draw(st.sampled_from([parents.count(()), len(parents)]))
        parents.append(sorted(draw(st.sets(st.integers(0, among - 1), min_size=1, max_size=3))))
    count = len(parents)
    each = lambda values: draw(st.lists(st.sampled_from(values), min_size=count, max_size=count))  # noqa: E731
    p = draw(st.sampled_from([None, [0.3] * count, each([0.2, 0.2, 0.7])]))
    forced = np.array(each([0] * 8 + [1, -1]))
    sizes = draw(st.integers(0, 4)), draw(st.integers(2, 12))
    return parents, p, draw(st.sampled_from(["strong", "weak", None])), forced, sizes


@settings(max_examples=200)
@given(problems())
def test_a_restricted_space_matches_brute_force(problem):
    parents, p, heredity, forced, (least, most) = problem
    count, models = len(parents), every_model(len(parents))
    size = models.sum(axis=1)
    if p is None:
        prior, weight = BetaBinomial(2, 3), betabinom.pmf(size, count, 2, 3) / comb(count, size)
    else:
        prior, weight = Bernoulli(p), np.where(models, p, 1 - np.array(p)).prod(axis=1)
    for child, own in enumerate(parents):
        if own and heredity:
            met = (np.all if heredity == "strong" else np.any)(models[:, own], axis=1)
            weight *= met | ~models[:, child]
    inside = models[:, forced > 0].all(axis=1) & ~models[:, forced < 0].any(axis=1)
    kept = weight * (inside & (size >= least) & (size <= most))

    whole = prior.space(with_parents(parents), heredity=heredity)
    space = whole.restrict(forced > 0, forced < 0, least, most)
    space = space_from_json(space_to_json(space))
    assert np.exp(space.log_total - whole.log_total) == pytest.approx(kept.sum() / weight.sum())
    assert space.is_empty == (not kept.any())
    if space.is_empty:
        return
    kept /= kept.sum()
    assert np.exp(space.log_prior(models)) == pytest.approx(kept)
    assert space.inclusion == pytest.approx(kept @ models)
    assert space.size_distribution == pytest.approx(np.bincount(size, kept))
    assert np.exp(space.log_count) == pytest.approx(np.count_nonzero(kept))
    assert space.log_total_error == 0

    rng = np.random.default_rng(0)
    code = 2 ** np.arange(count)[::-1]
    smallest = space.smallest(rng)
    assert kept[smallest @ code] > 0
    assert smallest.sum() == size[kept > 0].min()
    drawn = np.bincount(space.draw(rng, 4000) @ code, minlength=len(kept))
    assert not drawn[kept == 0].any()
    # Exact tails, since most counts are near 0. A run looks at some 10**5 of them.
    tails = binom.cdf(drawn, 4000, kept.clip(0, 1)), binom.sf(drawn - 1, 4000, kept.clip(0, 1))
    assert np.min(tails) > 1e-9


@pytest.mark.parametrize("heredity", ["strong", "weak"])
def test_all_pairs_of_many_main_effects_are_counted_exactly(heredity):
    space = Bernoulli().space(two_way(60), heredity=heredity)
    mains = np.arange(61)
    pairs = comb(mains, 2) if heredity == "strong" else comb(60, 2) - comb(60 - mains, 2)
    log_ways = np.log(comb(60, mains)) + pairs * np.log(2)
    assert space.log_count == pytest.approx(logsumexp(log_ways), abs=1e-9)
    share = np.exp(log_ways - logsumexp(log_ways))
    assert space.inclusion[:60] == pytest.approx(share @ mains / 60)
    assert space.inclusion[60:] == pytest.approx(share @ pairs / 2 / comb(60, 2))
    last = np.arange(len(space.terms)) == len(space.terms) - 1
    assert space.restrict(exclude=last).log_total_error == 0


def test_a_thinned_count_carries_its_error(monkeypatch):
    scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        terms = two_way(14, [pair for pair in combinations(range(14), 2) if rng.random() < 0.4])
        exact = BetaBinomial().space(terms)
        assert exact.log_total_error == 0
        with monkeypatch.context() as patch:
            patch.setattr(counting, "MOST_CHOICES", 2048)
            rough = BetaBinomial().space(terms)
            assert 0 < rough.log_total_error < 0.05
        scores.append((rough.log_total - exact.log_total) / rough.log_total_error)
        assert np.isfinite(rough.log_prior(rough.draw(rng, 50))).all()
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 2


def test_always_and_never_are_not_counted():
    terms = two_way(3, [(0, 1), (1, 2)])
    space = BetaBinomial().space(terms, always=terms.mask("x3"), never=terms.mask("x2"))
    assert terms.named(space.forced_in) == ("x0", "x1", "x3")
    assert terms.named(space.counted) == ("x0", "x1", "x4")
    assert space.inclusion == pytest.approx([1, 1, 0, 1, 0.75])


def test_priors_print_as_they_are_written():
    assert repr(Bernoulli()) == "Bernoulli(p=0.5)"
    assert repr(Bernoulli(np.full(50, 0.1), max_size=3)) == "Bernoulli(p=<50 values>, max_size=3)"
    assert repr(BetaBinomial(expected_size=5)) == "BetaBinomial(a=1, expected_size=5)"
    assert Bernoulli(np.array([0.1, 0.2])) == Bernoulli([0.1, 0.2])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Bernoulli(1.5), "between 0 and 1"),
        (lambda: Bernoulli([0.5, np.nan]), "between 0 and 1"),
        (lambda: Bernoulli("half"), "must be a number"),
        (lambda: Bernoulli(0.2, expected_size=2), "not both"),
        (lambda: Bernoulli(max_size=1.5), "whole number"),
        (lambda: Bernoulli(expected_size=3, max_size=2), "above max_size"),
        (lambda: BetaBinomial(0), "a must be a positive"),
        (lambda: BetaBinomial(1, 4, expected_size=2), "not both"),
        (lambda: BetaBinomial(expected_size=3).space(plain(3)), "out of reach"),
        (lambda: Bernoulli(expected_size=4).space(plain(3)), "out of reach"),
        (lambda: Bernoulli([0.5, 0.5]).space(plain(3)), "2 values"),
        (lambda: Bernoulli({"X1": 0.5}).space(plain(3)), "Did you mean 'x1'"),
        (lambda: Bernoulli([0, 0.5, 1]).space(two_way(2)), "'x2' must be in every model"),
        (lambda: Bernoulli({"x2": 1}, max_size=2).space(two_way(2)), "no room"),
        (lambda: Bernoulli().space(plain(2), heredity="strict"), "heredity must be"),
    ],
)
def test_impossible_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@given(st.integers(1, 60), st.floats(0.3, 5), st.floats(0.5, 50), st.floats(0.05, 0.95))
def test_a_limit_on_the_rate_cuts_the_beta_distribution_off(count, a, b, rate):
    terms = plain(count)
    found = BetaBinomial(a, b, max_rate=rate).space(terms).size_distribution
    sizes = np.arange(count + 1)
    expected = betabinom.pmf(sizes, count, a, b) * beta.cdf(rate, a + sizes, b + count - sizes)
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-8)


@pytest.mark.parametrize("count", [3, 5000, 200_000])
def test_at_a_rate_of_a_half_no_term_is_favoured_however_many_are_in(count):
    terms = plain(count)
    space = BetaBinomial(max_rate=0.5).space(terms)
    assert (np.diff(space.log_size) < 1e-7).all()
    assert space.log_total == pytest.approx(0, abs=1e-6)
    assert space.inclusion[0] == pytest.approx(0.25)


def test_a_limit_far_below_the_beta_distribution_holds_the_rate_there():
    space = BetaBinomial(500, 1, max_rate=0.1).space(plain(20))
    assert space.inclusion[0] == pytest.approx(0.1 * 500 / 501)


@pytest.mark.parametrize("options", [{"max_rate": 0}, {"max_rate": 0.5, "expected_size": 2}])
def test_a_bad_limit_on_the_rate_is_refused(options):
    with pytest.raises(ValueError, match="max_rate"):
        BetaBinomial(**options)
