"""A booster as a predictor. It is kept as the text that its library saves."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from cpgtrace.clock.forest import Forest, lightgbm_forest, xgboost_forest

if TYPE_CHECKING:
    from cpgtrace.clock.tree_shap import TreeShap


@dataclass(frozen=True)
class Trees:
    """A plain sum of trees is scored and explained from its `forest`, which is faster than importing the libraries and
    than running them. Any other model, such as DART, is scored by its library and explained by shap."""

    kind: ClassVar[str]
    suffix: ClassVar[str]
    text: str

    def __getstate__(self) -> dict[str, str]:
        """Without what is cached, so that equal trees have equal keys."""
        return {"text": self.text}

    def _parse(self) -> Forest | None:
        raise NotImplementedError

    def booster(self) -> Any:
        """The model as its library's object."""
        raise NotImplementedError

    def _score_by_library(self, betas: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def forest(self) -> Forest | None:
        """None for a model that is more than a sum of trees."""
        return self._parse()

    @cached_property
    def _tree_shap(self) -> "TreeShap | None":
        from cpgtrace.clock.tree_shap import TreeShap  # Scoring need not wait for numba.

        return TreeShap(self.forest) if self.forest else None

    def score(self, betas: np.ndarray) -> np.ndarray:
        return self.forest.score(betas) if self.forest else self._score_by_library(betas.astype(np.float32))

    def contributions(self, betas: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
        """TreeSHAP along the trees' own paths, which needs no background samples."""
        if self._tree_shap:
            return self._tree_shap.values(betas), self._tree_shap.baseline
        # In a notebook without widgets, shap's progress bar complains on import.
        warnings.filterwarnings("ignore", "IProgress not found")
        import shap

        explainer = shap.TreeExplainer(self.booster(), feature_perturbation="tree_path_dependent")
        values = explainer.shap_values(betas.astype(np.float32), check_additivity=False)
        return values.astype(float), float(np.ravel(explainer.expected_value)[0])

    def write(self, stem: Path) -> tuple[pd.DataFrame, float]:
        Path(f"{stem}{self.suffix}").write_bytes(self.text.encode())
        return pd.DataFrame(), 0.0

    @classmethod
    def read(cls, stem: Path, table: pd.DataFrame, intercept: float) -> Self:
        """A damaged file is refused here, rather than when it is first used."""
        trees = cls(Path(f"{stem}{cls.suffix}").read_text("utf-8"))
        if not trees.forest:
            trees.booster()
        return trees


@dataclass(frozen=True)
class XGBoostTrees(Trees):
    """XGBoost's JSON."""

    kind: ClassVar[str] = "xgboost"
    suffix: ClassVar[str] = ".json"

    @classmethod
    def of(cls, booster: Any) -> Self:
        """From an `xgboost.Booster`."""
        return cls(booster.save_raw("json").decode())

    def _parse(self) -> Forest | None:
        return xgboost_forest(self.text)

    def booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.text.encode()))

    def _score_by_library(self, betas: np.ndarray) -> np.ndarray:
        return self.booster().inplace_predict(betas)


@dataclass(frozen=True)
class LightGBMTrees(Trees):
    """LightGBM's text."""

    kind: ClassVar[str] = "lightgbm"
    suffix: ClassVar[str] = ".txt"

    def _parse(self) -> Forest | None:
        return lightgbm_forest(self.text)

    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def _score_by_library(self, betas: np.ndarray) -> np.ndarray:
        return self.booster().predict(betas, num_threads=1)
