"""A saved clock holds nobody's age or value."""

import re

import numpy as np
import pandas as pd
import pytest

from cpgtrace.clock.clock import make_clock
from cpgtrace.clock.folder import save_clock
from cpgtrace.learners import LEARNERS
from cpgtrace.targets.age import age_target, transform

# Counts, columns and a library's settings are whole numbers or short decimals by nature, so these fields are read.
XGBOOST_FIELDS = r'"(?:split_conditions|base_weights)":\[([^]]*)\]|"base_score":"([^"]*)"'
LIGHTGBM_FIELDS = r"^(?:feature_infos|threshold|leaf_value|internal_value)=(.*)"


def fitted_numbers(folder):
    numbers = []
    for path in folder.glob("member.*"):
        if path.suffix == ".csv":
            numbers += list(pd.read_csv(path).drop(columns="row", errors="ignore").to_numpy(float).ravel())
        else:
            fields = re.findall(XGBOOST_FIELDS if path.suffix == ".json" else LIGHTGBM_FIELDS, path.read_text(), re.M)
            numbers += map(float, re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", str(fields)))
    return np.unique(numbers)


@pytest.mark.parametrize("steps", [100, 64, 1024], ids=["percentages", "reads", "cell centres"])
@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if learner.saveable])
def test_no_number_in_a_saved_member_is_someones_age_or_beta(tmp_path, name, steps):
    random = np.random.default_rng(0)
    ages = np.append(random.integers(25, 80, 59), [20, 90]).astype(float)
    betas = 0.5 + np.outer(ages - 55, random.normal(0, 0.003, 6)) + random.normal(0, 0.03, (61, 6))
    betas = (betas * steps).round() / steps
    learner = LEARNERS[name]()
    if "trees" in learner.get_params():
        learner.set_params(trees=10)
    needed = {"depths": np.full(betas.shape, steps)} if learner.needs == "depths" else {}
    member = learner.fit(betas, age_target(ages), **needed).preferred_
    save_clock(
        make_clock("test", pd.Series(betas.mean(axis=0)).add_prefix("cg"), {"member": member}), tmp_path / "clock"
    )

    personal = np.concatenate([betas.ravel(), ages, transform(ages[ages > 20], 20)])
    numbers = fitted_numbers(tmp_path / "clock")
    # 0 and 1 are the ends of the scale, which stand in for LightGBM's ranges.
    numbers = numbers[~np.isin(numbers, [0, 1])]
    assert len(numbers) > 0
    assert not np.isclose(numbers[:, None], np.unique(personal), rtol=0, atol=1e-7).any()


def test_a_lightgbm_model_does_not_give_even_the_rough_extremes_of_a_cpg():
    betas = np.random.default_rng(0).uniform(0.3, 0.6, (40, 3))
    text = LEARNERS["lightgbm"](trees=5).fit(betas, betas[:, 0]).preferred_.predictor.text
    assert "feature_infos=[0:1] [0:1] [0:1]\n" in text
