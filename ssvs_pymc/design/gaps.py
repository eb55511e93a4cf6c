"""The one policy on rows that lack a value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.common.messages import DataWarning, counted, first_row, listed, some_rows, warn
from ssvs_pymc.data.rows import Matrix, dense

_LARGEST = np.float64(1e150)


@dataclass
class Tally:
    """The rows that can't be fitted, and why. The tallies of parts add up to that of the whole.

    Attributes
    ----------
    incomplete, first : how many rows hold a missing or infinite value, and the first that does.
    gaps : the number of such values in each column that has any.
    blank : whether the incomplete rows hold no value at all.
    void : the number of complete rows with zero weights, and with zero trials.
    """

    rows: int = 0
    incomplete: int = 0
    first: str = ""
    gaps: Counter[str] = field(default_factory=Counter)
    blank: bool = True
    void: Counter[str] = field(default_factory=Counter)

    def __add__(self, later: "Tally") -> "Tally":
        return Tally(
            self.rows + later.rows,
            self.incomplete + later.incomplete,
            self.first or later.first,
            self.gaps + later.gaps,
            self.blank and later.blank,
            self.void + later.void,
        )

    def refuse_gaps(self, remedy: str) -> None:
        if self.gaps:
            cause = " Those rows are empty." if self.blank and len(self.gaps) > 1 else ""
            raise ValueError(
                f"Missing or infinite values in {listed(self.gaps)}, "
                f"at {some_rows(self.incomplete, self.first)}.{cause} {remedy}"
            )

    def enforce(self, missing: str) -> None:
        """Refuse the rows that can't be fitted, or say that they are dropped."""
        if not self.rows:
            raise ValueError("The data have no rows.")
        if empty := [name for name, count in self.gaps.items() if count == self.rows]:
            raise ValueError(
                f"Every value of {listed(empty)} is missing or infinite. "
                "Leave empty columns out of the model."
            )
        if missing == "raise":
            self.refuse_gaps("Fill them in, or pass missing='drop' to leave those rows out.")
        if self.gaps:
            warn(
                f"Dropped {self.incomplete:,} of {self.rows:,} rows for missing or infinite "
                f"values in {listed(self.gaps)}.",
                DataWarning,
            )
        for role, count in self.void.items():
            warn(
                f"Dropped {counted(count, 'row')} with zero {role}, "
                "which say nothing about the response.",
                DataWarning,
            )
        if (usable := self.rows - self.incomplete - self.void.total()) < 2:
            raise ValueError(f"There is too little to fit: {counted(usable, 'usable row')}.")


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

    def tally(self) -> Tally:
        if not self.counts:
            return Tally(len(self.rows))
        count, first = int(self.rows.sum()), first_row(self.rows, self.index)
        blank = not self.some_complete and min(self.counts.values()) == count
        return Tally(len(self.rows), count, first, Counter(self.counts), blank)

    def refuse_in_new_rows(self) -> None:
        remedy = "Fill them in or leave those rows out: prediction never drops a row."
        self.tally().refuse_gaps(remedy)
