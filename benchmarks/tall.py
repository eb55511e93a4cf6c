"""Tall data: a whole fit beside X.T @ X, and Parquet files larger than a worker's memory.

Run as `python -m benchmarks.tall`. Times are by the wall clock, so use a quiet machine.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import ssvs_pymc as ssvs
from benchmarks.harness import show

CASES = ("memory", "parquet")
PARTITION_ROWS = 100_000


def simulated(rows, columns):
    """X and y, with effects from strong to barely visible."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X[:, :4] @ [1, 0.1, 5 / rows**0.5, 4 / rows**0.5] + rng.standard_normal(rows)


def as_frame(X, y):
    names = [f"x{column}" for column in range(X.shape[1])]
    return pd.DataFrame(X, columns=names, copy=False).assign(y=y)


def whole_fit(regression, **options):
    fit = regression.sample(random_seed=1, progressbar=False, **options)
    fit.summary()
    return fit


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def extra_gigabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def beside_gram(name, X, build, chosen):
    rows = {}
    for cores in chosen.threads:
        with threadpool_limits(cores):
            calls = (lambda: X.T @ X, lambda cores=cores: whole_fit(build(), cores=cores))
            gram, fit = np.min([list(map(seconds, calls)) for _ in range(chosen.repeats)], axis=0)
            row = {"X.T @ X, s": gram, "fit, s": fit, "ratio": fit / gram}
            rows[name, f"{cores} thread{'s' * (cores > 1)}"] = row | {
                "extra GB": extra_gigabytes(calls[1])
            }
    return rows


def memory(chosen):
    X, y = simulated(chosen.rows, chosen.columns)
    frame, close = as_frame(X, y), X[:, 0] + 1e-5 * (y - X[:, 0])
    builds = {
        "arrays": lambda: ssvs.Regression.from_arrays(X, y),
        "arrays, R2 = 1 - 1e-10": lambda: ssvs.Regression.from_arrays(X, close),
        "formula": lambda: ssvs.Regression("y ~ .", frame),
    }
    rows = {}
    for name, build in builds.items():
        rows |= beside_gram(name, X, build, chosen)
    show(rows)


def memory_by_column(chosen):
    """A frame whose columns are separate arrays, as a file reader makes it."""
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((chosen.columns, chosen.rows))
    y = columns[0] + rng.standard_normal(chosen.rows)
    frame = pd.DataFrame({f"x{j}": own for j, own in enumerate(columns)} | {"y": y}, copy=False)
    name = "formula, separate columns"
    show(beside_gram(name, columns.T, lambda: ssvs.Regression("y ~ .", frame), chosen))


def parquet(chosen):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    frame = as_frame(*simulated(chosen.rows, chosen.columns))
    expected = ssvs.Regression("y ~ .", frame)
    pip = whole_fit(expected).pip
    models = [["x0", "x1"], ["x0", "x1", "x2"], ["x0", "x1", "x2", "x3"], list(expected.terms)]
    evidences = np.array([expected.log_evidence(terms) for terms in models])
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(frame), PARTITION_ROWS):
            part = frame[start : start + PARTITION_ROWS]
            part.to_parquet(Path(folder, f"{start}.parquet"), use_dictionary=False)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        del frame, part, expected
        workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": chosen.worker_gb * 1e9}
        with (
            LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as cluster,
            Client(cluster) as client,
        ):
            data, started = dd.read_parquet(folder), set(client.nthreads())
            ssvs.Regression("y ~ .", data.partitions[:4])  # workers import the package
            start = time.perf_counter()
            regression = ssvs.Regression("y ~ .", data)
            reduced = time.perf_counter() - start
            fit = whole_fit(regression, executor=client)
            lost = len(started - set(client.nthreads()))
    found = np.array([regression.log_evidence(terms) for terms in models])
    row = {"files, GB": size / 1e9, "a worker, GB": chosen.worker_gb, "reduction, s": reduced}
    row |= {"workers lost": lost, "gap in log evidence": abs(found - evidences).max()}
    show({"parquet": row | {"gap in pip": abs(fit.pip - pip).max()}})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--worker-gb", type=float, default=1.0)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", ssvs.DataWarning)
    whole_fit(ssvs.Regression("y ~ .", as_frame(*simulated(1000, chosen.columns))))  # compiles
    if "memory" in (chosen.cases or CASES):
        memory(chosen)
        memory_by_column(chosen)
    if "parquet" in (chosen.cases or CASES):
        parquet(chosen)
