"""The table of enriched processes, for a clock's CpGs or an association study's hits."""

import pandas as pd

from cpgtrace.errors import listing
from cpgtrace.report.blocks import Block, Column, table
from cpgtrace.results.base import p_value

_FEWEST_TERMS = 10


def leading_terms(
    enrichment: pd.DataFrame, caption: str, *, significant: int, most: int, count_like_terms: bool = False
) -> Block:
    """The terms that represent those like them: the `significant` ones up to `most`, or else the first few."""
    leading = enrichment[enrichment["term"] == enrichment["represented_by"]]
    leading = leading[: max(_FEWEST_TERMS, min(significant, most))]
    if count_like_terms:
        leading = leading.assign(like_terms=leading["term"].map(enrichment["represented_by"].value_counts()) - 1)
    columns: dict[str, str | Column] = {
        "name": "Process",
        "term": "Term",
        "genes_found": "Genes",
        "genes_expected": "Expected",
        "p": Column("p", p_value),
        "fdr": Column("FDR", p_value),
        "like_terms": "Like terms",
        "genes": Column("Which genes", lambda genes: listing(genes.split(";"), 4)),
    }
    return table(leading, columns, caption)
