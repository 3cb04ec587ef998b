"""Links from CpGs to genes, each with its evidence."""

import bioframe
import numpy as np
import pandas as pd

from cpgtrace.reference.bundle import Reference
from cpgtrace.reference.intervals import label

PROMOTER_UPSTREAM, PROMOTER_DOWNSTREAM = 1_500, 500
NEAR_GENE = 5_000
FARTHEST_TSS = 500_000
# From the most direct to the least.
EVIDENCE = ["promoter", "enhancer_link", "enhancer_nearest_tss", "gene_body", "near_gene", "manifest"]
COLUMNS = ["cpg", "enhancer", "gene", "evidence", "source", "distance", "tss", "score"]


def _inside(sites: pd.DataFrame, intervals: pd.DataFrame) -> pd.DataFrame:
    """The intervals, once for each site in them, with its `cpg` and `position`."""
    points = sites[["chrom"]].assign(start=sites["position"], end=sites["position"] + 1).reset_index(drop=True)
    intervals = intervals.reset_index(drop=True)
    if points.empty or intervals.empty:
        return intervals[:0].assign(cpg=sites.index[:0], position=0)
    pairs = bioframe.overlap(
        points, intervals[["chrom", "start", "end"]], how="inner", return_input=False, return_index=True
    )
    site, interval = pairs.to_numpy(int).T
    found = intervals.iloc[interval].reset_index(drop=True)
    return found.assign(cpg=sites.index[site], position=sites["position"].to_numpy()[site])


def _by_gene(sites: pd.DataFrame, genes: pd.DataFrame) -> list[pd.DataFrame]:
    plus = genes["strand"] != "-"
    promoters = genes.assign(
        start=genes["tss"] - np.where(plus, PROMOTER_UPSTREAM, PROMOTER_DOWNSTREAM),
        end=genes["tss"] + np.where(plus, PROMOTER_DOWNSTREAM, PROMOTER_UPSTREAM) + 1,
    )
    around = _inside(sites, genes.assign(start=genes["start"] - NEAR_GENE, end=genes["end"] + NEAR_GENE))
    in_body = (around["position"] >= around["start"] + NEAR_GENE) & (around["position"] < around["end"] - NEAR_GENE)
    return [
        _inside(sites, promoters).assign(evidence="promoter"),
        around.assign(evidence=np.where(in_body, "gene_body", "near_gene")),
    ]


def _nearest_tss(enhancers: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """The enhancers with the gene that starts closest to their middle, if any starts near enough."""
    middles = enhancers.assign(middle=(enhancers["start"] + enhancers["end"]) // 2).sort_values("middle", kind="stable")
    starts = genes[["chrom", "gene", "tss"]].sort_values(["tss", "gene"])
    return pd.merge_asof(
        middles, starts, left_on="middle", right_on="tss", by="chrom", direction="nearest", tolerance=FARTHEST_TSS
    )


def link_sites(sites: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """`COLUMNS`, in the order of `sites` and then of `EVIDENCE`. `distance` is to the gene's 1-based `tss`.

    An enhancer falls back on its nearest TSS only where no published link covers the CpG. A gene is linked by its body,
    its neighbourhood or the manifest only where nothing more direct links it. Symbols are brought up to date.
    """
    genes, source = reference.genes, reference.files.get
    found = [part.assign(source=source("genes")) for part in _by_gene(sites, genes)] if genes is not None else []
    published = sites.index[:0]
    if reference.links is not None:
        linked = _inside(sites, reference.links)
        published = linked["cpg"]
        found.append(linked.assign(enhancer=label(linked), evidence="enhancer_link", source=source("links")))
    if reference.enhancers is not None and genes is not None:
        linked = _nearest_tss(_inside(sites[~sites.index.isin(published)], reference.enhancers), genes)
        found.append(linked.assign(enhancer=label(linked), evidence="enhancer_nearest_tss", source=source("enhancers")))
    named = sites[["chrom", "position"]].assign(gene=sites["genes"].str.split(";")).explode("gene").reset_index()
    found.append(named.assign(evidence="manifest", source=source("manifest")))

    links = pd.concat([part.reindex(columns=[*COLUMNS, "chrom", "position"]) for part in found], ignore_index=True)
    links = links.dropna(subset="gene").astype({"gene": "str", "enhancer": "str", "tss": float, "score": float})
    current = reference.gene_sets.current if reference.gene_sets else lambda symbols: symbols
    links["gene"] = current(links["gene"])
    if genes is not None:
        starts = genes.groupby([current(genes["gene"]), "chrom"])["tss"].first()
        links["tss"] = links["tss"].fillna(
            pd.Series(starts.reindex(pd.MultiIndex.from_frame(links[["gene", "chrom"]])).to_numpy(), links.index)
        )
    links["distance"] = (links["position"] - links["tss"]).abs().astype("Int64")

    links["tss"] = (links["tss"] + 1).astype("Int64")

    rank = pd.Index(EVIDENCE).get_indexer(links["evidence"])
    links = links.assign(site=sites.index.get_indexer(links["cpg"]), rank=rank).sort_values(
        ["site", "rank", "distance", "gene"]
    )
    links = links.drop_duplicates(["site", "gene", "rank"])
    indirect = links["rank"] >= EVIDENCE.index("gene_body")
    return links.loc[~(indirect & links.duplicated(["site", "gene"])), COLUMNS].reset_index(drop=True)


def reach(links: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """The share of the CpGs, and of their weight, that each kind of evidence links to a gene."""
    groups = {kind: links.loc[links["evidence"] == kind, "cpg"] for kind in EVIDENCE} | {"any": links["cpg"]}
    reached = pd.DataFrame({kind: weights.index.isin(cpgs) for kind, cpgs in groups.items()}, weights.index)
    shares = {
        "cpgs": reached.sum(),
        "cpg_share": reached.mean(),
        "weight_share": weights @ reached / (weights.sum() or 1),
    }
    return pd.DataFrame(shares).astype({"weight_share": float}).rename_axis("evidence").reset_index()
