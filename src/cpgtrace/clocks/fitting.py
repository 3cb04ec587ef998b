"""Fitting every learner on every training set, on the cluster."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from cpgtrace.clocks.folds import Split, Splits, balanced_folds
from cpgtrace.clocks.learners.base import Learner
from cpgtrace.clocks.learners.elastic_net import STEPS_PER_DECADE, default_penalties
from cpgtrace.clocks.predictors import Member
from cpgtrace.clocks.recipe import FitKey, Recipe
from cpgtrace.clocks.selection import Selected, by_screen, by_values, zscore_within
from cpgtrace.clocks.transform import to_years, transform
from cpgtrace.cohort.sheet import find_column
from cpgtrace.sites.blocks import Blocks
from cpgtrace.sites.moments import screen
from cpgtrace.tasks import collect, share

# A path ends when a penalty has not been beaten by any down to 0.4 of it.
PATIENCE = int(0.4 * STEPS_PER_DECADE)
_SEARCH_FOLDS = 3


@dataclass(frozen=True)
class Fit:
    """One learner on one training set: candidate x sample ages for all samples and, where a clock may need them, the
    candidates, whose `columns` count CpGs of the cohort."""

    ages: np.ndarray
    candidates: list[Member]
    searched: dict[str, Any]


def inner_ages(split: Split, ages_by_set: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The samples that a split's inner folds predict, and candidate x sample predictions for them."""
    length = min(len(ages_by_set[train]) for train, _ in split.inner)
    rows = np.concatenate([np.flatnonzero(held) for _, held in split.inner])
    return rows, np.hstack([ages_by_set[train][:length, held] for train, held in split.inner])


def settled_penalty(predicted: np.ndarray, ages: np.ndarray) -> tuple[int, bool]:
    """The best step of a path before its error first goes `PATIENCE` steps without improving, and whether it has.

    What lies further along is ignored, so the choice does not depend on how far other folds took the path.
    """
    errors = np.abs(predicted - ages).mean(axis=1)
    best, waited = 0, 0
    for step in range(1, len(errors)):
        # Until some CpG has entered nothing changes, and in noise the first few to enter do harm.
        waited += errors[step] != errors[step - 1]
        if errors[step] < errors[best]:
            best, waited = step, 0
        if waited >= PATIENCE:
            return best, True
    return best, False


def fit_elastic_net(
    blocks: Blocks, ages: np.ndarray, splits: Splits, moments: xr.Dataset, eligible: np.ndarray, recipe: Recipe
) -> list[Fit]:
    from cpgtrace.clocks.paths import Path, elastic_net_paths

    settings = recipe.train.learner("elastic_net", recipe.seed).get_params()
    adult_age, penalties = settings["adult_age"], default_penalties(settings["l1_ratio"])

    def in_years(paths: list[Path]) -> dict[int, np.ndarray]:
        return {s: to_years(np.reshape(path.scores, (-1, len(ages))), adult_age) for s, path in enumerate(paths)}

    def needed(paths: list[Path]) -> np.ndarray:
        lengths, predicted = np.zeros(len(paths), int), in_years(paths)
        for split in [*splits.outer, splits.final]:
            rows, inner = inner_ages(split, predicted)
            best, settled = settled_penalty(inner, ages[rows])
            lengths[split.train] = max(lengths[split.train], best + 1 if settled else len(penalties))
            if not settled:
                lengths[[train for train, _ in split.inner]] = len(penalties)
        return lengths

    every = np.tile(penalties, (len(splits.sets), 1))
    paths = elastic_net_paths(
        blocks, transform(ages, adult_age), splits.sets, moments, eligible, every, settings["l1_ratio"], needed
    )
    return [
        Fit(years, [Member(*pair, adult_age) for pair in zip(path.predictors, path.cpgs, strict=True)], {})
        for path, years in zip(paths, in_years(paths).values(), strict=True)
    ]


