"""All that a Gaussian likelihood needs from the rows, read once."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ssvs_pymc.arrays import Floats
from ssvs_pymc.design import Rows

BLOCK_ROWS = 4096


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
    factor: Floats


def _block(rows: Rows, part: slice) -> Floats:
    assert rows.y is not None
    X = rows.X[part]
    y = rows.y[part] - (0.0 if rows.offset is None else rows.offset[part])
    return np.column_stack([X.toarray() if sparse.issparse(X) else X, y])


def scatter(rows: Rows) -> Scatter:
    count, width = rows.X.shape
    weights = np.broadcast_to(1.0, count) if rows.weights is None else rows.weights
    log_weights = 0.0 if rows.weights is None else float(np.log(weights).sum())
    if count <= width + 1:
        factor = _block(rows, slice(None))
        mean = weights @ factor / weights.sum()
        factor -= mean
        factor *= np.sqrt(weights)[:, None]
        return Scatter(count, float(weights.sum()), log_weights, mean, factor)

    step = max(BLOCK_ROWS, 4 * width)
    shift = _block(rows, slice(step)).mean(axis=0)
    triangle = np.empty((0, width + 2))
    for start in range(0, count, step):
        part = slice(start, start + step)
        root = np.sqrt(weights[part])[:, None]
        block = np.hstack([root, root * (_block(rows, part) - shift)])
        triangle = linalg.qr(np.vstack([triangle, block]), mode="r", check_finite=False)[0]
        triangle = triangle[: width + 2]
    mean = shift + triangle[0, 1:] / triangle[0, 0]
    return Scatter(count, triangle[0, 0] ** 2, log_weights, mean, triangle[1:, 1:])
