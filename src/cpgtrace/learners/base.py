"""What all learners share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cpgtrace.clock.predictors import Member, Predictor
from cpgtrace.targets.age import AgeLink
from cpgtrace.targets.base import Link, Target
from cpgtrace.targets.number import Number, linearised


def as_member(predictor: Predictor, columns: np.ndarray, link: Link) -> Member:
    """A clock's member that scores these columns of a matrix of betas on the scale of `link`."""
    return Member(predictor, columns, link.adult_age if isinstance(link, AgeLink) else None)


def _check_setting(name: str, value: Any, default: Any) -> None:
    is_count = isinstance(default, int) or name == "max_cpgs"
    if not is_count and not isinstance(default, float):
        return
    if value is None and default is None:
        return
    is_number = isinstance(value, int) if is_count else isinstance(value, int | float)
    if name.endswith("ratio") and not (is_number and 0 < value <= 1):
        raise ValueError(f"{name} must be a number above 0 and at most 1, not {value!r}")
    if not (is_number and value > 0):
        raise ValueError(f"{name} must be {'a whole number' if is_count else 'a number'} above 0, not {value!r}")


class Learner(RegressorMixin, BaseEstimator):
    """Learns a target from sample x CpG betas, with none missing. A subclass defines `_fit_number` or `_fit_target`.

    A fit may yield several `candidates_`, such as one for each penalty. Cross-validation chooses among them on the
    inner folds; `predict` uses the middle one or, where a `rigid` model cannot overfit, the one that fits best.

    For classes, survival, or a target with covariates, the estimates are only methylation's part. The intercept, the
    covariates' part and the calibration come from the ensemble.
    """

    # Whether its fits can be part of a clock.
    saveable: ClassVar[bool] = True
    # Whether it has several candidates.
    tuned: ClassVar[bool] = False
    rigid: ClassVar[bool] = False
    # A keyword of `fit` with a row for each sample: `depths`, or `relatedness` as a factor of its covariance.
    needs: ClassVar[str | None] = None

    def _fit_number(self, betas: np.ndarray, target: Number) -> list[Member]:
        """The candidates for a number without covariates."""
        raise NotImplementedError

    def _fit_target(self, betas: np.ndarray, target: Target, **needed: np.ndarray) -> list[Member]:
        """The candidates for any target. A learner that can minimise any loss overrides this."""
        return self._fit_number(betas, linearised(target), **needed)

    def draft(self, target: Target) -> Self:
        """A cheaper learner that predicts much alike, for the inner folds that only weigh it in an ensemble."""
        return self

    def check_settings(self) -> None:
        """Settings that are numbers must be positive numbers of their default's kind, and ratios at most 1."""
        for name, default in type(self)().get_params().items():
            if name != "random_state":
                _check_setting(name, getattr(self, name), default)

    def fit(self, X: Any, y: Any, **needed: np.ndarray) -> Self:
        """`y` is a `Target`, or a number for each sample."""
        values = y.values if isinstance(y, Target) else y
        betas, values = validate_data(self, X, values, dtype=np.float32, y_numeric=True, ensure_min_samples=2)
        target = y if isinstance(y, Target) else Number(values)
        self.candidates_ = self._fit_target(betas, target, **needed)
        self.preferred_ = self.candidates_[len(self.candidates_) // 2]
        if self.rigid:
            errors = linearised(target).errors(self.candidate_estimates(betas, needed.get("depths")))
            self.preferred_ = self.candidates_[errors.argmin()]
        return self

    def candidate_estimates(self, betas: np.ndarray, depths: np.ndarray | None = None) -> np.ndarray:
        """candidate x sample estimates from sample x CpG betas."""
        return np.array([member.predict(betas, depths) for member in self.candidates_])

    def predict(self, X: Any, depths: np.ndarray | None = None) -> np.ndarray:
        """The preferred candidate's estimate for each sample."""
        check_is_fitted(self)
        betas = validate_data(self, X, dtype=np.float32, reset=False)
        return self.preferred_.predict(betas, depths)
