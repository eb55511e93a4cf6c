"""Plots of a fit. Each returns an ArviZ `PlotCollection` and follows the current style."""

from ssvs_pymc.plots.coefficients import plot_coefficients
from ssvs_pymc.plots.inclusion import plot_inclusion, plot_running_inclusion
from ssvs_pymc.plots.models import plot_families, plot_jointness, plot_model_size, plot_models
from ssvs_pymc.plots.priors import plot_prior, plot_sensitivity
from ssvs_pymc.plots.samplers import plot_samplers

__all__ = [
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
]
