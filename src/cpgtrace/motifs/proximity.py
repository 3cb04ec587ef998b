"""Whether a motif is more frequent near a clock's CpGs than near matched probes."""

from dataclasses import dataclass

import bioframe
import numpy as np
import pandas as pd

from cpgtrace.reference.genome import Genome

WINDOW = 1_000
_CONTROLS = 20_000
_MATCHES = 100
_DRAWS = 10_000
_SHORE, _SHELF = 2_000, 4_000


@dataclass(frozen=True)
class Proximity:
    """Hits within `WINDOW` of `sites` CpGs, the number expected from matched probes, and a one-sided p-value."""

    sites: int
    observed: int
    expected: float
    p: float


def hits_near(sites: pd.DataFrame, hits: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    """`motif_hits` within `WINDOW` and `motif_distance` to the nearest, for the sites that the genome covers."""
    sites = sites[sites["chrom"].isin(genome.records)]
    result = pd.DataFrame({"motif_hits": 0, "motif_distance": np.nan}, index=sites.index)
    middles = ((hits["start"] + hits["end"]) // 2).groupby(hits["chrom"], observed=True)
    by_record = {record: np.sort(values.to_numpy()) for record, values in middles}
    for record, own in sites["position"].groupby(sites["chrom"].map(genome.records)):
        if (at := by_record.get(record)) is not None:
            place = own.to_numpy()
            result.loc[own.index, "motif_hits"] = at.searchsorted(place + WINDOW, "right") - at.searchsorted(
                place - WINDOW
            )
            after = at.searchsorted(place)
            sides = at[np.clip([after - 1, after], 0, len(at) - 1)]
            result.loc[own.index, "motif_distance"] = np.abs(sides - place).min(axis=0)
    return result


def island_relation(sites: pd.DataFrame, islands: pd.DataFrame) -> pd.Series:
    points = sites[["chrom"]].assign(start=sites["position"], end=sites["position"] + 1).reset_index(drop=True)
    nearest = bioframe.closest(points, islands, return_overlap=True, return_index=True).set_index("index").sort_index()
    distance = nearest["distance"].astype(float).fillna(np.inf).to_numpy()
    kinds = [nearest["have_overlap"].fillna(False).to_numpy(bool), distance < _SHORE, distance < _SHELF]
    return pd.Series(np.select(kinds, ["island", "shore", "shelf"], "open sea"), sites.index)


def matched_controls(
    sites: pd.DataFrame, probes: pd.DataFrame, genome: Genome, islands: pd.DataFrame | None, seed: int = 0
) -> tuple[pd.DataFrame, list[pd.Index]]:
    """The sites to test and the probes to compare with, and for each site the probes most like it.

    Neighbouring CpGs share their hits, so only the first of them in `sites` is tested. Its controls have the same
    relation to an island and the nearest GC content.
    """
    records = genome.records
    kept: list[str] = []
    for cpg, site in sites[sites["chrom"].isin(records)].iterrows():
        earlier = sites.loc[kept]
        if not (
            (earlier["chrom"] == site["chrom"]) & ((earlier["position"] - site["position"]).abs() <= 2 * WINDOW)
        ).any():
            kept.append(cpg)
    probes = probes[probes["chrom"].isin(records) & ~probes.index.isin(sites.index)]
    if not kept or len(probes) < _MATCHES:
        return sites[:0], []
    both = pd.concat([sites.loc[kept], probes.sample(min(len(probes), _CONTROLS), random_state=seed)])
    windows = (
        genome.read(records[c], at - WINDOW, at + WINDOW) for c, at in zip(both["chrom"], both["position"], strict=True)
    )
    is_gc = np.isin(np.arange(256), np.frombuffer(b"GCgc", np.uint8))
    gc = pd.Series([is_gc[window].mean() for window in windows], both.index)
    relation = pd.Series("", both.index) if islands is None else island_relation(both, islands)
    pool = both.index[len(kept) :]

    def like(cpg: str) -> pd.Index:
        unlikeness = (gc[pool] - gc[cpg]).abs() + (relation[pool] != relation[cpg])
        return unlikeness.nsmallest(min(_MATCHES, len(pool) // 10)).index

    return both, [like(cpg) for cpg in kept]


def compare_with_controls(counts: pd.Series, controls: list[pd.Index], seed: int = 0) -> Proximity:
    """`counts` holds the hits near the sites and probes of `matched_controls`, in its order."""
    random = np.random.default_rng(seed)
    pools = [counts[like].to_numpy() for like in controls]
    totals = sum(random.choice(pool, _DRAWS) for pool in pools)
    observed = int(counts.iloc[: len(controls)].sum())
    p = (1 + np.sum(totals >= observed)) / (1 + _DRAWS)
    return Proximity(len(controls), observed, float(sum(pool.mean() for pool in pools)), float(p))
