"""When a block's coefficients must keep still, for NUTS to tune."""

EARLY_STEPS = 100  # before NUTS first rescales itself
RECOVERY_STEPS = 300  # two of its windows, and some to adapt the step size


class TuningPause:
    """NUTS scales itself to the spread that it sees, but then samples given the coefficients.

    If they carry an intercept `stretch` times as far as it can go alone, trajectories get as much
    longer.
    """

    def __init__(self, tune: int) -> None:
        self.tune = self.first = tune

    def plan(self, stretch: float) -> None:
        if stretch > 3:
            self.first = min(self.first, EARLY_STEPS if stretch > 30 else int(0.4 * self.tune))

    def applies(self, step: int, arriving: bool) -> bool:
        """A chain that is still `arriving` moves anyway, while NUTS has time to get over it."""
        return step >= self.first and not (arriving and step < self.tune - RECOVERY_STEPS)
