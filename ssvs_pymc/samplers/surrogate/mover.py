"""One chain's use of a surrogate: the kernels' state, and its tuning."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.limits import too_many_members
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.jump import Search, new_walk
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.odds import new_slab
from ssvs_pymc.kernels.selection import Rules
from ssvs_pymc.kernels.surrogate import MoveState, State, Tethering, decide_and_propose
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import new_selection
from ssvs_pymc.samplers.pacing import Pacing, widest_move
from ssvs_pymc.samplers.surrogate.expansion import Surrogate

type Evaluate = Callable[[Floats], tuple[float, Floats]]

TETHERS = np.array([0.0, 0.5, 1.5, 4.0, 12.0, 40.0, 150.0, 1000.0])
DRIFTS = TETHERS**2 / (0.25 + TETHERS**2)  # under a loose tether, the gradient adds mostly noise
MOST_LOOSE = 0.85  # the share of moves with no tether
LONGEST_JUMP = 30.0  # offers of each flip; by then the surrogate has forgotten its start


class Mover:
    """Moves gamma and the coefficients together, leaving the true posterior invariant.

    Call `place`, then `move`; while tuning, call `adapt` every few dozen moves. Compiled callers
    pass `state` to `propose` and `decide` instead of calling `move`.
    """

    def __init__(
        self, surrogate: Surrogate, space: ModelSpace, rules: Rules, rng: np.random.Generator
    ) -> None:
        self.surrogate, self.rules, self.rng = surrogate, rules, rng
        self.selection = new_selection(space, rules, space.forced_in)
        self.tableau = new_tableau(surrogate.data, widest_move(rules))
        self.walk = new_walk(len(self.tableau.pivot), len(self.tableau.square))
        reweighted = len(surrogate.quadratic.squared_data) > 0
        self.pacing = Pacing(self.tableau, rules, self.walk, self.selection, reweighted)
        self.quadratic = surrogate.quadratic._replace(slope=in_lanes(surrogate.quadratic.slope))
        self.current, self.proposed = self._new_state(), self._new_state()
        self._slab = new_slab(np.ones(1), zellner=False, df=1)
        rows, choices, terms = len(surrogate.data), len(TETHERS), len(space.terms)
        settings = {"slab_scale": 1.0, "forced": False, "refined": False}
        self.tethering = Tethering(
            tethers=TETHERS,
            drifts=DRIFTS,
            cumulative=np.zeros(choices),
            tried=np.zeros(choices),
            accepted=np.zeros(choices),
            inclusion=np.zeros(terms),
            surprise=np.zeros(terms),
            trust=np.zeros(terms),
            toggles=np.zeros((2, terms)),
            anchor=lane_zeros(rows),
            response=lane_zeros(rows),
            pull=lane_zeros(rows),
            scratch=lane_zeros(rows),
            drawn=np.zeros(len(self.tableau.members)),
            now=scalars(choice=0, weighted_for=0.0, excess=0.0, heat=1.0, **settings),
        )
        self.forget()
        self.pacing.explore(10)
        self.pacing.adapt(1.0, 20 * self.pacing.costs.event(1.0), final=False)

    def _new_state(self) -> State:
        rows, coordinates = len(self.surrogate.data), len(self.surrogate.design)
        return State(
            gamma=self.selection.gamma.copy(),
            slab=lane_zeros(self.surrogate.columns),
            spikes=lane_zeros(rows),
            fitted=lane_zeros(rows),
            point=lane_zeros(coordinates),
            gradient=lane_zeros(coordinates),
            now=scalars(log_likelihood=0.0),
        )

    @property
    def state(self) -> MoveState:
        search = Search(self.tableau, self._slab, self.rules, self.selection, self.walk)
        return MoveState(search, self.quadratic, self.tethering, self.current, self.proposed)

    def _arrays(self) -> Iterator[NDArray]:
        """Views of every array and number in `state`."""
        for record in (*self.state.search, *self.state[1:]):
            for part in record:
                if isinstance(part, np.record):
                    yield from (np.asarray(part)[name] for name in part.dtype.names or ())
                else:
                    yield part

    def save(self) -> list[NDArray]:
        return [array.copy() for array in self._arrays()]

    def restore(self, saved: list[NDArray]) -> None:
        """Of a mover on an equal surrogate. In place, since kernels need the arrays' alignment."""
        for array, values in zip(self._arrays(), saved, strict=True):
            array[...] = values

    def place(self, gamma: NDArray, coefficients: Floats, evaluate: Evaluate) -> None:
        """Start here. Under a point mass, the values of excluded coefficients are ignored."""
        state, included = self.current, gamma[self.rules.term_of_column]
        self._require_room(included.sum() > len(self.tableau.members))
        parts = self.surrogate.split(
            included, coefficients, self.tethering.now.slab_scale, self.rng
        )
        state.slab[:], state.spikes[:], state.fitted[:] = map(in_lanes, parts)
        state.gamma[:] = self.tethering.inclusion[:] = gamma
        state.point[:] = parts[2] @ self.quadratic.to_point
        self.evaluate(state, evaluate)

    def evaluate(self, state: State, evaluate: Evaluate) -> None:
        count = len(self.surrogate.design)
        state.now.log_likelihood, state.gradient[:count] = evaluate(state.point[:count])

    def recentre(self, gradient: Floats) -> None:
        """A new gradient at the expansion's centre, which must not depend on this chain's state."""
        self.quadratic.slope[:] = gradient @ self.quadratic.from_point

    def move(self, evaluate: Evaluate, count: int = 1) -> Floats:
        """Returns an unbiased estimate of each term's inclusion probability."""
        state, inclusion = self.state, np.zeros_like(self.tethering.inclusion)
        decide_and_propose(False, True, state, self.rng)
        for left in reversed(range(count)):
            self.check()
            self.evaluate(self.proposed, evaluate)
            decide_and_propose(True, left > 0, state, self.rng)
            inclusion += self.tethering.inclusion
        return inclusion / count

    def coefficients(self) -> Floats:
        state = self.current
        return self.surrogate.coefficients(state.slab[None], state.spikes[None], self.rng)[0]

    def check(self) -> None:
        self._require_room(self.tableau.now.overflowed)

    def _require_room(self, overflowed: bool) -> None:
        if overflowed:
            raise ValueError(too_many_members(len(self.tableau.members)))

    @property
    def misfit(self) -> float:
        """The mean squared residual of the current state under the surrogate."""
        q = self.quadratic
        return float(np.sum((q.centre + q.slope - self.current.fitted) ** 2)) / len(q.to_point)

    def use_only(self, choice: int) -> None:
        self.tethering.cumulative[:] = np.arange(len(TETHERS)) >= choice

    @property
    def acceptance(self) -> Floats:
        """(choice,) so far, and 0 for a choice not tried."""
        return self.tethering.accepted / np.maximum(self.tethering.tried, 1)

    @property
    def _merit(self) -> Floats:
        """A rejection costs more than its own time: chains stick where the surrogate is thin."""
        return ((self.tethering.accepted + 0.5) / (self.tethering.tried + 1)) ** 2 / (1 + TETHERS)

    @property
    def moves_to_forget(self) -> float:
        """Roughly how many moves part two independent values of the coefficients."""
        return float(1 / self._merit.max())

    def forget(self) -> None:
        """Try every tether afresh."""
        self.tethering.tried[:] = self.tethering.accepted[:] = self.tethering.toggles[:] = 0.0
        self.tethering.now.refined = False
        self.tethering.cumulative[:] = np.arange(1, len(TETHERS) + 1) / len(TETHERS)

    def _shares(self) -> Floats:
        """Tethered moves keep a share even where they lose: tuning may have missed a heavy tail."""
        loose, merit = self._merit[0] ** 1.5, self._merit[1:]
        tighter = np.arange(len(merit)) - merit.argmax()
        tethered = (merit / merit.max()) ** 3 + np.where(tighter > 0, 0.6 ** abs(tighter), 0.0)
        share = min(max(loose / (loose + merit.max()), MOST_LOOSE * loose), MOST_LOOSE)
        return np.append(share, (1 - share) * tethered / tethered.sum())

    def adapt(self, evaluation_cost: float, final: bool) -> float:
        """Set the pace and the tethers from the moves so far. Returns the counted work of a move.

        Moves are exact only after a `final` call.
        """
        tethering, pacing = self.tethering, self.pacing
        shares = self._shares() + (0.0 if final else 0.04)
        tethering.cumulative[:] = np.cumsum(shares) / shares.sum()
        tethering.cumulative[-1] = 1.0
        tethering.tried[:] *= 0.7
        tethering.accepted[:] *= 0.7

        columns = float(self.current.gamma @ np.diff(self.rules.first_column))
        fixed = evaluation_cost + pacing.costs.surrogate_refresh(
            columns, self.quadratic.to_point.size
        )
        work = pacing.adapt(columns, fixed, final)
        if (excess := self.walk.pace.duration / LONGEST_JUMP) > 1:
            self.walk.pace.duration, work = LONGEST_JUMP, work / excess
        return fixed + work + self._refine(fixed + work)

    def _refine(self, move_cost: float) -> float:
        """Rao-Blackwellise the inclusion estimates where that pays. Returns the work it adds."""
        tethering, acceptance = self.tethering, self.acceptance[0]
        cost = self.pacing.costs.two_sweeps
        tethering.now.refined = tethering.cumulative[0] * acceptance > 0.45 and cost < move_cost
        tethering.trust[:] = (tethering.toggles[1] + acceptance) / (tethering.toggles[0] + 1)
        return cost * tethering.now.refined
