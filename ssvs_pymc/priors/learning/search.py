"""One search for the scales, from a spike that is off or from one that is wide."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.data.columns import column_norms
from ssvs_pymc.data.reduction import NEGLIGIBLE
from ssvs_pymc.priors.learning.noise import Noise
from ssvs_pymc.priors.learning.rotated import Rotated
from ssvs_pymc.priors.learning.sites import NARROWEST, Sites, count_copies
from ssvs_pymc.priors.learning.slab import Estimates, Slab

MOST_ROUNDS, STEPS_A_ROUND = 24, 3
STEP = 0.7
BRISK_ROUNDS, SLOWING = 6, 0.8  # near copies can hand an effect back and forth for ever
SETTLED = 0.02  # the change of any log scale in a round
FEWEST_COLUMNS, COLUMNS_A_MEMBER = 64, 4  # that have a site
MOST_COLUMNS_A_ROW = 2
FIRST_RATE = 0.1  # of the terms, or of the rows if those are fewer
VAGUE = 1e16  # a site's variance, over the response's squares
WIDE_START = 0.8  # of the spike's greatest share
ROUNDS_HELD = 4
FEWEST_STANDARD_ERRORS, MOST_STANDARD_ERRORS = 3.0, 50.0
# Multiples of the whole response's squares. Where a fit can separate the rows, standard errors grow
# with the scales, and nothing else would stop them.
WHOLES_A_SLAB, WHOLES_IN_SPIKES = 3.0, 9.0
MOST_MISFIT = 2.0  # residual variances, over a known one
LEAST_SPARE = 0.1  # of the rows


class Task(NamedTuple):
    """
    Attributes
    ----------
    widths : (term,) their columns stand term by term.
    start : (term,) those of a first least-squares fit, which finds terms that help only together.
    total_squares : what a term would explain if it explained the whole response.
    is_whole_model : as in `Reduction`.
    """

    widths: Ints
    start: Bools
    df: int
    total_squares: float
    is_whole_model: bool


class Search:
    """Only the likeliest terms have a site. The others count through their spikes alone.

    Its parts are replaced and never changed, so a shallow copy is a search of its own.
    """

    def __init__(self, problem: Rotated, task: Task) -> None:
        self.problem, self.task, terms = problem, task, len(task.widths)
        self.owner = np.repeat(np.arange(terms), task.widths)
        variance = problem.known_variance or task.total_squares / task.df
        self.noise = Noise(problem.eigenvalues, task.df, variance)
        vague = np.full(terms, VAGUE * task.total_squares)
        self._attend(task.start, vague, np.zeros(len(self.owner)))
        self._refit_variance()
        self.slab = Slab(self._peak_slab, self._least_slab, 1 / (terms + 1))
        self._refit()

    def _attend(self, chosen: Bools, variance: Floats, mean: Floats) -> None:
        self.chosen, self.own = chosen, np.flatnonzero(chosen[self.owner])
        block, widths = self.problem.block(self.own), self.task.widths[chosen]
        copies = count_copies(block, widths)
        self.sites = Sites(block, copies, widths, variance[chosen], mean[self.own])
        self._refit()

    def _refit(self) -> None:
        self.fitted = self.sites.fit(self.problem.response, self.noise)

    def _refit_variance(self) -> None:
        """A known one is raised only by gross misfit, as of precise counts far from their fit."""
        variance = self.noise.likely_variance(self.fitted.residual, self.fitted.leverage)
        if (known := self.problem.known_variance) is None:
            variance = max(variance, NEGLIGIBLE**2 * self.task.total_squares / self.task.df)
        else:
            variance = max(variance / MOST_MISFIT, known)
        self.noise = replace(self.noise, variance=variance)

    @property
    def _error(self) -> float:
        """A typical sampling variance, on the rows that the slab leaves."""
        return self.noise.error / max(1 - self.fitted.leverage.sum() / self.task.df, LEAST_SPARE)

    @property
    def _least_slab(self) -> float:
        """A narrower one could not be told from the spike, or from the luckiest of the terms."""
        errors = max(FEWEST_STANDARD_ERRORS**2, 2 * math.log(len(self.task.widths)))
        return min(errors * self._error, WHOLES_A_SLAB * self.task.total_squares)

    @property
    def _peak_slab(self) -> float:
        """What is expected of the slab: that one term could explain the whole response.

        In very many rows that would lose clear effects to the spike. But where the rows show only a
        part of the model, their standard errors say nothing.
        """
        most = MOST_STANDARD_ERRORS**2 * self._error if self.task.is_whole_model else math.inf
        return min(self.task.total_squares, most)

    @property
    def _most_share(self) -> float:
        return self.noise.most_share(
            self.sites.row_squares, WHOLES_IN_SPIKES * self.task.total_squares
        )

    def _scan(self) -> Estimates:
        """Of every term. Those without a site are taken to have a typical error."""
        widths, fitted = self.task.widths, self.fitted
        lengths = np.bincount(self.owner, self.problem.squares) / widths
        error = self._error / lengths.clip(NEGLIGIBLE**2)
        scores = self.problem.products(fitted.residual / self.noise.by_row)
        squares = np.bincount(self.owner, scores**2) / widths * error**2
        squares[self.chosen], error[self.chosen], _ = fitted.estimates
        return Estimates(squares, error, widths)

    def _refocus(self) -> Floats:
        """Give sites to the likeliest terms. Returns the others' tally."""
        estimates, widths = self._scan(), self.task.widths
        verdict = self.slab.judge(estimates)
        order = np.argsort(-verdict.log_odds, kind="stable")
        room = FEWEST_COLUMNS + min(
            COLUMNS_A_MEMBER * verdict.tally[0] @ widths, MOST_COLUMNS_A_ROW * self.task.df
        )
        chosen = np.zeros(len(widths), dtype=bool)
        chosen[order[np.cumsum(widths[order]) - widths[order] < room]] = True
        if (chosen != self.chosen).any():
            variance, mean = NARROWEST * estimates.error, np.zeros(len(self.owner))
            variance[self.chosen], mean[self.own] = self.sites.variance, self.sites.mean
            self._attend(chosen, variance, mean)
        return verdict.tally @ ~chosen

    def _follow_likelihood(self) -> bool:
        """Linearise it again at the present fit, unless it is Gaussian or that is near enough."""
        if self.problem.known_variance is None:
            return False
        variance = self.noise.variance
        weighted = self.fitted.residual / self.noise.by_row
        means = self.noise.ratio * variance * self.problem.products(weighted)
        means[self.own] += self._slab_part
        parameters = np.sum(1 - (1 - self.fitted.leverage) * variance / self.noise.by_row)
        if (nearer := self.problem.source.nearer(means, float(parameters))) is None:
            return False
        self.problem = Rotated(nearer, self.problem.with_spike)
        self.noise = self.noise.moved(self.problem.eigenvalues, nearer.variance or variance)
        self.sites = replace(self.sites, block=self.problem.block(self.own))
        self._refit()
        self._refit_variance()
        self._refit()
        return True

    def _step(self, others: Floats, most_share: float, step: float, eager: bool) -> float:
        """Update the sites and all scales once. Returns the expected number of terms."""
        fitted, noise, task = self.fitted, self.noise, self.task
        verdict = self.slab.judge(fitted.estimates)
        self.sites = self.sites.matched(fitted, verdict, step)
        if most_share:
            known = self.problem.known_variance is not None
            share = noise.likely_share(fitted.residual, fitted.leverage, most_share, known)
            self.noise = replace(noise, share=noise.share + step * (share - noise.share))
        self._refit_variance()
        tally, terms = verdict.tally.sum(axis=1) + others, len(task.widths)
        if eager:
            self.slab = Slab.eager(tally, terms, task.df, self._least_slab)
        else:
            self.slab = self.slab.updated(tally, terms, task.df, self._peak_slab, self._least_slab)
        self._refit()
        return tally[0]

    def gather(self) -> None:
        """Let a narrow slab take in what it can. Of many effects, none would enter a wide one."""
        rate = FIRST_RATE * min(1, self.task.df / len(self.task.widths))
        self.slab = Slab(0.0, self.slab.least, rate)
        self.settle(eager=True)
        self.slab = self.slab._replace(variance=self._peak_slab)

    def settle(self, eager: bool = False) -> None:
        """Until the scales stand still. An `eager` slab has no spike beside it, and no prior."""
        with_spike, before = self.problem.with_spike and not eager, np.full(4, np.inf)
        for number in range(MOST_ROUNDS):
            step = STEP * SLOWING ** max(number - BRISK_ROUNDS * (1 + eager), 0)
            others = self._refocus()
            most_share = self._most_share if with_spike else 0.0
            for _ in range(STEPS_A_ROUND):
                size = self._step(others, most_share, step, eager)
            slab = float(self.slab.by_column(1))
            now = np.log([self.noise.variance, self.noise.error, slab, size + 1])
            if not self._follow_likelihood() and abs(now - before).max() < SETTLED:
                break
            before = now

    def widen_spike(self) -> None:
        """Hold it until the linearisation has followed: that for no effects would rule it out."""
        self._refocus()
        self.noise = replace(self.noise, share=WIDE_START * self._most_share)
        self._refit()
        for _ in range(0 if self.problem.known_variance is None else ROUNDS_HELD):
            others = self._refocus()
            for _ in range(STEPS_A_ROUND - 1):
                self._step(others, 0.0, STEP, eager=False)
            if not self._follow_likelihood():
                break

    def log_evidence(self) -> float:
        """Of the scales reached, up to a constant."""
        terms = np.logaddexp(0, self.slab.judge(self._scan()).log_odds).sum()
        terms += self.slab.log_empty(len(self.task.widths), self.task.df)
        return float(self.fitted.log_evidence + terms + self.problem.source.log_constant)

    @property
    def _slab_part(self) -> Floats:
        """(column with a site,) posterior means."""
        kept = self.slab.judge(self.fitted.estimates).kept
        return self.fitted.coefficients * kept[self.sites.owner]

    def slab_by_term(self) -> Floats:
        """The variance of each coefficient, raised to hold any effect from the slab's tail.

        So is that of a term which could stand in for the effect: else this approximate search,
        and not the posterior, would choose between near copies.
        """
        widths, sites, part = self.task.widths, self.sites, self._slab_part
        usual = min(self.slab.variance, WHOLES_A_SLAB * self.task.total_squares)
        slab = self.slab._replace(variance=usual).by_column(widths)
        sizes = np.bincount(sites.owner, part**2)
        if len(large := np.flatnonzero(sizes > slab[self.chosen] * sites.widths)):
            effects = sites.block @ (part[:, None] * (sites.owner[:, None] == large))
            products = self.problem.products((effects / column_norms(effects).clip(1e-300)).T)
            shared = np.add.reduceat(
                products**2 / self.problem.squares.clip(1), np.cumsum(widths) - widths, axis=1
            ).clip(max=1)
            needed = np.minimum(sizes[large], self.task.total_squares)[:, None] * shared**2
            slab = np.maximum(slab, needed.max(axis=0) / widths)
        slab[self.chosen] = np.maximum(slab[self.chosen], sizes / sites.widths)
        return slab
