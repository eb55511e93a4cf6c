"""What the prior is, and what depends on it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ssvs_pymc.plots import canvas
from ssvs_pymc.plots.canvas import Names, Size, ink
from ssvs_pymc.plots.inclusion import PIP_LABEL
from ssvs_pymc.priors.scales import Scales, crossing
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.refits import Grid, refit_over_grid
from ssvs_pymc.results.result import Result
from ssvs_pymc.tipping import tipping_points

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


SLAB_MARKERS = {-1: ("<", "Narrower slab"), 0: ("o", "Own slab"), 1: (">", "Wider slab")}


def _problem_of(source: Problem | Result) -> Problem:
    problem = source.problem if isinstance(source, Result) else source
    if problem is None:
        raise ValueError(
            "This plot needs the data and the prior on the coefficients, which only the fit of a "
            "Regression holds."
        )
    return problem


def plot_sensitivity(
    source: Grid | Problem | Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 30,
    ax: "Axes | None" = None,
    figsize: Size = None,
) -> "PlotCollection":
    """Each term's inclusion probability under every prior of a grid, and whether they agree.

    `source` is the result of `Regression.sensitivity`. Given a regression or a fit, this runs the
    default grid first. The other arguments are those of `plot_inclusion`.
    """
    from matplotlib.patches import Patch

    result = source
    if not isinstance(result, Grid):
        result = refit_over_grid(Grid, _problem_of(result))
    table = result.summary()
    order = canvas.descending(table["highest"].to_numpy())
    chosen = canvas.choose(tuple(table.index), order, var_names, filter_vars)
    table = table.iloc[np.sort(canvas.first(chosen, max_terms))]
    texts, rows = canvas.labels(table.index), np.arange(len(table))
    groups = result.pip[table.index].groupby("model_prior", sort=False)
    ems = canvas.rows_size(texts, width=46, margin=9 + len(texts) / 2)
    (ax,) = canvas.new_axes(ems, figsize, ax)
    ax.axvline(0.5, color=ink(0.4), lw=0.8, ls="--")
    spans = table["highest"] - table["lowest"]
    ax.barh(rows, spans, 0.8, table["lowest"], color=ink(0.09), zorder=0.9)
    keys: list[Any] = []
    for place, (name, pip) in enumerate(groups):
        heights = rows + 0.7 * ((place + 0.5) / len(groups) - 0.5)
        for side, own in pip.groupby(np.sign(pip.index.get_level_values("slab") - 1)):
            points = np.ravel(own), np.tile(heights, len(own)), SLAB_MARKERS[side][0]
            ax.plot(*points, color=f"C{place}", ms=4.5, mew=0)
        keys.append(Patch(color=f"C{place}", label=canvas.labels([name])[0].replace("$", r"\$")))
    for side in np.unique(np.sign(result.pip.index.get_level_values("slab") - 1)):
        marker, label = SLAB_MARKERS[side]
        keys += ax.plot([], [], marker, color=ink(0.6), ms=5, mew=0, label=label)
    keys += ax.plot(table["pip"], rows, "|", color=ink(), ms=12, mew=1.5, label="As fitted")
    ax.set_xlim(-0.015, 1.015)
    canvas.legend(ax, *keys, columns=-(-len(keys) // 3))
    canvas.label_rows(ax, texts)
    canvas.right_column(ax, table["verdict"])
    canvas.label_x(ax, f"{PIP_LABEL}, {len(result.pip):,} priors", len(table), len(chosen))
    canvas.add_notes(ax, result.notes)
    return canvas.collection(ax)


def _densities(ax: "Axes", spike: float, slab: float, estimate: float, tipping: float) -> None:
    marks = [value for value in (spike, slab, tipping) if 0 < value < np.inf]
    x = np.geomspace(min(marks) / (5 if spike else 30), 6 * max(marks), 400)
    floor = 0.01 / slab
    for label, sd, colour in (("Spike", spike, "C1"), ("Slab", slab, "C0")):
        if sd:
            density = np.exp(-0.5 * (x / sd) ** 2) / (sd * np.sqrt(2 * np.pi)) + floor / 100
            ax.plot(x, density, color=colour, label=label)
            ax.fill_between(x, floor / 100, density, color=colour, alpha=0.15, lw=0)
    if spike:
        at = spike * crossing(slab / spike)
        height = np.exp(-0.5 * (at / slab) ** 2) / (slab * np.sqrt(2 * np.pi))
        ax.plot(at, height, "o", color=ink(), ms=4, label="Equal density")
    if 0 < tipping < np.inf:
        ax.axvline(tipping, color=ink(), lw=1, ls="--", label="Tipping point")
    ax.set(xscale="log", yscale="log", xlim=x[[0, -1]], ylim=(floor, 1.5 / (spike or slab)))
    if np.isfinite(estimate):
        style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "label": "Least squares"}
        ax.plot(np.clip(abs(estimate), x[0], x[-1]), 0.05, "v", color=ink(), clip_on=False, **style)
    ax.minorticks_off()
    ax.tick_params(labelsize="small")


def plot_prior(
    source: Problem | Result,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    max_terms: int = 6,
    figsize: Size = None,
) -> "PlotCollection":
    """Spike against slab for each coefficient, with the estimate at which its term tips in.

    Both axes are logarithmic, since a slab is often hundreds of spikes wide. A fit shows its most
    probable terms first. The other arguments are those of `plot_inclusion`.
    """
    regression = _problem_of(source)
    space = regression.space
    fit = source.models if isinstance(source, Result) and source.has_models else None
    if not isinstance(regression.posterior.prior, Scales):
        raise ValueError(
            f"{regression.prior!r} has no one slab for each coefficient: it depends on the model. "
            "tipping_points() shows what this prior asks of each term."
        )
    terms, scales = space.terms, regression.prior_scales
    order = np.arange(len(terms)) if fit is None else canvas.descending(fit.pip)
    chosen = canvas.choose(terms.names, order[space.free[order]], var_names, filter_vars)
    columns = np.concatenate([terms.columns_of(term) for term in canvas.first(chosen, max_terms)])
    columns = canvas.first(columns, max_terms)
    names = [terms.columns[column] for column in columns]
    marks = np.full((len(columns), 2), np.nan)
    if regression.has_closed_form:
        owners = [terms.names[term] for term in terms.term_of_column[columns]]
        points = tipping_points(regression, owners, given=None if fit is None else fit.best_model)
        marks = points.loc[owners, ["estimate", "tipping_effect"]].to_numpy()
    panels = canvas.small_multiples(names, "Absolute coefficient", "Prior density", figsize)
    keys: dict[object, Any] = {}
    for panel, name, own in zip(panels, names, marks, strict=True):
        _densities(panel, scales.loc[name].get("tau", 0.0), scales.loc[name, "slab"], *own)
        keys |= {key.get_label(): key for key in panel.get_legend_handles_labels()[0]}
    canvas.legend(panels[0], *keys.values(), columns=5 if len(panels) > 4 else 3, whole_figure=True)
    canvas.name_success(panels[0], regression.design.success, whole_figure=True)
    return canvas.collection(*panels)
