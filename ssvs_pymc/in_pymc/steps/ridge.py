"""How other variables should follow the coefficients, and the curvature along that ridge.

An uncentred column trades off against the intercept, and a group-level one against the random
effects. Given those variables a coefficient can hardly move, so they move with it, by
``follow @ (change in x)``. Any fixed `follow` keeps volume, and so keeps the sampler exact.

Curvatures are differences of gradients over about one standard deviation. That needs no second
derivative, and it sees the average curvature of a likelihood with kinks.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ssvs_pymc.common.arrays import Floats

FEWEST_DIRECTIONS = 48
DIRECTIONS_A_COLUMN = 2
LEAST_CURVATURE = 1e-6  # of a correlation-like matrix; a flatter direction is not followed


class Probe(NamedTuple):
    """A state of the chain, and the gradient of the log density around it."""

    position: Floats
    gradient: Callable[[Floats], Floats]


def _difference(probe: Probe, direction: Floats, step: float) -> Floats:
    ends = [probe.gradient(probe.position + sign * step * direction) for sign in (-1, 1)]
    return (ends[0] - ends[1]) / (2 * step)


def _products(probes: Sequence[Probe], directions: Floats) -> Floats:
    """-Hessian @ directions, averaged over the probes."""
    products, step = np.zeros_like(directions), 0.1
    for column, direction in enumerate(directions.T):
        for _ in range(8):
            first = _difference(probes[0], direction, step)
            curvature = abs(first @ direction)
            wanted = (curvature + 1) ** -0.5 if np.isfinite(curvature) else 0.0
            if step / 3 < wanted < 3 * step:
                break
            step = max(wanted, step / 30)
        found = [first, *(_difference(probe, direction, step) for probe in probes[1:])]
        if finite := [own for own in found if np.isfinite(own).all()]:
            products[:, column] = np.mean(finite, axis=0)
    return products


def _new_axes(candidates: Floats, known: Floats, most: int) -> Floats:
    """Orthonormal axes for what the candidates add to the known ones, the largest parts first."""
    candidates = candidates / (np.linalg.norm(candidates, axis=0) + 1e-300)
    axes, lengths, _ = linalg.svd(candidates - known @ (known.T @ candidates), full_matrices=False)
    return axes[:, lengths > 1e-5][:, :most]


def _correction(probes: Sequence[Probe], pull: Floats, spread: Floats) -> Floats:
    """Solve (-Hessian of the companions) @ correction = -pull, within a block Krylov space."""
    count, size = pull.shape[1], len(spread)
    most = min(max(FEWEST_DIRECTIONS, DIRECTIONS_A_COLUMN * count), size)
    pull = spread[:, None] * pull
    axes = products = np.empty((size, 0))
    latest = np.eye(size) if most == size else pull
    while (new := _new_axes(latest, axes, most - axes.shape[1])).size:
        directions = np.pad(spread[:, None] * new, ((count, 0), (0, 0)))
        latest = spread[:, None] * _products(probes, directions)[count:]
        axes, products = np.hstack([axes, new]), np.hstack([products, latest])
    curvature = axes.T @ products
    lengths = np.sqrt(abs(curvature.diagonal()) + 1e-300)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2 / np.outer(lengths, lengths))
    curved = values > LEAST_CURVATURE
    root = (axes / lengths) @ (vectors[:, curved] / np.sqrt(values[curved]))
    return -spread[:, None] * (root @ (root.T @ pull))


def ridge(probes: Sequence[Probe], follow: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """A better `follow` (companion, coordinate), and the curvature in x along it.

    `spread` is a rough scale for each companion.
    """
    count = follow.shape[1]
    products = _products(probes, np.vstack([np.eye(count), follow]))
    if len(follow):
        follow = follow + _correction(probes, products[count:], spread)
        products = _products(probes, np.vstack([np.eye(count), follow]))
    curvature = products[:count] + follow.T @ products[count:]
    return follow, (curvature + curvature.T) / 2
