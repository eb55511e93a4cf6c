"""A chain for wide data, which moves among a few hundred columns at a time.

A move costs O(p), and nearly all of p is hopeless. So the chain draws a set of columns: those in
the model, and each other column j with a fixed chance a_j. Given that set, the posterior is the one
on its columns with the prior odds of j divided by a_j, and the ordinary kernel samples it. That is
an exact Gibbs step on an auxiliary variable, whatever the chances; they affect only the speed. The
promising columns, the core, have a_j = 1.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.chain import Chain, Draws, kernel_rules, new_selection, plain_rules
from ssvs_pymc.control_variates import ControlVariates
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.jump import new_walk
from ssvs_pymc.kernels.lanes import LANES, in_lanes, lane_zeros, whole_lanes
from ssvs_pymc.kernels.scan import scan_models
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.limits import FEWER_COLUMNS, FEWER_TERMS, require_memory, too_many_members
from ssvs_pymc.priors.space import ModelSpace

if TYPE_CHECKING:
    from ssvs_pymc.gaussian.base import GaussianPosterior

MOST_MEMBERS = 256
CELLS_A_CALL = 2**20
WORK_TO_REFOCUS = 2.0  # the work on a set of columns, over that of drawing it


class Visits(NamedTuple):
    """Draws by their included columns."""

    members: NDArray[np.int32]  # (draw, slot), padded with -1
    coefficients: Floats  # (draw, slot), in the kernel's units
    log_variance: Floats
    log_t: Floats
    log_posterior: Floats
    rank: Ints
    core_inclusion: Floats

    def part(self, draws: slice | Ints) -> "Visits":
        return Visits._make(values[draws] for values in self)


def joined(parts: list[Visits]) -> Visits:
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))


def spread(members: NDArray[np.int32], values: NDArray | int, out: NDArray) -> NDArray:
    """Put each member's value in its column of `out`."""
    draw, slot = np.nonzero(members >= 0)
    out[draw, members[draw, slot]] = np.broadcast_to(values, members.shape)[draw, slot]
    return out


class Scanner:
    """The odds of all columns at given draws. It costs a pass over the data, for all the draws."""

    def __init__(self, posterior: "GaussianPosterior", space: ModelSpace) -> None:
        self.posterior, self.space = posterior, space
        self.rules = kernel_rules(
            space, posterior.reduction.first_column, posterior.reduction.strength
        )
        self.width = len(self.rules.term_of_column)

    def odds(self, visits: Visits, rng: np.random.Generator, with_swaps: bool = False) -> Floats:
        posterior, rules, members = self.posterior, self.rules, visits.members
        held = np.unique(members[members >= 0])
        size = 24 * (len(held) + len(members)) * (self.width + len(posterior.data))
        require_memory(size, f"Weighing all columns against {len(held):,} of them", FEWER_TERMS)
        columns = posterior.data[:, held]
        slots = np.where(members >= 0, np.searchsorted(held, members), -1).astype(np.int32)
        coefficients = spread(slots, visits.coefficients, np.zeros((len(slots), len(held))))
        log_scales, targets = posterior.conditioned(
            visits.log_variance, visits.log_t, coefficients, columns, rng
        )
        products = in_lanes(np.vstack([columns.T, targets]) @ posterior.data)

        tableau = new_tableau(
            lane_zeros(0, self.width),
            1,
            lines=0,
            capacity=int((members >= 0).sum(axis=1).max(initial=0)) + 1,
        )
        tableau = tableau._replace(gram=products[: len(held)], variance=posterior.variance)
        tableau.now.overlaps = posterior.overlapping.any()
        tableau.gram_line[held] = np.arange(len(held))
        state = (
            posterior.slab(),
            posterior.noise(self.space),
            rules,
            new_selection(self.space, rules, self.space.always),
            new_walk(self.width, 1),
        )
        odds = lane_zeros(len(members), self.width)
        scan_models(tableau, *state, members, log_scales, products[len(held) :], with_swaps, odds)
        return odds[:, : self.width]

    def conditionals(self, visits: Visits, rng: np.random.Generator) -> Floats:
        """(draw, column) inclusion probabilities given all other columns."""
        odds = self.odds(visits, rng)
        return spread(visits.members, 1, odds.copy()) / (1 + odds)


