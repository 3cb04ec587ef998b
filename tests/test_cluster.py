import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import QUICK_TOML, command, write

import cpgtrace
from cpgtrace import InputError, cluster
from cpgtrace.cohort import delimited, store
from cpgtrace.explain import cohort as explaining
from cpgtrace.motifs import scan
from cpgtrace.simulation.cohort import SimulatedCohort
from cpgtrace.simulation.study import write_study


@pytest.mark.parametrize("workers", [None, 2])
def test_a_local_cluster_listens_on_loopback_only(workers):
    with cluster.Compute(workers=workers).connect():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts = [
            own.laddr.ip
            for process in processes
            for own in process.net_connections()
            if own.status == psutil.CONN_LISTEN
        ]
    assert len(hosts) >= 3
    assert set(hosts) == {"127.0.0.1"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, cohort = tmp_path_factory.mktemp("study"), SimulatedCohort(70, 2_500, missing=0.02)
    cohort.write_series_matrix(folder / "matrix.txt.gz")
    reference = "".join(f"{part} = '{name}'\n" for part, name in write_study(cohort, folder)[0].items())
    return write(folder / "job.toml", f"[[cohorts]]\nsource = 'matrix.txt.gz'\n{QUICK_TOML}[reference]\n{reference}")


@pytest.fixture(scope="module")
def usual(job):
    return cpgtrace.run(job, job.parent / "usual")


def assert_same_results(folder, usual):
    assert (folder / "motif_hits.bed").read_bytes() == (usual.folder / "motif_hits.bed").read_bytes()
    for path in usual.folder.glob("*.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(folder / path.name), pd.read_csv(path), rtol=1e-5, atol=1e-6, obj=path.name
        )


def test_results_depend_on_neither_chunk_sizes_nor_the_number_of_workers(job, usual, tmp_path, monkeypatch):
    sizes = [(store, "TILE_BYTES", 30_000), (store, "BLOCK_BYTES", 100_000), (delimited, "BLOCK_BYTES", 50_000)]
    for module, name, size in [
        *sizes,
        (scan, "PIECE_BASES", 99_991),
        (scan, "TASK_BASES", 500_000),
        (explaining, "SAMPLES_PER_TASK", 11),
    ]:
        monkeypatch.setattr(module, name, size)
    assert_same_results(cpgtrace.run(job, tmp_path / "out", workers=1).folder, usual)


def test_a_running_scheduler_and_its_workers_give_the_same_results(job, usual, tmp_path):
    dask, found = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--scheduler-file", found]
    commands = [[dask, "scheduler", "--port", "0", *common], *[[dask, "worker", "--nthreads", "1", *common]] * 2]
    processes = [subprocess.Popen(own, cwd=tmp_path, stderr=subprocess.DEVNULL) for own in commands]
    try:
        deadline = time.monotonic() + 60
        while not (found.exists() and found.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        done = command(
            "run", job.name, "--out", "remote", "--scheduler", json.loads(found.read_text())["address"], cwd=job.parent
        )
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("Report: remote/report.html\n")
    assert all(line.endswith(" s") for line in done.stderr.splitlines()), "nothing but the stages is logged"
    assert_same_results(job.parent / "remote", usual)


def test_worker_processes_start_from_a_script_without_a_main_guard(tmp_path):
    write(tmp_path / "genome.fa", ">1\nCCGTAAACAACC\n")
    script = write(tmp_path / "script.py", "import cpgtrace\nprint(len(cpgtrace.scan('genome.fa', workers=1)))\n")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_an_absent_scheduler_is_named(job, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        cpgtrace.run(job, tmp_path / "out", scheduler="tcp://127.0.0.1:9")
