"""Many models, stored by their included terms, so that memory does not grow with the width."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.special import comb

from ssvs_pymc.common.arrays import BLOCK_CELLS, Bools, Floats, Ints, spans
from ssvs_pymc.common.messages import listed
from ssvs_pymc.priors.space import ModelSpace


def batches(count: int, width: int) -> list[slice]:
    """Of rows of indicators, each small enough to hold densely. There is always one."""
    return spans(count, 8 * BLOCK_CELLS // max(width, 1)) or [slice(0, 0)]


def _sparse(gamma: NDArray) -> csr_array:
    count, width = gamma.shape
    ones = np.flatnonzero(gamma.astype(bool, copy=False))
    starts = np.searchsorted(ones, np.arange(count + 1) * width)
    return csr_array((np.ones(len(ones), dtype=bool), ones % width, starts), shape=gamma.shape)


@dataclass(frozen=True, eq=False)
class Models:
    """A sequence of models."""

    rows: csr_array

    @classmethod
    def of(cls, parts: Iterable[NDArray]) -> "Models":
        """From dense (model, term) arrays, of which only one is held at a time."""
        return cls.joined([cls(_sparse(part)) for part in parts])

    @classmethod
    def joined(cls, parts: Sequence["Models"]) -> "Models":
        return cls(vstack([part.rows for part in parts], format="csr"))

    @classmethod
    def drawn(cls, draw: Callable[[int], Bools], count: int, width: int) -> "Models":
        return cls.of(draw(rows.stop - rows.start) for rows in batches(count, width))

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, rows: Ints | Bools | slice) -> "Models":
        return Models(self.rows[rows])

    def dense(self) -> Bools:
        return self.rows.toarray()

    def first_named(self, space: ModelSpace) -> str:
        """The first model, as a message shows it."""
        return f"[{listed(space.terms.named(self[:1].dense()[0] & ~space.always))}]"

    def map(self, function: Callable[[Bools], NDArray]) -> NDArray:
        """Apply a function of dense (model, term) arrays, batch by batch."""
        return np.concatenate([function(self[rows].dense()) for rows in batches(*self.rows.shape)])

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.rows.indptr)

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A 64-bit hash of each model: the wrapped sum of one random number a term."""
        codes = np.random.default_rng(0).integers(2**64, size=self.rows.shape[1], dtype=np.uint64)
        return self.rows @ codes

    def distinct(self) -> tuple["Models", Ints]:
        """The different models, and the place of each row among them."""
        _, first, place = np.unique(self.keys, return_index=True, return_inverse=True)
        return self[first], place


@dataclass(frozen=True, eq=False)
class ModelDraws:
    """Chains of models: the distinct `models`, and (chain, draw) positions among them."""

    models: Models
    index: Ints

    @classmethod
    def of(cls, gamma: NDArray) -> "ModelDraws":
        chains, length, width = gamma.shape
        parts = (gamma[one, rows] for one in range(chains) for rows in batches(length, width))
        models, index = Models.of(parts).distinct()
        return cls(models, index.reshape(chains, length))

    @cached_property
    def frequency(self) -> Floats:
        return np.bincount(self.index.ravel()) / self.index.size

    def thinned(self, most: int) -> "ModelDraws":
        """Evenly spaced draws that hold at most about this many distinct models."""
        step, length = 1, self.index.shape[1]
        while len(np.unique(self.index[:, ::step])) > most and length // step > 16:
            step += max(step // 4, 1)
        kept, index = np.unique(self.index[:, ::step], return_inverse=True)
        return self if step == 1 else ModelDraws(self.models[kept], index)


def listing_length(space: ModelSpace) -> float:
    """How many models `every_model` has to look at; infinite if that overflows."""
    with np.errstate(over="ignore"):
        return float(comb(space.free.sum(), space.sizes - space.size(space.forced_in)).sum())


def every_model(space: ModelSpace) -> Models:
    free = np.flatnonzero(space.free).tolist()

    def parts() -> Iterator[Bools]:
        for size in space.sizes - space.size(space.forced_in):
            count = comb(len(free), size, exact=True)
            flat = np.fromiter(chain.from_iterable(combinations(free, size)), np.int64)
            for rows in batches(count, len(space.terms)):
                gamma = np.tile(space.forced_in, (rows.stop - rows.start, 1))
                np.put_along_axis(gamma, flat.reshape(count, size)[rows], True, axis=1)
                yield gamma[space.log_weight(gamma) > -np.inf]

    return Models.of(parts())
