"""A clock: a list of steps from betas, depths and sample columns to one value per sample."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from cpgtrace.clock.finishing import Floor
from cpgtrace.clock.intervals import Interval
from cpgtrace.clock.members import Members, nonzero
from cpgtrace.clock.predictors import Member
from cpgtrace.clock.steps import Contributions, Flow, Model, Moments, Needs, Preparation, Step


def filled(
    betas: np.ndarray, means: np.ndarray, depths: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """sample x CpG betas whose gaps take the means, and their depths, with no reads at the gaps."""
    gaps = np.isnan(betas)
    return np.where(gaps, means, betas), None if depths is None else np.where(gaps, 0, depths)


@dataclass(frozen=True)
class Outcome:
    """What a clock's values are. The kind `age` is for years since birth alone; a gestational age is a `number`.

    `name` says what is predicted: for a trained clock, the sample column. A probability is that of the level `case`.
    """

    kind: Literal["age", "number", "probability", "log_hazard"] = "age"
    unit: str = "years"
    name: str = "age"
    case: str | None = None


AGE = Outcome()


def _carry_forward(contributions: Contributions, step: Step, flow: Flow) -> Contributions:
    """Through a step on the value: scale by the slope of its chord from the baseline to the sample's value."""
    change = nonzero(contributions.values.sum(axis=1))
    baseline = step.apply(replace(flow, values=contributions.baseline)).values
    value = step.apply(replace(flow, values=contributions.baseline + change)).values
    slope = (value - baseline) / change
    return Contributions(contributions.values * slope[:, None], baseline)


@dataclass(frozen=True)
class Clock:
    """A trained or published clock. steps.py describes the order of its `steps`.

    `cpgs` is indexed by every CpG that the clock reads. Its `mean` stands in for a missing value. Its `weight` is the
    CpG's share of the clock, which is 0 for one that only helps to repair or normalise others.

    `background` lists the CpGs that training could have chosen. A clock of biological age has the `target` that it
    predicts, as a formula. `preprocessing` names the IDAT processing of the training data, where that is known.
    A user's coefficient file does not say what it predicts, so its `unit_is_assumed`.
    """

    name: str
    cpgs: pd.DataFrame
    steps: tuple[Step, ...]
    _: KW_ONLY
    interval: Interval | None = None
    outcome: Outcome = AGE
    background: pd.Index | None = field(default=None, repr=False)
    target: str | None = None
    preprocessing: str | None = None
    unit_is_assumed: bool = False

    @property
    def model_position(self) -> int:
        """Where the model is among the steps."""
        return next(position for position, step in enumerate(self.steps) if hasattr(step, "explain"))

    @property
    def model(self) -> Model:
        """The step that turns features into a value."""
        return cast(Model, self.steps[self.model_position])

    @property
    def needs(self) -> Needs:
        """What its steps need between them."""
        of_steps = [step.needs for step in self.steps]
        return Needs(
            cpgs=self.cpgs.index,
            columns=tuple(dict.fromkeys(column for needs in of_steps for column in needs.columns)),
            depths=any(needs.depths for needs in of_steps),
            moments=any(needs.moments for needs in of_steps),
        )

    @property
    def repairs(self) -> bool:
        """Whether it estimates missing CpGs from measured ones, rather than taking their means."""
        return any(step.kind == "repair" for step in self.steps)

    @property
    def floor(self) -> float:
        """The lowest that a value or the end of an interval can be."""
        last = self.steps[-1]
        return last.lowest if isinstance(last, Floor) else -np.inf

    def described(self, cpgs: pd.DataFrame) -> "Clock":
        """With the `weight` and other columns of `cpgs`."""
        return replace(self, cpgs=self.cpgs[["mean"]].join(cpgs))

    def with_first_step(self, step: Preparation, means: pd.Series | None = None) -> "Clock":
        """With `step` before the others. CpGs that only it needs are added at the end, with these `means`."""
        added = step.needs.cpgs.difference(self.cpgs.index, sort=False)
        helpers = pd.DataFrame({"mean": np.nan if means is None else means.reindex(added), "weight": 0.0}, added)
        cpgs = pd.concat([self.cpgs, helpers]) if len(added) else self.cpgs
        return replace(self, cpgs=cpgs, steps=(step, *self.steps))

    def start(
        self,
        betas: np.ndarray,
        depths: np.ndarray | None = None,
        samples: pd.DataFrame | None = None,
        moments: Moments | None = None,
    ) -> Flow:
        """The flow into the first step, from sample x `cpgs` betas and whatever else the clock `needs`."""
        return Flow(
            values=betas,
            features=self.cpgs.index,
            means=self.cpgs["mean"].to_numpy(float),
            samples=pd.DataFrame(index=range(len(betas))) if samples is None else samples,
            depths=depths,
            moments=moments,
        )

    def apply(self, flow: Flow) -> Flow:
        """The flow after the last step."""
        for step in self.steps:
            flow = step.apply(flow)
        return flow

    def explain(self, flow: Flow) -> Contributions:
        """sample x CpG contributions in the clock's unit, and the baselines to which they add to give its values.

        The model gives them on its own scale. The later steps rescale them, and the earlier ones carry them back to
        the CpGs that were read.
        """
        preparations = cast(tuple[Preparation, ...], self.steps[: self.model_position])
        flows = [flow]
        for preparation in preparations:
            flows.append(preparation.apply(flows[-1]))
        contributions = self.model.explain(flows[-1])
        for step in self.steps[self.model_position + 1 :]:
            contributions = _carry_forward(contributions, step, flows[-1])
        for place in reversed(range(len(preparations))):
            contributions = preparations[place].carry_back(contributions, flows[place], flows[place + 1])
        return contributions

    def predict(
        self, betas: np.ndarray, depths: np.ndarray | None = None, samples: pd.DataFrame | None = None
    ) -> np.ndarray:
        """One value per sample, in the unit of `outcome`, from sample x `cpgs` betas, however many are missing."""
        return self.apply(self.start(betas, depths, samples)).values

    def coverage(self, betas: np.ndarray) -> np.ndarray:
        """The share of the clock's weight that each sample of sample x `cpgs` betas has measured."""
        missing_weight = np.isnan(betas) @ self.cpgs["weight"].to_numpy()
        return (1 - missing_weight).clip(0, 1).round(9)


def make_clock(
    name: str,
    means: pd.Series,
    members: Mapping[str, Member],
    weights: Mapping[str, float] | None = None,
    intercept: float = 0.0,
    *,
    after: Sequence[Step] = (),
    floor: float | None = None,
    outcome: Outcome = AGE,
    interval: Interval | None = None,
) -> Clock:
    """A clock of `intercept` plus the weighted `members` (by default their average), then the steps `after`.

    `means` is indexed by CpG, and the members' `columns` count its rows. The clock keeps only the members that have a
    weight and the CpGs that those use. Its CpGs weigh the same until it is `described`.
    """
    if weights is None:
        weights = {key: 1 / len(members) for key in members}
    kept = {key: member for key, member in members.items() if weights[key]}
    used = np.unique(np.concatenate([np.empty(0, int), *(member.columns for member in kept.values())]))
    model = Members(
        members={key: replace(member, columns=used.searchsorted(member.columns)) for key, member in kept.items()},
        weights={key: float(weights[key]) for key in kept},
        intercept=float(intercept),
    )
    steps = (model, *after) if floor is None else (model, *after, Floor(floor))
    cpgs = pd.DataFrame({"mean": means.iloc[used].astype(float), "weight": 1 / max(len(used), 1)})
    return Clock(name, cpgs, steps, interval=interval, outcome=outcome)
