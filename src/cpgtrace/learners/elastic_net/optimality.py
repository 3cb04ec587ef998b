"""Checking many solutions of the elastic net against all CpGs, with one matrix product for each block.

A CpG's *pull* on a solution is the size of its product with the residuals, scaled so that it belongs in the solution
if that exceeds 1. The residuals of neighbouring penalties are nearly mixtures of a few directions, so products with
those give every pull to within a known slack. Only the few CpGs that this leaves in doubt need the full products.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from cpgtrace.learners.elastic_net.descent import TOLERANCE
from cpgtrace.learners.ranking import strongest
from cpgtrace.runtime.jit import kernel

_CELLS_IN_CACHE = 2**18
_MOST_SLACK = 0.25


class Scaling(NamedTuple):
    """How each training set standardises some CpGs. `means` and `inverse_spreads` are set x CpG.

    A CpG that a set may not use has an inverse spread of 0. `gappy` marks the CpGs that may lack a value.
    """

    means: np.ndarray
    inverse_spreads: np.ndarray
    gappy: np.ndarray

    def of_cpgs(self, cpgs: slice | np.ndarray) -> "Scaling":
        """Only these."""
        return Scaling(self.means[:, cpgs], self.inverse_spreads[:, cpgs], self.gappy[cpgs])


class Sketch(NamedTuple):
    """Residuals are about solution x direction `mixing` times direction x sample `directions`. The pulls that these
    give are off by at most each set's `slack`."""

    mixing: np.ndarray
    directions: np.ndarray
    slack: np.ndarray


def _sketch_of_set(residuals: np.ndarray, samples: int) -> Sketch:
    """A standardised CpG is sqrt(samples) long, so a remainder e changes its pull by at most sqrt(samples) |e|."""
    exact = residuals.astype(float)
    axes = np.linalg.eigh(exact @ exact.T).eigenvectors[:, ::-1]
    directions = axes.T @ exact
    squared_parts = np.square(axes) * np.square(directions).sum(axis=1)
    slacks = [np.sqrt(samples * squared_parts[:, rank:].sum(axis=1).max()) for rank in range(len(axes) + 1)]
    rank = next(rank for rank in range(1, len(slacks)) if slacks[rank] <= _MOST_SLACK)
    return Sketch(axes[:, :rank], directions[:rank], np.array(slacks[rank]))


def sketch(residuals: list[np.ndarray], set_sizes: np.ndarray) -> Sketch:
    """From each set's solution x sample residuals, and its number of samples."""
    mixings, directions, slacks = zip(*map(_sketch_of_set, residuals, set_sizes), strict=True)
    return Sketch(block_diag(*mixings).astype(np.float32), np.vstack(directions, dtype=np.float32), np.array(slacks))


@dataclass(frozen=True)
class Check:
    """Solutions to check. Those of set `sets[i]` are rows `bounds[i]` to `bounds[i + 1]` of `residuals`.

    They are known to be optimal on the CpGs `working[i]`. Of the others, the `reserves` that pull hardest are wanted.
    """

    sets: np.ndarray
    bounds: np.ndarray
    residuals: np.ndarray
    sketch: Sketch
    working: list[np.ndarray]
    reserves: int


class Contenders(NamedTuple):
    """CpGs outside a working set, by their ascending numbers in the cohort, and the hardest pull of each."""

    cpgs: np.ndarray
    pulls: np.ndarray

    def hardest(self, count: int) -> "Contenders":
        places = np.sort(strongest(self.pulls, count))
        places = places[self.pulls[places] > 0]
        return Contenders(self.cpgs[places], self.pulls[places])


class BlockVerdict(NamedTuple):
    """Whether each solution fails on a block, and each set's contenders there."""

    failed: np.ndarray
    contenders: list[Contenders]


class Verdict(NamedTuple):
    """How many of a set's solutions, from the first, hold for all CpGs, and its contenders."""

    accepted: int
    contenders: Contenders


