"""Any batch, any route, and the validated model: what a final model predicts."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidyresample as tr
from tests.laws.catalogue import (
    LAZY_ROUTES,
    LIBRARIES,
    MODELS,
    ROUTES,
    TABLES,
    cases,
    each_case,
    new_rows,
    untidy,
)
from tests.laws.support import assert_same, rows_of
from tests.support import col, take

pytestmark = pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
CASES = list(cases())
seeds = st.integers(0, 1000)


@cache
def fits_of(case):
    model, table, library = case
    df = LIBRARIES[library](untidy(CASES.index(case)))
    return tr.fit_resamples(TABLES[table](df), *MODELS[model])


@cache
def final_of(case):
    return pickle.loads(pickle.dumps(tr.refit(fits_of(case))))


def some_routes(case):
    """A share of the routes, such that a model's four tables take all of them between them."""
    return list(ROUTES)[CASES.index(case) % len(TABLES) :: len(TABLES)]


@each_case(CASES)
@settings(max_examples=2)
@given(seed=seeds)
def test_any_batch(case, seed):
    final = final_of(case)
    columns = new_rows(seed)
    together = final.predict(LIBRARIES[case[2]](columns))
    rng = np.random.default_rng(seed)
    for rows in (rng.permutation(12)[:7], [0], [rng.integers(1, 6)]):
        # Each batch is built anew, so that its dtypes follow from its own values.
        batch = LIBRARIES[case[2]](rows_of(columns, rows))
        assert_same(final.predict(batch), take(together, rows))


@each_case(CASES)
def test_any_route(case):
    final = final_of(case)
    columns = new_rows(CASES.index(case))
    expected = final.predict(LIBRARIES[case[2]](columns))
    scores = final.score(LIBRARIES[case[2]](columns))
    for route in some_routes(case):
        assert_same(final.predict(ROUTES[route](columns)), expected, route)
        assert_same(final.predict(ROUTES[route](rows_of(columns, [3]))), take(expected, [3]), route)
        assert_same(final.score(ROUTES[route](columns)), scores, route)


@each_case(CASES)
def test_a_lazy_table_is_predicted_as_a_collected_one_is(case):
    final = final_of(case)
    columns = new_rows(CASES.index(case))
    route = list(LAZY_ROUTES.values())[sum(divmod(CASES.index(case), len(TABLES))) % 2]
    eager = LIBRARIES["polars"](columns)
    assert_same(final.score(route(columns)), final.score(eager))
    if "function" in case[0]:
        with pytest.raises(TypeError, match="must see all the new rows together"):
            final.predict(route(columns))
        return
    query = final.predict(route(columns))
    collected = query.collect() if isinstance(query, pl.LazyFrame) else query.pl()
    assert_same(collected.sort("id"), eager.hstack(final.predict(eager)))


@each_case(CASES)
def test_the_validated_model_is_deployed(case):
    """Refitted on a split's analysis rows, however they arrive, it predicts as that split did."""
    fits = fits_of(case)
    columns = untidy(CASES.index(case))
    split = fits[0]
    held_out = tr.collect_predictions(fits[:1])
    assert col(held_out, "row") == split.assessment_rows.tolist()
    for route in some_routes(case)[::2]:
        final = tr.refit(fits[:1], data=ROUTES[route](rows_of(columns, split.analysis_rows)))
        predicted = final.predict(split.assessment())
        assert_same(predicted, held_out[list(predicted.columns)], route)


@pytest.mark.parametrize("route", ROUTES)
def test_no_route_changes_the_frame(route):
    frame = ROUTES[route](new_rows(0))
    final = final_of(next(case for case in CASES if case[0] == "formula by store"))
    final.predict(frame)
    final.score(frame)
    assert frame.equals(ROUTES[route](new_rows(0)))
    if isinstance(frame, pd.DataFrame):
        assert final.predict(frame).index.equals(frame.index)
