"""Wide data: the focused chain, columns that are never copied, and draws stored sparsely."""

import tracemalloc
from itertools import product
from unittest import mock

import numpy as np
import oracle
import pytest
import shared_data
from scipy import sparse
from scipy.stats import pearsonr

import ssvs_pymc as ssvs
from ssvs_pymc.common import limits, monte_carlo
from ssvs_pymc.kernels import tableau
from ssvs_pymc.priors.settled import Layout, Settled
from ssvs_pymc.results import fitting
from ssvs_pymc.samplers import choice
from ssvs_pymc.samplers.wide import chain, sampler
from ssvs_pymc.samplers.wide.chain import FocusedChain

WEIGHTS = np.linspace(1, 2, 40)
MODELS = "average", "median"
KINDS = "mean", "observation"


def wide_arrays(seed, n, p, effects=(1.0, 0.7)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 1::2] = 0.8 * X[:, 0::2] + 0.6 * X[:, 1::2]
    true = np.arange(len(effects)) * (p // len(effects) // 2 * 2) + 2
    return X, X[:, true] @ effects + rng.normal(size=n), [f"x{j}" for j in true]


@pytest.fixture
def narrow_focus(monkeypatch):
    """So few columns in view that most of the posterior lies outside the core."""
    monkeypatch.setattr(choice, "FEWEST_FOCUSED_COLUMNS", 0)
    monkeypatch.setattr(sampler, "PROMISING", 2)
    monkeypatch.setattr(sampler, "RANDOM", 1.5)
    monkeypatch.setattr(chain, "WORK_TO_REFOCUS", 0.02)


@pytest.mark.usefixtures("narrow_focus")
@pytest.mark.parametrize(
    "name", ["narrow spike", "noise by size", "point mass", "g-prior", "robust"]
)
def test_the_focused_chain_matches_the_oracle(name):
    reg, slow = oracle.paired(name, oracle.simulate(4, 9, (1.5, 0, 0, 0, 0, 0)))
    assert isinstance(reg.sampler.chain(np.random.default_rng(0)), FocusedChain)
    assert (reg.sampler.focus[1] < 1).sum() >= 3
    fit, truth = oracle.sample(reg, 6000, tune=0), slow.posterior()
    oracle.assert_draws_match(fit.idata["posterior"], truth)
    assert (abs(fit.pip - truth.pip) < 4.5 * fit.pip_mcse).all()


def predictions(fit, new, model, kind):
    return fit.predict_draws(new, model=model, kind=kind, weights=WEIGHTS[:5], random_seed=0).values


def assert_predictions_agree(fit, new, model, exact):
    """Means, and the mass beyond each end of an interval, within the errors of both fits."""
    drawn = {kind: (predictions(fit, new, model, kind), exact[model, kind]) for kind in KINDS}
    expected = exact[model, "mean"].mean(axis=(0, 1))
    error = np.hypot(*map(monte_carlo.mcse, drawn["mean"]))
    for kind in KINDS:
        table = fit.predict(new, model=model, interval=kind, weights=WEIGHTS[:5])
        assert (abs(table["mean"] - expected) < 4.5 * error).all()
        for end, share in ("lower", 0.025), ("upper", 0.975):
            below = [1.0 * (draws < table[end].to_numpy()) for draws in drawn[kind]]
            off = abs(below[1].mean(axis=(0, 1)) - share)
            assert (off < 4.5 * np.hypot(*map(monte_carlo.mcse, below))).all()


@pytest.fixture(scope="module", params=[None, ssvs.HyperG()], ids=repr)
def enumerated(request):
    """Data, keywords for a regression, its exact fit from dense columns, and that fit's draws."""
    X, y, true = wide_arrays(1, 40, 120)
    X = np.where(abs(X) > 0.5, X, 0).astype(np.float32).astype(float)
    X[:, 7] = 0
    options = {"always": ["x0"], "weights": WEIGHTS, "prior": request.param}
    options["model_prior"] = ssvs.Bernoulli(expected_size=2, max_size=3)
    with pytest.warns(ssvs.DataWarning, match="x7"):
        reg = ssvs.Regression.from_arrays(X, y, **options)
    with mock.patch.object(limits, "MOST_DENSE_COLUMNS", 100), pytest.warns(ssvs.DataWarning):
        lazy = ssvs.Regression.from_arrays(X, y, **options)
    if request.param is None:  # the two learn from other first fits, and stop a little apart
        scales = lazy.prior_scales["slab"]
        np.testing.assert_allclose(scales, reg.prior_scales["slab"], rtol=0.02)
        reg = reg.with_priors(Settled(lazy.posterior.prior, Layout.of(lazy.reduction), "", True))
    exact = oracle.exact(reg, 2500)
    predicted = {own: predictions(exact, X[:5], *own) for own in product(MODELS, KINDS)}
    return X, y, true, options, exact, predicted


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_lazy_columns_and_sparse_draws_give_the_exact_answer(monkeypatch, enumerated, form):
    X, y, true, options, exact, predicted = enumerated
    monkeypatch.setattr(limits, "MOST_DENSE_COLUMNS", 100)
    monkeypatch.setattr(fitting, "MOST_STORED_CELLS", 100)
    with pytest.warns(ssvs.DataWarning, match="x7"):
        reg = ssvs.Regression.from_arrays(form(X), y, **options)
    assert reg.posterior.reduction.is_lazy
    assert reg.log_evidence(true) == pytest.approx(exact.regression.log_evidence(true), abs=1e-6)

    fit = oracle.sample(reg)
    assert len(fit.idata["posterior"]["term"]) < len(fit.pip) == 120
    assert (abs(fit.pip - exact.pip) <= 5 * fit.pip_mcse + 1e-3).all()
    assert fit.best_model == exact.best_model
    summary, expected = fit.summary(), exact.summary()
    np.testing.assert_allclose(summary["mean"], expected["mean"], atol=0.04)
    for model in MODELS:
        assert_predictions_agree(fit, X[:5], model, predicted)


def test_a_very_wide_fit_is_right_small_and_survives_saving(tmp_path):
    X, y, true = wide_arrays(0, 400, 30_000, effects=(1.0, 0.8, 0.6))
    oracle.sample(ssvs.Regression.from_arrays(X[:30, :600], y[:30]), 100)  # compiles
    tracemalloc.start()
    fit = oracle.sample(ssvs.Regression.from_arrays(X, y), cores=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 30_000 * 8 / 4, "a quarter of what dense coefficients alone would take"
    assert fit.select() == true
    assert fit.diagnose()["chain_spread"][:30_000].max() < 0.05
    assert np.isfinite(fit.summary()["log_bf"]).all()
    assert sorted(terms[0] for terms in fit.credible_sets()["terms"]) == sorted(true)
    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.pip, fit.pip)
    np.testing.assert_allclose(loaded.predict(X[:3]), fit.predict(X[:3]))


def test_too_many_stored_draws_are_refused_with_the_memory_needed():
    reg = ssvs.Regression.from_arrays(*wide_arrays(0, 20, 400)[:2])
    with pytest.raises(ValueError, match=r"would need 372.5 GB.*target_mcse"):
        reg.sample(10_000_000)


@pytest.mark.filterwarnings("error::ssvs_pymc.SamplingWarning", "ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize(("name", "response"), [("n3finemapping", "y1"), ("riboflavin", "y")])
def test_default_chains_agree_on_real_wide_data(name, response):
    data = shared_data.read(name)
    X = data.drop(columns=["y", "y1", "y2"], errors="ignore")
    fit = oracle.sample(ssvs.Regression.from_arrays(X, data[response]))
    assert fit.diagnose()["chain_spread"][: X.shape[1]].max() < 0.05


@pytest.mark.filterwarnings("error::ssvs_pymc.SamplingWarning")
def test_default_chains_agree_on_linked_markers_and_find_each_effect_once():
    rng = np.random.default_rng(0)
    ancestors = np.repeat(rng.integers(0, 3, (400, 50)), 20, axis=1)
    drift = rng.random(ancestors.shape) < rng.uniform(0.001, 0.1, 1000) ** 1.5
    X = np.where(drift, rng.integers(0, 3, ancestors.shape), ancestors).astype(float)
    causal = [105, 433, 871]
    y = X[:, causal] @ [0.6, -0.5, 0.5] + rng.normal(size=400)
    with pytest.warns(ssvs.DataWarning, match="Duplicate"):
        fit = oracle.sample(ssvs.Regression.from_arrays(X, y))
    assert fit.diagnose()["chain_spread"][:-2].max() < 0.05
    sets = [{int(term[1:]) for term in terms} for terms in fit.credible_sets()["terms"]]
    assert [len(own & set(causal)) for own in sets] == [1, 1, 1]
    assert [len({column // 20 for column in own}) for own in sets] == [1, 1, 1]


def test_a_scan_has_room_for_its_models_however_wide_the_data(monkeypatch):
    X, y, true = wide_arrays(0, 200, 12_000, effects=[2.0] * 8)
    monkeypatch.setattr(tableau, "MOST_CELLS", 2**16)  # as tight as at millions of columns
    assert oracle.sample(ssvs.Regression.from_arrays(X, y), 200).select() == true


@pytest.mark.parametrize("p", [10, 12_000])
def test_changing_a_shared_matrix_is_noticed(p, tmp_path):
    X, y, _ = wide_arrays(0, 40, p)
    reg = ssvs.Regression.from_arrays(X, y)
    fit = oracle.sample(reg, 200)
    X /= 10
    with pytest.raises(ValueError, match="changed in place"):
        oracle.sample(reg) if p > 10 else fit.save(tmp_path / "fit.nc")


def test_very_wide_data_declare_a_model_or_refuse_by_cause():
    X, y, true = wide_arrays(0, 30, 10_002)
    reg = ssvs.Regression.from_arrays(X, y, prior=ssvs.GPrior())
    point = reg.model.initial_point() | {"gamma": np.int8(np.isin(reg.terms, true))}
    assert np.isfinite(reg.model.compile_logp(mode="FAST_COMPILE")(point))
    with pytest.raises(ValueError, match=r"about 10\^\d+ years"):
        reg.exact()
    X = sparse.random_array((2000, 100_000), density=0.01, rng=0)
    with pytest.raises(ValueError, match=r"would need 14\.9 GB"):
        ssvs.Regression.from_arrays(X, np.arange(2000) % 2, likelihood="logistic")


@pytest.mark.usefixtures("narrow_focus")
def test_sparse_draws_estimate_the_terms_outside_the_core(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_STORED_CELLS", 100)
    reg, slow = oracle.paired("g-prior", oracle.simulate(4, 9, (1.5, 0, 0, 0, 0, 0)))
    assert (reg.sampler.focus[1] < 1).sum() >= 3
    fit = oracle.sample(reg, 200, tune=0, target_mcse=0.01)
    assert "all_terms" in fit.idata
    assert fit.pip_mcse.max() <= 0.01  # which 800 single values of gamma could not reach
    assert (abs(fit.pip - slow.posterior().pip) < 4.5 * fit.pip_mcse).all()


def test_very_wide_noise_may_leave_no_column_in_view():
    X, _, _ = wide_arrays(0, 50, 12_000)
    y = np.random.default_rng(1).normal(size=50)
    reg = ssvs.Regression.from_arrays(X, y, model_prior=ssvs.Bernoulli(1e-8))
    assert not (reg.sampler.focus[1] == 1).any()
    assert 0 < oracle.sample(reg).pip.sum() < 1e-3


@pytest.mark.parametrize("columns", [400, 3000, 12_000])
def test_rare_terms_keep_their_mass_when_every_model_is_full(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, columns))
    y = 0.5 * X[:, 0] + rng.normal(size=50)
    priors = {"prior": ssvs.GPrior(50), "model_prior": ssvs.Bernoulli(0.5, max_size=1)}
    fit = oracle.sample(ssvs.Regression.from_arrays(X, y, **priors))
    explained = pearsonr(X, y[:, None], axis=0).statistic ** 2
    factors = 51.0**24 * (1 + 50 * (1 - explained)) ** -24.5
    truth = factors / (1 + factors.sum())
    assert fit.pip.sum() == pytest.approx(truth.sum(), abs=0.02)
    assert (abs(fit.pip - truth) < 6 * fit.pip_mcse).all()


def test_wide_data_predict_from_the_empty_model():
    X, y, _ = wide_arrays(0, 40, 1000)
    fit = oracle.sample(ssvs.Regression.from_arrays(X, y, prior=ssvs.PointMass()), 500)
    means = fit.predict_draws(X[:1], model=[], kind="mean").to_numpy()
    assert abs(means.mean() - y.mean()) < 4.5 * monte_carlo.mcse(means)
