"""What every likelihood must say of itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pytensor.scalar as ps

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.data.rows import Rows, is_count
from ssvs_pymc.kernels.densities import KernelRows

# Each parameter by name: (draw,), or (draw, element). A linear predictor is (row, draw).
type Given = Mapping[str, Any]


class Parameter(NamedTuple):
    """A positive number, or a vector of so many as `shape` says. Samplers move its logarithm x.

    Attributes
    ----------
    log_prior : (a, b, c, d) such that x has the log density a + b x - c exp(d x).
    """

    name: str
    log_prior: tuple[float, float, float, float]
    start: float = 1.0
    shape: tuple[int, ...] = ()


SIGMA = Parameter("sigma", (0.0, 0.0, 0.0, 0.0))  # the prior on the coefficients brings its prior
ALPHA = Parameter("alpha", (math.log(0.5), -0.5, 1.0, -0.5))  # 1 / sqrt(alpha) ~ Exponential(1)


class ExtraColumn(NamedTuple):
    """A value in each row besides the response, the weight and the offset."""

    rule: str
    is_valid: Callable[[Floats], Bools]
    voids_row_at_zero: bool = False
    is_part_of_response: bool = False  # then new rows need it only when they need their response


@dataclass(frozen=True)
class Likelihood(ABC):
    """A weight divides the noise variance if there is a sigma, and otherwise counts its row.

    Attributes
    ----------
    labels : the values of a response that is not numbers, in the order of their codes.
    response_kind : a word for its response, in saved files.
    other_names : what other packages call it, as patterns of small letters, with any advice.
    """

    labels: tuple[Any, ...] | None = None

    name: ClassVar[str]
    response_kind: ClassVar[str]
    other_names: ClassVar[Mapping[str, str]] = {}
    columns: ClassVar[Mapping[str, ExtraColumn]] = {}
    mean_is_linear: ClassVar[bool] = False

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """Besides the linear predictor. Their shapes may follow from `labels`."""

    @abstractmethod
    def read(self, response: pd.Series, extra: Mapping[str, Floats]) -> Floats:
        """The response as numbers. It refuses values that the distribution cannot have."""

    @abstractmethod
    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        """A PyMC distribution and its arguments, from tensors."""

    @abstractmethod
    def mean(self, linear: Floats, given: Given, rows: Rows) -> Floats: ...

    @abstractmethod
    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        """The response at these probabilities, which broadcast against the linear predictor."""

    @abstractmethod
    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        """Of the (row, 1) responses, each counted once."""

    def labelled(self, response: pd.Series, columns: Collection[str]) -> Self:
        """With the `labels` of the fitted response, which came with these further columns."""
        return self

    def is_constant(self, rows: Rows) -> bool:
        """Equal values over different offsets are not constant."""
        varying = (own for own in (rows.y, rows.offset) if own is not None)
        return all(np.ptp(own) <= 4 * np.spacing(abs(own.max())) for own in varying)

    def trials(self, rows: Rows) -> Floats | None:
        """How many observations each row's response is the sum of, if not 1."""
        return None

    @property
    def has_sigma(self) -> bool:
        return SIGMA in self.parameters

    def frequencies(self, weights: Floats | None) -> Floats | None:
        """The weights, if each is the number of observations that its row stands for."""
        counts = weights is not None and not self.has_sigma and is_count(weights).all()
        return weights if counts else None

    def weighted_log_density(self, linear: Floats, given: Given, rows: Rows) -> Floats:
        density = self.log_density(np.asarray(rows.y)[:, None], linear, given, rows)
        return (
            density if self.has_sigma or rows.weights is None else rows.weights[:, None] * density
        )


class GlmLikelihood(Likelihood):
    """One with a density in `kernels.densities`, and no closed form for a model's evidence."""

    # What a term does that takes some rows to one of the `bounds`.
    separation: ClassVar[str] = "separates the response"
    # How to know it in a user's own model: PyMC's names for it, and the operations of its link.
    distributions: ClassVar[tuple[str, ...]] = ()
    link_operations: ClassVar[tuple[type, ...]] = (ps.Exp,)

    def is_declared_by(self, distribution: str | None, operations: list[object]) -> bool:
        linked = any(isinstance(own, self.link_operations) for own in operations)
        return linked and distribution in self.distributions

    @abstractmethod
    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows: ...

    def link_sd(self, rows: Rows) -> float:
        """Stands for the sd of the response in the default slab, where there is no sigma."""
        return 1.0

    def null_intercept(self, own: KernelRows, offset: Floats) -> float:
        """A start for the fit with no term."""
        return -float(np.average(offset, weights=own.weight))

    def bounds(self, rows: Rows) -> tuple[Any, Any]:
        """The responses that are ever likelier as the linear predictor falls, and as it rises."""
        return -np.inf, np.inf

    def most_curvature(self, own: KernelRows) -> Floats | float:
        """Of a unit of weight's log density, once a model has fitted its row."""
        return np.inf

    def require_noise(self, rows: Rows, columns: Floats) -> None:
        """Refuse a response that these columns fit so well that a parameter has no posterior."""

    def check_fit(self, rows: Rows, linear: Floats, count: int, rank: int) -> None:
        """Warn of what a fit of `rank` coefficients to `count` observations shows to be amiss."""
