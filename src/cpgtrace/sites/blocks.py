"""Mapping a kernel over the blocks of a cohort, on the cluster."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client, Future

from cpgtrace.cohort.store import Betas
from cpgtrace.tasks import share

_SHARE_OF_MEMORY_TO_KEEP = 0.3


def _apply(block: Any, betas: Betas | None, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(block if betas is None else betas.read(block), *arguments)


def _read(betas: Betas, cpgs: slice | np.ndarray) -> np.ndarray:
    return betas.read(cpgs)


@dataclass(frozen=True)
class Gathered:
    """Some CpGs of one block: their numbers in the cohort, ascending, and their CpG x sample values."""

    cpgs: np.ndarray
    values: np.ndarray


def assemble(pieces: Sequence[Gathered], cpgs: np.ndarray) -> np.ndarray:
    """The CpG x sample values of `cpgs`, in that order, out of pieces that hold them all."""
    values = np.empty((len(cpgs), pieces[0].values.shape[1]), np.float32)
    for piece in pieces:
        inside = (cpgs >= piece.cpgs[0]) & (cpgs <= piece.cpgs[-1])
        values[inside] = piece.values[piece.cpgs.searchsorted(cpgs[inside])]
    return values


def _gather(source: Betas | np.ndarray, cpgs: np.ndarray, start: int) -> Gathered:
    return Gathered(cpgs, source.read(cpgs) if isinstance(source, Betas) else source[cpgs - start])


class Blocks:
    """A cohort's betas as CpG x sample blocks. With `keep`, they stay in the workers' memory if they fit with ease."""

    def __init__(self, client: Client, betas: Betas, keep: bool = False) -> None:
        self.client = client
        self.shape = betas.shape
        self.slices = betas.blocks()
        self._betas = share(client, betas)
        memory = sum(worker["memory_limit"] or 0 for worker in client.scheduler_info(n_workers=-1)["workers"].values())
        keep = keep and 4 * math.prod(self.shape) < _SHARE_OF_MEMORY_TO_KEEP * memory
        self._kept = [client.submit(_read, self._betas, block, pure=False) for block in self.slices] if keep else None

    def map(self, function: Callable[..., Any], *common: Any, each: Sequence[Sequence[Any]] = ()) -> list[Future]:
        """Start `function(values, *own, *common)` on every block; `own` is its item from each sequence in `each`."""
        betas = None if self._kept else self._betas
        return [
            self.client.submit(_apply, block, betas, function, *own, *common, pure=False)
            for block, *own in zip(self._kept or self.slices, *each, strict=True)
        ]

    def gather(self, cpgs: np.ndarray) -> list[Future]:
        """Start reading the given CpGs, as `Gathered` pieces that stay on the cluster."""
        cpgs = np.unique(cpgs)
        parts = np.split(cpgs, cpgs.searchsorted([block.start for block in self.slices[1:]]))
        return [
            self.client.submit(_gather, self._kept[i] if self._kept else self._betas, part, block.start, pure=False)
            for i, (block, part) in enumerate(zip(self.slices, parts, strict=True))
            if len(part)
        ]
