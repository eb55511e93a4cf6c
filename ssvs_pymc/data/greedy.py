"""A first, rough fit of wide data, where least squares on every column is no fit at all."""

import math
from typing import Any, NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints, spans
from ssvs_pymc.data.columns import Columns

PATIENCE = 10  # steps without improvement
SMALLEST_SHARE = 1e-14  # of a column's or the response's squares, below which there is rounding
CLOSE = 0.8
MOST_PAIRED = 12
PAIRING_WORK = 5e9  # multiplications
PAIRING_CELLS = 2**27


class Greedy(NamedTuple):
    columns: Ints
    paired: Ints  # those that entered two at a time, or nearly did
    sd: float


def _close_pairs(data: Columns, norms: Floats) -> tuple[Ints, Ints, Floats]:
    """Each column with its most correlated one, if that is close but no copy, and the correlation.

    Where all pairs are too many, only columns that stand near each other are compared.
    """
    rows, width = data.shape
    found: list[tuple[Any, ...]] = [
        (np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0))
    ]
    step = int(np.clip(PAIRING_WORK / (rows * width), 32, 4096))
    for span in spans(width, step) if rows * width <= PAIRING_CELLS else ():
        unit = (data[:, span] / norms[span]).astype(np.float32)
        for part in spans(unit.shape[1], 256):
            products = unit[:, part].T @ unit
            sizes = abs(products)
            sizes[sizes > 1 - 1e-5] = 0
            partner = sizes.argmax(axis=1)
            own = np.flatnonzero(sizes[np.arange(len(sizes)), partner] > CLOSE)
            first = span.start + part.start
            found.append((first + own, span.start + partner[own], products[own, partner[own]]))
    one, other, correlation = map(np.concatenate, zip(*found, strict=True))
    return one, other, correlation


def forward_selection(data: Columns, norms: Floats, response: Floats, df: int) -> Greedy:
    """The model on the greedy path with the least extended BIC (Chen and Chen 2008).

    A step may add two close columns at once: their difference can matter where neither does alone.
    """
    total = float(response @ response) or 1.0  # a working response may be constant
    penalty = math.log(df + 1) + 2 * math.log(len(norms))
    one, other, correlation = _close_pairs(data, norms)
    residual, covariance, unexplained = (
        response.copy(),
        response @ data / norms,
        np.ones(len(norms)),
    )
    basis = np.empty((0, len(response)))
    chosen: list[int] = []
    paired: list[int] = []
    rss, best = total, (df * math.log(total), 0, total)

    def criterion(rss: float, size: int) -> float:
        return df * math.log(max(rss, SMALLEST_SHARE * total)) + size * penalty

    while len(chosen) < min(df // 3, best[1] + PATIENCE):
        gains = covariance**2 / np.where(
            unexplained > math.sqrt(SMALLEST_SHARE), unexplained, np.inf
        )
        step = [int(gains.argmax())]
        together = gains[one] + (covariance[other] - correlation * covariance[one]) ** 2 / (
            1 - correlation**2
        )
        together *= (gains[one] > 0) & (gains[other] > 0)
        if len(one):
            pair = [int(ends[together.argmax()]) for ends in (one, other)]
            with_pair, alone = criterion(rss - together.max(), 2), criterion(rss - gains.max(), 1)
            if with_pair < min(alone, criterion(rss, 0)) + penalty:
                paired += pair
                step = pair if with_pair < alone else step
        if not gains.max() > 0:
            break
        for column in step:
            direction = data[:, column] - (basis @ data[:, column]) @ basis
            basis = np.vstack([basis, direction / (np.linalg.norm(direction) or 1.0)])
            length, shared = residual @ basis[-1], basis[-1] @ data / norms
            residual -= length * basis[-1]
            covariance, unexplained = covariance - length * shared, unexplained - shared**2
        chosen += step
        rss = max(float(residual @ residual), SMALLEST_SHARE * total)
        best = min(best, (criterion(rss, len(chosen)), len(chosen), rss))
    columns = np.array(chosen[: best[1]], dtype=np.int64)
    return Greedy(
        columns, np.array(paired[:MOST_PAIRED], dtype=np.int64), math.sqrt(best[2] / (df - best[1]))
    )
