"""Finding the expansion that a posterior's chains propose from."""

from typing import TYPE_CHECKING

import numpy as np

from ssvs_pymc.arrays import Floats
from ssvs_pymc.glm.chain import GlmChain, Setting
from ssvs_pymc.glm.observed import Observed
from ssvs_pymc.kernels.densities import LINEAR, VALUE
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.surrogate import Expansion

if TYPE_CHECKING:
    from ssvs_pymc.glm.posterior import GlmPosterior

MOST_CLIMBS = 8
MOST_REFITS = 3
GOOD_ACCEPTANCE = 0.9
WORK_A_REFIT = 60e6
CELLS_A_REFIT = 2**21  # of states by rows


def expansion_at(observed: Observed, point: Floats) -> Expansion:
    return Expansion(point, observed(point)[1], observed.curvature(point))


def expansion_over(observed: Observed, points: Floats) -> Expansion:
    """Each row's log density, fitted by a parabola over the range that these states give it.

    The likelihood's own parameters are nearly orthogonal to the mean, and get their moments.
    """
    centre, rank = points.mean(axis=0), observed.rank
    frozen = np.hstack([points[:, :rank], np.tile(centre[rank:], (len(points), 1))])
    by_row = observed.by_row(frozen)
    shift, values = (by_row[:, part] - by_row[:, part].mean(axis=0) for part in (LINEAR, VALUE))
    variance = np.mean(shift**2, axis=0)
    lean = np.mean(shift**2 * shift, axis=0) / variance
    bend = shift**2 - variance - lean * shift  # orthogonal to 1 and to the shift
    second = np.mean(bend * values, axis=0) / np.mean(bend**2, axis=0)
    slopes = np.mean(shift * values, axis=0) / variance - lean * second
    curvature = observed.summed(-2 * second)
    own = points[:, rank:] - centre[rank:]
    curvature[rank:, rank:] = np.linalg.inv(own.T @ own / len(own))
    return Expansion(centre, np.pad(observed.basis @ slopes, (0, len(centre) - rank)), curvature)


def _at_a_good_mode(
    posterior: "GlmPosterior", space: ModelSpace, rng: np.random.Generator
) -> tuple[GlmChain, Floats]:
    """Alternate a search under the expansion with a new expansion at the found model's mode."""
    setting, start = posterior.setting_at(space, posterior.first_surrogate), None
    best = None
    for _ in range(MOST_CLIMBS):
        chain = posterior.chain_on(setting, rng, start)
        chain.explore()
        start = chain.mover.current.gamma.astype(bool)
        point, height = posterior.mode(start, chain.mover.current.point[: setting.observed.size])
        height += float(space.log_weight(start))
        if best is not None and height < best[0] + 3:
            break
        surrogate = posterior.surrogate(expansion_at(setting.observed, point))
        best, setting = (height, start, point), posterior.setting_at(space, surrogate)
    assert best is not None
    return posterior.chain_on(setting, rng, best[1]), best[2]


def pilot(posterior: "GlmPosterior", space: ModelSpace) -> Setting:
    """Its seed is fixed, so the result depends on the posterior alone."""
    rng, observed = np.random.default_rng(0), posterior.observed
    chain, _ = _at_a_good_mode(posterior, space, rng)
    chain.explore()
    for _ in range(MOST_REFITS):
        for _ in chain.adapt():
            pass
        if chain.mover.acceptance[0] > GOOD_ACCEPTANCE:
            break
        count = int(np.clip(CELLS_A_REFIT / observed.count, 32, 256))
        cycles = min(2 * chain.mover.moves_to_forget, WORK_A_REFIT / count / chain.cycle_cost)
        chain.cycles = max(int(cycles), 1)
        paths = [chain.run(part, chain.cycles) for part in chain.batches(count)]
        points = np.vstack([path.point[:, : observed.size] for path in paths])
        if len(np.unique(points[:, 0])) < 8:
            continue
        gamma, coefficients = chain.mover.current.gamma, chain.mover.coefficients()
        surrogate = posterior.surrogate(expansion_over(observed, points))
        chain = posterior.chain_on(posterior.setting_at(space, surrogate), rng, gamma.astype(bool))
        chain.place(gamma, coefficients)
    return chain.setting
