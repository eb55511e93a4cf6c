"""The design: numeric rows, their terms, and the means to encode new rows alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.messages import DataWarning, counted, listed, warn
from ssvs_pymc.data.rows import Rows, Unchanged
from ssvs_pymc.data.scatter import Scatter, scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.design.dask.digest import Digest
from ssvs_pymc.design.dask.partitioned import reduce_formula, reduce_matrix
from ssvs_pymc.design.dask.partitions import is_dask
from ssvs_pymc.design.formula.encoder import FormulaEncoder, fit_formula
from ssvs_pymc.design.leakage import giveaways
from ssvs_pymc.design.matrix import MatrixEncoder, fit_matrix
from ssvs_pymc.design.outcome import Outcome, Reading
from ssvs_pymc.design.screening import constants_and_copies
from ssvs_pymc.likelihoods.base import Likelihood
from ssvs_pymc.likelihoods.gaussian import GAUSSIAN

type Weighting = Literal["required", "optional", "ignored"]

NEEDS_ROWS = (
    "This needs the fitted rows, but a regression on Dask data keeps only their means and "
    "cross-products. Fit data.compute(), or a sample of the rows that fits in memory. "
    "Prediction works if you pass it rows."
)


@dataclass(frozen=True, eq=False)
class Design:
    """Checked numeric data. Make one with `from_formula` or `from_arrays`.

    Attributes
    ----------
    fitted : the rows or, if they were never in memory together, only their scatter.
    terms : named as the user wrote them, without backticks.
    constant : (term,) the terms whose columns are constant, which no model should hold. A term
        that adds nothing to its ancestors is one of them, with one column of zeros.
    formula : None for arrays.
    """

    fitted: Rows | Scatter = field(repr=False)
    terms: Terms
    constant: Bools
    formula: str | None
    outcome: Outcome = field(repr=False)
    encoder: FormulaEncoder | MatrixEncoder = field(repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.fitted, Rows):
            vars(self)["_unchanged"] = Unchanged(self.fitted.X)

    @property
    def likelihood(self) -> Likelihood:
        return self.outcome.likelihood

    @property
    def has_rows(self) -> bool:
        return isinstance(self.fitted, Rows)

    @property
    def rows(self) -> Rows:
        """The fitted rows, for whatever can't do without them."""
        if not isinstance(self.fitted, Rows):
            raise ValueError(NEEDS_ROWS)
        vars(self)["_unchanged"].check()
        return self.fitted

    @property
    def y(self) -> Floats | None:
        """The fitted response, if the rows are at hand."""
        return self.fitted.y if isinstance(self.fitted, Rows) else None

    @property
    def count(self) -> int:
        """The number of fitted rows."""
        return len(self.fitted.index) if isinstance(self.fitted, Rows) else self.fitted.count

    @property
    def frequencies(self) -> Floats | None:
        """How many observations each row stands for, if the weights are such counts."""
        weights = self.fitted.weights if isinstance(self.fitted, Rows) else None
        return self.likelihood.frequencies(weights)

    @property
    def observations(self) -> int:
        """The number of fitted rows, with each repeated as often as its frequency says."""
        frequencies = self.frequencies
        return self.count if frequencies is None else int(frequencies.sum())

    @cached_property
    def scatter(self) -> Scatter:
        return scatter(self.fitted) if isinstance(self.fitted, Rows) else self.fitted

    @property
    def response(self) -> str:
        """The name of the response."""
        return self.outcome.name

    @property
    def success(self) -> str | None:
        """The event that is modelled, if the response is two labels and not 0 and 1."""
        labels = self.likelihood.labels
        return None if labels is None else f"{self.response} = {labels[-1]!r}"

    def encode(
        self,
        new: Any,
        *,
        response: bool = False,
        y: Any = None,
        weighting: Weighting = "optional",
        **given: Any,
    ) -> Rows:
        """Encode new rows as the fitted ones were. No row is ever dropped.

        With `response` it is read too: from `new`, or from `y`, which is its column before any
        transform. `given` is as in `Reading`; by default, the columns that the fit used.
        `weighting` says what becomes of a weighted fit's weights.
        """
        outcome = self.outcome.without_weights() if weighting == "ignored" else self.outcome
        rows = self.encoder.encode(new, outcome, given, y, response or y is not None)
        if weighting == "required" and "weights" in outcome.sources and rows.weights is None:
            raise outcome.lacking("weights")
        return rows


