import operator
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from evidence.tabulated import Tabulated
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import binom

from ssvs_pymc.data.terms import Terms
from ssvs_pymc.evidence import ModelPosterior, has, log_family_evidence, size
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial

SMALL = Tabulated(7, parents=((), (), (), (), (0, 1), (1, 2), (2, 3)))
G = SMALL.models
FIT = SMALL.fit(BetaBinomial().space(SMALL.terms))


@pytest.mark.parametrize("shift", [0, 1e4])
def test_family_evidence_is_the_mean_evidence(shift):
    evidence = log_family_evidence(np.array([-5000, -5001, -5002]) + shift, ["a", "a", "b"])
    assert evidence["a"] - shift == pytest.approx(-5000.380, abs=5e-4)
    assert softmax(evidence.to_numpy())[0] == pytest.approx(0.8348, abs=5e-5)


def test_weights_and_labels_follow_the_models_names():
    lme = pd.Series({"m1": 0.0, "m2": np.log(5), "m3": -np.inf, "m4": 1.0})
    labels = {"m4": 1, "m3": 2, "m2": 2, "m1": 2}
    evidence = log_family_evidence(lme, labels, within=[2, 1, 1, 7])
    assert evidence.to_dict() == pytest.approx({2: np.log(7 / 4), 1: 1.0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], ["a"]), "1 values for 2 models"),
        (([1, np.nan], ["a", "b"]), "lme is missing"),
        (([1, 2], ["a", None]), "families is missing"),
        (([1, 2], ["a", "b"], [1, 0]), "no weight to any model of 'b'"),
        (([1, 2], ["a", "b"], [1, -1]), "none negative"),
        (([[1, 2]], ["a", "b"]), "one value a model"),
    ],
)
def test_bad_evidences_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        log_family_evidence(*arguments)


