"""What is particular to the gamma likelihood. tests/samplers/glm holds it to the exact answer."""

import numpy as np
import oracle
import pytest
from scipy import optimize

import ssvs_pymc as ssvs


def amounts(alpha, effects=(0.5, -0.3), rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    return X, rng.gamma(alpha, np.exp(X[:, :2] @ effects) / alpha)


def regression(X, y, **options):
    return ssvs.Regression.from_arrays(X, y, likelihood="gamma", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("alpha", "size"), [(0.2, 2), (2, 0.5), (2, 8), (1e6, 1e-3), (1e10, 0.5)])
def test_effects_and_alpha_are_found_at_any_scale(alpha, size):
    X, y = amounts(alpha, (size, -size))
    fit = oracle.sample(regression(X, y))
    assert fit.select() == ["x0", "x1"]
    table = fit.summary()
    assert (abs(table["mean"][:2] - [size, -size]) < 4 * table["sd"][:2]).all()
    logs = np.log(fit.idata["posterior"]["alpha"])
    assert abs(logs.mean() - np.log(alpha)) < 4 * logs.std() < 0.4


def test_flat_terms_get_the_estimates_of_maximum_likelihood():
    X, y = amounts(3, rows=3000)
    columns = np.column_stack([X[:, :2], np.ones(len(X))])
    best = optimize.root(lambda b: columns.T @ (y * np.exp(-columns @ b) - 1), np.zeros(3)).x
    errors = np.sqrt(np.linalg.inv(3 * columns.T @ columns).diagonal())
    table = oracle.sample(regression(X, y, always=["x0", "x1"])).summary()[:2]
    assert (abs(table["mean"] - best[:2]) < 0.1 * errors[:2]).all()
    np.testing.assert_allclose(table["sd"], errors[:2], rtol=0.08)


def test_the_units_of_the_response_change_nothing_but_the_intercept():
    X, y = amounts(2)
    first, second = regression(X, y), regression(X, 1e12 * y)
    np.testing.assert_allclose(first.prior_scales, second.prior_scales, rtol=0.01)
    log_bfs = [own.log_evidence(["x1"]) - own.log_evidence([]) for own in (first, second)]
    assert log_bfs[0] == pytest.approx(log_bfs[1], abs=0.06)


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: y.round(), r"must be above 0.*which has 0\. Fit the positive rows"),
        (lambda X, y: -y, "must be above 0"),
        (lambda X, y: 0 * y + 2, "is constant"),
        (lambda X, y: np.exp(X[:, 0] + X[:, 1]), "give the response exactly"),
    ],
)
def test_a_response_that_it_cannot_have_is_refused(change, message):
    X, y = amounts(2)
    with pytest.raises(ValueError, match=message):
        regression(X, change(X, y))


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("columns", [5, 40])
def test_an_offset_or_always_terms_must_leave_noise_at_any_width(columns):
    X = np.random.default_rng(0).normal(size=(30, columns + 1))
    with pytest.raises(ValueError, match="give the response exactly"):
        regression(X[:, 1:], np.exp(X[:, 0]), offset=X[:, 0])
    with pytest.raises(ValueError, match="give the response exactly"):
        regression(X + 1e4, np.exp(X[:, 0] + X[:, 1]), always=["x0", "x1"])
