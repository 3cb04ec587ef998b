"""Freeze a simulated store and clock in today's formats: `python make.py v1.zip`. An archive is never changed."""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import cpgtrace

JOB = """[[cohorts]]
source = "array.zarr"
[train]
settings.xgboost = {trees = 10, rate = 0.5}
settings.lightgbm = {trees = 10, rate = 0.3}
settings.kernel_ridge = {frequencies = 8, components = 2}
models = ["elastic_net", "kernel_ridge", "xgboost", "lightgbm", "stack_ridge"]
"""

archive = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    cpgtrace.simulate(30, 20, "array.zarr", missing=0.05)
    Path("A.cov").write_text("chr1\t100\t100\t20\t2\t8\n")
    cpgtrace.ingest("A.cov", "counts.zarr")
    Path("job.toml").write_text(JOB)
    shutil.move(cpgtrace.run("job.toml", "run").clock, "clock")
    shutil.rmtree("run")
    cpgtrace.predict("clock", "array.zarr", "ages.csv", contributions="years.csv")
    shutil.make_archive(str(archive.with_suffix("")), "zip")
