"""XGBoost and LightGBM, as many small randomised trees."""

import math
import re
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from cpgtrace.clock.predictors import Member, Predictor
from cpgtrace.clock.trees import LightGBMTrees, XGBoostTrees
from cpgtrace.learners.base import Learner, as_member
from cpgtrace.learners.ranking import best_correlated
from cpgtrace.learners.turns import Objective, as_one_model, boost_in_turns
from cpgtrace.targets.base import Target
from cpgtrace.targets.number import Number, linearised

_GRID = 512
# The golden section, so that no grid point is a round decimal or a ratio of read counts.
_GRID_OFFSET = 0.381966
# LightGBM splits halfway between values, so it gets the middle of each grid cell.
HALF_CELL = np.float32(0.5 / _GRID)
# XGBoost fills a histogram of every column for every node, so its time follows the number of bins.
_XGBOOST_BINS = 12
# In standard deviations of the response. XGBoost fits better with small steps, if together they reach far enough.
_LARGEST_STEPS, _REACH = (0.3, 1.0), 6.0
_SAMPLES_FOR_BINS = 1_500
_IMPORTANCE_TREES = 200
_DITHER = 0.02
_DRAFT_RATE, _MOST_DRAFT_SPEEDUP, _FEWEST_DRAFT_CPGS = 0.2, 4, 250
# A class or an event says less about a sample than a number does, so its trees take smaller steps.
_LIKELIHOOD_PACE = 0.5


def on_grid(betas: np.ndarray) -> np.ndarray:
    """Boosters write split points into their files. On this grid, those are no sample's values."""
    return (np.floor(betas * _GRID - _GRID_OFFSET) + _GRID_OFFSET) / _GRID


def without_ranges(booster: Any) -> LightGBMTrees:
    """A LightGBM model notes each CpG's lowest and highest beta, which prediction never uses. They become 0 and 1."""

    def blanked(line: re.Match[str]) -> str:
        return re.sub(r"\[[^]]*\]", "[0:1]", line.group())

    text = re.sub(r"^feature_infos=.*", blanked, booster.model_to_string(), count=1, flags=re.MULTILINE)
    return LightGBMTrees(text)


def _column_share(columns: int, richness: float) -> float:
    """The share of the columns that one tree sees: `richness` times their square root."""
    return min(1.0, richness / columns**0.5)


