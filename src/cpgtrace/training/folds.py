"""Which samples train and test each fit, in the outer folds and in the inner folds that tune and stack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cpgtrace.cohort.columns import donor_columns, find_column
from cpgtrace.cohort.people import person_codes
from cpgtrace.errors import InputError, listing
from cpgtrace.targets.base import Target

MIN_TRAINING_SAMPLES = 10
_MIN_TRAINING_PEOPLE = 3
INNER_FOLDS = 5
_FEWEST_INNER_FOLDS = 3
# More outer folds than this are tied into a few bundles, which serve as the inner folds.
_MOST_UNBUNDLED, _BUNDLES = 13, 6
# This many held-out people settle a penalty and a few weights, so a large cohort needs only some of its inner folds.
_ENOUGH_HELD_OUT = 1_500


class InnerFold(NamedTuple):
    """`train` is a row of `Splits.sets`, and `held_out` marks the samples that it predicts."""

    train: int
    held_out: np.ndarray


@dataclass(frozen=True)
class Split:
    """`train` is a row of `Splits.sets`, and `test` marks the samples that it predicts."""

    repeat: int
    fold: object
    train: int
    test: np.ndarray
    inner: list[InnerFold]

    @property
    def inner_rows(self) -> np.ndarray:
        """The samples that the inner folds predict, fold after fold."""
        return np.concatenate([np.empty(0, int), *(np.flatnonzero(fold.held_out) for fold in self.inner)])

    def inner_estimates(self, by_set: Sequence[np.ndarray]) -> np.ndarray:
        """candidate x `inner_rows` estimates, out of each set's candidate x sample ones, as far as all folds go."""
        candidates = min(len(by_set[fold.train]) for fold in self.inner)
        return np.hstack([by_set[fold.train][:candidates, fold.held_out] for fold in self.inner])


@dataclass(frozen=True)
class Splits:
    """`sets` holds each distinct training set once, as a boolean row. `final` trains on all samples.

    `donors` numbers the people, or families, who stay on one side of every split. `grouped_by` are their columns.
    """

    sets: np.ndarray
    outer: list[Split]
    final: Split
    donors: np.ndarray
    grouped_by: list[str]


