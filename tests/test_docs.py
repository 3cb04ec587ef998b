"""The manual's examples run, in the order in which a user would meet them."""

import re
import shlex

import pandas as pd
from support import ROOT, simulated, write
from typer.testing import CliRunner

from cpgtrace.cli import app
from cpgtrace.job import Job
from cpgtrace.simulation.cohort import SimulatedCohort
from cpgtrace.simulation.study import write_study


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL)


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    betas, samples = simulated(90, 200)
    betas.iloc[:, :60].to_csv("betas.csv")
    betas.iloc[:, 60:].to_csv("new.csv")
    samples.to_csv("samples.csv")
    files, truth = write_study(SimulatedCohort(90, 200), tmp_path)
    write(
        tmp_path / "reference.toml", "[reference]\n" + "".join(f"{part} = '{name}'\n" for part, name in files.items())
    )
    write(tmp_path / "job.toml", blocks("jobs", "toml")[0])
    write(tmp_path / "cpgs.txt", "\n".join(truth.cpgs))
    write(tmp_path / "tested.txt", "\n".join(betas.index))
    _, chrom, position = pd.read_csv(files["manifest"], sep="\t").iloc[0]
    (tmp_path / "calls").mkdir()
    pd.DataFrame([[chrom, position, position, 50, 6, 6]]).to_csv(
        "calls/SIM00001.cov.gz", sep="\t", header=False, index=False
    )

    for page in ("data", "jobs", "predict", "outputs"):
        for line in "".join(blocks(page, "sh")).splitlines():
            result = CliRunner().invoke(
                app, shlex.split(line.replace("*", "SIM00001"), comments=True)[1:], catch_exceptions=False
            )
            assert result.exit_code == 0, f"{line}\n{result.output}"
        for code in blocks(page, "python"):
            exec(code, {})
    assert len(pd.read_csv("ages.csv").dropna(subset="acceleration_residual")) == 30


def test_every_setting_is_in_the_manual():
    schema, page = Job.model_json_schema(), (ROOT / "docs" / "jobs.md").read_text("utf-8")
    names = {name for section in [schema, *schema["$defs"].values()] for name in section["properties"]}
    assert not [name for name in names if not re.search(rf"[`.\[\n]{name}\b", page)]
