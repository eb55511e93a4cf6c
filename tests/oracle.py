"""A slow posterior that shares no code with the package: n x n covariances and brute quadrature."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.special import logsumexp, softmax

import ssvs_pymc as ssvs


def simulate(seed, n=25, effects=(0.8, 0.4, 0, 0), correlation=0.5):
    rng = np.random.default_rng(seed)
    p = len(effects)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    data = pd.DataFrame(X + np.arange(p), columns=[f"x{j}" for j in range(p)])
    return data.assign(y=3 + X @ effects + rng.normal(size=n))


@dataclass
class Oracle:
    """`covariance(included)` is the prior covariance of the selectable coefficients.

    With `log_g_density` or `g` it is instead scaled by g * sigma**2, as Zellner's is.
    """

    X: np.ndarray
    y: np.ndarray
    covariance: object = None
    nu: object = 0
    lam: object = 1
    g: float = None
    log_g_density: object = None
    flat: np.ndarray = None
    weights: np.ndarray = None

    def __post_init__(self):
        n = len(self.y)
        root = np.ones(n) if self.weights is None else np.sqrt(self.weights)
        flat = root[:, None] * np.column_stack(
            [np.ones(n), *([] if self.flat is None else [self.flat])]
        )
        contrasts = linalg.null_space(flat.T).T * root
        self.A, self.z = contrasts @ np.asarray(self.X), contrasts @ np.asarray(self.y)
        self.constant = np.log(root).sum() - np.linalg.slogdet(flat.T @ flat)[1] / 2

    def _grid(self, included, size):
        """Nodes of (v, slab multiplier), their log masses, and the unit prior covariance."""
        log_v = np.log(self.z.var()) + np.arange(-14, 9, 0.08)
        nu, lam = (
            np.broadcast_to(a, 99)[size] if np.ndim(a) == 0 else a[size]
            for a in (self.nu, self.lam)
        )
        v = np.exp(log_v)
        prior = stats.invgamma.logpdf(v, nu / 2, scale=nu * lam / 2) + log_v if nu else 0 * v
        if self.covariance:
            return v, np.ones_like(v), prior + np.log(0.08), self.covariance(included)
        unit = np.linalg.pinv((self.A * included).T @ (self.A * included), 1e-12)
        if self.g:
            return v, self.g * v, prior + np.log(0.08), unit
        g, log_mass = self.log_g_density(np.linalg.matrix_rank(self.A * included))
        return (
            np.tile(v, len(g)),
            np.outer(g, v).ravel(),
            np.repeat(log_mass, len(v)) + np.log(0.08),
            unit,
        )

    def model(self, included, size=None):
        """The log evidence, and the posterior means of beta, beta beta' and sigma."""
        v, scale, log_mass, unit = self._grid(included, included.sum() if size is None else size)
        values, axes = np.linalg.eigh(self.A @ unit @ self.A.T)
        values = np.where(values > 1e-11 * values.max(), values, 0)
        spread, z = v[:, None] + scale[:, None] * values, axes.T @ self.z
        log_mass = log_mass + stats.norm.logpdf(z, scale=np.sqrt(spread)).sum(axis=1)
        weight, cross = softmax(log_mass), (unit @ self.A.T @ axes) * (values > 0)
        means = (scale[:, None] * z / spread) @ cross.T
        explained = (cross * ((weight * scale**2) @ (1 / spread))) @ cross.T
        second = (weight @ scale) * unit - explained + (means.T * weight) @ means
        return logsumexp(log_mass) + self.constant, weight @ means, second, weight @ np.sqrt(v)

    def posterior(self, log_prior=lambda gamma: 0.0, term_of_column=None):
        owner = np.arange(self.A.shape[1]) if term_of_column is None else np.asarray(term_of_column)
        models = np.array(list(itertools.product([False, True], repeat=owner.max() + 1)))
        models = models[[log_prior(gamma) > -np.inf for gamma in models]]
        fits = (self.model(gamma[owner], gamma.sum()) for gamma in models)
        log_evidence, mean, second, sigma = map(np.array, zip(*fits, strict=True))
        probability = softmax(log_evidence + [log_prior(gamma) for gamma in models])
        moments = (np.tensordot(probability, own, 1) for own in (mean, second, sigma))
        return Truth(models, log_evidence, probability, *moments)


@dataclass
class Truth:
    models: np.ndarray
    log_evidence: np.ndarray
    probability: np.ndarray
    mean: np.ndarray
    second: np.ndarray
    sigma: float

    @property
    def pip(self):
        return self.probability @ self.models


def spike_and_slab(tau, c, R=None):
    def covariance(included):
        sds = np.asarray(tau) * np.where(included, c, 1.0)
        return np.outer(sds, sds) * (np.eye(len(sds)) if R is None else R)

    return covariance


def g_nodes(log_density, lowest=lambda k: 0.0):
    """Trapezoid nodes in log(g - lowest g) for a density of g given the number of columns."""

    def nodes(k):
        above = np.exp(np.arange(-22, 32, 0.4))
        return lowest(k) + above, log_density(lowest(k) + above, k) + np.log(0.4 * above)

    return nodes


