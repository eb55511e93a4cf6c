"""Running compiled work on threads, behind a progress bar."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from ssvs_pymc.messages import at_least


class Progress(tqdm):
    """A text bar, which needs no widgets in a notebook."""

    monitor_interval = 0  # a lingering thread would make PyMC's later forks unsafe

    def __init__(self, label: str, total: float, shown: bool, **options: Any) -> None:
        layout = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed} elapsed, {remaining} left"
        super().__init__(
            desc=label,
            total=total,
            disable=not shown,
            bar_format=layout,
            file=sys.stderr,
            **options,
        )


def core_count(cores: int | None) -> int:
    return (os.cpu_count() or 1) if cores is None else at_least("cores", cores, 1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def threads(cores: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queue when interrupted.

    BLAS keeps to one thread meanwhile, or its rounding would depend on the number of cores.
    """
    with _blas().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(cores)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
