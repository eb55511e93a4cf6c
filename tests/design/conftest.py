import warnings

import numpy as np
import pandas as pd
import pytest

from ssvs_pymc.common.messages import DataWarning


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    """A false alarm fails any test here."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def table(rng):
    n = 60
    return pd.DataFrame(
        {
            "y": rng.lognormal(size=n),
            "a": rng.normal(size=n),
            "b": rng.uniform(1, 9, size=n),
            "g": np.resize(["red", "blue", "green"], n),
            "h": np.resize(["v", "u"], n),
        },
        index=np.arange(100, 100 + n),
    )
