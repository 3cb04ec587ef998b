"""Any table as a DataFrame of text: CSV, TSV and their like, compressed or not, or an Excel workbook."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from cpgtrace.errors import InputError
from cpgtrace.runtime.files import reading
from cpgtrace.tabular.blocks import line_blocks
from cpgtrace.tabular.cells import parse_block
from cpgtrace.tabular.layout import IsHeader, Layout, read_layout
from cpgtrace.tabular.workbook import is_workbook, tabs_as_csv

Header = Literal["present", "optional", "absent"]


@contextmanager
def open_table(
    path: Path, kind: str, *, header: Header = "present", is_header: IsHeader | None = None
) -> Iterator[Layout]:
    """The layout of a table, for `table_pieces`. Errors inside the block are reported as faults of the file.

    `kind` is like "a manifest". `is_header` knows the header by its cells, where titles could be taken for it. An
    "optional" header counts as one if it has no number above a number. Of a workbook the likeliest tab is read.
    """
    with reading(path, kind), _likeliest_tab(path, is_header) as layout:
        is_comment = layout.header[0].startswith("#")
        if not is_comment and (header == "absent" or (header == "optional" and not layout.has_names)):
            layout = layout.without_header()
        yield replace(layout, rows_may_be_short=True)


@contextmanager
def _likeliest_tab(path: Path, is_header: IsHeader | None) -> Iterator[Layout]:
    if not is_workbook(path):
        yield read_layout(path, is_header=is_header)
        return
    with tabs_as_csv(path) as tabs:
        layouts = [read_layout(copy, is_header=is_header, name=name) for name, copy in tabs.items()]
        yield next((layout for layout in layouts if is_header and is_header(layout.header)), layouts[0])


def table_pieces(layout: Layout, columns: Sequence[int] | None = None) -> Iterator[pd.DataFrame]:
    """The rows, some megabytes at a time, in all columns or in those at the given places. There is always a piece.

    Cells are text without padding, and empty where the file has nothing. See `values` for numbers and missing words.
    """
    places = range(len(layout.header)) if columns is None else columns
    names = [layout.header[place] for place in places]
    is_empty = True
    for block in line_blocks(layout):
        text = parse_block(block, layout, text=places).text
        piece = pa.table([text[place] for place in places], names=[str(order) for order in range(len(names))])
        is_empty = False
        yield piece.to_pandas().astype("str").set_axis(names, axis=1)
    if is_empty:
        yield pd.DataFrame(columns=names, dtype="str")


def whole_table(layout: Layout, columns: Sequence[int] | None = None) -> pd.DataFrame:
    """All of `table_pieces` as one. Of all columns, those that only trailing separators made are left out."""
    table = pd.concat(table_pieces(layout, columns), ignore_index=True)
    while columns is None and table.shape[1] > 1 and not table.columns[-1] and table.iloc[:, -1].eq("").all():
        table = table.iloc[:, :-1]
    return table


def read_table(path: Path, kind: str) -> pd.DataFrame:
    """A whole table that has a header, as text. `kind` is like "a manifest"."""
    with open_table(path, kind) as layout:
        return whole_table(layout)


def read_labelled(path: Path, kind: str = "a table") -> pd.DataFrame:
    """A table as text, by the names in its header and in its first column. Empty columns are left out."""
    cells = read_table(path, kind)
    if cells.empty:
        raise InputError(f"{path} has a header but no rows.")
    cells = cells.loc[:, cells.ne("").any().to_numpy()]
    return cells.iloc[:, 1:].set_axis(pd.Index(cells.iloc[:, 0]).rename(None))
