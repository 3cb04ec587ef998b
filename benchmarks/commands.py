"""Seconds of every command, and of its Python function once the libraries are loaded, on several shapes of data.

    python benchmarks/commands.py WORK_FOLDER REAL_COHORT

REAL_COHORT is a small series matrix with ages, sexes and Horvath's CpGs. All else is simulated.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import Inputs
from measuring import CPGTRACE, once, timed

import cpgtrace
from cpgtrace.cohort.dataset import cpg_ids, sample_ids
from cpgtrace.cohort.store import open_store
from cpgtrace.simulation.breeds import simulate_breeds
from cpgtrace.simulation.cohort import SimulatedCohort
from cpgtrace.simulation.study import write_study

SHAPES = [(656, 473_034), (10_000, 2_000), (30_000, 300), (50, 850_000)]


def every_command(inputs, text):
    """Each command's arguments and options, in an order in which each finds what it needs."""
    folder = inputs.fresh("commands")
    folder.mkdir()
    store, clock, reference, cells = (folder / name for name in ("ingest", "train", "reference.toml", "cells.csv"))
    yield "ingest", {"data": text}, {}
    cohort, files = open_store(store), write_study(SimulatedCohort(1, 100_000), folder)[0]
    # The simulated annotation is laid over the data's own CpGs.
    manifest = pd.read_csv(folder / files["manifest"], sep="\t")
    manifest.iloc[np.arange(len(cpg_ids(cohort))) % len(manifest)].assign(probe_id=cpg_ids(cohort)).to_csv(
        folder / files["manifest"], sep="\t", index=False
    )
    reference.write_text("[reference]\n" + "".join(f"{part} = '{name}'\n" for part, name in files.items()))
    pd.DataFrame(cohort["beta"][:6, :450].to_numpy().T, cpg_ids(cohort)[:450]).add_prefix("type").to_csv(cells)
    breeds = simulate_breeds(cohort.sizes["sample"], 1, 90)
    breeds.samples[["breed", "weight"]].set_axis(sample_ids(cohort)).to_csv(folder / "breeds.csv")
    (folder / "tree.nwk").write_text(breeds.tree)
    related = {"samples": folder / "breeds.csv", "tree": folder / "tree.nwk", "related_by": "breed"}

    yield "train", {"data": store}, {}
    yield "train, two classes", {"data": store}, {"target": "status" if "status" in cohort else "sex"}
    yield "predict", {"clock": clock, "data": store}, {}
    yield "predict, from text", {"clock": "horvath2013", "data": text}, {}
    yield "compare", {"clocks": f"{clock},horvath2013", "data": store}, {"by": "sex", "reference": reference}
    yield "trace", {"what": clock}, {"reference": reference}
    yield "ewas", {"data": store}, {"formula": "age + sex"}
    yield "ewas, 90 breeds", {"data": store}, {"formula": "age + sex"} | related
    yield "ewas, 5 factors", {"data": store}, {"formula": "age + sex", "factors": 5}
    yield "relate", {"data": store}, {"traits": "weight"} | related
    yield "deconvolve", {"data": store}, {"cells": cells}
    yield "simulate", {}, {"samples": inputs.shape[0], "cpgs": inputs.shape[1]}
    yield "export", {"clock": "horvath2013"}, {}
    yield "scan", {"fasta": folder / files["genome"]}, {}


def sixty_studies(inputs, text):
    sheet = inputs.fresh("commands").with_name("studies.csv")
    inputs.cohort.samples.assign(study=[f"study {row % 60}" for row in range(inputs.shape[0])]).to_csv(sheet)
    yield "train", {"data": inputs.store}, {"samples": sheet}
    yield "train, 60 studies left out", {"data": inputs.store}, {"samples": sheet, "folds": "study"}


def both_ways(inputs, text, calls=every_command):
    seconds = {}
    for label, arguments, options in calls(inputs, text):
        name = label.partition(",")[0]
        out, flags = f"commands/{label}", [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        command = [*CPGTRACE, name, *arguments.values(), *flags, "--out", inputs.folder / out]
        whole = once(command)["seconds"]
        out, start = inputs.fresh(out), time.perf_counter()
        getattr(cpgtrace, name)(out=out, **arguments, **options)
        seconds[label] = f"{whole:.1f} / {time.perf_counter() - start:.1f}"
        print(inputs.folder.name, label, seconds[label], file=sys.stderr)
    return seconds


if __name__ == "__main__":
    work, real = (Path(name).resolve() for name in sys.argv[1:])
    cpgtrace.demo(Inputs(work, 1, 1).fresh("demo"))
    for words in (["--help"], ["clocks"], ["demo", "--out", Inputs(work, 1, 1).fresh("demo")]):
        print(f"{words[0]}: {timed([*CPGTRACE, *words], lambda: Inputs(work, 1, 1).fresh('demo'))['seconds']:.2f}")
    shape = open_store(cpgtrace.ingest(real, work / "real.zarr"))["beta"].shape
    columns = {"real": both_ways(Inputs(work, *shape), real)}
    for shape in SHAPES:
        inputs = Inputs(work, *shape)
        columns[inputs.folder.name] = both_ways(inputs, inputs.text)
    inputs = Inputs(work, 1_200, 5_000)
    columns[inputs.folder.name] = both_ways(inputs, None, sixty_studies)
    print(pd.DataFrame(columns).fillna("").to_string())
