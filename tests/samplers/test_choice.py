"""Which chain a regression gets, and that all chains return the same thing."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import numpy as np
import pytest
from scipy.sparse import issparse

import ssvs_pymc as ssvs
from ssvs_pymc.samplers.chain import SCAN_STATE, STATISTICS
from ssvs_pymc.samplers.gaussian.collapsed import CollapsedSampler
from ssvs_pymc.samplers.gaussian.dense import DenseSampler
from ssvs_pymc.samplers.glm.sampler import GlmSampler
from ssvs_pymc.samplers.wide.sampler import WideSampler

KINDS = {
    "collapsed": (CollapsedSampler, 6, {}, True),
    "point mass": (CollapsedSampler, 6, {"prior": ssvs.HyperG()}, True),
    "general R": (DenseSampler, 6, {"prior": ssvs.GeorgeMcCulloch(R="design")}, True),
    "uncollapsed": (DenseSampler, 6, {}, False),
    "wide": (WideSampler, 600, {}, True),
    "wide point mass": (WideSampler, 600, {"prior": ssvs.HyperG()}, True),
    "glm": (GlmSampler, 6, {"likelihood": "gamma"}, True),
}


def regression(columns, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, columns))
    y = np.exp(X[:, 0] + 0.5 * rng.normal(size=40))
    return ssvs.Regression.from_arrays(X, y, groups={"x1-2": [1, 2]}, always="x1-2", **options)


def draws_of(sampler, count, **options):
    chain = sampler.chain(np.random.default_rng(0), **options)
    list(chain.tune(0))
    return chain.advance(count)


@pytest.mark.parametrize(("kind", "columns", "options", "collapsed"), KINDS.values(), ids=KINDS)
def test_a_chain_returns_the_variables_of_the_model(kind, columns, options, collapsed):
    reg = regression(columns, **options)
    sampler = reg.sampler_for(collapsed)
    assert isinstance(sampler, kind)
    draws, declared = draws_of(sampler, 5), reg.model.free_RVs + reg.model.deterministics
    assert draws.keys() == {*(own.name for own in declared), *STATISTICS}
    assert draws["gamma"].shape == draws["inclusion_probability"].shape == (5, columns - 1)
    assert draws["beta"].shape == (5, columns)
    assert all(len(own) == 5 for own in draws.values())


def test_sparse_draws_are_the_dense_ones():
    sampler = regression(600, prior=ssvs.HyperG()).sampler
    dense, sparse = (draws_of(sampler, 50, sparse=own) for own in (False, True))
    assert dense.keys() ^ sparse.keys() == {"beta_slab", *SCAN_STATE}
    assert {name for name, own in sparse.items() if issparse(own)} == {
        "gamma",
        "beta",
        "inclusion_probability",
    }
    np.testing.assert_array_equal(sparse["gamma"].toarray(), dense["gamma"])
    np.testing.assert_array_equal(sparse["beta"].toarray()[:, 3:], dense["beta"][:, 3:])
    for name in ("sigma", "g", "log_posterior"):
        np.testing.assert_array_equal(sparse[name], dense[name])
    core = sampler.posterior.reduction.term_of_column[sampler.focus[1] == 1]
    estimates = sparse["inclusion_probability"].toarray()
    np.testing.assert_array_equal(estimates[:, core], dense["inclusion_probability"][:, core])
    assert (
        np.delete(estimates, core, axis=1) >= np.delete(dense["gamma"], core, axis=1) / 1e3
    ).all()


@pytest.mark.parametrize("executor", [None, "processes"])
def test_sparse_draws_reach_a_target_error(monkeypatch, executor):
    monkeypatch.setattr("ssvs_pymc.results.fitting.MOST_STORED_CELLS", 100)
    reg, options = regression(600, prior=ssvs.PointMass()), {"random_seed": 0, "progressbar": False}
    target = reg.sample(200, chains=2, **options).pip_mcse.max() / 1.5
    with ProcessPoolExecutor(1, get_context("spawn")) if executor else nullcontext() as pool:
        fit = reg.sample(200, chains=2, target_mcse=target, executor=pool, **options)
    assert "all_terms" in fit.idata
    assert fit.idata["posterior"].attrs["effort"] > 1
    assert fit.pip_mcse.max() <= target
    sizes = fit.stored.gamma(np.arange(599)).sum(axis=-1) - 1
    np.testing.assert_array_equal(fit.idata["posterior"]["model_size"], sizes)
