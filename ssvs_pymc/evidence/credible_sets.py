"""Small sets of correlated terms, of which at least one is in the model."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.checks import require_share, whole_number
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import NEGLIGIBLE, Reduction
from ssvs_pymc.evidence.comparison import share_of
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.model_posterior import ModelPosterior

DUPLICATE = 1 - 1e-10
LEAST_PIP = 1e-3  # of a term never visited, for its column of very wide data to be fetched
TIGHT = (0.9, 0.7, 0.5)


class Correlations:
    """Absolute correlations of terms, one term against many; canonical ones for wider terms.

    Parameters
    ----------
    data : any matrix with the cross-products of the centred columns, term by term.
    first_column : (term + 1,) where each term starts.
    """

    def __init__(self, data: Floats, first_column: Ints) -> None:
        norms = column_norms(data)
        self.axes = np.ascontiguousarray(data.T) / np.where(norms > 0, norms, 1.0)[:, None]
        self.first, self.widths = first_column, np.diff(first_column)
        for term in np.flatnonzero(self.widths > 1).tolist():
            own = self._own(term)
            basis = linalg.orth(own.T, NEGLIGIBLE).T
            own[: len(basis)], own[len(basis) :] = basis, 0.0

    @classmethod
    def of(cls, X: Any, reduction: Reduction | None, models: ModelPosterior) -> "Correlations":
        """From the user's own matrix, with one column a coefficient, or else the regression's."""
        terms = models.space.terms
        if X is None and reduction is not None:
            seen = np.isin(np.arange(len(terms)), models.draws.models.rows.indices)
            seen |= models.pip > (LEAST_PIP if reduction.is_lazy else -1)
            widths = np.diff(reduction.first_column) * seen
            return cls(
                reduction.predictors[:, seen[reduction.term_of_column]], np.r_[0, widths.cumsum()]
            )
        if X is None:
            raise ValueError(
                "Credible sets need the correlations of the predictors, which this fit does not "
                "hold. Pass the predictors as X."
            )
        if isinstance(X, pd.DataFrame) and set(terms.columns) <= set(X.columns):
            X = X[list(terms.columns)]
        values = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
        if values.shape[1:] != (len(terms.columns),) or not np.isfinite(values).all():
            raise ValueError(
                f"X must hold a column of finite numbers for each of {listed(terms.columns)}; "
                f"its shape is {values.shape}."
            )
        values = values[:, np.argsort(terms.term_of_column, kind="stable")]
        return cls(values - values.mean(axis=0), np.r_[0, terms.widths.cumsum()])

    def _own(self, term: int) -> Floats:
        return self.axes[self.first[term] : self.first[term + 1]]

    def between(self, term: int, others: Ints) -> Floats:
        own, starts = self._own(term), self.first[others]
        many = 4 * len(others) > len(self.axes)  # then picking the rows costs more than it saves
        products = (self.axes @ own.T)[starts] if many else self.axes[starts] @ own.T
        found = np.linalg.norm(products, axis=1)
        for place in np.flatnonzero(self.widths[others] > 1):
            found[place] = np.linalg.norm(self._own(others[place]) @ own.T, 2)
        return np.minimum(found, 1.0)

    def least(self, members: list[int]) -> float:
        later = (
            self.between(term, np.array(members[:at])) for at, term in enumerate(members) if at
        )
        return float(min((found.min() for found in later), default=1.0))


class _Search:
    """Grows a set from its likeliest term, by the term that is in most often without the set."""

    def __init__(
        self,
        models: ModelPosterior,
        correlations: Correlations,
        coverage: float,
        min_correlation: float,
        max_terms: int,
    ) -> None:
        self.models, self.exact, self.correlations = models, models.exact, correlations
        self.coverage, self.min_correlation, self.max_terms = coverage, min_correlation, max_terms
        self.holders = models.draws.models.rows.T.tocsr()  # (term, model)
        self.frequency = models.draws.frequency
        # The draws of an exact fit only screen the sets whose probability is worth summing.
        count = models.draws.index.size
        slack = 4 * math.sqrt(coverage * (1 - coverage) / count) + 1 / count
        self.least_share = coverage - (0.0 if self.exact is None else slack)
        self.exact_probability = cache(self._exact_probability)

    def _covered(self, members: list[int] | Ints) -> Bools:
        covered = np.zeros(len(self.frequency), dtype=bool)
        covered[self.holders[members].indices] = True
        return covered

    def _exact_probability(self, members: frozenset[int]) -> float:
        assert self.exact is not None
        space = self.models.space
        rest = space.restrict(exclude=np.isin(np.arange(len(space.terms)), list(members)))
        if rest.is_empty:
            return 1.0
        log_odds = self.exact.log_marginal_within(rest) - self.exact.log_marginal
        return -math.expm1(min(log_odds + rest.log_total - space.log_total, 0.0))

    def probability(self, members: list[int]) -> Estimate:
        if len(members) == 1:
            return Estimate(self.models.pip[members[0]], self.models.pip_mcse[members[0]])
        if self.exact is not None:
            return Estimate(self.exact_probability(frozenset(members)))
        covered = self._covered(members)[self.models.draws.index].astype(float)
        return Estimate(covered.mean(), covered.mean() * share_of(covered).mcse)

    def _suffices(self, members: list[int]) -> bool:
        if len(members) <= 1:
            return bool(self.models.pip[members].sum() >= self.coverage)
        if self.frequency @ self._covered(members) < self.least_share:
            return False
        return self.exact is None or self.exact_probability(frozenset(members)) >= self.coverage

    def _is_promising(self, seed: int, terms: Ints) -> bool:
        if self._suffices([seed]):
            return True
        close = self.correlations.between(seed, terms) >= min(self.min_correlation, DUPLICATE)
        return bool(self.frequency @ self._covered(terms[close]) >= self.least_share)

    def _grown(self, seed: int, candidates: Ints, bar: float) -> list[int]:
        """The members, or none if the seed's correlated neighbours cannot reach the coverage."""
        members = [seed]
        while not self._suffices(members):
            candidates = candidates[candidates != members[-1]]
            candidates = candidates[self.correlations.between(members[-1], candidates) >= bar]
            reach = self.frequency @ self._covered(np.r_[members, candidates])
            if len(members) == self.max_terms or reach < self.least_share or not len(candidates):
                return []
            gains = self.holders[candidates] @ (self.frequency * ~self._covered(members))
            members.append(int(candidates[gains.argmax()]))
        for member in sorted(members, key=self.models.pip.__getitem__):
            if self._suffices(rest := [other for other in members if other != member]):
                members = rest
        return members

    def _with_duplicates(self, members: list[int], candidates: Ints) -> list[int]:
        """Only chance decides between identical columns, so a set takes all of them or none."""
        same = [candidates[self.correlations.between(m, candidates) > DUPLICATE] for m in members]
        found = np.union1d(members, np.concatenate(same))
        return found[np.argsort(-self.models.pip[found], kind="stable")].tolist()

    def sets(self) -> Iterator[list[int]]:
        pip, unused = self.models.pip, self.models.space.free & (self.correlations.widths > 0)
        order = np.flatnonzero(unused)[np.argsort(-pip[unused], kind="stable")]
        # A set of m terms holds one with at least 1 / m of its probability.
        seeds = order[pip[order] >= self.coverage / self.max_terms].tolist()
        seeds = [seed for seed in seeds if self._is_promising(seed, order)]
        # Tight sets come first, or a likely term would take a member from a set of near copies.
        bars = [bar for bar in TIGHT if bar > self.min_correlation]
        for bar, seed in product([*bars, self.min_correlation], seeds):
            candidates = order[unused[order]]
            if unused[seed] and (members := self._grown(seed, candidates, bar)):
                # A duplicate that is a discovery of its own keeps its own set.
                doubtful = candidates[pip[candidates] < self.coverage]
                members = self._with_duplicates(members, doubtful)
                unused[members] = False
                yield members


def credible_sets(
    models: ModelPosterior,
    correlations: Correlations,
    coverage: float,
    min_correlation: float,
    max_terms: int,
) -> pd.DataFrame:
    """Disjoint sets, the most probable first. `Fit.credible_sets` describes the arguments."""
    require_share("coverage", coverage, 0.95)
    if not isinstance(min_correlation, Real) or not 0 <= float(min_correlation) <= 1:
        raise ValueError(f"min_correlation must lie between 0 and 1, not {min_correlation!r}.")
    max_terms = whole_number("max_terms", max_terms, 1)
    search = _Search(models, correlations, coverage, min_correlation, max_terms)
    sets, names = list(search.sets()), models.space.terms.names
    probability, errors = np.reshape([search.probability(members) for members in sets], (-1, 2)).T
    table = pd.DataFrame(
        {
            "terms": pd.Series([tuple(names[term] for term in own) for own in sets], dtype=object),
            "probability": probability,
            "mcse": errors,
            "min_correlation": np.array([correlations.least(members) for members in sets]),
        }
    )
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
