"""Priors with a normal slab that is not scaled by the noise."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.common.checks import check_numbers, require_above
from ssvs_pymc.common.messages import listed, unknown_name
from ssvs_pymc.data.reduction import NEGLIGIBLE, Reduction
from ssvs_pymc.priors.defaults import default_scales, unit_scales
from ssvs_pymc.priors.scales import Scales, crossing, require_few_columns
from ssvs_pymc.priors.space import ModelSpace

type ByCoefficient = ArrayLike | Mapping[str, float]

LEAST_AUTOMATIC_C = 10.0
_NAMED_CORRELATIONS = ("identity", "design", "predictors")


def _by_column(name: str, given: ByCoefficient | None, reduction: Reduction) -> Floats:
    """One value a selectable column; NaN where none was given."""
    terms = reduction.terms
    values = np.full(len(terms.columns), np.nan)
    if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
        given = given.to_dict()
    if isinstance(given, Mapping):
        position = {column: index for index, column in enumerate(terms.columns)}
        for key in sorted(given, key=position.__contains__):  # a coefficient overrides its term
            if key not in position and key not in terms.names:
                raise unknown_name("term or coefficient", key, terms.names + terms.columns)
            values[position[key] if key in position else terms.columns_of(terms.index(key))] = (
                given[key]
            )
    elif given is not None:
        array = np.asarray(given, dtype=float)
        if array.ndim == 0 or len(array) == len(values):
            values[:] = array
        elif len(array) == len(reduction.columns):
            values[np.sort(reduction.columns)] = array
        else:
            raise ValueError(
                f"{name} has {len(array):,} values, but there are {len(values):,} coefficients: "
                f"{listed(terms.columns)}. Give one each, or a mapping by name."
            )
    return values[reduction.columns]


def _by_size(name: str, given: ArrayLike | None, default: Floats) -> Floats:
    values = default if given is None else np.asarray(given, dtype=float)
    if values.ndim and len(values) != len(default):
        raise ValueError(
            f"{name} has {len(values):,} values. By model size it needs {len(default):,}, for the "
            f"sizes 0 to {len(default) - 1:,}."
        )
    return np.broadcast_to(values, default.shape).copy()


def _unset_terms(values: Floats, reduction: Reduction) -> Bools:
    given = np.bincount(reduction.term_of_column, np.isfinite(values), len(reduction.terms))
    return given == 0


def _require_full_rank(reduction: Reduction, what: str, spare: int) -> None:
    columns = len(reduction.columns)
    if columns + spare > reduction.df or reduction.least_squares.rank < columns:
        raise ValueError(
            f"{what} needs linearly independent predictors and more rows than coefficients; here "
            f"there are {reduction.scatter.count:,} rows and {columns:,} columns to select from. "
            "Drop the redundant columns, or use the default GeorgeMcCulloch()."
        )


def _correlation(given: Any, reduction: Reduction) -> Floats | None:
    if given is None or (isinstance(given, str) and given == "identity"):
        return None
    require_few_columns(len(reduction.columns), "A general R")
    if isinstance(given, str):
        _require_full_rank(reduction, f"R={given!r}", spare=0)
        predictors = reduction.scatter.factor[:, reduction.columns].T
        root = reduction.least_squares.root if given == "design" else predictors
        root = root / np.linalg.norm(root, axis=1, keepdims=True)
        return root @ root.T
    names = reduction.terms.columns
    if isinstance(given, pd.DataFrame) and set(given.columns) <= set(names):
        given = given.reindex(index=names, columns=names)
    matrix, order = np.asarray(given, dtype=float), reduction.columns
    if len(matrix) != len(names):
        order = np.argsort(np.argsort(order))
    if len(matrix) not in (len(names), len(order)) or np.isnan(matrix[np.ix_(order, order)]).any():
        raise ValueError(f"R must have a row and a column for each of {listed(names)}.")
    return matrix[np.ix_(order, order)]


class CoefficientPrior(ABC):
    """A prior on the coefficients. It prints as the call that makes it."""

    @abstractmethod
    def resolve(self, reduction: Reduction, space: ModelSpace) -> Any:
        """Settle every value against the data."""

    @property
    def learns_slab(self) -> bool:
        """Whether the data set it, which calls for the model prior that it is learned under."""
        return False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments()})"

    def _arguments(self) -> str:
        shown = []
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value is not None and field.init:
                count = len(value) if isinstance(value, Mapping) else np.size(value)
                text = f"<{count:,} values>" if count > 8 else " ".join(repr(value).split())
                shown.append(f"{field.name}={text}")
        return ", ".join(shown)


@dataclass(frozen=True, repr=False)
class GeorgeMcCulloch(CoefficientPrior):
    """A narrow normal spike and a normal slab c times as wide (George and McCulloch 1993).

    ``beta | gamma ~ N(0, D R D)`` with ``D = diag(tau * c**gamma)``, and
    ``sigma**2 ~ InvGamma(nu / 2, nu * lam / 2)``. Whatever is left out is learned from the data,
    so that no choice of units matters.

    Parameters
    ----------
    tau : the spike's sd, in the coefficient's own units: a number, one a coefficient, or a mapping
        by the name of a coefficient or term. With only `c` given, it is the default slab over c.
    c : the slab's sd over the spike's, at least 1; given like `tau`. With only `tau` given, it is
        what makes the default slab, and at least 10.
    R : "identity" (the default), "design" (inv(X'X) scaled to a unit diagonal), "predictors"
        (their correlation), or any positive definite matrix, used as given.
    nu, lam : a number, or one for each model size from 0 up. ``nu=0`` is the prior 1 / sigma**2.
    """

    tau: ByCoefficient | None = None
    c: ByCoefficient | None = None
    R: str | ArrayLike | None = None
    nu: ArrayLike | None = None
    lam: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_numbers("tau", self.tau)
        check_numbers("c", self.c, 1, closed=True)
        check_numbers("nu", self.nu, closed=True)
        improper = self.nu is not None and not np.any(self.nu)
        check_numbers("lam", self.lam, closed=improper)
        if self.nu is not None and not improper and not np.all(self.nu):
            raise ValueError(
                "nu is 0 for some model sizes only, which leaves their odds against the others "
                "undefined. Make it positive for every size, or 0 for every size."
            )
        if isinstance(self.R, str):
            if self.R not in _NAMED_CORRELATIONS:
                raise unknown_name("choice of R", self.R, _NAMED_CORRELATIONS)
        elif self.R is not None:
            R = np.asarray(self.R, dtype=float)
            square = R.ndim == 2 and R.shape[0] == R.shape[1] and np.isfinite(R).all()
            if not (square and np.allclose(R, R.T) and np.linalg.eigvalsh(R)[0] > 0):
                raise ValueError("R must be a symmetric, positive definite matrix.")

    @staticmethod
    def semiautomatic(
        se_ratio: float = 10, c: ByCoefficient = 100, R: str | ArrayLike | None = None
    ) -> "GeorgeMcCulloch":
        """The paper's recipe: tau is the least-squares standard error over `se_ratio`; nu = 0."""
        return _Semiautomatic(se_ratio=se_ratio, c=c, R=R, nu=0)

    @staticmethod
    def practical(delta: ByCoefficient, c: ByCoefficient | None = None) -> "GeorgeMcCulloch":
        """Spike and slab cross at `delta`, the smallest coefficient that matters.

        Without `c`, the slab is the default one, or 10 spikes wide if that is more.
        """
        return _Practical(delta=delta, c=c)

    @property
    def learns_slab(self) -> bool:
        return self.c is None or (self.tau is None and type(self) is GeorgeMcCulloch)

    def _spike(self, reduction: Reduction) -> Floats:
        """What fixes each column's spike; NaN where the default does."""
        return _by_column("tau", self.tau, reduction)

    def _tau(self, given: Floats, c: Floats, default_slab: Floats) -> Floats:
        return given

    def resolve(self, reduction: Reduction, space: ModelSpace) -> Scales:
        given, c = self._spike(reduction), _by_column("c", self.c, reduction)
        correlation = _correlation(self.R, reduction)
        whitened = _unset_terms(given, reduction) & (correlation is None)
        if np.isnan(given + c).any():
            learns_spike = bool((np.isnan(given) & np.isnan(c)).any())
            default = default_scales(reduction, space, whitened, learns_spike)
        else:
            default = unit_scales(reduction, space, whitened)
        tau = self._tau(given, c, default.slab)
        spike = np.where(np.isnan(tau), np.where(np.isnan(c), default.spike, default.slab / c), tau)
        slab = np.where(np.isnan(c), np.fmax(default.slab, LEAST_AUTOMATIC_C * tau), c * spike)
        nu, lam = _by_size("nu", self.nu, default.nu), _by_size("lam", self.lam, default.lam)
        if not nu.any():
            fit = reduction.least_squares
            if fit.df < 1 or fit.sd**2 <= NEGLIGIBLE**4 * reduction.total_squares:
                raise ValueError(
                    "nu=0 gives an improper posterior here, because the predictors can fit the "
                    "response exactly. Use nu > 0, as the default GeorgeMcCulloch() does."
                )
        return replace(default, spike=spike, slab=slab, nu=nu, lam=lam, correlation=correlation)


@dataclass(frozen=True, repr=False)
class _Semiautomatic(GeorgeMcCulloch):
    se_ratio: float = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_above("se_ratio", self.se_ratio)

    def __repr__(self) -> str:
        rest = GeorgeMcCulloch(c=self.c, R=self.R)._arguments()
        return f"GeorgeMcCulloch.semiautomatic(se_ratio={self.se_ratio!r}, {rest})"

    def _spike(self, reduction: Reduction) -> Floats:
        _require_full_rank(reduction, "semiautomatic()", spare=1)
        return reduction.least_squares.standard_errors / self.se_ratio


@dataclass(frozen=True, repr=False)
class _Practical(GeorgeMcCulloch):
    delta: ByCoefficient | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers("delta", self.delta)

    def __repr__(self) -> str:
        return f"GeorgeMcCulloch.practical({self._arguments()})"

    def _spike(self, reduction: Reduction) -> Floats:
        return _by_column("delta", self.delta, reduction)

    def _tau(self, given: Floats, c: Floats, default_slab: Floats) -> Floats:
        tau = given
        for _ in range(30):  # a contraction: the crossing grows like sqrt(log c)
            automatic = np.maximum(default_slab / tau, LEAST_AUTOMATIC_C)
            tau = given / crossing(np.where(np.isnan(c), automatic, c))
        return tau


@dataclass(frozen=True, repr=False)
class PointMass(CoefficientPrior):
    """An excluded coefficient is exactly 0, and an included one has an independent normal slab.

    Parameters
    ----------
    scale : the slab's sd in the coefficient's own units: a number, one a coefficient, or a mapping
        by name. The default, and the prior on the noise, are those of `GeorgeMcCulloch`.
    """

    scale: ByCoefficient | None = None

    def __post_init__(self) -> None:
        check_numbers("scale", self.scale)

    @property
    def learns_slab(self) -> bool:
        return self.scale is None

    def resolve(self, reduction: Reduction, space: ModelSpace) -> Scales:
        scale = _by_column("scale", self.scale, reduction)
        whitened = _unset_terms(scale, reduction)
        if np.isnan(scale).any():
            default = default_scales(reduction, space, whitened, learns_spike=False)
        else:
            default = unit_scales(reduction, space, whitened)
        slab = np.where(np.isnan(scale), default.slab, scale)
        return replace(default, spike=np.zeros_like(slab), slab=slab)
