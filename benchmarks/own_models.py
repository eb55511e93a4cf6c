"""Time to accuracy of `spike_slab` and `BinaryGibbs` in PyMC models, beside PyMC's own steps.

The clock starts at the first draw, so that compilation is left out on both sides.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import ssvs_pymc as ssvs
from benchmarks import harness

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from in_pymc import models, problems

BLOCKS = {"random_intercepts": ["wagepan"], "censored_survival": ["veteran"], "ordered_outcome": []}


def sparse_means(rng):
    """Independent given two parameters that NUTS samples."""
    y = rng.normal(0, np.where(rng.random(500) < 0.2, 4, 1))
    z = pm.Bernoulli("z", pm.Beta("share", 1, 1), shape=500)
    pm.Normal("y", 0, pt.switch(z, 4, 1) * pm.HalfNormal("sigma"), observed=y)


def image(rng):
    """An Ising prior, which ties each pixel to its neighbours."""
    z = pm.Bernoulli("z", 0.5, shape=(20, 25))
    pm.Potential("smooth", (pt.eq(z[1:], z[:-1]).sum() + pt.eq(z[:, 1:], z[:, :-1]).sum()) / 2)
    pm.Normal("y", z, observed=rng.normal(np.tri(20, 25)))


def hand_written(rng):
    """A regression in which every indicator touches every row."""
    X = rng.normal(size=(200, 500))
    beta = pm.Bernoulli("z", 0.02, shape=500) * pm.Normal("slab", 0, 0.3, shape=500)
    y = rng.normal(X[:, :8] @ np.linspace(0.1, 0.4, 8))
    pm.Normal("y", X @ beta, pm.HalfNormal("sigma"), observed=y)


INDICATORS = {case.__name__: case for case in (sparse_means, image, hand_written)}


def sampler(model, name, ours, tune, conditionals=True):
    indicators = model[name]
    with model:
        others = [own for own in model.free_RVs if own is not indicators]
        step = [ssvs.BinaryGibbs([indicators]) if ours else pm.BinaryGibbsMetropolis([indicators])]
        others = [own for own in others if model.rvs_to_values[own] not in step[0].vars]
        step += [pm.NUTS(others)] if others else []

    def run(draws, seed):
        clock = []
        idata = models.sample(
            model,
            draws,
            tune=tune,
            chains=1,
            step=step,
            random_seed=seed,
            callback=lambda **_: clock or clock.append(time.process_time()),
        )
        taken = time.process_time() - clock[0]
        found = (
            idata["sample_stats"][f"{name}_probability"]
            if ours and conditionals
            else idata["posterior"][name]
        )
        return taken, found.to_numpy().mean(axis=(0, 1)).ravel()

    return run


def compare_block(name, chosen):
    data = [harness.read(chosen.data, own) for own in BLOCKS[name]]
    model = getattr(models, name)(getattr(problems, name)(*data))
    truth = models.reference(name)["pip"]
    return {
        label: harness.measure(sampler(model, "beta_gamma", ours, 1000), 1000, chosen, truth)
        for label, ours in (("ours", True), ("stock", False))
    }


def compare_indicators(name, chosen):
    with pm.Model() as model:
        INDICATORS[name](np.random.default_rng(0))
    run = sampler(model, "z", True, 200)
    draws = harness.long_enough(run, 1000, chosen.seconds)
    truth = np.mean([run(draws, 1000 + seed)[1] for seed in range(12 * chosen.seeds)], axis=0)
    settings = {"ours": (True, True), "ours, 0/1 draws": (True, False), "stock": (False, False)}
    return {
        label: harness.measure(sampler(model, "z", ours, 200, conditionals), 1000, chosen, truth)
        for label, (ours, conditionals) in settings.items()
    }


if __name__ == "__main__":
    chosen = harness.options(__doc__, BLOCKS | INDICATORS)
    for name in chosen.cases:
        times = (compare_block if name in BLOCKS else compare_indicators)(name, chosen)
        harness.show({name: times | {"stock / ours": times["stock"] / times["ours"]}})
