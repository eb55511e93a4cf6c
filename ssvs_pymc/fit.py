"""The result of a search: the draws, and what an analyst reads off them."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ssvs_pymc import plots
from ssvs_pymc.base_fit import BaseFit
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.evidence.credible_sets import Correlations, credible_sets
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.jointness import jointness
from ssvs_pymc.evidence.selection import selected, size_table
from ssvs_pymc.in_pymc.own_models.reading import regression_of
from ssvs_pymc.priors.models import ModelPrior
from ssvs_pymc.results import diagnostics
from ssvs_pymc.results.foreign_draws import aligned_tree, checked_gamma, read_block
from ssvs_pymc.results.report import as_html, as_text
from ssvs_pymc.results.trees import to_tree


class Fit(BaseFit):
    """Posterior draws, from `Regression.sample`, `Regression.exact` or a constructor below.

    Attributes
    ----------
    idata : the draws as an `xarray.DataTree`, which ArviZ reads.
    regression : what was fitted; None for a fit made from draws alone.
    """

    @classmethod
    def from_gamma(
        cls, gamma: ArrayLike, model_prior: ModelPrior, names: Sequence[str] | None = None
    ) -> "Fit":
        """Models and families from any sampler's (chain, draw, term) array of 0 and 1.

        `model_prior` must be the prior that the sampler used. Evidences are up to one constant.
        """
        if not isinstance(model_prior, ModelPrior):
            raise TypeError(
                f"model_prior must be the prior that the sampler used, such as "
                f"ssvs.Bernoulli(0.5), not {model_prior!r}."
            )
        values, names = checked_gamma(gamma, names)
        terms = Terms.one_column_each(names)
        return cls(to_tree({"gamma": values}, terms), model_prior.space(terms))

    @classmethod
    def from_idata(cls, idata: xr.DataTree, model: Any, name: str | None = None) -> "Fit":
        """The fit of ``idata = pm.sample(model=model)``, for `Regression.model` or `spike_slab`.

        `name` picks one of several blocks. In a model of your own, or one that you have added to,
        models and families are judged by their visits, and `idata` keeps only gamma and beta.
        Draws are read by their labels, so `idata` may be transposed, reordered, thinned or sliced.
        """
        if (regression := regression_of(model, name)) is None:
            return cls(*read_block(idata, model, name))
        idata = aligned_tree(idata, model, "gamma", "beta", "inclusion_probability")
        return cls(idata, regression.space, regression)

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
            A single family is set against all other models.
        prior : over the families: their mass under the model prior (None), "uniform", or weights.
        within : the prior inside each family: the model prior (None) or "uniform".

        Returns
        -------
        DataFrame by family with `prior`, `posterior`, `log_evidence`, its `mcse`, and `kind`:
        "exact", "estimate", "upper bound" or "unreliable".
        """
        return self.models.compare_families(families, prior, within)

    def inclusion_bayes_factors(self, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Each term's `prior`, `pip` and `log_bf`, with the `mcse` of that, however large it is."""
        return self.models.inclusion_bayes_factors(terms)

    def select(self, fdr: float | None = None) -> list[str]:
        """The terms to report, in the order of the design and without those in `always`.

        By default the median model: the terms with an inclusion probability above 0.5. With `fdr`,
        the longest list of likeliest terms whose expected share of false discoveries is within it.
        """
        return list(self.space.terms.named(selected(self.models, fdr) & ~self.space.always))

    @property
    def median_model(self) -> tuple[str, ...]:
        """The terms that are more likely in than out, without those in `always`."""
        return tuple(self.select())

    @property
    def best_model(self) -> tuple[str, ...]:
        """The terms of the most probable model found, without those in `always`."""
        return self.models.best_model

    def model_size(self) -> pd.DataFrame:
        """By the number of terms besides `always`: its `prior`, its `posterior` and the `mcse`."""
        return size_table(self.models)

    def jointness(self, terms: Iterable[str] | None = None) -> pd.DataFrame:
        """How pairs of `terms` enter together; by default, of the 30 most uncertain terms.

        Returns
        -------
        DataFrame by pair, strongest first, with the probability of `both` and of `either`; the
        `correlation` of their indicators and its `mcse`; and the `relation`: "substitutes",
        "complements", "nested" (tied by heredity), or "" if it is weak or unclear.
        """
        return jointness(self.models, terms)

    def credible_sets(
        self,
        coverage: float = 0.95,
        *,
        min_correlation: float = 0.5,
        max_terms: int = 200,
        X: Any = None,
    ) -> pd.DataFrame:
        """Disjoint sets of correlated terms, each likely to hold at least one term of the model.

        Parameters
        ----------
        coverage : the least probability that a set holds a term that is in.
        min_correlation : the least absolute correlation between any two members.
        max_terms : the search gives up on a set that grows past this.
        X : the predictors, for a fit that has no regression.

        Returns
        -------
        DataFrame with `terms`, likeliest first; their `probability` and its `mcse`; and
        `min_correlation`.
        """
        reduction = None if self.problem is None else self.problem.reduction
        correlations = Correlations.of(X, reduction, self.models)
        return credible_sets(self.models, correlations, coverage, min_correlation, max_terms)

    def diagnose(self) -> pd.DataFrame:
        """How well each indicator, the model size and the log posterior have mixed.

        Returns
        -------
        DataFrame with the `mean` and its `mcse`; `chain_spread`, the range of the chains' means;
        `switches` between draws; `ess`, which is NaN for a constant; `r_hat`; and the `problem`
        found, or "".
        """
        return diagnostics.diagnose(self)

    plot_coefficients = plots.plot_coefficients
    plot_families = plots.plot_families
    plot_inclusion = plots.plot_inclusion
    plot_jointness = plots.plot_jointness
    plot_model_size = plots.plot_model_size
    plot_models = plots.plot_models
    plot_prior = plots.plot_prior
    plot_running_inclusion = plots.plot_running_inclusion
    plot_sensitivity = plots.plot_sensitivity

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
