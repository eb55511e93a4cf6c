"""Random effects on undecided subjects, against the papers' equations written out."""

import numpy as np
from scipy import special, stats

from ssvs_pymc.evidence.group import random_effects


def test_counts_risk_and_protected_exceedance():
    rng = np.random.default_rng(0)
    lme = rng.normal([1.0, 0, 0, -1], 2, (14, 4))
    alpha = np.ones(4)
    for _ in range(2000):
        log_frequency = special.digamma(alpha) - special.digamma(alpha.sum())
        belief = special.softmax(lme + log_frequency, axis=1)
        alpha = 1 + belief.sum(axis=0)
    log_joint = (belief * (lme + log_frequency)).sum() + special.gammaln(4)
    free_energy = log_joint + special.entr(belief).sum() + stats.dirichlet.entropy(alpha)
    risk = special.expit(np.log(np.exp(lme).mean(axis=1)).sum() - free_energy)
    largest = np.bincount(rng.dirichlet(alpha, 100_000).argmax(axis=1), minlength=4) / 100_000

    table = random_effects(lme)
    assert 0.1 < risk < 0.9
    np.testing.assert_allclose(table["alpha"], alpha, atol=1e-5)
    np.testing.assert_allclose(table["omnibus_risk"], risk, atol=1e-5)
    error = 0.5 / np.sqrt(100_000)
    protected = (1 - risk) * largest + risk / 4
    np.testing.assert_allclose(table["protected_exceedance"], protected, atol=4 * error)
