"""Tracing weighted CpGs to genes and processes."""

from dataclasses import dataclass

import pandas as pd

from cpgtrace.reference.bundle import Reference
from cpgtrace.reference.manifest import locate
from cpgtrace.tracing.enrichment import Enrichment
from cpgtrace.tracing.flows import choose_processes, routes_to_genes, routes_to_processes
from cpgtrace.tracing.links import link_sites, reach


@dataclass(frozen=True)
class Trace:
    """`links` and `reach` are about the weighted CpGs. `routes` also covers the `others`, with 0 `weight`.

    `enrichment` tests `tested` CpGs against `background`, and is None without gene sets or a background.
    """

    links: pd.DataFrame
    reach: pd.DataFrame
    enrichment: pd.DataFrame | None
    routes: pd.DataFrame
    tested: int
    background: int

    @property
    def genes(self) -> pd.Series:
        """By CpG, joined with semicolons."""
        return self.links.drop_duplicates(["cpg", "gene"]).groupby("cpg")["gene"].agg(";".join)


def trace_cpgs(
    weights: pd.Series, tested: pd.Index, background: pd.Index, reference: Reference, others: pd.Index
) -> Trace:
    """`weights` are by CpG, largest first. `others` are more CpGs that need a route, such as those of the folds."""
    routed, background = weights.index.append(others).unique(), tested.append(background).unique()
    testable = reference.gene_sets is not None and len(background) > len(tested)
    every = link_sites(
        locate(routed.append(background).unique() if testable else routed, reference.manifest), reference
    )
    links = every[weights.index.get_indexer(every["cpg"]) >= 0]
    routes = routes_to_genes(every[routed.get_indexer(every["cpg"]) >= 0], routed)

    def weighed(table: pd.DataFrame) -> pd.Series:
        return table["share"] * weights.reindex(table["cpg"], fill_value=0).to_numpy()

    enrichment, terms = None, []
    if reference.gene_sets is not None:
        if testable:
            enrichment = Enrichment(every[background.get_indexer(every["cpg"]) >= 0], reference.gene_sets).test(tested)
        terms = choose_processes(weighed(routes).groupby(routes["gene"]).sum(), reference.gene_sets, enrichment)
    routes = routes_to_processes(routes, reference.gene_sets, terms)
    return Trace(
        links, reach(links, weights), enrichment, routes.assign(weight=weighed(routes)), len(tested), len(background)
    )
