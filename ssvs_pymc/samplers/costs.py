"""What each piece of work costs, in rough nanoseconds.

Work is counted and never timed, so that a seed gives one answer. How much of it a job may spend is
that job's own choice, and stands beside it.
"""

import numpy as np

from ssvs_pymc.kernels.lanes import LANES, whole_lanes
from ssvs_pymc.kernels.selection import Rules
from ssvs_pymc.kernels.tableau import Tableau

SECOND = 1e9
NODES_A_MODEL = 25  # of the quadrature over the noise variance
PYMC_EVALUATION = 60e3  # of a model's density and gradient; mostly Python's
ENUMERATION_GAIN = 100  # how much less a model costs in an enumeration than alone


class Moves:
    """Of the jump process, in a model of so many `columns`.

    `reweighted` says whether every cycle forgets the Gram rows.
    """

    def __init__(self, tableau: Tableau, rules: Rules, reweighted: bool) -> None:
        self.rows, self.width, self.reweighted = len(tableau.data), len(tableau.pivot), reweighted
        self.terms, self.children, self.movable = map(
            len, (rules.free, rules.children, rules.movable)
        )
        self.vectors = self.width // LANES
        self.block_widths = np.diff(rules.first_column)[rules.blocks].astype(float)
        self.gram_row = 20 + 0.5 * self.rows * self.vectors

    def _toggle(self, columns: float) -> float:
        return 30 + columns * (2 + 0.6 * self.vectors)

    def event(self, columns: float) -> float:
        cost = 50 + 8 * self.vectors + 3 * self.children + self._toggle(columns)
        if self.reweighted:
            # Every second event adds a column. A refresh counts the Gram rows of the usual ones.
            cost += max(1 - (2 * columns + 10) / self.width, 0) / 2 * self.gram_row
        return cost

    def previews(self, columns: float) -> float:
        """One look at every term of several columns."""
        widths = self.block_widths
        return float(np.sum(60 + widths**2 * (columns + widths / 3) / 2))

    def _rebuild(self, columns: float, looks: int) -> float:
        """The tableau afresh, with so many looks at every term."""
        cost = 400 + 4 * looks * self.terms + looks * self.previews(columns)
        return cost + (columns * self._toggle(columns / 2) + columns**2 * (2 + columns / 30))

    def collapsed_refresh(self, columns: float, reads_rows: bool) -> float:
        """All of a Gaussian cycle but its jump."""
        cost = self._rebuild(columns, looks=1)
        if reads_rows:
            cost += self.rows * (12 + 0.6 * columns) + self.gram_row
        if self.reweighted:
            cost += min(2 * columns + 10, self.width) * self.gram_row
        return cost

    def surrogate_refresh(self, columns: float, point_cells: int) -> float:
        """All of a proposal but its jump."""
        cost = self._rebuild(columns, looks=2)
        cost += self.rows * (30 + 0.6 * columns) + self.gram_row
        cost += 0.2 * point_cells
        if self.reweighted:
            cost += min(columns + 5, self.width) * self.gram_row
        return cost

    @property
    def two_sweeps(self) -> float:
        return 2 * self.movable * (40 + 4 * self.children)

    def refocus(self, members: int, gathered: int, all_columns: int, lazy: bool) -> float:
        """Drawing a new set of columns, of which so many must be `gathered`."""
        gram = min(40 + 2 * members, self.width) * self.gram_row
        return 150e3 + 3 * all_columns + self.rows * gathered * (8 if lazy else 2) + gram


def dense_cycle(columns: int, collapsed: bool) -> float:
    return 500 + (4 if collapsed else 1) * columns * (40 + 3 * columns + columns**2 / 8)


def log_likelihood(rows: int, rank: int, cells: int, levels: int) -> float:
    """With its gradient. A basis of many `cells` misses the cache."""
    return 100 + rows * (2 + (0.2 if cells > 2**20 else 0.1) * rank) + 6 * levels


def importance_draw(likelihood: float, directions: float) -> float:
    return 100 + likelihood / 2 + 15 * directions


def simulated_evidence(likelihood: float, size: float, directions: float, draws: int) -> float:
    return 1e6 + likelihood * (10 + size) + draws * importance_draw(likelihood, directions)


def _least_squares(rows: int, columns: float) -> float:
    return 100 + columns**2 * (3 + 0.3 * (whole_lanes(rows) + columns) / LANES)


def zellner_evidence(rows: int, columns: float, mixture: bool) -> float:
    return _least_squares(rows, columns) + (5000 if mixture else 100)


def normal_evidence(rows: int, columns: float) -> float:
    return NODES_A_MODEL * (_least_squares(rows, columns) + 4 * rows)


def correlated_evidence(rows: int, all_columns: int) -> float:
    return 5000 + rows * all_columns * (100 + 3 * all_columns)


def enumerated_leaf(terms: int, lane_terms: int) -> float:
    return 100 + 6 * terms + 2**lane_terms * 1.3


def weighing(terms: int, asks_family: bool) -> float:
    """One model's prior weight, and whether a family holds it."""
    return 1000 + 3 * terms + (4000 if asks_family else 0)


def prior_draw(terms: int, size: float) -> float:
    return 20 * (terms + size)


def chain_start(terms: int) -> float:
    """Of the chains that sample within a family."""
    return 0.01 * SECOND + 100_000 * terms


def chain_draw(terms: int) -> float:
    return 25_000 + 60 * terms


def walk_step(walkers: int, evaluation: float, terms: int) -> float:
    return 150_000 + walkers * (evaluation + 20 * terms)
