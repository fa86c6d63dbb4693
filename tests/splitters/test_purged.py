"""Purged folds, against a comparison of every pair of rows."""

import datetime as dt
import io
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor

import tidyresample as tr
from tests.splitters.marks import on_one_library
from tests.splitters.test_time import days, zoned
from tests.support import col, sides
from tidyresample.table.resamples import splits_of

ROWS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 6)), min_size=12, max_size=70
)
SCALES = {
    "dates": (lambda k: days("2024-01-01", 60)[k], lambda k: f"{k}d"),
    "integers": (lambda k: k + 2**60, int),
    "tenths": (lambda k: k / 10, lambda k: k / 10),
}


def brute_force(series, starts, ends, v, embargo):
    """Each series' splits, or None if it cannot have them."""
    found = {}
    for key in sorted(set(series)):
        rows = sorted(np.flatnonzero(series == key).tolist(), key=starts.__getitem__)
        splits = []
        for stretch in np.array_split(np.unique(starts[rows]), v):
            held = [row for row in rows if starts[row] in stretch]
            last = max(ends[held], default=0)
            fitted = [
                row
                for row in rows
                if not any(starts[row] <= ends[h] and starts[h] <= ends[row] for h in held)
                and not last < starts[row] <= last + embargo
            ]
            splits.append((fitted, held))
        found[key] = splits if all(fitted and held for fitted, held in splits) else None
    return found


@on_one_library
@pytest.mark.parametrize("scale", SCALES)
@settings(max_examples=60)
@given(ROWS, st.integers(2, 5), st.integers(0, 3), st.booleans())
def test_exactly_the_overlapping_and_embargoed_rows_are_left_out(make, scale, rows, v, wait, spans):
    series, starts, lengths = np.array([*rows, *((3, k, 0) for k in range(0, 40, 4))]).T
    ends, (time, length) = starts + lengths * spans, SCALES[scale]
    df = make({"s": series, "t": time(starts), "end": time(ends)})
    rs = tr.purged_cv(df, "t", v, "end" if spans else None, length(wait), by="s", skip_small=True)
    by_series = brute_force(series, starts, ends, v, wait)
    expected = [split for splits in by_series.values() for split in splits or ()]
    assert [(s.analysis_rows.tolist(), s.assessment_rows.tolist()) for s in list(rs)[::-1]] == (
        expected[::-1]
    )
    assert sides(rs) == expected  # read ahead, in bulk
    assert col(rs.to_frame(), "n_analysis") == [len(fitted) for fitted, _ in expected]
    assert col(rs.notes(), "s") == [key for key, splits in by_series.items() if splits is None]
    layout = splits_of(rs).layout
    found = np.arange(len(df))[layout.segments.order][layout.plan.ends(np.arange(len(rs)))]
    assert found.T.tolist() == [[a[0], a[-1], b[0], b[-1]] for a, b in expected]


@pytest.fixture
def returns(make):
    t = days("2024-01-01", 40)
    order = np.random.default_rng(0).permutation(36)
    return make({"id": order, "t": t[order], "end": t[order + 3], "y": order % 7 / 7})


