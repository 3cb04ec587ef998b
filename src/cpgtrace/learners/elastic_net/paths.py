"""Exact elastic-net paths over all CpGs, for many training sets at once, out of core.

Each round solves the next few penalties of every set on a small working set of CpGs. One pass over the cohort then
checks all those solutions on all other CpGs. Solutions are accepted up to the first that fails, and the CpGs that
came closest to entering join the working set.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cpgtrace.clock.predictors import Linear
from cpgtrace.cohort.blocks import Blocks, Gathered, assemble
from cpgtrace.learners.elastic_net.optimality import Check, Scaling, Verdict, check_block, sketch, verdicts
from cpgtrace.learners.elastic_net.stretch import Stretch, solve_stretch
from cpgtrace.learners.moments import Moments
from cpgtrace.learners.ranking import strongest
from cpgtrace.runtime.checkpoints import Keep
from cpgtrace.runtime.progress import step
from cpgtrace.runtime.tasks import Task, shared
from cpgtrace.targets.base import Target

# A round reaches from its first penalty down to this share of it, in at most `_MOST_STEPS` steps.
_REACH = 0.45
_MOST_STEPS = 16
# How many CpGs a working set holds beside those that are in use.
RESERVES = 2_000


class Solution(NamedTuple):
    """The model at one penalty. `predictor` takes the `cpgs`, which are numbers in the cohort.

    `scores` are those of all samples, and include the covariates, less their training means, times the
    `covariate_effects`.
    """

    cpgs: np.ndarray
    predictor: Linear
    covariate_effects: np.ndarray
    scores: np.ndarray


Path = list[Solution]


def _reserves(stretch: Stretch) -> int:
    return RESERVES + len(stretch.predictors[-1].coefficients) // 2


def _solve(
    pieces: Sequence[Gathered],
    cpgs: np.ndarray,
    target: Target,
    train: np.ndarray,
    penalties: np.ndarray,
    l1_ratio: float,
    start: np.ndarray,
) -> Stretch:
    return solve_stretch(assemble(pieces, cpgs), target, train, penalties, l1_ratio, start)


def _listed(stretches: list[Stretch]) -> list[Stretch]:
    return stretches


class _Walk:
    """One training set's way down its `penalties`: the `path` so far, and the `working` CpGs with their `start`."""

    def __init__(self, penalties: np.ndarray, first_pulls: np.ndarray, l1_ratio: float) -> None:
        self.path: Path = []
        self.working = np.sort(strongest(first_pulls, min(RESERVES, int((first_pulls >= 0).sum()))))
        self.start = np.zeros(len(self.working))
        self._penalties = penalties
        self._first_entry = first_pulls.max() / l1_ratio

    def next_penalties(self, length: int) -> np.ndarray:
        """Those to try in one round, on the way to a path of `length` steps."""
        remaining = self._penalties[len(self.path) : length]
        # Penalties above the first entry leave the model empty and cost nothing.
        free = np.count_nonzero(remaining > self._first_entry)
        lowest = _REACH * min(remaining[0], self._first_entry)
        within_reach = np.count_nonzero(remaining[free:][:_MOST_STEPS] >= lowest)
        return remaining[: max(free + within_reach, 1)]

    def advance(self, stretch: Stretch, verdict: Verdict) -> None:
        """Take the accepted solutions, and choose the next working set."""
        for place in range(verdict.accepted):
            solution = Solution(
                cpgs=self.working[stretch.standardised[place] != 0],
                predictor=stretch.predictors[place],
                covariate_effects=stretch.covariate_effects[place],
                scores=stretch.scores[place],
            )
            self.path.append(solution)
        # The working set shrinks only after progress, so it never cycles.
        stays = stretch.standardised.any(axis=0) if verdict.accepted else np.ones(len(self.working), bool)
        contenders = np.append(self.working[~stays], verdict.contenders.cpgs)
        pulls = np.append(stretch.pulls[~stays], verdict.contenders.pulls)
        working = np.union1d(self.working[stays], contenders[strongest(pulls, _reserves(stretch))])
        nearest = stretch.standardised[min(verdict.accepted, len(stretch.scores) - 1)]
        self.start = np.zeros(len(working))
        self.start[working.searchsorted(self.working[stays])] = nearest[stays]
        self.working = working


