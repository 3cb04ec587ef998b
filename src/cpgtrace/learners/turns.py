"""XGBoost on a few columns at a time.

XGBoost's own column sampling still sums every column for every tree. So each group of columns has a booster of its
own, and these take turns at what the others leave unexplained. Together they are one ordinary model.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from cpgtrace.clock.trees import XGBoostTrees

# Takes the trees' scores so far, and the library's data, to the loss's first and second derivatives by sample.
Objective = Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]

# In sums of the trees' learning rates. Early turns are single trees, or the first groups would take all the credit.
_EARLY_PHASE, _LATER_TURN = 3.0, 0.2


def _turns(trees: int, groups: int, rate: float) -> list[range]:
    """The trees of each turn. Changing turns costs about as much as a small tree."""
    early = min(max(round(_EARLY_PHASE / rate), groups), trees)
    starts = [*range(early), *range(early, trees, max(round(_LATER_TURN / rate), 1))]
    return [range(start, stop) for start, stop in pairwise([*starts, trees])]


def _on_top_of(others: np.ndarray, loss: Objective, own: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
    return loss(others + own, data)


def boost_in_turns(
    betas: np.ndarray,
    response: np.ndarray,
    groups: list[np.ndarray],
    params: dict[str, Any],
    trees: int,
    loss: Objective | None = None,
) -> list[Any]:
    """A booster for each of the `groups` of columns, with `trees` in all. The first has the `base_score` of `params`.

    They minimise `loss`, or else the objective in `params`, which must depend on the residuals alone.
    """
    import xgboost

    matrices = [xgboost.DMatrix(betas.take(columns, axis=1), nthread=1) for columns in groups]
    starts = [params["base_score"], *[0.0] * (len(groups) - 1)]
    boosters = [
        xgboost.Booster(params | {"base_score": start, "seed": params["seed"] + group}, [matrix])
        for group, (matrix, start) in enumerate(zip(matrices, starts, strict=True))
    ]
    fits = np.repeat(np.array(starts, np.float32)[:, None], len(response), axis=1)
    for group, turn in zip(cycle(range(len(groups))), _turns(trees, len(groups), params["eta"])):
        booster, matrix, others = boosters[group], matrices[group], fits.sum(axis=0) - fits[group]
        matrix.set_label(response - others)
        for tree in turn:
            booster.update(matrix, tree, fobj=partial(_on_top_of, others, loss) if loss else None)
        fits[group] = booster.predict(matrix, output_margin=True, validate_features=False)
    return boosters


def as_one_model(boosters: list[Any], groups: list[np.ndarray]) -> XGBoostTrees:
    """The boosters of `boost_in_turns` as one that takes all columns. See XGBoost's doc/model.schema."""
    saved = [from_json(booster.save_raw("json")) for booster in boosters]
    column_count, trees = str(sum(map(len, groups))), list[dict[str, Any]]()
    for of_group, columns in zip(saved, map(np.ndarray.tolist, groups), strict=True):
        for tree in of_group["learner"]["gradient_booster"]["model"]["trees"]:
            tree["id"], tree["tree_param"]["num_feature"] = len(trees), column_count
            tree["split_indices"] = [columns[place] for place in tree["split_indices"]]
            trees.append(tree)
    learner = saved[0]["learner"]
    learner["learner_model_param"]["num_feature"] = column_count
    model = learner["gradient_booster"]["model"]
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    model.update(trees=trees, tree_info=[0] * len(trees), iteration_indptr=list(range(len(trees) + 1)))
    return XGBoostTrees(to_json(saved[0]).decode())
