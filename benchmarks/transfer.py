"""Default clocks on other laboratories' data, with and without the repair step, beside cv.glmnet.

    python benchmarks/transfer.py COHORTS_FOLDER WORK_FOLDER

A cohort is a folder with betas.csv.gz (CpG x sample) and samples.csv. Needs R with glmnet. Clocks that are already in
the work folder are used again.
"""

import subprocess
import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cpgtrace
from cpgtrace.clock.folder import read_clock
from cpgtrace.evaluation.reliability import reliability

COHORTS, WORK = map(Path, sys.argv[1:])
GLMNET = Path(__file__).parent / "peers" / "transfer_glmnet.R"
SHARED = "hannum_shared"
PLANTED_YEARS = 5


class Pair(NamedTuple):
    source: str
    target: str
    condition: str = "age >= 0"


# The cohort `parkinson` is the study GSE111629, which `blood10` and `blood11` hold too.
ADULTS = "age >= 20 and study != 'GSE111629'"
PAIRS = [
    Pair("hannum", "parkinson"),
    Pair("hannum", "blood10", ADULTS),
    Pair("hannum", "blood11", "age >= 20"),
    Pair(SHARED, "parkinson"),
    Pair(SHARED, "blood10", ADULTS),
    Pair("blood10", "hannum"),
    Pair("parkinson", "hannum"),
    Pair("blood11", "hannum", "age < 55"),
]
FURTHER_PAIRS = [
    Pair("parkinson", "blood10", "age >= 35 and study != 'GSE111629'"),
    Pair("hannum", "blood11", "study == 'GSE42861'"),
    Pair("hannum", "blood11", "study == 'GSE51032'"),
    Pair("hannum", "blood10", "study == 'GSE59065'"),
    Pair("hannum", "blood10", "study == 'GSE61496'"),
]
OUTSIDERS = [
    Pair("parkinson", "blood10", "age < 12"),
    Pair("hannum", "blood10", "age < 12"),
    Pair("hannum", "example55"),
    Pair("parkinson", "example55"),
    Pair("hannum", "polar_bear"),
]
SOURCES = ["hannum", SHARED, "blood10", "blood11", "parkinson"]


@cache
def cohort(name):
    """sample x CpG betas, and the sample sheet. `SHARED` is `hannum` on the CpGs that `parkinson` has."""
    if name == SHARED:
        betas, samples = cohort("hannum")
        return betas[cohort("parkinson")[0].columns], samples
    samples = pd.read_csv(COHORTS / name / "samples.csv", dtype={"sample_id": str}, index_col="sample_id")
    return pd.read_csv(COHORTS / name / "betas.csv.gz", index_col=0).T.loc[samples.index], samples


def target_of(pair):
    betas, samples = cohort(pair.target)
    chosen = samples.query(pair.condition)
    return betas.loc[chosen.index], chosen


@cache
def trained(source):
    """The folder of the default clock of a cohort."""
    folder = WORK / source / "clock"
    if not folder.exists():
        betas, samples = cohort(source)
        cpgtrace.train(betas.T, folder.parent, samples=samples, folds="fold")
    return folder


def both_ways(source, betas):
    """The ages of sample x CpG `betas` with and without the repair step."""
    clock = read_clock(trained(source))
    values = betas.reindex(columns=clock.cpgs.index).to_numpy()
    ages = {"with": clock.predict(values), "without": replace(clock, steps=clock.steps[1:]).predict(values)}
    return pd.DataFrame(ages, betas.index)


def predicted(pair):
    """The table of `predict`, which is given no ages, joined by each sample's `age` and whether it is `inside`."""
    betas, samples = target_of(pair)
    table = cpgtrace.predict(trained(pair.source), betas.T).assign(age=samples["age"])
    return table.assign(inside=table["age"].between(table["lower"], table["upper"]))


def glmnet_error(pair):
    training, training_samples = cohort(pair.source)
    betas, samples = target_of(pair)
    paths = [WORK / "glmnet_training.csv", WORK / "glmnet_target.csv"]
    training_samples[["age"]].join(training).to_csv(paths[0])
    samples[["age"]].join(betas.reindex(columns=training.columns)).to_csv(paths[1], na_rep="NA")
    return float(subprocess.check_output(["Rscript", GLMNET, *paths]))


