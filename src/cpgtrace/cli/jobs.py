"""Running a job, and training a clock."""

from __future__ import annotations

from typing import Annotated

import typer

from cpgtrace.api import jobs as api
from cpgtrace.cli.options import (
    Age,
    ArrayFiles,
    Cluster,
    Control,
    Folder,
    Format,
    Inputs,
    Memory,
    Preprocess,
    Samples,
    Scale,
    Scheduler,
    Workers,
)
from cpgtrace.cli.running import call, show_table, summarise


def demo(
    out: Folder = "cpgtrace-demo",
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Run the whole job on a simulated study."""
    finished = call(api.demo, locals())
    summarise(finished)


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
        stages = call(api.plan, options)
        print("The job and its inputs are in order. Estimated needs:")
        show_table(stages)
    else:
        summarise(call(api.run, options))


def train(
    data: Inputs,
    out: Folder,
    samples: Samples = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Predict a number or two classes. [default: age]")
    ] = None,
    survival: Annotated[
        str | None, typer.Option(metavar="TIME,EVENT", help="Predict the hazard of an event, from these two columns.")
    ] = None,
    control: Control = None,
    covariates: Annotated[
        str | None, typer.Option(metavar="A,B", help="Sample columns that enter every model unpenalised.")
    ] = None,
    folds: Annotated[
        str | None, typer.Option(metavar="N|COLUMN", help="A count, or a column of folds. [default: 5]")
    ] = None,
    repeats: Annotated[int | None, typer.Option(help="How often to repeat the cross-validation. [default: 1]")] = None,
    group: Annotated[
        str | None, typer.Option(help="A column whose equal values stay in one fold, as donors always do.")
    ] = None,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="The models to compare. [default: a stack and its members]")
    ] = None,
    age: Age = None,
    adult_age: Annotated[float | None, typer.Option(help="Where the age transform turns linear. [default: 20]")] = None,
    format: Format = None,
    scale: Scale = "auto",
    preprocess: Preprocess = None,
    array_files: ArrayFiles = None,
    seed: int = 0,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
    cluster: Cluster = None,
) -> None:
    """Cross-validate models, save a clock and explain it."""
    finished = call(api.train, locals())
    summarise(finished)
