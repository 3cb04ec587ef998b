"""Giving a trained clock, and its twin in each fold, the repair step that lets it work on other data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cpgtrace.clock.clock import Clock
from cpgtrace.clock.repair.fitting import evenly_spaced, with_repair
from cpgtrace.cohort.blocks import Blocks, Gathered, assemble
from cpgtrace.cohort.dataset import cpg_ids, sample_table
from cpgtrace.runtime.checkpoints import Keep
from cpgtrace.runtime.tasks import Task, shared
from cpgtrace.training.folds import Splits

_SAMPLES_PER_PIECE = 2000


class RepairedClock(NamedTuple):
    """A clock with its repair step. `predicted` and `doubt` are in the clock's unit, for its split's test samples."""

    clock: Clock
    predicted: np.ndarray
    doubt: np.ndarray


def _sample_by_cpg(pieces: list[Gathered], columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Only the `rows` are ever copied, since a large cohort's whole matrix may not fit beside its pieces."""
    of_rows = [Gathered(piece.cpgs, piece.values[:, rows]) for piece in pieces]
    return assemble(of_rows, columns).T if len(columns) else np.empty((len(rows), 0))


def _repair_and_test(
    clock: Clock,
    scores: np.ndarray,
    columns: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    betas: list[Gathered],
    depths: list[Gathered],
    samples: pd.DataFrame,
) -> RepairedClock:
    def inputs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, pd.DataFrame]:
        reads = _sample_by_cpg(depths, columns, rows) if depths else None
        return _sample_by_cpg(betas, columns, rows), reads, samples.iloc[rows]

    rows = train[evenly_spaced(len(train))]
    clock = with_repair(clock, *inputs(rows), scores=scores[rows])
    predicted, doubt = np.empty(len(test)), np.zeros(len(test))
    for start in range(0, len(test), _SAMPLES_PER_PIECE):
        piece = slice(start, start + _SAMPLES_PER_PIECE)
        flow = clock.apply(clock.start(*inputs(test[piece])))
        predicted[piece] = flow.values
        if flow.variance is not None:
            doubt[piece] = np.sqrt(flow.variance)
    return RepairedClock(clock, predicted, doubt)


def repair_clocks(
    blocks: Blocks, cohort: xr.Dataset, splits: Splits, clocks: Sequence[Clock], scores: Sequence[np.ndarray]
) -> tuple[list[RepairedClock], Clock]:
    """The `clocks` of `splits.outer` and the final one, each with a repair step fitted to its own training samples.

    `scores` has, for each clock, what its members add up to in every sample. The test samples pass through their fold's
    step, so out-of-fold figures describe the clock as it is saved.
    """
    all_splits = [*splits.outer, splits.final]
    columns = {number: cpg_ids(cohort).get_indexer(clock.cpgs.index) for number, clock in enumerate(clocks)}
    weighs_reads = any(clock.needs.depths for clock in clocks)
    depth_blocks = Blocks(blocks.executor, cohort, layer="depth") if weighs_reads else None
    samples = shared(sample_table(cohort)[list(clocks[-1].needs.columns)])

    repaired: list[RepairedClock] = []
    for numbers, betas in blocks.gather_in_turns(columns):
        wanted = np.concatenate([columns[number] for number in numbers])
        depths = depth_blocks.gather(wanted) if depth_blocks else []
        tasks = []
        for number in numbers:
            split = all_splits[number]
            train, test = np.flatnonzero(splits.sets[split.train]), np.flatnonzero(split.test)
            of_clock = shared(clocks[number]), scores[number], columns[number]
            tasks.append(Task(_repair_and_test, *of_clock, train, test, betas, depths, samples))
        repaired += blocks.executor.run(
            tasks, description="Fitting the repair step", total=len(tasks), keep=Keep.UNTIL_FINISHED
        )
    return repaired[:-1], repaired[-1].clock
