"""`BinaryGibbs`, and the updates that it runs inside `pm.sample`."""

from ssvs_pymc.in_pymc.steps.binary_gibbs import BinaryGibbs
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock

__all__ = ["BinaryGibbs", "RegressionBlock"]
