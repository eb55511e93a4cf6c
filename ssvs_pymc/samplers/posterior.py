"""A posterior, whatever its likelihood, and the sampler that starts chains on it."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws, Floats
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.kernels.selection import Rules
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.samplers.chain import Chain, dispersed_starts, kernel_rules

NO_MODEL = (
    "The terms that every model must hold have more columns than the rows allow, and such a model "
    "has no weight under Zellner's slab. Force fewer terms in, or use GeorgeMcCulloch()."
)


class NoModelError(ValueError):
    """No model that the prior allows has any evidence."""


class Posterior(ABC):
    """Data, likelihood and a settled prior. It holds no chain's state, so threads may share it."""

    space: ModelSpace
    reduction: Reduction
    prior: Scales | ZellnerSlab

    @abstractmethod
    def log_evidence(self, gamma: Bools) -> Floats:
        """(model, term) -> (model,) log p(y | gamma)."""

    @abstractmethod
    def evidence_cost(self, size: float) -> float:
        """The counted work of `log_evidence` for one model of so many terms."""

    def log_evidence_and_error(self, gamma: Bools) -> tuple[Floats, Floats]:
        return self.log_evidence(gamma), np.zeros(len(gamma))

    def rules(self, space: ModelSpace) -> Rules:
        return kernel_rules(space, self.reduction.first_column, self.reduction.strength)

    def can_start_at(self, gamma: Bools) -> bool:
        return True

    def start(self, space: ModelSpace, rng: np.random.Generator) -> Bools:
        """A random model for a chain to start from."""
        most = min(20, self.reduction.df / 2) if self.reduction.is_wide else 100
        for start in dispersed_starts(space, self.reduction.strength, most, rng):
            if self.can_start_at(start):
                return start
        raise NoModelError(NO_MODEL)

    def _with_slab(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """Add the variable that a point-mass spike multiplies, from its pseudo-prior where out."""
        spare = rng.standard_normal(draws["beta"].shape) * self.reduction.typical_coefficients
        included = self.reduction.in_use(draws["gamma"])
        return draws | {"beta_slab": np.where(included, draws["beta"], spare)}


class Sampler[P: Posterior](ABC):
    """One kind of chain on a posterior. It is what `evidence` calls a source."""

    can_be_sparse = False

    def __init__(self, posterior: P) -> None:
        self.posterior = posterior

    @abstractmethod
    def _chain(self, space: ModelSpace, start: Bools, rng: np.random.Generator) -> Chain: ...

    def chain(
        self,
        rng: np.random.Generator,
        *,
        space: ModelSpace | None = None,
        start: Bools | None = None,
        sparse: bool = False,
    ) -> Chain:
        """A new, untuned chain: over `space` if given, and from a random start unless given one."""
        space = space or self.posterior.space
        if start is None or not self.posterior.can_start_at(start):
            start = self.posterior.start(space, rng)
        chain = self._chain(space, start, rng)
        chain.sparse = sparse and self.can_be_sparse
        return chain

    def sample_models(self, space: ModelSpace, draws: int, rng: np.random.Generator) -> Bools:
        """(chain, draw, term) draws of gamma under another prior on the same terms."""
        sampled = []
        for own in rng.spawn(2):
            try:
                chain = self.chain(own, space=space)
            except NoModelError:
                return np.tile(space.smallest(rng), (2, draws, 1))
            for _ in chain.tune(50):
                pass
            sampled.append(np.concatenate([chain.search(n)[0] for n in chain.batches(draws)]))
        return np.array(sampled, dtype=bool)

    def log_evidence_and_error(self, gamma: Bools) -> tuple[Floats, Floats]:
        return self.posterior.log_evidence_and_error(gamma)

    def evidence_cost(self, size: float) -> float:
        return self.posterior.evidence_cost(size)

    def to_within(self, error: float) -> Self:
        return self
