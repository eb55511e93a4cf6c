"""The noise and the spikes, which the slab sees together as one noise of unequal variances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ssvs_pymc.common.arrays import Floats

MOST_RELUCTANCE = 4.0
COLUMNS_A_DOUBT = 4  # for each row; so many more add 1 to the odds against a spike
CROWDING = 2.0  # squared standard errors that the spike may grow by, as p rises to n
MOST_SHARE = 0.999
_RATIOS = np.geomspace(1e-4, 1e8, 97)
_EDGES = np.linspace(0, 1, 65)
_MIDDLES = np.append(0, (_EDGES[1:] + _EDGES[:-1]) / 2)


@dataclass(frozen=True, eq=False)
class Noise:
    """Row i has the variance `variance` * (1 + `ratio` * `eigenvalues`[i]).

    Attributes
    ----------
    df : the rows that these stand for. The others are 0 in X and in the response.
    share : of an average row's variance, what the spikes carry.
    """

    eigenvalues: Floats
    df: int
    variance: float
    share: float = 0.0

    @cached_property
    def _columns_a_row(self) -> float:
        return float(self.eigenvalues.sum()) / self.df

    @property
    def reluctance(self) -> float:
        """To widen the spike. With rows to spare that predicts little better, and loses terms."""
        return MOST_RELUCTANCE / (1 + (2 * self._columns_a_row) ** 2)

    @property
    def ratio(self) -> float:
        """The spike's variance over the noise's."""
        return self.share / (1 - self.share) / self._columns_a_row

    @cached_property
    def by_row(self) -> Floats:
        return self.variance * (1 + self.ratio * self.eigenvalues)

    @cached_property
    def error(self) -> float:
        """The sampling variance of a typical coefficient, with the slab's terms known."""
        return float(self.eigenvalues.sum() / (self.eigenvalues / self.by_row).sum())

    def moved(self, eigenvalues: Floats, variance: float) -> "Noise":
        """The same spike, on other rows with another noise."""
        spikes = self.ratio * self.variance * eigenvalues.sum() / self.df
        return Noise(eigenvalues, self.df, variance, float(spikes / (spikes + variance)))

    def most_share(self, row_squares: Floats, most_squares: float) -> float:
        """A wider spike could hide a clear effect of one of the terms with these squares.

        That is one standard error, given the spikes of all others, or more where columns crowd the
        rows and shrinkage matters most. All spikes together may add `most_squares` to the rows'.
        """
        widest = 1 + CROWDING * min(self._columns_a_row, 1)
        shrunken = _RATIOS[:, None] / (1 + np.outer(_RATIOS, self.eigenvalues))
        kept = (shrunken @ row_squares).max(axis=1)  # of an estimate, by its spike
        ratio = float(np.exp(np.interp(widest / (1 + widest), kept, np.log(_RATIOS))))
        spikes = min(ratio * self._columns_a_row, most_squares / self.variance / self.df)
        return min(spikes / (1 + spikes), MOST_SHARE)

    def likely_share(self, residual: Floats, leverage: Floats, most: float, known: bool) -> float:
        """The posterior median, which is 0 until the data speak for a spike, and then rises.

        The prior is 0, or else uniform up to `most`. It also leans to 0 where columns far
        outnumber rows: there spikes look like noise. `known` is said of the variance.
        """
        shares = most * _MIDDLES
        spread = 1 + np.outer(shares / (1 - shares) / self._columns_a_row, self.eigenvalues)
        squares = (residual**2 / spread).sum(axis=1).clip(1e-300)
        misfit = squares / self.variance if known else (self.df - leverage.sum()) * np.log(squares)
        log_posterior = -(np.log(spread) @ (1 - leverage) + misfit) / 2
        log_posterior[0] += np.log(
            (len(shares) - 1) * (self.reluctance + self._columns_a_row / COLUMNS_A_DOUBT)
        )
        return most * float(np.interp(0.5, softmax(log_posterior).cumsum(), _EDGES))

    def likely_variance(self, residual: Floats, leverage: Floats) -> float:
        """As it was, if the slab leaves less than half a row to tell it from."""
        if (spare := self.df - leverage.sum()) < 0.5:
            return self.variance
        return float(self.variance * np.sum(residual**2 / self.by_row) / spare)
