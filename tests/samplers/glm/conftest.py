import numpy as np
import pandas as pd
import pytest
from glm_oracle import LIKELIHOODS, simulate


@pytest.fixture(params=LIKELIHOODS)
def likelihood(request):
    return request.param


@pytest.fixture
def table(likelihood):
    """Forty rows with weak effects, and keywords for everything else that a row can have."""
    rng, count = np.random.default_rng(1), 40
    data = pd.DataFrame({"a": rng.normal(5, 2, count), "z": rng.normal(size=count)})
    data["g"] = rng.choice(list("uvw"), count)
    others = {"weights": rng.uniform(0.5, 1.5, count), "offset": rng.normal(0, 0.3, count)}
    if likelihood in ("logistic", "probit"):
        others["trials"] = rng.integers(1, 4, count)
    linear = 0.15 * (data["a"] - 5) + 0.3 * data["z"] + 0.5 * (data["g"] == "u") + others["offset"]
    data["y"] = simulate(likelihood, linear, [1.0, 3.0], rng, trials=others.get("trials"))
    return data, others | {"likelihood": likelihood}
