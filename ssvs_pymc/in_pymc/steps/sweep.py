"""A Gibbs sweep over any binary variables, as one compiled function.

Each summand of the log density is handled in the cheapest way that is exact:

- one whose elements each depend on one indicator is evaluated twice, at all 0 and at all 1;
- those that tie a few indicators at a time are evaluated once for each colour, a set of indicators
  no two of which meet in an element;
- otherwise indicators take turns, and sums such as ``X @ (z * beta)`` are updated, not recomputed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.math import Sum
from scipy import sparse

from ssvs_pymc.common.arrays import Draws, Ints
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.steps.dependence import Dependence, is_product, reduced_axes
from ssvs_pymc.in_pymc.steps.factors import factors
from ssvs_pymc.in_pymc.steps.update import Saved, Update, arguments, compiled, inclusion_statistic


def colouring(lists: list[Ints], count: int) -> Ints:
    """A colour for each indicator, such that no row of any list holds a colour twice."""
    meetings = sparse.csr_array((count, count))
    for rows in lists:
        element, slot = np.nonzero(rows >= 0)
        members = sparse.csr_array(
            (np.ones(len(slot)), (element, rows[element, slot])), (len(rows), count)
        )
        meetings += members.T @ members
    colours = np.full(count, -1)
    for indicator, met in enumerate(np.split(meetings.indices, meetings.indptr[1:-1])):
        colours[indicator] = min(set(range(len(met) + 1)).difference(colours[met].tolist()))
    return colours


def _flat(density: Tensor) -> Tensor:
    density = density.astype("float64").ravel()
    return pt.switch(pt.isnan(density), -np.inf, density)


class _Graph:
    """Builds the sweep. An indicator flips where its log odds of doing so exceed its noise."""

    def __init__(self, model: pm.Model, values: list[Tensor], point: Draws) -> None:
        self.values, self.terms = values, factors(model, values)
        self.dependence = Dependence(self.terms, values, model.value_vars, point)
        self.count = self.dependence.count
        self.shapes = [point[value.name].shape for value in values]
        self.state = pt.concatenate([value.ravel() for value in values]).astype("int64")
        self.noise = pt.tensor("noise", shape=(self.count,), dtype="float64")
        self.finite = pt.constant(np.True_)  # whether the running sums can be trusted

    def split(self, state: Tensor) -> Iterator[Tensor]:
        start = 0
        for shape in self.shapes:
            yield state[start : (start := start + int(np.prod(shape)))].reshape(shape)

    def _given(
        self, tensors: list[Tensor], state: Tensor, sums: dict[Tensor, Tensor] | None = None
    ) -> list[Tensor]:
        parts = zip(self.values, self.split(state), strict=True)
        swaps = {value: part.astype(value.dtype) for value, part in parts} | (sums or {})
        typed = {old: old.type.filter_variable(new) for old, new in swaps.items()}
        return graph_replace(tensors, typed, strict=False)

    def _ends(self, tensor: Tensor) -> list[Tensor]:
        """The tensor with every indicator at 0, and at 1."""
        return [self._given([tensor], pt.constant(np.full(self.count, end)))[0] for end in (0, 1)]

    def _by_indicator(self, owners: Tensor, amounts: Tensor) -> Tensor:
        """Add up rows by their owner. The owner -1 lands in a spare last row."""
        return pt.zeros((self.count + 1, *tuple(amounts.shape)[1:]))[owners].inc(amounts)[:-1]

    def _lists(self, terms: list[Tensor]) -> list[Ints]:
        return [rows for term in terms if (rows := self.dependence.listed(term)) is not None]

    def sweep(self, running_sums: bool) -> tuple[Tensor, Tensor]:
        """The new state, and each indicator's log odds of being 1 at its turn."""
        separate = [term for term in self.terms if self.dependence.is_separate(term)]
        tied = [
            term for term in self.terms if term in self.dependence.reach and term not in separate
        ]
        sign, odds = 1 - 2 * self.state, pt.zeros(self.count)
        for term, rows in zip(separate, self._lists(separate), strict=True):
            off, on = map(_flat, self._ends(term))
            odds += sign * self._by_indicator(rows[:, 0], on - off)
        if len(self._lists(tied)) < len(tied):
            odds = self._in_turns(tied, odds, sign, running_sums)
        elif tied:
            odds = self._by_colour(tied, odds)
        return self.state + sign * (odds > self.noise), sign * odds

    def _by_colour(self, terms: list[Tensor], odds: Tensor) -> Tensor:
        lists = self._lists(terms)
        colours = colouring(lists, self.count)
        masks = colours == np.arange(colours.max() + 1)[:, None]
        padded = np.pad(masks, ((0, 0), (0, 1)))
        owners = np.hstack([np.where(padded[:, rows], rows, -1).max(axis=2) for rows in lists])

        def densities(state: Tensor) -> Tensor:
            return pt.concatenate([_flat(term) for term in self._given(terms, state)])

        def turn(mask: Tensor, owner: Tensor, state: Tensor, now: Tensor) -> list[Tensor]:
            flipped = densities(pt.switch(mask, 1 - state, state))
            own = pt.switch(mask, odds + self._by_indicator(owner, flipped - now), 0.0)
            flips = mask & (own > self.noise)
            now = pt.switch(flips[owner] & (owner >= 0), flipped, now)
            return [pt.switch(flips, 1 - state, state), now, own]

        return self._scan(turn, [masks, owners], [self.state, densities(self.state)]).sum(axis=0)

    def _addends(self, node: Apply) -> tuple[Tensor, Ints] | None:
        """Of a sum of rows that each depend on one indicator: the rows, and their owners."""
        reach, shape = self.dependence.reach, self.dependence.shape
        reached = [own for own in node.inputs if own in reach]
        if len(reached) > 1 or not self.dependence.is_separate(reached[0]):
            return None
        if isinstance(node.op, Sum):
            addends, axes = node.inputs[0], reduced_axes(node)
        elif is_product(node):
            addends = node.inputs[0].T[:, :, None] * node.inputs[1][:, None, :]
            axes = (1 - node.inputs.index(reached[0]),)
        else:
            return None
        front = tuple(range(len(axes)))
        owners = self._lists(reached)[0].reshape(shape(reached[0]))
        owners = np.moveaxis(owners, axes, front).reshape(
            np.prod([owners.shape[a] for a in axes]), -1
        )
        if (owners != owners[:, :1]).any():
            return None
        addends = pt.moveaxis(addends, axes, front) if isinstance(node.op, Sum) else addends
        return addends.reshape((len(owners), -1)).astype("float64"), owners[:, 0]

    def _running_sum(self, addends: Tensor, owners: Ints) -> tuple[Tensor, Tensor]:
        """The sum now, and what each indicator adds to it."""
        off, on = self._ends(addends)
        # On a common grid sums are exact, so that taking every addend out again leaves exactly 0.
        grid = 2 ** (pt.ceil(pt.log2(pt.sum(abs(off) + abs(on), axis=0) + 1e-200)) - 52)
        off, on = (pt.round(end * (1 / grid)) * grid for end in (off, on))
        return pt.switch(self.state[owners, None], on, off).sum(axis=0), self._by_indicator(
            owners, on - off
        )

    def _in_turns(
        self, terms: list[Tensor], odds: Tensor, sign: Tensor, running_sums: bool
    ) -> Tensor:
        used = set(ancestors(terms))
        sums = {
            node.outputs[0]: self._running_sum(*addends)
            for node in self.dependence.nodes
            if running_sums and node.outputs[0] in used and (addends := self._addends(node))
        }
        totals, steps = ([own[part] for own in sums.values()] for part in (0, 1))

        def density(state: Tensor, totals: list[Tensor]) -> Tensor:
            shaped = {
                old: total.reshape(self.dependence.shape(old)).astype(old.dtype)
                for old, total in zip(sums, totals, strict=True)
            }
            return _flat(pt.add(0.0, *(term.sum() for term in self._given(terms, state, shaped))))[
                0
            ]

        def turn(
            index: Tensor, alone: Tensor, noise: Tensor, direction: Tensor, *rest: Tensor
        ) -> list[Tensor]:
            own_steps, (state, now, *totals) = rest[: len(sums)], rest[len(sums) :]
            moved = [
                total + direction * step for total, step in zip(totals, own_steps, strict=True)
            ]
            flipped = density(state[index].inc(direction), moved)
            own = alone + (flipped - now)
            flips = own > noise
            carried = [
                pt.switch(flips, *pair)
                for pair in zip([flipped, *moved], [now, *totals], strict=True)
            ]
            return [state[index].inc(direction * flips), *carried, own]

        self.finite = pt.isfinite(pt.add(0.0, *(total.sum() for total in totals)))
        start = [self.state, density(self.state, totals), *totals]
        return self._scan(turn, [np.arange(self.count), odds, self.noise, sign, *steps], start)

    def _scan(self, turn: Any, sequences: list[Tensor], carried: list[Tensor]) -> Tensor:
        """The last result of every turn; the others are carried from turn to turn."""
        sequences = [pt.as_tensor(own) for own in sequences]
        return pytensor.scan(turn, sequences, [*carried, None], return_updates=False)[-1]


