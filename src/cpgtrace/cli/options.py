"""The options that several commands take."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="A store, a data file, a GEO accession, or a file for each sample."),
]
ClockName = Annotated[
    str, typer.Argument(help="A run or clock folder, a published clock's name, or a coefficient file.")
]
Folder = Annotated[str, typer.Option("--out", help="The folder for the results.")]
Samples = Annotated[str | None, typer.Option(help="A sample sheet: CSV, TSV, xlsx or a series matrix.")]
Format = Annotated[
    str | None, typer.Option(help="The input's format, such as bismark-merged, where the file does not prove one.")
]
Age = Annotated[str | None, typer.Option(help="The column of ages, where more than one could be.")]
Control = Annotated[
    str | None, typer.Option(metavar="LEVEL", help="The reference level. [default: one named like controls]")
]
Scale = Annotated[Literal["auto", "beta", "percent", "m-value"], typer.Option(help="What the values are.")]
MinDepth = Annotated[int | None, typer.Option(min=1, help="Sequencing: the reads that a beta needs. [default: 5]")]
Genome = Annotated[str | None, typer.Option(help="Sequencing: a FASTA, to merge strands and keep only CpGs.")]
Preprocess = Annotated[
    Literal["sesame", "noob", "raw"] | None,
    typer.Option(help="IDAT files: how to turn them into betas. [default: sesame]"),
]
ArrayFiles = Annotated[
    str | None,
    typer.Option(help="IDAT files: a folder with the arrays' address and mask files, instead of downloading them."),
]
Manifest = Annotated[
    str | None, typer.Option(help="An array manifest, to match probes and sequenced sites by position.")
]
FileScale = Annotated[
    float | None,
    typer.Option("--adult-age", min=0, help="For a coefficient file: the adult age of its transform, or 0 for years."),
]
CELLS_HELP = "A panel of cell types (blood, blood-12, cord-blood, saliva, ...) or a table of purified cells."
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
