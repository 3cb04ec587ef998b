"""The SHAP values of a forest, as path-dependent TreeSHAP defines them (Lundberg et al. 2020).

When a feature is unknown, a sample goes both ways at a split on it, in the shares that the training samples did. A leaf
then adds its value times one factor for each feature on its path: the share `z` if the feature is unknown, and if it is
known, `o` = 1 or 0, by whether the sample lies within the path's bounds. Shapley's value of a factor in such a product
is the integral over t from 0 to 1 of (o - z) times the other factors at z + t (o - z). That is a polynomial, which a
few Gauss-Legendre points integrate exactly, and for many samples side by side.
"""

from typing import NamedTuple

import numpy as np

from cpgtrace.clock.forest import Forest
from cpgtrace.runtime.jit import kernel

_SAMPLES_IN_CACHE = 256
_UNUSED = -1


class _Paths(NamedTuple):
    """node x slot: the distinct `features` on the way to a node, the bounds that lead there (above `lower`, at most
    `upper`), and the `shares` of the training samples that each feature's splits let pass."""

    features: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    shares: np.ndarray


def _paths_to_leaves(forest: Forest) -> tuple[_Paths, np.ndarray]:
    """With each leaf's value."""
    nodes, shape = forest.nodes, (len(forest.nodes.left), max(forest.depth, 1))
    paths = _Paths(np.full(shape, _UNUSED), np.full(shape, -np.inf), np.full(shape, np.inf), np.ones(shape))
    level, is_reached_leaf = forest.roots, np.zeros(len(nodes.left), bool)
    while len(level):
        is_reached_leaf[level] = nodes.left[level] == level
        splits = level[~is_reached_leaf[level]]
        left, right, feature = nodes.left[splits], nodes.right[splits], nodes.feature[splits]
        slot = ((paths.features[splits] == feature[:, None]) | (paths.features[splits] == _UNUSED)).argmax(axis=1)
        for children in (left, right):
            for table in paths:
                table[children] = table[splits]
            paths.features[children, slot] = feature
            paths.shares[children, slot] *= nodes.cover[children] / nodes.cover[splits]
        paths.upper[left, slot] = np.minimum(paths.upper[left, slot], nodes.threshold[splits])
        paths.lower[right, slot] = np.maximum(paths.lower[right, slot], nodes.threshold[splits])
        level = np.concatenate([left, right])
    return _Paths._make(table[is_reached_leaf] for table in paths), nodes.value[is_reached_leaf]


def _quadrature(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Row k has the k points in (0, 1), and their weights, that are exact for a path of up to 2k features."""
    most = (depth + 1) // 2
    points, weights = np.zeros((2, most + 1, most))
    for count in range(1, most + 1):
        centred_points, centred_weights = np.polynomial.legendre.leggauss(count)
        points[count, :count], weights[count, :count] = (centred_points + 1) / 2, centred_weights / 2
    return points, weights


@kernel
def _add_leaves(
    betas: np.ndarray,
    paths: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    leaf_values: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    shap_values: np.ndarray,
) -> None:
    """`betas` and `shap_values` are feature x sample."""
    features, lower, upper, shares = paths
    samples = betas.shape[1]
    inside, product = np.empty((features.shape[1], samples)), np.empty(samples)
    for leaf in range(len(leaf_values)):
        length = 0
        while length < features.shape[1] and features[leaf, length] != _UNUSED:
            feature, low, high = features[leaf, length], lower[leaf, length], upper[leaf, length]
            for i in range(samples):
                inside[length, i] = (betas[feature, i] > low) & (betas[feature, i] <= high)
            length += 1
        count = (length + 1) // 2
        for point in range(count):
            t, start = points[count, point], leaf_values[leaf] * weights[count, point]
            for i in range(samples):
                product[i] = start
            for slot in range(length):
                unknown_part = shares[leaf, slot] * (1 - t)
                for i in range(samples):
                    product[i] *= unknown_part + t * inside[slot, i]
            for slot in range(length):
                # (o - z) over the feature's own factor, for o = 0 and for o = 1.
                feature, z = features[leaf, slot], shares[leaf, slot]
                if_outside, if_inside = -1 / (1 - t), (1 - z) / (z + t * (1 - z))
                for i in range(samples):
                    shap_values[feature, i] += product[i] * (if_outside + inside[slot, i] * (if_inside - if_outside))


class TreeShap:
    """Explains one forest. `baseline` is its expected score, to which a sample's values add to give its own."""

    def __init__(self, forest: Forest) -> None:
        self._paths, self._leaf_values = _paths_to_leaves(forest)
        self._points, self._weights = _quadrature(forest.depth)
        self.baseline = forest.base_score + float(self._leaf_values @ self._paths.shares.prod(axis=1))

    def values(self, betas: np.ndarray) -> np.ndarray:
        """sample x feature SHAP values of sample x feature betas, with none missing."""
        values = np.empty(betas.shape)
        for start in range(0, len(betas), _SAMPLES_IN_CACHE):
            rows = slice(start, start + _SAMPLES_IN_CACHE)
            batch = np.ascontiguousarray(betas[rows].T, np.float32)
            of_batch = np.zeros(batch.shape)
            _add_leaves(batch, tuple(self._paths), self._leaf_values, self._points, self._weights, of_batch)
            values[rows] = of_batch.T
        return values
