"""The command line."""

from __future__ import annotations

import atexit
import errno
import gc
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from cpgtrace import api
from cpgtrace.errors import InputError
from cpgtrace.progress import show_progress

if TYPE_CHECKING:
    import pandas as pd

    from cpgtrace.pipeline.folder import Run

T = TypeVar("T")
app = typer.Typer(
    help="Train DNA-methylation age clocks and trace them to CpGs, enhancers, genes and processes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="A store, a data file, a GEO accession, or sequencing files.")
]
ClockName = Annotated[
    str, typer.Argument(help="A run or clock folder, a published clock's name, or a coefficient file.")
]
Folder = Annotated[str, typer.Option("--out", help="The folder for the results.")]
Samples = Annotated[str | None, typer.Option(help="A sample sheet: CSV, TSV, xlsx or a series matrix.")]
Age = Annotated[str | None, typer.Option(help="The column of ages, where more than one could be.")]
Scale = Annotated[Literal["auto", "beta", "percent", "m-value"], typer.Option(help="What the values are.")]
MinDepth = Annotated[int | None, typer.Option(min=1, help="Sequencing: the reads that a beta needs. [default: 5]")]
Genome = Annotated[str | None, typer.Option(help="Sequencing: a FASTA, to merge strands where the files give none.")]
Manifest = Annotated[
    str | None, typer.Option(help="An array manifest, to match probes and sequenced sites by position.")
]
FileScale = Annotated[
    float | None,
    typer.Option("--adult-age", min=0, help="For a coefficient file: the adult age of its transform, or 0 for years."),
]
_CELLS = "A CpG x cell type reference, to estimate each sample's fractions."
Tree = Annotated[str | None, typer.Option(help="Relatedness from a tree in Newick or Nexus.")]
Genotypes = Annotated[str | None, typer.Option(help="Relatedness from genotypes in VCF or a table.")]
Covariance = Annotated[str | None, typer.Option(help="Relatedness from a square table.")]
RelatedBy = Annotated[
    str | None, typer.Option(help="The column, such as breed, whose values that file has; alone, a column of families.")
]
Proxies = Annotated[str | None, typer.Option(help="A table of stand-ins for names that the file lacks.")]
Csv = Annotated[str, typer.Option("--out", help="The CSV file to write.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a running Dask scheduler.")]
Cluster = Annotated[str | None, typer.Option(metavar="PROFILE.toml", help="A cluster profile.")]
Workers = Annotated[int | None, typer.Option(help="Local worker processes. [default: a thread per core]")]
Memory = Annotated[str | None, typer.Option(help="Total memory of the local cluster, such as 6GB.")]


def _call(function: Callable[..., T], options: dict[str, Any]) -> T:
    """A command's options have the names of its function's parameters. Those not given keep the function's defaults."""
    with show_progress():
        return function(**{name: value for name, value in options.items() if value is not None})


