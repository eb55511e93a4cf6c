"""The kernels' disk cache, tried on a copy of the package with one tiny kernel added."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ssvs_pymc import kernels

KERNELS = Path(kernels.__file__).parent
HELPER = """
from ssvs_pymc.kernels.jit import inner

@inner
def helper():
    return {value}
"""
CALLER = """
from ssvs_pymc.kernels.helper import helper
from ssvs_pymc.kernels.jit import entry

@entry
def caller():
    return helper()
"""
CALL = """
from ssvs_pymc.kernels.caller import caller
print(caller(), "cached" if caller.stats.cache_hits else "compiled")
"""


@pytest.fixture
def folder(tmp_path):
    """The copy's kernels/. The rest of the package is left out, to start quickly."""
    folder = tmp_path / "ssvs_pymc" / "kernels"
    shutil.copytree(KERNELS, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder.parent / "__init__.py").touch()
    (folder / "helper.py").write_text(HELPER.format(value=1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def call(folder, before="", **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"} | variables
    result = subprocess.run(
        [sys.executable, "-c", before + CALL],
        cwd=folder.parents[1],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_helper_changed_in_another_file_is_compiled_and_replaces_the_old_code(folder):
    assert call(folder) == "1 compiled"
    assert call(folder) == "1 cached"
    old = set(folder.glob("__pycache__/*.nb?"))
    (folder / "helper.py").write_text(HELPER.format(value=2))
    assert call(folder) == "2 compiled"
    new = set(folder.glob("__pycache__/*.nb?"))
    assert len(new) == len(old)
    assert not new & old


def test_with_no_folder_to_write_kernels_compile_in_memory(folder):
    blocked = folder / "__pycache__"
    blocked.touch()  # a file, in which not even root can make a folder
    assert call(folder, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "1 compiled"


def test_on_a_full_disk_kernels_compile_in_memory(folder):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert call(folder, before=limit) == "1 compiled"


def test_kernels_take_no_code_from_files_that_their_cache_ignores():
    imported = {
        node.module
        for path in KERNELS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ssvs_pymc")
    }
    outside = {name for name in imported if not name.startswith("ssvs_pymc.kernels")}
    assert outside == {"ssvs_pymc.common.arrays"}  # which only names types


def test_a_cache_file_cut_short_is_replaced(folder):
    call(folder)
    for path in folder.glob("__pycache__/*.nbi"):
        path.write_bytes(b"")
    assert [call(folder), call(folder)] == ["1 compiled", "1 cached"]
