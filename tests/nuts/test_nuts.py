"""The NUTS variants against enumeration, importance sampling and the declared model."""

import itertools

import arviz as az
import numpy as np
import pandas as pd
import pytensor
import pytest
import shared_data
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import ssvs_pymc as ssvs
from ssvs_pymc.common import monte_carlo
from ssvs_pymc.nuts import comparison
from ssvs_pymc.nuts.coordinates import _bend
from ssvs_pymc.nuts.model import ContinuousModel
from ssvs_pymc.nuts.priors import VARIANTS
from ssvs_pymc.results.diagnostics import Convergence

pytestmark = pytest.mark.filterwarnings("ignore::ssvs_pymc.SamplingWarning")
QUIET = {"cores": 1, "chains": 2, "tune": 400, "random_seed": 1, "progressbar": False}
WIDE_SPIKE = ssvs.GeorgeMcCulloch.semiautomatic(1, 10)


def simulated(rows=60):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 3)) * [1, 100, 0.01] + 5, columns=list("abc"))
    data["f"] = rng.choice(list("uvw"), rows)
    data["w"], data["o"] = rng.uniform(0.5, 2, rows), rng.normal(0, 0.3, rows)
    data["y"] = data["a"] + 0.003 * data["b"] + 0.6 * (data["f"] == "u") + rng.normal(size=rows)
    data["count"] = rng.poisson(np.exp(0.5 * (data["a"] - 4)))
    return data.assign(high=data["y"] > data["y"].median())


def parameters(fit):
    posterior = fit.idata["posterior"]
    return np.dstack([posterior[name] for name in ("beta", "intercept", "sigma")])


def assert_agrees_with_enumeration(reg, draws):
    fit, exact = (
        reg.sample_nuts("marginal", draws, **QUIET),
        reg.exact(5000, random_seed=0, progressbar=False),
    )
    assert fit.pip_mcse.max() < 0.025
    assert (abs(fit.pip - exact.pip) <= 4 * fit.pip_mcse + 1e-9).all()
    gamma = fit.idata["posterior"]["gamma"].to_numpy()
    assert (abs(gamma.mean(axis=(0, 1)) - exact.pip) <= 4 * monte_carlo.mcse(gamma) + 0.002).all()
    centre = parameters(exact).mean(axis=(0, 1))
    for power in (1, 2):
        own, true = ((parameters(one) - centre) ** power for one in (fit, exact))
        error = np.hypot(monte_carlo.mcse(own), monte_carlo.mcse(true))
        assert (abs(own.mean(axis=(0, 1)) - true.mean(axis=(0, 1))) <= 4 * error).all()
    return fit, exact


@pytest.mark.parametrize("read", [lambda: shared_data.read("hald"), shared_data.logged_uscrime])
def test_marginal_is_exact_on_published_data(read):
    reg = ssvs.Regression("y ~ .", read(), prior=WIDE_SPIKE, model_prior=ssvs.Bernoulli(0.5))
    assert_agrees_with_enumeration(reg, 2500)


def test_marginal_is_exact_with_factors_weights_and_a_shared_probability(tmp_path):
    data = simulated()
    given = {"always": "c", "weights": "w", "offset": "o", "model_prior": ssvs.BetaBinomial(1, 2)}
    reg = ssvs.Regression("y ~ a + b + c + f", data, prior=ssvs.GeorgeMcCulloch(c=15), **given)
    fit, exact = assert_agrees_with_enumeration(reg, 4000)
    for name, own in exact.idata["posterior"].data_vars.items():
        assert fit.idata["posterior"][name].dims == own.dims
        assert fit.idata["posterior"][name].dtype == own.dtype
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(ssvs.load(tmp_path / "fit.nc").pip, fit.pip)


def test_marginal_is_exact_under_a_limit_on_the_rate():
    priors = {"prior": WIDE_SPIKE, "model_prior": ssvs.BetaBinomial(max_rate=0.5)}
    assert_agrees_with_enumeration(ssvs.Regression("y ~ a + b + c", simulated(), **priors), 2500)


def importance_sample(reg, data, variant, count=200_000):
    """Means of beta, sigma and gamma > 0.5, with errors: scales from the prior, beta integrated."""
    rng, scales = np.random.default_rng(1), reg.posterior.prior
    X, y = (own - own.mean(axis=0) for own in (data[list("abc")].to_numpy(), data["y"].to_numpy()))
    proposal = stats.lognorm(0.15, scale=np.sqrt(scales.lam[0]))
    sigma = proposal.rvs((count, 1), random_state=rng)
    gamma = expit((np.log(1 / 3) + rng.logistic(size=(count, 3))) / 0.25)
    cauchy = abs(rng.standard_cauchy((count, 4)))
    sds = 1 / 3 * sigma / np.linalg.norm(X, axis=0) * cauchy[:, :1] * cauchy[:, 1:]
    if variant == "regularized_horseshoe":
        squared = scales.slab**2 * stats.invgamma(2, scale=2).rvs((count, 1), random_state=rng)
        sds = np.sqrt(squared * sds**2 / (squared + sds**2))
    if variant == "relaxed":
        sds = scales.spike ** (1 - gamma) * scales.slab**gamma
    ratio, sigma = sds / sigma, sigma[:, 0]
    precision = ratio[:, :, None] * (X.T @ X) * ratio[:, None] + np.eye(3)
    beta = ratio * np.linalg.solve(precision, (ratio * (y @ X))[..., None])[..., 0]
    weights = softmax(
        stats.invgamma(0.5, scale=scales.lam[0] / 2).logpdf(sigma**2)
        - (len(y) - 2) * np.log(sigma)
        - (np.linalg.slogdet(precision)[1] + (y @ y - beta @ (y @ X)) / sigma**2) / 2
        - proposal.logpdf(sigma)
    )
    values = np.column_stack([beta, sigma, gamma > 0.5])
    means = weights @ values
    return means, np.sqrt(weights**2 @ (values - means) ** 2)


