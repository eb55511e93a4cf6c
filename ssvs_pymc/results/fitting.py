"""From a problem to its result, of the `kind` that the caller wants."""

from functools import partial

import numpy as np

from ssvs_pymc.common.arrays import by_chain
from ssvs_pymc.common.limits import MOST_STORED_CELLS, require_room_for_draws
from ssvs_pymc.problem import Problem
from ssvs_pymc.results.result import Result
from ssvs_pymc.results.sparse_tree import sparse_tree
from ssvs_pymc.results.trees import to_tree
from ssvs_pymc.samplers.driver import Plan, sample_chains
from ssvs_pymc.samplers.exact.solution import solve
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.wide.chain import MOST_MEMBERS
from ssvs_pymc.samplers.wide.sampler import WideSampler


def sampled[R: Result](kind: type[R], problem: Problem, plan: Plan, collapsed: bool = True) -> R:
    streams = np.random.default_rng(plan.seed).spawn(plan.chains)
    sampler, terms = problem.sampler_for(collapsed), problem.space.terms
    count = plan.chains * plan.draws
    sparse = sampler.can_be_sparse and count * len(terms.columns) > MOST_STORED_CELLS
    require_room_for_draws(count * (MOST_MEMBERS if sparse else len(terms.columns)))
    starts = [partial(sampler.chain, rng, sparse=sparse) for rng in streams]
    draws, chains, effort = sample_chains(starts, plan)
    if sparse and isinstance(sampler, WideSampler):
        idata = sparse_tree(sampler, draws, chains, problem.design.y)
    else:
        idata = to_tree(by_chain(draws, chains), terms, problem.design.y)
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
    idata = to_tree(by_chain(draws, plan.chains), problem.space.terms, problem.design.y)
    idata["posterior"].attrs.update(method="exact", random_seed=str(plan.seed))
    return kind(idata, problem.space, problem, exact)
