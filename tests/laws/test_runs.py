"""Lazy equals eager, and resumed equals fresh: a run gives one answer however it is made."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tidyresample as tr
from tests.laws.catalogue import (
    LAZY_ROUTES,
    LAZY_TABLES,
    LIBRARIES,
    MODELS,
    TABLES,
    cases,
    each_case,
    new_rows,
    untidy,
)
from tests.laws.support import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
CASES = list(cases())


@each_case(CASES)
def test_lazy_equals_eager(case):
    model, table, _ = case
    seed = CASES.index(case)
    engine = "LazyFrame" if table == "plain" or seed // len(TABLES) % 2 else "DuckDB"
    answers = []
    for route in (LAZY_ROUTES[engine], LIBRARIES["polars"]):
        fits = tr.fit_resamples(LAZY_TABLES[table](route(untidy(seed))), *MODELS[model])
        predicted = tr.refit(fits).predict(pl.DataFrame(new_rows(seed)))
        answers.append((tr.collect_metrics(fits, summarize=False), predicted))
    for lazy, eager in zip(*answers, strict=True):
        assert_same(lazy, eager)


@each_case(CASES)
def test_resumed_equals_fresh(case, tmp_path):
    model, table, library = case
    rs = TABLES[table](LIBRARIES[library](untidy(CASES.index(case))))
    fresh = tr.fit_resamples(rs, *MODELS[model], checkpoint=tmp_path)
    for lost in sorted(tmp_path.iterdir())[::4]:
        lost.unlink()
    resumed = tr.fit_resamples(rs, *MODELS[model], checkpoint=tmp_path)
    for summary in (tr.collect_predictions, tr.collect_metrics, tr.Resamples.notes):
        assert_same(summary(resumed), summary(fresh))


def from_environment(train, new):
    return {"day": new["day"], "prediction": new["x"].to_numpy() * float(os.environ["SLOPE"])}


def cost_from_environment(truth, prediction):
    return np.mean(abs(truth - prediction)) * float(os.environ["SLOPE"])


@pytest.mark.parametrize(
    "table",
    [pytest.param(name, marks=pytest.mark.slow if name != "time" else ()) for name in TABLES],
)
@pytest.mark.parametrize(
    ("model", "metrics"),
    [
        (from_environment, None),
        (tr.workflow(from_environment, by="store"), None),
        (MODELS["estimator"].model, cost_from_environment),
    ],
)
def test_a_resumed_run_sees_what_no_digest_can(table, model, metrics, tmp_path, monkeypatch):
    rs = TABLES[table](pd.DataFrame(untidy(0)))
    monkeypatch.setenv("SLOPE", "1")
    tr.fit_resamples(rs, model, "y", metrics=metrics, checkpoint=tmp_path)
    monkeypatch.setenv("SLOPE", "2")
    resumed = tr.fit_resamples(rs, model, "y", metrics=metrics, checkpoint=tmp_path)
    fresh = tr.fit_resamples(rs, model, "y", metrics=metrics)
    assert_same(tr.collect_metrics(resumed), tr.collect_metrics(fresh))
