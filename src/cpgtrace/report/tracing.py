"""The section on biology: the Sankey diagram, years by process, enrichment and the reach of the evidence."""

import numpy as np
import pandas as pd

from cpgtrace.errors import listing
from cpgtrace.report.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, TOP_DOWN, bars, figure, shortened, text
from cpgtrace.report.page import Block, Section, p_value, table
from cpgtrace.tracing.enrichment import findings as significant_terms
from cpgtrace.tracing.flows import UNASSIGNED
from cpgtrace.tracing.trace import Trace

_CPGS, _ENHANCER_CPGS = 15, 5
_EVIDENCE = {
    "promoter": "promoter",
    "enhancer_link": "enhancer with a published link",
    "enhancer_nearest_tss": "enhancer's nearest TSS",
    "gene_body": "gene body",
    "near_gene": "near the gene",
    "manifest": "named in the manifest",
    "any": "any evidence",
}


def _sankey(flows: pd.DataFrame, unit: str, kind: str) -> Block:
    first = [*flows["cpg"].unique()[:_CPGS], *flows.dropna(subset="enhancer")["cpg"].unique()[:_ENHANCER_CPGS]]
    shown = flows[flows["cpg"].isin(first) & (flows["flow"] > 0)]
    evidence = shown["evidence"].map(_EVIDENCE).fillna("no link")
    # A promoter or gene body belongs to one gene, so each gene gets its own such node.
    steps = pd.DataFrame(
        {
            "cpg": shown["cpg"],
            "via": shown["enhancer"].fillna(evidence + "\n" + shown["gene"]),
            "gene": shown["gene"],
            "process": shown["process"],
        }
    )
    nodes = pd.MultiIndex.from_tuples([(level, name) for level, names in steps.items() for name in names.unique()])
    links = pd.concat(
        pd.DataFrame(
            {
                "source": [nodes.get_loc((a, name)) for name in steps[a]],
                "target": [nodes.get_loc((b, name)) for name in steps[b]],
            }
        )
        .assign(value=shown["flow"].to_numpy(), why=(evidence if b != "process" else shown["term"]).to_numpy())
        .groupby(["source", "target"], as_index=False)
        .agg(value=("value", "sum"), why=("why", "first"))
        for a, b in zip(steps.columns, steps.columns[1:], strict=False)
    )
    colours = {"cpg": BLUE, "via": ORANGE, "gene": GREEN, "process": PURPLE}
    ribbons = {"via": "rgba(0,114,178,0.2)", "gene": "rgba(0,158,115,0.2)", "process": "rgba(204,121,167,0.3)"}
    ribbons[""] = "rgba(138,147,155,0.15)"
    plain = [name == UNASSIGNED or "\n" in name for _, name in nodes]
    names = [name.partition("\n")[0] for _, name in nodes]
    trace = {
        "type": "sankey",
        "valueformat": ".3f",
        "valuesuffix": f" {unit}",
        "textfont": {"size": 11, "color": "#1d2329", "shadow": "none"},
        "node": {
            "label": [
                f"<i>{text(name)}</i>" if level == "gene" and name != UNASSIGNED else shortened(name, 46)
                for (level, _), name in zip(nodes, names, strict=True)
            ],
            "customdata": [text(name) for name in names],
            "color": [GREY if grey else colours[level] for (level, _), grey in zip(nodes, plain, strict=True)],
            "pad": 11,
            "thickness": 12,
            "line": {"width": 0},
            "hovertemplate": "%{customdata}<br>%{value}<extra></extra>",
        },
        "link": dict(links[["source", "target", "value"]].items())
        | {
            "customdata": links["why"].map(text),
            "color": [ribbons["" if nodes[end][1] == UNASSIGNED else nodes[end][0]] for end in links["target"]],
            "hovertemplate": "%{source.customdata} → %{target.customdata}<br>%{customdata}<br>%{value}<extra></extra>",
        },
    }
    titles = [
        ("CpG", 0, "left"),
        ("Enhancer, or other link", 1 / 3, "center"),
        ("Gene", 2 / 3, "center"),
        ("Process", 1, "right"),
    ]
    headings = [
        {
            "text": f"<b>{title}</b>",
            "x": x,
            "y": 1,
            "xref": "paper",
            "yref": "paper",
            "xanchor": anchor,
            "yanchor": "bottom",
            "yshift": 6,
            "showarrow": False,
        }
        for title, x, anchor in titles
    ]
    caption = (
        f"{kind} Widths are {'mean |SHAP| in years' if unit == 'years' else 'shares of the weight'} for "
        f"{steps['cpg'].nunique()} CpGs: the leading ones, and the leading ones in enhancers. They hold "
        f"{shown['flow'].sum() / flows['flow'].sum():.0%} of the total. A CpG is shared equally among its genes, and "
        "a gene among the processes shown; what reaches none is unassigned."
    )
    height = int(np.clip(28 * steps.nunique().max() + 100, 360, 1_000))
    return figure(
        "sankey",
        caption,
        [trace],
        height=height,
        width="wide",
        annotations=headings,
        margin={"t": 34, "b": 12, "l": 8, "r": 8},
    )


