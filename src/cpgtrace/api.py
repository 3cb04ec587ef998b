"""The public functions. Each command is a thin call to one of them; heavy libraries load only when it runs.

`data` is a store, a data file, a URL, a GEO accession, a list of sequencing files, a DataFrame or an xarray Dataset.
`samples` is a sample sheet: a file or a DataFrame. `Where` lists the keywords that say where to compute.
Any path may be an fsspec URL.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from cpgtrace.errors import InputError
from cpgtrace.locations import is_url, location

if TYPE_CHECKING:
    import pandas as pd

    from cpgtrace.cohort.counts import CallFilter
    from cpgtrace.cohort.scale import Scale
    from cpgtrace.compute import Compute
    from cpgtrace.job import Job
    from cpgtrace.pipeline.folder import Run
    from cpgtrace.pipeline.loading import PathLike


class Where(TypedDict, total=False):
    """Where to compute: on a `scheduler`, by a `cluster` profile, or on local `workers` within `memory`."""

    scheduler: str | None
    cluster: PathLike | None
    workers: int | None
    memory: str | None


def _compute(where: Where) -> Compute:
    from cpgtrace.compute import Compute

    return Compute(**where)


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _listed(names: Any) -> list[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names)


def _call_filter(min_depth: int | None, max_missing: float | None, genome: PathLike | None) -> CallFilter:
    from cpgtrace.cohort.counts import CallFilter
    from cpgtrace.reference.catalogue import fetch
    from cpgtrace.reference.genome import open_genome

    return CallFilter(
        **_given(min_depth=min_depth, max_missing=max_missing, genome=genome and open_genome(fetch(str(genome))))
    )


def _file(name: PathLike | None) -> Path | None:
    from cpgtrace.reference.catalogue import fetch

    return fetch(str(name)) if name else None


def _manifest(name: PathLike | None) -> pd.DataFrame | None:
    from cpgtrace.reference.manifest import read_manifest

    return read_manifest(path) if (path := _file(name)) else None


def _check_not_input(out: PathLike | None, *inputs: Any) -> None:
    names = [name for given in inputs for name in (given if isinstance(given, list | tuple) else [given])]
    if out and location(out).resolve() in [
        location(name).resolve() for name in names if isinstance(name, str | os.PathLike) and not is_url(name)
    ]:
        raise InputError(f"{out} is an input, and would be overwritten. Choose another --out.")
    if out and location(out).is_dir():
        raise InputError(f"{out} is a folder; name a file.")


def _job(job: PathLike, base: PathLike | None) -> Job:
    from cpgtrace.job import Job, read_job

    return read_job(location(job), Job, location(base) if base else None)


def _folder_for(job: PathLike, out: PathLike | None) -> Path:
    return location(out or Path("results", location(job).stem))


def demo(
    out: PathLike = "cpgtrace-demo",
    **where: Unpack[Where],
) -> Run:
    """Simulate a study with a known truth and run the whole job on it."""
    from cpgtrace.pipeline.demo import run_demo

    return run_demo(location(out), _compute(where))


def run(
    job: PathLike,
    out: PathLike | None = None,
    *,
    base: PathLike | None = None,
    **where: Unpack[Where],
) -> Run:
    """Run a job file, whose paths start at `base` or beside it. `out` defaults to `results/` and the file's name."""
    from cpgtrace.pipeline.run import run_job

    return run_job(_job(job, base), _folder_for(job, out), _compute(where))


def plan(
    job: PathLike,
    out: PathLike | None = None,
    *,
    base: PathLike | None = None,
    **where: Unpack[Where],
) -> pd.DataFrame:
    """Check a job file and its inputs, and estimate each stage's memory and disk. Nothing is run."""
    from cpgtrace.pipeline.run import plan_job

    return plan_job(_job(job, base), _folder_for(job, out), _compute(where))


