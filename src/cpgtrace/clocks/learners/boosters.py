"""XGBoost and LightGBM, as many small randomised trees under a robust loss."""

from typing import Any

import numpy as np

from cpgtrace.clocks.learners.base import Learner, correlations, strongest
from cpgtrace.clocks.predictors import LightGBMTrees, Member, Predictor, XGBoostTrees
from cpgtrace.clocks.transform import ADULT_AGE, transform

_GRID = 512


def _on_grid(betas: np.ndarray) -> np.ndarray:
    """Boosters write split points and ranges into their files. On a grid, those are no sample's own values."""
    return np.floor(betas * _GRID) / _GRID


class _Booster(Learner):
    """Trees on the `max_cpgs` columns that correlate best with age. `params` go to the library as they are."""

    def __init__(
        self,
        trees: int = 500,
        rate: float = 0.05,
        depth: int = 3,
        max_cpgs: int = 500,
        params: dict[str, Any] | None = None,
        adult_age: float | None = ADULT_AGE,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.rate = rate
        self.depth = depth
        self.max_cpgs = max_cpgs
        self.params = params
        self.adult_age = adult_age
        self.random_state = random_state

    def _boost(self, betas: np.ndarray, target: np.ndarray, column_share: float) -> Predictor:
        raise NotImplementedError

    def _candidates(self, betas: np.ndarray, ages: np.ndarray) -> list[Member]:
        target = transform(ages, self.adult_age)
        columns = strongest(np.abs(correlations(betas, target)), self.max_cpgs)
        column_share = min(1.0, 2.5 / np.sqrt(len(columns)))
        return [Member(self._boost(_on_grid(betas[:, columns]), target, column_share), columns, self.adult_age)]


def _xgboost_params(target: np.ndarray, column_share: float, seed: int) -> dict[str, Any]:
    return {
        "base_score": target.mean(),
        "subsample": 0.6,
        "colsample_bytree": column_share,
        "min_child_weight": 3,
        "max_bin": 32,
        "seed": seed,
        "nthread": 1,
    }


class XGBoost(_Booster):
    def _boost(self, betas: np.ndarray, target: np.ndarray, column_share: float) -> Predictor:
        import xgboost

        spread = target.std() or 1.0
        params = _xgboost_params(target, column_share, self.random_state) | {
            "objective": "reg:pseudohubererror",
            "huber_slope": 0.5 * spread,
            "max_delta_step": spread,
            "eta": self.rate,
            "max_depth": self.depth,
        }
        return XGBoostTrees(
            xgboost.train(params | (self.params or {}), xgboost.DMatrix(betas, target, nthread=1), self.trees)
        )


def xgboost_importance(betas: np.ndarray, ages: np.ndarray, seed: int) -> np.ndarray:
    """Each column's total gain. Every tree sees a few columns, so correlated CpGs each get a turn."""
    import xgboost

    params = _xgboost_params(ages, min(1.0, 10 / np.sqrt(betas.shape[1])), seed) | {"eta": 0.05, "max_depth": 3}
    data = xgboost.QuantileDMatrix(betas, ages, max_bin=params["max_bin"], nthread=1)
    gains = xgboost.train(params, data, 200).get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{column}", 0.0) for column in range(betas.shape[1])])


class LightGBM(_Booster):
    def _params(self, target: np.ndarray, column_share: float) -> dict[str, Any]:
        # Huber's gradient is capped at alpha, and random split points fit less per tree, so the steps are larger.
        return {
            "objective": "huber",
            "alpha": 0.15 * (target.std() or 1.0),
            "learning_rate": 2.5 * self.rate,
            "extra_trees": True,
            "feature_fraction": min(1.0, 2 * column_share),
            "bagging_fraction": 0.7,
            "max_bin": 31,
        }

    def _boost(self, betas: np.ndarray, target: np.ndarray, column_share: float) -> Predictor:
        import lightgbm

        params = {
            "num_leaves": 2**self.depth,
            "bagging_freq": 1,
            "min_data_in_leaf": int(np.clip(len(target) // 10, 1, 5)),
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "seed": self.random_state,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        } | self._params(target, column_share)
        # LightGBM splits halfway between values, so it gets the middle of each grid cell.
        data = lightgbm.Dataset(betas + 0.5 / _GRID, target)
        return LightGBMTrees(lightgbm.train(params | (self.params or {}), data, self.trees))


class GradientBoosting(LightGBM):
    """Friedman's gradient boosting with absolute error, with the settings of Li, Li and Xu (2018)."""

    def __init__(
        self,
        trees: int = 300,
        rate: float = 0.03,
        depth: int = 4,
        max_cpgs: int = 500,
        params: dict[str, Any] | None = None,
        adult_age: float | None = ADULT_AGE,
        random_state: int = 0,
    ) -> None:
        super().__init__(trees, rate, depth, max_cpgs, params, adult_age, random_state)

    def _params(self, target: np.ndarray, column_share: float) -> dict[str, Any]:
        return {"objective": "l1", "learning_rate": self.rate, "max_depth": self.depth, "bagging_fraction": 0.6}
