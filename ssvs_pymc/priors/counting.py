"""The summed prior weight of the models of each size, from independent blocks of terms.

A block's weights by size are the coefficients of a polynomial, and independent blocks multiply.
Walking back down the product splits a size, or a distribution of sizes, between the blocks.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from ssvs_pymc.common.arrays import Bools, Floats, Ints


class TermGroup(Protocol):
    """Terms that are tied to the others only through the model's size."""

    terms: Ints
    log_ways: Floats  # (size,) log of the summed weight of the block's models

    def inclusion(self, size_probability: Floats) -> Floats:
        """Each term's inclusion probability, given the distribution of the block's size."""

    def error(self, size_probability: Floats) -> float:
        """The relative Monte Carlo error of the block's total weight."""

    def draw(self, rng: np.random.Generator, sizes: Ints) -> Bools:
        """One model of each given size, in proportion to weight."""


def log_subsets(count: int, log_odds: float, most: int) -> Floats:
    """The log coefficients of (1 + odds * x) ** count, up to x ** most."""
    size = np.arange(min(count, most) + 1)
    return gammaln(count + 1) - gammaln(size + 1) - gammaln(count - size + 1) + size * log_odds


def per_unit_weight(size_probability: Floats, log_ways: Floats) -> Floats:
    """The log probability that a unit of weight has at each size."""
    result = np.full(len(log_ways), -np.inf)
    possible = size_probability > 0
    result[possible] = np.log(size_probability[possible]) - log_ways[possible]
    return result


class Exchangeable:
    """Unconstrained terms with equal odds."""

    def __init__(self, terms: Ints, log_odds: float, most: int) -> None:
        self.terms = terms
        self.log_ways = log_subsets(len(terms), log_odds, most)

    def inclusion(self, size_probability: Floats) -> Floats:
        shares = np.arange(len(size_probability)) / max(len(self.terms), 1)
        return np.full(len(self.terms), size_probability @ shares)

    def error(self, size_probability: Floats) -> float:
        return 0.0

    def draw(self, rng: np.random.Generator, sizes: Ints) -> Bools:
        return rng.permuted(np.arange(len(self.terms)) < sizes[:, None], axis=1)


class Product:
    """Two independent blocks as one."""

    def __init__(self, one: TermGroup, other: TermGroup, most: int) -> None:
        self.short, self.long = sorted((one, other), key=lambda block: len(block.log_ways))
        self.terms = np.concatenate([self.short.terms, self.long.terms])
        self.log_ways = np.full(min(len(one.log_ways) + len(other.log_ways) - 1, most + 1), -np.inf)
        for size, row in self._rows():
            window = self.log_ways[size : size + len(row)]
            np.logaddexp(window, row, out=window)

    def _rows(self) -> Iterator[tuple[int, Floats]]:
        """For each size of the short block, the joint log weight by size of the long one."""
        for size, log_ways in enumerate(self.short.log_ways):
            yield size, log_ways + self.long.log_ways[: len(self.log_ways) - size]

    def _split(self, size_probability: Floats) -> tuple[Floats, Floats]:
        scale = per_unit_weight(size_probability, self.log_ways)
        short, long = np.zeros_like(self.short.log_ways), np.zeros_like(self.long.log_ways)
        for size, row in self._rows():
            joint = np.exp(row + scale[size : size + len(row)])
            short[size] = joint.sum()
            long[: len(row)] += joint
        return short, long

    def inclusion(self, size_probability: Floats) -> Floats:
        short, long = self._split(size_probability)
        return np.concatenate([self.short.inclusion(short), self.long.inclusion(long)])

    def error(self, size_probability: Floats) -> float:
        short, long = self._split(size_probability)
        return float(np.hypot(self.short.error(short), self.long.error(long)))

    def draw(self, rng: np.random.Generator, sizes: Ints) -> Bools:
        short = choose_row(rng, self._rows(), sizes)
        return np.hstack([self.short.draw(rng, short), self.long.draw(rng, sizes - short)])


def choose_row(rng: np.random.Generator, rows: Iterator[tuple[int, Floats]], sizes: Ints) -> Ints:
    """For each size, draw one of the rows (first size, log weights from there on) by its weight."""
    chosen, best = np.zeros(len(sizes), dtype=np.int64), np.full(len(sizes), -np.inf)
    for index, (first, row) in enumerate(rows):
        covered = np.flatnonzero((sizes >= first) & (sizes < first + len(row)))
        score = row[sizes[covered] - first] + rng.gumbel(size=len(covered))
        chosen[covered[score > best[covered]]] = index
        best[covered] = np.maximum(best[covered], score)
    return chosen


def multiply(blocks: Sequence[TermGroup], most: int) -> TermGroup:
    """All blocks as one, up to size `most`."""
    if len(blocks) <= 1:
        return blocks[0] if blocks else Exchangeable(np.arange(0), 0.0, most)
    half = len(blocks) // 2
    return Product(multiply(blocks[:half], most), multiply(blocks[half:], most), most)


def grouped(items: Ints, keys: Floats | Ints) -> list[Ints]:
    """The items that share each key, in their given order."""
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(items) else []
