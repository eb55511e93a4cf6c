"""Three selection problems: their data and their priors, without any PyMC."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Problem(NamedTuple):
    """Each has a BetaBinomial(1, 1) model prior and a point-mass spike."""

    X: pd.DataFrame
    slab: pd.Series  # the sd of each coefficient
    groups: dict
    y: np.ndarray
    extra: np.ndarray | None = None


def random_intercepts(wagepan):
    """lwage ~ Normal(intercept + person + X beta, sigma), with person ~ Normal(0, tau)."""
    X = wagepan.drop(columns=["nr", "year", "occ9", "trad", "lwage"]).astype(float)
    person = pd.factorize(wagepan["nr"])[0]
    return Problem(X, 0.5 / X.std(), {}, wagepan["lwage"].to_numpy(), person)


def censored_survival(veteran):
    """time ~ Weibull(shape, exp(intercept + X beta)), censored where status is 0."""
    X = pd.get_dummies(veteran.drop(columns=["time", "status"]), drop_first=True).astype(float)
    groups = {"celltype": [name for name in X if name.startswith("celltype")]}
    time, died = veteran["time"].to_numpy(dtype=float), veteran["status"].to_numpy() == 1
    return Problem(X, 0.5 / X.std(), groups, time, died)


def ordered_outcome():
    """Four grades by an ordered logit, on columns that are correlated and far from centred."""
    rng = np.random.default_rng(0)
    white = rng.normal(size=(300, 8)) + 0.8 * rng.normal(size=(300, 1))
    latent = white[:, :4] @ [0.8, -0.4, 0.3, 0.2] + rng.logistic(size=300)
    X = pd.DataFrame((white + np.arange(8)) * 10.0 ** (np.arange(8) % 3), columns=list("abcdefgh"))
    return Problem(X, 1 / X.std(), {}, np.digitize(latent, [-1.5, 0, 1.5]))
