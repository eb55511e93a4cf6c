"""Each fast formula equals a slow, independent one on random inputs."""

import math

import arviz as az
import numba
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import ssvs_pymc as ssvs
from ssvs_pymc.common import monte_carlo
from ssvs_pymc.kernels import tableau
from ssvs_pymc.kernels.lanes import LANES, in_lanes, load, store

seeds = st.integers(0, 2**32 - 1)


@numba.njit
def exp_and_log(x, exponentials, logs):
    for at in range(0, len(x), LANES):
        store(exponentials, at, math.exp(load(x, at)))
        store(logs, at, math.log(load(exponentials, at)))


def test_vector_exp_and_log_are_accurate():
    x = np.concatenate(
        [np.linspace(-599, 599, 4000), np.linspace(-1, 1, 3996), [-np.inf, np.nan, -601, 1e9]]
    )
    exponentials, logs = np.empty((2, len(x)))
    exp_and_log(x, exponentials, logs)
    np.testing.assert_allclose(exponentials[:-4], np.exp(x[:-4]), rtol=1e-13)
    np.testing.assert_allclose(logs[:-4], np.log(exponentials[:-4]), rtol=1e-14, atol=1e-16)
    np.testing.assert_allclose(exponentials[-4:], [0, 0, 0, np.exp(600)])


@numba.njit
def toggle_then_preview(t, ridge, total, toggles, proposed):
    tableau.rebuild(t, ridge, total)
    for column in toggles:
        tableau.toggle(t, column)
    return tableau.preview(t, proposed, len(proposed))


@given(seeds, st.integers(1, 19), st.sampled_from([0.0, 0.3]))
def test_a_tableau_after_many_toggles_equals_a_fresh_solve(seed, p, ridge):
    rng = np.random.default_rng(seed)
    A, y, toggles = rng.normal(size=(30, p)), rng.normal(size=30), rng.integers(p, size=200)
    included = np.bincount(toggles, minlength=p) % 2 == 1
    proposed = np.array(sorted(rng.permutation(p)[:4], key=lambda j: not included[j]))
    t = tableau.new_tableau(in_lanes(A), 4)
    t.response_covariance[:p] = y @ A
    log_det, fall, _ = toggle_then_preview(t, ridge, y @ y, toggles, proposed)

    def solve(mask):
        gram = A[:, mask].T @ A[:, mask] + ridge * np.eye(mask.sum())
        coefficients = np.linalg.solve(gram, y @ A[:, mask])
        return coefficients, y @ y - coefficients @ (y @ A[:, mask]), np.linalg.slogdet(gram)[1]

    here, there = solve(included), solve(included ^ np.isin(np.arange(p), proposed))
    np.testing.assert_allclose(t.covariance[:p][included], here[0], atol=1e-9)
    expected = [here[1], there[2] - here[2], here[1] - there[1]]
    np.testing.assert_allclose([t.now.rss, log_det, fall], expected, atol=1e-9)


@pytest.mark.parametrize("name", oracle.PRIORS)
@pytest.mark.parametrize("n", [8, 40])
def test_evidence_and_enumeration_equal_the_oracle(name, n):
    reg, slow = oracle.paired(name, oracle.simulate(n, n))
    truth, fit = slow.posterior(), oracle.exact(reg)
    found = [reg.log_evidence(np.array(reg.terms)[gamma]) for gamma in truth.models]
    np.testing.assert_allclose(found, truth.log_evidence, atol=2e-5)
    np.testing.assert_allclose(fit.pip, truth.pip, atol=1e-5)
    np.testing.assert_allclose(
        fit.top_models(16)["probability"], -np.sort(-truth.probability), atol=1e-5
    )


