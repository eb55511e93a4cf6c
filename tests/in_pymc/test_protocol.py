"""`BinaryGibbs` keeps PyMC's protocol for a step, in every kind of model that it samples."""

import logging
import warnings

import cloudpickle
import numpy as np
import oracle
import pymc as pm
import pytest
import xarray as xr
from in_pymc.models import sample
from pymc.sampling import mcmc
from pymc.step_methods.state import equal_dataclass_values

import ssvs_pymc as ssvs

UNCOMPILED = {"mode": "FAST_COMPILE"}
DATA = oracle.simulate(0, 60, (3, 0.3, 0))
X, Y = DATA.drop(columns="y"), DATA["y"].to_numpy()
STATISTIC = {
    "regression": ("inclusion_probability", "gamma"),
    "logistic": ("inclusion_probability", "gamma"),
    "spike_slab": ("beta_gamma_probability", "beta_gamma"),
    "bernoulli": ("z_probability", "z"),
}


def declared(kind):
    if kind == "regression":
        return ssvs.Regression("y ~ .", DATA).model
    if kind == "logistic":
        outcome = Y + np.random.default_rng(0).logistic(size=len(Y)) > Y.mean()
        return ssvs.Regression.from_arrays(X, outcome, likelihood="logistic").model
    with pm.Model(coords={"column": X.columns}) as model:
        if kind == "spike_slab":
            effect = ssvs.spike_slab("beta", X)
        else:
            effect = X.to_numpy() @ (pm.Bernoulli("z", 0.5, dims="column") * [3, 0.3, 0.1])
        pm.Normal("y", effect, 1, observed=Y - Y.mean())
    return model


@pytest.fixture(scope="module", params=STATISTIC)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(kind):
    return declared(kind)


def run(model, draws=30, step_options=None, **options):
    step = ssvs.BinaryGibbs(model=model, **step_options or {})
    return sample(model, draws, tune=20, step=[step], **options)


@pytest.fixture(scope="module")
def idata(model):
    return run(model, discard_tuned_samples=False)


def test_the_estimates_have_the_dimension_of_their_indicators(kind, idata):
    statistic, variable = STATISTIC[kind]
    for group in ("sample_stats", "warmup_sample_stats"):
        estimates = idata[group][statistic]
        assert estimates.dims == idata["posterior"][variable].dims
        assert estimates[estimates.dims[-1]].values.tolist() == list(X)


def test_unblocked_steps_draw_the_same(model, idata):
    unblocked = run(model, step_options={"blocked": False})
    for group in ("posterior", "sample_stats"):
        xr.testing.assert_equal(unblocked[group], idata[group])


def test_a_zarr_trace_holds_the_same_numbers(kind, model, idata):
    pytest.importorskip("zarr")
    from pymc.backends.zarr import ZarrTrace

    stored, (statistic, _) = run(model, trace=ZarrTrace()), STATISTIC[kind]
    np.testing.assert_array_equal(
        stored["sample_stats"][f"sampler_0__{statistic}"], idata["sample_stats"][statistic]
    )
    if kind != "bernoulli":
        fits = [ssvs.Fit.from_idata(own, model) for own in (stored, idata)]
        np.testing.assert_allclose(fits[0].pip, fits[1].pip, rtol=1e-12)


def walk(step, point, count):
    path = []
    for _ in range(count):
        point, (statistics,) = step.step(point)
        path.append(point | statistics)
    return point, path


@pytest.mark.parametrize("taken", [0, 7, 45])
def test_a_sampling_state_restores_the_chain(model, taken):
    step = ssvs.BinaryGibbs(model=model)
    step.setup_chain(np.random.default_rng(1), 30, 100)
    point = walk(step, model.initial_point(), taken)[0]
    state = step.sampling_state
    expected, final = walk(step, point, 30)[1], step.sampling_state
    assert not equal_dataclass_values(final, state)
    for resumed in (step, ssvs.BinaryGibbs(model=model)):
        resumed.sampling_state = cloudpickle.loads(cloudpickle.dumps(state))
        assert equal_dataclass_values(resumed.sampling_state, state)
        np.testing.assert_equal(walk(resumed, point, 30)[1], expected)
        assert equal_dataclass_values(resumed.sampling_state, final)


