"""The section on motifs. Hits reach the page only as counts in bins, so its size does not grow with them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from cpgtrace.motifs.islands import BIN, FLANK, NEAR, SHUFFLE_WINDOW, IslandProfile
from cpgtrace.motifs.matrices import Motif
from cpgtrace.motifs.proximity import WINDOW, Proximity
from cpgtrace.reference.genome import Genome
from cpgtrace.reference.intervals import chromosome
from cpgtrace.report.figures import BLUE, GREY, RED, figure, line, text
from cpgtrace.report.page import Block, Section, p_value, paragraph

_MOTIFS_DRAWN, _MOTIFS_ON_FIRST_SCREEN = 8, 3
_FEWEST_LOCI = 5
_CHROMOSOMES = 24
_BINS_PER_CHROMOSOME = 200


def _scores(motif: Motif, scores: np.ndarray) -> Block:
    low, high = max(motif.min_score, np.floor(scores.min())), scores.max() + 1e-6
    width = next((w for w in (0.25, 0.5, 1, 2) if (high - low) / w <= 40), 5)
    edges = low + width * np.arange(np.ceil((high - low) / width) + 1)
    fine, grid = np.histogram(scores, np.linspace(edges[0], edges[-1], 20 * (len(edges) - 1) + 1))
    # Reflection keeps the density from leaking below the threshold.
    density = gaussian_filter1d(20.0 * fine, 24, mode="reflect")
    histogram = {
        "type": "bar",
        "x": edges[:-1] + width / 2,
        "y": np.histogram(scores, edges)[0],
        "marker": {"color": BLUE, "opacity": 0.75},
        "name": "Hits",
    }
    traces = [histogram, line((grid[:-1] + grid[1:]) / 2, density, RED, "solid", "Density")]
    caption = f"Scores of the {len(scores):,} hits of {motif.label}, with a kernel density on the same scale."
    if len(np.unique(scores[:100_000].round(3))) < 200:
        caption += " So short a motif can take only a few scores."
    return figure(f"{motif.id}-scores", caption, traces, "Score (log₂ odds)", f"Hits per {width:g} bits", bargap=0.06)


def _along_chromosomes(motif: Motif, hits: pd.DataFrame, genome: Genome, sites: pd.DataFrame) -> Block:
    longest = set(sorted(genome.lengths, key=lambda record: -genome.lengths[record])[:_CHROMOSOMES])
    records = [record for record in genome.lengths if record in longest]
    starts = dict(list(hits.groupby(["chrom", "strand"], observed=True)["start"]))
    traces, buttons = [], []
    for i, record in enumerate(records):
        edges = np.linspace(0, genome.lengths[record], _BINS_PER_CHROMOSOME + 1) / 1e6
        for strand, sign, colour, name in (("+", 1, BLUE, "Plus strand"), ("-", -1, RED, "Minus strand")):
            counts = np.histogram(np.divide(starts.get((record, strand), []), 1e6), edges)[0]
            # The minus strand has its own axis, pointing down, so that both count upwards from zero.
            traces.append(
                {
                    "mode": "lines",
                    "fill": "tozeroy",
                    "x0": edges[1] / 2,
                    "dx": edges[1],
                    "y": (counts / (edges[1] or 1)).round(),
                    "line": {"color": colour, "shape": "hvh", "width": 1},
                    "name": name,
                    "visible": i == 0,
                    "yaxis": "y" if sign > 0 else "y2",
                }
            )
        own = sites[sites["chrom"] == chromosome(record)]
        marker = {"symbol": "diamond", "color": "#222", "size": 7}
        traces.append(
            {
                "x": own["position"] / 1e6,
                "y": [0.97] * len(own),
                "yaxis": "y3",
                "text": own.index.map(text),
                "mode": "markers",
                "marker": marker,
                "name": "Leading CpGs",
                "hoverinfo": "text",
                "cliponaxis": False,
                "visible": i == 0,
            }
        )
        change = [
            {"visible": (np.arange(3 * len(records)) // 3 == i)},
            {"xaxis.title.text": f"Position on {text(chromosome(record))} (Mb)"},
        ]
        buttons.append({"label": text(chromosome(record)), "method": "update", "args": change})
    tallest = 1.15 * max(trace["y"].max() for trace in traces if "fill" in trace)
    return figure(
        f"{motif.id}-chromosome",
        f"Hits of {motif.label} along a chromosome, by strand. Gaps are sequence that is not assembled.",
        traces,
        f"Position on {text(chromosome(records[0]))} (Mb)",
        width="full",
        yaxis3={"overlaying": "y", "range": [0, 1], "visible": False},
        xaxis={"anchor": "y2", "showgrid": False},
        yaxis={"domain": [0.5, 1], "range": [0, tallest], "title": {"text": "Hits per Mb, +"}},
        yaxis2={"domain": [0, 0.5], "range": [tallest, 0], "title": {"text": "Hits per Mb, \N{MINUS SIGN}"}},
        updatemenus=[{"buttons": buttons, "x": 1, "y": 1.02, "xanchor": "right", "yanchor": "bottom"}]
        * (len(records) > 1),
    )


def _around_islands(motif: Motif, profile: IslandProfile) -> Block:
    bins = profile.bins
    x, edge = bins["offset"] / 1000, {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    traces = [
        edge | {"x": x, "y": bins["lower"]},
        edge | {"x": x, "y": bins["upper"], "fill": "tonexty", "fillcolor": "rgba(138,147,155,0.25)"},
        line(x, bins["expected"], GREY, name="Expected from base composition"),
        {
            "x": x,
            "y": bins["observed"],
            "mode": "lines+markers",
            "line": {"color": BLUE},
            "marker": {"size": 4},
            "name": "Observed",
        },
    ]
    caption = (
        f"Hits around the starts of {profile.islands:,} CpG islands. The expectation, with its pointwise 95% band, is "
        f"from the same sequence shuffled within {SHUFFLE_WINDOW} bp."
    )
    axes: dict[str, Any] = {"xaxis": {"zeroline": True}, "yaxis": {"rangemode": "tozero"}}
    return figure(
        f"{motif.id}-islands",
        caption,
        traces,
        "Distance from island start (kb)",
        f"Hits per {BIN} bp, all islands",
        **axes,
    )


def motif_section(
    motifs: Sequence[Motif],
    hits: pd.DataFrame,
    genome: Genome,
    profiles: Mapping[str, IslandProfile],
    nearby: Mapping[str, Proximity],
    sites: pd.DataFrame,
) -> Section:
    findings, blocks = [], []
    for number, motif in enumerate(motifs):
        own = hits[hits["motif"] == motif.id]
        sentences = [
            f"{motif.label} has {len(own):,} hits of at least {motif.min_score:.3g} bits in "
            f"{sum(genome.lengths.values()) / 1e6:,.1f} Mb."
        ]
        near = nearby.get(motif.id)
        if near and near.sites < _FEWEST_LOCI:
            sentences.append("Too few of the leading CpGs lie in this sequence to test for hits near them.")
        elif near:
            verdict = "more than" if near.p < 0.05 else "not significantly more than"
            sentences.append(
                f"Within {WINDOW / 1000:g} kb of the {near.sites} leading loci in this genome lie {near.observed:,}, "
                f"{verdict} the {near.expected:.1f} near probes matched for GC content and island relation (p = "
                f"{p_value(near.p)})."
            )
        if number < _MOTIFS_ON_FIRST_SCREEN:
            findings.append(" ".join(sentences))
        if len(own) and (profile := profiles.get(motif.id)):
            sentences.append(
                f"Beyond what base composition explains, it is {profile.excess:.2f} times as frequent within "
                f"{NEAR / 1000:g} kb of an island's start as {NEAR / 1000:g} to {FLANK / 1000:g} kb away (95% CI "
                f"{profile.interval[0]:.2f} to {profile.interval[1]:.2f})."
            )
        blocks.append(paragraph(" ".join(sentences)))
        if len(own) and number < _MOTIFS_DRAWN:
            blocks.append(_scores(motif, own["score"].to_numpy()))
            blocks += [_around_islands(motif, profiles[motif.id])] if profiles else []
            blocks.append(_along_chromosomes(motif, own, genome, sites))
    return Section("Motifs", findings, blocks)
