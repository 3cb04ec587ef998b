"""cpgtrace beside its peers on simulated inputs: whole commands, one after another, with their answers compared.

    python benchmarks/speed.py WORK_FOLDER [CASE ...] [--samples N --cpgs P]

Python peers are installed into their own environment in the work folder. glmnet needs R with the glmnet package.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
import timeit
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import cpgtrace
from cpgtrace.clocks.recipe import Recipe
from cpgtrace.clocks.training import cross_validate, splits_for
from cpgtrace.cluster import Compute
from cpgtrace.cohort.store import open_store
from cpgtrace.motifs.matrices import load_motifs
from cpgtrace.motifs.scan import scan_genome
from cpgtrace.reference.genome import open_genome
from cpgtrace.simulation.cohort import SimulatedCohort
from cpgtrace.simulation.study import write_study
from cpgtrace.sites.blocks import Blocks
from cpgtrace.sites.moments import screen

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
        rows[str(name)] = {"seconds": time.perf_counter() - start, "peak GB": int(done.stdout) * 1024 / 1e9}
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
        difference = np.abs(xr.open_zarr(ours)["beta"].to_numpy() - xr.open_zarr(theirs)["beta"].to_numpy()).max()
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
        train = [*CPGTRACE, "train", folder / "cohort.zarr", "--models", "elastic_net", "--out", self.fresh("train")]
        measure(commands | {"cpgtrace train, nested, to the report": train})
        errors = pd.DataFrame({name: np.loadtxt(folder / f"{name}.mse") for name in programs})
        print("Of its time, adelie spent in its solver:", (folder / "adelie.seconds").read_text())
        print("Lowest cross-validated MSE:", errors.min().round(3).to_dict())
        assert np.allclose(errors, errors[["cpgtrace"]], rtol=0.01)

    def fresh(self, name):
        """A run folder with no checkpoints to reuse."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    def job(self):
        """From gzip to the report, with the default recipe. There is no peer."""
        (self.folder / "job.toml").write_text(f"[[cohorts]]\nsource = '{self.simulated('cohort.txt.gz')}'")
        measure({"cpgtrace run": [*CPGTRACE, "run", self.folder / "job.toml", "--out", self.fresh("job")]})

    def scale(self):
        """The default training within 6 GB, on a tenth of the samples and on all."""
        benches = [Bench(self.work, self.shape[0] // 10, self.shape[1]), self]
        train = [*CPGTRACE, "train", "--memory", "6GB"]
        measure({own.shape: [*train, own.simulated("cohort.zarr"), "--out", own.fresh("scale")] for own in benches})

    def wide(self):
        """Ingest of a tenth of the samples, and of all."""
        benches = [Bench(self.work, self.shape[0] // 10, self.shape[1]), self]
        ingest = [*CPGTRACE, "ingest"]
        measure({own.shape: [*ingest, own.simulated("cohort.txt.gz"), "--out", own.fresh("z")] for own in benches})

    def workers(self):
        """Two single-thread worker processes against one, without their start. The genome is 3.1 Gb of random bases."""
        cohort, fasta = open_store(self.simulated("cohort.zarr")), self.work / "random.fa"
        if not fasta.exists():
            lines = np.frombuffer(b"ACGT", np.uint8)[
                np.random.default_rng(0).integers(4, size=(1_291_667, 101), dtype=np.uint8)
            ]
            lines[:, -1] = ord("\n")
            with fasta.open("wb") as file:
                file.writelines(b">chr%d\n%b" % (number, lines.tobytes()) for number in range(1, 25))
        genome, motifs, ages = open_genome(fasta), load_motifs(["FOXO3"]), cohort.samples["age"].to_numpy()
        sets, small = splits_for(cohort.samples, Recipe()).sets, Bench(self.work, 60, 300).simulated("cohort.zarr")
        stages = {
            "screen": lambda client: screen(Blocks(client, cohort.betas), sets, np.array([ages, ages])),
            "train": lambda client: cross_validate(client, cohort, Recipe()),
            "scan": lambda client: scan_genome(client, genome, motifs),
        }
        seconds = {}
        for count in (1, 2):
            with Compute(workers=count).connect() as client:
                cross_validate(client, open_store(small), Recipe())
                stages["scan"](client)
                seconds[count] = {
                    name: timeit.timeit(partial(stage, client), number=1) for name, stage in stages.items()
                }
        print(pd.DataFrame(seconds).assign(ratio=lambda table: table[1] / table[2]).round(2))

    def report(self):
        """The size of a report with every section, at a motif threshold that gives millions of hits."""
        files = write_study(SimulatedCohort(*self.shape), self.folder)[0]
        job = f"[[cohorts]]\nsource = '{self.simulated('cohort.zarr')}'\n[train]\nmodels = ['bayesian_ridge']\n"
        job += "[motif]\nmin_score = -24\n[reference]\n" + "".join(
            f"{part} = '{name}'\n" for part, name in files.items()
        )
        (self.folder / "report.toml").write_text(job)
        run = cpgtrace.run(self.folder / "report.toml", self.fresh("report"))
        print(f"{run.report.stat().st_size / 1e6:.1f} MB with {run.record['motifs']['MA0157.2']['hits']:,} hits")


CASES = ["ingest", "elastic_net", "job", "workers"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join([*CASES, "scale", "wide", "report"]))
    parser.add_argument("--samples", type=int, default=656)
    parser.add_argument("--cpgs", type=int, default=473_034)
    arguments = parser.parse_args()
    bench = Bench(arguments.work.resolve(), arguments.samples, arguments.cpgs)
    for case in arguments.cases:
        print(f"\n{case}, {arguments.samples:,} x {arguments.cpgs:,}, {os.cpu_count()} cores", flush=True)
        getattr(bench, case)()
