"""The newest windows, and errors that are scaled by each series' own past."""

import pickle
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import tidyresample as tr
from tests.support import col, lines, sides, take

RNG = np.random.default_rng(0)
Y = (RNG.normal(size=(3, 30)).cumsum(axis=1) * [[1], [10], [100]]).ravel()
DAYS = np.datetime64("2024-01-01", "us") + np.arange(30) * np.timedelta64(1, "D")
PANEL = {
    "id": np.arange(3).repeat(30),
    "day": np.tile(DAYS, 3),
    "y": Y,
    "guess": Y + RNG.normal(size=90),
}
WINDOWS = partial(
    tr.rolling_origin, initial=10, assess=4, skip=3, anchor="end", last=2, index="day"
)
METRICS = [tr.scaled_error("mae", 7, "id"), tr.scaled_error("rmse", 7, "id")]


def guess(train, new):
    return new["guess"]


def dated_guess(train, new, index):
    return {index: new[index], "prediction": new["guess"]}


def by_hand(fitted, held, power):
    """As (series, row) arrays of places."""
    scales = np.mean(abs(Y[fitted][:, 7:] - Y[fitted][:, :-7]) ** power, axis=1)
    return (np.mean(abs(Y - PANEL["guess"])[held] ** power, axis=1) / scales) ** (1 / power)


@pytest.mark.filterwarnings("ignore:.*The last period is partial")
@pytest.mark.parametrize(
    "splitter",
    [
        partial(tr.rolling_origin, initial=8, assess=2, index="day"),
        partial(tr.sliding_window, lookback=8, step=3, index="day"),
        partial(tr.sliding_index, index="day", lookback="5d", assess_stop="2d", step="36h"),
        partial(tr.sliding_period, index="day", period="week"),
    ],
)
def test_last_keeps_each_series_newest_splits(make, splitter):
    df = take(make(PANEL), np.arange(72))
    every, newest = (splitter(df, by="id", last=last) for last in (None, 2))
    assert sides(newest) == [each for key in range(3) for each in sides(every.filter(id=key))[-2:]]
    found, theirs = (
        lines(tr.collect_predictions(tr.fit_resamples(rs, "y ~ 1")), "row", "origin", "horizon")
        for rs in (newest, every)
    )
    assert set(found) < set(theirs)


@pytest.mark.parametrize("by", [None, "id"])
def test_each_series_is_scaled_by_its_own_analysis_rows(make, by):
    fits = tr.fit_resamples(
        WINDOWS(take(make(PANEL), RNG.permutation(90)), by=by), guess, "y", metrics=METRICS
    )
    rows = np.arange(90).reshape(3, 30)
    expected = (
        np.array([[by_hand(rows[:, :n], rows[:, n : n + 4], p) for p in (1, 2)] for n in (22, 26)])
        .mean(axis=0)
        .T
    )
    assert col(tr.collect_metrics(fits), "estimate") == pytest.approx(
        (expected if by else expected.mean(axis=0)).ravel()
    )
    assert col(tr.collect_metrics(fits, within="id"), "estimate") == pytest.approx(expected.ravel())
    first = np.mean([by_hand(rows[:, :n], rows[:, n : n + 1], 1) for n in (22, 26)], axis=0)
    assert col(tr.collect_metrics(fits, within="horizon"), "estimate")[0] == pytest.approx(
        first[0] if by else first.mean()
    )


def test_stored_forecasts_and_final_models_are_scaled_too(make):
    df, rows = make(PANEL), np.arange(90).reshape(3, 30)
    windows = WINDOWS(take(df, rows[:, :26].ravel()))
    fits = tr.fit_resamples(windows, guess, "y", metrics=METRICS)
    assert lines(
        tr.collect_metrics(tr.fit_resamples(windows, guess, "y"), metrics=METRICS)
    ) == lines(tr.collect_metrics(fits))
    scores = pickle.loads(pickle.dumps(tr.refit(fits))).score(take(df, rows[1:, 26:].ravel()))
    assert col(scores, "estimate") == pytest.approx(
        [by_hand(rows[1:, :26], rows[1:, 26:], p).mean() for p in (1, 2)]
    )


