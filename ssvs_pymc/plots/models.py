"""Plots of whole models: the best ones, their sizes, pairs of terms, and families."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.evidence.jointness import MOST_TERMS, jointness, most_uncertain
from ssvs_pymc.evidence.selection import size_table
from ssvs_pymc.plots import canvas
from ssvs_pymc.plots.canvas import ERROR_BARS, PLAIN, Names, Size, ink, tint
from ssvs_pymc.results.result import Result

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


LOG_WEIGHT_A_DIFFERENCE = -4.0
THIN_TAIL = 0.001
SETTLED = 0.005  # a term this near to 0 or 1 switches too seldom to show a pattern


def _signs(fit: Result, models: Bools, shown: Ints) -> Floats:
    """(model, shown) the sign of each coefficient's mean; 0 where a term has no one sign.

    A model may have few draws or none, so the draws of its nearest neighbours count a little.
    """
    terms, draws = fit.space.terms, fit.models.draws
    if not fit.stored.has_beta:
        return np.zeros((len(models), len(shown)))
    beta = fit.stored.beta(np.array([terms.columns_of(term)[0] for term in shown]))
    sums = np.zeros((len(draws.models), len(shown)))
    np.add.at(sums, draws.index, beta * draws.models.rows[:, shown].toarray()[draws.index])
    distance = draws.models.sizes[:, None] - 2 * (draws.models.rows @ models.T.astype(float))
    weights = np.exp(LOG_WEIGHT_A_DIFFERENCE * (distance - distance.min(axis=0)))
    return np.sign(weights.T @ sums) * (terms.widths[shown] == 1)


def plot_models(
    fit: Result,
    *,
    count: int = 30,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 30,
    ax: "Axes | None" = None,
    figsize: Size = None,
) -> "PlotCollection":
    """The `count` best models: a column each, as wide as its probability, coloured by sign.

    The other arguments are those of `plot_inclusion`.
    """
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    terms, top = fit.space.terms, fit.models.top_models(whole_number("count", count, 1))
    models = np.array([terms.mask(own) | fit.space.always for own in top["terms"]])
    order = canvas.descending(fit.models.pip + models.any(axis=0))
    chosen = canvas.choose(terms.names, order, var_names, filter_vars, fit.space.free)
    shown = canvas.first(chosen, max_terms)
    if len(shown) < len(chosen) and models[:, shown].any():
        shown = shown[models[:, shown].any(axis=0)]
    signs = np.ma.array(_signs(fit, models, shown), mask=~models[:, shown]).T

    texts = canvas.labels(terms.names[term] for term in shown)
    (ax,) = canvas.new_axes(canvas.rows_size(texts, width=42), figsize, ax)
    visible = top["probability"].sum() > 1e-100  # else the probabilities underflow
    edges = np.r_[0, top["probability" if visible else "renormalized"].cumsum()]
    colours = {"Negative": "C1", "In the model": ink(0.5), "Positive": "C0"}
    mesh: dict[str, Any] = {"edgecolor": canvas.setting("axes.facecolor"), "lw": 0.6}
    mesh["cmap"] = ListedColormap(list(colours.values())).with_extremes(bad=ink(0.06))
    ax.pcolormesh(edges, np.arange(len(shown) + 1) - 0.5, signs, vmin=-1, vmax=1, **mesh)
    keys = [Patch(color=colour, label=label) for label, colour in colours.items()]
    used = [keys[sign + 1] for sign in (1, -1, 0) if sign in signs.compressed()]
    canvas.legend(ax, *used, Patch(color=ink(0.06), label="Out"))
    canvas.label_rows(ax, texts)
    canvas.right_column(ax, (f"{pip:.2f}" for pip in fit.models.pip[shown]), "PIP")
    measure = "probability" if visible else "share among the visited"
    label = f"The top {len(top):,} models, by cumulative {measure}"
    canvas.label_x(ax, label, len(shown), len(chosen))
    ax.locator_params(axis="x", nbins=6)
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    canvas.name_success(ax, fit.success)
    return canvas.collection(ax)


def plot_model_size(
    fit: Result, *, ax: "Axes | None" = None, figsize: Size = None
) -> "PlotCollection":
    """The number of terms in the model, prior against posterior."""
    table = size_table(fit.models)
    held = table.index[table["posterior"] > THIN_TAIL * table["posterior"].max()]
    margin = max(len(held) // 2, 3)
    start = 0 if held[0] <= 3 * len(held) else held[0] - margin
    shown = table.loc[start : held[-1] + margin]
    (ax,) = canvas.new_axes((42, 24), figsize, ax)
    keys: list[Any] = [ax.bar(shown.index, shown["posterior"], 0.8, color="C0", label="Posterior")]
    beyond = 1 - shown["prior"].sum()
    label = "Prior" + (f" ({beyond:.0%} out of view)" if beyond > 0.005 else "")
    keys += ax.plot(shown["prior"], "D-", color="C1", ms=4 * (len(shown) < 60), lw=1, label=label)
    if len(drawn := shown[(shown["posterior"] > 0) & (shown["mcse"] > 0)]):
        bars = drawn.index, drawn["posterior"], ERROR_BARS * drawn["mcse"]
        keys.append(ax.errorbar(*bars, fmt="none", color=ink(), label=canvas.ERROR_LABEL))
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Number of terms in the model", ylabel="Probability", ylim=(0, None))
    ax.margins(x=0.01)
    canvas.legend(ax, *keys)
    canvas.name_success(ax, fit.success)
    return canvas.collection(ax)


def plot_jointness(
    fit: Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 15,
    ax: "Axes | None" = None,
    figsize: Size = None,
) -> "PlotCollection":
    """The correlations of the most uncertain indicators, with a number where `jointness` is sure.

    The arguments are those of `plot_inclusion`.
    """
    from matplotlib.colors import LinearSegmentedColormap

    names, order = fit.space.terms.names, most_uncertain(fit.models)
    open_terms = abs(fit.models.pip - 0.5) < 0.5 - SETTLED
    open_terms[order[:2]] = True
    chosen = order
    if len(order):
        chosen = canvas.choose(names, order, var_names, filter_vars, open_terms)
    shown = [names[term] for term in np.sort(canvas.first(chosen, max_terms)[:MOST_TERMS])]
    if len(shown) < 2:
        raise ValueError("A plot of jointness needs two terms that are in some draws and not all.")
    table, texts = jointness(fit.models, shown), canvas.labels(shown)
    columns, rows = (pd.Index(shown).get_indexer(table.index.get_level_values(k)) for k in (0, 1))
    side = len(shown) - 1
    grid = np.full((side, side), np.nan)
    grid[rows - 1, columns] = table["correlation"]

    extent, margin = max(2.5 * side, 16), canvas.label_width(texts)
    ems = extent + margin + (3 if side > 8 else 13), extent + 0.75 * margin + 4
    (ax,) = canvas.new_axes(ems, figsize, ax)
    colours = LinearSegmentedColormap.from_list("jointness", ["C1", ink(0.04), "C0"])
    edges = np.arange(side + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, grid, cmap=colours, vmin=-1, vmax=1)
    mesh.set(edgecolor=canvas.setting("axes.facecolor"), lw=1)
    for row, column, pair in zip(rows, columns, table.itertuples(), strict=True):
        if pair.relation and side <= 30:
            text = "h" if pair.relation == "nested" else f"{pair.correlation:.1f}"
            text = text.replace("-", "\N{MINUS SIGN}")
            ax.text(column, row - 1, text, ha="center", va="center", size="small")
    canvas.label_rows(ax, texts[1:])
    ax.set_xticks(range(side), texts[:-1], rotation=45, ha="right", rotation_mode="anchor", **PLAIN)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    place = (0.72, 0.55, 0.025, 0.4) if side > 8 else (1.03, 0.3, 0.04, 0.65)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes(place))
    bar.set_ticks([-1, 0, 1], labels=["\N{MINUS SIGN}1 substitutes", "0", "1 complements"])
    bar.ax.tick_params(labelsize="medium")
    bar.ax.spines[:].set_visible(False)
    note = " (h: heredity)" if (table["relation"] == "nested").any() else ""
    canvas.label_x(
        ax, f"Correlation of the indicators{note}", len(shown), int(fit.space.free.sum())
    )
    canvas.name_success(ax, fit.success)
    return canvas.collection(ax)


def plot_families(
    fit: Result,
    families: Any,
    prior: Any = None,
    within: str | None = None,
    *,
    figsize: Size = None,
) -> "PlotCollection":
    """Each family's probability and its log evidence against the best.

    `families`, `prior` and `within` go to `Fit.compare_families`. `families` may also be the table
    that it returned.
    """
    given = isinstance(families, pd.DataFrame)
    table = families if given else fit.models.with_the_rest(families, prior, within)
    texts, rows = canvas.labels(table.index), np.arange(len(table))
    ems = canvas.rows_size(texts, width=52, margin=6 + len(texts) / 2)
    left, right = canvas.new_axes(ems, figsize, count=2, ncols=2, sharey=True)
    posterior = left.barh(rows, table["posterior"], 0.6, color="C0", label="Posterior")
    keys = left.plot(table["prior"], rows, "D", color="C1", ms=5, label="Prior", clip_on=False)
    left.set(xlim=(0, 1), xlabel="Probability")
    canvas.legend(left, posterior, *keys)

    log_bf = table["log_evidence"] - table["log_evidence"].max()
    finite = log_bf.where(log_bf > -np.inf)
    right.axvline(0, color=ink(0.4), lw=0.8)
    right.hlines(rows, finite, 0, color=tint("C0", 0.45), lw=1.5)
    notes = []
    for row, value, error, kind in zip(rows, log_bf, table["mcse"], table["kind"], strict=True):
        marker, sign = {"upper bound": ("<", "≤ "), "lower bound": (">", "≥ ")}.get(kind, ("o", ""))
        right.plot(value, row, marker, color="C0", ms=7)
        notes.append(f"{sign}{value:,.2f}".replace("-", "\N{MINUS SIGN}"))
        if kind == "estimate":
            right.errorbar(value, row, xerr=ERROR_BARS * error, color=ink())
            notes[-1] += f" ± {max(ERROR_BARS * error, 0.01):.2f}"
    canvas.right_column(right, notes)
    right.set_xlabel("Log evidence, less the best")
    right.locator_params(axis="x", nbins=4)
    right.spines["left"].set_visible(False)
    for panel in (left, right):
        canvas.label_rows(panel, texts)
    left.tick_params(axis="y", pad=7)
    canvas.name_success(left, fit.success, whole_figure=True)
    return canvas.collection(left, right)
