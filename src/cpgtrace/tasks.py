"""Running functions on a Dask cluster and waiting for them with a progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from distributed import Client, Future, as_completed

from cpgtrace.progress import step

T = TypeVar("T")


def share(client: Client, value: Any) -> Future:
    """Send `value` once, for many tasks to use. Unlike scattered data, it survives the loss of a worker."""
    return client.submit(_unwrap, _Opaque(value), pure=False)


class _Opaque:
    """Keeps Dask from searching a large container for futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def submit_each(client: Client, function: Callable[..., Any], items: Iterable[Any], *common: Any) -> list[Future]:
    """Start `function(item, *common)` for every item."""
    return [client.submit(function, item, *common, pure=False) for item in items]


def finish(futures: Sequence[Future], description: str) -> None:
    """Wait for every future, leaving the results on the cluster. The first failure is raised at once."""
    with step(description, len(futures)) as advance:
        for future in as_completed(futures, loop=futures[0].client.loop) if futures else []:
            if future.status != "finished":
                future.result()
            advance(1)


def collect(client: Client, futures: Sequence[Future], description: str) -> list[Any]:
    finish(futures, description)
    return client.gather(list(futures))


def stream(
    client: Client, function: Callable[..., T], items: Sequence[Any], *common: Any, description: str
) -> Iterator[T]:
    """Yield `function(item, *common)` in order, with only a few results in memory at a time."""
    ahead = 2 * max(sum(client.nthreads().values()), 1)
    running = submit_each(client, function, items[:ahead], *common)
    with step(description, len(items)) as advance:
        for position in range(len(items)):
            result = running.pop(0).result()
            running += submit_each(client, function, items[position + ahead : position + ahead + 1], *common)
            advance(1)
            yield result
