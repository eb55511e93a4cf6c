"""Inclusion probabilities: where they ended, and how the chains got there."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ssvs_pymc.common.arrays import Ints
from ssvs_pymc.common.messages import unknown_name
from ssvs_pymc.plots import canvas
from ssvs_pymc.plots.canvas import ERROR_BARS, PLAIN, Names, Size, ink, tint
from ssvs_pymc.results.result import Result

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


PIP_LABEL = "Posterior inclusion probability"
NAMED_PEAKS = 8
POINTS_A_LINE = 400


def _bars(ax: "Axes", fit: Result, shown: Ints) -> None:
    pip, errors, rows = fit.models.pip[shown], fit.models.pip_mcse[shown], np.arange(len(shown))
    ax.axvline(0.5, color=ink(0.4), lw=0.8, ls="--", zorder=0.9)
    ax.barh(rows, pip, 0.7, color=["C0" if value > 0.5 else tint("C0", 0.45) for value in pip])
    ax.plot(fit.space.inclusion[shown], rows, "D", color="C1", ms=4, label="Prior", clip_on=False)
    if errors.any():
        bars = ERROR_BARS * errors
        ax.errorbar(pip, rows, xerr=bars, fmt="none", color=ink(), label=canvas.ERROR_LABEL)
    ax.set_xlim(0, 1)
    ax.tick_params(axis="y", pad=6)
    canvas.right_column(ax, (f"{value:.2f}" for value in pip))
    canvas.legend(ax)


def _peaks(ax: "Axes", fit: Result, chosen: Ints) -> None:
    pip, names = fit.models.pip, fit.space.terms.names
    ax.axhline(0.5, color=ink(0.4), lw=0.8, ls="--", zorder=0.9)
    ax.vlines(chosen, 0, pip[chosen], color=tint("C0", 0.45), lw=0.8)
    ax.scatter(chosen, pip[chosen], 3 + 25 * np.sqrt(pip[chosen]), "C0", lw=0, zorder=2)
    span, middle = np.ptp(chosen) + 1, (chosen.min() + chosen.max()) / 2
    named: list[int] = []
    for term in chosen[pip[chosen] > 0.1]:
        apart = (abs(pip[term] - pip[named]) > 0.06) | (abs(term - np.array(named)) > span / 3)
        if apart.all() and len(named) < NAMED_PEAKS:
            named.append(term)
    for term, text in zip(named, canvas.labels(names[term] for term in named), strict=True):
        offset, side = ((5, 0), "left") if term <= middle else ((-5, 0), "right")
        style: dict[str, Any] = PLAIN | {"ha": side, "va": "center", "size": "small"}
        ax.annotate(text, (term, pip[term]), offset, textcoords="offset points", **style)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Position of the term", ylabel="Inclusion probability", ylim=(-0.02, 1.04))


def plot_inclusion(
    fit: Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 30,
    kind: str = "bars",
    ax: "Axes | None" = None,
    figsize: Size = None,
) -> "PlotCollection":
    """Each term's inclusion probability, with its prior and its Monte Carlo error.

    Parameters
    ----------
    var_names : the terms to show; "~name" leaves one out. By default, all that are not forced.
    filter_vars : None, "like" (`var_names` are substrings) or "regex".
    max_terms : the most bars to draw. The most probable terms come first.
    kind : "bars", or "manhattan" for every term at its position, with the peaks named.
    ax, figsize : the matplotlib axes to draw on, or the size of a new figure in inches.
    """
    names, pip = fit.space.terms.names, fit.models.pip
    chosen = canvas.choose(names, canvas.descending(pip), var_names, filter_vars, fit.space.free)
    if kind == "manhattan":
        (ax,) = canvas.new_axes((50, 22), figsize, ax)
        _peaks(ax, fit, chosen)
    elif kind == "bars":
        shown = canvas.first(chosen, max_terms)
        texts = canvas.labels(names[term] for term in shown)
        (ax,) = canvas.new_axes(canvas.rows_size(texts, width=36), figsize, ax)
        _bars(ax, fit, shown)
        canvas.label_rows(ax, texts)
        canvas.label_x(ax, PIP_LABEL, len(shown), len(chosen))
    else:
        raise unknown_name("kind", kind, ["bars", "manhattan"])
    canvas.name_success(ax, fit.success)
    return canvas.collection(ax)


def plot_running_inclusion(
    fit: Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 9,
    figsize: Size = None,
) -> "PlotCollection":
    """Each chain's estimate of the inclusion probabilities as its draws add up. They should meet.

    The terms on which the chains differ most come first. The arguments are those of
    `plot_inclusion`.
    """
    names = fit.space.terms.names
    disagreement = fit.models.pip_mcse + np.ptp(fit.stored.pip_by_chain(), axis=0)
    order = canvas.descending(disagreement)
    shown = canvas.first(
        canvas.choose(names, order, var_names, filter_vars, fit.space.free), max_terms
    )
    chains, length = fit.stored.shape
    at = np.unique(np.linspace(1, length, POINTS_A_LINE).astype(int))
    running = fit.stored.inclusion(shown).cumsum(axis=1, dtype=float)[:, at - 1] / at[:, None]
    titles = [names[term] for term in shown]
    panels = canvas.small_multiples(titles, "Draws", "Inclusion probability", figsize, sharex=True)
    for panel, term, own in zip(panels, shown, running.T, strict=True):
        for chain, line in enumerate(panel.plot(at, own, lw=1.1)):
            line.set_label(f"Chain {chain}" if chains <= 8 else None)
        label = "Exact" if fit.exact else "All chains"
        panel.axhline(fit.models.pip[term], color=ink(), lw=0.8, ls="--", label=label)
        settled = np.append(own[len(own) // 20 :], fit.models.pip[term])
        panel.set_ylim(max(settled.min() - 0.03, -0.002), min(settled.max() + 0.03, 1.002))
        panel.locator_params(axis="y", nbins=3, steps=[1, 2, 5, 10])
    panels[0].set_xlim(0, length)
    panels[0].locator_params(axis="x", nbins=3)
    canvas.legend(panels[0], columns=5 if len(panels) > 2 else 3, whole_figure=True)
    canvas.name_success(panels[0], fit.success, whole_figure=True)
    return canvas.collection(*panels)
