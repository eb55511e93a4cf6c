"""Families: sets of models, described by the terms they hold and by their size."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.evidence.cells import Cell, Probe
from ssvs_pymc.priors.space import ModelSpace


class Family(ABC):
    """A set of models. Combine families with ``&``, ``|`` and ``~``."""

    @abstractmethod
    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        """(model, term) -> (model,): which models are members."""

    @abstractmethod
    def covers(self, cell: Cell) -> bool:
        """Whether a cell's models are members. The cell raises if it has to be split first."""

    def __and__(self, other: "Family | Callable") -> "Family":
        return Joined.of("&", self, other)

    def __or__(self, other: "Family | Callable") -> "Family":
        return Joined.of("|", self, other)

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> "Family":
        return Not(self)

    def __bool__(self) -> bool:
        raise TypeError("Combine families with &, | and ~, not with 'and', 'or' and 'not'.")


@dataclass(frozen=True)
class Has(Family):
    term: str

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        return gamma[:, space.terms.index(self.term)].copy()

    def covers(self, cell: Cell) -> bool:
        return cell.has(cell.space.terms.index(self.term))

    def __repr__(self) -> str:
        return f"has({self.term!r})"


@dataclass(frozen=True)
class Size(Family):
    at_least: int
    at_most: int | None

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        sizes = space.size(gamma)
        return (sizes >= self.at_least) & (self.at_most is None or sizes <= self.at_most)

    def covers(self, cell: Cell) -> bool:
        return cell.reaches(self.at_least) and (
            self.at_most is None or not cell.reaches(self.at_most + 1)
        )

    def __repr__(self) -> str:
        limits = {"at_least": self.at_least or None, "at_most": self.at_most}
        return f"size({', '.join(f'{k}={v}' for k, v in limits.items() if v is not None)})"


@dataclass(frozen=True)
class Not(Family):
    family: Family

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        return ~self.family.contains(gamma, space)

    def covers(self, cell: Cell) -> bool:
        return not self.family.covers(cell)

    def __repr__(self) -> str:
        return f"~{self.family!r}"


@dataclass(frozen=True)
class Joined(Family):
    operator: str
    parts: tuple[Family, ...]

    @classmethod
    def of(cls, operator: str, *sides: object) -> "Joined":
        parts: list[Family] = []
        for side in sides:
            if isinstance(side, Joined) and side.operator == operator:
                parts += side.parts  # kept flat, or a union of many terms would recurse too deep
            elif isinstance(side, Family):
                parts.append(side)
            elif callable(side):
                parts.append(Function(side))
            else:
                raise TypeError(f"{side!r} is no family. Use has(...), size(...) or a function.")
        return cls(operator, tuple(parts))

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        join = np.logical_and if self.operator == "&" else np.logical_or
        return join.reduce([part.contains(gamma, space) for part in self.parts])

    def covers(self, cell: Cell) -> bool:
        return (all if self.operator == "&" else any)(part.covers(cell) for part in self.parts)

    def __repr__(self) -> str:
        return f"({f' {self.operator} '.join(map(repr, self.parts))})"


class Indicators(np.ndarray):
    """One model's 0/1 array, which term names can index too."""

    terms: Terms

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[Probe.positions(self.terms, key)]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __array_finalize__(self, source: Any) -> None:
        self.__dict__.update(getattr(source, "__dict__", {}))


@dataclass(frozen=True)
class Function(Family):
    function: Callable[[Any], Any]

    def _ask(self, model: object) -> bool:
        answer = self.function(model)
        if not isinstance(answer, bool | np.bool_ | int | np.integer):
            raise TypeError(
                f"A family's function must return True or False for one model, not {answer!r}."
            )
        return bool(answer)

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        named = gamma.astype(np.int64).view(Indicators)
        members = np.empty(len(gamma), dtype=bool)
        named.terms = space.terms
        for row in range(len(gamma)):
            members[row] = self._ask(np.ndarray.__getitem__(named, row))
        return members

    def covers(self, cell: Cell) -> bool:
        return Probe(cell).answer(self._ask)


def has(term: str) -> Family:
    """The family of models that hold a term.

    Examples
    --------
    >>> has("Po1") & ~has("Po2")
    (has('Po1') & ~has('Po2'))
    """
    if not isinstance(term, str):
        raise TypeError(f"has() takes one term's name, not {term!r}. Join several with & or |.")
    return Has(term)


def size(at_least: int = 0, at_most: int | None = None) -> Family:
    """The family of models with this many terms, not counting those in `always`.

    Parameters
    ----------
    at_least, at_most : the limits, both included.
    """
    least = whole_number("at_least", at_least)
    most = None if at_most is None else whole_number("at_most", at_most)
    if most is not None and least > most:
        raise ValueError(f"at_least={least} is above at_most={most}, so no model has that size.")
    return Size(least, most)
