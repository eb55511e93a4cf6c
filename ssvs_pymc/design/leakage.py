"""Finds columns that give the response away."""

import numpy as np
from scipy.special import gammaln

from ssvs_pymc.common.arrays import CACHE_CELLS, Bools, Floats, Ints, spans
from ssvs_pymc.data.rows import Matrix, dense

_UNEXPLAINED = 1e-4  # 1 - r^2 under which a correlation counts as perfect
_LOG_CHANCE = np.log(1e-6)  # that any column of noise would look so
_SAMPLES = (24, 512, 100_000)


def giveaways(X: Matrix, y: Floats, frequencies: Floats | None = None) -> dict[int, str]:
    """The columns that give y away, each with the reason. A row counts `frequencies` times."""
    n, width = X.shape
    suspects = np.arange(width)
    extremes = [y.argmin(), y.argmax()]
    for size in _SAMPLES:
        rows = np.union1d(np.arange(0, n, max(n // size, 1)), extremes)
        rows = rows[np.argsort(y[rows], kind="stable")]
        parts = spans(len(suspects), 16 * CACHE_CELLS // len(rows))
        counts = np.ones(len(rows)) if frequencies is None else frequencies[rows]
        suspicious = [_suspicious(_cells(X, rows, suspects[p]), y[rows], counts) for p in parts]
        suspects = suspects[np.concatenate(suspicious)]
        if not len(suspects) or len(rows) == n:
            break
    reasons = {
        int(column): _reason(_cells(X, rows, column[None])[:, 0], y[rows], counts, width)
        for column in suspects[:1000]
    }
    return {column: reason for column, reason in reasons.items() if reason}


def _cells(X: Matrix, rows: Ints, columns: Ints) -> Floats:
    return dense(X[np.ix_(rows, columns)] if isinstance(X, np.ndarray) else X[:, columns][rows])


def _unexplained(X: Floats, y: Floats, counts: Floats) -> Floats:
    shares = counts / counts.sum()
    X, y = X - shares @ X, np.sqrt(counts) * (y - shares @ y)
    X *= np.sqrt(counts)[:, None]
    with np.errstate(all="ignore"):
        return 1 - (y / np.linalg.norm(y) @ X) ** 2 / np.einsum("ij,ij->j", X, X)


def _in_order(X: Floats, y: Floats) -> Bools:
    """Whether each column never falls, or never rises, as the sorted y rises."""
    starts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    low, high = X, X
    if len(starts) < len(y):
        low, high = np.minimum.reduceat(X, starts), np.maximum.reduceat(X, starts)
    monotone = (high[:-1] <= low[1:]).all(axis=0) | (low[:-1] >= high[1:]).all(axis=0)
    return monotone & ((low[0] != high[-1]) | (high[0] != low[-1]))


def _suspicious(X: Floats, y: Floats, counts: Floats) -> Bools:
    return _in_order(X, y) | (_unexplained(X, y, counts) < 100 * _UNEXPLAINED)


def _reason(x: Floats, y: Floats, counts: Floats, width: int) -> str | None:
    ties = np.bincount(np.unique(y, return_inverse=True)[1], counts)
    log_orders = gammaln(counts.sum() + 1) - gammaln(ties + 1).sum()
    # With few rows, or few events, a column of noise could be in the order of y.
    by_chance = np.log(2 * width) - log_orders > _LOG_CHANCE
    unexplained = _unexplained(x[:, None], y, counts)[0]
    if unexplained < 1e-14 and (len(ties) >= 6 or not by_chance):
        return "equals it up to shift and scale"
    if by_chance:
        return None
    if unexplained < _UNEXPLAINED:
        return "is almost perfectly correlated with it"
    if not _in_order(x[:, None], y)[0]:
        return None
    points = np.unique(np.column_stack([x, y]), axis=0)
    x_values = len(np.unique(x))
    fixes_y = len(points) == x_values
    # A strong effect can put a few rows in order, but not many, and not along a smooth curve.
    if min(x_values, len(ties)) >= 40 or (fixes_y and len(ties) >= 10 and _is_curve(points)):
        return "is a monotone transform of it"
    if fixes_y and len(ties) <= counts.sum() / 4:
        return "separates its values perfectly"
    return None


def _is_curve(points: Floats) -> bool:
    run, rise = np.diff(points, axis=0).T
    bends = np.diff(rise / run)
    return bool((bends > 0).all() or (bends < 0).all())
