"""Tuning the jump process: how long it runs, and how often each kind of move is tried."""

import numpy as np

from ssvs_pymc.kernels.jump import Walk
from ssvs_pymc.kernels.selection import MOST_TOGETHER, Rules, Selection
from ssvs_pymc.kernels.tableau import Tableau
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.chain import WORK_A_CALL

RELOCATIONS_A_COLUMN = 0.5  # in a unit of time, in which each flip is offered once
SLOWEST_RATE = 0.05  # bounds the work of a chain that later finds a livelier mode


def widest_move(rules: Rules) -> int:
    """The most columns that one move can toggle."""
    widths = np.append(np.diff(rules.first_column), 0)  # the padding -1 picks the 0
    with_ancestors = widths[:-1] + widths[rules.ancestors].sum(axis=1)
    together = np.sort(widths[rules.prominent])[-MOST_TOGETHER:].sum()
    return int(max(2 * widths.max(), with_ancestors.max(), together))


class Pacing:
    """Sets `walk.pace` from `walk.tally`."""

    def __init__(
        self, tableau: Tableau, rules: Rules, walk: Walk, selection: Selection, reweighted: bool
    ) -> None:
        self.rules, self.walk, self.costs = rules, walk, costs.Moves(tableau, rules, reweighted)
        self.limited = bool(np.isinf(selection.size_weight[1:-1]).any())

    @property
    def events_to_explore(self) -> float:
        """Terms that help only together are found once each has been tried, in about 2p moves."""
        return min(12 * len(self.rules.movable), 4 * WORK_A_CALL / self.costs.event(0))

    def explore(self, events: int) -> None:
        """Moves back to back, however long the chain would wait: this crosses valleys fastest."""
        pace = self.walk.pace
        pace.duration, pace.most_events = 1e30, events
        pace.relocation, pace.block = 0.0, 0.1 * len(self.rules.blocks)
        pace.together = 0.02 * (len(self.rules.children) + len(self.rules.blocks))

    def adapt(self, columns: float, work: float, final: bool) -> float:
        """Aim a jump at `work`, from the tally since the last call. Returns the work expected."""
        pace, tally, rules = self.walk.pace, self.walk.tally, self.rules
        flip_rate = tally.flips / tally.time if tally.time > 0 else 0.0
        tally.time, tally.flips = 0.0, 0
        most_relocations = max(4 * flip_rate, SLOWEST_RATE)
        pace.relocation = min(RELOCATIONS_A_COLUMN * max(columns, 1), most_relocations)
        pace.block = float(len(self.rules.blocks))
        rate = flip_rate + pace.relocation + pace.block
        # Under a limit on the size, single flips are often barred, and sets must trade places.
        hindered = len(rules.children) or len(rules.blocks) or self.limited
        pace.together = rate * (0.25 if hindered else 0.03 * (len(rules.prominent) > 1))

        rate += pace.together
        work_rate = rate * self.costs.event(columns) + 1.5 * self.costs.previews(columns)
        pace.duration = max(work / work_rate, min(0.5, 10 / rate))
        pace.most_events = 2**62 if final else int(10 + 4 * rate * pace.duration)
        return pace.duration * work_rate
