"""A whole job, stage after stage. What can be refused is refused before any long work."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cpgtrace.clocks.clock import save_clock
from cpgtrace.clocks.published import load_clock
from cpgtrace.clocks.training import cross_validate
from cpgtrace.cluster import Compute, require_visible
from cpgtrace.cohort.counts import CallFilter
from cpgtrace.cohort.inputs import holds_calls
from cpgtrace.job import CohortEntry, Job
from cpgtrace.pipeline.accuracy import TRAINING, judge_elsewhere, judge_models
from cpgtrace.pipeline.biology import Biology, check_locations, explain, load_reference
from cpgtrace.pipeline.cohorts import allowed_cpgs, check_samples, load_cohorts
from cpgtrace.pipeline.folder import Draft, Run, check_folder, drafting
from cpgtrace.pipeline.loading import local_files, open_input
from cpgtrace.pipeline.quality import control_quality
from cpgtrace.progress import say
from cpgtrace.reference import catalogue
from cpgtrace.reference.genome import open_genome
from cpgtrace.report.methods import methods_section
from cpgtrace.report.page import Section, write_report


def _opening(job: Job, entry: CohortEntry, in_memory: Mapping[str, Any]) -> Any:
    data = local_files(in_memory.get("data", entry.source))
    needs_genome = job.reference.genome and isinstance(data, list) and holds_calls(data[0])
    genome = open_genome(catalogue.fetch(str(job.reference.genome))) if needs_genome else None
    calls = CallFilter(entry.min_depth, entry.max_missing, genome)
    return open_input(data, in_memory.get("samples", entry.samples), entry.age, entry.scale, calls)


def public_settings(settings: Any) -> Any:
    """The settings without the passwords and signatures that URLs may carry."""
    from cpgtrace.reference.download import public

    if isinstance(settings, dict):
        return {key: public_settings(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return [public_settings(value) for value in settings]
    return public(settings) if isinstance(settings, str) and "://" in settings else settings


def run_job(
    job: Job,
    out: Path,
    compute: Compute,
    in_memory: Mapping[str, Any] | None = None,
    opening_section: Callable[[Draft], Section] | None = None,
) -> Run:
    """`in_memory` may hold the `data` or `samples` of a job's only cohort. `opening_section` reads the draft."""
    in_memory = in_memory or {}
    check_folder(out)
    named = [
        name for entry in job.cohorts for name in [*entry.source * ("data" not in in_memory), entry.samples] if name
    ]
    for name in [*named, *job.reference.locations.values()]:
        catalogue.check(name)
    published = {name.lower(): load_clock(name) for name in job.train.published}

    with ExitStack() as stack:
        client = stack.enter_context(compute.connect())
        inputs = {entry.name: stack.enter_context(_opening(job, entry, in_memory)) for entry in job.cohorts}
        check_samples(job, inputs)
        draft = stack.enter_context(drafting(out))
        draft.record |= {"settings": public_settings(job.model_dump(mode="json")), "seed": job.seed, "clock": job.clock}
        with draft.stage("reference"):
            reference, motifs = load_reference(job, draft)
        stores = [Path(own.name) for own in inputs.values() if own.stored]
        for path in [out, *stores, *([reference.genome.fasta, reference.genome.index] if reference.genome else [])]:
            require_visible(client, path)

        with draft.stage("ingest"):
            cohorts = load_cohorts(job, inputs, draft, reference.manifest)
        check_locations(cohorts.training.cpgs, reference)
        allowed = allowed_cpgs(job, cohorts.training.cpgs, reference.manifest)
        with draft.stage("quality control"):
            cohort, quality = control_quality(client, job, cohorts, reference.manifest, draft)
        for note in draft.record["notes"]:
            say(note)
        simulated = draft.record["simulated"] = any(
            "simulated" in own.samples and own.samples["simulated"].eq("yes").any() for own in cohorts.each.values()
        )

        with draft.stage("train"):
            training = cross_validate(client, cohort, job, allowed)
            accuracy = judge_models(job, training, draft)
        with draft.stage("explain"):
            tests = [split.test for split in training.splits.outer]
            explanation = explain(client, cohort, training.clock, training.fold_clocks, tests, draft)
            slope = np.polyfit(training.predictions["age"], training.predictions["predicted_age"], 1)[0]
            explanation, cpgs = replace(explanation, out_of_fold_slope=slope), explanation.cpgs
            training = replace(training, clock=replace(training.clock, cpgs=training.clock.cpgs[["mean"]].join(cpgs)))
            save_clock(training.clock, draft.path / "clock")
        draft.record["searched"] = training.searched
        elsewhere = judge_elsewhere(
            job, training, {TRAINING: cohort} | cohorts.validation, published, reference.manifest, draft
        )
        background = training.clock.background
        assert background is not None
        tested = cpgs.index[cpgs["weight"] > 0][: job.trace.top]
        biology = Biology(cpgs.join(training.sites), tested, background, reference, job, draft, explanation).run(
            client, motifs, job.seed
        )

        with draft.stage("report"):
            methods = methods_section(job, training, len(cohort.cpgs), reference, motifs)
            opening = opening_section(draft) if opening_section else None
            subtitle = f"{len(cohort.samples):,} samples, {len(cohort.cpgs):,} CpGs"
            sections = [opening, accuracy, *biology, *elsewhere, quality, methods]
            write_report(draft.path / "report.html", job.name, subtitle, sections, simulated, job.report.per_sample)
    return Run(out)
