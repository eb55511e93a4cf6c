"""Which terms to report, and how many terms the model has."""

import numpy as np
import pandas as pd

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Bools
from ssvs_pymc.common.checks import require_share
from ssvs_pymc.evidence.model_posterior import ModelPosterior

TIE_DIGITS = 10  # exact probabilities that differ by less are equal but for rounding


def selected(models: ModelPosterior, fdr: float | None = None) -> Bools:
    """(term,) the median model, or the longest list whose expected share of errors is `fdr`."""
    space, pip = models.space, models.pip.round(TIE_DIGITS)
    if space.heredity == "strong":
        # Monte Carlo error must not rank an interaction above its parents.
        for child in space.children[::-1]:
            np.maximum.at(pip, list(space.parents[child]), pip[child])
    if fdr is None:
        return pip > 0.5
    require_share("fdr", fdr, 0.05)
    # Forced terms are no discoveries, and tied terms are taken or left together.
    doubts, counts = np.unique(1 - pip[space.free], return_counts=True)
    rates = np.cumsum(doubts * counts) / np.cumsum(counts)
    return space.forced_in | (1 - pip <= doubts[rates.round(TIE_DIGITS) <= fdr].max(initial=-1))


def size_table(models: ModelPosterior) -> pd.DataFrame:
    """The prior and posterior of the number of terms, at the sizes that the prior allows."""
    space = models.space
    prior = space.size_distribution
    posterior, errors = np.zeros((2, len(prior)))
    if models.exact is not None:
        posterior[: len(models.exact.sizes)] = models.exact.sizes[: len(prior)]
    else:
        sizes = (models.draws.models.sizes - space.always.sum())[models.draws.index]
        posterior = np.bincount(sizes.ravel(), minlength=len(prior)) / sizes.size
        for size in np.flatnonzero(posterior):
            errors[size] = monte_carlo.mcse(sizes == size)
        errors = np.hypot(errors, 1 / sizes.size)  # one more draw could move any of them
    table = pd.DataFrame({"prior": prior, "posterior": posterior, "mcse": errors})
    return table.rename_axis("size").iloc[space.sizes]
