"""Nested cross-validation of a recipe's models, and the clock that is refitted on all samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cpgtrace.clock.clock import Clock
from cpgtrace.clock.intervals import Interval
from cpgtrace.cohort.dataset import cpg_ids, sample_table
from cpgtrace.runtime.executor import Executor
from cpgtrace.targets.base import Target
from cpgtrace.training.fitting import fit_learners, screen_cohort
from cpgtrace.training.folds import Split, Splits, make_splits
from cpgtrace.training.models import TrainedModel, as_clock, interval_from, train_models
from cpgtrace.training.recipe import Recipe
from cpgtrace.training.selected_fits import Problem
from cpgtrace.training.selection import by_screen
from cpgtrace.training.transfer import RepairedClock, repair_clocks


@dataclass(frozen=True)
class Training:
    """What training on a cohort gave. Both tables of predictions are indexed by the samples' positions."""

    target: Target
    splits: Splits
    # A row for each test of a sample.
    predictions: pd.DataFrame
    # Each model's predictions for its own training samples.
    fitted: pd.DataFrame
    clock: Clock
    # The clock's twins in `splits.outer`.
    fold_clocks: list[Clock]
    # The clock's CpGs, described over all samples.
    sites: pd.DataFrame
    # By learner of the clock: the settings that a search chose.
    searched: dict[str, dict[str, Any]]
    # By learner's model: how many CpGs it could use when trained on all samples.
    cpgs_used: dict[str, int]


def splits_for(samples: pd.DataFrame, recipe: Recipe, target: Target | None = None) -> Splits:
    """The recipe's folds of samples that all have the target, which is by default the recipe's."""
    train = recipe.train
    return make_splits(
        samples,
        recipe.read_target(samples) if target is None else target,
        folds=train.folds,
        repeats=train.repeats,
        test_share=train.test_share,
        within=train.within,
        together=recipe.kept_together,
        nested=recipe.nested,
        seed=recipe.seed,
    )


def model_columns(recipe: Recipe) -> dict[str, str]:
    """The column of `Training.predictions` that holds the clock's predictions, and each model's."""
    return {"clock": "predicted_age" if recipe.train.predicts_age else "predicted"} | {
        name: name for name in recipe.models
    }


def _rows(
    problem: Problem,
    split: Split,
    where: np.ndarray,
    models: dict[str, TrainedModel],
    clock: Clock,
    predicted: np.ndarray,
) -> pd.DataFrame:
    """One split's predictions for the samples that `where` marks. `predicted` are those of its clock."""
    target = problem.target
    columns: dict[str, Any] = {"sample_id": problem.samples.index[where], **target[where].observed()}
    columns |= {"fold": split.fold, target.predicted_column: predicted}
    columns |= {name: predicted if name == clock.name else model.predicted[where] for name, model in models.items()}
    if target.terms:
        columns["from_methylation"] = models[clock.name].from_methylation[where]
    if target.has_intervals:
        bounds = clock.interval.bounds(predicted) if clock.interval else (np.nan, np.nan)
        columns["lower"], columns["upper"] = np.maximum(bounds, clock.floor)
    return pd.DataFrame(columns | {"repeat": split.repeat}, index=np.flatnonzero(where))


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables).sort_index(kind="stable").sort_values("repeat", kind="stable")


def _out_of_fold_interval(splits: Splits, folds: list[RepairedClock], target: Target) -> Interval | None:
    """From each sample's first test."""
    rows = np.concatenate([np.flatnonzero(split.test) for split in splits.outer])
    rows, first = np.unique(rows, return_index=True)
    predicted = np.concatenate([fold.predicted for fold in folds])[first]
    return interval_from(predicted, target[rows], doubt=np.concatenate([fold.doubt for fold in folds])[first])


def _background(problem: Problem, recipe: Recipe, model: TrainedModel) -> np.ndarray:
    """The CpGs that the clock could have chosen. A filter by variance knows nothing of the target, so it counts."""
    everyone = problem.splits.final.train
    if recipe.select[0].by == "variance" and "elastic_net" not in model.members:
        return np.sort(by_screen(recipe.select[:1], problem.moments.of_set(everyone), problem.eligible[everyone]))
    return np.flatnonzero(problem.eligible[everyone])


