"""A linear model for every CpG at once, by least squares or with errors that are correlated between relatives.

The errors have the covariance sigma^2 (I + g S), where S = U L U' is the relatedness, so h = g / (1 + g) is the share
of the variance that follows it. The inverse is W = I - U D U' with D = g L / (1 + g L): one product with U serves
every g. Each CpG gets the g of its highest restricted likelihood (REML). Without relatedness, U has no columns.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from cpgtrace.association import reml
from cpgtrace.association.stacks import by_gap_count, inverses, solve_lower, times

_FILLING_ROUNDS = 2
# A CpG gets its g from the exact likelihood if its gaps are more than this share of the degrees beyond the fewest.
_MOST_FILLED, _FEWEST_DEGREES_TO_FILL = 0.1, 60
# Beyond this many separate families, a sparse product with U beats a dense one.
_MOST_DENSE_FAMILIES = 100


class Moments(NamedTuple):
    """Of the model's orthonormal basis Q and some CpGs' values y, over the measured samples.

    `gram` is Q'WQ, one for all CpGs or one for each. `cross` is Q'Wy, `total` is y'Wy, and `log_det` is log |W^-1|.
    """

    gram: np.ndarray
    cross: np.ndarray
    total: np.ndarray
    log_det: np.ndarray


class _Rotated(NamedTuple):
    """CpG x sample `values` y with their `gaps`, their `coordinates` U'y, and their sums of squares."""

    values: np.ndarray
    gaps: np.ndarray | None
    coordinates: np.ndarray
    total: np.ndarray

    def of(self, cpgs: np.ndarray) -> "_Rotated":
        gaps = None if self.gaps is None else self.gaps[cpgs]
        return _Rotated(self.values[cpgs], gaps, self.coordinates[cpgs], self.total[cpgs])


def _is_families(factor: np.ndarray) -> bool:
    """Whether each sample is in one group, and the groups are unrelated."""
    return bool((np.count_nonzero(factor, axis=1) == 1).all())


