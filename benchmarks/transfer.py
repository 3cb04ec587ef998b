"""A clock trained on one cohort, applied to the adults of another: python benchmarks/transfer.py FROM TO WORK_FOLDER

Each cohort is a folder with betas.csv.gz (CpG x sample) and samples.csv.
"""

import sys
from pathlib import Path

import pandas as pd

import cpgtrace

source, target, work = map(Path, sys.argv[1:])
betas, others = (pd.read_csv(folder / "betas.csv.gz", index_col=0) for folder in (source, target))
rows = {}
for name, own in {"all": betas, "shared": betas[betas.index.isin(others.index)]}.items():
    run = cpgtrace.train(own, work / name, samples=source / "samples.csv", folds="fold")
    ages = cpgtrace.predict(run.clock, others, samples=target / "samples.csv").query("age >= 20")
    rows[f"{name} {len(own)} CpGs"] = {
        "error at home": run.metrics["mean_abs_error"][0],
        "adults": len(ages),
        "coverage": ages["coverage"].mean(),
        "error": ages["acceleration"].abs().mean(),
        "bias": ages["acceleration"].mean(),
        "interval width": (ages["upper"] - ages["lower"]).mean(),
        "inside interval": ages["age"].between(ages["lower"], ages["upper"]).mean(),
    }
print(pd.DataFrame(rows).round(3))
