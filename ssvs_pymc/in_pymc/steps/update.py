"""What `BinaryGibbs` asks of each of its parts."""

import hashlib
import pickle
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from ssvs_pymc.common.arrays import Draws
from ssvs_pymc.in_pymc.declaration.custom import Tensor

type Saved = dict[str, Any]  # of numbers, arrays and lists, which PyMC can copy and compare


class Update(ABC):
    """A move that leaves a model's posterior as it is.

    Attributes
    ----------
    values : the value variables that no other step needs to sample.
    statistics : the shape of each statistic that a step reports.
    indicators : for each statistic that holds inclusion probabilities, the variable's name.
    tune_steps : how many tuning draws it wants; None leaves that to PyMC.
    """

    values: list[Tensor]
    statistics: dict[str, tuple[int, ...]]
    indicators: dict[str, str]
    tune_steps: int | None = None

    def start(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        """Forget any earlier chain."""
        self.restore({}, rng)

    def save(self) -> Saved:
        """All that the next steps depend on, but for the point and the random generator."""
        return {}

    @abstractmethod
    def restore(self, saved: Saved, rng: np.random.Generator) -> None:
        """Go on from an earlier `save`, also of another instance."""

    @abstractmethod
    def step(self, point: Draws) -> tuple[Draws, Draws]:
        """The values that change, and the statistics."""


def inclusion_statistic(name: str) -> str:
    """The sampler statistic that holds the conditional probabilities of these indicators."""
    return f"{name}_probability"


def compiled(inputs: list[Tensor], outputs: list[Tensor], options: dict[str, Any]) -> Any:
    """A function that does not check its inputs: give it `arguments`."""
    return pm.compile(
        inputs, outputs, **{"on_unused_input": "ignore", "trust_input": True} | options
    )


def arguments(values: list[Tensor], point: Draws) -> list[np.ndarray]:
    """Copies, since a worker overwrites the point after each draw.

    Other steps may hand on a variable in another dtype, or as a bare number.
    """
    return [np.array(point[value.name], dtype=value.dtype) for value in values]


def data_digest(model: pm.Model) -> list[bytes]:
    """Changes with `pm.set_data`."""
    observations = [model.rvs_to_values[own] for own in model.observed_RVs]
    data = [
        own.get_value(borrow=True)
        for own in graph_inputs(model.basic_RVs + model.potentials + observations)
        if isinstance(own, SharedVariable) and not isinstance(own.type, RandomType)
    ]
    return [hashlib.sha256(pickle.dumps(own, protocol=4)).digest() for own in data]
