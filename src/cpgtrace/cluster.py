"""The Dask client: a running scheduler, or a local cluster that listens on loopback only."""

import logging
import sys
import tempfile
import types
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from cpgtrace.errors import InputError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 600
_SETTINGS = {
    # The scheduler's own sampling profiler costs a tenth of a small job's time.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


@dataclass(frozen=True)
class Compute:
    """Where a command runs: on `scheduler`, or locally on `workers` processes that share `memory`.

    Without `workers`, the local cluster has a thread per core in this process: every kernel releases the GIL, and
    nothing waits for processes to start.
    """

    scheduler: str | None = None
    workers: int | None = None
    memory: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler and (self.workers or self.memory):
            raise InputError("--workers and --memory size a local cluster, so they do not go with --scheduler.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be at least 1, not {self.workers}.")
        try:
            if self.memory and parse_bytes(self.memory) < 10**9:
                raise InputError(f"--memory {self.memory} is too little: give at least 1GB, with its unit.")
        except ValueError as error:
            raise InputError(f"--memory {self.memory!r} is not an amount such as 6GB.") from error

    @contextmanager
    def connect(self) -> Iterator[Client]:
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(_SETTINGS))
            # One thread per task keeps the cores evenly busy, and results the same for any number of workers.
            stack.enter_context(threadpool_limits(1))
            yield stack.enter_context(self._remote() if self.scheduler else self._local())

    @contextmanager
    def _remote(self) -> Iterator[Client]:
        try:
            client = Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from error
        with client:
            try:
                client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
            except TimeoutError as error:
                raise InputError(f"The scheduler at {self.scheduler} has no workers.") from error
            yield client

    @contextmanager
    def _local(self) -> Iterator[Client]:
        workers = self.workers or 1
        with ExitStack() as stack:
            if self.workers:
                stack.enter_context(_without_main_module())
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="cpgtrace-"))
            stack.enter_context(dask.config.set({"temporary-directory": scratch}))
            with warnings.catch_warnings(action="ignore"):
                cluster = LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1 if self.workers else CPU_COUNT,
                    processes=bool(self.workers),
                    protocol="tcp://",
                    host=_LOOPBACK,
                    dashboard_address=f"{_LOOPBACK}:0",
                    worker_dashboard_address=f"{_LOOPBACK}:0",
                    memory_limit=parse_bytes(self.memory) // workers if self.memory else "auto",
                    silence_logs=logging.CRITICAL,
                    dashboard=False,
                )
            stack.enter_context(cluster)
            yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def _without_main_module() -> Iterator[None]:
    """Spawned workers would otherwise run the user's script again, unless it has a `__main__` guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def require_visible(client: Client, path: Path) -> None:
    """Workers open stores and genomes themselves, so each must see them."""
    if blind := [worker for worker, found in client.run(Path.exists, path.resolve()).items() if not found]:
        raise InputError(f"The worker at {blind[0]} cannot see {path}. Put it on a file system that the workers share.")
