"""Comparing clocks between groups, along a number or by survival."""

from typing import Annotated

import typer

from cpgtrace.api import comparison as api
from cpgtrace.cli.options import (
    CELLS_HELP,
    Age,
    ArrayFiles,
    Control,
    FileScale,
    Folder,
    Format,
    Genome,
    Inputs,
    Manifest,
    MinDepth,
    Preprocess,
    Samples,
    Scale,
)
from cpgtrace.cli.prediction import Clocks
from cpgtrace.cli.running import call, summarise


def compare(
    clocks: Clocks,
    data: Inputs,
    out: Folder,
    samples: Samples = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of groups, or of a number.")] = None,
    survival: Annotated[str | None, typer.Option(metavar="TIME,EVENT", help="The columns for a Cox model.")] = None,
    control: Control = None,
    covariates: Annotated[
        str | None, typer.Option(metavar="A,B", help="Columns to adjust for, beside age and study.")
    ] = None,
    cells: Annotated[str | None, typer.Option(help=f"{CELLS_HELP} Effects are adjusted for them.")] = None,
    robust: Annotated[bool, typer.Option("--robust", help="Allow for unequal variances.")] = False,
    precomputed: Annotated[
        bool, typer.Option("--precomputed", help="The clocks are columns of the input, a table of samples.")
    ] = False,
    reference: Annotated[
        str | None,
        typer.Option(metavar="JOB.toml", help="Find genes with this job's [reference]. [default: download hg19]"),
    ] = None,
    manifest: Manifest = None,
    genome: Genome = None,
    min_depth: MinDepth = None,
    preprocess: Preprocess = None,
    array_files: ArrayFiles = None,
    min_coverage: Annotated[
        float | None, typer.Option(min=0, max=1, help="The share of a clock's weight that a value needs.")
    ] = None,
    adult_age: FileScale = None,
    unit: Annotated[str | None, typer.Option(help="For a coefficient file that predicts no age: its unit.")] = None,
    age: Age = None,
    scale: Scale = "auto",
    format: Format = None,
) -> None:
    """Test whether clocks differ between groups, or go with a number or with survival."""
    summarise(call(api.compare, locals()))
