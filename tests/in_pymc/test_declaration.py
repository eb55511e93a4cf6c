"""What `spike_slab` declares, and what it refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pymc as pm
import pymc.dims as pmd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from in_pymc.models import sample
from pymc.sampling.mcmc import assign_step_methods
from scipy import sparse, stats

import ssvs_pymc as ssvs
from ssvs_pymc.in_pymc.steps.companions import companions
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock

UNCOMPILED = {"mode": "FAST_COMPILE"}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 3)), RNG.normal(size=40)
GROUP = np.arange(40) % 4
UNEXPLAINED = Y - np.c_[np.ones(40), X] @ np.linalg.lstsq(np.c_[np.ones(40), X], Y)[0]
DEFAULT = ssvs.Regression.from_arrays(X, Y, prior=ssvs.PointMass()).prior_scales["slab"].to_numpy()


def slab(model):
    return SlabBlock.of(model["beta_gamma"]).settle(model)[0].slab


@settings(max_examples=8)
@given(st.lists(st.integers(-6, 6), min_size=4, max_size=4), st.floats(-1000, 1000))
def test_the_default_slab_follows_the_units_of_columns_and_response(powers, shift):
    columns, y = (X + shift) * 10.0 ** np.array(powers[:3]), Y * 10.0 ** powers[3]
    with pm.Model() as model:
        pm.StudentT("y", 4, mu=pm.Flat("intercept") + ssvs.spike_slab("beta", columns), observed=y)
    np.testing.assert_allclose(
        slab(model), DEFAULT * 10.0 ** (powers[3] - np.array(powers[:3])), 1e-6
    )


def slab_for(y, **options):
    reg = ssvs.Regression.from_arrays(X, y, prior=ssvs.PointMass(), **options)
    return reg.prior_scales["slab"].to_numpy()


@pytest.mark.parametrize(
    ("observe", "y"),
    [
        (
            lambda e: pm.LogNormal("y", e, observed=1000 * np.exp(Y)),
            stats.zscore(np.exp(Y), ddof=1),
        ),
        (lambda e: pm.Normal("y", 0, pm.math.exp(e), observed=1000 * Y), stats.zscore(Y, ddof=1)),
        (lambda e: pm.Potential("y", -(e**2).sum()), stats.zscore(UNEXPLAINED, ddof=1)),
        (lambda e: pm.Censored("y", pm.Normal.dist(e), None, 1e4, observed=1000 * Y), 1000 * Y),
        (
            lambda e: pm.Normal("y", pm.Normal("u", e)[GROUP], observed=1000 * Y),
            1000 * Y.std(ddof=1) * stats.zscore(UNEXPLAINED, ddof=1),
        ),
        (lambda e: pm.Normal("y", pm.Deterministic("mu", e - 1), observed=1000 * Y), 1000 * Y),
    ],
)
def test_the_default_slab_is_on_the_scale_of_the_effect(observe, y):
    with pm.Model() as model:
        observe(ssvs.spike_slab("beta", X))
    np.testing.assert_allclose(slab(model), slab_for(y), rtol=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "y", "observe"),
    [
        ("logistic", Y > 0, lambda e, y: pm.Bernoulli("y", logit_p=e, observed=y)),
        ("logistic", GROUP, lambda e, y: pm.Binomial("y", 3, pm.math.invlogit(e), observed=y)),
        ("probit", Y > 0, lambda e, y: pm.Bernoulli("y", pm.math.invprobit(e), observed=y)),
        ("poisson", GROUP, lambda e, y: pm.Poisson("y", pm.math.exp(e), observed=y)),
        (
            "negative_binomial",
            GROUP**3,
            lambda e, y: pm.NegativeBinomial("y", mu=pm.math.exp(e), alpha=2, observed=y),
        ),
        ("gamma", np.exp(Y), lambda e, y: pm.Gamma("y", 2, 2 / pm.math.exp(e), observed=y)),
    ],
)
def test_a_likelihood_that_regression_has_gets_its_priors(likelihood, y, observe):
    with pm.Model() as model:
        observe(pm.Flat("intercept") + ssvs.spike_slab("beta", X), y)
    options = {"trials": np.full(40, 3)} if y is GROUP and likelihood == "logistic" else {}
    np.testing.assert_allclose(slab(model), slab_for(y, likelihood=likelihood, **options))
    space = ssvs.Regression.from_arrays(X, y, likelihood=likelihood, **options).space
    np.testing.assert_allclose(SlabBlock.of(model["beta_gamma"]).space.log_size, space.log_size)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_spike_is_learned_only_where_no_other_term_could_pass_for_it(grouped):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(200, 100))
    y = columns @ rng.normal(0, 0.1, 100) + rng.normal(size=200)
    with pm.Model() as model:
        own = pm.Normal("own", shape=4)[np.arange(200) % 4] if grouped else pm.Flat("intercept")
        effect = ssvs.spike_slab("beta", columns, prior=ssvs.GeorgeMcCulloch())
        pm.Normal("y", own + effect, pm.HalfNormal("sigma"), observed=y)
    spike = SlabBlock.of(model["beta_gamma"]).settle(model)[0].spike
    learned = ssvs.Regression.from_arrays(columns, y).prior_scales["tau"]
    assert (spike < learned / 5).all() if grouped else np.allclose(spike, learned)


def test_the_default_slab_follows_a_new_response():
    with pm.Model() as model:
        pm.Normal("y", ssvs.spike_slab("beta", X), observed=pm.Data("seen", Y), shape=40)
        np.testing.assert_allclose(slab(model), DEFAULT)
        pm.set_data({"seen": 1000 * Y})
    np.testing.assert_allclose(slab(model), 1000 * DEFAULT)


def test_the_default_slab_reads_a_model_with_named_dims():
    with pm.Model(coords={"row": range(40)}) as model:
        effect = pmd.as_xtensor(ssvs.spike_slab("beta", X), dims=("row",))
        pmd.Normal("y", pmd.Normal("a") + effect, observed=pmd.as_xtensor(1000 * Y, dims=("row",)))
    np.testing.assert_allclose(slab(model), 1000 * DEFAULT)


def test_a_slab_too_narrow_for_the_data_is_named():
    with pm.Model() as model:
        pm.Potential("y", -(((1000 * Y - ssvs.spike_slab("beta", X)) / 1000) ** 2).sum() / 2)
    with pytest.warns(ssvs.SamplingWarning, match="'beta'.*slab_scale"):
        sample(model, 1, tune=130, chains=1, compile_kwargs=UNCOMPILED)


@pytest.mark.parametrize(
    "convert", [np.asarray, pd.DataFrame, sparse.csr_array, lambda X: pm.Data("X", X)]
)
def test_the_effect_is_the_plain_product(convert):
    with pm.Model() as model:
        effect = ssvs.spike_slab("beta", convert(X + 5))
    drawn, beta = pm.draw([effect, model["beta"]], 5, random_seed=1, **UNCOMPILED)
    assert beta.any()
    np.testing.assert_allclose(drawn, beta @ (X + 5).T)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_any_data_frame_declares_what_pandas_does(convert):
    columns = {"dose": X[:, 0], "age": X[:, 1], "site": np.array(list("dcba"))[GROUP].tolist()}
    effects, coords = [], []
    for frame in (pd.DataFrame(columns), convert(columns)):
        with pm.Model() as model:
            effect = ssvs.spike_slab("beta", frame)
        effects.append(effect.eval({model["beta"]: np.arange(5.0)}, **UNCOMPILED))
        coords.append(model.coords)
    assert coords[0] == coords[1]
    np.testing.assert_allclose(effects[1], X[:, 1] + np.array([4, 3, 2, 0])[GROUP])


def test_density_and_prior_draws_agree_with_the_definition():
    frame = pd.DataFrame({"dose": X[:, 0], "site": np.array(list("abcd"))[GROUP]})
    with pm.Model() as model:
        effect = ssvs.spike_slab("beta", frame, model_prior=ssvs.Bernoulli(0.3), slab_scale=2)
        pm.Bernoulli("y", logit_p=effect, observed=Y > 0)
        prior = pm.sample_prior_predictive(2000, random_seed=1, compile_kwargs=UNCOMPILED)["prior"]
    assert prior["beta_term"].values.tolist() == ["dose", "site"]
    assert prior["beta_gamma"].mean() == pytest.approx(0.3, abs=0.03)
    # A factor's slab is whitened, and slab_scale multiplies it.
    dummies = pd.get_dummies(frame["site"], drop_first=True).to_numpy(dtype=float)
    reg = ssvs.Regression(
        "y ~ .", frame.assign(y=Y > 0), likelihood="logistic", prior=ssvs.PointMass()
    )
    unit = np.linalg.inv(np.cov(dummies.T))
    covariance = 2**2 * unit * reg.prior_scales["slab"].iloc[1] ** 2 / unit[0, 0]
    drawn = prior["beta"].to_numpy()[0, :, 1:]
    drawn = drawn[drawn.any(axis=1)]
    distances = np.sum(drawn @ np.linalg.inv(covariance) * drawn, axis=1)
    assert stats.kstest(distances, stats.chi2(3).cdf).pvalue > 0.001

    point = {
        "beta_gamma": np.array([0, 1], dtype=np.int8),
        "beta_slab": np.array([0.3, 1, -2, 0.5]),
    }
    expected = stats.multivariate_normal.logpdf(point["beta_slab"][1:], cov=covariance)
    expected += stats.norm.logpdf(0.3, 0, np.pi / np.sqrt(3) / frame["dose"].std(ddof=0)) + np.log(
        0.3 * 0.7
    )
    assert model.compile_logp(model.free_RVs, **UNCOMPILED)(point) == pytest.approx(expected)


def test_steps_are_assigned_also_in_copies_of_the_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("intercept") + ssvs.spike_slab("beta", X), observed=Y)

    def names(model):
        return {
            step: [own.name for own in values]
            for step, values in assign_step_methods(model)[1].items()
        }

    expected = {pm.NUTS: ["intercept"], ssvs.BinaryGibbs: ["beta_gamma", "beta_slab"]}
    assert names(model) == names(model.copy()) == expected
    assert set(names(pm.do(model, {"beta_gamma": np.array([1, 0, 1], dtype=np.int8)}))) == {pm.NUTS}


def test_levels_move_with_the_coefficients_and_scales_do_not():
    with pm.Model() as model:
        offsets = pm.HalfNormal("sd") * pm.Normal("offsets", shape=4)
        effect = ssvs.spike_slab("beta", X, slab_scale=pm.math.exp(pm.Normal("log_scale")))
        mean = pm.Uniform("intercept", -9, 9) + offsets[GROUP] + effect
        pm.Gamma(
            "y",
            pm.HalfNormal("shape"),
            pm.math.exp(mean) * 2 * pm.Exponential("rate"),
            observed=abs(Y),
        )
    assert {own.name for own in companions(model["beta"], model)} == {
        "offsets",
        "intercept",
        "rate",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"X": np.column_stack([np.ones(40), X])}, "'x0' of X is constant.*intercept"),
        (lambda: {"X": np.where(X > 2, np.nan, X)}, "Fill them in, or leave those rows out"),
        (lambda: {"X": np.zeros((2, 3001))}, "up to 3,000 columns"),
        (lambda: {"X": "x"}, "X must be an array"),
        (lambda: {"X": X * pm.Normal("error")}, "random variable 'error'"),
        (lambda: {"prior": ssvs.GPrior()}, "g-priors need"),
        (lambda: {"prior": ssvs.GeorgeMcCulloch(R="design")}, "a prior with R"),
        (lambda: {"prior": ssvs.PointMass([1, 2])}, "2 values, but there are 3"),
        (lambda: {"model_prior": 0.5}, "model_prior must be a prior"),
        (lambda: {"inclusion": 0.5}, r"ssvs.Bernoulli\(p\)"),
        (lambda: {"inclusion": pm.Beta("p", 1, 1, shape=2)}, "hold 3 values"),
        (lambda: {"inclusion": pm.Beta("p", 1, 1), "model_prior": ssvs.Bernoulli()}, "not both"),
        (lambda: {"slab_scale": -1}, "slab_scale must be finite and above 0"),
        (lambda: {"slab_scale": pm.HalfNormal("s", shape=3)}, "must be a scalar"),
    ],
)
@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
def test_bad_arguments_are_refused_and_leave_the_model_clean(arguments, message):
    with pm.Model() as model, pytest.raises((ValueError, TypeError), match=message):
        ssvs.spike_slab("beta", **{"X": X} | arguments())
    assert not any(name.startswith("beta") for name in [*model.named_vars, *model.coords])


def test_models_that_cannot_be_sampled_right_are_refused():
    with pm.Model() as model:
        pm.Normal("y", ssvs.spike_slab("beta", X))
    with pytest.raises(ValueError, match="observed only in a copy"):
        ssvs.BinaryGibbs(model=pm.observe(model, {"y": 1000 * Y}))
    with pytest.raises(ValueError, match="collapsed=False is for"):
        ssvs.BinaryGibbs(model=model, collapsed=False)
    with model:
        pm.Potential("impossible", pm.math.log(model["beta"].sum()))
        with pytest.raises(ValueError, match="no finite log density"):
            ssvs.BinaryGibbs(compile_kwargs=UNCOMPILED).step(model.initial_point())
        pm.Potential("raw", -(model["beta_slab"] ** 2))
        with pytest.raises(ValueError, match="uses 'beta_slab'"):
            ssvs.BinaryGibbs()


@pytest.mark.filterwarnings("error")
def test_no_column_is_taken_for_a_response_that_the_block_does_not_have():
    X = np.random.default_rng(0).normal(size=(3, 80)).T
    with pm.Model() as model:
        ssvs.spike_slab("beta", X)
    assert len(model.coords[model.named_vars_to_dims["beta"][0]]) == 3
