"""A job's cohorts: filtered, aligned, freed of shared samples, and pooled for training."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpgtrace.clocks.folds import check_ages
from cpgtrace.clocks.training import splits_for
from cpgtrace.cohort.duplicates import find_duplicates
from cpgtrace.cohort.pooling import aligned, pool_samples, shared_cpgs, write_pooled
from cpgtrace.cohort.sheet import find_column
from cpgtrace.cohort.store import Cohort
from cpgtrace.errors import InputError, listing
from cpgtrace.job import CohortEntry, Job
from cpgtrace.pipeline.folder import Draft
from cpgtrace.pipeline.loading import Input
from cpgtrace.reference.intervals import chromosome
from cpgtrace.reference.manifest import locate


@dataclass(frozen=True)
class Cohorts:
    """`each` is every cohort after its filter. `training` pools those that train."""

    each: dict[str, Cohort]
    training: Cohort
    validation: dict[str, Cohort]
    duplicates: pd.DataFrame


def passes_filter(samples: pd.DataFrame, entry: CohortEntry) -> np.ndarray:
    keep = ~(
        samples["age"].lt(-np.inf if entry.min_age is None else entry.min_age)
        | samples["age"].gt(np.inf if entry.max_age is None else entry.max_age)
    )
    for name, values in entry.where.items():
        cells = samples[find_column(samples, name)]
        text = cells.astype("str").str.lower()
        for value in values:
            if not (cells.eq(value) | text.eq(str(value).lower())).any():
                raise InputError(
                    f"No sample of {entry.name} has {name} = {value!r}. It has: {listing(cells.dropna().unique(), 20)}."
                )
        keep &= cells.isin(values) | text.isin([str(value).lower() for value in values])
    if not keep.any():
        raise InputError(f"No sample of {entry.name} passes its filter.")
    return keep.to_numpy()


def check_samples(job: Job, inputs: Mapping[str, Input]) -> None:
    """Everything about samples and folds that can be refused before a value is read."""
    tables = {}
    for entry in job.cohorts:
        samples = inputs[entry.name].samples
        if samples["age"].isna().all():
            check_ages(samples["age"], inputs[entry.name].name)
        if entry.role == "train":
            tables[entry.name] = samples[passes_filter(samples, entry)].dropna(subset="age")
        else:
            passes_filter(samples, entry)
    samples = pool_samples(tables) if len(tables) > 1 else next(iter(tables.values()))
    check_ages(samples["age"], listing(inputs[name].name for name in tables))
    splits_for(samples, job)
    for column in [job.train.zscore_within, *(step.within for step in job.select if step.by == "recurrence")]:
        if column:
            find_column(samples, column)


def load_cohorts(job: Job, inputs: Mapping[str, Input], draft: Draft, manifest: pd.DataFrame | None) -> Cohorts:
    each = {}
    for entry in sorted(job.cohorts, key=lambda entry: entry.role != "train"):
        cohort = inputs[entry.name].cohort(draft.stores / f"{entry.name}.zarr")
        draft.record["inputs"] += [{"cohort": entry.name} | source for source in cohort.sources]
        cohort = cohort.take(passes_filter(cohort.samples, entry), "by the job's filter")
        each[entry.name] = cohort.take(cohort.samples["age"].notna().to_numpy(), "without an age")
    each = aligned(each, manifest)
    duplicates = find_duplicates(each)
    training = {entry.name: each[entry.name] for entry in job.cohorts if entry.role == "train"}
    leaked = duplicates[duplicates["other_cohort"].isin(training)]
    validation = {
        name: cohort.take(
            ~cohort.samples.index.isin(leaked["sample_id"][leaked["cohort"] == name]), "that are also trained on"
        )
        for name, cohort in each.items()
        if name not in training
    }
    if len(training) == 1:
        return Cohorts(each, next(iter(training.values())), validation, duplicates)
    return Cohorts(
        each,
        write_pooled(training, shared_cpgs(training), duplicates, draft.path / ".pooled.zarr"),
        validation,
        duplicates,
    )


def allowed_cpgs(job: Job, cpgs: pd.Index, manifest: pd.DataFrame | None) -> np.ndarray:
    allowed = np.ones(len(cpgs), bool)
    if job.screen.cpgs:
        if absent := [cpg for cpg in job.screen.cpgs if cpg not in cpgs]:
            raise InputError(f"screen.cpgs lists CpGs that the training data lacks: {listing(absent)}.")
        allowed &= cpgs.isin(job.screen.cpgs)
    if job.screen.exclude_chromosomes:
        sites = locate(cpgs, manifest)
        if sites.empty:
            raise InputError("screen.exclude_chromosomes needs a manifest of these CpGs under [reference].")
        allowed &= ~cpgs.isin(sites.index[sites["chrom"].isin(map(chromosome, job.screen.exclude_chromosomes))])
    return allowed
