import json
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import oracle
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import ssvs_pymc as ssvs

SAVED = Path(__file__).parents[1] / "saved"
DATA = oracle.simulate(0, 45).assign(f=list("abé") * 15, w=np.linspace(1, 2, 45))
DATA = DATA.rename(columns={"x3": "km/h"})
FAMILIES = {"with": ssvs.has("f"), "without": ~ssvs.has("f")}


def round_trip(fit, tmp_path, **options):
    fit.save(tmp_path / "fit.nc")
    return ssvs.load(tmp_path / "fit.nc", **options)


@pytest.mark.parametrize("method", [oracle.sample, oracle.exact])
@pytest.mark.parametrize(
    "prior",
    [None, ssvs.GeorgeMcCulloch(R="design"), ssvs.PointMass(), ssvs.Robust(), ssvs.GPrior()],
    ids=repr,
)
def test_a_loaded_fit_is_the_same_fit(prior, method, tmp_path):
    model_prior = ssvs.Bernoulli({"x0": 0.7}, max_size=3)
    reg = ssvs.Regression(
        "y ~ scale(x1) + x0 * f + `km/h`",
        DATA,
        prior=prior,
        model_prior=model_prior,
        always="km/h",
        weights="w",
    )
    fit = method(reg, 300)
    loaded = round_trip(fit, tmp_path)
    xr.testing.assert_equal(loaded.idata, fit.idata)
    assert repr(loaded.regression) == repr(reg)
    assert loaded.idata["posterior"].attrs["random_seed"] == "1"
    for ask in (
        lambda own: own.summary(),
        lambda own: own.top_models(),
        lambda own: own.compare_families(FAMILIES),
        lambda own: own.predict(DATA[:3]),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))
    pd.testing.assert_series_equal(round_trip(loaded, tmp_path).pip, fit.pip)


def test_arrays_sparse_matrices_and_bare_indicators(tmp_path):
    X = DATA.iloc[:, :4].to_numpy()
    for form in (np.float32, sparse.csr_array):
        fit = oracle.sample(
            ssvs.Regression.from_arrays(form(X), DATA["y"], groups={"pair": [1, 3]}), 300
        )
        pd.testing.assert_frame_equal(round_trip(fit, tmp_path).predict(X), fit.predict(X))
    bare = ssvs.Fit.from_gamma(fit.idata["posterior"]["gamma"], ssvs.BetaBinomial())
    pd.testing.assert_frame_equal(round_trip(bare, tmp_path).top_models(), bare.top_models())


@pytest.fixture(scope="module")
def fit():
    return oracle.sample(ssvs.Regression("y ~ np.abs(x0) + f", DATA), 300)


def test_plain_arviz_opens_the_file(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as tree:
        assert tree.attrs["ssvs_pymc_format"] == 3
        pd.testing.assert_frame_equal(az.summary(tree, "beta"), az.summary(fit.idata, "beta"))


def test_an_edited_formula_runs_no_code(fit, tmp_path):
    path, marker = tmp_path / "fit.nc", tmp_path / "marker"
    fit.save(path)
    with h5py.File(path, "r+") as file:
        attrs = file["ssvs_pymc"].attrs
        design = attrs["design"] if isinstance(attrs["design"], str) else attrs["design"].decode()
        assert "np.abs(_column_0)" in design
        attrs["design"] = design.replace("np.abs(_column_0)", f"open({str(marker)!r}, 'w')")
    with pytest.raises(ValueError, match="open"):
        ssvs.load(path).predict(DATA)
    assert not marker.exists()


def test_the_users_own_function_must_be_given_again(tmp_path):
    def halved(x):
        return x / 2

    fit = oracle.sample(ssvs.Regression("y ~ halved(x0) + x1", DATA), 300)
    with pytest.raises(ValueError, match="halved"):
        round_trip(fit, tmp_path).predict(DATA)
    loaded = round_trip(fit, tmp_path, context={"halved": halved})
    pd.testing.assert_frame_equal(loaded.predict(DATA), fit.predict(DATA))


def test_other_files_are_refused_by_cause(fit, tmp_path):
    path = tmp_path / "fit.nc"
    fit.idata.to_netcdf(path)
    with pytest.raises(ValueError, match=r"not written by Fit\.save"):
        ssvs.load(path)
    fit.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["ssvs_pymc_format"] = 99
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        ssvs.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        ssvs.load(path)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.nc")), ids=lambda path: path.stem)
def test_files_from_every_release_still_open(path):
    """Each file has its own answers beside it. Never regenerate either."""
    fit, expected = ssvs.load(path), json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(fit.pip, expected["pip"])
    np.testing.assert_allclose(fit.predict(pd.DataFrame(expected["new"]))["mean"], expected["mean"])
    table = fit.compare_families(FAMILIES)
    assert (abs(table["log_evidence"] - expected["log_evidence"]) < 6 * table["mcse"] + 1e-5).all()


@pytest.mark.parametrize(("prior", "number"), [(None, 3), (ssvs.GPrior(), 1)], ids=repr)
def test_a_file_has_the_oldest_format_that_holds_its_model_prior(prior, number, tmp_path):
    reg = ssvs.Regression("y ~ .", oracle.simulate(0), prior=prior)
    oracle.exact(reg).save(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as tree:
        assert tree.attrs["ssvs_pymc_format"] == number
    loaded = ssvs.load(tmp_path / "fit.nc").regression
    assert loaded.model_prior == reg.model_prior
    again = ssvs.Regression("y ~ .", oracle.simulate(0), prior=loaded.prior)
    assert again.model_prior == reg.model_prior
    for other in (ssvs.PointMass(), ssvs.HyperG()):
        assert loaded.with_priors(other).model_prior == reg.with_priors(other).model_prior
