"""Transforms fitted on a table whose rows each stand for several observations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.data.values import extremes
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.table import Table

MOST_REPEATED_ROWS = 10**6


def learn_from_repeats(
    expression: Expression, table: Table, frequencies: Floats, context: Mapping[str, Any]
) -> None:
    """Fix the means, knots and the like that the repeated rows would give."""
    columns = [table[name] for name in expression.columns]
    rows = _repeats(frequencies, columns)
    repeated = {column.name: column.array.take(rows) for column in columns}
    expression.fit(Table(pd.DataFrame(repeated)), context)
    if not expression.by_row and frequencies.max() > 1:
        raise ValueError(
            f"The value of {expression.name} in one row depends on the other rows, and can't allow "
            "for weights that count rows. Compute it yourself and add it as a column, or repeat "
            "the rows."
        )


def _repeats(frequencies: Floats, columns: Sequence[pd.Series]) -> Ints:
    """The row of each observation; of too many, evenly spaced ones and the columns' extremes."""
    ends, most = np.cumsum(frequencies), max(MOST_REPEATED_ROWS, len(frequencies))
    if ends[-1] <= most:
        return np.repeat(np.arange(len(ends)), frequencies.astype(np.int64))
    spaced = np.searchsorted(ends, (np.arange(most) + 0.5) * ends[-1] / most)
    return np.concatenate([spaced, extremes(columns)])
