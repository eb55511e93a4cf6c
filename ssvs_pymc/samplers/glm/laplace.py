"""One model's posterior of the coefficients: its mode, and its evidence by importance sampling."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.surrogate.expansion import Expansion

LOG_TWO_PI = math.log(2 * math.pi)
MOST_STEPS = 100
CLOSE_ENOUGH = 0.01  # the squared distance to the mode, in posterior sds
NEARLY_NORMAL = 0.25  # the sd of the log weights below which the tails need no cover
FLATTENINGS = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 2.5, 2.5, 8.0])  # of the likelihood, by turns
FIRST_WORK, MOST_WORK = 0.3e6, 10e6


@dataclass(frozen=True, eq=False)
class Model:
    """point = origin + directions @ v. The first `flat` of v are flat, the rest standard normal.

    The likelihood's curvature counts only among the first `sharp`; the rest hardly feel it.
    """

    observed: Observed
    directions: Floats
    flat: int
    sharp: int
    origin: Floats | float = 0.0

    def log_density(self, v: Floats) -> Floats:
        """(any, direction) -> (any,) log likelihood times prior."""
        normal = v[:, self.flat :]
        prior = -(np.sum(normal**2, axis=1) + normal.shape[1] * LOG_TWO_PI) / 2
        return self.observed.log_likelihoods(self.origin + v @ self.directions.T) + prior

    def mode(self, starts: Floats) -> tuple[Floats, Floats]:
        """Damped Newton steps from the best start. Returns v, and a root of the covariance."""
        heights = self.log_density(starts)
        v, height = starts[heights.argmax()], heights.max()
        normal = 1.0 * (np.arange(len(v)) >= self.flat)
        sharp = slice(self.sharp)
        for _ in range(MOST_STEPS):
            point = self.origin + self.directions @ v
            gradient = self.observed(point)[1] @ self.directions - normal * v
            curvature = self.observed.curvature(point, self.directions[:, sharp])
            root = Expansion(v, gradient, curvature + np.diag(normal[sharp])).root_covariance
            step = np.append(root @ (gradient[sharp] @ root), gradient[self.sharp :])
            close = step @ gradient < CLOSE_ENOUGH
            # Along a plateau of a dispersion, a full step would go anywhere.
            step /= max(abs(self.directions[self.observed.rank :] @ step).max(initial=0) / 2, 1)
            for _ in range(1 if close else 40):
                if (reached := self.log_density((v + step)[None])[0]) > height:
                    break
                step /= 3
            else:
                break
            v, height = v + step, reached
            if close:
                break
        return v, root

    def log_evidence(
        self, starts: Floats, aimed_error: float, rng: np.random.Generator
    ) -> tuple[float, float]:
        """With its standard error. The draws that settle the proposal are not used again."""
        centre, root = self.mode(starts)
        # Along these axes the posterior's precision is 1, of which the prior gives a share.
        shares, axes = np.linalg.eigh(root[self.flat :].T @ root[self.flat :])
        proposal = _Proposal(self, centre, root @ axes, shares.clip(0, 1), np.ones(1))
        fewest, most = draw_counts(self.observed, len(centre))
        weights = proposal.draw(fewest, rng)[0]
        if np.isfinite(weights).all() and weights.std() < NEARLY_NORMAL:
            error = _mean(weights)[1] * math.sqrt(fewest)
            if error < aimed_error * math.sqrt(fewest) / 2:
                return _mean(weights)
        else:
            proposal.flattenings = FLATTENINGS
            count = min(max(fewest, 256), most)
            for _ in range(4):
                weights, white = proposal.draw(count, rng)
                error = _mean(weights)[1] * math.sqrt(count)
                if error < 1.2:
                    break
                count = max(count, most // 2)
                proposal.shift(weights, white)
        count = int(np.clip((error / aimed_error) ** 2, fewest, most))
        return _mean(proposal.draw(count, rng)[0])


def draw_counts(observed: Observed, directions: int) -> tuple[int, int]:
    """The fewest and the most importance draws for one model."""
    cost = costs.importance_draw(observed.cost, directions)
    return int(np.clip(FIRST_WORK / cost, 32, 256)), int(np.clip(MOST_WORK / cost, 128, 8192))


def _mean(log_weights: Floats) -> tuple[float, float]:
    """The log of the mean weight and its error, from draws whose second half mirrors the first."""
    pairs = softmax(log_weights).reshape(2, -1).sum(axis=0)
    error = pairs.std(ddof=1) * math.sqrt(len(pairs))
    return float(logsumexp(log_weights) - math.log(len(log_weights))), float(error)


@dataclass(eq=False)
class _Proposal:
    """A mixture of normals, each as if the likelihood were flatter by some factor."""

    model: Model
    centre: Floats
    root: Floats
    prior_shares: Floats
    flattenings: Floats

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Log weights, and the sharp part of the draws along the axes of `root`."""
        sharp, kinds = self.model.sharp, len(self.flattenings)
        precisions = self.prior_shares + (1 - self.prior_shares) / self.flattenings[:, None]
        white = rng.standard_normal((count // 2, len(self.centre)))
        white[:, :sharp] /= np.sqrt(precisions)[rng.integers(kinds, size=len(white))]
        exponents = np.log(precisions).sum(axis=1) - white[:, :sharp] ** 2 @ precisions.T
        log_density = np.logaddexp.reduce(exponents / 2, axis=1) - math.log(kinds)
        log_density -= (np.sum(white[:, sharp:] ** 2, axis=1) + white.shape[1] * LOG_TWO_PI) / 2
        log_density -= np.linalg.slogdet(self.root)[1]
        steps = np.hstack([white[:, :sharp] @ self.root.T, white[:, sharp:]])
        heights = self.model.log_density(self.centre + np.vstack([steps, -steps]))
        return heights - np.tile(log_density, 2), np.vstack([white, -white])[:, :sharp]

    def shift(self, log_weights: Floats, white: Floats) -> None:
        """Move towards the weighted draws' means and variances, as far as they can be trusted."""
        weights = softmax(log_weights)
        trust = 1 / (1 + 10 * weights @ weights)
        mean = weights @ white
        self.centre[: len(mean)] += self.root @ (trust * mean)
        self.root = self.root * np.sqrt(1 + trust * (weights @ (white - mean) ** 2 - 1))
