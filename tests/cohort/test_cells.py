import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from support import R, assert_tables_fit_their_schemas, from_r, simulated, stored, write

import cpgtrace
from cpgtrace import InputError
from cpgtrace.cohort.cells import deconvolve
from cpgtrace.readers.cell_reference import PANELS, cell_reference


def test_fractions_and_p_values_agree_with_quadprog():
    found, expected = cpgtrace.deconvolve(R / "mixtures.csv", cells=R / "cell_types.csv"), from_r("fractions")
    np.testing.assert_allclose(found[expected.columns[:-1]], expected.iloc[:, :-1], atol=1e-6)
    np.testing.assert_allclose(found["cells_p"], expected["cells_p"], rtol=1e-4)
    assert found["cells_p"].lt(0.05).tolist() == [True, True, True, False]


@given(seed=st.integers(0, 10_000), types=st.integers(2, 12), noise=st.sampled_from([0, 0.02, 0.3]))
def test_fractions_agree_with_scipys_nnls_whatever_is_missing(seed, types, noise):
    random = np.random.default_rng(seed)
    # Types that are nearly mixtures of one another are often dropped too early, and must come back.
    profiles = random.random((80, 3)) @ random.dirichlet([1] * 3, types).T + random.normal(0, 0.02, (80, types))
    betas = random.dirichlet([0.2] * types, 8) @ profiles.T + random.normal(0, noise, (8, 80))
    betas[random.random(betas.shape) < 0.2] = np.nan
    found = deconvolve(betas, pd.DataFrame(profiles), pd.RangeIndex(8)).to_numpy()[:, :types]
    for fractions, sample in zip(found, betas, strict=True):
        # With a sum of 1 the residual is (profiles - sample) w, so the solution is a multiple of this one.
        design = np.vstack([(profiles - sample[:, None])[~np.isnan(sample)], np.ones(types)])
        weights = optimize.nnls(design, np.eye(len(design))[-1])[0]
        np.testing.assert_allclose(fractions, weights / weights.sum(), atol=1e-6)


@pytest.mark.parametrize("name", PANELS)
def test_each_panel_gives_back_a_mixture_of_its_own_cells(request, monkeypatch, name):
    if PANELS[name].sha256:
        monkeypatch.setenv("CPGTRACE_MIRROR", str(request.getfixturevalue("data") / "mirror"))
    profiles = cell_reference(name)
    shares = np.random.default_rng(0).dirichlet(np.ones(profiles.shape[1]), 3)
    found = cpgtrace.deconvolve((profiles @ shares.T).add_prefix("S"), cells=name.upper().replace("-", "_"))
    np.testing.assert_allclose(found[profiles.columns], shares, atol=1e-4)
    assert {"Mono", "Epithelial"} & set(profiles)


def test_an_unknown_panel_is_refused_with_the_list():
    with pytest.raises(InputError, match="The panels are: blood, "):
        cell_reference("liver")


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda cells: cells.assign(NK=cells["NK"].map("~{}".format)), "cells.csv: .*NK"),
        (lambda cells: cells.assign(NK=(100 * cells["NK"]).round()), "cells.csv: .*NK"),
        (lambda cells: cells.assign(NK=cells["NK"].iloc[2:]), "Left out 2 of 30 CpGs"),
        (lambda cells: 100 * cells, "from the percent scale"),
    ],
)
def test_what_is_dropped_from_a_reference_or_converted_is_a_warning(tmp_path, change, warning):
    path = write(tmp_path / "cells.csv", change(from_r("cell_types")).to_csv())
    with pytest.warns(cpgtrace.DataWarning, match=warning):
        cell_reference(path)


def test_a_cell_type_without_values_is_named(tmp_path):
    path = write(tmp_path / "cells.csv", from_r("cell_types").assign(NK=np.nan).to_csv())
    with pytest.raises(InputError, match="no values for NK"):
        cell_reference(path)


def test_a_reference_without_cpg_ids_says_so(tmp_path):
    with pytest.raises(InputError, match="no ids in its column of CpGs"):
        cell_reference(write(tmp_path / "cells.csv", "cpg,B,T\n" + ",0.1,0.9\n,0.8,0.3\n" * 4))


