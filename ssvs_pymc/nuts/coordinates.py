"""Coordinates in which NUTS sees each coefficient at about unit width, in the spike or the slab."""

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.priors.scales import Scales

STRAIGHT = 60.0  # beyond it `_bend` is a line to rounding error, and sinh would soon overflow


def _bend(values: Tensor, slope: Floats, library: Any = pt) -> Tensor:
    """An odd curve with this slope at 0 and a slope of 1 far out. 1 / slope gives its inverse."""
    near = library.clip(values, -STRAIGHT, STRAIGHT)
    return library.arcsinh(slope * library.sinh(near)) + (values - near)


class Coordinates:
    """Each method declares the prior's working coefficients u (see `Scales`) in the open model.

    Attributes
    ----------
    working : the reduced columns that u multiplies.
    errors : each coefficient's standard error if the others were known.
    """

    def __init__(self, reduction: Reduction, scales: Scales) -> None:
        self.reduction, self.scales = reduction, scales
        self.working = scales.to_working(reduction.predictors)
        self.errors = 1 / np.fmax(column_norms(self.working) / reduction.noise_sd, 1 / scales.slab)

    @cached_property
    def _start(self) -> Floats:
        """The posterior mean with every term in the slab, in standard errors."""
        slab, sd = self.scales.slab, self.reduction.noise_sd
        left, values, right = np.linalg.svd(self.working * slab / sd, full_matrices=False)
        white = (self.reduction.response / sd @ left * values / (1 + values**2)) @ right
        return white * slab / self.errors

    def normal(self, sds: Tensor) -> Tensor:
        """u ~ N(0, sds**2): non-centred where sds is below the standard error, centred above it.

        Either form alone has a funnel, the first at strong effects and the second at null ones.
        """
        z = pm.Flat("z", shape=len(self.errors), initval=self._start)
        ratio = (sds / self.errors) ** 2
        pm.Potential("prior", -pt.sum(z**2 / (1 + ratio) + pt.log1p(ratio)) / 2)
        return z * sds / pt.sqrt(1 + ratio)

    def widened(self) -> Tensor:
        """A flat u, on an axis that is stretched near 0 until the spike is as wide as the rest."""
        slope = np.minimum(self.scales.spike / self.errors, 1.0)
        z = pm.Flat("z", shape=len(slope), initval=_bend(self._start, 1 / slope, np))
        squared = pt.sinh(pt.clip(z, -STRAIGHT, STRAIGHT)) ** 2
        pm.Potential("jacobian", pt.sum(pt.log1p(squared) - pt.log1p(slope**2 * squared)) / 2)
        return self.errors * _bend(z, slope)
