"""Finding which models a user's families hold, and refusing empty or overlapping ones."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.evidence.cells import Cell, Opaque, cut
from ssvs_pymc.evidence.families import Family, Function
from ssvs_pymc.evidence.target import Target
from ssvs_pymc.priors.model_sets import Models, every_model, listing_length
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.costs import SECOND

LISTING_WORK = 0.7 * SECOND
REST = "(rest)"
SEARCH_DRAWS = 4000
SEARCH_INDICATORS = 2**23


@dataclass(frozen=True)
class Listed(Family):
    models: Models

    def contains(self, gamma: Bools, space: ModelSpace) -> Bools:
        return np.isin(Models.of([gamma]).keys, self.models.keys)

    def covers(self, cell: Cell) -> bool:
        raise Opaque


@dataclass(frozen=True)
class Members:
    """A family with its cells; failing that, with all its models; failing that, with some."""

    family: Family
    cells: list[Cell] | None = None
    models: Models | None = None
    complete: bool = False

    def examples(self, space: ModelSpace, rng: np.random.Generator) -> Models:
        if self.models is not None:
            return self.models
        return Models.of(cell.within(space).smallest(rng)[None] for cell in self.cells or [])


def _from_lists(name: Hashable, given: Any, space: ModelSpace) -> Models:
    lists: list[Any] = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if any(isinstance(model, str) or not isinstance(model, Iterable) for model in lists):
        raise TypeError(
            f"The family {name!r} must be made with has() or size(), or be a function of gamma, "
            "or a list of models, each a list of term names: [['x1'], ['x1', 'x2']]."
        )
    masks = ((space.terms.mask(model) | space.always)[None] for model in lists)
    models = Models.of(masks if lists else [np.zeros((0, len(space.terms)))]).distinct()[0]
    if len(outside := models[models.map(space.log_weight) == -np.inf]):
        raise ValueError(
            f"The family {name!r} lists the model {outside.first_named(space)}, which the model "
            "prior rules out by heredity, max_size or a forced term. Remove it."
        )
    return models


def _varied_models(space: ModelSpace, visited: Models, rng: np.random.Generator) -> Models:
    """Models among which to look for members: visited, drawn from the prior, and of every size."""
    width = len(space.terms)
    count = min(SEARCH_DRAWS, SEARCH_INDICATORS // width + 1)

    def any_size(rows: int) -> Bools:
        # A U-shaped density reaches the empty and the full model too.
        gamma = rng.random((rows, width)) < rng.beta(0.3, 0.3, (rows, 1))
        return (gamma & space.free) | space.forced_in

    def near_visited(rows: int) -> Bools:
        gamma = visited[rng.integers(len(visited), size=rows)].dense()
        return gamma ^ (rng.random((rows, width)) < np.where(gamma, 0.2, 1 / width))

    ways = (partial(space.draw, rng), any_size, near_visited)
    drawn = [Models.drawn(way, count, width) for way in ways]
    models = Models.joined([visited, *drawn]).distinct()[0]
    return models[models.map(space.log_weight) > -np.inf]


def find_members(
    families: Mapping[Hashable, object],
    space: ModelSpace,
    visited: Models,
    rng: np.random.Generator,
) -> dict[Hashable, Members]:
    small = listing_length(space) * Target(space, family=Function(bool)).cost(0) <= LISTING_WORK
    candidates = cache(lambda: every_model(space) if small else _varied_models(space, visited, rng))

    def members_of(family: Family) -> Members:
        contains = partial(family.contains, space=space)
        visited[:1].map(contains)  # meets every misspelt name, which cutting might skip
        try:
            return Members(family, cells=cut(Cell.whole(space), family.covers))
        except Opaque:
            return Members(family, models=candidates()[candidates().map(contains)], complete=small)

    found = {}
    for name, given in families.items():
        if not isinstance(given, Family) and not callable(given):
            models = _from_lists(name, given, space)
            found[name] = Members(Listed(models), models=models, complete=True)
        else:
            found[name] = members_of(given if isinstance(given, Family) else Function(given))
        _require_models(name, found[name])
    if len(found) == 1:
        # Alone, a family would be certain.
        rest = members_of(~found[name].family)
        if rest.cells or rest.models:
            found[f"not {REST}" if REST in found else REST] = rest
        return found
    for (name, one), (other_name, other) in combinations(found.items(), 2):
        if shared := _shared(one, other, space, rng):
            raise ValueError(
                f"The families {name!r} and {other_name!r} overlap: both hold the model "
                f"{shared.first_named(space)}. Make them exclusive, for example with & and ~."
            )
    return found


def _require_models(name: Hashable, members: Members) -> None:
    if members.cells or members.models:
        return
    if members.cells is None and not members.complete:
        raise ValueError(
            f"The family {name!r} seems empty: its function accepted none of the models tried. "
            "Describe it with has() and size(), or list its models."
        )
    raise ValueError(f"The family {name!r} is empty: it holds no model that the prior allows.")


def _shared(
    one: Members, other: Members, space: ModelSpace, rng: np.random.Generator
) -> Models | None:
    """Some models that are in both families."""
    if one.cells and other.cells:
        with suppress(Opaque):
            both = [part for cell in one.cells for part in cut(cell, other.family.covers)]
            return Members(one.family, both[:1]).examples(space, rng) if both else None
    for first, second in ((one, other), (other, one)):
        models = first.examples(space, rng)
        if shared := models[models.map(partial(second.family.contains, space=space))]:
            return shared
    return None
