"""Every learner, by the name that jobs use."""

from cpgtrace.clocks.learners.base import Learner
from cpgtrace.clocks.learners.bayesage import BayesAge, BayesAgeCounts
from cpgtrace.clocks.learners.boosters import GradientBoosting, LightGBM, XGBoost
from cpgtrace.clocks.learners.classical import BayesianRidge, LinearRegression, SupportVectors
from cpgtrace.clocks.learners.elastic_net import ElasticNet
from cpgtrace.clocks.learners.kernel import KernelRidge
from cpgtrace.clocks.learners.lasso import SparseLasso, WhitenedLasso
from cpgtrace.clocks.learners.pacemaker import Pacemaker

LEARNERS: dict[str, type[Learner]] = {
    "elastic_net": ElasticNet,
    "kernel_ridge": KernelRidge,
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "gradient_boosting": GradientBoosting,
    "bayesian_ridge": BayesianRidge,
    "linear": LinearRegression,
    "svr": SupportVectors,
    "sparse_lasso": SparseLasso,
    "whitened_lasso": WhitenedLasso,
    "pacemaker": Pacemaker,
    "bayesage": BayesAge,
    "bayesage_counts": BayesAgeCounts,
}
