"""A source whose every evidence is in a table, so that any answer can be summed by brute force."""

import numpy as np
from scipy.special import logsumexp, softmax

from ssvs_pymc.data.terms import Terms
from ssvs_pymc.evidence import ModelPosterior


class Tabulated:
    """x0 is worth 2,000 nats, x1 and x2 stand in for each other, and the rest interact weakly."""

    def __init__(self, count, cost=50_000, parents=None):
        rng = np.random.default_rng(count)
        names = tuple(f"x{j}" for j in range(count))
        self.terms = Terms(names, names, np.arange(count), parents or ((),) * count)
        self.cost, self.evaluated = cost, 0
        self.code = 2 ** np.arange(count)
        self.models = (np.arange(2**count)[:, None] & self.code) > 0
        g = self.models.astype(float)
        pairs = np.triu(rng.normal(0, 0.5, (count, count)), 1)
        self.table = g @ rng.normal(-1, 1, count) + ((g @ pairs) * g).sum(axis=1) - 5000
        self.table += 2000 * g[:, 0] + 15 * np.maximum(g[:, 1], g[:, 2])

    def log_evidence_and_error(self, gamma):
        self.evaluated += len(gamma)
        return self.table[gamma @ self.code], np.zeros(len(gamma))

    def to_within(self, error):
        return self

    def evidence_cost(self, size):
        return self.cost

    def sample_models(self, space, draws, rng):
        """Exact draws, each repeated with probability one half, as a sticky chain would."""
        fresh = rng.choice(len(self.table), (4, draws), p=self.posterior(space))
        last = np.maximum.accumulate(np.arange(draws) * (rng.random((4, draws)) < 0.5), axis=1)
        return self.models[np.take_along_axis(fresh, last, axis=1)]

    def posterior(self, space):
        return softmax(self.table + space.log_weight(self.models))

    def family_evidence(self, space, members):
        weight = space.log_weight(self.models[members])
        return logsumexp(self.table[members] + weight) - logsumexp(weight)

    def fit(self, space, seed=0, draws=1000, **keywords):
        gamma = self.sample_models(space, draws, np.random.default_rng(seed)).astype(np.int8)
        return ModelPosterior(space, gamma, **{"source": self, "seed": seed, **keywords})


class Enumerated:
    def __init__(self, source, space):
        self.source, self.probability = source, source.posterior(space)
        self.pip = self.probability @ source.models
        self.log_marginal = self.log_marginal_within(space)

    def best(self, count):
        return self.source.models[np.argsort(-self.probability)[:count]]

    def log_marginal_within(self, space):
        return logsumexp(self.source.table + space.log_prior(self.source.models))
