"""Fitting the repair step to a clock, from its training samples or from any cohort that is to stand for them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cpgtrace.clock.clock import Clock
from cpgtrace.clock.repair.estimation import Estimator, in_batches
from cpgtrace.clock.repair.factors import Factors, fit_factors
from cpgtrace.clock.repair.step import Experience, Repair
from cpgtrace.clock.steps import Moments

# Fewer samples than this give neither factors nor limits worth having.
MIN_SAMPLES = 10
# More samples than this add time and no accuracy.
MAX_SAMPLES = 1500
_LIMIT_QUANTILE = 0.95
# Failed samples in training must not loosen the limits, so these are at most so many times the median.
_LOOSEST_DISTANCE, _LOOSEST_SHIFT = 1.6, 2.2
_RANGE_QUANTILES = (0.005, 0.995)
# New samples stray further than the n to which a model was fitted, so limits grow by this many parts in n.
_OPTIMISM = 20
# The range is widened on each side by this many standard errors of the mean score.
_RANGE_MARGIN = 4
_TINY = 1e-6


def evenly_spaced(count: int) -> np.ndarray:
    """The places of at most `MAX_SAMPLES` out of `count` samples."""
    return np.linspace(0, count - 1, min(count, MAX_SAMPLES)).round().astype(int)


def _limit(values: np.ndarray, loosest: float) -> float:
    """What nearly all new samples stay within, from the `values` of those to which the factors were fitted."""
    fitted_limit = min(np.quantile(values, _LIMIT_QUANTILE), loosest * np.median(values))
    return float(fitted_limit) * (1 + _OPTIMISM / len(values)) + _TINY


def _experience(factors: Factors, betas: np.ndarray, scores: np.ndarray) -> Experience:
    estimator = Estimator(factors)
    positions, distances, shift_sizes = np.empty((3, len(betas)))
    for rows in in_batches(betas):
        estimate, survey = estimator.at_home(betas[rows])
        positions[rows], distances[rows], shift_sizes[rows] = estimate.position, survey.distance, survey.shift_size
    lowest, highest = np.quantile(positions, _RANGE_QUANTILES)
    margin = _RANGE_MARGIN / len(betas) ** 0.5
    return Experience(
        usual_distance=float(np.median(distances)) + _TINY,
        distance_limit=_limit(distances, _LOOSEST_DISTANCE),
        shift_limit=_limit(shift_sizes, _LOOSEST_SHIFT),
        lowest_position=float(lowest) - margin,
        highest_position=float(highest) + margin,
        score_sd=float(scores.std()),
    )


def with_repair(
    clock: Clock,
    betas: np.ndarray,
    depths: np.ndarray | None = None,
    samples: pd.DataFrame | None = None,
    moments: Moments | None = None,
    *,
    scores: np.ndarray | None = None,
) -> Clock:
    """`clock` with a repair step in front, fitted to a cohort's sample x `clock.cpgs` betas, which may have gaps.

    No ages are needed: the step learns how the CpGs move with the clock's own score. The other arguments are those of
    `Clock.start`. The clock must have a mean for any CpG that the cohort lacks altogether. With too few samples, or
    no CpGs, the clock is returned as it is. Whoever has its model's `scores` of these samples, but for a constant,
    saves their computation by giving them.
    """
    usable = np.flatnonzero(~np.isnan(betas).all(axis=1))
    if len(usable) < MIN_SAMPLES:
        return clock
    rows = usable[evenly_spaced(len(usable))]
    flow = clock.start(
        betas[rows],
        depths=None if depths is None else depths[rows],
        samples=None if samples is None else samples.iloc[rows],
        moments=None if moments is None else moments.of_samples(rows),
    )
    up_to_model = replace(clock, steps=clock.steps[: clock.model_position + 1])
    scores = up_to_model.apply(flow).values if scores is None else scores[rows]
    factors = fit_factors(flow.values, scores, flow.means)
    step = Repair(
        factors,
        _experience(factors, flow.values, scores),
        of_age=clock.outcome.kind == "age",
        # A clock that standardises each sample over the whole input needs betas on the input's scale.
        calibrates=not clock.needs.moments,
    )
    return clock.with_first_step(step)
