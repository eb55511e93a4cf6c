"""From a problem to its result, of the `kind` that the caller wants."""

from functools import partial
from typing import Any

import numpy as np

from ssvs_pymc.gaussian.base import GaussianPosterior
from ssvs_pymc.gaussian.exact import solve
from ssvs_pymc.gaussian.focus import MOST_MEMBERS
from ssvs_pymc.limits import MOST_STORED_CELLS, require_room_for_draws
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.sparse_tree import compact_tree
from ssvs_pymc.results.trees import to_tree
from ssvs_pymc.sampling import Plan, sample_chains


def sampled[R: Result](kind: type[R], problem: Problem, plan: Plan, collapsed: bool = True) -> R:
    streams = np.random.default_rng(plan.seed).spawn(plan.chains)
    posterior, count = problem.posterior, plan.chains * plan.draws
    cells = count * len(problem.design.terms.columns)
    compact = (
        isinstance(posterior, GaussianPosterior)
        and cells > MOST_STORED_CELLS
        and posterior.can_be_compact
    )
    require_room_for_draws(count * MOST_MEMBERS if compact else cells)
    options: dict[str, Any] = {"collapsed": collapsed} | ({"compact": True} if compact else {})
    draws, effort = sample_chains(
        [partial(posterior.chain, rng, **options) for rng in streams], plan
    )
    if compact and isinstance(posterior, GaussianPosterior):
        idata = compact_tree(posterior, draws, problem.design.y, plan.seed)
    else:
        idata = to_tree(draws, problem.design.terms, problem.design.y)
    method = "collapsed" if collapsed else "uncollapsed"
    settings = {"random_seed": str(plan.seed), "tune": plan.tune, "effort": effort}
    idata["posterior"].attrs.update(method=method, **settings)
    return kind(idata, problem.space, problem)


def enumerated[R: Result](kind: type[R], problem: Problem, plan: Plan) -> R:
    if not isinstance(problem.posterior, GaussianPosterior):
        raise ValueError(
            f"exact() needs likelihood='gaussian': under {problem.likelihood!r} no model's "
            "evidence has a closed form. Use sample(), with target_mcse for the precision."
        )
    exact, draws = solve(problem.posterior, plan)
    del draws["inclusion_probability"]
    draws = {name: own.reshape(plan.chains, -1, *own.shape[1:]) for name, own in draws.items()}
    idata = to_tree(draws, problem.design.terms, problem.design.y)
    idata["posterior"].attrs.update(method="exact", random_seed=str(plan.seed))
    return kind(idata, problem.space, problem, exact)
