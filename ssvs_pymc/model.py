"""The PyMC declaration of a regression. It defines the posterior that the kernels sample."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy import sparse
from scipy.special import gammaln, xlogy

from ssvs_pymc.arrays import Floats
from ssvs_pymc.design import Design
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction

type Tensor = Any

LOG_TWO_PI = math.log(2 * math.pi)
PINNED_SD = 1e-12  # stands for the point mass on the coefficient of a term that is kept out


def _custom(name: str, kind: str, *params: Tensor, start: Any, **options: Any) -> Tensor:
    def support_point(rv: Tensor, *_: Tensor) -> Tensor:
        return pt.as_tensor(start).astype(rv.dtype)

    # With static shapes, pm.model_to_graphviz need not draw from the flat priors to find them.
    options |= {"class_name": kind, "support_point": support_point, "shape": np.shape(start)}
    return pm.CustomDist(name, *params, **options)


def _size(gamma: Tensor, space: ModelSpace) -> Tensor:
    """Clipped, so that it indexes safely even where another sampler proposes a 2 or a -1."""
    return pt.clip(pt.sum(gamma[np.flatnonzero(space.counted)]), 0, len(space.log_size) - 1)


def declare_indicators(name: str, space: ModelSpace, dims: str) -> Tensor:
    """gamma, with the model prior as its distribution."""

    def logp(gamma: Tensor, log_odds: Tensor) -> Tensor:
        valid = pt.all(gamma >= space.forced_in.astype(np.int8))
        valid &= pt.all(gamma <= (~space.forced_out).astype(np.int8))
        if space.heredity:
            parents = [space.parents[child] for child in space.children]
            counts = np.array([len(own) for own in parents])
            running = pt.concatenate(
                [[0], pt.cumsum(gamma[np.concatenate(parents)].astype("int64"))]
            )
            present = pt.diff(running[np.cumsum([0, *counts])])
            needed = counts if space.heredity == "strong" else 1
            valid &= pt.all(present >= needed * gamma[space.children])
        weight = pt.sum(gamma * log_odds) + pt.as_tensor(space.log_size)[_size(gamma, space)]
        return pt.switch(valid, weight - space.log_total, -np.inf)

    def random(_: Floats, rng: np.random.Generator, size: tuple[int, ...] | None) -> Any:
        return space.draw(rng, math.prod(size or ())).reshape(*(size or ()), -1)

    return _custom(
        name,
        "ModelPrior",
        space.log_odds * space.free,
        start=space.smallest(np.random.default_rng(0)),
        logp=logp,
        random=random,
        signature="(t)->(t)",
        dtype="int8",
        dims=dims,
    )


def _sigma(size: Tensor, nu: Floats, lam: Floats, start: float) -> Tensor:
    """sigma**2 ~ InvGamma(nu / 2, nu * lam / 2); with nu = 0 its density is 1 / sigma**2."""
    shape, rate = nu / 2, nu * lam / 2
    by_size = pt.as_tensor(np.array([shape, rate, xlogy(shape, rate) - gammaln(shape + (nu == 0))]))

    def logp(sigma: Tensor, size: Tensor) -> Tensor:
        shape, rate, normaliser = (by_size[row, size] for row in range(3))
        density = normaliser + math.log(2) - (2 * shape + 1) * pt.log(sigma) - rate / sigma**2
        return pt.switch(sigma > 0, density, -np.inf)

    return _custom(
        "sigma", "RootInverseGamma", size, start=start, logp=logp, default_transform=transforms.log
    )


def _log_normal(values: Tensor, sds: Tensor) -> Tensor:
    return -pt.log(sds) - ((values / sds) ** 2 + LOG_TWO_PI) / 2


def _working(beta: Tensor, prior: Scales) -> Tensor:
    """u = inv(W) beta."""
    if not len(prior.mixed):
        return beta
    return beta[prior.mixed].set(np.linalg.inv(prior.mixing) @ beta[prior.mixed])


def _jacobians(prior: Scales, reduction: Reduction) -> Floats:
    """W is block triangular, so its determinant is shared out by term."""
    log_det, owner = np.zeros(len(prior.slab)), reduction.term_of_column[prior.mixed]
    for term in np.unique(owner):
        own = np.flatnonzero(owner == term)
        log_det[prior.mixed[own]] = np.linalg.slogdet(prior.mixing[np.ix_(own, own)])[1] / len(own)
    return log_det


def _log_continuous(beta: Tensor, included: Tensor, prior: Scales, reduction: Reduction) -> Tensor:
    u, sds = _working(beta, prior), pt.switch(included, prior.slab, prior.spike)
    log_det = _jacobians(prior, reduction).sum()
    if prior.correlation is None:
        return _log_normal(u, sds).sum() - log_det
    root = np.linalg.cholesky(prior.correlation)
    white = _log_normal(np.linalg.inv(root) @ (u / sds), 1.0)
    return (white - pt.log(sds * root.diagonal())).sum() - log_det


def _log_independent_slab(
    beta: Tensor, included: Tensor, prior: Scales, reduction: Reduction
) -> Tensor:
    density = _log_normal(_working(beta * included, prior), prior.slab)
    return pt.sum(included * (density - _jacobians(prior, reduction)))


def _log_zellner_slab(
    beta: Tensor, included: Tensor, variance: Tensor, reduction: Reduction
) -> Tensor:
    columns = pt.as_tensor(reduction.data / reduction.norms)[:, included.nonzero()[0]]
    log_det = pt.linalg.slogdet(columns.T @ columns)[1] / 2 + pt.sum(
        included * np.log(reduction.norms)
    )
    squares = pt.sum((reduction.data @ (beta * included)) ** 2)
    return log_det - (included.sum() * (LOG_TWO_PI + pt.log(variance)) + squares / variance) / 2


def _g(columns: Tensor, prior: ZellnerSlab) -> Tensor:
    if not len(prior.hyperprior):
        return prior.t
    power, tail, scale, cutoff, log_normaliser = prior.hyperprior

    def logp(g: Tensor, stretch: Tensor) -> Tensor:
        t = (g - (stretch - 1)) / stretch
        shape = (power - 1) * pt.log(t) - tail * pt.log1p(t / scale) - cutoff / t
        return pt.switch(t > 0, log_normaliser + shape - pt.log(stretch), -np.inf)

    stretch = pt.as_tensor(prior.stretch)[pt.clip(columns, 0, len(prior.stretch) - 1)]
    start = (1 + prior.t) * prior.stretch.max()
    return _custom(
        "g", "GHyperprior", stretch, start=start, logp=logp, default_transform=transforms.log
    )


def _coefficients(
    gamma: Tensor, sigma: Tensor, prior: Scales | ZellnerSlab, reduction: Reduction
) -> Tensor:
    """beta. Those of the always terms add nothing to the density: their prior is flat."""
    terms, selectable = reduction.terms, reduction.columns
    kept_out = np.flatnonzero(reduction.never[terms.term_of_column])
    included = gamma[terms.term_of_column]
    shared = {"start": np.zeros(len(terms.columns)), "dims": "coef"}

    if isinstance(prior, Scales) and not prior.is_point_mass:

        def logp(beta: Tensor, included: Tensor) -> Tensor:
            density = _log_continuous(beta[selectable], included[selectable], prior, reduction)
            return density + _log_normal(beta[kept_out], PINNED_SD).sum()

        return _custom("beta", "SpikeAndSlab", included, logp=logp, signature="(c)->(c)", **shared)

    # Kuo and Mallick (1998): beta = gamma * beta_slab, with any proper density where gamma is 0.
    def slab_logp(slab: Tensor, included: Tensor, *variance: Tensor) -> Tensor:
        spare = pt.sum((1 - included) * _log_normal(slab, reduction.typical_coefficients))
        if isinstance(prior, Scales):
            return spare + _log_independent_slab(
                slab[selectable], included[selectable], prior, reduction
            )
        return spare + _log_zellner_slab(
            slab[selectable], included[selectable], variance[0], reduction
        )

    params, signature = [included], "(c)->(c)"
    if isinstance(prior, ZellnerSlab):
        g = _g(included[selectable].sum(), prior)
        params, signature = [included, g * sigma**2], "(c),()->(c)"
    slab = _custom("beta_slab", "Slab", *params, logp=slab_logp, signature=signature, **shared)
    return pm.Deterministic("beta", included * slab, dims="coef")


def declare(
    design: Design, space: ModelSpace, prior: Scales | ZellnerSlab, reduction: Reduction
) -> pm.Model:
    rows, terms = design.rows, design.terms
    coords = {"term": terms.names, "coef": terms.columns, "obs": range(len(rows.index))}
    with pm.Model(coords=coords, model=None) as model:
        gamma = declare_indicators("gamma", space, "term")
        improper = np.zeros(len(space.log_size))
        nu, lam = (prior.nu, prior.lam) if isinstance(prior, Scales) else (improper, improper)
        sigma = _sigma(_size(gamma, space), nu, lam, start=reduction.noise_sd)
        beta = _coefficients(gamma, sigma, prior, reduction)
        intercept = pm.Flat("intercept")
        X = pytensor.sparse.as_sparse_variable(rows.X) if sparse.issparse(rows.X) else rows.X
        mean = intercept + X @ beta + (0.0 if rows.offset is None else rows.offset)
        spread = sigma if rows.weights is None else sigma / np.sqrt(rows.weights)
        pm.Normal("y", mean, spread, observed=rows.y, dims="obs", shape=len(rows.index))
    return model
