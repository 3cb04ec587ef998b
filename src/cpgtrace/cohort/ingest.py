"""Streaming a source into a store."""

from pathlib import Path
from typing import Any

import pandas as pd

from cpgtrace.cohort.probes import probe_names, without_replicates
from cpgtrace.cohort.scale import TO_BETA, Scale, ScaleEvidence
from cpgtrace.cohort.source import Source
from cpgtrace.cohort.store import Betas, Cohort, StoreWriter, beta_array, is_store, open_store
from cpgtrace.errors import InputError, listing
from cpgtrace.files import replacing


def check_store_target(out: Path) -> None:
    if out.exists() and not is_store(out) and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not a cpgtrace store, so it is left alone. Choose another --out.")


def write_store(
    source: Source, out: Path, scale: Scale = "auto", sources: list[dict[str, Any]] | None = None
) -> Cohort:
    """Write `source` to a store at `out`. An earlier store there is replaced only once the new one is whole.

    Values go to disk as they come. If the whole file then shows that they need converting, or that some probes have
    replicates, they are copied once more.
    """
    check_store_target(out)
    with replacing(out) as draft:
        evidence = ScaleEvidence(source.samples.index)
        writer = StoreWriter(draft, len(source.samples))
        for cpgs, values in source.rows(None):
            evidence.add(values)
            writer.append(cpgs, values)
        found = evidence.decide(scale, source.name)
        names = probe_names(writer.cpgs)
        notes = source.notes + conversion_notes(evidence, found, names)
        if found == "beta" and names.is_unique and "" not in names:
            writer.cpgs = list(names)
        else:
            writer.close()
            raw = Betas(beta_array(draft.rename(f"{draft}.raw")))
            writer = StoreWriter(draft, len(source.samples))
            for cpgs, values in without_replicates(raw, names):
                writer.append(cpgs, TO_BETA[found](values))
        writer.finish(source.samples, notes, sources or [])
    return open_store(out)


def conversion_notes(evidence: ScaleEvidence, scale: str, names: pd.Index) -> list[str]:
    notes = [] if scale == "beta" else [f"Converted values from the {scale} scale to betas."]
    if len(repeated := names[names.duplicated() & (names != "")].unique()):
        notes.append(f"Averaged the replicates of {len(repeated):,} probes: {listing(repeated)}.")
    if nameless := (names == "").sum():
        notes.append(f"Left out {nameless:,} rows without a CpG id.")
    if empty := evidence.empty_samples:
        notes.append(f"{len(empty):,} samples have no values: {listing(empty)}.")
    return notes
