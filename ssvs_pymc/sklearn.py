"""A scikit-learn regressor. It needs the extra: `pip install ".[sklearn]"`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs  # type: ignore[import-untyped]
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.design import from_arrays
from ssvs_pymc.design.matrix import default_names
from ssvs_pymc.design.table import distinct_names
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.priors.models import ModelPrior
from ssvs_pymc.priors.normal import CoefficientPrior
from ssvs_pymc.regression import Regression

_INPUT = {"accept_sparse": "csc", "dtype": [np.float64, np.float32]}


def _renamed(columns: Any, names: Mapping[Any, str]) -> Any:
    if columns is None or isinstance(columns, slice):
        return columns
    return [names.get(label, label) for label in ([columns] if np.isscalar(columns) else columns)]


class SSVSRegressor(RegressorMixin, SelectorMixin, BaseEstimator):
    """Linear regression averaged over models. As a pipeline step it keeps the selected columns.

    Parameters
    ----------
    prior, model_prior, always, groups, likelihood : as in `Regression.from_arrays`.
    draws, chains : as in `Regression.sample`.
    fdr : `transform` keeps the terms selected at this false discovery rate; None, the median model.
    n_jobs : threads; as in joblib, None is 1, -1 is all, and -2 is all but one.
    random_state : an int, a `RandomState` or None.

    Attributes
    ----------
    coef_, intercept_ : posterior means.
    pip_ : the inclusion probability of each column's term.
    fit_ : the whole `Fit`, for intervals, models and plots.
    """

    def __init__(
        self,
        prior: CoefficientPrior | None = None,
        model_prior: ModelPrior | None = None,
        *,
        always: Any = None,
        groups: Any = None,
        likelihood: str = "gaussian",
        draws: int = 1000,
        chains: int = 4,
        fdr: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.prior, self.model_prior, self.likelihood = prior, model_prior, likelihood
        self.always, self.groups = always, groups
        self.draws, self.chains, self.fdr = draws, chains, fdr
        self.n_jobs, self.random_state = n_jobs, random_state

    def _named(self, X: Any) -> Any:
        if not hasattr(self, "feature_names_in_") or not isinstance(X, np.ndarray):
            return X
        return pd.DataFrame(X, columns=self.feature_names_in_, copy=False)

    def _choices(self, X: Any) -> tuple[Any, Any]:
        """`always` and `groups`. scikit-learn calls a frame's numbered columns x0, x1, ..."""
        always, groups = self.always, self.groups
        if not isinstance(X, pd.DataFrame) or hasattr(self, "feature_names_in_"):
            return always, groups
        names = dict(zip(X.columns, default_names(X.shape[1]), strict=True))
        if isinstance(groups, Mapping):
            groups = {group: _renamed(members, names) for group, members in groups.items()}
        return _renamed(always, names), groups

    def fit(self, X: Any, y: Any) -> "SSVSRegressor":
        given = X
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=3, **_INPUT)
        always, groups = self._choices(given)
        labels = getattr(self, "feature_names_in_", None)
        names = default_names(X.shape[1]) if labels is None else distinct_names(labels)
        likelihood = likelihood_named(self.likelihood)
        design = from_arrays(self._named(X), y, groups=groups, names=labels, likelihood=likelihood)
        regression = Regression.of(design, self.prior, self.model_prior, always, "strong")
        self.fit_ = regression.sample(
            self.draws,
            chains=self.chains,
            cores=effective_n_jobs(self.n_jobs),
            random_seed=check_random_state(self.random_state).randint(2**31),
            progressbar=False,
        )
        terms = design.terms
        # A saved index, or a column that repeats others in its group, is not fitted and stays at 0.
        position = {name: column for column, name in enumerate(names)}
        self._columns = [position[name] for name in terms.columns]
        self.coef_, self.pip_ = np.zeros((2, X.shape[1]))
        self.coef_[self._columns] = self.fit_.stored.coefficients.mean(axis=0)
        self.pip_[self._columns] = self.fit_.models.pip[terms.term_of_column]
        self.intercept_ = float(self.fit_.variables["intercept"].mean())
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT)
        return self.fit_.predict(self._named(X), interval=None)["mean"].to_numpy(copy=True)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        terms, support = self.fit_.space.terms, np.zeros(len(self.coef_), dtype=bool)
        chosen = terms.mask(self.fit_.select(self.fdr)) | self.fit_.space.always
        support[self._columns] = chosen[terms.term_of_column]
        return support

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
