"""The odds of every column, at given models. Every term must have one column, and no heredity."""

import math

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.kernels.jit import entry, inner
from ssvs_pymc.kernels.jump import Search, Walk, set_all_biases, set_bias
from ssvs_pymc.kernels.lanes import LANES, load, store, total
from ssvs_pymc.kernels.linear import copy
from ssvs_pymc.kernels.noise import Noise, weigh_sizes
from ssvs_pymc.kernels.odds import flip_odds, relocation_odds, set_scale
from ssvs_pymc.kernels.selection import Rules, Selection, toggle_proposal
from ssvs_pymc.kernels.tableau import Tableau, clear_rounding, rebuild, stand_in


@inner
def _toggle_all(
    t: Tableau, rules: Rules, s: Selection, walk: Walk, columns: NDArray[np.int32]
) -> None:
    """Flip these columns' terms, and list them as the members of an empty tableau."""
    t.now.count = t.now.aliased = 0
    while t.now.count < len(columns) and columns[t.now.count] >= 0:
        column = t.members[t.now.count] = columns[t.now.count]
        s.proposal[0] = term = rules.term_of_column[column]
        toggle_proposal(s, 1)
        set_bias(rules, s, walk, term)
        t.included[column] = t.swept[column] = 0.0
        t.now.count += 1


@entry
def scan_models(
    search: Search,
    noise: Noise,
    members: NDArray[np.int32],
    log_scales: Floats,
    covariances: Floats,
    with_swaps: bool,
    out: Floats,
) -> None:
    """out[i] = the odds of flipping each column of model i, which `members[i]` lists, padded by -1.

    `with_swaps` adds each column's chance of replacing a member. The search starts with no member,
    and its tableau must already hold the members' Gram rows.
    """
    t, slab, rules, s, walk = search
    set_all_biases(rules, s, walk)
    for model in range(len(members)):
        _toggle_all(t, rules, s, walk, members[model])
        copy(t.response_covariance, covariances[model % len(covariances)])
        set_scale(slab, log_scales[model])
        rebuild(t, 0.0 if slab.now.zellner else math.exp(log_scales[model]), 1.0)
        if t.now.overlaps:
            clear_rounding(t)
        weigh_sizes(s.size_weight, noise, log_scales[model])
        odds, swaps = out[model], walk.replacement_odds
        flip_odds(t, slab, s, walk.bias, odds)
        for slot in range(t.now.count * with_swaps):
            if stand_in(t, t.members[slot]) >= 0:
                continue
            sums = relocation_odds(t, slab, t.members[slot], walk.bias, rules.leaf_bias, swaps)
            for at in range(0, len(odds), LANES):
                store(odds, at, load(odds, at) + load(swaps, at) * (1 / (1 + total(sums))))
        _toggle_all(t, rules, s, walk, members[model])
