"""The result of a search: the draws, and what an analyst reads off them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.posterior import ModelPosterior
from ssvs_pymc.priors.models import ModelPrior
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.report import as_text
from ssvs_pymc.summary import coefficient_table
from ssvs_pymc.terms import Terms
from ssvs_pymc.trees import checked_gamma, to_tree

if TYPE_CHECKING:
    from ssvs_pymc.gaussian.exact import Exact
    from ssvs_pymc.regression import Regression


class Fit:
    """Posterior draws, from `Regression.sample`, `Regression.exact` or a constructor below.

    Attributes
    ----------
    idata : the draws as an `xarray.DataTree`, which ArviZ reads.
    regression : what was fitted; None for a fit made from draws alone.
    """

    def __init__(
        self,
        idata: xr.DataTree,
        space: ModelSpace,
        regression: "Regression | None" = None,
        exact: "Exact | None" = None,
    ) -> None:
        self.idata, self.space, self.regression, self.exact = idata, space, regression, exact

    @classmethod
    def from_gamma(
        cls, gamma: ArrayLike, model_prior: ModelPrior, names: Sequence[str] | None = None
    ) -> "Fit":
        """Models and families from any sampler's (chain, draw, term) array of 0 and 1.

        `model_prior` must be the prior that the sampler used. Evidences are up to one constant.
        """
        values, names = checked_gamma(gamma, names)
        terms = Terms.one_column_each(names)
        return cls(to_tree({"gamma": values}, terms), model_prior.space(terms))

    @classmethod
    def from_idata(cls, idata: xr.DataTree, model: Any) -> "Fit":
        """The fit of ``idata = pm.sample(model=reg.model)``."""
        regression = getattr(model, "regression", None)
        if regression is None:
            raise ValueError("model must be the model of a Regression.")
        return cls(idata, regression.posterior.space, regression)

    @cached_property
    def models(self) -> ModelPosterior:
        """The posterior over models, which answers the questions below."""
        posterior = self.idata["posterior"]
        statistics = self.idata.get("sample_stats")
        inclusion = None if statistics is None else statistics.get("inclusion_probability")
        return ModelPosterior(
            self.space,
            posterior["gamma"].to_numpy(),
            source=None if self.regression is None else self.regression.posterior,
            inclusion=None if inclusion is None else inclusion.to_numpy(),
            exact=self.exact,
            seed=int(posterior.attrs.get("random_seed", 0)),
        )

    def _by_term(self, values: ArrayLike, name: str) -> pd.Series:
        return pd.Series(
            values, pd.Index(self.space.terms.names, name="term"), name=name, copy=True
        )

    @property
    def pip(self) -> pd.Series:
        """The posterior inclusion probability of each term."""
        return self._by_term(self.models.pip, "pip")

    @property
    def pip_mcse(self) -> pd.Series:
        """The Monte Carlo error of `pip`."""
        return self._by_term(self.models.pip_mcse, "pip_mcse")

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """One row a coefficient, averaged over models.

        Returns
        -------
        DataFrame with the coefficient's `term`; that term's `pip`, `pip_mcse` and log inclusion
        Bayes factor `log_bf`; and the coefficient's `mean`, `sd`, equal-tailed interval `lower` to
        `upper`, `ess` and `r_hat`.
        """
        beta = self.idata["posterior"].get("beta")
        return coefficient_table(self.models, None if beta is None else beta.to_numpy(), ci_prob)

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The most probable models, best first.

        Returns
        -------
        DataFrame with `terms` (without those in `always`); the posterior `probability` and its
        `mcse`; `frequency`, the share of the draws; `log_evidence`; and `renormalized`, the
        probability if the visited models were all that there are.
        """
        return self.models.top_models(count)

    @property
    def visited_mass(self) -> float:
        """The share of the posterior that the visited models hold."""
        return self.models.visited_mass

    @property
    def log_marginal_likelihood(self) -> Estimate:
        """log p(y), averaged over all models, with its Monte Carlo error."""
        return self.models.log_marginal_likelihood

    def compare_families(
        self, families: Any, prior: Any = None, within: str | None = None
    ) -> pd.DataFrame:
        """The evidence for each of some exclusive families of models, visited or not.

        Parameters
        ----------
        families : maps each name to an expression of `has` and `size`, a list of models (each a
            list of terms), or a function of one model's gamma. They need not cover every model.
        prior : over the families: their mass under the model prior (None), "uniform", or weights.
        within : the prior inside each family: the model prior (None) or "uniform".

        Returns
        -------
        DataFrame by family with `prior`, `posterior`, `log_evidence`, its `mcse`, and `kind`:
        "exact", "estimate", "upper bound" or "lower bound".
        """
        return self.models.compare_families(families, prior, within)

    def inclusion_bayes_factors(self, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Each term's `prior`, `pip` and `log_bf`, with the `mcse` of that, however large it is."""
        return self.models.inclusion_bayes_factors(terms)

    def __repr__(self) -> str:
        return as_text(self)
