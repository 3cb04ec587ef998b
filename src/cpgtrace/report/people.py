"""The section on single samples and pairs of groups. The page's script draws it."""

import numpy as np
import pandas as pd

from cpgtrace.explain.people import People
from cpgtrace.report.page import Section, packed, paragraph, widget

_NAMES_PER_COLUMN = 60


def _samples(people: People) -> dict[str, object]:
    known = np.isfinite(people.total)
    levels = {}
    for kind, level in people.levels.items():
        used, places = np.unique(people.places[kind][known], return_inverse=True)
        hundredths = (people.years[kind][known] * 100).round().clip(-32_767, 32_767)
        levels[kind] = {
            "names": level.names[used],
            "places": packed(places, "u1" if len(used) < 256 else "u2" if len(used) < 2**16 else "u4"),
            "years": packed(hundredths, "i2"),
        }
    samples = people.samples[known]
    return {
        "ids": samples.index,
        "ages": packed(samples["age"].to_numpy(), "f4"),
        "totals": packed(people.total[known], "f4"),
        "levels": levels,
    }


def _groups(groups: pd.DataFrame) -> dict[str, object]:
    result: dict[str, object] = {}
    for column, own in groups.groupby("column", sort=False):
        own = own.groupby(["level", "group"], sort=False).head(_NAMES_PER_COLUMN)
        result[str(column)] = {
            group: {"samples": rows["samples"].iloc[0]}
            | {kind: dict(part[["name", "years", "se"]].items()) for kind, part in rows.groupby("level", sort=False)}
            for group, rows in own.groupby("group", sort=False)
        }
    return result


def people_section(
    people: People, groups: pd.DataFrame, genes: pd.Series, out_of_fold: bool, per_sample: bool
) -> Section | None:
    if people.levels["cpg"].names.empty or not (per_sample or len(groups)):
        return None
    about = (
        "A CpG's contribution is compared with what it contributes at that age in this cohort. The differences add "
        "up to how much older or younger than expected a sample reads"
        + (", by the clock of the fold that held it out." if out_of_fold else ".")
        + " They describe the clock, not causes of ageing."
    )
    first_genes = genes.dropna().astype("str").str.split(";").str[0].to_dict()
    blocks = [paragraph(about)]
    if per_sample:
        blocks.append(widget("sample", _samples(people) | {"genes": first_genes}))
    if len(groups):
        named = {cpg: first_genes[cpg] for cpg in groups["name"].unique() if cpg in first_genes}
        blocks.append(widget("groups", {"columns": _groups(groups), "genes": named}))
    return Section("Older or younger than expected", [], blocks)
