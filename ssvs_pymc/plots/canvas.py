"""What the plots share: the figure, its colours, and the choice and labelling of terms.

matplotlib and ArviZ take long to import, so functions import them when they are called.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ssvs_pymc.common.arrays import Bools, Floats, Ints
from ssvs_pymc.common.checks import whole_number
from ssvs_pymc.common.messages import unknown_name
from ssvs_pymc.results.report import success_notes

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


type Names = str | Iterable[str] | None
type Size = tuple[float, float] | None

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for the user's own text
LONGEST_LABEL = 36
LONGEST_NOTE = 50
ERROR_BARS = 2  # Monte Carlo errors either side
ERROR_LABEL = f"±{ERROR_BARS} Monte Carlo errors"


def _matching(pattern: str, names: Sequence[str], filter_vars: str | None) -> Bools:
    if filter_vars == "regex":
        found = [bool(re.search(pattern, name)) for name in names]
    else:
        found = [pattern in name if filter_vars else pattern == name for name in names]
    if not any(found):
        raise unknown_name("term", pattern, names)
    return np.array(found)


def choose(
    names: Sequence[str],
    order: Ints,
    var_names: Names,
    filter_vars: str | None,
    unasked: Bools | None = None,
) -> Ints:
    """The part of `order` that `var_names` picks, by ArviZ's rules.

    Terms outside `unasked` appear only when they are named.
    """
    if filter_vars not in (None, "like", "regex"):
        raise ValueError(f"filter_vars must be None, 'like' or 'regex', not {filter_vars!r}.")
    wanted, dropped = np.zeros((2, len(names)), dtype=bool)
    for name in (
        [var_names] if isinstance(var_names, str) else () if var_names is None else var_names
    ):
        if str(name).startswith("~") and name not in names:
            dropped |= _matching(name[1:], names, filter_vars)
        else:
            wanted |= _matching(name, names, filter_vars)
    if not wanted.any():
        wanted |= True if unasked is None or not unasked.any() else unasked
    if not len(chosen := order[(wanted & ~dropped)[order]]):
        raise ValueError("var_names leaves no term to plot.")
    return chosen


def descending(values: Floats) -> Ints:
    """Largest first; what differs only by rounding keeps the order of the design."""
    return np.argsort(-values.round(6), kind="stable")


def first(chosen: Ints, max_terms: int) -> Ints:
    return chosen[: whole_number("max_terms", max_terms, 1)]


def _shortened(line: str, longest: int) -> str:
    half = longest // 2
    return line if len(line) <= longest else f"{line[: half - 1]}…{line[-half:]}"


def labels(names: Iterable[object]) -> list[str]:
    """One line each. Long names lose their middle, and are numbered if that makes them alike."""
    short = [_shortened(" ".join(str(name).split()), LONGEST_LABEL) for name in names]
    counts = Counter(short)
    return [s if counts[s] == 1 else f"{s} ({place})" for place, s in enumerate(short, 1)]


def setting(name: Any) -> Any:
    """A value of the current matplotlib style, which `az.style.use` sets."""
    from matplotlib import rcParams

    return rcParams[name]


def tint(colour: Any, strength: float) -> Any:
    """The colour thinned with the style's background, so that dark styles work too."""
    from matplotlib.colors import to_rgb

    own, ground = np.array(to_rgb(colour)), np.array(to_rgb(setting("axes.facecolor")))
    return tuple(strength * own + (1 - strength) * ground)


def ink(strength: float = 1.0) -> Any:
    return tint(setting("text.color"), strength)


def em() -> float:
    """The height of a tick label, in inches. Figures are sized in it, so any style fits."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size=setting("ytick.labelsize")).get_size_in_points() / 72


def label_width(texts: Sequence[str]) -> float:
    return 0.6 * max(map(len, texts))


def rows_size(texts: Sequence[str], width: float, margin: float = 7) -> tuple[float, float]:
    """The size in ems of a figure with one labelled row for each text."""
    return width + label_width(texts), margin + 1.45 * max(len(texts), 3)


def new_axes(
    ems: tuple[float, float], figsize: Size, ax: "Axes | None" = None, count: int = 1, **grid: Any
) -> list["Axes"]:
    """The user's axes, or so many panels on a new figure."""
    if ax is not None:
        return [ax]
    from matplotlib import pyplot

    size = figsize or (ems[0] * em(), ems[1] * em())
    panels = pyplot.subplots(figsize=size, layout="constrained", squeeze=False, **grid)[1].ravel()
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    for place in range(count, len(panels)):
        panels[place].remove()
        panels[place - grid["ncols"]].tick_params(labelbottom=True)
    return list(panels[:count])


