"""The biological processes of an ontology in OBO."""

import io
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cpgtrace.errors import InputError, listing, warn
from cpgtrace.reference.completeness import ends_within_a_line, reading_whole
from cpgtrace.runtime.files import opened_text

# The rest, such as definitions and synonyms, is most of the file and of the time to parse it.
_NEEDED_LINES = (
    *("[", "ontology:", "id:", "alt_id:", "name:", "namespace:"),
    *("is_a:", "relationship: part_of", "is_obsolete:"),
)


class Processes(NamedTuple):
    """The live terms' `names` by id, and their numbers in that order by any of their ids.

    `parents` has a (child, parent) pair of numbers for each is_a and part_of.
    """

    names: pd.Series
    number_of: dict[str, int]
    parents: list[tuple[int, int]]


def read_processes(path: Path) -> Processes:
    """The terms of the biological_process namespace that are not obsolete."""
    import obonet  # It loads networkx, which jobs without an ontology need not wait for.

    with reading_whole(path, "an ontology in OBO"):
        with opened_text(path) as file:
            lines = [line for line in file if line.startswith(_NEEDED_LINES) or not line.strip()]
        graph = obonet.read_obo(io.StringIO("".join(lines)))
        terms = {term: tags for term, tags in graph.nodes(data=True) if tags.get("namespace") == "biological_process"}
        if not terms:
            raise InputError(f"{path} has no biological_process terms.")
        # A term that is only named as a parent has no tags. GO's own files define every one.
        if undefined := [term for term, tags in graph.nodes(data=True) if not tags]:
            fault = f"{path} does not define the terms {listing(undefined, 3)}, which others in it belong to."
            if ends_within_a_line(path):
                raise InputError(fault)
            warn(f"{fault} It may be cut short.")
    number = {term: place for place, term in enumerate(terms)}
    former = {former_id: number[term] for term, tags in terms.items() for former_id in tags.get("alt_id", [])}
    return Processes(
        names=pd.Series({term: tags.get("name", term) for term, tags in terms.items()}, dtype="str"),
        number_of=former | number,
        parents=[(number[child], number[parent]) for child, parent in graph.edges() if {child, parent} <= terms.keys()],
    )
