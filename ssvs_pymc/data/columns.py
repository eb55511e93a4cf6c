"""Matrices too large to copy, behind the few operations that the package needs of a matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ssvs_pymc.common.arrays import BLOCK_CELLS, Floats, Ints, spans
from ssvs_pymc.common.limits import require_memory
from ssvs_pymc.data.rows import Matrix, Unchanged, dense

type Columns = Floats | LazyColumns


@dataclass(frozen=True, eq=False)
class LazyColumns:
    """(I - B B') diag(root_weights) [X, y][:, chosen] diag(scale), never formed. B is `basis`."""

    X: Matrix
    y: Floats
    root_weights: Floats
    basis: Floats
    chosen: Ints
    scale: Floats
    unchanged: Unchanged

    __array_ufunc__ = None  # so that `array @ self` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.chosen)

    def __len__(self) -> int:
        return len(self.y)

    def _projected(self, columns: Floats) -> Floats:
        return columns - self.basis @ (self.basis.T @ columns)

    def __getitem__(self, where: tuple[slice, Any]) -> Floats:
        """Some whole columns, as an array."""
        self.unchanged.check()
        chosen, last = np.atleast_1d(self.chosen[where[1]]), self.X.shape[1]
        require_memory(16 * len(self) * len(chosen), f"A dense copy of {len(chosen):,} columns")
        raw = dense(self.X[:, np.minimum(chosen, last - 1)])
        raw[:, chosen == last] = self.y[:, None]
        columns = self._projected(raw * self.root_weights[:, None]) * self.scale[where[1]]
        return columns if np.ndim(self.chosen[where[1]]) else columns[:, 0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:, :]

    def __rmatmul__(self, left: Floats) -> Floats:
        """One pass over X."""
        self.unchanged.check()
        left = self._projected(left.T).T * self.root_weights
        if sparse.issparse(self.X) or self.X.dtype == left.dtype:
            parts = [left @ self.X]
        else:
            parts = [left @ dense(self.X[:, span]) for span in self._spans]
        products = np.concatenate([*parts, (left @ self.y)[..., None]], axis=-1)
        return products.take(self.chosen, axis=-1) * self.scale

    def __mul__(self, scale: Floats) -> "LazyColumns":
        return self._alike(scale=self.scale * scale)

    def __truediv__(self, scale: Floats) -> "LazyColumns":
        return self * (1 / scale)

    def take(self, columns: Ints, axis: int) -> "LazyColumns":
        return self._alike(chosen=self.chosen[columns], scale=self.scale[columns])

    def _alike(self, **changes: Any) -> "LazyColumns":
        other = replace(self, **changes)
        vars(other)["squares"] = self.squares
        return other

    @property
    def _spans(self) -> list[slice]:
        return spans(self.X.shape[1], 4 * BLOCK_CELLS // len(self))

    @cached_property
    def squares(self) -> Floats:
        """Of all the columns of [X, y], before `chosen` and `scale`."""
        root = self.root_weights[:, None]
        if sparse.issparse(self.X):
            weighted = sparse.csc_array(self.X.astype(np.float64) * root)
            explained = ((weighted.T @ self.basis) ** 2).sum(axis=1)
            parts = [np.maximum((weighted**2).sum(axis=0) - explained, 0)]
        else:
            parts = [
                column_norms(self._projected(self.X[:, span] * root)) ** 2 for span in self._spans
            ]
        return np.concatenate([*parts, column_norms(self._projected(self.y[:, None] * root)) ** 2])


def column_norms(matrix: Columns) -> Floats:
    if isinstance(matrix, LazyColumns):
        return np.sqrt(matrix.squares[matrix.chosen]) * abs(matrix.scale)
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def without(matrix: Columns, basis: Floats) -> Columns:
    """What is left of each column, outside the span of these orthonormal ones."""
    if isinstance(matrix, LazyColumns):
        return replace(matrix, basis=np.hstack([matrix.basis, basis]))
    return matrix - basis @ (basis.T @ matrix)


def row_products(matrix: Columns) -> Floats:
    """matrix @ matrix.T, without a copy of lazy columns."""
    products = np.zeros((len(matrix), len(matrix)))
    for span in spans(matrix.shape[1], max(4 * BLOCK_CELLS // len(matrix), 256)):
        block = matrix[:, span]
        products += block @ block.T
    return products
