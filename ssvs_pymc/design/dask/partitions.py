"""A Dask DataFrame or array as pandas tables, and passes over them. Only this file knows Dask."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import spans
from ssvs_pymc.data.rows import dense
from ssvs_pymc.design.gaps import Tally
from ssvs_pymc.design.matrix import as_matrix, default_names
from ssvs_pymc.design.table import column_name

SLICE_CELLS = 2**22  # of a partition, worked on at a time
HEAD_ROWS = 10_000
_MERGED_AT_ONCE = 8

type Folded[T] = tuple[Tally, T | None]  # None where no row was usable


def is_dask(data: object) -> bool:
    return type(data).__module__.partition(".")[0] == "dask"


@contextmanager
def placed(where: str) -> Iterator[None]:
    """Say where an error arose: a row's label is often repeated in every partition."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {where}: {error}") from error.__cause__


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table, whose categoricals hold the levels of all.

    Where each partition found its own levels, they are sorted, as pandas sorts those that it finds.
    """
    categorical = frames[0].select_dtypes("category").columns
    return pd.concat(frames).astype(dict.fromkeys(categorical, "category"))


@dataclass(frozen=True)
class Partitions:
    """A Dask DataFrame, or Dask arrays in step: X, and further columns by name."""

    source: Any
    beside: Mapping[str, Any]

    @classmethod
    def of(cls, data: Any, columns: Mapping[str, Any]) -> "Partitions":
        """The data with more columns, each with one value a row."""
        import dask.array as da

        if not isinstance(data, da.Array):
            frame = (
                data.to_frame("x0" if data.name is None else data.name) if data.ndim == 1 else data
            )
            for name, values in columns.items():
                if not is_dask(values) or isinstance(values, da.Array) or values.ndim != 1:
                    raise ValueError(
                        f"Beside a Dask DataFrame, {name} must be a Dask Series with "
                        f"the same rows, not {type(values).__name__}. Take it from the same frame."
                    )
            return cls(frame.assign(**columns) if columns else frame, {})
        if data.ndim not in (1, 2):
            raise ValueError(f"X must have rows and columns, but its shape is {data.shape}.")
        X = _sized(data[:, None] if data.ndim == 1 else data).rechunk({1: -1})
        beside = {}
        for name, values in columns.items():
            values = values.to_dask_array() if hasattr(values, "to_dask_array") else values
            values = _sized(da.asanyarray(values if is_dask(values) else np.asanyarray(values)))
            if values.shape not in ((len(X),), (len(X), 1)):
                raise ValueError(
                    f"{name} has shape {values.shape}, but the predictors have "
                    f"{len(X):,} rows. Give one value a row."
                )
            beside[name] = values.ravel().rechunk((X.chunks[0],))
        return cls(X, beside)

    @property
    def named(self) -> bool:
        return hasattr(self.source, "columns")

    def __len__(self) -> int:
        return len(self.source)

    def _tables(self, names: Sequence[str] | None) -> list[Any]:
        """Each partition, delayed. A frame reads only the named columns from its files."""
        from dask.delayed import delayed

        if not self.named:
            blocks = (own.to_delayed().ravel() for own in (self.source, *self.beside.values()))
            table = delayed(partial(_as_table, list(self.beside)))
            return [table(*arrays) for arrays in zip(*blocks, strict=True)]
        if names is None:
            return self.source.to_delayed()
        wanted = set(names)
        labels = dict.fromkeys(self.source.columns)
        return self.source[[own for own in labels if column_name(own) in wanted]].to_delayed()

    def head(self) -> pd.DataFrame:
        """The first rows."""
        for table in self._tables(None):
            if len(head := table.head(HEAD_ROWS).compute()):
                return head
        raise ValueError("The data have no rows.")

    def fold[T](
        self,
        names: Sequence[str],
        width: int,
        work: Callable[[pd.DataFrame], Folded[T]],
        merge: Callable[[Sequence[T]], T],
    ) -> Folded[T]:
        """One pass: `work` on slices whose rows grow to `width` cells, merged in their order."""
        from dask.delayed import delayed

        step = max(SLICE_CELLS // width, 2 * width)
        read = delayed(partial(_over_slices, work, merge, step))
        join = delayed(partial(_joined, merge))
        level = [read(table, number) for number, table in enumerate(self._tables(names))]
        while len(level) > 1:
            level = [join(*batch) for batch in batched(level, _MERGED_AT_ONCE)]
        return level[0].compute()


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _as_table(names: Sequence[str], X: Any, *columns: Any) -> pd.DataFrame:
    table = pd.DataFrame(dense(as_matrix(X)), columns=default_names(X.shape[1]), copy=False)
    return table.assign(**dict(zip(names, map(pd.Series, columns), strict=True)))


def _over_slices[T](
    work: Callable[[pd.DataFrame], Folded[T]],
    merge: Callable[[Sequence[T]], T],
    step: int,
    table: pd.DataFrame,
    number: int,
) -> Folded[T]:
    total: Folded[T] = Tally(), None
    with placed(f"partition {number}"):
        for rows in spans(len(table), step):
            total = _joined(merge, total, work(table.iloc[rows]))
    if total[0].first:
        total[0].first += f" of partition {number}"
    return total


def _joined[T](merge: Callable[[Sequence[T]], T], *results: Folded[T]) -> Folded[T]:
    found = [value for _, value in results if value is not None]
    tally = sum((own for own, _ in results), Tally())
    return tally, merge(found) if len(found) > 1 else next(iter(found), None)
