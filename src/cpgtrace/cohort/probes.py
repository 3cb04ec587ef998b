"""Probe names, and averaging the replicates of a probe."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cpgtrace.cohort.source import Rows

if TYPE_CHECKING:
    from cpgtrace.cohort.store import Betas

_DESIGN_SUFFIX = r"_[TB][CO][12]\d+$"


def probe_names(names: Sequence[str] | pd.Index) -> pd.Index:
    """Names without the design suffix of EPICv2 (`cg01_TC21` is `cg01`), and with `cg` in lower case."""
    plain = pd.Index(names, dtype="str").str.replace(f"(?i){_DESIGN_SUFFIX}", "", regex=True)
    return plain.str.replace(r"^(?:CG|Cg)(\d)", r"cg\1", regex=True)


def without_replicates(betas: "Betas", names: pd.Index) -> Iterator[Rows]:
    """Each probe once, where it first stood, as the mean of its measured replicates. Nameless rows are left out."""
    later = names.duplicated()
    replicates = pd.Series(np.flatnonzero(later), names[later])
    for block in betas.blocks():
        kept = ~later[block] & (names[block] != "")
        own, values = names[block][kept], betas.read(block)[kept]
        others = replicates[replicates.index.isin(own)]
        if len(others):
            repeated = own.isin(others.index)
            rows = np.concatenate([values[repeated], betas.read(others.to_numpy())])
            means = pd.DataFrame(rows).groupby(own[repeated].append(others.index)).mean()
            values[repeated] = means.loc[own[repeated]].to_numpy()
        yield Rows(list(own), values)
