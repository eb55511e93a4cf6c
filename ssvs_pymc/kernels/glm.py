"""Whole chains for the likelihoods of `densities`: propose, evaluate, decide."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.densities import Observations, log_likelihood
from ssvs_pymc.kernels.jit import entry
from ssvs_pymc.kernels.jump import Walk
from ssvs_pymc.kernels.linear import copy
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.kernels.selection import Rules, Selection
from ssvs_pymc.kernels.surrogate import Ladder, Quadratic, State, decide, propose
from ssvs_pymc.kernels.tableau import Tableau


class Path(NamedTuple):
    """Zeroed arrays with one row a draw. All but the last are as in `State`."""

    gamma: NDArray[np.int8]
    slab: Floats
    spikes: Floats
    point: Floats
    log_likelihood: Floats
    inclusion: Floats


@entry
def run_glm(
    o: Observations,
    rows: Floats,
    tilt: Floats,
    cycles: int,
    path: Path,
    t: Tableau,
    slab: Slab,
    rules: Rules,
    s: Selection,
    walk: Walk,
    q: Quadratic,
    ladder: Ladder,
    current: State,
    proposed: State,
    rng: np.random.Generator,
) -> None:
    """Fill `path`. `rules` favours each term by `tilt` more than the prior: that is undone."""
    for draw in range(len(path.gamma)):
        for _ in range(cycles):
            propose(t, slab, rules, s, walk, q, ladder, current, proposed, rng)
            if t.now.overflowed:
                return
            value = log_likelihood(o, proposed.point, proposed.gradient, rows)
            for term in range(len(tilt)):
                value -= tilt[term] * proposed.gamma[term]
            proposed.now.log_likelihood = value
            decide(q, ladder, current, proposed, rng)
            for term in range(len(tilt)):
                path.inclusion[draw, term] += ladder.inclusion[term] / cycles
        for term in range(len(tilt)):
            path.gamma[draw, term] = current.gamma[term]
        copy(path.slab[draw], current.slab)
        copy(path.spikes[draw], current.spikes)
        copy(path.point[draw], current.point)
        path.log_likelihood[draw] = current.now.log_likelihood
