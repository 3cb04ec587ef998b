"""Reading the libraries' saved boosters as arrays of nodes, and scoring them with NumPy."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

# With these objectives a prediction is the plain sum of the leaves. LightGBM names none for a loss that is not its own.
_PLAIN_XGBOOST = ("reg:squarederror", "reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror")
_PLAIN_LIGHTGBM = ("regression", "regression_l1", "huber", "fair", "quantile", "")
# LightGBM's splits on a number that treat zero like any other value.
_PLAIN_DECISIONS = (0, 2, 8, 10)
_NODES_PER_BATCH = 2**14


class Nodes(NamedTuple):
    """Each field has an entry per node. A sample goes to `left` if its `feature` is at most `threshold`, and else to
    `right`. A leaf leads to itself both ways, and has a `value`. `cover` weighs the training samples that came by."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    cover: np.ndarray


@dataclass(frozen=True)
class Forest:
    """The `nodes` of all trees, which start at `roots` and are at most `depth` deep. Leaves add to `base_score`."""

    nodes: Nodes
    roots: np.ndarray
    depth: int
    feature_count: int
    base_score: float

    def score(self, betas: np.ndarray) -> np.ndarray:
        """A score for each sample of sample x feature betas, with none missing."""
        betas = np.ascontiguousarray(betas, np.float32)  # As the libraries are given them.
        children = np.column_stack([self.nodes.left, self.nodes.right]).ravel()
        scores = np.empty(len(betas))
        size = max(_NODES_PER_BATCH // len(self.roots), 1)
        for start in range(0, len(betas), size):
            batch = betas[start : start + size]
            row_starts = np.arange(len(batch))[:, None] * betas.shape[1]
            reached = self.roots[None]
            for _ in range(self.depth):
                values = batch.take(row_starts + self.nodes.feature.take(reached))
                reached = children.take(2 * reached + (values > self.nodes.threshold.take(reached)))
            scores[start : start + size] = self.nodes.value.take(reached).sum(axis=1)
        return scores + self.base_score


def _depth(nodes: Nodes, roots: np.ndarray) -> int:
    if len({len(field) for field in nodes}) > 1:
        raise ValueError("a tree is incomplete")
    level = roots
    for depth in range(len(nodes.left)):
        splits = level[nodes.left[level] != level]
        if not len(splits):
            return depth
        level = np.union1d(nodes.left[splits], nodes.right[splits])
    raise ValueError("a tree leads in a circle")


def xgboost_forest(text: str) -> Forest | None:
    """From XGBoost's JSON. None for a model that is more than a sum of trees."""
    learner = from_json(text)["learner"]
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] != "gbtree" or learner["objective"]["name"] not in _PLAIN_XGBOOST:
        return None
    if "weight_drop" in booster or "weight_drop" in booster["model"] or not (trees := booster["model"]["trees"]):
        return None

    def joined(field: str, dtype: type) -> np.ndarray:
        return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype)

    sizes = [len(tree["left_children"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, offsets = joined("left_children", int), joined("right_children", int), roots.repeat(sizes)
    is_leaf, itself = left < 0, np.arange(len(left))
    # A leaf keeps its value where a split keeps its condition, which sends the values strictly below it to the left.
    conditions = joined("split_conditions", np.float32)
    nodes = Nodes(
        feature=np.where(is_leaf, 0, joined("split_indices", int)),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),
        left=np.where(is_leaf, itself, left + offsets),
        right=np.where(is_leaf, itself, right + offsets),
        value=conditions.astype(float),
        cover=joined("sum_hessian", float),
    )
    base_score = float(settings["base_score"].strip("[]"))
    return Forest(nodes, roots, _depth(nodes, roots), int(settings["num_feature"]), base_score)


def lightgbm_forest(text: str) -> Forest | None:
    """From LightGBM's text. None for a model that is more than a sum of trees.

    The splits of all trees come first, and then all leaves. LightGBM calls a tree's leaves -1, -2 and so on.
    """
    model, _, ending = text.partition("end of trees")
    # LightGBM can crash the process on a model that is cut short.
    if "end of parameters" not in ending:
        raise ValueError("LightGBM's model is cut short")

    def stated(field: str) -> str:
        return " ".join(re.findall(f"\n{field}=(.*)", model))

    def joined(field: str, dtype: type = int) -> np.ndarray:
        return np.array(stated(field).split(), dtype)

    leaf_counts = joined("num_leaves")
    if stated("tree_sizes") and len(joined("tree_sizes")) != len(leaf_counts):
        raise ValueError("some of LightGBM's trees are missing")
    if stated("objective") not in _PLAIN_LIGHTGBM or "\naverage_output" in model or not len(leaf_counts):
        return None
    if joined("is_linear").any() or not np.isin(joined("decision_type"), _PLAIN_DECISIONS).all():
        return None

    split_counts = leaf_counts - 1
    leaves, blanks = split_counts.sum() + np.arange(leaf_counts.sum()), np.zeros(leaf_counts.sum(), int)
    first_splits, first_leaves = split_counts.cumsum() - split_counts, leaves[leaf_counts.cumsum() - leaf_counts]

    def children(side: str) -> np.ndarray:
        own = joined(side)
        as_leaf, as_split = first_leaves.repeat(split_counts) - 1 - own, first_splits.repeat(split_counts) + own
        return np.append(np.where(own < 0, as_leaf, as_split), leaves)

    # A tree that is one leaf may state no count.
    leaf_covers = " ".join(counts or "1" for counts in re.findall("\nleaf_count=(.*)", model))
    nodes = Nodes(
        feature=np.append(joined("split_feature"), blanks),
        threshold=np.append(joined("threshold", float), blanks),
        left=children("left_child"),
        right=children("right_child"),
        value=np.append(np.zeros(split_counts.sum()), joined("leaf_value", float)),
        cover=np.append(joined("internal_count", float), np.array(leaf_covers.split(), float)),
    )
    roots = np.where(split_counts > 0, first_splits, first_leaves)
    return Forest(nodes, roots, _depth(nodes, roots), int(stated("max_feature_idx")) + 1, base_score=0.0)
