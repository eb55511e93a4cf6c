"""A save that fails loses nothing, and a damaged file is never taken for a fit."""

import errno
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import oracle
import pytest
import xarray as xr

import ssvs_pymc as ssvs
from ssvs_pymc.saving import netcdf

# In a process of its own, since the limit is the whole process's and a failure may be a crash.
SAVE_ON_A_FULL_DISK = """
import errno, gc, pathlib, resource, sys
import ssvs_pymc as ssvs

path = pathlib.Path(sys.argv[1])
fit = ssvs.load(path)
fit.save(path)
before, unlimited = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
for room in [0, 100, *range(5_000, len(before), 15_000), len(before) - 100, len(before) - 1]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, unlimited[1]))
    try:
        fit.save(path)
    except OSError as error:
        assert error.errno == errno.EFBIG, error
    else:
        sys.exit(f"saved in {room} bytes")
    gc.collect()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
fit.save(path)
assert ssvs.load(path).idata.equals(fit.idata)
"""


@pytest.fixture(scope="module")
def fit():
    return oracle.sample(ssvs.Regression("y ~ .", oracle.simulate(0, 45)), 300)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_full_disk_is_an_error_that_spares_the_fit_and_the_old_file(path):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", SAVE_ON_A_FULL_DISK, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr


def test_hdf5_reads_back_what_a_full_disk_refused():
    class TinyDisk(io.BytesIO):
        def write(self, data):
            if self.tell() >= 4:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: 4 - self.tell()])

    file = netcdf._UnfailingFile(TinyDisk())
    file.write(b"spike and slab")
    file.seek(0)
    assert file.read(20) == b"spike and slab"
    assert file.failure.errno == errno.ENOSPC


def test_saving_keeps_no_copy_of_the_file_in_memory(tmp_path):
    tree = xr.DataTree(xr.Dataset({"draws": ("draw", np.ones(2_000_000))}))
    netcdf.write(tree, tmp_path / "fit.nc")  # imports
    tracemalloc.start()
    netcdf.write(tree, tmp_path / "fit.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tree.nbytes / 4


def zeroed(whole):
    starts = [len(whole) // 2, *range(0, len(whole), 2048), len(whole) - 4096]
    for start in starts:
        hole = len(whole[start : start + 4096])
        yield whole[:start] + bytes(hole) + whole[start + hole :]


def flipped(whole):
    anywhere = np.random.default_rng(0).integers(len(whole), size=200)
    for at in [*anywhere, *range(64), *range(len(whole) - 64, len(whole))]:
        yield whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]


def with_a_zeroed_end(whole):
    for kept in range(len(whole) // 2, len(whole), 3000):
        yield whole[:kept].ljust(len(whole), b"\0")


def cut_short(whole):
    for kept in [0, 5, *range(50, len(whole), 3000), len(whole) - 1]:
        yield whole[:kept]


@pytest.mark.parametrize("damage", [zeroed, flipped, with_a_zeroed_end, cut_short])
def test_damage_anywhere_is_found(damage, path):
    whole = path.read_bytes()
    for damaged in damage(whole):
        if damaged != whole:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="is damaged"):
                ssvs.load(path)


def test_a_file_that_xarray_has_added_to_still_opens(fit, path):
    xr.Dataset({"note": 1}).to_netcdf(path, mode="a", group="notes", engine="h5netcdf")
    xr.testing.assert_equal(ssvs.load(path).idata["posterior"], fit.idata["posterior"])
