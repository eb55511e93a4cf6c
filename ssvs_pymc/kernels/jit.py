"""How kernels are compiled.

Kernels allocate nothing: Python hands them every array. That lets numba drop reference counting,
which otherwise costs more than a flip does, and about half of the compile time.
"""

import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from ssvs_pymc.kernels.cache import cache_for

_SHARED = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}, "_nrt": False}
_UNWRAPPED = {**_SHARED, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry[F: Callable[..., Any]](function: F) -> F:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    kernel = numba.njit(nogil=True, no_cfunc_wrapper=True, **_SHARED)(function)
    kernel._cache = cache_for(function)
    return kernel


def inner[F: Callable[..., Any]](function: F) -> F:
    """A kernel that only other kernels may call; from Python it would crash."""
    return numba.njit(**_UNWRAPPED)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """An inner kernel so short or so hot that passing its records would outweigh its work."""
    return numba.njit(forceinline=True, **_UNWRAPPED)(function)


def scalars(**fields: float) -> Any:
    """Named numbers that kernels and Python can both change in place."""
    dtype = [(name, type(value)) for name, value in fields.items()]
    return np.rec.array([tuple(fields.values())], dtype=np.dtype(dtype, align=True))[0]


class _CompileNotice(event.Listener):
    """Explains the pause, once. numba raises this event only when its disk cache misses."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        kernel = compilation.data["dispatcher"]
        module = kernel.py_func.__module__ or ""
        if module.startswith(__package__) and not self.given:
            self.given = True
            later = (
                "Later runs reuse the result."
                if kernel.stats.cache_path
                else "To keep the result, set NUMBA_CACHE_DIR to a folder that can be written."
            )
            print(f"ssvs_pymc: compiling for this machine, about 20 s. {later}", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
