"""Reading and writing files so that failures are named and nothing half-written is left."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import platformdirs
from isal import isal_zlib

from cpgtrace.errors import InputError


def cache_folder() -> Path:
    """Where downloads and unpacked genomes are kept."""
    return Path(os.environ.get("CPGTRACE_CACHE") or platformdirs.user_cache_path("cpgtrace"))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report what goes wrong while parsing `path` as a fault of that file. `kind` is like "a sample sheet"."""
    if not path.is_file():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; expected {kind}.")
    try:
        yield
    except (EOFError, zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path} is cut short or damaged ({error}). Download or copy it again.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; expected {kind}. Save it as UTF-8.") from error
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path} cannot be read as {kind}: {str(error).strip()}") from error


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a free path beside `target`, and move the file or folder made there into place if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.move(target, f"{draft}.old")
        draft.replace(target)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a result table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: pd.Series) -> pd.Series:
        return cells.astype("str").str.replace(r"^([=@\t\r]|[+-](?![\d.]*$))", r"'\1", regex=True)

    text = {name: as_text(cells) for name, cells in table.items() if cells.dtype.kind not in "biuf"}
    with replacing(path) as draft:
        header = list(as_text(table.columns.to_series()))
        table.assign(**text).to_csv(draft, index=False, header=header, float_format="%.7g")
