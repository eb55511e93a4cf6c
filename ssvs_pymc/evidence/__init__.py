"""Probabilities and evidences of models and of families of models. Nothing here imports PyMC."""

from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.families import Family, has, size
from ssvs_pymc.evidence.given import log_family_evidence
from ssvs_pymc.evidence.group import fixed_effects, random_effects
from ssvs_pymc.evidence.model_posterior import ModelPosterior

__all__ = [
    "Estimate",
    "Family",
    "ModelPosterior",
    "fixed_effects",
    "has",
    "log_family_evidence",
    "random_effects",
    "size",
]
