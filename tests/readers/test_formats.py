"""One small file in the layout of each tool. All hold the same values, however they are saved."""

import csv
import gzip
import io
import re
import tracemalloc
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import command, write

import cpgtrace
from cpgtrace import InputError
from cpgtrace.cohort.scale import TO_BETA, ScaleEvidence
from cpgtrace.readers.opening import open_input
from cpgtrace.readers.options import ReadOptions
from cpgtrace.readers.registry import FORMATS

SITES = ["chr1:100", "chr1:200", "chr1:300"]
PROBES = ["cg00000011", "cg00000022", "cg00000033"]
READS = [(8, 2), (3, 7), (5, 15)]
BETAS = [0.8, 0.3, 0.25]


def lines(row, above="", below=""):
    """`row` for each of the three CpGs, with tabs for bars. Positions are `zero` and `one`, by what they count from."""
    rows = []
    for number, (probe, (m, u)) in enumerate(zip(PROBES, READS, strict=True), 1):
        one, beta = 100 * number, m / (m + u)
        places = {"zero": one - 1, "one": one, "next": one + 1, "probe": probe, "number": number}
        counts = {"m": m, "u": u, "n": m + u, "failed": 2 * (m + u), "u1": u - 1}
        levels = {"beta": beta, "percent": 100 * beta, "rest": 1 - beta, "logit": np.log(m / u)}
        signals = {"M": round(2000 * beta), "U": round(1900 - 2000 * beta)}
        rows.append(row.format(**places, **counts, **levels, **signals) + "\n")
    return (above + "".join(rows) + below).replace("|", "\t")


def track(description):
    return f'track type="bedGraph" description="A {description}"\n'


def database(samples, context="CpG", resolution="base"):
    """What methylKit writes above the rows of a database."""
    return f"#Date:2024-05-06 07:08:09\n#SI:{samples}\n#AS:hg38\n#CT:{context}\n#RS:{resolution}\n#DT:tabix\n"


