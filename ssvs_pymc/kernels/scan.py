"""The odds of every column, at given models. Every term must have one column, and no heredity."""

import math

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.arrays import Floats
from ssvs_pymc.kernels.jit import entry, inner
from ssvs_pymc.kernels.jump import Walk, set_all_biases, set_bias
from ssvs_pymc.kernels.lanes import LANES, load, store, total
from ssvs_pymc.kernels.linear import copy
from ssvs_pymc.kernels.noise import Noise, weigh_sizes
from ssvs_pymc.kernels.odds import Slab, flip_odds, relocation_odds, set_scale
from ssvs_pymc.kernels.selection import Rules, Selection, toggle_proposal
from ssvs_pymc.kernels.tableau import Tableau, rebuild


@inner
def _toggle_members(t: Tableau, rules: Rules, s: Selection, walk: Walk) -> None:
    for slot in range(t.now.count):
        s.proposal[0] = term = rules.term_of_column[t.members[slot]]
        toggle_proposal(s, 1)
        set_bias(rules, s, walk, term)
        t.included[t.members[slot]] = 0.0


@entry
def scan_models(
    t: Tableau,
    slab: Slab,
    noise: Noise,
    rules: Rules,
    s: Selection,
    walk: Walk,
    members: NDArray[np.int32],
    log_scales: Floats,
    covariances: Floats,
    with_swaps: bool,
    out: Floats,
) -> None:
    """out[i] = the odds of flipping each column of model i, which `members[i]` lists, padded by -1.

    `with_swaps` adds each column's chance of replacing a member. `s` starts with no member, and the
    tableau must already hold the members' Gram rows.
    """
    set_all_biases(rules, s, walk)
    for model in range(len(members)):
        t.now.count = 0
        while t.now.count < members.shape[1] and members[model, t.now.count] >= 0:
            t.members[t.now.count] = members[model, t.now.count]
            t.now.count += 1
        _toggle_members(t, rules, s, walk)
        copy(t.response_covariance, covariances[model % len(covariances)])
        set_scale(slab, log_scales[model])
        rebuild(t, 0.0 if slab.now.zellner else math.exp(log_scales[model]), 1.0)
        weigh_sizes(s.size_weight, noise, log_scales[model])
        odds, swaps = out[model], walk.replacement_odds
        flip_odds(t, slab, s, walk.bias, odds)
        for slot in range(t.now.count * with_swaps):
            sums = relocation_odds(t, slab, t.members[slot], walk.bias, rules.leaf_bias, swaps)
            for at in range(0, len(odds), LANES):
                store(odds, at, load(odds, at) + load(swaps, at) * (1 / (1 + total(sums))))
        _toggle_members(t, rules, s, walk)
