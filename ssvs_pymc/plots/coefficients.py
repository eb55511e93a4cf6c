"""Coefficients, with the mass in the spike apart from that in the slab."""

from typing import TYPE_CHECKING

import numpy as np

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.plots import canvas
from ssvs_pymc.plots.canvas import Names, Size, ink, tint
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.summary import tails

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


FEWEST_SLAB_DRAWS = 10
FULL_AREA = 90.0  # in square points


def _predictor_sds(fit: Result, columns: Ints) -> Floats:
    assert fit.problem is not None
    design = fit.problem.design
    scatter = design.scatter
    spare_weight = scatter.total_weight * (1 - 1 / design.observations)
    return np.linalg.norm(scatter.factor[:, columns], axis=0) / np.sqrt(spare_weight)


def plot_coefficients(
    fit: Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 30,
    ci_prob: float = 0.95,
    standardize: bool = True,
    ax: "Axes | None" = None,
    figsize: Size = None,
) -> "PlotCollection":
    """Each coefficient's median and intervals when its term is in, and the mass left at zero.

    The areas of the filled and the open circle are the probabilities of slab and spike. The other
    arguments are those of `plot_inclusion`; `max_terms` counts coefficients.

    Parameters
    ----------
    ci_prob : the mass of the thin, equal-tailed interval. The thick one holds half.
    standardize : multiply by the predictor's sd, so that one axis suits all units. A fit without a
        regression has no predictors, and shows the coefficients as they are.
    """
    from matplotlib.lines import Line2D

    terms, pip = fit.space.terms, fit.models.pip
    if not fit.stored.has_beta:
        raise ValueError("This fit holds indicators and no coefficients. Use plot_inclusion.")
    order = canvas.descending(np.where(fit.space.always, 0.5, pip))
    chosen = canvas.choose(terms.names, order, var_names, filter_vars, ~fit.space.forced_out)
    columns = np.concatenate([terms.columns_of(term) for term in canvas.first(chosen, max_terms)])
    columns = canvas.first(columns, max_terms)
    owners, rows = terms.term_of_column[columns], np.arange(len(columns))
    beta = fit.stored.beta(columns)
    if standardize := standardize and fit.problem is not None:
        beta = beta * _predictor_sds(fit, columns)
    included = fit.stored.gamma(owners) == 1
    shares, quantiles = [*tails(ci_prob), *tails(0.5), 0.5], np.full((len(rows), 5), np.nan)
    for row in rows[included.sum(axis=(0, 1)) >= FEWEST_SLAB_DRAWS]:
        quantiles[row] = np.quantile(beta[..., row][included[..., row]], shares)

    texts = canvas.labels(terms.columns[column] for column in columns)
    (ax,) = canvas.new_axes(canvas.rows_size(texts, width=42), figsize, ax)
    slab = pip[owners]
    colours = [tint("C0", 1 if mass > 0.5 else 0.5) for mass in slab]
    ax.axvline(0, color=ink(0.4), lw=0.8, zorder=0.9)
    ax.hlines(rows, quantiles[:, 0], quantiles[:, 1], colours, lw=1)
    ax.hlines(rows, quantiles[:, 2], quantiles[:, 3], colours, lw=3)
    ax.scatter(quantiles[:, 4], rows, FULL_AREA * slab, colours, lw=0, zorder=3)
    ring = FULL_AREA * (1 - slab) * (slab < 0.995)
    ax.scatter(0 * rows, rows, ring, facecolor="none", edgecolor="C1", lw=1.2, zorder=4)
    canvas.legend(
        ax,
        Line2D([], [], color="C0", marker="o", label=f"If in: 50% and {100 * ci_prob:g}%"),
        Line2D([], [], color="C1", marker="o", ls="", mfc="none", label="Mass in the spike"),
    )
    canvas.label_rows(ax, texts)
    canvas.right_column(ax, (f"{1 - mass:.2f}" for mass in slab), "Spike")
    label = "Coefficient per sd of the predictor" if standardize else "Coefficient"
    canvas.label_x(ax, label, len(columns), int(terms.widths[chosen].sum()), "coefficients")
    ax.locator_params(axis="x", nbins=6)
    canvas.name_success(ax, fit.success)
    return canvas.collection(ax)
