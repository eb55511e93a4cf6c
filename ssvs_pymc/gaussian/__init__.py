"""The posterior under a Gaussian likelihood: its chains, its evidences and its enumeration."""

from ssvs_pymc.gaussian.base import GaussianPosterior
from ssvs_pymc.gaussian.normal import CorrelatedPosterior, NormalPosterior
from ssvs_pymc.gaussian.zellner import ZellnerPosterior
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction


def gaussian_posterior(
    reduction: Reduction, space: ModelSpace, prior: Scales | ZellnerSlab
) -> GaussianPosterior:
    if isinstance(prior, ZellnerSlab):
        return ZellnerPosterior(reduction, space, prior)
    kind = NormalPosterior if prior.correlation is None else CorrelatedPosterior
    return kind(reduction, space, prior)
