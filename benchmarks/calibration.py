"""How often the test of age x weight rejects where there is no such interaction.

    python benchmarks/calibration.py DOG_FOLDER TREE

The folder has betas.csv.gz and samples.csv, with the columns of jobs/dog-biological-age.toml.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cpgtrace
from cpgtrace.simulation.breeds import simulate_breeds

folder, tree = map(Path, sys.argv[1:])
rows = []


def record(label, betas, samples, related, planted=()):
    for test, options in {"least squares": {}, "corrected": related}.items():
        sites = cpgtrace.ewas(betas, samples=samples, formula="age * weight + sex", boxcox=True, **options)
        p, found, true = sites["age:weight_p"], sites["age:weight_fdr"] <= 0.05, sites["cpg"].isin(planted)
        rates = {"p < 0.05": p[~true].lt(0.05).mean(), "any false finding": found[~true].any()}
        rows.append({"data": label, "test": test, "planted found": found[true].mean()} | rates)


with tempfile.TemporaryDirectory() as scratch:
    for seed in range(20):
        for planted in (0, 40):
            breeds, path = simulate_breeds(200, 4_000, planted=planted, seed=seed), Path(scratch, "tree.nwk")
            path.write_text(breeds.tree)
            related = {"tree": path, "related_by": "breed"}
            record(f"simulated, {planted} planted", breeds.betas, breeds.samples, related, breeds.planted)
    dogs = cpgtrace.ingest(folder / "betas.csv.gz", Path(scratch, "dogs.zarr"))
    sheet = pd.read_csv(folder / "samples.csv").rename(columns={"weight_kg": "weight"})
    for seed in range(100):
        shuffled = sheet.assign(sample_id=np.random.default_rng(seed).permutation(sheet["sample_id"]))
        record("shuffled dogs", dogs, shuffled, {"tree": tree, "related_by": "tree_code"})
by_test = pd.DataFrame(rows).groupby(["data", "test"])
print(by_test.mean().join(by_test["p < 0.05"].agg(["min", "max"])).round(3).to_string())
