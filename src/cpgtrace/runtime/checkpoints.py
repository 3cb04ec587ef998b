"""Finished work, kept under a key of everything that it depends on, so that a later run need not repeat it."""

import pickle
import re
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar

from cpgtrace.runtime.locations import files_in, remove
from cpgtrace.runtime.outputs import working_file
from cpgtrace.runtime.tasks import content_key
from cpgtrace.runtime.versions import versions

T = TypeVar("T")
_FILE_NAME = re.compile(r"[0-9a-f]{32}")
_HARMLESS = {
    "numpy": {"dtype", "ndarray", "_frombuffer", "_reconstruct", "scalar"},
    "builtins": {"bytearray", "set"},
}


class Keep(Enum):
    """How long a task's result is worth keeping. It must be arrays, or cpgtrace's dataclasses of them."""

    NOT = auto()
    UNTIL_FINISHED = auto()
    """It is large, so it only serves to resume a run that was stopped."""
    FOR_RERUNS = auto()


class _DataOnly(pickle.Unpickler):
    """A run folder may come from someone else, so only arrays and cpgtrace's own records are loaded."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if name in _HARMLESS.get(package, ()) or (package == "cpgtrace" and name.isidentifier()):
            found = super().find_class(module, name)
            if package != "cpgtrace" or is_dataclass(found) or hasattr(found, "_fields"):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


class Checkpoints:
    """A folder of results. Those of other code or other libraries are never found."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._was_reused: dict[str, bool] = {}

    def path(self, key: str) -> Path:
        """The file that holds the result of `key`."""
        return self._folder / content_key((key, versions()))

    def load(self, key: str, keep: Keep) -> Any:
        """What was saved, or None."""
        path = self.path(key)
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
            value = _DataOnly(file).load()
            if keep is Keep.FOR_RERUNS:
                self._was_reused.setdefault(path.name, True)
            return value
        return None

    def save(self, key: str, value: T, keep: Keep) -> T:
        """Save `value`, and return it."""
        path = self.path(key)
        with working_file(path) as draft, draft.open("wb") as file:
            pickle.dump(value, file, protocol=5)
        if keep is Keep.FOR_RERUNS:
            self._was_reused[path.name] = False
        return value

    def counts(self) -> dict[str, int]:
        """How many lasting results this run has `reused` and `computed`."""
        reused = sum(self._was_reused.values())
        return {"reused": reused, "computed": len(self._was_reused) - reused}

    def prune(self) -> None:
        """Remove the results that this run did not use, or that served only to resume it."""
        for name in files_in(self._folder):
            if _FILE_NAME.fullmatch(name) and name not in self._was_reused:
                remove(self._folder / name)
