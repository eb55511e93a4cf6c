"""A normalised distribution over models, fitted to pilot draws."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.priors.model_sets import Models
from ssvs_pymc.priors.space import ModelSpace

MOST_LINKED = 64
DRAWS_A_LINK = 10
LEAST_SHARE = 0.05  # of its marginal probability, that either value of a linked term keeps


class Proposal:
    """The terms that vary most are drawn in turn, each from its regression on those before it.

    That captures substitutes and complements. The rest are independent, except that a child waits
    for the parents that heredity asks for.
    """

    def __init__(self, space: ModelSpace, pilot: Models, visits: Ints) -> None:
        self._space = space
        included, count = visits @ pilot.rows, visits.sum()
        chances = np.full(len(included), count)
        if space.heredity:
            allowed = pilot.map(space.allowed_children)
            chances[space.children] = np.einsum("m,mc->c", visits, allowed)
        # Terms never seen share the probability of those seen once (Good-Turing).
        unseen = int((space.free & (included == 0)).sum())
        extra = min(0.5, (np.count_nonzero(included == 1) + 1) / max(unseen, 1))
        fitted = (included + extra) / (chances + 2 * extra)
        self._probability = np.where(space.free, fitted, space.forced_in)

        rarer = np.minimum(included, count - included)
        rarer[space.children] = 0
        linked = np.argsort(-rarer, kind="stable")[: min(MOST_LINKED, count // DRAWS_A_LINK)]
        self._linked = linked[rarer[linked] >= DRAWS_A_LINK]
        self._mean = fitted[self._linked]
        centred = pilot.rows[:, self._linked].toarray() - self._mean
        covariance = (centred.T * visits) @ centred / count
        covariance += np.diag(np.diag(covariance)) * 2 * len(self._linked) / count
        lower = cholesky(covariance, lower=True)
        identity = np.eye(len(lower))
        self._slopes = identity - solve_triangular(lower / np.diag(lower), identity, lower=True)

        alone = space.free.copy()
        alone[self._linked] = False
        self._log_out = np.where(alone, np.log1p(-fitted), 0)
        self._log_odds = np.where(alone, np.log(fitted), 0) - self._log_out

    def _chance(self, centred: Floats, which: int | slice) -> Floats:
        """The probability of linked terms, given the earlier ones less their means."""
        mean = self._mean[which]
        linear = mean + centred @ self._slopes[which].T
        return linear.clip(LEAST_SHARE * mean, 1 - LEAST_SHARE * (1 - mean))

    def draw(self, rng: np.random.Generator, count: int) -> Models:
        space = self._space

        def dense(rows: int) -> Bools:
            gamma = rng.random((rows, len(space.terms))) < self._probability
            centred = np.zeros((rows, len(self._linked)), order="F")
            for place, mean in enumerate(self._mean):
                centred[:, place] = (rng.random(rows) < self._chance(centred, place)) - mean
            gamma[:, self._linked] = centred > 0
            while (orphans := gamma[:, space.children] > space.allowed_children(gamma)).any():
                gamma[:, space.children] &= ~orphans
            return gamma

        return Models.drawn(dense, count, len(space.terms))

    def log_density(self, models: Models) -> Floats:
        linked = models.rows[:, self._linked].toarray()
        chance = self._chance(linked - self._mean, slice(None))
        density = np.log(np.where(linked, chance, 1 - chance)).sum(axis=1)
        density += models.rows @ self._log_odds + self._log_out.sum()
        if self._space.heredity:
            log_out = self._log_out[self._space.children]
            density -= models.map(lambda gamma: ~self._space.allowed_children(gamma) @ log_out)
        return density
