"""Three models under plain `pm.sample`, against the samplers in make_references.py."""

import numpy as np
import pymc as pm
import pytest
import shared_data
from in_pymc import models, problems

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import ess, mcse


@pytest.mark.parametrize(
    ("name", "data", "level"),
    [
        ("random_intercepts", ["wagepan"], "intercept"),
        ("censored_survival", ["veteran"], "intercept"),
        ("ordered_outcome", [], "cuts"),
    ],
)
def test_a_model_matches_an_independent_sampler(name, data, level):
    model = getattr(models, name)(getattr(problems, name)(*map(shared_data.read, data)))
    idata = models.sample(model, 1000, tune=500)
    fit, reference = ssvs.Fit.from_idata(idata, model, "beta"), models.reference(name)
    assert fit.pip_mcse.max() < 0.01
    assert (fit.diagnose()["problem"] == "").all()

    beta = idata["posterior"]["beta"].to_numpy()
    levels = idata["posterior"][level].to_numpy().reshape(2, 1000, -1)[..., 0]
    assert ess(levels) > 400  # though the columns are far from centred
    found = {
        "pip": (fit.pip.to_numpy(), fit.pip_mcse.to_numpy()),
        "beta": (beta.mean(axis=(0, 1)), mcse(beta)),
        "level": (levels.mean(), mcse(levels)),
    }
    for quantity, (value, error) in found.items():
        error = np.hypot(error, reference[f"{quantity}_mcse"])
        assert np.all(abs(value - reference[quantity]) < 4.5 * error), quantity


def calendar_years():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 300)
    X = np.column_stack([year, year**2, rng.normal(100, 1, 300)])
    with pm.Model() as model:
        mean = pm.Flat("intercept") + ssvs.spike_slab("beta", X)
        pm.Normal(
            "y",
            mean,
            pm.HalfNormal("sigma", 5000),
            observed=rng.normal(10 * (year - 2005) ** 2, 1000),
        )
    return model


def test_every_chain_soon_finds_terms_that_help_only_together():
    idata = models.sample(calendar_years(), 12, tune=30, chains=12, discard_tuned_samples=False)
    assert idata["warmup_posterior"]["beta_gamma"][:, 13:, :2].all()


def test_calendar_years_slow_neither_step():
    model = calendar_years()
    idata = models.sample(model, 500, tune=500)
    assert ssvs.Fit.from_idata(idata, model).select() == ["x0", "x1"]
    assert ess(idata["posterior"]["intercept"].to_numpy()) > 300
    assert idata["sample_stats"]["n_steps"].mean() < 10
