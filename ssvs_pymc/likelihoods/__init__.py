"""The distributions that a response can have. Each file holds all that is known of one."""

import re

from ssvs_pymc.common.messages import unknown_name
from ssvs_pymc.likelihoods.base import Likelihood
from ssvs_pymc.likelihoods.binomial import Logistic, Probit
from ssvs_pymc.likelihoods.gamma import Gamma
from ssvs_pymc.likelihoods.gaussian import GAUSSIAN
from ssvs_pymc.likelihoods.negative_binomial import NegativeBinomial
from ssvs_pymc.likelihoods.poisson import Poisson
from ssvs_pymc.likelihoods.student_t import StudentT

_ALL = (GAUSSIAN, StudentT(), Logistic(), Probit(), Poisson(), NegativeBinomial(), Gamma())
LIKELIHOODS: dict[str, Likelihood] = {likelihood.name: likelihood for likelihood in _ALL}


def likelihood_named(name: str) -> Likelihood:
    if isinstance(name, str) and name in LIKELIHOODS:
        return LIKELIHOODS[name]
    given = name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)
    letters = re.sub(r"\(.*|[\W_]", "", given).lower()  # "binomial(link=logit)" is "binomial"
    for likelihood in _ALL:
        for names, remedy in likelihood.other_names.items():
            if re.fullmatch(names, letters):
                raise ValueError(
                    f"There is no likelihood named {given!r}. "
                    f"Use likelihood={likelihood.name!r}{remedy}."
                )
    raise unknown_name("likelihood", name, list(LIKELIHOODS))


def readers_of(column: str) -> list[str]:
    """The likelihoods that have this extra column."""
    return [name for name, likelihood in LIKELIHOODS.items() if column in likelihood.columns]
