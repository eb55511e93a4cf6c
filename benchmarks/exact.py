"""What exact() costs a model, beside BMS; and how both methods scale from one core to two."""

import time

import ssvs_pymc as ssvs
from benchmarks import harness

PRIORS = [ssvs.GPrior(), ssvs.ZellnerSiow(), ssvs.HyperG(), ssvs.HyperGN(), ssvs.Robust()]


def seconds(method, seeds=1, **options):
    start = time.perf_counter()
    for seed in range(seeds):
        method(progressbar=False, random_seed=seed, **options)
    return time.perf_counter() - start


def per_model(folder):
    """Nanoseconds of the whole call, on the first 30 predictors of ozone35; BMS gets 17."""
    data = harness.read(folder, "ozone35")
    ssvs.Regression("y ~ .", data.iloc[:, :5]).exact(progressbar=False)  # compiles
    rows = {}
    for prior, terms in [*((prior, 30) for prior in PRIORS), (ssvs.GeorgeMcCulloch(), 26)]:
        reg = ssvs.Regression("y ~ .", data.iloc[:, : terms + 1], prior=prior)
        rows[repr(prior)] = {"ns a model": seconds(reg.exact, cores=1) * 1e9 / 2**terms}
    call = "fit <- bms(d, mcmc='enumerate', g='UIP', mprior='uniform', user.int=FALSE)"
    if bms := harness.r_peer("BMS", data.iloc[:, :18], call, "0"):
        theirs = bms(0, 0)[0] * 1e9 / 2**17
        rows["BMS"] = {"ns a model": theirs}
        for row in rows.values():
            row["BMS / this"] = theirs / row["ns a model"]
    return rows


def cores(folder):
    ozone = ssvs.Regression("y ~ .", harness.read(folder, "ozone35"), prior=ssvs.GPrior())
    growth = ssvs.Regression("y ~ .", harness.read(folder, "growth_fls"))
    growth.sample(progressbar=False)  # compiles
    rows = {}
    for name, method, options in [
        ("four chains, growth_fls", growth.sample, {"draws": 3000, "seeds": 3}),
        ("exact(), ozone35", ozone.exact, {}),
    ]:
        one, two = (seconds(method, cores=count, **options) for count in (1, 2))
        rows[name] = {"one core, s": one, "two cores, s": two, "speed-up": one / two}
    return rows


if __name__ == "__main__":
    cases = {"per_model": per_model, "cores": cores}
    chosen = harness.options(__doc__, cases)
    for case in chosen.cases:
        harness.show(cases[case](chosen.data))
