"""The table of `compare_samplers`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssvs_pymc.plots import canvas
from ssvs_pymc.plots.canvas import Size, ink, setting

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_PANELS = {
    "ess_per_second": "Effective draws\nper second",
    "elpd_loo": "LOO (elpd), ±2 errors\nof the difference",
    "coef_gap": "Largest gap in a\nstandardised coefficient",
    "pip_gap": "Largest gap in an\ninclusion probability",
}


def plot_samplers(table: pd.DataFrame, *, figsize: Size = None) -> "PlotCollection":
    """Each sampler's speed, predictive accuracy, and distance from "binary_gibbs".

    Parameters
    ----------
    table : the result of `compare_samplers`. A run that did not converge is drawn as a cross.
    """
    from matplotlib.lines import Line2D
    from matplotlib.ticker import NullFormatter

    if not isinstance(table, pd.DataFrame) or not {*_PANELS, "status"} <= set(table.columns):
        raise TypeError("plot_samplers takes the whole table that compare_samplers returns.")
    styles: dict[str, dict[str, Any]] = {
        "converged": {"marker": "o", "color": "C0", "ls": ""},
        "not converged": {"marker": "x", "color": "C1", "ls": "", "mew": 1.8},
    }
    texts, rows = canvas.labels(table.index), np.arange(len(table))
    ems = canvas.rows_size(texts, width=62, margin=10)
    panels = canvas.new_axes(ems, figsize, count=len(_PANELS), ncols=len(_PANELS), sharey=True)
    for ax, (column, label) in zip(panels, _PANELS.items(), strict=True):
        values = table[column].to_numpy(float)
        errors = 2 * table["loo_gap_se"].to_numpy(float) * (column == "elpd_loo")
        for status, style in styles.items():
            own = (table["status"] == status).to_numpy()
            ax.plot(values[own], rows[own], clip_on=False, zorder=3, **style)
            ax.hlines(rows[own], (values - errors)[own], (values + errors)[own], style["color"])
        for row in range(len(rows)):
            ax.axhline(row, color=ink(0.1), lw=0.8, zorder=0.5)
        for row in rows[np.isnan(values)]:
            text = "not run" if table["status"].iloc[row] == "not run" else "none"
            where: dict[str, Any] = {
                "xycoords": ("axes fraction", "data"),
                "ha": "center",
                "va": "center",
            }
            ax.annotate(text, (0.5, row), color=ink(0.55), backgroundcolor=ink(0), **where)
        canvas.label_rows(ax, texts)
        ax.set_xlabel(label, fontsize=setting("ytick.labelsize"))
        ax.locator_params(axis="x", nbins=3)
    panels[1].ticklabel_format(axis="x", useOffset=False)
    panels[1].margins(x=0.15)
    speeds = np.log10(table["ess_per_second"].dropna())
    panels[0].set_xscale("log")
    panels[0].set_xlim(10 ** np.floor(speeds.min()), 10 ** (np.floor(speeds.max()) + 1))
    panels[0].xaxis.set_minor_formatter(NullFormatter())
    for ax in panels[2:]:
        ax.set_xlim(0, max(1.1 * ax.get_xlim()[1], 0.02))
    marks = [Line2D([], [], label=name.capitalize(), **style) for name, style in styles.items()]
    canvas.legend(panels[0], *marks, whole_figure=True)
    return canvas.collection(*panels)
