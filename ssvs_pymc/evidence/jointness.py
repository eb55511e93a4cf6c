"""Which terms stand in for each other, and which need each other."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ssvs_pymc.common import monte_carlo
from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.evidence.model_posterior import ModelPosterior
from ssvs_pymc.priors.model_sets import batches

DEFAULT_TERMS = 30
MOST_TERMS = 100
LEAST_CORRELATION = 0.1
FALSE_ALARM = 0.05  # over the whole table


def most_uncertain(models: ModelPosterior) -> Ints:
    """The terms that both entered and left, those nearest to even odds first."""
    share = models.draws.frequency @ models.draws.models.rows
    varying = np.flatnonzero(abs(share - 0.5) < 0.5 - 0.5 / models.draws.index.size)
    return varying[np.argsort(abs(models.pip[varying] - 0.5), kind="stable")]


def _errors(scores: Floats, first: Ints, second: Ints, correlation: Floats) -> Floats:
    """By the delta method: the error of the mean of each correlation's influence function."""
    errors = np.zeros(len(first))
    for pairs in batches(len(first), 8 * int(np.prod(scores.shape[:2]))):
        a, b = scores[..., first[pairs]], scores[..., second[pairs]]
        errors[pairs] = monte_carlo.mcse(a * b - correlation[pairs] / 2 * (a**2 + b**2))
    return errors


def jointness(models: ModelPosterior, terms: Iterable[str] | None = None) -> pd.DataFrame:
    """One row a pair of terms, the most strongly related first."""
    space, draws = models.space, models.draws
    if terms is None:
        chosen = np.sort(most_uncertain(models)[:DEFAULT_TERMS])
    else:
        chosen = np.flatnonzero(space.terms.mask(terms))
        if not 2 <= len(chosen) <= MOST_TERMS:
            raise ValueError(f"jointness takes 2 to {MOST_TERMS} terms, not {len(chosen):,}.")
    gamma = draws.models.rows[:, chosen].toarray()[draws.index].astype(float)
    count, (first, second) = draws.index.size, np.triu_indices(len(chosen), 1)
    flat = gamma.reshape(count, len(chosen))
    share, both = flat.mean(axis=0), (flat.T @ flat)[first, second] / count
    sd = np.sqrt(np.where((share > 0) & (share < 1), share * (1 - share), np.nan))
    spread = sd[first] * sd[second]
    correlation = ((both - share[first] * share[second]) / spread).clip(-1, 1)
    errors = _errors((gamma - share) / sd, first, second, correlation)
    errors = np.hypot(errors, 1 / (count * spread))  # what one more draw with both would change

    clear = -ndtri(FALSE_ALARM / 2 / max(len(first), 1)) * errors
    related = abs(correlation) > np.maximum(clear, LEAST_CORRELATION)
    nested = [
        bool(space.heredity) and parent in space.terms.ancestors(child)
        for parent, child in zip(chosen[first], chosen[second], strict=True)
    ]
    names = np.array(space.terms.names, dtype=object)[chosen]
    table = pd.DataFrame(
        {
            "both": both,
            "either": share[first] + share[second] - both,
            "correlation": correlation,
            "mcse": errors,
            "relation": np.select(
                [np.array(nested, dtype=bool), ~related, correlation < 0],
                ["nested", "", "substitutes"],
                "complements",
            ),
        },
        pd.MultiIndex.from_arrays([names[first], names[second]], names=["first", "second"]),
    )
    return table.iloc[np.argsort(-abs(correlation), kind="stable")]
