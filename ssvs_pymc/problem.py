"""A model's whole description: the design with its likelihood, the priors, and the models."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import pandas as pd

from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.design.design import Design
from ssvs_pymc.design.weights import check_counting_weights
from ssvs_pymc.likelihoods.base import GlmLikelihood
from ssvs_pymc.priors.models import ModelPrior, default_model_prior
from ssvs_pymc.priors.normal import CoefficientPrior, GeorgeMcCulloch
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.settled import Layout, Settled
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.samplers.choice import choose_sampler, posterior_of
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.glm.posterior import suited
from ssvs_pymc.samplers.glm.reduction import LinkReduction
from ssvs_pymc.samplers.posterior import Posterior, Sampler


def _require_prior(name: str, value: Any, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a prior such as ssvs.{example}, not {value!r}.")


def _checked(prior: Any) -> CoefficientPrior:
    _require_prior("prior", prior, CoefficientPrior, "GeorgeMcCulloch()")
    return prior


def _reduce(design: Design, always: Bools, never: Bools) -> Reduction:
    if isinstance(design.likelihood, GlmLikelihood):
        return LinkReduction(design.rows, design.terms, always, never, design.likelihood)
    return Reduction(design.scatter, design.terms, always, never)


class Problem:
    """Everything below `Regression` takes one of these.

    Attributes
    ----------
    prior, model_prior, heredity : as the user gave them.
    model_prior_is_default : if so, it changes along with `prior`.
    sampler : the usual kind of chain. Its posterior holds the prior's settled values.
    """

    model_prior_is_default: bool

    @classmethod
    def of(cls, design: Design, *settings: Any) -> Self:
        """With the settings of `_set_up`, whatever the arguments of a subclass's constructor."""
        problem = cls.__new__(cls)
        problem._set_up(design, *settings)
        return problem

    def _set_up(
        self,
        design: Design,
        prior: CoefficientPrior | None,
        model_prior: ModelPrior | None,
        always: str | Iterable[str] | None,
        heredity: str | None,
    ) -> None:
        self.design, self.heredity = design, heredity
        if not design.likelihood.has_sigma:
            check_counting_weights(design.rows, design.likelihood)
        always_in = design.terms.mask(() if always is None else always)
        reduction = _reduce(design, always_in, design.constant)
        reduction.warn_of_doubts()
        prior = _checked(GeorgeMcCulloch() if prior is None else prior)
        self.model_prior_is_default = model_prior is None
        if model_prior is None:
            model_prior = default_model_prior(reduction, prior.learns_slab)
        self._settle(reduction, self._lay_out(model_prior, always_in, reduction.never), prior)

    @classmethod
    def restored(
        cls, design: Design, space: ModelSpace, values: Scales | ZellnerSlab, **given: Any
    ) -> Self:
        """From saved parts. The prior is not settled again, since a default may have changed."""
        problem = cls.__new__(cls)
        vars(problem).update(given, design=design)
        never = ~(space.counted | space.always)
        reduction = _reduce(design, space.always, never)
        learned = problem.model_prior.limits_rate
        problem.prior = Settled(values, Layout.of(reduction), given["prior"], learned)
        problem.sampler = choose_sampler(posterior_of(reduction, space, values))
        return problem

    def _lay_out(self, model_prior: ModelPrior, always: Bools, never: Bools) -> ModelSpace:
        _require_prior("model_prior", model_prior, ModelPrior, "BetaBinomial(1, 1)")
        self.model_prior = model_prior
        return model_prior.space(self.design.terms, always, never, self.heredity)

    def _settle(self, reduction: Reduction, space: ModelSpace, prior: CoefficientPrior) -> None:
        self.prior = prior
        if isinstance(reduction, LinkReduction):
            prior = suited(prior, reduction)
        values = prior.resolve(reduction, space)
        self.sampler = choose_sampler(posterior_of(reduction, space, values))

    def sampler_for(self, collapsed: bool) -> Sampler:
        return self.sampler if collapsed else choose_sampler(self.posterior, collapsed)

    def with_priors(
        self, prior: CoefficientPrior | None = None, model_prior: ModelPrior | None = None
    ) -> Self:
        """The same regression under other priors, without another pass over the rows."""
        # Without a new model prior the space stays: a loaded one need not follow from its fields.
        other, space = copy.copy(self), self.space
        prior = self.prior if prior is None else _checked(prior)
        other.model_prior_is_default = self.model_prior_is_default and model_prior is None
        if other.model_prior_is_default and prior.learns_slab != self.prior.learns_slab:
            model_prior = default_model_prior(self.reduction, prior.learns_slab)
        if model_prior is not None:
            space = other._lay_out(model_prior, space.always, self.reduction.never)
        other._settle(self.reduction, space, prior)
        return other

    @property
    def likelihood(self) -> str:
        """Its name."""
        return self.design.likelihood.name

    @property
    def has_closed_form(self) -> bool:
        """Whether a model's evidence has one."""
        return isinstance(self.posterior, GaussianPosterior)

    @property
    def posterior(self) -> Posterior:
        return self.sampler.posterior

    @property
    def space(self) -> ModelSpace:
        return self.posterior.space

    @property
    def reduction(self) -> Reduction:
        return self.posterior.reduction

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, in the order of `gamma`."""
        return self.design.terms.names

    @property
    def prior_scales(self) -> pd.DataFrame:
        """The sds of spike (`tau`) and `slab` for each coefficient, in its own units."""
        return self.posterior.prior.table(self.reduction)
