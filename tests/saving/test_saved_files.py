"""Files from every release still open. Each has its own answers beside it: never remake either."""

import json
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from saved import answers

import ssvs_pymc as ssvs

SAVED = Path(__file__).parents[1] / "saved"


def files_with(kind):
    paths = sorted(SAVED.glob("*/*.json"))
    chosen = [path for path in paths if kind in json.loads(path.read_text())]
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.stem)


def ask_again(path, kind):
    record = json.loads(path.read_text())
    return kind(ssvs.load(path.with_suffix(".nc")), record["question"]), record[kind.__name__]


def assert_same(found, expected, tolerance):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, tolerance, 1e-12, err_msg=name)


@files_with("stored")
def test_an_old_file_gives_back_its_draws_and_model_prior(path):
    assert_same(*ask_again(path, answers.stored), tolerance=1e-9)


@files_with("derived")
def test_an_old_file_predicts_as_it_did(path):
    assert_same(*ask_again(path, answers.derived), tolerance=1e-7)


@files_with("evidences")
def test_an_old_file_has_the_evidences_that_it_had(path):
    found, expected = ask_again(path, answers.evidences)
    error = np.nan_to_num(np.hypot(found["mcse"], expected["mcse"]))
    assert (abs(found["log_evidence"] - expected["log_evidence"]) <= 4 * error + 1e-6).all()


@files_with("shrinkage")
def test_an_old_shrinkage_fit_has_the_answers_that_it_had(path):
    found, expected = ask_again(path, answers.shrinkage)
    # The file holds no ESS, and the one on record is not ArviZ's.
    beta = ssvs.load(path.with_suffix(".nc")).idata["posterior"]["beta"]
    table = pd.DataFrame(expected["summary"], columns=found["summary"].columns)
    expected["summary"] = table.assign(ess=az.ess(beta, method="mean").to_numpy())
    assert_same(found, expected, tolerance=1e-7)


def test_an_old_fit_that_barred_overlap_says_so():
    with pytest.warns(ssvs.DataWarning, match="overlap.*Fit again"):
        ssvs.load(SAVED / "format-1" / "overlap-sampled.nc")


def test_a_fit_can_be_saved_while_python_exits(tmp_path):
    old, new = SAVED / "format-1" / "gaussian.nc", tmp_path / "fit.nc"
    code = "import atexit, sys, dask, ssvs_pymc\n"  # xarray wants Dask, which can't load at exit
    code += "atexit.register(ssvs_pymc.load(sys.argv[1]).save, sys.argv[2])"
    subprocess.run([sys.executable, "-c", code, old, new], check=True)
    assert ssvs.load(new).pip.equals(ssvs.load(old).pip)
