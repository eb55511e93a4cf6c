"""A prior whose values are fixed already, as a loaded fit's are."""

from dataclasses import dataclass, replace

import numpy as np

from ssvs_pymc.common.arrays import Ints
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.priors.normal import CoefficientPrior, GeorgeMcCulloch
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab


@dataclass(frozen=True, eq=False)
class Layout:
    """What a prior's values were settled for.

    Attributes
    ----------
    columns, term_of_column : the selectable columns' names and terms, in the order of the values.
    always : the names of the columns with a flat prior.
    """

    columns: tuple[str, ...]
    term_of_column: Ints
    always: tuple[str, ...]
    rows: int
    likelihood: type

    @classmethod
    def of(cls, reduction: Reduction) -> "Layout":
        names = np.array(reduction.terms.columns, dtype=object)
        return cls(
            tuple(names[reduction.columns]),
            reduction.term_of_column,
            tuple(names[reduction.flat_columns]),
            reduction.scatter.count,
            type(reduction.likelihood),
        )


def _reordered(scales: Scales, order: Ints) -> Scales:
    """Column i of the result is column order[i] of `scales`."""
    mixed = np.argsort(order)[scales.mixed]
    ascending = np.argsort(mixed)
    correlation = scales.correlation
    return replace(
        scales,
        spike=scales.spike[order],
        slab=scales.slab[order],
        mixed=mixed[ascending],
        mixing=scales.mixing[np.ix_(ascending, ascending)],
        correlation=None if correlation is None else correlation[np.ix_(order, order)],
    )


@dataclass(frozen=True, repr=False, eq=False)
class Settled(CoefficientPrior):
    """It suits any regression on the same columns, which it finds by name.

    Attributes
    ----------
    text : the call that made the prior whose values these are.
    learned : its `learns_slab`.
    """

    values: Scales | ZellnerSlab
    layout: Layout
    text: str
    learned: bool

    @property
    def learns_slab(self) -> bool:
        return self.learned

    def resolve(self, reduction: Reduction, space: ModelSpace) -> Scales | ZellnerSlab:
        own, other = self.layout, Layout.of(reduction)
        if other.likelihood != own.likelihood:
            raise self._refusal("has another likelihood")
        self._positions(other.always, own.always, "in always")
        order = self._positions(other.columns, own.columns, "among the columns to select")
        self._require_same_grouping(own.term_of_column[order], other.term_of_column)
        if isinstance(self.values, ZellnerSlab):
            if other.rows != own.rows:
                raise self._refusal(f"has {other.rows:,} rows, not {own.rows:,}, and they set g")
            return self.values
        if self._parts_interactions_from_parents(self.values) and space.heredity != "strong":
            raise self._refusal("lacks the strong heredity that its interactions were scaled for")
        if not self.values.nu.any():
            GeorgeMcCulloch(1, 1, nu=0).resolve(reduction, space)  # refuses an improper posterior
        return _reordered(self.values, order)

    def _positions(self, names: tuple[str, ...], own: tuple[str, ...], where: str) -> Ints:
        """Where each of `names` is in `own`, which must hold the same ones."""
        known = Terms.one_column_each(own)  # whose index matches a:b with b:a
        order = np.zeros(len(names), dtype=np.int64)
        for at, name in enumerate(names):
            try:
                order[at] = known.index(name)
            except ValueError:
                raise self._refusal(f"also has {name!r} {where}") from None
        uses = np.bincount(order, minlength=len(own))
        if unmatched := [own[at] for at in np.flatnonzero(uses != 1)]:
            raise self._refusal(f"has no match for {listed(unmatched)} {where}")
        return order

    def _require_same_grouping(self, own_terms: Ints, other_terms: Ints) -> None:
        pairs = set(zip(own_terms.tolist(), other_terms.tolist(), strict=True))
        if not len(pairs) == len(np.unique(own_terms)) == len(np.unique(other_terms)):
            raise self._refusal("groups the columns into other terms")

    def _parts_interactions_from_parents(self, scales: Scales) -> bool:
        terms = self.layout.term_of_column[scales.mixed]
        return bool(scales.mixing[terms[:, None] != terms].any())

    def _refusal(self, difference: str) -> ValueError:
        return ValueError(
            f"This prior holds the values that {self.text} had in a saved fit, and this regression "
            f"{difference}. Give it a new prior, which will take its values from these data."
        )

    def __repr__(self) -> str:
        return self.text
