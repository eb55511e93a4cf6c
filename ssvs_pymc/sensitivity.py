"""Which conclusions depend on the prior."""

from collections.abc import Iterable

from ssvs_pymc import plots
from ssvs_pymc.priors.models import ModelPrior
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.refits import GRID_DRAWS, Grid, refit_over_grid
from ssvs_pymc.samplers.driver import Seed


class Sensitivity(Grid):
    """Inclusion probabilities under a grid of priors.

    Attributes
    ----------
    pip, mcse : one column a term and one row a setting: the multiples `spike` and `slab` of their
        sds, and the `model_prior`. The first row is the regression's own setting.
    skipped : the (spike, slab) multiples that would leave the slab under two spikes wide.
    notes : for a response of two labels, the line that names the success.
    """

    plot = plots.plot_sensitivity


def sensitivity(
    regression: Problem,
    *,
    spike: float | Iterable[float] | None = None,
    slab: float | Iterable[float] | None = None,
    model_priors: ModelPrior | Iterable[ModelPrior] | None = None,
    draws: int = GRID_DRAWS,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> Sensitivity:
    """Refit under every combination of some priors, exactly where that is cheap.

    The regression's own setting is always among them.

    Parameters
    ----------
    spike, slab : multiples of their sds; by default a third and three times. Under Zellner's slab,
        g grows with the square of the multiple.
    model_priors : by default `BetaBinomial(1, 1)`, `Bernoulli(0.5)` and `Bernoulli(0.2)`, or with
        many terms, the `Bernoulli` priors that expect 2 and 10 of them.
    draws : for each of four chains, in the fits that are sampled.
    """
    grid = spike, slab, model_priors
    return refit_over_grid(Sensitivity, regression, *grid, draws, cores, random_seed, progressbar)
