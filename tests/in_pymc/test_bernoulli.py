"""`BinaryGibbs` on Bernoulli variables, against the enumerated log density of each model."""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.sampling.mcmc import assign_step_methods
from scipy.special import expit, softmax

import ssvs_pymc as ssvs
from ssvs_pymc.common.monte_carlo import mcse

UNCOMPILED = {"mode": "FAST_COMPILE"}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(9, 6)), RNG.normal(size=9)


def mixture():
    z = pm.Bernoulli("z", pm.Beta("p", 2, 3), shape=(2, 3))
    pm.Normal("y", pt.as_tensor([0.0, 1.5])[z], 1 + z, observed=X[:2, :3])


def occupancy():
    z = pm.Bernoulli("z", 0.4, shape=6)
    pm.Bernoulli("seen", 0.3 * z[np.array([0, 0, 1, 2, 2, 5])], observed=[0, 1, 0, 0, 0, 1])


def chain():
    z = pm.Bernoulli("z", 0.4, shape=6)
    pm.Potential("sticky", 1.2 * pt.sum(pt.eq(z[1:], z[:-1])) - pt.sum(z[::2] * z[1::2]))
    pm.Normal("y", pt.concatenate([z[3:], z[:3]]), observed=Y[:6])


def grid():
    z = pm.Bernoulli("z", 0.5, shape=(3, 2))
    pm.Normal("rows", z @ np.array([1.0, -2.0]), observed=Y[:3])
    pm.Normal("columns", z.max(axis=0), observed=Y[:2])


def regression():
    z = pm.Bernoulli("z", 0.3, shape=6)
    beta = pm.Normal("beta", 0.5, 1 + z)
    pm.StudentT("y", 4, mu=X @ (z * beta) + (X * z).sum(axis=1) / 3, observed=Y)
    pm.Potential("few", pt.switch(z.sum() > 4, -np.inf, 0.0))


def rates_that_reach_zero():
    z = pm.Bernoulli("z", 0.5, shape=6)
    pm.Poisson("y", (abs(X) * (X > 0) / 7) @ z, observed=np.zeros(9))


def infinite_addends():
    z = pm.Bernoulli("z", 0.5, shape=6)
    pm.Normal("y", pt.exp(pt.sum(pt.log(z * abs(Y[:6])))), 0.3, observed=0.1)


def anything_else():
    z = pm.Bernoulli("z", 0.5, shape=6)
    pm.Normal("y", pt.cumsum(z) / 3 + pt.as_tensor(Y[:6])[z.nonzero()].sum(), observed=Y[:6])


def several_variables():
    rain = pm.Bernoulli("rain", 0.3)
    sprinkler = pm.Bernoulli("sprinkler", pt.switch(rain, 0.1, 0.5))
    wet = pm.Bernoulli("wet", logit_p=2 * (rain | sprinkler) - 1, shape=3)
    pm.Normal("y", wet, observed=Y[:3])


def indicators(model):
    return [own for own in model.free_RVs if own.dtype == "int64"]


def flat(point, names):
    return np.concatenate([point[name].ravel() for name in names])


def density(model):
    """The log density as a function of all indicators, with the rest where they start."""
    point, logp = model.initial_point(), model.compile_logp(**UNCOMPILED)
    names = [own.name for own in indicators(model)]
    ends = np.cumsum([point[name].size for name in names])

    def at(state):
        parts = zip(names, np.split(np.array(state), ends[:-1]), strict=True)
        return point | {name: part.reshape(point[name].shape) for name, part in parts}

    states = np.array(list(itertools.product([0, 1], repeat=ends[-1])))
    return names, at, states, np.array([logp(at(state)) for state in states])


CASES = [mixture, occupancy, chain, grid, regression, rates_that_reach_zero, infinite_addends]
CASES += [anything_else, several_variables]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("declare", CASES)
def test_every_update_uses_the_exact_conditional(declare):
    with pm.Model() as model:
        declare()
        step = ssvs.BinaryGibbs(indicators(model), rng=1, compile_kwargs=UNCOMPILED)
    names, at, states, logp = density(model)
    bits = 2 ** np.arange(states.shape[1])[::-1]
    point = at(states[logp.argmax()])
    for _ in range(40):
        state = flat(point, names)
        point, (statistics,) = step.step(point)
        used = flat(statistics, [f"{name}_probability" for name in names])
        # The order of the turns is the step's own affair: replay them in any order that fits.
        waiting = set(range(len(state)))
        after = flat(point, names)

        def replay(state, waiting, used=used, after=after):
            code = state @ bits
            return not waiting or any(
                abs(expit(logp[code | bits[j]] - logp[code & ~bits[j]]) - used[j]) < 1e-9
                and replay(np.where(np.arange(len(state)) == j, after, state), waiting - {j})
                for j in waiting
            )

        assert replay(state, waiting)


