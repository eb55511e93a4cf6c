"""Terms as blocks of columns: products of their variables' columns, less the aliased ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.common.limits import require_memory
from ssvs_pymc.common.messages import DataWarning, listed, located, warn
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.design.aliasing import unaliased, warn_of_dropped
from ssvs_pymc.design.formula.syntax import Atom, Term
from ssvs_pymc.design.formula.variable import Variable

MAX_TERM_COLUMNS = 5_000

type Coded = Sequence[np.ndarray]  # one entry a variable


@dataclass(eq=False)
class Block:
    """The columns of one term.

    Attributes
    ----------
    parts : the positions of its variables.
    every_level : for each part, whether a factor gets a column a level rather than contrasts.
    picks : for each column, the column taken from each part. Empty for a term that adds
        nothing to its ancestors, which gets one column of zeros.
    start : its first column in X.
    cells : the combinations of levels that were fitted, if the term lost columns.
    """

    name: str
    parts: list[int]
    every_level: list[bool]
    picks: list[tuple[int, ...]]
    start: int = 0
    cells: list[int] | None = None

    @property
    def width(self) -> int:
        return max(len(self.picks), 1)

    def write(self, X: Floats, variables: Sequence[Variable], coded: Coded) -> None:
        for place, pick in enumerate(self.picks, self.start):
            first, *others = (
                variables[part].column(coded[part], position, every)
                for part, position, every in zip(self.parts, pick, self.every_level, strict=True)
            )
            X[:, place] = first
            for other in others:
                X[:, place] *= other

    def cell_of_row(self, variables: Sequence[Variable], coded: Coded) -> Ints | None:
        sizes = {part: len(variables[part].levels or ()) for part in self.parts}
        factors = {part: size for part, size in sizes.items() if size}
        if len(factors) < 2:
            return None
        return np.ravel_multi_index([coded[part] for part in factors], tuple(factors.values()))

    def check_cells(self, variables: Sequence[Variable], coded: Coded, index: pd.Index) -> None:
        if self.cells is None:
            return
        unseen = ~np.isin(np.asarray(self.cell_of_row(variables, coded)), self.cells)
        if unseen.any():
            warn(
                f"No fitted row has the combination of {self.name!r} in {located(unseen, index)}. "
                "The data say nothing of that interaction, so the prediction there extrapolates.",
                DataWarning,
            )


def fill(
    plain: Floats,
    places: Sequence[int],
    blocks: Sequence[Block],
    variables: Sequence[Variable],
    coded: Coded,
) -> Floats:
    """X, from the plain columns and the blocks."""
    if not blocks:
        return plain
    X = np.zeros((len(plain), len(places) + sum(block.width for block in blocks)), order="F")
    X[:, places] = plain
    for block in blocks:
        block.write(X, variables, coded)
    return X


class ColumnLayout:
    """Where each term's columns stand in X, for variables fitted on `count` rows.

    Attributes
    ----------
    terms : with the columns that are left.
    places : of the plain columns, which are the terms that have no block.
    blocks : by the position of their term.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        is_plain: Sequence[bool],
        fitted: Mapping[Atom, tuple[Variable, np.ndarray]],
        count: int,
    ) -> None:
        self.variables = [variable for variable, _ in fitted.values()]
        self._coded = [coded for _, coded in fitted.values()]
        self.blocks: dict[int, Block] = {}
        names = [term[0].text for term in terms]
        if not fitted:
            self.terms, self.places = Terms.one_column_each(names), list(range(len(terms)))
            return
        positions = {frozenset(term): position for position, term in enumerate(terms)}
        parts = {atom: part for part, atom in enumerate(fitted)}
        labels, built = [[name] for name in names], 0
        for position, term in enumerate(terms):
            if is_plain[position]:
                continue
            # Contrasts suffice where the term without this factor is in the model.
            every = [len(term) > 1 and frozenset(term) - {atom} not in positions for atom in term]
            block, labels[position] = _block([parts[a] for a in term], every, self.variables)
            self.blocks[position], names[position] = block, block.name
            built += 8 * count * block.width
            remedy = "Use fewer of them, or give a sparse matrix to from_arrays."
            require_memory(built, "Factors, bases and interactions", remedy)
        if twice := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(f"Two terms would both be named {listed(twice)}. Rename the column.")
        self._arrange(tuple(names), labels, tuple(_parents(term, positions) for term in terms))

    def _arrange(
        self, names: tuple[str, ...], labels: list[list[str]], parents: tuple[tuple[int, ...], ...]
    ) -> None:
        widths = list(map(len, labels))
        starts = np.cumsum([0, *widths[:-1]]).tolist()
        for position, block in self.blocks.items():
            block.start = starts[position]
        self.places = [start for at, start in enumerate(starts) if at not in self.blocks]
        columns = tuple(column for own in labels for column in own)
        self.terms = Terms(names, columns, np.repeat(np.arange(len(names)), widths), parents)

    def matrix(self, plain: Floats) -> Floats:
        """X for the rows that the variables were fitted on."""
        return fill(plain, self.places, list(self.blocks.values()), self.variables, self._coded)

    def drop_aliased(self, X: Floats) -> Ints | None:
        """Take out the columns that are aliased in X.

        Returns where each new column stood in X, with -1 for one of zeros; None if all stay.
        """
        terms = self.terms
        suspects = [at for at, own in self.blocks.items() if self._may_alias(own)]
        if not suspects or (keep := unaliased(X, terms, suspects)).all():
            return None
        labels = [[terms.columns[column] for column in own] for own in terms.columns_by_term]
        sources, remarkable = list(terms.columns_by_term), ~keep
        for position in np.unique(terms.term_of_column[~keep]).tolist():
            block, own = self.blocks[position], sources[position]
            # Columns that sum to one lose a column as any factor does, which needs no remark.
            if keep[own[:-1]].all() and np.allclose(X[:99, own].sum(axis=1), 1):
                remarkable[own] = False
            kept = np.flatnonzero(keep[own])
            block.picks = [block.picks[i] for i in kept]
            labels[position] = [labels[position][i] for i in kept] or labels[position][:1]
            sources[position] = own[kept] if len(kept) else np.array([-1])
            if (cells := block.cell_of_row(self.variables, self._coded)) is not None:
                block.cells = np.unique(cells).tolist()
        warn_of_dropped(terms, remarkable)
        self._arrange(terms.names, labels, terms.parents)
        return np.concatenate(sources)

    def _may_alias(self, block: Block) -> bool:
        first = self.variables[block.parts[0]]
        dummies = first.levels is not None and first.contrasts is None
        return len(block.parts) > 1 or not (block.width == 1 or dummies)


def _block(
    parts: list[int], every_level: list[bool], variables: Sequence[Variable]
) -> tuple[Block, list[str]]:
    """A term's block with all its columns, and their names."""
    name = ":".join(variables[part].expression.name for part in parts)
    labels = [variables[p].column_names(every) for p, every in zip(parts, every_level, strict=True)]
    if (width := prod(map(len, labels))) > MAX_TERM_COLUMNS:
        raise ValueError(
            f"The term {name!r} would have {width:,} columns, over the limit of "
            f"{MAX_TERM_COLUMNS:,}. Merge levels or leave it out."
        )
    picks = list(product(*(range(len(names)) for names in labels)))
    return Block(name, parts, every_level, picks), list(map(":".join, product(*labels)))


def _parents(term: Term, positions: Mapping[frozenset[Atom], int]) -> tuple[int, ...]:
    """The largest terms of the formula that this one contains."""
    found: list[frozenset[Atom]] = []
    for size in range(len(term) - 1, 0, -1):
        for subset in map(frozenset, combinations(term, size)):
            if subset in positions and not any(subset < parent for parent in found):
                found.append(subset)
    return tuple(sorted(positions[parent] for parent in found))
