"""Recognising the samples that a run trained on. The run folder remembers them; the clock itself holds no one.

A clock fits its training samples too well, which shrinks their acceleration towards zero. What a sample gains by that
is its fitted value minus its out-of-fold value, and that is taken off again.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cpgtrace.runtime.files import reading
from cpgtrace.runtime.outputs import output_file

FILE = "training_samples.parquet"
_MOST_CPGS = 200
_FEWEST_CPGS = 20
_NEIGHBOUR = 5
_SAMPLES_FOR_SPACING = 500
_PAIRS_PER_BATCH = 2**22
# A sample is a training sample if it is this much closer to it than strangers are to one another. The same id is
# evidence too, but not by itself, since an id such as "S1" recurs by chance.
_CLOSENESS = 0.35
_CLOSENESS_WITH_SAME_ID = 0.7
_ROUNDING = 1e-3


def telling_cpgs(weights: pd.Series) -> pd.Index:
    """The CpGs by which samples are recognised: the clock's heaviest, which any input that suits it mostly has."""
    return weights.nlargest(_MOST_CPGS).index


def write_training_samples(folder: Path, betas: pd.DataFrame, optimism: np.ndarray) -> None:
    """Write `FILE` from sample x `telling_cpgs` betas, indexed by id. `optimism` is each sample's value by the saved
    clock minus its out-of-fold value, or NaN if no fold tested it."""
    leading = pd.DataFrame({"sample_id": betas.index, "optimism": optimism})
    with output_file(folder / FILE) as draft:
        pd.concat([leading, betas.reset_index(drop=True)], axis=1).to_parquet(draft, index=False)


def _nearest(queries: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each query, its nearest training sample, and the ascending distances to the few nearest.

    A distance is the root mean square difference over the CpGs that the query has.
    """
    kept = min(_NEIGHBOUR + 1, len(training))
    size = max(_PAIRS_PER_BATCH // len(training), 1)
    places, distances, training_squares = [], [], np.square(training).T
    complete_squares = training_squares.sum(axis=0)
    for start in range(0, len(queries), size):
        batch = queries[start : start + size]
        measured, values = (~np.isnan(batch)).astype(batch.dtype), np.nan_to_num(batch)
        squares = -2 * values @ training.T
        squares += complete_squares if measured.all() else measured @ training_squares
        squares += np.square(values).sum(axis=1)[:, None]
        smallest = np.sort(np.partition(squares, kept - 1, axis=1)[:, :kept], axis=1)
        places.append(squares.argmin(axis=1))
        distances.append(np.sqrt(smallest.clip(0) / measured.sum(axis=1).clip(1)[:, None]))
    return np.concatenate(places), np.concatenate(distances)


@dataclass(frozen=True)
class TrainingSamples:
    """sample x CpG `betas` of a run's training samples, indexed by id, and the `optimism` of each one's value."""

    betas: pd.DataFrame
    optimism: np.ndarray

    def _by_id_and_equal_betas(self, betas: pd.DataFrame) -> np.ndarray:
        places = self.betas.index.get_indexer(betas.index)
        gaps = np.abs(betas.to_numpy() - self.betas.to_numpy()[places])
        are_equal = np.isfinite(gaps).any(axis=1) & ~(gaps > _ROUNDING).any(axis=1)
        return np.where(are_equal, places, -1)

    def _by_closeness(self, betas: pd.DataFrame) -> np.ndarray:
        shared = betas.columns[betas.notna().any() & (self.betas.std() > 0)]
        if len(shared) < _FEWEST_CPGS or len(self.betas) <= _NEIGHBOUR:
            return np.full(len(betas), -1)
        centre, spread = self.betas[shared].mean(), self.betas[shared].std()
        training = ((self.betas[shared] - centre) / spread).fillna(0).to_numpy(np.float32)
        queries = ((betas[shared] - centre) / spread).to_numpy(np.float32)
        some = training[:: max(len(training) // _SAMPLES_FOR_SPACING, 1)]
        usual_spacing = np.median(_nearest(some, training)[1][:, -1])
        places, distances = _nearest(queries, training)
        strangers = np.minimum(distances[:, -1], usual_spacing)
        closeness = np.where(self.betas.index[places] == betas.index, _CLOSENESS_WITH_SAME_ID, _CLOSENESS)
        has_enough = np.isfinite(queries).sum(axis=1) >= _FEWEST_CPGS
        return np.where(has_enough & (distances[:, 0] < closeness * strangers), places, -1)

    def find(self, betas: pd.DataFrame) -> np.ndarray:
        """For each row of sample x CpG `betas`, indexed by id, its place among the training samples, or -1."""
        betas = betas.reindex(columns=self.betas.columns)
        places = self._by_id_and_equal_betas(betas)
        places[places < 0] = self._by_closeness(betas[places < 0])
        return places


def read_training_samples(run_folder: Path) -> TrainingSamples | None:
    """None where the folder does not remember them, as in `share/` or a run of release 0.2.0."""
    path = run_folder / FILE
    if not path.is_file():
        return None
    with reading(path, "a run's training samples"), path.open("rb") as file:
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(file).read().to_pandas().set_index("sample_id")
        return TrainingSamples(table.drop(columns="optimism"), table["optimism"].to_numpy(float))
