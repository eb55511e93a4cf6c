"""The distributions that a response can have, one row of a table each."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ssvs_pymc.arrays import Floats
from ssvs_pymc.design import Rows
from ssvs_pymc.messages import unknown_name

# The linear predictor is (row, draw); each further parameter, such as sigma, is (draw,).
type Parameters = Mapping[str, Floats]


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
    """

    response_kind: str
    parameters: tuple[str, ...]
    mean: Callable[[Floats, Rows], Floats]
    quantile: Callable[[Floats, Floats, Parameters, Rows], Floats]
    log_density: Callable[[Floats, Parameters, Rows], Floats]


def _spread(given: Parameters, rows: Rows) -> Floats:
    return given["sigma"] / (1.0 if rows.weights is None else np.sqrt(rows.weights)[:, None])


def _normal_quantile(share: Floats, linear: Floats, given: Parameters, rows: Rows) -> Floats:
    return linear + _spread(given, rows) * ndtri(share)


def _normal_log_density(linear: Floats, given: Parameters, rows: Rows) -> Floats:
    assert rows.y is not None
    spread = _spread(given, rows)
    return -0.5 * ((rows.y[:, None] - linear) / spread) ** 2 - np.log(
        spread * math.sqrt(2 * math.pi)
    )


LIKELIHOODS = {
    "gaussian": Likelihood(
        "real", ("sigma",), lambda linear, _: linear, _normal_quantile, _normal_log_density
    ),
}


def likelihood_named(name: str) -> Likelihood:
    if name not in LIKELIHOODS:
        raise unknown_name("likelihood", name, list(LIKELIHOODS))
    return LIKELIHOODS[name]
