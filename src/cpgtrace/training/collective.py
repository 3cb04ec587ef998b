"""Boosting across workers with xgboost.dask and lightgbm.dask, for a matrix that outgrows one of them.

Collective fits hang if they overlap or lose a member. So they run one at a time, are watched, and start again on fresh
workers when one is lost or time runs out.
"""

import json
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future as Outcome
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, Future, wait
from distributed.comm import get_address_host

from cpgtrace.clock.clock import filled
from cpgtrace.clock.predictors import Member, Predictor
from cpgtrace.clock.trees import XGBoostTrees
from cpgtrace.cohort.blocks import Gathered, assemble
from cpgtrace.errors import InputError
from cpgtrace.learners.base import as_member
from cpgtrace.learners.boosters import HALF_CELL, Booster, XGBoost, on_grid, without_ranges
from cpgtrace.runtime.cluster import Cluster
from cpgtrace.runtime.progress import say
from cpgtrace.runtime.supervision import workers_of
from cpgtrace.runtime.tasks import Task
from cpgtrace.targets.base import Target
from cpgtrace.targets.number import linearised
from cpgtrace.training.fit import Fit

ATTEMPTS = 3
TIMEOUT_SECONDS = 3_600.0
_CHUNK_BYTES = 32 * 2**20
_POLL_SECONDS = 0.2
_RESTART_SECONDS = 60
_PEER_MINUTES = 5
_TRACKER = """
import json, sys
from xgboost.tracker import RabitTracker
tracker = RabitTracker(int(sys.argv[2]), sys.argv[1], sortby="task")
tracker.start()
print(json.dumps(tracker.worker_args()), flush=True)
tracker.wait_for(int(sys.argv[3]))
"""


def _cut(piece: Gathered, cpgs: np.ndarray, rows: np.ndarray) -> Gathered:
    wanted = np.isin(piece.cpgs, cpgs)
    return Gathered(piece.cpgs[wanted], piece.values[np.ix_(wanted, rows)])


def _chunk(cuts: Sequence[Gathered], cpgs: np.ndarray, means: np.ndarray) -> np.ndarray:
    betas, _ = filled(assemble([cut for cut in cuts if len(cut.cpgs)], cpgs).T, means)
    return betas


class _Shard(NamedTuple):
    """Some training samples, held by one worker."""

    worker: str
    shape: tuple[int, int]
    betas: Future
    target: Future


def _lightgbm(client: Client, shards: list[_Shard], params: dict[str, Any], trees: int) -> Predictor:
    from lightgbm.dask import DaskLGBMRegressor

    betas = da.concatenate([da.from_delayed(shard.betas, shard.shape, np.float32) for shard in shards])
    target = da.concatenate([da.from_delayed(shard.target, shard.shape[:1], float) for shard in shards])
    model = DaskLGBMRegressor(client=client, n_estimators=trees, tree_learner="data", time_out=_PEER_MINUTES, **params)
    with warnings.catch_warnings(action="ignore"):
        return without_ranges(model.fit(betas + HALF_CELL, target).booster_)


