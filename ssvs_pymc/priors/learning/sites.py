"""Normal stand-ins for the slab of some terms, and the regression under them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.priors.learning.noise import Noise
from ssvs_pymc.priors.learning.slab import Estimates, Verdict

NARROWEST = 1e-6  # a site's variance, over that of its term's estimate
ROUNDING = 1e-12
JITTER = 4 * np.finfo(float).eps


def count_copies(block: Floats, widths: Ints) -> Floats:
    """(term,) about how many terms span what each does, itself included."""
    first = np.cumsum(widths) - widths
    shared = np.add.reduceat(np.add.reduceat((block.T @ block) ** 2, first), first, axis=1)
    own = np.sqrt(shared.diagonal()).clip(1e-100)
    return np.square(np.square(shared / own / own[:, None])).sum(axis=1).clip(1)


class Fitted(NamedTuple):
    """
    Attributes
    ----------
    coefficients, estimates : each term's own, given the sites of the others.
    residual, leverage : (row,)
    log_evidence : up to a constant, and before the terms' own log odds are counted.
    """

    coefficients: Floats
    estimates: Estimates
    residual: Floats
    leverage: Floats
    log_evidence: float


@dataclass(frozen=True, eq=False)
class Sites:
    """A term's columns share a variance, so that no rotation of them matters.

    Attributes
    ----------
    block : (row, column) the columns of these terms.
    copies : (term,) see `count_copies`.
    widths, variance : (term,)
    mean : (column,)
    """

    block: Floats
    copies: Floats
    widths: Ints
    variance: Floats
    mean: Floats

    @cached_property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def _by_term(self, values: Floats) -> Floats:
        """(column,) -> (term,) means."""
        return np.bincount(self.owner, values, len(self.widths)) / self.widths

    @cached_property
    def row_squares(self) -> Floats:
        """(row, term) the mean square of each term's columns."""
        first = np.cumsum(self.widths) - self.widths
        return np.add.reduceat(self.block**2, first, axis=1) / self.widths

    def fit(self, response: Floats, noise: Noise) -> Fitted:
        sds, spread = np.sqrt(noise.by_row), np.sqrt(self.variance)[self.owner]
        scaled = self.block * spread / sds[:, None]
        target = (response - self.block @ self.mean) / sds
        precision = scaled.T @ scaled
        # Dependent columns, with hardly any noise, would leave it singular to rounding.
        np.fill_diagonal(precision, precision.diagonal() * (1 + len(spread) * JITTER) + 1)
        root = (
            lapack.dtrtri(np.linalg.cholesky(precision), lower=1)[0] if len(spread) else precision
        )
        basis = scaled @ root.T
        along = target @ basis
        rest, shift = target - basis @ along, along @ root

        # Of a site's variance, the share that the data leave; dividing it out gives the estimate.
        left = self._by_term(column_norms(root) ** 2).clip(max=1 - ROUNDING)
        gap, error = spread * shift / (1 - left)[self.owner], self.variance * left / (1 - left)
        estimates = Estimates(self._by_term((self.mean + gap) ** 2), error, self.widths)

        deviance = rest @ rest + shift @ shift - 2 * np.log(root.diagonal()).sum()
        deviance += np.log(noise.by_row).sum() + (noise.df - len(sds)) * np.log(noise.variance)
        own = self._by_term(gap**2) / (self.variance + error) - estimates.squares / error
        log_evidence = float(self.widths @ (own - np.log(left)) - deviance) / 2
        leverage = column_norms(basis.T) ** 2
        return Fitted(self.mean + gap, estimates, rest * sds, leverage, log_evidence)

    def matched(self, fitted: Fitted, verdict: Verdict, step: float) -> Self:
        """So far towards the sites that give each term its posterior mean and variance.

        A doubtful term can vary more than its estimate does. Matching that would take a site whose
        mean is far out on the other side, and among near copies such sites drive each other off.
        So a term and its copies together may pull no further than its estimate.
        """
        error = fitted.estimates.error
        most = verdict.kept + (1 - verdict.kept) / (1 + self.copies)
        share = np.minimum(verdict.variance / error, most).clip(NARROWEST, 1 - JITTER)
        variance = error * share / (1 - share)
        kept = verdict.kept - (1 - verdict.kept) * variance / error
        # Weighted like this, it is the posterior's mean and variance that move by `step`.
        old, new = (1 - step) / (error + self.variance), step / (error + variance)
        old, new = old / (old + new), new / (old + new)
        mean = old[self.owner] * self.mean + (new * kept)[self.owner] * fitted.coefficients
        return replace(self, variance=old * self.variance + new * variance, mean=mean)
