"""What the figures share. A figure is a Plotly description as plain data; the page's script adds the common style."""

import html
from typing import Any

import numpy as np
import pandas as pd

from cpgtrace.report.page import Block

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY, GREY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
    "#8a939b",
)
PALETTE = [BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "#332288", "#999933", "#882255", "#44aa99", "#555555", "#b8860b"]
MOST_POINTS = 4_000


def text(value: object) -> str:
    """Plotly reads tags in labels, so users' text is escaped for it too."""
    return html.escape(str(value), quote=False)


def figure(
    name: str,
    caption: str,
    traces: list[dict[str, Any]],
    x: str = "",
    y: str = "",
    height: int = 380,
    width: str = "half",
    **layout: Any,
) -> Block:
    """`name` names the saved SVG. `width` is "half", "full", or "wide" for one that scrolls sideways on a phone."""
    axes = {
        f"{axis}axis": {"title": {"text": title}} | layout.pop(f"{axis}axis", {})
        for axis, title in (("x", x), ("y", y))
    }
    spec = {"name": name, "data": traces, "layout": {"height": height} | axes | layout}
    return {"kind": "figure", "caption": caption, "width": width, "spec": spec}


def line(x: Any, y: Any, colour: str = GREY, dash: str = "dash", name: str | None = None) -> dict[str, Any]:
    style = {"color": colour, "dash": dash, "width": 1.5}
    return {"x": x, "y": y, "mode": "lines", "line": style, "name": name, "showlegend": bool(name), "hoverinfo": "skip"}


def points(rows: pd.DataFrame, x: str, y: str, colour: str = BLUE, name: str | None = None) -> dict[str, Any]:
    """Samples, labelled by their `sample_id`."""
    return {
        "x": rows[x],
        "y": rows[y],
        "text": rows["sample_id"].map(text),
        "mode": "markers",
        "marker": {"color": colour, "size": 5, "opacity": 0.6},
        "name": name and text(name),
        "showlegend": bool(name),
        "hovertemplate": "%{text}<br>%{x:.1f}, %{y:.1f}<extra></extra>",
    }


def thinned(rows: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """No more rows than a figure can show, and a sentence for its caption if some were left out."""
    if len(rows) <= MOST_POINTS:
        return rows, ""
    return rows.sample(MOST_POINTS, random_state=0), f" A random {MOST_POINTS:,} of {len(rows):,} are drawn."


def age_bands(ages: np.ndarray) -> np.ndarray:
    """Up to 12 bands of neighbouring ages with at least 10 samples each, whose means give away no one."""
    count = int(np.clip(len(ages) // 10, 1, 12))
    return ages.argsort(kind="stable").argsort(kind="stable") * count // max(len(ages), 1)


def bars(labels: Any, values: Any, colours: Any, **more: Any) -> dict[str, Any]:
    """Horizontal bars, for a figure whose y axis is `TOP_DOWN`."""
    return {
        "type": "bar",
        "orientation": "h",
        "y": labels,
        "x": values,
        "marker": {"color": colours},
        "showlegend": False,
    } | more


TOP_DOWN = {"type": "category", "autorange": "reversed", "showgrid": False, "dtick": 1, "ticks": ""}


def shortened(label: object, most: int = 42) -> str:
    label = str(label)
    return text(label if len(label) <= most else label[: most - 1] + "…")
