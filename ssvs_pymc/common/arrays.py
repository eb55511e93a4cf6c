"""The array types that the package passes around, and ways to cut and join them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
type Draws = dict[str, Any]  # arrays by name, or sparse matrices with one row a draw

CACHE_CELLS = 2**17  # temporaries of this size stay in cache
BLOCK_CELLS = 2**19  # and of this size, are worth a matrix product


def spans(length: int, step: int) -> list[slice]:
    """A range, cut into blocks."""
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def from_slots(members: NDArray, values: NDArray, width: int) -> csr_array:
    """(..., slot) members, padded with -1, and their values, as a matrix with one row a draw."""
    shape = math.prod(members.shape[:-1]), members.shape[-1]
    members, values = members.reshape(shape), values.reshape(shape)
    draw, slot = np.nonzero(members >= 0)
    return csr_array((values[draw, slot], (draw, members[draw, slot])), (len(members), width))


def to_slots(matrix: csr_array) -> tuple[NDArray[np.int32], Floats]:
    """The inverse of `from_slots`."""
    counts = np.diff(matrix.indptr)
    filled = np.arange(max(counts.max(initial=0), 1)) < counts[:, None]
    members, values = np.full(filled.shape, -1, dtype=np.int32), np.zeros(filled.shape)
    members[filled], values[filled] = matrix.indices, matrix.data
    return members, values


def end_to_end(parts: Sequence[Draws]) -> Draws:
    def join(arrays: list[Any]) -> Any:
        return vstack(arrays, format="csr") if issparse(arrays[0]) else np.concatenate(arrays)

    return {name: join([part[name] for part in parts]) for name in parts[0]}


def by_chain(draws: Draws, chains: int) -> Draws:
    """(draw, ...) arrays of one chain after another, as (chain, draw, ...) ones."""
    return {name: own.reshape(chains, -1, *own.shape[1:]) for name, own in draws.items()}