def ingest(
    data: Any,
    out: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    age: str | None = None,
    scale: Scale = "auto",
    min_depth: int | None = None,
    max_missing: float | None = None,
    genome: PathLike | None = None,
    manifest: PathLike | None = None,
    **where: Unpack[Where],
) -> Path:
    """Write a store that `xarray.open_zarr` opens. Several tables or stores are pooled, with every CpG of any."""
    from cpgtrace.pipeline.ingest import ingest_on_cluster, run_ingest
    from cpgtrace.progress import say

    settings = age, scale, _call_filter(min_depth, max_missing, genome), _manifest(manifest)
    if any(where.values()):
        notes = ingest_on_cluster(_compute(where), data, location(out), samples, *settings)
    else:
        notes = run_ingest(data, location(out), samples, *settings)
    for note in notes:
        say(note)
    return location(out)


def train(
    data: Any,
    out: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    folds: int | str | None = None,
    repeats: int | None = None,
    group: str | None = None,
    models: str | Sequence[str] | None = None,
    age: str | None = None,
    adult_age: float | None = None,
    scale: Scale = "auto",
    seed: int = 0,
    **where: Unpack[Where],
) -> Run:
    """Cross-validate models, save a clock and explain it. A job file offers more: selection, tracing, validation."""
    from cpgtrace.job import Job
    from cpgtrace.pipeline.loading import is_name
    from cpgtrace.pipeline.run import run_job
    from cpgtrace.settings import validated

    names = [data] if is_name(data) else data if isinstance(data, list | tuple) else None
    cohort = _given(source=[str(name) for name in names or ["in memory"]], age=age, scale=scale)
    cohort |= {"samples": str(samples)} if is_name(samples) else {}  # type: ignore[arg-type]
    settings = _given(folds=folds, repeats=repeats, group=group, models=models and _listed(models), adult_age=adult_age)
    content = {"name": f"Age clock from {Path(cohort['source'][0]).name if names else 'data in memory'}", "seed": seed}
    job = validated(Job, content | {"cohorts": [cohort], "train": settings, "qc": {"pca": False}}, "Settings")
    in_memory = _given(data=None if names else data, samples=None if is_name(samples) else samples)
    return run_job(job, location(out), _compute(where), in_memory)


def predict(
    clock: PathLike,
    data: Any,
    out: PathLike | None = None,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    covariates: str | Sequence[str] = (),
    cells: PathLike | None = None,
    contributions: PathLike | None = None,
    means: Any = None,
    manifest: PathLike | None = None,
    genome: PathLike | None = None,
    min_depth: int | None = None,
    min_coverage: float | None = None,
    adult_age: float | None = None,
    age: str | None = None,
    scale: Scale = "auto",
) -> pd.DataFrame:
    """Each sample's age by a trained clock's folder, a published clock's name or a coefficient file."""
    from cpgtrace.clocks.published import load_clock
    from cpgtrace.csv_output import write_csv
    from cpgtrace.pipeline.loading import open_input
    from cpgtrace.pipeline.predict import run_predict, with_means_of

    for target in (out, contributions):
        _check_not_input(target, clock, data, samples, means, manifest, cells)
    loaded, sites, calls = (
        load_clock(str(clock), adult_age),
        _manifest(manifest),
        _call_filter(min_depth, None, genome),
    )
    if means is not None:
        with open_input(means, scale=scale, calls=calls) as opened:
            loaded = with_means_of(loaded, opened, sites)
    with open_input(data, samples, age, scale, calls) as opened:
        ages = run_predict(
            loaded,
            opened,
            sites,
            _listed(covariates),
            min_coverage,
            location(contributions) if contributions else None,
            _file(cells),
        )
    if out:
        write_csv(ages, location(out))
    return ages


def list_clocks() -> pd.DataFrame:
    """The published clocks that `predict`, `trace` and jobs know by name."""
    import pandas as pd

    from cpgtrace.clocks.published import PUBLISHED

    table = pd.DataFrame({"name": name} | vars(about) for name, about in PUBLISHED.items())
    return table[["name", "source", "tissue", "platform", "licence"]]


