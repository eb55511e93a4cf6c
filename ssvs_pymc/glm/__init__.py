"""The posterior under a logistic, probit, Poisson, negative binomial or Student-t likelihood."""

from ssvs_pymc.glm.posterior import GlmPosterior, suited
from ssvs_pymc.glm.reduction import LinkReduction

__all__ = ["GlmPosterior", "LinkReduction", "suited"]
