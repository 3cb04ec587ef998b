"""A series matrix to Zarr, the plain way."""

import sys

import xarray as xr
from series_matrix import read_table

table = read_table(sys.argv[1]).astype("float32")
coords = {"sample": table.columns.to_numpy(object), "cpg": table.index.to_numpy(object)}
xr.Dataset({"beta": (("sample", "cpg"), table.to_numpy().T)}, coords).to_zarr(sys.argv[2], mode="w", zarr_format=2)
