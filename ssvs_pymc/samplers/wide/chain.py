"""A chain that runs the collapsed kernel on one set of columns after another."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints, from_slots
from ssvs_pymc.common.limits import FEWER_COLUMNS, require_memory, too_many_members
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.lanes import LANES, lane_zeros, whole_lanes
from ssvs_pymc.samplers.chain import SCAN_STATE, Chain, plain_rules
from ssvs_pymc.samplers.control_variates import ControlVariates
from ssvs_pymc.samplers.gaussian.collapsed import CollapsedChain
from ssvs_pymc.samplers.wide.scanner import Scanner, Visits, spread

MOST_MEMBERS = 256
CELLS_A_CALL = 2**20
WORK_TO_REFOCUS = 2.0  # the work on a set of columns, over that of drawing it


class Stretch(NamedTuple):
    """Consecutive draws of one chain."""

    visits: Visits
    log_posterior: Floats
    rank: Ints
    core_inclusion: Floats
    guests: Ints  # if sparse: (2, any) draw and column of every cycle's members outside the core


class FocusedChain(Chain):
    def __init__(
        self, scanner: Scanner, chances: Floats, start: Bools, rng: np.random.Generator
    ) -> None:
        self.scanner, self.posterior, self.rng = scanner, scanner.posterior, rng
        self.terms = scanner.rules.term_of_column
        self.core = np.flatnonzero(chances == 1)
        self.tail_chances = np.where(chances == 1, 0.0, chances)
        self.boost = -np.log(np.where(chances > 0, chances, 1.0))
        self.log_odds = scanner.rules.log_odds[self.terms] + self.boost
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
        rows = len(self.posterior.data)
        require_memory(
            32 * rows * width, f"Chains on {rows:,} rows of this many columns", FEWER_COLUMNS
        )
        empty = np.zeros(width, dtype=bool)
        self.inner = CollapsedChain(self.posterior, self.scanner.space, rules, empty, self.rng)
        self.inner.on(lane_zeros(rows, width))
        self.columns = np.full(width, -1)
        if old is not None:
            self.inner.take_over(old)
        self._load(0, self.core)

    def _load(self, first: int, columns: Ints) -> None:
        posterior, tableau, rules = self.posterior, self.inner.tableau, self.inner.rules
        own, rest = slice(first, first + len(columns)), slice(first + len(columns), None)
        tableau.data[:, own] = block = posterior.data[:, columns]
        tableau.variance[own] = tableau.weights[: len(block)] @ block**2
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
        self.inner.forget_gram()
        selection = self.inner.selection
        is_member = np.zeros(len(chosen) + 1, dtype=bool)
        is_member[members] = True
        selection.gamma[:], selection.now.size = is_member[self.columns], len(members)

    @property
    def members(self) -> Ints:
        return self.columns[self.inner.selection.gamma == 1]

    @property
    def most_draws_a_call(self) -> int:
        most = super().most_draws_a_call
        return most if self.sparse else min(most, 1 + CELLS_A_CALL // len(self.terms))

    @property
    def cycle_cost(self) -> float:
        return self.inner.cycle_cost * (1 + 1 / WORK_TO_REFOCUS)

    def settle(self) -> Iterator[None]:
        yield from self.inner.settle()
        self.inner.controls = None
        tail, lazy = len(self.columns) - len(self.core), self.posterior.reduction.is_lazy
        refocus = self.inner.pacing.costs.refocus(len(self.members), tail, len(self.terms), lazy)
        self.period = math.ceil(WORK_TO_REFOCUS * refocus / self.inner.cycle_cost)

    def run(self, count: int, cycles: int) -> Stretch:
        """The next draws, each after so many cycles of the inner kernel."""
        core, total = len(self.core), count * cycles
        members = np.full((count, MOST_MEMBERS), -1, dtype=np.int32)
        coefficients, scalars = np.zeros(members.shape), np.zeros((3, count))
        rank, guests = np.zeros(count, dtype=np.int64), [np.zeros((2, 0), dtype=np.int64)]
        gamma, sums = np.zeros((count, core), dtype=np.int8), np.zeros((total, 3 * core + 1))
        if not count:
            self.inner.run(0, 1)  # compiles
        for first in range(0, total, self.period):
            self._refocus(self.members)
            trace, width = self.inner.run(min(self.period, total - first), 1), len(self.columns)
            controls = trace.controls[:, :core], trace.controls[:, width : width + core]
            parts = (trace.inclusion[:, :core], *controls, trace.controls[:, -1:])
            np.concatenate(parts, axis=1, out=sums[first : first + self.period])
            if self.sparse:
                cycle, place = np.nonzero(trace.gamma[:, core:])
                guests.append(np.array([(first + cycle) // cycles, self.columns[core + place]]))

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
        visits = Visits(members, coefficients, *scalars[:2])
        return Stretch(visits, scalars[2], rank, means[:, :core], np.hstack(guests))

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
        stretch = self.run(count, self.cycles)
        return self._gamma(stretch.visits), stretch.core_inclusion

    def advance(self, count: int) -> Draws:
        visits, log_posterior, rank, core_inclusion, _ = stretch = self.run(count, self.cycles)
        if self.sparse:
            return self._sparse(stretch)
        inclusion = self.scanner.conditionals(visits, self.rng)
        inclusion[:, self.core] = core_inclusion
        trace = Trace(
            gamma=self._gamma(visits),
            inclusion=self._by_term(inclusion),
            controls=np.zeros(0),
            coefficients=spread(visits.members, visits.coefficients, np.zeros(inclusion.shape)),
            log_variance=visits.log_variance,
            log_t=visits.log_t,
            log_posterior=log_posterior,
            rank=rank,
        )
        return self.posterior.finish(trace, self.rng)

    def _sparse(self, stretch: Stretch) -> Draws:
        """Outside the core, a draw's estimate of inclusion is the mean of gamma over its cycles."""
        visits, log_posterior, rank, core_inclusion, (draw, guest) = stretch
        posterior, reduction, count = self.posterior, self.posterior.reduction, len(rank)
        terms, members = reduction.terms, visits.members
        draws = posterior.scalars(visits.log_variance, visits.log_t, rank)
        draws |= {name: getattr(visits, name) for name in SCAN_STATE}

        def with_fixed(fixed: Ints, own: NDArray) -> NDArray:
            return np.hstack([np.tile(fixed, (count, 1)), own])

        columns = np.where(members >= 0, reduction.columns[members], -1)
        values = visits.coefficients * posterior.units[members]
        selectable = from_slots(columns, values, len(terms.columns))
        flat, draws["intercept"] = reduction.flat_given(
            selectable, draws["sigma"], self.rng.spawn(1)[0]
        )
        # A spare column stays at 0, but is listed, since its term is in the model.
        values = np.hstack([flat, np.zeros((count, len(reduction.spare_columns))), values])
        columns = with_fixed(np.append(reduction.flat_columns, reduction.spare_columns), columns)
        draws["beta"] = from_slots(columns, values, len(terms.columns))

        always, core = np.flatnonzero(self.scanner.space.always), self.terms[self.core]
        owners = with_fixed(always, np.where(members >= 0, self.terms[members], -1))
        draws["gamma"] = from_slots(owners, np.ones(owners.shape, dtype=np.int8), len(terms))
        estimates = np.hstack([np.ones((count, len(always))), core_inclusion])
        inclusion = from_slots(np.tile(np.append(always, core), (count, 1)), estimates, len(terms))
        shares = np.full(len(draw), 1 / self.cycles)
        inclusion += csr_array((shares, (draw, self.terms[guest])), inclusion.shape)
        return draws | {"inclusion_probability": inclusion, "log_posterior": log_posterior}
