"""Counting the models that respect heredity.

Once the parent terms are chosen, the childless terms that they allow ("leaves") are independent,
and contribute a binomial polynomial. So only the choices of parents are listed, and parents that
are interchangeable ("twins") only by how many of them are in. If the list still grows too long it
is thinned without bias, in independent replicates whose spread gives the error.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.priors.counting import choose_row, grouped, log_subsets, per_unit_weight

MOST_CHOICES = 2**17
MOST_INDICATORS = 2**25  # choices times terms
REPLICATES = 8

Parents = Mapping[int, Sequence[int]]


class Rule:
    """Which children a model allows: those with all their parents in (strong), or any (weak)."""

    def __init__(self, parents: Sequence[Sequence[int]], strong: bool) -> None:
        most = max(map(len, parents), default=1)
        # Repeating a parent changes neither "all" nor "any".
        padded = [[*own, *[own[0]] * (most - len(own))] for own in parents]
        self._parents = np.array(padded, dtype=np.int64).reshape(len(parents), most).T
        self._join = np.logical_and if strong else np.logical_or

    def allows(self, gamma: Bools) -> Bools:
        """(..., term) -> (..., child)."""
        allowed = gamma[..., self._parents[0]]
        for parents in self._parents[1:]:
            self._join(allowed, gamma[..., parents], out=allowed)
        return allowed


def connected(parents: Parents, count: int) -> list[Ints]:
    """The groups of terms that heredity ties together."""
    if not parents:
        return []
    links = np.array([(child, parent) for child, own in parents.items() for parent in own])
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(count, count))
    linked = np.unique(links)
    return grouped(linked, connected_components(graph, directed=False)[1][linked])


def _twins(candidates: Sequence[int], log_odds: Floats, leaves: Parents) -> list[list[int]]:
    """Classes of parents in which swapping any two leaves the weights as they were."""
    partners: dict[int, list[frozenset[int]]] = defaultdict(list)
    for own in leaves.values():
        for parent in own:
            partners[parent].append(frozenset(own) - {parent})

    def apart(term: int, other: int) -> Counter:
        return Counter(rest for rest in partners[term] if other not in rest)

    classes: list[list[int]] = []
    by_neighbours: dict[tuple, list[list[int]]] = defaultdict(list)
    for term in candidates:
        # Twins have the same neighbours, counting themselves if they share a child.
        neighbours = frozenset().union(*partners[term])
        keys = [(log_odds[term], neighbours), (log_odds[term], neighbours | {term})]
        for twins in by_neighbours[keys[0]] + by_neighbours[keys[1]]:
            if apart(term, twins[0]) == apart(twins[0], term):
                twins.append(term)
                break
        else:
            classes.append([term])
            for key in keys:
                by_neighbours[key].append(classes[-1])
    return classes


class Choices(NamedTuple):
    """Choices of the terms that are not leaves."""

    gamma: Bools
    log_weight: Floats
    size: Ints
    open_leaves: Ints

    def take(self, rows: Ints | Bools) -> "Choices":
        return Choices._make(field[rows] for field in self)

    @staticmethod
    def join(parts: Sequence["Choices"]) -> "Choices":
        return Choices._make(np.concatenate(fields) for fields in zip(*parts, strict=True))


class Strata:
    """Weighted rows, in groups that can each be sampled."""

    def __init__(self, keys: Ints, log_weight: Floats) -> None:
        _, self.first, self.of_row = np.unique(keys, return_index=True, return_inverse=True)
        self.log_total = np.full(len(self.first), -np.inf)
        np.logaddexp.at(self.log_total, self.of_row, log_weight)
        self.share = np.exp(log_weight - self.log_total[self.of_row])
        self._order = np.argsort(self.of_row, kind="stable")
        self._ends = np.cumsum(np.bincount(self.of_row))

    def row_at(self, stratum: Ints, quantile: Floats) -> Ints:
        found = np.searchsorted(np.cumsum(self.share[self._order]), stratum + quantile)
        return self._order[found.clip(np.r_[0, self._ends][stratum], self._ends[stratum] - 1)]


def _thin(choices: Choices, width: int, rng: np.random.Generator) -> Choices:
    """Resample to about `width` choices, keeping the weight of each size and count of leaves."""
    bins = choices.open_leaves
    while len(np.unique(keys := choices.size * (bins.max() + 1) + bins)) > width and bins.any():
        bins = bins // 2
    strata = Strata(keys, choices.log_weight)
    quota = max(width // len(strata.first), 1)
    stratum, place = np.divmod(np.arange(len(strata.first) * quota), quota)
    quantile = (place + rng.random(len(strata.first))[stratum]) / quota
    rows, copies = np.unique(strata.row_at(stratum, quantile), return_counts=True)
    log_weight = strata.log_total[strata.of_row[rows]] + np.log(copies / quota)
    return choices.take(rows)._replace(log_weight=log_weight)


class Lineage:
    """A block of terms tied by heredity. `required` terms are in, and add no size or weight."""

    def __init__(
        self,
        terms: Ints,
        parents: Parents,
        strong: bool,
        log_odds: Floats,
        required: Bools,
        most: int,
    ) -> None:
        members: list[int] = terms.tolist()
        with_children = {parent for term in members for parent in parents.get(term, ())}
        childless = [term for term in members if term not in with_children and not required[term]]
        self._leaf_odds = Counter(log_odds[childless]).most_common(1)[0][0] if childless else 0.0
        leaves = {term: parents[term] for term in childless if log_odds[term] == self._leaf_odds}
        inner = [term for term in members if term not in leaves]
        place = {term: index for index, term in enumerate(inner)}
        self.terms = np.array([*inner, *leaves])
        self._strong, self._most = strong, most
        self._log_odds, self._required = log_odds[inner], required[inner]
        self._parents = [[place[parent] for parent in parents.get(term, ())] for term in inner]
        self._leaf_parents = [[place[parent] for parent in own] for own in leaves.values()]
        self._leaf_rule = Rule(self._leaf_parents, strong)

        tied = {parent for own in self._parents for parent in own}
        roots = [term for term, own in enumerate(self._parents) if not own and term not in tied]
        self._twins = _twins(roots, self._log_odds, dict(enumerate(self._leaf_parents)))

        width = min(MOST_CHOICES, max(MOST_INDICATORS // len(terms), 2 * len(inner)))
        if (complete := self._list(width, None)) is not None:
            runs = [complete]
        else:
            rng = np.random.default_rng(0)  # the same space always has the same normaliser
            thinned = (self._list(width // (2 * REPLICATES), rng) for _ in range(REPLICATES))
            runs = [run for run in thinned if run is not None]
        self._run = np.repeat(np.arange(len(runs)), [len(run.size) for run in runs])
        self._choices = choices = Choices.join(runs)
        keys = choices.size * (len(leaves) + 1) + choices.open_leaves
        self._strata = Strata(keys, choices.log_weight - np.log(len(runs)))
        self.log_ways = np.full(min(len(terms), most) + 1, -np.inf)
        for size, row in self._rows():
            window = self.log_ways[size : size + len(row)]
            np.logaddexp(window, row, out=window)

    def _list(self, width: int, rng: np.random.Generator | None) -> Choices | None:
        """Decide the inner terms in turn. Past `width` choices, thin them or, without rng, stop."""
        rank = {term: (own, index) for own in self._twins for index, term in enumerate(own)}
        settled_by = defaultdict(list)
        for own in self._leaf_parents:
            settled_by[max(own)].append(own)
        zero = np.zeros(1, dtype=np.int64)
        choices = Choices(np.zeros((1, len(self._parents)), dtype=bool), np.zeros(1), zero, zero)
        for term, own in enumerate(self._parents):
            # Twins enter in order, and the weight counts the ways to pick that many.
            twins, index = rank.get(term, ([term], 0))
            needs = [twins[index - 1]] if index else own
            fits = choices.size + (not self._required[term]) <= self._most
            if needs:
                fits &= Rule([needs], self._strong).allows(choices.gamma)[:, 0]
            added = choices.take(fits)
            added.gamma[:, term] = True
            if self._required[term]:
                choices = added
            else:
                added.size[:] += 1
                added.log_weight[:] += self._log_odds[term]
                added.log_weight[:] += np.log((len(twins) - index) / (index + 1))
                choices = Choices.join([choices, added])
            opened = Rule(settled_by[term], self._strong).allows(choices.gamma)
            choices.open_leaves[:] += opened.sum(axis=1)
            if len(choices.size) > width:
                if rng is None:
                    return None
                choices = _thin(choices, width, rng)
        return choices

    def _rows(self) -> Iterator[tuple[int, Floats]]:
        """For each stratum of choices: its size, and its log weight by the number of leaves."""
        for row, log_total in zip(self._strata.first, self._strata.log_total, strict=True):
            size, leaves = self._choices.size[row], self._choices.open_leaves[row]
            yield size, log_total + log_subsets(leaves, self._leaf_odds, self._most - size)

    def _masses(self, size_probability: Floats) -> tuple[Floats, Floats]:
        """For each choice: its probability, and its share of the expected number of leaves."""
        scale = per_unit_weight(size_probability, self.log_ways)
        moments = np.zeros((2, len(self._strata.first)))
        for stratum, (size, row) in enumerate(self._rows()):
            joint = np.exp(row + scale[size : size + len(row)])
            moments[:, stratum] = joint.sum(), joint @ np.arange(len(row))
        mass, leaves = moments[:, self._strata.of_row] * self._strata.share
        return mass, leaves

    def inclusion(self, size_probability: Floats) -> Floats:
        mass, leaves = self._masses(size_probability)
        gamma, per_leaf = self._choices.gamma, leaves / np.maximum(self._choices.open_leaves, 1)
        listed = np.r_[
            np.einsum("c,ct->t", mass, gamma),
            np.einsum("c,ct->t", per_leaf, self._leaf_rule.allows(gamma)),
        ]
        # The list favours the first twins, so average over the terms that a swap can exchange.
        eldest = {term: twins[0] for twins in self._twins for term in twins}
        kinds: list[object] = [eldest.get(term, term) for term in range(len(self._parents))]
        kinds += [
            tuple(sorted(eldest.get(term, term) for term in own)) for own in self._leaf_parents
        ]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        orbit = np.array([numbers[kind] for kind in kinds])
        return (np.bincount(orbit, listed) / np.bincount(orbit))[orbit]

    def error(self, size_probability: Floats) -> float:
        if not self._run.any():
            return 0.0
        shares = np.bincount(self._run, self._masses(size_probability)[0], REPLICATES)
        return float(shares.std(ddof=1) * np.sqrt(REPLICATES))

    def draw(self, rng: np.random.Generator, sizes: Ints) -> Bools:
        stratum = choose_row(rng, self._rows(), sizes)
        chosen = self._choices.take(self._strata.row_at(stratum, rng.random(len(sizes))))
        for twins in self._twins:
            chosen.gamma[:, twins] = rng.permuted(chosen.gamma[:, twins], axis=1)
        allowed = self._leaf_rule.allows(chosen.gamma)
        rank = (rng.random(allowed.shape) - allowed).argsort(axis=1).argsort(axis=1)
        return np.hstack([chosen.gamma, rank < (sizes - chosen.size)[:, None]])
