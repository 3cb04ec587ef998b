"""The usual model of a clock: a weighted sum of its members' values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from cpgtrace.clock.likelihoods import Binomial, Normal
from cpgtrace.clock.predictors import Linear, Member, Predictor, Waves
from cpgtrace.clock.steps import Contributions, Flow, Model, Needs
from cpgtrace.clock.trees import LightGBMTrees, XGBoostTrees
from cpgtrace.targets.age import to_years

_TINY = 1e-6
# Each makes a predictor from the stem, table and intercept of its `write`.
READERS: dict[str, Callable[[Path, pd.DataFrame, float], Predictor]] = {
    predictor.kind: predictor.read for predictor in (Linear, Waves, XGBoostTrees, LightGBMTrees, Binomial, Normal)
}


class MemberRecord(BaseModel, defer_build=True):
    """A member in clock.json."""

    name: Annotated[
        str, Field(pattern=r"^\w+$", description="Its files are NAME.csv and, by kind, others named NAME.*")
    ]
    kind: Annotated[str, Field(description="linear, waves, xgboost, lightgbm, binomial or normal")]
    weight: float
    intercept: float
    adult_age: Annotated[float | None, Field(description="Of the age transform; null where the score is in years")]


def nonzero(change: np.ndarray) -> np.ndarray:
    """Changes that can be divided by. Over a tiny one, the slope of a chord is that of the tangent."""
    return np.where(np.abs(change) < _TINY, _TINY, change)


def _depths_of_measured(flow: Flow) -> np.ndarray | None:
    return None if flow.depths is None else np.where(np.isnan(flow.values), 0, flow.depths)


@dataclass(frozen=True)
class Members(Model):
    """`intercept` plus each member's value times its weight. A member's `columns` count the flow's features."""

    kind: ClassVar[str] = "members"
    members: dict[str, Member]
    weights: dict[str, float]
    intercept: float = 0.0

    @property
    def needs(self) -> Needs:
        return Needs(depths=any(member.weighs_reads for member in self.members.values()))

    def apply(self, flow: Flow) -> Flow:
        betas, depths = flow.filled(), _depths_of_measured(flow)
        total = np.full(len(betas), float(self.intercept))
        for name, member in self.members.items():
            total += self.weights[name] * member.predict(betas, depths)
        return replace(flow, values=total)

    def explain(self, flow: Flow) -> Contributions:
        """A member's contributions are on the scale of its score. They become years by the slope of the chord from
        its baseline to the sample's score, which is constant for adults. The members' years then add."""
        betas, depths = flow.filled(), _depths_of_measured(flow)
        values, baseline = np.zeros(betas.shape), float(self.intercept)
        for name, member in self.members.items():
            scores, base_score = member.contributions(betas, flow.means, depths)
            change = nonzero(scores.sum(axis=1))
            base_years = to_years(np.array(base_score), member.adult_age)
            years_per_score = (to_years(base_score + change, member.adult_age) - base_years) / change
            values[:, member.columns] += self.weights[name] * scores * years_per_score[:, None]
            baseline += self.weights[name] * float(base_years)
        return Contributions(values, np.full(len(betas), baseline))

    def save(self, stem: Path) -> dict[str, Any]:
        records = []
        for name, member in self.members.items():
            parameters, intercept = member.predictor.write(stem.with_name(name))
            table = pd.DataFrame({"row": member.columns}).join(parameters)
            table.to_csv(stem.with_name(f"{name}.csv"), index=False)
            record = MemberRecord(
                name=name,
                kind=member.predictor.kind,
                weight=self.weights[name],
                intercept=intercept,
                adult_age=member.adult_age,
            )
            records.append(record.model_dump())
        return {"intercept": float(self.intercept), "members": records}

    @classmethod
    def load(cls, stem: Path, settings: dict[str, Any]) -> Self:
        members, weights = {}, {}
        for record in map(MemberRecord.model_validate, settings["members"]):
            table = pd.read_csv(stem.with_name(f"{record.name}.csv"))
            predictor = READERS[record.kind](stem.with_name(record.name), table, record.intercept)
            members[record.name] = Member(predictor, table["row"].to_numpy(int), record.adult_age)
            weights[record.name] = record.weight
        return cls(members, weights, float(settings["intercept"]))
