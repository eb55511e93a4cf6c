"""How a fit prints: a short table of the terms that matter most, and what they predict."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ssvs_pymc.summary import moments

if TYPE_CHECKING:
    from ssvs_pymc.fit import Fit
    from ssvs_pymc.regression import Regression

MOST_TERMS = 15


def success(regression: "Regression | None") -> str | None:
    """The event whose probability is modelled, if the response is two labels and not 0 and 1."""
    if regression is None or regression.design.labels is None:
        return None
    return f"{regression.design.response} = {regression.design.labels[-1]!r}"


def success_notes(regression: "Regression | None") -> list[str]:
    """The line that names the success, if one is needed."""
    event = success(regression)
    return [] if event is None else [f"Success: {event}"]


def headed(table: pd.DataFrame, regression: "Regression | None") -> pd.DataFrame:
    """The table with the success named over its columns, where text and HTML both show it."""
    notes = success_notes(regression)
    return table.rename_axis(columns=notes[0]) if notes else table


def _headline(fit: "Fit") -> str:
    sizes = fit.idata["posterior"].sizes
    how = "exact" if fit.exact else f"{sizes['chain']} chains of {sizes['draw']:,} draws"
    return f"Fit of {len(fit.space.terms):,} terms ({how})"


def _table(fit: "Fit") -> pd.DataFrame:
    """Text cells, most probable term first. A term of several columns shows no coefficient."""
    terms, models = fit.space.terms, fit.models
    shown = np.argsort(-models.pip.round(6), kind="stable")[:MOST_TERMS]
    table = pd.DataFrame(index=[terms.names[term] for term in shown])
    table["pip"] = [f"{value:.3f}" for value in models.pip[shown]]
    if not fit.exact:
        table["mcse"] = [f"{value:.4f}" for value in models.pip_mcse[shown]]
    if fit.stored.has_beta:
        beta = fit.stored.beta(np.array([terms.columns_of(term)[0] for term in shown]))
        labels = {"lower": "2.5%", "upper": "97.5%"}
        for name, values in moments(beta, 0.95).items():
            cells = [f"{value:#.3g}".rstrip(".") for value in values]
            table[labels.get(name, name)] = np.where(terms.widths[shown] == 1, cells, "")
    return table


def _notes(fit: "Fit") -> list[str]:
    pip = fit.models.pip
    rest = np.sort(pip)[:-MOST_TERMS]
    notes = (
        [f"... and {len(rest):,} more, each at most {max(rest[-1], 0.001):.3f}"]
        if len(rest)
        else []
    )
    size = f"Mean model size: {pip[fit.space.counted].sum():.1f}"
    return [*notes, size, *success_notes(fit.regression)]


def as_text(fit: "Fit") -> str:
    return "\n".join([_headline(fit), _table(fit).to_string(), *_notes(fit)])


def as_html(fit: "Fit") -> str:
    notes = "<br>".join(map(escape, _notes(fit)))
    body = f"<p><b>{escape(_headline(fit))}</b></p>{_table(fit).to_html(border=0)}<p>{notes}</p>"
    # These classes keep notebooks from reading the dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
