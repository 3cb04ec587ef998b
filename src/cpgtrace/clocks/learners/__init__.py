"""Every learner, by the name that jobs use."""

from cpgtrace.clocks.learners.base import Learner
from cpgtrace.clocks.learners.boosters import GradientBoosting, LightGBM, XGBoost
from cpgtrace.clocks.learners.classical import BayesianRidge, LinearRegression, SupportVectors
from cpgtrace.clocks.learners.elastic_net import ElasticNet
from cpgtrace.clocks.learners.kernel import KernelRidge

LEARNERS: dict[str, type[Learner]] = {
    "elastic_net": ElasticNet,
    "kernel_ridge": KernelRidge,
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "gradient_boosting": GradientBoosting,
    "bayesian_ridge": BayesianRidge,
    "linear": LinearRegression,
    "svr": SupportVectors,
}
