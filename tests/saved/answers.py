"""What a saved fit is asked, once when its file is made and again by every later release."""

import numpy as np
import pandas as pd

import ssvs_pymc as ssvs
from ssvs_pymc.priors.scales import Scales


def stored(fit, question):
    """What the file itself holds. Position weighs each draw, so that their order counts too."""
    answers = {"pip": fit.pip, "log_size": fit.space.log_size, "log_odds": fit.space.log_odds}
    for group in fit.idata.children.values():
        for name, draws in group.data_vars.items():
            values = draws.to_numpy().ravel()
            answers[f"{group.name}/{name}"] = values @ np.linspace(1, 2, len(values))
    return answers


def derived(fit, question):
    """What follows from the file with no simulation."""
    answers = {"size_prior": fit.model_size()["prior"]}
    if fit.regression is None:
        return answers
    new = question["new"]
    new = pd.DataFrame(new) if isinstance(new, dict) else np.array(new)
    given = {name: np.array(values) for name, values in question["given"].items()}
    answers["prediction"] = fit.predict(new, interval="mean", **given)
    answers["density"] = fit.log_predictive_density(new, question["y"], **given)
    answers["coefficients"] = fit.summary()[["mean", "sd"]]
    if isinstance(fit.regression.posterior.prior, Scales):
        answers["prior_scales"] = fit.regression.prior_scales
    return answers


def evidences(fit, question):
    """Log evidences with and without one term, and their Monte Carlo errors."""
    with_term = ssvs.has(question["term"])
    table = fit.compare_families({"with": with_term, "without": ~with_term})
    return {"log_evidence": table["log_evidence"], "mcse": table["mcse"]}


def shrinkage(fit, question):
    """A `ShrinkageFit` has no models to ask about."""
    return {
        "summary": fit.summary().select_dtypes("number"),
        "prediction": fit.predict(pd.DataFrame(question["new"]), interval="mean"),
    }