# Each expression comes with its members, worked out apart from the package.
expressions = st.recursive(
    st.one_of(
        st.integers(0, 6).map(lambda j: (has(f"x{j}"), G[:, j])),
        st.integers(0, 7).map(lambda k: (size(at_least=k), G.sum(axis=1) >= k)),
        st.integers(0, 7).map(lambda k: (size(at_most=k), G.sum(axis=1) <= k)),
    ),
    lambda inner: st.one_of(
        inner.map(lambda one: (~one[0], ~one[1])),
        st.builds(
            lambda join, one, other: tuple(map(join, one, other)),
            st.sampled_from([operator.and_, operator.or_]),
            inner,
            inner,
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(expressions, st.sampled_from(["strong", "weak", None]), st.sampled_from([None, "uniform"]))
def test_any_expression_matches_brute_force(expression, heredity, within):
    family, members = expression
    space = Bernoulli(np.linspace(0.2, 0.8, 7), max_size=6).space(SMALL.terms, heredity=heredity)
    prior, fit = np.exp(space.log_prior(G)), SMALL.fit(space, draws=20)
    families = {"in": family, "out": ~family}
    if not prior[members].any() or not prior[~members].any():
        with pytest.raises(ValueError, match="is empty"):
            fit.compare_families(families)
        return
    table = fit.compare_families(families, within=within)
    inside = space.uniform() if within else space
    exact = [SMALL.family_evidence(inside, mask) for mask in (members, ~members)]
    assert table["log_evidence"].tolist() == pytest.approx(exact, abs=1e-8)
    assert table.loc["in", "prior"] == pytest.approx(prior[members].sum())
    assert (table["mcse"] == 0).all()
    assert (table["kind"] == "exact").all()
    if within is None:
        assert table.loc["in", "posterior"] == pytest.approx(SMALL.posterior(space)[members].sum())


@pytest.mark.parametrize(
    "family",
    [
        lambda g: g["x1"] and not g[2],
        lambda g: g[["x1", "x2"]].tolist() == [1, 0],
        lambda g: g @ [0, 1, -1, 0, 0, 0, 0] == 1,
        lambda g: np.sum(g) >= 0 and (1 - g)[2] and g["x1"],
        has("x1") & (lambda g: list(g)[2] == 0),
        [SMALL.terms.named(g) for g in G if g[1] > g[2] and FIT.space.log_prior(g) > -np.inf] * 2,
    ],
)
def test_functions_and_lists_equal_the_expression(family):
    table = FIT.compare_families({"a": family, "b": has("x2")})
    expected = FIT.compare_families({"a": has("x1") & ~has("x2"), "b": has("x2")})
    pd.testing.assert_frame_equal(table, expected, rtol=1e-10)


@pytest.mark.parametrize(
    "compare", [operator.lt, operator.le, operator.eq, operator.ge, operator.gt]
)
def test_a_function_of_the_count_is_exact_among_many_terms(compare):
    terms = Terms.one_column_each([f"x{j}" for j in range(61)])
    space = Bernoulli().space(terms, always=terms.mask("x0"))
    fit = ModelPosterior(space, space.draw(np.random.default_rng(0), 40).reshape(4, 10, -1))
    families = {"a": lambda g: compare(g.sum(), 9), "b": lambda g: not compare(np.sum(g), 9)}
    mass = binom.pmf(np.arange(61), 60, 0.5)
    inside = compare(np.arange(61) + 1, 9)
    exact = [mass[inside].sum(), mass[~inside].sum()]
    assert fit.compare_families(families)["prior"].tolist() == pytest.approx(exact, rel=1e-9, abs=0)


def test_lists_and_sizes_leave_out_the_always_terms():
    fit = SMALL.fit(Bernoulli().space(SMALL.terms, always=SMALL.terms.mask("x0")))
    for family in ([[]], [["x0"]], size(at_most=0)):
        assert fit.compare_families({"a": family})["log_evidence"].item() == SMALL.table[1]
    assert not any("x0" in terms for terms in fit.top_models()["terms"])


@pytest.mark.parametrize("prior", [[1, 3], {"b": 0.75, "a": 0.25}])
def test_the_prior_over_families_can_be_set(prior):
    table = FIT.compare_families({"a": has("x3"), "b": ~has("x3")}, prior=prior)
    assert table["prior"].tolist() == pytest.approx([0.25, 0.75])
    expected = softmax(np.log([1, 3]) + table["log_evidence"].to_numpy())
    assert table["posterior"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("families", "keywords", "message"),
    [
        ({"a": has("x1"), "b": has("x2")}, {}, "'a' and 'b' overlap"),
        ({"a": has("x1"), "b": [["x1"]]}, {}, r"overlap: both hold the model \['x1'\]"),
        ({"a": lambda g: sum(g) > 5, "b": size(7)}, {}, "overlap"),
        ({"a": has("x4") & ~has("x0")}, {}, "'a' is empty"),
        ({"a": lambda g: sum(g) > 9}, {}, "'a' is empty"),
        ({"a": []}, {}, "'a' is empty"),
        ({"a": [["x4"]]}, {}, "rules out"),
        ({"a": size(0) | has("X1")}, {}, "Did you mean 'x1'"),
        ({"a": ["x1", "x2"]}, {}, "list of models"),
        ({"a": lambda g: g > 0}, {}, "True or False"),
        ([has("x1")], {}, "map names"),
        ({"a": has("x1")}, {"within": "flat"}, "within must be"),
        ({"a": has("x1")}, {"prior": [1, 2]}, "one weight for each"),
        ({"a": has("x1")}, {"prior": {"b": 1}}, "not the families"),
    ],
)
def test_bad_families_are_refused(families, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FIT.compare_families(families, **keywords)


def test_python_s_own_and_is_refused():
    with pytest.raises(TypeError, match="not with 'and'"):
        _ = has("x1") and has("x2")


def test_a_union_of_many_terms_has_its_exact_prior():
    terms = Terms.one_column_each([f"x{j}" for j in range(3000)])
    space = Bernoulli(0.001).space(terms)
    fit = ModelPosterior(space, space.draw(np.random.default_rng(0), 400).reshape(4, 100, -1))
    pathway = reduce(operator.or_, map(has, terms.names[:400]))
    table = fit.compare_families({"any": pathway, "none": ~pathway})
    assert table.loc["none", "prior"] == pytest.approx(0.999**400)
    assert logsumexp(table["log_evidence"], b=table["prior"]) == pytest.approx(0, abs=1e-9)
