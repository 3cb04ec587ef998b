"""The result tables: what each holds, and the columns that it always has. `schemas/` is generated from this."""

from typing import NamedTuple


class Table(NamedTuple):
    """`columns` is a line of `name:type`, with s for text, n for a number and a for either. Others may follow."""

    about: str
    columns: str

    @property
    def types(self) -> dict[str, str]:
        return dict(column.split(":") for column in self.columns.split())


_ERRORS = "mean_abs_error:n median_abs_error:n rmse:n r2:n r:n mse:n samples:n"
_AGES = "sample_id:s predicted_age:n lower:n upper:n coverage:n"
TABLES = {
    "metrics": Table(
        "Out-of-fold errors in years, by model. Row `clock` is the saved clock's method.", f"model:s {_ERRORS}"
    ),
    "fold_metrics": Table(
        "Errors in each fold, on its test and its training samples.", f"model:s part:s repeat:n fold:a {_ERRORS}"
    ),
    "predictions": Table(
        "Out-of-fold ages: the clock's, then a column per model, then the clock's 90% interval.",
        "sample_id:s age:n fold:a predicted_age:n",
    ),
    "comparisons": Table(
        "Mean absolute error of model_a minus model_b, with a bootstrap interval over donors and tests over folds.",
        "model_a:s model_b:s difference:n lower:n upper:n t:n t_p:n wilcoxon:n wilcoxon_p:n corrected_t:n "
        "corrected_t_p:n",
    ),
    "validation": Table(
        "The saved clock on validation cohorts, and published clocks on all cohorts.",
        f"cohort:s model:s {_ERRORS} coverage:n inside_interval:n note:s",
    ),
    "validation_predictions": Table("The ages behind validation.csv.", f"cohort:s model:s {_AGES} age:n"),
    "groups": Table(
        "Error and acceleration by group, and the difference from the reference group with its 95% interval.",
        "cohort:s column:s group:a samples:n mean_abs_error:n mean_acceleration:n reference:a adjusted_for:s "
        "difference:n lower:n upper:n p:n",
    ),
    "samples": Table(
        "Quality control of each training sample, and whether it was used.", "sample_id:s used:s age:n missing:n"
    ),
    "duplicates": Table(
        "Samples that two cohorts share.", "cohort:s sample_id:s other_cohort:s other_sample_id:s found_by:s"
    ),
    "platforms": Table(
        "CpGs and loci that cohorts share.",
        "cohort_a:s cohort_b:s cpgs_a:n cpgs_b:n shared_cpgs:n loci_a:n loci_b:n shared_loci:n",
    ),
    "cpgs": Table("The clock's CpGs, most important first.", "cpg:s mean_abs_shap:n weight:n"),
    "trace": Table("Links from CpGs to genes.", "cpg:s enhancer:s gene:s evidence:s source:s distance:n tss:n score:n"),
    "reach": Table("What each kind of evidence links to a gene.", "evidence:s cpgs:n cpg_share:n weight_share:n"),
    "enrichment": Table(
        "Terms that the tested CpGs reach, by p-value.",
        "term:s name:s p:n fdr:n genes_found:n genes_expected:n genes_in_term:n cpgs_found:n cpgs_expected:n genes:s "
        "represented_by:s",
    ),
    "flows": Table(
        "Each CpG's importance, carried to genes and processes. It is in years wherever those are known.",
        "cpg:s enhancer:s gene:s evidence:s term:s process:s share:n flow:n",
    ),
    "sample_years": Table(
        "What makes each sample older than expected for its age.", "sample_id:s level:s name:s years:n"
    ),
    "group_years": Table(
        "The same as a mean for each group.", "column:s group:a samples:n level:s name:s years:n se:n"
    ),
    "island_profile": Table(
        "Motif hits around island starts.", "motif:s offset:n observed:n expected:n lower:n upper:n"
    ),
    "ages": Table("What `cpgtrace predict` writes.", _AGES),
}