def test_the_table_says_that_it_trains_on_later_rows(returns):
    rs = tr.purged_cv(returns, "t", 3, "end", "2d")
    assert "trains on later rows" in repr(rs)
    assert col(rs.to_frame(), "n_analysis") == [19, 16, 21]
    assert list(rs.fold_column()) == [1 + k // 12 for k in col(returns, "id")]


def test_without_an_index_the_embargo_counts_rows(make):
    assert sides(tr.purged_cv(make({"x": range(6)}), v=3, embargo=1)) == [
        ([3, 4, 5], [0, 1]),
        ([0, 1, 5], [2, 3]),
        ([0, 1, 2, 3], [4, 5]),
    ]


def test_an_embargo_in_days_follows_the_clock(make):
    df = zoned(make, "2021-03-11T18:00", 96, 60)  # the first half ends before a 23-hour day
    left_out = [
        48 - len(tr.purged_cv(df, "t", 2, embargo=e)[0].analysis_rows) for e in ("1d", "24h")
    ]
    assert left_out == [23, 24]


@pytest.mark.parametrize("fine", ["t", "end"])
def test_the_two_columns_may_have_different_units(make, fine):
    columns = {"t": days("2024-01-01", 6), "end": days("2024-01-02", 6)}
    columns[fine] = columns[fine].astype("datetime64[ns]") - np.timedelta64(1, "ns")
    first = tr.purged_cv(make(columns), "t", 2, "end")[0]
    assert first.analysis_rows.tolist() == ([4, 5] if fine == "t" else [3, 4, 5])


def test_labels_may_end_between_whole_times(make):
    df = make({"t": range(6), "end": np.arange(6) + 1.5})
    assert sides(tr.purged_cv(df, "t", 2, "end", 0.5))[0] == ([5], [0, 1, 2])


@pytest.mark.parametrize("embargo", ["1d12h", dt.timedelta(hours=36, microseconds=1), 0])
def test_saved_and_picked_splits_keep_the_design(returns, embargo):
    rs = tr.purged_cv(returns, "t", 3, "end", embargo)
    saved = rs.tidy(row_id="id")
    text = saved.write_csv() if isinstance(saved, pl.DataFrame) else saved.to_csv(index=False)
    original = splits_of(rs).layout
    for table in (
        tr.from_tidy(returns[::-1], pd.read_csv(io.StringIO(text)), "id"),
        tr.manual_rset(list(rs)),
    ):
        layout = splits_of(table).layout
        assert table.fingerprint_by("id") == rs.fingerprint_by("id")
        assert (layout.design, layout.keys) == (original.design, original.keys)
        assert layout.scheme.dependence == original.scheme.dependence


def test_saved_splits_refuse_labels_that_have_grown(make):
    columns = {"t": np.arange(12), "end": np.arange(12) + 1}
    saved = tr.purged_cv(make(columns), "t", 3, "end").tidy()
    with pytest.raises(ValueError, match="'end' has been edited"):
        tr.from_tidy(make({**columns, "end": np.arange(12) + 2}), saved)


@pytest.mark.parametrize(
    ("end", "options", "message"),
    [
        (days("2023-12-31", 6), {}, "6 rows: row 0 starts at 2024-01-01 and ends at 2023-12-31"),
        ([dt.date(2025, 1, 1)] * 5 + [None], {}, "`label_end` column 'end' is missing in 1 of 6"),
        (range(6), {}, "'end' holds numbers, but the index holds dates"),
        ([dt.datetime(2025, 1, 1, tzinfo=dt.UTC)] * 6, {}, "'end' holds times with a time zone"),
        (list("abcdef"), {}, "`label_end` column 'end' must hold numbers, dates"),
        (days("2025-01-01", 6), {}, "nothing to analyse"),
        (days("2024-01-01", 6), {"embargo": 2}, '`embargo` needs a unit.*"2d"'),
        (days("2024-01-01", 6), {"embargo": -1}, "`embargo` must be zero or positive"),
        (days("2024-01-01", 6), {"v": 7}, "at most the data's 6 distinct times"),
        (days("2024-01-01", 6), {"index": False}, "`index` must name the column"),
        (days("2024-01-01", 6), {"label_end": ["t", "end"]}, "must name one column"),
        (range(6), {"index": "end", "embargo": 0.01}, "not a share of the data"),
        (range(6), {"index": "end", "embargo": "1d"}, "does not fit the index"),
        ([Decimal(10**20 + k) for k in range(6)], {"index": "end"}, "more digits than a float"),
    ],
)
def test_mistakes(make, end, options, message):
    df = make({"t": days("2024-01-01", 6), "end": end})
    with pytest.raises((TypeError, ValueError), match=message):
        tr.purged_cv(df, **{"index": "t", "v": 2, "label_end": "end", **options})


@pytest.mark.parametrize("saved", [False, True])
def test_splits_of_an_analysis_set_stay_purged(returns, saved):
    rs, seen = tr.purged_cv(returns, "t", 3, "end", "2d"), []

    class Spy(DummyRegressor):
        def __init__(self, cv=None):
            super().__init__()
            self.cv = cv

        def fit(self, X, y):
            day = np.asarray(X)[:, 0]
            seen.extend((day[fitted], day[held]) for fitted, held in self.cv.split(X))
            return super().fit(X, y)

    rs = tr.from_tidy(returns, rs.tidy()) if saved else rs
    tr.fit_resamples(rs, Spy(3), "y", ["id"], metrics="mae")
    for split in rs:
        inner = tr.internal_calibration_split(split, 0.7)
        seen.append(tuple(np.array(col(part, "id")) for part in inner))
    assert len(seen) == 12
    for fitted, held in seen:  # `id` is the day, a label lasts 3 days, and the embargo 2 more
        assert ((fitted + 3 < held.min()) | (fitted > held.max() + 3 + 2)).all()


def test_nested_splits_must_be_purged_too(returns):
    purged = partial(tr.purged_cv, index="t", v=3, label_end="end", embargo="1d")
    tr.nested_cv(returns, purged, purged)
    for inside in (partial(purged, embargo=0), partial(purged, label_end=None), tr.vfold_cv):
        with pytest.warns(tr.ResampleWarning, match="not purged"):
            tr.nested_cv(returns, purged, inside)


def test_least_squares_leaves_the_purged_rows_out(returns):
    rs = tr.purged_cv(returns, "t", 3, "end", "2d")
    found = tr.collect_predictions(tr.fit_resamples(rs, "y ~ 1"))
    means = [np.mean(col(split.analysis(), "y")) for split in rs]
    assert col(found, "prediction") == pytest.approx(np.repeat(means, 12))
