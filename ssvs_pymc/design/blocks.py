"""Terms as blocks of columns: products of their variables' columns, less the aliased ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from ssvs_pymc.arrays import Floats, Ints
from ssvs_pymc.design.aliasing import independent, warn_of_dropped
from ssvs_pymc.design.rows import located
from ssvs_pymc.design.syntax import Atom, Term
from ssvs_pymc.design.variable import Variable
from ssvs_pymc.messages import DataWarning, listed, warn
from ssvs_pymc.terms import Terms

MAX_TERM_COLUMNS = 5_000
MAX_BUILT_BYTES = 8 * 10**9

type Data = Sequence[np.ndarray]  # one entry a variable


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

    def write(self, X: Floats, variables: Sequence[Variable], data: Data) -> None:
        for place, pick in enumerate(self.picks, self.start):
            first, *others = (
                variables[part].column(data[part], position, every)
                for part, position, every in zip(self.parts, pick, self.every_level, strict=True)
            )
            X[:, place] = first
            for other in others:
                X[:, place] *= other

    def cell_of_row(self, variables: Sequence[Variable], data: Data) -> Ints | None:
        sizes = {part: len(variables[part].levels or ()) for part in self.parts}
        factors = {part: size for part, size in sizes.items() if size}
        if len(factors) < 2:
            return None
        return np.ravel_multi_index([data[part] for part in factors], tuple(factors.values()))

    def check_cells(self, variables: Sequence[Variable], data: Data, index: pd.Index) -> None:
        if self.cells is None:
            return
        unseen = ~np.isin(np.asarray(self.cell_of_row(variables, data)), self.cells)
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
    data: Data,
) -> Floats:
    """X, from the plain columns and the blocks."""
    if not blocks:
        return plain
    X = np.zeros((len(plain), len(places) + sum(block.width for block in blocks)), order="F")
    X[:, places] = plain
    for block in blocks:
        block.write(X, variables, data)
    return X


def expand(
    terms: Sequence[Term],
    is_plain: Sequence[bool],
    plain: Floats,
    fitted: Mapping[Atom, tuple[Variable, np.ndarray]],
) -> tuple[Floats, Terms, list[int], list[Block]]:
    """X, its terms, the places of the plain columns, and the blocks of the other terms."""
    if not fitted:
        structure = Terms.one_column_each([term[0].text for term in terms])
        return plain, structure, list(range(len(terms))), []
    variables, data = zip(*fitted.values(), strict=True)
    positions = {frozenset(term): position for position, term in enumerate(terms)}
    parts = {atom: part for part, atom in enumerate(fitted)}
    blocks: dict[int, Block] = {}
    labels = {position: [term[0].text] for position, term in enumerate(terms)}
    built = 0
    for position, term in enumerate(terms):
        if not is_plain[position]:
            # Contrasts suffice where the term without this factor is in the model.
            every = [len(term) > 1 and frozenset(term) - {atom} not in positions for atom in term]
            blocks[position], labels[position] = _block([parts[a] for a in term], every, variables)
            built += 8 * len(plain) * blocks[position].width
            if built > MAX_BUILT_BYTES:
                raise ValueError(
                    f"Factors, bases and interactions would take at least {built / 1e9:,.1f} GB, "
                    f"over the limit of {MAX_BUILT_BYTES / 1e9:g} GB. Use fewer of them, or give "
                    "a sparse matrix to from_arrays."
                )
    names = tuple(blocks[i].name if i in blocks else term[0].text for i, term in enumerate(terms))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two terms would both be named {listed(twice)}. Rename the column.")
    parents = tuple(_parents(term, positions) for term in terms)

    def laid_out() -> tuple[Floats, Terms, list[int], list[Block]]:
        widths = [len(columns) for columns in labels.values()]
        starts = np.cumsum([0, *widths]).tolist()
        for position, block in blocks.items():
            block.start = starts[position]
        places = [starts[position] for position in labels if position not in blocks]
        columns = tuple(column for columns in labels.values() for column in columns)
        structure = Terms(names, columns, np.repeat(np.arange(len(terms)), widths), parents)
        others = list(blocks.values())
        return fill(plain, places, others, variables, data), structure, places, others

    layout = laid_out()
    if _drop_aliased(layout[0], layout[1], blocks, labels, variables, data):
        del layout  # frees the first X before the second is built
        return laid_out()
    return layout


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


def _drop_aliased(
    X: Floats,
    terms: Terms,
    blocks: Mapping[int, Block],
    labels: dict[int, list[str]],
    variables: Sequence[Variable],
    data: Data,
) -> bool:
    """Take aliased columns out of `blocks` and `labels`, and tell whether there were any."""
    columns = np.split(np.arange(X.shape[1]), np.cumsum(terms.widths)[:-1])
    changed, dropped = False, {}
    for position, block in blocks.items():
        first = variables[block.parts[0]]
        dummies = first.levels is not None and first.contrasts is None
        if len(block.parts) == 1 and (block.width == 1 or dummies):
            continue
        own = columns[position]
        ancestors = np.concatenate([own[:0], *(columns[t] for t in terms.ancestors(position))])
        keep = independent(X, ancestors, own)
        if keep.all():
            continue
        changed = True
        # Columns that sum to one lose a column as any factor does, which needs no remark.
        routine = (~keep).sum() == 1 and keep[:-1].all() and np.allclose(X[:99, own].sum(axis=1), 1)
        if keep.any() and not routine:
            dropped[block.name] = [labels[position][i] for i in np.flatnonzero(~keep)]
        kept = np.flatnonzero(keep)
        block.picks = [block.picks[i] for i in kept]
        labels[position] = [labels[position][i] for i in kept] or labels[position][:1]
        if (cells := block.cell_of_row(variables, data)) is not None:
            block.cells = np.unique(cells).tolist()
    warn_of_dropped(dropped)
    return changed
