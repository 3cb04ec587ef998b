"""Summing contributions over samples: each CpG's importance, its direction and its stability between folds."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cpgtrace.clock.clock import Clock
from cpgtrace.explain.cohort import Deviations, Explained
from cpgtrace.explain.contributions import spread_by_age, value_column
from cpgtrace.runtime.outputs import output_file

_EXAMPLE_SAMPLES = 500


def saving(batches: Iterable[Explained], clock: Clock, samples: pd.Index, path: Path) -> Iterator[Explained]:
    """Pass the batches on, writing `sample_id`, the clock's value, `baseline` and a column per CpG as Parquet."""
    leading = [("sample_id", pa.string()), (value_column(clock), pa.float64()), ("baseline", pa.float64())]
    schema = pa.schema(leading + [(cpg, pa.float32()) for cpg in clock.cpgs.index])
    with (
        output_file(path) as draft,
        pq.ParquetWriter(draft, schema, compression="none", use_dictionary=False, write_statistics=False) as writer,
    ):
        for batch in batches:
            by_cpg = np.ascontiguousarray(batch.years.T)
            columns = [samples[batch.rows].tolist(), batch.predicted, batch.baseline, *by_cpg]
            writer.write_table(pa.table(columns, schema=schema))
            yield batch


def importance(batches: Iterable[Explained], clock: Clock, ages: np.ndarray) -> tuple[pd.DataFrame, Explained]:
    """`mean_abs_shap`, `direction` and `weight` by CpG, most important first, and a spread of samples to draw.

    `direction` is 1 where more methylation makes the clock read higher, and -1 where it makes it read lower.
    `ages` has one for each sample, or NaN.
    """
    shown = spread_by_age(ages, _EXAMPLE_SAMPLES)
    means = clock.cpgs["mean"].fillna(0.5).to_numpy()
    sizes, trends = np.zeros(len(means)), np.zeros(len(means))
    examples = []
    for batch in batches:
        sizes += np.abs(batch.years).sum(axis=0, dtype=float)
        trends += np.nansum((batch.betas - means) * batch.years, axis=0)
        is_shown = np.isin(batch.rows, shown)
        examples.append(Explained._make(field[is_shown] for field in batch))
    table = pd.DataFrame(
        {
            "mean_abs_shap": sizes / len(ages),
            "direction": np.sign(trends).astype(int),
            "weight": sizes / (sizes.sum() or 1),
        },
        index=clock.cpgs.index,
    )
    joined = Explained._make(np.concatenate(field) for field in zip(*examples, strict=True))
    return table.sort_values("mean_abs_shap", ascending=False, kind="stable"), joined


class Stability:
    """Collects out-of-fold contributions. A CpG that a fold's clock does not use counts as 0 there."""

    def __init__(self, fold_clocks: Sequence[Clock]) -> None:
        self._sums = [pd.Series(0.0, clock.cpgs.index) for clock in fold_clocks]
        self._counts = np.zeros(len(fold_clocks))

    def add(self, batch: Deviations) -> None:
        """Count some samples of a fold."""
        self._sums[batch.fold] += np.abs(batch.years).sum(axis=0, dtype=float)
        self._counts[batch.fold] += len(batch.rows)

    def table(self, cpgs: pd.Index, top: int) -> pd.DataFrame:
        """The shares of folds that use a CpG and that rank it in their `top`, and its mean and spread over folds."""
        by_fold = pd.concat(self._sums, axis=1) / self._counts
        ranks = by_fold.rank(ascending=False).reindex(cpgs)
        by_fold = by_fold.reindex(cpgs).fillna(0)
        return pd.DataFrame(
            {
                "folds_selected": (by_fold > 0).mean(axis=1),
                "folds_top": ((ranks <= top) & (by_fold > 0)).mean(axis=1),
                "oof_shap": by_fold.mean(axis=1),
                "oof_shap_sd": by_fold.std(axis=1),
            }
        )
