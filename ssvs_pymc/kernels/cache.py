"""Compiled kernels on disk, where numba would put them, under a name that all their sources set.

numba stamps an entry with its function's own file, though the code holds helpers from other files.
"""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core import caching

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:16]


class _NamedBySources(caching.CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"{_DIGEST}-{fullname}", abiflags)


class _KernelCache(caching.FunctionCache):
    _impl_class = _NamedBySources

    def _load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super()._load_overload(signature, context)
        except (EOFError, UnpicklingError):  # a file that a crash cut short
            self.flush()
            return None

    def _save_overload(self, signature: Any, compiled: Any) -> None:
        # numba gives each source folder a cache folder of its own, so these are all ours.
        for path in Path(self.cache_path).glob("*.nb[ic]"):
            if not path.name.startswith(_DIGEST):
                path.unlink(missing_ok=True)
        super()._save_overload(signature, compiled)

    def _guard_against_spurious_io_errors(self) -> AbstractContextManager[None]:
        """A full or unreadable cache costs a compilation, and must not cost the fit."""
        return suppress(OSError)


def cache_for(function: Callable[..., Any]) -> Any:
    """A cache that keeps nothing, if no folder can be written."""
    try:
        return _KernelCache(function)
    except RuntimeError:
        return caching.NullCache()
