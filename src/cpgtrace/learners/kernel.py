"""Ridge regression on CpGs and on random Fourier features of their principal components."""

from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.utils.extmath import randomized_svd

from cpgtrace.clock.predictors import Member, Waves, squash
from cpgtrace.learners.base import Learner, as_member
from cpgtrace.learners.ranking import best_correlated, correlations
from cpgtrace.learners.ridge import Ridge
from cpgtrace.targets.base import Link, Target
from cpgtrace.targets.number import Number, linearised

_PENALTIES = np.geomspace(0.003, 3, 7)
# Classes and events are far noisier than a number.
_LIKELIHOOD_PENALTIES = np.geomspace(0.03, 30, 7)
_PILOT_SAMPLES = 1_500
_HUBER_PENALTY, _AXIS_PENALTY = 0.05, 1.5
# The spread of the linear estimate among the Gaussian kernels' inputs. All components together have at most 1.
_AXIS_SPREAD = 0.6
_LINEAR_VARIANCE, _CURVED_VARIANCE = 0.2, 0.3
# The Gaussian kernels exp(-g d^2) that the frequencies mix run over this range of g.
_SHARPNESS = (0.15, 1.5)
_NUISANCE_FACTORS = 20
_NOISE_FLOOR = 0.05
_HUBER_MEDIANS = 1.3
# Scales that correlate this well share one fit.
_SAME_SCALE = 0.998
_SAMPLES_PER_PIECE = 1024


def _of_length_one(weights: np.ndarray) -> np.ndarray:
    return weights / (np.linalg.norm(weights) or 1.0)


def _pilot_rows(samples: int) -> np.ndarray:
    """The samples of the first fits, which only shape the features and the weights of the real one."""
    return np.linspace(0, samples - 1, min(samples, _PILOT_SAMPLES)).round().astype(int)


