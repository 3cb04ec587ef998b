"""Small inputs that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import xarray as xr

import cpgtrace
from cpgtrace.cohort.store import open_store
from cpgtrace.simulation.cohort import SimulatedCohort

ROOT = Path(__file__).parents[1]
R = ROOT / "tests" / "r"
# The default recipe with few trees, so that a test of anything else does not wait for them.
QUICK = {"settings": {"xgboost": {"trees": 30, "rate": 0.2}, "lightgbm": {"trees": 30, "rate": 0.2}}}
QUICK_TOML = "[train]\nsettings.xgboost = {trees = 30, rate = 0.2}\nsettings.lightgbm = {trees = 30, rate = 0.2}\n"


def simulated(samples, cpgs, seed=0, missing=0.0):
    """CpG x sample betas, and the sample sheet."""
    cohort = SimulatedCohort(samples, cpgs, seed, missing)
    values = np.concatenate([rows.values for rows in cohort.source().rows(None)])
    return pd.DataFrame(values, cohort.names, list(cohort.samples.index)), cohort.samples.copy()


def stored(folder, betas, samples=None, name="cohort"):
    return open_store(cpgtrace.ingest(betas, folder / f"{name}.zarr", samples=samples))


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def as_frame(store, variable="beta"):
    """A stored variable as CpG x sample, read the way that users do."""
    with xr.open_zarr(store) as dataset:
        return pd.DataFrame(
            dataset[variable].to_numpy().T, dataset["cpg"].to_numpy().tolist(), dataset["sample"].to_numpy().tolist()
        )


def command(*arguments, cwd=None):
    environment = os.environ | {"PYTHONWARNINGS": ""}
    return subprocess.run(
        [sys.executable, "-m", "cpgtrace", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment,
    )


def assert_same_results(folder, usual):
    assert (folder / "motif_hits.bed").read_bytes() == (usual.folder / "motif_hits.bed").read_bytes()
    for path in usual.folder.glob("*.csv"):
        with (folder / path.name).open("rb") as file:
            pd.testing.assert_frame_equal(pd.read_csv(file), pd.read_csv(path), rtol=1e-5, atol=1e-6, obj=path.name)


def assert_tables_fit_their_schemas(run):
    tables = json.loads((ROOT / "schemas" / "tables.json").read_text())["$defs"]
    for path in run.folder.glob("*.csv"):
        rows = json.loads(run.table(path.stem).head(50).to_json(orient="records"))
        jsonschema.validate(rows, {"items": tables[path.stem], "minItems": int(path.stem != "duplicates")})


def from_r(name):
    """A table that tests/r/reference.R wrote."""
    return pd.read_csv(R / f"{name}.csv", index_col=0)
