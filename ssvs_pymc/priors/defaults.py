"""The spike and slab that a user gets without asking. docs/priors.md gives the reasons."""

from dataclasses import replace

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.limits import has_room_for_spikes
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import NEGLIGIBLE, Reduction
from ssvs_pymc.priors.learning.scales import learn_scales
from ssvs_pymc.priors.scales import Scales, mix
from ssvs_pymc.priors.space import ModelSpace

SPIKES_PER_STANDARD_ERROR = 10  # at the least


def _whitening(reduction: Reduction, space: ModelSpace, open_terms: Bools) -> tuple[Ints, Floats]:
    """The columns that W mixes, and how, so that no coding of a term changes its prior."""
    terms, first = reduction.terms, reduction.first_column
    nested = np.zeros(len(terms), dtype=bool)
    if space.heredity == "strong":
        nested[space.children] = True
    blocks = {
        term: [
            column
            for ancestor in (terms.ancestors(term) if nested[term] else [])
            for column in range(first[ancestor], first[ancestor + 1])
        ]
        for term in np.flatnonzero(
            open_terms & space.counted & (nested | (terms.widths > 1))
        ).tolist()
    }
    touched = np.isin(reduction.term_of_column, list(blocks))
    touched[[column for inherited in blocks.values() for column in inherited]] = True
    mixed = np.flatnonzero(touched)
    position, mixing = np.cumsum(touched) - 1, np.eye(len(mixed))
    for term, inherited in blocks.items():
        own = np.arange(first[term], first[term + 1])
        columns = reduction.predictors[:, own] / reduction.norms[own]
        parents = reduction.predictors[:, inherited] / reduction.norms[inherited]
        shared = np.linalg.lstsq(parents, columns, rcond=NEGLIGIBLE)[0]
        _, lengths, axes = np.linalg.svd(
            columns - parents @ shared, full_matrices=len(own) > len(columns)
        )
        lengths = np.pad(lengths, (0, len(own) - len(lengths)))
        whiten = axes.T / np.where(lengths > NEGLIGIBLE, lengths, 1.0)
        # A term of one column keeps its own units, so that its spike and slab can be read.
        whiten = whiten if len(own) > 1 else reduction.norms[own, None]
        mixing[np.ix_(position[own], position[own])] = whiten / reduction.norms[own, None]
        mixing[np.ix_(position[inherited], position[own])] = (
            -shared @ whiten / reduction.norms[inherited, None]
        )
    return mixed, mixing


def unit_scales(reduction: Reduction, space: ModelSpace, whitened: Bools) -> Scales:
    """Nothing learned: a point mass, and coefficients that each give their column unit length.

    Only the `whitened` terms may leave the coding that the user gave them.
    """
    mixed, mixing = _whitening(reduction, space, whitened)
    norms = column_norms(mix(reduction.predictors, mixed, mixing)) * reduction.tame_shares
    joint = (whitened & (reduction.terms.widths > 1))[reduction.term_of_column]
    norms[joint | (norms <= 0)] = 1.0  # also along a direction that a term's parents already span
    sizes = np.ones(len(space.log_size))
    return Scales(0 * norms, 1 / norms, sizes, sizes * reduction.noise_sd**2, mixed, mixing)


def default_scales(
    reduction: Reduction, space: ModelSpace, whitened: Bools, learns_spike: bool
) -> Scales:
    """Unless it `learns_spike`, the slab is learned beside the narrowest one."""
    unit, (rows, columns) = unit_scales(reduction, space, whitened), reduction.predictors.shape
    learned = learn_scales(
        reduction,
        lambda data: unit.to_working(data) * unit.slab,
        learns_spike and reduction.is_whole_model and has_room_for_spikes(rows, columns),
    )
    least = learned.noise * reduction.df / max(reduction.df + 1, columns)
    least /= SPIKES_PER_STANDARD_ERROR**2
    spike = learned.spike + least
    if reduction.is_lazy and learned.spike < least:
        spike = 0.0  # no answer would show it, and it takes a dense rotation of X
    return replace(
        unit,
        spike=unit.slab * np.sqrt(spike),
        slab=unit.slab * np.sqrt(spike + learned.slab),
        lam=unit.nu * learned.noise,
    )
