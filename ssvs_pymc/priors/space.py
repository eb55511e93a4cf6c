"""The set of models that a prior allows, with their weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.priors.counting import Exchangeable, TermGroup, grouped, multiply
from ssvs_pymc.priors.heredity import Lineage, Rule, connected


@dataclass(frozen=True, eq=False, repr=False)
class ModelSpace:
    """A model prior, laid out over the terms of a design.

    A model that respects the forced terms and heredity has the log weight
    ``log_odds[its free terms].sum() + log_size[its size]``. Every other model has none.

    Attributes
    ----------
    counted : the terms that count towards a model's size.
    always : the terms that are in every model with a flat prior.
    forced_in, forced_out : the terms that are in every model, or in none, for whatever reason.
    log_odds : (term,), finite.
    log_size : (size,), -inf outside one range of sizes.
    heredity : "strong", "weak", or None, as it is where no term has a parent.
    parents : for each term, the parents that heredity looks at.
    """

    terms: Terms
    counted: Bools
    always: Bools
    forced_in: Bools
    forced_out: Bools
    log_odds: Floats
    log_size: Floats
    heredity: str | None
    parents: tuple[tuple[int, ...], ...]

    def __repr__(self) -> str:
        return (
            f"<ModelSpace of {len(self.terms):,} terms: {self.forced_in.sum():,} forced in, "
            f"{self.forced_out.sum():,} forced out, heredity={self.heredity!r}>"
        )

    @cached_property
    def free(self) -> Bools:
        """The terms that are not forced."""
        return ~(self.forced_in | self.forced_out)

    @cached_property
    def sizes(self) -> Ints:
        """The sizes that `log_size` and the forced terms allow, in order. Heredity may bar some."""
        sizes = self.size(self.forced_in) + np.arange(self.free.sum() + 1)
        return sizes[self.log_size[sizes] > -np.inf]

    @cached_property
    def children(self) -> Ints:
        """The terms that heredity constrains."""
        return np.flatnonzero([bool(own) for own in self.parents] if self.heredity else [])

    def allowed_children(self, gamma: Bools) -> Bools:
        """(..., term) -> (..., child): whether heredity allows each of `children`."""
        return self._rule.allows(gamma)

    def size(self, gamma: Bools) -> Ints:
        """(..., term) -> (...): the number of counted terms in each model."""
        return np.asarray(np.count_nonzero(gamma & self.counted, axis=-1))

    def is_full(self, size: Ints) -> Bools:
        """Whether a limit on the size keeps a model of so many counted terms from growing."""
        return (size == self.sizes[-1]) & (size < self.size(~self.forced_out))

    def log_weight(self, gamma: NDArray) -> Floats:
        """(..., term) -> (...): the log prior before it is normalised, which needs no counting."""
        gamma = np.asarray(gamma, dtype=bool)
        valid = gamma[..., self.forced_in].all(axis=-1) & ~gamma[..., self.forced_out].any(axis=-1)
        if self.heredity:
            valid &= (gamma[..., self.children] <= self.allowed_children(gamma)).all(axis=-1)
        weight = self.log_size[self.size(gamma)]
        if self.log_odds.any():
            weight = weight + np.einsum("...t,t->...", gamma, self.log_odds * self.free)
        return np.where(valid, weight, -np.inf)

    def log_prior(self, gamma: NDArray) -> Floats:
        """(..., term) -> (...): log probabilities within this space, and -inf outside it."""
        return self.log_weight(gamma) - (0.0 if self.is_empty else self.log_total)

    @cached_property
    def is_empty(self) -> bool:
        return bool(self.log_weight(self.forced_in) == -np.inf and self.log_total == -np.inf)

    @cached_property
    def log_total(self) -> float:
        """The log of the summed weight. A restriction's prior mass is a ratio of two of these."""
        if (self.forced_in & self.forced_out).any() or not len(self._log_free_size):
            return -np.inf
        if self._independent:
            return float(self._log_free_size[0] + np.logaddexp(0, self.log_odds[self.free]).sum())
        return float(logsumexp(self._log_by_free_size))

    @cached_property
    def log_total_error(self) -> float:
        """The Monte Carlo error of `log_total`: 0 unless heredity is too tangled to count."""
        if not self._live_parents or self.is_empty:
            return 0.0
        return self._block.error(self._free_size_probability)

    @cached_property
    def log_count(self) -> float:
        """The log of the number of models."""
        return self.uniform().log_total

    @cached_property
    def inclusion(self) -> Floats:
        """(term,) prior inclusion probabilities."""
        self._require_models()
        inclusion = expit(self.log_odds)
        if not self._independent:
            inclusion[self._block.terms] = self._block.inclusion(self._free_size_probability)
        return np.where(self.free, inclusion.clip(0, 1), self.forced_in)

    @cached_property
    def size_distribution(self) -> Floats:
        """(size,) the prior probability of each model size."""
        self._require_models()
        below, probability = int(self.size(self.forced_in)), self._free_size_probability
        return np.pad(probability, (below, len(self.log_size) - below - len(probability)))

    @cached_property
    def log_weight_by_size(self) -> Floats:
        """(size,) the log of the summed weight of each size, up to the largest that is allowed."""
        below = int(self.size(self.forced_in))
        return np.pad(self._log_by_free_size, (below, 0), constant_values=-np.inf)

    @cached_property
    def combines_freely(self) -> bool:
        """Whether every choice of the free terms is allowed."""
        sizes = np.count_nonzero(self._log_free_size > -np.inf)
        return bool(sizes > self.free.sum()) and not self._live_parents

    def restrict(
        self,
        include: Bools | None = None,
        exclude: Bools | None = None,
        at_least: int = 0,
        at_most: int | None = None,
    ) -> "ModelSpace":
        """The models that also obey these masks by term and these sizes, at unchanged weights."""
        forced_in = self.forced_in | (False if include is None else include)
        forced_out = self.forced_out | (False if exclude is None else exclude)
        strong = self.heredity == "strong"
        for child in self.children:
            if (any if strong else all)(forced_out[parent] for parent in self.parents[child]):
                forced_out[child] = True
        for child in self.children[::-1]:
            if forced_in[child]:
                possible = [parent for parent in self.parents[child] if not forced_out[parent]]
                if strong or len(possible) == 1:
                    forced_in[possible] = True
        # Terms that stop being free take their odds with them.
        log_size = self.log_size + self.log_odds[forced_in & self.free].sum()
        log_size[: max(at_least, 0)] = -np.inf
        if at_most is not None:
            log_size[max(at_most + 1, 0) :] = -np.inf
        return replace(self, forced_in=forced_in, forced_out=forced_out, log_size=log_size)

    def uniform(self) -> "ModelSpace":
        """The same models, with a weight of 1 each."""
        log_size = np.where(self.log_size > -np.inf, 0.0, -np.inf)
        return replace(self, log_odds=np.zeros(len(self.terms)), log_size=log_size)

    def draw(self, rng: np.random.Generator, count: int) -> Bools:
        """(count, term) independent draws from the prior."""
        self._require_models()
        if self._independent:
            return rng.random((count, len(self.terms))) < self.inclusion
        probability = self._free_size_probability
        return self._of_free_size(rng, rng.choice(len(probability), count, p=probability))

    def smallest(self, rng: np.random.Generator) -> Bools:
        """(term,) one of the models of least size."""
        if self.log_weight(self.forced_in) > -np.inf:
            return self.forced_in.copy()
        self._require_models()
        uniform = self.uniform()
        return uniform._of_free_size(rng, np.flatnonzero(uniform._log_by_free_size > -np.inf)[:1])[
            0
        ]

    def _require_models(self) -> None:
        if self.is_empty:
            raise ValueError("No model meets these restrictions.")

    @cached_property
    def _rule(self) -> Rule:
        return Rule([self.parents[child] for child in self.children], self.heredity == "strong")

    @cached_property
    def _live_parents(self) -> dict[int, list[int]]:
        """The free parents of each child that the forced terms have not settled."""
        unsettled = ~self.allowed_children(self.forced_in) & ~self.forced_out[self.children]
        return {
            child: [parent for parent in self.parents[child] if self.free[parent]]
            for child in self.children[unsettled].tolist()
        }

    @cached_property
    def _log_free_size(self) -> Floats:
        """`log_size` by the number of free terms included, up to the most that is allowed."""
        return self.log_size[self.size(self.forced_in) : self.sizes.max(initial=-1) + 1]

    @cached_property
    def _independent(self) -> bool:
        return self.combines_freely and bool((self._log_free_size == self._log_free_size[0]).all())

    @cached_property
    def _block(self) -> TermGroup:
        most, parents = len(self._log_free_size) - 1, self._live_parents
        blocks: list[TermGroup] = []
        plain = self.free.copy()
        for tied in connected(parents, len(self.terms)):
            strong = self.heredity == "strong"
            blocks.append(Lineage(tied, parents, strong, self.log_odds, self.forced_in, most))
            plain[tied] = False
        for equal in grouped(np.flatnonzero(plain), self.log_odds[plain]):
            blocks.append(Exchangeable(equal, self.log_odds[equal[0]], most))
        return multiply(blocks, most)

    @cached_property
    def _log_by_free_size(self) -> Floats:
        return self._block.log_ways + self._log_free_size[: len(self._block.log_ways)]

    @cached_property
    def _free_size_probability(self) -> Floats:
        weights = np.exp(self._log_by_free_size - self._log_by_free_size.max())
        return weights / weights.sum()

    def _of_free_size(self, rng: np.random.Generator, sizes: Ints) -> Bools:
        gamma = np.tile(self.forced_in, (len(sizes), 1))
        gamma[:, self._block.terms] = self._block.draw(rng, sizes)
        return gamma
