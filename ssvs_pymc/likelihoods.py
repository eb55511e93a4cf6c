"""The distributions that a response can have, one row of a table each."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from ssvs_pymc.arrays import Floats
from ssvs_pymc.design import Rows
from ssvs_pymc.kernels.densities import (
    LARGEST_LOG,
    LOGISTIC,
    NEGATIVE_BINOMIAL,
    POISSON,
    PROBIT,
    STUDENT_T,
)
from ssvs_pymc.messages import unknown_name

# The linear predictor is (row, draw); each further parameter, such as sigma, is (draw,).
type Parameters = Mapping[str, Floats]
type Link = Callable[[Floats], Floats]

LARGEST_COUNT = 2.0**51  # whole numbers beyond it have no neighbours to search among

# (a, b, c, d): x = log(parameter) has the log density a + b x - c exp(d x).
LOG_PRIORS = {
    "alpha": (math.log(0.5), -0.5, 1.0, -0.5),  # 1 / sqrt(alpha) ~ Exponential(1)
    "nu": (2 * math.log(0.1), 2.0, 0.1, 1.0),  # Gamma(2, rate 0.1)
}


@dataclass(frozen=True)
class Likelihood:
    """
    Attributes
    ----------
    response_kind : what `design` must check the response to be.
    parameters : the posterior's variables that the functions below need.
    mean : the expected response.
    quantile : the response at these probabilities, which broadcast against the linear predictor.
    log_density : of each row's observed response.
    kernel : its tag in `kernels.densities`; the Gaussian has kernels of its own.
    link_sd : stands for the sd of the response in the default slab, where there is a link.
    """

    response_kind: str
    parameters: tuple[str, ...]
    mean: Callable[[Floats, Rows], Floats]
    quantile: Callable[[Floats, Floats, Parameters, Rows], Floats]
    log_density: Callable[[Floats, Parameters, Rows], Floats]
    kernel: int | None = None
    link_sd: float = 1.0

    @property
    def weights_are_precisions(self) -> bool:
        """Whether a weight divides the noise variance. Otherwise it counts its row."""
        return "sigma" in self.parameters


def _spread(given: Parameters, rows: Rows) -> Floats:
    return given["sigma"] / (1.0 if rows.weights is None else np.sqrt(rows.weights)[:, None])


def _normal_quantile(share: Floats, linear: Floats, given: Parameters, rows: Rows) -> Floats:
    return linear + _spread(given, rows) * special.ndtri(share)


def _normal_log_density(linear: Floats, given: Parameters, rows: Rows) -> Floats:
    assert rows.y is not None
    spread = _spread(given, rows)
    return -0.5 * ((rows.y[:, None] - linear) / spread) ** 2 - np.log(
        spread * math.sqrt(2 * math.pi)
    )


def _t_quantile(share: Floats, linear: Floats, given: Parameters, rows: Rows) -> Floats:
    return linear + _spread(given, rows) * special.stdtrit(given["nu"], share)


def _t_log_density(linear: Floats, given: Parameters, rows: Rows) -> Floats:
    nu, spread = given["nu"], _spread(given, rows)
    decay = (nu + 1) / 2 * np.log1p(((_column(rows.y) - linear) / spread) ** 2 / nu)
    return -decay - np.log(spread * np.sqrt(nu)) - special.betaln(nu / 2, 0.5)


def _column(values: Floats | None) -> Floats:
    """(row, 1); absent weights and trials are 1."""
    return np.ones((1, 1)) if values is None else values[:, None]


def _count_quantile(
    share: Floats, mean: Floats, variance: Floats, cdf: Callable[..., Floats], *others: Floats
) -> Floats:
    """The least k with cdf(k, *others) >= share, searched for from a gamma's quantile.

    SciPy's `ppf` takes three to twenty times as long.
    """
    ratio = np.minimum(variance / (mean + 1e-100) ** 2 / 9, 1e6)
    guess = mean * np.maximum(1 - ratio + special.ndtri(share) * np.sqrt(ratio), 0) ** 3
    shape, found = guess.shape, np.floor(np.nan_to_num(guess)).ravel()
    share, *given = (np.broadcast_to(own, shape).ravel() for own in (share, *others))
    low, high = np.full(len(found), -1.0), np.full(len(found), np.inf)
    open_, stride = np.flatnonzero(found < LARGEST_COUNT), 1.0
    while len(open_):
        tried = found[open_]
        enough = ~(cdf(tried, *(own[open_] for own in given)) < share[open_])
        high[open_[enough]], low[open_[~enough]] = tried[enough], tried[~enough]
        below, above = low[open_], high[open_]
        middle = np.ceil((below + above) / 2)
        tried = np.where(enough, np.fmax(middle, above - stride), np.fmin(middle, below + stride))
        found[open_] = tried
        open_, stride = open_[(above - below > 1) & (tried < LARGEST_COUNT)], 2 * stride
    return found.reshape(shape)


def _binomial_mean(chance: Link, linear: Floats, rows: Rows) -> Floats:
    return _column(rows.trials) * chance(linear)


def _binomial_quantile(
    chance: Link, share: Floats, linear: Floats, _: Parameters, rows: Rows
) -> Floats:
    def cdf(count: Floats, trials: Floats, failure: Floats) -> Floats:
        return np.where(count < trials, special.betainc(trials - count, count + 1, failure), 1.0)

    failure = chance(-linear)
    if rows.trials is None:
        return (share > failure).astype(float)
    mean = _binomial_mean(chance, linear, rows)
    return _count_quantile(share, mean, mean * failure, cdf, _column(rows.trials), failure)


def _binomial_log_density(log_chance: Link, linear: Floats, _: Parameters, rows: Rows) -> Floats:
    y, trials = _column(rows.y), _column(rows.trials)
    ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
    density = ways + y * log_chance(linear) + (trials - y) * log_chance(-linear)
    return _column(rows.weights) * density


def _binomial(kernel: int, link_sd: float, chance: Link, log_chance: Link) -> Likelihood:
    mean, quantile = partial(_binomial_mean, chance), partial(_binomial_quantile, chance)
    log_density = partial(_binomial_log_density, log_chance)
    return Likelihood("binary", (), mean, quantile, log_density, kernel, link_sd)


def _count_mean(linear: Floats, _: Rows) -> Floats:
    return np.exp(np.minimum(linear, LARGEST_LOG))


def _poisson_quantile(share: Floats, linear: Floats, _: Parameters, rows: Rows) -> Floats:
    mean = _count_mean(linear, rows)
    return _count_quantile(share, mean, mean, special.pdtr, mean)


def _poisson_log_density(linear: Floats, _: Parameters, rows: Rows) -> Floats:
    y = _column(rows.y)
    density = y * linear - _count_mean(linear, rows) - special.gammaln(y + 1)
    return _column(rows.weights) * density


def _negative_binomial_quantile(
    share: Floats, linear: Floats, given: Parameters, rows: Rows
) -> Floats:
    def cdf(count: Floats, alpha: Floats, failure: Floats) -> Floats:
        return special.betainc(alpha, count + 1, failure)

    mean = _count_mean(linear, rows)
    alpha = np.minimum(given["alpha"], 1e9 * (mean + 1e-100))  # beyond it, `failure` rounds to 1
    return _count_quantile(share, mean, mean + mean**2 / alpha, cdf, alpha, alpha / (alpha + mean))


def _negative_binomial_log_density(linear: Floats, given: Parameters, rows: Rows) -> Floats:
    y, alpha = _column(rows.y), given["alpha"]
    log_odds = linear - np.log(alpha)
    ways = -np.log(y + alpha) - special.betaln(y + 1, alpha)
    density = ways + y * special.log_expit(log_odds) + alpha * special.log_expit(-log_odds)
    return _column(rows.weights) * density


def _identity(linear: Floats, _: Rows) -> Floats:
    return linear


LIKELIHOODS = {
    "gaussian": Likelihood("real", ("sigma",), _identity, _normal_quantile, _normal_log_density),
    "student_t": Likelihood(
        "real", ("sigma", "nu"), _identity, _t_quantile, _t_log_density, STUDENT_T
    ),
    "logistic": _binomial(LOGISTIC, math.pi / math.sqrt(3), special.expit, special.log_expit),
    "probit": _binomial(PROBIT, 1.0, special.ndtr, special.log_ndtr),
    "poisson": Likelihood(
        "count", (), _count_mean, _poisson_quantile, _poisson_log_density, POISSON
    ),
    "negative_binomial": Likelihood(
        "count",
        ("alpha",),
        _count_mean,
        _negative_binomial_quantile,
        _negative_binomial_log_density,
        NEGATIVE_BINOMIAL,
    ),
}


# What R, statsmodels and PyMC call them, in small letters alone.
_OTHER_NAMES = {
    "(quasi)?binom(ial)?|bernoulli|binary|logit": (
        "'logistic' or 'probit', with trials= if the response counts successes"
    ),
    "normal|linear|identity|ols|lm": "'gaussian'",
    "t|student|robust": "'student_t'",
    "quasipoisson|nb2?|nbinom2?|negbin(om(ial)?)?": "'negative_binomial'",
    "gamma|lognormal|inversegaussian": "'gaussian' on the log of the response: np.log(y) ~ ...",
}


def likelihood_named(name: str) -> Likelihood:
    if isinstance(name, str) and name in LIKELIHOODS:
        return LIKELIHOODS[name]
    given = name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)
    letters = re.sub(r"\(.*|[\W_]", "", given).lower()  # "binomial(link=logit)" is "binomial"
    for names, own in _OTHER_NAMES.items():
        if re.fullmatch(names, letters):
            raise ValueError(f"There is no likelihood named {given!r}. Use likelihood={own}.")
    raise unknown_name("likelihood", name, list(LIKELIHOODS))
