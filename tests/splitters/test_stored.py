"""Saved splits give the answers that the original gave, or are refused."""

import datetime as dt
import io
import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin

import tidyresample as tr
from tests.catalogue import REARRANGED, SINGLE, TABLES, WITH_BY, columns
from tests.splitters.marks import pandas_when_slow
from tests.splitters.saved_by_0_2_0 import make as format_2
from tests.support import col, inner_folds, lines, numbered, quiet, sides, take


def through(suffix, table, folder):
    path, is_pandas = folder / f"splits.{suffix}", isinstance(table, pd.DataFrame)
    getattr(table, f"{'to' if is_pandas else 'write'}_{suffix}")(path)
    return getattr(pd if is_pandas else pl, f"read_{suffix}")(path)


@pytest.mark.parametrize(
    ("make", "suffix"),
    [
        (pd.DataFrame, "csv"),
        (pl.DataFrame, "parquet"),
        pytest.param(pd.DataFrame, "parquet", marks=pytest.mark.slow),
        pytest.param(pl.DataFrame, "csv", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("name", [name for name in TABLES if name not in REARRANGED])
def test_every_table_comes_back_from_a_file(make, name, suffix, tmp_path):
    with quiet():
        rs = TABLES[name](make(columns()), **({"by": "shop"} if name in WITH_BY else {}))
    back = tr.from_tidy(rs.data, through(suffix, rs.tidy(), tmp_path))
    assert sides(back) == sides(rs)
    assert lines(back.tidy()) == lines(rs.tidy())
    assert [split.key for split in back] == [split.key for split in rs]


@given(
    st.lists(
        st.sampled_from([dt.date(2024, 1, 1), dt.date(2024, 2, 1), None]), min_size=1, max_size=30
    ),
    st.integers(0, 99),
)
def test_a_row_id_finds_rows_that_have_moved(make, tmp_path_factory, keys, seed):
    df = make(
        {"row": [f"r{i}" for i in range(len(keys) + 1)], "part": [dt.date(2020, 1, 1), *keys]}
    )
    rs = tr.bootstraps(df, 3, apparent=True, by="part", seed=seed)
    saved = through("csv", rs.tidy(row_id="row"), tmp_path_factory.mktemp("saved"))
    moved = take(df, np.random.default_rng(seed).permutation(len(df)))
    assert Counter(lines(tr.from_tidy(moved, saved, row_id="row").stack())) == Counter(
        lines(rs.stack())
    )


def test_a_table_that_does_not_fit_is_refused(make):
    df = make(columns())
    saved = tr.vfold_cv(take(df, range(50)), 3, by="shop", seed=1).tidy(row_id="id")
    for rows, row_id, reason in [
        (range(40), None, "made for 50 rows, not 40"),
        (range(60), None, "made for 50 rows, not 60"),
        (range(49, -1, -1), None, "rows have moved"),
        (range(1, 51), "id", "no row has 'id' = '0'"),
    ]:
        with pytest.raises(ValueError, match=f"does not fit `data`.*{reason}"):
            tr.from_tidy(take(df, list(rows)), saved, row_id)
    with pytest.raises(ValueError, match="rows have moved"):
        tr.from_tidy(take(df, list(range(59, -1, -1))), tr.vfold_cv(df, by="shop").tidy())
    with pytest.raises(ValueError, match="does not record shuffles"):
        tr.from_tidy(df, tr.permutations(df, "x").tidy())


def test_the_stored_format_still_opens(make):
    saved = {
        "shop": ["a"] * 4,
        "split_id": ["a/Fold1", "a/Fold1", "a/Fold2", "a/Fold2"],
        "repeat": [1] * 4,
        "fold": [1, 1, 2, 2],
        "row": [2, 0, 0, 2],
        "part": ["analysis", "assessment"] * 2,
    }
    rs = tr.from_tidy(make({"shop": ["a", "b", "a"]}), make(saved))
    assert sides(rs) == [([2], [0]), ([0], [2])]
    assert list(rs.tidy().columns) == [*saved, "line", "design"]


def test_saved_tables_as_files_and_databases_return_them(make, tmp_path):
    df = through("csv", make(columns()), tmp_path)
    rs = tr.bootstraps(df, 3, apparent=True, seed=1)
    saved = through("csv", rs.tidy(), tmp_path)
    by_id = take(saved, np.argsort(col(saved, "split_id"), kind="stable"))
    assert (
        tr.from_tidy(df, saved).fingerprint
        == tr.from_tidy(df, rs.tidy()).fingerprint
        == rs.fingerprint
    )
    assert tr.from_tidy(make(columns()), by_id).fingerprint == rs.fingerprint
    timed = make({"t": np.arange(9).astype("datetime64[h]").astype("datetime64[us]")})
    rs = tr.vfold_cv(timed, 3)
    assert sides(tr.from_tidy(timed, through("csv", rs.tidy("t"), tmp_path), "t")) == sides(rs)


def answers(rs):
    """Everything that depends on a table's design, or the error that it gives instead."""
    mean = tr.stats.mean("x")
    questions = [
        lambda: re.sub("# partial last period.*\n", "", repr(rs)),  # which is not saved
        lambda: [split.seed for split in rs],
        lambda: lines(rs.stack()),
        lambda: lines(rs.balance()),
        lambda: rs.fold_column().to_list(),
        lambda: lines(tr.collect_metrics(rs, lambda split: split.assessment()["x"].mean())),
        lambda: lines(tr.collect_metrics(tr.fit_resamples(rs, ColumnCount(), "x"))),
        lambda: rounded(tr.int_bca(rs, mean, 0.5, expand=False)),
        lambda: rounded(tr.int_t(rs, mean, 0.5, inner_times=4)),
        lambda: [sides(inner_folds(split, 2)) for split in rs[:3]],
    ]
    found = []
    for question in questions:
        try:
            with quiet():
                found.append(question())
        except ValueError as error:
            found.append(str(error))
    return found


def rounded(frame):
    return [[round(v, 10) if isinstance(v, float) else v for v in line] for line in lines(frame)]


class ColumnCount(RegressorMixin, BaseEstimator):
    def fit(self, features, y):
        self.level_ = y.mean() + features.shape[1]
        return self

    def predict(self, features):
        return np.full(len(features), self.level_)


def scrambled(table, seed=1):
    rng = np.random.default_rng(seed)
    names = [table.columns[i] for i in rng.permutation(len(table.columns))]
    return take(table, rng.permutation(len(table)))[names]


DESIGNS = {name: call for name, call in TABLES.items() if name not in (*REARRANGED, "nested_cv")}
DESIGNS |= {
    "pairs": lambda df: tr.lpo_cv(df.head(8), 2),
    "binned": partial(tr.bootstraps, times=6, strata="x", seed=1),
    "numbered draws": partial(tr.group_bootstraps, group="g", times=6, draw_id="draw", seed=1),
    "some replicates": lambda df: tr.group_bootstraps(df, "g", 9, True, by="shop", seed=1)[14:1:-1],
    "segments of windows": partial(
        tr.rolling_origin, initial=12, assess=3, gap=2, index="t", by="shop"
    ),
    "row order": partial(tr.rolling_origin, initial=40, assess=5, skip=4, index=False),
}


@pandas_when_slow
@pytest.mark.parametrize("name", DESIGNS)
def test_a_reloaded_table_gives_the_same_answers(make, name, tmp_path):
    with quiet():
        rs = DESIGNS[name](make(columns()))
    back = tr.from_tidy(rs.data, through("csv", scrambled(rs.tidy()), tmp_path))
    assert answers(back) == answers(rs)


@pytest.mark.parametrize("name", ["group_bootstraps", "block_bootstraps", "row order", "vfold_cv"])
def test_so_it_does_when_a_row_id_finds_the_moved_rows(make, name):
    rs = DESIGNS[name](make(columns()))
    moved = take(rs.data, np.random.default_rng(1).permutation(60))
    back = tr.from_tidy(moved, rs.tidy("id"), "id")
    ours, theirs = answers(back), answers(rs)
    del ours[4], theirs[4]  # the fold column follows the rows
    assert ours == theirs
    assert back.fingerprint_by("id") == rs.fingerprint_by("id")
    assert back.fingerprint != rs.fingerprint


@pytest.mark.parametrize("name", [name for name in SINGLE if name != "make_splits"])
def test_an_initial_split_comes_back(make, name, tmp_path):
    df = make(columns())
    split = SINGLE[name](df)
    back = tr.from_tidy(df, through("parquet", scrambled(split.tidy()), tmp_path))
    assert (type(back), repr(back), back.seed) == (type(split), repr(split), split.seed)
    assert [lines(part) for part in back] == [lines(part) for part in split]
    found = tr.from_tidy(df[::-1], split.tidy("id"), "id")
    assert col(found.testing(), "id") == col(split.testing(), "id")
    with pytest.raises(ValueError, match="rows have moved"):
        tr.from_tidy(df[::-1], split.tidy())


def test_a_nested_table_must_be_nested_again(make):
    df, inside = make(columns()), partial(tr.vfold_cv, v=2)
    nested = tr.nested_cv(df, tr.vfold_cv(df, 3, seed=1), inside, seed=2)
    back = tr.from_tidy(df, nested.tidy())
    with pytest.raises(ValueError, match="Nest it again"):
        back[0].inner  # noqa: B018
    assert sides(tr.nested_cv(df, back, inside)[1].inner) == sides(nested[1].inner)


def test_moved_rows_cannot_divide_a_group(make):
    df = make(columns())
    rs, by_time = tr.group_vfold_cv(df, "g", 3, seed=1), take(df, np.argsort(col(df, "t")))
    for data in (by_time, by_time[["g"]]):
        with pytest.raises(ValueError, match="rows have moved"):
            tr.from_tidy(data, rs.tidy())
    regrouped = make(columns() | {"g": np.arange(60) // 3})
    with pytest.raises(ValueError, match="the key 'g' has been edited"):
        tr.from_tidy(regrouped, rs.tidy("id"), "id")
    with pytest.raises(ValueError, match="depend on 'g', which `data` lacks"):
        tr.from_tidy(df[["x"]], rs.tidy())
    leaking = tr.manual_rset([tr.make_splits(by_time, split.analysis_rows) for split in rs])
    assert leaking.fingerprint_by("id") != rs.fingerprint_by("id")


def test_edits_that_do_not_touch_the_splits_are_allowed(make, tmp_path):
    rs = tr.group_vfold_cv(make(columns()), "g", 3, strata="y", by="shop", seed=1)
    edits = {"x": np.arange(60.0), "g": columns()["g"].astype(str).tolist(), "new": np.ones(60)}
    for data in (make(columns() | edits), through("csv", rs.data, tmp_path)):
        assert sides(tr.from_tidy(data, rs.tidy())) == sides(rs)


def test_a_damaged_table_is_refused(make):
    df = make(columns())
    saved = tr.rolling_origin(df, 20, 2, index="t").tidy()
    n, other = len(saved), tr.rolling_origin(df, 21, 2, index="t").tidy()
    as_dict = {name: col(saved, name) for name in saved.columns}
    for damaged, reason in [
        (take(saved, [*range(n), *range(n)]), "missing or repeated"),
        (take(saved, range(n - 2)), "missing or repeated"),
        (take(saved, [*range(n - 1), 5]), "missing or repeated"),
        (take(saved, range(1, n)), "`design` column is incomplete"),
        (make({k: v + col(other, k) for k, v in as_dict.items()}), "several tables"),
        (make(as_dict | {"row": as_dict["row"][::-1]}), "edited"),
        (make(as_dict | {"part": ["analysis"] * n}), "edited"),
        (saved[["split_id", "row", "part", "design"]], "no column 'line'"),
    ]:
        with pytest.raises(ValueError, match=f"not as `tidy\\(\\)` gave it.*{reason}"):
            tr.from_tidy(df, damaged)


def test_ids_and_names_that_a_csv_changes(make, tmp_path):
    df = numbered(make, 4)
    rs = tr.manual_rset([tr.make_splits(df, [k]) for k in range(3)], ["2020.1", "2020.10", "NA"])
    back = tr.from_tidy(df, through("csv", rs.tidy(), tmp_path))
    assert ([split.id for split in back], sides(back)) == (["2020.1", "2020.10", "NA"], sides(rs))
    for name in (0 if make is pd.DataFrame else "0", "design", "line"):
        rs = tr.vfold_cv(make({name: ["a|", "b|"] * 4}), 2, by=name, seed=1)
        back = tr.from_tidy(rs.data, through("csv", scrambled(rs.tidy()), tmp_path))
        assert [split.key for split in back] == [split.key for split in rs]


def test_a_long_design_is_cut_into_cells(make, tmp_path):
    rs = tr.vfold_cv(make({"k": np.arange(4000) // 2}), 2, by="k", seed=1)
    saved = rs.tidy()
    assert max(map(len, col(saved, "design"))) < 2100
    assert (
        tr.from_tidy(rs.data, through("csv", scrambled(saved), tmp_path)).fingerprint
        == rs.fingerprint
    )


def test_an_unnamed_time_index_comes_back():
    df = pd.DataFrame({"x": range(9)}, index=pd.date_range("2024-01-01", periods=9)[::-1])
    rs = tr.rolling_origin(df)
    assert repr(tr.from_tidy(df, rs.tidy())) == repr(rs)


RELEASED = Path(__file__).with_name("saved_by_0_1_0")
SAVED_AS = {
    "folds.csv": (partial(tr.vfold_cv, v=3, repeats=2, seed=1), {}),
    "row_id.csv": (partial(tr.vfold_cv, v=3, repeats=2, seed=1), {"row_id": "id"}),
    "segments.csv": (partial(tr.vfold_cv, v=2, by="shop", seed=1), {}),
    "segments.parquet": (partial(tr.vfold_cv, v=2, by="shop", seed=1), {}),
    "holdouts.csv": (partial(tr.mc_cv, times=3, seed=1), {}),
    "bootstraps.csv": (partial(tr.bootstraps, times=4, apparent=True, seed=1), {}),
    "grouped.csv": (partial(tr.group_vfold_cv, group="g", v=3, seed=1), {"group": "g"}),
    "group_bootstraps.csv": (
        partial(tr.group_bootstraps, group="g", times=6, seed=1),
        {"group": "g"},
    ),
    "pairs.csv": (partial(tr.lpo_cv, p=2, by="shop"), {}),
    "windows.csv": (partial(tr.rolling_origin, initial=3, index="t"), {"index": "t"}),
    "blocks.csv": (
        partial(tr.block_bootstraps, block_length=2, times=4, index="t", seed=1),
        {"index": "t"},
    ),
    "reversed.csv": (lambda df: tr.reverse_splits(tr.vfold_cv(df, 3, seed=1)), {}),
    "by_hand.csv": (
        lambda df: tr.manual_rset(
            [tr.make_splits(df, [5, 1, 1], [0, 9]), tr.make_splits(df, range(6))], ["b", "a"]
        ),
        {},
    ),
}


def released(make, name):
    library = pd if make is pd.DataFrame else pl
    return getattr(library, f"read_{name.partition('.')[2]}")(RELEASED / name)


@pytest.mark.parametrize("name", SAVED_AS)
def test_tables_saved_by_0_1_0_open_whole(make, name):
    df, (call, told) = released(make, "data.csv"), SAVED_AS[name]
    rs, saved = call(df), released(make, name)
    assert lines(tr.from_tidy(df, saved).tidy(), "split_id", "row", "part") == lines(
        saved, "split_id", "row", "part"
    )
    back = tr.from_tidy(df, saved, **told)
    assert sides(back) == sides(rs)
    assert answers(back)[5:7] == answers(rs)[5:7]
    if "bootstraps" in name:
        assert answers(back)[7] == answers(rs)[7]


def test_what_a_table_saved_by_0_1_0_can_still_be_checked_for(make):
    df, windows = released(make, "data.csv"), released(make, "windows.csv")
    by_row = take(windows, np.lexsort([col(windows, "row"), col(windows, "split_id")]))
    assert all(
        col(split.analysis(), "t") == sorted(col(split.analysis(), "t"))
        for split in tr.from_tidy(df, by_row, index="t")
    )
    for name in ("folds.csv", "windows.csv", "bootstraps.csv"):
        saved = released(make, name)
        with pytest.raises(ValueError, match="appended to itself"):
            tr.from_tidy(df, take(saved, [*range(len(saved))] * 2))
    by_time = take(df, np.argsort(col(df, "y")))
    with pytest.raises(ValueError, match="divide the groups"):
        tr.from_tidy(by_time, released(make, "grouped.csv"), group="g")
    with pytest.raises(ValueError, match="not in the order of 't'"):
        tr.from_tidy(by_time, windows, index="t")
    with pytest.raises(ValueError, match="another segment"):
        tr.from_tidy(df[::-1], released(make, "segments.csv"))
    with pytest.raises(ValueError, match="does not record their length"):
        tr.int_t(
            tr.from_tidy(df, released(make, "blocks.csv"), index="t"),
            tr.stats.mean("x"),
            0.5,
            inner_times=3,
        )


def test_other_rows_are_not_taken_for_the_saved_ones(make):
    df = make(columns())
    validation = tr.validation_set(tr.initial_validation_split(df, seed=1))
    series = make({"t": np.arange(60), "x": np.arange(60) % 2})
    for data, rs, reason in [
        (df[["id", "x"]], validation, "made for 48 rows, not 60"),
        (df[30:], tr.vfold_cv(df[:30][["x", "g"]], 3), "none of the columns"),
        (series[:30], tr.rolling_origin(series[30:], index="t"), "the key 't'"),
    ]:
        with pytest.raises(ValueError, match=reason):
            tr.from_tidy(data, rs.tidy())
    windows = tr.rolling_origin(series[:30], index="t")
    assert sides(tr.from_tidy(series, windows.tidy())) == sides(windows)


def test_a_row_id_orders_the_apparent_split_after_a_reload(make):
    df = make({"id": [3, 1, 2, 0]})
    rs = tr.bootstraps(df, 2, apparent=True, row_id="id", seed=1)
    assert rs[-1].analysis_rows.tolist() == [3, 1, 2, 0]
    for again in (tr.from_tidy(df, rs.tidy()), tr.from_tidy(df, rs.tidy("id"), "id")):
        assert sides(again) == sides(rs)


def test_wholly_empty_rows_of_a_spreadsheet_are_ignored(make, tmp_path):
    rs, path = tr.vfold_cv(make({"x": range(9)}), 3, seed=1), tmp_path / "folds.csv"
    table = pd.DataFrame({name: rs.tidy()[name].to_list() for name in rs.tidy().columns})
    path.write_text(table.to_csv(index=False) + ("," * (table.shape[1] - 1) + "\n") * 3)
    for read in (pd.read_csv, pl.read_csv):
        assert sides(tr.from_tidy(rs.data, read(path))) == sides(rs)


@pytest.mark.parametrize("name", format_2.TABLES)
def test_a_table_from_0_2_0_opens_with_its_design(make, name):
    df = make(format_2.COLUMNS)
    saved = tr.from_tidy(df, pd.read_csv(Path(format_2.__file__).with_name(f"{name}.csv")))
    fresh = format_2.TABLES[name](df)
    assert (repr(saved), sides(saved)) == (repr(fresh), sides(fresh))
    assert saved[0].analysis().equals(fresh[0].analysis())
    assert sides(inner_folds(saved[0], 2)) == sides(inner_folds(fresh[0], 2))
    assert lines(saved.tidy()) == lines(fresh.tidy())


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("by", [None, "shop"])
def test_the_wrong_separator_is_named(make, separator, by):
    rs = tr.vfold_cv(pl.DataFrame(columns()), 3, by=by, seed=1)
    text = rs.tidy().write_csv(separator=separator)
    if make is pd.DataFrame:
        misread, read = (
            pd.read_csv(io.StringIO(text)),
            pd.read_csv(io.StringIO(text), sep=separator),
        )
    else:
        misread = pl.read_csv(io.StringIO(text), truncate_ragged_lines=True, quote_char=None)
        read = pl.read_csv(io.StringIO(text), separator=separator)
    with pytest.raises(ValueError, match=re.escape(f"separator is {separator!r}")):
        tr.from_tidy(rs.data, misread)
    assert tr.from_tidy(rs.data, read).fingerprint == rs.fingerprint


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (str.upper, "capitals or spaces"),
        (lambda headings: headings.replace(",", ", "), "capitals or spaces"),
        (lambda headings: f"Our folds,,,,,,\n{headings}", "other lines above them"),
    ],
)
def test_edited_headings_are_named(make, edit, message):
    rs = tr.vfold_cv(pl.DataFrame(columns()), 3, seed=1)
    headings, body = rs.tidy().write_csv().split("\n", 1)
    library = pd if make is pd.DataFrame else pl
    with pytest.raises(ValueError, match=message):
        tr.from_tidy(rs.data, library.read_csv(io.StringIO(f"{edit(headings)}\n{body}")))
