"""The whole job on a simulated study, with what was planted beside what was found."""

from functools import partial
from pathlib import Path

import pandas as pd

from cpgtrace.results.cpgs import Cpgs
from cpgtrace.results.framing import Planted
from cpgtrace.results.groups import Groups
from cpgtrace.results.motifs import Motifs
from cpgtrace.results.tracing import Tracing
from cpgtrace.runtime.compute import Compute
from cpgtrace.runtime.locations import is_url
from cpgtrace.runtime.scratch import scratch_beside, scratch_folder
from cpgtrace.runtime.settings import validated
from cpgtrace.simulation.cohort import CASE_YEARS, SimulatedCohort
from cpgtrace.simulation.study import Truth, write_study
from cpgtrace.workflow.folder import Draft
from cpgtrace.workflow.job import Job
from cpgtrace.workflow.run import run_job

_SAMPLES, _CPGS, _TOP = 300, 6_000, 40
_SEED = 0


def _planted_and_found(truth: Truth, draft: Draft) -> Planted:
    top = draft.result(Cpgs).cpgs["cpg"][: len(truth.cpgs)]
    tracing, near = draft.result(Tracing), draft.result(Motifs).motifs[0].near_cpgs
    assert tracing.enrichment is not None and near is not None
    links, first_term = tracing.trace, tracing.enrichment.iloc[0]
    traced = links.loc[links["cpg"].isin(top) & links["enhancer"].notna(), "gene"]
    hits = pd.read_csv(draft.path / "motif_hits.bed", sep="\t", usecols=[0, 1], names=["chrom", "start"])
    sites_found = len(truth.motif_sites.merge(hits.drop_duplicates()))
    cases = draft.result(Groups).groups.query("group == 'case'").iloc[0]
    rows = [
        (
            f"{len(truth.cpgs)} strong age CpGs among {_CPGS:,}",
            f"{top.isin(truth.cpgs).sum()} of them in the top {len(top)}",
        ),
        (
            f"{len(truth.genes)} genes whose enhancers hold them",
            f"{pd.Series(truth.genes).isin(traced).sum()} traced through an enhancer",
        ),
        (
            f"One process of those genes, {truth.term}",
            f"The first term is {first_term['term']}, FDR {first_term['fdr']:.1g}",
        ),
        (
            f"{len(truth.motif_sites)} FOXO3 sites beside the CpGs",
            f"{sites_found} found; more than near matched probes, p = {near.p:.1g}",
        ),
        (
            f"Cases {CASE_YEARS:g} years older than controls",
            f"{cases['difference']:.1f} years (95% CI {cases['lower']:.1f} to {cases['upper']:.1f})",
        ),
    ]
    return Planted(planted_and_found=pd.DataFrame(rows, columns=["planted", "found"]))


def run_demo(out: Path, compute: Compute) -> None:
    """Simulate a cohort and its reference data, and run the default job on them."""
    cohort = SimulatedCohort(_SAMPLES, _CPGS, _SEED)
    # Beside the results, where the workers of a cluster can see the genome.
    with scratch_folder() if is_url(out) else scratch_beside(out) as folder:
        cohort.write_series_matrix(folder / "series_matrix.txt.gz")
        files, truth = write_study(cohort, folder)
        content = {
            "name": "A simulated study",
            "seed": _SEED,
            "cohorts": [{"name": "simulated", "source": "series_matrix.txt.gz"}],
            "reference": files,
            "trace": {"top": _TOP},
        }
        run_job(validated(Job, content, "demo", folder), out, compute, last_stage=partial(_planted_and_found, truth))
