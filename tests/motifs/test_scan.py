import gzip
import itertools
import os
import re
import textwrap

import numpy as np
import pandas as pd
import pyfaidx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

import cpgtrace
from cpgtrace import InputError
from cpgtrace.motifs import scan
from cpgtrace.motifs.islands import profile_islands
from cpgtrace.motifs.kernel import compile_patterns, find_hits
from cpgtrace.motifs.matrices import Motif, load_motifs
from cpgtrace.motifs.proximity import compare_with_controls, hits_near, matched_controls
from cpgtrace.reference.fasta_index import write_index
from cpgtrace.reference.genome import ReadBuffer, open_genome
from cpgtrace.runtime.checkpoints import Checkpoints
from cpgtrace.runtime.threads import Threads


def random_motif(random, width, name="M"):
    return Motif(name, name, np.round(100 * random.dirichlet([0.3] * 4, width)))


def random_bases(random, length, gc=0.5):
    return np.frombuffer(b"ATCG", np.uint8)[2 * (random.random(length) < gc) + random.integers(2, size=length)]


def window_by_window(sequence, motifs):
    codes = np.array(["ACGT".find(base) for base in sequence.tobytes().decode().upper()], int)
    for start in range(len(codes)):
        for number, motif in enumerate(motifs):
            window = codes[start : start + motif.width]
            if len(window) == motif.width and (window >= 0).all():
                for strand, read in enumerate((window, 3 - window[::-1])):
                    if (score := motif.scores[np.arange(motif.width), read].sum()) >= motif.min_score:
                        yield start, 2 * number + strand, pytest.approx(score)


@st.composite
def motif_lists(draw, most):
    random = np.random.default_rng(draw(st.integers(0, 1_000)))
    widths = draw(st.lists(st.integers(1, 30), min_size=1, max_size=most))
    return [
        Motif(f"M{number}", "", random_motif(random, width).counts, min_score=random.uniform(-2, 0.3) * width)
        for number, width in enumerate(widths)
    ]


SEQUENCES = st.lists(st.text("ACGTacgt", min_size=1, max_size=90) | st.sampled_from("NRn"), max_size=6).map("".join)


def letters(text):
    return np.frombuffer(bytearray(text, "ascii"), np.uint8)


@settings(max_examples=25)
@given(SEQUENCES, motif_lists(most=6))
def test_the_kernel_finds_what_scoring_every_window_finds(text, motifs):
    assert find_hits(letters(text), compile_patterns(motifs)).tolist() == list(window_by_window(letters(text), motifs))


def test_the_kernel_loses_no_hit_where_its_buffers_end():
    sequence = random_bases(np.random.default_rng(0), 70_001)
    motif = Motif("M", "", np.array([[9.0, 0, 0, 0], [0, 9, 0, 0]]), min_score=3)
    found = find_hits(sequence, compile_patterns([motif]))["start"]
    assert found.tolist() == [match.start() for match in re.finditer(b"(?=AC|GT)", sequence.tobytes())]


