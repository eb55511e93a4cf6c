"""Time to accuracy of both drivers, beside BoomSpikeSlab and stock PyMC."""

import numpy as np
import pandas as pd
import pymc as pm

import ssvs_pymc as ssvs
from benchmarks import harness
from benchmarks.prediction import taxi

PRIORS = {"default": None, "g-prior": ssvs.GPrior()}
CASES = {
    "uscrime": lambda data: data,
    "ozone35": lambda data: data,
    "growth_fls": lambda data: data,
    "nmes1988": lambda data: pd.get_dummies(
        data.drop(columns="visits"), drop_first=True, dtype=float
    ).assign(y=np.log1p(data["visits"])),
    "nyc_taxi_2016": taxi,
}


def compiled(data, prior):
    def pips(draws, seed):
        reg = ssvs.Regression("y ~ .", data, prior=prior)
        return reg.sample(draws, cores=1, random_seed=seed, progressbar=False).pip

    return harness.timed(pips)


def through_pymc(data, stock=False):
    def pips(draws, seed):
        with ssvs.Regression("y ~ .", data).model as model:
            gamma, *others = model.free_RVs
            step = [pm.BinaryGibbsMetropolis([gamma]), pm.NUTS(others)] if stock else None
            idata = pm.sample(draws, step=step, chains=4, cores=1, random_seed=seed, quiet=True)
        return ssvs.Fit.from_idata(idata, model).pip

    return harness.timed(pips)


def boom_spike_slab(data, size):
    """Near the g-prior. Centring keeps its prior on the intercept from distorting the fit."""
    call = (
        "fit <- lm.spike(y ~ ., data=d, niter=length, ping=0, seed=seed, prior.df=0.01, "
        f"prior.information.weight=1, diagonal.shrinkage=0, expected.model.size={size + 1}, "
        "optional.coefficient.estimate=rep(0, ncol(d)))"
    )
    pips = "colMeans(fit$beta[-(1:100), -1] != 0)"
    return harness.r_peer("BoomSpikeSlab", data - data.mean(), call, pips)


def truth(data, prior, draws):
    """Exact where that is quick; else from 100 times the draws."""
    reg = ssvs.Regression("y ~ .", data, prior=prior)
    if len(reg.terms) <= (35 if prior else 25):
        return reg.exact(progressbar=False).pip
    seeds = range(1000, 1100)
    return np.mean([reg.sample(draws, random_seed=s, progressbar=False).pip for s in seeds], axis=0)


def compare(name, chosen):
    data, times, truths = CASES[name](harness.read(chosen.data, name)), {}, {}
    for label, prior in PRIORS.items():
        run = compiled(data, prior)
        draws = harness.long_enough(run, 1000, chosen.seconds)
        truths[label] = truth(data, prior, draws)
        times[label] = harness.time_to_accuracy(run, draws, chosen.seeds, truths[label])
    times["pm.sample"] = harness.measure(through_pymc(data), 2000, chosen, truths["default"])
    if name == "uscrime":  # elsewhere it takes hours to learn how slow it is
        stock = through_pymc(data, stock=True)
        times["stock PyMC"] = harness.measure(stock, 500, chosen, truths["default"])
    # Its prior on models is a fixed Bernoulli, set to the mean size of our BetaBinomial(1, 1).
    if peer := boom_spike_slab(data, (data.shape[1] - 1) / 2):
        times["Boom"] = harness.measure(peer, 5000, chosen)
        times |= {
            f"Boom / {label}": times["Boom"] / times[label] for label in [*PRIORS, "pm.sample"]
        }
    return times


if __name__ == "__main__":
    chosen = harness.options(__doc__, CASES)
    for name in chosen.cases:
        harness.show({name: compare(name, chosen)})
