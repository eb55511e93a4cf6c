"""Running compiled work on threads, behind a progress bar."""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from ssvs_pymc.common.checks import whole_number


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
    """By default, the cores that this process is allowed to run on."""
    if cores is not None:
        return whole_number("cores", cores, 1)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads() -> int:
    """How many threads a matrix product may use now."""
    return min((own["num_threads"] for own in _blas().select(user_api="blas").info()), default=1)


class _OneBlasThread:
    """The limit is the whole process's, so it holds until the last thread that needs it leaves."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_blas().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


one_blas_thread = _OneBlasThread()


@contextmanager
def threads(cores: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queue when interrupted.

    BLAS keeps to one thread meanwhile, or its rounding would depend on the number of cores.
    """
    with one_blas_thread:
        pool = ThreadPoolExecutor(cores)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
