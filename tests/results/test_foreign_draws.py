"""`Fit.from_idata` and `Fit.from_gamma` read draws by their labels."""

import arviz as az
import numpy as np
import oracle
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from in_pymc.models import sample

import ssvs_pymc as ssvs

DATA = oracle.simulate(0, 40, (1, 0.3, 0))
NAMES = ["x0", "x1", "x2"]


@pytest.fixture(scope="module")
def regression():
    model = ssvs.Regression("y ~ .", DATA).model
    return model, sample(model, 60, chains=3), "inclusion_probability"


@pytest.fixture(scope="module")
def own_model():
    with pm.Model() as model:
        effect = ssvs.spike_slab("beta", DATA[NAMES])
        pm.Normal("y", effect, 1, observed=DATA["y"] - DATA["y"].mean())
    return model, sample(model, 60, chains=3, tune=20), "beta_gamma_probability"


@pytest.fixture(params=["regression", "own_model"])
def sampled(request):
    return request.getfixturevalue(request.param)


def changed(idata, change, groups=("posterior", "sample_stats")):
    idata = idata.copy(deep=True)
    for group in groups:
        idata[group] = change(idata[group].to_dataset())
    return idata


def by_column(draws, positions):
    return draws.isel({dim: positions for dim in draws.dims if dim not in ("chain", "draw")})


REARRANGED = {
    "transposed": lambda draws: draws.transpose(),
    "draws first": lambda draws: draws.transpose("draw", "chain", ...),
    "terms reordered": lambda draws: by_column(draws, [2, 0, 1]),
    "chains reordered": lambda draws: draws.isel(chain=[1, 2, 0]),
    "draws shuffled": lambda draws: draws.isel(draw=np.random.default_rng(0).permutation(60)),
}


@pytest.mark.parametrize("groups", [["posterior"], ["sample_stats"], ["posterior", "sample_stats"]])
@pytest.mark.parametrize("change", REARRANGED)
def test_rearranged_draws_give_the_same_fit(sampled, change, groups):
    model, idata, _ = sampled
    expected = ssvs.Fit.from_idata(idata, model)
    found = ssvs.Fit.from_idata(changed(idata, REARRANGED[change], groups), model)
    for group in ("posterior", "sample_stats"):
        xr.testing.assert_equal(found.idata[group], expected.idata[group])
    pd.testing.assert_frame_equal(found.diagnose(), expected.diagnose())


def test_transposed_draws_predict_the_same(regression):
    model, idata, _ = regression
    fits = [
        ssvs.Fit.from_idata(own, model) for own in (idata, changed(idata, xr.Dataset.transpose))
    ]
    pd.testing.assert_frame_equal(*(fit.predict(DATA, interval="mean") for fit in fits))


@pytest.mark.parametrize(
    "kept",
    [{"draw": slice(None, None, 3)}, {"draw": slice(20, None)}, {"chain": [2]}, {"chain": 1}],
)
def test_the_statistics_follow_a_selection_of_the_posterior(sampled, kept):
    model, idata, statistic = sampled
    fit = ssvs.Fit.from_idata(changed(idata, lambda own: own.isel(kept), ["posterior"]), model)
    expected = idata["sample_stats"][statistic].isel(kept).to_numpy().reshape(-1, 3).mean(axis=0)
    np.testing.assert_allclose(fit.pip, expected.clip(0, 1))
    assert len(fit.diagnose()) > 3


def test_runs_joined_end_to_end_are_read_in_that_order(regression):
    model, idata, _ = regression
    fit = ssvs.Fit.from_idata(changed(idata, lambda own: xr.concat([own, own], "draw")), model)
    np.testing.assert_array_equal(
        fit.idata["posterior"]["sigma"][:, 60:], idata["posterior"]["sigma"]
    )


