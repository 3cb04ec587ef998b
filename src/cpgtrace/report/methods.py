"""The methods, in words, with the settings that were actually used."""

from collections.abc import Sequence
from importlib.metadata import version

from cpgtrace.clocks.recipe import Recipe, Step
from cpgtrace.clocks.training import Training
from cpgtrace.motifs.matrices import PSEUDOCOUNT, Motif
from cpgtrace.reference.bundle import Reference
from cpgtrace.report.page import Block, Section, paragraph
from cpgtrace.tracing.enrichment import LARGEST_TERM, SMALLEST_TERM
from cpgtrace.tracing.links import NEAR_GENE, PROMOTER_DOWNSTREAM, PROMOTER_UPSTREAM


def _step(step: Step) -> str:
    how = {
        "variance": "variance",
        "correlation": "correlation with age",
        "recurrence": f"how often they were among the {step.top} best correlated within a {step.within}",
        "xgboost": "XGBoost's total gain",
        "stepwise": "forward stepwise regression",
    }
    return f"the top {' or '.join(f'{count:,}' for count in step.counts)} by {how[step.by]}"


def _folds(recipe: Recipe, training: Training) -> str:
    train, splits = recipe.train, training.splits
    if train.test_share:
        design = (
            f"{train.repeats} random splits that each held out {train.test_share:.0%}"
            + f" of every {train.within}" * bool(train.within)
        )
    elif isinstance(train.folds, str):
        design = f"cross-validation over the {len(splits.outer)} values of {train.folds}"
    else:
        design = f"{train.folds}-fold cross-validation balanced by age" + f", repeated {train.repeats} times" * (
            train.repeats > 1
        )
    return design + f", keeping each {splits.donor_column} on one side" * bool(splits.donor_column)


def _training(recipe: Recipe, training: Training, cpgs: int) -> list[Block]:
    train, screen, clock = recipe.train, recipe.screen, training.clock
    excluded = f" CpGs on {', '.join(screen.exclude_chromosomes)} were excluded." * bool(screen.exclude_chromosomes)
    listed = f" Only a fixed list of {len(screen.cpgs):,} CpGs was used." * bool(screen.cpgs)
    selected = f" Learners were given {', then '.join(map(_step, recipe.select))}." * (
        train.learners != ["elastic_net"]
    )
    searched = "".join(f" A grid search chose {settings} for {name}." for name, settings in training.searched.items())

    def described(name: str) -> str:
        settings = train.learner(name, recipe.seed).get_params()
        shown = ", ".join(
            f"{key} {value}" for key, value in settings.items() if value and key not in ("adult_age", "random_state")
        )
        return name + f" ({shown})" * bool(shown)

    weights = (
        " + ".join(f"{weight:.2f} \N{MULTIPLICATION SIGN} {name}" for name, (weight, _) in clock.members.items()) or "0"
    )
    return [
        paragraph(
            f"Models were trained with cpgtrace {version('cpgtrace')} on {training.splits.sets.shape[1]:,} "
            f"samples and {cpgs:,} CpGs, "
            f"and judged by {_folds(recipe, training)} (seed {recipe.seed}).{excluded}{listed} Within each "
            "training set, CpGs that "
            f"were nearly constant or missing in more than {screen.max_missing:.0%} of samples were dropped, "
            "and other gaps took "
            f"the training mean.{selected}"
            + " The elastic net saw all remaining CpGs." * ("elastic_net" in train.learners)
            + f" Ages were log-transformed below {train.adult_age:g} years." * train.transform_age
        ),
        paragraph(
            f"The learners were {'; '.join(map(described, train.learners))}.{searched}"
            + " Penalties and stacking weights were learned on inner folds of each training set." * recipe.nested
            + f" The clock's method, {clock.name}, was fixed beforehand. Refitted on all samples, "
            f"it is {weights} {clock.intercept:+.2f} "
            "years. Its intervals are conformal, from out-of-fold errors scaled by predicted age. "
            "Contributions are TreeSHAP "
            "values for trees, exact Shapley values for linear members, and Aumann-Shapley values for the kernel."
        ),
    ]


def _biology(reference: Reference, motifs: Sequence[Motif]) -> list[Block]:
    sentences = []
    if reference.traces:
        sentences.append(
            f"CpGs were linked to genes by promoters ({PROMOTER_UPSTREAM:,} bp before to "
            f"{PROMOTER_DOWNSTREAM} bp after a TSS), by "
            "published enhancer links or else an enhancer's nearest TSS, "
            f"and by lying in or within {NEAR_GENE / 1000:g} kb of a gene."
        )
    if reference.gene_sets:
        sentences.append(
            f"Terms with {SMALLEST_TERM} to {LARGEST_TERM} background genes were tested by CpG "
            "(hypergeometric) and by gene (weighted by "
            "probes per gene); the larger p-value was kept and adjusted by Benjamini and Hochberg's method."
        )
    if motifs:
        sentences.append(
            "Both strands were scanned for "
            f"{', '.join(f'{motif.label} at {motif.min_score:.3g} bits' for motif in motifs)}, scoring "
            f"log₂ odds against a uniform background with {PSEUDOCOUNT} added to each count."
        )
    if reference.files:
        sentences.append(
            f"Reference data{f' ({reference.build})' * bool(reference.build)}: "
            f"{'; '.join(f'{part}, {name}' for part, name in reference.files.items())}."
        )
    return [
        paragraph(
            " ".join(sentences) or "No reference data was given, so CpGs were not traced and no genome was scanned."
        )
    ]


def methods_section(
    recipe: Recipe, training: Training, cpgs: int, reference: Reference, motifs: Sequence[Motif]
) -> Section:
    return Section("Methods", [], _training(recipe, training, cpgs) + _biology(reference, motifs))


def trace_methods_section(reference: Reference, motifs: Sequence[Motif]) -> Section:
    return Section("Methods", [], _biology(reference, motifs))
