"""The stages that explain a clock on a cohort: by CpG, and for each sample and group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cpgtrace.clock.clock import Clock
from cpgtrace.clock.steps import Moments
from cpgtrace.cohort.dataset import sample_ids, sample_table
from cpgtrace.cohort.people import person_codes
from cpgtrace.explain.cohort import Explained, Explainer
from cpgtrace.explain.importance import Stability, importance, saving
from cpgtrace.explain.people import Level
from cpgtrace.explain.people import People as Collector
from cpgtrace.results.cpgs import People
from cpgtrace.runtime.executor import Executor
from cpgtrace.tracing.flows import share_matrix
from cpgtrace.workflow.group_parts import GroupParts
from cpgtrace.workflow.predict.training_samples import telling_cpgs, write_training_samples
from cpgtrace.workflow.summaries import people_in_groups

_FEATURES_PER_GROUP = 200
FEWEST_AGES = 10


@dataclass(frozen=True)
class HeldOut:
    """The clocks of the folds, each with the mask of the samples that it was not trained on.

    `slope` is that of their ages on actual age, and None for another outcome. `predicted` is each sample's value when
    it was first held out, or NaN.
    """

    clocks: Sequence[Clock]
    tests: Sequence[np.ndarray]
    slope: float | None
    predicted: np.ndarray


@dataclass(frozen=True)
class Explanation:
    """A clock on a cohort: the importance of its `cpgs`, a spread of `examples`, and each `predicted` value.

    A clock that was trained on the cohort has `held_out` twins, which explain single samples in its place.
    """

    explainer: Explainer
    cohort: xr.Dataset
    clock: Clock
    cpgs: pd.DataFrame
    examples: Explained
    predicted: np.ndarray
    held_out: HeldOut | None

    @property
    def explains_samples(self) -> bool:
        """What is expected of a sample depends on its age, if the clock is one of age."""
        return self.clock.outcome.kind != "age" or sample_table(self.cohort)["age"].count() >= FEWEST_AGES


class SampleExplanations(NamedTuple):
    """`stability` has, for a trained clock's CpGs, how the folds use each."""

    people: People
    stability: pd.DataFrame


def explain(
    executor: Executor,
    cohort: xr.Dataset,
    clock: Clock,
    folder: Path,
    held_out: HeldOut | None = None,
    *,
    moments: Moments | None = None,
) -> Explanation:
    """Explain every sample's value, and write contributions.parquet into `folder`.

    For a clock that was trained on the cohort, the folder also gets what lets `predict` recognise these samples.
    """
    explainer = Explainer(executor, cohort, [clock, *(held_out.clocks if held_out else [])], moments)
    predicted = np.full(cohort.sizes["sample"], np.nan)

    def batches() -> Iterator[Explained]:
        for batch in saving(explainer.explain(clock), clock, sample_ids(cohort), folder / "contributions.parquet"):
            predicted[batch.rows] = batch.predicted
            yield batch

    cpgs, examples = importance(batches(), clock, sample_table(cohort)["age"].to_numpy())
    if held_out:
        telling = telling_cpgs(cpgs["weight"])
        betas = pd.DataFrame(explainer.betas(telling), sample_ids(cohort), telling)
        write_training_samples(folder, betas, optimism=predicted - held_out.predicted)
    return Explanation(explainer, cohort, clock, cpgs, examples, predicted, held_out)


def explain_samples(
    explanation: Explanation,
    routes: pd.DataFrame | None,
    *,
    levels: Sequence[str],
    genes: pd.Series,
    top: int,
    groups: pd.DataFrame | None,
    cells: pd.DataFrame | None,
) -> SampleExplanations:
    """Why samples and groups read higher than expected: by CpG and, along `routes`, by `levels` such as the gene.

    `genes` has each CpG's first gene. A CpG counts as leading in a fold if it is among the `top` there.
    The differences in `groups`, which were adjusted for the fractions in `cells`, are divided in the same way.
    """
    samples, cpgs, held_out = sample_table(explanation.cohort), explanation.explainer.cpgs, explanation.held_out
    clocks = held_out.clocks if held_out else [explanation.clock]
    tests = held_out.tests if held_out else [np.ones(len(samples), bool)]
    carried = {} if routes is None else {level: Level(*share_matrix(routes, cpgs, level)) for level in levels}
    collector, stability = Collector(samples, cpgs, carried), Stability(clocks)
    parts = None if groups is None else GroupParts(groups, samples, cells, cpgs)
    for batch in explanation.explainer.deviations(clocks, tests, held_out.slope if held_out else None):
        collector.add(batch.rows, clocks[batch.fold].cpgs.index, batch.deviations)
        stability.add(batch)
        if parts:
            parts.add(batch.rows, clocks[batch.fold].cpgs.index, batch.deviations)
    means = collector.group_table(_FEATURES_PER_GROUP).reindex(
        columns=list(People.declared_tables()["group_years"].types)
    )
    people = People(
        outcome=explanation.clock.outcome,
        group_parts=parts.table(collector.levels) if parts else None,
        out_of_fold=held_out is not None,
        genes=genes[genes != ""].to_dict(),
        sample_years=collector.sample_table(),
        group_years=means.assign(people=people_in_groups(means, samples, person_codes(samples))),
        ages=samples[["age"]].assign(predicted_age=(held_out or explanation).predicted).reset_index(),
    )
    listed = explanation.cpgs.index
    return SampleExplanations(people, stability.table(listed, top) if held_out else pd.DataFrame(index=listed))
