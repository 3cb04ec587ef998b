import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import R, command, from_r, simulated, stored, write

import cpgtrace
from cpgtrace import InputError
from cpgtrace.association import regression
from cpgtrace.association.significance import false_discovery_rates, inflation
from cpgtrace.cohort import matrices, store
from cpgtrace.cohort.matrices import block_slices
from cpgtrace.simulation.breeds import simulate_breeds

FORMULA = "age * weight + age / lifespan + sex + batch"
R_NAMES = {"I(age/lifespan)": "age/lifespan", "sexmale": "sex", "batchy": "batch[y]", "batchz": "batch[z]"}
ON_TREE = {"tree": R / "tree.nwk", "related_by": "breed"}


def ewas(**options):
    options = {"samples": R / "samples.csv", "formula": FORMULA} | options
    return cpgtrace.ewas(R / "betas.csv", **options).set_index("cpg")


@pytest.mark.parametrize(
    ("method", "options", "tolerance"),
    [
        ("lm", {}, 1e-4),
        ("gls", ON_TREE | {"heritability": 0.5}, 1e-4),
        ("boxcox", {"boxcox": True}, 1e-4),
        # One CpG's likelihood is so flat that rounding decides between two neighbouring values of h.
        ("reml", ON_TREE, 0.025),
    ],
)
def test_estimates_and_tests_agree_with_r_with_and_without_missing_values(method, options, tolerance):
    found, expected = ewas(reduced="age + sex", **options), from_r("ewas").loc[method].set_index("cpg")
    for term, by_r in expected.groupby("term"):
        name = R_NAMES.get(term, term)
        np.testing.assert_allclose((found[f"{name}_estimate"] - by_r["estimate"]) / by_r["se"], 0, atol=tolerance)
        np.testing.assert_allclose(found[f"{name}_se"], by_r["se"], rtol=tolerance)
        np.testing.assert_allclose(found[f"{name}_p"], by_r["p"], rtol=max(2 * tolerance, 1e-3))
    if method != "reml":
        np.testing.assert_allclose(found["reduced_lr"], by_r["lr"], rtol=1e-3)
        np.testing.assert_allclose(found["reduced_lr_p"], stats.chi2.sf(by_r["lr"], 5), rtol=1e-3)
    if extra := {"lm": "batch_p", "boxcox": "boxcox", "reml": "h"}.get(method):
        np.testing.assert_allclose(found[extra], by_r["extra"], atol=tolerance)
    assert found["samples"].tolist() == [48] * 5 + [46, 44, 42, 40, 38]


def test_filling_a_few_gaps_finds_the_same_h_as_leaving_them_out(tmp_path, monkeypatch):
    breeds = simulate_breeds(200, 300)
    betas = breeds.betas.mask(np.random.default_rng(0).random(breeds.betas.shape) < 0.03)
    options = {"formula": "weight", "tree": write(tmp_path / "tree.nwk", breeds.tree), "related_by": "breed"}
    filled = cpgtrace.ewas(betas, samples=breeds.samples, **options)
    monkeypatch.setattr(regression, "_MOST_FILLED", 0)
    exact = cpgtrace.ewas(betas, samples=breeds.samples, **options)
    assert 0 < (filled["h"] - exact["h"]).abs().mean() < 0.003


def test_the_fdr_of_a_reduced_model_rests_on_the_exact_f_test():
    found = ewas(formula="age + batch", reduced="age")
    np.testing.assert_allclose(found["reduced_lr_p_checked"], found["batch_p"], rtol=1e-6)
    assert (found["reduced_lr_p"] < found["batch_p"]).all()


def test_fdr_agrees_with_scipy_and_chance_has_no_inflation():
    p = np.random.default_rng(0).random(20_000)
    np.testing.assert_allclose(false_discovery_rates(np.append(p**3, np.nan))[:-1], stats.false_discovery_control(p**3))
    assert inflation(p) == pytest.approx(1, abs=0.04)


def on_breeds(breeds, folder, **options):
    options |= {"samples": breeds.samples, "formula": "age * weight + sex"}
    tree = write(folder / "tree.nwk", breeds.tree)
    plain = cpgtrace.ewas(breeds.betas, **options)
    return plain, cpgtrace.ewas(breeds.betas, tree=tree, related_by="breed", **options)


@pytest.mark.parametrize("seed", range(2))
def test_related_breeds_inflate_least_squares_but_not_the_corrected_test(tmp_path, seed):
    plain, corrected = on_breeds(simulate_breeds(200, 4_000, seed=seed), tmp_path, boxcox=seed % 2 == 1)
    assert plain["age:weight_p"].lt(0.05).mean() > 0.1
    assert 0.04 <= corrected["age:weight_p"].lt(0.05).mean() <= 0.07
    small = corrected[corrected["weight_p"] < 0.01]
    assert (small["weight_p_checked"] > small["weight_p"]).all()


