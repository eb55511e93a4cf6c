"""The three problems as PyMC models."""

import json
from pathlib import Path

import numpy as np
import pymc as pm

import ssvs_pymc as ssvs


def reference(name):
    return json.loads(Path(__file__).with_name("references.json").read_text())[name]


def _effect(problem):
    prior = ssvs.PointMass(scale=problem.slab)
    return ssvs.spike_slab("beta", problem.X, prior=prior, groups=problem.groups)


def random_intercepts(problem):
    with pm.Model() as model:
        person = pm.Normal("person", 0, pm.HalfNormal("tau", 1), shape=len(set(problem.extra)))
        mean = pm.Normal("intercept", 0, 10) + person[problem.extra] + _effect(problem)
        pm.Normal("lwage", mean, pm.HalfNormal("sigma", 1), observed=problem.y)
    return model


def censored_survival(problem):
    with pm.Model() as model:
        scale = pm.math.exp(pm.Normal("intercept", 0, 10, initval=5) + _effect(problem))
        lifetime = pm.Weibull.dist(pm.LogNormal("shape", 0, 1), scale)
        followed = np.where(problem.extra, np.inf, problem.y)
        pm.Censored("time", lifetime, lower=None, upper=followed, observed=problem.y)
    return model


def ordered_outcome(problem):
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", [-1, 0, 1], 10, transform=ordered)
        pm.OrderedLogistic("grade", _effect(problem), cuts, observed=problem.y, compute_p=False)
    return model


def sample(model, draws, **options):
    options = {"chains": 2, "cores": 1, "random_seed": 1, "quiet": True} | options
    return pm.sample(draws, model=model, compute_convergence_checks=False, **options)
