"""Slow answers for the other likelihoods, from SciPy's distributions and in the data's units."""

import itertools

import numpy as np
from scipy import optimize, special, stats

LIKELIHOODS = ["logistic", "probit", "poisson", "negative_binomial", "student_t"]
PARAMETERS = {"negative_binomial": ["alpha"], "student_t": ["sigma", "nu"]}


def distribution(likelihood, linear, given, trials=None, weights=None):
    """A SciPy distribution and its arguments. `given` holds the values of `PARAMETERS`."""
    if likelihood == "student_t":
        scale = given[0] / np.sqrt(1 if weights is None else weights)
        return stats.t, (given[1], linear, scale)
    if likelihood == "poisson":
        return stats.poisson, (np.exp(linear),)
    if likelihood == "negative_binomial":
        alpha = np.minimum(given[0], 1e8)  # a Poisson by now, and SciPy fails further on
        return stats.nbinom, (alpha, alpha / (alpha + np.exp(linear)))
    chance = special.expit(linear) if likelihood == "logistic" else special.ndtr(linear)
    return stats.binom, (1 if trials is None else np.asarray(trials, dtype=int), chance)


def simulate(likelihood, linear, given, rng, **others):
    kind, arguments = distribution(likelihood, linear, given, **others)
    return kind.rvs(*arguments, random_state=rng).astype(float)


def log_density(likelihood, y, linear, given, trials=None, weights=None):
    kind, arguments = distribution(likelihood, linear, given, trials, weights)
    if likelihood == "student_t":
        return kind.logpdf(y, *arguments)
    return kind.logpmf(y, *arguments) * (1 if weights is None else weights)


def log_prior_of_logs(likelihood, given, nu, lam):
    if likelihood == "negative_binomial":
        return stats.expon.logpdf(given[0] ** -0.5) + np.log(given[0] ** -0.5 / 2)
    if likelihood == "student_t":
        variance = stats.invgamma.logpdf(given[0] ** 2, nu / 2, scale=nu * lam / 2)
        tails = stats.gamma.logpdf(given[1], 2, scale=10)
        return variance + np.log(2 * given[0] ** 2) + tails + np.log(given[1])
    return 0.0


def coordinates_of(observed, given):
    """The inverse of `observed.parameters`."""
    return np.log(given) - special.wrightomega(np.log(given) - observed.data.knee)


def one_model(regression, gamma, rng, draws=6000):
    """The log evidence, its error and the mean of beta, by importance sampling from a t."""
    rows, prior = regression.design.rows, regression.posterior.prior
    reduction, likelihood = regression.posterior.reduction, regression.likelihood
    sds = np.where(gamma[reduction.term_of_column], prior.slab, prior.spike)
    root = np.zeros((int((sds > 0).sum()), rows.X.shape[1]))
    root[:, reduction.columns] = prior.to_coefficients(np.diag(sds))[sds > 0]
    normal, own = len(root), len(PARAMETERS.get(likelihood, []))
    root = np.vstack([root, np.eye(rows.X.shape[1])[reduction.flat_columns]])
    X, offset = rows.X - rows.X.mean(axis=0), 0 if rows.offset is None else rows.offset

    def log_joint(v):
        linear = v[:, : len(root)] @ root @ X.T + v[:, [len(root)]] + offset
        given, log_jacobian = np.exp(v[:, len(root) + 1 :].T), 0.0
        if likelihood == "negative_binomial":  # log alpha has too long a tail; this has not
            x = 20 * v[:, -1] + 14
            softplus = np.logaddexp(0, x)
            given = (softplus[None] / 20) ** -2.0
            log_jacobian = np.log(40 / softplus) + special.log_expit(x)
        with np.errstate(all="ignore"):
            fit = log_density(
                likelihood, rows.y, linear, given[..., None], rows.trials, rows.weights
            )
            total = fit.sum(axis=1) + log_prior_of_logs(
                likelihood, given, prior.nu[0], prior.lam[0]
            )
        total += log_jacobian - (v[:, :normal] ** 2 + np.log(2 * np.pi)).sum(axis=1) / 2
        return np.nan_to_num(total, nan=-1e300, neginf=-1e300)

    def descent(v):
        values = -log_joint(v + 1e-6 * np.eye(len(v) + 1, len(v), -1))
        return values[0], (values[1:] - values[0]) / 1e-6

    found = optimize.minimize(descent, np.zeros(len(root) + 1 + own), jac=True, tol=1e-2)
    centre, shape = found.x, (found.hess_inv + found.hess_inv.T) / 2
    for count in (1000, 1000, draws):
        proposal = stats.multivariate_t(centre, shape, df=6)
        v = proposal.rvs(count, random_state=rng).reshape(count, -1)
        log_weights = log_joint(v) - proposal.logpdf(v)
        weights = special.softmax(log_weights)
        centre = weights @ v
        shape = 0.8 * (v - centre).T * weights @ (v - centre) + 0.2 * shape
    error = weights.std() * np.sqrt(draws)
    return special.logsumexp(log_weights) - np.log(draws), error, centre[: len(root)] @ root


class Enumeration:
    def __init__(self, regression, draws=6000):
        space, rng = regression.posterior.space, np.random.default_rng(0)
        every = np.array(list(itertools.product([False, True], repeat=len(space.terms))))
        self.gamma = every[space.log_weight(every) > -np.inf]
        found = [one_model(regression, gamma, rng, draws) for gamma in self.gamma]
        self.log_evidence, self.error, means = map(np.array, zip(*found, strict=True))
        self.probability = special.softmax(self.log_evidence + space.log_weight(self.gamma))
        self.pip, self.beta = self.probability @ self.gamma, self.probability @ means
        sway = (self.probability * self.error)[:, None] * (self.gamma - self.pip)
        self.pip_error = np.linalg.norm(sway, axis=0)

    def check(self, fit):
        error = np.hypot(fit.pip_mcse, self.pip_error)
        assert error.max() < 0.01
        assert (abs(fit.pip - self.pip) <= 4 * error + 1e-9).all(), (fit.pip, self.pip)
