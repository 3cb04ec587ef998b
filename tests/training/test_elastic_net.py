from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import simulated

from cpgtrace.cohort import matrices
from cpgtrace.cohort.blocks import Blocks
from cpgtrace.cohort.dataset import cohort_in_memory
from cpgtrace.learners.elastic_net import paths
from cpgtrace.learners.elastic_net.optimality import sketch
from cpgtrace.learners.moments import screen_target
from cpgtrace.runtime.threads import Threads
from cpgtrace.targets.base import Term
from cpgtrace.targets.classes import Classes
from cpgtrace.targets.number import Number
from cpgtrace.targets.survival import Survival
from cpgtrace.training.penalties import PATIENCE, settled_penalty

GLMNET = Path(__file__).with_name("glmnet")


def solve(cohort, target, sets, penalties, l1_ratio, cpgs_per_block=40, reserves=5):
    """With small blocks and working sets, so that even these problems span several and need violators added."""
    with pytest.MonkeyPatch.context() as patch, Threads(1) as executor:
        patch.setattr(matrices, "BLOCK_BYTES", 4 * len(target) * cpgs_per_block)
        patch.setattr(paths, "RESERVES", reserves)
        blocks = Blocks(executor, cohort)
        assert len(blocks.slices) == -(-blocks.shape[1] // cpgs_per_block)
        moments = screen_target(blocks, sets, target)
        eligible, penalties = moments.variance > 0, np.tile(penalties, (len(sets), 1))
        return paths.elastic_net_paths(
            blocks, target, sets, moments, eligible=eligible, penalties=penalties, l1_ratio=l1_ratio
        )


def in_memory(betas):
    return cohort_in_memory(betas.to_numpy(), pd.DataFrame(index=betas.index), betas.columns)


def assert_path_is(path, expected, cpgs, mean_dose=0):
    """`expected` is penalty x term, as glmnet names them."""
    for solution, (_, theirs) in zip(path, expected.iterrows(), strict=True):
        ours = pd.Series(solution.predictor.coefficients, cpgs[solution.cpgs]).reindex(cpgs, fill_value=0)
        largest = theirs.reindex(cpgs).abs().max()
        np.testing.assert_allclose(ours, theirs.reindex(cpgs).fillna(0), atol=0.01 * largest)
        if "dose" in theirs:
            assert solution.covariate_effects == pytest.approx([theirs["dose"]], rel=0.01, abs=0.002)
        if "(Intercept)" in theirs:
            at_zero = solution.predictor.intercept - solution.covariate_effects.sum() * mean_dose
            assert at_zero == pytest.approx(theirs["(Intercept)"], abs=0.01 * largest)


@pytest.mark.parametrize("alpha", [0.2, 0.5, 0.8, 1])
def test_coefficients_agree_with_glmnet(alpha):
    betas = pd.read_csv(GLMNET / "cohort.csv", index_col=0)
    ages = betas.pop("age").to_numpy()
    expected = pd.read_csv(GLMNET / "coefficients.csv").query("alpha == @alpha")
    expected = expected.pivot(index="lambda", columns="term", values="coefficient")[::-1]
    (path,) = solve(in_memory(betas), Number(ages), np.ones((1, 40), bool), expected.index / ages.std(), alpha)
    assert_path_is(path, expected, betas.columns)


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("alpha", [0.5, 1])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_each_loss_agrees_with_glmnet_with_and_without_an_unpenalised_covariate(family, alpha, adjusted):
    betas = pd.read_csv(GLMNET / "cohort.csv", index_col=0).drop(columns="age")
    outcomes = pd.read_csv(GLMNET / "outcomes.csv")
    target = {
        "gaussian": Number(outcomes["age"]),
        "binomial": Classes(outcomes["case"]),
        "cox": Survival(outcomes["time"], outcomes["event"].to_numpy()),
    }[family]
    if adjusted:
        target = replace(target, covariates=outcomes[["dose"]].to_numpy(), terms=(Term("dose"),))
    expected = pd.read_csv(GLMNET / "likelihoods.csv")
    expected = expected.query("family == @family and alpha == @alpha and adjusted == @adjusted")
    expected = expected.pivot(index="lambda", columns="term", values="coefficient")[::-1]
    unit = target.values.std() if family == "gaussian" else 1
    (path,) = solve(in_memory(betas), target, np.ones((1, 40), bool), expected.index / unit, alpha)
    assert_path_is(path, expected, betas.columns, outcomes["dose"].mean())


@pytest.mark.parametrize("kind", ["number", "classes"])
@pytest.mark.parametrize("seed", range(3))
def test_every_solution_of_every_fold_is_optimal_over_all_cpgs(seed, kind):
    betas, samples = simulated(50, 300, seed, missing=0.1 * seed)
    ages = samples["age"].to_numpy()
    target = Number(ages) if kind == "number" else Classes(ages > np.median(ages))
    sets, penalties = np.random.default_rng(seed).random((3, 50)) < 0.8, np.geomspace(2, 0.01, 12)
    for train, path in zip(sets, solve(in_memory(betas.T), target, sets, penalties, 0.5), strict=True):
        x, y = betas.T[train].astype(float), target.values[train]
        x, unit = x.fillna(x.mean()).to_numpy(), y.std() if kind == "number" else 1
        for penalty, (cpgs, predictor, _, scores) in zip(penalties, path, strict=True):
            np.testing.assert_allclose(predictor.score(x[:, cpgs]), scores[train], atol=1e-3)
            residuals = y - (scores[train] if kind == "number" else expit(scores[train]))
            pull = ((x - x.mean(axis=0)) / x.std(axis=0)).T @ residuals / len(y) / unit / (penalty / 2)
            standardised = predictor.coefficients * x.std(axis=0)[cpgs] / unit
            np.testing.assert_allclose(pull[cpgs], np.sign(standardised) + standardised, atol=0.003)
            assert np.abs(np.delete(pull, cpgs)).max() < 1.003


@settings(max_examples=8)
@given(cpgs_per_block=st.integers(7, 120), reserves=st.integers(3, 150), seed=st.integers(0, 99))
def test_paths_do_not_depend_on_the_blocks_or_the_working_sets(cpgs_per_block, reserves, seed):
    random = np.random.default_rng(seed)
    betas = pd.DataFrame(random.random((40, 120))).mask(random.random((40, 120)) < 0.05).add_prefix("cg")
    target = Survival(random.exponential(size=40).round(1), (random.random(40) < 0.7) * 1.0)
    problem = in_memory(betas), target, random.random((2, 40)) < 0.8, np.geomspace(1, 0.1, 6), 0.5
    whole = solve(*problem, cpgs_per_block=120, reserves=120)
    for path, expected in zip(solve(*problem, cpgs_per_block, reserves), whole, strict=True):
        np.testing.assert_allclose([step.scores for step in path], [step.scores for step in expected], atol=0.01)


def test_the_chosen_penalty_ignores_how_far_other_folds_took_the_path():
    errors = np.array([5] * 30 + [4, 3] + list(np.linspace(3.1, 4, PATIENCE)) + [0])
    assert settled_penalty(errors[:, None], Number(np.zeros(1))) == (31, 0)
    assert settled_penalty(errors[:35, None], Number(np.zeros(1))) == (31, PATIENCE - 2)


@given(seed=st.integers(0, 10_000), steps=st.integers(1, 16), roughness=st.sampled_from([0, 1e-4, 1e-3, 0.1]))
def test_sketched_pulls_are_within_their_slack_even_for_the_worst_cpg(seed, steps, roughness):
    random, samples = np.random.default_rng(seed), 200
    residuals = np.linspace(0.01, 0.02, steps)[:, None] * random.standard_normal(samples)
    residuals += roughness * random.standard_normal((steps, samples)).cumsum(axis=0)
    found = sketch([residuals.astype(np.float32)], np.array([samples]))
    remainders = residuals - found.mixing @ found.directions
    # The standardised CpG that a remainder misjudges most is the remainder itself, stretched to length sqrt(samples).
    worst = np.sqrt(samples) * np.linalg.norm(remainders, axis=1).max()
    assert worst == pytest.approx(found.slack[0], abs=1e-4)
    assert found.slack[0] <= 0.25
    assert roughness or len(found.directions) == 1
