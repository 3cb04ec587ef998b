"""Applying a clock to an input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpgtrace.clocks.clock import Clock
from cpgtrace.clocks.prediction import MIN_COVERAGE, acceleration, predict_ages, with_default_means
from cpgtrace.cohort.sheet import find_column
from cpgtrace.errors import InputError
from cpgtrace.explain.contributions import contributions
from cpgtrace.files import replacing, write_csv
from cpgtrace.pipeline.loading import Input
from cpgtrace.progress import say

_WELL_COVERED = 0.9


def with_means_of(clock: Clock, cohort: Input, manifest: pd.DataFrame | None) -> Clock:
    """The clock with a cohort's means in place of its own, where the cohort has the CpG."""
    if clock.interval:
        raise InputError("--means is for published clocks and coefficient files; a trained clock has its own.")
    means = pd.DataFrame(cohort.read(clock.cpgs.index, manifest), columns=clock.cpgs.index).mean().astype(float)
    return replace(clock, cpgs=clock.cpgs.assign(mean=means.fillna(clock.cpgs["mean"])))


def run_predict(
    clock: Clock,
    data: Input,
    manifest: pd.DataFrame | None,
    covariates: Sequence[str],
    min_coverage: float | None,
    years_path: Path | None,
) -> pd.DataFrame:
    samples = data.samples
    for name in covariates:
        find_column(samples, name)
    if covariates and samples["age"].isna().all():
        raise InputError("--covariates adjust age acceleration, which needs the samples' ages.")
    betas = data.read(clock.cpgs.index, manifest)
    ages = predict_ages(clock, betas, MIN_COVERAGE if min_coverage is None else min_coverage)
    ages.insert(0, "sample_id", samples.index)
    predicted = ages["predicted_age"].to_numpy()
    if samples["age"].notna().any():
        ages = ages.assign(age=samples["age"].to_numpy()).join(acceleration(predicted, samples, covariates))
    for note in [
        *data.notes,
        *(f"{count:,} samples have no age: {why}." for why, count in ages["note"].value_counts().items() if why),
    ]:
        say(note)
    if partial := ages["coverage"][~np.isnan(predicted)].lt(_WELL_COVERED).sum():
        say(
            f"{partial:,} samples have under {_WELL_COVERED:.0%} of the clock, "
            "so their ages are drawn towards its mean."
        )
    if years_path:
        years, baseline = contributions(with_default_means(clock), betas)
        table = pd.DataFrame(np.where(np.isnan(predicted)[:, None], np.nan, years), columns=list(clock.cpgs.index))
        table = ages[["sample_id", "predicted_age"]].assign(baseline=baseline).join(table)
        if years_path.suffix == ".parquet":
            with replacing(years_path) as draft:
                table.to_parquet(draft, index=False)
        else:
            write_csv(table, years_path)
    return ages[[*ages.columns.drop("note"), "note"]]
