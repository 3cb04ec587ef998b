"""Boosting across workers with xgboost.dask and lightgbm.dask, for a matrix that outgrows one of them.

Collective fits hang if they overlap or lose a member. So they run one at a time, are watched, and start again on fresh
workers when one is lost or time runs out.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future as Outcome
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, wait

from cpgtrace.clocks.learners.boosters import Booster, on_grid
from cpgtrace.clocks.predictors import Member
from cpgtrace.clocks.transform import transform
from cpgtrace.errors import InputError
from cpgtrace.progress import say
from cpgtrace.sites.blocks import Gathered
from cpgtrace.supervision import workers_of

ATTEMPTS = 3
TIMEOUT_SECONDS = 3_600.0
_CHUNK_BYTES = 32 * 2**20
_POLL_SECONDS = 0.2


def _cut(piece: Gathered, cpgs: np.ndarray, rows: np.ndarray) -> Gathered:
    own = np.isin(piece.cpgs, cpgs)
    return Gathered(piece.cpgs[own], piece.values[np.ix_(own, rows)])


def _chunk(cuts: Sequence[Gathered], cpgs: np.ndarray, means: np.ndarray) -> np.ndarray:
    values = np.concatenate([cut.values for cut in cuts])[np.concatenate([cut.cpgs for cut in cuts]).searchsorted(cpgs)]
    return np.where(np.isnan(values), means[:, None], values).T


def _watched(client: Client, attempt: Callable[[list[str]], Any]) -> Any:
    cause = ""
    for _ in range(ATTEMPTS):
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
                [w for w in workers if alive.get(w, {}).get("nanny")], timeout=60, raise_for_error=False
            )
    raise InputError(f"A distributed fit failed {ATTEMPTS} times: {cause}. Set `distributed = false` under [train].")


def fit_across_workers(
    client: Client,
    learner: Booster,
    pieces: Sequence[Future],
    cpgs: np.ndarray,
    means: np.ndarray,
    train: np.ndarray,
    ages: np.ndarray,
) -> tuple[Member, np.ndarray]:
    """The fitted member, whose columns are `cpgs`, and its ages for all samples. No worker holds more than its rows."""
    target = transform(ages, learner.adult_age)

    def chunks(rows: np.ndarray, count: int) -> list[tuple[np.ndarray, Future]]:
        parts = np.array_split(rows, min(max(count, 4 * len(rows) * len(cpgs) // _CHUNK_BYTES), len(rows)))
        cuts = [[client.submit(_cut, piece, cpgs, part, pure=False) for piece in pieces] for part in parts]
        return [
            (part, client.submit(_chunk, own, cpgs, means, pure=False)) for part, own in zip(parts, cuts, strict=True)
        ]

    def attempt(workers: list[str]) -> Any:
        xs, ys = [], []
        for i, (rows, chunk) in enumerate(chunks(np.flatnonzero(train), len(workers))):
            place = {"workers": [workers[i % len(workers)]], "pure": False}
            x, y = client.submit(on_grid, chunk, **place), client.submit(np.array, target[rows], **place)
            with client.as_current():
                wait([x, y])
            xs.append(da.from_delayed(x, (len(rows), len(cpgs)), np.float32))
            ys.append(da.from_delayed(y, (len(rows),), float))
        with client.as_current(), dask.config.set(scheduler=client):
            return learner.boost_across(client, da.concatenate(xs), da.concatenate(ys), target[train])

    member = Member(_watched(client, attempt), np.arange(len(cpgs)), learner.adult_age)
    predicted = [
        client.submit(Member.predict, member, chunk, pure=False) for _, chunk in chunks(np.arange(len(ages)), 1)
    ]
    return replace(member, columns=cpgs), np.concatenate(client.gather(predicted))
