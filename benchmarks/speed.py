"""cpgtrace beside its peers on simulated inputs: whole commands, one after another, with their answers compared.

    python benchmarks/speed.py WORK_FOLDER [CASE ...] [--samples N --cpgs P]

Python peers are installed into their own environment in the work folder. glmnet needs R with the glmnet package.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import cpgtrace
from cpgtrace.cohort.store import open_store

HERE = Path(__file__).parent
CPGTRACE = [sys.executable, "-m", "cpgtrace"]
# A process inherits its parent's peak memory, so a small launcher starts each command and reports on it.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measure(commands):
    """Run each command, and print its time and peak memory, also as ratios to the first."""
    rows = {}
    for name, command in commands.items():
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr}")
        rows[name] = {"seconds": time.perf_counter() - start, "peak GB": int(done.stdout) * 1024 / 1e9}
    table = pd.DataFrame(rows).T
    print(
        table.join((table / table.iloc[0]).set_axis(["time ratio", "memory ratio"], axis=1)).round(2).to_string(),
        flush=True,
    )


class Bench:
    def __init__(self, work, samples, cpgs):
        self.work, self.shape = work, (samples, cpgs)
        self.folder = work / f"{samples}x{cpgs}"
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def peers(self):
        python = self.work / "peers" / "bin" / "python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
            subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "peers" / "requirements.txt"], check=True)
        return python

    def simulated(self, name):
        return (
            self.folder / name if (self.folder / name).exists() else cpgtrace.simulate(*self.shape, self.folder / name)
        )

    def ingest(self):
        source, ours, theirs = self.simulated("cohort.txt.gz"), self.folder / "ours.zarr", self.folder / "theirs.zarr"
        measure(
            {
                "cpgtrace": [*CPGTRACE, "ingest", source, "--out", ours],
                "pandas + to_zarr": [self.peers, HERE / "peers" / "ingest_pandas.py", source, theirs],
            }
        )
        difference = abs(xr.open_zarr(ours)["beta"].data - xr.open_zarr(theirs)["beta"].data).max().compute()
        assert difference < 1e-7, difference

    def elastic_net(self):
        """Ten folds and glmnet's usual 100 penalties, down to 1% of the largest. Peers get the matrix uncompressed."""
        cohort, folder = open_store(self.simulated("cohort.zarr")), self.folder
        ages, largest = cohort.samples["age"].to_numpy(), 0
        with (folder / "betas.f32").open("wb") as file:
            for values in map(cohort.betas.read, cohort.betas.blocks()):
                file.write(values.data)
                largest = max(
                    largest, np.abs(values @ (ages - ages.mean()) / values.std(axis=1)).max() / len(ages) / 0.5
                )
        np.savetxt(folder / "lambda.txt", np.geomspace(largest, largest / 100, 100))
        pd.DataFrame({"age": ages, "fold": np.arange(len(ages)) % 10 + 1}).to_csv(folder / "samples.csv", index=False)
        programs = {
            "cpgtrace": [sys.executable, HERE / "cv_cpgtrace.py"],
            "adelie": [self.peers, HERE / "peers" / "cv_adelie.py"],
            "cv.glmnet": ["Rscript", HERE / "peers" / "cv_glmnet.R"],
        }
        commands = {name: [*program, folder, folder / f"{name}.mse"] for name, program in programs.items()}
        train = [*CPGTRACE, "train", folder / "cohort.zarr", "--models", "elastic_net", "--out", folder / "train"]
        measure(commands | {"cpgtrace train, nested, to the report": train})
        errors = pd.DataFrame({name: np.loadtxt(folder / f"{name}.mse") for name in programs})
        print("Lowest cross-validated MSE:", errors.min().round(3).to_dict())
        assert np.allclose(errors, errors[["cpgtrace"]], rtol=0.01)

    def job(self):
        """From gzip to the report, with the default recipe. There is no peer."""
        measure(
            {
                "cpgtrace train": [
                    *CPGTRACE,
                    "train",
                    self.simulated("cohort.txt.gz"),
                    "--out",
                    self.folder / f"job{os.getpid()}",
                ]
            }
        )


CASES = ["ingest", "elastic_net", "job"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--samples", type=int, default=656)
    parser.add_argument("--cpgs", type=int, default=473_034)
    arguments = parser.parse_args()
    bench = Bench(arguments.work.resolve(), arguments.samples, arguments.cpgs)
    for case in arguments.cases:
        print(f"\n{case}, {arguments.samples:,} x {arguments.cpgs:,}, {os.cpu_count()} cores", flush=True)
        getattr(bench, case)()