def test_numbered_estimates_are_never_matched_to_reordered_terms(regression):
    model, idata, statistic = regression
    numbered = changed(idata, lambda own: own.drop_vars("term").rename(term="n"), ["sample_stats"])
    estimates = idata["sample_stats"][statistic].mean(["chain", "draw"])
    np.testing.assert_allclose(ssvs.Fit.from_idata(numbered, model).pip, estimates.clip(0, 1))
    reordered = changed(numbered, REARRANGED["terms reordered"], ["posterior"])
    visits = idata["posterior"]["gamma"].mean(["chain", "draw"])
    np.testing.assert_allclose(ssvs.Fit.from_idata(reordered, model).pip, visits)


@pytest.mark.parametrize(
    ("change", "group", "message"),
    [
        (lambda own: by_column(own, [0, 2]), "posterior", "lacks '.*gamma' for 'x1'"),
        (lambda own: by_column(own, [0, 2]), "sample_stats", "lacks '.*probability' for 'x1'"),
        (lambda own: by_column(own, 0), "posterior", "one dimension besides"),
        (lambda own: own.drop_vars("beta"), "posterior", "no posterior draws of 'beta'.*var_names"),
        (lambda own: own.isel(draw=slice(30)), "sample_stats", "not those of its posterior"),
        (lambda own: own.isel(draw=slice(0)), "posterior", "empty along 'draw'"),
        (lambda own: own.where(own["draw"] < 50), "posterior", "missing values in"),
        (lambda own: own.stack(sample=["chain", "draw"]), "posterior", "unstack"),
    ],
)
def test_what_is_missing_is_named(sampled, change, group, message):
    model, idata, _ = sampled
    with pytest.raises(ValueError, match=message):
        ssvs.Fit.from_idata(changed(idata, change, [group]), model)


def test_a_fit_without_the_scalars_selects_but_cannot_predict(regression):
    model, idata, _ = regression
    fit = ssvs.Fit.from_idata(sample(model, 60, chains=3, var_names=["gamma", "beta"]), model)
    pd.testing.assert_series_equal(fit.pip, ssvs.Fit.from_idata(idata, model).pip)
    with pytest.raises(ValueError, match=r"no posterior draws of 'intercept', 'sigma'.*var_names"):
        fit.predict(DATA)


def test_counting_from_one_changes_nothing(regression):
    model, idata, _ = regression
    with az.rc_context({"data.index_origin": 1}):
        fit = ssvs.Fit.from_idata(sample(model, 60, chains=3), model)
        pd.testing.assert_frame_equal(fit.summary(), ssvs.Fit.from_idata(idata, model).summary())


SHARES = np.array([0.1, 0.5, 0.9])
GAMMA = np.random.default_rng(0).random((2, 50, 3)) < SHARES


@pytest.mark.parametrize("origin", [0, 1])
def test_numbered_indicators_keep_their_names_when_some_are_picked(origin):
    with az.rc_context({"data.index_origin": origin}):
        gamma = az.from_dict({"posterior": {"z": GAMMA}})["posterior"]["z"]
    pip = ssvs.Fit.from_gamma(gamma.isel(z_dim_0=[2, 1]).transpose(), ssvs.Bernoulli()).pip
    assert pip.to_dict() == pytest.approx({"x2": GAMMA[..., 2].mean(), "x1": GAMMA[..., 1].mean()})


def test_names_pick_labelled_indicators():
    gamma = xr.DataArray(GAMMA, {"term": list("abc")}, ("chain", "draw", "term"))
    pip = ssvs.Fit.from_gamma(gamma, ssvs.Bernoulli(), names=list("cab")).pip
    assert list(pip.index) == list("cab")
    np.testing.assert_allclose(pip[list("abc")], GAMMA.mean(axis=(0, 1)))
    one_chain = ssvs.Fit.from_gamma(gamma.isel(chain=0).transpose(), ssvs.Bernoulli()).pip
    np.testing.assert_allclose(one_chain, GAMMA[0].mean(axis=0))


def test_a_slice_that_holds_no_zero_is_still_counted_from_zero():
    gamma = az.from_dict({"posterior": {"z": GAMMA}})["posterior"]["z"]
    part = gamma.sel(z_dim_0=[1, 2], chain=[1], draw=slice(20, None))
    assert list(ssvs.Fit.from_gamma(part, ssvs.Bernoulli()).pip.index) == ["x1", "x2"]