def _by_process(flows: pd.DataFrame, unit: str) -> Block:
    totals = flows.groupby("process")["flow"].sum().sort_values(ascending=False)
    rest, totals = totals.get(UNASSIGNED, 0), totals.drop(UNASSIGNED, errors="ignore")
    caption = (
        f"The importance of all CpGs, summed by process. Another {rest:.3g} {unit}, "
        f"{rest / flows['flow'].sum():.0%} of the total, "
        "are unassigned."
    )
    trace = bars(
        list(range(len(totals))),
        totals,
        PURPLE,
        text=totals.index.map(text),
        textposition="none",
        hovertemplate="%{text}<br>%{x:.3f}<extra></extra>",
    )
    axis = TOP_DOWN | {"tickvals": list(range(len(totals))), "ticktext": [shortened(name, 38) for name in totals.index]}
    return figure(
        "years-by-process",
        caption,
        [trace],
        "Years" if unit == "years" else "Share of the weight",
        height=100 + 25 * len(totals),
        yaxis=axis,
    )


def trace_section(trace: Trace, flows: pd.DataFrame, in_years: bool) -> Section | None:
    if not flows["flow"].sum():
        return None
    unit, enrichment = "years" if in_years else "of the weight", trace.enrichment
    linked = trace.reach.iloc[-1]
    findings = [
        f"{linked['cpg_share']:.0%} of the CpGs, with {linked['weight_share']:.0%} of the weight, link to a gene."
    ]
    significant = [] if enrichment is None else list(significant_terms(enrichment)["name"])
    if significant:
        findings.append(f"The {trace.tested:,} CpGs tested are enriched at FDR 5% for: {listing(significant, 3)}.")
        kind = (
            f"Where the weight goes. Only these processes are enriched: {listing(significant, 10)}; "
            "any others merely describe."
        )
    else:
        findings.append(
            "Enrichment was not tested, which needs gene sets and a background larger than the CpGs tested."
            if enrichment is None
            else (
                f"No process is enriched at FDR 5% among the {trace.tested:,} CpGs tested, "
                f"against the {trace.background:,} that could have been chosen."
            )
        )
        kind = "A description, not a finding: no process here is significantly enriched."
    blocks = [_sankey(flows, unit, kind)]
    if (flows["process"] != UNASSIGNED).any():
        blocks.append(_by_process(flows, unit))
    reach = trace.reach.assign(evidence=trace.reach["evidence"].map(_EVIDENCE))
    columns = {"evidence": "Evidence", "cpgs": "CpGs", "cpg_share": "Of all CpGs", "weight_share": "Of the weight"}
    caption = "What each kind of evidence links to a gene. A CpG may have several kinds."
    blocks.append(table(reach, columns, caption, {"cpg_share": ".1%", "weight_share": ".1%"}) | {"width": "half"})
    if enrichment is not None and len(enrichment):
        leading = enrichment[enrichment["term"] == enrichment["represented_by"]][: max(10, min(len(significant), 40))]
        leading = leading.assign(
            folded=leading["term"].map(enrichment["represented_by"].value_counts()) - 1,
            genes=[listing(genes.split(";"), 4) for genes in leading["genes"]],
        )
        columns = {
            "name": "Process",
            "term": "Term",
            "genes_found": "Genes",
            "genes_expected": "Expected",
            "p": "p",
            "fdr": "FDR",
            "folded": "Like terms",
            "genes": "Which genes",
        }
        caption = (
            "The leading terms, corrected for probes per gene. Terms that rest on the same genes are folded into "
            "one row."
        )
        blocks.append(
            table(
                leading,
                columns,
                caption if significant else f"{caption} None is significant.",
                {"p": p_value, "fdr": p_value},
            )
        )
    return Section("Genes and processes", findings, blocks)
