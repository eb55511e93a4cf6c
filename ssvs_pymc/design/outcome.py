"""What each row has besides predictors: the response, and its companions, such as a weight."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.data.rows import Matrix, Rows, require_rows
from ssvs_pymc.data.values import as_numbers
from ssvs_pymc.design.gaps import Gaps, Tally
from ssvs_pymc.design.table import Table, as_column, column_name
from ssvs_pymc.likelihoods import readers_of
from ssvs_pymc.likelihoods.base import Likelihood

type Extras = dict[str, Floats]  # the companions that there are, by role

_CODE = re.compile(r"[(+*/^~]")


@dataclass(frozen=True)
class Outcome:
    """How the response and its companions were read, so that new rows are read alike.

    Attributes
    ----------
    likelihood : with the response's labels.
    sources : for each companion that the fit has, its column or None.
    """

    name: str
    likelihood: Likelihood
    sources: dict[str, str | None]

    def fitted_rows(self, X: Matrix, response: pd.Series, extras: Extras) -> Rows:
        rows = self.rows(X, response, extras, response.index)
        if self.likelihood.is_constant(rows):
            successes = self.likelihood.trials(rows) is not None and np.asarray(rows.y).any()
            value = "all successes" if successes else response.iloc[0]
            raise ValueError(
                f"The response {self.name!r} is constant ({value} in every row), so there is "
                "nothing to explain. Check the column, and any filter on the rows."
            )
        return rows

    def without_weights(self) -> "Outcome":
        """For new rows whose weights play no part."""
        sources = {role: column for role, column in self.sources.items() if role != "weights"}
        return replace(self, sources=sources)

    def lacking(self, role: str) -> ValueError:
        """The error for new rows without one of the fit's companions."""
        column = self.sources[role]
        from_column = f"give them the column {column!r}, or " if column else ""
        message = f"The fit has {role}, so new rows need {role} too: {from_column}pass {role}=."
        if role == "weights":
            message += (
                " A new observation has the variance sigma**2 / weight. Its mean needs no weight: "
                "use interval='mean' or None in predict, and kind='mean' in predict_draws."
            )
        return ValueError(message)

    def new_extras(
        self,
        given: Mapping[str, Any],
        table: Table | None,
        gaps: Gaps,
        *,
        labelled: bool,
        response: bool,
    ) -> Extras:
        """The companions of new rows: as given, else from the fit's own columns."""
        given, declared = dict(given), self.likelihood.columns
        for role, column in self.sources.items():
            unneeded = role in declared and declared[role].is_part_of_response and not response
            if unneeded or given.get(role) is not None:
                continue
            if table is not None and column is not None and column in table:
                given[role] = column
            elif role != "weights":
                raise self.lacking(role)
        reading = Reading(self.likelihood, given)
        extras = reading.extras(table, gaps.index, labelled=labelled)
        reading.add_gaps(gaps, extras)
        return extras

    def rows(self, X: Matrix, response: pd.Series | None, extras: Extras, index: pd.Index) -> Rows:
        likelihood, weights = self.likelihood, extras.get("weights")
        if weights is not None:
            # A new table of frequencies may have empty cells, and new rows are never dropped.
            valid = weights > 0 if likelihood.has_sigma else weights >= 0
            require_rows(valid, "The weights must be positive", weights, index)
        own = {role: extras[role] for role in likelihood.columns if role in extras}
        for role, values in own.items():
            rule = likelihood.columns[role]
            require_rows(rule.is_valid(values), f"The {role} must be {rule.rule}", values, index)
        y = None if response is None else np.array(likelihood.read(response.rename(self.name), own))
        return Rows(X, y, weights, extras.get("offset"), index, own)


@dataclass(frozen=True)
class Reading:
    """How the user wants rows read.

    Attributes
    ----------
    given : the response's companions by role: weights, offset, and the likelihood's own columns.
        Each is a column's name, an array, one number or None.
    missing : "raise", or "drop" for the rows where a column in use is missing or infinite.
    """

    likelihood: Likelihood
    given: Mapping[str, Any]
    missing: str = "raise"

    def __post_init__(self) -> None:
        if self.missing not in ("raise", "drop"):
            raise ValueError(f"missing must be 'raise' or 'drop', not {self.missing!r}.")
        for role in self.given.keys() - {"weights", "offset", *self.likelihood.columns}:
            if self.given[role] is not None:
                names = " or ".join(readers_of(role))
                raise ValueError(f"{role} goes with a {names} likelihood only.")

    @property
    def named_columns(self) -> list[str]:
        return [column_name(source) for source in self.given.values() if isinstance(source, str)]

    def outcome(self, response: pd.Series) -> Outcome:
        sources = {
            role: column_name(source) if isinstance(source, str) else None
            for role, source in self.given.items()
            if source is not None
        }
        return Outcome(str(response.name), self.likelihood.labelled(response, sources), sources)

    def extras(self, table: Table | None, index: pd.Index, *, labelled: bool) -> Extras:
        extras = {}
        for role, source in self.given.items():
            if source is None:
                continue
            if isinstance(source, str):
                if table is None:
                    raise ValueError(
                        f"{role}={source!r} names a column, but X has no column names."
                    )
                if column_name(source) not in table and _CODE.search(source):
                    raise ValueError(
                        f"There is no column named {source!r}, and {role}= takes no formula code. "
                        "Add those values to the data as a column and give its name, or pass the "
                        "values."
                    )
                column = table[column_name(source)]
            else:
                values = np.full(len(index), source) if np.isscalar(source) else source
                column = as_column(values, role, index, labelled=labelled)
            extras[role] = np.array(as_numbers(column))
        return extras

    def add_gaps(self, gaps: Gaps, extras: Extras) -> None:
        for role, values in extras.items():
            source = self.given[role]
            gaps.add(source if isinstance(source, str) else role, ~np.isfinite(values))

    def usable_rows(self, gaps: Gaps, extras: Extras) -> tuple[Bools, Tally]:
        """The rows that are complete and carry information, and a tally of the others."""
        self.add_gaps(gaps, extras)
        keep, tally = ~gaps.rows, gaps.tally()
        voiding = [role for role, own in self.likelihood.columns.items() if own.voids_row_at_zero]
        for role in ("weights", *voiding):
            if role in extras and (void := keep & (extras[role] == 0)).any():
                tally.void[role] = int(void.sum())
                keep &= ~void
        return keep, tally
