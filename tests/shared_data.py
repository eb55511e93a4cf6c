"""Public data sets and exact answers kept beside the project. Tests skip where they are absent."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).parents[2] / "shared"


def _present(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not in ../shared")
    return path


def read(name):
    suffix = ".csv.gz" if name in ("riboflavin", "n3finemapping") else ".csv"
    return pd.read_csv(_present(SHARED / "data" / f"{name}{suffix}"))


def reference(name):
    return json.loads(_present(SHARED / "reference.json").read_text())[name]


def logged_uscrime():
    crime = read("uscrime")
    return np.log(crime.drop(columns="So")).assign(So=crime["So"])[crime.columns]
