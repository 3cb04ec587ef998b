"""Methylation values in delimited text, with CpGs in rows or in columns."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cpgtrace.cohort.columns import cpg_share, find_measurements, is_cpg, refuse_repeats
from cpgtrace.cohort.delimited import MISSING, Cells, Layout, is_number, line_blocks, split_lines
from cpgtrace.cohort.source import Rows, Source, in_threads
from cpgtrace.errors import InputError
from cpgtrace.files import reading

_KIND = "a table of methylation values"
_TRANSPOSE_BYTES = 64 * 2**20


def open_table(layout: Layout, known_samples: Collection[str] = ()) -> Source:
    """Open a table in either orientation. Where ids do not look like CpGs, `known_samples` settles which it is."""
    if not layout.preview:
        raise InputError(f"{layout.path} has a header but no rows.")
    columns = [[row[i] for row in layout.preview if i < len(row)] for i in range(min(len(layout.header), 3))]
    shares = [cpg_share(cells) for cells in columns]
    if is_cpg(layout.header[0]) and is_number(layout.header[-1]) and shares[0] > 0.5:
        raise InputError(f"{layout.path} has no header row. Add one that names the samples.")
    if max(shares) > 0.5:
        return _cpgs_in_rows(layout, int(np.argmax(shares)))
    if cpg_share(layout.header) > 0.25:
        return _samples_in_rows(layout, [i for i, name in enumerate(layout.header) if is_cpg(name)])
    if set(columns[0]) & set(known_samples) and not set(layout.header[1:]) & set(known_samples):
        return _samples_in_rows(layout, sorted(set(range(1, len(layout.header))) - _text_columns(layout)))
    return _cpgs_in_rows(layout, 0)


def _text_columns(layout: Layout) -> set[int]:
    """Columns that hold words and no number in the first rows."""
    whole = [row for row in layout.preview if len(row) >= len(layout.header)]
    return {
        column
        for column, cells in enumerate(zip(*whole, strict=False))
        if not any(map(is_number, cells)) and any(cell.lower() not in MISSING for cell in cells)
    }


def _cpgs_in_rows(layout: Layout, id_column: int) -> Source:
    measurements = find_measurements(layout.header, id_column, _text_columns(layout), layout.path)

    def rows(wanted: frozenset[str] | None) -> Iterator[Rows]:
        keep = pa.array(sorted(wanted)) if wanted and id_column == 0 and all(c[:2] == "cg" for c in wanted) else None

        def parse(block: bytes) -> Rows:
            lines = split_lines(block)
            if keep is not None:
                probes = pc.struct_field(pc.extract_regex(lines, r'^[\s"]*(?P<probe>[cC][gG]\d+)'), 0)
                lines = lines.filter(pc.is_in(pc.ascii_lower(probes), keep))
            cells = Cells(lines, layout)
            cpgs = cells.text(id_column)
            return Rows(cpgs, measurements.betas(lambda columns: cells.numbers(columns, cpgs.__getitem__)))

        with reading(layout.path, _KIND):
            yield from in_threads(parse, line_blocks(layout))

    return Source(str(layout.path), pd.DataFrame(index=measurements.samples), rows, measurements.notes)


def _samples_in_rows(layout: Layout, cpg_columns: list[int]) -> Source:
    """The columns that are not CpGs describe the samples, and the first of them names them."""
    described = sorted(set(range(len(layout.header))) - set(cpg_columns))
    if not described:
        raise InputError(f"{layout.path} has samples in rows but no column of sample ids. Add one as the first column.")

    def describe(block: bytes) -> pd.DataFrame:
        cells = Cells(split_lines(block), layout)
        return pd.DataFrame({column: cells.text(column) for column in described}, dtype="str")

    sheet = pd.concat(in_threads(describe, line_blocks(layout)), ignore_index=True)
    counts_rows = list(sheet[described[0]]) in ([str(i + first) for i in range(len(sheet))] for first in (0, 1))
    named_next = len(described) > 1 and described[1] == 1 and sheet[1].is_unique and not is_number(sheet[1][0])
    id_column = described[1 if counts_rows and named_next and not layout.header[0] else 0]
    ids = list(sheet[id_column])
    refuse_repeats(ids, layout.path)
    sheet = sheet[[i for i in described if i != id_column and layout.header[i]]]
    sheet = sheet.set_axis([layout.header[i] for i in sheet], axis=1).set_axis(ids)

    def parse(block: bytes) -> np.ndarray:
        cells = Cells(split_lines(block), layout)
        return cells.numbers(np.array(cpg_columns), lambda row: cells.text(id_column)[row])

    def rows(_: frozenset[str] | None) -> Iterator[Rows]:
        with reading(layout.path, _KIND):
            yield from transpose_on_disk(
                in_threads(parse, line_blocks(layout)), [layout.header[i] for i in cpg_columns], len(ids)
            )

    return Source(str(layout.path), sheet, rows)


def transpose_on_disk(sample_rows: Iterator[np.ndarray], cpgs: list[str], samples: int) -> Iterator[Rows]:
    """Turn pieces of samples x all CpGs into pieces of CpGs x all samples, through a private scratch file."""
    with tempfile.TemporaryDirectory(prefix="cpgtrace-") as scratch, (Path(scratch) / "values").open("w+b") as file:
        for piece in sample_rows:
            file.write(np.ascontiguousarray(piece, np.float32).data)
        width = max(_TRANSPOSE_BYTES // (4 * samples), 1)
        for start in range(0, len(cpgs), width):
            names = cpgs[start : start + width]
            values = np.empty((samples, len(names)), np.float32)
            for sample in range(samples):
                file.seek(4 * (sample * len(cpgs) + start))
                file.readinto(values[sample].data)
            yield Rows(names, values.T)
