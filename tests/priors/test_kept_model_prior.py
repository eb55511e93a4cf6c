"""Refits keep a regression's own model prior, and the usual others expect what they say."""

import numpy as np
import oracle
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.results.refits import _usual_model_priors


def test_a_loaded_fit_keeps_the_model_prior_that_it_was_made_under(tmp_path):
    reg = ssvs.Regression("y ~ .**2", oracle.simulate(0, 60), model_prior=ssvs.Bernoulli(0.2))
    # As in files whose expected_size was the mean before heredity: 2 of 10 terms.
    reg.model_prior = ssvs.Bernoulli(expected_size=2)
    oracle.exact(reg).save(tmp_path / "fit.nc")
    fit = ssvs.load(tmp_path / "fit.nc")
    refitted = fit.regression.with_priors(prior=ssvs.GPrior())
    np.testing.assert_array_equal(refitted.posterior.space.inclusion, fit.space.inclusion)
    own = fit.regression.sensitivity(slab=1, progressbar=False).pip.iloc[0]
    np.testing.assert_allclose(own, oracle.exact(fit.regression).pip)


def test_the_usual_priors_on_many_interactions_expect_2_and_10_terms():
    reg = ssvs.Regression("y ~ .**2", oracle.simulate(0, 100, [1] + [0] * 11))
    spaces = [reg.with_priors(model_prior=own).posterior.space for own in _usual_model_priors(reg)]
    assert [space.inclusion.sum() for space in spaces] == pytest.approx([2, 10], rel=0.1)
