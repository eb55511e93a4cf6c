"""The scales that the searches agree on, under any likelihood."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.columns import Columns
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.priors.learning.rotated import Rotated
from ssvs_pymc.priors.learning.search import Search, Task


class Learned(NamedTuple):
    """Three variances. `slab` is by column, and is what the slab adds to the spike."""

    noise: float
    spike: float
    slab: Floats


def _found(search: Search) -> Learned:
    noise = search.noise
    return Learned(
        noise.variance, noise.variance * noise.ratio, search.slab_by_term()[search.owner]
    )


def learn_scales(
    reduction: Reduction, recode: Callable[[Columns], Columns], with_spike: bool
) -> Learned:
    """For the coefficients of the selectable columns, as `recode` combines and scales them.

    Many small effects can be the spike's or the slab's, and neither would hand them over. So one
    search starts from each, and their scales are averaged by their evidence.
    """
    widths = np.diff(reduction.first_column)
    start = reduction.rough_terms[widths > 0]
    task = Task(
        widths[widths > 0], start, reduction.df, reduction.total_squares, reduction.is_whole_model
    )
    problem = Rotated(reduction.linearised(recode), with_spike)
    by_slab = Search(problem, task)
    by_spike = copy.copy(by_slab)
    by_slab.gather()
    by_slab.settle()
    if not with_spike:
        return _found(by_slab)
    by_spike.widen_spike()
    by_spike.settle()
    first, second = softmax(
        [by_slab.log_evidence(), by_spike.log_evidence() - by_spike.noise.reluctance]
    )
    pairs = zip(_found(by_slab), _found(by_spike), strict=True)
    return Learned._make(first * one + second * other for one, other in pairs)
