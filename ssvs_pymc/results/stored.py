"""Reading a fit's draws term by term, whether all of them are stored or only the included ones."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ssvs_pymc.common.arrays import Bools, Floats, Ints, from_slots
from ssvs_pymc.common.monte_carlo import mcse
from ssvs_pymc.priors.model_sets import ModelDraws, Models, batches
from ssvs_pymc.priors.space import ModelSpace

SPARSE_GROUP = "all_terms"


class Stored:
    """Arrays are (chain, draw, ...). Terms and columns are positions in the design, or masks."""

    def __init__(self, idata: xr.DataTree, space: ModelSpace) -> None:
        self.idata, self.space = idata, space
        self.shape = idata["posterior"].sizes["chain"], idata["posterior"].sizes["draw"]
        self.has_beta = "beta" in idata["posterior"]

    def statistic(self, name: str) -> NDArray | None:
        statistics = self.idata.get("sample_stats")
        found = None if statistics is None else statistics.get(name)
        return None if found is None else found.to_numpy()

    def gamma(self, terms: Ints | Bools) -> NDArray:
        return self.idata["posterior"]["gamma"].to_numpy()[..., terms]

    def inclusion(self, terms: Ints | Bools) -> NDArray:
        """What `pip` averages: each draw's own estimate, or else gamma."""
        estimates = self.statistic("inclusion_probability")
        return self.gamma(terms) if estimates is None else estimates[..., terms]

    def pip_by_chain(self) -> Floats:
        return self.inclusion(slice(None)).mean(axis=1, dtype=float)  # type: ignore[arg-type]

    def beta(self, columns: Ints) -> Floats:
        return self.idata["posterior"]["beta"].to_numpy()[..., columns]

    @property
    def coefficients(self) -> Any:
        """All of beta, as a dense or sparse matrix with one row a draw."""
        return self.idata["posterior"]["beta"].to_numpy().reshape(-1, len(self.space.terms.columns))

    @property
    def used_columns(self) -> Ints:
        """Those whose coefficient may be other than 0 in some draw."""
        return np.arange(len(self.space.terms.columns))

    @property
    def sizes(self) -> Ints:
        return self.space.size(self.idata["posterior"]["gamma"].to_numpy())

    def models(self) -> NDArray | ModelDraws:
        return self.idata["posterior"]["gamma"].to_numpy()

    def estimates(self) -> tuple[Floats, Floats] | None:
        """Inclusion probabilities and their errors, if the sampler reported its own."""
        if (inclusion := self.statistic("inclusion_probability")) is None:
            return None
        parts = batches(inclusion.shape[-1], max(math.prod(self.shape), 2048))
        errors = np.concatenate([mcse(inclusion[..., terms]) for terms in parts])
        return inclusion.mean(axis=(0, 1), dtype=np.float64), errors


class SparseStored(Stored):
    """The posterior group holds the likelier terms, and `SPARSE_GROUP` accounts for all."""

    def _array(self, name: str) -> NDArray:
        return self.idata[SPARSE_GROUP][name].to_numpy()

    @cached_property
    def coefficients(self) -> csr_array:
        return from_slots(self._array("member"), self._array("beta"), len(self.space.terms.columns))

    @cached_property
    def _models(self) -> Models:
        terms, members = self.space.terms, self._array("member")
        owners = np.where(members >= 0, terms.term_of_column[members], -1)
        return Models(from_slots(owners, members >= 0, len(terms)))

    def gamma(self, terms: Ints | Bools) -> NDArray:
        return self._models.rows[:, terms].toarray().reshape(*self.shape, -1).astype(np.int8)

    def inclusion(self, terms: Ints | Bools) -> NDArray:
        names = np.array(self.space.terms.names, dtype=object)[terms]
        kept = self.idata["posterior"].indexes["term"].get_indexer(names)
        values = self.gamma(terms).astype(float)
        values[..., kept >= 0] = super().inclusion(kept[kept >= 0])
        return values

    def pip_by_chain(self) -> Floats:
        return self._array("pip")

    def beta(self, columns: Ints) -> Floats:
        return self.coefficients[:, columns].toarray().reshape(*self.shape, -1)

    @property
    def used_columns(self) -> Ints:
        return np.unique(self.coefficients.indices).astype(np.int64)

    @property
    def sizes(self) -> Ints:
        return self.idata["posterior"]["model_size"].to_numpy()

    def models(self) -> ModelDraws:
        models, index = self._models.distinct()
        return ModelDraws(models, index.reshape(self.shape))

    def estimates(self) -> tuple[Floats, Floats]:
        return self.pip_by_chain().mean(axis=0), self._array("pip_mcse")
