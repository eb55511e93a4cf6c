"""Draws match full enumeration, and their reported errors are right."""

import numpy as np
import oracle
import pymc as pm
import pytest
from scipy import stats
from scipy.special import betaln, expit

import ssvs_pymc as ssvs

DATA = oracle.simulate(1)


@pytest.mark.parametrize("method", [oracle.sample, oracle.exact])
@pytest.mark.parametrize("name", oracle.PRIORS)
def test_every_prior_matches_enumeration(name, method):
    reg, slow = oracle.paired(name, DATA)
    fit, truth = method(reg, 2000), slow.posterior()
    oracle.assert_draws_match(fit.idata["posterior"], truth)
    assert (abs(fit.pip - truth.pip) < 4.5 * fit.pip_mcse + 1e-5).all()
    centre = (
        fit.idata["posterior"]["intercept"]
        + fit.idata["posterior"]["beta"].values @ DATA.mean()[:4].values
    )
    standardised = (
        (centre - DATA["y"].mean()) / fit.idata["posterior"]["sigma"] * np.sqrt(len(DATA))
    )
    assert stats.kstest(standardised.values.ravel(), "norm").pvalue > 1e-4


@pytest.mark.parametrize("name", ["wide spike", "noise by size", "general R"])
def test_the_papers_own_scheme_matches_enumeration(name):
    reg, slow = oracle.paired(name, DATA)
    fit = oracle.sample(reg, 2000, collapsed=False)
    oracle.assert_draws_match(fit.idata["posterior"], slow.posterior())


@pytest.mark.parametrize(
    ("name", "collapsed"), [("narrow spike", True), ("robust", True), ("wide spike", False)]
)
def test_pm_sample_matches_enumeration(name, collapsed):
    reg, slow = oracle.paired(name, DATA)
    step = None if collapsed else ssvs.BinaryGibbs(collapsed=False, model=reg.model)
    idata = pm.sample(
        1500, model=reg.model, step=step, chains=4, cores=1, random_seed=1, quiet=True
    )
    assert "inclusion_probability" in idata["sample_stats"], "BinaryGibbs was not assigned"
    oracle.assert_draws_match(idata["posterior"], slow.posterior())


@pytest.mark.parametrize("name", ["narrow spike", "wide spike", "point mass"])
def test_more_columns_than_rows(name):
    reg, slow = oracle.paired(name, oracle.simulate(4, 6, (1.5, 0, 0, 0, 0, 0, 0)))
    oracle.assert_draws_match(oracle.sample(reg, 2000).idata["posterior"], slow.posterior())


@pytest.mark.parametrize("heredity", ["strong", "weak", None])
@pytest.mark.parametrize("kind", ["spike", "general R", "Zellner"])
def test_factors_heredity_size_limits_and_flat_terms(kind, heredity):
    data = oracle.simulate(5, 36).assign(f=np.resize(list("abc"), 36))
    R = 0.3 + 0.7 * np.eye(7) if kind == "general R" else None
    prior = ssvs.GPrior(5) if kind == "Zellner" else ssvs.GeorgeMcCulloch(0.04, 10, R, nu=3, lam=1)
    model_prior = ssvs.BetaBinomial(2, 1, max_size=4)
    reg = ssvs.Regression(
        "y ~ x3 + x0 + f + x1 + x0:f + x0:x1",
        data,
        prior=prior,
        model_prior=model_prior,
        always="x3",
        heredity=heredity,
    )
    assert reg.terms == ("x3", "x0", "f", "x1", "x0:f", "x0:x1")

    def log_prior(gamma):
        needs = {"strong": all, "weak": any, None: lambda _: True}[heredity]
        valid = gamma[3] <= needs(gamma[[0, 1]]) and gamma[4] <= needs(gamma[[0, 2]])
        return betaln(2 + gamma.sum(), 6 - gamma.sum()) if valid and gamma.sum() <= 4 else -np.inf

    X = reg.design.rows.X
    slab = (
        {"g": 5}
        if kind == "Zellner"
        else {"covariance": oracle.spike_and_slab(0.04, 10, R), "nu": 3}
    )
    truth = oracle.Oracle(X[:, 1:], data["y"], flat=X[:, 0], **slab).posterior(
        log_prior, [0, 1, 1, 2, 3, 3, 4]
    )
    fit = oracle.sample(reg, 2000)
    oracle.assert_draws_match(fit.idata["posterior"], truth, slice(1, None), slice(1, None))
    assert (abs(fit.pip[1:] - truth.pip) < 4.5 * fit.pip_mcse[1:]).all()
    beta = fit.idata["posterior"]["beta"].values
    centred = X[:, 0] - X[:, 0].mean()
    given_others = (data["y"].values - beta[..., 1:] @ X[:, 1:].T) @ centred / (centred @ centred)
    noise = (
        (beta[..., 0] - given_others) * np.linalg.norm(centred) / fit.idata["posterior"]["sigma"]
    )
    assert stats.kstest(noise.values.ravel(), "norm").pvalue > 1e-4


