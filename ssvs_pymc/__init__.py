"""Bayesian variable selection by stochastic search, as a PyMC model."""

from ssvs_pymc.common.messages import DataWarning, SamplingWarning
from ssvs_pymc.evidence import has, size
from ssvs_pymc.fit import Fit
from ssvs_pymc.in_pymc.own_models.declaration import spike_slab
from ssvs_pymc.in_pymc.steps.binary_gibbs import BinaryGibbs
from ssvs_pymc.loading import load
from ssvs_pymc.nuts import ShrinkageFit, compare_samplers
from ssvs_pymc.plots import (
    plot_coefficients,
    plot_families,
    plot_inclusion,
    plot_jointness,
    plot_model_size,
    plot_models,
    plot_prior,
    plot_running_inclusion,
    plot_samplers,
    plot_sensitivity,
)
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial
from ssvs_pymc.priors.normal import GeorgeMcCulloch, PointMass
from ssvs_pymc.priors.zellner import GPrior, HyperG, HyperGN, Robust, ZellnerSiow
from ssvs_pymc.regression import Regression
from ssvs_pymc.results.trees import VERSION as __version__

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "BinaryGibbs",
    "DataWarning",
    "Fit",
    "GPrior",
    "GeorgeMcCulloch",
    "HyperG",
    "HyperGN",
    "PointMass",
    "Regression",
    "Robust",
    "SamplingWarning",
    "ShrinkageFit",
    "ZellnerSiow",
    "__version__",
    "compare_samplers",
    "evidence",
    "has",
    "load",
    "plot_coefficients",
    "plot_families",
    "plot_inclusion",
    "plot_jointness",
    "plot_model_size",
    "plot_models",
    "plot_prior",
    "plot_running_inclusion",
    "plot_samplers",
    "plot_sensitivity",
    "size",
    "spike_slab",
]
