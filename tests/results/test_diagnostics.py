import arviz as az
import numpy as np
import oracle
import pytest
import shared_data
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import mixing
from ssvs_pymc.results.diagnostics import LEAST_ESS, MOST_R_HAT, _wary_mixing

TAXI = "np.log(trip_duration) ~ np.log1p(haversine_km) + vendor_id + passenger_count + min_temp_f"


@pytest.mark.filterwarnings("error")
def test_a_constant_indicator_is_healthy_and_a_split_one_is_flagged():
    gamma = np.random.default_rng(0).integers(2, size=(2, 1000, 3))
    gamma[..., 0], gamma[0, :, 1], gamma[1, :, 1] = 1, 0, 1
    table = ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli(), ["sure", "split", "fair"]).diagnose()
    assert table["problem"][:3].tolist() == ["", "chains disagree", ""]
    assert table["r_hat"][:2].tolist() == [1, np.inf]
    assert table["switches"][:3].tolist() == [0, 0, np.abs(np.diff(gamma[..., 2])).sum()]
    assert table.loc["split", "chain_spread"] == 1


@pytest.mark.parametrize("chains", [1, 4])
def test_a_chain_that_sticks_is_flagged_by_name(chains):
    prior = ssvs.GeorgeMcCulloch(tau=1e-9, c=1e9)
    reg = ssvs.Regression("y ~ .", oracle.simulate(1, 25, (0.5, 0.4, 0.3, 0.3)), prior=prior)
    with pytest.warns(ssvs.SamplingWarning, match=r"cannot be trusted.*'x\d'.*collapsed=True"):
        oracle.sample(reg, chains=chains, collapsed=False)
    assert not oracle.sample(reg, chains=chains).diagnose()["problem"].any()


@pytest.mark.parametrize("draws", [1, 10])
def test_a_run_that_is_too_short_is_flagged(draws):
    with pytest.warns(ssvs.SamplingWarning, match="too few effective draws|chains disagree"):
        fit = oracle.sample(ssvs.Regression("y ~ .", oracle.simulate(0)), draws)
    assert "x0" in repr(fit)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["uscrime", "ozone35", "growth_fls", "nyc_taxi_2016"])
def test_default_runs_on_real_data_are_silent(name):
    reg = ssvs.Regression(TAXI if "taxi" in name else "y ~ .", shared_data.read(name))
    for seed in range(3):
        table = oracle.sample(reg, seed=seed).diagnose()
        assert table.index.tolist() == [*reg.terms, "(model size)", "(log posterior)"]
        assert not table["problem"].any()


def test_a_fit_prints_short_and_keeps_names_as_text():
    data = oracle.simulate(0, 200, [1] + [0] * 39).rename(columns={"x0": "<b>a&b</b>"})
    fit = oracle.sample(ssvs.Regression("y ~ .", data))
    lines = repr(fit).splitlines()
    assert len(lines) == 20
    assert lines[2].split()[:2] == ["<b>a&b</b>", "1.000"]
    assert "&lt;b&gt;a&amp;b&lt;/b&gt;" in fit._repr_html_()
    assert "<b>a" not in fit._repr_html_()


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::ssvs_pymc.SamplingWarning")
@pytest.mark.parametrize("draws", [301, 1000])
def test_ess_and_r_hat_are_those_of_arviz(draws):
    fit = oracle.sample(ssvs.Regression("y ~ .", oracle.simulate(0)), draws, collapsed=False)
    posterior, table = fit.idata["posterior"], fit.diagnose()
    varying = posterior["gamma"].std(["chain", "draw"]).to_numpy() > 0
    assert varying.any()
    shown = {
        "beta": (fit.summary(), posterior["beta"]),
        "gamma": (table.iloc[:-2][varying], posterior["gamma"][..., varying]),
        "log posterior": (table.iloc[-1], fit.idata["sample_stats"]["log_posterior"]),
    }
    for name, (own, values) in shown.items():
        np.testing.assert_allclose(own["ess"], az.ess(values, method="mean"), err_msg=name)
        np.testing.assert_allclose(own["r_hat"], az.rhat(values, method="split"), err_msg=name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("chains", [1, 3])
def test_mixing_does_not_depend_on_units(chains):
    draws = np.random.default_rng(0).normal(size=(chains, 400, 1)).cumsum(axis=1)
    found = mixing(draws * [1, 1e-40, 0])
    assert found["ess"][0] == pytest.approx(found["ess"][1])
    assert found["ess"][0] < 30
    assert found["r_hat"][0] == pytest.approx(found["r_hat"][1])
    assert found["r_hat"][0] > 1.05
    assert np.isnan(found["ess"][2])
    assert found["r_hat"][2] == 1


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.floats(0.5, 0.99), st.integers(20, 1500), st.integers(1, 4))
def test_the_quick_screen_passes_nothing_that_arviz_flags(seed, memory, draws, chains):
    noise = np.random.default_rng(seed).normal(size=(chains, draws + 300, 8))
    series = lfilter([1], [1, -memory], noise, axis=1)[:, 300:]
    wary, true = _wary_mixing(series), mixing(series)
    passed = (wary["ess"] >= LEAST_ESS) & (wary["r_hat"] <= MOST_R_HAT)
    assert (true["ess"][passed] >= LEAST_ESS).all()
    assert (true["r_hat"][passed] <= MOST_R_HAT).all()
