"""Held-out error of the default prior beside LassoCV and BMS: 5 repeats of 10-fold validation.

Tables of 1,000 rows or more get one repeat.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ssvs_pymc as ssvs
from benchmarks import harness


def taxi(trips):
    start = pd.to_datetime(trips["pickup_datetime"])
    hour, day = 2 * np.pi * start.dt.hour / 24, 2 * np.pi * start.dt.weekday / 7
    kept = ["vendor_id", "passenger_count", "min_temp_f", "precipitation_in", "snow_depth_in"]
    return trips[kept].assign(
        distance=np.log1p(trips["haversine_km"]),
        hour_sin=np.sin(hour),
        hour_cos=np.cos(hour),
        day_sin=np.sin(day),
        day_cos=np.cos(day),
        y=np.log(trips["trip_duration"]),
    )


def many_weak_effects(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x")
    return X.assign(y=0.12 * X.sum(axis=1) + rng.normal(size=200))


PREPARED = {
    "protein": lambda d: d.drop(columns=["prot.act1", "prot.act2", "prot.act3"]).rename(
        columns={"prot.act4": "y"}
    ),
    "birthwt": lambda d: d.drop(columns="low").rename(columns={"bwt": "y"}),
    "nyc_taxi_2016": taxi,
    "auto": lambda d: d.drop(columns="name").rename(columns={"mpg": "y"}),
    "ames": lambda d: d.drop(columns="Sale_Price").assign(y=np.log(d["Sale_Price"])),
    "alzheimer": lambda d: d.drop(columns="Class").assign(y=1.0 * (d["Class"] == "Impaired")),
}
CASES = ["uscrime", "ozone35", "growth_fls", *PREPARED, "eyedata", "riboflavin"]
CASES += [f"weak_{seed}" for seed in range(3)]


def load(folder, name):
    if name.startswith("weak"):
        return many_weak_effects(int(name[-1]))
    return PREPARED.get(name, lambda data: data)(harness.read(folder, name))


def repeats(data):
    return 5 if len(data) < 1000 else 1


def splits(data):
    return list(RepeatedKFold(n_splits=10, n_repeats=repeats(data), random_state=0).split(data))


def with_seen_levels(new, fitted):
    """A level that only the held-out rows have becomes the commonest one."""
    labels = fitted.select_dtypes(exclude="number")
    seen = {
        name: new[name].where(new[name].isin(own), own.mode()[0]) for name, own in labels.items()
    }
    return new.assign(**seen)


def ours(data):
    for train, test in splits(data):
        reg = ssvs.Regression("y ~ .", data.iloc[train])
        fit = reg.sample(250, chains=2, cores=1, random_seed=0, progressbar=False)
        yield fit.predict(with_seen_levels(data.iloc[test], data.iloc[train]), interval=None)[
            "mean"
        ]


def coded(data):
    return pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float)


def lasso(data):
    X, y = coded(data).to_numpy(dtype=float), data["y"].to_numpy()
    for train, test in splits(data):
        yield make_pipeline(StandardScaler(), LassoCV()).fit(X[train], y[train]).predict(X[test])


def bms(data):
    """With its default priors. It needs more rows than columns, and is slow past 100 of them."""
    X, folds = coded(data), np.zeros((len(data), repeats(data)), dtype=int)
    for number, (_, test) in enumerate(splits(data)):
        folds[test, number // 10] = number
    call = (
        f"r <- 1:{repeats(data)}; folds <- d[, r, drop=FALSE]; d <- d[, -r]; out <- c()\n"
        "for (k in 0:max(folds)) { test <- rowSums(folds == k) > 0\n"
        "  fit <- bms(d[!test, ], burn=length / 10, iter=length, nmodel=1, user.int=FALSE)\n"
        "  b <- coef(fit, order.by.pip=FALSE, include.constant=TRUE)[, 'Post Mean']\n"
        "  out <- c(out, cbind(as.matrix(d[test, -1]), 1) %*% b) }"
    )
    table = pd.concat([pd.DataFrame(folds), data["y"], X], axis=1)
    run = harness.r_peer("BMS", table, call, "out") if X.shape[1] < min(len(X), 100) else None
    return [run(20_000, 1)[1]] if run else [np.full(repeats(data) * len(X), np.nan)]


def rmse(method, data):
    observed = np.concatenate([data["y"].iloc[test] for _, test in splits(data)])
    return np.sqrt(np.mean((np.concatenate(list(method(data))) - observed) ** 2))


def compare(data):
    own = rmse(ours, data)
    return {"RMSE": own, "/ LassoCV": own / rmse(lasso, data), "/ BMS": own / rmse(bms, data)}


if __name__ == "__main__":
    chosen = harness.options(__doc__, CASES)
    harness.show({name: compare(load(chosen.data, name)) for name in chosen.cases})
