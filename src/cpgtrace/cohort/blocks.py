"""Tasks over the blocks of a cohort's matrix."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from cpgtrace.cohort.matrices import block_slices, read_cpgs
from cpgtrace.runtime.executor import Executor
from cpgtrace.runtime.tasks import Task, shared

T = TypeVar("T")
_SHARE_OF_MEMORY_TO_KEEP = 0.3
_ASSUMED_MEMORY = 4e9
_CELLS_IN_CACHE = 2**18


@dataclass(frozen=True)
class Gathered:
    """Some CpGs of one block: their numbers in the cohort, ascending, and their CpG x sample values."""

    cpgs: np.ndarray
    values: np.ndarray


def assemble(pieces: Sequence[Gathered], cpgs: np.ndarray) -> np.ndarray:
    """The CpG x sample values of `cpgs`, in that order, out of pieces that hold them all."""
    values = np.empty((len(cpgs), pieces[0].values.shape[1]), np.float32)
    for piece in pieces:
        inside = np.flatnonzero((cpgs >= piece.cpgs[0]) & (cpgs <= piece.cpgs[-1]))
        # In short runs, since NumPy first copies the chosen rows, and a copy that fits the cache costs next to nothing.
        for rows in np.array_split(inside, 1 + len(inside) * values.shape[1] // _CELLS_IN_CACHE):
            values[rows] = piece.values[piece.cpgs.searchsorted(cpgs[rows])]
    return values


def _apply(block: Any, matrix: xr.Variable | None, function: Callable[..., T], *arguments: Any) -> T:
    return function(block if matrix is None else read_cpgs(matrix, block), *arguments)


def _gather(source: xr.Variable | np.ndarray, cpgs: np.ndarray, start: int) -> Gathered:
    return Gathered(cpgs, source[cpgs - start] if isinstance(source, np.ndarray) else read_cpgs(source, cpgs))


class Blocks:
    """One `layer` of a cohort as CpG x sample blocks.

    With `reused`, the blocks stay in the workers' memory if they fit with ease; kernels must then not overwrite them.
    """

    def __init__(self, executor: Executor, cohort: xr.Dataset, *, layer: str = "beta", reused: bool = False) -> None:
        matrix = cohort.variables[layer]
        self.executor, self.shape, self.slices = executor, matrix.shape, block_slices(matrix)
        self.matrix = shared(matrix)
        self.in_memory = reused and 4 * math.prod(self.shape) < _SHARE_OF_MEMORY_TO_KEEP * sum(self._memory())
        self._kept = [Task(read_cpgs, self.matrix, block) for block in self.slices] if self.in_memory else []

    def __fingerprint__(self) -> str:
        return self.matrix.key

    def _memory(self) -> list[float]:
        return [worker.memory or _ASSUMED_MEMORY for worker in self.executor.workers()] or [_ASSUMED_MEMORY]

    def tasks(self, function: Callable[..., T], *common: Any, each: Sequence[Sequence[Any]] = ()) -> list[Task[T]]:
        """`function(values, *items, *common)` for every block, with its item from each list in `each`."""
        matrix = None if self.in_memory else self.matrix
        arguments = [shared(value) for value in common]
        return [
            Task(_apply, block, matrix, function, *items, *arguments)
            for block, *items in zip(self._kept or self.slices, *each, strict=True)
        ]

    def gather(self, cpgs: np.ndarray) -> list[Task[Gathered]]:
        """Tasks that read the given CpGs, as pieces for `assemble`."""
        cpgs = np.unique(cpgs)
        parts = np.split(cpgs, cpgs.searchsorted([block.start for block in self.slices[1:]]))
        sources: Sequence[Task[Any]] = self._kept if self.in_memory else [self.matrix] * len(parts)
        return [
            Task(_gather, source, part, block.start)
            for source, part, block in zip(sources, parts, self.slices, strict=True)
            if len(part)
        ]

    def gather_in_turns(self, wanted: Mapping[int, np.ndarray]) -> Iterator[tuple[list[int], list[Task[Gathered]]]]:
        """Gather for as many of the `wanted` lists of CpGs at a time as one worker has room for, since every task that
        assembles a list gets all the pieces. Each turn's pieces are released when the next is asked for."""
        room = _SHARE_OF_MEMORY_TO_KEEP * min(self._memory())
        turns: list[tuple[list[int], np.ndarray]] = []
        for key, cpgs in wanted.items():
            keys_so_far, cpgs_so_far = turns[-1] if turns else ([], cpgs)
            together = np.union1d(cpgs_so_far, cpgs)
            if turns and 4 * self.shape[0] * len(together) <= room:
                turns[-1] = [*keys_so_far, key], together
            else:
                turns.append(([key], cpgs))
        for keys, cpgs in turns:
            pieces = self.gather(cpgs)
            yield keys, pieces
            pieces.clear()
