"""One HTML file that needs no network. Users' text reaches it only escaped."""

import base64
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

Block = dict[str, Any]


@dataclass(frozen=True)
class Section:
    """`findings` are sentences for the first screen. `blocks` are paragraphs, tables, figures and widgets."""

    title: str
    findings: list[str]
    blocks: list[Block] = field(default_factory=list)


def paragraph(text: str) -> Block:
    return {"kind": "paragraph", "text": text}


def bullets(items: Iterable[str]) -> Block:
    return {"kind": "bullets", "lines": list(items)}


def p_value(p: float) -> str:
    return f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def table(
    rows: pd.DataFrame, columns: Mapping[str, str], caption: str, formats: Mapping[str, Any] | None = None
) -> Block:
    """`columns` gives the headings. `formats` has a format or a function for the numbers that need other than `.2f`."""

    def shown(name: str, value: Any) -> str:
        form = (formats or {}).get(name, ".2f" if isinstance(value, float) else "," if isinstance(value, int) else "")
        return "" if pd.isna(value) else form(value) if callable(form) else format(value, form)

    rows = rows.reindex(columns=list(columns))
    return {
        "kind": "table",
        "caption": caption,
        "headings": list(columns.values()),
        "numeric": [dtype.kind in "if" for dtype in rows.dtypes],
        "rows": [[shown(name, value) for name, value in row.items()] for row in rows.to_dict("records")],
    }


def widget(name: str, data: Mapping[str, Any]) -> Block:
    """A part that the page's script builds: `name` is a macro of the template and a function of the script."""
    return {"kind": "widget", "name": name, "data": data}


def packed(values: np.ndarray, dtype: str) -> dict[str, str]:
    """An array in a fraction of the space that JSON would take."""
    return {"dtype": dtype, "base64": base64.b64encode(np.ascontiguousarray(values, f"<{dtype}").tobytes()).decode()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return None if value is pd.NA else value


def _embedded(value: Any) -> Markup:
    return Markup(json.dumps(_plain(value), separators=(",", ":")).replace("<", "\\u003c"))


def write_report(
    path: Path, title: str, subtitle: str, sections: Iterable[Section | None], simulated: bool, per_sample: bool
) -> None:
    assets = files("cpgtrace.report") / "assets"
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["embedded"] = _embedded
    scripts = [
        files("plotly") / "package_data" / "plotly.min.js",
        *(assets / f"{name}.js" for name in ("common", "cpgs", "people")),
    ]
    page = environment.from_string((assets / "page.html").read_text("utf-8")).render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section],
        simulated=simulated,
        per_sample=per_sample,
        version=version("cpgtrace"),
        style=Markup((assets / "page.css").read_text("utf-8")),
        scripts=[Markup(script.read_text("utf-8")) for script in scripts],
    )
    path.write_text(page, "utf-8")
