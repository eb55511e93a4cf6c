"""Defaults, refusals, and what is done with a fit."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from glm_oracle import PARAMETERS, distribution, simulate
from scipy import optimize, sparse, special

import ssvs_pymc as ssvs

QUIET = {"random_seed": 1, "progressbar": False}
GM = ssvs.GeorgeMcCulloch


@pytest.fixture
def binary():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    return data.assign(y=simulate("logistic", data["a"], [], rng))


def test_units_and_coding_change_no_evidence(table):
    data, options = table
    other = data.assign(a=1e4 * data["a"] + 1e6, g=data["g"].replace("u", "zz"))
    first, second = (ssvs.Regression("y ~ a + g + z", own, **options) for own in (data, other))
    for terms in ([], ["a"], ["g", "z"]):
        assert first.log_evidence(terms) == pytest.approx(second.log_evidence(terms), abs=0.05)


def fit_by_column(data, options, draws):
    """A fit whose weights, offset and trials are columns, and the table that has them."""
    columns = {name: name for name in options if name != "likelihood"}
    data = data.assign(**{name: options[name] for name in columns})
    return ssvs.Regression("y ~ a + g + z", data, **options | columns).sample(draws, **QUIET), data


@pytest.mark.parametrize("ci_prob", [0.5, 0.95])
def test_intervals_cut_the_predictive_distribution_where_they_say(table, likelihood, ci_prob):
    fit, data = fit_by_column(*table, 2000)
    draws = fit.idata["posterior"].to_dataset().stack(sample=["chain", "draw"])
    X = np.column_stack([data["a"], data["g"] == "v", data["g"] == "w", data["z"]])
    linear = X @ draws["beta"].to_numpy() + draws["intercept"].to_numpy() + data[["offset"]].values
    given = [draws[name].to_numpy() for name in PARAMETERS.get(likelihood, [])]
    by_row = {name: data[[name]].to_numpy() for name in ("trials", "weights") if name in data}
    kind, arguments = distribution(likelihood, linear, given, **by_row)
    means = linear if likelihood == "student_t" else kind.mean(*arguments)

    predicted = fit.predict(data, ci_prob=ci_prob)
    of_mean = fit.predict(data, interval="mean", ci_prob=ci_prob)
    np.testing.assert_allclose(predicted["mean"], means.mean(axis=1), atol=1e-9)
    for end, share in ("lower", (1 - ci_prob) / 2), ("upper", (1 + ci_prob) / 2):
        # Given the draws, only one draw of noise apiece is random. A count's CDF steps past share.
        error = np.sqrt(share * (1 - share) / linear.shape[1])
        cut = predicted[[end]].to_numpy()
        assert (kind.cdf(cut - 1e-6, *arguments).mean(axis=1) < share + 4 * error).all()
        assert (kind.cdf(cut, *arguments).mean(axis=1) > share - 4 * error).all()
        below = (means < of_mean[[end]].to_numpy()).mean(axis=1)
        np.testing.assert_allclose(below, share, atol=error)


def test_a_fit_predicts_and_survives_saving(table, tmp_path):
    fit, data = fit_by_column(*table, 200)
    predicted = fit.predict(data)
    assert -10 < fit.loo().elpd - fit.log_predictive_density(data).sum() < 0
    assert np.isfinite(predicted).all(axis=None)
    assert data["y"].between(predicted["lower"], predicted["upper"]).mean() > 0.85
    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(data), predicted)
    evidence = fit.regression.log_evidence(["a"])
    assert loaded.regression.log_evidence(["a"]) == pytest.approx(evidence, abs=0.05)


def test_a_seed_fixes_the_draws(binary):
    regression = ssvs.Regression("y ~ .", binary, likelihood="probit")
    first = regression.sample(100, cores=1, **QUIET)
    for other in (pickle.loads(pickle.dumps(regression)), regression.with_priors()):
        assert (
            other.sample(100, cores=2, **QUIET).idata["posterior"].equals(first.idata["posterior"])
        )


def test_labels_sparse_columns_and_merged_rows_give_the_same_evidence():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((300, 2)) < 0.3)
    y = simulate("logistic", X[:, 0], [], rng)
    cells = pd.DataFrame(X, columns=["x0", "x1"]).assign(y=y).groupby(["x0", "x1"])["y"]
    merged = cells.agg(y="sum", n="size").reset_index()
    options = {"likelihood": "logistic", "prior": ssvs.PointMass(1)}
    regressions = [
        ssvs.Regression.from_arrays(X, np.where(y, "yes", "no"), **options),
        ssvs.Regression.from_arrays(sparse.csr_array(X), y == 1, **options),
        ssvs.Regression("y ~ .", merged, trials="n", **options),
    ]
    log_bfs = [own.log_evidence(["x0"]) - own.log_evidence([]) for own in regressions]
    assert np.ptp(log_bfs) < 0.03


def test_the_default_prior_is_the_same_for_merged_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(0, 30, 3000), "b": rng.random(3000) < 0.1})
    data["y"] = simulate("logistic", data["a"] / 30, [], rng)
    merged = data.groupby(["a", "b"])["y"].agg(y="sum", n="size").reset_index()
    long = ssvs.Regression("y ~ .", data, likelihood="logistic").prior_scales
    short = ssvs.Regression("y ~ .", merged, likelihood="logistic", trials="n").prior_scales
    pd.testing.assert_frame_equal(long, short, rtol=0.02)


def test_semiautomatic_takes_the_maximum_likelihood_errors(binary):
    X = np.column_stack([binary[list("abc")], np.ones(len(binary))])
    best = optimize.root(lambda b: X.T @ (binary["y"] - special.expit(X @ b)), np.zeros(4)).x
    chance = special.expit(X @ best)
    errors = np.sqrt(np.linalg.inv(X.T * chance * (1 - chance) @ X).diagonal())[:3]
    regression = ssvs.Regression("y ~ .", binary, likelihood="logistic", prior=GM.semiautomatic())
    assert regression.prior_scales["tau"].to_numpy() == pytest.approx(errors / 10, rel=0.01)
    assert regression.with_priors(GM.practical(0.3)).sample(200, **QUIET).select() == ["a"]
    assert "noise prior" not in repr(regression)


def test_a_strong_effect_of_collinear_columns_is_not_shrunk():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 2000)
    data = {"year": year, "y": simulate("poisson", 2 - ((year - 2005) / 10) ** 2, [], rng)}
    fit = ssvs.Regression("y ~ year + I(year**2)", data, likelihood="poisson").sample(300, **QUIET)
    assert fit.pip.min() > 0.99
    assert fit.summary()["mean"].iloc[1] == pytest.approx(-0.01, rel=0.06)


@pytest.mark.parametrize(
    ("likelihood", "column", "always"),
    [
        ("logistic", lambda d: d["y"] + d["a"] / 100, ["s", "b"]),
        ("probit", lambda d: d["y"] * (d["b"] > 1), ["s"]),
        ("logistic", lambda d: (d["y"] - 0.5) / 100 + d["b"], ["s", "b"]),
        ("poisson", lambda d: (d["y"] == 0) & (d["b"] > 1), ["s"]),
    ],
)
def test_a_separating_always_term_is_refused(binary, likelihood, column, always):
    data = binary.assign(s=column(binary) + 1e-4 * binary["c"] * (len(always) > 1))
    with pytest.raises(ValueError, match=r"'s'.* in always .* improper"):
        ssvs.Regression("y ~ .", data, likelihood=likelihood, always=always)


def test_one_overlapping_row_makes_an_always_term_proper():
    X = np.column_stack([np.arange(3000.0), np.random.default_rng(0).normal(size=3000)])
    y = X[:, 0] > 1500
    y[1490] = True
    fit = ssvs.Regression.from_arrays(X, y, likelihood="logistic", always="x0").sample(200, **QUIET)
    assert 0 < fit.summary()["lower"].iloc[0] < fit.summary()["upper"].iloc[0] < 2


@pytest.mark.parametrize("mean", [0.02, 1, 1e4])
def test_poisson_counts_draw_no_warning(mean):
    rng = np.random.default_rng(0)
    for count in (30, 100, 1000):
        X = rng.normal(size=(count, 5))
        y = rng.poisson(mean * np.exp(X[:, 0])) + (np.arange(count) == 0)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*overdispersed")
            assert ssvs.Regression.from_arrays(X, y, likelihood="poisson").terms


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda reg: reg.exact(), r"exact\(\) needs likelihood='gaussian'"),
        (lambda reg: reg.sample(collapsed=False), "collapsed=False needs"),
        (lambda reg: reg.with_priors(ssvs.GPrior()), r"GPrior\(\) needs"),
        (lambda reg: reg.with_priors(GM(R="design")), "A general R needs"),
        (lambda reg: reg.with_priors(GM(nu=3)), "this likelihood has none"),
    ],
)
def test_what_needs_a_gaussian_is_refused_by_name(binary, use, message):
    with pytest.raises(ValueError, match=message):
        use(ssvs.Regression("y ~ .", binary, likelihood="logistic"))