def _linear_axis(z: np.ndarray, weights: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Loadings of the sample x CpG `z` that give a linear estimate of the response, with a standard deviation of 1."""
    rows = _pilot_rows(len(z))
    ridge = Ridge(z[rows] * weights, response[rows], np.ones(len(rows)))
    axis = ridge.fit(_AXIS_PENALTY).coefficients.astype(np.float32) * weights
    return axis / ((z @ axis).std() or 1)


def _huber_weights(features: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Less for the samples that a pilot fit without them predicts badly. Their mean is 1."""
    rows = _pilot_rows(len(features))
    ridge, residuals = Ridge(features[rows], response[rows], np.ones(len(rows))), np.empty(len(features))
    if len(rows) < len(features):
        pilot = ridge.fit(_HUBER_PENALTY)
        residuals[:] = response - pilot.intercept - features @ pilot.coefficients.astype(np.float32)
    residuals[rows] = ridge.left_out_residuals(_HUBER_PENALTY)
    errors = np.abs(residuals)
    weights = 1 / np.maximum(errors, _HUBER_MEDIANS * np.median(errors) + 1e-12)
    return weights / weights.mean()


def _in_single_precision(waves: Waves) -> Waves:
    """It is several times faster, and exact enough for choosing a penalty."""
    names = ("centre", "scale", "loadings", "frequencies", "coefficients", "cosines", "sines")
    return replace(waves, **{name: getattr(waves, name).astype(np.float32) for name in names})


class KernelRidge(Learner):
    """A linear kernel on all CpGs plus a mixture of Gaussian kernels on `components` principal components and on a
    first linear estimate of the target.

    A CpG counts by its correlation with the target over its private noise: what remains after the target and the
    factors that CpGs share, such as cell composition, which the ridge can cancel. For a number, samples get Huber
    weights. The candidates cover seven penalties, on each of the target's scales.
    """

    tuned = True

    def __init__(
        self, components: int = 16, frequencies: int = 512, max_cpgs: int | None = None, random_state: int = 0
    ) -> None:
        self.components = components
        self.frequencies = frequencies
        self.max_cpgs = max_cpgs
        self.random_state = random_state

    def _fit_target(self, betas: np.ndarray, target: Target, **_: np.ndarray) -> list[Member]:
        first, *others = linearised(target).scales()
        is_number = isinstance(target, Number)
        first_members = self._fit_scale(betas, first, is_number)
        by_scale: list[tuple[Link, list[Member]]] = [(first.link, first_members)]
        for scale in others:
            alike = correlations(first.response[:, None], scale.response)[0] > _SAME_SCALE
            by_scale.append(by_scale[0] if alike else (scale.link, self._fit_scale(betas, scale, is_number)))
        self._links = [link for link, members in by_scale for _ in members]
        return [member for _, members in by_scale for member in members]

    def candidate_estimates(self, betas: np.ndarray, depths: np.ndarray | None = None) -> np.ndarray:
        """The penalties of one scale share their features."""
        estimates = np.empty((len(self.candidates_), len(betas)))
        all_waves = [_in_single_precision(cast(Waves, member.predictor)) for member in self.candidates_]
        for start in range(0, len(betas), _SAMPLES_PER_PIECE):
            rows, features = slice(start, start + _SAMPLES_PER_PIECE), {}
            for place, (member, waves, link) in enumerate(zip(self.candidates_, all_waves, self._links, strict=True)):
                if link not in features:
                    features[link] = waves.features(betas[rows, member.columns])
                estimates[place, rows] = link.to_values(waves.combine(*features[link]))
        return estimates

    def _top_axes(self, matrix: np.ndarray, count: int) -> np.ndarray:
        """column x axis"""
        _, _, axes = randomized_svd(matrix, max(min(count, *matrix.shape), 1), n_iter=4, random_state=self.random_state)
        return axes.T

    def _precisions(self, z: np.ndarray, response: np.ndarray, r: np.ndarray) -> np.ndarray:
        """For each column of sample x CpG `z`, one over the variance of its private noise."""
        standard = (response - response.mean()) / (response.std() or 1.0)
        noise = z - z.mean(axis=0)
        noise -= np.outer(standard.astype(np.float32), (r * z.std(axis=0)).astype(np.float32))
        shared = self._top_axes(noise, min(_NUISANCE_FACTORS, len(z) // 10, z.shape[1] // 8))
        noise -= noise @ shared @ shared.T
        return (noise.std(axis=0) + _NOISE_FLOOR) ** -2

    def _fit_scale(self, betas: np.ndarray, target: Number, is_number: bool) -> list[Member]:
        response, columns = target.response, np.arange(betas.shape[1])
        if self.max_cpgs:
            columns = np.sort(best_correlated(betas, response, self.max_cpgs))
            betas = betas[:, columns]
        centre, scale = betas.mean(axis=0, dtype=float), betas.std(axis=0, dtype=float) + 1e-6
        z = squash(betas, centre.astype(np.float32), scale.astype(np.float32))
        r = correlations(z, response)
        precisions = self._precisions(z, response, r)

        linear_weights = _of_length_one(np.abs(r) ** 0.75 * precisions).astype(np.float32) * _LINEAR_VARIANCE**0.5
        curved_weights = _of_length_one(r**2 * precisions).astype(np.float32)
        components = curved_weights[:, None] * self._top_axes(z * curved_weights, min(self.components, len(z) // 4))
        axis = _linear_axis(z, linear_weights, response)
        loadings = np.column_stack([components, _AXIS_SPREAD * axis])
        frequencies = np.random.default_rng(self.random_state).standard_normal((loadings.shape[1], self.frequencies))
        frequencies *= np.sqrt(2 * np.geomspace(*_SHARPNESS, self.frequencies))
        phase = z @ loadings @ frequencies.astype(np.float32)
        height = (_CURVED_VARIANCE / self.frequencies) ** 0.5
        features = np.hstack([z * linear_weights, height * np.cos(phase), height * np.sin(phase)])

        ridge = Ridge(features, response, _huber_weights(features, response) if is_number else np.ones(len(z)))
        members = []
        for fit in ridge.fit_each(_PENALTIES if is_number else _LIKELIHOOD_PENALTIES):
            linear, cosines, sines = np.split(fit.coefficients, [len(columns), len(columns) + self.frequencies])
            waves = Waves(
                centre=centre,
                scale=scale,
                coefficients=linear * linear_weights,
                loadings=loadings.astype(float),
                frequencies=frequencies,
                cosines=height * cosines,
                sines=height * sines,
                intercept=fit.intercept,
            )
            members.append(as_member(waves, columns, target.link))
        return members
