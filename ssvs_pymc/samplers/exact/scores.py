"""Each prior's evidence in the form that the enumeration kernel reads."""

import math

import numpy as np
from scipy.interpolate import CubicSpline

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.enumeration import FIXED_G, KNOWN_VARIANCE, LANE_BITS, TABULATED_G, Scores
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.lanes import LANES, in_lanes
from ssvs_pymc.kernels.odds import LEAST_RSS
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.gaussian.normal import NormalPosterior
from ssvs_pymc.samplers.gaussian.zellner import ZellnerPosterior

MOST_LANE_TERMS = 10  # their models then fit in the first-level cache
KNOTS = 2**14  # linear interpolation between them is good to 1e-6
SPLINE_KNOTS = 384


def _by_lane(values: Floats, beyond: float) -> Floats:
    padded = np.append(values, np.full(MOST_LANE_TERMS + 3, beyond))
    rows = np.arange(len(padded) - 3)[:, None]
    return in_lanes(padded[rows + np.bitwise_count(np.arange(LANES))])


def _by_rank(values: Floats) -> Floats:
    return _by_lane(np.pad(values, (LANE_BITS, 0)), 0.0)


def _fixed(kind: int, df: float, knots_a_unit: float = 0.0, least_rss: float = 0.0) -> object:
    return scalars(kind=kind, df=float(df), knots_a_unit=knots_a_unit, least_rss=least_rss)


def _with_response(posterior: NormalPosterior | ZellnerPosterior, columns: Ints) -> Floats:
    data = posterior.data
    return np.column_stack([data[:, columns[:-1]], posterior.response[: len(data)]])


def _triangle(matrix: Floats) -> Floats:
    """A square, upper triangular factor with the same cross-products."""
    triangle = np.linalg.qr(matrix, mode="r")
    return np.pad(triangle, [(0, matrix.shape[1] - len(triangle)), (0, 0)])


def at_variance(
    posterior: NormalPosterior, space: ModelSpace, columns: Ints, log_variance: float
) -> tuple[Floats, Scores]:
    """For the joint density of y and this log noise variance."""
    spread = math.exp(log_variance) + posterior.spike[: len(posterior.data)]
    white = _with_response(posterior, columns) / np.sqrt(spread)[:, None]
    factor = _triangle(np.vstack([white, np.eye(len(columns) - 1, len(columns))]))
    log_det = np.log(spread).sum() + (posterior.reduction.df - len(spread)) * log_variance
    log_size = (
        space.log_size + posterior.log_variance_prior(slice(None), log_variance) - log_det / 2
    )
    unused = np.zeros((0, LANES))
    fixed = _fixed(KNOWN_VARIANCE, posterior.reduction.df)
    return factor, Scores(
        _by_lane(log_size, -np.inf), unused, unused, unused, unused, unused, fixed
    )


def zellner(posterior: ZellnerPosterior, space: ModelSpace, columns: Ints) -> tuple[Floats, Scores]:
    prior, df, data = posterior.prior, posterior.reduction.df, _with_response(posterior, columns)
    widths = np.sort(np.diff(posterior.reduction.first_column))[::-1]
    counts = np.arange(widths[: space.sizes[-1]].sum() + 1)
    log_size = _by_lane(space.log_size + posterior.log_null, -np.inf)
    cost, factor = np.where(counts <= df, 0.0, -np.inf), _triangle(data)
    alias_cost = _by_rank(np.where(counts < df, 0.0, -np.inf))
    if not len(prior.hyperprior):
        cost = _by_rank(cost - counts / 2 * math.log1p(prior.t))
        shrinkage = np.full_like(cost, 1 / (1 + prior.t))
        fixed = _fixed(FIXED_G, df)
        return factor, Scores(log_size, cost, alias_cost, shrinkage, cost, cost, fixed)

    # Less its asymptote, the log evidence is a gentle curve in log(1 - df log rss).
    fit = posterior.reduction.least_squares
    least_rss = max(fit.sd**2 * fit.df / posterior.reduction.total_squares / 2, LEAST_RSS)
    knots = np.linspace(0, math.log1p(-df * math.log(least_rss)), SPLINE_KNOTS)
    log_rss, slopes = -np.expm1(knots) / df, np.minimum(counts + 1 - df, 0) / 2
    curves = [
        prior.log_bayes_factor(np.full(len(knots), count), np.exp(log_rss), df) - slope * log_rss
        for count, slope in zip(counts, slopes, strict=True)
    ]
    knots_a_unit = (KNOTS - 2) / knots[-1]
    table = in_lanes(CubicSpline(knots, curves, axis=1)(np.arange(KNOTS) / knots_a_unit))
    cost, slopes, starts = map(_by_rank, (cost, slopes, counts * float(KNOTS)))
    fixed = _fixed(TABULATED_G, df, knots_a_unit, least_rss)
    return factor, Scores(log_size, cost, alias_cost, slopes, starts, table, fixed)
