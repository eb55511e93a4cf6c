"""Time to accuracy: the CPU time until all inclusion probabilities are within 0.01 of the truth.

    T = mean CPU seconds of a run * mean over runs of sum_j (pip_j - truth_j)^2 / 0.01^2

Run a benchmark from the top of the repository, as `python -m benchmarks.gaussian`.
"""

import argparse
import logging
import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits


def options(description, names, reads_data=True, seeds=8):
    """The command line that every benchmark takes. Also quietens libraries and pins BLAS."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(names)}; by default all")
    if reads_data:
        parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--seconds", type=float, default=1.0, help="the least CPU time of a run")
    chosen = parser.parse_args()
    chosen.cases = chosen.cases or list(names)
    threadpool_limits(1)
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    return chosen


def read(folder, name):
    data = pd.read_csv(
        next(folder.glob(f"{name}.csv*")), keep_default_na=False, na_values=["", "NA"]
    )
    if name == "uscrime":
        data = np.log(data.drop(columns="So")).assign(So=data["So"])[data.columns]
    return data


def timed(pips):
    """Turn `pips(length, seed)` into a run, which also returns its CPU seconds."""

    def run(length, seed):
        start = time.process_time()
        result = np.asarray(pips(length, seed))
        return time.process_time() - start, result

    return run


def long_enough(run, length, seconds):
    """A length at which a run takes `seconds` or more. The first run compiles, and is not used."""
    run(length, 0)
    while (taken := run(length, 0)[0]) < seconds:
        length = int(length * min(1.3 * seconds / max(taken, 1e-3), 20))
    return length


def time_to_accuracy(run, length, seeds, truth=None):
    """Without a truth, as for a peer whose prior differs, the error is the spread over seeds."""
    times, pips = zip(*(run(length, seed) for seed in range(1, seeds + 1)), strict=True)
    if truth is None:
        squared_error = np.var(pips, axis=0, ddof=1).sum()
    else:
        squared_error = np.mean(np.square(np.array(pips) - np.asarray(truth)).sum(axis=1))
    return np.mean(times) * squared_error / 0.01**2


def measure(run, length, chosen, truth=None):
    return time_to_accuracy(run, long_enough(run, length, chosen.seconds), chosen.seeds, truth)


def r_peer(package, data, call, result):
    """A run of an R package, or None, with a note, where it is absent.

    `call` is timed inside R, and sees `d` (the data), `length` and `seed`. `result` then gives the
    numbers to return. R is found through the RSCRIPT variable, or on the path.
    """
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    load = f"suppressMessages(library({package}))"
    if not rscript or subprocess.run([rscript, "-e", load], capture_output=True).returncode:
        print(f"Skipping {package}: R, or that package, is not installed.")
        return None

    def run(length, seed):
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(Path(folder, "d.csv"), index=False)
            Path(folder, "run.R").write_text(
                f"{load}\nd <- read.csv('d.csv'); length <- {length}; seed <- {seed}\n"
                f"set.seed(seed); start <- proc.time()\n{call}\n"
                "taken <- sum((proc.time() - start)[1:2])\n"
                f"writeLines(format(c(taken, {result}), digits=15), 'out.txt')\n"
            )
            one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
            subprocess.run(
                [rscript, "run.R"],
                cwd=folder,
                env=one_thread,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            numbers = np.loadtxt(Path(folder, "out.txt"))
        return numbers[0], numbers[1:]

    return run


def show(rows):
    print(pd.DataFrame(rows).T.to_string(float_format="{:.4g}".format, na_rep="-"), flush=True)