@kernel
def _reduce_to_pulls(
    products: np.ndarray, bounds: np.ndarray, inverse_spreads: np.ndarray, pulls: np.ndarray, failed: np.ndarray
) -> None:
    """From solution x CpG `products`, fill in the set x CpG hardest `pulls`, and mark the solutions that `failed`."""
    for i in range(len(bounds) - 1):
        inverse_spread, pull = inverse_spreads[i], pulls[i]
        for solution in range(bounds[i], bounds[i + 1]):
            row = products[solution]
            breaks = False
            for j in range(len(row)):
                size = abs(row[j]) * inverse_spread[j]
                pull[j] = size if size > pull[j] else pull[j]
                breaks |= size > np.float32(1 + 2 * TOLERANCE)
            failed[solution] |= breaks


def _pulls(values: np.ndarray, scaling: Scaling, check: Check, *, sketched: bool) -> tuple[np.ndarray, np.ndarray]:
    """The set x CpG hardest pulls of CpG x sample `values`, and whether each solution fails on them."""

    def products_with(rows: np.ndarray) -> np.ndarray:
        return check.sketch.mixing @ (check.sketch.directions @ rows.T) if sketched else check.residuals @ rows.T

    failed, pulls = np.zeros(len(check.residuals), bool), [np.empty((len(check.sets), 0), np.float32)]
    height = max(_CELLS_IN_CACHE // len(check.residuals), 256)
    for start in range(0, len(values), height):
        part = slice(start, start + height)
        x, (means, inverse_spreads, gappy) = values[part], scaling.of_cpgs(part)
        # Residuals sum to 0, so CpGs need no centring; a gap stands for the set's mean.
        if gappy.any():
            gaps = np.isnan(x)
            products = products_with(np.where(gaps, np.float32(0), x))
            products += means.repeat(np.diff(check.bounds), axis=0) * products_with(gaps.astype(np.float32))
        else:
            products = products_with(x)
        pulls.append(np.zeros((len(check.sets), len(x)), np.float32))
        _reduce_to_pulls(products, check.bounds, np.ascontiguousarray(inverse_spreads), pulls[-1], failed)
    return np.hstack(pulls), failed


def check_block(values: np.ndarray, block: slice, scaling: Scaling, check: Check) -> BlockVerdict:
    """Check the solutions on the CpG x sample `values` of one `block` of the cohort."""
    scaling = Scaling(scaling.means[check.sets], scaling.inverse_spreads[check.sets], scaling.gappy)
    for inverse_spread, working in zip(scaling.inverse_spreads, check.working, strict=True):
        inverse_spread[working[(working >= block.start) & (working < block.stop)] - block.start] = 0
    pulls, _ = _pulls(values, scaling, check, sketched=True)
    in_doubt = np.flatnonzero((pulls > 1 - check.sketch.slack[:, None]).any(axis=0))
    pulls[:, in_doubt], failed = _pulls(values[in_doubt], scaling.of_cpgs(in_doubt), check, sketched=False)
    cpgs = np.arange(block.start, block.stop)
    return BlockVerdict(failed, [Contenders(cpgs, row).hardest(check.reserves) for row in pulls])


def verdicts(by_block: list[BlockVerdict], check: Check) -> list[Verdict]:
    """One for each of `check.sets`."""
    failed_anywhere = np.any([block.failed for block in by_block], axis=0)
    found = []
    for place, failed in enumerate(np.split(failed_anywhere, check.bounds[1:-1])):
        parts = [block.contenders[place] for block in by_block]
        everywhere = Contenders(
            cpgs=np.concatenate([part.cpgs for part in parts]), pulls=np.concatenate([part.pulls for part in parts])
        )
        accepted = int(failed.argmax()) if failed.any() else len(failed)
        found.append(Verdict(accepted, everywhere.hardest(check.reserves)))
    return found
