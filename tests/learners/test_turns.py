import numpy as np
import pytest
import xgboost

from cpgtrace.learners.boosters import XGBoost
from cpgtrace.learners.turns import as_one_model, boost_in_turns
from cpgtrace.targets.classes import Classes

BETAS = np.random.default_rng(0).random((400, 90), np.float32)
AGES = 20 + 30 * BETAS[:, 3] + 20 * BETAS[:, 44] + 10 * BETAS[:, 89]
PARAMS = {"base_score": 50.0, "eta": 0.1, "max_depth": 2, "seed": 0, "nthread": 1}


def test_one_group_is_plain_boosting():
    (booster,) = boost_in_turns(BETAS, AGES, [np.arange(90)], PARAMS, trees=21)
    plain = xgboost.train(PARAMS, xgboost.DMatrix(BETAS, AGES), 21)
    np.testing.assert_allclose(booster.inplace_predict(BETAS), plain.inplace_predict(BETAS), rtol=1e-6)


def test_xgboost_reads_the_joined_model_as_the_sum_of_the_groups():
    groups = np.array_split(np.random.default_rng(1).permutation(90), 4)
    boosters = boost_in_turns(BETAS, AGES, groups, PARAMS, trees=201)
    summed = sum(booster.inplace_predict(BETAS[:, columns]) for booster, columns in zip(boosters, groups, strict=True))
    joined = as_one_model(boosters, groups).booster()
    assert joined.num_boosted_rounds() == 201
    np.testing.assert_allclose(joined.inplace_predict(BETAS), summed, rtol=1e-5)
    assert np.abs(summed - AGES).mean() < 1


def test_a_loss_of_our_own_sees_the_scores_of_all_groups():
    def squared(scores, _):
        return scores - AGES, np.ones(len(AGES))

    groups = np.array_split(np.arange(90), 3)
    built_in, own = (
        as_one_model(boost_in_turns(BETAS, AGES, groups, PARAMS, 30, loss), groups) for loss in (None, squared)
    )
    np.testing.assert_allclose(own.score(BETAS), built_in.score(BETAS), atol=0.05)


@pytest.mark.parametrize("trees", [1, 2, 7])
@pytest.mark.parametrize("target", [AGES, Classes(AGES > 50)])
def test_fewer_trees_than_groups_are_all_grown(trees, target):
    assert len(XGBoost(trees=trees).fit(BETAS, target).preferred_.predictor.forest.roots) == trees


def test_equally_useful_cpgs_gain_alike_whichever_group_comes_first():
    random = np.random.default_rng(0)
    ages = random.uniform(20, 80, 500)
    betas = (ages[:, None] / 100 + random.normal(0, 0.05, (500, 40))).astype(np.float32)
    boosters = boost_in_turns(betas, ages, np.split(np.arange(40), 8), PARAMS | {"eta": 0.05}, trees=200)
    gains = [sum(booster.get_score(importance_type="total_gain").values()) for booster in boosters]
    assert max(gains) < 2.5 * min(gains)


def test_few_trees_still_reach_the_youngest_and_the_oldest():
    fitted = XGBoost(trees=60).fit(BETAS[:, :4], 20 + 60 * BETAS[:, 3]).predict(BETAS[:, :4])
    assert np.ptp(fitted) > 45
