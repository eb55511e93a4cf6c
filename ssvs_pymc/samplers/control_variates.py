"""Taking the predictable part of the noise out of inclusion probabilities.

For each term, P(included | the rest) - gamma has a posterior mean of exactly 0, and so has its
product with the size of the rest. Averaged over a stretch of the chain, these say how far that
stretch was from equilibrium, and in which direction (Dellaportas and Kontoyiannis 2012).
Subtracting their regression cuts the variance by a factor of 2 to 100. Each batch is corrected with
coefficients fitted to earlier draws only, so there is no bias and the usual error estimates hold.
"""

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats, Ints

TRAINING_DRAWS = 384
MOST_TERMS = 48
# The control of a term that hardly flips is balanced by rare models that training never sees.
FEWEST_FLIPS = 12
RIDGE = 1e-3


class ControlVariates:
    """Controls come as (draw, 2 * term + 1): by term, by term times size, and one for the noise."""

    def __init__(self) -> None:
        self._seen: list[tuple[NDArray, Floats, Floats]] = []
        self._terms: Ints | None = None

    def correct(self, gamma: NDArray, inclusion: Floats, controls: Floats, weight: float) -> None:
        """Correct `inclusion` in place, and learn from it. `weight` is a draw's duration."""
        if self._terms is not None:
            own, correction = self._chosen(controls), self._coefficients
            self._learn(inclusion[:, self._terms], own, weight)
            inclusion[:, self._terms] -= own @ correction
        else:
            self._seen.append((gamma, inclusion.copy(), controls))
            if sum(len(part[0]) for part in self._seen) >= TRAINING_DRAWS:
                self._start(*map(np.concatenate, zip(*self._seen, strict=True)), weight=weight)
                self._seen.clear()

    def _start(self, gamma: NDArray, inclusion: Floats, controls: Floats, *, weight: float) -> None:
        # A term can switch often by relocation alone, so count the flips that were due as well.
        due = weight * abs(controls[:, : gamma.shape[1]]).sum(axis=0)
        switches = np.count_nonzero(np.diff(gamma, axis=0), axis=0)
        moving = np.flatnonzero(np.minimum(due, switches) >= FEWEST_FLIPS)
        terms = moving[np.argsort(-inclusion[:, moving].var(axis=0), kind="stable")[:MOST_TERMS]]
        self._terms, self._size = terms, gamma.sum() / len(gamma)
        self._columns = np.concatenate([terms, terms + gamma.shape[1], [-1]])
        self._moments = np.zeros((len(self._columns) + 1, len(self._columns) + 1 + len(terms)))
        self._learn(inclusion[:, terms], self._chosen(controls), weight)

    def _chosen(self, controls: Floats) -> Floats:
        own, count = controls[:, self._columns], len(self._columns) // 2
        own[:, count:-1] -= self._size * own[:, :count]
        return own

    def _learn(self, inclusion: Floats, own: Floats, weight: float) -> None:
        regressors = np.column_stack([own, np.ones(len(own))])
        self._moments += weight * regressors.T @ np.hstack([regressors, inclusion])
        gram, products = np.hsplit(self._moments, [len(self._moments)])
        squares, count = gram.diagonal(), inclusion.shape[1]
        ridge = RIDGE * np.concatenate([squares[:count], squares[:count], [squares[-2], 0]])
        self._coefficients = np.linalg.solve(gram + np.diag(ridge + 1e-300), products)[:-1]
