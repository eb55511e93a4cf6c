"""How a problem and a result print."""

from html import escape

import numpy as np
import pandas as pd

from ssvs_pymc.common.messages import listed
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.summary import moments
from ssvs_pymc.results.variance import variance_shares

SHOWN_TERMS = 15


def success_notes(success: str | None) -> list[str]:
    """The line that names the success, if one is needed."""
    return [] if success is None else [f"Success: {success}"]


def headed(table: pd.DataFrame, success: str | None) -> pd.DataFrame:
    """The table with the success named over its columns, where text and HTML both show it."""
    return table if success is None else table.rename_axis(columns=success_notes(success)[0])


def problem_as_text(problem: Problem) -> str:
    design, space = problem.design, problem.space
    rows = f"{design.count:,} rows"
    likelihood, models = problem.likelihood, repr(problem.model_prior)
    if design.frequencies is not None:
        rows += f" that stand for {design.observations:,} observations"
    if design.success:
        likelihood += f", with the success {design.success}"
    if space.heredity:
        models += f", {space.heredity} heredity"
    lines = [
        f"Regression {design.formula or f'{design.response} ~ X'}",
        f"  data:        {rows}, {len(design.terms):,} terms, "
        f"{len(design.terms.columns):,} coefficients",
        f"  likelihood:  {likelihood}",
        f"  prior:       {problem.prior!r}",
        f"  model prior: {models}",
    ]
    if space.always.any():
        lines.append(f"  always:      {listed(design.terms.named(space.always))}")
    return "\n".join([*lines, problem.posterior.prior.describe(problem.reduction)])


def _headline(result: Result) -> str:
    sizes = result.variables.sizes
    how = "exact" if result.exact else f"{sizes['chain']} chains of {sizes['draw']:,} draws"
    return f"Fit of {len(result.space.terms):,} terms ({how})"


def _table(result: Result) -> pd.DataFrame:
    """Text cells, most probable term first. A term of several columns shows no coefficient."""
    terms, models = result.space.terms, result.models
    shown = np.argsort(-models.pip.round(6), kind="stable")[:SHOWN_TERMS]
    table = pd.DataFrame(index=[terms.names[term] for term in shown])
    table["pip"] = [f"{value:.3f}" for value in models.pip[shown]]
    if not result.exact:
        table["mcse"] = [f"{value:.4f}" for value in models.pip_mcse[shown]]
    if result.stored.has_beta:
        beta = result.stored.beta(np.array([terms.columns_of(term)[0] for term in shown]))
        labels = {"lower": "2.5%", "upper": "97.5%"}
        for name, values in moments(beta, 0.95).items():
            cells = [f"{value:#.3g}".rstrip(".") for value in values]
            table[labels.get(name, name)] = np.where(terms.widths[shown] == 1, cells, "")
    return table


def _variance_notes(result: Result) -> list[str]:
    if (shares := variance_shares(result)) is None:
        return []
    named, spikes, noise = shares
    return [
        f"Variance: {named:.0%} in the model's terms, {spikes:.0%} in the spike (effects too small "
        f"to name), {noise:.0%} noise"
    ]


def _notes(result: Result) -> list[str]:
    pip = result.models.pip
    rest = np.sort(pip)[:-SHOWN_TERMS]
    notes = (
        [f"... and {len(rest):,} more, each at most {max(rest[-1], 0.001):.3f}"]
        if len(rest)
        else []
    )
    size = f"Mean model size: {pip[result.space.counted].sum():.1f}"
    return [*notes, size, *_variance_notes(result), *success_notes(result.success)]


def as_text(result: Result) -> str:
    return "\n".join([_headline(result), _table(result).to_string(), *_notes(result)])


def as_html(result: Result) -> str:
    notes = "<br>".join(map(escape, _notes(result)))
    body = (
        f"<p><b>{escape(_headline(result))}</b></p>{_table(result).to_html(border=0)}<p>{notes}</p>"
    )
    # These classes keep notebooks from reading the dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