def balanced_folds(strata: np.ndarray, donors: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Each sample's fold, from 0. Folds hold whole donors, and are alike in size and in `strata`.

    Donors are sorted by their mean stratum. Each run of `count` of them is dealt out, the largest to the smallest fold.
    """
    _, codes, sizes = np.unique(donors, return_inverse=True, return_counts=True)
    order = np.lexsort((random.random(len(sizes)), np.bincount(codes, strata) / sizes))
    fold_of_donor, fold_sizes = np.empty(len(sizes), int), np.zeros(count)
    for start in range(0, len(order), count):
        run = random.permutation(order[start : start + count])
        run = run[np.argsort(-sizes[run], kind="stable")]
        fold_of_donor[run] = np.lexsort((random.random(count), fold_sizes))[: len(run)]
        fold_sizes[fold_of_donor[run]] += sizes[run]
    return fold_of_donor[codes]


def _holdout(strata: np.ndarray, donors: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """A random `share` of the donors of each stratum."""
    stratum_of_donor = pd.Series(strata).groupby(donors).first()
    chosen = [
        random.permutation(members.index)[: round(share * len(members))]
        for _, members in stratum_of_donor.groupby(stratum_of_donor)
    ]
    return np.isin(donors, np.concatenate(chosen))


def _labels(samples: pd.DataFrame, name: str) -> np.ndarray:
    labels = samples[find_column(samples, name)]
    if labels.isna().any():
        raise InputError(f"The column {name!r} is empty for {listing(labels.index[labels.isna()])}.")
    return (labels.astype(int) if labels.dtype.kind == "f" and (labels % 1 == 0).all() else labels).to_numpy()


def _by_label(labels: np.ndarray) -> dict[object, np.ndarray]:
    return {label: labels == label for label in np.unique(labels).tolist()}


def _bundled(folds: list[np.ndarray]) -> list[np.ndarray]:
    """Many folds as a few of about equal size, and a few as they are."""
    if len(folds) <= _MOST_UNBUNDLED:
        return folds
    bundles = np.zeros((_BUNDLES, len(folds[0])), bool)
    for fold in sorted(folds, key=np.count_nonzero, reverse=True):
        bundles[bundles.sum(axis=1).argmin()] |= fold
    return list(bundles)


def _partners(own: int, count: int) -> list[int]:
    """The others of `count` folds, as in the rounds of a tournament, so that two folds come early in each other's."""
    return [partner for turn in range(count) if (partner := (turn - own) % count) != own]


class _Splitter:
    """Makes splits, and numbers their distinct training sets. Outer folds that were `drawn` at random are all alike."""

    def __init__(
        self, target: Target, donors: np.ndarray, random: np.random.Generator, *, nested: bool, drawn: bool
    ) -> None:
        self._target, self._donors, self._random = target, donors, random
        self._nested, self._drawn = nested, drawn
        self._numbers: dict[bytes, int] = {}
        self.everyone = np.ones(len(target), bool)

    @property
    def sets(self) -> np.ndarray:
        return np.array([np.frombuffer(members, bool) for members in self._numbers])

    def _number(self, members: np.ndarray) -> int:
        return self._numbers.setdefault(members.tobytes(), len(self._numbers))

    def _strangers_to(self, tested: np.ndarray) -> np.ndarray:
        return ~np.isin(self._donors, self._donors[tested])

    def _can_tune(self, train: np.ndarray, held_out: np.ndarray) -> bool:
        rest = train & self._strangers_to(held_out)
        return bool(rest.sum() >= train.sum() / 2) and not self._target[rest].shortfall()

    def _first_that_suffice(self, folds: list[np.ndarray]) -> list[np.ndarray]:
        """The fewest of some folds that are alike which hold out enough people, of each kind such as cases."""
        kinds = np.unique(self._target.kinds)
        for count, held_out in enumerate(np.logical_or.accumulate(folds), 1):
            fewest = min(len(np.unique(self._donors[held_out & (self._target.kinds == kind)])) for kind in kinds)
            if fewest * len(kinds) >= _ENOUGH_HELD_OUT:
                return folds[:count]
        return folds

    def _can_reuse(self, train: np.ndarray, folds: list[np.ndarray]) -> bool:
        return len(folds) >= _FEWEST_INNER_FOLDS and all(self._can_tune(train, held_out) for held_out in folds)

    def _as_inner(self, train: np.ndarray, folds: list[np.ndarray]) -> list[InnerFold]:
        if not self._nested:
            return []
        return [InnerFold(self._number(train & self._strangers_to(fold)), fold) for fold in folds if fold.any()]

    def _new_inner_folds(self, train: np.ndarray) -> list[InnerFold]:
        labels = np.full(len(train), -1)
        labels[train] = balanced_folds(self._target.strata[train], self._donors[train], INNER_FOLDS, self._random)
        return self._as_inner(train, self._first_that_suffice([labels == label for label in range(INNER_FOLDS)]))

    def _inner_folds(self, train: np.ndarray, test: np.ndarray, bundles: list[np.ndarray]) -> list[InnerFold]:
        """Where they can be, the other outer folds are the inner folds. The set without folds j and k then serves both
        j and k, so five folds need 16 fits instead of 36. Folds of one bundle share all their inner folds."""
        own = next(place for place, bundle in enumerate(bundles) if bundle[test].all())
        outside = self._strangers_to(bundles[own])
        folds = [bundles[partner] & outside for partner in _partners(own, len(bundles))]
        if not self._can_reuse(outside, folds):
            return self._new_inner_folds(train)
        return self._as_inner(outside, self._first_that_suffice(folds) if self._drawn else folds)

    def outer(self, repeat: int, tests: dict[object, np.ndarray]) -> Iterator[Split]:
        bundles = _bundled(list(tests.values()))
        for fold, test in tests.items():
            train = self._strangers_to(test)
            if train.sum() < MIN_TRAINING_SAMPLES or len(set(self._donors[train])) < _MIN_TRAINING_PEOPLE:
                raise InputError(f"Fold {fold} leaves too few samples or donors to train on: {train.sum()} samples.")
            if shortfall := self._target[train].shortfall():
                raise InputError(f"Fold {fold} leaves {shortfall} to train on. Choose other folds.")
            inner = self._inner_folds(train, test, bundles)
            yield Split(repeat=repeat, fold=fold, train=self._number(train), test=test, inner=inner)

    def final(self, folds: list[np.ndarray]) -> Split:
        """The outer `folds` cost nothing more as its inner folds."""
        reusable = self._can_reuse(self.everyone, folds)
        inner = self._as_inner(self.everyone, folds) if reusable else self._new_inner_folds(self.everyone)
        return Split(repeat=0, fold="all", train=self._number(self.everyone), test=~self.everyone, inner=inner)


def final_split(target: Target, donors: np.ndarray, *, seed: int = 0) -> Splits:
    """For training one clock on all samples, without testing it."""
    splitter = _Splitter(target, donors, np.random.default_rng(seed), nested=True, drawn=True)
    final = splitter.final([])
    return Splits(sets=splitter.sets, outer=[], final=final, donors=donors, grouped_by=[])


def make_splits(
    samples: pd.DataFrame,
    target: Target,
    *,
    folds: int | str = 5,
    repeats: int = 1,
    test_share: float | None = None,
    within: str | None = None,
    together: Sequence[str] = (),
    nested: bool = True,
    seed: int = 0,
) -> Splits:
    """Folds by count or by a column or, with `test_share`, random holdouts `within` each value of a column.

    A person who is tested is never trained on, even if a fold column puts their samples in several folds. Samples
    that share a value in one of the columns `together` are tied in the same way. `nested` asks for inner folds.
    """
    random, donors = np.random.default_rng(seed), person_codes(samples, also=together)
    grouped_by = list(dict.fromkeys([*(find_column(samples, name) for name in together), *donor_columns(samples)]))
    if donors.max() + 1 < max(folds if isinstance(folds, int) else 0, INNER_FOLDS):
        what = f"values of {' and '.join(map(repr, grouped_by))}" if grouped_by else "distinct samples"
        raise InputError(f"{donors.max() + 1} {what} are too few for {folds} folds with inner folds.")

    def tests_of_one_repeat() -> dict[object, np.ndarray]:
        if test_share:
            places = _labels(samples, within) if within else np.zeros(len(samples))
            strata = pd.MultiIndex.from_arrays([places, target.kinds]).factorize(sort=True)[0]
            return {1: _holdout(strata, donors, test_share, random)}
        if isinstance(folds, str):
            return _by_label(_labels(samples, folds))
        return _by_label(balanced_folds(target.strata, donors, folds, random) + 1)

    by_repeat = [tests_of_one_repeat() for _ in range(repeats)]
    splitter = _Splitter(target, donors, random, nested=nested, drawn=isinstance(folds, int))
    outer = [split for repeat, tests in enumerate(by_repeat, 1) for split in splitter.outer(repeat, tests)]
    final = splitter.final(list(by_repeat[0].values()))
    return Splits(sets=splitter.sets, outer=outer, final=final, donors=donors, grouped_by=grouped_by)