def _sites(problem: Problem, cpgs: pd.Index, clock: Clock) -> pd.DataFrame:
    moments, places = problem.moments.of_set(problem.splits.final.train), cpgs.get_indexer(clock.cpgs.index)
    columns = {
        "r": moments.r[-1, places],
        "mean_beta": moments.mean[places],
        "sd_beta": np.sqrt(moments.variance[places]),
        "missing": moments.missing[places],
    }
    return pd.DataFrame(columns, clock.cpgs.index)


def train_on_splits(
    executor: Executor,
    cohort: xr.Dataset,
    recipe: Recipe,
    target: Target,
    splits: Splits,
    *,
    allowed: np.ndarray | None = None,
    relatedness: np.ndarray | None = None,
) -> Training:
    """Train the recipe in each of `splits`. Without outer folds, the tables of predictions are empty."""
    problem = screen_cohort(executor, cohort, recipe, target, splits, allowed=allowed, relatedness=relatedness)
    fits, cpgs, name = fit_learners(problem, recipe), cpg_ids(cohort), recipe.clock

    def clock_of(split: Split, model: TrainedModel) -> Clock:
        means = pd.Series(problem.moments.mean[split.train], cpgs)
        return as_clock(name, model, means, interval_from(model.inner_predicted, target[split.inner_rows]))

    by_split = [train_models(recipe.models, fits, split, problem) for split in splits.outer]
    final = train_models({name: recipe.models[name]}, fits, splits.final, problem)[name]
    fold_clocks = [clock_of(split, models[name]) for split, models in zip(splits.outer, by_split, strict=True)]
    clock = replace(
        clock_of(splits.final, final),
        background=cpgs[_background(problem, recipe, final)],
        preprocessing=cohort.attrs.get("processing"),
    )
    if recipe.train.repair:
        scores = [*(models[name].from_methylation for models in by_split), final.from_methylation]
        folds, clock = repair_clocks(problem.blocks, cohort, splits, [*fold_clocks, clock], scores)
    else:
        folds = [
            RepairedClock(twin, predicted=models[name].predicted[split.test], doubt=np.zeros(split.test.sum()))
            for split, models, twin in zip(splits.outer, by_split, fold_clocks, strict=True)
        ]
    if folds:
        clock = replace(clock, interval=_out_of_fold_interval(splits, folds, target))

    tested, fitted = [], []
    for split, models, fold in zip(splits.outer, by_split, folds, strict=True):
        train = splits.sets[split.train]
        tested.append(_rows(problem, split, split.test, models, fold.clock, fold.predicted))
        fitted.append(_rows(problem, split, train, models, fold.clock, models[name].predicted[train]))
    return Training(
        target=target,
        splits=splits,
        predictions=_in_order(tested),
        fitted=_in_order(fitted),
        clock=clock,
        fold_clocks=[fold.clock for fold in folds],
        sites=_sites(problem, cpgs, clock),
        searched={learner: choice.fit.searched for learner, choice in final.members.items() if choice.fit.searched},
        cpgs_used={
            model_name: fits[model.fit_of(model.method)][splits.final.train].cpgs_used
            for model_name, model in recipe.models.items()
            if model.is_learner
        },
    )


def cross_validate(
    executor: Executor,
    cohort: xr.Dataset,
    recipe: Recipe,
    allowed: np.ndarray | None = None,
    relatedness: np.ndarray | None = None,
    *,
    target: Target | None = None,
) -> Training:
    """Train and test on a cohort whose samples all have the target, which is by default the recipe's.

    `allowed` marks the CpGs that may be used. `relatedness` is sample x any, a factor of the samples' covariance.
    """
    samples = sample_table(cohort)
    target = recipe.read_target(samples) if target is None else target
    splits = splits_for(samples, recipe, target)
    return train_on_splits(executor, cohort, recipe, target, splits, allowed=allowed, relatedness=relatedness)
