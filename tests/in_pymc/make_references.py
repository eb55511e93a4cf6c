"""Write references.json, with samplers that share no code with ssvs_pymc or PyMC.

PYTHONPATH=tests python -m own_models.make_references FOLDER_OF_CSV_FILES
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from in_pymc import problems
from scipy import optimize, stats
from scipy.special import betaln, expit, logsumexp, softmax

RUNS = 8


def log_model_prior(size, count):
    return betaln(1 + size, 1 + count - size)


def importance_sampler(problem, log_rest, start, rng, draws=2000):
    """Weigh draws from a Student-t around the mode of every model.

    `log_rest(effect, rest)` is the log likelihood plus the log prior of the other parameters.
    """
    X, owner = (
        (problem.X * problem.slab).to_numpy(),
        {c: g for g in problem.groups for c in problem.groups[g]},
    )
    term = pd.factorize(np.array([owner.get(column, column) for column in problem.X]))[0]
    models = np.array(list(itertools.product([False, True], repeat=term.max() + 1)))
    weights, moments = (
        np.zeros((RUNS, len(models))),
        np.zeros((RUNS, len(models), len(term) + len(start))),
    )
    for index, gamma in enumerate(models):
        own = gamma[term]

        def density(theta, own=own):
            white, rest = theta[:, : own.sum()], theta[:, own.sum() :]
            with np.errstate(all="ignore"):
                total = stats.norm.logpdf(white).sum(axis=1) + log_rest(white @ X[:, own].T, rest)
            return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)

        found = optimize.minimize(
            lambda theta, f=density: -f(theta[None])[0], [0] * own.sum() + start
        )
        steps = 1e-3 * np.eye(len(found.x))
        corners = [
            a * b * density((found.x + a * steps[:, None] + b * steps).reshape(-1, len(steps)))
            for a in (1, -1)
            for b in (1, -1)
        ]
        curvature = -sum(corners).reshape(steps.shape) / 4e-6
        proposal = stats.multivariate_t(found.x, np.linalg.inv(curvature), df=10, seed=rng)
        for run in range(RUNS):
            theta = proposal.rvs(draws)
            ratios = density(theta) - proposal.logpdf(theta)
            weights[run, index] = logsumexp(ratios) + log_model_prior(gamma.sum(), len(gamma))
            moments[run, index, np.append(own, [True] * len(start))] = softmax(ratios) @ theta
    weights = softmax(weights, axis=1)
    means = np.einsum("rm,rmc->rc", weights, moments)
    return weights @ models, means[:, : len(term)] * problem.slab.to_numpy(), means[:, len(term)]


def censored_survival(problem, rng):
    def log_rest(effect, rest):
        intercept, log_shape = rest[:, :1], rest[:, 1:]
        log_hazard = np.exp(log_shape) * (np.log(problem.y) - intercept - effect)
        likelihood = problem.extra * (log_shape + log_hazard) - np.exp(log_hazard)
        return likelihood.sum(axis=1) + stats.norm.logpdf(rest, 0, [10, 1]).sum(axis=1)

    return importance_sampler(problem, log_rest, [4.0, 0.0], rng, draws=10_000)


def ordered_outcome(problem, rng):
    def log_rest(effect, cuts):
        edges = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        shares = expit(edges[:, problem.y + 1] - effect) - expit(edges[:, problem.y] - effect)
        prior = stats.norm.logpdf(cuts, [-1, 0, 1], 10).sum(axis=1)
        return np.log(np.maximum(shares, 1e-300)).sum(axis=1) + prior

    return importance_sampler(problem, log_rest, [-1.5, 0.0, 1.5], rng)


def random_intercepts(problem, rng, sweeps=5000):
    """Gibbs on gamma and Metropolis on the two sds, with all else integrated out.

    The panel is balanced, so the rows split into independent parts within and between persons.
    """
    person, count = problem.extra, problem.X.shape[1]
    years, persons = np.bincount(person)[0], person.max() + 1
    assert (np.bincount(person) == years).all()
    units = np.append(problem.slab, 10)
    table = np.column_stack([problem.X.assign(one=1) * units, problem.y])
    means = pd.DataFrame(table).groupby(person).transform("mean").to_numpy()
    within, between = (table - means).T @ (table - means), means.T @ means

    def root(gamma, log_sds):
        noise, spread = np.exp(2 * log_sds)
        own = np.append(np.flatnonzero(gamma), [count, count + 1])
        gram = (within / noise + between / (noise + years * spread))[np.ix_(own, own)]
        return np.linalg.cholesky(gram + np.eye(len(own)))

    def density(gamma, log_sds):
        noise, spread = np.exp(2 * log_sds)
        pivots = root(gamma, log_sds).diagonal()
        log_det = persons * ((years - 1) * np.log(noise) + np.log(noise + years * spread))
        prior = log_sds.sum() - (noise + spread) / 2 + log_model_prior(gamma.sum(), count)
        return prior - np.log(pivots[:-1]).sum() - (log_det + pivots[-1] ** 2) / 2

    pips, coefficients = np.zeros((RUNS, count)), np.zeros((RUNS, count + 2))
    for run in range(RUNS):
        gamma, log_sds = rng.random(count) < 0.5, np.log([0.35, 0.3])
        here = density(gamma, log_sds)
        for sweep in range(-200, sweeps):
            for term in range(count):
                there = density(flipped := gamma ^ (np.arange(count) == term), log_sds)
                flipping = expit(there - here)
                pips[run, term] += (sweep >= 0) * abs(gamma[term] - flipping) / sweeps
                if rng.random() < flipping:
                    gamma, here = flipped, there
            for _ in range(10):  # a few terms at once, and the sds
                toggles, step = rng.random(count) < 2 / count, rng.normal(0, [0.02, 0.05])
                for toggled, moved in (toggles, 0), (False, step):
                    proposal = gamma ^ toggled, log_sds + moved
                    if (there := density(*proposal)) - here > -rng.exponential():
                        (gamma, log_sds), here = proposal, there
            factor = root(gamma, log_sds)
            mean = np.linalg.solve(factor[:-1, :-1].T, factor[-1, :-1])
            coefficients[run, np.append(np.flatnonzero(gamma), count)] += (
                (sweep >= 0) * mean / sweeps
            )
    return pips, coefficients[:, :count] * units[:-1], coefficients[:, count] * units[-1]


def summary(runs):
    """The mean and its standard error. `level` is the intercept, or the first cutpoint."""
    return {
        name + suffix: np.vectorize(lambda value: float(f"{value:.5g}"))(values).tolist()
        for name, own in zip(("pip", "beta", "level"), runs, strict=True)
        for suffix, values in (("", own.mean(axis=0)), ("_mcse", stats.sem(own)))
    }


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    wagepan, veteran = (pd.read_csv(folder / f"{name}.csv") for name in ("wagepan", "veteran"))
    found = {
        "censored_survival": censored_survival(problems.censored_survival(veteran), rng),
        "ordered_outcome": ordered_outcome(problems.ordered_outcome(), rng),
        "random_intercepts": random_intercepts(problems.random_intercepts(wagepan), rng),
    }
    lines = [f"{json.dumps(name)}: {json.dumps(summary(runs))}" for name, runs in found.items()]
    Path(__file__).with_name("references.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
