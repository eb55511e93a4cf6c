"""A tree for draws that are too many by too wide to store densely. The spike is a point mass."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ssvs_pymc.arrays import Floats, Ints
from ssvs_pymc.chain import Draws
from ssvs_pymc.gaussian.base import GaussianPosterior
from ssvs_pymc.gaussian.focus import Visits
from ssvs_pymc.monte_carlo import mcse
from ssvs_pymc.results.stored import SPARSE_GROUP, sparse_draws
from ssvs_pymc.results.trees import to_tree

LEAST_KEPT_PIP = 0.001
MOST_KEPT_TERMS = 1000
FEWEST_VISITS = 4
MOST_SCANS = 1024
SCAN_CELLS = 2**22


def _scanned(
    posterior: GaussianPosterior, visits: Visits, chains: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(chain, column) mean conditionals at evenly spaced draws, and the error of their mean."""
    scanner, length = posterior.focus[0], len(visits.members) // chains
    count = int(np.clip(SCAN_CELLS / scanner.width, 16, MOST_SCANS))
    at = np.linspace(0, length - 1, min(count, length)).astype(int)
    means, squares = np.zeros((2, chains, scanner.width))
    for chain in range(chains):
        conditionals = scanner.conditionals(visits.part(chain * length + at), rng)
        means[chain], squares[chain] = conditionals.mean(axis=0), conditionals.var(axis=0)
    within = squares.mean(axis=0) / max(len(at) - 1, 1)
    return means, np.sqrt(np.maximum(within, means.var(axis=0, ddof=min(chains - 1, 1))) / chains)


def _by_term(posterior: GaussianPosterior, values: Floats, always: float) -> Floats:
    by_term = np.tile(np.where(posterior.space.always, always, 0.0), (*values.shape[:-1], 1))
    by_term[..., posterior.reduction.term_of_column] = values
    return by_term


def _coefficients(
    posterior: GaussianPosterior, visits: Visits, sigma: Floats, rng: np.random.Generator
) -> tuple[NDArray, Floats, Floats]:
    """Members and their values as columns of the design, the flat ones first; and the intercept."""
    reduction, members = posterior.reduction, visits.members
    values = visits.coefficients * posterior.units[members]
    members = np.where(members >= 0, reduction.columns[members], -1)
    beta = sparse_draws(members, values, len(reduction.terms.columns))
    flat, intercept = reduction.flat_given(beta, sigma, rng)
    # A spare column stays at 0, but is listed, since its term is in the model.
    flat = np.pad(flat, [(0, 0), (0, len(reduction.spare_columns))])
    always = np.concatenate([reduction.flat_columns, reduction.spare_columns])
    members = np.hstack([np.broadcast_to(always, flat.shape), members])
    return members.astype(np.int32), np.hstack([flat, values]), intercept


def sparse_beta(posterior: GaussianPosterior, batch: Draws, rng: np.random.Generator) -> Draws:
    """One chain's batch as the model's variables, but for gamma and with a sparse beta."""
    visits = Visits._make(batch.values())
    draws = posterior.scalars(visits.log_variance, visits.log_t, visits.rank)
    members, values, draws["intercept"] = _coefficients(posterior, visits, draws["sigma"], rng)
    return draws | {"beta": sparse_draws(members, values, len(posterior.space.terms.columns))}


def compact_tree(
    posterior: GaussianPosterior, sampled: Draws, y: Floats | None, seed: int
) -> xr.DataTree:
    """From the (chain, draw, ...) fields of `Visits`."""
    rng, terms, core_inclusion = (
        np.random.default_rng(seed),
        posterior.space.terms,
        sampled["inclusion_probability"],
    )
    shape, core = core_inclusion.shape[:2], np.flatnonzero(posterior.focus[1] == 1)
    visits = Visits(*(own.reshape(shape[0] * shape[1], *own.shape[2:]) for own in sampled.values()))
    sizes = (visits.members >= 0).sum(axis=1)
    slots = slice(max(sizes.max(), 1))
    visits = visits._replace(
        members=visits.members[:, slots].copy(), coefficients=visits.coefficients[:, slots]
    )

    means, errors = _scanned(posterior, visits, shape[0], rng)
    # The few scans miss a term that is rarely in but is then indispensable. The visits do not.
    models = sparse_draws(visits.members, visits.members >= 0, len(errors))
    visited = np.flatnonzero(models.sum(axis=0) >= FEWEST_VISITS)
    for part in np.array_split(visited, 1 + len(visited) * len(sizes) // SCAN_CELLS):
        indicators = models[:, part].toarray().reshape(*shape, -1)
        means[:, part], errors[part] = indicators.mean(axis=1), mcse(indicators)
    means[:, core], errors[core] = core_inclusion.mean(axis=1), mcse(core_inclusion)
    pip = _by_term(posterior, means, always=1.0)
    ranked = np.argsort(-pip.mean(axis=0), kind="stable")[:MOST_KEPT_TERMS]
    kept: Ints = np.sort(ranked[: max((pip.mean(axis=0) > LEAST_KEPT_PIP).sum(), 1)])
    columns = np.flatnonzero(np.isin(terms.term_of_column, kept))

    draws = posterior.scalars(visits.log_variance, visits.log_t, visits.rank)
    members, values, draws["intercept"] = _coefficients(posterior, visits, draws["sigma"], rng)
    owners = np.where(members >= 0, terms.term_of_column[members], -1)
    gamma = sparse_draws(owners, members >= 0, len(terms))[:, kept].toarray().astype(np.int8)
    inclusion, core_terms = gamma.astype(float), posterior.reduction.term_of_column[core]
    inclusion[:, np.isin(kept, core_terms)] = visits.core_inclusion[:, np.isin(core_terms, kept)]
    draws |= {
        "gamma": gamma,
        "beta": sparse_draws(members, values, len(terms.columns))[:, columns].toarray(),
        "model_size": sizes,
        "inclusion_probability": inclusion,
        "log_posterior": visits.log_posterior,
    }
    labels = {"term": [terms.names[t] for t in kept], "coef": [terms.columns[c] for c in columns]}
    tree = to_tree(
        {name: own.reshape(*shape, *own.shape[1:]) for name, own in draws.items()}, labels, y
    )
    by_slot = ("chain", "draw", "slot")
    tree[SPARSE_GROUP] = xr.Dataset(
        {
            "member": (by_slot, members.reshape(*shape, -1)),
            "beta": (by_slot, values.reshape(*shape, -1)),
            "pip": (("chain", "term_position"), pip),
            "pip_mcse": ("term_position", _by_term(posterior, errors, always=0.0)),
        }
    )
    return tree
