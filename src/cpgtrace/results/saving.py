"""Results in a folder: their tables as CSV, and in `REPORT_DATA` whatever else the report needs."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from cpgtrace.errors import InputError
from cpgtrace.results.base import Result
from cpgtrace.results.kinds import KINDS, TABLES
from cpgtrace.results.tables import Table
from cpgtrace.runtime.csv_output import read_result_csv, write_csv
from cpgtrace.runtime.files import reading

REPORT_DATA = "report-data"
_INDEX = "results.json"


def in_report_order(results: Iterable[Result]) -> list[Result]:
    """In the order of `KINDS`."""
    return sorted(results, key=lambda result: KINDS.index(type(result)))


def _path(folder: Path, kind: type[Result], name: str) -> Path:
    if kind.declared_tables()[name].for_figures:
        return folder / REPORT_DATA / f"{kind.__name__.lower()}.{name}.parquet"
    return folder / f"{name}.csv"


def _with_declared_columns(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    return rows.reindex(columns=list(dict.fromkeys([*table.types, *rows.columns])))


def save_results(results: Iterable[Result], folder: Path) -> None:
    """Write the results into `folder`, which is a draft on this machine."""
    (folder / REPORT_DATA).mkdir(parents=True, exist_ok=True)
    index = {}
    for result in in_report_order(results):
        kind, declared = type(result), result.declared_tables()
        for name, rows in result.tables().items():
            if declared[name].for_figures:
                rows.to_parquet(_path(folder, kind, name), index=False, use_dictionary=False, write_statistics=False)
            else:
                write_csv(_with_declared_columns(rows, declared[name]), _path(folder, kind, name))
        facts = json.loads(result.model_dump_json(exclude=set(declared)))
        index[kind.__name__] = {"facts": facts, "tables": list(result.tables())}
    (folder / REPORT_DATA / _INDEX).write_text(json.dumps(index), "utf-8")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """One of the `TABLES`, with ids as they were given."""
    if name not in TABLES:
        raise InputError(f"There is no result table {name!r}. There are: {', '.join(TABLES)}.")
    text = [column for column, kind in TABLES[name].types.items() if kind == "s"]
    with reading(path := folder / f"{name}.csv", "a result table"):
        return read_result_csv(path, text)


def _read(folder: Path, kind: type[Result], name: str) -> pd.DataFrame:
    if not kind.declared_tables()[name].for_figures:
        rows = read_table(folder, name)
        if absent := [column for column in TABLES[name].types if column not in rows]:
            raise InputError(f"{_path(folder, kind, name)} has lost its column {absent[0]!r}.")
        return rows
    with reading(path := _path(folder, kind, name), "a saved result"), path.open("rb") as file:
        return pq.ParquetFile(file).read().to_pandas()


def load_results(folder: Path) -> list[Result]:
    """What `save_results` wrote, in the order of the report."""
    path = folder / REPORT_DATA / _INDEX
    if not path.is_file():
        raise InputError(
            f"{folder} holds no saved results to draw. If cpgtrace 0.2.0 or earlier wrote it, run its command again."
        )
    with reading(path, "saved results"):
        index = json.loads(path.read_text("utf-8"))
        return [
            kind(**saved["facts"], **{name: _read(folder, kind, name) for name in saved["tables"]})
            for kind in KINDS
            if (saved := index.get(kind.__name__))
        ]