class Sweep(Update):
    """Draws each indicator from its exact conditional, so the chain cannot be periodic."""

    def __init__(self, model: pm.Model, values: list[Tensor], point: Draws, options: Any) -> None:
        self.values, self.inputs, self.options = values, model.value_vars, options
        self.indicators = {inclusion_statistic(own.name): own.name for own in values}
        self.statistics = {name: point[own].shape for name, own in self.indicators.items()}
        self.graph = _Graph(model, values, point)
        self.running_sums = True
        self.functions = {True: self._compiled(running_sums=True)}

    def _compiled(self, running_sums: bool) -> Any:
        graph = self.graph
        state, odds = graph.sweep(running_sums)
        parts = zip(graph.split(state), self.values, strict=True)
        drawn = [part.astype(own.dtype) for part, own in parts]
        outputs = [graph.finite, *drawn, *graph.split(pt.sigmoid(odds))]
        return compiled([graph.noise, *self.inputs], outputs, self.options)

    def save(self) -> Saved:
        return {"running_sums": self.running_sums}

    def restore(self, saved: Saved, rng: np.random.Generator) -> None:
        self.rng, self.running_sums = rng, saved.get("running_sums", True)

    def step(self, point: Draws) -> tuple[Draws, Draws]:
        noise = self.rng.logistic(size=self.graph.count)
        if self.running_sums not in self.functions:
            self.functions[self.running_sums] = self._compiled(self.running_sums)
        finite, *results = self.functions[self.running_sums](noise, *arguments(self.inputs, point))
        if not finite:  # an infinite addend can't be taken out of a running sum
            self.running_sums = False
            return self.step(point)
        drawn = {own.name: result for own, result in zip(self.values, results, strict=False)}
        return drawn, dict(zip(self.statistics, results[len(drawn) :], strict=True))
