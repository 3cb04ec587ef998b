"""Reading only some CpGs of an input, without writing a store."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cpgtrace.cohort.probes import probe_names
from cpgtrace.cohort.scale import TO_BETA, Scale, ScaleEvidence
from cpgtrace.cohort.source import Source


def arrange(values: np.ndarray, names: pd.Index, cpgs: pd.Index) -> np.ndarray:
    """sample x `cpgs` from CpG x sample `values` whose rows are `names`. Replicates are averaged."""
    table = pd.DataFrame(values, names)
    return (table if names.is_unique else table.groupby(level=0).mean()).reindex(cpgs).to_numpy(np.float32).T


def read_subset(
    source: Source, cpgs: pd.Index, rename: Callable[[pd.Index], pd.Index], scale: Scale = "auto"
) -> np.ndarray:
    """sample x `cpgs` betas. `rename` gives the source's CpGs the names that `cpgs` has for them."""
    evidence = ScaleEvidence(source.samples.index)
    names, pieces = [], [np.empty((0, len(source.samples)), np.float32)]
    for rows in source.rows(frozenset(cpgs)):
        evidence.add(rows.values)
        found = rename(probe_names(rows.cpgs))
        names += list(found[found.isin(cpgs)])
        pieces.append(rows.values[found.isin(cpgs)])
    betas = arrange(np.concatenate(pieces), pd.Index(names, dtype="str"), cpgs)
    return betas if np.isnan(betas).all() else TO_BETA[evidence.decide(scale, source.name)](betas)
