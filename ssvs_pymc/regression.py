"""The front door: a regression whose terms are to be selected."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import pymc as pm
from formulaic.utils.context import capture_context

from ssvs_pymc import design as designs
from ssvs_pymc.common.messages import listed
from ssvs_pymc.fit import Fit
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.nuts import sample_nuts
from ssvs_pymc.plots import plot_prior
from ssvs_pymc.priors.models import ModelPrior
from ssvs_pymc.priors.normal import CoefficientPrior
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.diagnostics import warn_if_unreliable
from ssvs_pymc.results.fitting import enumerated, sampled
from ssvs_pymc.results.report import problem_as_text
from ssvs_pymc.samplers.chain import DEFAULT_TUNE
from ssvs_pymc.samplers.driver import Plan, Seed
from ssvs_pymc.sensitivity import sensitivity
from ssvs_pymc.tipping import tipping_points


class Regression(Problem):
    """A regression with a spike-and-slab prior on the coefficients of each term.

    Parameters
    ----------
    formula : such as ``"y ~ ."`` or ``"np.log(y) ~ a * b + bs(x, df=4)"``.
    data : a pandas, polars or Dask data frame, or a dict of columns.
    likelihood : "gaussian"; "student_t", which resists outliers; "logistic" or "probit", for two
        outcomes or for successes out of `trials`; "poisson" or "negative_binomial", for counts;
        "gamma", for positive amounts. Of two labels the second is the success;
        ``I(y == "case") ~ ...`` picks your own.
    prior : on the coefficients; by default `GeorgeMcCulloch()`, which learns from the data.
    model_prior : on which terms are in. By default a `BetaBinomial` whose rate is at most a half.
        Beside a g-prior or a slab of your own it is `BetaBinomial(1, 1)`, or `BetaBinomial(1, p)`
        where there are about as many columns as rows (or trials), or more.
    always : terms that are in every model, with a flat prior. The model prior does not count them.
    heredity : "strong" (an interaction needs all its parents), "weak" (any one) or None.
    weights, offset, trials : a column name or an array. Weights divide the noise variance or,
        where the likelihood has no sigma, count a row so many times; then they must be whole
        numbers, or average about 1.
    missing : "raise", or "drop" to leave out rows with a missing or infinite value.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame(rng.normal(size=(100, 3)), columns=["a", "b", "c"])
    >>> data["y"] = 2 * data["b"] + rng.normal(size=100)
    >>> Regression("y ~ .", data).sample(random_seed=1, progressbar=False).select()
    ['b']
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        likelihood: str = "gaussian",
        prior: CoefficientPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: str | Iterable[str] | None = None,
        heredity: str | None = "strong",
        weights: Any = None,
        offset: Any = None,
        trials: Any = None,
        missing: str = "raise",
    ) -> None:
        if isinstance(data, str):
            raise TypeError(
                "Regression takes the formula first, and then a table, not text or a path."
            )
        given = {"weights": weights, "offset": offset, "trials": trials, "missing": missing}
        given["likelihood"] = likelihood_named(likelihood)
        design = designs.from_formula(formula, data, **given, context=capture_context(1))
        self._set_up(design, prior, model_prior, always, heredity)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        groups: Mapping[Any, Any] | None = None,
        likelihood: str = "gaussian",
        prior: CoefficientPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: str | Iterable[str] | None = None,
        heredity: str | None = "strong",
        weights: Any = None,
        offset: Any = None,
        trials: Any = None,
        missing: str = "raise",
    ) -> "Regression":
        """A regression of `y` on the columns of `X`, which holds no intercept.

        Terms take the names of X's columns, or else x0, x1, ... `groups` maps a term's name to the
        columns that enter and leave together. The other arguments are those of `Regression`.
        """
        given = {"weights": weights, "offset": offset, "trials": trials, "missing": missing}
        given["likelihood"] = likelihood_named(likelihood)
        design = designs.from_arrays(X, y, groups=groups, **given)
        return cls.of(design, prior, model_prior, always, heredity)

    @cached_property
    def model(self) -> pm.Model:
        """The PyMC model. `pm.sample(model=reg.model)` samples it with `BinaryGibbs`."""
        return RegressionBlock.declared(self).model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def sample(
        self,
        draws: int = 1000,
        *,
        tune: int = DEFAULT_TUNE,
        chains: int = 4,
        cores: int | None = None,
        random_seed: Seed = None,
        progressbar: bool = True,
        collapsed: bool = True,
        target_mcse: float | None = None,
        executor: Any = None,
    ) -> Fit:
        """Run the stochastic search, with whole chains in compiled code.

        Ctrl-C stops it and returns the draws so far.

        Parameters
        ----------
        draws : stored draws a chain. Each follows many moves; tuning decides how many.
        tune : draws to discard, after a short search that settles the mix of moves.
        chains, cores : chains start at dispersed models, and share `cores` threads (default: one
            for each core that this process may use).
        random_seed : one seed gives the same draws on any number of cores.
        collapsed : False runs the scheme of George and McCulloch (1993), which draws gamma given
            the coefficients. It is for teaching and comparison: it sticks when the spike is narrow.
        target_mcse : go on until every inclusion probability has a Monte Carlo error this small,
            for up to about a minute a chain. The number of stored draws stays as it is.
        executor : a `dask.distributed.Client` or `concurrent.futures` executor to run the chains
            on, in place of `cores`. The draws are the same.
        """
        plan = Plan(draws, chains, cores, random_seed, progressbar, tune, target_mcse, executor)
        fit = sampled(Fit, self, plan, collapsed)
        warn_if_unreliable(fit)
        return fit

    def exact(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        cores: int | None = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Fit:
        """Visit every model, for exact probabilities and evidences.

        The fit also holds ``chains * draws`` independent posterior draws. A job of more than about
        ten minutes of one core (2**38 models under a g-prior, 2**34 under a normal slab) is refused
        at once.
        """
        return enumerated(Fit, self, Plan(draws, chains, cores, random_seed, progressbar))

    def log_evidence(self, terms: str | Iterable[str]) -> float:
        """log p(y | model) for the model of these terms and those in `always`.

        ``[]`` is the model with every indicator 0; its spikes remain. A flat prior counts as a
        density of 1, and ``nu=0`` as 1 / sigma**2, so only differences are meaningful. Under
        other likelihoods than the Gaussian it is simulated, usually to within 0.01.
        """
        gamma = self.design.terms.mask(terms)
        if kept_out := self.design.terms.named(gamma & self.reduction.never):
            raise ValueError(f"No model holds {listed(kept_out)}: it adds nothing in these rows.")
        return float(self.posterior.log_evidence((gamma | self.space.always)[None])[0])

    sample_nuts = sample_nuts
    sensitivity = sensitivity
    tipping_points = tipping_points
    plot_prior = plot_prior

    def __repr__(self) -> str:
        return problem_as_text(self)