def _start_tracker(workers: int, dask_scheduler: Any) -> tuple[dict[str, Any], int]:
    """xgboost.dask.train would run the tracker inside the scheduler, and abort that process when a worker is lost."""
    arguments = [get_address_host(dask_scheduler.address), str(workers), str(int(TIMEOUT_SECONDS))]
    tracker = subprocess.Popen(
        [sys.executable, "-c", _TRACKER, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert tracker.stdout is not None
    address = json.loads(tracker.stdout.readline())
    threading.Thread(target=tracker.communicate, daemon=True).start()
    return address, tracker.pid


def _stop_tracker(pid: int) -> None:
    for child in psutil.Process().children():
        if child.pid == pid:
            with suppress(psutil.NoSuchProcess):
                child.kill()


def _xgboost_part(
    betas: list[np.ndarray], target: list[np.ndarray], peers: dict[str, Any], params: dict[str, Any], trees: int
) -> Predictor:
    import xgboost
    from xgboost.dask import CommunicatorContext

    with xgboost.config_context(verbosity=0), CommunicatorContext(**peers, dmlc_timeout=60 * _PEER_MINUTES):
        data = xgboost.DMatrix(np.concatenate(betas), np.concatenate(target), nthread=1)
        return XGBoostTrees.of(xgboost.train(params, data, trees))


def _xgboost(client: Client, shards: list[_Shard], params: dict[str, Any], trees: int) -> Predictor:
    held = {shard.worker: [other for other in shards if other.worker == shard.worker] for shard in shards}
    peers, tracker = client.run_on_scheduler(_start_tracker, len(held))
    parts = [
        client.submit(
            _xgboost_part,
            [shard.betas for shard in its_shards],
            [shard.target for shard in its_shards],
            peers,
            params,
            trees,
            workers=[worker],
            pure=False,
        )
        for worker, its_shards in held.items()
    ]
    try:
        return client.gather(parts)[0]
    finally:
        client.run_on_scheduler(_stop_tracker, tracker)


def _watched(client: Client, attempt: Callable[[list[str]], Any]) -> Any:
    """The result of `attempt(workers)`, which is tried again if one of those workers is lost or time runs out."""
    cause, usual = "", max(len(workers_of(client)), 1)
    for _ in range(ATTEMPTS):
        with suppress(TimeoutError):
            client.wait_for_workers(usual, timeout=_RESTART_SECONDS)
        client.wait_for_workers(1)
        workers, deadline = list(workers_of(client)), time.monotonic() + TIMEOUT_SECONDS
        outcome: Outcome[Any] = Outcome()

        def run(workers: list[str] = workers, outcome: Outcome[Any] = outcome) -> None:
            try:
                outcome.set_result(attempt(workers))
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        while thread.is_alive() and set(workers) <= set(workers_of(client)) and time.monotonic() < deadline:
            thread.join(_POLL_SECONDS)
        if outcome.done() and not outcome.exception():
            return outcome.result()
        cause = repr(outcome.exception()) if outcome.done() else "a worker was lost, or time ran out"
        say(f"A distributed fit failed and will be tried again: {cause[:200]}")
        # The others may be stuck inside the library, waiting for the one that is gone. Only a restart frees them.
        alive = workers_of(client)
        with suppress(Exception):
            client.restart_workers(
                [w for w in workers if alive.get(w, {}).get("nanny")], timeout=_RESTART_SECONDS, raise_for_error=False
            )
    raise InputError(f"A distributed fit failed {ATTEMPTS} times: {cause}. Set `distributed = false` under [train].")


def fit_across_workers(
    cluster: Cluster,
    learner: Booster,
    gathered: Sequence[Task[Gathered]],
    cpgs: np.ndarray,
    means: np.ndarray,
    train: np.ndarray,
    target: Target,
) -> Fit:
    """Fit on the `train` samples and the `cpgs`, whose gaps take the `means`. No worker holds more than its rows.

    The trees fit the linearised target, since Cox's loss cannot be worked out from one worker's samples.
    """
    client, pieces = cluster.client, [cluster.start(piece) for piece in gathered]
    number = linearised(target[train])
    labels = np.zeros(len(target))
    labels[train] = learner.labels(number.response)

    def chunks(rows: np.ndarray, at_least: int) -> list[tuple[np.ndarray, Future]]:
        count = min(max(at_least, 4 * len(rows) * len(cpgs) // _CHUNK_BYTES), len(rows))
        made = []
        for part in np.array_split(rows, count):
            cuts = [client.submit(_cut, piece, cpgs, part, pure=False) for piece in pieces]
            made.append((part, client.submit(_chunk, cuts, cpgs, means, pure=False)))
        return made

    def attempt(workers: list[str]) -> Predictor:
        shards = []
        for worker, (rows, chunk) in zip(cycle(workers), chunks(np.flatnonzero(train), len(workers))):
            betas = client.submit(on_grid, chunk, workers=[worker], pure=False)
            response = client.submit(np.array, labels[rows], workers=[worker], pure=False)
            shards.append(_Shard(worker=worker, shape=(len(rows), len(cpgs)), betas=betas, target=response))
        with client.as_current(), dask.config.set(scheduler=client):
            wait([future for shard in shards for future in (shard.betas, shard.target)])
            boost = _xgboost if isinstance(learner, XGBoost) else _lightgbm
            return boost(client, shards, learner.library_params(target[train], len(cpgs)), learner.trees)

    member = as_member(_watched(client, attempt), np.arange(len(cpgs)), number.link)
    parts = [client.submit(Member.predict, member, chunk, pure=False) for _, chunk in chunks(np.arange(len(target)), 1)]
    estimates = np.concatenate(client.gather(parts))
    return Fit(estimates=estimates[None], candidates=[replace(member, columns=cpgs)], cpgs_used=len(cpgs))