@settings(max_examples=20)
@given(
    records=st.lists(SEQUENCES.map("A{}".format), min_size=1, max_size=3),
    motifs=motif_lists(most=2),
    sizes=st.fixed_dictionaries(dict.fromkeys(["line", "piece", "task"], st.integers(1, 60))),
)
def test_a_scan_does_not_depend_on_the_sizes_of_lines_pieces_or_tasks(tmp_path_factory, records, motifs, sizes):
    text = "".join(f">{name}\n{textwrap.fill(bases, sizes['line'])}\n" for name, bases in enumerate(records))
    genome = open_genome(write(tmp_path_factory.mktemp("genome") / "genome.fa", text))
    with pytest.MonkeyPatch.context() as patch, Threads(1) as executor:
        patch.setattr(scan, "PIECE_BASES", sizes["piece"])
        patch.setattr(scan, "TASK_BASES", sizes["task"])
        hits = scan.scan_genome(executor, genome, motifs)
    assert hits.to_numpy().tolist() == [
        [str(name), start, start + motifs[pattern // 2].width, motifs[pattern // 2].id, score, "+-"[pattern % 2]]
        for name, bases in enumerate(records)
        for start, pattern, score in window_by_window(letters(bases), motifs)
    ]


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text, compresslevel=0)])
def test_a_genome_replaced_by_one_of_the_same_size_and_time_is_scanned_afresh(tmp_path, monkeypatch, pack):
    monkeypatch.setenv("CPGTRACE_CACHE", str(tmp_path / "cache"))

    def hits_of(fasta):
        with Threads(1) as executor:
            executor.checkpoints = Checkpoints(tmp_path / "checkpoints")
            hits = scan.scan_genome(executor, open_genome(fasta), load_motifs(["FOXO3"]))
        return hits[["chrom", "start"]].to_numpy().tolist()

    fasta = write(tmp_path / "genome", pack(b">1\nGTAAACAACCCC\n>2\nCCCCCCCCCCCC\n"))
    before = fasta.stat()
    assert hits_of(fasta) == [["1", 0]]
    write(fasta, pack(b">1\nCCCCCCCCCCCC\n>3\nCCGTAAACAACC\n"))
    os.utime(fasta, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fasta.stat().st_size == before.st_size
    assert hits_of(fasta) == [["3", 2]]
    assert len(list((tmp_path / "cache" / "genomes").iterdir())) == 1


FORMS = {
    "plain.fa": lambda text: text,
    "compressed.fa.gz": lambda text: gzip.compress(text.encode()),
    "lower.fa": lambda text: text.lower(),
    "windows.fa": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "crlf.fa": lambda text: text.replace("\n", "\r\n"),
    "ragged.fa": lambda text: text.replace("AACAACC", "AA\nCAACC", 1).replace(">b", "\n>b"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_fasta_in_any_form_gives_each_hit_once_across_chunk_edges(tmp_path, monkeypatch, name):
    monkeypatch.setattr(scan, "PIECE_BASES", 7)
    monkeypatch.setattr(scan, "TASK_BASES", 20)
    (folder := tmp_path / "read-only").mkdir()
    fasta = write(
        folder / name, FORMS[name](">20 first\nCCCGTAAACAACCCCTTGTT\nTACCCGTAANCAACCGTAAA\n>b\nCAACCGTAAACAA\n")
    )
    folder.chmod(0o555)
    cpgtrace.scan(fasta, tmp_path / "hits.bed")
    expected = [["20", "3", "11", "+"], ["20", "15", "23", "-"], ["b", "5", "13", "+"]]
    assert [
        [*cells[:3], cells[5]] for cells in map(str.split, (tmp_path / "hits.bed").read_text().splitlines())
    ] == expected
    assert list(folder.iterdir()) == [fasta]


def test_foxo3_means_the_human_matrix_and_files_give_the_same(tmp_path):
    (motif,) = load_motifs(["foxo3"])
    assert (motif.id, motif.width, motif.min_score) == ("MA0157.2", 8, 8)
    rows = "".join(
        f"{base} [ {' '.join(map(str, counts))} ]\r\n" for base, counts in zip("ACGT", motif.counts.T, strict=True)
    )
    np.testing.assert_array_equal(
        load_motifs([str(write(tmp_path / "m.jaspar", ">M F\r\n" + rows))])[0].counts, motif.counts
    )
    meme = (
        "MEME version 4\n\nMOTIF A one\nletter-probability matrix: alength= 4 w= 2 nsites= 8\n 0.5 0.5 0 0\n 0 0 "
        "0.25 0.75\nURL x\n"
    )
    assert load_motifs([str(write(tmp_path / "m.meme", meme))])[0].counts.tolist() == [[4, 4, 0, 0], [0, 0, 2, 6]]
    with pytest.raises(InputError, match="not a JASPAR id"):
        load_motifs(["NOSUCH1"])


def test_memes_full_output_gives_the_probability_matrices_and_plain_names(tmp_path):
    rule = "-" * 80 + "\n"
    text = "MEME version 5.5.5\n\nALPHABET= ACGT\n\n" + "".join(
        f"MOTIF {word} MEME-{number}\twidth =   2  sites =   8  llr = 22  E-value = 1.9e-003\n{'*' * 80}\n{rule}"
        f"SEQUENCE NAME            POSITION P-VALUE  MOTIF DIAGRAM\n{rule}BL   MOTIF {word} width=2 seqs=8\n//\n"
        f"log-odds matrix: alength= 4 w= 2 n= 99 bayes= 5.1 E= 1.9e-003 \n 200 -965 -965 -965\n -965 0 158 -965\n{rule}"
        f"\tMotif {word} MEME-{number} position-specific probability matrix\n{rule}"
        f"letter-probability matrix: alength= 4 w= 2 nsites= 8 E= 1.9e-003 \n{rows}{rule}\nTime  0.10 secs.\n\n"
        for number, word, rows in [(1, "AS", " 1 0 0 0 \n 0 0.25 0.75 0 \n"), (2, "TT", " 0 0 0 1 \n 0 0 0 1 \n")]
    )
    motifs = load_motifs([str(write(tmp_path / "meme.txt", text + "SUMMARY OF MOTIFS\n"))])
    assert {motif.label: motif.counts.tolist() for motif in motifs} == {
        "MEME-1 (AS)": [[8, 0, 0, 0], [0, 2, 6, 0]],
        "MEME-2 (TT)": [[0, 0, 0, 8], [0, 0, 0, 8]],
    }
    with pytest.raises(InputError, match="not of DNA"):
        load_motifs([str(write(tmp_path / "protein.txt", text.replace("alength= 4", "alength= 20")))])


@pytest.mark.parametrize("p", [1e-2, 1e-3, 1e-4])
def test_a_threshold_by_p_value_passes_that_share_of_all_words(p):
    (motif,) = load_motifs(["MA0157.2"], p_value=p)
    scores = motif.scores[np.arange(8), np.array(list(itertools.product(range(4), repeat=8)))].sum(axis=1)
    assert (scores >= motif.min_score).sum() == pytest.approx(int(p * 4**8), abs=2)


def test_chr20_gives_the_hits_of_moods_for_four_motifs_in_one_pass(hg19):
    moods_scan, moods_tools = pytest.importorskip("MOODS.scan"), pytest.importorskip("MOODS.tools")
    motifs = [*load_motifs(["MA0157.1", "MA0157.2", "MA0157.3"]), random_motif(np.random.default_rng(0), 20)]
    hits = scan.scan_genome(Threads(), hg19.genome, motifs)
    sequence = hg19.genome.read("20", 0, hg19.genome.lengths["20"]).tobytes().decode()
    for motif in motifs:
        matrix = moods_tools.log_odds(motif.counts.T.tolist(), moods_tools.flat_bg(4), 0.8, 2)
        found = moods_scan.scan_dna(
            sequence, [matrix, moods_tools.reverse_complement(matrix)], moods_tools.flat_bg(4), [8, 8]
        )
        for strand, expected in zip("+-", found, strict=True):
            ours, expected = (
                hits[(hits["motif"] == motif.id) & (hits["strand"] == strand)],
                sorted((m.pos, m.score) for m in expected),
            )
            assert len(ours) > 50
            np.testing.assert_allclose(ours[["start", "score"]], expected, rtol=0, atol=1e-6)


def genome_of(tmp_path, bases):
    return open_genome(write(tmp_path / "genome.fa", b">1\n" + bases.tobytes() + b"\n"))


@pytest.mark.parametrize("planted", [False, True])
def test_the_dip_at_gc_rich_islands_is_expected_but_a_planted_peak_is_not(executor, tmp_path, planted):
    starts, offsets = 12_000 * np.arange(300) + 6_000, np.arange(3_600_000) % 12_000
    bases = random_bases(
        np.random.default_rng(0), len(offsets), np.where((offsets >= 6_000) & (offsets < 7_000), 0.7, 0.38)
    )
    bases[(starts - 1_100)[: 300 * planted, None] + np.arange(8)] = np.frombuffer(b"GTAAACAA", np.uint8)
    (profile,) = profile_islands(
        executor, genome_of(tmp_path, bases), pd.DataFrame({"chrom": "chr1", "start": starts}), load_motifs(["FOXO3"])
    ).values()
    bins = profile.bins.set_index("offset")
    assert bins.loc[375, "expected"] < 0.3 * bins.loc[3_125, "expected"]
    assert bins["observed"].between(bins["lower"], bins["upper"]).mean() > 0.85
    assert (profile.interval[0] > 1) == planted
    assert (bins.loc[-1_125, "observed"] > 2 * bins.loc[-1_125, "upper"]) == planted


def test_cpgs_in_at_rich_sequence_do_not_seem_near_an_at_rich_motif(tmp_path):
    at_rich = np.arange(600) % 2 == 0
    genome = genome_of(
        tmp_path, random_bases(np.random.default_rng(0), 3_000_000, np.repeat(np.where(at_rich, 0.3, 0.6), 5_000))
    )
    probes = pd.DataFrame({"chrom": "chr1", "position": 5_000 * np.arange(600) + 2_500}).rename("cg{}".format)
    hits = scan.scan_genome(Threads(), genome, load_motifs(["FOXO3"]))
    compared, controls = matched_controls(probes[at_rich][:40], probes, genome, None)
    result = compare_with_controls(hits_near(compared, hits, genome)["motif_hits"], controls)
    assert result.observed > 1.4 * 40 * hits_near(probes, hits, genome)["motif_hits"].mean()
    assert result.p > 0.05
    assert all(matches.isin(probes.index[at_rich]).all() for matches in controls)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_any_stretch_of_a_genome_is_read_right(tmp_path, line_end):
    random = np.random.default_rng(0)
    bases = random_bases(random, 9_001).tobytes()
    lines = [b">other", b"ACGT", b">1", *(bases[start : start + 7] for start in range(0, len(bases), 7))]
    genome = open_genome(write(tmp_path / "genome.fa", line_end.join(lines)))
    padded, buffer = b"N" * 50 + bases + b"N" * 50, ReadBuffer()
    for start, end in [*np.sort(random.integers(-50, 9_051, (60, 2))), (-50, 9_051)]:
        assert genome.read("1", start, end).tobytes() == padded[start + 50 : end + 50]
        assert genome.read("1", start, end, buffer=buffer).tobytes() == padded[start + 50 : end + 50]


def test_the_quick_index_reads_every_base_right_or_declines(tmp_path):
    random, taken = np.random.default_rng(0), []
    for turn in range(400):
        lines, line_end = [], [b"\n", b"\r\n"][turn % 2]
        for record in range(random.integers(1, 4)):
            width = random.integers(1, 9)
            bases = random_bases(random, width * random.choice([1, 16, 48, 70]) + random.integers(3)).tobytes()
            lines += [b">r%d about" % record, *(bases[at : at + width] for at in range(0, len(bases), width))]
        text, at = line_end.join(lines) + line_end * random.integers(3), random.integers(12, 200)
        damage = [b"\n", b"A", b" ", b">"][turn // 2 % 4] * (turn >= 200)
        fasta = write(tmp_path / f"{turn}.fa", text[:at] + damage + text[at:])
        taken.append(write_index(fasta, tmp_path / "quick.fai"))
        if taken[-1]:
            expected = dict(re.findall(rb"^>(\S+).*\n([^>]*)", fasta.read_bytes(), re.MULTILINE))
            with pyfaidx.Fasta(fasta, indexname=tmp_path / "quick.fai", rebuild=False) as ours:
                found = {record.name.encode(): str(record).encode() for record in ours}
            assert found == {name: b"".join(bases.split()) for name, bases in expected.items()}
    assert np.mean(taken[:200]) > 0.8 > np.mean(taken[200:])
