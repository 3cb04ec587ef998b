"""References of purified cells: the named panels, and users' own tables."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cpgtrace.cohort.cells import CPGS_PER_TYPE
from cpgtrace.cohort.scale import TO_BETA, ScaleEvidence
from cpgtrace.errors import InputError, listing, warn
from cpgtrace.readers.opened import SourceInput
from cpgtrace.readers.opening import open_input
from cpgtrace.reference.probes import probe_names
from cpgtrace.runtime.addresses import fixed_file
from cpgtrace.runtime.catalogue import fetch, is_download

_BUNDLED = Path(__file__).with_name("panels")
_EWASTOOLS = "https://raw.githubusercontent.com/hhhh5/ewastools/8e92bc59fb20039ac7a468f1ce37122f717427c9/data"


@dataclass(frozen=True)
class Panel:
    """A `file` that comes with cpgtrace or, if it has a `sha256`, one of the R package ewastools."""

    file: str
    credit: str
    sha256: str = ""


PANELS = {
    "blood": Panel("450K_reinius_12_reference.csv", "Reinius et al. 2012"),
    "blood-epic": Panel("EPIC_salas_18_reference.csv", "Salas et al. 2018"),
    "blood-12": Panel("twelve_cell_deconv.csv", "Salas et al. 2022"),
    "blood-reinius": Panel(
        "Reinius.txt", "Reinius et al. 2012", "73dc0525522dc3226bc6aa16e5ee3f79b450a73dcd2a631f815d37b9a2f2dd15"
    ),
    "blood-salas": Panel(
        "Salas.txt", "Salas et al. 2018", "e1b7b6923ca8f0b5d9a60b7516f7c15b3b8c43bd4056983339acc5b12ecfc03a"
    ),
    "cord-blood": Panel(
        "Bakulski.txt", "Bakulski et al.", "ee42a95aa3bba445359ca25bd0f86b68bdc8e823b60c6373caec10714a1a7396"
    ),
    "cord-blood-gervin": Panel(
        "Gervin.txt", "Gervin et al.", "c02c12f0c6cdb271d44bdd32fb26510a2bae9be1bb99a1dc21e733dfbd03fb65"
    ),
    "saliva": Panel(
        "saliva.txt", "Middleton et al.", "0fe971e024639dcebbfcab7d66e780d1fc6eaa9c18d7a715154c902448378c1c"
    ),
    "saliva-epic": Panel(
        "salivaEPIC.txt", "Middleton et al.", "a1ac589d8857d60f6d1eeb64f6c4cf9abcb886e6e9b04434b4e76978d90abaea"
    ),
}
# One name for each cell type, whichever panel it is from.
_TYPE_NAMES = {
    "neutrophil": "Neu",
    "GR": "Gran",
    "monocyte": "Mono",
    "MO": "Mono",
    "nk_cell": "NK",
    "b_cell": "B",
    "cd4_t_cell": "CD4T",
    "CD4": "CD4T",
    "cd8_t_cell": "CD8T",
    "CD8": "CD8T",
    "Epithelial cells": "Epithelial",
}


def panel_name(name: object) -> str | None:
    """The panel that a user means, whatever the letter case and hyphens, or None. A `Path` always means a file."""
    if not isinstance(name, str):
        return None
    plain = re.sub("[-_ ]", "", name.lower())
    return next((panel for panel in PANELS if panel.replace("-", "") == plain), None)


def cell_reference_file(name: object) -> Path:
    """The file of a panel's name, a path or an address, downloaded first if need be."""
    if known := panel_name(name):
        panel = PANELS[known]
        if not panel.sha256:
            return _BUNDLED / panel.file
        terms = (
            f'The panel {known} has the cells of {panel.credit}, from the R package ewastools (licence "Unlimited").'
        )
        return fixed_file(f"{_EWASTOOLS}/{panel.file}", sha256=panel.sha256, name=known, terms=terms).fetch()
    text = str(name)
    if re.fullmatch(r"[\w -]+", text) and not is_download(text) and not Path(text).is_file():
        raise InputError(f"{text} is neither a file nor a panel of cell types. The panels are: {', '.join(PANELS)}.")
    return fetch(text)


def cell_reference(name: object) -> pd.DataFrame:
    """CpG x cell type betas, by a panel's name or from any table that could hold a cohort."""
    reference = read_cell_reference(cell_reference_file(name))
    return reference.rename(columns=_TYPE_NAMES) if panel_name(name) else reference


def read_cell_reference(path: Path) -> pd.DataFrame:
    """CpG x cell type betas, at the CpGs that every type has."""
    with open_input(path) as opened:
        if not isinstance(opened, SourceInput):
            raise InputError(f"{path} is a store; a cell reference is a table of CpGs by cell types.")
        pieces, types = list(opened.source.rows(None)), opened.samples.index
    values, evidence = np.concatenate([rows.values for rows in pieces]), ScaleEvidence(types)
    evidence.add(values)
    names = probe_names([cpg for rows in pieces for cpg in rows.cpgs])
    scale = evidence.decide(opened.scale, str(path))
    profiles = pd.DataFrame(TO_BETA[scale](values), names, types).groupby(level=0, sort=False).mean()
    if list(profiles.index) == [""]:
        raise InputError(f"{path} has no ids in its column of CpGs.")
    if empty := list(types[profiles.isna().all().to_numpy()]):
        raise InputError(f"{path} has no values for {listing(empty)}. Fill them in, or remove the cell type.")
    reference = profiles.dropna().astype(float)

    # A column that is left out may be a cell type, whose share the others would then take.
    notes = list(opened.notes)
    if scale != "beta":
        notes.append(f"Converted values from the {scale} scale to betas.")
    if incomplete := len(profiles) - len(reference):
        notes.append(f"Left out {incomplete:,} of {len(profiles):,} CpGs, which lack a value for some cell type.")
    for note in notes:
        warn(f"The cell reference {path.name}: {note}")
    if len(types) < 2 or len(reference) < CPGS_PER_TYPE * len(types):
        raise InputError(f"{path} needs two or more cell types, and {CPGS_PER_TYPE} complete CpGs for each.")
    return reference
