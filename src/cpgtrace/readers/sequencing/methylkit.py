"""methylKit's call files, and its tables of one sample or of united ones. All count from 1."""

import re

from cpgtrace.errors import InputError
from cpgtrace.readers.sequencing.columns import CallColumns, Counts
from cpgtrace.readers.sequencing.recognition import POSITION, Shape, call_format

_CALL_FILE = ["chr", "base", "strand", "coverage", "freqc"]
_TABLE = ["chr", "start", "end", "strand"]
# Above a database's rows: `#SI:a,b` names the samples, and `#CT:CpG` the context.
_SLOT = re.compile(r"#(?P<name>[A-Z]{2}):(?P<value>.*)")


def _start_of(names: list[str], shape: Shape) -> int | None:
    """Where the header has `names` in a row. An id or R's row names may come before them."""
    header = [name.lower().lstrip("#") for name in shape.names[:10]]
    return next((first for first in (0, 1, 2) if header[first : first + len(names)] == names), None)


def _is_named(shape: Shape) -> bool:
    first = _start_of(_TABLE, shape)
    has_counts = first is not None and "numcs" in "".join(shape.names[first + 5 : first + 6]).lower()
    return has_counts or _start_of(_CALL_FILE, shape) is not None


def _slots(shape: Shape) -> dict[str, str]:
    matches = (_SLOT.fullmatch(line.strip('"\t,; ')) for line in shape.layout.above)
    return {match["name"]: match["value"] for match in matches if match}


def _sample_names(shape: Shape, count: int) -> list[str]:
    names = re.split("[,;]", _slots(shape).get("SI", ""))
    return names if len(names) == count and all(names) else shape.samples(count)


def _refuse_other_tables(shape: Shape, first: int) -> None:
    """methylKit keeps other contexts, and the counts of tiles and regions, in the same columns."""
    context = _slots(shape).get("CT", "CpG")
    if context.upper().startswith("CH"):
        raise InputError(f"{shape.file.name} holds calls in the context {context}, as its header says, and no CpGs.")
    if shape.holds(first + 1, POSITION) and shape.holds(first + 2, POSITION):
        bounds = zip(shape.positions(first + 1), shape.positions(first + 2), strict=False)
        if any(end - start > 1 for start, end in bounds):
            raise InputError(f"{shape.file.name} holds methylKit's counts of regions. Give those of single bases.")


def _columns(shape: Shape) -> CallColumns | None:
    first = _start_of(_CALL_FILE, shape)
    if first is not None:
        counts = [Counts(sample=shape.sample, depth=first + 3, level=first + 4)]
        strand = first + 2
    else:
        # Each sample has a coverage, Cs and Ts. Only the last two are calls.
        first = _start_of(_TABLE, shape) or 0
        starts = range(first + len(_TABLE), shape.width, 3)
        if not starts or (shape.width - starts[0]) % 3:
            return None
        _refuse_other_tables(shape, first)
        samples = zip(_sample_names(shape, len(starts)), starts, strict=True)
        counts = [Counts(sample=sample, methylated=start + 1, unmethylated=(start + 2,)) for sample, start in samples]
        strand = first + 3
    return CallColumns(
        layout=shape.layout, counts=tuple(counts), chrom=first, position=first + 1, first_base=1, strand=strand
    )


def _is_tabix_table(shape: Shape) -> bool:
    """The files behind methylKit's databases are its tables without the header. Uniting leaves NA for no reads."""
    if shape.names or not (shape.spans == {0} or "RS" in _slots(shape)) or not shape.holds(3, "[+*-]"):
        return False
    if not all(shape.holds(place, r"\d+|NA") for place in (4, 5, 6)):
        return False
    counts = zip(shape.layout.column(4), shape.layout.column(5), shape.layout.column(6), strict=False)
    measured = (map(int, cells) for cells in counts if "NA" not in cells)
    return all(coverage >= cs + ts for coverage, cs, ts in measured)


METHYLKIT = call_format(
    name="methylkit", title="methylKit's calls", columns=_columns, has_marks=_is_tabix_table, is_named=_is_named
)