def test_a_sampling_state_of_other_data_is_refused():
    with pm.Model():
        pm.Normal("y", pm.Bernoulli("z", 0.5), observed=pm.Data("seen", 1.0))
        step = ssvs.BinaryGibbs(compile_kwargs=UNCOMPILED)
        state = step.sampling_state
        pm.set_data({"seen": 2.0})
    with pytest.raises(ValueError, match="digest_of_data"):
        step.sampling_state = state


def test_two_steps_on_one_block_give_one_estimate():
    model = declared("regression")
    steps = [ssvs.BinaryGibbs([model[name]], model=model) for name in ("gamma", "beta")]
    fit = ssvs.Fit.from_idata(sample(model, 500, step=steps), model)
    assert (abs(fit.pip - oracle.exact(model.regression).pip) <= 4.5 * fit.pip_mcse).all()
    assert (fit.diagnose()["problem"] == "").all()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_block_that_moves_first_draws_the_same_on_any_number_of_cores():
    with pm.Model() as model:
        effect = ssvs.spike_slab("beta", X)
        pm.Normal("y", effect + pm.Normal("intercept", 0, 9), pm.HalfNormal("sigma", 3), observed=Y)
    options = {"tune": 40, "mp_ctx": "fork", "compile_kwargs": UNCOMPILED}
    one, two = (sample(model, 20, cores=cores, **options) for cores in (1, 2))
    xr.testing.assert_equal(one["posterior"], two["posterior"])


def test_a_sweep_forgets_what_an_earlier_chain_met():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=40)
        pm.Potential("barred", pm.math.maximum((z * np.append(-np.inf, np.ones(39))).sum(), -9))
    step, paths = ssvs.BinaryGibbs(model=model, compile_kwargs=UNCOMPILED), []
    for _ in range(2):
        step.setup_chain(np.random.default_rng(1), 0, 3)
        with np.errstate(all="ignore"):
            paths.append(walk(step, model.initial_point(), 3)[1])
    np.testing.assert_equal(*paths)


def test_an_indicator_that_never_leaves_is_no_cause_for_a_warning(kind, model, caplog):
    with warnings.catch_warnings(), caplog.at_level(logging.WARNING, "pymc"):
        warnings.simplefilter("error", RuntimeWarning)
        idata = pm.sample(
            500,
            tune=200,
            step=[ssvs.BinaryGibbs(model=model)],
            model=model,
            chains=4,
            cores=1,
            random_seed=1,
            progressbar=False,
        )
    assert idata["posterior"][STATISTIC[kind][1]][..., 0].all()
    assert not caplog.records


@pytest.fixture(scope="module")
def certain():
    """Draws in which no indicator ever changes."""
    model = ssvs.Regression("y ~ x0", DATA).model
    return model, sample(model, 500, chains=4)


@pytest.mark.parametrize("name", ["gamma", "sigma"])
def test_chains_that_disagree_are_still_reported(certain, name):
    model, idata = certain[0], certain[1].copy(deep=True)
    assert not mcmc.run_convergence_checks(idata, model)
    idata["posterior"][name][0] -= 1
    assert any("rhat" in found.message for found in mcmc.run_convergence_checks(idata, model))


def test_other_constant_variables_still_warn(certain):
    model, idata = certain[0], certain[1].copy(deep=True)
    idata["posterior"]["sigma"][:] = 1.0
    with pytest.warns(RuntimeWarning, match="invalid value"):
        mcmc.run_convergence_checks(idata, model)
    with pm.Model(), pytest.warns(RuntimeWarning, match="invalid value"):  # noqa: PT031
        pm.Normal("y", 100 * pm.Bernoulli("gamma", 0.5), observed=100)
        pm.sample(100, tune=10, chains=2, cores=1, quiet=True, compile_kwargs=UNCOMPILED)
