"""A likelihood is one class: it may bring vectors and columns, and nothing else names it."""

import ast
from pathlib import Path
from typing import ClassVar

import numpy as np
import oracle
import pandas as pd
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import mcse
from ssvs_pymc.design import from_formula
from ssvs_pymc.kernels import densities
from ssvs_pymc.likelihoods import LIKELIHOODS
from ssvs_pymc.likelihoods.base import ALPHA, ExtraColumn, GlmLikelihood
from ssvs_pymc.likelihoods.negative_binomial import NegativeBinomial

PACKAGE = Path(ssvs.__file__).parent


class Padded(NegativeBinomial):
    """Its alpha is the last of three, and its counts come with a column `extra` added to them."""

    name = "padded"
    parameters = (ALPHA._replace(name="alphas", shape=(3,)),)
    columns: ClassVar = {
        "extra": ExtraColumn("0 or more", lambda values: values >= 0, is_part_of_response=True)
    }

    def read(self, response, extra):
        return super().read(response - extra["extra"], extra)

    def distribution(self, linear, given, rows):
        return super().distribution(linear, {"alpha": given["alphas"][-1]}, rows)

    def quantile(self, share, linear, given, rows):
        return super().quantile(share, linear, {"alpha": given["alphas"][:, -1]}, rows)

    def log_density(self, y, linear, given, rows):
        return super().log_density(y, linear, {"alpha": given["alphas"][:, -1]}, rows)

    def kernel_rows(self, y, rows):
        return super().kernel_rows(y, rows)._replace(tail_start=2.0)


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.setitem(LIKELIHOODS, "padded", Padded())
    rng = np.random.default_rng(0)
    plain = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
    plain["y"] = rng.poisson(np.exp(1 + 0.25 * plain["a"]) * rng.gamma(2, 0.5, 150))
    extra = rng.integers(0, 9, 150)
    return plain, plain.assign(y=plain["y"] + extra, e=extra)


def padded(table, prior=None):
    design = from_formula("y ~ .", table, likelihood=Padded(), extra="e")
    return ssvs.Regression.of(design, prior, None, None, "strong")


def test_a_vector_and_a_column_go_through_sampling_prediction_and_saving(tables, tmp_path):
    plain, table = tables
    fit = oracle.sample(padded(table), 2000)
    same = oracle.sample(ssvs.Regression("y ~ .", plain, likelihood="negative_binomial"), 2000)
    assert (abs(fit.pip - same.pip) < 4.5 * np.hypot(fit.pip_mcse, same.pip_mcse)).all()
    spreads = fit.idata["posterior"]["alphas"].to_numpy() ** -0.5
    expected = [1, 1, float((same.idata["posterior"]["alpha"] ** -0.5).mean())]  # two are priors
    assert (abs(spreads.mean(axis=(0, 1)) - expected) < 6.5 * mcse(spreads)).all()

    new = plain[list("abc")]  # a part of the response is not needed to predict it
    for model in ("average", "best"):
        found, wanted = (own.predict(new, model=model) for own in (fit, same))
        np.testing.assert_allclose(found["mean"], wanted["mean"], rtol=0.02)
        np.testing.assert_allclose(found["upper"], wanted["upper"], atol=1)
    density = fit.log_predictive_density(table)
    np.testing.assert_allclose(density, same.log_predictive_density(plain), atol=0.05)
    with pytest.raises(ValueError, match="new rows need extra too"):
        fit.log_predictive_density(plain)

    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.log_predictive_density(table), density)
    np.testing.assert_array_equal(loaded.regression.design.rows.extra["extra"], table["e"])


def test_the_pymc_model_has_the_vector(tables):
    plain, table = tables
    prior = ssvs.GeorgeMcCulloch(tau=0.01, c=100)
    same = ssvs.Regression("y ~ .", plain, likelihood="negative_binomial", prior=prior)
    models = padded(table, prior).model, same.model
    point = {"gamma": np.int8([1, 0, 0]), "beta": np.array([0.3, 0, 0]), "intercept": 1.0}
    logs = np.array([0.2, -0.4, 0.7])
    found = models[0].compile_logp(mode="FAST_COMPILE")(point | {"alphas_log__": logs})
    plain_density = models[1].compile_logp(mode="FAST_COMPILE")(point | {"alpha_log__": logs[2]})
    spreads = np.exp(-logs[:2] / 2)
    assert found == pytest.approx(plain_density + np.sum(np.log(spreads / 2) - spreads))


def test_a_column_is_checked_and_belongs_to_its_likelihood(tables):
    plain, table = tables
    with pytest.raises(ValueError, match=r"The extra must be 0 or more.*row 0"):
        padded(table.assign(e=-1))
    with pytest.raises(ValueError, match="extra goes with a padded likelihood only"):
        from_formula("y ~ a", table, extra="e")
    fit = oracle.sample(ssvs.Regression("y ~ .", plain), 100)
    with pytest.raises(ValueError, match="trials goes with a logistic or probit"):
        fit.predict(plain, trials=3)
    with pytest.raises(TypeError, match="no argument named 'weighting'"):
        fit.predict(plain, weighting="ignored")


def test_a_missing_piece_fails_at_once():
    class Unfinished(GlmLikelihood):
        parameters = ()

    with pytest.raises(TypeError, match=r"'distribution'.*'kernel_rows'.*'quantile'"):
        Unfinished()


def test_a_kind_without_a_density_has_no_likelihood(tables):
    observed = ssvs.Regression("y ~ .", tables[0], likelihood="poisson").posterior.observed
    own = observed.observations
    observed.observations = own._replace(rows=own.rows._replace(kind=99))
    assert observed(np.zeros(observed.size))[0] == -np.inf


def test_no_other_code_asks_which_likelihood_it_has():
    classes = {type(own).__name__ for own in LIKELIHOODS.values()}
    tags = {name.upper() for name in LIKELIHOODS} & set(vars(densities))
    names = set(LIKELIHOODS) - {"gamma"}  # which also names the indicators
    assert len(tags) == len(LIKELIHOODS) - 1
    for path in PACKAGE.rglob("*.py"):
        if "likelihoods" in path.parts or path.name == "densities.py":
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            assert not (isinstance(node, ast.Name) and node.id in classes | tags), path
            assert not (isinstance(node, ast.Attribute) and node.attr == "response_kind"), path
            if isinstance(node, ast.Compare):
                compared = {own.value for own in ast.walk(node) if isinstance(own, ast.Constant)}
                assert not compared & names, path
