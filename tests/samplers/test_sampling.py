"""How the two drivers run: seeds, threads, processes, interruption, and what they return."""

import os
import signal
import subprocess
import sys
import time

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import oracle
import pymc as pm
import pytest
import xarray as xr
from interruption import interruptible

import ssvs_pymc as ssvs
from ssvs_pymc.samplers.gaussian.chain import GaussianChain

DATA = oracle.simulate(0, 40)


def regression(**options):
    return ssvs.Regression("y ~ .", DATA, **options)


@pytest.mark.parametrize("method", [oracle.sample, oracle.exact])
def test_one_seed_gives_the_same_draws_on_any_number_of_cores(method):
    one, two = (method(regression(), 600, cores=cores).idata for cores in (1, 2))
    xr.testing.assert_identical(one, two)
    assert len(np.unique(one["posterior"]["sigma"][:, 0])) == 4
    assert not one.equals(method(regression(), 600, seed=2).idata)


def test_an_unseeded_run_records_a_seed_that_repeats_it():
    first = oracle.sample(regression(), seed=None).idata
    again = oracle.sample(regression(), seed=int(first["posterior"].attrs["random_seed"])).idata
    xr.testing.assert_identical(first, again)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_pm_sample_repeats_itself_under_fork_and_spawn():
    model = regression().model
    runs = [
        pm.sample(100, model=model, chains=4, random_seed=1, quiet=True, **options)["posterior"]
        for options in (
            {"cores": 1},
            {"cores": 2, "mp_ctx": "fork"},
            {"cores": 2, "mp_ctx": "spawn"},
        )
    ]
    assert len(np.unique(runs[0]["sigma"][:, 0])) == 4
    for other in runs[1:]:
        xr.testing.assert_equal(other, runs[0])


def test_both_drivers_build_the_same_kind_of_tree():
    reg = regression()
    ours, theirs = (
        oracle.sample(reg, 100).idata,
        pm.sample(100, model=reg.model, chains=4, cores=1, quiet=True),
    )
    for name, values in theirs["posterior"].data_vars.items():
        own = ours["posterior"][name]
        assert (own.dims, own.shape, own.dtype) == (values.dims, values.shape, values.dtype)
    xr.testing.assert_equal(ours["observed_data"], theirs["observed_data"])


def test_chains_start_dispersed():
    sampler = ssvs.Regression("y ~ .", oracle.simulate(0, 100, [0] * 30)).sampler
    sizes = [sampler.chain(np.random.default_rng(seed)).selection.gamma.sum() for seed in range(20)]
    assert min(sizes) < 6
    assert max(sizes) > 24


def test_arviz_reads_the_draws():
    fit = oracle.sample(regression())
    summary = az.summary(fit.idata, round_to="none")
    assert summary.loc["beta[x0]", "mean"] == pytest.approx(fit.summary().loc["x0", "mean"])
    assert az.ess(fit.idata)["gamma"].min() > 1000
    for plot in (az.plot_trace, az.plot_forest):
        assert plot(fit.idata).get_viz("figure").axes
    plt.close("all")


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch):
    whole = oracle.sample(regression(), 5000)
    advance, calls = GaussianChain.advance, []

    def interrupted(chain, count):
        calls.append(count)
        if len(calls) == 18:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)
        return advance(chain, count)

    monkeypatch.setattr(GaussianChain, "advance", interrupted)
    with interruptible(), pytest.warns(ssvs.SamplingWarning, match="Interrupted: keeping"):
        kept = oracle.sample(regression(), 5000, cores=1).idata["posterior"]
    assert 1000 < kept.sizes["draw"] < 5000
    xr.testing.assert_equal(kept, whole.idata["posterior"].isel(draw=slice(kept.sizes["draw"])))


def test_the_progress_bar_can_be_turned_off(capsys):
    regression().sample(progressbar=True)
    assert "Sampling 100%" in capsys.readouterr().err
    regression().sample(progressbar=False)
    assert capsys.readouterr().err == ""


def test_target_mcse_is_reached_without_storing_more():
    reg = regression()
    target = oracle.sample(reg).pip_mcse.max() / 3
    fit = oracle.sample(reg, target_mcse=target)
    assert fit.pip_mcse.max() <= target
    assert fit.idata["posterior"].sizes["draw"] == 1000
    assert (abs(fit.pip - oracle.exact(reg).pip) < 4.5 * fit.pip_mcse).all()


def test_target_mcse_covers_a_term_that_never_leaves():
    reg = ssvs.Regression("y ~ .", oracle.simulate(0, 200, (2, 0)))
    assert 0 < oracle.sample(reg, 200, target_mcse=5e-4).pip_mcse["x0"] <= 5e-4


def test_draws_of_another_model_are_refused():
    idata = oracle.sample(ssvs.Regression("y ~ x0 + x1", DATA)).idata
    with pytest.raises(ValueError, match="Pass the model that was sampled"):
        ssvs.Fit.from_idata(idata, ssvs.Regression("y ~ x1 + x0", DATA).model)


def test_target_mcse_says_when_it_gives_up(monkeypatch):
    monkeypatch.setattr("ssvs_pymc.samplers.driver.MOST_WORK_A_CHAIN", 1e8)
    with pytest.warns(ssvs.SamplingWarning, match="was not reached"):
        oracle.sample(regression(), target_mcse=1e-7)


def test_a_second_process_compiles_nothing():
    script = (
        "import numpy as np, ssvs_pymc as ssvs; rng = np.random.default_rng(0);"
        "reg = ssvs.Regression.from_arrays(rng.normal(size=(30, 3)), rng.normal(size=30));"
        "print(len(reg.sample(progressbar=False).summary()), end=' ');"
        "print(len(reg.exact(progressbar=False).top_models()))"
    )
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        )
    assert (done.stdout, done.stderr) == ("3 8\n", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"chains": 1.5}, "chains must be"),
        ({"cores": 0}, "cores must be"),
        ({"target_mcse": -1}, "target_mcse must be"),
        ({"collapsed": False}, "continuous spike"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        regression(prior=ssvs.GPrior()).sample(**options)


def test_exact_refuses_a_huge_job_with_its_duration():
    reg = ssvs.Regression("y ~ .", oracle.simulate(0, 100, [0] * 60), prior=ssvs.GPrior())
    with pytest.raises(ValueError, match=r"2\^60 models.* about \d+ years on 2 cores"):
        reg.exact(cores=2)


def test_exact_lists_as_many_models_as_are_asked_for():
    fit = oracle.exact(ssvs.Regression("y ~ .", oracle.simulate(0, 30, [0.5] * 10)))
    assert len(set(fit.top_models(5000)["terms"])) == 1024
    assert fit.top_models(5000)["probability"].sum() == pytest.approx(1)
    np.testing.assert_allclose(
        fit.top_models(200)["probability"], fit.top_models(5000)["probability"][:200]
    )
