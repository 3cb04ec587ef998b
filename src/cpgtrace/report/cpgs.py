"""The section on CpGs: importance, the beeswarm, regions, and the searchable table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cpgtrace.errors import listing
from cpgtrace.report.figures import BLUE, RED, TOP_DOWN, age_bands, bars, figure, text
from cpgtrace.report.page import Block, Section, packed, table, widget

_SHOWN = 20
_LISTED = 2_500
_LISTED_COLUMNS = (
    "mean_abs_shap weight direction r genes chrom position region gene_region island_relation folds_selected "
    "folds_top oof_shap oof_shap_sd motif_hits"
)


class Examples(NamedTuple):
    """A spread of samples: their ages, and sample x `cpgs` betas and years."""

    cpgs: pd.Index
    ages: np.ndarray
    betas: np.ndarray
    years: np.ndarray


def _first_genes(cpgs: pd.DataFrame) -> pd.Series:
    return cpgs.get("genes", pd.Series("", cpgs.index)).astype("str").fillna("").str.split(";").str[0]


def _labels(cpgs: pd.DataFrame) -> list[str]:
    return [f"<i>{text(gene)}</i> {text(cpg)}" if gene else text(cpg) for cpg, gene in _first_genes(cpgs).items()]


def _importance(cpgs: pd.DataFrame, size: str) -> Block:
    top, in_years = cpgs[:_SHOWN], size == "mean_abs_shap"
    labels, directed = _labels(top), "direction" in top
    traces = [
        bars(
            labels,
            top[size],
            np.where(top["direction"] > 0, RED, BLUE) if directed else BLUE,
            hovertemplate="%{x:.3f}<extra></extra>",
        )
    ]
    caption = f"The {len(top)} most important CpGs."
    if directed:
        caption += " More methylation makes the clock read older at orange CpGs, and younger at blue ones."
    if "oof_shap" in top:
        spread = {"array": top["oof_shap_sd"], "thickness": 1, "width": 2, "color": "#222"}
        traces.append(
            {
                "x": top["oof_shap"],
                "y": labels,
                "error_x": spread,
                "mode": "markers",
                "marker": {"color": "#222", "size": 5},
                "name": "Out of fold",
            }
        )
        caption += (
            " Bars are the saved clock; dots are the mean and standard deviation over folds, on held-out samples."
        )
    title = "Mean |SHAP| (years)" if in_years else "Share of the absolute coefficients"
    return figure(
        "cpg-importance",
        caption,
        traces,
        title,
        height=90 + 22 * len(top),
        yaxis=TOP_DOWN | {"autorange": False, "range": [len(top) - 0.5, -0.5]},
        showlegend=False,
    )


def _beeswarm(cpgs: pd.DataFrame, examples: Examples) -> Block:
    top = cpgs[:_SHOWN]
    columns = examples.cpgs.get_indexer(top.index)
    years, levels = (
        pd.DataFrame(examples.years[:, columns]),
        pd.DataFrame(examples.betas[:, columns]).rank(pct=True).fillna(0.5),
    )
    width = max(np.ptp(years.to_numpy()) / 90, 1e-9)
    offsets = []
    for row, values in years.items():
        turn = values.groupby((values / width).round()).cumcount()
        offsets.append(row + 0.4 * ((turn + 1) // 2) * (-1) ** turn / max(turn.max() / 2 + 0.5, 4))
    bar = {
        "title": {"text": "Methylation", "side": "right"},
        "tickvals": [0, 1],
        "ticktext": ["low", "high"],
        "thickness": 9,
        "len": 0.5,
        "outlinewidth": 0,
    }
    marker = {
        "size": 3.5,
        "color": levels.to_numpy().T.ravel().round(2),
        "cmin": 0,
        "cmax": 1,
        "colorscale": [[0, BLUE], [0.5, "#c9c9c9"], [1, RED]],
        "colorbar": bar,
    }
    trace = {
        "x": years.to_numpy(float).T.ravel().round(3),
        "y": np.concatenate(offsets).round(2),
        "mode": "markers",
        "marker": marker,
        "hoverinfo": "x",
    }
    axis = {
        "tickvals": list(range(len(top))),
        "ticktext": _labels(top),
        "range": [len(top) - 0.5, -0.5],
        "showgrid": False,
        "ticks": "",
    }
    caption = f"What these CpGs add to the predicted age of each of {len(years):,} samples."
    return figure(
        "shap-beeswarm",
        caption,
        [trace],
        "SHAP value (years)",
        height=90 + 22 * len(top),
        xaxis={"zeroline": True},
        yaxis=axis,
    )


def _regions(cpgs: pd.DataFrame, size: str) -> pd.DataFrame:
    named = cpgs.assign(
        gene=_first_genes(cpgs),
        cpg=cpgs.index,
        region=cpgs.get("region", cpgs.index.to_series()).fillna(cpgs.index.to_series()),
    )
    members = named.groupby("region", sort=False)
    regions = members.agg(
        gene=("gene", "first"), size=(size, "sum"), share=("weight", "sum"), count=("cpg", "size"), cpg=("cpg", "first")
    )
    regions = regions.nlargest(10, "size")
    return regions.assign(cpgs=[listing(members.get_group(region).index, 4) for region in regions.index]).reset_index()


def _explorer(cpgs: pd.DataFrame, links: pd.DataFrame | None, examples: Examples | None, per_sample: bool) -> Block:
    listed = cpgs[:_LISTED]
    data: dict[str, Any] = {
        "total": len(cpgs),
        "columns": dict(listed.filter(_LISTED_COLUMNS.split()).astype(object).assign(cpg=listed.index).items()),
    }
    if links is not None:
        own = links[links["cpg"].isin(listed.index)].groupby("cpg").head(20)
        data["links"] = dict(own.astype(object).items())
    if examples is not None and np.isfinite(examples.ages).sum() >= 10:
        known = np.isfinite(examples.ages)
        ages, betas = (
            examples.ages[known],
            pd.DataFrame(examples.betas[known][:, examples.cpgs.get_indexer(listed.index)]),
        )
        if not per_sample:
            bands = age_bands(ages)
            ages, betas = (
                pd.Series(ages).groupby(bands).mean().to_numpy(),
                betas.groupby(bands).mean().where(betas.groupby(bands).count() >= 5),
            )
        # One byte for each value, across the CpG's own range; 255 is missing.
        low, high = np.floor(betas.min().fillna(0) * 100) / 100, np.floor(betas.max().fillna(0) * 100 + 1) / 100
        steps = ((betas - low) / (high - low) * 254).round().fillna(255)
        data["points"] = {
            "ages": ages,
            "low": low,
            "high": high,
            "steps": packed(steps.to_numpy().T, "u1"),
            "banded": not per_sample,
        }
    return widget("cpgs", data)


def cpg_section(cpgs: pd.DataFrame, links: pd.DataFrame | None, examples: Examples | None, per_sample: bool) -> Section:
    size = "mean_abs_shap" if "mean_abs_shap" in cpgs else "weight"
    if not cpgs[size].sum():
        return Section("CpGs", ["The clock uses no CpG: none predicted age in the inner folds."])
    findings, blocks = [], []
    if cpgs[size].nunique() > 1:
        regions = _regions(cpgs, size)
        named = [
            f"{row.cpg}{f' with {row.count - 1} neighbour' + 's' * (row.count > 2) if row.count > 1 else ''} "
            f"({row.gene + ', ' if row.gene else ''}{row.share:.1%})"
            for row in regions[:3].itertuples()
        ]
        findings.append(f"Of its {len(cpgs):,} CpGs, the heaviest are {', '.join(named)}.")
        blocks.append(_importance(cpgs, size))
        if examples is not None and per_sample:
            blocks.append(_beeswarm(cpgs, examples))
        if "region" in cpgs:
            columns = (
                {"region": "Region", "gene": "Gene", "cpgs": "CpGs"}
                | ({"size": "Years"} if size != "weight" else {})
                | {"share": "Share of weight"}
            )
            caption = (
                f"The leading regions. Neighbouring CpGs {'that move together ' * (examples is not None)}count as "
                "one finding."
            )
            blocks.append(table(regions, columns, caption, {"share": ".1%"}))
    return Section("CpGs", findings, [*blocks, _explorer(cpgs, links, examples, per_sample)])
