"""The spike and slab that a user gets without asking. docs/priors.md gives the reasons."""

import math

import numpy as np
from scipy import linalg
from scipy.special import chdtri, expit, softmax

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.data.columns import column_norms, without
from ssvs_pymc.data.reduction import NEGLIGIBLE, LeastSquares, Reduction
from ssvs_pymc.priors.scales import Scales, mix
from ssvs_pymc.priors.space import ModelSpace

SPIKES_PER_STANDARD_ERROR = 10
FEWEST_STANDARD_ERRORS = 3  # a narrower slab could not be told from the spike
DOUBT = 4.0  # the log Bayes factor at which weak effects count half
WIDE_SLAB = 0.5
CLEAR_EFFECT = 0.0027  # the p-value of |t| = 3


def _whitening(reduction: Reduction, space: ModelSpace, open_terms: Bools) -> tuple[Ints, Floats]:
    """The columns that W mixes, and how, so that no coding of a term changes its prior."""
    terms, first = reduction.terms, reduction.first_column
    nested = np.zeros(len(terms), dtype=bool)
    if space.heredity == "strong":
        nested[space.children] = True
    blocks = {
        term: [
            column
            for ancestor in (terms.ancestors(term) if nested[term] else [])
            for column in range(first[ancestor], first[ancestor + 1])
        ]
        for term in np.flatnonzero(
            open_terms & space.counted & (nested | (terms.widths > 1))
        ).tolist()
    }
    touched = np.isin(reduction.term_of_column, list(blocks))
    touched[[column for inherited in blocks.values() for column in inherited]] = True
    mixed = np.flatnonzero(touched)
    position, mixing = np.cumsum(touched) - 1, np.eye(len(mixed))
    for term, inherited in blocks.items():
        own = np.arange(first[term], first[term + 1])
        columns = reduction.predictors[:, own] / reduction.norms[own]
        parents = reduction.predictors[:, inherited] / reduction.norms[inherited]
        shared = np.linalg.lstsq(parents, columns, rcond=NEGLIGIBLE)[0]
        _, lengths, axes = np.linalg.svd(
            columns - parents @ shared, full_matrices=len(own) > len(columns)
        )
        lengths = np.pad(lengths, (0, len(own) - len(lengths)))
        whiten = axes.T / np.where(lengths > NEGLIGIBLE, lengths, 1.0)
        # A term of one column keeps its own units, so that its spike and slab can be read.
        whiten = whiten if len(own) > 1 else reduction.norms[own, None]
        mixing[np.ix_(position[own], position[own])] = whiten / reduction.norms[own, None]
        mixing[np.ix_(position[inherited], position[own])] = (
            -shared @ whiten / reduction.norms[inherited, None]
        )
    return mixed, mixing


def _clear_effects(fit: LeastSquares, sd: float, first_column: Ints) -> Floats:
    """The size of the coefficients of each term that least squares is sure of; 0 for the others."""
    sizes = abs(fit.coefficients)
    effects = np.where(sizes > 3 * sd * column_norms(fit.root.T), sizes, 0.0)
    for term in np.flatnonzero(np.diff(first_column) > 1):
        own = slice(first_column[term], first_column[term + 1])
        standardised = np.linalg.lstsq(fit.root[own], fit.coefficients[own], rcond=None)[0] / sd
        clear = standardised @ standardised > chdtri(len(sizes[own]), CLEAR_EFFECT)
        effects[own] = clear * math.sqrt(np.mean(sizes[own] ** 2))
    return effects


def _weak_effects(columns: Floats, clear: Bools, response: Floats, df: int) -> float:
    """How many of the columns that are not `clear` matter, by a ridge regression on them.

    This is its effective number of parameters at the best penalty, discounted where pure noise
    would do as well. The columns have unit length, and the response is in residual sds.
    """
    basis = linalg.orth(columns[:, clear], NEGLIGIBLE)
    axes, lengths, _ = np.linalg.svd(without(columns[:, ~clear], basis), full_matrices=False)
    squares = (response @ axes[:, lengths > NEGLIGIBLE]) ** 2
    spread = 1 + np.outer(np.geomspace(1e-2, 1e5, 141), lengths[lengths > NEGLIGIBLE] ** 2)
    unexplained = (df + (squares / spread).sum(axis=1)) / (df + squares.sum())
    log_bf = -(np.log(spread).sum(axis=1) + (df + len(squares)) * np.log(unexplained)) / 2
    return float(softmax(log_bf) @ (1 - 1 / spread).sum(axis=1) * expit(log_bf.max() - DOUBT))


def _fitted_slab(
    slab: Floats, fit: LeastSquares, columns: Floats, joint: Bools, reduction: Reduction
) -> Floats:
    """Widened to hold each clear effect, and narrowed for the others if many of them matter."""
    sd, owner = reduction.noise_sd, reduction.term_of_column
    effects = _clear_effects(fit, sd, reduction.first_column)
    weak = _weak_effects(columns, effects > 0, reduction.response / sd, fit.df)
    variances = (sd * column_norms(fit.root.T)) ** 2
    by_term = np.bincount(owner, variances)[owner] / np.bincount(owner)[owner]
    narrowest = FEWEST_STANDARD_ERRORS * np.sqrt(np.where(joint, by_term, variances))
    return np.maximum.reduce([slab / math.sqrt(1 + weak), np.minimum(slab, narrowest), effects])


def default_scales(reduction: Reduction, space: ModelSpace, whitened: Bools) -> Scales:
    """The default prior. Only the `whitened` terms may leave the coding that the user gave them."""
    mixed, mixing = _whitening(reduction, space, whitened)
    data = mix(reduction.predictors, mixed, mixing)
    norms = column_norms(data)
    norms[norms <= 0] = 1.0
    widths = np.diff(reduction.first_column)[reduction.term_of_column]
    joint = whitened[reduction.term_of_column] & (widths > 1)
    norms[joint] = 1.0  # also along a direction that the term's parents already span

    rows, sd = reduction.df, reduction.noise_sd
    spike = sd / norms * math.sqrt(rows / max(rows + 1, len(norms))) / SPIKES_PER_STANDARD_ERROR
    if reduction.is_lazy:
        spike = np.zeros_like(spike)  # its limit as p grows, which spares a dense rotation of X
    slab = np.sqrt(reduction.total_squares / widths) / norms
    if reduction.is_wide:
        coefficients, t = reduction.rough_fit
        slab = np.maximum(WIDE_SLAB * slab, abs(coefficients) * (t > 3) * ~joint)
    else:
        fit = reduction.least_squares
        if len(mixed):
            fit = reduction.recoded_least_squares(lambda own: mix(own, mixed, mixing))
        slab = _fitted_slab(slab, fit, data / norms, joint, reduction)
    sizes = np.ones(len(space.log_size))
    return Scales(spike, np.maximum(slab, 2 * spike), sizes, sizes * sd**2, mixed, mixing)
