"""The distributions of the coefficients given gamma.

Those of the `always` terms are flat: they add nothing to a density, and a prior draw puts them at
their least-squares values given the others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy.special import softmax

from ssvs_pymc.arrays import Floats
from ssvs_pymc.declaration.custom import LOG_TWO_PI, Tensor, custom, log_normal
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction

PINNED_SD = 1e-12  # stands for the point mass on the coefficient of a term that is kept out


def to_working(beta: Tensor, prior: Scales) -> Tensor:
    """u = inv(W) beta."""
    if not len(prior.mixed):
        return beta
    return beta[prior.mixed].set(np.linalg.inv(prior.mixing) @ beta[prior.mixed])


def log_jacobians(prior: Scales, reduction: Reduction) -> Floats:
    """W is block triangular, so its determinant is shared out by term."""
    log_det, owner = np.zeros(len(prior.slab)), reduction.term_of_column[prior.mixed]
    for term in np.unique(owner):
        own = np.flatnonzero(owner == term)
        log_det[prior.mixed[own]] = np.linalg.slogdet(prior.mixing[np.ix_(own, own)])[1] / len(own)
    return log_det


def _completed(selectable: Floats, reduction: Reduction, rng: np.random.Generator) -> Floats:
    return reduction.complete(selectable[None], np.zeros(1), rng)[0][0]


def _vector(name: str, kind: str, reduction: Reduction, *params: Tensor, **options: Any) -> Tensor:
    signature = ",".join(["(c)", *["()"] * (len(params) - 1)]) + "->(c)"
    start = np.zeros(len(reduction.terms.columns))
    return custom(name, kind, *params, start=start, signature=signature, dims="coef", **options)


def continuous_spike(included: Tensor, prior: Scales, reduction: Reduction) -> Tensor:
    """beta = W u, with u ~ N(0, D R D)."""
    own, terms = reduction.columns, reduction.terms
    kept_out = np.flatnonzero(reduction.never[terms.term_of_column])
    root = None if prior.correlation is None else np.linalg.cholesky(prior.correlation)
    log_det = log_jacobians(prior, reduction).sum()
    log_det += 0.0 if root is None else np.log(root.diagonal()).sum()

    def logp(beta: Tensor, included: Tensor) -> Tensor:
        sds = pt.switch(included[own], prior.slab, prior.spike)
        white = to_working(beta[own], prior) / sds
        white = white if root is None else np.linalg.inv(root) @ white
        pinned = log_normal(beta[kept_out], PINNED_SD).sum()
        return pt.sum(log_normal(white, 1.0) - pt.log(sds)) - log_det + pinned

    def draw(rng: np.random.Generator, included: Floats) -> Floats:
        white = rng.standard_normal(len(own))
        u = np.where(included[own], prior.slab, prior.spike) * (
            white if root is None else root @ white
        )
        return _completed(prior.to_coefficients(u[None])[0], reduction, rng)

    return _vector("beta", "SpikeAndSlab", reduction, included, logp=logp, draw=draw)


def _point_mass(
    reduction: Reduction,
    log_slab: Callable[..., Tensor],
    draw_slab: Callable[..., Floats],
    *params: Tensor,
) -> Tensor:
    """beta = gamma * beta_slab, with any proper density where gamma is 0 (Kuo and Mallick 1998)."""
    own, typical = reduction.columns, reduction.typical_coefficients

    def logp(slab: Tensor, included: Tensor, *others: Tensor) -> Tensor:
        spare = pt.sum((1 - included) * log_normal(slab, typical))
        return spare + log_slab((slab * included)[own], included[own], *others)

    def draw(rng: np.random.Generator, included: Floats, *others: Floats) -> Floats:
        beta = _completed(draw_slab(rng, included[own], *others), reduction, rng)
        return np.where(included, beta, rng.normal(0, typical))

    slab = _vector("beta_slab", "Slab", reduction, *params, logp=logp, draw=draw)
    return pm.Deterministic("beta", params[0] * slab, dims="coef")


def independent_slab(included: Tensor, prior: Scales, reduction: Reduction) -> Tensor:
    def logp(beta: Tensor, included: Tensor) -> Tensor:
        density = log_normal(to_working(beta, prior), prior.slab) - log_jacobians(prior, reduction)
        return pt.sum(included * density)

    def draw(rng: np.random.Generator, included: Floats) -> Floats:
        return prior.to_coefficients(included * rng.normal(0, prior.slab)[None])[0]

    return _point_mass(reduction, logp, draw, included)


def zellner_slab(
    included: Tensor, sigma: Tensor, prior: ZellnerSlab, reduction: Reduction
) -> Tensor:
    data = np.asarray(reduction.data)

    def logp(beta: Tensor, included: Tensor, variance: Tensor) -> Tensor:
        columns = pt.as_tensor(data / reduction.norms)[:, included.nonzero()[0]]
        log_det = pt.linalg.slogdet(columns.T @ columns)[1] + 2 * included @ np.log(reduction.norms)
        squares = pt.sum((data @ beta) ** 2) / variance
        return (log_det - included.sum() * (LOG_TWO_PI + pt.log(variance)) - squares) / 2

    def draw(rng: np.random.Generator, included: Floats, variance: float) -> Floats:
        noise = rng.normal(0, np.sqrt(variance), len(data))
        columns = data * included / reduction.norms
        return np.linalg.lstsq(columns, noise)[0] * included / reduction.norms

    g = _g(included[reduction.columns].sum(), prior) if len(prior.hyperprior) else prior.t
    return _point_mass(reduction, logp, draw, included, g * sigma**2)


def _g(columns: Tensor, prior: ZellnerSlab) -> Tensor:
    def logp(g: Tensor, stretch: Tensor) -> Tensor:
        t = (g - (stretch - 1)) / stretch
        return pt.switch(t > 0, prior.log_density(t, pt) - pt.log(t * stretch), -np.inf)

    def draw(rng: np.random.Generator, stretch: float) -> float:
        step = 0.02
        grid = np.exp(np.arange(-30, 100, step) + step * rng.random())
        return rng.choice(grid, p=softmax(prior.log_density(grid))) * stretch + (stretch - 1)

    stretch = pt.as_tensor(prior.stretch)[pt.clip(columns, 0, len(prior.stretch) - 1)]
    start = (1 + prior.t) * prior.stretch.max()
    return custom(
        "g",
        "GHyperprior",
        stretch,
        start=start,
        logp=logp,
        draw=draw,
        default_transform=transforms.log,
    )
