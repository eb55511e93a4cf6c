"""What every chain offers the drivers, and the parts that chains of all likelihoods share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints
from ssvs_pymc.common.monte_carlo import mcse
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.lanes import in_lanes
from ssvs_pymc.kernels.selection import MOST_TOGETHER, Rules, Selection
from ssvs_pymc.priors.models import Bernoulli
from ssvs_pymc.priors.space import ModelSpace

LEAST_WORK_A_DRAW = 20e3
MOST_WORK_A_DRAW = 1e6
WORK_A_CALL = 50e6  # between two looks at Ctrl-C
AIMED_MCSE = 0.01  # of any inclusion probability, from 1,000 draws of one chain
STATISTICS = ("inclusion_probability", "log_posterior")
SCAN_STATE = ("log_variance", "log_t")
DEFAULT_TUNE = 400
MOST_PROMINENT = 16


class Chain(ABC):
    """One Markov chain. A stored draw is `cycles` cycles of its kernel."""

    cycles = 1
    sparse = False

    @property
    def most_draws_a_call(self) -> int:
        return 512

    @property
    @abstractmethod
    def cycle_cost(self) -> float:
        """The counted work of a cycle."""

    @abstractmethod
    def settle(self) -> Iterator[None]:
        """Leave the start and fix the mix of moves, yielding often."""

    @abstractmethod
    def search(self, count: int) -> tuple[NDArray[np.int8], Floats]:
        """The next draws of gamma alone, with their Rao-Blackwellised inclusion probabilities."""

    @abstractmethod
    def advance(self, count: int) -> Draws:
        """The next draws, one a row, by the names of the model's variables and of `STATISTICS`.

        If `sparse`, those by term or by coefficient are sparse matrices, and `SCAN_STATE` takes
        the place of beta_slab.
        """

    def batches(self, count: int) -> Iterator[int]:
        """Split so many draws into calls that each return promptly."""
        most = min(
            max(int(WORK_A_CALL / (self.cycles * self.cycle_cost)), 1), self.most_draws_a_call
        )
        return (min(most, count - done) for done in range(0, count, most))

    def tune(self, draws: int, least_work: float = LEAST_WORK_A_DRAW) -> Iterator[None]:
        """Settle, then discard `draws` draws and set the cycles a draw from how well they mixed."""
        yield from self.settle()
        self.cycles = math.ceil(LEAST_WORK_A_DRAW / self.cycle_cost)
        history = []
        for count in self.batches(draws):
            history.append(self.search(count)[1])
            yield
        if draws >= 100:
            settled = np.concatenate(history)[None, draws // 4 :]
            error = mcse(settled).max(initial=0) * math.sqrt(settled.shape[1] / 1000)
            most = max(self.cycles, int(MOST_WORK_A_DRAW / self.cycle_cost))
            self.cycles = min(math.ceil(self.cycles * max(error / AIMED_MCSE, 1) ** 2), most)
        self.cycles = max(self.cycles, math.ceil(least_work / self.cycle_cost))


def _padded(lists: list[list[int]], terms: Ints, count: int) -> Ints:
    table = np.full((count, max(map(len, lists), default=0)), -1)
    for term, own in zip(terms, lists, strict=True):
        table[term, : len(own)] = own
    return table


def _lineages(space: ModelSpace, strength: Floats) -> Iterator[list[int]]:
    """Each strong term with its ancestors, those of them that are free; the strongest first."""
    strong = np.flatnonzero(strength * space.free)
    for term in strong[np.argsort(-strength[strong].astype(float), kind="stable")].tolist():
        ancestors = space.terms.ancestors(term) if space.heredity else []
        yield [term, *(ancestor for ancestor in ancestors if space.free[ancestor])]


def _prominent(space: ModelSpace, strength: Floats | None) -> Ints:
    lineages = () if strength is None else _lineages(space, strength)
    return np.array(list(dict.fromkeys(term for own in lineages for term in own)), dtype=np.int64)


def kernel_rules(space: ModelSpace, first_column: Ints, strength: Floats | None = None) -> Rules:
    """The model prior, for a kernel whose columns start at `first_column` for each term."""
    count, widths, children = len(space.terms), np.diff(first_column), space.children
    parents = _padded([list(space.parents[child]) for child in children], children, count)
    ancestors = [[a for a in space.terms.ancestors(child) if space.free[a]] for child in children]
    needed = (parents >= 0).sum(axis=1)
    leaf = widths == 1
    leaf[parents[parents >= 0]] = False
    return Rules(
        first_column=first_column,
        term_of_column=np.repeat(np.arange(count), widths),
        log_odds=space.log_odds * space.free,
        free=space.free,
        movable=np.flatnonzero(space.free),
        blocks=np.flatnonzero(space.free & (widths > 1)),
        children=children,
        parents=parents,
        ancestors=_padded(ancestors, children, count),
        parents_needed=needed if space.heredity == "strong" else np.minimum(needed, 1),
        prominent=_prominent(space, strength)[:MOST_PROMINENT],
        leaf_bias=in_lanes(np.repeat(np.where(leaf, 0.0, -np.inf), widths)),
    )


def plain_rules(count: int) -> Rules:
    """For so many terms of one column each, whose odds and freedom the caller goes on to set."""
    terms = Terms.one_column_each([""] * count)
    return kernel_rules(Bernoulli().space(terms), np.arange(count + 1))


def new_selection(space: ModelSpace, rules: Rules, start: Bools) -> Selection:
    return Selection(
        gamma=start.astype(np.int8),
        size_weight=np.concatenate([[-np.inf], space.log_size, [-np.inf]]),
        flippable=rules.free.copy(),
        proposal=np.zeros(rules.ancestors.shape[1] + MOST_TOGETHER, dtype=np.int64),
        now=scalars(size=int(start @ np.sign(np.diff(rules.first_column)))),
    )


def dispersed_starts(
    space: ModelSpace, strength: Floats, most_columns: float, rng: np.random.Generator
) -> Iterator[Bools]:
    """Valid models to start from, ever smaller, for the caller to take the first that suits it.

    Strong terms may help only together, and so be hard to find one at a time. A start holds as
    many as there is room for, the strongest first, and a random share of the other terms.
    """
    share = rng.random() * min(1.0, most_columns / (space.terms.widths[space.free].sum() or 1))
    largest, lineages = space.sizes[-1], list(_lineages(space, strength))
    for attempt in range(24):
        least = space.smallest(rng)
        start = space.forced_in.copy()
        others = np.flatnonzero((rng.random(len(start)) < share / 2**attempt) & space.free)
        size = int(space.size(start))
        for terms in lineages[: len(lineages) >> attempt // 2]:
            if (new := len(terms) - int(start[terms].sum())) + size <= largest:
                start[terms], size = True, size + new
        needed, extra = np.flatnonzero(least & ~start), others[~(start | least)[others]]
        ordered = np.concatenate([rng.permutation(needed), rng.permutation(extra)])
        start[ordered[: largest - size]] = True
        while (
            space.heredity
            and (orphans := start[space.children] & ~space.allowed_children(start)).any()
        ):
            start[space.children[orphans]] = False
        if space.log_weight(start) > -np.inf:
            yield start
    yield space.smallest(rng)