class FocusedChain(Chain):
    """`compact` makes `advance` return `Visits` by their field names, for `compact_tree`."""

    def __init__(
        self,
        scanner: Scanner,
        chances: Floats,
        start: Bools,
        rng: np.random.Generator,
        compact: bool = False,
    ) -> None:
        self.scanner, self.posterior, self.rng, self.compact = (
            scanner,
            scanner.posterior,
            rng,
            compact,
        )
        self.terms = scanner.rules.term_of_column
        self.core = np.flatnonzero(chances == 1)
        self.tail_chances = np.where(chances == 1, 0.0, chances)
        self.boost = -np.log(np.where(chances > 0, chances, 1.0))
        self.log_odds = scanner.rules.log_odds[self.terms] + self.boost
        if not compact:
            self.most_draws_a_call = min(self.most_draws_a_call, 1 + CELLS_A_CALL // len(chances))
        self.controls, self.period = ControlVariates(), 1
        self._allocate(np.flatnonzero(start[self.terms]))

    def _allocate(self, members: Ints) -> None:
        """Make room for the core, the members and a generous draw of the others."""
        others = self.tail_chances.sum()
        spare = len(np.setdiff1d(members, self.core)) + others + 3 * math.sqrt(others) + 2
        self._build(whole_lanes(len(self.core) + math.ceil(spare)))
        self._refocus(members)

    def _build(self, width: int) -> None:
        old = getattr(self, "inner", None)
        prominent = np.flatnonzero(np.isin(self.terms[self.core], self.scanner.rules.prominent))
        rules = plain_rules(width)._replace(prominent=prominent)
        selection = new_selection(self.scanner.space, rules, np.zeros(width, dtype=bool))
        rows = len(self.posterior.data)
        require_memory(
            32 * rows * width, f"Chains on {rows:,} rows of this many columns", FEWER_COLUMNS
        )
        data = lane_zeros(rows, width)
        self.inner = self.posterior.collapsed_chain(
            self.scanner.space, rules, selection, self.rng, data
        )
        self.columns = np.full(width, -1)
        self._load(0, self.core)
        if old is not None:
            self.inner.take_over(old)

    def _load(self, first: int, columns: Ints) -> None:
        posterior, tableau, rules = self.posterior, self.inner.tableau, self.inner.rules
        own, rest = slice(first, first + len(columns)), slice(first + len(columns), None)
        tableau.data[:, own] = block = posterior.data[:, columns]
        tableau.variance[own] = posterior.variance[columns]
        tableau.response_covariance[own] = posterior.response[: len(block)] @ block
        rules.log_odds[own] = self.log_odds[columns]
        rules.free[own], rules.free[rest] = self.scanner.rules.free[self.terms[columns]], False
        self.columns[own], self.columns[rest] = columns, -1

    def _refocus(self, members: Ints) -> None:
        chosen = self.rng.random(len(self.tail_chances)) < self.tail_chances
        chosen[members], chosen[self.core] = True, False
        tail = np.flatnonzero(chosen)
        if len(self.core) + len(tail) > len(self.columns):
            self._build(whole_lanes(len(self.core) + len(tail)) + LANES)
        self._load(len(self.core), tail)
        tableau, selection = self.inner.tableau, self.inner.selection
        tableau.gram_line[:], tableau.gram_column[:], tableau.now.gram_rows = -1, -1, 0
        is_member = np.zeros(len(chosen) + 1, dtype=bool)
        is_member[members] = True
        selection.gamma[:], selection.now.size = is_member[self.columns], len(members)

    @property
    def members(self) -> Ints:
        return self.columns[self.inner.selection.gamma == 1]

    @property
    def _refocus_cost(self) -> float:
        rows, tail = len(self.posterior.data), len(self.columns) - len(self.core)
        gather = rows * tail * (8 if self.posterior.reduction.is_lazy else 2)
        gram = min(40 + 2 * len(self.members), len(self.columns)) * self.inner.pacing.gram_row_cost
        return 150e3 + 3 * len(self.tail_chances) + gather + gram

    @property
    def cycle_cost(self) -> float:
        return self.inner.cycle_cost * (1 + 1 / WORK_TO_REFOCUS)

    def settle(self) -> Iterator[None]:
        yield from self.inner.settle()
        self.inner.controls = None
        self.period = math.ceil(WORK_TO_REFOCUS * self._refocus_cost / self.inner.cycle_cost)

    def visits(self, count: int, cycles: int) -> Visits:
        """The next draws, each after so many cycles of the inner kernel."""
        core, total = len(self.core), count * cycles
        members = np.full((count, MOST_MEMBERS), -1, dtype=np.int32)
        coefficients, scalars = np.zeros(members.shape), np.zeros((3, count))
        rank = np.zeros(count, dtype=np.int64)
        gamma, sums = np.zeros((count, core), dtype=np.int8), np.zeros((total, 3 * core + 1))
        if not count:
            self.inner.run(0, 1)  # compiles
        for first in range(0, total, self.period):
            self._refocus(self.members)
            trace, width = self.inner.run(min(self.period, total - first), 1), len(self.columns)
            controls = trace.controls[:, :core], trace.controls[:, width : width + core]
            parts = (trace.inclusion[:, :core], *controls, trace.controls[:, -1:])
            np.concatenate(parts, axis=1, out=sums[first : first + self.period])

            kept = Trace._make(values[(-first - 1) % cycles :: cycles] for values in trace)
            draws = slice(first // cycles, first // cycles + len(kept.gamma))
            draw, column = np.nonzero(kept.gamma)
            slot = np.arange(len(draw)) - np.searchsorted(draw, draw)
            if slot.max(initial=0) >= MOST_MEMBERS:
                raise ValueError(too_many_members(MOST_MEMBERS))
            members[draws][draw, slot] = self.columns[column]
            coefficients[draws][draw, slot] = kept.coefficients[draw, column]
            log_posterior = kept.log_posterior - kept.gamma @ self.boost[self.columns]
            scalars[:, draws] = kept.log_variance, kept.log_t, log_posterior
            gamma[draws], rank[draws] = kept.gamma[:, :core], kept.rank
        means = sums.reshape(count, cycles, 3 * core + 1).mean(axis=1)
        if count:
            duration = cycles * self.inner.walk.pace.duration
            self.controls.correct(gamma, means[:, :core], means[:, core:], duration)
        return Visits._make([members, coefficients, *scalars, rank, means[:, :core]])

    def _by_term(self, by_column: NDArray) -> NDArray:
        if by_column.shape[1] == len(self.scanner.space.terms):
            return by_column
        values = np.tile(self.scanner.space.always.astype(by_column.dtype), (len(by_column), 1))
        values[:, self.terms] = by_column
        return values

    def _gamma(self, visits: Visits) -> NDArray[np.int8]:
        shape = len(visits.members), len(self.terms)
        return self._by_term(spread(visits.members, 1, np.zeros(shape, dtype=np.int8)))

    def search(self, count: int) -> tuple[NDArray[np.int8], Floats]:
        visits = self.visits(count, self.cycles)
        return self._gamma(visits), visits.core_inclusion

    def advance(self, count: int) -> Draws:
        visits = self.visits(count, self.cycles)
        if self.compact:
            draws = visits._asdict()
            return draws | {"inclusion_probability": draws.pop("core_inclusion")}
        inclusion = self.scanner.conditionals(visits, self.rng)
        inclusion[:, self.core] = visits.core_inclusion
        trace = Trace(
            gamma=self._gamma(visits),
            inclusion=self._by_term(inclusion),
            controls=np.zeros(0),
            coefficients=spread(visits.members, visits.coefficients, np.zeros(inclusion.shape)),
            log_variance=visits.log_variance,
            log_t=visits.log_t,
            log_posterior=visits.log_posterior,
            rank=visits.rank,
        )
        return self.inner.finish(trace, self.rng)
