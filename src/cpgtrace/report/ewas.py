"""The section of an association study."""

import pandas as pd

from cpgtrace.errors import listing
from cpgtrace.report.blocks import Block, Column, Section, bullets, paragraph, table, widget
from cpgtrace.report.enrichment import leading_terms
from cpgtrace.report.figures import GREY, RED, figure, text
from cpgtrace.report.site_tests import manhattan, quantiles, volcano
from cpgtrace.results.association import Ewas
from cpgtrace.results.base import p_value

_LISTED_FOR_OTHER_TERMS = 50
_MOST_REGIONS, _FEWEST_REGIONS = 200, 5
_MOST_PROCESSES = 100
_NORMAL_95 = 1.96


def _effect(ewas: Ewas, term: str) -> str:
    """What an estimate of the term is, for an axis or a heading."""
    contrast = ewas.tests[term].contrast
    return f"Difference in {ewas.unit}, {contrast}" if contrast else f"Change in {ewas.unit} for one unit of {term}"


def _figures(ewas: Ewas, term: str, number: int) -> list[Block]:
    about = ewas.tests[term].label
    blocks = [manhattan(f"manhattan-{number}", about, ewas, term), quantiles(f"qq-{number}", about, ewas, {term: term})]
    if "estimate" in ewas.points[ewas.points["test"] == term].dropna(axis=1, how="all"):
        blocks.append(volcano(f"volcano-{number}", about, ewas, term, x=text(_effect(ewas, term))))
    return blocks


def _strongest(ewas: Ewas, term: str) -> Block:
    rows = ewas.points[ewas.points["test"] == term].dropna(axis=1, how="all")[:_LISTED_FOR_OTHER_TERMS]
    columns: dict[str, str | Column] = {
        "cpg": "CpG",
        "genes": "Genes",
        "estimate": Column(_effect(ewas, term), ".3g"),
        "se": Column("Standard error", ".2g"),
        "p": Column("p", p_value),
        "fdr": Column("FDR", p_value),
    }
    return table(rows, columns, f"The strongest CpGs for {term}.")


def _look_up(ewas: Ewas) -> Block:
    """The searchable table of the leading term, whose rows each have a plot."""
    data = {
        "term": ewas.leading,
        "effect": _effect(ewas, ewas.leading),
        "total": ewas.tests[ewas.leading].tested,
        "cpgs": ewas.listed.to_dict("list"),
        "profiles": ewas.profiles.to_dict("list"),
        "has_groups": ewas.profiles["level"].dtype.kind != "f",
    }
    return widget("hits", data)


def _region_figure(ewas: Ewas, number: int, region: pd.Series, cpgs: pd.DataFrame) -> Block:
    is_inside = cpgs["cpg"].isin(region["members"].split(";"))
    traces = [
        {
            "x": rows["pos"] - region["start"],
            "y": rows["estimate"],
            "error_y": {"array": _NORMAL_95 * rows["se"], "thickness": 1.2, "color": shade},
            "text": rows["cpg"].map(text),
            "mode": "markers",
            "marker": {"color": shade, "size": 7},
            "name": name,
        }
        for name, rows, shade in (("In the region", cpgs[is_inside], RED), ("Beside it", cpgs[~is_inside], GREY))
    ]
    genes = f", {listing(region['genes'].split(';'), 3)}" if pd.notna(region["genes"]) else ""
    caption = (
        f"{region['place']}{genes}: each CpG's estimate for {region['term']}, with 1.96 standard errors to either "
        f"side. The region's adjusted p is {p_value(region['p_adjusted'])}."
    )
    return figure(
        f"region-{number + 1}",
        caption,
        traces,
        x=f"Distance from {text(region['chrom'])}:{region['start']:.0f} (bp)",
        y=text(_effect(ewas, ewas.leading)).replace(", ", ",<br>", 1),
        height=300,
        yaxis={"zeroline": True, "rangemode": "tozero", "exponentformat": "e"},
    )


def _regions(ewas: Ewas, regions: pd.DataFrame) -> list[Block]:
    significant = int((regions["p_adjusted"] <= ewas.fdr).sum())
    regions = regions[: max(_FEWEST_REGIONS, min(significant, _MOST_REGIONS))]
    regions = regions.assign(place=[f"{row.chrom}:{row.start:.0f}-{row.end:.0f}" for row in regions.itertuples()])
    columns: dict[str, str | Column] = {
        "place": "Region",
        "genes": Column("Genes", lambda genes: listing(genes.split(";"), 4)),
        "term": "Term",
        "cpgs": Column("CpGs", ".0f"),
        "estimate": Column(_effect(ewas, ewas.leading), ".3g"),
        "se": Column("Standard error", ".2g"),
        "p": Column("p", p_value),
        "p_adjusted": Column("Adjusted p", p_value),
    }
    caption = (
        "The strongest regions: neighbouring CpGs, combined as in dmrff with allowance for their correlation. The "
        "adjustment is Bonferroni's, for all CpGs and all stretches that were tried."
    )
    blocks = [table(regions, columns, caption)]
    if ewas.around_regions is not None:
        for number, cpgs in ewas.around_regions.groupby("region"):
            blocks.append(_region_figure(ewas, number, regions.iloc[number], cpgs))
    return blocks


def _processes(ewas: Ewas, enrichment: pd.DataFrame) -> Block:
    caption = "The hits' leading processes against all tested CpGs, corrected for probes per gene."
    return leading_terms(enrichment, caption, significant=len(ewas.enriched), most=_MOST_PROCESSES)


def ewas_section(ewas: Ewas) -> Section:
    """The leading term's figures, CpGs, regions and processes, and then the other terms that have points to draw."""
    blocks = [paragraph(f"The model {ewas.formula} was fitted to every CpG on {ewas.samples:,} samples. {ewas.method}")]
    if ewas.notes:
        blocks.append(bullets(ewas.notes))
    for number, term in enumerate(ewas.points["test"].unique(), 1):
        blocks += [paragraph(ewas.tests[term].sentence()), *_figures(ewas, term, number)]
        if term != ewas.leading:
            blocks.append(_strongest(ewas, term))
            continue
        blocks.append(_look_up(ewas))
        if ewas.ewas_regions is not None:
            blocks += [paragraph(str(ewas.region_sentence())), *_regions(ewas, ewas.ewas_regions)]
        if ewas.ewas_enrichment is not None:
            blocks += [paragraph(str(ewas.enrichment_sentence())), _processes(ewas, ewas.ewas_enrichment)]
    return Section("Association", blocks)
