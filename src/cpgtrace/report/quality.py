"""The section on the data: what was dropped or converted, ages, missing values, outliers, sex and platforms."""

import re

import numpy as np
import pandas as pd

from cpgtrace.errors import listing
from cpgtrace.report.figures import BLUE, PALETTE, figure, points, text, thinned
from cpgtrace.report.page import Block, Section, bullets, paragraph, table

_SMALLEST_COUNT = 5


def _counts(values: pd.Series | np.ndarray, edges: np.ndarray, per_sample: bool) -> dict[str, object]:
    counts = np.histogram(values, edges)[0]
    return {
        "type": "bar",
        "x": (edges[:-1] + edges[1:]) / 2,
        "y": np.where(per_sample | (counts >= _SMALLEST_COUNT), counts, 0),
    }


def _ages(samples: pd.DataFrame, per_sample: bool) -> Block:
    ages = samples["age"]
    width = next((w for w in (0.1, 0.25, 0.5, 1, 2, 5) if np.ptp(ages) / w <= 25), 10)
    edges = width * np.arange(np.floor(ages.min() / width), np.floor(ages.max() / width) + 2)
    studies = list(ages.groupby(samples["study"], sort=False))
    traces = [
        _counts(own, edges, per_sample) | {"name": text(study), "marker": {"color": PALETTE[i % len(PALETTE)]}}
        for i, (study, own) in enumerate(studies)
    ]
    caption = "Ages of the training samples." + ("" if per_sample else f" Counts below {_SMALLEST_COUNT} are hidden.")
    return figure(
        "ages",
        caption,
        traces,
        "Age (years)",
        "Samples",
        barmode="stack",
        bargap=0.05,
        showlegend=1 < len(studies) <= 20,
        legend={"orientation": "v", "x": 1, "y": 1, "yanchor": "top"},
    )


def _components(samples: pd.DataFrame) -> Block:
    placed = samples.dropna(subset="pc1").reset_index()
    outliers, (rows, note) = placed[placed["outlier"] == "yes"], thinned(placed)
    studies = list(rows.groupby("study", sort=False))
    traces = [
        points(own, "pc1", "pc2", PALETTE[i % len(PALETTE)], study if 1 < len(studies) <= 20 else None)
        for i, (study, own) in enumerate(studies)
    ]
    traces.append(
        points(outliers, "pc1", "pc2", name="Outlier")
        | {"marker": {"symbol": "circle-open", "size": 11, "color": "#222"}}
    )
    caption = (
        "The first two principal components of all training samples. Circled samples are outliers within their "
        "own study."
    )
    return figure(
        "principal-components",
        caption + note,
        traces,
        "PC 1 (standard deviations)",
        "PC 2 (standard deviations)",
        legend={"orientation": "v", "x": 1, "y": 1, "yanchor": "top"},
    )


def _missing(shares: pd.Series | np.ndarray, what: str, per_sample: bool) -> Block:
    trace = _counts(100 * shares, np.linspace(0, min(np.ceil(10 * shares.max()) * 10, 100), 21), per_sample) | {
        "marker": {"color": BLUE}
    }
    return figure(
        f"missing-by-{what}",
        f"Missing values by {what}.",
        [trace],
        "Values missing (%)",
        f"{what[0].upper()}{what[1:]}s",
        260,
        bargap=0.05,
    )


def _sex(samples: pd.DataFrame, per_sample: bool) -> tuple[list[str], list[Block]]:
    stated = samples.get("sex", pd.Series(index=samples.index)).where(lambda sex: sex.isin(["female", "male"]))
    wrong = samples.index[stated.notna() & samples["predicted_sex"].notna() & (stated != samples["predicted_sex"])]
    traces = [
        _counts(own, np.linspace(0, 1, 41), per_sample) | {"name": f"Stated: {sex}", "marker": {"color": colour}}
        for (sex, own), colour in zip(
            samples["x_half_methylated"].groupby(stated.astype(object).fillna("neither")), PALETTE, strict=False
        )
    ]
    named = f": {listing(wrong)}" if per_sample and len(wrong) else ""
    found = f"The X chromosome contradicts the stated sex of {len(wrong):,} samples{named}."
    caption = "Sex from the X chromosome, where females have many probes near one half."
    caption += f" {found}" if stated.notna().any() else ""
    drawn = figure("sex", caption, traces, "Share of X probes with beta 0.25 to 0.75", "Samples", 300, barmode="stack")
    return [found] if len(wrong) else [], [drawn]


def _outliers(outliers: pd.DataFrame, per_sample: bool) -> Block:
    if outliers.empty:
        return paragraph("No sample is an outlier on the first two components of its study.")
    named = f": {listing(outliers.index)}" if per_sample else ""
    fate = "left out" if (outliers["used"] == "no").all() else "kept; remove_outliers under [qc] leaves them out"
    return paragraph(f"{len(outliers):,} samples are outliers within their study{named}. They were {fate}.")


def quality_section(
    samples: pd.DataFrame,
    cpg_missing: np.ndarray,
    platforms: pd.DataFrame | None,
    duplicates: pd.DataFrame,
    notes: list[str],
    per_sample: bool,
) -> Section:
    # A note ends in a colon and a list where it names samples.
    notes = (
        notes
        if per_sample
        else [re.sub(r"( (?:samples?|rows|columns)\b[^:]*): .*", r"\1.", note, flags=re.DOTALL) for note in notes]
    )
    findings: list[str] = []
    blocks = [bullets(notes) if notes else paragraph("Nothing was dropped or converted.")]
    if "outlier" in samples:
        blocks.append(_outliers(samples[samples["outlier"] == "yes"], per_sample))
    if not samples["missing"].any():
        blocks.append(paragraph("No value is missing."))
    blocks.append(_ages(samples[samples["used"] == "yes"], per_sample))
    if "pc1" in samples and per_sample:
        blocks.append(_components(samples))
    if samples["missing"].any():
        blocks += [_missing(samples["missing"], "sample", per_sample), _missing(cpg_missing, "CpG", True)]
    if "predicted_sex" in samples:
        findings, more = _sex(samples, per_sample)
        blocks += more
    if platforms is not None:
        columns = {
            "cohort_a": "Cohort",
            "cohort_b": "and",
            "cpgs_a": "CpGs",
            "cpgs_b": "and",
            "shared_cpgs": "Shared CpGs",
            "shared_loci": "Shared loci",
        }
        blocks.append(
            table(
                platforms,
                columns,
                "Overlap between cohorts. Loci are sites widened by 50 bp each way and merged; they need positions.",
                {"shared_loci": ",.0f"},
            )
        )
    if len(duplicates):
        counts = duplicates.groupby(["cohort", "other_cohort", "found_by"]).size().rename("samples").reset_index()
        columns = {"cohort": "Cohort", "other_cohort": "Also in", "found_by": "Found by", "samples": "Samples"}
        blocks.append(table(counts, columns, "Samples that appear twice. None is ever both trained and tested on."))
    return Section("Data and quality", findings, blocks)
