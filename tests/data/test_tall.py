import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, special
from threadpoolctl import threadpool_limits

import ssvs_pymc as ssvs
from ssvs_pymc.data import scatter as scatters
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import block_scatter, merged, scatter
from ssvs_pymc.data.triangle import triangle_of

pytestmark = pytest.mark.filterwarnings("ignore::ssvs_pymc.common.messages.DataWarning")

QUIET = {"random_seed": 1, "progressbar": False}
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, np.float32, sparse.csc_array]
seeds = st.integers(0, 10**6)

# Longley (1967), with the certified values of NIST's Statistical Reference Datasets.
LONGLEY = np.array(
    [
        [60323, 83, 234289, 2356, 1590, 107608, 1947],
        [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
        [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
        [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
        [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
        [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
        [64989, 99, 365385, 1870, 3547, 115094, 1953],
        [63761, 100, 363112, 3578, 3350, 116219, 1954],
        [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
        [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
        [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
        [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
        [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
        [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
        [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
        [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
    ]
)
CERTIFIED = np.array(
    [
        15.0618722713733,
        -0.358191792925910e-01,
        -2.02022980381683,
        -1.03322686717359,
        -0.511041056535807e-01,
        1829.15146461355,
    ]
)
CERTIFIED_SD = 304.854073561965


def rows_of(X, y, weights=None, offset=None):
    return Rows(X, y, weights, offset, pd.RangeIndex(len(y)))


def householder(X, y, weights=None):
    """The centred triangle of [X, y], from all rows at once."""
    table = np.column_stack([X.toarray() if sparse.issparse(X) else X, y])
    for _ in range(2):
        table = table - np.average(table, axis=0, weights=weights)
    return np.linalg.qr(table if weights is None else table * np.sqrt(weights)[:, None], mode="r")


def upright(triangle):
    return triangle * np.sign(triangle.diagonal())[:, None]


@given(seeds, st.sampled_from([0, 3, 7, 12, 20]), st.sampled_from([np.asarray, sparse.csr_array]))
def test_every_direction_keeps_its_length_at_any_condition_number(seed, digits, layout):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    scales = 10.0 ** rng.integers(-8, 8, 12)
    matrix = (rng.normal(size=(3000, 12)) * 10 ** -rng.uniform(0, digits, 12)) @ axes
    found = triangle_of(layout(matrix * scales)) / scales
    assert not np.tril(found, -1).any()
    expected = linalg.svdvals(matrix)
    np.testing.assert_allclose(linalg.svdvals(found), expected, 1e-9, 1e-13 * expected[0])


@given(seeds, st.sampled_from(LAYOUTS), st.sampled_from([0.03, 1]), st.booleans())
def test_blocks_give_the_triangle_of_all_rows(seed, layout, density, weighted):
    rng, n = np.random.default_rng(seed), 20_000
    X = rng.normal(size=(n, 40)) * (rng.random((n, 40)) < density)
    X[:, 0] = 1e6 + np.arange(n)
    X[:, 1] = np.arange(n) > 0.9 * n  # constant within most blocks
    X, offset = layout(X), rng.normal(size=n)
    y = X @ rng.normal(size=40) + rng.normal(size=n)
    weights = rng.lognormal(sigma=3, size=n) if weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scatters, "BLOCK_CELLS", 2**15)
        patch.setattr(scatters, "SPARSE_SHARE", 0.1)
        found = scatter(rows_of(X, y + offset, weights, offset))
    expected = upright(householder(X, y, weights))
    lengths = np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(upright(found.factor) / lengths, expected / lengths, atol=1e-8)
    np.testing.assert_allclose(abs(found.factor.diagonal()), expected.diagonal(), 1e-8)
    np.testing.assert_allclose(found.mean[-1], np.average(y, weights=weights), 1e-11)
    assert found.count == n
    assert found.total_weight == pytest.approx(weights.sum() if weighted else n)
    assert found.log_weights == pytest.approx(np.log(weights).sum() if weighted else 0)


@given(seeds, st.lists(st.integers(1, 199), max_size=40, unique=True))
def test_any_cut_merges_to_the_same_scatter_and_constants_stay_exact(seed, cuts):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(200, 5)), rng.normal(size=200), rng.random(200)
    X[:, 4] = 0.1
    rows, edges = rows_of(X, y, weights), [0, *sorted(cuts), 200]
    found = merged(block_scatter(rows, part) for part in map(slice, edges, edges[1:]))
    expected = householder(X, y, weights)
    np.testing.assert_allclose(found.factor.T @ found.factor, expected.T @ expected, atol=1e-11)
    assert not found.factor[:, 4].any()
    assert found.mean[4] == 0.1


def test_the_number_of_threads_changes_nothing():
    rng = np.random.default_rng(0)
    rows, factors = rows_of(rng.normal(size=(100_000, 20)), rng.normal(size=100_000)), []
    for count in (1, 2):
        with threadpool_limits(count):
            factors.append(scatter(rows).factor)
    np.testing.assert_array_equal(*factors)


@pytest.mark.parametrize("copies", [1, 5000])
def test_longley_has_its_certified_fit(copies):
    table = np.repeat(LONGLEY, copies, axis=0)
    fit = ssvs.Regression.from_arrays(table[:, 1:], table[:, 0]).posterior.reduction.least_squares
    np.testing.assert_allclose(fit.coefficients, CERTIFIED, 1e-9)
    assert fit.sd * np.sqrt(fit.df / copies / 9) == pytest.approx(CERTIFIED_SD, 1e-10)


def hard_case(name, n=60_000):
    """X and y, with some effects near the edge of detection."""
    if name == "longley":
        return LONGLEY[:, 1:], LONGLEY[:, 0]
    rng = np.random.default_rng(3)
    X = rng.normal(size=(n, 6))
    if name == "sorted":
        time = np.linspace(0, 1, n)
        X[:, 0], X[:, 1], X[:, 2] = 3e3 * time, time**2, time > 0.8
    sd = 1e-5 if name == "close" else 1.0
    y = X[:, 0] + sd * (X[:, 3:] @ [4, 3.5, 0] / np.sqrt(n) + rng.normal(size=n))
    return (X + 1e6, y + 1e6) if name == "shifted" else (X, y)


def g_prior_evidences(triangle, n, models):
    found = []
    for model in models:
        rss = np.linalg.qr(triangle[:, np.append(model, True)], mode="r")[-1, -1] ** 2
        share = rss / (triangle[:, -1] ** 2).sum()
        found.append((n - 1 - model.sum()) * np.log1p(n) - (n - 1) * np.log1p(n * share))
    return np.array(found) / 2


def normal_evidences(triangle, n, models, regression):
    """Ridge fits by QR, summed over a fine grid of the noise variance."""
    scales, (shape, rate, _) = regression.prior_scales, regression.posterior.prior.noise[:, 0]
    found = []
    for model in models:
        sds = np.where(model, scales["slab"], scales["tau"])

        def log_density(log_variance, sds=sds):
            ridge = np.diag(np.append(1 / sds, 0))
            stacked = triangle * np.exp(-log_variance / 2)[:, None, None]
            stacked = np.hstack([stacked, np.broadcast_to(ridge, stacked.shape)])
            pivots = abs(np.linalg.qr(stacked, mode="r").diagonal(axis1=1, axis2=2))
            fit = np.log(pivots[:, :-1] * sds).sum(axis=1) + pivots[:, -1] ** 2 / 2
            return -fit - ((n - 1) / 2 + shape) * log_variance - rate * np.exp(-log_variance)

        coarse = np.arange(-30, 30, 0.05)
        peak = coarse[log_density(coarse).argmax()]
        found.append(special.logsumexp(log_density(peak + np.linspace(-30, 30, 301) / n**0.5)))
    return np.array(found)


@pytest.mark.parametrize("name", ["longley", "close", "shifted", "sorted"])
@pytest.mark.parametrize("zellner", [False, True])
def test_hard_data_give_the_right_posterior(name, zellner, monkeypatch):
    monkeypatch.setattr(scatters, "BLOCK_CELLS", 2**15)
    X, y = hard_case(name)
    n, triangle = len(y), householder(X, y)
    regression = ssvs.Regression.from_arrays(
        X, y, prior=ssvs.GPrior(n) if zellner else None, model_prior=ssvs.Bernoulli(0.5)
    )
    models = (np.arange(64)[:, None] >> np.arange(6)) % 2 == 1
    if zellner:
        expected = g_prior_evidences(triangle, n, models)
    else:
        expected = normal_evidences(triangle, n, models, regression)
    names = np.array(regression.terms)
    found = np.array([regression.log_evidence(names[model]) for model in models])
    best = expected.argmax()
    np.testing.assert_allclose(found - found[best], expected - expected[best], 1e-8, 1e-4)

    pip = special.softmax(expected) @ models
    np.testing.assert_allclose(regression.exact(10, **QUIET).pip, pip, atol=1e-4)
    fit = regression.sample(**QUIET)
    assert (abs(fit.pip - pip) < 5 * fit.pip_mcse + 1e-3).all()


def test_a_chain_recovers_from_a_noise_variance_ten_orders_too_small():
    """The Bayes factor of x0 takes chains that start at the full model's noise, without x0."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 40))
    y = X[:, 0] + 1e-5 * rng.normal(size=len(X))
    summary = ssvs.Regression.from_arrays(X, y).sample(**QUIET).summary()
    assert summary.loc["x0", "log_bf"] == pytest.approx(len(X) / 2 * np.log(1e10), rel=0.01)


@pytest.fixture(scope="module")
def million():
    rng = np.random.default_rng(5)
    X = rng.standard_normal((10**6, 20), dtype=np.float32)
    return X, X[:, :3] @ [1, -0.5, 0.02] + rng.normal(size=len(X))


@pytest.mark.parametrize("prior", [None, ssvs.GPrior()])
def test_strong_effects_agree_with_least_squares(million, prior):
    X, y = million
    triangle = householder(X[:, :3], y)
    expected = linalg.solve_triangular(triangle[:3, :3], triangle[:3, 3])
    summary = ssvs.Regression.from_arrays(X, y, prior=prior).sample(**QUIET).summary()
    assert abs(summary["mean"].loc[["x0", "x1", "x2"]] - expected).max() < 0.1 / np.sqrt(len(y))


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_predictors_are_not_copied(million):
    X, y = million
    with threadpool_limits(1):
        assert peak_bytes(lambda: ssvs.Regression.from_arrays(X, y)) < X.nbytes / 2
        thin = sparse.random_array((200_000, 300), density=0.003, format="csc", rng=0)
        rows = replace(rows_of(X, y[:200_000]), X=thin)
        assert peak_bytes(lambda: scatter(rows)) < 8 * np.prod(thin.shape) / 10


def test_nothing_after_the_first_pass_grows_with_the_rows(million):
    def peak(count):
        regression = ssvs.Regression.from_arrays(*(values[:count] for values in million))

        def analyse():
            fit = regression.with_priors(ssvs.GPrior()).sample(200, chains=2, cores=1, **QUIET)
            return repr(regression), repr(fit), fit.summary(), fit.top_models()

        analyse()
        return peak_bytes(analyse)

    assert peak(10**6) - peak(10**5) < 10**6  # a byte a row
