"""Every model of a table of some fifteen columns, under the g-prior with g = n, in closed form."""

import numpy as np
import pandas as pd
from scipy.special import betaln, logsumexp, softmax


def budgets(rows):
    """Correlated columns, of which Po1 and Po2 are nearly equal and x0 has a strong effect."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 15)) + rng.normal(size=(rows, 3)) @ rng.normal(0, 0.5, (3, 15))
    X[:, 14] = X[:, 13] + rng.normal(size=rows) / np.sqrt(rows)
    weak = X[:, 1:5] @ [4, -3, 2, 1] / np.sqrt(rows)
    y = 1.2 * X[:, 0] + weak + 8 * X[:, 13] / np.sqrt(rows) + rng.normal(size=rows)
    return pd.DataFrame(X, columns=[*(f"x{j}" for j in range(13)), "Po1", "Po2"]).assign(y=y)


class Enumeration:
    """Under Bernoulli(0.5), or BetaBinomial(1, 1) if the probability is `shared`."""

    def __init__(self, data, shared=False):
        n, p = len(data), data.shape[1] - 1
        correlation = data.corr().to_numpy()
        models = (np.arange(2**p)[:, None] >> np.arange(p)) % 2 == 1
        size, r2 = models.sum(axis=1), np.zeros(2**p)
        for count in range(1, p + 1):
            own = np.nonzero(models[size == count])[1].reshape(-1, count)
            with_y = correlation[own, p][..., None]
            slopes = np.linalg.solve(correlation[own[:, :, None], own[:, None]], with_y)
            r2[size == count] = (slopes * with_y).sum(axis=(1, 2))
        self.log_bf = ((n - 1 - size) * np.log1p(n) - (n - 1) * np.log1p(n * (1 - r2))) / 2
        self.log_prior = betaln(1 + size, 1 + p - size) if shared else np.zeros(2**p)
        self.models = pd.DataFrame(models, columns=data.columns[:p])
        self.pip = softmax(self.log_bf + self.log_prior) @ models

    def family_log_bf(self, members):
        """Against the empty model."""
        log_prior = self.log_prior[members]
        return logsumexp(self.log_bf[members] + log_prior) - logsumexp(log_prior)
