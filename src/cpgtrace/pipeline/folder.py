"""The run folder. Results are drafted, and replace the earlier ones only when the whole run has succeeded."""

import json
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from cpgtrace.errors import InputError
from cpgtrace.files import write_csv
from cpgtrace.progress import say
from cpgtrace.tables import TABLES

# Marks a folder as cpgtrace's, and lists the results in it. Nothing else there is ever replaced or removed.
MARKER = ".cpgtrace"
_LIBRARIES = ("cpgtrace", "dask", "distributed", "lightgbm", "numba", "numpy", "pandas", "scikit-learn", "shap", "zarr")


@dataclass(frozen=True)
class Run:
    """A finished run folder."""

    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def clock(self) -> Path:
        return self.folder / "clock"

    @property
    def record(self) -> dict[str, Any]:
        return json.loads((self.folder / "run.json").read_text("utf-8"))

    def table(self, name: str) -> pd.DataFrame:
        """A result table, such as "metrics" or "cpgs", with ids as they were given."""
        text = [column for column, kind in TABLES[name].types.items() if kind == "s"]
        table = pd.read_csv(
            self.folder / f"{name}.csv", dtype=dict.fromkeys(text, "str"), keep_default_na=False, na_values=""
        )
        return table.assign(
            **{column: table[column].str.replace(r"^'(?=[=@+\t\r-])", "", regex=True) for column in text}
        )

    @property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics")

    @property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")


def check_folder(out: Path) -> None:
    if out.exists() and not (out / MARKER).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and was not written by cpgtrace, so it is left alone. Choose another --out.")


class Draft:
    """Where a run writes. `stores` outlasts runs, so that an unchanged input is not parsed again."""

    def __init__(self, out: Path) -> None:
        self.path, self.stores = out / ".draft", out / "stores"
        self.record: dict[str, Any] = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {"python": platform.python_version(), "xgboost": _xgboost_version()}
            | {n: version(n) for n in _LIBRARIES},
            "inputs": [],
            "stage_seconds": {},
        }

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds = self.record["stage_seconds"][name] = round(time.perf_counter() - start, 2)
        say(f"{name}: {seconds:.1f} s")

    def write(self, name: str, table: pd.DataFrame) -> None:
        write_csv(
            table.reindex(columns=list(dict.fromkeys([*TABLES[name].types, *table.columns]))), self.path / f"{name}.csv"
        )


def _xgboost_version() -> str:
    return version("xgboost" if platform.system() == "Darwin" else "xgboost-cpu")


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


@contextmanager
def drafting(out: Path) -> Iterator[Draft]:
    check_folder(out)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch() if not (out / MARKER).exists() else None
    try:
        lock = FileLock(out / f"{MARKER}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    draft = Draft(out)
    try:
        with lock:
            for leftover in [draft.path, *draft.stores.glob(".partial-*")]:
                _remove(leftover)
            draft.path.mkdir()
            try:
                yield draft
                (draft.path / "run.json").write_text(json.dumps(draft.record, indent=2), "utf-8")
                _publish(draft.path, out)
            finally:
                _remove(draft.path)
    finally:
        with suppress(OSError):
            draft.stores.rmdir()
        if is_new and all(path.name.startswith(MARKER) for path in out.iterdir()):
            _remove(out)


def _publish(draft: Path, out: Path) -> None:
    """run.json goes first and comes last, so a folder that has one is whole and of one run."""
    earlier = {Path(name).name for name in (out / MARKER).read_text("utf-8").split()} - {"", ".."}
    names = sorted((path.name for path in draft.iterdir() if path.name[0] != "."), key=lambda name: name == "run.json")
    (out / MARKER).write_text("\n".join(sorted(earlier | set(names))), "utf-8")
    for name in ["run.json", *earlier, *names]:
        _remove(out / name)
    for name in names:
        (draft / name).replace(out / name)
    (out / MARKER).write_text("\n".join(names), "utf-8")
