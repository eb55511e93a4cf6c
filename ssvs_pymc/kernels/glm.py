"""Whole chains for the likelihoods of `densities`: propose, evaluate, decide."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.densities import Observations, log_likelihood
from ssvs_pymc.kernels.jit import entry
from ssvs_pymc.kernels.linear import copy
from ssvs_pymc.kernels.surrogate import MoveState, decide, propose


class Path(NamedTuple):
    """Zeroed arrays with one row a draw. All but the last are as in `State`."""

    gamma: NDArray[np.int8]
    slab: Floats
    spikes: Floats
    point: Floats
    log_likelihood: Floats
    inclusion: Floats


class Truth(NamedTuple):
    """What decides on a proposal."""

    observations: Observations
    rows: Floats  # (3, row) scratch
    boost: Floats  # (term,) the log odds that proposals have beyond the prior's, to be undone


@entry
def run_glm(
    truth: Truth, state: MoveState, cycles: int, path: Path, rng: np.random.Generator
) -> None:
    """Fill `path`, with `cycles` moves a draw."""
    search, _, tethering, current, proposed = state
    observations, rows, boost = truth
    for draw in range(len(path.gamma)):
        for _ in range(cycles):
            propose(state, rng)
            if search.tableau.now.overflowed:
                return
            value = log_likelihood(observations, proposed.point, proposed.gradient, rows)
            for term in range(len(boost)):
                value -= boost[term] * proposed.gamma[term]
            proposed.now.log_likelihood = value
            decide(state, rng)
            for term in range(len(boost)):
                path.inclusion[draw, term] += tethering.inclusion[term] / cycles
        for term in range(len(boost)):
            path.gamma[draw, term] = current.gamma[term]
        copy(path.slab[draw], current.slab)
        copy(path.spikes[draw], current.spikes)
        copy(path.point[draw], current.point)
        path.log_likelihood[draw] = current.now.log_likelihood
