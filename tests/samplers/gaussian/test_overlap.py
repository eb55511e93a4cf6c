"""Terms whose columns overlap: a model's rank counts under Zellner's slab, and in `always`."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

import ssvs_pymc as ssvs
from ssvs_pymc.samplers.wide.sampler import WideSampler

pytestmark = pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
FLAT = ssvs.Bernoulli()


def log_bf(X, y, g):
    """Zellner's Bayes factor against the empty model, from least squares and the rank."""
    X, y, df = X - X.mean(axis=0), y - y.mean(), len(y) - 1
    axes, lengths, _ = np.linalg.svd(X / np.linalg.norm(X, axis=0), full_matrices=False)
    basis = axes[:, lengths > 1e-9]
    if X.shape[1] > df and basis.shape[1] == df:
        return -np.inf
    rss = np.sum((y - basis @ (y @ basis)) ** 2) / (y @ y)
    return ((df - basis.shape[1]) * np.log1p(g) - df * np.log1p(g * rss)) / 2


def enumerated(X, y, owner, g):
    models = np.array(list(itertools.product([False, True], repeat=max(owner) + 1)))
    return models, np.array([log_bf(X[:, model[owner]], y, g) for model in models])


def sites(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    region, half = rng.integers(4, size=rows), rng.integers(2, size=rows)
    data = pd.DataFrame({"region": region, "half": half, "site": 2 * region + half}).astype(str)
    data = "g" + data
    data[["u", "v"]] = rng.normal(size=(rows, 2))
    return data.assign(y=0.3 * region + 0.6 * half + 0.15 * data["u"] + rng.normal(size=rows))


def test_a_spline_adds_to_its_own_line():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 300)
    data = pd.DataFrame({"x": x, "y": x + np.sin(3 * x) + 0.5 * rng.normal(size=300)})
    reg = ssvs.Regression("y ~ x + bs(x, df=8)", data, always="x", prior=ssvs.GPrior())
    for fit in (oracle.exact(reg), oracle.sample(reg, 200)):
        assert fit.inclusion_bayes_factors()["log_bf"].iloc[1] == pytest.approx(129.60, abs=0.005)
        assert fit.select() == ["bs(x, df=8)"]
    assert reg.tipping_points()["tipping_t"].between(1, 5).all()


@pytest.mark.parametrize("prior", [ssvs.GPrior(), ssvs.HyperG(), ssvs.Robust()], ids=repr)
def test_sites_beside_their_regions_equal_sites_within_them(prior):
    beside, within = (
        ssvs.Regression(formula, sites(), prior=prior)
        for formula in ("y ~ region + site", "y ~ region / half")
    )
    expected = within.log_evidence(within.terms)
    assert beside.log_evidence(beside.terms) == pytest.approx(expected, abs=1e-7)
    assert beside.log_evidence("site") == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 2**32 - 1), st.sampled_from([6, 9, 40]), st.booleans())
def test_evidence_enumeration_and_draws_follow_the_rank(seed, rows, grouped):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(rows, 6))
    sums = rng.integers(-2, 3, size=(6, 5)) * (rng.random((6, 5)) < 0.4) + 3 * np.eye(6, 5)
    X = rng.permutation(np.hstack([base, base @ sums]), axis=1) * 10.0 ** rng.integers(-3, 4, 11)
    y = base[:, 0] + rng.normal(size=rows)
    groups = {"x0": [0, 1, 2], "x3": [3, 4]} if grouped else None
    reg = ssvs.Regression.from_arrays(X, y, groups=groups, prior=ssvs.GPrior(9), model_prior=FLAT)
    models, truth = enumerated(reg.design.rows.X, y, reg.design.terms.term_of_column, 9)
    found = reg.posterior.log_evidence(models)
    np.testing.assert_allclose(found - found[0], truth, atol=1e-7)
    pip = softmax(truth) @ models
    np.testing.assert_allclose(oracle.exact(reg, 10).pip, pip, atol=1e-7)
    fit = oracle.sample(reg, 500)
    assert (abs(fit.pip - pip) < 5 * fit.pip_mcse + 1e-6).all()


def overlapping(name):
    """Unit columns, so that the oracle's pseudo-inverse gives the same shortest coefficients."""
    data = oracle.simulate(4, 25, (0.8, 0.4, 0))
    data.insert(3, "x3", data["x0"] - 2 * data["x1"])
    data.insert(4, "x4", data["x2"])
    data.iloc[:, :5] /= data.iloc[:, :5].std()
    return oracle.paired(name, data)


@pytest.mark.parametrize("name", ["g-prior", "hyper-g", "robust"])
@pytest.mark.parametrize("driver", [oracle.sample, oracle.exact])
def test_coefficients_are_shared_whichever_column_came_first(name, driver):
    reg, slow = overlapping(name)
    oracle.assert_draws_match(driver(reg, 2500).idata["posterior"], slow.posterior())


def test_pymc_has_the_same_coefficients_and_g():
    reg, slow = overlapping("robust")
    idata = pm.sample(2500, model=reg.model, chains=4, cores=1, random_seed=1, quiet=True)
    oracle.assert_draws_match(idata["posterior"], slow.posterior())
    own = oracle.sample(reg, 2500).idata["posterior"]
    assert (
        stats.ks_2samp(*(one["g"].to_numpy().ravel() for one in (idata["posterior"], own)))[0]
        < 0.03
    )


