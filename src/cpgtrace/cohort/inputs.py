"""Opening any input as a `Source`, with its sample sheet joined."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from cpgtrace.cohort.delimited import read_layout
from cpgtrace.cohort.series_matrix import is_series_matrix, open_series_matrix
from cpgtrace.cohort.sheet import join_sheet, read_sheet, tidy_samples
from cpgtrace.cohort.source import Source
from cpgtrace.cohort.text_table import open_table
from cpgtrace.cohort.workbook import as_csv
from cpgtrace.errors import InputError
from cpgtrace.files import reading


@contextmanager
def open_source(path: Path, sheet_path: Path | None = None, age_column: str | None = None) -> Iterator[Source]:
    """Open a data file. Only its header and its sample sheet are read so far."""
    if re.search(r"(\.idat(\.gz)?|_RAW\.tar)$", path.name, re.IGNORECASE):
        raise InputError(
            f"{path} is raw array data. Turn IDAT files into betas with SeSAMe, minfi or methylprep first."
        )
    sheet = read_sheet(sheet_path) if sheet_path else None
    with ExitStack() as stack:
        with reading(path, "methylation data"):
            text = stack.enter_context(as_csv(path))
            if is_series_matrix(text):
                source = open_series_matrix(text)
            else:
                source = open_table(read_layout(text), [] if sheet is None else set(sheet.to_numpy().ravel()))
        samples = source.samples
        if sheet is not None:
            samples, notes = join_sheet(samples, sheet, str(sheet_path))
            source.notes.extend(notes)
        yield replace(source, name=str(path), samples=tidy_samples(samples, age_column))
