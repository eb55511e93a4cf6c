"""What each row has besides predictors: the response, a weight, an offset and trials."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.design.rows import Gaps, Matrix, Rows, Tally, located
from ssvs_pymc.design.table import Table, as_column, column_name
from ssvs_pymc.design.values import as_codes, as_numbers, holds_labels, label_of, levels_of
from ssvs_pymc.messages import DataWarning, listed, warn

type Extras = dict[str, Floats]  # whichever of "weights", "offset" and "trials" there are

NEAR_ONE = 1.5  # relative weights average 1 to within this factor
LARGE_COUNT = 50
_CODE = re.compile(r"[(+*/^~]")


def named_columns(given: Mapping[str, Any]) -> list[str]:
    return [column_name(source) for source in given.values() if isinstance(source, str)]


def read_extras(
    given: Mapping[str, Any], table: Table | None, index: pd.Index, *, labelled: bool
) -> Extras:
    """Read each of weights, offset and trials from a column's name, an array or one number."""
    extras = {}
    for role, source in given.items():
        if source is None:
            continue
        if isinstance(source, str):
            if table is None:
                raise ValueError(f"{role}={source!r} names a column, but X has no column names.")
            if column_name(source) not in table and _CODE.search(source):
                raise ValueError(
                    f"There is no column named {source!r}, and {role}= takes no formula code. Add "
                    "those values to the data as a column and give its name, or pass the values."
                )
            column = table[column_name(source)]
        else:
            values = np.full(len(index), source) if np.isscalar(source) else source
            column = as_column(values, role, index, labelled=labelled)
        extras[role] = np.array(as_numbers(column))
    return extras


def usable_rows(gaps: Gaps, extras: Extras, given: Mapping[str, Any]) -> tuple[Bools, Tally]:
    """The rows that are complete and carry information, and a tally of the others."""
    gaps.add_vectors({_title(role, given): values for role, values in extras.items()})
    keep, tally = ~gaps.rows, gaps.tally()
    for role in ("weights", "trials"):
        if role in extras and (void := keep & (extras[role] == 0)).any():
            tally.void[role] = int(void.sum())
            keep &= ~void
    return keep, tally


def _title(role: str, given: Mapping[str, Any]) -> str:
    return given[role] if isinstance(given.get(role), str) else role


def _require(valid: Bools, rule: str, values: Floats, index: pd.Index, remedy: str = "") -> None:
    if not valid.all():
        raise ValueError(
            f"{rule}, but not so in {located(~valid, index)}, which has "
            f"{values[valid.argmin()]:g}. {remedy or 'Correct such rows or leave them out.'}"
        )


def _is_count(values: Floats) -> Bools:
    return (values >= 0) & (values == np.floor(values))


def as_frequencies(weights: Floats | None, kind: str) -> Floats | None:
    """The weights, if each is the number of observations that its row stands for."""
    return weights if weights is not None and kind != "real" and _is_count(weights).all() else None


def check_counting_weights(rows: Rows) -> None:
    """Without a sigma to absorb it, the scale of the weights is the amount of evidence."""
    if (weights := rows.weights) is None:
        return
    whole, mean = _is_count(weights), weights.mean()
    if not whole.all() and not 1 / NEAR_ONE < mean < NEAR_ONE:
        raise ValueError(
            f"The weights are ambiguous: they average {mean:.4g}, not about 1, and are not whole "
            f"numbers in {located(~whole, rows.index)}. This likelihood counts a row as many "
            f"times as its weight, so these {len(weights):,} rows would be {weights.sum():,.6g} "
            "observations. If the weights are counts of rows (frequencies), round them to whole "
            "numbers. If they are survey or other relative weights, divide them by their mean "
            "over the fitted rows: w / w.mean()."
        )
    if weights.min() >= LARGE_COUNT and rows.trials is None and _each_has_one_response(rows):
        warn(
            f"The weights look like survey weights: as counts of rows, they say that at least "
            f"{weights.min():,.0f} observations share each row's predictors, and that their "
            "responses never differ. They are read as counts. If they are relative weights, "
            "divide them by their mean, w / w.mean(), or every term will be selected.",
            DataWarning,
        )


def _each_has_one_response(rows: Rows) -> bool:
    """Whether there are many rows, of which hardly two have the same predictors."""
    count, width = rows.X.shape
    patterns = np.unique(rows.X @ np.sqrt(np.arange(width) + np.pi))
    return count >= 30 and len(patterns) > 0.9 * count