BEDMETHYL = "chr1|{zero}|{one}|%s|%s|+|{zero}|{one}|255,0,0|%s|{percent:.2f}"
MODKIT = BEDMETHYL % ("m", "{n}", "{n}") + "|{m}|{u}|0|0|1|0|0"
PACBIO = "chr1|{zero}|{one}|{percent:.1f}|Total|{n}|{m}|{u}|"
# By file name: the format, the text, and the samples if not just A. A second sample has the complement of BETAS.
CALLS = {
    "A.bismark.cov": ("bismark-cov", lines("1|{one}|{one}|{percent:g}|{m}|{u}")),
    "A.bismark.zero.cov": ("bedgraph-counts", lines("1|{zero}|{one}|{percent:g}|{m}|{u}")),
    "A.merged_CpG_evidence.cov": (
        "bismark-merged",
        lines("1|{one}|{next}|{percent:.6f}|{m}|{u}"),
        ["A.merged_CpG_evidence"],
    ),
    "A.zero.merged_CpG_evidence.cov": (
        "bedgraph-counts",
        lines("1|{zero}|{next}|{percent:.6f}|{m}|{u}"),
        ["A.zero.merged_CpG_evidence"],
    ),
    "A.CpG_report.txt": ("cytosine-report", lines("chr1|{next}|-|{m}|{u}|CG|CGA", below="chr1|350|+|1|9|CHH|CAT\n")),
    "A.bedGraph": ("bedgraph", lines("chr1|{zero}|{one}|{percent:g}", "track type=bedGraph\n")),
    "A_CpG.bedGraph": (
        "bedgraph-counts",
        lines("chr1|{zero}|{one}|{percent:g}|{m}|{u}", track("CpG methylation levels")),
    ),
    "fraction/A.bedGraph": (
        "bedgraph",
        lines("chr1|{zero}|{next}|{beta:f}", track("CpG merged methylation fractions")),
    ),
    "logit/A.bedGraph": (
        "bedgraph",
        lines("chr1|{zero}|{one}|{logit:f}", track("CpG logit transformed methylation fractions")),
    ),
    "A.bg": ("bedgraph-counts", lines("chr1|{zero}|{one}|{percent:.3f}|{m}|{u}")),
    "A_m_CG0_negative.bedgraph": ("bedgraph-depth", lines("chr1|{one}|{next}|{beta}|{n}")),
    "A_27551_HCG1_combined.bedgraph": ("bedgraph-depth", lines("chr1|{zero}|{one}|{beta}|{n}")),
    # Names that only look like modkit's.
    "donor_C_negative.bed": ("bedgraph-depth", lines("chr1|{zero}|{one}|{beta}|{n}"), ["donor_C_negative"]),
    "donor_1_positive.bedgraph": ("bedgraph-depth", lines("chr1|{zero}|{one}|{beta}|{n}"), ["donor_1_positive"]),
    "modkit/A.bed": ("modkit", lines(MODKIT.replace("|m|", "|h|") + "\n" + MODKIT)),
    "motifs/A.bed": (
        "modkit",
        lines("\n".join(MODKIT.replace("|m|", f"|m,{motif}|") for motif in ("CG,0", "CGCG,2", "CHH,0"))),
    ),
    "spaces/A.bed": (
        "modkit",
        lines(MODKIT.replace("|{percent:.2f}|{m}|{u}|0|0|1|0|0", " {percent} {m} {u} 0 0 1 0 0")),
    ),
    "modbam2bed/A.bed": ("modbam2bed", lines(BEDMETHYL % ("5mC", 500, "{failed}"))),
    "extended/A.bed": ("modbam2bed", lines(BEDMETHYL % ("5mC", 500, "{failed}") + "|{u}|{m}|{n}")),
    "latest/A.bed": ("modbam2bed", lines(BEDMETHYL % ("5mC", 450, "{failed}") + "|{u1}|{m}|{n}|0|1")),
    "encode/A.bed": ("bedmethyl", lines(BEDMETHYL % (".", "{n}", "{n}"))),
    "gembs/A.bed": (
        "bedmethyl",
        lines(
            'chr1|{one}|{next}|"Donor 1"|{n}|-|{one}|{next}|255,0,0|{n}|{percent:.0f}|CG|CG|30',
            'track name = "A" description="Donor 1" visibility=2 itemRgb="On"\n',
        ),
    ),
    "model/A.bed": (
        "pb-cpg-tools",
        lines(PACBIO + "{percent}", "##pileup-mode=model\n#chrom|begin|end|mod_score|type|cov|est_mod_count|b|c\n"),
    ),
    "count/A.bed": ("pb-cpg-tools", lines(PACBIO + "0.9|0.1")),
    "vcf2bed/A.bed": ("bedgraph-depth", lines("chr1|{zero}|{one}|{beta:.3f}|{n}")),
    "contexts/A.bed": ("biscuit", lines("chr1|{one}|{next}|G|CG|CG|AACGT|{beta:.3f}|{n}")),
    "mergecg/A.bed": ("biscuit", lines("chr1|{zero}|{next}|{beta:.3f}|{n}|C:{beta:.3f}:{n},G:.:0")),
    "mergecg-c/A.bed": ("biscuit", lines("chr1|{zero}|{next}|{percent:g}|{m}|{u}|C:{beta:.3f}:{n},G:.:0")),
    "joint/A.bed": ("biscuit", lines("chr1|{zero}|{one}|{beta:.3f}|{n}|{rest:.3f}|{n}"), ["A_1", "A_2"]),
    "A.CGmap": ("cgmap", lines("chr1|G|{next}|CG|CG|{beta}|{m}|{n}", below="chr1|C|350|CHH|CA|0.1|1|10\n")),
    "A.myCpG.txt": (
        "methylkit",
        lines("chr1.{one}|chr1|{one}|F|{n}|{percent:6.2f}|0", "chrBase|chr|base|strand|coverage|freqC|freqT\n"),
    ),
    "getData/A.txt": (
        "methylkit",
        lines("{number}|chr1|{one}|{one}|+|{n}|{m}|{u}", "chr|start|end|strand|coverage|numCs|numTs\n"),
    ),
    "tabix/A.txt": ("methylkit", lines("chr1|{next}|{next}|-|{n}|{m}|{u}")),
    "database.txt": (
        "methylkit",
        lines("chr1|{one}|{one}|+|{n}|{m}|{u}|{n}|{u}|{m}", database("A,B")),
        ["A", "B"],
    ),
    "united/A.txt": (
        "methylkit",
        lines(
            "chr1|{one}|{one}|*|{n}|{m}|{u}|{n}|{u}|{m}",
            "chr|start|end|strand|coverage1|numCs1|numTs1|coverage2|numCs2|numTs2\n",
        ),
        ["A_1", "A_2"],
    ),
    "dss/A.txt": ("counts", lines("chr1|{one}|{n}|{m}", "chr|pos|N|X\n")),
    "long.txt": ("counts", lines("A|1|{one}|{m}|{n}\nB|1|{one}|{u}|{n}", "sample|chrom|pos|meth|total\n"), ["A", "B"]),
    "bsbolt.txt": (
        "counts",
        lines("chr1:{one}|{m}|{n}|{u}|{n}", "Site|A_meth_cytosine|A_total_cytosine|B_meth_cytosine|B_total_cytosine\n"),
        ["A", "B"],
    ),
    "positions.txt": ("cpgs-in-rows", lines("1|{zero}|{one}|{beta}|{rest:g}", "chr|start|end|A|B\n"), ["A", "B"]),
}
STUDIO = "A.AVG_Beta|A.Avg_NBEADS_A|A.BEAD_STDERR_B|A.SignalA|A.SignalB|A.Detection Pval"
ARRAYS = {
    "A.methylation_array.sesame.level3betas.txt": ("gdc", lines("{probe}|{beta}")),
    "gdc/A.txt": (
        "gdc",
        lines("{probe}|{beta}|chr1|{one}|{next}|X;Y", "Composite Element REF|Beta_value|Chromosome|Start|End|Gene\n"),
    ),
    "firehose.txt": (
        "gdc",
        lines(
            "{probe}|{beta}|X|{rest:g}|X",
            "Hybridization REF|A|A|B|B\nComposite Element REF|Beta_value|Gene_Symbol|Beta_value|Gene_Symbol\n",
        ),
        ["A", "B"],
    ),
    "level3.txt": (
        "gdc",
        lines(
            "{probe}|{beta}||1|{one}",
            "Hybridization REF|A|A|A|A\nComposite Element REF|Beta_value|Gene_Symbol|Chromosome|Genomic_Coordinate\n",
        ),
    ),
    "A_processed.txt": (
        "methylprep",
        lines("{probe}|{M}|{U}|0.03|{beta}|2.5", "IlmnID|noob_meth|noob_unmeth|poobah_pval|beta_value|m_value\n"),
    ),
    "sigdf/A.txt": (
        "sesame-signals",
        "Probe_ID|MG|MR|UG|UR|col|mask\ncg00000011|800|5|200|9|G|FALSE\ncg00000022|7|300|9|700|R|FALSE\n"
        "cg00000033|NA|NA|250|750|2|FALSE\n".replace("|", "\t"),
    ),
    "FinalReport.txt": (
        "cpgs-in-rows",
        lines(
            "{number}|{probe}|1000000{number}|{beta}|12|0.5|{U}|{M}|0|{number}|0.5",
            "[Header]\nGSGX Version|1.9.0\n[Sample Methylation Profile]\n"
            f"Index|TargetID|ProbeID_A|{STUDIO}|CHR|GC_CONTENT\n",
        ),
    ),
    "signals.txt": ("cpgs-in-rows", lines("{probe}|1900|{U}|{M}", "TargetID|A.Intensity|A.SignalA|A.SignalB\n")),
    "prefixed.txt": ("cpgs-in-rows", lines("{probe}|{M}|{U}|0", "ID_REF|Meth_A|Unmeth_A|Pval_A\n")),
    "minfi.txt": ("cpgs-in-rows", lines("{probe}|{beta}|{rest:g}|{one}|{n}", "cpg|A|B|offset|beads\n"), ["A", "B"]),
    "p-values.txt": ("cpgs-in-rows", lines("{probe}|{beta}|0|{rest:g}|1e-16", "ID_REF|A|A.1|B|B.1\n"), ["A", "B"]),
    "replicates.txt": ("cpgs-in-rows", lines("{probe}|{beta}|{rest:g}", "ID_REF|A|A.1\n"), ["A", "A.1"]),
    "islets.txt": ("cpgs-in-rows", lines("{probe}|{beta}|{rest:g}", "cpg|an_alpha|a_beta\n"), ["an_alpha", "a_beta"]),
    "geo/A.txt": ("cpgs-in-rows", lines("{probe}|{beta}|0", "#ID_REF =\n#VALUE = Beta\nID_REF|VALUE|Detection Pval\n")),
    "series_matrix.txt": (
        "series-matrix",
        lines(
            "{probe}|{beta}|{rest:g}",
            "!Series_title|One\n\n!Sample_geo_accession|GSM1|GSM2\n!series_matrix_table_begin\nID_REF|GSM1|GSM2\n",
            "!series_matrix_table_end\n",
        ),
        ["GSM1", "GSM2"],
    ),
    "controls.txt": (
        "samples-in-rows",
        f"id,{','.join(PROBES)}\nCTL_1,0.8,0.3,0.25\nRS1001,0.2,0.7,0.75\n".replace(",", "\t"),
        ["CTL_1", "RS1001"],
    ),
}
FILES = CALLS | ARRAYS