@pytest.mark.parametrize("variant", ["horseshoe", "regularized_horseshoe", "relaxed"])
def test_shrinkage_priors_match_importance_sampling(variant):
    data = simulated()
    reg = ssvs.Regression("y ~ a + b + c", data, model_prior=ssvs.Bernoulli(0.25))
    fit = reg.sample_nuts(variant, 800, **QUIET)
    posterior, relaxed = fit.idata["posterior"], variant == "relaxed"
    own = np.dstack([posterior["beta"], posterior["sigma"]])
    own = np.dstack([own, posterior["gamma"] > 0.5]) if relaxed else own
    means, errors = (part[: own.shape[-1]] for part in importance_sample(reg, data, variant))
    allowed = 4 * np.hypot(monte_carlo.mcse(own), errors) + 0.002 * (np.arange(len(means)) > 3)
    assert (abs(own.mean(axis=(0, 1)) - means) <= allowed).all()

    assert set(posterior.data_vars) - {"gamma"} == {"beta", "intercept", "sigma"}
    assert hasattr(fit, "pip") == ("pip" in fit.summary()) == ("gamma" in posterior) == relaxed
    assert variant in repr(fit)
    fitted = data[list("abc")] @ fit.summary()["mean"] + float(posterior["intercept"].mean())
    np.testing.assert_allclose(fit.predict(data)["mean"], fitted)
    assert 1 < fit.log_predictive_density(data).sum() - fit.loo().elpd < 6
    with pytest.raises(ValueError, match="no models to choose"):
        fit.predict(data, model="median")


@pytest.mark.parametrize(
    ("response", "likelihood", "model_prior"),
    [
        ("high", "logistic", ssvs.Bernoulli({"a": 1, "b": 0, "f": 0.3})),
        ("count", "negative_binomial", ssvs.Bernoulli(0.2)),
        ("y", "student_t", ssvs.Bernoulli(0.7)),
    ],
)
def test_marginal_density_is_the_declared_one_summed_over_gamma(response, likelihood, model_prior):
    given = {"always": "c", "weights": "w", "offset": "o", "model_prior": model_prior}
    given |= {"likelihood": likelihood, "prior": ssvs.GeorgeMcCulloch(c=50)}
    reg = ssvs.Regression(f"{response} ~ a + b + c + f", simulated(), **given)
    continuous, rng = ContinuousModel(reg, VARIANTS["marginal"]), np.random.default_rng(0)
    model, declared = continuous.model, reg.model.compile_logp(mode="FAST_COMPILE")
    outputs = [model.logp(), *model.replace_rvs_by_values([model[n] for n in continuous.recorded])]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    models = np.array(list(itertools.product([0, 1], repeat=4)), dtype=np.int8)
    constants = []
    for _ in range(4):
        point = {own.name: rng.normal(size=own.type.shape) for own in model.value_vars}
        logp, *values = evaluate(point)
        recorded = dict(zip(continuous.recorded, values, strict=True))
        draws = continuous.draws(as_posterior(recorded), rng)
        same = {name: own for name, own in point.items() if name.endswith("_log__")}
        same |= {name: draws[name][0, 0] for name in ("beta", "intercept")}
        joint = np.array([declared(same | {"gamma": gamma}) for gamma in models])
        np.testing.assert_allclose(
            draws["inclusion_probability"][0, 0], softmax(joint) @ models, atol=1e-9
        )
        moved = evaluate(point | {"z": point["z"] + 1e-6})[1 + continuous.recorded.index("working")]
        constants.append(logp - logsumexp(joint) - np.log(moved - recorded["working"]).sum())
    assert np.ptp(constants) < 1e-4


def as_posterior(recorded):
    return {name: xr.DataArray(np.asarray(own)[None, None]) for name, own in recorded.items()}


@given(st.floats(-1e6, 1e6), st.floats(-12, 0))
def test_bend_is_inverted_by_the_reciprocal_slope(value, log_slope):
    slope = 10.0**log_slope
    assert _bend(_bend(value, 1 / slope, np), slope, np) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("variant", ["marginal", "relaxed"])
