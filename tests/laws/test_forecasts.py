"""Any batch, for forecasters: a forecast is for the date on its row, or it is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidyresample as tr
from tests.laws.catalogue import DAY, START
from tests.support import col, take

CLOCKS = {
    "days": START + np.arange(40) * DAY,
    "months": pd.date_range("2020-01-31", periods=40, freq="ME").to_numpy(),
    "years": np.arange(1990, 2030),
}


def ahead(train, count):
    """The series rises by one a step, so this forecast is exact."""
    return col(train, "y")[-1] + np.arange(1.0, count + 1)


FORECASTERS = {
    "array": lambda train, new: ahead(train, len(new)),
    "fresh Series": lambda train, new: pd.Series(ahead(train, len(new))),
    "Series with row labels": lambda train, new: pd.Series(
        ahead(train, len(new)), getattr(new, "index", None)
    ),
    "dict": lambda train, new: {"prediction": ahead(train, len(new)), "upper": [99] * len(new)},
}
forecasters = st.sampled_from(list(FORECASTERS.values()))
clocks = st.sampled_from(list(CLOCKS.values()))


def panel(make, times):
    columns = {"city": ["a"] * 40 + ["b"] * 40, "t": np.tile(times, 2)}
    return make(columns | {"y": np.append(np.arange(40.0), np.arange(100.0, 140))})


def backtest(df, forecaster, in_table, splitter=tr.sliding_window, **options):
    """The series are told apart by the table, or else by a workflow."""
    rs = splitter(df, index="t", by="city" if in_table else None, **options)
    model = forecaster if in_table else tr.workflow(forecaster, by="city")
    return tr.fit_resamples(rs, model, "y", metrics="mae")


@pytest.mark.numerical
@settings(max_examples=25)
@given(
    forecaster=forecasters,
    times=clocks,
    in_table=st.booleans(),
    asked=st.lists(st.sampled_from([30, 31, 32, 34, 70, 71, 73, 29]), min_size=1, max_size=3),
)
def test_a_final_forecast_is_for_its_date(make, forecaster, times, in_table, asked):
    df = panel(make, times)
    past = take(df, [*range(30), *range(40, 70)])
    final = tr.refit(backtest(past, forecaster, in_table, lookback=9, assess_stop=3, step=9))
    by_city = [sorted(row % 40 for row in asked if row // 40 == city) for city in (0, 1)]
    if all(steps == list(range(30, 30 + len(steps))) for steps in by_city):
        assert col(final.predict(take(df, asked)), "prediction") == col(take(df, asked), "y")
    else:
        with pytest.raises(ValueError, match=f"from {str(times[30])[:10]} on"):
            final.predict(take(df, asked))


@pytest.mark.numerical
@settings(max_examples=15)
@given(forecaster=forecasters, times=clocks, in_table=st.booleans(), gap=st.integers(0, 3))
def test_a_gap_shifts_no_forecast(make, forecaster, times, in_table, gap):
    window = {"lookback": 9, "assess_start": gap + 1, "assess_stop": gap + 3, "step": 9}
    fits = backtest(panel(make, times), forecaster, in_table, **window)
    assert set(col(tr.collect_metrics(fits), "estimate")) == {0}


@pytest.mark.parametrize("in_table", [True, False])
@pytest.mark.parametrize("hole", [10, 11])
def test_a_hole_in_the_assessed_times_shifts_no_forecast(make, in_table, hole):
    df = take(panel(make, CLOCKS["days"]), np.delete(np.arange(80), hole))
    window = {"splitter": tr.sliding_index, "lookback": "9d", "assess_stop": "3d", "step": 40}
    with pytest.raises(ValueError, match="nothing shows which times"):
        backtest(df, FORECASTERS["array"], in_table, **window)
    fits = backtest(df, lambda train, new: ahead(train, 3), in_table, **window)
    assert set(col(tr.collect_metrics(fits), "estimate")) == {0}


def test_a_misspelt_series_has_no_forecast(make):
    df = take(panel(make, CLOCKS["days"]), [*range(30), *range(40, 70)])
    final = tr.refit(backtest(df, FORECASTERS["array"], False, lookback=9, step=9))
    new = make({"city": ["aa", "b"], "t": CLOCKS["days"][[30, 30]]})
    with pytest.warns(tr.ResampleWarning, match="No model was fitted for 'city' of 'aa'"):
        assert col(final.predict(new), "prediction") == [None, 130]


def of_each_city(train, new):
    """One function for all the series, which counts each one's new rows as its steps."""
    last = dict(zip(col(train, "city"), col(train, "y"), strict=True))
    cities = pd.Series(col(new, "city"))
    return (cities.map(last) + cities.groupby(cities).cumcount() + 1).to_numpy()


def whole_panel(make, rows, splitter=tr.rolling_origin, **options):
    df = take(panel(make, CLOCKS["days"]), rows)
    return tr.fit_resamples(splitter(df, index="t", **options), of_each_city, "y", metrics="mae")


@pytest.mark.numerical
@settings(max_examples=20)
@given(
    last_of_b=st.sampled_from([66, 69]),
    asked=st.lists(st.sampled_from([30, 31, 70, 71]), min_size=1, max_size=4),
)
def test_a_forecast_of_a_whole_panel_is_right_or_refused(make, last_of_b, asked):
    rows = [*range(30), *range(40, last_of_b + 1)]
    final = tr.refit(whole_panel(make, rows, initial=10, assess=3, skip=40))
    new = take(panel(make, CLOCKS["days"]), asked)
    of_a, of_b = (sorted(row for row in asked if row // 40 == city) for city in (0, 1))
    if of_a == [30, 31][: len(of_a)] and of_b == [last_of_b + 1, last_of_b + 2][: len(of_b)]:
        assert col(final.predict(new), "prediction") == col(new, "y")
    else:
        with pytest.raises(ValueError, match="next steps"):
            final.predict(new)


def test_a_hole_in_one_series_of_a_panel_is_refused(make):
    with pytest.raises(ValueError, match="next steps"):
        whole_panel(make, np.delete(np.arange(80), 50), initial=10, assess=3, skip=40)


def test_no_first_date_is_named_for_a_series_of_weekdays(make):
    days = pd.bdate_range("2024-01-01", periods=41).to_numpy()
    df = make({"t": days, "y": np.arange(41.0)})
    rs = tr.rolling_origin(take(df, range(40)), 30, 5, index="t")
    final = tr.refit(tr.fit_resamples(rs, FORECASTERS["array"], "y"))
    with pytest.raises(ValueError, match="beside `prediction`. The fitted times have holes"):
        final.predict(take(df, [40]))


def test_a_time_in_the_index_may_come_back_as_a_column(make):
    df = pd.DataFrame({"t": np.arange(52), "x": 0, "y": np.arange(52.0)})
    rs = tr.rolling_origin(df[:50].set_index("t"), 40, 5, index="t")
    final = tr.refit(tr.fit_resamples(rs, lambda train, new: new.index.to_numpy(), "y"))
    for new in (df[50:].set_index("t"), make({"t": [50, 51], "x": [0, 0]})):
        assert col(final.predict(new), "prediction") == [50, 51]
