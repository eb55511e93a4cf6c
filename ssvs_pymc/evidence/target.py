"""Evidence times prior weight: the quantity that is summed over models, and what it costs."""

from dataclasses import dataclass

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.evidence.estimate import Estimate, log_sum
from ssvs_pymc.evidence.families import Family
from ssvs_pymc.evidence.source import EvidenceSource
from ssvs_pymc.priors.model_sets import Models
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers import costs


@dataclass(frozen=True)
class Target:
    """Without a source every evidence is 1. Models outside the space or the family count 0."""

    space: ModelSpace
    source: EvidenceSource | None = None
    family: Family | None = None

    def evaluate(self, gamma: Bools) -> Floats:
        """(model, term) -> (model, 2): the log of evidence times weight, and its error."""
        values, errors = self.space.log_weight(gamma), np.zeros(len(gamma))
        inside = values > -np.inf
        if self.family is not None:
            inside[inside] = self.family.contains(gamma[inside], self.space)
            values[~inside] = -np.inf
        if self.source is not None and inside.any():
            members = gamma if inside.all() else gamma[inside]
            log_evidence, errors[inside] = self.source.log_evidence_and_error(members)
            values[inside] += log_evidence
        return np.column_stack([values, errors])

    def over(self, models: Models) -> tuple[Floats, Floats]:
        values, errors = models.map(self.evaluate).T
        return values, errors

    def total(self, models: Models) -> Estimate:
        return log_sum(*self.over(models))

    def cost(self, size: float) -> float:
        """The work of evaluating one model of this size."""
        cost = costs.weighing(len(self.space.terms), self.family is not None)
        return cost + (0 if self.source is None else self.source.evidence_cost(size))
