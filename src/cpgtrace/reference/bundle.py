"""All the reference data of a job, read and checked against each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pandas as pd

from cpgtrace.errors import InputError
from cpgtrace.reference.enhancers import read_enhancers, read_links
from cpgtrace.reference.genes import read_genes
from cpgtrace.reference.genome import Genome, check_sites, open_genome
from cpgtrace.reference.intervals import named_build, read_islands
from cpgtrace.reference.manifest import read_manifest
from cpgtrace.reference.ontology import GeneSets, read_gene_sets

T = TypeVar("T")


@dataclass(frozen=True)
class Reference:
    """Any part may be absent; the stages that need it are then left out. `files` names the file of each part."""

    build: str | None = None
    manifest: pd.DataFrame | None = None
    genes: pd.DataFrame | None = None
    enhancers: pd.DataFrame | None = None
    links: pd.DataFrame | None = None
    gene_sets: GeneSets | None = None
    genome: Genome | None = None
    islands: pd.DataFrame | None = None
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def traces(self) -> bool:
        """Whether anything could link a CpG to a gene."""
        named = self.manifest is not None and bool(self.manifest["genes"].notna().any())
        return named or self.genes is not None or self.links is not None


def common_build(declared: Mapping[str, str | None]) -> str | None:
    """The one build that all who declare one agree on."""
    by_build = {build: who for who, build in declared.items() if build}
    if len(by_build) > 1:
        raise InputError(
            "The reference data mix genome builds: " + ", ".join(f"{who} is {b}" for b, who in by_build.items()) + "."
        )
    return next(iter(by_build), None)


def read_reference(paths: Mapping[str, Path], build: str | None = None, cell_type: str | None = None) -> Reference:
    def read(part: str, reader: Callable[[Path], T]) -> T | None:
        return reader(paths[part]) if part in paths else None

    declared = {"`build`": build and (named_build(build) or build)} | {
        p.name: named_build(p.name) for p in paths.values()
    }
    manifest = read("manifest", read_manifest)
    build = common_build(declared | {"the manifest": None if manifest is None else manifest.attrs["build"]})
    genome = read("genome", open_genome)
    if genome and manifest is not None:
        check_sites(genome, manifest)
    return Reference(
        build,
        manifest,
        read("genes", read_genes),
        read("enhancers", read_enhancers),
        read("links", lambda path: read_links(path, cell_type)),
        read("annotations", lambda path: read_gene_sets(path, paths.get("ontology"))),
        genome,
        read("islands", read_islands),
        {part: path.name for part, path in paths.items()},
    )