@pytest.mark.parametrize("declare", [chain, regression])
def test_compiled_draws_match_enumeration(declare):
    with pm.Model() as model:
        declare()
        step = ssvs.BinaryGibbs(indicators(model), rng=2)
    _, at, states, logp = density(model)
    point, draws = at(states[logp.argmax()]), []
    for _ in range(20_000):
        point = step.step(point)[0]
        draws.append(np.outer(point["z"], point["z"]))
    exact = np.einsum("m,mi,mj->ij", softmax(logp), states, states)
    error = np.maximum(mcse(np.array([draws])), np.sqrt(exact * (1 - exact) / len(draws)))
    assert error.max() < 0.01
    assert (abs(np.mean(draws, axis=0) - exact) < 4 * error).all()


def sample(step, draws=2000, **options):
    options = {"chains": 2, "cores": 1, "random_seed": 1, "tune": 0} | options
    return pm.sample(draws, step=[step], quiet=True, compute_convergence_checks=False, **options)


def test_a_flat_likelihood_is_not_periodic():
    with pm.Model():
        z = pm.Bernoulli("z", 0.5, shape=2)
        sums = sample(ssvs.BinaryGibbs([z]), 4000)["posterior"]["z"].to_numpy().sum(axis=-1)
    for own in sums:
        np.testing.assert_allclose(np.bincount(own) / 4000, [0.25, 0.5, 0.25], atol=0.03)


def test_a_step_follows_new_data_on_any_cores_and_start_method():
    with pm.Model():
        site = pm.Data("site", [0, 1, 2])
        z = pm.Bernoulli("z", 0.5, shape=3)
        pm.Normal("y", z[site], observed=pm.Data("seen", [0.5, 0.5, 0.5]), shape=site.shape)
        step = ssvs.BinaryGibbs([z])
        pm.set_data({"site": [2, 2, 2, 0], "seen": [1.0, 1.0, 1.0, -1.0]})
        first, *others = (
            sample(step, 50, cores=cores, mp_ctx=start, chains=2)
            for cores, start in [(2, "spawn"), (2, "fork"), (1, None), (1, None)]
        )
    np.testing.assert_allclose(first["sample_stats"]["z_probability"][0, 0], expit([-1.5, 0, 1.5]))
    draws = first["posterior"]["z"].to_numpy()
    assert (draws[0] != draws[1]).any()
    for other in others:
        np.testing.assert_array_equal(other["posterior"]["z"], draws)


def test_new_data_that_resize_the_indicators_are_refused():
    with pm.Model():
        z = pm.Bernoulli("z", pm.Data("p", [0.5, 0.5]))
        step = ssvs.BinaryGibbs([z], compile_kwargs=UNCOMPILED)
        pm.set_data({"p": [0.1, 0.2, 0.3]})
        with pytest.raises(ValueError, match=r"shape of 'z'.*after calling pm.set_data"):
            step.setup_chain(np.random.default_rng(0), 0, 10)


def test_other_variables_are_refused_by_name():
    with pm.Model():
        z, count, mu = pm.Bernoulli("z", 0.5), pm.Poisson("count", 1), pm.Normal("mu")
        with pytest.raises(ValueError, match="cannot sample 'count', 'mu'"):
            ssvs.BinaryGibbs([z, count, mu])
        with pytest.raises(ValueError, match="doubled"):
            ssvs.BinaryGibbs([pm.Deterministic("doubled", 2 * z)])


def test_other_peoples_models_keep_their_steps():
    with pm.Model() as model:
        regression()
        pm.Poisson("count", 1)
    chosen = assign_step_methods(model)[1]
    assert set(chosen) == {pm.BinaryGibbsMetropolis, pm.NUTS, pm.Metropolis}
