"""The front door: a regression whose terms are to be selected."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from formulaic.utils.context import capture_context

from ssvs_pymc import design as designs
from ssvs_pymc.arrays import Bools
from ssvs_pymc.chain import DEFAULT_TUNE, Draws
from ssvs_pymc.checks import require_above, whole_number
from ssvs_pymc.declaration import declare
from ssvs_pymc.design.outcome import check_counting_weights
from ssvs_pymc.diagnostics import warn_if_unreliable
from ssvs_pymc.fit import Fit
from ssvs_pymc.gaussian import GaussianPosterior, gaussian_posterior
from ssvs_pymc.gaussian.compact import compact_tree
from ssvs_pymc.gaussian.exact import Exact, solve
from ssvs_pymc.gaussian.focus import MOST_MEMBERS
from ssvs_pymc.glm import GlmPosterior, LinkReduction, suited
from ssvs_pymc.likelihoods import likelihood_named
from ssvs_pymc.limits import MOST_STORED_CELLS, require_room_for_draws
from ssvs_pymc.messages import listed
from ssvs_pymc.nuts import sample_nuts
from ssvs_pymc.plots import plot_prior
from ssvs_pymc.priors.models import ModelPrior, default_model_prior
from ssvs_pymc.priors.normal import CoefficientPrior, GeorgeMcCulloch
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction
from ssvs_pymc.report import success
from ssvs_pymc.sampling import sample_chains
from ssvs_pymc.sensitivity import sensitivity
from ssvs_pymc.steps import RegressionBlock
from ssvs_pymc.tipping import tipping_points
from ssvs_pymc.trees import to_tree
from ssvs_pymc.workers import core_count

type Seed = int | np.random.Generator | None


def _seed(random_seed: Seed) -> int:
    """One number that reproduces the run, also where the user gave none."""
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**63))
    return whole_number("random_seed", random_seed, 0)


def _require_prior(name: str, value: Any, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a prior such as ssvs.{example}, not {value!r}.")


def _reduce(design: designs.Design, likelihood: str, always: Bools, never: Bools) -> Reduction:
    if likelihood == "gaussian":
        return Reduction(design.scatter, design.terms, always, never)
    return LinkReduction(design.rows, design.terms, always, never, likelihood_named(likelihood))


def _posterior(
    reduction: Reduction, space: ModelSpace, settled: Any
) -> GaussianPosterior | GlmPosterior:
    if isinstance(reduction, LinkReduction):
        return GlmPosterior(reduction, space, settled)
    return gaussian_posterior(reduction, space, settled)


class Regression:
    """A regression with a spike-and-slab prior on the coefficients of each term.

    Parameters
    ----------
    formula : such as ``"y ~ ."`` or ``"np.log(y) ~ a * b + bs(x, df=4)"``.
    data : a pandas, polars or Dask data frame, or a dict of columns.
    likelihood : "gaussian"; "student_t", which resists outliers; "logistic" or "probit", for two
        outcomes or for successes out of `trials`; "poisson" or "negative_binomial", for counts.
        Of two labels the second is the success; ``I(y == "case") ~ ...`` picks your own.
    prior : on the coefficients; by default `GeorgeMcCulloch()`, which needs no tuning.
    model_prior : on which terms are in. By default `BetaBinomial(1, 1)`, or `BetaBinomial(1, p)`
        where there are about as many columns as rows (or trials), or more.
    always : terms that are in every model, with a flat prior. The model prior does not count them.
    heredity : "strong" (an interaction needs all its parents), "weak" (any one) or None.
    weights, offset, trials : a column name or an array. Weights divide the noise variance or,
        where the likelihood has no sigma, count a row so many times; then they must be whole
        numbers, or average about 1.
    missing : "raise", or "drop" to leave out rows with a missing or infinite value.

    Examples
    --------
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
        given["response_kind"] = likelihood_named(likelihood).response_kind
        design = designs.from_formula(formula, data, **given, context=capture_context(1))
        self._set_up(design, likelihood, prior, model_prior, always, heredity)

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
        given["response_kind"] = likelihood_named(likelihood).response_kind
        design = designs.from_arrays(X, y, groups=groups, **given)
        return cls._of_design(design, likelihood, prior, model_prior, always, heredity)

    @classmethod
    def _of_design(cls, design: designs.Design, *settings: Any) -> "Regression":
        regression = cls.__new__(cls)
        regression._set_up(design, *settings)
        return regression

    def _set_up(
        self,
        design: designs.Design,
        likelihood: str,
        prior: CoefficientPrior | None,
        model_prior: ModelPrior | None,
        always: str | Iterable[str] | None,
        heredity: str | None,
    ) -> None:
        self.design, self.likelihood, self.heredity = design, likelihood, heredity
        if not likelihood_named(likelihood).weights_are_precisions:
            check_counting_weights(design.rows)
        always_in = self.design.terms.mask(() if always is None else always)
        reduction = _reduce(design, likelihood, always_in, design.constant)
        reduction.warn_of_doubts()
        if model_prior is None:
            selectable = int((~(always_in | reduction.never)).sum())
            model_prior = default_model_prior(selectable, reduction.is_wide)
        space = self._lay_out(model_prior, always_in, reduction.never)
        self._settle(reduction, space, GeorgeMcCulloch() if prior is None else prior)

    def _lay_out(self, model_prior: ModelPrior, always: Bools, never: Bools) -> ModelSpace:
        _require_prior("model_prior", model_prior, ModelPrior, "BetaBinomial(1, 1)")
        self.model_prior = model_prior
        return model_prior.space(self.design.terms, always, never, self.heredity)

    def _settle(self, reduction: Reduction, space: ModelSpace, prior: CoefficientPrior) -> None:
        _require_prior("prior", prior, CoefficientPrior, "GeorgeMcCulloch()")
        self.prior = prior
        if isinstance(reduction, LinkReduction):
            prior = suited(prior, reduction)
        self.posterior = _posterior(reduction, space, prior.resolve(reduction, space))

    def with_priors(
        self, prior: CoefficientPrior | None = None, model_prior: ModelPrior | None = None
    ) -> "Regression":
        """The same regression under other priors, without another pass over the rows."""
        other, reduction, space = copy.copy(self), self.posterior.reduction, self.posterior.space
        # Otherwise the space stays: a loaded fit's need not follow from its model prior's fields.
        if model_prior is not None:
            space = other._lay_out(model_prior, space.always, reduction.never)
        other._settle(reduction, space, prior or self.prior)
        return other

    @classmethod
    def _restore(
        cls, design: designs.Design, space: ModelSpace, settled: Scales | ZellnerSlab, **given: Any
    ) -> "Regression":
        """From saved parts. The prior is not settled again, since a default may have changed."""
        regression = cls.__new__(cls)
        vars(regression).update(given, design=design)
        never = ~(space.counted | space.always)
        reduction = _reduce(design, regression.likelihood, space.always, never)
        regression.posterior = _posterior(reduction, space, settled)
        return regression

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, in the order of `gamma`."""
        return self.design.terms.names

    @property
    def prior_scales(self) -> pd.DataFrame:
        """The sds of spike (`tau`) and `slab` for each coefficient, in its own units."""
        return self.posterior.prior.table(self.posterior.reduction)

    @cached_property
    def model(self) -> pm.Model:
        """The PyMC model. `pm.sample(model=reg.model)` samples it with `BinaryGibbs`."""
        posterior = self.posterior
        parts = posterior.space, posterior.prior, posterior.reduction
        model = declare(self.design, self.likelihood, *parts)
        RegressionBlock.attach(model, posterior)
        model.regression = self
        return model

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
        draws, tune = whole_number("draws", draws, 1), whole_number("tune", tune, 0)
        chains, seed = whole_number("chains", chains, 1), _seed(random_seed)
        if target_mcse is not None:
            require_above("target_mcse", target_mcse)
        streams = np.random.default_rng(seed).spawn(chains)
        posterior, count = self.posterior, chains * draws
        cells = count * len(self.design.terms.columns)
        compact = (
            isinstance(posterior, GaussianPosterior)
            and cells > MOST_STORED_CELLS
            and posterior.can_be_compact
        )
        require_room_for_draws(count * MOST_MEMBERS if compact else cells)
        options: dict[str, Any] = {"collapsed": collapsed} | ({"compact": True} if compact else {})
        starts = [partial(posterior.chain, rng, **options) for rng in streams]
        sampled, effort = sample_chains(
            starts, draws, tune, core_count(cores), progressbar, target_mcse, executor
        )
        method = "collapsed" if collapsed else "uncollapsed"
        fit = self._fit(
            sampled, {"method": method, "random_seed": str(seed), "tune": tune, "effort": effort}
        )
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
        if not isinstance(self.posterior, GaussianPosterior):
            raise ValueError(
                f"exact() needs likelihood='gaussian': under {self.likelihood!r} no model's "
                "evidence has a closed form. Use sample(), with target_mcse for the precision."
            )
        shape = whole_number("chains", chains, 1), whole_number("draws", draws, 1)
        seed = _seed(random_seed)
        rng = np.random.default_rng(seed)
        exact, drawn = solve(
            self.posterior, shape[0] * shape[1], core_count(cores), progressbar, rng
        )
        del drawn["inclusion_probability"]
        chained = {
            name: values.reshape(*shape, *values.shape[1:]) for name, values in drawn.items()
        }
        return self._fit(chained, {"method": "exact", "random_seed": str(seed)}, exact)

    def _fit(self, draws: Draws, settings: dict[str, Any], exact: Exact | None = None) -> Fit:
        y = self.design.y
        if "members" in draws and isinstance(self.posterior, GaussianPosterior):
            idata = compact_tree(self.posterior, draws, y, int(settings["random_seed"]))
        else:
            idata = to_tree(draws, self.design.terms, y)
        idata["posterior"].attrs.update(settings)
        return Fit(idata, self.posterior.space, self, exact)

    def log_evidence(self, terms: str | Iterable[str]) -> float:
        """log p(y | model) for the model of these terms and those in `always`.

        ``[]`` is the model with every indicator 0; its spikes remain. A flat prior counts as a
        density of 1, and ``nu=0`` as 1 / sigma**2, so only differences are meaningful. Under
        other likelihoods than the Gaussian it is simulated, usually to within 0.01.
        """
        gamma = self.design.terms.mask(terms)
        if kept_out := self.design.terms.named(gamma & self.posterior.reduction.never):
            raise ValueError(f"No model holds {listed(kept_out)}: it adds nothing in these rows.")
        return float(self.posterior.log_evidence((gamma | self.posterior.space.always)[None])[0])

    sample_nuts = sample_nuts
    sensitivity = sensitivity
    tipping_points = tipping_points
    plot_prior = plot_prior

    def __repr__(self) -> str:
        design, space = self.design, self.posterior.space
        rows = f"{design.count:,} rows"
        if design.frequencies is not None:
            rows += f" that stand for {design.observations:,} observations"
        event = success(self)
        lines = [
            f"Regression {design.formula or f'{design.response} ~ X'}",
            f"  data:        {rows}, {len(design.terms):,} terms, "
            f"{len(design.terms.columns):,} coefficients",
            f"  likelihood:  {self.likelihood}" + (f", with the success {event}" if event else ""),
            f"  prior:       {self.prior!r}",
            f"  model prior: {self.model_prior!r}"
            + (f", {space.heredity} heredity" if space.heredity else ""),
        ]
        if space.always.any():
            lines.append(f"  always:      {listed(design.terms.named(space.always))}")
        described = self.posterior.prior.describe(self.posterior.reduction).split("\n")
        noisy = "sigma" in likelihood_named(self.likelihood).parameters
        return "\n".join(
            lines + [line for line in described if noisy or "noise prior:" not in line]
        )
