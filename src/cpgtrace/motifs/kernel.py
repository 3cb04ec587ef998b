"""Finding motif hits in a sequence.

A rolling 2-bit code indexes a table, small enough for the cache, of the 8-mers that can still reach a threshold. Only
there is a whole window scored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cpgtrace.jit import kernel
from cpgtrace.motifs.matrices import Motif

_K = 8
_PER_TABLE = 16
_STRETCH = 1 << 14
# Bits 1 and 2 of a base's letter, in either case, are 0 for A, 1 for C, 2 for T and 3 for G.
_CODE_ORDER = [0, 1, 3, 2]
_LETTERS = np.frombuffer(b"ACGTacgt", np.uint8)
HIT = np.dtype([("start", np.int64), ("pattern", np.int32), ("score", np.float64)])


class Patterns(NamedTuple):
    """Pattern 2m is motif m on the plus strand and 2m + 1 its reverse complement."""

    scores: np.ndarray  # pattern x position x byte, with -inf for bytes that are no base
    widths: np.ndarray
    thresholds: np.ndarray
    offsets: np.ndarray  # where each pattern's 8-mer starts within it
    tables: np.ndarray  # for each 16 patterns, and each 8-mer, a bit for every pattern that it can belong to


def compile_patterns(motifs: Sequence[Motif]) -> Patterns:
    strands = [matrix for motif in motifs for matrix in (motif.scores, motif.scores[::-1, ::-1])]
    widths = np.array([len(matrix) for matrix in strands])
    thresholds = np.repeat([float(motif.min_score) for motif in motifs], 2)
    scores = np.full((len(strands), widths.max(), 256), -np.inf)
    offsets = np.zeros(len(strands), np.int64)
    tables = np.zeros((-(-len(strands) // _PER_TABLE), 4**_K), np.uint16)
    for pattern, matrix in enumerate(strands):
        scores[pattern][: len(matrix), _LETTERS] = np.tile(matrix, 2)
        padded = np.pad(matrix, ((0, max(_K - len(matrix), 0)), (0, 0)))
        viable = [_best_totals(padded, i) >= thresholds[pattern] - 1e-9 for i in range(len(padded) - _K + 1)]
        offsets[pattern] = np.argmin(np.sum(viable, axis=1))
        tables[pattern // _PER_TABLE] |= viable[offsets[pattern]].astype(np.uint16) << pattern % _PER_TABLE
    return Patterns(scores, widths, thresholds, offsets, tables)


def _best_totals(matrix: np.ndarray, offset: int) -> np.ndarray:
    """For every 8-mer at `offset`, the score if all other positions are the best they can be."""
    totals = np.atleast_1d(np.delete(matrix.max(axis=1), slice(offset, offset + _K)).sum())
    for position in matrix[offset : offset + _K, _CODE_ORDER]:
        totals = np.add.outer(totals, position).ravel()
    return totals


def find_hits(sequence: np.ndarray, patterns: Patterns) -> np.ndarray:
    """The hits that lie wholly in `sequence` (bytes), as `HIT` records ordered by start and pattern."""
    room = len(sequence) // 256 + 1024
    while True:
        starts, found, scores = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room)
        count = _scan(sequence, *patterns, starts, found, scores)
        if count <= room:
            break
        room = count
    order = np.argsort(starts[:count] * len(patterns.widths) + found[:count], kind="stable")
    hits = np.empty(count, HIT)
    hits["start"], hits["pattern"], hits["score"] = starts[order], found[order], scores[order]
    return hits


@kernel
def _scan(
    sequence: np.ndarray,
    scores: np.ndarray,
    widths: np.ndarray,
    thresholds: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    hit_starts: np.ndarray,
    hit_patterns: np.ndarray,
    hit_scores: np.ndarray,
) -> int:
    """Fill the `hit_` arrays as far as they reach, and return the number of hits."""
    count = 0
    ends = np.empty(_STRETCH + _K + 1, np.int64)
    flags = np.empty(_STRETCH + _K + 1, np.uint16)
    for group in range(len(tables)):
        table = tables[group]
        code = np.uint64(0)
        for first in range(0, len(sequence), _STRETCH):
            stretch = sequence[first : first + _STRETCH]
            candidates = 0
            for i in range(len(stretch)):
                code = (code << np.uint64(2)) | np.uint64((stretch[i] >> 1) & 3)
                flag = table[code & np.uint64(0xFFFF)]
                if flag:
                    ends[candidates], flags[candidates] = first + i, flag
                    candidates += 1
            if first + _STRETCH >= len(sequence):
                # The 8-mer of a motif that is narrower than 8 reaches past the end of the sequence.
                for i in range(_K - 1):
                    code <<= np.uint64(2)
                    ends[candidates], flags[candidates] = len(sequence) + i, table[code & np.uint64(0xFFFF)]
                    candidates += 1
            for candidate in range(candidates):
                remaining, pattern = np.int64(flags[candidate]), group * _PER_TABLE
                while remaining:
                    start = ends[candidate] - (_K - 1) - offsets[pattern]
                    if remaining & 1 and 0 <= start <= len(sequence) - widths[pattern]:
                        score = 0.0
                        for position in range(widths[pattern]):
                            score += scores[pattern, position, sequence[start + position]]
                        if score >= thresholds[pattern]:
                            if count < len(hit_starts):
                                hit_starts[count], hit_patterns[count], hit_scores[count] = start, pattern, score
                            count += 1
                    remaining >>= 1
                    pattern += 1
    return count
