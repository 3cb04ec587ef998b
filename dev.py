"""Set up .venv if need be, then run the tests, the linters or any cpgtrace command in it.

python3 dev.py demo
python3 dev.py test [PYTEST OPTIONS]
python3 dev.py lint
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def call(*command, cwd=None):
    if status := subprocess.call(command, cwd=cwd):
        sys.exit(status)


def set_up():
    stamp, wanted = ROOT / ".venv" / "installed.toml", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print("Installing cpgtrace and its libraries into .venv; this takes a few minutes, once.", flush=True)
        call(sys.executable, "-m", "venv", ROOT / ".venv")
        call(PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[test,lint]", cwd=ROOT)
        stamp.write_bytes(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cpgtrace needs Python 3.11 or newer.")
    set_up()
    task, *options = sys.argv[1:] or ["--help"]
    if task == "test":
        call(PYTHON, "-m", "pytest", "--numprocesses", "2", "--dist", "loadfile", *options, cwd=ROOT)
    elif task == "lint":
        for tool in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]):
            call(PYTHON, "-m", *tool, cwd=ROOT)
    else:
        call(PYTHON, "-m", "cpgtrace", task, *options)
