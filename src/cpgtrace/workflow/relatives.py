"""How closely traits and methylation follow the samples' relatedness."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from cpgtrace.association.formula import numeric_column
from cpgtrace.association.relatedness.covariance import Relatedness
from cpgtrace.association.relatedness.pagel import pagel_lambda
from cpgtrace.cohort.columns import is_simulated
from cpgtrace.cohort.dataset import sample_ids
from cpgtrace.readers.opened import Input
from cpgtrace.results.framing import Heading
from cpgtrace.results.relatives import Relatives
from cpgtrace.runtime.compute import Compute
from cpgtrace.runtime.executor import Executor
from cpgtrace.runtime.outputs import SEAL
from cpgtrace.runtime.progress import say
from cpgtrace.workflow.folder import drafting
from cpgtrace.workflow.ownership import check_folder

# The test's time grows with the square of the samples, and this many already settle it.
MOST_MANTEL_SAMPLES = 1_000


def trait_signals(relatedness: Relatedness, samples: pd.DataFrame, traits: Sequence[str]) -> pd.DataFrame:
    """A row for each trait, with Pagel's lambda and its test."""
    rows = [{"trait": name} | pagel_lambda(relatedness, numeric_column(samples, name))._asdict() for name in traits]
    return pd.DataFrame(rows).rename(columns={"strength": "lambda"})


def _with_names(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.rename(columns={"name": "name_"}).reset_index(names="name")


def describe_relatives(
    executor: Executor,
    relatedness: Relatedness,
    signals: pd.DataFrame,
    cohort: xr.Dataset | None,
    *,
    permutations: int,
    seed: int,
) -> Relatives:
    """The traits' `signals` and, given a cohort, its distances and their Mantel test."""
    tables = {"trait_signals": signals} if len(signals) else {}
    if cohort is not None and permutations:
        from cpgtrace.association.relatedness.mantel import mantel, methylation_distances  # It loads numba.

        is_drawn = np.random.default_rng(seed).permutation(cohort.sizes["sample"]) < MOST_MANTEL_SAMPLES
        cohort = cohort.isel(sample=np.flatnonzero(is_drawn))
        ids, distances = sample_ids(cohort), methylation_distances(executor, cohort)
        test = mantel(executor, distances, relatedness.distances(ids), permutations=permutations, seed=seed)
        tables["mantel"] = pd.DataFrame([test])
        tables["methylation_distances"] = _with_names(pd.DataFrame(distances, ids, ids))
    groups = relatedness.groups
    result = Relatives(source=relatedness.about, samples=len(groups), groups=groups.nunique(), **tables)
    for finding in result.findings():
        say(finding)
    return result


def run_relatedness(
    relatedness: Relatedness,
    samples: pd.DataFrame,
    out: Path,
    *,
    traits: Sequence[str],
    data: Input | None,
    permutations: int,
    seed: int,
    compute: Compute,
) -> None:
    """Write the run folder of `cpgtrace relate`."""
    check_folder(out, [Relatives], inputs=data.files if data else ())
    signals = trait_signals(relatedness, samples, traits)
    settings = {"relatedness": relatedness.about, "permutations": permutations, "seed": seed}
    with compute.executor() as executor, drafting(out, settings) as draft, ExitStack() as stack:
        cohort = stack.enter_context(data.on(executor).passing_cohort(executor, out / SEAL)) if data else None
        result = describe_relatives(executor, relatedness, signals, cohort, permutations=permutations, seed=seed)
        draft.add(
            Heading(
                title="Relatedness",
                subtitle=f"{len(samples):,} samples",
                simulated=is_simulated(samples),
                per_sample=False,
            ),
            result.model_copy(update={"covariance": _with_names(relatedness.covariance)}),
        )