@pytest.fixture
def confounded():
    """Cases have more B cells, and differ from controls in nothing else."""
    random, samples = np.random.default_rng(0), simulated(120, 1)[1]
    profiles = from_r("cell_types")
    hidden = pd.DataFrame(random.uniform(0.1, 0.9, (200, 4)), columns=profiles.columns).rename("cg1{:07d}".format)
    shares = np.array([random.dirichlet([20 if case else 5, 10, 10, 20]) for case in samples["status"] == "case"])
    betas = (pd.concat([profiles, hidden]) @ shares.T).set_axis(list(samples.index), axis=1)
    betas.iloc[30:] += random.normal(0, 0.02, (200, 120))
    return betas.clip(0, 1), samples, hidden


def test_fractions_remove_their_confounding_from_an_ewas(confounded):
    betas, samples, _ = confounded
    plain, adjusted = (
        cpgtrace.ewas(betas, samples=samples, formula="status", cells=cells)["status_p"][30:].lt(0.05).mean()
        for cells in (None, R / "cell_types.csv")
    )
    assert plain > 0.6 and adjusted < 0.1


def test_fractions_remove_their_confounding_from_age_acceleration(confounded, tmp_path):
    betas, samples, hidden = confounded
    clock = write(tmp_path / "clock.csv", f"cpg,coefficient\n(Intercept),9\n{hidden.eval('B - Mono').idxmax()},90\n")
    plain, adjusted = (
        cpgtrace.predict(clock, betas, samples=samples, adult_age=0, cells=cells)
        for cells in (None, R / "cell_types.csv")
    )
    gaps = [
        np.ptp(ages["acceleration_residual"].groupby(samples["status"].to_numpy()).mean()) for ages in (plain, adjusted)
    ]
    assert gaps[0] > 8 and gaps[1] < 1
    pd.testing.assert_series_equal(plain["predicted_age"], adjusted["predicted_age"])
    np.testing.assert_allclose(adjusted[["cells_B", "cells_T", "cells_NK", "cells_Mono"]].sum(axis=1), 1)


def test_a_reference_that_does_not_suit_the_data_adjusts_nothing():
    betas, samples = simulated(40, 60)
    with pytest.raises(InputError, match="does not suit this data"):
        cpgtrace.ewas(betas, samples=samples, formula="age", cells=R / "cell_types.csv")


def test_a_job_adjusts_the_cohorts_that_the_reference_suits_and_names_the_others(confounded, tmp_path):
    betas, samples, hidden = confounded
    ageing = simulated(120, 60)[0].rename(lambda cpg: cpg.replace("cg0", "cg2"))
    stored(
        tmp_path, pd.concat([betas, ageing]), samples.assign(family=np.arange(120) // 3, weight=np.arange(120) % 7 + 1)
    )
    others, sheet = simulated(30, 60, seed=1)
    stored(
        tmp_path,
        pd.concat(
            [others, others.set_axis(ageing.index), simulated(30, 200, seed=1)[0].set_axis(hidden.index)]
        ).add_prefix("x"),
        sheet.rename("x{}".format),
        "other",
    )
    job = f"""
        cohorts = [{{ source = "cohort.zarr" }}, {{ name = "other", source = "other.zarr", role = "validate" }}]
        cells.reference = '{R / "cell_types.csv"}'
        relatedness = {{ by = "family", permutations = 0 }}
        ewas.formula = "status"
        biological_age.weight = "weight"
        train = {{ models = ["pacemaker", "linear"], test_share = 0.3, repeats = 2 }}
    """
    run = cpgtrace.run(write(tmp_path / "job.toml", job), tmp_path / "out")
    assert run.table("ewas")["status_p"][30:230].lt(0.05).mean() < 0.1
    assert run.table("groups").query("cohort == 'training data'")["adjusted_for"].eq("age and cell types").all()
    assert "Nothing was adjusted for cell types in other" in run.report.read_text("utf-8")
    assert_tables_fit_their_schemas(run)
