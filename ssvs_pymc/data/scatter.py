"""All that a Gaussian likelihood needs from the rows, read once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
from scipy import sparse

from ssvs_pymc.common.arrays import BLOCK_CELLS, Floats, spans
from ssvs_pymc.common.limits import is_huge
from ssvs_pymc.common.workers import blas_threads, threads
from ssvs_pymc.data.columns import Columns, LazyColumns, without
from ssvs_pymc.data.rows import Rows, Unchanged, dense
from ssvs_pymc.data.triangle import triangle_of

SPARSE_SHARE = 0.08  # of cells that are stored, above which dense blocks multiply sooner
MERGED_AT_ONCE = 16
_SHIFT_ROWS = 32


@dataclass(frozen=True)
class Scatter:
    """Weighted means and centred cross-products of [X, y - offset].

    The cross-products are kept as ``factor.T @ factor``, which does not square the condition
    number. The factor has at most one row more than there are predictors.
    """

    count: int
    total_weight: float
    log_weights: float
    mean: Floats
    factor: Columns


def _response(rows: Rows, part: slice) -> Floats:
    assert rows.y is not None
    return rows.y[part] if rows.offset is None else rows.y[part] - rows.offset[part]


def _block(rows: Rows, part: slice) -> Floats:
    return np.column_stack([dense(rows.X[part]), _response(rows, part)])


def _uncompressed(rows: Rows) -> Scatter:
    """The centred rows are their own factor, where a triangle would be no smaller or too large."""
    count, width = rows.X.shape
    weights = rows.weights_or_ones
    root, total = np.sqrt(weights), float(weights.sum())
    if is_huge(count, width):
        y, columns = _response(rows, slice(None)), np.arange(width + 1)
        raw = LazyColumns(
            rows.X, y, root, np.zeros((count, 0)), columns, np.ones(width + 1), Unchanged(rows.X)
        )
        mean, factor = root @ raw / total, without(raw, root[:, None] / np.sqrt(total))
    else:
        factor = _block(rows, slice(None))
        mean = weights @ factor / total
        factor -= mean
        factor *= root[:, None]
    return Scatter(count, total, float(np.log(weights).sum()), mean, factor)


def scatter(rows: Rows) -> Scatter:
    """Reduce the rows block by block, on as many threads as BLAS would use."""
    count, width = rows.X.shape
    if count <= width + 1 or is_huge(count, width):
        return _uncompressed(rows)

    cells = width
    if not isinstance(rows.X, np.ndarray):
        rows = replace(rows, X=rows.X.tocsr())
        cells = rows.X.size // count + 2 if _is_thin(rows) else width
    # A block must have work enough to outweigh factoring its Gram matrix.
    step = max(BLOCK_CELLS // cells, 4 * width**2 // cells)
    with threads(blas_threads()) as pool:
        return merged(pool.map(partial(block_scatter, rows), spans(count, step)))


def block_scatter(rows: Rows, part: slice = slice(None)) -> Scatter:
    """The scatter of rows few enough to copy."""
    shift = _shift(rows, part)
    if _is_thin(rows):
        shift[:-1] = 0.0  # it would fill X in; a large mean is then one more weak direction
    block: Any = (_sparse_shifted if _is_thin(rows) else _dense_shifted)(rows, part, shift)
    if rows.weights is None:
        return _centred(block, shift, block.shape[0], 0.0)
    root = np.sqrt(rows.weights[part])
    if sparse.issparse(block):
        block.data *= np.repeat(root, np.diff(block.indptr))
    else:
        block *= root[:, None]
    return _centred(block, shift, len(root), float(np.log(rows.weights[part]).sum()))


def merged(parts: Iterable[Scatter]) -> Scatter:
    """The scatter of all the parts' rows together."""
    parts = iter(parts)
    total = next(parts)
    for batch in batched(parts, MERGED_AT_ONCE):
        total = _merged([total, *batch])
    return total


def _merged(parts: Sequence[Scatter]) -> Scatter:
    """Each part stands as its factor's rows, and one row at its mean that has all its weight."""
    means = np.array([part.mean for part in parts])
    weights = np.array([part.total_weight for part in parts])
    shift = _centre(means, weights)
    between = np.sqrt(weights)[:, None] * np.column_stack([np.ones(len(parts)), means - shift])
    within = np.pad(np.vstack([part.factor for part in parts]), [(0, 0), (1, 0)])
    count, log_weights = sum(p.count for p in parts), sum(p.log_weights for p in parts)
    return _centred(np.vstack([between, within]), shift, count, log_weights)


def _centre(values: Floats, weights: Floats) -> Floats:
    """The weighted mean row; exact in a constant column, so that this stays constant."""
    origin = values[weights.argmax()]
    return origin + weights @ (values - origin) / weights.sum()


def _centred(block: Any, shift: Floats, count: int, log_weights: float) -> Scatter:
    """From the weighted rows [1, X - shift, y - shift]."""
    triangle = triangle_of(block)
    mean = shift + triangle[0, 1:] / triangle[0, 0]
    return Scatter(count, float(triangle[0, 0] ** 2), log_weights, mean, triangle[1:, 1:].copy())


def _is_thin(rows: Rows) -> bool:
    return sparse.issparse(rows.X) and rows.X.size < SPARSE_SHARE * np.prod(rows.X.shape)


def _shift(rows: Rows, part: slice) -> Floats:
    """Roughly the part's mean. Without it, the digits of a large mean would be squared away."""
    span = range(rows.X.shape[0])[part]
    few = slice(span.start, span.stop, len(span) // _SHIFT_ROWS + 1)
    values = _block(rows, few)
    return _centre(values, np.ones(len(values)) if rows.weights is None else rows.weights[few])


def _dense_shifted(rows: Rows, part: slice, shift: Floats) -> Floats:
    X = rows.X[part]
    X = X if isinstance(X, np.ndarray) else X.toarray()
    block = np.empty((len(X), X.shape[1] + 2), order="F" if X.strides[0] < X.strides[1] else "C")
    np.subtract(X, shift[:-1], out=block[:, 1:-1])
    block[:, 0], block[:, -1] = 1.0, _response(rows, part) - shift[-1]
    return block


def _sparse_shifted(rows: Rows, part: slice, shift: Floats) -> Any:
    y = _response(rows, part)[:, None] - shift[-1]
    columns = [sparse.csr_array(np.ones_like(y)), rows.X[part], sparse.csr_array(y)]
    return sparse.hstack(columns, "csr")
