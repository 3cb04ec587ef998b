"""A genome in FASTA, read through pyfaidx. The user's folder is never written to."""

import codecs
import re
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyfaidx

from cpgtrace.errors import InputError
from cpgtrace.reference.completeness import reading_whole
from cpgtrace.reference.fasta_index import write_index
from cpgtrace.reference.intervals import chromosome
from cpgtrace.runtime.download_cache import file_stamp
from cpgtrace.runtime.files import cache_folder, opened
from cpgtrace.runtime.locations import digest, is_url, location, remove, revision
from cpgtrace.runtime.outputs import working_file
from cpgtrace.runtime.progress import step

_PROBES_TO_CHECK = 500
_MANY_LINES = 200
_UNKNOWN_BASE = ord("N")
_one_download = threading.Lock()


@lru_cache(maxsize=2)
def _open(fasta: Path, index: Path, url: str | None = None) -> pyfaidx.Faidx:
    if url and not (fasta.is_file() and index.is_file()):
        with _one_download:
            on_this_machine = open_genome(location(url))
        fasta, index = on_this_machine.fasta, on_this_machine.index
    return pyfaidx.Faidx(str(fasta), indexname=str(index), as_raw=True, build_index=False, rebuild=False)


class ReadBuffer:
    """Memory for one thread to reuse from read to read. Fresh memory costs a page fault every few kilobases."""

    def __init__(self) -> None:
        self._memory = np.empty(0, np.uint8)

    def take(self, size: int) -> np.ndarray:
        """`size` bytes, which the next call hands out again."""
        if len(self._memory) < size:
            self._memory = np.empty(size, np.uint8)
        return self._memory[:size]


@dataclass(frozen=True)
class Genome:
    """Plain FASTA and its index. `lengths` is by the file's own record names, in its order.

    A machine that does not have those two files makes them from `url`.
    """

    fasta: Path
    index: Path
    lengths: dict[str, int]
    url: str | None = None

    @property
    def identity(self) -> str:
        """Changes whenever the user's file does, so that no earlier scan is taken for this genome's."""
        return self.index.parent.name

    def __fingerprint__(self) -> str:
        return self.identity

    @property
    def records(self) -> dict[str, str]:
        """The record that holds each chromosome, so that `chr20` finds `20`."""
        return {chromosome(record): record for record in self.lengths}

    def read(self, record: str, start: int, end: int, *, buffer: ReadBuffer | None = None) -> np.ndarray:
        """The letters of a 0-based, half-open interval as uint8, with N wherever it reaches past the record.

        Letters read with a `buffer` are valid only until its next use.
        """
        first, last = max(start, 0), min(end, self.lengths[record])
        if first >= last:
            return np.full(end - start, _UNKNOWN_BASE, np.uint8)
        fasta = _open(self.fasta, self.index, self.url)
        if last - first < _MANY_LINES * fasta.index[record].lenc:
            bases = _read_few_lines(fasta, record, first, last)
        else:
            bases = _read_many_lines(fasta, record, first, last, buffer or ReadBuffer())
        if len(bases) == end - start:
            return bases
        return np.pad(bases, (first - start, end - last), constant_values=_UNKNOWN_BASE)


def _read_few_lines(fasta: pyfaidx.Faidx, record: str, start: int, end: int) -> np.ndarray:
    try:
        return np.frombuffer(bytearray(fasta.fetch(record, start + 1, end), "ascii"), np.uint8)
    except UnicodeError:
        raise InputError(f"The genome is damaged: {record}:{start}-{end} holds bytes that are no letters.") from None


def _read_many_lines(fasta: pyfaidx.Faidx, record: str, start: int, end: int, buffer: ReadBuffer) -> np.ndarray:
    """Cutting the line ends off a rectangle of lines is faster than pyfaidx's search for them (benchmarks/genome.py),
    and takes no lock."""
    entry = fasta.index[record]
    line_bases, line_bytes = entry.lenc, entry.lenb
    first_line, skipped_bases = divmod(start, line_bases)
    line_count = (end - 1) // line_bases - first_line + 1
    memory = buffer.take(line_count * (line_bytes + line_bases))
    lines, bases = memory[: line_count * line_bytes], memory[line_count * line_bytes :]
    with Path(fasta.filename).open("rb") as file:
        file.seek(entry.offset + first_line * line_bytes)
        file.readinto(lines.data)
    bases.reshape(line_count, line_bases)[:] = lines.reshape(line_count, line_bytes)[:, :line_bases]
    return bases[skipped_bases : skipped_bases + end - start]