def _eigenvectors(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """U and L of S = factor factor', scaled to a mean diagonal of 1, without the directions that have no variance."""
    if _is_families(factor):
        sizes, rotated = np.square(factor).sum(axis=0), factor
    else:
        sizes, axes = np.linalg.eigh(factor.T @ factor)
        rotated = factor @ axes
    kept = sizes > 1e-9 * sizes.max(initial=0)
    return rotated[:, kept] / np.sqrt(sizes[kept]), sizes[kept] * len(factor) / (sizes.sum() or 1)


class Regression:
    """`basis` is sample x column and orthonormal. `factor` is sample x any, with S = factor factor'.

    `heritability` fixes h. Otherwise g is one of `ratios`, which have the `grams` Q'WQ. `vectors` and `sizes` are U
    and L. Values are CpG x sample in float32.
    """

    def __init__(self, basis: np.ndarray, factor: np.ndarray | None = None, heritability: float | None = None) -> None:
        self.basis, self._basis32 = basis, basis.astype(np.float32)
        self.is_families = factor is not None and _is_families(factor)
        vectors, self.sizes = _eigenvectors(np.empty((len(basis), 0)) if factor is None else factor)
        self.vectors = np.ascontiguousarray(vectors, np.float32)
        self._sparse_vectors = None
        if self.is_families and len(self.sizes) > _MOST_DENSE_FAMILIES:
            from scipy import sparse

            self._sparse_vectors = sparse.csr_array(self.vectors.T)

        fixed = heritability if len(self.sizes) else 0
        self.estimates_ratio = fixed is None
        self.ratios = reml.RATIOS if fixed is None else np.array([fixed / (1 - fixed)])
        related_variances = self.ratios[:, None] * self.sizes
        shrinkage = related_variances / (1 + related_variances)
        self._rotated_basis = vectors.T @ basis
        self._rotated_basis32, self._shrinkage = self._rotated_basis.astype(np.float32), shrinkage.astype(np.float32)
        self.grams = np.eye(basis.shape[1]) - np.array(
            [self._rotated_basis.T * row @ self._rotated_basis for row in shrinkage]
        )
        self._log_dets = np.log1p(related_variances).sum(axis=1)

        if self.estimates_ratio:
            # The squares of its products with U'y add up to what the columns explain, for each coarse ratio.
            roots = np.linalg.cholesky(np.linalg.inv(self.grams[reml.COARSE]))
            explaining = shrinkage[reml.COARSE, :, None] * self._rotated_basis @ roots
            self._explaining = np.ascontiguousarray(explaining.transpose(2, 0, 1), np.float32).reshape(
                -1, len(self.sizes)
            )
            self._penalties = (self._log_dets + np.linalg.slogdet(self.grams)[1])[reml.COARSE]
            # ratio x sample: the diagonal of W. Leaving a sample out adds its logarithm to the deviance.
            self._precisions = (1 - shrinkage @ np.square(vectors).T).astype(np.float32)
            explained = np.square(
                (basis - vectors @ (shrinkage[reml.COARSE, :, None] * self._rotated_basis)) @ roots
            ).sum(axis=2)
            self._log_precisions = np.log((self._precisions[reml.COARSE] - explained).clip(1e-9)).astype(np.float32)

    @property
    def degrees(self) -> int:
        """Of the residuals, if no value is missing."""
        return self.basis.shape[0] - self.basis.shape[1]

    def uncertainty_of_variances(self, axes: np.ndarray) -> np.ndarray:
        """ratio x column: what estimating g adds to 1 / degrees of freedom, for the columns `axes` in the basis."""
        if not self.estimates_ratio:
            return np.zeros((1, axes.shape[1]))
        return reml.uncertainty_of_variances(self._rotated_basis, self.sizes, self.grams, axes, degrees=self.degrees)

    def remove_fit(self, values: np.ndarray) -> np.ndarray:
        """Take the least-squares fit off `values`, in place, and return its CpG x column coefficients.

        Sums of squares of what remains do not cancel in float32.
        """
        coefficients = values @ self._basis32
        values -= coefficients @ self._basis32.T
        return coefficients

    def plain_grams(self, gaps: np.ndarray) -> np.ndarray:
        """Q'Q over each CpG's measured samples."""
        width = self.basis.shape[1]
        grams = np.tile(np.eye(width), (len(gaps), 1, 1))
        for cpgs, missing in by_gap_count(gaps, width):
            rows = self.basis[missing]
            grams[cpgs] -= rows.mT @ rows
        return grams

    def moments(self, values: np.ndarray, gaps: np.ndarray | None) -> tuple[Moments, np.ndarray]:
        """The moments of values after `remove_fit`, and the place of each CpG's g in `ratios`.

        What the values hold at their `gaps` changes nothing.
        """
        chosen = np.zeros(len(values), int)
        if gaps is not None and not len(self.sizes):
            measured = np.where(gaps, np.float32(0), values)
            cross, total = (measured @ self._basis32).astype(float), np.vecdot(measured, measured).astype(float)
            return Moments(self.plain_grams(gaps), cross, total, log_det=np.zeros(len(values))), chosen

        rotated = self._rotate(values, gaps)
        if self.estimates_ratio and gaps is None:
            chosen = reml.best_ratios(self._coarse_deviance(rotated))
        elif self.estimates_ratio:
            chosen = self._best_ratios_with_gaps(rotated)
        return self._moments_at(chosen, rotated), chosen

    def _rotate(self, values: np.ndarray, gaps: np.ndarray | None) -> _Rotated:
        coordinates = values @ self.vectors if self._sparse_vectors is None else (self._sparse_vectors @ values.T).T
        return _Rotated(values, gaps, coordinates, total=np.vecdot(values, values).astype(float))

    def _filled_by_relatives(self, rotated: _Rotated, gaps: np.ndarray, chosen: np.ndarray) -> _Rotated:
        """With what the other samples predict in each gap. Only the gaps' rows of U are needed to rotate the change."""
        values, coordinates = rotated.values.copy(), rotated.coordinates.copy()
        shrunk = self._shrinkage[chosen] * coordinates
        for cpgs, missing in by_gap_count(gaps, len(self.sizes)):
            vectors, cells = self.vectors[missing], (cpgs[:, None], missing)
            predicted = (vectors @ shrunk[cpgs, :, None])[..., 0]
            changes = (predicted - values[cells]) / self._precisions[chosen[cpgs, None], missing]
            values[cells] += changes
            coordinates[cpgs] += (changes[:, None] @ vectors)[:, 0]
        coordinates -= self.remove_fit(values) @ self._rotated_basis32.T
        return _Rotated(values, gaps, coordinates, total=np.vecdot(values, values).astype(float))

    def _best_ratios_with_gaps(self, rotated: _Rotated) -> np.ndarray:
        """Each CpG's place in `ratios`.

        Values that are filled with what the relatives predict have nearly the deviance of the measured ones, as in the
        EM algorithm. That settles g where gaps are few, at a fraction of the cost of leaving them out.
        """
        gaps = rotated.gaps
        assert gaps is not None
        counts = np.count_nonzero(gaps, axis=1)
        lost_log_det = self._log_precisions @ gaps.T.astype(np.float32)
        deviance = self._coarse_deviance(rotated, missing=counts) + lost_log_det
        for _ in range(_FILLING_ROUNDS):
            rotated = self._filled_by_relatives(rotated, gaps, reml.best_ratios(deviance))
            deviance = self._coarse_deviance(rotated, missing=counts) + lost_log_det

        chosen = reml.best_ratios(deviance)
        sparsely_measured = np.flatnonzero(counts > _MOST_FILLED * (self.degrees - _FEWEST_DEGREES_TO_FILL))
        exactly = partial(self._deviance, rotated.of(sparsely_measured))
        chosen[sparsely_measured] = reml.best_ratios_downhill(deviance[:, sparsely_measured], exactly)
        return chosen

    def _coarse_deviance(self, rotated: _Rotated, *, missing: np.ndarray | int = 0) -> np.ndarray:
        """ratio x CpG: -2 log restricted likelihood, but for a constant, of values of which so many were `missing`."""
        coordinates = rotated.coordinates.T
        explained = np.square(self._explaining @ coordinates).reshape(-1, len(reml.COARSE), len(rotated.total))
        rss = rotated.total - self._shrinkage[reml.COARSE] @ np.square(coordinates) - explained.sum(axis=0)
        return self._penalties[:, None] + (self.degrees - missing) * np.log(rss.clip(1e-30))

    def _deviance(self, rotated: _Rotated, places: np.ndarray, cpgs: np.ndarray) -> np.ndarray:
        """The exact deviance over the measured samples, for each of `cpgs` at its place in `ratios`."""
        some = rotated.of(cpgs)
        moments = self._moments_at(places, some)
        rss = moments.total - np.vecdot(moments.cross, times(inverses(moments.gram), moments.cross))
        degrees = self.degrees - np.count_nonzero(np.asarray(some.gaps), axis=1)
        return moments.log_det + np.linalg.slogdet(moments.gram)[1] + degrees * np.log(rss.clip(1e-30))

    def _moments_at(self, chosen: np.ndarray, rotated: _Rotated) -> Moments:
        shrunk = self._shrinkage[chosen] * rotated.coordinates
        moments = Moments(
            gram=self.grams if rotated.gaps is None else self.grams[chosen],
            cross=-(shrunk @ self._rotated_basis32).astype(float),
            total=rotated.total - np.vecdot(shrunk, rotated.coordinates),
            log_det=self._log_dets[chosen],
        )
        if rotated.gaps is None:
            return moments

        # Leaving samples out is the same as giving each a coefficient of its own, and eliminating those.
        for cpgs, missing in by_gap_count(rotated.gaps, len(self.sizes)):
            vectors = self.vectors[missing]
            weighted = vectors * self._shrinkage[chosen[cpgs], None]
            root = np.linalg.cholesky(np.eye(missing.shape[1]) - weighted @ vectors.mT)
            weighted_basis = self.basis[missing] - weighted @ self._rotated_basis32
            weighted_values = rotated.values[cpgs[:, None], missing, None] - vectors @ shrunk[cpgs, :, None]
            eliminated = solve_lower(root, np.concatenate([weighted_basis, weighted_values], axis=2))
            lost = eliminated.mT @ eliminated
            moments.gram[cpgs] -= lost[:, :-1, :-1]
            moments.cross[cpgs] -= lost[:, :-1, -1]
            moments.total[cpgs] -= lost[:, -1, -1]
            moments.log_det[cpgs] += 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return moments
