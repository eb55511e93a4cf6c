"""How to find a spike-and-slab prior in a model that holds other terms too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace

MOST_COLUMNS = 3000  # the curvature is a dense matrix


@dataclass(frozen=True, eq=False)
class SlabBlock:
    """It names its variables, so that it holds in copies of the model, such as `pm.do` makes.

    Attributes
    ----------
    name, gamma : of the coefficients, and of their indicators.
    carrier : of the free variable behind the coefficients; under a point mass, not `name`.
    settle : gives the prior on the coefficients, and the columns that it is laid out over.
    scaled : whether the carrier's second parameter multiplies the slab.
    """

    name: str
    gamma: str
    carrier: str
    space: ModelSpace
    settle: Callable[[pm.Model], tuple[Scales, Reduction]]
    scaled: bool = False

    def attach(self, model: pm.Model) -> None:
        for name in (self.gamma, self.carrier):
            model[name].tag.ssvs_slab = self

    @staticmethod
    def of(variable: Tensor) -> "SlabBlock | None":
        """The variable's block, unless `pm.do` has fixed the indicators."""
        block = getattr(variable.tag, "ssvs_slab", None)
        tagged = [
            own.name
            for own in ancestors([variable])
            if block and own.owner and hasattr(own.tag, "ssvs_slab")
        ]
        return block if block and block.gamma in tagged else None

    def hyperparameters(self, model: pm.Model) -> tuple[Tensor | None, Tensor | None]:
        """The inclusion probabilities and the slab's scale, where those are tensors."""
        gamma, carrier = model[self.gamma].owner, model[self.carrier].owner
        inclusion = gamma.op.dist_params(gamma)[0] if isinstance(gamma.op, pm.Bernoulli) else None
        return inclusion, carrier.op.dist_params(carrier)[1] if self.scaled else None


class SlabUnits:
    """The coefficients on like scales: in units of their slabs, then those with flat priors."""

    def __init__(self, prior: Scales, reduction: Reduction) -> None:
        self.columns = np.concatenate([reduction.columns, reduction.flat_columns])
        flat_norms = column_norms(reduction.scatter.factor[:, reduction.flat_columns])
        self.units = np.append(prior.slab, np.sqrt(reduction.total_squares) / flat_norms)
        self.spike, self.zeros = prior.spike / prior.slab, np.zeros(len(reduction.terms.columns))
        self.prior = prior

    def of(self, beta: Floats) -> Floats:
        return self.prior.from_coefficients(beta[None, self.columns])[0] / self.units

    def coefficients(self, x: Floats) -> Floats:
        beta = self.zeros.copy()
        beta[self.columns] = self.prior.to_coefficients((x * self.units)[None])[0]
        return beta

    def symbolic(self, x: Tensor) -> Tensor:
        """`coefficients`, of a tensor."""
        working, mixed = x * self.units, self.prior.mixed
        if len(mixed):
            working = working[mixed].set(self.prior.mixing @ working[mixed])
        return pt.as_tensor(self.zeros)[self.columns].set(working)