@given(seeds, st.sampled_from([5, 12, 60]))
def test_evidence_with_weights_offsets_and_flat_terms(seed, n):
    rng = np.random.default_rng(seed)
    X, y, offset, weights = rng.normal(size=(n, 8)), *rng.normal(size=(2, n)), rng.gamma(3, size=n)
    tau, gamma = rng.uniform(0.02, 0.5, size=7), rng.random(7) < 0.5
    prior = ssvs.GeorgeMcCulloch(tau, 8, nu=3, lam=2)
    reg = ssvs.Regression.from_arrays(
        X, y, prior=prior, always="x0", weights=weights, offset=offset
    )
    slow = oracle.Oracle(
        X[:, 1:], y - offset, oracle.spike_and_slab(tau, 8), 3, 2, flat=X[:, 0], weights=weights
    )
    found = reg.log_evidence(np.array(reg.terms[1:])[gamma])
    assert found == pytest.approx(slow.model(gamma)[0], abs=2e-5)


def test_quadrature_finds_both_peaks_of_the_noise():
    """A slab far too narrow for the effect: either it stretches, or the noise takes the effect."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    y = x + 0.01 * rng.normal(size=60)
    reg = ssvs.Regression.from_arrays(x[:, None], y, prior=ssvs.GeorgeMcCulloch(0.00435, 10, nu=0))
    x, y = x - x.mean(), y - y.mean()
    along, slab = (x @ y) ** 2 / (x @ x), 0.0435**2 * (x @ x)

    def density(s):
        v = np.exp(s)
        return np.exp(-0.5 * (58 * s + (y @ y - along) / v + np.log(v + slab) + along / (v + slab)))

    peaks = [quad(density, *limits, epsabs=0, limit=200)[0] for limits in ((-12, -5), (-5, 4))]
    assert 1e-6 < peaks[0] / peaks[1] < 1e6
    expected = np.log(sum(peaks)) - 59 / 2 * np.log(2 * np.pi) - np.log(60) / 2
    assert reg.log_evidence(["x0"]) == pytest.approx(expected, abs=1e-6)


@given(
    seeds,
    st.sampled_from(["strong", "weak", None]),
    st.sampled_from([None, 2, 5]),
    st.sampled_from([None, ssvs.HyperG()]),
)
def test_enumeration_equals_a_sum_over_listed_models(seed, heredity, max_size, prior):
    data = oracle.simulate(seed, 50, (0.5, 0.3, 0, 0, 0))
    data["f"] = np.resize(list("abc"), 50)
    model_prior = ssvs.Bernoulli(
        {"x3": 0.2, "x0:x1": 0.7, "x4": [1, 0, 0.5][seed % 3]}, max_size=max_size
    )
    reg = ssvs.Regression(
        "y ~ x0*x1 + f*x2 + x3 + x4", data, prior=prior, model_prior=model_prior, heredity=heredity
    )
    models = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    weight = np.exp(reg.posterior.log_evidence(models) + reg.posterior.space.log_prior(models))
    fit = oracle.exact(reg, 10)
    np.testing.assert_allclose(fit.pip, weight @ models / weight.sum(), atol=1e-5)
    assert fit.log_marginal_likelihood.value == pytest.approx(np.log(weight.sum()), abs=1e-5)
    sizes = np.bincount(models.sum(axis=1), weight / weight.sum())
    np.testing.assert_allclose(fit.exact.sizes, sizes, atol=1e-5)


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_errors_agree_with_theory_and_with_arviz(correlation):
    draws = np.random.default_rng(0).normal(size=(4, 2000, 40))
    for draw in range(1, 2000):
        draws[:, draw] = (
            correlation * draws[:, draw - 1] + np.sqrt(1 - correlation**2) * draws[:, draw]
        )
    theory = np.sqrt((1 + correlation) / (1 - correlation) / 8000)
    assert monte_carlo.mcse(draws).mean() == pytest.approx(theory, rel=0.08)
    tree = az.from_dict({"posterior": {"x": draws}})
    np.testing.assert_allclose(monte_carlo.r_hat(draws), az.rhat(tree, method="split")["x"])
    assert np.median(monte_carlo.ess(draws) / az.ess(tree, method="mean")["x"]) == pytest.approx(
        1, abs=0.12
    )
