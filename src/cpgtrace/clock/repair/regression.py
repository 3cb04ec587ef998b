"""Bayesian linear regression of many samples on one design, each sample with its own weights and gaps."""

from typing import NamedTuple

import numpy as np


class Posterior(NamedTuple):
    """The sample x term posterior means, and each sample's posterior variance of term 0."""

    coefficients: np.ndarray
    first_variance: np.ndarray


class Design:
    """A CpG x term `matrix` whose coefficients have independent standard normal priors."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self._rows, self._columns = np.triu_indices(matrix.shape[1])
        self._products = matrix[:, self._rows] * matrix[:, self._columns]

    def precisions(self, weights: np.ndarray) -> np.ndarray:
        """sample x term x term posterior precisions, I + X' W X, from sample x CpG inverse variances (0 at gaps).

        One matrix product serves all the samples, and only one triangle is computed. Samples that all have the same
        weights, as complete ones do, get one precision, which is broadcast.
        """
        terms = self.matrix.shape[1]
        if len(weights) > 1 and (weights == weights[0]).all():
            return np.broadcast_to(self.precisions(weights[:1]), (len(weights), terms, terms))
        triangles = weights @ self._products
        precisions = np.empty((len(weights), terms, terms))
        precisions[:, self._rows, self._columns] = triangles
        precisions[:, self._columns, self._rows] = triangles
        return precisions + np.eye(terms)

    def posterior(self, precisions: np.ndarray, weighted_values: np.ndarray) -> Posterior:
        """From the `precisions` of some weights, and sample x CpG values times those weights.

        Given only a leading block of the precisions, it fits only those leading terms.
        """
        terms = precisions.shape[1]
        is_broadcast = len(precisions) > 1 and precisions.strides[0] == 0
        if is_broadcast:
            covariance = np.linalg.inv(precisions[0])
            coefficients = weighted_values @ self.matrix[:, :terms] @ covariance
            return Posterior(coefficients, np.full(len(precisions), covariance[0, 0]))
        right_sides = np.zeros((len(precisions), terms, 2))
        right_sides[:, :, 0] = weighted_values @ self.matrix[:, :terms]
        right_sides[:, 0, 1] = 1
        solved = np.linalg.solve(precisions, right_sides)
        return Posterior(solved[:, :, 0], solved[:, 0, 1])

    def fitted(self, coefficients: np.ndarray) -> np.ndarray:
        """sample x CpG values of sample x term `coefficients`, which may be those of the leading terms alone."""
        return coefficients @ self.matrix[:, : coefficients.shape[1]].T
