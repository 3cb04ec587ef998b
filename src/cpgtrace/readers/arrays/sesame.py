"""SeSAMe's signals of one sample (a SigDF), written out as a table."""

import numpy as np

from cpgtrace.readers.arrays.single import ArrayFile, array_format, places_of
from cpgtrace.readers.columns import sample_name
from cpgtrace.readers.format import DataFile
from cpgtrace.tabular.cells import Cells

_TEXT = ["probe_id", "col", "mask"]
_SIGNALS = ["mg", "mr", "ug", "ur"]


def _plan(file: DataFile) -> ArrayFile:
    text = places_of(_TEXT, file.layout)

    def betas(cells: Cells) -> np.ndarray:
        """A type I probe has both signals in its colour, G or R. Type II is methylated in green and not in red."""
        _, colour, mask = (
            np.char.upper(cells.text[place].to_numpy(zero_copy_only=False).astype(str)) for place in text
        )
        methylated_green, methylated_red, unmethylated_green, unmethylated_red = cells.numbers.T
        methylated = np.select([colour == "G", colour == "R"], [methylated_green, methylated_red], unmethylated_green)
        unmethylated = np.where(colour == "G", unmethylated_green, unmethylated_red)
        with np.errstate(invalid="ignore"):
            values = np.maximum(methylated, 1) / np.maximum(methylated + unmethylated, 2)
        is_usable = np.isin(colour, ["G", "R", "2"]) & ~np.isin(mask, ["TRUE", "T", "1"])
        return np.where(is_usable, values, np.nan)[:, None]

    return ArrayFile(
        layout=file.layout,
        samples=[sample_name(file.path.name)],
        text=text,
        numbers=places_of(_SIGNALS, file.layout),
        betas=betas,
        note="Converted SeSAMe's signals to betas as M / (M + U). Masked probes are missing.",
    )


SIGNALS = array_format(
    name="sesame-signals",
    title="SeSAMe's signals of single samples",
    proves=lambda file: {*_TEXT, *_SIGNALS} <= {name.lower() for name in file.layout.header},
    plan=_plan,
)
