"""Horvath's clock by biolearn: SERIES_MATRIX OUT.csv"""

import sys

import pandas as pd
from biolearn.data_library import GeoData
from biolearn.model_gallery import ModelGallery
from series_matrix import read_table

betas = read_table(sys.argv[1])
ages = ModelGallery().get("Horvathv1").predict(GeoData(pd.DataFrame(index=betas.columns), betas))
ages.set_axis(["predicted_age"], axis=1).to_csv(sys.argv[2])
