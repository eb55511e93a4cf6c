"""Priors on which terms are in the model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, logit, logsumexp

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.common.checks import require_above, require_share, whole_number
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.priors.mean_size import log_odds_for, mean_of, out_of_reach
from ssvs_pymc.priors.space import ModelSpace

SERIES_LENGTH = 5000
MOST_RATE = 0.5  # of the default; without a limit, a narrow slab would take in every term


@dataclass(frozen=True, repr=False)
class ModelPrior(ABC):
    """What the model priors share."""

    @abstractmethod
    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
        """Log odds by term, infinite for a forced one, and log weights by size."""

    @abstractmethod
    def _with_mean_size(self, space: ModelSpace, wanted: float) -> ModelSpace:
        """The space that `_weights` gave, weighted anew so that its mean size is as wanted."""

    def __post_init__(self) -> None:
        expected, most = self._sizes
        if most is not None:
            whole_number("max_size", most)
        if expected is not None:
            require_above("expected_size", expected)
            if most is not None and expected > most:
                raise ValueError(f"expected_size={expected} is above max_size={most}. Lower it.")

    @property
    def limits_rate(self) -> bool:
        return vars(self).get("max_rate") is not None

    @property
    def _sizes(self) -> tuple[float | None, int | None]:
        return vars(self)["expected_size"], vars(self)["max_size"]

    def __repr__(self) -> str:
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None or (
                field.name in ("p", "b") and self._sizes[0] and value == field.default
            ):
                continue  # not given, or set by expected_size
            long = isinstance(value, tuple | dict) and len(value) > 8
            shown.append(f"{field.name}={f'<{len(value):,} values>' if long else repr(value)}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def space(
        self,
        terms: Terms,
        always: Bools | None = None,
        never: Bools | None = None,
        heredity: str | None = "strong",
    ) -> ModelSpace:
        """Lay the prior out over the terms of a design.

        Parameters
        ----------
        always, never : masks of the terms that are in every model, or in none. The prior does not
            count them. Under strong heredity the parents of an `always` term are forced in, and
            are still counted. The child of a `never` term ignores that parent.
        heredity : "strong" (an interaction needs all its parents), "weak" (any one) or None.
        """
        if heredity not in ("strong", "weak", None):
            raise ValueError(f"heredity must be 'strong', 'weak' or None, not {heredity!r}.")
        nothing = np.zeros(len(terms), dtype=bool)
        always, never = (nothing if mask is None else mask for mask in (always, never))
        counted = ~(always | never)
        parents: tuple[tuple[int, ...], ...] = ((),) * len(terms)
        if heredity and any(terms.parents):
            parents = tuple(tuple(term for term in own if not never[term]) for own in terms.parents)
        log_odds, log_size = self._weights(terms, counted)
        expected, most = self._sizes
        space = ModelSpace(
            terms=terms,
            counted=counted,
            always=always,
            forced_in=always | (counted & (log_odds == np.inf)),
            forced_out=never | (counted & (log_odds == -np.inf)),
            log_odds=np.where(counted & np.isfinite(log_odds), log_odds, 0.0),
            log_size=log_size,
            heredity=heredity if any(parents) else None,
            parents=parents,
        ).restrict(at_most=None if most is None else int(most))
        if clash := terms.named(space.forced_in & space.forced_out):
            raise ValueError(
                f"{listed(clash)} must be in every model and also in none. Check always, the "
                "probabilities of 0 and 1, and the parents that heredity requires."
            )
        if space.is_empty:
            raise ValueError(
                f"max_size={most} leaves no room for what every model must hold: "
                f"{listed(terms.named(space.forced_in & counted))} and any parents that heredity "
                "requires. Raise max_size."
            )
        return space if expected is None else self._with_mean_size(space, expected)


@dataclass(frozen=True, repr=False)
class Bernoulli(ModelPrior):
    """Each term is in the model independently.

    Parameters
    ----------
    p : the inclusion probability: a number, one number a term, or a mapping by name, in which a
        term left out has 0.5. A probability of 1 or 0 forces a term in or out.
    expected_size : sets p so that the models which `max_size` and heredity allow have this mean
        size. With a mapping, it sets the probability of the terms left out.
    max_size : the most terms that a model may hold, besides those in `always`.
    """

    p: ArrayLike | Mapping[str, float] = 0.5
    expected_size: float | None = None
    max_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.p
        if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
            given = given.to_dict()
        by_name = given if isinstance(given, Mapping) else None
        values = np.asarray(given if by_name is None else list(by_name.values()))
        if values.dtype.kind not in "biuf" or values.ndim > 1:
            raise ValueError("p must be a number, one number a term, or a mapping by term name.")
        if (bad := ~((values >= 0) & (values <= 1))).any():
            raise ValueError(
                f"p must lie between 0 and 1, but holds {listed(values[bad].tolist())}."
            )
        plain = values.astype(float).tolist()
        if by_name is not None:
            plain = dict(zip(by_name, plain, strict=True))
        elif self.expected_size is not None and plain != 0.5:
            raise ValueError("expected_size sets p. Give one of them, not both.")
        object.__setattr__(self, "p", tuple(plain) if isinstance(plain, list) else plain)

    def _given(self, terms: Terms, counted: Bools) -> Floats:
        """(term,) the probabilities that p gives, and NaN for the rest."""
        p = np.full(len(terms), np.nan)
        if isinstance(self.p, dict):
            p[[terms.index(name) for name in self.p]] = list(self.p.values())
        elif isinstance(self.p, tuple):
            if len(self.p) not in (len(terms), counted.sum()):
                raise ValueError(
                    f"p has {len(self.p):,} values, but there are {len(terms):,} terms: "
                    f"{listed(terms.names)}. Give one a term, or a mapping by name."
                )
            p[counted | (len(self.p) == len(terms))] = self.p
        elif self.expected_size is None:
            p[:] = self.p
        return p

    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
        p = np.nan_to_num(self._given(terms, counted), nan=0.5)
        return logit(p), np.zeros(counted.sum() + 1)

    def _with_mean_size(self, space: ModelSpace, wanted: float) -> ModelSpace:
        p = np.where(space.free, self._given(space.terms, space.counted), space.forced_in)
        unset = np.isnan(p)

        def weighted(log_odds: float) -> ModelSpace:
            return replace(space, log_odds=np.where(unset, log_odds, space.log_odds))

        def mean_size(log_odds: float) -> float:
            if (unset == space.free).all():  # the odds only tilt the sizes, so count just once
                counts = space.log_weight_by_size
                return mean_of(counts + log_odds * np.arange(len(counts)))
            return mean_of(weighted(log_odds).log_weight_by_size)

        given = p[space.counted & ~unset].sum()
        most = given + unset.sum()
        if wanted == most and unset.any():  # p is 1
            full = space.restrict(include=unset)
            if not full.is_empty and math.isclose(full.inclusion[space.counted].sum(), wanted):
                return full
        if not space.combines_freely:
            return weighted(log_odds_for(wanted, mean_size))
        if not given < wanted < most:
            raise out_of_reach(wanted, given, most)
        return weighted(logit((wanted - given) / unset.sum()))


def _log_chances_below(rate: float, a: Floats, b: Floats) -> Floats:
    """log P(Beta(a, b) < rate), where a rises and b falls by 1 an entry.

    `betainc` underflows from a thousand terms. So this sums the differences between entries, and
    for the last entry those of a series in a alone, which by then falls fast.
    """
    steps = a * math.log(rate) + (b - 1) * math.log1p(-rate) - np.log(a) - betaln(a, b)
    if (last := betainc(a[-1], b[-1], rate)) > 1e-200:
        steps[-1] = math.log(last)
    else:
        more = a[-1] + np.arange(SERIES_LENGTH)
        series = more * math.log(rate) - np.log(more) - betaln(more, b[-1])
        steps[-1] = logsumexp(series) + b[-1] * math.log1p(-rate)
    return np.logaddexp.accumulate(steps[::-1])[::-1]


@dataclass(frozen=True, repr=False)
class BetaBinomial(ModelPrior):
    """The terms share one inclusion probability, which has a Beta(a, b) prior.

    At a = b = 1 every model size is equally likely, which corrects for the number of terms tried
    (Scott and Berger 2010).

    Parameters
    ----------
    a, b : the shapes of the beta distribution.
    expected_size : sets b so that the models which `max_size` and heredity allow have this mean
        size.
    max_size : the most terms that a model may hold, besides those in `always`.
    max_rate : cuts the beta distribution off here. At 0.5 no term is likelier in than out before
        its own evidence is seen, however many others are in.
    """

    a: float = 1
    b: float = 1
    expected_size: float | None = None
    max_size: int | None = None
    max_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_above("a", self.a)
        require_above("b", self.b)
        if self.expected_size is not None and self.b != 1:
            raise ValueError("expected_size sets b. Give one of them, not both.")
        if self.max_rate is not None:
            require_share("max_rate", self.max_rate, 0.5)
            if self.expected_size is not None:
                raise ValueError("Give expected_size or max_rate, not both.")

    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
        return np.zeros(len(terms)), self._log_size(int(counted.sum()), self.b)

    def _log_size(self, count: int, b: float) -> Floats:
        size = np.arange(count + 1, dtype=np.float64)
        shapes: tuple[Any, Any] = self.a + size, b + (count - size)
        weights = betaln(*shapes) - betaln(self.a, b)
        if self.max_rate is None:
            return weights
        below = _log_chances_below(self.max_rate, *shapes)
        whole = _log_chances_below(self.max_rate, np.array([self.a]), np.array([b]))
        return weights + below - whole

    def _with_mean_size(self, space: ModelSpace, wanted: float) -> ModelSpace:
        count = int(space.counted.sum())
        if space.combines_freely and not space.size(space.forced_in):
            if wanted >= count:
                raise out_of_reach(wanted, 0, count)
            return replace(space, log_size=self._log_size(count, self.a * (count / wanted - 1)))
        counts = space.uniform().log_weight_by_size
        largest = len(counts) - 1

        def log_size(log_odds: float) -> Floats:
            # Size k weighs Gamma(a + k) Gamma(b + count - k). That is finite for every allowed size
            # down to b = largest - count, and under max_size most means need such a negative b.
            size, b_above_least = np.arange(largest), math.exp(-log_odds)
            ratios = (self.a + size) / (b_above_least + (largest - 1 - size))
            return np.r_[0, np.log(ratios).cumsum()]

        weights = log_size(log_odds_for(wanted, lambda odds: mean_of(counts + log_size(odds))))
        padded = np.pad(weights, (0, count - largest), constant_values=-np.inf)
        return replace(space, log_size=padded)


def learned_model_prior(terms: int, rows: int) -> BetaBinomial:
    """The default that goes with a learned slab.

    It expects up to ten terms, and nearer one as they outnumber the rows, which then cannot rule
    out large models by themselves.
    """
    share = (terms + 5 * rows) / (terms + 50 * rows)
    return BetaBinomial(1, max(round(share * terms), 1), max_rate=MOST_RATE)


def default_model_prior(reduction: Reduction, learned_slab: bool) -> BetaBinomial:
    """Beside a slab of the user's own it is the textbook one, which expects a term in wide data."""
    terms = int(np.count_nonzero(np.diff(reduction.first_column)))
    if learned_slab:
        return learned_model_prior(terms, reduction.df)
    return BetaBinomial(1, terms if reduction.is_wide else 1)