def open_genome(path: Path) -> Genome:
    """Index `path`, uncompressing it first if need be. Both are cached until the file is written to or replaced."""
    with reading_whole(path, "a genome in FASTA"):
        path = path.resolve()
        genomes = cache_folder().resolve() / "genomes"
        place, version = digest(str(path)), digest(revision(path) if is_url(path) else file_stamp(path))
        folder = genomes / f"{place}-{version}"
        if not (indexed := _indexed(path, folder)):
            for outdated in set(genomes.glob(f"{place}-*")) - {folder}:
                with suppress(OSError):
                    remove(outdated)
            with step(f"Indexing {path.name}"):
                indexed = _make_index(path, folder)
        fasta, index = indexed
        lengths = {record: entry.rlen for record, entry in _open(fasta, index).index.items()}
        if not any(lengths.values()):
            raise InputError(f"{path} holds no sequence.")
        return Genome(fasta, index, lengths, url=str(path) if is_url(path) else None)


def _index_of(fasta: Path, folder: Path) -> Path:
    return folder / ("copy.fai" if fasta.parent == folder else "original.fai")


def _indexed(path: Path, folder: Path) -> tuple[Path, Path] | None:
    """The FASTA to read and its index, if the cache `folder` has them."""
    for fasta in (folder / "genome.fa", path):
        if _index_of(fasta, folder).is_file() and fasta.is_file():
            return fasta, _index_of(fasta, folder)
    return None


def _make_index(path: Path, folder: Path) -> tuple[Path, Path]:
    """The FASTA to read, which is a copy in `folder` unless the user's file will do as it is, and its index."""
    with path.open("rb") as file:
        is_plain = file.read(1) == b">" and not is_url(path)
    copy = folder / "genome.fa"
    fasta = path if is_plain else copy
    if not is_plain:
        _write_plain_copy(path, copy)
    if not _try_to_index(fasta, _index_of(fasta, folder)):
        _write_even_copy(fasta, copy)
        fasta = copy
        with working_file(_index_of(copy, folder)) as draft:
            pyfaidx.Faidx(str(copy), indexname=str(draft)).close()
    return fasta, _index_of(fasta, folder)


def _write_plain_copy(path: Path, copy: Path) -> None:
    with opened(path) as content, working_file(copy) as draft, draft.open("wb") as plain:
        head = content.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
        if not head.startswith(b">"):
            raise InputError(f"{path} is not FASTA: it does not start with '>'.")
        plain.write(head)
        shutil.copyfileobj(content, plain, 2**22)


def _try_to_index(fasta: Path, index: Path) -> bool:
    """An index needs lines of bases alone and of one length, which a file edited by hand may not have."""
    with suppress(pyfaidx.FastaIndexingError):
        with working_file(index) as draft:
            if not write_index(fasta, draft):
                with fasta.open("rb") as file:
                    if re.search(rb"\r[^\n]|\n[^>\n]*[ \t]", file.read(2**16)):
                        raise pyfaidx.FastaIndexingError("pyfaidx would count white space as bases")
                pyfaidx.Faidx(str(fasta), indexname=str(draft)).close()
        return True
    return False


def _write_even_copy(fasta: Path, copy: Path) -> None:
    """Each record's bases on one line."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with working_file(copy) as draft, fasta.open(encoding="utf-8") as ragged, draft.open("w", encoding="utf-8") as even:
        for title, bases in SimpleFastaParser(ragged):
            if not title.strip():
                raise ValueError("a record has no name")
            even.write(f">{title}\n{bases}\n")


def check_sites(genome: Genome, sites: pd.DataFrame) -> None:
    """Refuse CpG positions that do not sit on CG, as happens when they and the genome are of different builds."""
    records = genome.records
    sites = sites[sites["chrom"].isin(records) & ~sites.index.str.match(r"ch\.|rs\d|nv-")]
    sites = sites.iloc[:: max(len(sites) // _PROBES_TO_CHECK, 1)]
    # Sequencing sites may be named after the C of either strand.
    on_cg = [
        b"CG" in genome.read(records[chrom], position - 1, position + 2).tobytes().upper()
        for chrom, position in zip(sites["chrom"], sites["position"], strict=True)
    ]
    if on_cg and np.mean(on_cg) < 0.5:
        raise InputError(
            f"Only {sum(on_cg)} of {len(on_cg)} CpG positions sit on CG in the genome. "
            "The manifest or site names and the genome are of different builds."
        )