def test_a_flat_or_short_series_has_no_score(make):
    df = make(PANEL | {"y": Y * (PANEL["id"] > 0)})
    for season, n in ((1, [0, 2, 2]), (40, [0, 0, 0])):
        with pytest.warns(tr.ResampleWarning, match="too short or too flat|undefined in"):
            table = tr.collect_metrics(
                tr.fit_resamples(
                    WINDOWS(df, by="id"), "y ~ 1", metrics=tr.scaled_error(season=season)
                )
            )
        assert col(table, "n") == n


@pytest.mark.parametrize(
    ("splitter", "message"), [(WINDOWS, "Name the series"), (tr.vfold_cv, "is for forecasts")]
)
def test_rows_that_are_not_one_series_in_time_are_refused(make, splitter, message):
    with pytest.raises(ValueError, match=message):
        tr.fit_resamples(splitter(make(PANEL)), "y ~ 1", metrics=tr.scaled_error())


MONTHS = pd.DataFrame({"month": pd.date_range("2019-01-01", periods=60, freq="MS")})
MONTHS["y"] = 10 * MONTHS["month"].dt.month + MONTHS["month"].dt.year


@pytest.mark.parametrize(
    "splitter",
    [
        partial(tr.rolling_origin, initial=36, assess=6, skip=5),
        partial(tr.sliding_period, period="month", lookback=30, assess_stop=6, step=6),
    ],
)
def test_the_season_counts_a_time_that_is_missing(make, splitter):
    df = MONTHS.assign(guess=MONTHS["y"] - 1).drop(index=20)
    rs = splitter(make({name: df[name].to_numpy() for name in df}), index="month")
    model = partial(dated_guess, index="month")
    fits = tr.fit_resamples(rs, model, "y", metrics=tr.scaled_error(season=12))
    assert col(tr.collect_metrics(fits), "estimate") == pytest.approx([1])
    assert col(tr.refit(fits).score(rs[0].assessment()), "estimate") == pytest.approx([1])


def test_each_series_is_lagged_by_its_own_times_within_the_window():
    df = pd.DataFrame(PANEL).assign(t=lambda df: np.tile(np.arange(30), 3) * (1 + (df["id"] == 2)))
    df = df.sample(frac=0.85, random_state=1)
    rs = tr.sliding_index(df, "t", lookback=20, assess_stop=8, step=3, by="id")
    expected = []
    for split in rs:
        fitted, held = split.analysis().set_index("t")["y"], split.assessment()
        lagged = fitted.set_axis(fitted.index + (4 if split.key["id"] == 2 else 2))
        expected.append((held["y"] - held["guess"]).abs().mean() / (fitted - lagged).abs().mean())
    model = partial(dated_guess, index="t")
    fits = tr.fit_resamples(rs, model, "y", metrics=tr.scaled_error(season=2))
    assert col(tr.collect_metrics(fits, summarize=False), "estimate") == pytest.approx(expected)


def test_a_season_that_was_meant_to_count_working_days_gets_a_warning():
    df = pd.DataFrame({"day": pd.bdate_range("2024-01-01", periods=30), "y": Y[:30]})
    tr.fit_resamples(WINDOWS(df), "y ~ 1", metrics=tr.scaled_error(season=7))
    with pytest.warns(tr.ResampleWarning, match="a week of working days is 7"):
        tr.fit_resamples(WINDOWS(df), "y ~ 1", metrics=tr.scaled_error(season=5))


@pytest.mark.peers
def test_scaled_errors_equal_utilsforecasts():
    losses, df = import_module("utilsforecast.losses"), pd.DataFrame(PANEL)
    split, renamed = WINDOWS(df)[-1:], df.rename(columns={"id": "unique_id", "day": "ds"})
    fitted, held = (renamed.iloc[rows] for rows in sides(split)[0])
    theirs = [
        loss(held, ["guess"], 7, fitted)["guess"].mean() for loss in (losses.mase, losses.rmsse)
    ]
    assert col(
        tr.collect_metrics(tr.fit_resamples(split, guess, "y", metrics=METRICS)), "estimate"
    ) == pytest.approx(theirs)
