"""A regression as a PyMC model with no discrete variable, and the way back to the data's units."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ssvs_pymc.common.arrays import Draws, Floats
from ssvs_pymc.common.limits import MOST_DENSE_COLUMNS, MOST_DENSE_SIDE, require_memory
from ssvs_pymc.data.rows import dense
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.declaration.response import declare_parameters, observe
from ssvs_pymc.likelihoods.base import Given
from ssvs_pymc.nuts.coordinates import Coordinates
from ssvs_pymc.nuts.priors import Variant
from ssvs_pymc.problem import Problem


def require_dense(problem: Problem) -> None:
    if problem.reduction.is_lazy:
        raise ValueError(
            f"NUTS is limited to {MOST_DENSE_COLUMNS:,} columns, or to {MOST_DENSE_SIDE:,} where "
            "the rows are as many. Use sample()."
        )


class ContinuousModel:
    """The PyMC `model` of one variant, and the `recorded` variables that `draws` needs."""

    def __init__(self, problem: Problem, variant: Variant) -> None:
        require_dense(problem)
        self.problem, reduction = problem, problem.reduction
        self.coordinates = coordinates = Coordinates(reduction, variant.scales(problem))
        noise, sd = coordinates.scales.noise, reduction.noise_sd
        with pm.Model(model=None) as self.model:
            given = declare_parameters(problem.design.likelihood, pt.as_tensor(0), noise, sd)
            u = variant.declare(problem, coordinates, given.get("sigma", sd) / sd)
            pm.Deterministic("working", u)
            if problem.has_closed_form:
                self._observe_statistics(u, given["sigma"])
            else:
                self._observe_rows(u, given)
        self.recorded = [*given, *(own.name for own in self.model.deterministics)]

    def _observe_statistics(self, u: Tensor, sigma: Tensor) -> None:
        """The flat coefficients are integrated out, and a gradient's cost is free of the rows."""
        reduction = self.coordinates.reduction
        squares = pt.sum((reduction.response - self.coordinates.working @ u) ** 2)
        pm.Potential("likelihood", -reduction.df * pt.log(sigma) - squares / sigma**2 / 2)

    def _observe_rows(self, u: Tensor, given: Given) -> None:
        """The flat coefficients move along axes that are orthogonal to the other columns."""
        rows, reduction = self.problem.design.rows, self.coordinates.reduction
        count, width = rows.X.shape
        require_memory(24 * count * width, "NUTS on these rows", "Use sample().")
        columns = self.coordinates.scales.to_working(dense(rows.X[:, reduction.columns]))
        flat = np.column_stack([np.ones(count), dense(rows.X[:, reduction.flat_columns])])
        root = np.sqrt(rows.weights_or_ones)[:, None]
        basis, triangle = np.linalg.qr(flat * root)
        axes = np.linalg.inv(triangle)
        shared = axes @ (basis.T @ (columns * root))
        always, intercept = reduction.flat_given(
            np.zeros((1, width)), np.zeros(1), np.random.default_rng(0)
        )
        steps = pm.Flat("steps", shape=len(axes))
        level = np.append(intercept, always) + (reduction.noise_sd * axes) @ steps
        pm.Deterministic("flat", level - shared @ u)
        linear = flat @ level + (columns - flat @ shared) @ u
        self.model.add_coord("obs", length=count)
        linear += 0.0 if rows.offset is None else rows.offset
        observe(self.problem.design.likelihood, linear, given, rows)

    def draws(self, variables: xr.DataTree, rng: np.random.Generator) -> Draws:
        """Under the names and in the units of `Regression.sample`."""
        draws = {name: variables[name].to_numpy() for name in self.recorded}
        reduction, u = self.coordinates.reduction, draws.pop("working")
        shape = u.shape[:2]
        selectable: Floats = self.coordinates.scales.to_coefficients(u.reshape(-1, u.shape[-1]))
        if "flat" in draws:
            flat = draws.pop("flat").reshape(len(selectable), -1)
            beta, intercept = np.zeros((len(flat), len(reduction.terms.columns))), flat[:, 0]
            beta[:, reduction.columns], beta[:, reduction.flat_columns] = selectable, flat[:, 1:]
        else:
            beta, intercept = reduction.complete(selectable, draws["sigma"].ravel(), rng)
        if (chance := draws.get("inclusion_probability")) is not None:
            draws["gamma"] = (rng.random(chance.shape) < chance).astype(np.int8)
        return {"beta": beta.reshape(*shape, -1), "intercept": intercept.reshape(shape), **draws}
