"""Fitted models in the form that a clock keeps: no pickle, and no training sample's values."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from cpgtrace.clock.likelihoods import Binomial
from cpgtrace.errors import InputError
from cpgtrace.targets.age import to_years

SQUASH = 4.0


class Predictor(Protocol):
    """Maps sample x CpG betas, with none missing, to a score: an age, or a transformed age."""

    @property
    def kind(self) -> str:
        """Its name in clock.json."""

    def score(self, betas: np.ndarray) -> np.ndarray:
        """One per sample."""

    def contributions(self, betas: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
        """sample x CpG contributions, and the baseline to which they add to give the score."""

    def write(self, stem: Path) -> tuple[pd.DataFrame, float]:
        """Write any further files beside `stem`; return a row of parameters for each CpG, and an intercept."""


@dataclass(frozen=True)
class Member:
    """A predictor, the columns that it takes from a matrix of betas, and the scale of its score."""

    predictor: Predictor
    columns: np.ndarray
    adult_age: float | None

    @property
    def weighs_reads(self) -> bool:
        """Whether it needs the depth behind each beta."""
        return isinstance(self.predictor, Binomial)

    def _depths(self, depths: np.ndarray | None) -> np.ndarray:
        if depths is None:
            raise InputError("This clock weighs read counts, so it needs sequencing calls that have them.")
        return depths[:, self.columns]

    def predict(self, betas: np.ndarray, depths: np.ndarray | None = None) -> np.ndarray:
        """A value per sample of sample x CpG betas. `depths` are the reads behind each, and 0 where it was filled."""
        if isinstance(self.predictor, Binomial):
            scores = self.predictor.score(betas[:, self.columns], self._depths(depths))
        else:
            scores = self.predictor.score(betas[:, self.columns])
        return to_years(scores, self.adult_age)

    def contributions(
        self, betas: np.ndarray, means: np.ndarray, depths: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """sample x `columns` contributions and their baseline, on the scale of the score."""
        betas, means = betas[:, self.columns], means[self.columns]
        if isinstance(self.predictor, Binomial):
            return self.predictor.contributions(betas, means, self._depths(depths))
        return self.predictor.contributions(betas, means)


@dataclass(frozen=True)
class Linear:
    """betas . coefficients + intercept"""

    kind: ClassVar[str] = "linear"
    coefficients: np.ndarray
    intercept: float

    def score(self, betas: np.ndarray) -> np.ndarray:
        return betas @ self.coefficients + self.intercept

    def contributions(self, betas: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
        return (betas - means) * self.coefficients, float(self.score(means))

    def write(self, stem: Path) -> tuple[pd.DataFrame, float]:
        return pd.DataFrame({"coefficient": self.coefficients}), self.intercept

    @classmethod
    def read(cls, stem: Path, table: pd.DataFrame, intercept: float) -> Self:
        return cls(table["coefficient"].to_numpy(float), intercept)


def squash(betas: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Z-scores that level off at `SQUASH`, so that one failed probe cannot move an age far."""
    return SQUASH * np.tanh((betas - centre) / (SQUASH * scale))


@dataclass(frozen=True)
class Waves:
    """z . coefficients + cos(u) . cosines + sin(u) . sines, where z is the squashed betas and
    u = z . loadings . frequencies."""

    kind: ClassVar[str] = "waves"
    centre: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    loadings: np.ndarray
    frequencies: np.ndarray
    cosines: np.ndarray
    sines: np.ndarray
    intercept: float

    def features(self, betas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """z, cos(u) and sin(u), which fits at several penalties share."""
        z = squash(betas, self.centre, self.scale)
        phase = z @ self.loadings @ self.frequencies
        return z, np.cos(phase), np.sin(phase)

    def combine(self, z: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
        """The score from `features`."""
        return z @ self.coefficients + cos @ self.cosines + sin @ self.sines + self.intercept

    def score(self, betas: np.ndarray) -> np.ndarray:
        return self.combine(*self.features(betas))

    def contributions(self, betas: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
        """Aumann-Shapley values: the gradient, integrated in closed form along the line from z = 0 to the sample."""
        z = squash(betas, self.centre, self.scale)
        phase = z @ self.loadings @ self.frequencies
        # (cos u - 1) / u and sin u / u, written so that they hold at u = 0.
        slope = self.sines * np.sinc(phase / np.pi) - self.cosines * phase / 2 * np.sinc(phase / (2 * np.pi)) ** 2
        gradient = self.coefficients + slope @ self.frequencies.T @ self.loadings.T
        return z * gradient, self.intercept + float(self.cosines.sum())

    def write(self, stem: Path) -> tuple[pd.DataFrame, float]:
        waves = pd.DataFrame(self.frequencies.T).add_prefix("pc").assign(cosine=self.cosines, sine=self.sines)
        waves.to_csv(f"{stem}.waves.csv", index=False)
        table = pd.DataFrame({"centre": self.centre, "scale": self.scale, "coefficient": self.coefficients})
        return table.join(pd.DataFrame(self.loadings).add_prefix("pc")), self.intercept

    @classmethod
    def read(cls, stem: Path, table: pd.DataFrame, intercept: float) -> Self:
        waves = pd.read_csv(f"{stem}.waves.csv")
        centre, scale, coefficients = table[["centre", "scale", "coefficient"]].to_numpy().T
        cosines, sines = waves[["cosine", "sine"]].to_numpy().T
        loadings, frequencies = (part.filter(regex=r"^pc\d").to_numpy() for part in (table, waves))
        return cls(centre, scale, coefficients, loadings, frequencies.T, cosines, sines, intercept)
