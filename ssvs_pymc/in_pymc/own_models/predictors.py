"""The X of `spike_slab`, as a checked design and as a part of the model's graph."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from scipy import sparse

from ssvs_pymc import design as designs
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.rows import Matrix, dense
from ssvs_pymc.design.table import Table, is_table
from ssvs_pymc.in_pymc.declaration.custom import Tensor, times
from ssvs_pymc.in_pymc.steps.slab_block import MOST_COLUMNS

_STAND_IN = "response_of_spike_slab"


def _labelled(X: Tensor, model: pm.Model) -> Any:
    """The tensor's value now, with its columns named by the model's coords."""
    if random := [own.name for own in ancestors([X]) if own in model.basic_RVs]:
        raise ValueError(
            f"X depends on the random variable {listed(random)}, but spike_slab scales its prior "
            "to X. Give an array, a data frame or pm.Data."
        )
    values, dims = X.eval(mode="FAST_COMPILE"), model.named_vars_to_dims.get(X.name) or [None]
    if values.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {values.shape}.")
    names = model.coords.get(dims[-1])
    return values if names is None else pd.DataFrame(dense(values), columns=list(names))


def _require_few(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"spike_slab takes up to {MOST_COLUMNS:,} columns, and X has {columns:,}. "
            "Regression has no such limit."
        )


def _design(X: Any, groups: Mapping[Any, Any] | None) -> designs.Design:
    if is_table(X) and not isinstance(X, Mapping):
        X = Table(X).frame
    if len(shape := np.shape(X)) == 0 or isinstance(X, Mapping):
        raise TypeError(f"X must be an array, a data frame or pm.Data, not {type(X).__name__}.")
    _require_few(math.prod(shape[1:]))
    # A design needs some response. A seed that users pick too would make it a copy of a column.
    noise = np.random.default_rng(list(_STAND_IN.encode())).standard_normal(shape[0])
    try:
        if groups is None and isinstance(X, pd.DataFrame):
            return designs.from_formula(f"{_STAND_IN} ~ .", X.assign(**{_STAND_IN: noise}))
        return designs.from_arrays(X, noise, groups=groups)
    except ValueError as error:  # only the user can drop rows, from the whole model
        raise ValueError(str(error).replace("pass missing='drop' to ", "")) from None


class Predictors:
    """X as it was at the declaration (`design`), and as the graph holds it (`tensor`)."""

    def __init__(self, X: Any, groups: Mapping[Any, Any] | None, model: pm.Model) -> None:
        self.follows_data = isinstance(X, Variable)
        self.design = design = _design(_labelled(X, model) if self.follows_data else X, groups)
        _require_few(len(design.terms.columns))  # now with the levels of factors
        constant = design.constant[design.terms.term_of_column]
        if (ones := constant & (dense(design.rows.X[:1])[0] != 0)).any():
            raise ValueError(
                f"Column {listed(np.array(design.terms.columns)[ones].tolist())} of X is constant. "
                "Leave it out, and give the model an intercept of its own."
            )
        if self.follows_data:
            kept = getattr(design.encoder, "kept", None)
            self.tensor = X if kept is None else X[:, kept]
        elif sparse.issparse(design.rows.X):
            self.tensor = design.rows.X
        else:
            self.tensor = np.array(design.rows.X, dtype=np.float64)

    def times(self, beta: Tensor) -> Tensor:
        return times(self.tensor, beta)

    def now(self) -> Matrix:
        """The columns, after any `pm.set_data`."""
        return self.tensor.eval(mode="FAST_COMPILE") if self.follows_data else self.design.rows.X
