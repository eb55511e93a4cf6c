"""The exact posterior over models, for every Gaussian prior."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints, end_to_end
from ssvs_pymc.common.limits import require_room_for_draws
from ssvs_pymc.common.workers import Progress, threads
from ssvs_pymc.priors.model_sets import every_model
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.choice import choose_sampler
from ssvs_pymc.samplers.costs import NODES_A_MODEL
from ssvs_pymc.samplers.driver import Plan
from ssvs_pymc.samplers.exact import scores
from ssvs_pymc.samplers.exact.enumeration import Enumerator, Sums
from ssvs_pymc.samplers.gaussian.base import MODELS_A_CALL, GaussianPosterior
from ssvs_pymc.samplers.gaussian.chain import GaussianChain
from ssvs_pymc.samplers.gaussian.normal import CorrelatedPosterior, NormalPosterior
from ssvs_pymc.samplers.gaussian.zellner import ZellnerPosterior
from ssvs_pymc.samplers.posterior import NO_MODEL, NoModelError

MOST_WORK = 600e9  # counted nanoseconds: 2**38 models of a g-prior
MOST_COLUMNS = 2000
KEPT_MODELS = 256

type Report = Callable[[float], object]


class _Summation:
    """Sums over one space: a pass at each node of the quadrature, or just one if there is none."""

    def __init__(self, posterior: GaussianPosterior, space: ModelSpace) -> None:
        self.posterior, self.space = posterior, space
        self.enumerator = Enumerator(space, posterior.reduction, posterior.overlapping)
        self.passes: dict[float, Sums] = {}

    @property
    def log_work(self) -> float:
        nodes = NODES_A_MODEL if isinstance(self.posterior, NormalPosterior) else 1
        return self.enumerator.log_work + math.log(nodes)

    def _problem(self, log_variance: float) -> tuple[Floats, scores.Scores]:
        posterior, columns = self.posterior, self.enumerator.columns
        if isinstance(posterior, NormalPosterior):
            return scores.at_variance(posterior, self.space, columns, log_variance)
        assert isinstance(posterior, ZellnerPosterior)
        return scores.zellner(posterior, self.space, columns)

    def take(self, keep: int, pool: Executor, report: Report) -> Sums:
        share = math.exp(self.enumerator.log_work - self.log_work)

        def log_total(log_variance: float) -> float:
            problem = self._problem(log_variance)
            sums = self.enumerator.sums(*problem, keep, pool, lambda done: report(done * share))
            self.passes[log_variance] = sums
            return sums.log_total

        def log_density(_: Ints, log_variances: Floats) -> Floats:
            return np.array([log_total(at) for at in log_variances.tolist()])

        if not isinstance(self.posterior, NormalPosterior):
            log_total(0.0)
            return self.passes[0.0]
        log_integral = self.posterior.integrate(log_density, 1).log_integrals(1)[0]
        passes, weights = list(self.passes.values()), self._node_weights
        # A model that is among the best overall is among the best at some node.
        best, which = np.unique(
            np.concatenate([own.best for own in passes]), axis=0, return_inverse=True
        )
        log_best = np.full(len(best), -np.inf)
        np.logaddexp.at(log_best, which, np.concatenate([own.log_best for own in passes]))
        order = np.argsort(-log_best, kind="stable")[: 2 * keep]
        return Sums(
            float(log_integral),
            weights @ np.array([own.inclusion for own in passes]),
            weights @ np.array([own.sizes for own in passes]),
            np.zeros(0),
            best[order],
            log_best[order],
        )

    @property
    def _node_weights(self) -> Floats:
        return softmax([own.log_total for own in self.passes.values()])

    def draw(self, count: int, pool: Executor, rng: np.random.Generator) -> tuple[NDArray, Floats]:
        """Models, each with the node that it was drawn at."""
        counts = rng.multinomial(count, self._node_weights)
        models = [
            self.enumerator.draw(*self._problem(at), sums, own, pool, rng)
            for (at, sums), own in zip(self.passes.items(), counts, strict=True)
            if own
        ]
        return np.concatenate(models), np.repeat(list(self.passes), counts)


class _ListedSummation(_Summation):
    """Under a general R no work is shared between models, so each is weighed on its own."""

    posterior: CorrelatedPosterior

    @property
    def log_work(self) -> float:
        return self.space.log_count + math.log(self.posterior.evidence_cost(0))

    def take(self, keep: int, pool: Executor, report: Report) -> Sums:
        space = self.space
        self.models = models = every_model(space).dense()
        parts, weights = np.array_split(models, 1 + 8 * len(models) // MODELS_A_CALL), []
        for log_evidence in pool.map(self.posterior.log_evidence, parts):
            weights.append(log_evidence - self.posterior.reduction.log_constant)
            report(1 / len(parts))
        log_weight = np.concatenate(weights) + space.log_weight(models)
        self.chances, best = softmax(log_weight), np.argsort(-log_weight, kind="stable")[:keep]
        inclusion = np.einsum("m,mt->t", self.chances, models)
        sizes = np.bincount(space.size(models), self.chances, len(space.log_size))
        log_total = float(logsumexp(log_weight))
        return Sums(log_total, inclusion, sizes, np.zeros(0), models[best], log_weight[best])

    def draw(self, count: int, pool: Executor, rng: np.random.Generator) -> tuple[NDArray, Floats]:
        chosen, which = np.unique(
            rng.choice(len(self.models), count, p=self.chances), return_inverse=True
        )
        nodes = self.posterior.nodes(self.models[chosen])
        own = [np.flatnonzero(nodes.owner == model) for model in which]
        picks = [rng.choice(at, p=softmax(nodes.log_mass[at])) for at in own]
        return self.models[chosen][which], nodes.log_variance[picks]


def _summation(posterior: GaussianPosterior, space: ModelSpace) -> _Summation:
    kind = _ListedSummation if isinstance(posterior, CorrelatedPosterior) else _Summation
    return kind(posterior, space)


def _duration(log_nanoseconds: float) -> str:
    log_seconds = log_nanoseconds - math.log(1e9)
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        digits = (log_seconds - math.log(length)) / math.log(10)
        if digits > 0.3:
            return f"{10**digits:,.0f} {unit}" if digits < 6 else f"10^{digits:.0f} {unit}"
    return f"{math.exp(log_seconds):.0f} seconds"


@dataclass(eq=False)
class Exact:
    """The exact answers of a `Result`; `evidence.source.Enumeration` says what they are."""

    posterior: GaussianPosterior
    cores: int
    pip: Floats
    sizes: Floats
    log_marginal: float
    top: Bools

    def _take(self, space: ModelSpace, keep: int) -> Sums:
        with threads(self.cores) as pool:
            return _summation(self.posterior, space).take(keep, pool, lambda _: None)

    def best(self, count: int) -> Bools:
        """At least the `count` most probable models, in no exact order."""
        if count > KEPT_MODELS and len(self.top) >= KEPT_MODELS:
            log_count = min(self.posterior.space.log_count, math.log(count))
            return self._take(self.posterior.space, round(math.exp(log_count))).best
        return self.top

    def log_marginal_within(self, space: ModelSpace) -> float:
        return _log_marginal(self.posterior, space, self._take(space, 0))


def _log_marginal(posterior: GaussianPosterior, space: ModelSpace, sums: Sums) -> float:
    return sums.log_total + posterior.reduction.log_constant - space.log_total


def solve(posterior: GaussianPosterior, plan: Plan) -> tuple[Exact, Draws]:
    """Visit every model, and make independent draws."""
    space, columns = posterior.space, len(posterior.reduction.columns)
    draws, cores, rng = plan.chains * plan.draws, plan.cores, np.random.default_rng(plan.seed)
    summation = _summation(posterior, space)
    if summation.log_work > math.log(MOST_WORK):
        raise ValueError(
            f"exact() would visit about 2^{space.log_count / math.log(2):.0f} models, which would "
            f"take about {_duration(summation.log_work - math.log(cores))} on {cores} cores. Its "
            f"limit is {MOST_WORK / 60e9:.0f} minutes of one core. Use sample(), or set max_size."
        )
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"exact() takes {MOST_COLUMNS:,} columns at most, not {columns:,}. Use sample()."
        )
    require_room_for_draws(draws * len(space.terms.columns))
    chain = choose_sampler(posterior, may_focus=False).chain(rng, start=space.smallest(rng))
    assert isinstance(chain, GaussianChain)
    with threads(cores) as pool, Progress("Enumerating", 1.0, plan.progressbar) as progress:
        sums = summation.take(
            KEPT_MODELS, pool, lambda done: progress.update(min(done, 0.99 - progress.n))
        )
        if sums.log_total == -math.inf:
            raise NoModelError(NO_MODEL)
        gamma, log_variance = summation.draw(draws, pool, rng)
        order = rng.permutation(draws)
        batches = np.array_split(order, 1 + int(draws * chain.cycle_cost / 5e6))
        parts = [chain.given(gamma[batch], log_variance[batch]) for batch in batches]
        progress.update(1 - progress.n)
    log_marginal = _log_marginal(posterior, space, sums)
    return Exact(posterior, cores, sums.inclusion, sums.sizes, log_marginal, sums.best), end_to_end(
        parts
    )
