"""The model prior as a distribution of gamma."""

import numpy as np
import pytensor.tensor as pt

from ssvs_pymc.in_pymc.declaration.custom import Tensor, custom
from ssvs_pymc.priors.space import ModelSpace


def model_size(gamma: Tensor, space: ModelSpace) -> Tensor:
    """Clipped, so that it indexes safely even where another sampler proposes a 2 or a -1."""
    return pt.clip(pt.sum(gamma[np.flatnonzero(space.counted)]), 0, len(space.log_size) - 1)


def declare_indicators(name: str, space: ModelSpace, dims: str) -> Tensor:
    """gamma, with the model prior as its distribution."""

    def logp(gamma: Tensor, log_odds: Tensor) -> Tensor:
        valid = pt.all(gamma >= space.forced_in.astype(np.int8))
        valid &= pt.all(gamma <= (~space.forced_out).astype(np.int8))
        if space.heredity:
            parents = [space.parents[child] for child in space.children]
            counts = np.array([len(own) for own in parents])
            running = pt.concatenate(
                [[0], pt.cumsum(gamma[np.concatenate(parents)].astype("int64"))]
            )
            present = pt.diff(running[np.cumsum([0, *counts])])
            needed = counts if space.heredity == "strong" else 1
            valid &= pt.all(present >= needed * gamma[space.children])
        weight = pt.sum(gamma * log_odds) + pt.as_tensor(space.log_size)[model_size(gamma, space)]
        return pt.switch(valid, weight - space.log_total, -np.inf)

    return custom(
        name,
        "ModelPrior",
        space.log_odds * space.free,
        start=space.smallest(np.random.default_rng(0)),
        logp=logp,
        draw=lambda rng, _: space.draw(rng, 1)[0],
        signature="(t)->(t)",
        dtype="int8",
        dims=dims,
    )
