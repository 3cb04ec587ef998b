"""Grouping neighbouring CpGs that move together, so that they read as one finding."""

from collections.abc import Callable

import numpy as np
import pandas as pd

MAX_GAP = 2_000
MIN_CORRELATION = 0.4


def find_regions(sites: pd.DataFrame, correlate: Callable[[pd.Index, pd.Index], np.ndarray] | None = None) -> pd.Series:
    """Each site's region as `chr:first-last` (1-based). A site joins the one before it if it is close and, where there
    is data, correlated with it."""
    sites = sites.sort_values(["chrom", "position"])
    joins = ((sites["chrom"] == sites["chrom"].shift()) & (sites["position"].diff() <= MAX_GAP)).to_numpy(
        bool, copy=True
    )
    if correlate and joins.any():
        places = np.flatnonzero(joins)
        joins[places] = correlate(sites.index[places - 1], sites.index[places]) >= MIN_CORRELATION
    members = (sites["position"] + 1).groupby(np.cumsum(~joins))
    first, last = members.transform("min").astype("str"), members.transform("max").astype("str")
    return sites["chrom"] + ":" + first + ("-" + last).where(first != last, "")
