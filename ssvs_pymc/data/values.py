"""One column as numbers or as the labels of a factor. Text that could be either is refused."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.messages import DataWarning, listed, located, warn

MAX_TEXT_LEVELS = 100  # past this, text is a factor only if the user says so
_FEW_LEVELS = 20

_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MISSING_MARK = re.compile(r"(?i)[-\u2013\u2014.?*]+|#.*[!?]|#?n[/.]?a\.?|nan|null|none|missing")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DATE = re.compile(
    r"(?i)([a-z]{3,9},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    r"|(19|20)\d\d[-/](0\d|1[0-2])|\d\d?/(19|20)\d\d|\d\d?:\d\d(:\d\d(\.\d+)?)?"
    rf"|\d\d?[-. ]+{_MONTH}([-, ]+\d{{2,4}})?|{_MONTH}[- ]\d\d?,? \d{{4}}|{_MONTH}[- ]\d{{2,4}})"
    r"(,?[ T](\d\d?:\d\d.*|[ap]m))?"
)
_DIGITS = r"[-+]?[\d.,'\u2019\s]*\d"
_MONEY = r"[$€£¥₹]"
_SPELLINGS = {  # of numbers that can't be read without a guess, with cause and remedy
    re.compile(r"0\d+"): "has a leading zero, like a code. If it is a quantity, use pd.to_numeric",
    re.compile(rf"{_DIGITS}\s*%"): "is a percentage. Strip the % sign and convert to numbers",
    re.compile(rf"[-(]?({_MONEY}\s*{_DIGITS}|{_DIGITS}\s*{_MONEY})\)?"): (
        "has a currency sign. Strip it and convert to numbers"
    ),
    re.compile(rf"\({_DIGITS}\)|{_DIGITS}-"): (
        "may be an accountant's negative number. Write it with a leading minus sign"
    ),
    re.compile(rf"{_DIGITS}([eE][-+]?\d+)?"): (
        "has a decimal comma or a thousands separator. Read the file with decimal= or thousands="
    ),
}
_WITH_UNIT = re.compile(rf"{_DIGITS}\s*[^\d\s]{{1,8}}|[A-Z]{{3}} {_DIGITS}")


def is_numeric(dtype: Any) -> bool:
    return dtype.kind in "fiub"


def label_of(value: object) -> str:
    """The text of a level, the same for 2, 2.0 and " 2", and however it is spaced."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = value.decode() if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _distinct(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Codes (-1 where missing) into the values that occur. A Categorical keeps its order."""
    try:
        codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):  # the second is Arrow's
        raise ValueError(
            f"Column {column.name!r} holds lists or other containers. Give it one value a row."
        ) from None
    return codes, values.tolist()


def absent(column: pd.Series) -> Bools:
    """Where a value is missing, blank or infinite."""
    if is_numeric(column.dtype):
        return ~np.isfinite(as_numbers(column))
    if column.dtype.kind in "mM":
        return column.isna().to_numpy()
    codes, values = _distinct(column)
    blank = [not v.strip() if isinstance(v, str) else v in (np.inf, -np.inf) for v in values]
    return np.array([*blank, True])[codes]


def _number(value: object) -> float | None:
    """The number that a cell holds beyond doubt; NaN for a blank."""
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    text = label_of(value).replace("\u2212", "-")
    if not text:
        return np.nan
    if _NUMBER.fullmatch(text) and not (text[0] == "0" and text[1:].isdigit()):
        return float(text)
    return _TRUTH.get(text.lower())


def _is_date(value: object) -> bool:
    kinds = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
    return isinstance(value, kinds) or (
        isinstance(value, str) and bool(_DATE.fullmatch(value.strip()))
    )


def _spelling(value: object) -> str | None:
    text = label_of(value).replace("\u2212", "-")
    return next((cause for form, cause in _SPELLINGS.items() if form.fullmatch(text)), None)


def _wrapped(name: object) -> str:
    return f"C({name})" if str(name).isidentifier() else f"C(`{name}`)"


