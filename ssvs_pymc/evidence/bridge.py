"""The sum of a target over all models, from draws in proportion to it.

For any h with values in [0, 1], sum(target) = sum(h * target) / mean of h over the draws.
Half of the chains are a pilot. On the models that they visited ("anchors") h is 1 and the sum is
known, as in George and McCulloch (1997). Elsewhere h is the optimal bridge of Meng and Wong (1996)
to a proposal fitted to the pilot, and the sum is estimated from that proposal. The mean is taken
over the other chains, so that it is independent of the pilot.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.evidence.estimate import Estimate, log_sum
from ssvs_pymc.evidence.proposal import Proposal
from ssvs_pymc.evidence.target import Target
from ssvs_pymc.priors.model_sets import ModelDraws

ITERATIONS = 30
FEWEST_VISITS = 100  # below this a family's share of the draws says too little about its error


def _apart(draws: ModelDraws) -> float:
    """From 0, if the quarters of the draws roughly agree on every term, to 1 if they are stuck."""
    quarters = [part for part in np.array_split(draws.index.ravel(), 4) if len(part)]
    visits = [np.bincount(part, minlength=len(draws.models)) / len(part) for part in quarters]
    widest_gap = np.ptp(np.array(visits) @ draws.models.rows, axis=0).max()
    return float(np.interp(widest_gap, [0.5, 0.9], [0, 1]))


class Bridge:
    """Evaluates the target on the draws and on `proposals` more models."""

    def __init__(
        self, target: Target, draws: ModelDraws, proposals: int, rng: np.random.Generator
    ) -> None:
        self.draws = draws
        self.values, self.errors = target.over(draws.models)
        index = draws.index
        if len(index) == 1:
            index = np.resize(index, (2, max(index.size // 2, 1)))
        pilot, self._held_out = index[: len(index) // 2], index[len(index) // 2 :]
        visits = np.bincount(pilot.ravel(), minlength=len(draws.models))
        self._anchored = visits > 0
        anchors = draws.models[self._anchored]

        proposal = Proposal(target.space, anchors, visits[self._anchored])
        proposed, place = proposal.draw(rng, proposals).distinct()
        values = np.full(len(proposed), -np.inf)
        new = ~np.isin(proposed.keys, anchors.keys)
        values[new] = target.over(proposed[new])[0]
        useful = values > -np.inf
        self._proposed, self._copies = proposed[useful], np.bincount(place)[useful]
        self._proposals = proposals

        # Each side counts for its effective number of draws.
        held_out = np.nan_to_num(self.values[self._held_out], neginf=0)
        self._effective = float(np.fmin(monte_carlo.ess(held_out), held_out.size))
        self._proposed_ratio = values[useful] - proposal.log_density(self._proposed)
        self._drawn_ratio = self.values - proposal.log_density(draws.models)
        self._apart = _apart(draws)
        self._solve()

    def _solve(self) -> None:
        """Find the total on which the optimal h depends. Any h is valid, so roughly will do."""
        anchored = logsumexp(self.values[self._anchored])
        visits = np.bincount(self._held_out.ravel(), minlength=len(self.values))
        guess = np.nan_to_num(logsumexp(self.values), neginf=0)
        for _ in range(ITERATIONS):
            balance = guess + np.log(self._proposals / self._effective)
            self._h = np.where(self._anchored, 1, expit(balance - self._drawn_ratio) + 1e-100)
            self._log_parts = log_expit(balance - self._proposed_ratio) + self._proposed_ratio
            self._log_parts -= np.log(self._proposals)
            summed = np.logaddexp.reduce(self._log_parts + np.log(self._copies), initial=anchored)
            step = summed - np.log(visits @ self._h / visits.sum()) - guess
            if not 0.01 < abs(step) < np.inf:
                return
            guess += 0.7 * step  # damped, because it oscillates where the overlap is poor

    def total(self) -> Estimate:
        """The log of the sum over all models."""
        return self._sum(np.ones(len(self.values), bool), np.ones(len(self._proposed), bool))

    def part(self, contains: Callable[[Bools], Bools]) -> Estimate | None:
        """The log of the sum over a family, if the draws visit it often enough."""
        drawn = self.draws.models.map(contains)
        inside = drawn[self._held_out]
        if not inside.all() and not monte_carlo.ess(1.0 * inside) * inside.mean() >= FEWEST_VISITS:
            return None
        return self._sum(drawn, self._proposed.map(contains))

    def _sum(self, drawn: Bools, proposed: Bools) -> Estimate:
        anchors = log_sum(self.values[drawn & self._anchored], self.errors[drawn & self._anchored])
        log_parts, copies = self._log_parts[proposed], self._copies[proposed]
        summed = np.logaddexp.reduce(log_parts + np.log(copies), initial=anchors.value)
        if summed == -np.inf:
            return Estimate(float(logsumexp(self.values[drawn])), 1.0)
        parts = np.exp(log_parts - summed)
        variance = max(copies @ parts**2 - (copies @ parts) ** 2 / self._proposals, 0)
        variance += (anchors.mcse * np.exp(anchors.value - summed)) ** 2

        inside = drawn[self._held_out]
        mean = self._h[self._held_out][inside].mean()
        influence = inside * (self._h[self._held_out] / mean - 1) / inside.mean()
        variance += np.nan_to_num(monte_carlo.mcse(influence), nan=1) ** 2
        variance += 1 / inside.sum() ** 2  # what one more draw could change
        # The visited models alone are a sure lower limit. Where the chains have not met, the
        # bridge overshoots, and anything down to that limit is as likely.
        visited = logsumexp(self.values[drawn])
        value = max(summed - np.log(mean), visited)
        variance += (self._apart * max(value - visited, 1) / 2) ** 2
        return Estimate(float(value), float(np.sqrt(variance)))
