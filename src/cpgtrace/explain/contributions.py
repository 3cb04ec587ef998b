"""Contributions in years that add up to a clock's prediction."""

import numpy as np

from cpgtrace.clocks.clock import Clock
from cpgtrace.clocks.transform import to_years, transform

_TINY = 1e-6


def contributions(clock: Clock, betas: np.ndarray) -> tuple[np.ndarray, float]:
    """sample x CpG years, and the baseline age to which they add to give `clock.predict(betas)`.

    A member's values are on the scale of its score. They become years by the slope of the line from its baseline to
    the sample's prediction, which is constant for adults. The clock is linear in its members, so their years add.
    """
    betas, means = clock.filled(betas), clock.cpgs["mean"].to_numpy()
    years, baseline = np.zeros(betas.shape), clock.intercept
    for weight, member in clock.members.values():
        values, base = member.predictor.contributions(betas[:, member.columns], means[member.columns])
        total = values.sum(axis=1)
        total = np.where(np.abs(total) < _TINY, _TINY, total)
        base_years = to_years(np.array(base), member.adult_age)
        years[:, member.columns] += (
            weight * values * ((to_years(base + total, member.adult_age) - base_years) / total)[:, None]
        )
        baseline += weight * float(base_years)
    return years, baseline


def age_basis(ages: np.ndarray) -> np.ndarray:
    """What a contribution is regressed on to say what is expected at an age. It bends as methylation does in youth."""
    return np.column_stack([np.ones(len(ages)), ages, transform(ages, 20.0) - (ages - 20) / 21])
