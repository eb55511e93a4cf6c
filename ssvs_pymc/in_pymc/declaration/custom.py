"""What the package's distributions share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from scipy import sparse

type Tensor = pt.TensorVariable

LOG_TWO_PI = math.log(2 * math.pi)


def custom(
    name: str, kind: str, *params: Tensor, start: Any, draw: Callable[..., Any], **options: Any
) -> Tensor:
    """A variable with its own `logp`, whose `draw(rng, *params)` gives one value.

    Even a flat prior needs a `draw`: `pm.model_to_graphviz` finds shapes by drawing.
    """

    def support_point(rv: Tensor, *_: Tensor) -> Tensor:
        return pt.as_tensor(start).astype(rv.dtype)

    def random(*values: Any, rng: np.random.Generator, size: Any) -> Any:
        return draw(rng, *values)

    options |= {"class_name": kind, "support_point": support_point, "random": random}
    return pm.CustomDist(name, *params, shape=np.shape(start), **options)


def log_normal(values: Tensor, sds: Tensor) -> Tensor:
    return -pt.log(sds) - ((values / sds) ** 2 + LOG_TWO_PI) / 2


def times(X: Any, beta: Tensor) -> Tensor:
    """X @ beta, for a tensor, an array or a sparse matrix."""
    if not sparse.issparse(X):
        return X @ beta
    constant = pytensor.sparse.as_sparse_variable(sparse.csc_matrix(X, dtype=float))
    return pytensor.sparse.structured_dot(constant, beta[:, None])[:, 0]
