"""Train DNA-methylation age clocks and trace them to CpGs, enhancers, genes and processes."""

from cpgtrace.api import demo, export, ingest, list_clocks, plan, predict, run, scan, simulate, trace, train
from cpgtrace.errors import InputError
from cpgtrace.progress import show_progress

__all__ = [
    "InputError",
    "demo",
    "export",
    "ingest",
    "list_clocks",
    "plan",
    "predict",
    "run",
    "scan",
    "show_progress",
    "simulate",
    "trace",
    "train",
]
