import _thread
import multiprocessing
import os
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from interruption import interruptible

import ssvs_pymc as ssvs
from ssvs_pymc.common.messages import SamplingWarning

pytestmark = pytest.mark.filterwarnings("ignore::ssvs_pymc.common.messages.SamplingWarning")

QUIET = {"random_seed": 1, "progressbar": False}
FORMULA = "y ~ scale(a) + b + g + b:g + bs(c, df=4)"
WORKER_BYTES = 700e6


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": WORKER_BYTES}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    table["g"] = np.repeat(list("uvw"), 200)
    return table.assign(y=table.a + 0.1 * table.b + 0.2 * (table.g == "w") + rng.normal(size=600))


@pytest.fixture(scope="module")
def eager(table):
    return ssvs.Regression(FORMULA, table)


@pytest.fixture(scope="module")
def lazy(table):
    return ssvs.Regression(FORMULA, dd.from_pandas(table, npartitions=4))


def assert_same_draws(found, expected):
    for group in ("posterior", "sample_stats"):
        assert found.idata[group].equals(expected.idata[group])


class InTurn(Executor):
    """Runs each task as it comes, and raises Ctrl-C once `most` are done."""

    def __init__(self, most=np.inf):
        self.most, self.tasks = most, []

    def submit(self, function, *arguments):
        self.tasks.append(task := Future())
        if len(self.tasks) <= self.most:
            task.set_result(function(*arguments))
        return task


def test_a_fit_without_rows_answers_as_one_with_them(lazy, eager, table, tmp_path):
    found, expected = lazy.exact(**QUIET), eager.exact(**QUIET)
    np.testing.assert_allclose(found.pip, expected.pip, atol=1e-8)
    assert "600 rows" in repr(lazy)
    families = {"b": ssvs.has("b"), "no b": ~ssvs.has("b")}
    pd.testing.assert_frame_equal(*(fit.compare_families(families) for fit in (found, expected)))

    fit = lazy.sample(**QUIET)
    assert (abs(fit.pip - expected.pip) < 5 * fit.pip_mcse + 1e-3).all()
    np.testing.assert_allclose(
        fit.predict(table)["mean"], expected.predict(table)["mean"], atol=0.03
    )
    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(table), fit.predict(table))
    assert_same_draws(loaded.regression.sample(**QUIET), fit)
    assert repr(loaded.regression) == repr(lazy)


def test_what_needs_rows_is_refused(lazy, table):
    with pytest.raises(ValueError, match="needs the fitted rows"):
        _ = lazy.model
    with pytest.raises(ValueError, match="needs the fitted rows"):
        lazy.sample(50, **QUIET).loo()
    with pytest.raises(ValueError, match="Gaussian likelihood only"):
        ssvs.Regression("I(y > 0) ~ a", dd.from_pandas(table, 2), likelihood="logistic")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({}, {}),
        ({}, {"collapsed": False}),
        ({"prior": ssvs.GPrior(), "always": "g"}, {}),
        ({}, {"target_mcse": 2e-4}),
        ({"likelihood": "logistic"}, {}),
    ],
)
def test_executors_give_the_same_draws(table, model, options):
    data = table.assign(y=table.y > 0) if "likelihood" in model else table
    regression = ssvs.Regression(FORMULA, data, **model)
    options = options | QUIET | {"draws": 100, "chains": 3}
    expected, in_turn = regression.sample(**options), InTurn()
    with ThreadPoolExecutor(2) as pool:
        assert_same_draws(regression.sample(**options, executor=pool), expected)
    assert_same_draws(regression.sample(**options, executor=in_turn), expected)
    assert (len(in_turn.tasks) > 3) == ("target_mcse" in options)


def test_processes_give_the_same_draws(eager, capsys):
    expected = eager.sample(**QUIET)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_draws(eager.sample(random_seed=1, executor=pool), expected)
    assert "Sampling 100%" in capsys.readouterr().err


def test_ctrl_c_keeps_the_finished_chains_and_cancels_the_rest(eager, monkeypatch):
    def interrupt(progress, count):
        progress.n += count
        if progress.n == 200:
            _thread.interrupt_main()

    expected, executor = eager.sample(100, chains=2, **QUIET), InTurn(most=2)
    monkeypatch.setattr("ssvs_pymc.common.workers.Progress.update", interrupt)
    with interruptible(), pytest.warns(SamplingWarning, match="100 draws of each finished chain"):
        assert_same_draws(eager.sample(100, executor=executor, **QUIET), expected)
    assert [task.cancelled() for task in executor.tasks] == [False, False, True, True]


def test_an_executor_must_be_one(eager):
    with pytest.raises(TypeError, match="executor must be"):
        eager.sample(executor="processes")


def test_parquet_several_times_a_workers_memory(client, tmp_path):
    rng, copies = np.random.default_rng(1), 64
    part = pd.DataFrame(rng.integers(4, size=(90_000, 50)).astype(float)).add_prefix("x")
    y = part.x0.to_numpy() + rng.normal(size=(4, len(part))) + 0.0015 * part.x1.to_numpy()
    files = [part.assign(y=own).to_parquet() for own in y]
    for number in range(copies):
        (tmp_path / f"{number}.parquet").write_bytes(files[number % 4])
    assert copies * part.memory_usage().sum() > 3 * WORKER_BYTES

    workers = set(client.nthreads())
    found = ssvs.Regression("y ~ .", dd.read_parquet(tmp_path))
    assert set(client.nthreads()) == workers  # none ran out of memory
    X = np.tile(part.to_numpy(np.float32), (copies, 1))
    expected = ssvs.Regression.from_arrays(X, np.resize(y, len(X)))
    for terms in (["x0"], ["x0", "x1"], ["x0", "x7", "x49"]):
        assert found.log_evidence(terms) == pytest.approx(expected.log_evidence(terms), abs=1e-4)


def test_a_worker_killed_in_mid_run_loses_nothing(client, table, tmp_path):
    class DiesOnce(WorkerPlugin):
        """Ends its own worker as the first task of each kind finishes, before it can report."""

        def transition(self, key, start, finish, **_):
            kind = "over_slices" if "over_slices" in str(key) else "whole_chain"
            if finish == "memory" and kind in str(key):
                try:
                    (tmp_path / kind).touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    frame = dd.from_pandas(table, npartitions=6)
    expected = ssvs.Regression(FORMULA, frame).sample(**QUIET)
    client.register_plugin(DiesOnce(), name="dies")
    found = ssvs.Regression(FORMULA, frame).sample(executor=client, **QUIET)
    client.unregister_worker_plugin("dies")
    assert {path.name for path in tmp_path.iterdir()} == {"over_slices", "whole_chain"}
    assert_same_draws(found, expected)
