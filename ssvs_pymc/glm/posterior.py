"""The posterior under a likelihood that is not Gaussian: its chains and its evidences."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.chain import Draws, dispersed_starts
from ssvs_pymc.glm.chain import GlmChain, Setting
from ssvs_pymc.glm.laplace import LOG_TWO_PI, Model, draw_cost, draw_counts
from ssvs_pymc.glm.pilot import expansion_at, pilot
from ssvs_pymc.glm.reduction import LinkReduction
from ssvs_pymc.kernels.glm import Path
from ssvs_pymc.posterior import Posterior
from ssvs_pymc.priors.normal import CoefficientPrior, GeorgeMcCulloch
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerPrior
from ssvs_pymc.surrogate import Expansion, Surrogate

FAINT_SPIKE = 0.02  # a variance, over the noise's, at which a spike's posterior is nearly its prior


def _gaussian_only(what: str, remedy: str) -> ValueError:
    return ValueError(f"{what} needs likelihood='gaussian'. {remedy}")


def suited(prior: CoefficientPrior, reduction: LinkReduction) -> CoefficientPrior:
    """The prior, if these likelihoods can take it."""
    noisy = "sigma" in reduction.observed.likelihood.parameters
    if isinstance(prior, ZellnerPrior):
        raise _gaussian_only(repr(prior), "Use PointMass() or GeorgeMcCulloch().")
    if isinstance(prior, GeorgeMcCulloch):
        if not (prior.R is None or (isinstance(prior.R, str) and prior.R == "identity")):
            raise _gaussian_only("A general R", "Leave R out.")
        if type(prior) is not GeorgeMcCulloch:
            prior = replace(prior, nu=None)  # a recipe's own choice, not the user's
        if not noisy and not (prior.nu is None and prior.lam is None):
            raise ValueError("nu and lam set the prior of sigma, and this likelihood has none.")
        if np.ndim(prior.nu) or np.ndim(prior.lam) or prior.nu == 0:  # type: ignore[arg-type]
            raise _gaussian_only("nu=0, or a nu or lam by size,", "Give positive numbers.")
    return prior


class GlmPosterior(Posterior):
    """Coefficients are in the order: selectable (working), intercept, always, log parameters."""

    reduction: LinkReduction

    def __init__(self, reduction: LinkReduction, space: ModelSpace, prior: Scales) -> None:
        self.reduction, self.space, self.prior = reduction, space, prior
        self.observed = observed = reduction.observed.with_noise_prior(*prior.noise[:, 0])
        units = np.eye(observed.size)
        self.design = np.hstack(
            [
                prior.to_working(observed.coordinates[:, reduction.columns]),
                units[:, :1],
                observed.coordinates[:, reduction.flat_columns],
                units[:, observed.rank :],
            ]
        )
        self._latest: Setting | None = None
        self._evidences: dict[bytes, tuple[float, float]] = {}

    def surrogate(self, expansion: Expansion) -> Surrogate:
        return Surrogate(expansion, self.design, self.prior.spike, self.prior.slab)

    @cached_property
    def first_surrogate(self) -> Surrogate:
        return self.surrogate(expansion_at(self.observed, self.reduction.rough))

    @cached_property
    def _null(self) -> Floats:
        """The flat coefficients of `reduction.null`."""
        null, always = self.reduction.null, len(self.reduction.flat_columns)
        return np.concatenate([null[:1], np.zeros(always), null[self.observed.rank :]])

    def setting_at(self, space: ModelSpace, surrogate: Surrogate) -> Setting:
        tilt = np.zeros(len(space.terms))
        first_column = self.reduction.first_column
        return Setting(self.observed, surrogate, space, first_column, tilt, self._null)

    @cached_property
    def setting(self) -> Setting:
        return pilot(self, self.space)

    def chain_on(self, setting: Setting, rng: np.random.Generator, start: Bools | None) -> GlmChain:
        if start is None:
            space, reduction = setting.space, self.reduction
            favoured = np.zeros(len(space.terms), dtype=bool)
            most = min(20, reduction.df / 2) if reduction.is_wide else 100
            start = next(dispersed_starts(space, favoured, most, rng), space.smallest(rng))
        return GlmChain(setting, start, self._finish, rng)

    def chain(
        self,
        rng: np.random.Generator,
        *,
        collapsed: bool = True,
        space: ModelSpace | None = None,
        start: Bools | None = None,
    ) -> GlmChain:
        if not collapsed:
            raise _gaussian_only("collapsed=False", "Leave it out.")
        if space is None or space is self.space:
            return self.chain_on(self.setting, rng, start)
        setting = self._latest
        if setting is None or setting.space is not space:
            setting = self._latest = pilot(self, space)
        return self.chain_on(setting, rng, start)

    def _finish(self, setting: Setting, path: Path, rng: np.random.Generator) -> Draws:
        reduction, columns = self.reduction, len(self.reduction.columns)
        values = setting.surrogate.coefficients(path.slab, path.spikes, rng)
        parameters = columns + 1 + len(reduction.flat_columns)
        beta = np.zeros((len(values), len(reduction.terms.columns)))
        beta[:, reduction.columns] = self.prior.to_coefficients(values[:, :columns])
        beta[:, reduction.flat_columns] = values[:, columns + 1 : parameters]
        size = path.gamma @ np.diff(reduction.first_column)
        log_prior = -(np.sum(path.slab**2, axis=1) + size * LOG_TWO_PI) / 2
        log_prior += setting.space.log_weight(path.gamma) + path.gamma @ setting.tilt
        names = self.observed.likelihood.parameters
        draws = {
            "gamma": path.gamma,
            "beta": beta,
            "intercept": values[:, columns] - beta @ reduction.scatter.mean[:-1],
            **dict(zip(names, np.exp(values[:, parameters:].T), strict=True)),
            "inclusion_probability": path.inclusion,
            "log_posterior": path.log_likelihood + log_prior,
        }
        return self._with_slab(draws, rng) if self.prior.is_point_mass else draws

    def _model(self, gamma: Bools, near: Floats | None) -> tuple[Model, Floats]:
        """The model, and starts for its mode: the first surrogate's mode, and the null fit."""
        surrogate, columns = self.first_surrogate, len(self.reduction.columns)
        quadratic, flat, rows = surrogate.quadratic, surrogate.flat, len(surrogate.data)
        included = np.flatnonzero(gamma[self.reduction.term_of_column])
        spiked = flat + np.flatnonzero(quadratic.spike[flat:] > 0)
        spikes = np.eye(rows)[:, spiked] * np.sqrt(quadratic.spike[spiked])
        normal = np.hstack([surrogate.data[:, included], spikes])
        directions = np.hstack([self.design[:, columns:], quadratic.from_point[:, :rows] @ normal])
        sharp = flat + len(included) + int((quadratic.spike[spiked] > FAINT_SPIKE).sum())
        target = (quadratic.centre + quadratic.slope)[:rows]
        v = np.linalg.solve(normal.T @ normal + np.eye(normal.shape[1]), target @ normal)
        rest = quadratic.from_point[:, :flat] @ target[:flat]
        starts = [np.append(np.linalg.lstsq(directions[:, :flat], rest)[0], v)]
        starts.append(np.append(self._null, 0 * v))
        if near is not None:
            starts.append(np.linalg.lstsq(directions[:, :sharp], near)[0])
            starts[-1] = np.pad(starts[-1], (0, directions.shape[1] - sharp))
        return Model(self.observed, directions, flat, sharp), np.array(starts)

    def mode(self, gamma: Bools, near: Floats) -> tuple[Floats, float]:
        """A model's most probable point, and Laplace's approximation of its log evidence."""
        model, starts = self._model(gamma, near)
        v, root = model.mode(starts)
        volume = np.linalg.slogdet(root)[1] + len(v) * LOG_TWO_PI / 2
        return model.directions @ v, float(model.log_density(v[None])[0] + volume)

    def log_evidence_and_error(self, gamma: Bools) -> tuple[Floats, Floats]:
        """By importance sampling. Each model is its own seed, so it always gets the same value."""
        found = []
        for one in gamma & self.space.counted:
            key = np.packbits(one).tobytes()
            if key not in self._evidences:
                model, starts = self._model(one, None)
                rng = np.random.default_rng([one.sum(), *np.flatnonzero(one)])
                self._evidences[key] = model.log_evidence(starts, rng)
            found.append(self._evidences[key])
        values, errors = np.reshape(found, (-1, 2)).T
        return values, errors

    def log_evidence(self, gamma: Bools) -> Floats:
        return self.log_evidence_and_error(gamma)[0]

    def evidence_cost(self, size: float) -> float:
        observed = self.observed
        directions = size + (0 if self.prior.is_point_mass else observed.rank)
        draws = 4 * draw_counts(observed, int(directions))[0]
        return 1e6 + observed.cost * (10 + size) + draws * draw_cost(observed, directions)
