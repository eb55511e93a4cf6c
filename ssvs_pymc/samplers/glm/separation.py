"""Directions in which a likelihood never falls, because some rows' responses are at a bound."""

import numpy as np
from scipy.optimize import linprog

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.rows import Rows, dense
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.likelihoods.base import GlmLikelihood

ROWS_A_ROUND = 500
SLACK = 1e-6


def sides(rows: Rows, likelihood: GlmLikelihood) -> Floats:
    """(row,) -1 where a lower linear predictor is always likelier, 1 for a higher, else 0."""
    lowest, highest = likelihood.bounds(rows)
    return 1.0 * (rows.y == highest) - (rows.y == lowest)


def _separating(X: Floats, side: Floats) -> Floats | None:
    """Coefficients that move some rows to their side and none against it (Konis 2007).

    A linear programme, which takes in only the rows that its last answer got wrong.
    """
    held = np.zeros(len(X), dtype=bool)
    while True:
        bound, inside = held & (side != 0), held & (side == 0)
        direction = linprog(
            -side @ X,
            A_ub=-side[bound, None] * X[bound],
            b_ub=np.zeros(bound.sum()),
            A_eq=X[inside],
            b_eq=np.zeros(inside.sum()),
            bounds=(-1, 1),
        ).x
        moved = X @ direction
        wrong = np.where(side == 0, abs(moved), -side * moved) * ~held
        if wrong.max() <= SLACK / 10:
            return direction if (side * moved).max() > 10 * SLACK else None
        worst = np.argsort(-wrong)[:ROWS_A_ROUND]
        held[worst[wrong[worst] > 0]] = True


def require_overlap(rows: Rows, likelihood: GlmLikelihood, terms: Terms, flat: Ints) -> None:
    """A flat prior along such a direction has no posterior."""
    side = sides(rows, likelihood)
    if not (len(flat) and side.any()):
        return
    X = dense(rows.X[:, flat])
    X = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    X = X / np.sqrt(np.mean(X**2, axis=0))
    axes, triangle = np.linalg.qr(X)
    if (direction := _separating(axes * np.sqrt(len(X)), side)) is not None:
        sizes = abs(np.linalg.solve(triangle, direction))[1:]
        guilty = np.unique(terms.term_of_column[flat[sizes > 1e-3 * sizes.max()]])
        raise ValueError(
            f"{listed(terms.names[term] for term in guilty)} in always "
            f"{likelihood.separation}, so its flat prior gives an improper posterior. Take it out "
            "of always: a slab keeps its effect finite, "
            "and model_prior=Bernoulli(p) with a p of 1 for that term still keeps it in."
        )
