"""The compiled densities, and those that predict, against SciPy's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from glm_oracle import (
    LIKELIHOODS,
    PARAMETERS,
    coordinates_of,
    distribution,
    log_density,
    log_prior_of_logs,
    simulate,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from ssvs_pymc import likelihoods
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import scatter
from ssvs_pymc.kernels.densities import LINEAR, VALUE
from ssvs_pymc.samplers.glm.observed import Observed

cases = given(st.sampled_from(LIKELIHOODS), st.integers(0, 2**32), st.sampled_from([3, 17, 600]))


def random_case(name, seed, count):
    rng = np.random.default_rng(seed)
    X, offset = rng.normal(size=(count, 2)), rng.normal(size=count)
    weights = rng.uniform(0.2, 3, count)
    trials = 1.0 * rng.integers(1, 2000, count) if name in ("logistic", "probit") else None
    values = np.exp(rng.uniform(-1, 5, len(PARAMETERS.get(name, []))))
    offset += 10 * (seed % 2) * (name in ("poisson", "negative_binomial"))
    y = simulate(name, offset, values, rng, trials=trials)
    extra = {} if trials is None else {"trials": trials}
    return Rows(X, y, weights, offset, pd.RangeIndex(count), extra), values, rng


def observed_of(name, rows):
    observed = Observed(rows, likelihoods.LIKELIHOODS[name], scatter(rows), np.arange(2))
    return observed.with_noise_prior(1.5, 3.0, 1.5 * np.log(3) - special.gammaln(1.5))


def log_jacobian(observed, point):
    return np.log1p(np.exp(point[observed.rank :] - observed.kernel_rows.tail_start)).sum()


@cases
def test_the_kernel_gives_the_log_density_and_its_gradient(name, seed, count):
    rows, values, rng = random_case(name, seed, count)
    observed, beta = observed_of(name, rows), rng.normal(0, 0.1, 2)
    point = observed.coordinates @ beta
    point[0], point[observed.rank :] = 0.2, coordinates_of(observed, values)
    linear = (rows.X - np.average(rows.X, 0, rows.weights)) @ beta + 0.2 + rows.offset
    expected = log_density(
        name, rows.y, linear, values, rows.extra.get("trials"), rows.weights
    ).sum()
    expected += log_jacobian(observed, point)
    value, gradient = observed(point)
    assert value == pytest.approx(expected + log_prior_of_logs(name, values, 3, 2), 1e-9, 1e-7)
    steps = 1e-4 * np.eye(len(point))
    rise = observed.log_likelihoods(point + steps) - observed.log_likelihoods(point - steps)
    assert gradient == pytest.approx(rise / 2e-4, rel=1e-4, abs=0.05)


@pytest.mark.parametrize(
    ("name", "exact"), [("probit", special.log_ndtr), ("logistic", special.log_expit)]
)
def test_binary_densities_hold_far_into_the_tails(name, exact):
    offset = np.concatenate([np.linspace(-30, 30, 500), [-1e4, 1e4]])
    X = np.random.default_rng(0).normal(size=(len(offset), 2))
    rows = Rows(X, np.ones(len(X)), None, offset, pd.RangeIndex(len(X)))
    found = observed_of(name, rows).by_row(np.zeros((1, 3)))[0]
    assert found[VALUE] == pytest.approx(exact(found[LINEAR]), rel=1e-10, abs=1e-13)


def test_a_negative_binomial_tends_to_the_poisson_without_loss():
    rows, _, _ = random_case("poisson", 1, 600)
    poisson = observed_of("poisson", rows)(np.zeros(3))[0]
    observed = observed_of("negative_binomial", rows)
    point = np.append(np.zeros(3), coordinates_of(observed, np.exp(60.0)))
    limit = observed(point)[0] - log_jacobian(observed, point)
    prior = log_prior_of_logs("negative_binomial", [np.exp(60.0)], 0, 0)
    assert limit - prior == pytest.approx(poisson, abs=1e-5)


@cases
def test_prediction_uses_the_same_distribution(name, seed, count):
    rows, values, rng = random_case(name, seed, count)
    if seed % 3 == 0 and rows.extra.get("trials") is not None:
        rows = replace(rows, extra={}, y=rows.y % 2)
    own, linear, share = likelihoods.LIKELIHOODS[name], rows.offset, rng.random(count)
    named = dict(zip(PARAMETERS.get(name, []), values[:, None], strict=True))
    kind, arguments = distribution(name, linear, values, rows.extra.get("trials"), rows.weights)
    quantile = own.quantile(share[:, None], linear[:, None], named, rows)
    assert quantile[:, 0] == pytest.approx(kind.ppf(share, *arguments), rel=1e-8)
    expected = log_density(name, rows.y, linear, values, rows.extra.get("trials"), rows.weights)
    assert own.weighted_log_density(linear[:, None], named, rows)[:, 0] == pytest.approx(
        expected, 1e-7, 1e-7
    )
    mean = linear if name == "student_t" else kind.mean(*arguments)
    assert own.mean(linear[:, None], named, rows)[:, 0] == pytest.approx(mean)
