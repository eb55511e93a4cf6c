"""Family evidence from log model evidences that were computed anywhere."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssvs_pymc.common.messages import listed


def _by_model(name: str, given: object, models: pd.Index) -> pd.Series:
    """One value a model: by name if both sides have names, else by position."""
    values = pd.Series(given)
    if len(values) != len(models):
        raise ValueError(
            f"{name} has {len(values)} values for {len(models)} models. Give one each."
        )
    named = isinstance(given, dict | pd.Series) and not models.equals(values.index)
    if named and models.is_unique and set(values.index) == set(models):
        values = values.loc[models]
    elif named and not any(isinstance(index, pd.RangeIndex) for index in (models, values.index)):
        raise ValueError(f"{name} is labelled {listed(values.index)}, but lme {listed(models)}.")
    if (missing := values.isna().to_numpy()).any():
        raise ValueError(f"{name} is missing for the models {listed(models[missing])}.")
    return values.reset_index(drop=True)


def log_family_evidence(
    lme: ArrayLike, families: ArrayLike, within: ArrayLike | None = None
) -> pd.Series:
    """The log evidence of each family: the log of the prior-weighted mean of its evidences.

    Parameters
    ----------
    lme : one log model evidence a model.
    families : one family label a model.
    within : one prior weight a model, normalised inside each family. None is uniform.

    Returns
    -------
    Series by label, in order of first appearance.

    Examples
    --------
    >>> log_family_evidence([-5000, -5001, -5002], ["a", "a", "b"]).round(3).to_dict()
    {'a': -5000.38, 'b': -5002.0}
    """
    if np.ndim(lme) > 1:
        raise ValueError("lme must hold one value a model. For many subjects use random_effects.")
    models = pd.Series(lme).index
    values = _by_model("lme", lme, models).to_numpy(dtype=float)
    codes, labels = pd.factorize(_by_model("families", families, models))
    weights = np.ones(len(models))
    if within is not None:
        weights = _by_model("within", within, models).to_numpy(dtype=float)
    if (values == np.inf).any():
        raise ValueError(f"lme is infinite for the models {listed(models[values == np.inf])}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("within must hold finite weights, none negative.")
    totals = np.bincount(codes, weights)
    if not totals.all():
        raise ValueError(f"within gives no weight to any model of {listed(labels[totals == 0])}.")
    evidence = np.full(len(labels), -np.inf)
    held = weights > 0
    np.logaddexp.at(evidence, codes[held], values[held] + np.log(weights[held]))
    return pd.Series(evidence - np.log(totals), labels.rename("family"), name="log_evidence")
