"""The error that users can act on."""

from collections.abc import Iterable


class InputError(Exception):
    """A file, setting or address is wrong. The message names the cause; the command line prints nothing else."""


def listing(items: Iterable[object], most: int = 5) -> str:
    """Name the first few items and count the rest, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
