"""Numeric rows, and the one policy on rows that lack a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.messages import DataWarning, listed, warn

type Matrix = Any  # (row, column): a float64 or float32 array, or a scipy.sparse.csc_array

BLOCK_CELLS = 2**17  # temporaries of this size stay in cache
_LARGEST = np.float64(1e150)


@dataclass(frozen=True, eq=False)
class Rows:
    """Finite numeric rows, fitted or new.

    Attributes
    ----------
    X : (row, column) in the data's units, with no intercept column. It may be the user's own
        array, so it is never written to.
    y : the response; None for new rows without it.
    weights, offset, trials : None where there are none, which means 1, 0 and 1.
    index : the table's own index.
    """

    X: Matrix
    y: Floats | None
    weights: Floats | None
    offset: Floats | None
    trials: Floats | None
    index: pd.Index


def dense(block: Matrix) -> Floats:
    return np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=np.float64)


def spans(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def located(rows: Bools, index: pd.Index) -> str:
    """Say how many rows are marked, and which is the first."""
    first = index[[int(rows.argmax())]].tolist()[0]
    count = int(rows.sum())
    return f"row {first!r}" if count == 1 else f"{count:,} rows (the first is row {first!r})"


class Gaps:
    """Collects the rows that hold a missing or infinite value, and the columns at fault."""

    def __init__(self, index: pd.Index) -> None:
        self.index = index
        self.rows = np.zeros(len(index), dtype=bool)
        self.counts: dict[str, int] = {}
        self.some_complete = False  # whether any column has no gap

    def add(self, name: str, absent: Bools) -> None:
        if absent.any():
            self.rows |= absent
            self.counts[name] = int(absent.sum())
        else:
            self.some_complete = True

    def add_vectors(self, vectors: Mapping[str, Floats]) -> None:
        for name, values in vectors.items():
            self.add(name, ~np.isfinite(values))

    def add_matrix(self, names: Sequence[str], X: Matrix) -> None:
        """One pass over X: only a column whose sum is not finite is looked at again."""
        with np.errstate(all="ignore"):
            if sparse.issparse(X):
                sums = X.sum(axis=0)
            elif X.flags.forc:
                sums = np.ones(len(X), X.dtype) @ X
            else:  # BLAS would copy a strided view
                sums = np.einsum("ij->j", X)
        if (huge := np.isfinite(sums) & (np.abs(sums) > _LARGEST)).any():
            raise ValueError(
                f"Column {names[int(huge.argmax())]!r} has values too large to square. Rescale "
                "it or, if they are codes for missing values, set them to NaN."
            )
        self.some_complete |= bool(np.isfinite(sums).any())
        for column in np.flatnonzero(~np.isfinite(sums)).tolist():
            self.add(names[column], ~np.isfinite(dense(X[:, column : column + 1])[:, 0]))

    def _refuse(self, remedy: str) -> None:
        if self.counts:
            blank = not self.some_complete and min(self.counts.values()) == self.rows.sum()
            cause = " Those rows are empty." if blank and len(self.counts) > 1 else ""
            raise ValueError(
                f"Missing or infinite values in {listed(self.counts)}, "
                f"at {located(self.rows, self.index)}.{cause} {remedy}"
            )

    def refuse_in_new_rows(self) -> None:
        self._refuse("Fill them in or leave those rows out: prediction never drops a row.")

    def complete_rows(self, missing: str) -> Bools:
        """The rows to fit, under the policy `missing`."""
        if missing not in ("raise", "drop"):
            raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
        if not len(self.rows):
            raise ValueError("The data have no rows.")
        if empty := [name for name, count in self.counts.items() if count == len(self.rows)]:
            raise ValueError(
                f"Every value of {listed(empty)} is missing or infinite. "
                "Leave empty columns out of the model."
            )
        if missing == "raise":
            self._refuse("Fill them in, or pass missing='drop' to leave those rows out.")
        if self.counts:
            warn(
                f"Dropped {self.rows.sum():,} of {len(self.rows):,} rows for missing or infinite "
                f"values in {listed(self.counts)}.",
                DataWarning,
            )
        return ~self.rows
