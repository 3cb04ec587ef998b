"""The quality-control stage. Nothing here looks at ages to decide which samples stay."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cpgtrace.cohort.blocks import Blocks
from cpgtrace.cohort.dataset import cpg_ids, keep_samples, sample_ids, sample_table
from cpgtrace.cohort.names import positions
from cpgtrace.cohort.outliers import Components
from cpgtrace.cohort.people import person_codes, study_labels
from cpgtrace.cohort.platforms import platform_overlap
from cpgtrace.cohort.sex import FEWEST_PROBES, is_known_platform, predict_sex
from cpgtrace.reference.manifest import locate
from cpgtrace.results.quality import Quality
from cpgtrace.runtime.executor import Executor
from cpgtrace.workflow.cohorts import Cohorts
from cpgtrace.workflow.job import Job
from cpgtrace.workflow.summaries import histogram

_MOST_AGE_BINS = 25


class Checked(NamedTuple):
    """The samples to train on, and what was found about all of them."""

    cohort: xr.Dataset
    quality: Quality


def _yes_or_no(marks: pd.Series | np.ndarray) -> np.ndarray:
    return np.where(marks, "yes", "no")


def _well_measured(missing: pd.Series, origin: pd.Series, min_measured: float) -> np.ndarray:
    measured = 1 - missing
    usual = measured.groupby(origin, dropna=False).transform("median")
    return ((measured > 0) & (measured >= min_measured * usual)).to_numpy()


def _sexes(blocks: Blocks, cohort: xr.Dataset, studies: pd.Series, manifest: pd.DataFrame | None) -> pd.DataFrame:
    """The stated and the predicted sex, by sample, or no column where too few CpGs are known to lie on X."""
    sites = locate(cpg_ids(cohort), manifest)
    on_x = positions(sites.index[sites["chrom"] == "chrX"], cpg_ids(cohort))
    if len(on_x) < FEWEST_PROBES:
        return pd.DataFrame(index=studies.index)
    predicted = predict_sex(blocks, np.sort(on_x), studies, known_platform=is_known_platform(cpg_ids(cohort), manifest))
    sexes = sample_table(cohort).filter(["sex"]).join(predicted)
    stated = sexes.get("sex", pd.Series(index=sexes.index))
    is_wrong = stated.isin(["female", "male"]) & sexes["predicted_sex"].notna() & (stated != sexes["predicted_sex"])
    return sexes.assign(wrong_sex=_yes_or_no(is_wrong))


def _analyse(
    _: Executor, blocks: Blocks, studies: list[str], radius: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    components = Components(blocks, seed)
    return components.outliers(pd.Series(studies), radius), components.scores(np.arange(len(studies)))


def _histograms(table: pd.DataFrame, people: np.ndarray) -> pd.DataFrame:
    counted = ((table["used"] == "yes") & table["age"].notna()).to_numpy()
    ages = table["age"][counted]
    age_span = np.ptp(ages) if len(ages) else 0
    age_width = next((width for width in (0.1, 0.25, 0.5, 1, 2, 5) if age_span / width <= _MOST_AGE_BINS), 10)
    bins = {"age": histogram(ages, age_width, people[counted], table["study"][counted])}
    if table["missing"].any():
        bins["missing"] = _missing_shares(table["missing"], people)
    if "x_half_methylated" in table:
        stated = table.get("sex", pd.Series(index=table.index)).astype(object)
        series = "Stated: " + stated.where(stated.isin(["female", "male"]), "neither").astype("str")
        bins["x_half_methylated"] = histogram(table["x_half_methylated"], 0.025, people, series)
    return pd.concat(bins, names=["of"]).reset_index("of")


def _missing_shares(shares: pd.Series, people: np.ndarray) -> pd.DataFrame:
    """In percent, in about twenty bins."""
    return histogram(100 * shares, np.ceil(10 * shares.max()) / 2, people)


def _describe(
    table: pd.DataFrame, job: Job, cohorts: Cohorts, used: xr.Dataset, manifest: pd.DataFrame | None
) -> Quality:
    overlap = None
    if len(cohorts.each) > 1:
        cpgs = {name: cpg_ids(cohort) for name, cohort in cohorts.each.items()}
        overlap = platform_overlap(cpgs, {name: locate(names, manifest) for name, names in cpgs.items()})
    validation_notes = [
        f"{name}: {note}" for name, cohort in cohorts.validation.items() for note in cohort.attrs["notes"]
    ]
    by_cpg = pd.Series(used["cpg_missing"].values)
    pairs = cohorts.duplicates.groupby(["cohort", "other_cohort", "found_by"], as_index=False)
    return Quality(
        notes=[*used.attrs["notes"], *validation_notes],
        outliers=table["outlier"].eq("yes").sum() if "outlier" in table else None,
        outliers_removed=job.qc.remove_outliers,
        wrong_sex=table["wrong_sex"].eq("yes").sum() if "wrong_sex" in table else None,
        sex_called=bool("predicted_sex" in table and table["predicted_sex"].notna().any()),
        samples=table.reset_index(),
        duplicates=cohorts.duplicates if len(cohorts.each) > 1 or len(cohorts.duplicates) else None,
        platforms=overlap,
        duplicate_counts=pairs.agg(samples=("sample_id", "size"), people=("other_sample_id", "nunique")),
        histograms=_histograms(table, person_codes(sample_table(cohorts.training))),
        missing_by_cpg=_missing_shares(by_cpg, by_cpg.index.to_numpy()).drop(columns="people")
        if by_cpg.any()
        else pd.DataFrame(),
    )


def control_quality(executor: Executor, job: Job, cohorts: Cohorts, manifest: pd.DataFrame | None) -> Checked:
    """Leave out samples with too few values, check sexes, and look for outliers."""
    cohort, settings = cohorts.training, job.qc
    samples = sample_table(cohort)
    origin = samples.get("cohort", pd.Series(job.cohorts[0].name, samples.index)).astype("str")
    studies = study_labels(samples).replace("", None).fillna(origin).fillna("")
    table = pd.DataFrame({"age": samples["age"], "missing": cohort["sample_missing"].values, "study": studies})

    enough = _well_measured(table["missing"], origin, settings.min_measured)
    cohort, studies = keep_samples(cohort, enough, "with too few values"), studies[enough]
    blocks = Blocks(executor, cohort)
    table = table.join(_sexes(blocks, cohort, studies, manifest))
    if settings.pca or settings.remove_outliers:
        outliers, scores = executor.remembered(_analyse, blocks, list(studies), settings.radius, job.seed)
        table = table.join(pd.DataFrame(scores, studies.index, ["pc1", "pc2"]))
        table["outlier"] = _yes_or_no(table.index.isin(studies.index[outliers]))
        if settings.remove_outliers:
            cohort = keep_samples(cohort, ~outliers, "as outliers in their study")
    table["used"] = _yes_or_no(table.index.isin(sample_ids(cohort)))
    job.read_target(sample_table(cohort), "After quality control, the training data")
    return Checked(cohort, _describe(table, job, cohorts, cohort, manifest))
