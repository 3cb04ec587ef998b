"""Kaulagi and Chavan's recipe with the libraries' defaults and selection inside the folds.

SERIES_MATRIX AGES_AND_FOLDS.csv OUT.csv
"""

import sys

import pandas as pd
import shap
from lightgbm import LGBMRegressor
from series_matrix import read_table
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
from xgboost import XGBRegressor

betas, samples = read_table(sys.argv[1]).T, pd.read_csv(sys.argv[2], index_col="sample_id")
ages = samples["age"]


def ranked(train):
    variable = betas.loc[train].var().nlargest(9_800).index
    importance = XGBRegressor().fit(betas.loc[train, variable], ages[train]).feature_importances_
    return pd.Series(importance, variable).sort_values(ascending=False).index


def models():
    both = [("xgboost", XGBRegressor()), ("lightgbm", LGBMRegressor(verbose=-1))]
    stacks = {"stack_ridge": StackingRegressor(both, Ridge()), "stack_svr": StackingRegressor(both, SVR())}
    return dict(both) | {"average": VotingRegressor(both)} | stacks


predicted = pd.DataFrame(index=ages.index)
for _, test in samples.groupby("fold").groups.items():
    train = ages.index.difference(test)
    best = ranked(train)
    for count in (25, 50, 100):
        x = betas[best[:count]]
        for name, model in models().items():
            predicted.loc[test, f"{name}_top{count}"] = model.fit(x.loc[train], ages[train]).predict(x.loc[test])
predicted.sub(ages, axis=0).abs().mean().rename_axis("model").rename("mean_abs_error").to_csv(sys.argv[3])

x = betas[ranked(ages.index)[:50]]
for member in models()["stack_ridge"].fit(x, ages).estimators_:
    print(pd.DataFrame(shap.TreeExplainer(member).shap_values(x), columns=x.columns).abs().mean().nlargest(10))