def small_multiples(
    names: Iterable[object], xlabel: str, ylabel: str, figsize: Size, **shared: bool
) -> list["Axes"]:
    """One titled panel a name."""
    titles = labels(names)
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = -(-len(titles) // columns)
    ems = max(5 + columns * max(16, label_width(titles)), 38), 7 + 10.5 * rows
    panels = new_axes(ems, figsize, None, len(titles), nrows=rows, ncols=columns, **shared)
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, fontsize=setting("axes.labelsize"), fontweight="normal", **PLAIN)
    panels[0].figure.supxlabel(xlabel, fontsize=setting("axes.labelsize"))
    panels[0].figure.supylabel(ylabel, fontsize=setting("axes.labelsize"))
    return panels


def label_rows(ax: "Axes", texts: Sequence[str]) -> None:
    """Row 0 is at the top."""
    ax.set_yticks(range(len(texts)), texts, **PLAIN)
    ax.set_ylim(len(texts) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def right_column(ax: "Axes", texts: Iterable[str], heading: str = "") -> None:
    """A column of text beside the rows."""
    style: dict[str, Any] = {"xytext": (8, 0), "textcoords": "offset points", "color": ink(0.75)}
    for row, text in enumerate(texts):
        ax.annotate(text, (1, row), xycoords=("axes fraction", "data"), va="center", **style)
    ax.annotate(heading, (1, 1), xycoords="axes fraction", va="bottom", **style)


def label_x(ax: "Axes", label: str, shown: int, total: int, what: str = "terms") -> None:
    """The label says so if rows were left out."""
    ax.set_xlabel(label + (f"\n({shown:,} of {total:,} {what} shown)" if shown < total else ""))


def legend(ax: "Axes", *handles: Any, columns: int = 4, whole_figure: bool = False) -> None:
    """Above the plot, where it hides nothing."""
    style: dict[str, Any] = {"frameon": False, "ncols": columns, "fontsize": "medium"}
    style |= {"handlelength": 1.3, "handletextpad": 0.5, "columnspacing": 1.3}
    style["handles"] = handles or ax.get_legend_handles_labels()[0]
    if whole_figure:
        ax.figure.legend(loc="outside upper center", **style)
    else:
        ax.legend(
            loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1, borderpad=0.2, **style
        )


def name_success(ax: "Axes", success: str | None, whole_figure: bool = False) -> None:
    """For a response of two labels, a line under the x label."""
    add_notes(ax, success_notes(success), whole_figure)


def add_notes(ax: "Axes", notes: Iterable[str], whole_figure: bool = False) -> None:
    for note in notes:
        note = _shortened(note, LONGEST_NOTE)
        if whole_figure:
            text = f"{ax.figure.get_supxlabel()}\n{note}".strip()
            ax.figure.supxlabel(text, fontsize=setting("axes.labelsize"), **PLAIN)
        else:
            ax.set_xlabel(f"{ax.get_xlabel()}\n{note}", **PLAIN)


def collection(*panels: "Axes") -> "PlotCollection":
    """What ArviZ's plots return: it can `show`, `savefig` and `add_title`."""
    from arviz_plots import PlotCollection

    figure, plots = np.empty((), dtype=object), np.empty(len(panels), dtype=object)
    figure[()], plots[:] = panels[0].figure, panels
    plot = xr.DataArray(plots, dims="panel").squeeze()
    visuals = xr.DataTree(xr.Dataset({"figure": figure, "plot": plot}))
    return PlotCollection(xr.Dataset(), visuals, backend="matplotlib")
