"""How closely traits and methylation follow the samples' relatedness."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from cpgtrace.cohort.sheet import is_simulated
from cpgtrace.cohort.store import Cohort
from cpgtrace.compute import Compute, Mapper
from cpgtrace.pipeline.folder import MARKER, Draft, Run, check_folder, drafting
from cpgtrace.pipeline.loading import Input
from cpgtrace.progress import say
from cpgtrace.relatedness.covariance import Relatedness
from cpgtrace.relatedness.mantel import mantel, methylation_distances
from cpgtrace.relatedness.pagel import pagel_lambda
from cpgtrace.report.page import Section, write_report
from cpgtrace.report.relatedness import relatedness_section
from cpgtrace.sites.formula import numeric_column

# The test's time grows with the square of the samples, and this many already settle it.
MOST_MANTEL_SAMPLES = 1_000


def trait_signals(relatedness: Relatedness, samples: pd.DataFrame, traits: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"trait": name} | pagel_lambda(relatedness, numeric_column(samples, name)) for name in traits)


def describe_relatives(
    mapper: Mapper,
    relatedness: Relatedness,
    signals: pd.DataFrame,
    cohort: Cohort | None,
    permutations: int,
    seed: int,
    draft: Draft,
) -> Section:
    """Write the traits' `signals` and, given a cohort, its distances and their Mantel test."""
    if len(signals):
        draft.write("trait_signals", signals)
    tested = None
    if cohort and permutations:
        drawn = np.random.default_rng(seed).permutation(len(cohort.samples)) < MOST_MANTEL_SAMPLES
        cohort = cohort.take(drawn, "at random")
        ids, distances = cohort.samples.index, methylation_distances(mapper, cohort.betas)
        tested = mantel(mapper, distances, relatedness.distances(ids), permutations, seed)
        draft.write("mantel", pd.DataFrame([tested]))
        draft.write("methylation_distances", _with_names(pd.DataFrame(distances, ids, ids)))
    section = relatedness_section(relatedness, signals, tested)
    for finding in section.findings:
        say(finding)
    return section


def _with_names(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.rename(columns={"name": "name_"}).reset_index(names="name")


def run_relatedness(
    relatedness: Relatedness,
    samples: pd.DataFrame,
    traits: Sequence[str],
    data: Input | None,
    permutations: int,
    seed: int,
    out: Path,
    compute: Compute,
) -> Run:
    check_folder(out, trains=False)
    signals = trait_signals(relatedness, samples, traits)
    with ExitStack() as stack:
        mapper, draft = stack.enter_context(compute.mapper()), stack.enter_context(drafting(out))
        cohort = stack.enter_context(data.passing_cohort(mapper, out / MARKER)) if data else None
        draft.record["settings"] = {"relatedness": relatedness.about, "permutations": permutations, "seed": seed}
        draft.write("covariance", _with_names(relatedness.covariance))
        section = describe_relatives(mapper, relatedness, signals, cohort, permutations, seed, draft)
        subtitle = f"{len(samples):,} samples"
        write_report(draft.path / "report.html", "Relatedness", subtitle, [section], is_simulated(samples), False)
    return Run(out)
