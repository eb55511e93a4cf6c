"""Numeric rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.common.messages import located

type Matrix = Floats | sparse.csc_array  # (row, column); it may be of single precision


@dataclass(frozen=True, eq=False)
class Rows:
    """Finite numeric rows, fitted or new.

    Attributes
    ----------
    X : (row, column) in the data's units, with no intercept column. It may be the user's own
        array, so it is never written to.
    y : the response; None for new rows without it.
    weights, offset : None where there are none, which means 1 and 0.
    index : the table's own index.
    extra : those of the likelihood's `columns` that were given, such as trials.
    """

    X: Matrix
    y: Floats | None
    weights: Floats | None
    offset: Floats | None
    index: pd.Index
    extra: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.index)) if self.weights is None else self.weights

    def part(self, span: slice) -> "Rows":
        y, weights, offset = (
            None if own is None else own[span] for own in (self.y, self.weights, self.offset)
        )
        extra = {name: own[span] for name, own in self.extra.items()}
        return Rows(self.X[span], y, weights, offset, self.index[span], extra)


def dense(block: Matrix) -> Floats:
    return np.asarray(block if isinstance(block, np.ndarray) else block.toarray(), dtype=np.float64)


class Unchanged:
    """Notices, from a sample of its cells, when a matrix shared with the user is changed."""

    def __init__(self, X: Matrix) -> None:
        self._X = X
        self._seen = self._sample().copy()

    def _sample(self) -> Floats:
        X = self._X
        if not isinstance(X, np.ndarray):
            return X.data[:: X.nnz // 4096 + 1]
        return X[:: len(X) // 3 + 1, :: X.shape[1] // 2048 + 1]

    def check(self) -> None:
        if not np.array_equal(self._sample(), self._seen):
            raise ValueError(
                "X was changed in place after this regression was made. The regression shares it, "
                "to save memory. Make a new regression, or pass X.copy()."
            )


def require_rows(
    valid: Bools, rule: str, values: Floats, index: pd.Index, remedy: str = ""
) -> None:
    if not valid.all():
        raise ValueError(
            f"{rule}, but not so in {located(~valid, index)}, which has "
            f"{values[valid.argmin()]:g}. {remedy or 'Correct such rows or leave them out.'}"
        )


def is_count(values: Floats) -> Bools:
    return (values >= 0) & (values == np.floor(values))
