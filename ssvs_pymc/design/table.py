"""Any data frame as a pandas table with text names, and the marks of a misread file."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.common.messages import DataWarning, listed, unknown_name, warn
from ssvs_pymc.data.values import as_numbers, is_numeric

_NO_HEADER = re.compile(r"(Unnamed: \d+|_duplicated_\d+)?")  # as pandas and polars spell it
_RENAMED_REPEAT = re.compile(r"(.+)(\.1|_duplicated_0)")
_IDENTIFIER_NAME = re.compile(r"(?i:id|index|row|rownames|.*[_ .]id)|.*[a-z](Id|ID)")
_COPIED_CELLS = 10**7
_SPREADSHEET_ROWS = 2**20


def column_name(label: object) -> str:
    return str(label).strip()


def _named_twice(name: str) -> ValueError:
    return ValueError(f"Several columns are named {name!r}. Rename or drop all but one.")


def distinct_names(labels: Sequence[object]) -> list[str]:
    names = [column_name(label) for label in labels]
    for name, count in Counter(names).items():
        if count > 1:
            raise _named_twice(name)
    return names


def as_row(series: pd.Series) -> pd.DataFrame:
    index = [0 if series.name is None else series.name]
    return pd.DataFrame([series.tolist()], index=index, columns=series.index)


def is_table(data: object) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, Mapping) or hasattr(data, "columns")


class Table:
    """Columns by name. The user's frame is neither copied nor changed."""

    def __init__(self, data: Any) -> None:
        self.frame = _as_pandas(data)
        self.index = self.frame.index
        self.names = [column_name(label) for label in self.frame.columns.tolist()]
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._added: dict[str, pd.Series] = {}

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self._positions or name in self._added

    def __getitem__(self, name: str) -> pd.Series:
        if name in self._added:
            return self._added[name]
        return _dictionary_as_categorical(self.frame.iloc[:, self.position(name)].rename(name))

    def add(self, name: str, values: pd.Series) -> None:
        self._added[name] = values.rename(name)

    def position(self, name: str) -> int:
        if name in self._repeated:
            raise _named_twice(name)
        if name not in self._positions:
            raise self.unknown(name)
        return self._positions[name]

    def keep_rows(self, rows: np.ndarray) -> None:
        self.frame = self.frame[rows]
        self._added = {name: values[rows] for name, values in self._added.items()}
        self.index = self.frame.index

    def numeric_names(self) -> set[str]:
        dtypes = self.frame.dtypes.tolist()
        return {name for name, dtype in zip(self.names, dtypes, strict=True) if is_numeric(dtype)}

    def matrix(self, names: Sequence[str]) -> Floats:
        """The named columns as numbers, read as one block where their dtypes allow."""
        if names and self.numeric_names().issuperset(names):
            block = self.frame.iloc[:, [self.position(name) for name in names]]
            # A huge frame is shared where pandas can, as an array would be.
            return block.to_numpy(np.float64, copy=block.size < _COPIED_CELLS)
        X = np.empty((len(self), len(names)), order="F")
        for column, name in enumerate(names):
            X[:, column] = as_numbers(self[name])
        return X

    def unknown(self, name: str) -> ValueError:
        """The error for an absent column, with the cause if the file was misread."""
        if cause := self._misread(name):
            return ValueError(f"There is no column named {name!r}. {cause}")
        return unknown_name("column", name, self.names)

    def _misread(self, wanted: str) -> str | None:
        if self.names and self.names[0].lower().startswith("sep="):
            return "The file starts with a 'sep=' line: read it with that sep and skiprows=1."
        for separator in ";\t|, ":
            for name in self.names[:3]:
                fields = [field.strip('" ') for field in name.split(separator)]
                if wanted in fields and (separator in ";\t" or len(self.names) == 1):
                    return (
                        f"The header {name[:50]!r} was read as one name: "
                        f"read the file with sep={separator!r}."
                    )
        top = self.frame.head(20).reset_index(allow_duplicates=True).to_numpy(dtype=object)
        if any(isinstance(cell, str) and cell.strip() == wanted for cell in top.flat):
            return (
                "That name is among the first rows, so the file has title rows above its header: "
                "read it with skiprows= or header=."
            )
        if wanted in self.index.names:
            return "It is in the table's index: call reset_index() first."
        return None

    def predictors(self, taken: Collection[str]) -> list[str]:
        """The columns that `.` stands for: all but `taken`, empty margins and a saved index."""
        names = []
        for position, name in enumerate(self.names):
            if name in taken:
                continue
            if _NO_HEADER.fullmatch(name):
                values = self.frame.iloc[:, position].dropna()
                if values.empty:
                    continue
                if position == 0 and _numbers_the_rows(values):
                    warn(
                        f"Column {name!r} is left out: it looks like a row index saved with the "
                        "file. Read the file with index_col=0, or name the column to use it.",
                        DataWarning,
                    )
                    continue
            names.append(name)
        return names

    def check_headers(self, used: Collection[str]) -> None:
        """Name the predictors that were taken wholesale, and whose headers look like accidents."""
        if blank := [name for name in used if _NO_HEADER.fullmatch(name)]:
            raise ValueError(
                f"No header in the file for {listed(blank)}. Name or drop such columns; if the "
                "file has title rows above its header, read it with skiprows= or header=."
            )
        renamed = [_RENAMED_REPEAT.fullmatch(name) for name in used]
        if repeats := [match[0] for match in renamed if match and match[1] in self]:
            warn(
                f"The file seems to repeat a column name, which was read as {listed(repeats)}. "
                "Each is a separate predictor; rename or drop the repeats.",
                DataWarning,
            )
        named_so = filter(_IDENTIFIER_NAME.fullmatch, used)
        if ids := [n for n in named_so if is_numeric(self[n].dtype) and _numbers_the_rows(self[n])]:
            warn(
                f"An identifier seems to be among the predictors: {listed(ids)} has another "
                "whole number in every row. Leave it out unless its order means something.",
                DataWarning,
            )