def test_the_declared_density_integrates_to_the_evidence():
    reg, slow = overlapping("g-prior")
    logp, point = reg.model.compile_logp(mode="FAST_COMPILE"), reg.model.initial_point()
    point |= {"gamma": np.int8([1, 1, 1, 1, 1]), "beta_slab": np.full(5, 0.1)}
    at = np.arange(-0.9, 1.3, 0.14)
    densities = [
        oracle.log_collapsed(logp, point | {"sigma_log__": own}, ["beta_slab", "intercept"])
        for own in at
    ]
    expected = slow.model(np.ones(5, dtype=bool))[0] - 5 * np.log(2)
    assert np.logaddexp.reduce(densities) + np.log(0.14) == pytest.approx(expected, abs=1e-3)


def ill_conditioned(name, rng):
    """Exact combinations with large coefficients, whose pivots are far from 0 by rounding."""
    if name == "a rare level":
        site = np.append(rng.integers(6, size=20_000), 6)
        return np.column_stack([np.eye(7)[site], site % 2 == 0]), 0.07 * (site % 2)
    if name == "years":
        year = rng.integers(5, size=300)
        return np.column_stack([2010 + year, (2010 + year) ** 2, np.eye(5)[year]]), 0.1 * year
    if name == "replicates":
        X = np.repeat(rng.normal(size=(6, 9)), 10, axis=0)
        return X, X[:, 0]
    large, small, other = rng.normal(size=(3, 200))
    return np.column_stack([large, small, large + 1e-3 * small, small + 0.1 * other]), 0.2 * small


@pytest.mark.parametrize("name", ["a rare level", "years", "replicates", "a total"])
def test_rounding_hides_no_overlap(name):
    rng = np.random.default_rng(0)
    X, mean = ill_conditioned(name, rng)
    y = mean + rng.normal(size=len(mean))
    reg = ssvs.Regression.from_arrays(X, y, prior=ssvs.GPrior(20), model_prior=FLAT)
    models, truth = enumerated(X, y, np.arange(X.shape[1]), 20)
    pip, fit = softmax(truth) @ models, oracle.sample(reg)
    np.testing.assert_allclose(oracle.exact(reg).pip, pip, atol=1e-6)
    assert (abs(fit.pip - pip) < 4.5 * fit.pip_mcse).all()


def test_the_idle_part_of_the_slab_has_its_declared_density():
    reg = overlapping("g-prior")[0]
    draws = oracle.sample(reg, 2500).idata["posterior"].sel(term=["x2", "x4"], coef=["x2", "x4"])
    both = draws["gamma"].to_numpy().all(axis=-1)
    difference = np.diff(draws["beta_slab"].to_numpy()[both])[:, 0]
    assert stats.kstest(difference / np.sqrt(2) / reg.design.y.std(ddof=1), "norm").pvalue > 0.001


def test_copies_in_wide_data_can_be_in_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 600))
    X[:, 599] = X[:, 0]
    chances = np.where(np.isin(range(600), [0, 599]), 0.5, 1e-6)
    y, model_prior = 3 * X[:, 0] + rng.normal(size=60), ssvs.Bernoulli(chances)
    fit = oracle.sample(
        ssvs.Regression.from_arrays(X, y, prior=ssvs.Robust(), model_prior=model_prior)
    )
    assert isinstance(fit.regression.sampler, WideSampler)
    assert (abs(fit.pip - 2 / 3) < 4.5 * fit.pip_mcse + 1e-4)[["x0", "x599"]].all()


@pytest.mark.parametrize("order", ["region + site", "site + region"])
@pytest.mark.parametrize(
    "options",
    [{}, {"prior": ssvs.Robust()}, {"prior": ssvs.PointMass()}, {"likelihood": "student_t"}],
    ids=str,
)
def test_nested_factors_in_always_give_the_fit_of_the_finer(order, options):
    data = sites()
    with pytest.warns(ssvs.DataWarning, match=r"always terms overlap.*'region\[") as caught:
        both = ssvs.Regression(f"y ~ {order} + u + v", data, always=["region", "site"], **options)
    assert len(caught) == 1
    finer = ssvs.Regression("y ~ site + u + v", data, always="site", **options)
    assert both.log_evidence("u") == pytest.approx(finer.log_evidence("u"), abs=0.03)
    one, other = oracle.sample(both), oracle.sample(finer)
    error = np.hypot(one.pip_mcse, other.pip_mcse)[["u", "v"]]
    assert (abs(one.pip - other.pip)[["u", "v"]] < 4.5 * error).all()
    assert not one.idata["posterior"]["beta"].sel(coef="region[T.g1]").any()
    means = (fit.predict_draws(data.head(8), kind="mean") for fit in (one, other))
    assert oracle.worst_z(np.subtract(*means), 0)[0] < 4.5


@pytest.mark.parametrize("prior", [None, ssvs.PointMass(), ssvs.GPrior()], ids=repr)
def test_a_spare_always_column_has_a_proper_prior_in_pymc(prior):
    reg = ssvs.Regression("y ~ region + site + u", sites(), always=["region", "site"], prior=prior)
    logp, point = reg.model.compile_logp(mode="FAST_COMPILE"), reg.model.initial_point()
    name = "beta" if prior is None else "beta_slab"
    far = point | {name: 100 * np.eye(len(point[name]))[0]}
    prior_only = reg.model.compile_logp([reg.model[name]], mode="FAST_COMPILE")
    assert np.isfinite(logp(point))
    assert prior_only(far) < prior_only(point) - 100
