"""The posterior under a likelihood that is not Gaussian: its modes and its evidences."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws, Floats
from ssvs_pymc.kernels.glm import Path
from ssvs_pymc.priors.normal import CoefficientPrior, GeorgeMcCulloch
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerPrior
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.glm.chain import Setting
from ssvs_pymc.samplers.glm.expansions import expansion_at
from ssvs_pymc.samplers.glm.laplace import LOG_TWO_PI, Model, draw_counts
from ssvs_pymc.samplers.glm.reduction import LinkReduction
from ssvs_pymc.samplers.posterior import Posterior
from ssvs_pymc.samplers.surrogate.expansion import Expansion, Surrogate

FAINT_SPIKE = 0.02  # a variance, over the noise's, at which a spike's posterior is nearly its prior


def gaussian_only(what: str, remedy: str) -> ValueError:
    return ValueError(f"{what} needs likelihood='gaussian'. {remedy}")


def suited(prior: CoefficientPrior, reduction: LinkReduction) -> CoefficientPrior:
    """The prior, if these likelihoods can take it."""
    if isinstance(prior, ZellnerPrior):
        raise gaussian_only(repr(prior), "Use PointMass() or GeorgeMcCulloch().")
    if isinstance(prior, GeorgeMcCulloch):
        if not (prior.R is None or (isinstance(prior.R, str) and prior.R == "identity")):
            raise gaussian_only("A general R", "Leave R out.")
        if type(prior) is not GeorgeMcCulloch:
            prior = replace(prior, nu=None)  # a recipe's own choice, not the user's
        if not reduction.has_sigma and not (prior.nu is None and prior.lam is None):
            raise ValueError("nu and lam set the prior of sigma, and this likelihood has none.")
        if np.ndim(prior.nu) or np.ndim(prior.lam) or prior.nu == 0:  # type: ignore[arg-type]
            raise gaussian_only("nu=0, or a nu or lam by size,", "Give positive numbers.")
    return prior


class GlmPosterior(Posterior):
    """The coefficients come in `blocks`. Only the first has a spike and a slab."""

    reduction: LinkReduction
    prior: Scales
    aimed_error = 0.01  # of a log evidence

    def __init__(self, reduction: LinkReduction, space: ModelSpace, prior: Scales) -> None:
        self.reduction, self.space, self.prior = reduction, space, prior
        self.observed = observed = reduction.observed.with_noise_prior(*prior.noise[:, 0])
        units = np.eye(observed.size)
        # (coordinate, coefficient) what each adds to a point. Random effects would be one more.
        directions = {
            "selectable": prior.to_working(observed.coordinates[:, reduction.columns]),
            "intercept": units[:, :1],
            "always": observed.coordinates[:, reduction.flat_columns],
            "parameters": units[:, observed.rank :],
        }
        self.design = np.hstack(list(directions.values()))
        ends = pairwise(np.cumsum([0, *(own.shape[1] for own in directions.values())]))
        self.blocks = {name: slice(*own) for name, own in zip(directions, ends, strict=True)}
        self.evidences: dict[bytes, tuple[float, float]] = {}

    def surrogate(self, expansion: Expansion) -> Surrogate:
        return Surrogate(expansion, self.design, self.prior.spike, self.prior.slab)

    @cached_property
    def null(self) -> Floats:
        """The coefficients of the fit with no term."""
        point, null = self.reduction.null, np.zeros(self.design.shape[1])
        null[self.blocks["intercept"]] = point[0]
        null[self.blocks["parameters"]] = point[self.observed.rank :]
        return null

    def finish(self, setting: Setting, path: Path, rng: np.random.Generator) -> Draws:
        values = setting.surrogate.coefficients(path.slab, path.spikes, rng)
        reduction, drawn = self.reduction, {name: values[:, at] for name, at in self.blocks.items()}
        beta = np.zeros((len(values), len(reduction.terms.columns)))
        beta[:, reduction.columns] = self.prior.to_coefficients(drawn["selectable"])
        beta[:, reduction.flat_columns] = drawn["always"]
        draws: Draws = {
            "gamma": path.gamma,
            "beta": beta,
            "intercept": drawn["intercept"][:, 0] - beta @ reduction.scatter.mean[:-1],
            **self.observed.parameters(drawn["parameters"]),
            "inclusion_probability": path.inclusion,
            "log_posterior": setting.log_posterior(path.gamma, path.slab, path.log_likelihood),
        }
        return self._with_slab(draws, rng) if self.prior.is_point_mass else draws

    @cached_property
    def _rough(self) -> Surrogate:
        return self.surrogate(expansion_at(self.observed, self.reduction.rough, []))

    def _model(self, gamma: Bools) -> tuple[Model, Floats]:
        """The model, and two starts for its mode: the rough surrogate's mode, and the null fit.

        Its directions are the flat coefficients, the slabs, and the spikes from the widest down.
        """
        surrogate, columns = self._rough, len(self.reduction.columns)
        quadratic, flat, rows = surrogate.quadratic, surrogate.flat, len(surrogate.data)
        included = np.flatnonzero(gamma[self.reduction.term_of_column])
        spiked = flat + np.flatnonzero(quadratic.spike[flat:] > 0)
        target, sds = (quadratic.centre + quadratic.slope)[:rows], np.sqrt(quadratic.spike[spiked])
        slabs, precision = surrogate.data[:, included], 1 / (1 + quadratic.spike[:rows])
        gram = (slabs.T * precision) @ slabs + np.eye(len(included))
        slab_part = np.linalg.solve(gram, (target * precision) @ slabs)
        spike_part = ((target - slabs @ slab_part) * precision)[spiked] * sds
        directions = np.hstack(
            [
                self.design[:, columns:],
                self.design[:, included] * surrogate.slab_part[included],
                quadratic.from_point[:, spiked] * sds,
            ]
        )
        rest = quadratic.from_point[:, :flat] @ target[:flat]
        rest += quadratic.from_point[:, :rows] @ (slabs @ slab_part)
        rest -= directions[:, flat : flat + len(included)] @ slab_part
        normal = np.append(slab_part, spike_part)
        starts = np.array(
            [
                np.append(np.linalg.lstsq(directions[:, :flat], rest)[0], normal),
                np.append(self.null[columns:], 0 * normal),
            ]
        )
        sharp = flat + len(included) + int((sds**2 > FAINT_SPIKE).sum())
        return Model(self.observed, directions, flat, sharp), starts

    def mode(self, gamma: Bools, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
        """A model's most probable point and coefficients, and Laplace's log evidence."""
        model, starts = self._model(gamma)
        v, root = model.mode(starts)
        point, included = model.directions @ v, gamma[self.reduction.term_of_column]
        slab = np.zeros(self._rough.data.shape[1])
        slab[np.flatnonzero(included)] = v[model.flat :][: included.sum()]
        rows = len(self._rough.data)
        fitted = np.linalg.lstsq(self._rough.quadratic.from_point[:, :rows], point)[0]
        spikes = fitted - self._rough.data @ slab
        coefficients = self._rough.coefficients(slab[None], spikes[None], rng)[0]
        volume = np.linalg.slogdet(root)[1] + len(v) * LOG_TWO_PI / 2
        return point, coefficients, float(model.log_density(v[None])[0] + volume)

    def log_evidence_and_error(self, gamma: Bools) -> tuple[Floats, Floats]:
        """By importance sampling. Each model is its own seed, so it always gets the same value."""
        found = []
        for one in gamma & self.space.counted:
            key = np.packbits(one).tobytes()
            if key not in self.evidences:
                model, starts = self._model(one)
                rng = np.random.default_rng([one.sum(), *np.flatnonzero(one)])
                self.evidences[key] = model.log_evidence(starts, self.aimed_error, rng)
            found.append(self.evidences[key])
        values, errors = np.reshape(found, (-1, 2)).T
        return values, errors

    def log_evidence(self, gamma: Bools) -> Floats:
        return self.log_evidence_and_error(gamma)[0]

    def evidence_cost(self, size: float) -> float:
        observed = self.observed
        directions = size + (0 if self.prior.is_point_mass else observed.rank)
        draws = 4 * draw_counts(observed, int(directions))[0]
        return costs.simulated_evidence(observed.cost, size, directions, draws)
