"""A FASTA's index, many times faster than line by line, for files whose records are rectangles of letters."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

_BLOCK_BYTES = 2**18
_FIRST_BLOCK_LINES = 16


class _Irregular(Exception):
    pass


def _whole_lines(block: bytes, width: int, line_end: bytes) -> bool:
    """Whether line ends are where `width` bytes to a line put them, and all else is letters."""
    values = np.frombuffer(block, np.uint8)
    ends = (values[width - len(line_end) + place :: width] == mark for place, mark in enumerate(line_end))
    return np.count_nonzero(values < ord("A")) == len(block) // width * len(line_end) and all(own.all() for own in ends)


def _records(file: BinaryIO) -> Iterator[tuple[str, int, int, int, int]]:
    while title := file.readline():
        start, line = file.tell(), file.readline()
        bases, width = len(line.rstrip(b"\r\n")), len(line)
        line_end, size, lines = line[bases:], 0, _FIRST_BLOCK_LINES
        if not (bases and line_end and title[1:2].strip()):
            raise _Irregular
        file.seek(start)
        while len(block := file.read(width * min(lines, _BLOCK_BYTES // width + 1))) and b">" not in block:
            if len(block) % width or not _whole_lines(block, width, line_end):
                break
            size, lines = size + len(block), 2 * lines
        last = block.partition(b">")[0]
        letters = last.rstrip(b"\r\n")
        file.seek(start + size + len(last))
        follows = file.peek(1)[:1]  # type: ignore[attr-defined]
        if not _whole_lines(letters, width, line_end) or follows not in b">" or (follows and last and letters == last):
            raise _Irregular
        yield (
            title[1:].split()[0].decode(),
            (size + len(letters)) // width * bases + len(letters) % width,
            start,
            bases,
            width,
        )


def write_index(fasta: Path, index: Path) -> bool:
    """Write samtools' .fai, or return False where the file needs a closer look."""
    try:
        with fasta.open("rb") as file:
            records = list(_records(file))
    except _Irregular:
        return False
    if len({name for name, *_ in records}) < len(records):
        return False
    index.write_text("".join("\t".join(map(str, record)) + "\n" for record in records), "utf-8")
    return True
