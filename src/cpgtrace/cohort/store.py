"""The store: a Zarr group with `beta(sample, cpg)` and the sample columns, which xarray opens."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from numcodecs import Blosc

from cpgtrace.errors import InputError

FORMAT_VERSION = 1
MAX_SAMPLES = 200_000
MAX_CPGS = 60_000_000
BLOCK_BYTES = 64 * 2**20
TILE_BYTES = 2 * 2**20
_NARROWEST_TILE = 64


@dataclass(frozen=True)
class Betas:
    """A handle on a sample x CpG array, stored or in memory. For a store it is small enough to send with each task."""

    array: Any
    rows: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0] if self.rows is None else len(self.rows), self.array.shape[1]

    def blocks(self) -> list[slice]:
        """Runs of CpGs that hold all samples and whole tiles, each the work of one task."""
        samples, cpgs = self.array.shape
        tile = getattr(self.array, "chunks", (samples, 1))[1]
        width = max(BLOCK_BYTES // (4 * samples * tile), 1) * tile
        return [slice(start, min(start + width, cpgs)) for start in range(0, cpgs, width)]

    def read(self, cpgs: slice | np.ndarray) -> np.ndarray:
        """The given CpGs as a new CpG x sample array. Only the tiles that hold them are read."""
        if isinstance(self.array, np.ndarray):
            values = self.array[:, cpgs].T.copy()
        elif isinstance(cpgs, slice):
            values = self.array[:, cpgs].T
        else:
            values = self._pick(cpgs)
        return np.ascontiguousarray(values) if self.rows is None else values.take(self.rows, axis=1)

    def _pick(self, cpgs: np.ndarray) -> np.ndarray:
        values = np.empty((len(cpgs), self.array.shape[0]), np.float32)
        width = self.array.chunks[1]
        for tile, places in pd.Series(cpgs).groupby(cpgs // width).indices.items():
            values[places] = self.array.blocks[0, tile].T[cpgs[places] % width]
        return values


@dataclass(frozen=True)
class Cohort:
    """Samples and their betas. `samples` is indexed by id and has an `age` in years."""

    betas: Betas
    samples: pd.DataFrame
    cpgs: pd.Index
    notes: list[str] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)

    def take(self, keep: np.ndarray, note: str | None = None) -> "Cohort":
        """The samples where `keep` is true. Nothing is copied."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep) if self.betas.rows is None else self.betas.rows[keep]
        notes = self.notes + ([note] if note else [])
        return replace(self, betas=replace(self.betas, rows=rows), samples=self.samples[keep], notes=notes)

    def pieces(self) -> Iterator[tuple[pd.Index, np.ndarray]]:
        """Block after block, with the names of its CpGs."""
        return ((self.cpgs[block], self.betas.read(block)) for block in self.betas.blocks())


def is_store(path: Path) -> bool:
    attributes = path / ".zattrs"
    return attributes.is_file() and "cpgtrace_store" in attributes.read_text("utf-8")


def beta_array(path: Path) -> zarr.Array:
    return zarr.open_array(path.resolve() / "beta", mode="r")


def open_store(path: Path) -> Cohort:
    if not is_store(path):
        raise InputError(f"{path} is a folder but not a cpgtrace store. Make one with `cpgtrace ingest`.")
    version = json.loads((path / ".zattrs").read_text("utf-8"))["cpgtrace_store"]
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has store format {version}, from a newer cpgtrace. Upgrade cpgtrace to open it.")
    array = beta_array(path)
    if (lost := array.nchunks - sum(file.name[0] != "." for file in (path / "beta").iterdir())) > 0:
        raise InputError(f"{path} lacks {lost:,} of its {array.nchunks:,} chunks. Copy or ingest it again.")
    with xr.open_zarr(path, chunks=None) as dataset:
        columns = {name: dataset[name].to_numpy() for name in dataset.attrs["sample_columns"]}
        samples = pd.DataFrame(columns, pd.Index(dataset["sample"].to_numpy(), dtype="str", name="sample_id"))
        cpgs = pd.Index(dataset["cpg"].to_numpy(), dtype="str", name="cpg")
        return Cohort(Betas(array), samples.mask(samples.eq("")), cpgs, dataset.notes, dataset.sources)


class StoreWriter:
    """Appends CpGs to a new store, whole tiles at a time. The folder is no store until `finish` has run."""

    def __init__(self, path: Path, samples: int) -> None:
        if samples > MAX_SAMPLES:
            raise InputError(f"The data has {samples:,} samples; the limit is {MAX_SAMPLES:,}.")
        self._path = path
        self._tile = max(TILE_BYTES // (4 * samples), _NARROWEST_TILE)
        self._pending = [np.empty((0, samples), np.float32)]
        self._written = 0
        self.cpgs: list[str] = []
        # Column-major tiles keep each CpG's values together, which is how they are both parsed and read.
        self._beta = zarr.open_group(path, mode="w-", zarr_format=2).create_array(
            "beta",
            shape=(samples, 0),
            chunks=(samples, self._tile),
            dtype="float32",
            fill_value=np.nan,
            order="F",
            compressors=Blosc("lz4", shuffle=Blosc.SHUFFLE),
            attributes={"_ARRAY_DIMENSIONS": ["sample", "cpg"]},
            config={"write_empty_chunks": True},
        )

    def append(self, cpgs: list[str], values: np.ndarray) -> None:
        """Add a CpG x sample piece."""
        self.cpgs += cpgs
        if len(self.cpgs) > MAX_CPGS:
            raise InputError(f"The data has more than {MAX_CPGS:,} CpGs, which is the limit.")
        self._pending.append(values)
        if len(self.cpgs) - self._written >= 4 * self._tile:
            self._flush(len(self.cpgs) // self._tile * self._tile)

    def _flush(self, end: int) -> None:
        values = np.concatenate(self._pending, dtype=np.float32)
        self._beta.resize((values.shape[1], end))
        self._beta[:, self._written : end] = values[: end - self._written].T
        self._pending, self._written = [values[end - self._written :]], end

    def close(self) -> None:
        """Write the last tile."""
        self._flush(len(self.cpgs))

    def finish(self, samples: pd.DataFrame, notes: list[str], sources: list[dict[str, Any]]) -> None:
        self.close()

        def stored(cells: pd.Series) -> np.ndarray:
            return cells.to_numpy() if cells.dtype.kind in "biuf" else cells.astype("str").fillna("").to_numpy(object)

        xr.Dataset(
            {name: ("sample", stored(cells)) for name, cells in samples.items()},
            coords={"sample": samples.index.to_numpy(object), "cpg": np.array(self.cpgs, object)},
            attrs={
                "cpgtrace_store": FORMAT_VERSION,
                "sample_columns": list(samples.columns),
                "notes": notes,
                "sources": sources,
            },
        ).to_zarr(self._path, mode="a", zarr_format=2, consolidated=True)
