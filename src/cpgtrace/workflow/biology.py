"""From a clock's CpGs to biology: tracing them, explaining samples along their links, and scanning for motifs."""

from dataclasses import dataclass

import pandas as pd

from cpgtrace.clock.clock import AGE, Outcome
from cpgtrace.cohort.dataset import sample_table
from cpgtrace.cohort.people import person_codes
from cpgtrace.evaluation.groups import by_group
from cpgtrace.reference.manifest import locate
from cpgtrace.results.cpgs import first_genes
from cpgtrace.results.groups import Groups
from cpgtrace.results.tracing import Tracing
from cpgtrace.runtime.executor import Executor
from cpgtrace.tracing.enrichment import findings
from cpgtrace.tracing.flows import UNASSIGNED
from cpgtrace.tracing.trace import Trace, trace_cpgs
from cpgtrace.workflow.cpgs import describe_cpgs, placed
from cpgtrace.workflow.explanation import Explanation, explain_samples
from cpgtrace.workflow.folder import Draft
from cpgtrace.workflow.references import References
from cpgtrace.workflow.summaries import people_in_groups
from cpgtrace.workflow.validation import TRAINING

_GIVEN_DATA = "the data"


@dataclass(frozen=True)
class Subject:
    """The CpGs to follow, most important first, with a `weight` and, if known, `mean_abs_shap`.

    `tested` are those that count as selected, out of `background`. A clock on a cohort has an `explanation`.
    `outcome` is what the clock predicts, and `cells` has the fractions that its groups were adjusted for.
    """

    cpgs: pd.DataFrame
    tested: pd.Index
    background: pd.Index
    explanation: Explanation | None = None
    outcome: Outcome = AGE
    cells: pd.DataFrame | None = None


def tracing_result(trace: Trace, cpgs: pd.Index, *, unit: str | None = None) -> Tracing:
    """The links and flows of `cpgs`. Flows are in `unit`, or else shares of the weight."""
    return Tracing(
        tested=trace.tested,
        background=trace.background,
        enriched=[] if trace.enrichment is None else list(findings(trace.enrichment)["name"]),
        unit=unit,
        unassigned=UNASSIGNED,
        trace=trace.links,
        reach=trace.reach,
        flows=trace.routes[trace.routes["cpg"].isin(cpgs)].rename(columns={"weight": "flow"}),
        enrichment=trace.enrichment,
    )


def _groups_to_divide(explanation: Explanation, draft: Draft) -> pd.DataFrame | None:
    """The rows of groups.csv for the explained cohort. A job has compared its groups; otherwise that is done now."""
    if explanation.held_out:
        found = [result.groups for result in draft.results if isinstance(result, Groups)]
        return found[0][found[0]["cohort"] == TRAINING] if found else None
    if explanation.clock.outcome.kind != "age":
        return None
    samples = sample_table(explanation.cohort)
    people = person_codes(samples)
    groups = by_group(pd.Series(explanation.predicted, samples.index), samples, people)
    groups = groups.assign(cohort=_GIVEN_DATA, people=people_in_groups(groups, samples, people))
    draft.add(Groups(cohort_people={_GIVEN_DATA: len(set(people))}, groups=groups))
    return groups


def follow_cpgs(executor: Executor, subject: Subject, references: References, draft: Draft, seed: int = 0) -> None:
    """Run every stage that the reference data allows. Each adds its result to `draft`, and columns to the CpGs."""
    reference, explanation, trace = references.data, subject.explanation, None
    outcome = explanation.clock.outcome if explanation else subject.outcome
    sites = locate(subject.cpgs.index, reference.manifest)
    cpgs = subject.cpgs.join(placed(sites, reference.islands, explanation))
    if reference.traces:
        with draft.stage("trace"):
            unit = outcome.unit if "mean_abs_shap" in cpgs else None
            weights = cpgs["mean_abs_shap" if unit else "weight"]
            routed = explanation.explainer.cpgs if explanation else cpgs.index
            trace = trace_cpgs(weights, subject.tested, subject.background, reference, routed)
            cpgs["genes"] = trace.genes
            draft.add(tracing_result(trace, cpgs.index, unit=unit))
    if explanation and explanation.explains_samples:
        with draft.stage("explain samples"):
            people, stability = explain_samples(
                explanation,
                trace.routes if trace else None,
                levels=["gene", "process"] if reference.gene_sets else ["gene"],
                genes=first_genes(cpgs),
                top=len(subject.tested),
                groups=_groups_to_divide(explanation, draft),
                cells=subject.cells,
            )
            cpgs = cpgs.join(stability)
            draft.add(people)
    if reference.genome:
        from cpgtrace.workflow.motifs import scan_motifs  # It loads numba.

        with draft.stage("scan"):
            motifs, near_cpgs = scan_motifs(
                executor,
                reference.genome,
                references.motifs,
                sites=sites,
                leading=sites.loc[subject.tested.intersection(sites.index, sort=False)],
                probes=locate(subject.background) if reference.manifest is None else reference.manifest,
                islands=reference.islands,
                folder=draft.path,
                seed=seed,
            )
            cpgs = cpgs.join(near_cpgs)
            draft.add(motifs)
    draft.add(describe_cpgs(cpgs, outcome, trace, explanation))
