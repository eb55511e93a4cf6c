"""The model prior as the kernels see it, and a chain's current choice of terms."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.kernels.jit import inlined, inner

MOST_TOGETHER = 6


class Rules(NamedTuple):
    """Which models are allowed, and their prior weights. A term's columns are adjacent."""

    first_column: Ints  # (term + 1,)
    term_of_column: Ints
    log_odds: Floats  # (term,)
    free: Bools  # (term,) neither forced in nor forced out
    movable: Ints  # the terms that may be free
    blocks: Ints  # the free terms of several columns
    children: Ints  # the terms that heredity binds to parents
    parents: Ints  # (term, most parents), padded with -1
    ancestors: Ints  # (term, most ancestors), the free ones, padded with -1
    parents_needed: Ints  # (term,)
    prominent: Ints  # a few free terms with strong effects, and their ancestors
    leaf_bias: Floats  # (column,) 0 for a term of one column that is no parent, else -inf


class Selection(NamedTuple):
    gamma: NDArray[np.int8]  # (term,)
    size_weight: Floats  # log prior weight of size k at [k + 1], with -inf at both ends
    flippable: Bools  # (term,) whether flipping just this term is allowed
    proposal: Ints  # terms to toggle together
    now: Any  # size


@inlined
def below(count: int, rng: np.random.Generator) -> int:
    return int(rng.random() * count)


@inlined
def _parents_in(rules: Rules, gamma: NDArray[np.int8], term: int) -> int:
    found = 0
    for which in range(rules.parents.shape[1]):
        parent = rules.parents[term, which]
        found += parent >= 0 and gamma[parent] == 1
    return found


@inlined
def has_parents(rules: Rules, gamma: NDArray[np.int8], term: int) -> bool:
    return _parents_in(rules, gamma, term) >= rules.parents_needed[term]


@inner
def adopt(rules: Rules, s: Selection, gamma: NDArray[np.int8]) -> None:
    s.now.size = 0
    for term in range(len(gamma)):
        s.gamma[term] = gamma[term]
        s.now.size += gamma[term] * (rules.first_column[term + 1] > rules.first_column[term])


@inner
def mark_flippable(rules: Rules, s: Selection) -> None:
    for term in range(len(s.gamma)):
        s.flippable[term] = rules.free[term]
    for which in range(len(rules.children)):
        child = rules.children[which]
        spare = _parents_in(rules, s.gamma, child) - rules.parents_needed[child]
        if spare < 0:
            s.flippable[child] = False
        elif spare == 0 and s.gamma[child]:
            for nth in range(rules.parents.shape[1]):
                parent = rules.parents[child, nth]
                if parent >= 0 and s.gamma[parent]:
                    s.flippable[parent] = False


@inlined
def toggle_proposal(s: Selection, count: int) -> None:
    for which in range(count):
        term = s.proposal[which]
        s.now.size += 1 - 2 * s.gamma[term]
        s.gamma[term] = 1 - s.gamma[term]


@inner
def prior_change(rules: Rules, s: Selection, count: int) -> float:
    """The log prior odds of toggling the first `count` terms of the proposal."""
    change = -s.size_weight[s.now.size + 1]
    toggle_proposal(s, count)
    change += s.size_weight[s.now.size + 1]
    for which in range(count):
        term = s.proposal[which]
        change += (2 * s.gamma[term] - 1) * rules.log_odds[term]
    for which in range(len(rules.children)):
        child = rules.children[which]
        if s.gamma[child] and not has_parents(rules, s.gamma, child):
            change = -math.inf
            break
    toggle_proposal(s, count)
    return change


@inner
def log_prior_weight(rules: Rules, log_size: Floats, s: Selection) -> float:
    weight = log_size[s.now.size]
    for term in range(len(s.gamma)):
        weight += s.gamma[term] * rules.log_odds[term]
    return weight


@inner
def propose_together(rules: Rules, s: Selection, rng: np.random.Generator) -> int:
    """Propose terms that one flip at a time would move slowly or never, and return how many.

    A few of the prominent terms, an interaction with some of its ancestors, or an included term
    with an excluded one. Every proposal is symmetric.
    """
    plain = len(rules.children) + len(rules.blocks) == 0
    if len(rules.prominent) > 1 and rng.random() < (0.9 if plain else 0.4):
        count = 2 + below(min(len(rules.prominent), MOST_TOGETHER) - 1, rng)
        which = 0
        while which < count:
            s.proposal[which] = rules.prominent[below(len(rules.prominent), rng)]
            repeated = False
            for earlier in range(which):
                repeated |= s.proposal[earlier] == s.proposal[which]
            which += not repeated
        return count
    if len(rules.children) and rng.random() < 0.5:
        child = rules.children[below(len(rules.children), rng)]
        if not rules.free[child]:
            return 0
        s.proposal[0], count = child, 1
        for nth in range(rules.ancestors.shape[1]):
            if rules.ancestors[child, nth] >= 0 and rng.random() < 0.5:
                s.proposal[count] = rules.ancestors[child, nth]
                count += 1
        return count
    inside = 0
    for which in range(len(rules.movable)):
        inside += s.gamma[rules.movable[which]]
    outside = len(rules.movable) - inside
    if inside == 0 or outside == 0:
        return 0
    leaving, entering = below(inside, rng), below(outside, rng)
    for which in range(len(rules.movable)):
        term = rules.movable[which]
        if s.gamma[term]:
            if leaving == 0:
                s.proposal[0] = term
            leaving -= 1
        else:
            if entering == 0:
                s.proposal[1] = term
            entering -= 1
    return 2 * (rules.free[s.proposal[0]] and rules.free[s.proposal[1]])
