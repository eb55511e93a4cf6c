"""A tree for draws that are too many by too wide to store densely."""

import numpy as np
import xarray as xr

from ssvs_pymc.common.arrays import Draws, Floats, by_chain, to_slots
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.results.stored import SPARSE_GROUP
from ssvs_pymc.results.trees import to_tree
from ssvs_pymc.samplers.chain import SCAN_STATE
from ssvs_pymc.samplers.wide.sampler import WideSampler

LEAST_KEPT_PIP = 0.001
MOST_KEPT_TERMS = 1000


def sparse_tree(sampler: WideSampler, draws: Draws, chains: int, y: Floats | None) -> xr.DataTree:
    """Its posterior holds the likelier terms, and `SPARSE_GROUP` accounts for all."""
    space, terms = sampler.posterior.space, sampler.posterior.space.terms
    pip, errors = sampler.inclusion(draws, chains)
    ranked = np.argsort(-pip.mean(axis=0), kind="stable")[:MOST_KEPT_TERMS]
    kept = np.sort(ranked[: max((pip.mean(axis=0) > LEAST_KEPT_PIP).sum(), 1)])
    columns = np.flatnonzero(np.isin(terms.term_of_column, kept))
    picks = {"gamma": kept, "inclusion_probability": kept, "beta": columns}
    shown = {
        name: own[:, picks[name]].toarray() if name in picks else own
        for name, own in draws.items()
        if name not in SCAN_STATE
    }
    shown["model_size"] = np.diff(draws["gamma"].indptr).astype(np.int64) - space.always.sum()
    names = tuple(terms.names[term] for term in kept), tuple(terms.columns[at] for at in columns)
    owners = np.searchsorted(kept, terms.term_of_column[columns])
    kept_terms = Terms(*names, owners, parents=((),) * len(kept))
    tree = to_tree(by_chain(shown, chains), kept_terms, y)
    slots = by_chain(dict(zip(("member", "beta"), to_slots(draws["beta"]), strict=True)), chains)
    tree[SPARSE_GROUP] = xr.Dataset(
        {name: (("chain", "draw", "slot"), own) for name, own in slots.items()}
        | {"pip": (("chain", "term_position"), pip), "pip_mcse": ("term_position", errors)}
    )
    return tree
