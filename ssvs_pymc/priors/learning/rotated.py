"""A Gaussian problem, on the axes along which the spikes are independent noise."""

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.data.columns import column_norms, row_products
from ssvs_pymc.data.reduction import Linearised


class Rotated:
    """Only the columns that are asked for get rotated, and without a spike none do.

    Attributes
    ----------
    eigenvalues : (row,) of X X'; all 1 without a spike.
    squares : (column,) squared lengths.
    """

    def __init__(self, problem: Linearised, with_spike: bool) -> None:
        self.source, self.columns, self.known_variance = problem, problem.columns, problem.variance
        self.with_spike, self.eigenvalues = with_spike, np.ones(len(problem.response))
        if with_spike:
            values, self._axes = np.linalg.eigh(row_products(problem.columns))
            self.eigenvalues = values.clip(0)
        self.response = self._turned(problem.response)
        self.squares = column_norms(problem.columns) ** 2

    def _turned(self, rows: Floats) -> Floats:
        return self._axes.T @ rows if self.with_spike else rows

    def block(self, columns: Ints) -> Floats:
        return self._turned(self.columns[:, columns])

    def products(self, rows: Floats) -> Floats:
        """(any, row) -> (any, column), in one pass over the data."""
        return (rows @ self._axes.T if self.with_spike else rows) @ self.columns
