"""What is kept of rows that are never in memory together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import Scatter, block_scatter, merged

_SAMPLE_CELLS = 2**18
_FEWEST_SAMPLED = 512


def spread_over(count: int, most: int) -> Ints:
    """Evenly spaced positions among `count`: all, if there are no more than `most`."""
    return np.arange(count) if count <= most else np.arange(most) * count // most


@dataclass(frozen=True, eq=False)
class Digest:
    """The scatter of some rows, and a sample of them that holds the least and greatest response."""

    scatter: Scatter
    sample: Rows

    @classmethod
    def of(cls, rows: Rows) -> "Digest":
        return cls(block_scatter(rows), _sample(rows.X, np.asarray(rows.y)))

    @classmethod
    def merge(cls, parts: Sequence["Digest"]) -> "Digest":
        X = np.vstack([part.sample.X for part in parts])
        y = np.concatenate([np.asarray(part.sample.y) for part in parts])
        return cls(merged(part.scatter for part in parts), _sample(X, y))

    def stand_ins(self) -> Floats:
        """A few rows on which a combination of columns is constant just if it is so on all rows."""
        mean, factor = self.scatter.mean[:-1], self.scatter.factor[:, :-1]
        return np.vstack([mean, mean + factor * np.sqrt(len(factor) / self.scatter.total_weight)])

    def take(self, columns: Ints | list[int] | None) -> "Digest":
        """With only these columns of X, where -1 stands for zeros; None keeps all."""
        if columns is None:
            return self
        with_y = np.append(columns, len(self.scatter.mean) - 1)
        mean = self.scatter.mean[with_y] * (with_y >= 0)
        factor = np.linalg.qr(self.scatter.factor[:, with_y] * (with_y >= 0), mode="r")
        X = self.sample.X[:, columns] * (with_y[:-1] >= 0)
        return Digest(replace(self.scatter, mean=mean, factor=factor), replace(self.sample, X=X))


def _sample(X: Floats, y: Floats) -> Rows:
    most = max(_SAMPLE_CELLS // (X.shape[1] + 8), _FEWEST_SAMPLED)
    rows = np.union1d(spread_over(len(y), most), [y.argmin(), y.argmax()])
    return Rows(X[rows], y[rows], None, None, pd.RangeIndex(len(rows)))
