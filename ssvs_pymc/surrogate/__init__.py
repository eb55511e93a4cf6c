"""Selection under any likelihood: a Gaussian surrogate proposes, and the true one decides."""

from ssvs_pymc.surrogate.expansion import Expansion, Surrogate
from ssvs_pymc.surrogate.mover import Evaluate, Mover

__all__ = ["Evaluate", "Expansion", "Mover", "Surrogate"]
