import numpy as np
import oracle
import pytest
import shared_data

import ssvs_pymc as ssvs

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
    assert len(lines) < 20
    assert lines[2].split()[:2] == ["<b>a&b</b>", "1.000"]
    assert "&lt;b&gt;a&amp;b&lt;/b&gt;" in fit._repr_html_()
    assert "<b>a" not in fit._repr_html_()