def _show(table: pd.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, cells in table.items():
        shown.add_column(str(name), justify="right" if cells.dtype.kind in "if" else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(
            *(Text(f"{cell:.2f}".replace("nan", "") if isinstance(cell, float) else str(cell)) for cell in row)
        )
    Console(width=None if sys.stdout.isatty() else 160).print(shown)


def _summarise(finished: Run) -> None:
    import pandas as pd

    record = finished.record
    if record.get("simulated"):
        print("These data are simulated. Nothing here is a result about real people.")
    if "clock" in record:
        print(f"Out-of-fold error in years. The saved clock is {record['clock']}.")
        _show(finished.metrics.iloc[:, :6])
    if (finished.folder / "validation.csv").exists():
        _show(finished.table("validation")[["cohort", "model", "mean_abs_error", "r", "note"]].fillna({"note": ""}))
    if "biological_age" in record:
        print(record["biological_age"])
    if "planted_and_found" in record:
        _show(pd.DataFrame(record["planted_and_found"]))
    print(f"Report: {finished.report}")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cpgtrace {version('cpgtrace')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Folder = "cpgtrace-demo",
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Run the whole job on a simulated study."""
    finished = _call(api.demo, locals())
    _summarise(finished)


@app.command()
def run(
    job: Annotated[str, typer.Argument(metavar="JOB.toml")],
    out: Annotated[str | None, typer.Option(help="The folder for the results. [default: results/JOB]")] = None,
    base: Annotated[str | None, typer.Option(help="Where the job's paths start. [default: beside it]")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the inputs and estimate memory and disk.")
    ] = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Run a job file, or resume a run that was stopped."""
    options = {name: value for name, value in locals().items() if name != "dry_run"}
    if dry_run:
        stages = _call(api.plan, options)
        print("The job and its inputs are in order. Estimated needs:")
        _show(stages)
    else:
        _summarise(_call(api.run, options))


@app.command()
def ingest(
    data: Inputs,
    out: Annotated[str, typer.Option(help="The store to write.")],
    samples: Samples = None,
    age: Age = None,
    scale: Scale = "auto",
    min_depth: MinDepth = None,
    max_missing: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Sequencing: the share of samples that may lack a site. [default: 0.8]"),
    ] = None,
    genome: Genome = None,
    manifest: Manifest = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Write methylation data to a Zarr store."""
    _call(api.ingest, locals())
    print(f"Store: {out}")


@app.command()
def train(
    data: Inputs,
    out: Folder,
    samples: Samples = None,
    folds: Annotated[
        str | None, typer.Option(metavar="N|COLUMN", help="A count, or a column of folds. [default: 5]")
    ] = None,
    repeats: Annotated[int | None, typer.Option(help="How often to repeat the cross-validation. [default: 1]")] = None,
    group: Annotated[str | None, typer.Option(help="The column of donors. [default: one named like donor]")] = None,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="The models to compare. [default: a stack and its members]")
    ] = None,
    age: Age = None,
    adult_age: Annotated[float | None, typer.Option(help="Where the age transform turns linear. [default: 20]")] = None,
    scale: Scale = "auto",
    seed: int = 0,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Cross-validate models, save a clock and explain it."""
    finished = _call(api.train, locals())
    _summarise(finished)


@app.command()
def predict(
    clock: ClockName,
    data: Inputs,
    out: Csv,
    samples: Samples = None,
    covariates: Annotated[
        str | None, typer.Option(metavar="A,B", help="Columns to adjust the acceleration for.")
    ] = None,
    cells: Annotated[str | None, typer.Option(help=f"{_CELLS} The acceleration is adjusted for them.")] = None,
    contributions: Annotated[str | None, typer.Option(help="Also write each CpG's years, as CSV or .parquet.")] = None,
    means: Annotated[str | None, typer.Option(help="A cohort whose means stand in for missing CpGs.")] = None,
    manifest: Manifest = None,
    genome: Genome = None,
    min_depth: MinDepth = None,
    min_coverage: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The share of the clock's weight that an age needs. [default: 0.3]"),
    ] = None,
    adult_age: FileScale = None,
    age: Age = None,
    scale: Scale = "auto",
) -> None:
    """Predict ages with a trained or published clock."""
    ages = _call(api.predict, locals())
    print(
        f"Ages of {ages['predicted_age'].count():,} samples, at a median coverage of "
        f"{ages['coverage'].median():.0%}: {out}"
    )


@app.command()
def clocks() -> None:
    """List the published clocks."""
    _show(api.list_clocks())


@app.command()
def export(clock: ClockName, out: Csv, adult_age: FileScale = None) -> None:
    """Write a linear clock as an RnBeads predictor."""
    print(f"Predictor: {api.export(clock, out, adult_age=adult_age)}")


@app.command()
def trace(
    what: Annotated[str, typer.Argument(metavar="CPG_LIST|CLOCK")],
    out: Folder,
    reference: Annotated[
        str | None, typer.Option(metavar="JOB.toml", help="Use this job's [reference]. [default: download hg19]")
    ] = None,
    background: Annotated[str | None, typer.Option(help="The CpGs that could have been chosen.")] = None,
    data: Annotated[str | None, typer.Option(help="Also explain the clock on these samples.")] = None,
    samples: Samples = None,
    adult_age: FileScale = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Trace CpGs or a clock to enhancers, genes and processes."""
    finished = _call(api.trace, locals())
    _show(finished.table("reach"))
    _summarise(finished)


@app.command()
def scan(
    fasta: Annotated[str, typer.Argument(help="A genome, plain or compressed.")],
    out: Annotated[str, typer.Option(help="The BED file to write.")],
    motif: Annotated[
        list[str] | None, typer.Option(metavar="ID|NAME|FILE", help="May be repeated. [default: MA0157.2]")
    ] = None,
    min_score: Annotated[float | None, typer.Option(help="The threshold in bits. [default: 8]")] = None,
    p_value: Annotated[float | None, typer.Option(help="The threshold as a p-value instead.")] = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Find a motif on both strands of a genome."""
    hits = _call(api.scan, locals())
    print(f"{len(hits):,} hits: {out}")


@app.command()
def ewas(
    data: Inputs,
    formula: Annotated[str, typer.Option(help='The model of each CpG, such as "age * weight + sex".')],
    out: Csv,
    samples: Samples = None,
    reduced: Annotated[str | None, typer.Option(help="A smaller model, for a likelihood-ratio test.")] = None,
    boxcox: Annotated[bool, typer.Option("--boxcox", help="Transform each CpG first.")] = False,
    tree: Tree = None,
    genotypes: Genotypes = None,
    covariance: Covariance = None,
    related_by: RelatedBy = None,
    proxies: Proxies = None,
    heritability: Annotated[
        float | None, typer.Option(help="The share of the error that follows relatedness. [default: by CpG]")
    ] = None,
    cells: Annotated[str | None, typer.Option(help=f"{_CELLS} They join the model.")] = None,
    manifest: Manifest = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also draw Manhattan, QQ and volcano plots.")
    ] = None,
    age: Age = None,
    scale: Scale = "auto",
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Test every CpG for association, in unrelated or related samples."""
    sites = _call(api.ewas, locals())
    print(f"{len(sites):,} CpGs: {out}")


@app.command()
def relate(
    out: Folder,
    data: Annotated[list[str] | None, typer.Argument(metavar="[INPUT]...", help="For the Mantel test.")] = None,
    samples: Samples = None,
    tree: Tree = None,
    genotypes: Genotypes = None,
    covariance: Covariance = None,
    related_by: RelatedBy = None,
    proxies: Proxies = None,
    traits: Annotated[str | None, typer.Option(metavar="A,B", help="Columns for Pagel's lambda.")] = None,
    permutations: Annotated[int, typer.Option(min=0, help="Of the Mantel test.")] = 100_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Measure how closely traits and methylation follow relatedness."""
    finished = _call(api.relate, locals())
    _summarise(finished)


@app.command()
def deconvolve(
    data: Inputs,
    cells: Annotated[str, typer.Option(help=_CELLS)],
    out: Csv,
    manifest: Manifest = None,
    scale: Scale = "auto",
) -> None:
    """Estimate cell-type fractions."""
    fractions = _call(api.deconvolve, locals())
    print(f"Fractions of {len(fractions):,} samples: {out}")


@app.command()
def simulate(
    samples: Annotated[int, typer.Option(min=1)],
    cpgs: Annotated[int, typer.Option(min=1)],
    out: Annotated[str, typer.Option(help="A store, or a series matrix if it ends in .txt or .txt.gz.")],
    seed: int = 0,
    missing: Annotated[float, typer.Option(help="The share of values to leave out.")] = 0.0,
) -> None:
    """Write a simulated cohort."""
    _call(api.simulate, locals())
    print(f"A simulated cohort of {samples:,} samples x {cpgs:,} CpGs: {out}")


def main() -> None:
    # Loading the libraries makes a million lasting objects, which the collector would go through again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="cpgtrace")
    except (InputError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        advice = ". Make room and run the same command again; finished work is kept." if full else ""
        print(f"Error: {error}{advice}", file=sys.stderr)
        sys.exit(1)