def _search(
    learner: Learner, grid: dict[str, list[Any]], betas: np.ndarray, ages: np.ndarray, donors: np.ndarray
) -> dict[str, Any]:
    from dask_ml.model_selection import GridSearchCV

    folds = PredefinedSplit(balanced_folds(ages, donors, _SEARCH_FOLDS, np.random.default_rng(0)))
    # Every training set has its own search, and those already fill the cluster.
    search = GridSearchCV(learner, grid, scoring="neg_mean_absolute_error", cv=folds, refit=False, scheduler="sync")
    results = search.fit(betas, ages).cv_results_
    return results["params"][int(np.argmax(results["mean_test_score"]))]


def _fit(
    selected: Selected,
    size: int,
    learner: Learner,
    grid: dict[str, list[Any]],
    train: np.ndarray,
    ages: np.ndarray,
    donors: np.ndarray,
    keep: bool,
) -> Fit:
    cpgs, betas = selected.cpgs[:size], selected.betas[:, :size]
    searched = _search(learner, grid, betas[train], ages[train], donors[train]) if grid else {}
    candidates = clone(learner).set_params(**searched).fit(betas[train], ages[train]).candidates_
    distinct = {id(member): member for member in candidates}
    predicted = {key: member.predict(betas) for key, member in distinct.items()}
    kept = [replace(member, columns=cpgs[member.columns]) for member in candidates] if keep else []
    return Fit(np.array([predicted[id(member)] for member in candidates]), kept, searched)


def _correlation_by_study(blocks: Blocks, samples: pd.DataFrame, column: str, train: np.ndarray) -> np.ndarray:
    """study x CpG correlation with age in one training set. A study with a single age, or few samples, has none."""
    studies, ages = samples[find_column(samples, column)], samples["age"].to_numpy()
    members = [train & studies.eq(study).to_numpy() for study in studies.dropna().unique()]
    members = [own for own in members if own.sum() >= 5 and np.ptp(ages[own]) > 0]
    return screen(blocks, np.array(members or [train]), ages[None])["r"][0].to_numpy()


def fit_selected(
    blocks: Blocks, samples: pd.DataFrame, splits: Splits, moments: xr.Dataset, eligible: np.ndarray, recipe: Recipe
) -> dict[FitKey, list[Fit]]:
    """For each learner but the elastic net, and each count of CpGs, its fit on each set. One fit is one task."""
    client, train = blocks.client, recipe.train
    jobs = [
        model.fit_of(model.method) for model in recipe.models.values() if model.method in train.learners and model.size
    ]
    if not jobs:
        return {}
    study = next((step.within for step in recipe.select if step.by == "recurrence"), None)
    screened = [
        by_screen(
            recipe.select,
            moments.isel(set=s),
            eligible[s],
            _correlation_by_study(blocks, samples, study, members) if study else None,
        )
        for s, members in enumerate(splits.sets)
    ]
    pieces = blocks.gather(np.concatenate(screened))
    ages, donors = share(client, samples["age"].to_numpy()), share(client, splits.donors)
    for_clocks = {split.train for split in [*splits.outer, splits.final]}
    futures = []
    for s, (members, cpgs) in enumerate(zip(splits.sets, screened, strict=True)):
        # Earlier sets go first, so that only a few sets' matrices are in memory at a time.
        options = {"pure": False, "priority": -s}
        means = moments["mean"][s].to_numpy()[cpgs]
        selected = client.submit(by_values, pieces, cpgs, means, members, ages, recipe.select, recipe.seed, **options)
        inputs = {False: selected}
        if train.zscore_within:
            studies = pd.factorize(samples[find_column(samples, train.zscore_within)])[0]
            inputs[True] = client.submit(zscore_within, selected, studies, members, **options)
        for name, size, zscored in jobs:
            learner, grid = train.learner(name, recipe.seed), train.search.get(name, {})
            futures.append(
                client.submit(
                    _fit, inputs[zscored], size, learner, grid, members, ages, donors, s in for_clocks, **options
                )
            )
    del pieces, selected, inputs
    fits = collect(client, futures, "Selecting and fitting")
    return {job: fits[i :: len(jobs)] for i, job in enumerate(jobs)}
