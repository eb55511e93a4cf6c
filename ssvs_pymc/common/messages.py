"""Warning classes, and the wording that errors and warnings share."""

import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from ssvs_pymc.common.arrays import Bools


class DataWarning(UserWarning):
    """The data can be fitted, but something in them changes how to read the result."""


class SamplingWarning(UserWarning):
    """The draws may not represent the posterior."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def listed(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items and count the rest."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown_name(kind: str, name: object, known: Sequence[str]) -> ValueError:
    """The error for a misspelt name, with the nearest known ones."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = [by_folded[match] for match in get_close_matches(str(name).casefold(), by_folded)]
    hint = f"Did you mean {listed(close)}?" if close else f"Choose from {listed(known, 12)}."
    return ValueError(f"There is no {kind} named {name!r}. {hint}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_row(rows: Bools, index: pd.Index) -> str:
    return f"row {index[[int(rows.argmax())]].tolist()[0]!r}"


def some_rows(count: int, first: str) -> str:
    return first if count == 1 else f"{count:,} rows (the first is {first})"


def located(rows: Bools, index: pd.Index) -> str:
    """Say how many rows are marked, and which is the first."""
    return some_rows(int(rows.sum()), first_row(rows, index))
