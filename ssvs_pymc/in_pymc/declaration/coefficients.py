"""The distributions of the coefficients given gamma.

Those of the `always` terms are flat: they add nothing to a density, and a prior draw puts them at
their least-squares values given the others.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy.linalg import block_diag
from scipy.special import softmax

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.reduction import NEGLIGIBLE, Reduction
from ssvs_pymc.in_pymc.declaration.custom import LOG_TWO_PI, Tensor, custom, log_normal
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.zellner import ZellnerSlab

PINNED_SD = 1e-12  # stands for the point mass on a coefficient that is in no model
NULL_EIGENVALUE = 1e-13  # of the Gram matrix of unit columns


def _completed(selectable: Floats, reduction: Reduction, rng: np.random.Generator) -> Floats:
    return reduction.complete(selectable[None], np.zeros(1), rng)[0][0]


def _vector(name: str, kind: str, reduction: Reduction, *params: Tensor, **options: Any) -> Tensor:
    signature = ",".join(["(c)", *["()"] * (len(params) - 1)]) + "->(c)"
    start = np.zeros(len(reduction.terms.columns))
    return custom(name, kind, *params, start=start, signature=signature, dims="coef", **options)


def _sds(included: Any, scale: Any, prior: Scales, library: Any = np) -> Any:
    slab = (prior.spike**2 + scale**2 * (prior.slab**2 - prior.spike**2)) ** 0.5
    return library.where(included, slab, 1.0 if prior.is_point_mass else prior.spike)


def log_spike_and_slab(
    beta: Tensor, included: Tensor, scale: Any, prior: Scales, reduction: Reduction
) -> Tensor:
    """Of the selectable beta = W u, with u ~ N(0, D R D). `scale` multiplies the slab's part.

    The coefficients that a point mass holds are left out.
    """
    used = included if prior.is_point_mass else np.ones(len(prior.slab))
    # W is block triangular, so its determinant is shared out by term.
    log_det, owner = np.zeros(len(prior.slab)), reduction.term_of_column[prior.mixed]
    for term in np.unique(owner):
        own = np.flatnonzero(owner == term)
        log_det[prior.mixed[own]] = np.linalg.slogdet(prior.mixing[np.ix_(own, own)])[1] / len(own)
    working, sds = beta * used, _sds(included, scale, prior, pt)
    if len(prior.mixed):
        working = working[prior.mixed].set(np.linalg.inv(prior.mixing) @ working[prior.mixed])
    white = working / sds
    if prior.correlation is not None:
        root = np.linalg.cholesky(prior.correlation)
        white, log_det = np.linalg.inv(root) @ white, log_det + np.log(root.diagonal())
    return pt.sum(used * (log_normal(white, 1.0) - pt.log(sds) - log_det))


def draw_spike_and_slab(
    rng: np.random.Generator, included: Floats, scale: float, prior: Scales
) -> Floats:
    white = rng.standard_normal(len(included))
    if prior.correlation is not None:
        white = np.linalg.cholesky(prior.correlation) @ white
    working = white * _sds(included, scale, prior) * (included if prior.is_point_mass else 1)
    return prior.to_coefficients(working[None])[0]


def normal_slab(included: Tensor, prior: Scales, reduction: Reduction) -> Tensor:
    own, width = reduction.columns, len(reduction.terms.columns)
    log_slab = partial(log_spike_and_slab, scale=1.0, prior=prior, reduction=reduction)
    draw_slab = partial(draw_spike_and_slab, scale=1.0, prior=prior)
    if prior.is_point_mass:
        return pm.Deterministic(
            "beta", _point_mass(reduction, log_slab, draw_slab, included), dims="coef"
        )
    kept_out = np.setdiff1d(np.arange(width), [*own, *reduction.flat_columns])

    def logp(beta: Tensor, included: Tensor) -> Tensor:
        return log_slab(beta[own], included[own]) + log_normal(beta[kept_out], PINNED_SD).sum()

    def draw(rng: np.random.Generator, included: Floats) -> Floats:
        return _completed(draw_slab(rng, included[own]), reduction, rng)

    return _vector("beta", "SpikeAndSlab", reduction, included, logp=logp, draw=draw)


def _point_mass(
    reduction: Reduction,
    log_slab: Callable[..., Tensor],
    draw_slab: Callable[..., Floats],
    *params: Tensor,
) -> Tensor:
    """gamma * beta_slab, with any proper density where gamma is 0 (Kuo and Mallick 1998)."""
    own, typical = reduction.columns, reduction.typical_coefficients

    def logp(slab: Tensor, included: Tensor, *others: Tensor) -> Tensor:
        spare = pt.sum((1 - included) * log_normal(slab, typical))
        return spare + log_slab((slab * included)[own], included[own], *others)

    def draw(rng: np.random.Generator, included: Floats, *others: Floats) -> Floats:
        beta = _completed(draw_slab(rng, included[own], *others), reduction, rng)
        return np.where(included, beta, rng.normal(0, typical))

    return params[0] * _vector("beta_slab", "Slab", reduction, *params, logp=logp, draw=draw)


class _UnitColumns:
    """The included columns at unit length, and after them one that is orthogonal to all.

    That last one keeps the matrices of the empty model from being empty.
    """

    def __init__(self, included: Tensor, reduction: Reduction) -> None:
        self.places = pt.concatenate([included, [1]]).nonzero()[0]
        unit = block_diag(np.asarray(reduction.predictors) / reduction.norms, 1.0)
        columns = pt.as_tensor(unit)[:, self.places]
        self.gram, self.lengths = columns.T @ columns, np.append(reduction.norms, 1.0)
        # The projection on the combinations of the columns that cancel.
        self.null, self.nullity = pt.zeros_like(self.gram), pt.as_tensor(0)
        if reduction.overlapping.any():
            values, axes = pt.linalg.eigh(self.gram)
            cancels = values < NULL_EIGENVALUE
            self.null, self.nullity = (axes * cancels) @ axes.T, cancels.sum()
        self.rank = included.sum() - self.nullity

    def idle_part(self, beta: Tensor) -> Tensor:
        """The part of the selectable coefficients that changes no fitted value."""
        scaled = pt.concatenate([beta, [0.0]]) * self.lengths
        idle = pt.zeros_like(scaled)[self.places].set(self.null @ scaled[self.places])
        return (idle / self.lengths)[:-1]


def zellner_slab(
    included: Tensor, sigma: Tensor, prior: ZellnerSlab, reduction: Reduction
) -> Tensor:
    """Where columns overlap, beta_slab has an idle part, which is spare and left out of beta."""
    data, norms, own = np.asarray(reduction.predictors), reduction.norms, reduction.columns
    typical = reduction.total_squares

    def logp(beta: Tensor, included: Tensor, variance: Tensor) -> Tensor:
        unit = _UnitColumns(included, reduction)
        log_det = pt.linalg.slogdet(unit.gram + unit.null)[1] + 2 * included @ np.log(norms)
        fitted = unit.rank * pt.log(variance) + pt.sum((data @ beta) ** 2) / variance
        idle = pt.sum((unit.idle_part(beta) * norms) ** 2) / typical
        idle += unit.nullity * np.log(typical)
        density = (log_det - included.sum() * LOG_TWO_PI - fitted - idle) / 2
        return pt.switch((unit.nullity > 0) & (unit.rank >= reduction.df), -np.inf, density)

    def draw(rng: np.random.Generator, included: Floats, variance: float) -> Floats:
        columns, spare = data * included / norms, rng.normal(0, np.sqrt(typical), len(norms))
        noise = rng.normal(0, np.sqrt(variance), len(data))
        unit = spare + np.linalg.lstsq(columns, noise - columns @ spare, rcond=NEGLIGIBLE)[0]
        return unit * included / norms

    unit = _UnitColumns(included[own], reduction)
    g = _g(unit.rank, prior) if len(prior.hyperprior) else prior.t
    beta = _point_mass(reduction, logp, draw, included, g * sigma**2)
    if reduction.overlapping.any():
        beta = beta[own].inc(-unit.idle_part(beta[own]))
    return pm.Deterministic("beta", beta, dims="coef")


def _g(rank: Tensor, prior: ZellnerSlab) -> Tensor:
    def logp(g: Tensor, stretch: Tensor) -> Tensor:
        t = (g - (stretch - 1)) / stretch
        return pt.switch(t > 0, prior.log_density(t, pt) - pt.log(t * stretch), -np.inf)

    def draw(rng: np.random.Generator, stretch: float) -> float:
        step = 0.02
        grid = np.exp(np.arange(-30, 100, step) + step * rng.random())
        return rng.choice(grid, p=softmax(prior.log_density(grid))) * stretch + (stretch - 1)

    stretch = pt.as_tensor(prior.stretch)[pt.clip(rank, 0, len(prior.stretch) - 1)]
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