def from_formula(
    formula: str,
    data: Any,
    *,
    likelihood: Likelihood = GAUSSIAN,
    missing: str = "raise",
    context: Mapping[str, Any] | None = None,
    **given: Any,
) -> Design:
    """From a data frame, a Dask DataFrame or a dict of columns. The intercept is always there.

    `context` holds the caller's functions and variables. `Reading` describes the other arguments;
    a column that `given` names is left out of ``.``.
    """
    reading = Reading(likelihood, given, missing)
    if is_dask(data):
        return _screened(*reduce_formula(formula, data, reading, context or {}), formula)
    return _screened(*fit_formula(formula, data, reading, context or {}), formula)


def from_arrays(
    X: Any,
    y: Any,
    *,
    groups: Mapping[Any, Any] | None = None,
    names: Sequence[str] | None = None,
    likelihood: Likelihood = GAUSSIAN,
    missing: str = "raise",
    **given: Any,
) -> Design:
    """From an array, a sparse matrix or a numeric data frame, in memory or in Dask.

    Floats are copied only if rows or columns must be dropped. `groups` holds the columns of each
    term that has several, and `names` replaces x0, x1, ... `Reading` describes the rest.
    """
    reading = Reading(likelihood, given, missing)
    if is_dask(X):
        return _screened(*reduce_matrix(X, y, groups, reading), None)
    return _screened(*fit_matrix(X, y, groups, names, reading), None)


def _screened(
    data: Rows | Digest,
    terms: Terms,
    outcome: Outcome,
    encoder: FormulaEncoder | MatrixEncoder,
    formula: str | None,
) -> Design:
    """The design, after naming the predictors that are constant, copies or giveaways."""
    rows = data if isinstance(data, Rows) else data.sample
    flat, copies = constants_and_copies(data.X if isinstance(data, Rows) else data.stand_ins())
    constant = np.bincount(terms.term_of_column[~flat], minlength=len(terms)) == 0
    if constant.any():
        nested = any(terms.parents[term] for term in np.flatnonzero(constant))
        also = ", or fixed by lower-order terms" if nested else ""
        warn(
            f"Left out of every model for being constant in these rows{also}: "
            f"{listed(terms.named(constant))}.",
            DataWarning,
        )
    _warn_of_copies(copies, terms)
    y, trials = np.asarray(rows.y), outcome.likelihood.trials(rows)
    frequencies = outcome.likelihood.frequencies(rows.weights)
    if leaks := giveaways(rows.X, y if trials is None else y / trials, frequencies):
        reasons = [f"{terms.columns[column]!r} {reason}" for column, reason in leaks.items()]
        warn(
            f"A predictor may give the response {outcome.name!r} away: {_few(reasons)}. If it is "
            "derived from the response, leave it out, or it will hide every other effect.",
            DataWarning,
        )
    kept = data if isinstance(data, Rows) else data.scatter
    return Design(kept, terms, constant, formula, outcome, encoder)


def _warn_of_copies(copies: list[Ints], terms: Terms) -> None:
    sets = []
    for columns in copies:
        owners = set(terms.term_of_column[columns].tolist())
        # An interaction may be close to its ancestors, but is known to differ from them.
        rivals = {term for term in owners if owners.isdisjoint(terms.ancestors(term))}
        if len(rivals) > 1:
            sets.append(
                listed(terms.columns[c] for c in columns if terms.term_of_column[c] in rivals)
            )
    if sets:
        warn(
            f"Duplicate predictors, equal up to shift and scale, in {counted(len(sets), 'set')}: "
            f"{_few(sets)}. The data can't tell copies apart, so they share their inclusion "
            "probability. Keep one of each set, or read the set as a whole.",
            DataWarning,
        )


def _few(clauses: list[str], most: int = 8) -> str:
    rest = [f"and {len(clauses) - most:,} more"] if len(clauses) > most else []
    return "; ".join(clauses[:most] + rest)
