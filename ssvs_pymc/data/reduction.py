"""The regression that is left to select in, once the flat-prior coefficients are integrated out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.messages import DataWarning, listed, warn
from ssvs_pymc.data.columns import Columns, LazyColumns, column_norms, without
from ssvs_pymc.data.greedy import Greedy, forward_selection
from ssvs_pymc.data.scatter import Scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.data.triangle import rank_raising

NEGLIGIBLE = 1e-7  # a relative length below which a direction is rounding error
FEW_SPARE_ROWS = 10
STRONG_T, OVERWHELMING_T = 4.0, 1e4
WIDEST_UNITS = 1e50


@dataclass(frozen=True)
class LeastSquares:
    """The fit on every column; of least norm, in standardised columns, if they are dependent."""

    coefficients: Floats
    root: Floats  # root @ root.T is the (pseudo-)inverse of X'X
    rank: int
    df: int
    sd: float
    overlapping: Bools  # the columns that the others determine

    @classmethod
    def of(cls, data: Columns, response: Floats, df: int) -> "LeastSquares":
        data = np.asarray(data)
        norms = column_norms(data)
        norms[norms == 0] = 1.0
        left, values, right = np.linalg.svd(data / norms, full_matrices=False)
        rank = int((values > NEGLIGIBLE).sum())
        root = right[:rank].T / values[:rank] / norms[:, None]
        projected = response @ left[:, :rank]
        rss = np.sum((response - left[:, :rank] @ projected) ** 2)
        sd = math.sqrt(rss / max(df - rank, 1))
        overlapping = column_norms(right[:rank]) ** 2 < 1 - 1e-12
        return cls(root @ projected, root, rank, df - rank, sd, overlapping)

    @property
    def standard_errors(self) -> Floats:
        return self.sd * column_norms(self.root.T)


class Linearised(NamedTuple):
    """A Gaussian problem that stands for the likelihood near some fit.

    Attributes
    ----------
    variance : the noise's, if the likelihood fixes it.
    log_constant : what makes its evidence that of the likelihood, as far as two fits differ.
    nearer : from the coefficients of another fit and the rows that they use up, the problem there.
        None if this one holds there too.
    """

    columns: Columns
    response: Floats
    variance: float | None = None
    log_constant: float = 0.0
    nearer: Callable[[Floats, float], "Linearised | None"] = lambda *_: None


def _flat_and_spare(
    scatter: Scatter, terms: Terms, always: Bools, constant: Bools
) -> tuple[Ints, Ints]:
    """Wider terms have the first claim, so that of two nested factors the finer stays whole."""
    if (always & constant).any():
        raise ValueError(
            f"{listed(terms.named(always & constant))} in always is constant, or fixed by its "
            "lower-order terms, so its flat prior gives an improper posterior. Remove it."
        )
    columns = np.flatnonzero(always[terms.term_of_column])
    if not len(columns):
        return columns, columns
    columns = columns[np.argsort(-terms.widths[terms.term_of_column[columns]], kind="stable")]
    vectors = scatter.factor[:, columns]
    kept = rank_raising(vectors, NEGLIGIBLE * column_norms(vectors))
    return np.sort(columns[kept]), np.sort(columns[~kept])


class Reduction:
    """The selectable columns and the response, less their fit on the intercept and `always` terms.

    Attributes
    ----------
    columns : the design's selectable columns, term by term. Every array here is in this order.
    flat_columns : the columns of the `always` terms, less the spare ones.
    spare_columns : those that the other `always` columns determine. Their coefficients are 0.
    first_column : (term + 1,) where each term starts in `columns`.
    never : (term,) terms that have nothing to add to the intercept and the `always` terms.
    predictors, response : a few rows with the same cross-products as all the residualised rows.
    df : the number of rows less the number of flat coefficients.
    is_whole_model : False where a user's own model has other terms, which pass for noise here.
    """

    has_sigma = is_whole_model = True
    likelihood: object = None  # a subclass's; here the noise is normal

    def __init__(self, scatter: Scatter, terms: Terms, always: Bools, constant: Bools) -> None:
        self.scatter, self.terms = scatter, terms
        self.flat_columns, self.spare_columns = _flat_and_spare(scatter, terms, always, constant)
        self.df = scatter.count - 1 - len(self.flat_columns)
        self.never = constant.copy()
        if self.df < 1:
            raise ValueError(
                f"{scatter.count} rows are too few: the intercept and the always terms use all."
            )
        rest = self._without_flat_terms(always) if always.any() else scatter.factor

        selectable = ~(always | self.never)
        ordered = np.argsort(terms.term_of_column, kind="stable")
        self.columns: Ints = ordered[selectable[terms.term_of_column[ordered]]]
        if not len(self.columns):
            raise ValueError("There is nothing to select: every term is constant or in always.")
        self.first_column: Ints = np.concatenate([[0], np.cumsum(terms.widths * selectable)])
        self.term_of_column: Ints = terms.term_of_column[self.columns]
        self.predictors: Columns = rest.take(self.columns, axis=1)
        self.response: Floats = rest[:, -1].copy()
        if self.has_sigma:  # without one, equal counts or equal rates are data like any other
            self._require_noise(always)
        self._check_units()

    def _require_noise(self, always: Bools) -> None:
        """A noise variance has no posterior if nothing is left of the response."""
        with np.errstate(over="ignore"):
            spread = np.linalg.norm(self.scatter.factor[:, -1])
        if not self.scatter.factor[:, -1].any() or spread < 1e-14 * abs(self.scatter.mean[-1]):
            raise ValueError(
                "The response, less any offset, is constant: there is nothing to explain."
            )
        if not self.response.any():
            raise ValueError(
                f"The always terms {listed(self.terms.named(always))} fit the response exactly, "
                "which leaves nothing to explain. Check that none of them is derived from it."
            )

    def _check_units(self) -> None:
        with np.errstate(over="ignore"):
            lengths = np.append(column_norms(self.predictors), np.linalg.norm(self.response))
        lengths[lengths == 0] = 1.0
        if (extreme := ~((lengths > 1 / WIDEST_UNITS) & (lengths < WIDEST_UNITS))).any():
            names = np.append(
                np.array(self.terms.columns, dtype=object)[self.columns], "the response"
            )
            raise ValueError(
                f"The spread of {listed(names[extreme])} is beyond 1e-50 to 1e50, where products "
                "overflow. Change its units."
            )

    def _without_flat_terms(self, always: Bools) -> Floats:
        factor, terms = self.scatter.factor, self.terms
        norms = column_norms(factor)
        rest = without(factor, np.linalg.qr(factor[:, self.flat_columns])[0])
        survives = column_norms(rest) > NEGLIGIBLE * norms
        absorbed = ~always & ~self.never
        absorbed[terms.term_of_column[survives[:-1]]] = False
        if absorbed.any():
            warn(
                f"{listed(terms.named(absorbed))} repeats what the always terms hold, and is kept "
                "out of every model.",
                DataWarning,
            )
        self.never |= absorbed
        return rest * survives

    def in_use(self, gamma: Any) -> Any:
        """(..., term) -> (..., column): 1 where a coefficient is in the model. Tensors work too."""
        is_spare = np.isin(np.arange(len(self.terms.columns)), self.spare_columns)
        included = gamma[..., self.terms.term_of_column]
        return included * ~is_spare if is_spare.any() else included

    @cached_property
    def norms(self) -> Floats:
        """The columns' lengths; 1 for one that vanishes, within a term that does not."""
        norms = column_norms(self.predictors)
        return np.where(norms > 0, norms, 1.0)

    @cached_property
    def total_squares(self) -> float:
        return float(self.response @ self.response)

    @cached_property
    def typical_coefficients(self) -> Floats:
        """sd(y) / sd(x), for every column of the design; 1 for those that are not selectable."""
        typical = np.ones(len(self.terms.columns))
        typical[self.columns] = math.sqrt(self.total_squares) / self.norms
        return typical

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.predictors, LazyColumns)

    @property
    def is_wide(self) -> bool:
        """Whether the full model leaves too few rows to estimate the noise from."""
        return self.is_lazy or self.df - len(self.columns) < min(FEW_SPARE_ROWS, len(self.columns))

    @cached_property
    def least_squares(self) -> LeastSquares:
        return LeastSquares.of(self.predictors, self.response, self.df)

    @cached_property
    def overlapping(self) -> Bools:
        """(column,) those that the other selectable columns determine; in wide data, all."""
        if self.is_lazy or len(self.columns) > self.df:
            return np.ones(len(self.columns), dtype=bool)
        return self.least_squares.overlapping

    def linearised(self, recode: Callable[[Columns], Columns]) -> Linearised:
        """On linear combinations of the columns."""
        return Linearised(recode(self.predictors), self.response)

    @cached_property
    def tame_shares(self) -> Floats:
        """(column,) of each length, the share that says how large its coefficient could be."""
        return np.ones(len(self.columns))

    @cached_property
    def noise_sd(self) -> float:
        """A rough residual sd, never quite 0."""
        sd = self._greedy.sd if self.is_wide else self.least_squares.sd
        return max(sd, NEGLIGIBLE * math.sqrt(self.total_squares / self.df))

    @cached_property
    def _greedy(self) -> Greedy:
        return forward_selection(self.predictors, self.norms, self.response, self.df)

    @cached_property
    def rough_terms(self) -> Bools:
        """(term,) all, or in wide data those of a greedy model."""
        columns = self._greedy.columns if self.is_wide else slice(None)
        return np.isin(np.arange(len(self.terms)), self.term_of_column[columns])

    @cached_property
    def _rough_t(self) -> Floats:
        """(column,) |t| under least squares. In wide data, that of a greedy model."""
        own: Any = self._greedy.columns if self.is_wide else slice(None)
        fit = (
            LeastSquares.of(self.predictors[:, own], self.response, self.df)
            if self.is_wide
            else self.least_squares
        )
        t = np.zeros(len(self.columns))
        t[own] = abs(fit.coefficients) / (self.noise_sd * column_norms(fit.root.T)).clip(1e-300)
        return t

    @cached_property
    def strength(self) -> Floats:
        """(term,) |t| for the terms that a search must not overlook, and 0 for the others.

        In wide data the search finds single columns by itself, and starts are better left apart.
        """
        t = self._rough_t
        counts = t > (OVERWHELMING_T if self.is_wide else STRONG_T)
        if self.is_wide:
            counts[self._greedy.paired] = True
        strength = np.zeros(len(self.terms))
        np.maximum.at(strength, self.term_of_column[counts], t[counts].clip(STRONG_T))
        return strength

    def warn_of_doubts(self) -> None:
        """For a new regression: what in its data changes how to read the result."""
        self._warn_of_misfit()
        if len(self.spare_columns):
            warn(
                f"The always terms overlap: their other columns determine "
                f"{listed(self.terms.columns[column] for column in self.spare_columns)}, whose "
                "coefficients are therefore held at 0. The fit is the same as without them.",
                DataWarning,
            )

    def _warn_of_misfit(self) -> None:
        exact = self.noise_sd <= 1.01 * NEGLIGIBLE * math.sqrt(self.total_squares / self.df)
        if exact and len(terms := self.terms.named(self.strength > OVERWHELMING_T)) > 1:
            warn(
                f"Together, {listed(terms)} give the response away exactly. If it is derived from "
                "them, leave them out, or they will hide every other effect.",
                DataWarning,
            )

    @cached_property
    def _flat_fit(self) -> tuple[Floats, Floats]:
        """inv(R) of the flat columns' QR, and the coefficients of every column and y on them."""
        basis, triangle = np.linalg.qr(self.scatter.factor[:, self.flat_columns])
        root = linalg.solve_triangular(triangle, np.eye(len(triangle)))
        return root, root @ (basis.T @ self.scatter.factor)

    @cached_property
    def log_constant(self) -> float:
        """What the flat priors, the weights and the powers of 2 pi add to every log evidence."""
        flat = np.log(abs(self._flat_fit[0].diagonal())).sum()
        weights = self.scatter.log_weights - math.log(self.scatter.total_weight)
        return float(flat + (weights - self.df * math.log(2 * math.pi)) / 2)

    def flat_given(
        self, beta: Any, sigma: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw the flat coefficients and the intercept, given the others by (draw, column)."""
        root, fitted = self._flat_fit
        mean, noise = (
            self.scatter.mean,
            rng.standard_normal((len(sigma), 1 + len(root))) * sigma[:, None],
        )
        flat = fitted[:, -1] - beta @ fitted[:, :-1].T + noise[:, 1:] @ root.T
        centre = mean[-1] + noise[:, 0] / math.sqrt(self.scatter.total_weight)
        return flat, centre - beta @ mean[:-1] - flat @ mean[self.flat_columns]

    def complete(
        self, selectable: Floats, sigma: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """All of beta, and the intercept, given the selectable coefficients."""
        beta = selectable
        if not self._in_design_order:
            beta = np.zeros((len(sigma), len(self.terms.columns)))
            beta[:, self.columns] = selectable
        beta[:, self.flat_columns], intercept = self.flat_given(beta, sigma, rng)
        return beta, intercept

    @cached_property
    def _in_design_order(self) -> bool:
        return np.array_equal(self.columns, np.arange(len(self.terms.columns)))
