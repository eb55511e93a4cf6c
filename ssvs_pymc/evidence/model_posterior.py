"""What draws of gamma say about terms, models and families."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit, logsumexp

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.evidence.bayes_factors import InclusionOdds, OddsTable
from ssvs_pymc.evidence.comparison import Evidences, share_of
from ssvs_pymc.evidence.estimate import Estimate
from ssvs_pymc.evidence.source import Enumeration, EvidenceSource
from ssvs_pymc.priors.model_sets import ModelDraws, Models, batches
from ssvs_pymc.priors.space import ModelSpace


class ModelPosterior:
    """The posterior over models. Everything is computed on first use.

    Parameters
    ----------
    space : the model prior.
    gamma : (chain, draw, term) draws of 0 and 1, or the same in sparse form.
    source : gives evidences and further draws. Without it, all results come from visits.
    estimates : each term's inclusion probability and its error, where the visits can be bettered.
    exact : the result of an enumeration; `gamma` then holds independent draws.
    seed : makes the further sampling reproducible.
    effort : how many times the usual number of moves went into each draw.
    """

    def __init__(
        self,
        space: ModelSpace,
        gamma: NDArray | ModelDraws,
        *,
        source: EvidenceSource | None = None,
        estimates: tuple[Floats, Floats] | None = None,
        exact: Enumeration | None = None,
        seed: Any = None,
        effort: float = 1.0,
    ) -> None:
        self.space, self.exact, self._gamma, self._source = space, exact, gamma, source
        self._estimates, self._effort = estimates, effort
        self._seed = int(np.random.default_rng(seed).integers(2**63))

    @cached_property
    def draws(self) -> ModelDraws:
        """The draws in sparse form. Nothing else reads `gamma`."""
        if isinstance(self._gamma, ModelDraws):
            return self._gamma
        draws = ModelDraws.of(self._gamma)
        if outside := draws.models[draws.models.map(self.space.log_weight) == -np.inf]:
            raise ValueError(
                f"gamma holds the model {outside.first_named(self.space)}, "
                "which the model prior rules out. Give the prior that the sampler used."
            )
        return draws

    @cached_property
    def _evidences(self) -> Evidences:
        return Evidences(self.space, self.draws, self._source, self.exact, self._seed)

    @cached_property
    def pip(self) -> Floats:
        """(term,) posterior inclusion probabilities."""
        if self.exact is not None:
            pip = self.exact.pip
        elif self._estimates is not None:
            pip = self._estimates[0]
        else:
            pip = self._visit_share
        return np.where(self.space.free, pip.clip(0, 1), self.space.forced_in)

    @cached_property
    def _visit_share(self) -> Floats:
        index = self.draws.index
        return np.bincount(index.ravel()) @ self.draws.models.rows / index.size

    @cached_property
    def pip_mcse(self) -> Floats:
        """(term,) Monte Carlo errors of `pip`: 0 only for forced terms and exact results."""
        errors = np.zeros(len(self.pip))
        if self.exact is not None:
            return errors
        if self._estimates is not None:
            errors, count = self._estimates[1], self.draws.index.size
            # A term that hardly moved may yet have a rare stand-in that the chains have not met.
            # And a model that is full gives no odds of a term's entering.
            full = self.space.is_full(self.draws.models.sizes - self.space.always.sum())
            floor = np.maximum(self.pip, self.draws.frequency @ full + 1e-300) / (
                count * self._effort
            )
            floor[(np.minimum(self._visit_share, 1 - self._visit_share) * count) >= 10] = 0
        else:
            index, seen = self.draws.index, np.flatnonzero(self.pip > 0)
            for terms in batches(len(seen), max(index.size, 2048)):
                indicators = self.draws.models.rows[:, seen[terms]].toarray()
                errors[seen[terms]] = monte_carlo.mcse(indicators[index])
            floor = np.full(len(errors), 1 / index.size)
        return np.where(self.space.free, np.hypot(errors, floor), 0)

    @cached_property
    def log_marginal_likelihood(self) -> Estimate:
        """log p(y), averaged over the model prior. Visits alone leave it unknown (NaN)."""
        if self._source is None:
            return Estimate(np.nan, np.nan)
        return self._evidences.total.less(
            Estimate(self.space.log_total, self.space.log_total_error)
        )

    @cached_property
    def visited_mass(self) -> float:
        """The share of the posterior that the visited models hold."""
        if self.exact is not None:
            return 1.0
        recurring = float(self.draws.frequency @ self._recurs)
        if self._source is None:
            return recurring
        bridge = self._evidences.bridge
        summed = min(float(np.exp(logsumexp(bridge.values) - self._evidences.total.value)), 1.0)
        # If only some of the visited models could be weighed, their sum is just a lower limit.
        return summed if bridge.draws is self.draws else max(summed, recurring)

    @cached_property
    def _recurs(self) -> Bools:
        """(model,) found in several stretches of the run. Their share estimates `visited_mass`."""
        stretches = np.array_split(self.draws.index.ravel(), 2 * len(self.draws.index))
        return np.bincount(np.concatenate([np.unique(stretch) for stretch in stretches])) > 1

    def _candidates(self, count: int) -> tuple[Models, Floats, Floats]:
        """Models that include the best, with the logs of their weights and the errors of those."""
        target = self._evidences.target
        if self.exact is not None:
            models = Models.of([self.exact.best(max(count, 1))])
            return models, *target.over(models)
        bridge = self._evidences.bridge
        frequent = self.draws.models[np.argsort(-self.draws.frequency, kind="stable")[: 3 * count]]
        missed = frequent[~np.isin(frequent.keys, bridge.draws.models.keys)]
        values, errors = np.hstack([(bridge.values, bridge.errors), target.over(missed)])
        return Models.joined([bridge.draws.models, missed]), values, errors

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """See `Fit.top_models`."""
        count, draws = whole_number("count", count), self.draws
        if self._source is None:
            best = np.argsort(-draws.frequency, kind="stable")[:count]
            models, log_share = draws.models[best], np.log(draws.frequency[best])
            relative = np.array([share_of(1.0 * (draws.index == one)).mcse for one in best])
            log_evidence = log_share - models.map(self.space.log_prior)
            # The share of a model that did not recur says nothing of its probability.
            visited = np.where(self._recurs[best], self.visited_mass, np.nan)
        else:
            models, values, errors = self._candidates(count)
            total = self._evidences.total
            best = np.argsort(-values, kind="stable")[:count]
            models, log_share = models[best], np.minimum(values[best] - total.value, 0)
            relative = np.hypot(total.mcse, errors[best])
            log_evidence = values[best] - models.map(self.space.log_weight)
            visited = np.full(len(best), self.visited_mass)
        frequency = pd.Series(draws.frequency, draws.models.keys).reindex(models.keys, fill_value=0)
        return pd.DataFrame(
            {
                "terms": self._names(models),
                "probability": np.exp(log_share),
                "mcse": np.exp(log_share) * relative,
                "frequency": frequency.to_numpy(),
                "log_evidence": log_evidence,
                "renormalized": np.exp(log_share) / visited,
            }
        )

    @property
    def best_model(self) -> tuple[str, ...]:
        return self.top_models(1)["terms"].iloc[0]

    def _names(self, models: Models) -> list[tuple[str, ...]]:
        parts = batches(len(models), len(self.space.terms))
        rows = (row for part in parts for row in models[part].dense())
        return [self.space.terms.named(row & ~self.space.always) for row in rows]

    def compare_families(
        self, families: Any, prior: Any = None, within: str | None = None
    ) -> pd.DataFrame:
        """See `Fit.compare_families`."""
        return self.with_the_rest(families, prior, within).iloc[: len(families)]

    def with_the_rest(self, families: Any, prior: Any, within: str | None) -> pd.DataFrame:
        """As `compare_families`, but the models outside a single family get a row too."""
        return self._evidences.compare(families, prior, within)

    @cached_property
    def _odds(self) -> InclusionOdds:
        return InclusionOdds(self._evidences, self.pip, self.pip_mcse)

    @cached_property
    def _prior_log_odds(self) -> Floats:
        return np.where(self._odds.open_terms, logit(self.space.inclusion), np.nan)

    def quick_bayes_factors(self) -> pd.DataFrame:
        """As `inclusion_bayes_factors`, but with bounds where sums would take long."""
        return self._bayes_factors(self._odds.quick)

    def inclusion_bayes_factors(self, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
        """See `Fit.inclusion_bayes_factors`."""
        if terms is None:
            return self._bayes_factors(self._odds.whole)
        names = [terms] if isinstance(terms, str) else terms
        asked = np.array([self.space.terms.index(name) for name in names], dtype=np.int64)
        return self._bayes_factors(self._odds.precise(np.unique(asked))).iloc[asked]

    def _bayes_factors(self, odds: OddsTable) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "prior": self.space.inclusion,
                "pip": self.pip,
                "log_bf": odds.log_odds - self._prior_log_odds,
                "mcse": np.where(self._odds.open_terms, odds.errors, np.nan),
                "kind": np.where(self._odds.open_terms, odds.kinds, "forced"),
            },
            index=pd.Index(self.space.terms.names, name="term"),
        )