@pytest.mark.parametrize(
    ("formula", "given", "cause"),
    [
        ("y ~ a + b", {"prior": ssvs.GPrior()}, "GPrior"),
        ("y ~ a + b", {"prior": ssvs.GeorgeMcCulloch(R="design")}, "R ties"),
        ("y ~ a + b", {"prior": ssvs.GeorgeMcCulloch(nu=[1, 2, 3])}, "nu or lam"),
        ("y ~ a + b", {"model_prior": ssvs.Bernoulli(max_size=1)}, "max_size"),
        ("y ~ a * b", {}, "heredity ties 'a:b'"),
    ],
)
def test_ties_between_indicators_are_refused_by_name(variant, formula, given, cause):
    with pytest.raises(ValueError, match=cause):
        ssvs.Regression(formula, simulated(), **given).sample_nuts(variant)


def short_run(variant="marginal", **options):
    reg = ssvs.Regression("y ~ a + b", simulated(), prior=WIDE_SPIKE)
    return reg.sample_nuts(variant, 100, **QUIET | {"tune": 100} | options)


@pytest.fixture(scope="module")
def plain_run():
    return short_run()


@pytest.mark.parametrize(
    "settings",
    [
        lambda: az.rc_context({"data.index_origin": 1}),
        lambda: az.rc_context({"data.sample_dims": ["sample"]}),
        lambda: pytensor.config.change_flags(floatX="float32"),
    ],
    ids=["index_origin", "sample_dims", "float32"],
)
def test_other_libraries_settings_change_no_result(settings, plain_run):
    with settings():
        fit = short_run()
    assert fit.pip.between(0, 1).all()
    pd.testing.assert_frame_equal(fit.summary(), plain_run.summary())


def test_target_accept_may_be_given_among_the_options_of_nuts(plain_run):
    options = {"target_accept": 0.99}
    nested, direct = short_run(nuts=options), short_run(target_accept=0.99)
    xr.testing.assert_equal(nested.idata["posterior"], direct.idata["posterior"])
    assert not nested.idata["posterior"].equals(plain_run.idata["posterior"])


def test_the_options_of_nuts_can_be_used_again():
    options = {"early_max_treedepth": 6}
    short_run(nuts=options, nuts_sampler="pymc")
    assert options == {"early_max_treedepth": 6}


@pytest.mark.filterwarnings("ignore:.*Pareto k")
@pytest.mark.parametrize("variant", ["horseshoe", "relaxed"])
def test_a_loaded_shrinkage_fit_is_the_same_fit(variant, tmp_path):
    fit, new = short_run(variant), simulated()[:3]
    fit.save(tmp_path / "fit.nc")
    loaded = ssvs.load(tmp_path / "fit.nc")
    assert type(loaded) is type(fit)
    assert repr(loaded) == repr(fit)
    xr.testing.assert_equal(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(new), fit.predict(new))
    assert loaded.loo().elpd == pytest.approx(fit.loo().elpd)
    with az.from_netcdf(tmp_path / "fit.nc") as tree:
        assert tree.attrs["ssvs_pymc_format"] == 2


def test_misspelt_names_are_refused():
    reg = ssvs.Regression("y ~ a + b", simulated())
    with pytest.raises(ValueError, match="Did you mean 'regularized_horseshoe'"):
        reg.sample_nuts("regularised_horseshoe")
    with pytest.raises(ValueError, match="Did you mean 'stock'"):
        ssvs.compare_samplers(reg, ["stok"])


def test_comparison_ranks_only_what_converged_and_says_why():
    reg = ssvs.Regression("y ~ a + b + c", simulated(), prior=ssvs.PointMass())
    settings = {"draws": 150, "tune": 30, "chains": 2, "random_seed": 0, "progressbar": False}
    table = ssvs.compare_samplers(reg, ["stock", "marginal"], **settings)
    assert table["status"].to_dict() == {
        "binary_gibbs": "converged",
        "stock": "not converged",
        "marginal": "not run",
    }
    assert table["rank"].dropna().to_dict() == {"binary_gibbs": 1}
    assert "ESS" in table.loc["stock", "note"]
    assert "point mass" in table.loc["marginal", "note"]
    assert table.loc["binary_gibbs", "pip_gap"] == 0 < table.loc["stock", "pip_gap"]
    speed = ssvs.plot_samplers(table).viz["plot"].to_numpy()[0]
    drawn = {line.get_marker(): list(line.get_xdata()) for line in speed.lines}
    assert drawn["o"] + drawn["x"] == table["ess_per_second"].dropna().tolist()


def test_a_run_that_mixes_well_on_another_posterior_is_marked():
    reg = ssvs.Regression("y ~ a + b + c", simulated())
    right, wrong = (
        comparison.Run(own.sample(random_seed=0, progressbar=False), 1.0, 0.0)
        for own in (reg, reg.with_priors(model_prior=ssvs.Bernoulli(0.95)))
    )
    assert comparison._row(right, right)["status"] == "converged"
    assert comparison._row(wrong, right)["note"] == "disagrees with binary_gibbs"
    statistics = right.fit.idata["sample_stats"]
    statistics["diverging"] = statistics["log_posterior"].notnull()
    assert Convergence.of(right.fit).problems == ["4,000 divergences"]
