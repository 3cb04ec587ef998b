from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cpgtrace
from cpgtrace import DataWarning, InputError
from cpgtrace.clock import prediction
from cpgtrace.clock.clock import Outcome, make_clock
from cpgtrace.clock.finishing import Covariate, Covariates, Logistic
from cpgtrace.clock.folder import write_clock
from cpgtrace.clock.intervals import Interval
from cpgtrace.clock.prediction import score_samples
from cpgtrace.clock.predictors import Linear, Member
from cpgtrace.clock.steps import Needs, Preparation
from cpgtrace.explain.contributions import contributions
from cpgtrace.readers.opened import Input
from cpgtrace.readers.opening import open_input
from cpgtrace.workflow.predict.choosing import choose_clocks, usual_preprocessing
from cpgtrace.workflow.predict.scoring import score_clocks

MEANS = pd.Series([0.5, 0.2], ["cg01", "cg02"])


def linear(coefficients, intercept, adult_age=None, **settings):
    member = Member(Linear(np.array(coefficients, float), intercept), np.arange(2), adult_age)
    return make_clock("test", MEANS, {"linear": member}, **settings)


def risk(**sex):
    terms = (Covariate("age", slope=0.02), Covariate("sex", levels={"female": 0.0, "male": 0.5}, **sex))
    outcome = Outcome("probability", unit="probability", name="status", case="case")
    return linear([4, -2], -3, after=[Covariates(terms), Logistic()], outcome=outcome)


@dataclass(frozen=True)
class MinusControl(Preparation):
    kind: ClassVar[str] = "minus_control"

    @property
    def needs(self):
        return Needs(cpgs=pd.Index(["cg09"]))

    def apply(self, flow):
        return replace(flow, values=flow.values - flow.values[:, flow.features.get_indexer(self.needs.cpgs)])


def test_ages_and_intervals_stop_at_the_floor():
    clock = linear([20, 0], -5, floor=0.0, interval=Interval([0, 10], [3, 3], 5, 2))
    scores = score_samples(clock, np.array([[0.0, 0.2], [0.3, 0.2], [0.9, 0.2]]))
    np.testing.assert_allclose(scores[["value", "lower"]], [[0, 0], [1, 0], [13, 10]])
    np.testing.assert_allclose(scores["upper"], [3, 4, 16])


@given(st.lists(st.tuples(*[st.one_of(st.floats(0, 1), st.just(np.nan))] * 2), min_size=1, max_size=5))
def test_contributions_add_up_through_every_kind_of_step(rows):
    betas = np.array(rows)
    samples = pd.DataFrame({"age": 50.0, "sex": "Male"}, range(len(betas)))
    for clock in (linear([20, 5], -8, floor=0.0), linear([9, -5], -4, adult_age=20, floor=0.0), risk()):
        values, baseline = contributions(clock, betas, samples=samples)
        np.testing.assert_allclose(baseline + values.sum(axis=1), clock.predict(betas, samples=samples), atol=1e-4)


def test_a_cpg_that_only_a_first_step_needs_is_read_but_is_no_part_of_the_coverage():
    clock = linear([10, 10], 0).with_first_step(MinusControl(), pd.Series({"cg09": 0.1}))
    assert list(clock.cpgs.index) == ["cg01", "cg02", "cg09"]
    assert clock.predict(np.array([[0.5, 0.4, 0.1]])) == pytest.approx([7])
    assert clock.coverage(np.array([[0.5, 0.4, np.nan]])) == [1]


def test_a_saved_clock_of_risk_uses_age_and_sex_and_says_which_sample_lacks_them(tmp_path):
    betas = pd.DataFrame([[0.75] * 3, [0.5] * 3], MEANS.index, list("ABC"))
    samples = pd.DataFrame({"age": [50, 50, 50], "sex": ["female", "male", None]}, list("ABC"))
    write_clock(risk(), tmp_path / "risk")
    values = cpgtrace.predict(tmp_path / "risk", betas, samples=samples, contributions=tmp_path / "parts.csv")
    assert list(values)[:8] == ["sample_id", "clock", "value", "unit", "lower", "upper", "coverage", "note"]
    np.testing.assert_allclose(values["value"], [0.5, 1 / (1 + np.exp(-0.5)), np.nan], atol=1e-6)
    assert values["note"].tolist() == ["", "", "the clock needs its sex"]
    parts = pd.read_csv(tmp_path / "parts.csv")
    np.testing.assert_allclose(parts[["baseline", *MEANS.index]].sum(axis=1, skipna=False), parts["value"], atol=1e-6)

    write_clock(risk(usual=0.25), tmp_path / "risk")
    last = cpgtrace.predict(tmp_path / "risk", betas, samples=samples).loc["C"]
    assert last["value"] == pytest.approx(1 / (1 + np.exp(-0.25)))
    assert "training average" in last["note"]
    with pytest.raises(InputError, match=r"age and sex.*--samples"):
        cpgtrace.predict(tmp_path / "risk", betas)


def test_a_clock_remembers_its_idat_processing_and_warns_of_another(tmp_path, monkeypatch):
    write_clock(replace(linear([10, 10], 0), preprocessing="noob"), tmp_path / "clock")
    chosen = choose_clocks(tmp_path / "clock")
    assert usual_preprocessing(chosen) == "noob"
    monkeypatch.setattr(Input, "processing", "raw")
    with open_input(MEANS.to_frame("A")) as opened, pytest.warns(DataWarning, match="with noob, but .* with raw"):
        score_clocks(chosen, opened)


def test_scores_do_not_depend_on_the_size_of_a_batch(monkeypatch):
    betas = np.random.default_rng(0).choice([0.1, 0.7, np.nan], (50, 2))
    samples = pd.DataFrame({"age": np.arange(50.0), "sex": ["female", "male"] * 25})
    whole = score_samples(risk(), betas, samples=samples, min_coverage=0.5)
    monkeypatch.setattr(prediction, "_CELLS_PER_BATCH", 14)
    pd.testing.assert_frame_equal(score_samples(risk(), betas, samples=samples, min_coverage=0.5), whole)