def papers_sampler(slow, tau, c, threshold):
    """George and McCulloch's Gibbs sampler in NumPy, optionally with gamma thresholded at 0.5."""
    rng, A, z, chains = np.random.default_rng(0), slow.A, slow.z, 8
    gamma, variance, draws = np.ones((chains, 4), bool), np.ones(chains), []
    for _ in range(2100):
        prior = np.eye(4) / np.where(gamma, c * tau, tau)[:, None] ** 2
        covariance = np.linalg.inv(A.T @ A / variance[:, None, None] + prior)
        noise = np.matvec(np.linalg.cholesky(covariance), rng.normal(size=(chains, 4)))
        beta = covariance @ (z @ A) / variance[:, None] + noise
        variance = (6 + ((z - beta @ A.T) ** 2).sum(axis=1)) / rng.chisquare(4 + len(z), chains)
        chance = expit(beta**2 / (2 * tau**2) * (1 - c**-2) - np.log(c))
        gamma = chance > (0.5 if threshold else rng.random(gamma.shape))
        draws.append((gamma, beta, np.sqrt(variance)))
    stacked = (np.stack(own[100:], axis=1) for own in zip(*draws, strict=True))
    return dict(zip(("gamma", "beta", "sigma"), stacked, strict=True))


def test_the_harness_rejects_a_sampler_that_thresholds():
    slow = oracle.paired("wide spike", DATA)[1]
    truth, tau = slow.posterior(), 5 * np.linspace(0.03, 0.06, 4)
    oracle.assert_draws_match(papers_sampler(slow, tau, 4.0, threshold=False), truth)
    with pytest.raises(AssertionError, match="model probabilities"):
        oracle.assert_draws_match(papers_sampler(slow, tau, 4.0, threshold=True), truth)


def draw_from_the_prior(name, slow, rng):
    """Flat parts are held fixed. Under 1 / sigma**2, gamma and beta / sigma stay calibrated."""
    gamma = rng.random(3) < 0.5
    nu, lam = (own[gamma.sum()] if np.ndim(own) else own for own in (slow.nu, slow.lam))
    sigma = np.sqrt(nu * lam / rng.chisquare(nu)) if nu else 1.0
    if slow.covariance:
        covariance = slow.covariance(gamma)
    else:
        g, log_mass = ([slow.g], [0.0]) if slow.g else slow.log_g_density(gamma.sum())
        chance = np.exp(log_mass) / np.exp(log_mass).sum()
        covariance = rng.choice(g, p=chance) * np.linalg.pinv((slow.A * gamma).T @ (slow.A * gamma))
    return gamma, rng.multivariate_normal(np.zeros(3), covariance, method="eigh"), sigma


@pytest.mark.filterwarnings("ignore::ssvs_pymc.DataWarning")
@pytest.mark.parametrize("name", [name for name in oracle.PRIORS if name != "improper noise"])
def test_simulation_based_calibration(name):
    rng, data = np.random.default_rng(7), oracle.simulate(0, 12, (0, 0, 0))
    slow, ranks, surprises = oracle.paired(name, data)[1], [], []
    X = data.drop(columns="y").values
    for _ in range(150):
        gamma, beta, sigma = draw_from_the_prior(name, slow, rng)
        reg = oracle.paired(name, data.assign(y=X @ beta + sigma * rng.normal(size=12)))[0]
        if name == "point mass":  # its prior on the noise comes from the data, so fix it
            reg.posterior.rate[:] = slow.nu * slow.lam / 2
        chain = reg.sampler.chain(rng)
        list(chain.tune(0))
        draws = chain.advance(49)
        scaled = draws["beta"] / draws["sigma"][:, None]
        ties = rng.random(50) * 1e-6
        ranks.append(
            [
                (scaled[:, 0] + ties[1:] < beta[0] / sigma + ties[0]).sum(),
                (draws["sigma"] < sigma).sum(),
            ]
        )
        surprises.append(gamma.sum() - draws["inclusion_probability"].mean(axis=0).sum())
    for rank in np.transpose(ranks)[: 2 if slow.covariance else 1]:
        assert stats.kstest((rank + rng.random(len(rank))) / 50, "uniform").pvalue > 0.001
    assert stats.ttest_1samp(surprises, 0).pvalue > 0.001


@pytest.mark.parametrize("prior", [None, ssvs.GPrior()], ids=repr)
def test_reported_errors_match_the_spread_across_seeds(prior):
    data = oracle.simulate(3, 40, (0.7, 0.4, 0.3, 0.2, 0, 0, 0, 0, 0, 0), correlation=0.7)
    reg = ssvs.Regression("y ~ .", data, prior=prior)
    truth = oracle.exact(reg).pip
    fits = (oracle.sample(reg, 300, seed) for seed in range(100))
    z = np.array([(fit.pip - truth) / fit.pip_mcse for fit in fits])
    assert 0.92 < (abs(z) < 1.96).mean() < 0.98
    assert z.std(axis=0) == pytest.approx(1, abs=0.3)
    assert abs(z.mean(axis=0)).max() < 0.4
