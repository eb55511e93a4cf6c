"""The slab and the inclusion rate, and what they make of a normal estimate of each term."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.priors.models import MOST_RATE, learned_model_prior

EFFECTS_TO_NARROW = 7.0  # a handful of effects says too little about the size of the next
TAIL, TAIL_ERRORS = 0.02, 3.0


class Estimates(NamedTuple):
    """By term: the mean square of its coefficients' estimates, and the variance of each."""

    squares: Floats
    error: Floats
    widths: Ints


class Verdict(NamedTuple):
    """By term.

    Attributes
    ----------
    kept : the posterior mean of its coefficients, over their estimates.
    variance : their posterior variance.
    tally : (3, term) its inclusion probability, and what it adds to the slab's squares and count.
    """

    log_odds: Floats
    kept: Floats
    variance: Floats
    tally: Floats


class Slab(NamedTuple):
    """
    Attributes
    ----------
    variance : of a term's coefficients together, beyond that of their spikes.
    least : the floor under it, for a term of one column.
    rate : the prior inclusion probability.
    """

    variance: float
    least: float
    rate: float

    def by_column(self, widths: Ints | int) -> Floats:
        """A term's columns are told from noise together, so each of many may be narrower."""
        return np.maximum(self.variance / widths, self.least / np.sqrt(widths))

    def judge(self, estimates: Estimates) -> Verdict:
        """The slab has a tail like Cauchy's: a second normal, as wide as the estimate needs.

        Its weight falls beyond the slab, or beyond the term's own standard errors if those are
        wider. Terms that help only together need huge coefficients, and should not pay for that.
        """
        squares, error, widths = estimates
        usual = self.by_column(widths)
        reach = np.maximum(usual, TAIL_ERRORS**2 * error)
        variances = np.array([usual, np.maximum(usual, squares - error)])
        kept = variances / (variances + error)
        log_odds = widths / 2 * (kept * squares / error - np.log1p(variances / error))
        log_odds += math.log(self.rate / (1 - self.rate))
        log_odds[0] += math.log1p(-TAIL)
        log_odds[1] += math.log(TAIL) + np.log(reach / variances[1]).clip(max=0) / 2
        total, in_tail = np.logaddexp(*log_odds), expit(log_odds[1] - log_odds[0])
        included, gap = expit(total), kept[1] - kept[0]
        mean = kept[0] + in_tail * gap
        doubt = in_tail * (1 - in_tail) * gap**2 + expit(-total) * mean**2
        count = included * (1 - in_tail) * kept[0]
        tally = np.array([included, count * kept[0] * squares * widths, count])
        return Verdict(total, included * mean, included * (mean * error + doubt * squares), tally)

    def updated(self, tally: Floats, terms: int, df: int, peak: float, least: float) -> "Slab":
        """A step towards the most probable values, from the sums of `Verdict.tally`.

        Below its `peak`, the variance's prior falls as fast as `EFFECTS_TO_NARROW` small effects
        raise the likelihood. Above, it falls slowly.
        """
        included, squares, count = tally
        weight = EFFECTS_TO_NARROW * max(self.variance, least)
        pull = (EFFECTS_TO_NARROW + 1) * weight / (weight + peak)
        rate = (included + 1) / (terms + learned_model_prior(terms, df).b + 1)
        return Slab((squares + weight) / (count + pull), least, min(rate, MOST_RATE))

    @classmethod
    def eager(cls, tally: Floats, terms: int, df: int, least: float) -> "Slab":
        """As `updated`, with no prior to hold terms back, until they use up half of the rows."""
        included, squares, count = tally
        rate = min(included + 1, MOST_RATE * min(terms, df)) / terms
        return cls(squares / count if count else 0.0, least, rate)

    def log_empty(self, terms: int, df: int) -> float:
        """The log prior of the rate, with the chance that it leaves every term out."""
        return (terms + learned_model_prior(terms, df).b - 1) * math.log1p(-self.rate)
