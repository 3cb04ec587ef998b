"""Reading a series matrix the plain way, which is also biolearn's."""

import gzip

import pandas as pd


def read_table(path):
    """CpG x sample."""
    with gzip.open(path, "rt") as file:
        header = next(number for number, line in enumerate(file, 1) if line.startswith("!series_matrix_table_begin"))
    return pd.read_table(path, skiprows=header, index_col=0).iloc[:-1]
