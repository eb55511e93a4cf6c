"""Plots of a fit. Each returns an ArviZ `PlotCollection` and follows the current style."""

from ssvs_pymc.plots.inclusion import plot_inclusion, plot_running_inclusion

__all__ = ["plot_inclusion", "plot_running_inclusion"]
