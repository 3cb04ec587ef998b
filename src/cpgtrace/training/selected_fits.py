"""Selecting CpGs in every training set and fitting the learners that take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cpgtrace.cohort.blocks import Blocks, Gathered
from cpgtrace.cohort.columns import find_column
from cpgtrace.learners.base import Learner
from cpgtrace.learners.boosters import Booster
from cpgtrace.learners.moments import Moments
from cpgtrace.learners.ranking import strongest
from cpgtrace.runtime.checkpoints import Keep
from cpgtrace.runtime.progress import step
from cpgtrace.runtime.tasks import Task, shared
from cpgtrace.targets.base import Target
from cpgtrace.training.fit import Fit, FitKey, Fits
from cpgtrace.training.folds import Splits
from cpgtrace.training.recipe import SCREEN_STEPS, Recipe
from cpgtrace.training.search import best_settings
from cpgtrace.training.selection import Selected, by_screen, by_values, correlation_by_study, zscore_within

# A fit holds about four copies of its matrix, and shares its worker.
_LARGEST_SHARE_OF_A_WORKER = 0.1


@dataclass(frozen=True)
class Problem:
    """A cohort that has been screened for a target, in each of `splits.sets`.

    `moments` is the screen, and `eligible` the set x CpG mask of the CpGs that pass it. Some learners also need the
    `depths`, or the `relatedness` as a sample x any factor of the samples' covariance.
    """

    blocks: Blocks
    samples: pd.DataFrame
    target: Target
    splits: Splits
    moments: Moments
    eligible: np.ndarray
    depths: Blocks | None = None
    relatedness: np.ndarray | None = None


@dataclass(frozen=True)
class _Order:
    """What one task fits: `learner` on the first `size` selected CpGs and the `train` samples, after any search."""

    learner: Learner
    size: int | None
    grid: dict[str, list[Any]]
    train: np.ndarray
    keeps_candidates: bool


def _fit(order: _Order, selected: Selected, target: Target, donors: np.ndarray, relatedness: np.ndarray | None) -> Fit:
    selected, learner, train = selected.take(slice(order.size)), clone(order.learner), order.train
    at_hand = {"depths": selected.depths, "relatedness": relatedness}
    needed = {name: rows[train] for name, rows in at_hand.items() if name == learner.needs and rows is not None}
    betas, searched = selected.betas[train], {}
    if order.grid:
        searched = best_settings(learner, order.grid, betas, target[train], donors[train], **needed)
    learner.set_params(**searched).fit(betas, target[train], **needed)
    kept = learner.candidates_ if order.keeps_candidates and learner.saveable else []
    return Fit(
        estimates=learner.candidate_estimates(selected.betas, selected.depths),
        candidates=[replace(member, columns=selected.cpgs[member.columns]) for member in kept],
        cpgs_used=max(len(member.columns) for member in learner.candidates_),
        searched=searched,
    )


def _cpgs_of(selected: Selected) -> np.ndarray:
    return selected.cpgs


class SelectedFits:
    """The fits of one recipe. Each is kept as it finishes, and none that an earlier run finished is repeated."""

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self._problem, self._recipe, self._executor = problem, recipe, problem.blocks.executor
        self._target, self._relatedness = shared(problem.target), shared(problem.relatedness)
        self._screened = [self._screen(number) for number in range(len(problem.splits.sets))]
        self._sets_of_clocks = {split.train for split in [*problem.splits.outer, problem.splits.final]}
        self._workers = self._executor.workers()

    def _column(self, name: str) -> pd.Series:
        return self._problem.samples[find_column(self._problem.samples, name)]

    def _screen(self, number: int) -> np.ndarray:
        """The CpGs that pass the steps which need no values, in the set of this `number`."""
        problem, by_study = self._problem, None
        for selection in self._recipe.select:
            if selection.by == "recurrence":
                studies = self._column(selection.within)
                by_study = correlation_by_study(problem.blocks, problem.target, studies, problem.splits.sets[number])
        return by_screen(self._recipe.select, problem.moments.of_set(number), problem.eligible[number], by_study)

    def _means(self, number: int, cpgs: np.ndarray) -> np.ndarray:
        return self._problem.moments.mean[number, cpgs]

    def _learner(self, number: int, key: FitKey) -> Learner:
        learner = self._recipe.learner(key.learner)
        in_full = number in self._sets_of_clocks or key.learner in self._recipe.train.search
        return learner if in_full else learner.draft(self._problem.target)

    def _is_collective(self, number: int, key: FitKey) -> bool:
        learner, train = self._recipe.learner(key.learner), self._recipe.train
        if not isinstance(learner, Booster) or key.zscored or key.learner in train.search or len(self._workers) < 2:
            return False
        if train.distributed is not None:
            return train.distributed
        cpgs = min(count for count in (len(self._screened[number]), key.size, learner.max_cpgs) if count)
        smallest_memory = min(worker.memory or np.inf for worker in self._workers)
        return 4 * len(self._problem.target) * cpgs > _LARGEST_SHARE_OF_A_WORKER * smallest_memory

    def _select(self, number: int, pieces: list[Task[Gathered]]) -> Task[Selected]:
        problem, cpgs, steps = self._problem, self._screened[number], self._recipe.select
        depths = problem.depths.gather(cpgs) if problem.depths else []
        means, train = self._means(number, cpgs), problem.splits.sets[number]
        return Task(by_values, pieces, depths, cpgs, means, train, self._target, steps, self._recipe.seed)

    def _tasks(self, number: int, keys: list[FitKey], pieces: list[Task[Gathered]]) -> list[Task[Fit]]:
        splits, settings = self._problem.splits, self._recipe.train
        plain = zscored = self._select(number, pieces)
        if settings.zscore_within:
            studies, _ = pd.factorize(self._column(settings.zscore_within))
            zscored = Task(zscore_within, plain, studies, splits.sets[number])
        tasks = []
        for key in keys:
            order = _Order(
                learner=self._learner(number, key),
                size=key.size,
                grid=settings.search.get(key.learner, {}),
                train=splits.sets[number],
                keeps_candidates=number in self._sets_of_clocks,
            )
            selected = zscored if key.zscored else plain
            tasks.append(Task(_fit, order, selected, self._target, splits.donors, self._relatedness))
        return tasks

    def _fit_collectively(self, number: int, key: FitKey, pieces: list[Task[Gathered]]) -> Fit:
        from cpgtrace.training.collective import fit_across_workers

        problem, learner, cpgs = self._problem, self._learner(number, key), self._screened[number]
        if self._recipe.select[-1].by not in SCREEN_STEPS:
            cpgs = self._executor.result(Task(_cpgs_of, self._select(number, pieces)), keep=Keep.FOR_RERUNS)
        cpgs = cpgs[: key.size]
        correlations = problem.moments.r[0, number, cpgs]
        cpgs = cpgs[strongest(np.abs(np.nan_to_num(correlations)), learner.max_cpgs)]
        means, train = self._means(number, cpgs), problem.splits.sets[number]
        return self._executor.remembered(fit_across_workers, learner, pieces, cpgs, means, train, problem.target)

    def run(self) -> Fits:
        """For each learner but the elastic net, and each count of CpGs, its fit on each set."""
        keys = [key for key in self._recipe.fit_keys if key.size]
        fits: dict[tuple[int, FitKey], Fit] = {}
        for turn, pieces in self._problem.blocks.gather_in_turns(dict(enumerate(self._screened))):
            together = [(number, key) for number in turn for key in keys if self._is_collective(number, key)]
            alone = {number: [key for key in keys if (number, key) not in together] for number in turn}
            places = [(number, key) for number in turn for key in alone[number]]
            tasks = (task for number in turn for task in self._tasks(number, alone[number], pieces))
            results = self._executor.run(
                tasks, description="Selecting and fitting", total=len(places), keep=Keep.FOR_RERUNS
            )
            fits.update(zip(places, results, strict=True))
            with step("Boosting across workers", len(together)) as advance:
                for number, key in together:
                    fits[number, key] = self._fit_collectively(number, key, pieces)
                    advance(1)
        return {key: [fits[number, key] for number in range(len(self._screened))] for key in keys}
