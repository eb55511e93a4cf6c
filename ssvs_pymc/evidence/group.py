"""Selection of models and families across subjects or data sets, from their log evidences."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import digamma, expit, gammainc, gammainccinv, gammaincinv, gammaln, softmax

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import listed
from ssvs_pymc.evidence.given import log_family_evidence

TOLERANCE = 1e-12  # on the variational counts, as a share of their sum
TAIL = 1e-15
NODES = 2000


def _checked(lme: ArrayLike) -> pd.DataFrame:
    if not hasattr(lme, "columns") and not isinstance(lme, dict) and np.ndim(lme) != 2:
        raise ValueError("lme must be a table with one row a subject and one column a model.")
    table = pd.DataFrame(
        lme, columns=None if isinstance(lme, dict) else getattr(lme, "columns", None)
    )
    kinds = np.array([dtype.kind for dtype in table.dtypes], dtype=str)
    labels = ~np.isin(kinds, list("iuf"))
    if len(table) > 2 and "f" in kinds:
        for place in np.flatnonzero(np.isin(kinds, list("iu"))):
            own = table.iloc[:, place]
            labels[place] = own.is_unique and own.min() >= 0
    if labels.any():
        raise ValueError(
            f"lme holds text or subject numbers in {listed(table.columns[labels])}. Move a column "
            "of labels to the index with set_index, and give log evidences as floats."
        )
    if not len(table) or table.shape[1] < 2:
        raise ValueError(f"lme needs a subject and two models, but has the shape {table.shape}.")
    values = table.to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~(values < np.inf)).any():
        raise ValueError(
            f"lme is missing or infinite for the subjects {listed(table.index[bad.any(axis=1)])}, "
            f"in the models {listed(table.columns[bad.any(axis=0)])}. Fit or drop those subjects."
        )
    return pd.DataFrame(
        values, table.index, table.columns.set_names([None] * table.columns.nlevels)
    )


def _by_family(
    lme: pd.DataFrame, families: ArrayLike | None, within: ArrayLike | None
) -> pd.DataFrame:
    """(row, family) log evidences; a model is its own family if there are none."""
    if families is None:
        if within is not None:
            raise ValueError("within weighs the models inside each family, so it needs families.")
        table = lme if lme.columns.nlevels > 1 else lme.rename_axis(columns="model")
    else:
        rows = [log_family_evidence(row, families, within) for _, row in lme.iterrows()]
        table = pd.DataFrame(np.array(rows), lme.index, rows[0].index)
    if (impossible := (table == -np.inf).all(axis=1).to_numpy()).any():
        raise ValueError(f"No model has any evidence for {listed(table.index[impossible])}.")
    return table


def fixed_effects(
    lme: ArrayLike, families: ArrayLike | None = None, within: ArrayLike | None = None
) -> pd.DataFrame:
    """Compare models or families, assuming that one model holds for every subject.

    Parameters
    ----------
    lme : (subject, model) log model evidences.
    families : one label a model, to compare families instead.
    within : one prior weight a model, normalised inside each family. None is uniform.

    Returns
    -------
    DataFrame by model or family with the group's `log_evidence`, `log_bf` against the best, and
    `posterior` under equal prior probabilities.
    """
    summed = _checked(lme).sum().to_frame("the whole group").T
    evidence = _by_family(summed, families, within).iloc[0]
    log_bf = evidence - evidence.max()
    return pd.DataFrame({"log_evidence": evidence, "log_bf": log_bf, "posterior": softmax(log_bf)})


def _dirichlet_counts(evidence: Floats) -> Floats:
    """The variational fixed point, from prior counts of 1."""
    alpha, change = np.ones(evidence.shape[1]), np.inf
    while change > TOLERANCE * alpha.sum():
        weights = np.exp(digamma(alpha))
        updated = 1 + weights * ((1 / (evidence @ weights)) @ evidence)
        alpha, change = updated, abs(updated - alpha).max()
    return alpha


def _omnibus_risk(evidence: Floats, alpha: Floats) -> float:
    """The posterior probability that all frequencies are equal (Rigoux et al. 2014)."""
    log_frequency = digamma(alpha) - digamma(alpha.sum())
    divergence = gammaln(alpha.sum()) - gammaln(alpha).sum() - gammaln(len(alpha))
    divergence += (alpha - 1) @ log_frequency
    free_energy = np.log(evidence @ np.exp(log_frequency)).sum() - divergence
    return float(expit(np.log(evidence.mean(axis=1)).sum() - free_energy))


def exceedance(alpha: Floats) -> Floats:
    """The chance that each part of a Dirichlet is the largest, as that of independent gammas."""
    ends = gammaincinv(alpha.max(), TAIL), gammainccinv(alpha.max(), TAIL / len(alpha))
    x, shape = np.geomspace(*ends, NODES), alpha[:, None]
    log_below = np.log(gammainc(shape, x))
    log_integrand = shape * np.log(x) - x - gammaln(shape) + log_below.sum(axis=0) - log_below
    return softmax(log_integrand).sum(axis=1)


def random_effects(
    lme: ArrayLike, families: ArrayLike | None = None, within: ArrayLike | None = None
) -> pd.DataFrame:
    """Compare models or families, letting each subject have its own (Stephan et al. 2009).

    Parameters
    ----------
    lme : (subject, model) log model evidences.
    families : one label a model, to compare families instead. Each family has a prior count of 1,
        however many models it holds.
    within : one prior weight a model, normalised inside each family. None is uniform.

    Returns
    -------
    DataFrame by model or family with `alpha`, the counts of the Dirichlet posterior of their
    frequencies in the population; the expected `frequency`; `exceedance`, the probability of
    being the most frequent; `protected_exceedance`, which allows that all are equally frequent;
    and `omnibus_risk`, the probability that they are, which is the same in every row.
    """
    table = _by_family(_checked(lme), families, within)
    evidence = softmax(table.to_numpy(), axis=1)  # each subject's own constant cancels
    alpha = _dirichlet_counts(evidence)
    largest, risk = exceedance(alpha), _omnibus_risk(evidence, alpha)
    return pd.DataFrame(
        {
            "alpha": alpha,
            "frequency": alpha / alpha.sum(),
            "exceedance": largest,
            "protected_exceedance": (1 - risk) * largest + risk / len(alpha),
            "omnibus_risk": risk,
        },
        table.columns,
    )