def _scalings(blocks: Blocks, sets: np.ndarray, moments: Moments, eligible: np.ndarray) -> list[Task[Scaling]]:
    missing, variance = moments.missing, moments.variance
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse_spreads = np.where(eligible, (variance * (1 - missing)) ** -0.5, 0).astype(np.float32)
    # The moments say nothing of the gaps of a sample that is in no set.
    gappy = (missing.max(axis=0) > 0) | (not sets.any(axis=0).all())
    scaling = Scaling(np.nan_to_num(moments.mean), inverse_spreads, gappy)
    return [shared(scaling.of_cpgs(block)) for block in blocks.slices]


def _first_pulls(target: Target, correlations: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Each CpG's product with the residuals of the model without CpGs, and -1 for one that may not be used."""
    _, unit = target.loss.standardised()
    spread = target.screening_scores()[0].std() / unit
    return np.where(eligible, np.abs(np.nan_to_num(correlations)) * np.float32(spread), -1)


def elastic_net_paths(
    blocks: Blocks,
    target: Target,
    sets: np.ndarray,
    moments: Moments,
    *,
    eligible: np.ndarray,
    penalties: np.ndarray,
    l1_ratio: float,
    needed: Callable[[list[Path]], np.ndarray] | None = None,
) -> list[Path]:
    """For each of the boolean set x sample `sets`, follow set x step `penalties` over the set x CpG `eligible` CpGs.

    A penalty is glmnet's lambda, divided for a number by its standard deviation. `moments` is the screen of the sets.
    `needed(paths)` may say how many steps each set needs in all, so that paths end once their cross-validation error
    has passed its minimum.
    """
    executor, shared_target, scalings = blocks.executor, shared(target), _scalings(blocks, sets, moments, eligible)
    correlations = moments.r[0]
    walks = [
        _Walk(penalties[s], _first_pulls(target[train], correlations[s], eligible[s]), l1_ratio)
        for s, train in enumerate(sets)
    ]

    def solve(upcoming: dict[int, np.ndarray]) -> dict[int, Stretch]:
        solved: dict[int, Stretch] = {}
        for turn, pieces in blocks.gather_in_turns({s: walks[s].working for s in upcoming}):
            tasks = [
                Task(_solve, pieces, walks[s].working, shared_target, sets[s], upcoming[s], l1_ratio, walks[s].start)
                for s in turn
            ]
            solved.update(zip(turn, executor.result(Task(_listed, tasks), keep=Keep.FOR_RERUNS), strict=True))
        return solved

    def judge(solved: dict[int, Stretch]) -> list[Verdict]:
        residuals = [stretch.residuals for stretch in solved.values()]
        check = Check(
            sets=np.array(list(solved)),
            bounds=np.cumsum([0, *map(len, residuals)]),
            residuals=np.concatenate(residuals),
            sketch=sketch(residuals, set_sizes=sets[list(solved)].sum(axis=1)),
            working=[walks[s].working for s in solved],
            reserves=max(map(_reserves, solved.values())),
        )
        shared_check = shared(check)
        by_block = blocks.tasks(check_block, shared_check, each=(blocks.slices, scalings))
        return executor.result(Task(verdicts, by_block, shared_check), keep=Keep.FOR_RERUNS)

    paths = [walk.path for walk in walks]
    with step("Elastic net", penalties.size) as advance:
        while True:
            lengths = needed(paths) if needed else np.full(len(sets), penalties.shape[1])
            upcoming = {
                s: walk.next_penalties(lengths[s]) for s, walk in enumerate(walks) if len(walk.path) < lengths[s]
            }
            if not upcoming:
                return paths
            solved = solve(upcoming)
            for (s, stretch), verdict in zip(solved.items(), judge(solved), strict=True):
                walks[s].advance(stretch, verdict)
                advance(verdict.accepted)
