import pickle

import lightgbm
import numpy as np
import pytest
import shap
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from cpgtrace.clock.members import READERS
from cpgtrace.clock.trees import LightGBMTrees, XGBoostTrees
from cpgtrace.runtime.tasks import content_key

# On a coarse grid, many betas equal the threshold of a split.
BETAS = np.random.default_rng(0).integers(0, 9, (300, 6)) / 8
AGES = 10 + 50 * BETAS[:, 0] + 30 * BETAS[:, 1] * BETAS[:, 2]
NEW_BETAS = np.vstack([BETAS, BETAS + 1 / 16])


def saved_and_read(trees, folder):
    return READERS[trees.kind](folder / "trees", *trees.write(folder / "trees"))


@pytest.mark.parametrize(
    ("params", "by_numpy"),
    [
        ({}, True),
        ({"objective": "reg:absoluteerror", "max_depth": 9}, True),
        ({"num_parallel_tree": 2, "subsample": 0.5}, True),
        ({"tree_method": "exact", "gamma": 300}, True),
        ({"gamma": 1e9}, True),
        ({"objective": "reg:gamma"}, False),
        ({"booster": "dart", "rate_drop": 0.5}, False),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_saved_xgboost_trees_give_the_librarys_scores(tmp_path, params, by_numpy):
    booster = xgboost.train(params | {"nthread": 1}, xgboost.DMatrix(BETAS, AGES), 8)
    trees = saved_and_read(XGBoostTrees.of(booster), tmp_path)
    assert bool(trees.forest) == by_numpy
    np.testing.assert_allclose(trees.score(NEW_BETAS), booster.inplace_predict(NEW_BETAS), rtol=1e-5)


@pytest.mark.parametrize(
    ("params", "by_numpy"),
    [
        ({}, True),
        ({"objective": "huber", "extra_trees": True, "min_data_in_leaf": 1}, True),
        ({"min_gain_to_split": 1e9}, True),
        ({"objective": "poisson"}, False),
        ({"reg_sqrt": True}, False),
        ({"linear_tree": True}, False),
        ({"zero_as_missing": True}, False),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, False),
    ],
)
def test_saved_lightgbm_trees_give_the_librarys_scores(tmp_path, params, by_numpy):
    booster = lightgbm.train(params | {"num_threads": 1, "verbose": -1}, lightgbm.Dataset(BETAS, AGES), 8)
    trees = saved_and_read(LightGBMTrees(booster.model_to_string()), tmp_path)
    assert bool(trees.forest) == by_numpy
    np.testing.assert_allclose(trees.score(NEW_BETAS), booster.predict(NEW_BETAS), rtol=1e-5)


def assert_explained_as_by_shap(trees, booster):
    explainer = shap.TreeExplainer(booster, feature_perturbation="tree_path_dependent")
    expected = explainer.shap_values(NEW_BETAS, check_additivity=False)
    values, baseline = trees.contributions(NEW_BETAS, BETAS.mean(axis=0))
    np.testing.assert_allclose(values, expected, atol=1e-4)
    np.testing.assert_allclose(baseline, np.ravel(explainer.expected_value)[0], atol=1e-4)
    np.testing.assert_allclose(baseline + values.sum(axis=1), trees.score(NEW_BETAS), atol=1e-4)


@settings(max_examples=15)
@given(seed=st.integers(0, 1_000), depth=st.integers(1, 10), gamma=st.sampled_from([0, 100, 1e9]))
def test_xgboost_trees_of_any_depth_have_shaps_values(seed, depth, gamma):
    params = {"max_depth": depth, "gamma": gamma, "subsample": 0.7, "seed": seed, "nthread": 1}
    noisy = AGES + np.random.default_rng(seed).normal(0, 10, len(AGES))
    booster = xgboost.train(params, xgboost.DMatrix(BETAS, noisy), 5)
    assert_explained_as_by_shap(XGBoostTrees.of(booster), booster)


@settings(max_examples=15)
@given(seed=st.integers(0, 1_000), leaves=st.integers(2, 60), own_loss=st.booleans())
def test_lightgbm_trees_of_any_depth_have_shaps_values(seed, leaves, own_loss):
    params = {"num_leaves": leaves, "extra_trees": True, "min_data_in_leaf": 1, "seed": seed, "verbose": -1}
    if own_loss:
        params["objective"] = lambda scores, _: (scores - AGES, np.ones(len(AGES)))
    booster = lightgbm.train(params | {"num_threads": 1}, lightgbm.Dataset(BETAS, AGES), 5)
    trees = LightGBMTrees(booster.model_to_string())
    assert trees.forest
    assert_explained_as_by_shap(trees, booster)


def test_the_contributions_of_a_single_leaf_and_of_trees_that_only_the_library_scores_add_up():
    for params in ({"min_gain_to_split": 1e9}, {"zero_as_missing": True}):
        booster = lightgbm.train(params | {"num_threads": 1, "verbose": -1}, lightgbm.Dataset(BETAS, AGES), 8)
        values, baseline = LightGBMTrees(booster.model_to_string()).contributions(NEW_BETAS, BETAS.mean(axis=0))
        np.testing.assert_allclose(baseline + values.sum(axis=1), booster.predict(NEW_BETAS))


def test_using_trees_changes_neither_their_key_nor_their_copies():
    trees = XGBoostTrees.of(xgboost.train({"nthread": 1}, xgboost.DMatrix(BETAS, AGES), 3))
    key = content_key(trees)
    trees.contributions(BETAS, BETAS.mean(axis=0))
    assert content_key(trees) == key
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(trees)).score(BETAS), trees.score(BETAS))
