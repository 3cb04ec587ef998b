"""What makes each sample, and each group of samples, read higher or lower than expected."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cpgtrace.cohort.columns import MIN_GROUP, group_columns

TOP_PER_SAMPLE = 8
_PROCESSES_PER_SAMPLE = 99


@dataclass(frozen=True)
class Level:
    """CpGs, genes or processes: their names, and the CpG x name shares that carry years to them."""

    names: pd.Index
    shares: sparse.csr_array


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest sizes, in falling order."""
    if count == sizes.shape[1]:
        return np.argsort(-sizes, axis=1, kind="stable")
    places = np.sort(np.argpartition(-sizes, count, axis=1)[:, :count], axis=1)
    return np.take_along_axis(places, _largest(np.take_along_axis(sizes, places, axis=1), count), axis=1)


class People:
    """Collects deviations batch by batch, keeping each sample's largest and each group's moments at every level.

    `places[level]` and `years[level]` are sample x rank. A sample that was never added has a `total` of NaN.
    """

    def __init__(self, samples: pd.DataFrame, cpgs: pd.Index, levels: Mapping[str, Level]) -> None:
        self.samples, self._cpgs = samples, cpgs
        self.levels = {"cpg": Level(cpgs, sparse.eye_array(len(cpgs), format="csr")), **levels}
        self.total = np.full(len(samples), np.nan)
        self._groups = [
            (column, value) for column in group_columns(samples) for value in samples[column].dropna().unique()
        ]
        memberships = [samples[column].eq(value) for column, value in self._groups]
        self._is_member = np.array(memberships, float).reshape(len(self._groups), len(samples))
        self.places: dict[str, np.ndarray] = {}
        self.years: dict[str, np.ndarray] = {}
        self._sums: dict[str, np.ndarray] = {}
        self._squares: dict[str, np.ndarray] = {}
        for kind, level in self.levels.items():
            ranks = min(len(level.names), _PROCESSES_PER_SAMPLE if kind == "process" else TOP_PER_SAMPLE)
            self.places[kind] = np.zeros((len(samples), ranks), int)
            self.years[kind] = np.zeros((len(samples), ranks), np.float32)
            self._sums[kind] = np.zeros((len(self._groups), len(level.names)))
            self._squares[kind] = np.zeros_like(self._sums[kind])

    def add(self, rows: np.ndarray, cpgs: pd.Index, deviations: np.ndarray) -> None:
        """Take sample x `cpgs` deviations. With repeated folds, a sample counts the first time it comes.

        A sample whose deviations are unknown, as for want of an age, does not count.
        """
        counts = np.isnan(self.total[rows]) & np.isfinite(deviations).all(axis=1)
        rows, deviations = rows[counts], deviations[counts].astype(float)
        self.total[rows] = deviations.sum(axis=1)
        for kind, level in self.levels.items():
            years = deviations @ level.shares[self._cpgs.get_indexer(cpgs)]
            ranks = self.places[kind].shape[1]
            largest = _largest(np.abs(years), ranks)
            self.places[kind][rows] = largest
            self.years[kind][rows] = np.take_along_axis(years, largest, axis=1)
            self._sums[kind] += self._is_member[:, rows] @ years
            self._squares[kind] += self._is_member[:, rows] @ years**2

    def sample_table(self) -> pd.DataFrame:
        """`sample_id, level, name, years`: each sample's total, its largest CpGs and genes, and all processes."""
        known = np.isfinite(self.total)
        ids = self.samples.index[known]
        tables = [pd.DataFrame({"sample_id": ids, "level": "total", "name": "", "years": self.total[known]})]
        for kind, level in self.levels.items():
            places = self.places[kind][known]
            table = pd.DataFrame(
                {
                    "sample_id": ids.repeat(places.shape[1]),
                    "level": kind,
                    "name": level.names[places.ravel()],
                    "years": self.years[kind][known].ravel(),
                }
            )
            tables.append(table[table["years"] != 0])
        return pd.concat(tables, ignore_index=True)

    def _compare(self, groups: pd.DataFrame, kind: str, most: int) -> pd.DataFrame:
        """The rows of `group_table` for one column's `groups` at one level."""
        sizes = groups["samples"].to_numpy()[:, None]
        sums, squares = self._sums[kind][groups.index], self._squares[kind][groups.index]
        means = sums / sizes
        variances = (squares - sums**2 / sizes).clip(0) / (sizes - 1)
        kept = np.argsort(-np.ptp(means, axis=0), kind="stable")[:most]
        return groups.loc[groups.index.repeat(len(kept))].assign(
            level=kind,
            name=np.tile(self.levels[kind].names[kept], len(groups)),
            years=means[:, kept].ravel(),
            se=np.sqrt(variances / sizes)[:, kept].ravel(),
        )

    def group_table(self, most: int) -> pd.DataFrame:
        """`column, group, samples, level, name, years, se`: means of the groups of five or more, for the `most` names
        of each level that differ most between a column's groups."""
        groups = pd.DataFrame(self._groups, columns=["column", "group"]).astype("str")
        groups["samples"] = (self._is_member @ np.isfinite(self.total)).astype(int)
        by_column = groups[groups["samples"] >= MIN_GROUP].groupby("column", sort=False)
        tables = [self._compare(of_column, kind, most) for kind in self.levels for _, of_column in by_column]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
