"""Priors on which terms are in the model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaln, logit

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.checks import require_above, whole_number
from ssvs_pymc.messages import listed
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.terms import Terms


@dataclass(frozen=True, repr=False)
class ModelPrior(ABC):
    """What the model priors share."""

    @abstractmethod
    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
        """Log odds by term, infinite for a forced one, and log weights by size."""

    def __post_init__(self) -> None:
        expected, most = self._sizes
        if most is not None:
            whole_number("max_size", most)
        if expected is not None:
            require_above("expected_size", expected)
            if most is not None and expected > most:
                raise ValueError(f"expected_size={expected} is above max_size={most}. Lower it.")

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
        most = self._sizes[1]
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
        return space


@dataclass(frozen=True, repr=False)
class Bernoulli(ModelPrior):
    """Each term is in the model independently.

    Parameters
    ----------
    p : the inclusion probability: a number, one number a term, or a mapping by name, in which a
        term left out has 0.5. A probability of 1 or 0 forces a term in or out.
    expected_size : sets p so that this many terms are expected, before `max_size` and heredity
        restrict the models. With a mapping, it sets the probability of the terms left out.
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

    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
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
        unset = counted & np.isnan(p)
        p[unset] = 0.5
        if self.expected_size is not None:
            given = p[counted & ~unset].sum()
            if not given < self.expected_size <= given + unset.sum():
                raise ValueError(
                    f"expected_size={self.expected_size} is out of reach: with {counted.sum():,} "
                    f"terms to select from, it must be above {given:g} and at most "
                    f"{given + unset.sum():g}."
                )
            p[unset] = (self.expected_size - given) / unset.sum()
        return logit(p), np.zeros(counted.sum() + 1)


@dataclass(frozen=True, repr=False)
class BetaBinomial(ModelPrior):
    """The terms share one inclusion probability, which has a Beta(a, b) prior.

    At a = b = 1 every model size is equally likely, which corrects for the number of terms tried
    (Scott and Berger 2010).

    Parameters
    ----------
    a, b : the shapes of the beta distribution.
    expected_size : sets b so that this many terms are expected, before `max_size` and heredity
        restrict the models.
    max_size : the most terms that a model may hold, besides those in `always`.
    """

    a: float = 1
    b: float = 1
    expected_size: float | None = None
    max_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_above("a", self.a)
        require_above("b", self.b)
        if self.expected_size is not None and self.b != 1:
            raise ValueError("expected_size sets b. Give one of them, not both.")

    def _weights(self, terms: Terms, counted: Bools) -> tuple[Floats, Floats]:
        count, b = int(counted.sum()), self.b
        if self.expected_size is not None:
            if self.expected_size >= count:
                raise ValueError(
                    f"expected_size={self.expected_size} is out of reach: it must be below the "
                    f"number of terms to select from, {count:,}."
                )
            b = self.a * (count / self.expected_size - 1)
        size = np.arange(count + 1)
        return np.zeros(len(terms)), betaln(self.a + size, b + (count - size)) - betaln(self.a, b)


def default_model_prior(terms: int, wide: bool) -> BetaBinomial:
    """Wide data cannot rule out large models by themselves, so the prior expects about one term."""
    return BetaBinomial(1, terms if wide else 1)
