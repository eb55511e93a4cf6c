"""Which posterior a description has, and which chain samples it."""

from typing import Any

from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.kernels.collapsed import INTEGRATED
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.gaussian.collapsed import CollapsedSampler
from ssvs_pymc.samplers.gaussian.dense import DenseSampler
from ssvs_pymc.samplers.gaussian.normal import CorrelatedPosterior, NormalPosterior
from ssvs_pymc.samplers.gaussian.zellner import ZellnerPosterior
from ssvs_pymc.samplers.glm.posterior import GlmPosterior, gaussian_only
from ssvs_pymc.samplers.glm.reduction import LinkReduction
from ssvs_pymc.samplers.glm.sampler import GlmSampler
from ssvs_pymc.samplers.posterior import Posterior, Sampler
from ssvs_pymc.samplers.wide.chain import MOST_MEMBERS
from ssvs_pymc.samplers.wide.sampler import WideSampler

FEWEST_FOCUSED_COLUMNS = 500
NEEDS_A_SPIKE = (
    "collapsed=False needs the continuous spike of GeorgeMcCulloch: given the coefficients, an "
    "indicator with a point-mass spike can never change."
)


def posterior_of(reduction: Reduction, space: ModelSpace, prior: Any) -> Posterior:
    if isinstance(reduction, LinkReduction):
        return GlmPosterior(reduction, space, prior)
    if isinstance(prior, ZellnerSlab):
        return ZellnerPosterior(reduction, space, prior)
    kind = NormalPosterior if prior.correlation is None else CorrelatedPosterior
    return kind(reduction, space, prior)


def choose_sampler(posterior: Posterior, collapsed: bool = True, may_focus: bool = True) -> Sampler:
    """Without `may_focus`, a chain has every column in view."""
    if isinstance(posterior, GlmPosterior):
        if not collapsed:
            raise gaussian_only("collapsed=False", "Leave it out.")
        return GlmSampler(posterior)
    assert isinstance(posterior, GaussianPosterior)
    needs_dense = not collapsed or isinstance(posterior, CorrelatedPosterior)
    if needs_dense and isinstance(posterior, NormalPosterior) and not posterior.prior.is_point_mass:
        return DenseSampler(posterior, collapsed)
    if not collapsed:
        raise ValueError(NEEDS_A_SPIKE)
    return (WideSampler if may_focus and _suits_focus(posterior) else CollapsedSampler)(posterior)


def _suits_focus(posterior: GaussianPosterior) -> bool:
    """Whether the data are wide enough, the terms plain enough and the models small enough."""
    reduction, space = posterior.reduction, posterior.space
    columns = len(reduction.columns)
    plain = space.heredity is None and columns == space.counted.sum()
    if not plain or posterior.spikes == INTEGRATED:
        return False
    wide = reduction.is_wide and columns > FEWEST_FOCUSED_COLUMNS
    return reduction.is_lazy or (wide and bool(space.inclusion.sum() < MOST_MEMBERS / 2))