def as_numbers(column: pd.Series, otherwise: str = "") -> Floats:
    """The column as floats, NaN where missing. `otherwise` ends the error for other values."""
    if is_numeric(column.dtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, values = _distinct(column)
    numbers = []
    for code, value in enumerate(values):
        if (number := _number(value)) is None:
            shown = value if isinstance(value, str) else str(value)
            raise ValueError(
                f"Column {column.name!r} is not numeric: {shown[:60]!r} in "
                f"{located(codes == code, column.index)} {_cause(value, column.name)}.{otherwise}"
            )
        numbers.append(number)
    return np.array([*numbers, np.nan])[codes]


def extremes(columns: Iterable[pd.Series]) -> Ints:
    """The rows of each numeric column's least and greatest value."""
    numeric = (as_numbers(column) for column in columns if is_numeric(column.dtype))
    return np.array([(own.argmin(), own.argmax()) for own in numeric], dtype=np.int64).ravel()


def _cause(value: object, name: object) -> str:
    text = label_of(value)
    if _is_date(value):
        return "is a date or a time. Derive numbers from it, such as the hour or the days elapsed"
    if _MISSING_MARK.fullmatch(text):
        return f"seems to mark a missing value. Read the file with na_values=[{text!r}]"
    if text == name:
        return "repeats the header. Drop that row"
    if _WITH_UNIT.fullmatch(text) and not _spelling(value):
        return "has a unit or a mark attached. Strip it and convert to numbers"
    return _spelling(value) or "is no number. Correct it or set it to missing"


def holds_labels(column: pd.Series) -> bool:
    """Whether a column is made of labels, rather than of numbers or dates however spelt."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "fiubcmM":
        return False
    codes, values = _distinct(column.iloc[:: max(len(column) // 2000, 1)])
    many = len(values) > _FEW_LEVELS
    votes = np.zeros(len(values))
    for code, value in enumerate(values):
        text = label_of(value)
        if _number(value) is not None or _spelling(value) or _is_date(value):
            votes[code] = 1
        elif not _MISSING_MARK.fullmatch(text):
            votes[code] = 1 if many and _WITH_UNIT.fullmatch(text) else -1
    return bool(votes.sum() <= 0 and votes[codes[codes >= 0]].sum() <= 0)


def as_predictor(column: pd.Series) -> Floats:
    """A predictor that does not hold labels, as numbers."""
    factor = _wrapped(column.name)
    numbers = as_numbers(column, f" Or leave the column out, or write {factor} for a factor.")
    first = column.iloc[0]
    if isinstance(first, str) and first.strip().isdigit():
        distinct = pd.unique(numbers)
        if 2 < len(distinct) <= _FEW_LEVELS and (distinct % 1 == 0).all():
            warn(
                f"Column {column.name!r} holds whole numbers as text, such as {first!r}, and is "
                f"read as a quantity. If they are codes, write {factor}.",
                DataWarning,
            )
    return numbers


def levels_of(column: pd.Series) -> list[str]:
    """The labels that occur: in a Categorical's own order, else by value or alphabet."""
    labels = list(dict.fromkeys(map(label_of, _distinct(column)[1])))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return labels
    if all(map(_NUMBER.fullmatch, labels)):
        return sorted(labels, key=lambda label: (float(label), label))
    return sorted(labels, key=lambda label: (label.casefold(), label))


def check_undeclared_factor(column: pd.Series, levels: Sequence[str], rows: int) -> None:
    """Refuse text that the user is unlikely to want as a factor of so many rows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    count, factor = len(levels), _wrapped(column.name)
    if count > min(MAX_TEXT_LEVELS, max(_FEW_LEVELS, rows / 2)) or count == rows > 2:
        raise ValueError(
            f"Column {column.name!r} has {count:,} different labels in {rows:,} rows "
            f"({listed(levels[:2])}, ...), like an identifier or free text. Leave it out "
            f"(y ~ . - {factor[2:-1]}), or write {factor} in its place for a factor of that size."
        )
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(level.casefold(), level)
        if twin != level:
            raise ValueError(
                f"Column {column.name!r} has labels that differ only in case: "
                f"{twin!r} and {level!r}. Spell them alike, or write {factor} in its place "
                "to keep them apart."
            )


def as_codes(column: pd.Series, levels: Sequence[str]) -> Ints:
    """Each row's position among `levels`."""
    codes, values = _distinct(column)
    positions = {level: position for position, level in enumerate(levels)}
    found = np.array([*(positions.get(label_of(value), -1) for value in values), -1])[codes]
    if (unseen := found < 0).any():
        labels = dict.fromkeys(map(label_of, column[unseen]))
        raise ValueError(
            f"Column {column.name!r} has the unseen level {listed(labels)} in "
            f"{located(unseen, column.index)}. The fitted levels are {listed(levels, 12)}: "
            "recode those rows or leave them out."
        )
    return found
