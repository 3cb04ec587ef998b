"""bedGraph and its extensions, as Bismark, MethylDackel, BSBolt, BISCUIT and modkit write them. All count from 0."""

import re
from dataclasses import replace

from cpgtrace.errors import InputError
from cpgtrace.readers.sequencing.bismark import merged_signs
from cpgtrace.readers.sequencing.columns import CallColumns, Counts, Unit
from cpgtrace.readers.sequencing.recognition import Shape, call_format

# How MethylDackel's track line ends.
_UNITS: dict[str, Unit] = {
    "logit transformed methylation fractions": "logit",
    "methylation fractions": "fraction",
    "methylation levels": "percent",
}
_NO_LEVELS = re.compile(r'\b(methylation counts|coverage|depth)"', re.IGNORECASE)
_OTHER_CONTEXT = re.compile(r" (CHG|CHH)( merged)? (logit transformed )?methylation")
_PLAIN_HEADING = re.compile(r"V4|(data)?value|score|beta|level|fraction|percent(age)?|meth(ylation)?\w*", re.IGNORECASE)
# `modkit pileup --bedgraph` writes a file for each modification, motif and strand. A modification is a letter or a
# ChEBI number, and `CG0` is the base at offset 0 of CG.
_MODKIT_NAME = re.compile(
    r"((?P<prefix>.+)_)?(?P<code>[a-zA-Z]|\d{4,})(_(?P<motif>[ACGTURYSWKMBDHVN]+)(?P<offset>\d+))?"
    r"_(?P<strand>positive|negative|combined)"
)
_MODKIT_5MC = ("m", "C", "27551")


def _bed_columns(shape: Shape, counts: Counts) -> CallColumns:
    if context := _OTHER_CONTEXT.search(shape.track_line):
        raise InputError(
            f"{shape.file.name} holds calls in the context {context[1]}, as its track line says, and no CpGs."
        )
    return CallColumns(layout=shape.layout, counts=(counts,), end=2)


def _levels(shape: Shape) -> CallColumns | None:
    if shape.width != 4:
        return None
    if said := _NO_LEVELS.search(shape.track_line):
        raise InputError(
            f"{shape.file.name} holds numbers of reads and no methylation: its track line says {said[1]!r}. "
            "With MethylDackel, extract again without --counts."
        )
    unit: Unit = next((unit for words, unit in _UNITS.items() if words in shape.track_line), "unknown")
    return _bed_columns(shape, Counts(sample=shape.sample, level=3, unit=unit))


def _is_cpg_motif(motif: str | None, offset: int) -> bool:
    """Without a motif, or with a bare C, a file has every cytosine, and only a genome tells the CpGs."""
    return motif is None or motif == "C" or motif[offset:].startswith("CG")


def _with_depth(shape: Shape) -> CallColumns | None:
    if shape.width != 5:
        return None
    counts = Counts(sample=shape.sample, level=3, unit="fraction", depth=4)
    modkit = _MODKIT_NAME.fullmatch(shape.sample)
    if not modkit or ".bedgraph" not in shape.file.path.name.lower():
        return _bed_columns(shape, counts)
    if modkit["code"] not in _MODKIT_5MC or not _is_cpg_motif(modkit["motif"], int(modkit["offset"] or 0)):
        raise InputError(f"By its name, {shape.file.name} holds modkit's calls of something else than 5mC in CpGs.")
    sample = modkit["prefix"] or shape.file.path.resolve().parent.name
    columns = _bed_columns(shape, replace(counts, sample=sample))
    return replace(columns, default_strand=-1 if modkit["strand"] == "negative" else 1)


def _with_counts(shape: Shape) -> CallColumns | None:
    if shape.width != 6:
        return None
    return _bed_columns(shape, Counts(sample=shape.sample, level=3, unit="unknown", methylated=4, unmethylated=(5,)))


def _is_bare_bed(shape: Shape) -> bool:
    """Under a header that names samples, the same columns are a table by position."""
    return shape.is_bed and (len(shape.names) < 4 or bool(_PLAIN_HEADING.fullmatch(shape.names[3])))


LEVELS = call_format(
    name="bedgraph", title="bedGraph with levels but no read counts", columns=_levels, has_marks=_is_bare_bed
)
WITH_DEPTH = call_format(
    name="bedgraph-depth", title="bedGraph with a fraction and a depth", columns=_with_depth, has_marks=_is_bare_bed
)
WITH_COUNTS = call_format(
    name="bedgraph-counts",
    title="bedGraph with read counts, counting from 0",
    columns=_with_counts,
    has_marks=lambda shape: merged_signs(shape)[1],
)