def _varies(values: Floats | None) -> bool:
    return values is not None and bool(np.ptp(values) > 4 * np.spacing(abs(values.max())))


@dataclass(frozen=True)
class Outcome:
    """How the response and its companions were read, so that new rows are read alike.

    Attributes
    ----------
    labels : (failure, success) for a response of two labels.
    sources : for each of weights, offset and trials that the fit has, its column or None.
    """

    name: str
    kind: str
    labels: tuple[Any, ...] | None
    sources: dict[str, str | None]

    @classmethod
    def fit(cls, response: pd.Series, kind: str, given: Mapping[str, Any]) -> "Outcome":
        if kind not in ("real", "binary", "count"):
            raise ValueError(f"response_kind must be 'real', 'binary' or 'count', not {kind!r}.")
        sources = {
            role: column_name(source) if isinstance(source, str) else None
            for role, source in given.items()
            if source is not None
        }
        if "trials" in sources and kind != "binary":
            raise ValueError("trials goes with a logistic or probit likelihood only.")
        two_valued = kind == "binary" and "trials" not in sources
        return cls(str(response.name), kind, _labels(response) if two_valued else None, sources)

    def fitted_rows(self, X: Matrix, response: pd.Series, extras: Extras) -> Rows:
        rows = self.rows(X, response, extras, response.index)
        if self._is_constant(rows):
            successes = rows.trials is not None and np.asarray(rows.y).any()
            value = "all successes" if successes else response.iloc[0]
            raise ValueError(
                f"The response {self.name!r} is constant ({value} in every row), so there is "
                "nothing to explain. Check the column, and any filter on the rows."
            )
        return rows

    def _is_constant(self, rows: Rows) -> bool:
        """Equal values out of different trials, or over different offsets, are not constant."""
        y = np.asarray(rows.y)
        if self.kind != "real" and not y.any():
            return True
        if self.kind == "binary":
            return bool((y == (1 if rows.trials is None else rows.trials)).all())
        return not _varies(y) and not _varies(rows.offset)

    def without_weights(self) -> "Outcome":
        """For new rows whose weights play no part."""
        sources = {role: column for role, column in self.sources.items() if role != "weights"}
        return replace(self, sources=sources)

    def lacking(self, role: str) -> ValueError:
        """The error for new rows without the fit's weights, offset or trials."""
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
        self, given: Mapping[str, Any], table: Table | None, gaps: Gaps, *, labelled: bool
    ) -> Extras:
        """Weights, offset and trials for new rows: as given, else from the fit's own columns."""
        given = dict(given)
        for role, column in self.sources.items():
            if given[role] is not None:
                continue
            if table is not None and column is not None and column in table:
                given[role] = column
            elif role != "weights":
                raise self.lacking(role)
        extras = read_extras(given, table, gaps.index, labelled=labelled)
        gaps.add_vectors({_title(role, given): values for role, values in extras.items()})
        return extras

    def rows(self, X: Matrix, response: pd.Series | None, extras: Extras, index: pd.Index) -> Rows:
        weights, offset, trials = map(extras.get, ("weights", "offset", "trials"))
        if weights is not None:
            # A new table of frequencies may have empty cells, and new rows are never dropped.
            valid = weights > 0 if self.kind == "real" else weights >= 0
            _require(valid, "The weights must be positive", weights, index)
        if trials is not None:
            _require(_is_count(trials), "The trials must be whole numbers from 0", trials, index)
        y = None if response is None else self._response(response, trials)
        return Rows(X, y, weights, offset, trials, index)

    def _response(self, column: pd.Series, trials: Floats | None) -> Floats:
        if self.labels is not None:
            return as_codes(column, [label_of(label) for label in self.labels]).astype(np.float64)
        two_labels = self.kind == "real" and holds_labels(column) and column.nunique() == 2
        y = np.array(as_numbers(column, " For two labels, use likelihood='logistic'." * two_labels))
        rule = f"The response {self.name!r} must be"
        if self.kind == "count":
            remedy = "For a rate, model the count with the log of the exposure as offset."
            _require(_is_count(y), f"{rule} a count", y, column.index, remedy)
        elif self.kind == "binary":
            most, meaning = (1, "0 or 1") if trials is None else (trials, "a count up to trials")
            remedy = "Give the number of successes, with the number of attempts as trials=."
            _require(_is_count(y) & (y <= most), f"{rule} {meaning}", y, column.index, remedy)
        return y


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
