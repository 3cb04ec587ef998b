"""Train DNA-methylation age clocks and trace them to CpGs, enhancers, genes and processes."""

from cpgtrace.api import (
    deconvolve,
    demo,
    ewas,
    export,
    ingest,
    list_clocks,
    plan,
    predict,
    relate,
    run,
    scan,
    simulate,
    trace,
    train,
)
from cpgtrace.errors import InputError
from cpgtrace.progress import show_progress

__all__ = [
    "InputError",
    "deconvolve",
    "demo",
    "ewas",
    "export",
    "ingest",
    "list_clocks",
    "plan",
    "predict",
    "relate",
    "run",
    "scan",
    "show_progress",
    "simulate",
    "trace",
    "train",
]
