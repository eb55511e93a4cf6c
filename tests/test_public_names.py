"""The names that the manual gives are where it says."""

import pkgutil
import re
from pathlib import Path

import pytest

import ssvs_pymc as ssvs

API = Path(__file__).parents[1] / "docs" / "api.md"
DOCUMENTED = re.findall(r"(?m)^::: (\S+)", API.read_text())


@pytest.mark.parametrize("path", [*DOCUMENTED, *(f"ssvs_pymc.{name}" for name in ssvs.__all__)])
def test_a_name_resolves(path):
    assert pkgutil.resolve_name(path) is not None
