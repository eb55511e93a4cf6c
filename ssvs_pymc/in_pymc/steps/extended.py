"""Joint moves for a regression under Zellner's slab, to whose model a user has added terms."""

from typing import Any

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock
from ssvs_pymc.in_pymc.steps.update import Saved, Update, arguments, compiled
from ssvs_pymc.samplers.choice import choose_sampler
from ssvs_pymc.samplers.gaussian.zellner import ZellnerPosterior

FLIPS_A_TERM = 2
MOST_FLIPS = 12
REDRAWS = 4  # all but the last only let g forget its start


class ExtendedUpdate(Update):
    """The plain regression proposes all of its variables, and the added terms accept or reject.

    Given the coefficients and the intercept, indicators can hardly move. Here they flip with those
    integrated out, and the rest is then drawn given them. That is reversible under the plain
    posterior, which so cancels from the ratio. Added terms that are sharp reject most proposals, so
    this update claims no variable, and each keeps its other step.
    """

    def __init__(
        self, block: RegressionBlock, posterior: ZellnerPosterior, options: dict[str, Any]
    ) -> None:
        model = block.model
        self.block, self.posterior, self.inputs = block, posterior, model.value_vars
        self.values, self.statistics, self.indicators = [], {}, {}
        self.log_added = compiled(self.inputs, [model.logp(block.added_terms())], options)
        self.start(np.random.default_rng(0), 0, 0)
        self._drawn_given(posterior.space.forced_in)  # compiles, before any worker process starts

    def restore(self, saved: Saved, rng: np.random.Generator) -> None:
        self.rng = rng
        self._chain: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_chain": None}

    def _log_posterior(self, gamma: Bools) -> float:
        weight = float(self.posterior.space.log_weight(gamma))
        return weight + self.posterior.log_evidence(gamma[None])[0] if weight > -np.inf else weight

    def _flipped(self, gamma: Bools) -> Bools:
        """Gibbs draws of terms picked at random, which keeps their sequence reversible."""
        free, height = np.flatnonzero(self.posterior.space.free), self._log_posterior(gamma)
        for term in self.rng.choice(free, min(FLIPS_A_TERM * len(free), MOST_FLIPS)):
            other = gamma ^ (np.arange(len(gamma)) == term)
            other_height = self._log_posterior(other)
            if other_height - height > self.rng.logistic():
                gamma, height = other, other_height
        return gamma

    def _drawn_given(self, gamma: Bools) -> Draws:
        if self._chain is None:
            sampler = choose_sampler(self.posterior, may_focus=False)
            self._chain = sampler.chain(self.rng, start=gamma)
        self._chain.continuous.now.log_t = self.posterior.log_t
        drawn = self._chain.given(np.tile(gamma, (REDRAWS, 1)), np.zeros(REDRAWS))
        return {name: values[-1, ...] for name, values in self.block.as_values(drawn).items()}

    def step(self, point: Draws) -> tuple[Draws, Draws]:
        proposed = self._drawn_given(self._flipped(point["gamma"].astype(bool)))
        before, after = (
            self.log_added(*arguments(self.inputs, own))[0] for own in (point, point | proposed)
        )
        accepted = after > before - self.rng.standard_exponential()
        return proposed if accepted else {}, {}