def test_a_planted_interaction_is_found(tmp_path):
    breeds = simulate_breeds(200, 2_000, planted=40)
    corrected = on_breeds(breeds, tmp_path)[1]
    found = corrected["cpg"][corrected["age:weight_fdr"] <= 0.05]
    assert breeds.planted.isin(found).mean() > 0.9
    assert found.isin(breeds.planted).mean() > 0.85


def test_shuffled_dogs_are_rejected_at_about_the_nominal_rate(data, tmp_path):
    dogs, rates = cpgtrace.ingest(data / "cohorts/dog/betas.csv.gz", tmp_path / "dogs.zarr"), []
    sheet, tree = pd.read_csv(data / "cohorts/dog/samples.csv"), data / "phylogeny/breed188_nj.nwk"
    for seed in range(5):
        shuffled = sheet.assign(sample_id=np.random.default_rng(seed).permutation(list(sheet["sample_id"])))
        options = {"formula": "age * weight_kg + sex", "tree": tree, "related_by": "tree_code", "boxcox": True}
        rates.append(cpgtrace.ewas(dogs, samples=shuffled, **options)["age:weight_kg_p"].lt(0.05).mean())
    assert 0.03 < np.mean(rates) < 0.08


def test_results_do_not_depend_on_blocks_workers_or_the_order_of_the_sheet(tmp_path, monkeypatch):
    betas, samples = simulated(40, 700, missing=0.03)
    samples["family"] = np.arange(40) // 2
    options = {"formula": "age + sex", "related_by": "family", "boxcox": True}
    whole = cpgtrace.ewas(betas, samples=samples, **options)
    monkeypatch.setattr(store, "TILE_BYTES", 1)
    monkeypatch.setattr(matrices, "BLOCK_BYTES", 1)
    assert len(block_slices(stored(tmp_path, betas).variables["beta"])) > 10
    split = cpgtrace.ewas(tmp_path / "cohort.zarr", samples=samples[::-1], workers=2, **options)
    pd.testing.assert_frame_equal(split, whole, rtol=1e-3, atol=1e-5)


def test_cpgs_and_samples_that_cannot_be_tested_are_left_empty_and_change_no_other():
    betas, samples = simulated(32, 8)
    clean = cpgtrace.ewas(betas.iloc[:, 1:], samples=samples[1:], formula="age + sex")
    samples.loc[samples.index[0], "sex"] = None
    betas.iloc[0], betas.iloc[1], betas.iloc[2, 4:] = 0.5, np.nan, np.nan
    betas.iloc[3, samples["sex"].eq("male").to_numpy()] = np.nan
    found = cpgtrace.ewas(betas, samples=samples, formula="age + sex")
    assert found[["age_p", "sex_fdr"]][:4].isna().all(axis=None)
    np.testing.assert_allclose(found["age_p"][4:], clean["age_p"][4:], rtol=1e-4)


def test_a_formula_means_the_same_however_it_is_written():
    usual = ewas(formula="age + weight + age:weight")
    pd.testing.assert_frame_equal(ewas(formula="beta ~ 1 + age*`weight`"), usual)
    np.testing.assert_allclose(ewas(formula="Age + weight + I(age * weight)")["age*weight_p"], usual["age:weight_p"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "age + height"}, "no column 'height'"),
        ({"formula": "age +"}, "cannot be read at its end"),
        ({"formula": "__import__('os')"}, "cannot be read"),
        ({"formula": "age + I(2 * age)"}, "follows from the formula's other terms"),
        ({"formula": "log(age - 5)"}, "no finite value"),
        ({"formula": "age / sex"}, "must hold numbers"),
        ({"formula": "age", "reduced": "sex"}, "not a smaller part"),
        ({"heritability": 0.5}, "needs the samples' relatedness"),
        ({"tree": R / "tree.nwk"}, "--related-by"),
        ({"out": R / "samples.csv"}, "would be overwritten"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        ewas(**options)


def test_a_plain_ewas_loads_nothing_that_only_tracing_and_reports_need():
    betas, samples = str(R / "betas.csv"), str(R / "samples.csv")
    code = (
        f"import sys, cpgtrace; cpgtrace.ewas({betas!r}, samples={samples!r}, formula='age');"
        "print({'scipy.stats', 'networkx', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


def test_the_command_writes_the_table_and_the_plots_and_leaves_nothing_else(tmp_path):
    options = "--samples", R / "samples.csv", "--formula", "age + sex", "--report", "plots.html", "--out", "sites.csv"
    done = command("ewas", R / "betas.csv", *options, cwd=tmp_path)
    assert done.returncode == 0 and "inflation factor" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plots.html", "sites.csv"]
    assert (tmp_path / "sites.csv").read_text().startswith("cpg,age_estimate,age_se,age_p,age_fdr,sex_estimate,")
    assert all(
        f'id="{name}-1"' in (tmp_path / "plots.html").read_text("utf-8") for name in ("manhattan", "qq", "volcano")
    )
