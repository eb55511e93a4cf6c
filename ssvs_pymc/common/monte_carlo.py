"""Monte Carlo error, effective sample size and R-hat, for thousands of series at once.

These are the split-chain estimators for a mean (Vehtari et al. 2021), with the autocorrelations of
batch means, in one array pass. An ESS or R-hat that a user is shown comes from `mixing` instead.
Every function takes draws of shape (chain, draw, ...).
"""

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats

BATCHES = 64  # in each half of a chain
FEWEST_DRAWS = 4


def _halves(draws: NDArray) -> NDArray:
    chains, length = draws.shape[:2]
    return draws[:, length % 2 :].reshape(2 * chains, length // 2, *draws.shape[2:])


def _batch_means(series: NDArray) -> Floats:
    """Means of equal batches; the first few draws go where they do not divide evenly."""
    chains, length = series.shape[:2]
    size = -(-length // BATCHES)
    batched = series[:, length % size :].reshape(chains, length // size, size, *series.shape[2:])
    return batched.mean(axis=2, dtype=np.float64)


def mcse(draws: NDArray) -> Floats:
    """The standard error of the mean. Chains that disagree raise it; a constant series has 0."""
    if draws.shape[1] < FEWEST_DRAWS:
        return np.full(draws.shape[2:], np.nan)
    means = _batch_means(_halves(draws))
    chains, batches = means.shape[:2]
    centres = means.mean(axis=1, keepdims=True)
    power = (np.abs(np.fft.rfft(means - centres, 2 * batches, axis=1)) ** 2).mean(axis=0)
    within = np.fft.irfft(power, axis=0)[: batches - batches % 2] / batches
    autocovariance = within + np.maximum(
        centres[:, 0].var(axis=0, ddof=1) - within[0] / (batches - 1), 0
    )
    # Geyer's initial monotone sequence: sums of neighbouring lags are positive and decrease.
    pairs = np.minimum.accumulate(autocovariance[0::2] + autocovariance[1::2], axis=0)
    long_run = 2 * np.maximum(pairs, 0).sum(axis=0) - autocovariance[0]
    return np.sqrt(np.maximum(long_run, autocovariance[0] / 2) / (chains * batches))


def ess(draws: NDArray) -> Floats:
    """The effective sample size of the mean; NaN for a constant series."""
    error = np.where(np.ptp(draws, axis=(0, 1)) > 0, mcse(draws), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return draws.var(axis=(0, 1), dtype=np.float64) / error**2


def r_hat(draws: NDArray) -> Floats:
    """Split R-hat: 1 for a constant series, and infinite for chains stuck at different values."""
    if draws.shape[1] < FEWEST_DRAWS:
        return np.full(draws.shape[2:], np.nan)
    halves = _halves(draws)
    length = halves.shape[1]
    within = halves.var(axis=1, ddof=1, dtype=np.float64).mean(axis=0)
    between = halves.mean(axis=1, dtype=np.float64).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (length - 1) / length + between / within
    return np.where(np.ptp(halves, axis=(0, 1)) > 0, np.sqrt(ratio), 1.0)


def mixing(draws: NDArray) -> dict[str, Floats]:
    """ArviZ's `ess` of the mean and split `r_hat`, of (chain, draw, series) draws.

    A constant series has NaN and 1.
    """
    from arviz_stats.base import array_stats  # takes a second, which sampling need not pay

    ranges = np.ptp(draws, axis=(0, 1))
    found = {"ess": np.full(len(ranges), np.nan), "r_hat": np.where(ranges > 0, np.nan, 1.0)}
    if ranges.any() and draws.shape[1] >= FEWEST_DRAWS:
        # ArviZ takes a series in tiny units for a constant, and has no R-hat of one chain.
        series = np.ascontiguousarray(
            np.moveaxis(draws / np.where(ranges, ranges, 1), 2, 0)[ranges > 0]
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            found["ess"][ranges > 0] = array_stats.ess(series, method="mean")
            found["r_hat"][ranges > 0] = (
                array_stats.rhat(series, method="split")
                if len(draws) > 1
                else r_hat(draws)[ranges > 0]
            )
    return found
