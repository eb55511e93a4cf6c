"""Slow answers for the other likelihoods, from SciPy's distributions and in the data's units."""

import itertools

import numpy as np
from scipy import optimize, special, stats

LIKELIHOODS = ["logistic", "probit", "poisson", "negative_binomial", "student_t", "gamma"]
PARAMETERS = {"negative_binomial": ["alpha"], "student_t": ["sigma", "nu"], "gamma": ["alpha"]}


def distribution(likelihood, linear, given, trials=None, weights=None):
    """A SciPy distribution and its arguments. `given` holds the values of `PARAMETERS`."""
    if likelihood == "student_t":
        scale = given[0] / np.sqrt(1 if weights is None else weights)
        return stats.t, (given[1], linear, scale)
    if likelihood == "gamma":
        return stats.gamma, (given[0], 0, np.exp(linear) / given[0])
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
    density = kind.logpdf if likelihood == "gamma" else kind.logpmf
    return density(y, *arguments) * (1 if weights is None else weights)


def log_prior_of_logs(likelihood, given, nu, lam):
    if likelihood in ("negative_binomial", "gamma"):
        return stats.expon.logpdf(given[0] ** -0.5) + np.log(given[0] ** -0.5 / 2)
    if likelihood == "student_t":
        variance = stats.invgamma.logpdf(given[0] ** 2, nu / 2, scale=nu * lam / 2)
        tails = stats.gamma.logpdf(given[1], 2, scale=10)
        return variance + np.log(2 * given[0] ** 2) + tails + np.log(given[1])
    return 0.0


def coordinates_of(observed, given):
    """The inverse of `observed.parameters`."""
    return np.log(given) - special.wrightomega(np.log(given) - observed.kernel_rows.tail_start)


def one_model(regression, gamma, rng, draws=6000):
    """The log evidence, its error, and weighted draws, by importance sampling from a t."""
    rows, prior = regression.design.rows, regression.posterior.prior
    reduction, likelihood = regression.posterior.reduction, regression.likelihood
    sds = np.where(gamma[reduction.term_of_column], prior.slab, prior.spike)
    root = np.zeros((int((sds > 0).sum()), rows.X.shape[1]))
    root[:, reduction.columns] = prior.to_coefficients(np.diag(sds))[sds > 0]
    normal, own = len(root), len(PARAMETERS.get(likelihood, []))
    root = np.vstack([root, np.eye(rows.X.shape[1])[reduction.flat_columns]])
    X, offset = rows.X - rows.X.mean(axis=0), 0 if rows.offset is None else rows.offset

    def parameters(v):
        given, log_jacobian = np.exp(v[:, len(root) + 1 :].T), 0.0
        if likelihood == "negative_binomial":  # log alpha has too long a tail; this has not
            x = 20 * v[:, -1] + 14
            softplus = np.logaddexp(0, x)
            given = (softplus[None] / 20) ** -2.0
            log_jacobian = np.log(40 / softplus) + special.log_expit(x)
        return given, log_jacobian

    def log_joint(v):
        linear = v[:, : len(root)] @ root @ X.T + v[:, [len(root)]] + offset
        given, log_jacobian = parameters(v)
        with np.errstate(all="ignore"):
            fit = log_density(
                likelihood, rows.y, linear, given[..., None], rows.extra.get("trials"), rows.weights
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
    beta = v[:, : len(root)] @ root
    intercept = v[:, len(root)] - beta @ rows.X.mean(axis=0)
    found = dict(zip(PARAMETERS.get(likelihood, []), parameters(v)[0], strict=True))
    found |= {"beta": beta, "intercept": intercept}
    return special.logsumexp(log_weights) - np.log(draws), error, weights, found


def batch_error(draws):
    """The error of the mean of (chain, draw, ...) draws, from 20 batches a chain."""
    means = draws.reshape(20 * len(draws), -1, *draws.shape[2:]).mean(axis=1)
    return stats.sem(means)


def assert_means_agree(name, drawn, weighted, weights):
    """Of (chain, draw, ...) draws and of the oracle's, within the errors of both."""
    expected = np.tensordot(weights, weighted, 1)
    squares, count = (weighted - expected) ** 2, drawn.shape[0] * drawn.shape[1]
    # A run that happens to miss a rare model's large values also understates its own error.
    own = np.maximum(batch_error(drawn) ** 2, np.tensordot(weights, squares, 1) / count)
    error = np.sqrt(own + np.tensordot(weights**2, squares, 1))
    found = drawn.mean(axis=(0, 1))
    assert (abs(found - expected) <= 4.5 * error).all(), name


class Enumeration:
    """Every model that `log_prior` allows; by default that of the regression's own model prior."""

    def __init__(self, regression, draws=6000, log_prior=None):
        log_prior = log_prior or regression.posterior.space.log_weight
        every = np.array(list(itertools.product([False, True], repeat=len(regression.terms))))
        self.gamma, rng = every[log_prior(every) > -np.inf], np.random.default_rng(0)
        found = [one_model(regression, gamma, rng, draws) for gamma in self.gamma]
        log_evidence, error, weights, drawn = zip(*found, strict=True)
        self.log_evidence, self.error = np.array(log_evidence), np.array(error)
        self.probability = special.softmax(self.log_evidence + log_prior(self.gamma))
        self.weights = (self.probability[:, None] * weights).ravel()
        self.draws = {name: np.concatenate([own[name] for own in drawn]) for name in drawn[0]}
        self.pip, self.beta = self.probability @ self.gamma, self.weights @ self.draws["beta"]
        sway = (self.probability * self.error)[:, None] * (self.gamma - self.pip)
        self.pip_error = np.linalg.norm(sway, axis=0)

    def check(self, fit):
        error = np.hypot(fit.pip_mcse, self.pip_error)
        assert error.max() < 0.01
        assert (abs(fit.pip - self.pip) <= 4 * error + 1e-9).all(), (fit.pip, self.pip)

    def check_moments(self, posterior):
        """The means and covariances of the coefficients, the intercept and the other parameters."""
        names, likely = list(self.draws), self.weights > 0

        def side_by_side(values):
            # alpha has no mean, and the others are nearer to normal as logs.
            scales = {"alpha": lambda alpha: alpha**-0.5, "sigma": np.log, "nu": np.log}
            parts = [scales.get(name, np.asarray)(np.asarray(values[name])) for name in names]
            shape = np.shape(values["intercept"])
            return np.concatenate([part.reshape(*shape, -1) for part in parts], axis=-1)

        weights, drawn = self.weights[likely], side_by_side(posterior)
        weighted = side_by_side({name: own[likely] for name, own in self.draws.items()})
        assert_means_agree("means", drawn, weighted, weights)
        centred = (own - weights @ weighted for own in (drawn, weighted))
        products = (own[..., None] * own[..., None, :] for own in centred)
        assert_means_agree("covariances", *products, weights)
