"""Clocks of formats 1 and 2. They have no checksums, so their files are checked against one another."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from cpgtrace.clock.clock import Clock
from cpgtrace.clock.forest import Forest
from cpgtrace.clock.likelihoods import Binomial, Normal
from cpgtrace.clock.members import Members
from cpgtrace.clock.predictors import Linear, Member, Waves
from cpgtrace.clock.trees import Trees
from cpgtrace.errors import InputError, warn
from cpgtrace.targets.age import to_years

# A spreadsheet that saves a file unchanged may round its numbers.
_ROUNDING = 1e-3


def as_steps(content: dict[str, Any]) -> dict[str, Any]:
    """The content of an earlier clock.json as today's: one step, of members."""
    settings = {"intercept": content["intercept"], "members": content["members"]}
    return content | {"steps": [{"kind": Members.kind, "stem": Members.kind, "settings": settings}]}


def _faults_of_cpgs(cpgs: pd.DataFrame, model: Members, background: pd.Index | None) -> Iterator[str]:
    if cpgs.index.has_duplicates or cpgs[["mean", "weight"]].isna().any(axis=None):
        yield "cpgs.csv has repeated or incomplete rows"
    used = np.unique(np.concatenate([np.empty(0, int), *(member.columns for member in model.members.values())]))
    if not np.array_equal(used, np.arange(len(cpgs))):
        yield f"its members use {len(used):,} CpGs, and cpgs.csv lists {len(cpgs):,}"
    if background is not None:
        # Both files were written in the order of the training data.
        places = background.get_indexer(cpgs.index)
        if (np.diff(places[places >= 0]) < 0).any():
            yield "the rows of cpgs.csv are no longer in their order, by which the members find them"


def _forest_of(member: Member) -> Forest | None:
    return member.predictor.forest if isinstance(member.predictor, Trees) else None


def _faults_of_member(name: str, member: Member, means: np.ndarray) -> Iterator[str]:
    predictor, forest = member.predictor, _forest_of(member)
    if forest and forest.feature_count != len(member.columns):
        yield f"{name}.csv has {len(member.columns):,} rows, and its trees take {forest.feature_count:,}"
    has_tables = isinstance(predictor, Linear | Waves | Binomial | Normal)
    if has_tables and any(np.isnan(parameters).any() for parameters in vars(predictor).values()):
        yield f"a file of {name} has incomplete rows"
    if isinstance(predictor, Binomial) and predictor.levels.shape[1] != len(predictor.ages):
        yield f"{name}.ages.csv does not have the ages of {name}.csv"
    if isinstance(predictor, Binomial | Normal) and (np.diff(predictor.ages) < 0).any():
        yield f"the rows of {name}.ages.csv are no longer in their order"
    if isinstance(predictor, Waves) and np.abs(predictor.centre - means[member.columns]).max(initial=0) > _ROUNDING:
        yield f"the means in cpgs.csv are not those in {name}.csv"


def _faults_of_elastic_net(clock: Clock, model: Members) -> Iterator[str]:
    """At the mean betas an elastic net gives the mean training score, which is also where XGBoost starts."""
    net, boosted = model.members.get("elastic_net"), model.members.get("xgboost")
    if net is None or boosted is None or clock.interval is None or net.adult_age != boosted.adult_age:
        return
    if not (forest := _forest_of(boosted)):
        return
    start = forest.base_score
    start_in_years = float(to_years(np.array(start), boosted.adult_age))
    is_far_from_mean = abs(start_in_years - clock.interval.age_mean) > clock.interval.age_spread
    was_set_by_user = is_far_from_mean or start == round(start, 2)
    at_means = net.predictor.score(clock.cpgs["mean"].to_numpy()[None, net.columns])[0]
    if not was_set_by_user and abs(at_means - start) > _ROUNDING * max(abs(start), 1):
        yield "elastic_net.csv does not give the mean training age at the mean betas, so rows are lost or changed"


def _faults(clock: Clock, background: pd.Index | None) -> Iterator[str]:
    model = clock.model
    assert isinstance(model, Members)
    yield from _faults_of_cpgs(clock.cpgs, model, background)
    for name, member in model.members.items():
        yield from _faults_of_member(name, member, clock.cpgs["mean"].to_numpy())
    yield from _faults_of_elastic_net(clock, model)


def _is_round(count: int) -> bool:
    """Whether it looks like a default or a setting: a power of two or a multiple of ten."""
    return count.bit_count() == 1 or count % 10 == 0


def _doubts(model: Members) -> Iterator[str]:
    """Counts that an unusual setting could explain, but a cut file explains better."""
    boosters = [member for member in model.members.values() if _forest_of(member)]
    most_boosted = max((len(member.columns) for member in boosters), default=0)
    for name, member in model.members.items():
        if not isinstance(member.predictor, Waves):
            continue
        waves, cpgs = len(member.predictor.cosines), len(member.columns)
        if not _is_round(waves):
            yield f"{name}.waves.csv has {waves:,} rows"
        if cpgs < most_boosted and not _is_round(cpgs):
            yield f"{name}.csv has {cpgs:,} rows, which is fewer than the boosters have"


def check_agreement(clock: Clock, background: pd.Index | None, folder: Path) -> None:
    """Refuse the `clock` that was read from `folder` if its files contradict one another."""
    if fault := next(_faults(clock, background), None):
        raise InputError(
            f"The clock in {folder} has changed since it was saved, so its ages would be wrong: {fault}. "
            "Restore its files from a copy, or train it again."
        )
    for doubt in _doubts(cast(Members, clock.model)):
        warn(f"In {folder}, {doubt}. Unless the job's settings asked for that, it is cut short and the ages are wrong.")
