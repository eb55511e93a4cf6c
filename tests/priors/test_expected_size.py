"""`expected_size` is the prior mean size of the models that are allowed."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaln, comb, gammaln, logit, softmax

import ssvs_pymc as ssvs
from ssvs_pymc import Bernoulli, BetaBinomial
from ssvs_pymc.data.terms import Terms


def with_parents(parents):
    names = tuple(f"x{j}" for j in range(len(parents)))
    return Terms(names, names, np.arange(len(names)), tuple(map(tuple, parents)))


def plain(count):
    return with_parents([()] * count)


def two_way(mains):
    return with_parents([()] * mains + list(combinations(range(mains), 2)))


@st.composite
def problems(draw):
    parents = [()] * draw(st.integers(1, 5))
    for _ in range(draw(st.integers(0, 5))):
        parents.append(draw(st.sets(st.integers(0, len(parents) - 1), min_size=1, max_size=3)))
    term = st.integers(0, len(parents) - 1)
    return {
        "parents": [sorted(own) for own in parents],
        "heredity": draw(st.sampled_from(["strong", "weak", None])),
        "always": sorted(draw(st.sets(term, max_size=1))),
        "max_size": draw(st.none() | st.integers(1, 8)),
        "by_term": draw(st.dictionaries(term, st.sampled_from([0, 0.1, 0.8, 1]), max_size=3)),
        "a": draw(st.sampled_from([None, None, 0.5, 1, 3])),
        "share": draw(st.floats(0.01, 0.99)),
    }


def allowed_models(parents, heredity, always, max_size):
    models = np.array(list(product([False, True], repeat=len(parents))))
    size = np.delete(models, always, axis=1).sum(axis=1)
    allowed = models[:, always].all(axis=1) & (size <= (max_size or len(parents)))
    for child, own in enumerate(parents):
        if own and heredity:
            met = (np.all if heredity == "strong" else np.any)(models[:, own], axis=1)
            allowed &= met | ~models[:, child]
    return models[allowed], size[allowed]


def check_against_brute_force(parents, heredity, always, max_size, by_term, a, share):
    """The mean is as asked, and the prior is still of its family, with one parameter changed."""
    terms, count = with_parents(parents), len(parents) - len(always)
    models, size = allowed_models(parents, heredity, always, max_size)
    by_term = {} if a else {term: p for term, p in by_term.items() if term not in always}
    weight = np.ones(len(models))
    for term, p in by_term.items():
        weight *= np.where(models[:, term], p, 1 - p)
    models, size, weight = models[weight > 0], size[weight > 0], weight[weight > 0]
    unset = np.delete(models, [*always, *by_term], axis=1).sum(axis=1)

    def lay_out(wanted):
        sizes = {"expected_size": wanted, "max_size": max_size}
        named = {f"x{term}": p for term, p in by_term.items()}
        prior = BetaBinomial(a, **sizes) if a else Bernoulli(named, **sizes)
        return prior.space(terms, np.isin(range(len(parents)), always), heredity=heredity)

    if not len(models):
        with pytest.raises(ValueError, match=r"no room|also in none"):
            lay_out(1)
        return
    with pytest.raises(ValueError, match=r"out of reach|nothing to set|above max_size"):
        lay_out(size.max() + 0.5)
    limits = [np.average(size, weights=weight * (unset == end(unset))) for end in (min, max)]
    if np.ptp(limits) < 1e-6:
        return
    wanted = limits[0] + share * (limits[1] - limits[0])
    log_prior = lay_out(wanted).log_prior(models)
    assert np.exp(log_prior).sum() == pytest.approx(1)
    assert np.exp(log_prior) @ size == pytest.approx(wanted, rel=1e-8)

    if a:  # the weights of the two largest sizes give b
        top = size.max()
        step = log_prior[size == top][0] - log_prior[size == top - 1][0]
        b = (a + top - 1) / np.exp(step) - (count - top)
        family = gammaln(a + size) + gammaln(b + count - size)
    else:
        family = np.log(weight)
        family += unset * np.polyfit(unset, log_prior - family, 1)[0]
    assert np.exp(log_prior) == pytest.approx(softmax(family))


@settings(max_examples=400)
@given(problems())
def test_the_mean_size_matches_brute_force(problem):
    check_against_brute_force(**problem)


@pytest.mark.parametrize("max_size", [None, 6])
@pytest.mark.parametrize("heredity", ["strong", "weak"])
@pytest.mark.parametrize("kind", [Bernoulli, BetaBinomial])
def test_a_regression_on_all_pairs_expects_the_size_given(kind, heredity, max_size):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 11)), columns=list("abcdefghijy"))
    prior = kind(expected_size=5, max_size=max_size)
    space = ssvs.Regression("y ~ .**2", data, model_prior=prior, heredity=heredity).posterior.space
    mains, pairs = np.mgrid[:11, :46].reshape(2, -1)
    offered = comb(mains, 2) if heredity == "strong" else 45 - comb(10 - mains, 2)
    ways = comb(10, mains) * comb(offered, pairs)
    mains, size, ways = mains[ways > 0], (mains + pairs)[ways > 0], ways[ways > 0]
    odds = space.log_odds[0] * size + space.log_size[size]
    assert softmax(np.log(ways) + odds) @ size == pytest.approx(5)


@pytest.mark.parametrize(
    "prior",
    [
        Bernoulli(expected_size=5, max_size=7),
        Bernoulli({"x0": 0.9, "x1": 1}, expected_size=5, max_size=7),
        BetaBinomial(expected_size=5, max_size=7),
        BetaBinomial(expected_size=5, max_size=50),
    ],
    ids=repr,
)
def test_the_mean_size_among_very_many_terms(prior):
    for terms in (plain(100_000), two_way(120)):
        assert prior.space(terms).inclusion.sum() == pytest.approx(5)


def test_favouring_a_term_that_crowds_out_others_can_lower_the_mean():
    terms = with_parents([(), (), (0, 1), ()])
    space = Bernoulli({"x0": 0.1, "x1": 0.1, "x2": 0.9999}, 2, max_size=3).space(terms)
    assert space.inclusion.sum() == pytest.approx(2)


@pytest.mark.parametrize("max_size", [None, 7])
def test_unrestricted_models_take_the_closed_forms_to_the_last_bit(max_size):
    terms, size = plain(7), np.arange(8)
    space = Bernoulli({"x0": 1, "x1": 0.3}, 3, max_size).space(terms)
    assert space.log_odds.tolist() == [0, logit(0.3), *[logit((3 - 1.3) / 5)] * 5]
    space, b = BetaBinomial(2, 1, 3, max_size).space(terms), 2 * (7 / 3 - 1)
    assert space.log_size.tolist() == (betaln(2 + size, b + (7 - size)) - betaln(2, b)).tolist()


@pytest.mark.parametrize("terms", [plain(3), two_way(2)])
def test_expecting_every_term_forces_them_in(terms):
    assert Bernoulli(expected_size=3).space(terms).forced_in.all()


@pytest.mark.parametrize(
    ("prior", "always", "message"),
    [
        (Bernoulli(expected_size=3, max_size=3), [], "between 0 and 3"),
        (BetaBinomial(expected_size=3, max_size=3), [], "between 0 and 3"),
        (BetaBinomial(expected_size=6), [], "between 0 and 6"),
        (Bernoulli(expected_size=1.5), ["x3"], "between 2 and 5"),
        (BetaBinomial(expected_size=2), ["x3"], "between 2 and 5"),
        (Bernoulli({"x0": 0}, expected_size=4), [], "between 0 and 3"),
        (BetaBinomial(expected_size=1, max_size=2), ["x3"], "fix the mean size at 2"),
    ],
)
def test_a_size_out_of_reach_is_refused_with_the_range(prior, always, message):
    terms = two_way(3)
    with pytest.raises(ValueError, match=message):
        prior.space(terms, always=terms.mask(always))
