"""Posterior draws, with the problem that they answer."""

from functools import cached_property

import xarray as xr

from ssvs_pymc.evidence.model_posterior import ModelPosterior
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.stored import SPARSE_GROUP, SparseStored, Stored
from ssvs_pymc.samplers.exact.solution import Exact


class Result:
    """Summaries, diagnostics, predictions, plots and files are functions of this.

    Attributes
    ----------
    problem : None for the draws of a user's own model or of another sampler.
    exact : the sums over every model, if they were taken.
    """

    has_models = True  # whether gamma is there, and is 0 or 1

    def __init__(
        self,
        idata: xr.DataTree,
        space: ModelSpace,
        problem: Problem | None = None,
        exact: Exact | None = None,
    ) -> None:
        self.idata, self.space, self.problem, self.exact = idata, space, problem, exact

    @property
    def variables(self) -> xr.DataTree:
        return self.idata.children["posterior"]

    @property
    def method(self) -> str | None:
        return self.variables.attrs.get("method")

    @property
    def seed(self) -> int:
        return int(self.variables.attrs.get("random_seed", 0))

    @property
    def success(self) -> str | None:
        return None if self.problem is None else self.problem.design.success

    @cached_property
    def stored(self) -> Stored:
        """The draws of any terms, also of those that are too many for `idata`'s posterior."""
        return (SparseStored if SPARSE_GROUP in self.idata.children else Stored)(
            self.idata, self.space
        )

    @cached_property
    def models(self) -> ModelPosterior:
        if not self.has_models:
            raise AttributeError(f"The {self.method} prior has no models. Use sample() for those.")
        return ModelPosterior(
            self.space,
            self.stored.models(),
            source=None if self.problem is None else self.problem.sampler,
            estimates=self.stored.estimates(),
            exact=self.exact,
            seed=self.seed,
            effort=float(self.variables.attrs.get("effort", 1)),
        )
