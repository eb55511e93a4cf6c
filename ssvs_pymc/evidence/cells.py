"""Cutting a family into disjoint cells: some terms in, some out, and a range of sizes.

A cell is a restricted model space, so its prior mass is known and a chain can run inside it.
A family is asked about a cell, and the cell splits whenever the question has no single answer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Any

import numpy as np

from ssvs_pymc.data.terms import Terms
from ssvs_pymc.priors.space import ModelSpace

MOST_SPLITS = 2048


class Split(BaseException):
    """Carries a cell's two halves out through the question, past any `except Exception` in it."""


class Opaque(Exception):
    """The family cannot be cut into a modest number of cells."""


@dataclass(frozen=True)
class Cell:
    space: ModelSpace
    decided: Mapping[int, bool]
    at_least: int
    at_most: int

    @classmethod
    def whole(cls, space: ModelSpace) -> "Cell":
        return cls(space, {}, 0, len(space.log_size) - 1)

    def has(self, term: int) -> bool:
        if term in self.decided:
            return self.decided[term]
        if not self.space.free[term]:
            return bool(self.space.forced_in[term])
        raise Split(*(replace(self, decided={**self.decided, term: on}) for on in (False, True)))

    def reaches(self, size: int) -> bool:
        if self.at_least < size <= self.at_most:
            raise Split(replace(self, at_most=size - 1), replace(self, at_least=size))
        return size <= self.at_least

    def within(self, space: ModelSpace) -> ModelSpace:
        """The cell's models, at the weights of `space`."""
        masks = np.zeros((2, len(space.terms)), dtype=bool)
        masks[np.array(list(self.decided.values()), dtype=int), list(self.decided)] = True
        return space.restrict(masks[1], masks[0], self.at_least, self.at_most)


def cut(cell: Cell, covers: Callable[[Cell], bool]) -> list[Cell]:
    """The non-empty parts of a cell that a family covers."""
    covered, waiting, splits = [], [cell], 0
    while waiting:
        part = waiting.pop()
        try:
            if covers(part):
                covered.append(part)
        except Split as halves:
            waiting += halves.args
            if (splits := splits + 1) > MOST_SPLITS:
                raise Opaque from None
    return [part for part in covered if not part.within(cell.space).is_empty]


class StandIn:
    """Refuses the questions that any object would answer, and wrongly."""

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise Opaque

    __array__ = __iter__ = __bool__ = __eq__ = __ne__ = __repr__ = _refuse


class Count(StandIn):
    """Stands in for gamma.sum() in comparisons."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def __ge__(self, other: float) -> bool:
        return self._cell.reaches(ceil(other) - int(self._cell.space.always.sum()))

    def __gt__(self, other: float) -> bool:
        return self >= floor(other) + 1

    def __le__(self, other: float) -> bool:
        return not self > other

    def __lt__(self, other: float) -> bool:
        return not self >= other

    def __eq__(self, other: Any) -> bool:
        return self >= other and self <= other


class Probe(StandIn):
    """Stands in for gamma, to find the cells of a function that looks terms up or counts them."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    @staticmethod
    def positions(terms: Terms, key: Any) -> Any:
        """An index into gamma, with any names replaced by positions."""
        if isinstance(key, list):
            return [Probe.positions(terms, part) for part in key]
        return terms.index(key) if isinstance(key, str) else key

    def answer(self, function: Callable[[Any], bool]) -> bool:
        try:
            return function(self)
        except Exception as error:  # it needs a real array, and meets any real fault with one
            raise Opaque from error

    def __getitem__(self, key: Any) -> Any:
        terms = self._cell.space.terms
        asked = np.arange(len(terms))[self.positions(terms, key)]
        values = [self._cell.has(term) for term in asked.ravel().tolist()]
        return np.array(values, dtype=np.int64).reshape(asked.shape)[()]

    def sum(self, axis: None = None, out: None = None) -> Count:
        return Count(self._cell)
