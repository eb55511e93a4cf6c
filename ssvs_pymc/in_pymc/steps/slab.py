"""Moves of one block's indicators and coefficients, within any differentiable model."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from ssvs_pymc.common.arrays import Draws, Floats
from ssvs_pymc.common.messages import SamplingWarning, warn
from ssvs_pymc.in_pymc.steps.conditional import Conditional
from ssvs_pymc.in_pymc.steps.pause import EARLY_STEPS, TuningPause
from ssvs_pymc.in_pymc.steps.ridge import Probe, ridge
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock, SlabUnits
from ssvs_pymc.in_pymc.steps.update import Saved, Update, arguments, compiled, inclusion_statistic
from ssvs_pymc.kernels.surrogate import State
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.chain import dispersed_starts, kernel_rules
from ssvs_pymc.samplers.surrogate.expansion import Expansion, Surrogate
from ssvs_pymc.samplers.surrogate.mover import Evaluate, Mover

PROBES = 3
UNSEEN = 1e-9  # of the greatest curvature
MOVES_A_DRAW = 2, 32  # at least, and at most
HALVINGS = 20  # of a Newton step that overshoots
_PLAIN_STATE = ("tune", "steps", "next_fit", "moves", "follow", "centre")


class Visit(NamedTuple):
    z: Floats
    gamma: np.ndarray
    given: list[np.ndarray]


class SlabUpdate(Update):
    """A `Mover` on the model's own density, with the companions following along a `ridge`."""

    def __init__(self, block: SlabBlock, model: pm.Model, point: Draws, options: Any) -> None:
        prior, reduction = block.settle(model)
        self.block, self.space, self.first_column = block, block.space, reduction.first_column
        self.point_mass, self.spare_sd = prior.is_point_mass, reduction.typical_coefficients
        self.coordinates = SlabUnits(prior, reduction)
        self.slab_only = self.point_mass and not len(reduction.flat_columns)
        self.values = [model.rvs_to_values[model[name]] for name in (block.gamma, block.carrier)]
        self.indicators = {inclusion_statistic(block.gamma): block.gamma}
        self.statistics = dict.fromkeys(self.indicators, (len(self.space.terms),))
        self.conditional = Conditional(block, self.coordinates, model, point, options)
        self.inputs = model.value_vars
        inclusion, scale = block.hyperparameters(model)
        self.has_inclusion, self.hyperparameters = inclusion is not None, None
        if inclusion is not None or scale is not None:
            tensors = [pt.as_tensor(1.0 if own is None else own) for own in (inclusion, scale)]
            self.hyperparameters = compiled(
                self.inputs, model.replace_rvs_by_values(tensors), options
            )
        self.start(np.random.default_rng(0), 0, 0)
        self._use(np.diag(np.arange(self.conditional.count) == 0).astype(float))
        self.mover.move(lambda x: (0.0, x))  # compiles, before any worker process starts

    def start(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        self.rng, self.tune, self.steps, self.next_fit = rng, tune, 0, 0
        self.pause, self.moves = TuningPause(tune), MOVES_A_DRAW[0]
        count = self.conditional.count
        self.follow, self.centre = (
            np.zeros((self.conditional.ends[-1] - count, count)),
            np.zeros(count),
        )
        self.visits: deque[Visit] = deque(maxlen=100)

    def save(self) -> Saved:
        saved = {name: getattr(self, name) for name in _PLAIN_STATE}
        saved |= {"held_from": self.pause.first, "visits": list(self.visits)}
        if self.steps:  # the first step makes a new mover
            saved |= {"curvature": self.curvature, "mover": self.mover.save()}
        return saved

    def restore(self, saved: Saved, rng: np.random.Generator) -> None:
        self.start(rng, saved["tune"], 0)
        vars(self).update({name: saved[name] for name in _PLAIN_STATE})
        self.pause.first = saved["held_from"]
        self.visits.extend(saved["visits"])
        if self.steps:
            self._use(saved["curvature"])
            self.mover.restore(saved["mover"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "mover"}

    def _use(self, curvature: Floats) -> None:
        """Expand along the curvature's axes; with wide data, only along those that the data see."""
        self.curvature = curvature
        values, axes = np.linalg.eigh(curvature)
        seen = (abs(values) >= UNSEEN * abs(values).max()) | (not self.slab_only)
        self.axes, self.sharpness = np.ascontiguousarray(axes.T[seen]), abs(values[seen]) + 1e-3
        expansion = Expansion(self.axes @ self.centre, 0 * self.sharpness, self.sharpness)
        spike = self.coordinates.spike
        surrogate = Surrogate(expansion, self.axes, spike, np.ones_like(spike))
        rules = kernel_rules(self.space, self.first_column)
        self.mover = Mover(surrogate, self.space, rules, self.rng)

    def _visit(self, point: Draws) -> Visit:
        gamma, beta = (point[value.name] for value in self.values)
        if self.point_mass:
            beta = beta * gamma[self.space.terms.term_of_column]
        z = self.conditional.position(self.coordinates.of(beta), point)
        return Visit(z, gamma.astype(np.int8), self.conditional.given(point))

    def _move(self, start: Visit, count: int) -> tuple[Visit, Floats, float]:
        """The new state, the inclusion estimates, and the gain in log density."""
        mover, follow, width = self.mover, self.follow, len(self.centre)
        base = start.z[width:] - follow @ start.z[:width]  # what no move changes

        def at(x: Floats, gamma: np.ndarray) -> tuple[float, Floats]:
            z = np.concatenate([x, base + follow @ x])
            density, gradient = self.conditional.function(z, gamma, *start.given)
            return float(density), self.axes @ (gradient[:width] + gradient[width:] @ follow)

        def along(state: State) -> Evaluate:
            if self.slab_only:  # the point may leave axes out, but the density must not
                return lambda _: at(state.slab[:width], state.gamma)
            return lambda point: at(point @ self.axes, state.gamma)

        gradient = at(self.centre, 0 * start.gamma)[1]
        mover.recentre(np.where(np.isfinite(gradient), gradient, 0.0))
        mover.place(start.gamma, start.z[:width], along(mover.current))
        before = mover.current.now.log_likelihood
        inclusion = mover.move(along(mover.proposed), count)
        x = mover.coefficients()
        end = Visit(np.concatenate([x, base + follow @ x]), mover.current.gamma.copy(), start.given)
        return end, inclusion, mover.current.now.log_likelihood - before

    def _refit(self, now: Visit) -> None:
        recent = [*self.visits, now][len(self.visits) // 2 if self.steps < 200 else 0 :]
        x, companions = np.hsplit(np.array([visit.z for visit in recent]), [len(self.centre)])

        def probe(visit: Visit) -> Probe:
            function = self.conditional.function
            return Probe(visit.z, lambda z: function(z, visit.gamma, *visit.given)[1])

        def spread() -> Floats:
            """Of each companion, given the coefficients."""
            own = (companions - x @ self.follow.T).std(axis=0)
            return np.where(own > 0, own, 1.0)

        probes = [probe(visit) for visit in recent[:: -max(len(recent) // PROBES, 8)][:PROBES]]
        self.follow, curvature = ridge(probes, self.follow, spread())
        self.centre, self.next_fit = x.mean(axis=0), 2 * self.steps + 4
        self._use(curvature)
        if self.next_fit >= self.tune > EARLY_STEPS and not self.block.scaled:
            self._warn_if_too_narrow(curvature)
        if self.steps >= EARLY_STEPS // 2:
            one_sd = abs(self.follow) / np.sqrt(abs(curvature.diagonal()) + 1)
            carried = np.maximum((x @ self.follow.T).std(axis=0), one_sd.max(axis=1))
            self.pause.plan(stretch=(carried / spread()).max(initial=0))

    def _warn_if_too_narrow(self, curvature: Floats) -> None:
        if 0 < (sharpest := curvature.diagonal().max()) < 0.1:
            warn(
                f"Every standard error in {self.block.name!r} is at least {sharpest**-0.5:.2g} "
                "times its slab's sd, so the data can't tell in from out. If effects can be that "
                "large, give spike_slab a slab_scale in their units.",
                SamplingWarning,
            )

    def _evaluate(self, visit: Visit) -> tuple[float, Floats]:
        """The log density without the block's prior, and its gradient in x along the ridge."""
        density, gradient = self.conditional.function(visit.z, visit.gamma, *visit.given)
        width = len(self.centre)
        return float(density), gradient[:width] + gradient[width:] @ self.follow

    def _widened(self, now: Visit) -> Visit:
        """Switch on what the full model is sure of, which flips may never find, and some others."""
        width, term_of_column = len(self.centre), self.mover.rules.term_of_column
        gradient = self._evaluate(now)[1]
        x, learnt = now.z[:width], self.sharpness / (1 + self.sharpness)
        mean = gradient - (self.axes @ (gradient - x) * learnt) @ self.axes
        clear = mean**2 > 9 * (1 - learnt @ self.axes**2)
        favoured = now.gamma.astype(bool)
        favoured[term_of_column[clear[: len(term_of_column)]]] = True
        gamma = next(dispersed_starts(self.space, favoured, 10, self.rng), now.gamma)
        wider = now._replace(gamma=gamma.astype(np.int8))
        if (gamma >= now.gamma).all() and (gamma > now.gamma).any() and self._is_possible(wider):
            return self._climbed(wider)
        return now

    def _climbed(self, start: Visit) -> Visit:
        """A Newton step of the included coefficients towards their mode.

        Left at 0, terms that help only together explain nothing, and a tethered move drops them.
        """
        width, selectable = len(self.centre), self.mover.rules.term_of_column
        precision = np.zeros(width)  # of the prior; flat beyond the selectable columns
        precision[: len(selectable)] = (
            start.gamma[selectable] / self.mover.tethering.now.slab_scale**2
        )
        moving = (precision > 0) | (np.arange(width) >= len(selectable))

        def height(visit: Visit) -> float:
            return self._evaluate(visit)[0] - float(precision @ visit.z[:width] ** 2) / 2

        axes, change = self.axes[:, moving], np.zeros(width)
        curvature = (axes.T * self.sharpness) @ axes + np.diag(precision[moving])
        slope = self._evaluate(start)[1] - precision * start.z[:width]
        change[moving] = np.linalg.lstsq(curvature, slope[moving])[0]
        step, before = np.concatenate([change, self.follow @ change]), height(start)
        trials = (start._replace(z=start.z + step / 2**halving) for halving in range(HALVINGS))
        return next((trial for trial in trials if height(trial) > before), start)

    def _adapt(self, final: bool) -> None:
        self.mover.adapt(costs.PYMC_EVALUATION, final)
        if final:
            self.moves = int(np.clip(8 * self.mover.moves_to_forget, *MOVES_A_DRAW))

    def _condition(self, point: Draws) -> None:
        if self.hyperparameters is not None:
            inclusion, scale = self.hyperparameters(*arguments(self.inputs, point))
            self.mover.tethering.now.slab_scale = max(abs(scale.item()), 1e-100)
            if self.has_inclusion:
                self.mover.rules.log_odds[:] = logit(inclusion).clip(-700, 700) * self.space.free

    def _is_possible(self, visit: Visit) -> bool:
        return bool(np.isfinite(self._evaluate(visit)[0] + self.space.log_weight(visit.gamma)))

    @np.errstate(all="ignore")  # a proposal may overflow, and is then rejected
    def step(self, point: Draws) -> tuple[Draws, Draws]:
        now, tuning = self._visit(point), self.steps < self.tune
        if not self.steps and not self._is_possible(now):
            raise ValueError(
                "The model has no finite log density where the chain starts. model.debug() names "
                "the term; give initvals, such as an intercept near the data."
            )
        refitting = self.steps == self.next_fit and (tuning or not self.steps)
        if refitting:
            self._refit(now)
        self._condition(point)
        gain = 0.0
        if refitting and self.steps <= 0.55 * self.tune:
            wider = self._widened(now)
            gain = self._evaluate(wider)[0] - self._evaluate(now)[0]
            now = wider
        for _ in range(3 * refitting):
            now, _, gained = self._move(now, 16)
            gain += gained
            self._adapt(final=False)
        if self.steps == self.tune or (tuning and self.steps % 16 == 15):
            self._adapt(final=not tuning)
        now, inclusion, gained = self._move(now, self.moves)
        self.steps += 1
        statistics = dict.fromkeys(self.statistics, inclusion)
        if tuning:
            self.visits.append(now)
            if self.pause.applies(self.steps, gain + gained > 5 + 4 * math.sqrt(now.gamma.sum())):
                return {}, statistics
        return self._values(now), statistics

    def _values(self, visit: Visit) -> Draws:
        beta = self.coordinates.coefficients(visit.z[: len(self.centre)])
        if self.point_mass:
            spare = self.rng.normal(0, self.spare_sd)
            beta = np.where(visit.gamma[self.space.terms.term_of_column], beta, spare)
        own = zip(self.values, (visit.gamma, beta), strict=True)
        changed = {value.name: new.astype(value.dtype) for value, new in own}
        return changed | self.conditional.companions_at(visit.z)
