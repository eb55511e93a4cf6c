"""How large an effect has to be for a prior to let its term in."""

import copy
import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from scipy import linalg, optimize
from scipy.special import logit

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.checks import require_share
from ssvs_pymc.common.messages import listed
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import NEGLIGIBLE
from ssvs_pymc.kernels.lanes import in_lanes
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.refits import quick_fit
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.gaussian.normal import NormalPosterior

MOST_TERMS = 100
LARGEST_T = 4096.0
COLUMNS = ["estimate", "se", "t", "tipping_effect", "tipping_t", "prior_odds"]


def _without_and_with(space: ModelSpace, given: Bools, term: int) -> Bools:
    """(2, term) the two models nearest to `given` that differ in this term alone."""
    pair = np.array([given, given])
    if space.heredity:
        pair[:, space.terms.ancestors(term)] = True
        pair[:, [child for child in space.children if term in space.terms.ancestors(child)]] = False
    pair[:, term] = False, True
    return pair & ~space.forced_out


def _first_root(log_odds: Callable[[float], float]) -> float:
    """The least t at which the odds reach 0: 0 if they start there, and inf if they never do."""
    low, high = 0.0, 4.0
    if log_odds(low) >= 0:
        return 0.0
    while log_odds(high) < 0:
        low, high = high, 2 * high
        if high > LARGEST_T:
            return math.inf
    return optimize.brentq(log_odds, low, high, xtol=1e-7)


class _Balance:
    """Moves the response along what a term adds to a model, and weighs the term again.

    That changes its least-squares estimate, but not its standard error or the residuals.
    """

    def __init__(self, posterior: GaussianPosterior) -> None:
        self.posterior, self.reduction = posterior, posterior.reduction
        self.predictors, self.response = self.reduction.predictors, self.reduction.response
        if isinstance(posterior, NormalPosterior):
            self.predictors = posterior.working
            self.response = posterior.response[: len(self.predictors)]
        norms = column_norms(self.predictors)
        self.norms = np.where(norms > 0, norms, 1.0)

    def _unit_columns(self, gamma: Bools) -> Floats:
        columns = gamma[self.reduction.term_of_column]
        return self.predictors[:, columns] / self.norms[columns]

    def nearest(self, given: Bools) -> Ints:
        """The free terms: those of the model, then by correlation with its residuals."""
        basis = linalg.orth(self._unit_columns(given), NEGLIGIBLE)
        residual = self.response - basis @ (self.response @ basis)
        score = np.where(given, np.inf, 0.0)
        np.maximum.at(
            score, self.reduction.term_of_column, abs(residual @ self.predictors) / self.norms
        )
        order = np.argsort(-score, kind="stable")
        return order[self.posterior.space.free[order]]

    def _log_bayes_factor(self, pair: Bools, ranks: Ints, response: Floats, rss: Floats) -> float:
        prior, total = self.posterior.prior, float(response @ response)
        if isinstance(prior, ZellnerSlab):
            return float(np.diff(prior.log_bayes_factor(ranks, rss / total, self.reduction.df))[0])
        # A copy keeps the rotation of the rows, which is the costly part of a new posterior.
        moved = copy.copy(self.posterior)
        moved.response, moved.reduction = in_lanes(response), copy.copy(self.reduction)
        moved.reduction.total_squares = total
        return float(np.diff(moved.log_evidence(pair))[0])

    def row(self, given: Bools, term: int, probability: float) -> dict[str, float]:
        space = self.posterior.space
        pair = _without_and_with(space, given, term)
        log_without, log_with = space.log_weight(pair)
        others = self._unit_columns(pair[0])
        basis, own = linalg.orth(others, NEGLIGIBLE), self._unit_columns(pair[1] & ~pair[0])
        added = own - basis @ (basis.T @ own)
        axes, lengths, _ = np.linalg.svd(added, full_matrices=False)
        axes = axes[:, lengths > NEGLIGIBLE]
        width, df = axes.shape[1], self.reduction.df - basis.shape[1] - axes.shape[1]
        if not width or df < 1 or log_without == -np.inf:
            return {}
        projected = self.response @ axes
        rest = self.response - axes @ projected
        rss = float(np.sum((rest - basis @ (rest @ basis)) ** 2))
        sd, length = math.sqrt(rss / df), float(np.linalg.norm(projected))
        if rss <= NEGLIGIBLE**4 * self.reduction.total_squares:
            return {}
        direction = axes @ projected / length if length else axes[:, 0]
        step = direction * sd * math.sqrt(width)
        ranks = basis.shape[1] + np.array([0, width])

        def log_odds(t: float) -> float:
            both_rss = np.array([rss + t**2 * (step @ step), rss])
            log_bf = self._log_bayes_factor(pair, ranks, rest + t * step, both_rss)
            return log_bf + log_with - log_without - logit(probability)

        t = length / sd / math.sqrt(width)
        tipping = math.inf if log_with == -np.inf else _first_root(log_odds)
        row = {"t": t, "tipping_t": tipping, "prior_odds": float(np.exp(log_with - log_without))}
        if own.shape[1] == 1:
            se = sd / lengths[0] / self.norms[self.reduction.first_column[term]]
            t = math.copysign(t, direction @ added[:, 0])
            row |= {"estimate": t * se, "se": se, "t": t, "tipping_effect": tipping * se}
        return row


def tipping_points(
    regression: Problem,
    terms: str | Iterable[str] | None = None,
    *,
    given: str | Iterable[str] | None = None,
    probability: float = 0.5,
) -> pd.DataFrame:
    """The size of effect at which each term becomes more likely in than out, under this prior.

    Parameters
    ----------
    terms : by default all; of more than 100, those that are in `given` or nearest to entering.
    given : the model that the other terms stay in. By default the most probable one.
    probability : the conditional inclusion probability that counts as in.

    Returns
    -------
    DataFrame by term with its least-squares `estimate`, `se` and `t` beside the other terms of
    `given`; the absolute `tipping_effect` and `tipping_t`; the `prior_odds` of adding it; and
    whether it is in `given`. For a term of several columns, t is the root of the F statistic and
    there is no one effect.
    """
    require_share("probability", probability, 0.5)
    posterior = regression.posterior
    if not isinstance(posterior, GaussianPosterior):
        raise ValueError(
            f"Tipping points need the Gaussian likelihood, not {regression.likelihood!r}. "
            "sensitivity() shows the effect of the prior under any likelihood."
        )
    space, balance = posterior.space, _Balance(posterior)
    chosen = None if terms is None else np.flatnonzero(regression.design.terms.mask(terms))
    if chosen is not None and (
        forced := [regression.terms[t] for t in chosen if not space.free[t]]
    ):
        raise ValueError(f"{listed(forced)} is forced in or out, so no effect would tip it.")
    if given is None:
        given = quick_fit(regression, 250, None, 0).models.best_model
    model = regression.design.terms.mask(given) | space.forced_in
    if space.log_weight(model) == -np.inf:
        raise ValueError(
            f"The model prior rules out the model [{listed(space.terms.named(model))}] in given. "
            "Check heredity, max_size and the terms that are kept out."
        )
    if chosen is None:
        chosen = np.sort(balance.nearest(model)[:MOST_TERMS])
    rows = [balance.row(model, term, probability) for term in chosen.tolist()]
    table = pd.DataFrame(rows, pd.Index(regression.terms, name="term")[chosen], COLUMNS, float)
    return table.assign(given=model[chosen])
