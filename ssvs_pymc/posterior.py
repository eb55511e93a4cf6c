"""What the drivers and the evidence module ask of a posterior, whatever its likelihood."""

from abc import ABC, abstractmethod

import numpy as np

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.chain import Chain, Draws
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.reduction import Reduction


class Posterior(ABC):
    """Data, likelihood and a settled prior. It holds no chain's state, so threads may share it."""

    space: ModelSpace
    reduction: Reduction

    @abstractmethod
    def chain(
        self,
        rng: np.random.Generator,
        *,
        collapsed: bool = True,
        space: ModelSpace | None = None,
        start: Bools | None = None,
    ) -> Chain:
        """A new, untuned chain: over `space` if given, and from a random start unless given one."""

    @abstractmethod
    def log_evidence(self, gamma: Bools) -> Floats:
        """(model, term) -> (model,) log p(y | gamma)."""

    @abstractmethod
    def evidence_cost(self, size: float) -> float:
        """The counted work of `log_evidence` for one model of so many terms."""

    def sample_models(self, space: ModelSpace, draws: int, rng: np.random.Generator) -> Bools:
        """(chain, draw, term) draws of gamma under another prior on the same terms."""
        sampled = []
        for own in rng.spawn(2):
            chain = self.chain(own, space=space)
            for _ in chain.tune(50):
                pass
            sampled.append(np.concatenate([chain.search(n)[0] for n in chain.batches(draws)]))
        return np.array(sampled, dtype=bool)

    def _with_slab(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """Add the variable that a point-mass spike multiplies, from its pseudo-prior where out."""
        spare = rng.standard_normal(draws["beta"].shape) * self.reduction.typical_coefficients
        included = self.reduction.in_use(draws["gamma"])
        return draws | {"beta_slab": np.where(included, draws["beta"], spare)}
