"""Rearranging a matrix that may not fit in memory, through a private file."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

TRANSPOSE_BYTES = 64 * 2**20


def transpose_on_disk(sample_rows: Iterable[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Turn pieces of some samples x all CpGs into runs of CpGs x all samples. Further axes come along."""
    with tempfile.TemporaryFile() as file:
        samples = 0
        for piece in sample_rows:
            file.write(np.ascontiguousarray(piece, np.float32).data)
            samples += len(piece)
        cpgs, *layers = piece.shape[1:]
        cell = 4 * int(np.prod(layers))
        width = max(TRANSPOSE_BYTES // (cell * samples), 1)
        for start in range(0, cpgs, width):
            values = np.empty((samples, min(width, cpgs - start), *layers), np.float32)
            for sample in range(samples):
                file.seek(cell * (sample * cpgs + start))
                file.readinto(values[sample].data)
            yield slice(start, start + width), values.swapaxes(0, 1)


def reorder_on_disk(pieces: Iterable[np.ndarray], places: np.ndarray, rows: int, height: int) -> Iterator[np.ndarray]:
    """Yield `rows` rows, `height` at a time. Row i of `pieces` goes to `places[i]`, or nowhere if that is negative.
    Rows that nothing goes to are NaN."""
    with tempfile.TemporaryFile() as file:
        done = 0
        for piece in pieces:
            own, done = places[done : done + len(piece)], done + len(piece)
            piece = np.ascontiguousarray(piece[own >= 0], np.float32)
            own, width = own[own >= 0], piece.shape[1]
            starts = np.flatnonzero(np.diff(own, prepend=-2) != 1)
            for place, run in zip(own[starts], np.split(piece, starts[1:]), strict=False):
                file.seek(4 * width * int(place))
                file.write(run.data)
        filled = np.isin(np.arange(rows), places)
        file.seek(0)
        for start in range(0, rows, height):
            values = np.empty((min(height, rows - start), width), np.float32)
            file.readinto(values.data)
            values[~filled[start : start + height]] = np.nan
            yield values
