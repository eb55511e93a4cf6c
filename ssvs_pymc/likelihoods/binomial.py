"""Two outcomes, or successes out of `trials`, behind a logit or a probit link."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.scalar as ps
from scipy import special
from scipy.special import gammaln

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.rows import Rows, is_count, require_rows
from ssvs_pymc.data.values import as_codes, as_numbers, holds_labels, label_of, levels_of
from ssvs_pymc.kernels.densities import LOGISTIC, PROBIT, KernelRows
from ssvs_pymc.likelihoods.base import ExtraColumn, Given, GlmLikelihood
from ssvs_pymc.likelihoods.counts import count_quantile


class Binomial(GlmLikelihood):
    """`labels` are (failure, success). A subclass gives the link, which is symmetric."""

    response_kind = "binary"
    parameters = ()
    distributions = ("bernoulli", "binomial")
    columns: ClassVar = {"trials": ExtraColumn("whole numbers from 0", is_count, True)}

    kernel: ClassVar[int]
    chance: ClassVar[np.ufunc]
    log_chance: ClassVar[np.ufunc]

    @abstractmethod
    def log_odds(self, linear: Any) -> Any:
        """Of a tensor."""

    def labelled(self, response: pd.Series, columns: Collection[str]) -> Self:
        return self if "trials" in columns else replace(self, labels=_labels(response))

    def read(self, response: pd.Series, extra: Mapping[str, Floats]) -> Floats:
        if self.labels is not None:
            return as_codes(response, [label_of(label) for label in self.labels]).astype(np.float64)
        y, meaning = as_numbers(response), "a count up to trials" if extra else "0 or 1"
        rule = f"The response {response.name!r} must be {meaning}"
        remedy = "Give the number of successes, with the number of attempts as trials=."
        require_rows(is_count(y) & (y <= extra.get("trials", 1)), rule, y, response.index, remedy)
        return y

    def trials(self, rows: Rows) -> Floats | None:
        return rows.extra.get("trials")

    def bounds(self, rows: Rows) -> tuple[Any, Any]:
        return 0, rows.extra.get("trials", 1)

    def is_constant(self, rows: Rows) -> bool:
        return any(np.all(rows.y == bound) for bound in self.bounds(rows))

    def distribution(self, linear: Any, given: Given, rows: Rows) -> tuple[Any, dict[str, Any]]:
        if (trials := self.trials(rows)) is None:
            return pm.Bernoulli, {"logit_p": self.log_odds(linear)}
        return pm.Binomial, {"n": trials.astype(np.int64), "logit_p": self.log_odds(linear)}

    def mean(self, linear: Floats, given: Given, rows: Rows) -> Floats:
        return _trials_by_row(rows) * self.chance(linear)

    def quantile(self, share: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        def cdf(count: Floats, trials: Floats, failure: Floats) -> Floats:
            return np.where(count < trials, special.betainc(trials - count, count + 1, failure), 1)

        failure = self.chance(-linear)
        if self.trials(rows) is None:
            return (share > failure).astype(float)
        mean = self.mean(linear, given, rows)
        return count_quantile(share, mean, mean * failure, cdf, _trials_by_row(rows), failure)

    def log_density(self, y: Floats, linear: Floats, given: Given, rows: Rows) -> Floats:
        trials = _trials_by_row(rows)
        ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return ways + y * self.log_chance(linear) + (trials - y) * self.log_chance(-linear)

    def kernel_rows(self, y: Floats, rows: Rows) -> KernelRows:
        weight, trials = rows.weights_or_ones, rows.extra.get("trials", 1.0)
        ways = gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
        return KernelRows(self.kernel, weight * y, weight * trials, weight * ways)


class Logistic(Binomial):
    name, kernel = "logistic", LOGISTIC
    chance, log_chance = special.expit, special.log_expit
    link_operations = (ps.Sigmoid,)
    other_names: ClassVar = {
        "(quasi)?binom(ial)?|bernoulli|binary|logit": (
            " or 'probit', with trials= if the response counts successes"
        )
    }

    def log_odds(self, linear: Any) -> Any:
        return linear

    def link_sd(self, rows: Rows) -> float:
        return math.pi / math.sqrt(3)


class Probit(Binomial):
    name, kernel = "probit", PROBIT
    chance, log_chance = special.ndtr, special.log_ndtr
    link_operations = (ps.Erf, ps.Erfc)

    def log_odds(self, linear: Any) -> Any:
        return pm.logcdf(pm.Normal.dist(), linear) - pm.logcdf(pm.Normal.dist(), -linear)


def _trials_by_row(rows: Rows) -> Floats:
    return np.reshape(rows.extra.get("trials", 1.0), (-1, 1))


def _labels(response: pd.Series) -> tuple[Any, ...] | None:
    if not holds_labels(response):
        values = np.unique(as_numbers(response))
        coded = len(values) == 2 and (values % 1 == 0).all() and values.tolist() != [0, 1]
        return tuple(map(int, values)) if coded else None
    levels = levels_of(response)
    if len(levels) > 2 or (len(levels) == 2 and levels[0].casefold() == levels[1].casefold()):
        raise ValueError(
            f"The response {response.name!r} must have two labels, but has {listed(levels)}. "
            "Spell each of the two outcomes in one way."
        )
    return None if levels == ["0", "1"] else tuple(levels)