def accuracy(pair):
    table = predicted(pair)
    errors = table["predicted_age"] - table["age"]
    unrepaired = both_ways(pair.source, target_of(pair)[0])["without"]
    baseline = glmnet_error(pair)
    return {
        "samples": len(table),
        "coverage": table["coverage"].mean(),
        "glmnet": baseline,
        "without": (unrepaired - table["age"]).abs().mean(),
        "with": errors.abs().mean(),
        "ratio": errors.abs().mean() / baseline,
        "bias": errors.mean(),
        "inside": table["inside"].mean(),
        "width": (table["upper"] - table["lower"]).mean(),
        "given an age": errors.notna().mean(),
        "foreignness": table["foreignness"].median(),
    }


def warned(pair):
    table = predicted(pair)
    has_note = table["note"].fillna("").ne("")
    return {
        "samples": len(table),
        "with a note": has_note.mean(),
        "with a note or inside": (has_note | table["inside"]).mean(),
        "foreignness": table["foreignness"].median(),
    }


def planted_years(pair):
    """What is found after every CpG is moved as far as it moves in some years in the training cohort."""
    training, training_samples = cohort(pair.source)
    per_year = training.apply(lambda betas: betas.cov(training_samples["age"])) / training_samples["age"].var()

    def found(betas):
        older = (betas + PLANTED_YEARS * per_year).clip(0, 1)
        return (both_ways(pair.source, older) - both_ways(pair.source, betas)).mean()

    return {"at home, without": found(training)["without"], **found(target_of(pair)[0])}


def sotos_acceleration(source):
    """The mean residual of the cases from the line through the controls of their study."""
    betas, samples = target_of(Pair(source, "blood10", "study == 'GSE74432'"))
    controls, cases = samples["status"].eq("Control"), samples["status"].eq("Sotos")

    def acceleration(ages):
        line = np.polyfit(samples["age"][controls], ages[controls], 1)
        return (ages - np.polyval(line, samples["age"]))[cases].mean()

    return both_ways(source, betas).apply(acceleration)


def replicate_gaps(source):
    """The gap within a pair of technical replicates, and the spread between people that it should be set against."""
    betas, samples = cohort("replicates")
    ages, pairs = both_ways(source, betas), pd.factorize(samples["donor"])[0]
    donors = ages.groupby(pairs)
    gaps = donors.max() - donors.min()
    draws = np.random.default_rng(0).integers(len(gaps), size=(4_000, len(gaps)))
    changes = np.median(gaps["with"].to_numpy()[draws], axis=1) - np.median(gaps["without"].to_numpy()[draws], axis=1)
    return pd.concat(
        {
            "median gap": gaps.median(),
            "its change": pd.Series(np.quantile(changes, [0.025, 0.975]), ["from", "to"]),
            "SD of people": donors.mean().std(),
            "ICC, %": ages.apply(lambda values: 100 * reliability(values.to_numpy(), pairs).icc),
        }
    )


def show(title, measure, cases):
    table = pd.DataFrame({case: measure(case) for case in cases}).T
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)
    return table


warnings.simplefilter("ignore")
WORK.mkdir(parents=True, exist_ok=True)
results = show("Mean absolute error in years", accuracy, PAIRS)
print(
    f"Geometric mean of the ratios: {np.exp(np.log(results['ratio']).mean()):.3f} "
    f"({np.exp(np.log(results['without'] / results['glmnet']).mean()):.3f} without the step). "
    f"Inside: {results['inside'].mean():.0%}, at worst {results['inside'].min():.0%}. "
    f"Mean width: {results['width'].mean():.1f} years."
)
show("Further pairs", accuracy, FURTHER_PAIRS)
show("Children, brain (example55) and another species", warned, OUTSIDERS)
show(f"{PLANTED_YEARS} planted years", planted_years, PAIRS)
show("Acceleration in Sotos syndrome, in years", sotos_acceleration, ["hannum", SHARED, "parkinson"])
show("Technical replicates, in years", replicate_gaps, SOURCES)