def export(clock: PathLike, out: PathLike, *, adult_age: float | None = None) -> Path:
    """Write a linear clock as an RnBeads predictor."""
    from cpgtrace.clocks.coefficients import write_rnbeads
    from cpgtrace.clocks.published import load_clock

    _check_not_input(out, clock)
    write_rnbeads(load_clock(str(clock), adult_age), location(out))
    return location(out)


def trace(
    what: PathLike | Sequence[str],
    out: PathLike,
    *,
    reference: PathLike | None = None,
    background: PathLike | Sequence[str] | None = None,
    data: Any = None,
    samples: PathLike | pd.DataFrame | None = None,
    adult_age: float | None = None,
    **where: Unpack[Where],
) -> Run:
    """Trace CpGs or a clock with the [reference] of a job file, or else with downloaded hg19 data for blood.

    With `data`, the clock is also explained in years on those samples.
    """
    from cpgtrace.cohort.probes import probe_names
    from cpgtrace.job import BLOOD_HG19, Annotation, read_job
    from cpgtrace.pipeline.trace import read_cpg_list, run_trace

    settings = read_job(location(reference), Annotation) if reference else BLOOD_HG19
    subject = str(what) if isinstance(what, str | os.PathLike) else probe_names(list(what)).unique()
    if not len(subject):
        raise InputError("There are no CpGs to trace.")
    universe = None
    if background is not None:
        universe = (
            read_cpg_list(location(background))
            if isinstance(background, str | os.PathLike)
            else probe_names(list(background))
        )
    return run_trace(
        subject,
        settings,
        location(out),
        _compute(where),
        universe,
        data,
        samples,
        adult_age,
    )


def scan(
    fasta: PathLike,
    out: PathLike | None = None,
    *,
    motif: PathLike | Sequence[PathLike] | None = None,
    min_score: float | None = None,
    p_value: float | None = None,
    **where: Unpack[Where],
) -> pd.DataFrame:
    """Motif hits on both strands, as a table and, with `out`, as BED6. The default is FOXO3 at 8 bits."""
    from cpgtrace.motifs.matrices import FOXO3, load_motifs
    from cpgtrace.motifs.scan import scan_genome, write_bed
    from cpgtrace.reference.catalogue import fetch
    from cpgtrace.reference.genome import open_genome

    names = [motif] if isinstance(motif, str | os.PathLike) else list(motif or [FOXO3])
    _check_not_input(out, fasta, names)
    motifs = load_motifs([str(name) for name in names], min_score, p_value)
    with _compute(where).mapper() as mapper:
        genome = open_genome(fetch(str(fasta)))
        for path in () if genome.url else (genome.fasta, genome.index):
            mapper.require_visible(path)
        hits = scan_genome(mapper, genome, motifs)
    if out:
        write_bed(hits, location(out))
    return hits