def priors(n, p):
    """Each prior of the package, with fixed values, beside the oracle's arguments for it."""
    R = 0.6 ** abs(np.subtract.outer(np.arange(p), np.arange(p)))
    tau, noise = np.linspace(0.03, 0.06, p), {"nu": 4, "lam": 1.5}
    by_size = {"nu": np.arange(p + 1) + 2.0, "lam": np.linspace(2, 0.5, p + 1)}

    def least_g(k):
        return (1 + n) / (k + 1) - 1

    def robust(g, k):
        return np.log(0.5 * np.sqrt(least_g(k) + 1)) - 1.5 * np.log1p(g)

    def normal(tau, c, R=None, **noise):
        prior = ssvs.GeorgeMcCulloch(tau, c, R, **noise)
        return prior, {"covariance": spike_and_slab(tau, c, R), **noise}

    def mixture(prior, *density):
        return prior, {"log_g_density": g_nodes(*density)}

    return {
        "narrow spike": normal(tau / 3, 50, **noise),
        "wide spike": normal(5 * tau, 4, **noise),
        "noise by size": normal(tau, 20, **by_size),
        "improper noise": normal(tau, 20, nu=0),
        "general R": normal(tau, 20, R, **noise),
        "point mass": (
            ssvs.PointMass(0.7),
            {"covariance": lambda own: np.diag(0.49 * own), "nu": 1},
        ),
        "g-prior": (ssvs.GPrior(20), {"g": 20}),
        "Zellner-Siow": mixture(
            ssvs.ZellnerSiow(), lambda g, k: stats.invgamma.logpdf(g, 0.5, scale=n / 2)
        ),
        "hyper-g": mixture(ssvs.HyperG(4), lambda g, k: -2 * np.log1p(g)),
        "hyper-g/n": mixture(ssvs.HyperGN(), lambda g, k: -np.log(2 * n) - 1.5 * np.log1p(g / n)),
        "robust": mixture(ssvs.Robust(), robust, least_g),
    }


PRIORS = list(priors(10, 2))


def paired(name, data, **options):
    """A regression of y on the other columns under a named prior, and its oracle."""
    X = data.drop(columns="y")
    prior, arguments = priors(*X.shape)[name]
    reg = ssvs.Regression("y ~ .", data, prior=prior, **{"model_prior": ssvs.Bernoulli()} | options)
    if name == "point mass":
        arguments["lam"] = reg.posterior.prior.lam[0]
    return reg, Oracle(X, data["y"], **arguments)


def worst_z(draws, expected):
    """How many standard errors the mean of (chain, draw, ...) draws is off, by batch means."""
    draws = np.asarray(draws, dtype=float)
    batches = draws[:, : draws.shape[1] // 20 * 20].reshape(20 * len(draws), -1, *draws.shape[2:])
    error = batches.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(len(batches))
    error = np.hypot(error, 1 / draws[..., 0].size if draws.ndim > 2 else 0)
    return np.max(abs(draws.mean(axis=(0, 1)) - expected) / error), np.max(error)


def assert_draws_match(posterior, truth, terms=slice(None), columns=slice(None)):
    """The one harness for every sampler: model probabilities, and beta's means and covariances."""
    gamma, beta = (
        np.asarray(posterior["gamma"])[..., terms],
        np.asarray(posterior["beta"])[..., columns],
    )
    visits = (gamma[:, :, None] == truth.models).all(axis=-1)
    assert visits.sum(axis=-1).all(), "a draw lies outside the allowed models"
    z, error = worst_z(visits, truth.probability)
    assert error < 0.01
    assert z < 4.5, "model probabilities"
    assert worst_z(beta, truth.mean)[0] < 4.5, "means"
    centred = beta - truth.mean
    covariance = truth.second - np.outer(truth.mean, truth.mean)
    assert worst_z(centred[..., None] * centred[..., None, :], covariance)[0] < 4.5, "covariances"
    assert worst_z(posterior["sigma"], truth.sigma)[0] < 4.5, "sigma"


def sample(reg, draws=1000, seed=1, **options):
    return reg.sample(draws, random_seed=seed, progressbar=False, **options)


def exact(reg, draws=100, seed=1, **options):
    return reg.exact(draws, random_seed=seed, progressbar=False, **options)


def log_collapsed(logp, point, names):
    """log p(gamma, sigma, y): the joint, less the normal conditional of the named variables.

    The log density is quadratic in them, so differences at any point give that conditional.
    """
    start = np.hstack([point[name] for name in names])

    def at(values):
        return logp(point | {names[0]: values[:-1], names[1]: values[-1]})

    steps, here = 0.01 * np.eye(len(start)), at(start)
    up, down = (np.array([at(start + sign * step) for step in steps]) for sign in (1, -1))
    both = np.array([[at(start + one + other) for other in steps] for one in steps])
    precision = -(both - up - up[:, None] + here) / 0.01**2
    gradient = (up - down) / 0.02
    return (
        here
        + (
            gradient @ np.linalg.solve(precision, gradient)
            - np.linalg.slogdet(precision / (2 * np.pi))[1]
        )
        / 2
    )
