"""Scanning a genome, and writing the hits as BED."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cpgtrace.motifs.kernel import HIT, Patterns, compile_patterns, find_hits
from cpgtrace.motifs.matrices import Motif
from cpgtrace.reference.genome import Genome, ReadBuffer
from cpgtrace.runtime.checkpoints import Keep
from cpgtrace.runtime.executor import Executor
from cpgtrace.runtime.outputs import output_file

PIECE_BASES = 1_000_000
TASK_BASES = 32_000_000


class Piece(NamedTuple):
    """A 0-based, half-open stretch of a record."""

    record: str
    start: int
    end: int


def _scan_pieces(pieces: list[Piece], genome: Genome, patterns: Patterns) -> list[np.ndarray]:
    """Each piece is read with enough of the next to finish a motif, and owns the hits that start in it."""
    buffer = ReadBuffer()
    found = []
    for record, start, end in pieces:
        letters = genome.read(record, start, end + patterns.widths.max() - 1, buffer=buffer)
        hits = find_hits(letters, patterns)
        hits["start"] += start
        found.append(hits[hits["start"] < end])
    return found


def _batches(pieces: list[Piece]) -> list[list[Piece]]:
    """Neighbouring pieces, about `TASK_BASES` at a time."""
    batches: dict[int, list[Piece]] = {}
    bases = 0
    for piece in pieces:
        bases += piece.end - piece.start
        batches.setdefault(bases // TASK_BASES, []).append(piece)
    return list(batches.values())


def scan_genome(executor: Executor, genome: Genome, motifs: Sequence[Motif]) -> pd.DataFrame:
    """`chrom, start, end, motif, score, strand` in the order of the genome, with its own chromosome names.

    Intervals are 0-based and half-open, and scores are in bits.
    """
    pieces = [
        Piece(record, start, min(start + PIECE_BASES, length))
        for record, length in genome.lengths.items()
        for start in range(0, length, PIECE_BASES)
    ]
    patterns = compile_patterns(motifs)
    results = executor.map(
        _scan_pieces, _batches(pieces), genome, patterns, description="Scanning the genome", keep=Keep.FOR_RERUNS
    )
    found = [hits for batch in results for hits in batch]

    hits = np.concatenate([np.empty(0, HIT), *found])
    records = pd.Index(list(genome.lengths))
    chrom = records.get_indexer([piece.record for piece in pieces]).repeat([len(of_piece) for of_piece in found])
    return pd.DataFrame(
        {
            "chrom": pd.Categorical.from_codes(chrom, records),
            "start": hits["start"],
            "end": hits["start"] + patterns.widths[hits["pattern"]],
            "motif": pd.Categorical.from_codes(hits["pattern"] // 2, pd.Index([motif.id for motif in motifs])),
            "score": hits["score"],
            "strand": pd.Categorical.from_codes(hits["pattern"] % 2, pd.Index(["+", "-"])),
        }
    )


def write_bed(hits: pd.DataFrame, path: Path) -> None:
    """Write the hits of `scan_genome` as BED6, with scores in bits."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none", batch_size=65_536)
    with output_file(path) as draft:
        table = pa.Table.from_pandas(hits.assign(score=hits["score"].round(4)), preserve_index=False)
        pyarrow.csv.write_csv(table, draft, options)
