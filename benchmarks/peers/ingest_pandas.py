"""A series matrix to Zarr, the plain way."""

import gzip
import sys

import pandas as pd
import xarray as xr

with gzip.open(sys.argv[1], "rt") as file:
    header = next(number for number, line in enumerate(file, 1) if line.startswith("!series_matrix_table_begin"))
table = pd.read_csv(sys.argv[1], sep="\t", skiprows=header, index_col=0).iloc[:-1].astype("float32")
coords = {"sample": table.columns.to_numpy(object), "cpg": table.index.to_numpy(object)}
xr.Dataset({"beta": (("sample", "cpg"), table.to_numpy().T)}, coords).to_zarr(sys.argv[2], mode="w", zarr_format=2)
