"""Timing whole commands, one after another."""

import subprocess
import sys

import pandas as pd

CPGTRACE = [sys.executable, "-m", "cpgtrace"]
# A process inherits its parent's peak memory, so a small launcher starts each command and reports on it.
LAUNCHER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)"
)
SHORT_SECONDS = 12


def once(command, before=None):
    if before:
        before()
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return pd.Series(map(float, done.stdout.split()), ["seconds", "peak GB"])


def timed(command, before=None):
    """A short command runs three times, and the median counts. `before` runs ahead of each, untimed."""
    first = once(command, before)
    more = [once(command, before) for _ in range(2 * (first["seconds"] < SHORT_SECONDS))]
    return pd.DataFrame([first, *more]).median()


def measure(commands, before=None):
    """Print each command's time and peak memory, also as ratios to the first's."""
    table = pd.DataFrame({str(name): timed(command, before) for name, command in commands.items()}).T
    ratios = (table / table.iloc[0]).set_axis(["time ratio", "memory ratio"], axis=1)
    print(table.join(ratios).round(2).to_string(), flush=True)
