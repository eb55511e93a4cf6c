"""A tree as a netCDF file that is written whole or not at all, and read only if undamaged.

HDF5 can crash when a write fails, and can hang on a damaged file, so it is shown neither.
"""

import hashlib
import io
import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import xarray as xr

# The seal follows the end of HDF5's own data, where other readers do not look.
SEAL_MARK = b"ssvs_pymc sha256"
SEAL_BYTES = len(SEAL_MARK) + hashlib.sha256().digest_size
BLOCK_BYTES = 2**20

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_END_FIELD_BY_SUPERBLOCK_VERSION = {0: 40, 1: 44, 2: 28, 3: 28}


class _UnfailingFile(io.RawIOBase):
    """An unbuffered file that moves into memory when the disk refuses, and keeps the `failure`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.failure: OSError | None = None

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error.with_traceback(None)
            position = self._file.tell()
            self._file.seek(0)
            self._file = io.BytesIO(self._file.read())
            self._file.seek(position)

    def write(self, data: Any) -> int:
        view, written = memoryview(data), 0
        while written < len(view):
            with self._surviving_failure():
                written += self._file.write(view[written:])
        return written

    def truncate(self, size: int | None = None) -> int:
        with self._surviving_failure():
            self._file.truncate(size)
        return size or 0

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        memoryview(buffer)[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)


def _seal(file: BinaryIO, size: int) -> bytes:
    """Of the first `size` bytes."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, BLOCK_BYTES):
        digest.update(file.read(min(BLOCK_BYTES, size - start)))
    return SEAL_MARK + digest.digest()


def _write_sealed(tree: xr.DataTree, path: Path) -> None:
    with path.open("w+b", buffering=0) as file:
        unfailing = _UnfailingFile(file)
        tree.to_netcdf(unfailing, engine="h5netcdf")
    if unfailing.failure:
        raise unfailing.failure
    with path.open("r+b") as file:
        file.write(_seal(file, path.stat().st_size))
        file.flush()
        os.fsync(file.fileno())


def write(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its folder does not exist.")
    # Written beside the target and then renamed, so that a failure leaves any old file whole.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ssvs-") as folder:
        written = Path(folder, "fit.nc")
        # Ctrl-C reaches only the main thread, where it would fail one of HDF5's writes.
        # Once that thread has ended, as in atexit, no other can be started.
        main = threading.main_thread()
        if threading.current_thread() is main and main.is_alive():
            with ThreadPoolExecutor(1) as thread:
                thread.submit(_write_sealed, tree, written).result()
        else:
            _write_sealed(tree, written)
        if target.exists():
            written.chmod(target.stat().st_mode)
        written.replace(target)


def _declared_size(file: BinaryIO) -> int:
    """Where HDF5's superblock says that its data end."""
    file.seek(0)
    head = file.read(64).ljust(64, b"\0")
    field = _END_FIELD_BY_SUPERBLOCK_VERSION.get(head[len(_HDF5_SIGNATURE)])
    if not head.startswith(_HDF5_SIGNATURE) or field is None:
        raise ValueError("it does not start like one")
    return int.from_bytes(head[field : field + 8], "little")


def _require_undamaged(file: BinaryIO) -> None:
    """A file with no seal, as HDF5 leaves one that it has edited, must end where it says."""
    size = file.seek(0, os.SEEK_END)
    sealed_size = file.seek(max(size - SEAL_BYTES, 0))
    seal = file.read()
    if seal.startswith(SEAL_MARK):
        if seal != _seal(file, sealed_size):
            raise ValueError("its checksum does not match")
    elif size != _declared_size(file):
        raise ValueError("its end is missing or overwritten")


def read(path: str | os.PathLike[str]) -> xr.DataTree:
    with Path(path).expanduser().open("rb") as file:
        try:
            _require_undamaged(file)
            file.seek(0)
            return xr.load_datatree(
                file, engine="h5netcdf", decode_times=False, decode_timedelta=False
            )
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(
                f"{str(path)!r} is not a netCDF-4 file, or is damaged: {error}. Restore it from a "
                "copy, or fit and save again."
            ) from error
