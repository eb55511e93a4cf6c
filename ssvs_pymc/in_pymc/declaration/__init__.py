"""The PyMC declaration of a regression. It defines the posterior that the kernels sample."""

from ssvs_pymc.in_pymc.declaration.regression import declare

__all__ = ["declare"]
