"""What the estimators need from a regression."""

from typing import Protocol, Self

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.priors.space import ModelSpace


class EvidenceSource(Protocol):
    """The evidence of any model, and posterior draws from any set of models."""

    def log_evidence_and_error(self, gamma: Bools) -> tuple[Floats, Floats]:
        """(model, term) -> log p(y | gamma), or -inf, and its error, independent by model."""

    def to_within(self, error: float) -> Self:
        """A quicker source whose log evidences aim only at this error; itself if they are exact."""

    def evidence_cost(self, size: float) -> float:
        """Rough nanoseconds for one model of that size: counted, so that seeds reproduce."""

    def sample_models(self, space: ModelSpace, draws: int, rng: np.random.Generator) -> Bools:
        """(chain, draw, term) tuned MCMC draws from the posterior under `space`."""


class Enumeration(Protocol):
    """The result of visiting every model."""

    pip: Floats
    sizes: Floats  # the probability of each model size
    log_marginal: float

    def best(self, count: int) -> Bools:
        """(model, term) the most probable models."""

    def log_marginal_within(self, space: ModelSpace) -> float:
        """The log of the sum of evidence times the normalised prior of `space`."""
