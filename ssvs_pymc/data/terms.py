"""Terms: the units that enter or leave a model, each made of one or more columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssvs_pymc.common.arrays import Bools, Ints
from ssvs_pymc.common.messages import unknown_name


def _spelling(name: str) -> tuple[str, ...]:
    return tuple(sorted(re.sub(r"[\s`{}]", "", name).replace('"', "'").split(":")))


@dataclass(frozen=True, eq=False)
class Terms:
    """The names and structure of a design. The intercept is no term.

    Attributes
    ----------
    names : one name a term.
    columns : one name a coefficient.
    term_of_column : (column,) the term that each column belongs to, in any order.
    parents : for each term, the nearest lower-order terms that it contains (A and B for A:B).
        A parent comes before its children.
    """

    names: tuple[str, ...]
    columns: tuple[str, ...]
    term_of_column: Ints
    parents: tuple[tuple[int, ...], ...]

    @classmethod
    def one_column_each(cls, names: Sequence[str]) -> "Terms":
        return cls(tuple(names), tuple(names), np.arange(len(names)), ((),) * len(names))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def widths(self) -> Ints:
        """The number of columns of each term."""
        return np.bincount(self.term_of_column, minlength=len(self))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, ...], list[int]]:
        positions: dict[tuple[str, ...], list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(_spelling(name), []).append(position)
        return positions

    def index(self, name: object) -> int:
        """The position of a term, whatever the spacing, backticks or order of an interaction."""
        if str(name) in self._positions:
            return self._positions[str(name)]
        matches = self._by_spelling.get(_spelling(str(name)), [])
        if len(matches) != 1:
            raise unknown_name("term", name, self.names)
        return matches[0]

    def mask(self, names: str | Iterable[str]) -> Bools:
        """The indicators of the model that holds just the named terms."""
        gamma = np.zeros(len(self), dtype=bool)
        gamma[[self.index(name) for name in ([names] if isinstance(names, str) else names)]] = True
        return gamma

    def named(self, gamma: Bools) -> tuple[str, ...]:
        return tuple(self.names[term] for term in np.flatnonzero(gamma))

    @cached_property
    def columns_by_term(self) -> list[Ints]:
        return np.split(np.argsort(self.term_of_column, kind="stable"), np.cumsum(self.widths)[:-1])

    def columns_of(self, term: int) -> Ints:
        return np.flatnonzero(self.term_of_column == term)

    def ancestors(self, term: int) -> list[int]:
        """The term's parents, their parents, and so on."""
        found = set(self.parents[term])
        for parent in self.parents[term]:
            found.update(self.ancestors(parent))
        return sorted(found)
