"""Draw parameters and data from the model, then move: the pair's distribution must not change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from glm_oracle import coordinates_of, simulate
from scipy.special import gammaln

import ssvs_pymc as ssvs
from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.likelihoods import LIKELIHOODS
from ssvs_pymc.samplers.glm.chain import GlmChain, Setting
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.surrogate.expansion import Expansion, Surrogate

TERMS = Terms(("a", "b", "c"), ("a", "b1", "b2", "c"), np.array([0, 1, 1, 2]), ((),) * 3)
SLAB = np.array([0.8, 0.5, 0.5, 0.6])


def draw_parameters(likelihood, rng):
    if likelihood == "student_t":
        return [(3 / rng.gamma(3)) ** 0.5, rng.gamma(2, 10)]
    return [rng.exponential() ** -2] if likelihood in ("negative_binomial", "gamma") else []


def largest_z(likelihood, spike, rows=10, repeats=500, forced=False):
    """The intercept has no proper prior, and stays at 0. The expansion is poor on purpose."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    X -= X.mean(axis=0)
    table = Rows(X, np.ones(rows), None, None, pd.RangeIndex(rows))
    columns = scatter(table)
    template = Observed(table, LIKELIHOODS[likelihood], columns, np.arange(4))
    design = np.hstack([template.coordinates, np.eye(template.size)[:, template.rank :]])
    curvature = np.where(np.arange(template.size) < template.rank, 0.7 * rows, 0.7)
    expansion = Expansion(np.full(template.size, 0.2), np.ones(template.size), curvature)
    surrogate = Surrogate(expansion, design, spike * SLAB, SLAB)
    space, changes, chain = ssvs.BetaBinomial(2, 3).space(TERMS), [], None
    for gamma in space.draw(rng, repeats):
        beta = rng.normal(0, SLAB * np.where(gamma[TERMS.term_of_column], 1, spike))
        given = draw_parameters(likelihood, rng)
        drawn = replace(table, y=simulate(likelihood, X @ beta, given, rng))
        observed = Observed(drawn, LIKELIHOODS[likelihood], columns, np.arange(4))
        observed = observed.with_noise_prior(3, 3, 3 * np.log(3) - gammaln(3))
        before = np.append(beta, coordinates_of(observed, given))
        boost = np.array([0.7, -0.5, 0])
        setting = Setting(
            observed, surrogate, space, np.array([0, 1, 3, 4]), np.ones(3), boost, gamma, before
        )
        if chain is None:
            chain = GlmChain(setting, None, rng)
            chain.mover.adapt(300, final=True)
            chain.mover.tethering.cumulative[:] = [0.3, 0.5, 0.7, 0.9, 1, 1, 1, 1]
            chain.mover.tethering.now.refined, chain.mover.tethering.now.forced = True, forced
        chain.setting = setting
        chain.return_home()
        path = chain.run(1, 30)
        after = chain.mover.coefficients()
        fit = np.diff(observed.log_likelihoods(np.array([before, after]) @ design.T))
        sizes = abs(after) - abs(before)
        changes.append(np.hstack([path.gamma[0] - gamma, after - before, sizes, np.tanh(fit / 3)]))
    return abs(np.mean(changes, axis=0) / np.std(changes, axis=0)).max() * np.sqrt(repeats)


@pytest.mark.parametrize(("spike", "rows"), [(0.0, 10), (0.1, 3), (0.5, 10)])
def test_moves_keep_the_joint_distribution(likelihood, spike, rows):
    assert largest_z(likelihood, spike, rows) < 4


def test_letting_the_surrogate_decide_fails_the_same_test():
    assert largest_z("logistic", 0.1, forced=True) > 6