def refuse_totals(X: Floats, index: pd.Index) -> None:
    """A spreadsheet's last row of sums would outweigh all the others."""
    if not 5 < len(X) <= _SPREADSHEET_ROWS or X.shape[1] < 2:
        return
    above, last = X[:-1, :8], X[-1, :8]
    with np.errstate(all="ignore"):
        is_sum = np.abs(above.sum(axis=0) - last) < 1e-4 * np.abs(last)
    if is_sum.sum() >= 2 and (np.count_nonzero(above[:, is_sum], axis=0) > 4).sum() > len(last) / 2:
        raise ValueError(
            f"The last row, {index[-1:].tolist()[0]!r}, holds the totals of the rows above it. "
            "Leave it out, with .iloc[:-1]."
        )


def _numbers_the_rows(values: pd.Series) -> bool:
    whole = not is_numeric(values.dtype) or bool((as_numbers(values) % 1 == 0).all())
    return whole and values.is_unique


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, np.ndarray) and is_table(data):
        return pd.DataFrame(data)
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            f"The data must be a data frame in memory or a dict of columns, not "
            f"{type(data).__name__}. Read a file with pandas.read_csv, collect() a lazy frame, "
            "and give arrays to from_arrays."
        )
    columns = {column.name: _from_narwhals(column) for column in frame.iter_columns()}
    return pd.DataFrame(columns, copy=False)


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {name: len(values) for name, values in data.items() if np.ndim(values)}
    if not lengths:
        return pd.DataFrame([dict(data)])
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        raise ValueError(
            f"Column {short!r} has {lengths[short]:,} values but {long!r} has {lengths[long]:,}. "
            "Give every column one value a row."
        )
    return pd.DataFrame(dict(data))


def _is_dictionary(arrow_type: Any) -> bool:
    return hasattr(arrow_type, "index_type")


def _dictionary_as_categorical(column: pd.Series) -> pd.Series:
    if not _is_dictionary(getattr(column.dtype, "pyarrow_dtype", None)):
        return column
    values = column.array.__arrow_array__().to_pandas().array
    return pd.Series(values, column.index, name=column.name)


def _from_dictionary(array: Any) -> pd.Categorical:
    """Unless it is declared ordered, an Arrow dictionary lists its levels as the rows met them."""
    values = array.to_pandas().array
    return values if values.ordered else values.reorder_categories(values.categories.sort_values())


def _from_narwhals(column: nw.Series[Any]) -> Any:
    if _is_dictionary(getattr(column.to_native(), "type", None)):
        return _from_dictionary(column.to_native())
    if column.dtype in (nw.Int128, nw.UInt128):  # NumPy has no such integers
        return column.cast(nw.Float64).to_numpy()
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_numpy(), column.dtype.categories, ordered=True)
    if column.dtype == nw.Categorical:  # its own order of levels is that of the rows
        return pd.Categorical(column.cast(nw.String).to_numpy())
    return column.to_list() if column.dtype.is_nested() else column.to_numpy()


def as_column(values: Any, name: str, index: pd.Index, *, labelled: bool) -> pd.Series:
    """One value for each row of `index`. If the rows are `labelled`, a Series must match them."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Categorical):
        native = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(native, nw.Series):
            values = _from_narwhals(native)
        elif _is_dictionary(getattr(values, "type", None)):
            values = _from_dictionary(values)
        elif np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        else:
            values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 0 and len(index) == 1:
        values = values[None]
    if values.shape != (len(index),):
        size = f"{len(values):,} values" if values.ndim == 1 else f"shape {values.shape}"
        raise ValueError(
            f"{name} has {size}, but the predictors have {len(index):,} rows. Give one value a row."
        )
    if labelled and isinstance(values, pd.Series) and not values.index.equals(index):
        raise ValueError(
            f"The index of {name} differs from that of the predictors, so their rows may not "
            "match. Align them with reindex(), or pass .to_numpy() to match by position."
        )
    bare = values.array if isinstance(values, pd.Series) else values
    return _dictionary_as_categorical(pd.Series(bare, index=index, name=name, copy=False))
