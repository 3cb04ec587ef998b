"""A simulated genome and its annotation around a simulated cohort, written in the formats of the real files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cpgtrace.simulation.cohort import SimulatedCohort

PLANTED_TERM = "SIM:0000001"
MOTIF_WORD = b"GTAAACAA"
_CHROMOSOMES = 2
_GENES = 400
_TERMS = 60
_PLANTED_GENES = 20
# Each gene has a stretch of its own: an enhancer, then an island at its promoter, then its body.
_STRETCH = 16_000
_ENHANCER, _ISLAND, _BODY = (1_000, 2_500), (8_500, 9_500), (9_000, 13_000)


@dataclass(frozen=True)
class Truth:
    """What was planted: the strong age CpGs, the genes that their enhancers act on, and those genes' process."""

    cpgs: pd.Index
    genes: list[str]
    term: str
    motif_sites: pd.DataFrame


def write_study(cohort: SimulatedCohort, folder: Path) -> tuple[dict[str, str], Truth]:
    """Write the reference files into `folder`. Returns their names by role, and the truth.

    Every strong age CpG lies in an enhancer of a gene of `PLANTED_TERM`, beside a FOXO3 site.
    """
    random = np.random.default_rng([cohort.seed, 4])
    per_chromosome = _GENES // _CHROMOSOMES
    number = np.arange(_GENES)
    genes = pd.DataFrame(
        {
            "chrom": [f"chr{n // per_chromosome + 1}" for n in number],
            "at": number % per_chromosome * _STRETCH,
            "gene": [f"SIMG{n + 1}" for n in number],
        }
    )
    targets = random.choice(_GENES, _PLANTED_GENES, replace=False)
    planted = cohort.names.isin(cohort.planted)
    # Probes are spread unevenly over genes, as on real arrays, and sit on a grid so that no two overlap.
    crowding = np.repeat(random.gamma(2, size=_GENES), _STRETCH // 20)
    places = 20 * random.choice(len(crowding), cohort.cpgs, replace=False, p=crowding / crowding.sum())
    turn = np.arange(planted.sum())
    places[planted] = targets[turn % _PLANTED_GENES] * _STRETCH + _ENHANCER[0] + 204 + 400 * (turn // _PLANTED_GENES)

    in_island = np.tile((np.arange(_STRETCH) >= _ISLAND[0]) & (np.arange(_STRETCH) < _ISLAND[1]), _GENES)
    is_gc = random.random(len(in_island)) < np.where(in_island, 0.68, 0.41)
    bases = np.frombuffer(b"ATCG", np.uint8)[2 * is_gc + random.integers(2, size=len(is_gc))]
    bases[places], bases[places + 1] = ord("C"), ord("G")
    motifs = np.add.outer(places[planted], [22, 62]).ravel()
    bases[motifs[:, None] + np.arange(len(MOTIF_WORD))] = np.frombuffer(MOTIF_WORD, np.uint8)

    def located(at: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(
            {"chrom": genes["chrom"].to_numpy()[at // _STRETCH], "start": at % (per_chromosome * _STRETCH)}
        )

    def spans(part: tuple[int, int]) -> pd.DataFrame:
        return pd.DataFrame({"chrom": genes["chrom"], "start": genes["at"] + part[0], "end": genes["at"] + part[1]})

    terms = {f"SIM:{n:07d}": random.choice(_GENES, random.integers(8, 40), replace=False) for n in range(1, _TERMS + 1)}
    terms[PLANTED_TERM] = np.union1d(targets, random.choice(_GENES, 5))
    annotations = [
        ["SIM", gene, gene, "", term, "", "", "", "P", "", "", "gene", ""]
        for term, own in terms.items()
        for gene in genes["gene"][own]
    ]
    probes = located(places)
    tables = {
        "manifest": (
            "manifest.tsv",
            pd.DataFrame({"probe_id": cohort.names, "chrom": probes["chrom"], "pos": probes["start"] + 1}),
        ),
        "genes": ("genes.bed", spans(_BODY).assign(gene=genes["gene"], score=0, strand="+")),
        "enhancers": ("enhancers.bed", spans(_ENHANCER)),
        "links": ("links.bed", spans(_ENHANCER).assign(gene=genes["gene"], score=0.8)[random.random(_GENES) < 0.7]),
        "islands": ("islands.bed", spans(_ISLAND)),
        "annotations": ("annotations.gaf", pd.DataFrame(annotations)),
    }
    for role, (name, table) in tables.items():
        table.to_csv(folder / name, sep="\t", index=False, header=role == "manifest")
    stanzas = (
        f"[Term]\nid: {term}\nname: simulated process {int(term[4:])}\nnamespace: biological_process\n"
        for term in terms
    )
    (folder / "ontology.obo").write_text("\n".join(["format-version: 1.2\nontology: simulated\n", *stanzas]))
    with (folder / "genome.fa").open("wb") as fasta:
        for chrom, own in zip(genes["chrom"].unique(), np.split(bases, _CHROMOSOMES), strict=True):
            fasta.write(b">%b\n%b\n" % (chrom.encode(), b"\n".join(line.tobytes() for line in own.reshape(-1, 80))))
    files = {role: name for role, (name, _) in tables.items()} | {"ontology": "ontology.obo", "genome": "genome.fa"}
    return files, Truth(cohort.planted, list(genes["gene"][targets]), PLANTED_TERM, located(motifs))
