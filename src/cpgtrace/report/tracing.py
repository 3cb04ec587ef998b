"""The section on biology: the Sankey diagram, years by process, enrichment and the reach of the evidence."""

import pandas as pd

from cpgtrace.report.blocks import Block, Column, Section, table
from cpgtrace.report.enrichment import leading_terms
from cpgtrace.report.figures import PURPLE, TOP_DOWN, bars, figure, shortened, text
from cpgtrace.report.sankey import EVIDENCE, sankey
from cpgtrace.results.tracing import Tracing

_MOST_TERMS = 200


def _by_process(tracing: Tracing) -> Block:
    totals = tracing.flows.groupby("process")["flow"].sum().sort_values(ascending=False)
    rest = totals.get(tracing.unassigned, 0)
    caption = (
        f"The importance of all CpGs, summed by process. Another {rest:.3g} "
        f"{tracing.unit or 'of the weight'}, {rest / totals.sum():.0%} of the total, are unassigned."
    )
    totals = totals.drop(tracing.unassigned, errors="ignore")
    places = list(range(len(totals)))
    hover = {
        "text": totals.index.map(text),
        "textposition": "none",
        "hovertemplate": "%{text}<br>%{x:.3f}<extra></extra>",
    }
    return figure(
        "years-by-process",
        caption,
        [bars(places, totals, PURPLE, **hover)],
        x=f"Mean |SHAP| ({text(tracing.unit)})" if tracing.unit else "Share of the weight",
        height=100 + 25 * len(totals),
        yaxis=TOP_DOWN | {"tickvals": places, "ticktext": [shortened(name, 38) for name in totals.index]},
    )


def _reach(reach: pd.DataFrame) -> Block:
    columns: dict[str, str | Column] = {
        "evidence": "Evidence",
        "cpgs": "CpGs",
        "cpg_share": Column("Of all CpGs", ".1%"),
        "weight_share": Column("Of the weight", ".1%"),
    }
    caption = "What each kind of evidence links to a gene. A CpG may have several kinds."
    return table(reach.assign(evidence=reach["evidence"].map(EVIDENCE)), columns, caption, width="half")


def _terms(enrichment: pd.DataFrame, significant: int) -> Block:
    caption = (
        "The leading terms, corrected for probes per gene. Terms that rest on the same genes are folded into one row."
    )
    if not significant:
        caption += " None is significant."
    return leading_terms(enrichment, caption, significant=significant, most=_MOST_TERMS, count_like_terms=True)


def trace_section(tracing: Tracing) -> Section:
    """Empty where no CpG has any weight."""
    blocks = []
    if tracing.flows["flow"].sum():
        blocks.append(sankey(tracing))
        if (tracing.flows["process"] != tracing.unassigned).any():
            blocks.append(_by_process(tracing))
        blocks.append(_reach(tracing.reach))
        if tracing.enrichment is not None and len(tracing.enrichment):
            blocks.append(_terms(tracing.enrichment, len(tracing.enriched)))
    return Section("Genes and processes", blocks)
