"""The distribution of the response, given its linear predictor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ssvs_pymc.declaration.custom import Tensor
from ssvs_pymc.design import Rows


def _distribution(
    likelihood: str, linear: Tensor, given: Mapping[str, Tensor], rows: Rows
) -> tuple[Any, dict[str, Tensor]]:
    if "sigma" in given:
        spread = given["sigma"] if rows.weights is None else given["sigma"] / np.sqrt(rows.weights)
        kind = pm.StudentT if "nu" in given else pm.Normal
        return kind, {**given, "mu": linear, "sigma": spread}
    if likelihood in ("poisson", "negative_binomial"):
        return pm.NegativeBinomial if given else pm.Poisson, {**given, "mu": pt.exp(linear)}
    if likelihood == "probit":  # as log odds, which stay finite far into the tails
        linear = pm.logcdf(pm.Normal.dist(), linear) - pm.logcdf(pm.Normal.dist(), -linear)
    if rows.trials is None:
        return pm.Bernoulli, {"logit_p": linear}
    return pm.Binomial, {"n": rows.trials.astype(np.int64), "logit_p": linear}


def observe(likelihood: str, linear: Tensor, given: Mapping[str, Tensor], rows: Rows) -> None:
    """Declare y. A weight divides sigma**2 or, where there is none, multiplies the log density."""
    kind, parameters = _distribution(likelihood, linear, given, rows)
    if rows.weights is None or "sigma" in given:
        kind("y", **parameters, observed=rows.y, dims="obs")
        return

    def dist(*values: Tensor) -> Tensor:
        return kind.dist(**dict(zip(parameters, values, strict=False)), size=values[-1])

    def logp(y: Tensor, *values: Tensor) -> Tensor:
        return rows.weights * pm.logp(dist(*values, None), y)

    options = {"dist": dist, "logp": logp, "class_name": f"Weighted{kind.__name__}"}
    pm.CustomDist("y", *parameters.values(), **options, observed=rows.y, dims="obs")
