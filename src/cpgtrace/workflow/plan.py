"""Rough estimates of each stage's memory and disk, for --dry-run and for refusing a job that cannot fit."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from cpgtrace.cohort.matrices import BLOCK_BYTES
from cpgtrace.errors import InputError
from cpgtrace.readers.opened import Input
from cpgtrace.runtime.machine import LocalShape
from cpgtrace.training.recipe import SCREEN_STEPS
from cpgtrace.workflow.job import Job

_LIBRARIES = 0.6e9
_COMPRESSED_SHARE = 0.8
_FOURIER_FEATURES = 1_024
_RESERVE_CPGS = 4_000
# The training sets' working sets differ, and are gathered together. The measured peak at 25,000 x 485,000 sets this.
_WORKING_SETS_GATHERED = 2.1


class _Bytes(NamedTuple):
    """What one stage needs."""

    worker: float = 0
    client: float = 0
    disk: float = 0


def _stages(job: Job, inputs: Mapping[str, Input], sets: int, threads: int) -> dict[str, _Bytes]:
    training = [inputs[entry.name] for entry in job.cohorts if entry.role == "train"]
    samples, cpgs = sum(len(opened.samples) for opened in training), min(opened.cpgs for opened in training)
    learners = job.train.learners
    written = sum(len(opened.samples) * opened.cpgs for opened in inputs.values() if not opened.is_stored)
    if len(training) > 1:
        written += samples * cpgs
    block, statistics = min(BLOCK_BYTES, 4 * samples * cpgs), 32 * sets * cpgs
    stages = {
        "ingest": _Bytes(worker=6 * block, disk=4 * written * _COMPRESSED_SHARE),
        "screen": _Bytes(worker=threads * 3 * block, client=statistics, disk=statistics),
    }

    selected = min([cpgs, *(step.counts[-1] for step in job.select if step.by in SCREEN_STEPS)])
    explained = selected
    if learners != ["elastic_net"]:
        one_fit = 8 * samples * selected
        if "kernel_ridge" in learners:
            features = min(job.learner("kernel_ridge").max_cpgs or selected, selected) + _FOURIER_FEATURES
            one_fit += 14 * samples * features + 16 * min(samples, features) ** 2
        stages["select and fit"] = _Bytes(
            worker=8 * samples * selected + threads * one_fit, client=statistics, disk=sets * (150 * samples + 3e6)
        )
    if "elastic_net" in learners:
        # It keeps about one CpG for every two samples, and a falling share in large cohorts. It works on those and a
        # few thousand reserves.
        active = min(cpgs, samples // 2, int(35 * samples**0.5))
        working = min(cpgs, active + _RESERVE_CPGS)
        one_stretch = 12 * samples * working + 20 * active**2
        stages["elastic net"] = _Bytes(
            worker=_WORKING_SETS_GATHERED * 4 * samples * working + threads * one_stretch,
            client=statistics,
            disk=sets * 800 * (samples + active),
        )
        explained = max(selected, active)

    stages["explain"] = _Bytes(worker=16 * samples * explained, client=2e4 * explained, disk=20 * samples * explained)
    if job.reference.locations:
        stages["trace"] = _Bytes(client=0.3e9 + 1_000 * cpgs)
    if job.reference.genome:
        stages["scan"] = _Bytes(worker=threads * 50e6, client=0.5e9, disk=0.2e9)
    return stages


def estimate(job: Job, inputs: Mapping[str, Input], sets: int, threads: int) -> pd.DataFrame:
    """`stage, worker_gb, client_gb, disk_gb`. A worker runs `threads` tasks at a time. Results that wait between tasks
    are not counted, since a worker that is short of memory moves them to its disk."""
    return pd.DataFrame(
        {
            "stage": stage,
            "worker_gb": (needs.worker + _LIBRARIES) / 1e9,
            "client_gb": (needs.client + _LIBRARIES) / 1e9,
            "disk_gb": needs.disk / 1e9,
        }
        for stage, needs in _stages(job, inputs, sets, threads).items()
    )


def _needs(plan: pd.DataFrame, shares_process: bool) -> pd.Series:
    """A worker's gigabytes in each stage. One that shares the client's process shares its libraries too."""
    return plan["worker_gb"] + plan["client_gb"] - _LIBRARIES / 1e9 if shares_process else plan["worker_gb"]


def threads_that_fit(job: Job, inputs: Mapping[str, Input], sets: int, local: LocalShape | None) -> int:
    """As many of a local worker's threads as its memory allows, and at least one."""
    if local is None:
        return 1
    for threads in range(local.threads, 1, -1):
        if _needs(estimate(job, inputs, sets, threads), shares_process=True).max() * 1e9 <= local.memory:
            return threads
    return 1


def check_fit(plan: pd.DataFrame, worker_bytes: int, shares_process: bool) -> None:
    """`worker_bytes` is the smallest worker's limit, or 0 for none. It may hold the client too."""
    needs = _needs(plan, shares_process)
    if 0 < worker_bytes < needs.max() * 1e9:
        raise InputError(
            f"The stage {plan['stage'][needs.idxmax()]!r} needs about {needs.max():.1f} GB on a worker, and it has "
            f"{worker_bytes / 1e9:.1f} GB. Give more --memory, or fewer workers or threads to share it."
        )
