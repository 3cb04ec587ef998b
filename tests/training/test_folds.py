import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpgtrace import InputError
from cpgtrace.targets.classes import Classes
from cpgtrace.targets.number import Number
from cpgtrace.targets.survival import Survival
from cpgtrace.training.folds import make_splits

DESIGNS = [
    {},
    {"folds": 2},
    {"folds": 15},
    {"folds": 3, "repeats": 2},
    {"folds": "study"},
    {"test_share": 0.3, "within": "study", "repeats": 3},
]


def cohort(seed, size=90):
    random = np.random.default_rng(seed)
    donors = random.integers(size * 2 // 3, size=size)
    families = np.where(random.random(size) < 0.1, random.integers(10, size=size), np.nan)
    studies = random.choice(list("abcd"), size)
    return pd.DataFrame({"age": 20.0 + donors, "Donor": donors, "study": studies, "litter": families})


def by_age(samples, **design):
    return make_splits(samples, Number(samples["age"]), **design)


@given(
    seed=st.integers(0, 10_000),
    size=st.integers(70, 150),
    design=st.sampled_from(DESIGNS),
    together=st.sampled_from([[], ["litter"]]),
)
def test_no_donor_or_family_is_on_both_sides_and_inner_folds_never_see_the_test_fold(seed, size, design, together):
    samples = cohort(seed, size)
    splits = by_age(samples, seed=seed, together=together, **design)

    def assert_apart(first, second):
        for column in ["Donor", *together]:
            assert not set(samples[column][first].dropna()) & set(samples[column][second].dropna())

    for split in [*splits.outer, splits.final]:
        train = splits.sets[split.train]
        assert_apart(train, split.test)
        times_held_out = sum(fold.held_out for fold in split.inner)
        assert (times_held_out <= train).all()
        assert times_held_out.sum() >= (0.7 if design == {"folds": 15} else 1) * train.sum()
        for fold in split.inner:
            assert not (splits.sets[fold.train] & ~train).any()
            assert_apart(splits.sets[fold.train], fold.held_out)
    if "test_share" not in design:
        assert (sum(split.test for split in splits.outer) == design.get("repeats", 1)).all()


@given(seed=st.integers(0, 10_000), rare=st.integers(5, 40), folds=st.integers(2, 5), survival=st.booleans())
def test_every_fold_gets_its_share_of_a_rare_class_or_of_the_events(seed, rare, folds, survival):
    random = np.random.default_rng(seed)
    marked = random.permutation(100) < rare
    target = Survival(random.exponential(size=100), marked * 1.0) if survival else Classes(marked)
    splits = make_splits(pd.DataFrame(index=range(100)), target, folds=folds, seed=seed)
    assert all(abs(marked[split.test].sum() - rare / folds) < 2 for split in splits.outer)


def test_five_folds_are_alike_in_age_and_need_sixteen_fits():
    samples = pd.DataFrame({"age": np.random.default_rng(0).uniform(0, 100, 203)})
    splits = by_age(samples)
    assert len(splits.sets) == 16
    assert {split.test.sum() for split in splits.outer} == {40, 41}
    assert np.ptp([samples["age"][split.test].mean() for split in splits.outer]) < 2


@pytest.mark.parametrize(
    ("people", "cases", "folds", "sets"),
    [(10_000, 5_000, 5, 9), (5_000, 2_500, 5, 12), (10_000, 500, 5, 16), (10_000, 5_000, "study", 16)],
)
def test_inner_folds_are_spared_only_where_they_are_alike_and_hold_enough_of_each_class(people, cases, folds, sets):
    samples = pd.DataFrame({"study": np.arange(people) % 5})
    splits = make_splits(samples, Classes(np.arange(people) < cases), folds=folds)
    assert len(splits.sets) == sets
    assert min(len(split.inner_rows) for split in splits.outer) >= 1_500
    assert len(splits.final.inner_rows) == people


def test_sixty_studies_left_out_in_turn_share_fifteen_inner_sets_of_whole_studies():
    random = np.random.default_rng(0)
    samples = pd.DataFrame({"age": random.uniform(0, 100, 1_800), "study": random.integers(60, size=1_800)})
    splits = by_age(samples, folds="study")
    assert len(splits.sets) == 60 + 15 + 1
    for split in splits.outer:
        for fold in split.inner:
            trained_on = set(samples["study"][splits.sets[fold.train]])
            assert not trained_on & set(samples["study"][fold.held_out | split.test])


def test_holdouts_take_their_share_of_every_study_and_class():
    samples = pd.DataFrame({"case": ([1] * 10 + [0] * 40) * 2, "study": ["a"] * 50 + ["b"] * 50})
    for split in make_splits(samples, Classes(samples["case"]), test_share=0.3, within="study", repeats=4).outer:
        assert samples[split.test].value_counts().to_dict() == {(0, "a"): 12, (0, "b"): 12, (1, "a"): 3, (1, "b"): 3}


@pytest.mark.parametrize(
    ("design", "cause"),
    [({"folds": "site"}, "no column 'site'"), ({"together": ["study"]}, "values of 'study' and 'Donor' are too few")],
)
def test_impossible_folds_are_refused(design, cause):
    with pytest.raises(InputError, match=cause):
        by_age(cohort(0), **design)


def test_a_fold_that_takes_all_the_cases_is_refused():
    samples = pd.DataFrame({"study": np.repeat(list("abcd"), 20)})
    target = Classes(samples["study"] == "a", name="status", case="ill", control="well")
    with pytest.raises(InputError, match="Fold a leaves only samples with status = well"):
        make_splits(samples, target, folds="study")