def put(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    return write(folder / name, content)


def read(paths, **options):
    """The format, the CpG x sample betas and any depths, without the time that a store takes."""
    with open_input(paths, options=ReadOptions(**options)) as opened:
        pieces, samples = list(opened.source.rows(None)), opened.samples.index
        evidence = ScaleEvidence(samples)
        for rows in pieces:
            evidence.add(rows.values)
        convert = TO_BETA[evidence.decide(opened.scale, opened.name)]
    cpgs = [cpg for rows in pieces for cpg in rows.cpgs]
    betas = pd.DataFrame(convert(np.concatenate([rows.values for rows in pieces])), cpgs, samples)
    return opened.format, betas, [rows.counts["depth"] for rows in pieces if rows.counts]


def assert_is_right(name, path, **options):
    format_name, _, *samples = FILES[name]
    title, betas, depths = read(path, **options)
    assert title == FORMATS[format_name].title
    assert (list(betas.index), list(betas)) == (SITES if name in CALLS else PROBES, samples[0] if samples else ["A"])
    np.testing.assert_allclose(betas, np.c_[BETAS, 1 - np.array(BETAS)][:, : betas.shape[1]], atol=1e-6)
    if name in CALLS and format_name not in ("bedgraph", "cpgs-in-rows"):
        assert depths[0][:, 0].tolist() == [10, 10, 20]


def as_spreadsheet(text, separator, decimal):
    """As Excel saves it: a byte order mark, CRLF, rows filled up to one width, and no trailing zeros."""
    rows = [line.split("\t") for line in text.splitlines()]
    width, saved = max(map(len, rows)), io.StringIO()

    def shown(cell):
        return f"{float(cell):.10g}".replace(".", decimal) if re.fullmatch(r" *-?\d+\.\d+", cell) else cell

    csv.writer(saved, delimiter=separator).writerows([*map(shown, row), *[""] * (width - len(row))] for row in rows)
    return "\ufeff" + saved.getvalue()


def test_every_format_has_a_sample_file():
    assert {format_name for format_name, *_ in FILES.values()} == set(FORMATS) - {"parquet"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_proves_its_format_however_it_was_saved(tmp_path, name):
    format_name, text, *_ = FILES[name]
    for saved in (
        text,
        gzip.compress(text.replace("\n", "\r\n").rstrip().encode()),
        as_spreadsheet(text, ",", "."),
        as_spreadsheet(text, ";", ","),
        as_spreadsheet(text, "\t", ","),
    ):
        assert_is_right(name, put(tmp_path, name, saved))
    assert_is_right(name, put(tmp_path, name, text), format=format_name)


@pytest.mark.parametrize("name", ["A.bismark.cov", "A_CpG.bedGraph", "FinalReport.txt", "series_matrix.txt"])
def test_a_file_in_a_workbook_is_found_behind_a_tab_of_notes(tmp_path, name):
    book = openpyxl.Workbook()
    for row in [["Version", 2], ["Rows", 3]]:
        book.active.append(row)
    tab = book.create_sheet("Data")
    for line in FILES[name][1].splitlines():
        tab.append(line.split("\t"))
    book.save(tmp_path / f"{name}.xlsx")
    assert_is_right(name, tmp_path / f"{name}.xlsx")


DAMAGE = [
    b"",
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b",",
    b"#",
    b"-",
    b".",
    b"NA",
    b"inf",
    b"1e999",
    b"9" * 30,
    b"\xff",
    b"\0",
    b" ",
]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_gives_values_or_a_clear_error_in_little_memory(tmp_path, seed):
    random = np.random.default_rng(seed)
    tracemalloc.start()
    for name, (format_name, text, *_) in list(FILES.items())[seed % 2 :: 2]:
        content = text.encode()
        for _ in range(3):
            start = random.integers(len(content) + 1)
            content = (
                content[:start] + DAMAGE[random.integers(len(DAMAGE))] + content[start + random.choice([0, 1, 9]) :]
            )
            forced = [None, format_name, random.choice(list(FORMATS))][random.integers(3)]
            with suppress(InputError):
                _, betas, _ = read(put(tmp_path, name, content), format=forced)
                assert not ((betas < -0.25) | (betas > 1.25)).any(axis=None), content
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("A.cov", lines("1|{one}|{next}|{percent:g}|{m}|{u}"), "could be bismark-merged .* or bedgraph-counts"),
        ("A.cov", lines("1|{one}|{one}|{percent:g}|{m}|{n}"), "columns of bismark-cov, but .* not its methylated"),
        ("A.bed", lines("1|{zero}|{one}|{m}|{n}"), "no known format. It has 5 columns and starts with '1, 99, 100"),
        ("A.bed", lines("1|{number}|{one}|{beta}"), "no known format"),
        ("A.bedGraph", lines("1|{zero}|{one}|{n}", track("CpG methylation counts")), "without --counts"),
        ("A.bedGraph", lines("1|{zero}|{one}|{M}"), "holds no methylation levels"),
        ("A.bedGraph", lines("1|{zero}|{one}|{percent}|{m}|{u}", track("CHH methylation levels")), "context CHH"),
        ("h_CG0_positive.bedgraph", lines("1|{zero}|{one}|{beta}|{n}"), "something else than 5mC"),
        ("A_m_GC1_positive.bedgraph", lines("1|{zero}|{one}|{beta}|{n}"), "something else than 5mC in CpGs"),
        ("A_m_CCWGG1_negative.bedgraph", lines("1|{zero}|{one}|{beta}|{n}"), "something else than 5mC in CpGs"),
        ("A.txt", lines("1|{one}|{one}|+|{n}|{m}|{u}", database("A", context="CHH")), "context CHH"),
        ("A.txt", lines("1|{one}|{one}0|*|{n}|{m}|{u}", database("A", resolution="region")), "counts of regions"),
        (
            "A.txt",
            lines("1|{one}|{one}0|*|{n}|{m}|{u}", "chr|start|end|strand|coverage|numCs|numTs\n"),
            "counts of regions",
        ),
        ("A.bed", lines(MODKIT.replace("|m|", "|a|")), "no calls of 5mC"),
        ("A.cov", CALLS["A.bismark.cov"][1] * 30 + "1\t400\t400\t25\t5\t1", "row of 1:400 has a level that is not"),
        ("genes.txt", lines("G{number}|{beta}|{rest}", "name|A|B\n"), "could be cpgs-in-rows .* or samples-in-rows"),
        ("p.txt", "cpg,A,B\n" + "".join(f"cg{i},0,1e-9\n" for i in range(30)), "no column whose values can be betas"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_proves_no_format_or_two_is_refused_with_what_was_seen(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(put(tmp_path, name, text))


def test_the_format_option_settles_a_file_and_ingest_says_what_it_read(tmp_path):
    path = write(tmp_path / "A.cov", lines("1|{one}|{next}|{percent:g}|{m}|{u}"))
    assert list(read(path, format="bedgraph-counts")[1].index) == ["chr1:101", "chr1:201", "chr1:301"]
    done = command("ingest", path, "--format", "bismark-merged", "--out", tmp_path / "out.zarr")
    assert "as Bismark coverage of merged CpGs" in done.stderr
    clock = write(tmp_path / "clock.csv", "Intercept,10\nchr1_100_101,50\n")
    assert cpgtrace.predict(clock, tmp_path / "out.zarr")["predicted_age"].item() == pytest.approx(50)
    with pytest.raises(InputError, match="no format 'bismrk'"):
        read(path, format="bismrk")


def test_files_of_single_arrays_make_one_cohort_with_every_probe(tmp_path):
    first = write(tmp_path / "A.level3betas.txt", "cg01\tNA\ncg02\t0.2\n")
    second = write(
        tmp_path / "B_processed.csv", "IlmnID,poobah_pval,beta_value\ncg03,0,0.3\ncg01,0,0.1\ncg02,0.06,0.9\n"
    )
    betas = read([first, second])[1]
    assert list(betas.index) == ["cg01", "cg02", "cg03"]
    np.testing.assert_allclose(betas, [[np.nan, 0.1], [0.2, np.nan], [np.nan, 0.3]])


def test_methylkits_united_database_may_lack_the_first_sample_at_a_site(tmp_path):
    text = lines("chr1|{one}|{one}|+|{n}|{m}|{u}|{n}|{u}|{m}", above="chr1|50|50|+|NA|NA|NA|10|4|6\n")
    betas = read(write(tmp_path / "A.txt", text))[1]
    np.testing.assert_allclose(betas.loc[["chr1:50", "chr1:100"]], [[np.nan, 0.4], [0.8, 0.2]])


def test_sesames_own_table_has_no_beta_where_a_probe_is_masked_or_has_no_colour(tmp_path):
    text = (
        '"Probe_ID" "MG" "MR" "UG" "UR" "col" "mask"\n"cg01" 800 5 200 9 "G" FALSE\n"cg02" 7 300 9 700 "R" TRUE\n'
        '"cg03" NA NA 250 750 "2" FALSE\n"cg04" 7 300 9 700 NA FALSE\n'
    )
    np.testing.assert_allclose(read(write(tmp_path / "A.txt", text))[1]["A"], [0.8, np.nan, 0.25, np.nan])


def test_the_scale_of_bedgraphs_is_decided_over_all_files(tmp_path):
    def files(*levels):
        rows = (
            "".join(f"1\t{9 + 10 * i}\t{10 + 10 * i}\t{level}\n" for i, level in enumerate(some)) for some in levels
        )
        return [write(tmp_path / f"{name}.bedGraph", text) for name, text in zip("AB", rows, strict=False)]

    np.testing.assert_allclose(read(files([80, 30], [1, 0]))[1], [[0.8, 0.01], [0.3, 0]])
    np.testing.assert_allclose(read(files([0.8, 0.3], [1, 0]))[1], [[0.8, 1], [0.3, 0]])
    with pytest.raises(InputError, match="those of B seem to hold fractions"):
        read(files([80, 30], [0.8, 0.3]))
    np.testing.assert_allclose(read(files([80, 30], [0.8, 0.3]), scale="percent")[1], [[0.8, 0.008], [0.3, 0.003]])