def ewas(
    data: Any,
    out: PathLike | None = None,
    *,
    formula: str,
    samples: PathLike | pd.DataFrame | None = None,
    reduced: str | None = None,
    boxcox: bool = False,
    tree: PathLike | None = None,
    genotypes: PathLike | None = None,
    covariance: PathLike | None = None,
    related_by: str | None = None,
    proxies: PathLike | Mapping[str, str] | None = None,
    heritability: float | None = None,
    cells: PathLike | None = None,
    manifest: PathLike | None = None,
    report: PathLike | None = None,
    age: str | None = None,
    scale: Scale = "auto",
    **where: Unpack[Where],
) -> pd.DataFrame:
    """Fit `formula` to every CpG: by least squares, or by generalised least squares if the samples are related."""
    from cpgtrace.csv_output import write_csv
    from cpgtrace.pipeline.ewas import Question, adjusted_for_cells, run_ewas, write_plots
    from cpgtrace.pipeline.loading import load_relatedness, open_input
    from cpgtrace.progress import say

    relatives = _given(tree=tree, genotypes=genotypes, covariance=covariance, by=related_by, proxies=proxies)
    for target, other in ((out, report), (report, out)):
        _check_not_input(target, other, data, samples, cells, manifest, *relatives.values())
    question, sites, profiles = Question(formula, reduced, boxcox, heritability), _manifest(manifest), _file(cells)
    with open_input(data, samples, age, scale) as opened:
        complete = question.complete(opened.samples)
        related = load_relatedness(complete, **relatives) if relatives else None
        if opened.source:
            question.association(complete, related)
        with (
            _compute(where).mapper() as mapper,
            opened.passing_cohort(mapper, location(out) if out else None) as cohort,
        ):
            for note in cohort.notes:
                say(note)
            if profiles:
                question, cohort = adjusted_for_cells(question, cohort, profiles, sites)
            found = run_ewas(mapper, cohort, question, related)
    table = found.sites.reset_index()
    if out:
        write_csv(table, location(out))
    if report:
        write_plots(found, complete, sites, location(report))
    return table


def relate(
    out: PathLike,
    *,
    data: Any = None,
    samples: PathLike | pd.DataFrame | None = None,
    tree: PathLike | None = None,
    genotypes: PathLike | None = None,
    covariance: PathLike | None = None,
    related_by: str | None = None,
    proxies: PathLike | Mapping[str, str] | None = None,
    traits: str | Sequence[str] = (),
    permutations: int = 100_000,
    seed: int = 0,
    **where: Unpack[Where],
) -> Run:
    """The samples' covariance, Pagel's lambda of `traits` and, with `data`, the Mantel test against methylation."""
    from cpgtrace.pipeline.loading import load_relatedness, open_input, sheet_alone
    from cpgtrace.pipeline.relatives import run_relatedness

    with nullcontext() if data is None else open_input(data, samples) as opened:
        table = opened.samples if opened else sheet_alone(samples)
        related = load_relatedness(table, related_by, proxies, tree=tree, genotypes=genotypes, covariance=covariance)
        return run_relatedness(
            related, table, _listed(traits), opened, permutations, seed, location(out), _compute(where)
        )


def deconvolve(
    data: Any, out: PathLike | None = None, *, cells: PathLike, manifest: PathLike | None = None, scale: Scale = "auto"
) -> pd.DataFrame:
    """Each sample's fractions of the cell types in the reference `cells`, and how well that reference fits it."""
    from cpgtrace.cells import deconvolve, read_cell_reference, unsuited
    from cpgtrace.csv_output import write_csv
    from cpgtrace.pipeline.loading import open_input
    from cpgtrace.progress import say
    from cpgtrace.reference.catalogue import fetch

    _check_not_input(out, data, cells, manifest)
    profiles = read_cell_reference(fetch(str(cells)))
    with open_input(data, scale=scale) as opened:
        table = deconvolve(opened.read(profiles.index, _manifest(manifest)).betas, profiles, opened.samples.index)
    if count := unsuited(table).sum():
        say(f"For {count:,} samples the reference fits no better than a single level, so their fractions mean nothing.")
    table = table.reset_index()
    if out:
        write_csv(table, location(out))
    return table


def simulate(samples: int, cpgs: int, out: PathLike, *, seed: int = 0, missing: float = 0.0) -> Path:
    """Write a simulated cohort: as a GEO series matrix if `out` ends in .txt or .txt.gz, and otherwise as a store."""
    from cpgtrace.cohort.ingest import write_store
    from cpgtrace.simulation.cohort import SimulatedCohort

    cohort, path = SimulatedCohort(samples, cpgs, seed, missing), location(out)
    if path.name.endswith((".txt", ".txt.gz")):
        cohort.write_series_matrix(path)
    else:
        write_store(cohort.source(), path, "beta", [{"role": "simulation", "seed": seed, "missing": missing}])
    return path