def _likelihood_objective(target: Target) -> Objective:
    """The trees add to the model of the covariates. The derivatives are scaled so that a sample's weight starts at
    about 1, as under the squared loss, and limits on leaves mean the same."""
    loss, offset = target.loss, target.null_scores()
    usual_weight = loss.weights(offset).mean() or 1.0

    def objective(from_trees: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        scores = offset + from_trees
        return -loss.residuals(scores) / usual_weight, loss.weights(scores) / usual_weight + 1e-6

    return objective


class Booster(Learner):
    """Trees under Huber's loss for a number, and otherwise under the target's likelihood.

    They see all columns, or the `max_cpgs` that correlate best with the target. `params` go to the library as they are.
    """

    def __init__(
        self,
        trees: int = 400,
        rate: float = 0.05,
        depth: int = 3,
        max_cpgs: int | None = None,
        params: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.rate = rate
        self.depth = depth
        self.max_cpgs = max_cpgs
        self.params = params
        self.random_state = random_state

    def draft(self, target: Target) -> Self:
        """Fewer trees, with larger steps and fewer CpGs, unless the steps are already large or there are `params`."""
        speedup = min(_DRAFT_RATE / self.rate, _MOST_DRAFT_SPEEDUP)
        if speedup <= 1 or self.params:
            return self
        draft = clone(self).set_params(trees=math.ceil(self.trees / speedup), rate=speedup * self.rate)
        # A calibration that is learned from drafts only suits the full fit if they have the same CpGs.
        if self.max_cpgs and self.max_cpgs > _FEWEST_DRAFT_CPGS and not target.needs_calibration:
            draft.set_params(max_cpgs=max(self.max_cpgs // 2, _FEWEST_DRAFT_CPGS))
        return draft

    def _tree_params(self, samples: int, columns: int) -> dict[str, Any]:
        raise NotImplementedError

    def _robust_loss(self, response: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def _squared_loss(self) -> dict[str, Any]:
        raise NotImplementedError

    def _boost(
        self, betas: np.ndarray, response: np.ndarray, params: dict[str, Any], loss: Objective | None
    ) -> Predictor:
        raise NotImplementedError

    def labels(self, response: np.ndarray) -> np.ndarray:
        """What the library is given to fit."""
        return response

    def library_params(self, target: Target, columns: int) -> dict[str, Any]:
        """The library's settings for fitting the `linearised` target on this many columns."""
        loss = self._robust_loss(linearised(target).response) if isinstance(target, Number) else self._squared_loss()
        return self._tree_params(len(target), columns) | loss | (self.params or {})

    def _fit_target(self, betas: np.ndarray, target: Target, **_: np.ndarray) -> list[Member]:
        number = linearised(target)
        columns = best_correlated(betas, number.response, self.max_cpgs)
        objective = None if isinstance(target, Number) else _likelihood_objective(target)
        params = self.library_params(target, len(columns))
        trees = self._boost(on_grid(betas[:, columns]), self.labels(number.response), params, objective)
        return [as_member(trees, columns, number.link)]


def _xgboost_params(samples: int, seed: int) -> dict[str, Any]:
    return {"subsample": 0.6, "min_child_weight": min(3, samples // 10), "max_bin": 32, "seed": seed, "nthread": 1}


class XGBoost(Booster):
    """Trees that each see a few of the CpGs, and split at the best point."""

    def _tree_params(self, samples: int, columns: int) -> dict[str, Any]:
        shape = {
            "max_depth": self.depth,
            "max_bin": _XGBOOST_BINS,
            "colsample_bytree": _column_share(columns, richness=2.5),
            "colsample_bynode": 0.5,
        }
        return _xgboost_params(samples, self.random_state) | shape

    def _robust_loss(self, response: np.ndarray) -> dict[str, Any]:
        spread = response.std() or 1.0
        largest_step = np.clip(_REACH / (self.trees * self.rate), *_LARGEST_STEPS)
        return {
            "objective": "reg:pseudohubererror",
            "huber_slope": 0.5 * spread,
            "max_delta_step": float(largest_step) * spread,
            "base_score": response.mean(),
            "eta": self.rate,
        }

    def _squared_loss(self) -> dict[str, Any]:
        return {"objective": "reg:squarederror", "base_score": 0.0, "eta": _LIKELIHOOD_PACE * self.rate, "lambda": 10}

    def _boost(
        self, betas: np.ndarray, response: np.ndarray, params: dict[str, Any], loss: Objective | None
    ) -> Predictor:
        import xgboost

        if self.params:
            data = xgboost.DMatrix(betas, response, nthread=1)
            return XGBoostTrees.of(xgboost.train(params, data, self.trees, obj=loss))
        count = min(round(1 / params["colsample_bytree"]), self.trees)
        # The columns come best first, so dealing them out makes the groups equally strong.
        groups = [np.arange(first, betas.shape[1], count) for first in range(count)]
        boosters = boost_in_turns(betas, response, groups, params | {"colsample_bytree": 1}, self.trees, loss)
        return as_one_model(boosters, groups)


def xgboost_importance(betas: np.ndarray, values: np.ndarray, seed: int) -> np.ndarray:
    """Each column's total gain over 200 trees. Every tree sees a few columns, so correlated CpGs each get a turn."""
    params = _xgboost_params(len(values), seed) | {"base_score": values.mean(), "eta": 0.05, "max_depth": 3}
    order = np.random.default_rng(seed).permutation(betas.shape[1])
    groups = np.array_split(order, round(1 / _column_share(len(order), richness=10)))
    boosters = boost_in_turns(betas, values, groups, params, _IMPORTANCE_TREES)
    gains = np.zeros(len(order))
    for columns, booster in zip(groups, boosters, strict=True):
        found = booster.get_score(importance_type="total_gain")
        gains[columns] = [found.get(f"f{place}", 0.0) for place in range(len(columns))]
    return gains


class LightGBM(Booster):
    """Trees that each see a few of the CpGs, and split at random points."""

    def _randomness(self, columns: int) -> dict[str, Any]:
        return {
            "extra_trees": True,
            "colsample_bytree": _column_share(columns, richness=5),
            "subsample": 0.7,
            "max_bin": 31,
        }

    def _tree_params(self, samples: int, columns: int) -> dict[str, Any]:
        return self._randomness(columns) | {
            "num_leaves": 2**self.depth,
            "subsample_freq": 1,
            "min_child_samples": int(np.clip(samples // 10, 1, 5)),
            "min_data_in_bin": 1,
            "bin_construct_sample_cnt": _SAMPLES_FOR_BINS,
            "feature_pre_filter": False,
            "random_state": self.random_state,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }

    def _robust_loss(self, response: np.ndarray) -> dict[str, Any]:
        # Huber's gradient is capped at alpha, and random split points fit less per tree, so the steps are larger.
        return {"objective": "huber", "alpha": 0.15 * (response.std() or 1.0), "learning_rate": 3 * self.rate}

    def _squared_loss(self) -> dict[str, Any]:
        return {"objective": "l2", "learning_rate": _LIKELIHOOD_PACE * self.rate, "reg_lambda": 10}

    def _boost(
        self, betas: np.ndarray, response: np.ndarray, params: dict[str, Any], loss: Objective | None
    ) -> Predictor:
        import lightgbm

        params = {"num_threads": 1} | params | ({"objective": loss} if loss else {})
        data = lightgbm.Dataset(betas + HALF_CELL, response)
        return without_ranges(lightgbm.train(params, data, self.trees, keep_training_booster=True))


class GradientBoosting(LightGBM):
    """Friedman's gradient boosting with absolute error, with the settings of Li, Li and Xu (2018)."""

    def __init__(
        self,
        trees: int = 300,
        rate: float = 0.03,
        depth: int = 4,
        max_cpgs: int | None = None,
        params: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(trees, rate, depth, max_cpgs, params, random_state)

    def _randomness(self, columns: int) -> dict[str, Any]:
        return {"max_depth": self.depth, "subsample": 0.6}

    def _robust_loss(self, response: np.ndarray) -> dict[str, Any]:
        return {"objective": "l1", "learning_rate": self.rate}

    def labels(self, response: np.ndarray) -> np.ndarray:
        """Under absolute error the start and every leaf are medians, which without this noise are someone's values."""
        return response + np.random.default_rng(self.random_state).normal(0, _DITHER * response.std(), len(response))
