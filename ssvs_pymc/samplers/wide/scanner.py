"""The odds of all columns at given draws."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats, from_slots
from ssvs_pymc.common.limits import FEWER_TERMS, require_memory
from ssvs_pymc.kernels.collapsed import NO_SPIKES
from ssvs_pymc.kernels.jump import Search, new_walk
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.scan import scan_models
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import new_selection
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior


class Visits(NamedTuple):
    """Draws by their included columns."""

    members: NDArray[np.int32]  # (draw, slot), padded with -1
    coefficients: Floats  # (draw, slot), in the kernel's units
    log_variance: Floats
    log_t: Floats


def joined(parts: list[Visits]) -> Visits:
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))


def spread(members: NDArray[np.int32], values: NDArray | int, out: NDArray) -> NDArray:
    """Put each member's value in its column of `out`."""
    draw, slot = np.nonzero(members >= 0)
    out[draw, members[draw, slot]] = np.broadcast_to(values, members.shape)[draw, slot]
    return out


class Scanner:
    """A scan costs one pass over the data, for all its draws."""

    # Whether most models are full. Then only the rare others give any odds of entering.
    is_blind = False

    def __init__(self, posterior: GaussianPosterior, space: ModelSpace) -> None:
        self.posterior, self.space = posterior, space
        self.rules = posterior.rules(space)
        self.width = len(self.rules.term_of_column)

    def odds(self, visits: Visits, rng: np.random.Generator, with_swaps: bool = False) -> Floats:
        posterior, rules, members = self.posterior, self.rules, visits.members
        held = np.unique(members[members >= 0])
        size = 24 * (len(held) + len(members)) * (self.width + len(posterior.data))
        require_memory(size, f"Weighing all columns against {len(held):,} of them", FEWER_TERMS)
        columns = posterior.data[:, held]
        log_scales = posterior.log_scale(visits.log_variance, visits.log_t)
        targets = posterior.response[None, : len(columns)]
        if posterior.spikes != NO_SPIKES:  # draw them, given the slab part
            slots = np.where(members >= 0, np.searchsorted(held, members), -1)
            fitted = from_slots(slots, visits.coefficients, len(held)).toarray() @ columns.T
            variance, spike = np.exp(log_scales)[:, None], posterior.spike[: len(columns)]
            share = spike / (variance + spike)
            targets = rng.normal(targets - share * (targets - fitted), np.sqrt(share * variance))
        products = in_lanes(np.vstack([columns.T, targets]) @ posterior.data)

        tableau = new_tableau(
            lane_zeros(0, self.width),
            1,
            lines=0,
            capacity=int((members >= 0).sum(axis=1).max(initial=0)) + 1,
        )
        tableau = tableau._replace(gram=products[: len(held)], variance=posterior.variance)
        tableau.now.overlaps = posterior.overlapping.any()
        tableau.gram_line[held] = np.arange(len(held))
        selection = new_selection(self.space, rules, self.space.always)
        search = Search(tableau, posterior.slab(), rules, selection, new_walk(self.width, 1))
        noise, odds = posterior.noise(self.space), lane_zeros(len(members), self.width)
        scan_models(search, noise, members, log_scales, products[len(held) :], with_swaps, odds)
        return odds[:, : self.width]

    def conditionals(self, visits: Visits, rng: np.random.Generator) -> Floats:
        """(draw, column) inclusion probabilities given all other columns; if blind, gamma."""
        if self.is_blind:
            return spread(visits.members, 1, np.zeros((len(visits.members), self.width)))
        odds = self.odds(visits, rng)
        return spread(visits.members, 1, odds.copy()) / (1 + odds)
