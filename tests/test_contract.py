"""What holds for every splitter, on both libraries."""

import pickle
import random
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tidyresample as tr
from tests.catalogue import (
    FIXED,
    RANDOM,
    REARRANGED,
    SINGLE,
    TABLES,
    WITH_BY,
    N,
    columns,
    membership,
    part_rows,
)
from tests.support import col, lines, quiet, take

EVERY = [*TABLES, *SINGLE]
OWN_ORDER = {
    "block_bootstraps",
    "manual_rset",
    "purged_cv",
    "rolling_origin",
    *(n for n in FIXED if "sliding" in n),
}


def parts_of(name):
    return ["analysis"] if name in REARRANGED else ["analysis", "assessment"]


def test_every_exported_splitter_is_listed():
    modules = {name: getattr(getattr(tr, name), "__module__", "") for name in tr.__all__}
    exported = {name for name, module in modules.items() if re.search("splitters|storage", module)}
    weighted = {"survey_bootstraps", "bayesian_bootstraps"}  # which tests/inference holds to theirs
    assert exported - {"make_strata", "internal_calibration_split", *weighted} == set(EVERY)


@pytest.mark.parametrize("name", TABLES)
def test_frames_hold_the_stated_rows(make, name):
    rs = TABLES[name](make(columns()))
    data = rs.data
    assert len(rs) == len(list(rs)) == len({split.id for split in rs}) > 0
    for split in rs:
        assert rs[split.id].id == split.id
        for part in parts_of(name):
            rows, frame = getattr(split, f"{part}_rows"), getattr(split, part)()
            assert type(frame) is make
            assert list(frame.dtypes) == list(data.dtypes)
            assert not rows.flags.writeable
            assert lines(frame, "id", "y", "t") == lines(take(data, rows), "id", "y", "t")
            assert name in OWN_ORDER or (np.diff(rows) >= 0).all()
        if name not in REARRANGED and split.id != "Apparent":
            assert not set(split.analysis_rows) & set(split.assessment_rows)


@pytest.mark.parametrize("name", SINGLE)
def test_single_splits_unpack_into_disjoint_parts(make, name):
    split = SINGLE[name](make(columns()))
    parts = part_rows(split)
    assert [col(frame, "id") for frame in split] == [rows.tolist() for rows in parts]
    assert sum(len(set(rows)) for rows in parts) == len(set(np.concatenate(parts)))
    assert all(map(len, parts))
    assert name == "make_splits" or sum(map(len, parts)) == N
    assert col(tr.training(split), "id") == parts[0].tolist()
    assert col(tr.testing(pickle.loads(pickle.dumps(split))), "id") == parts[-1].tolist()


@pytest.mark.parametrize("name", TABLES)
def test_every_view_agrees_with_the_splits(make, name):
    rs = TABLES[name](make(columns()))
    expected = [
        (split.id, row, part)
        for split in rs
        for part in parts_of(name)
        for row in getattr(split, f"{part}_rows")
    ]
    assert lines(rs.tidy(), "split_id", "row", "part") == expected
    for part in parts_of(name):
        assert col(rs.to_frame(), f"n_{part}") == [len(getattr(split, part)()) for split in rs]
        assert col(rs.stack(part), "x") == [
            x for split in rs for x in col(getattr(split, part)(), "x")
        ]
    assert rs[-1].id in repr(rs)
    assert rs[-1].id in rs._repr_html_()
    assert pickle.loads(pickle.dumps(rs)).fingerprint == rs.fingerprint


@pytest.mark.parametrize("name", TABLES)
def test_order_of_access_does_not_matter(make, name):
    in_order = [lines(split.analysis()) for split in TABLES[name](make(columns()))]
    rs = TABLES[name](make(columns()))
    assert [lines(split.analysis()) for split in rs[::-1]] == in_order[::-1]


@pytest.mark.parametrize("name", EVERY)
def test_both_libraries_give_the_same_rows(name):
    assert membership(name, pd.DataFrame(columns())) == membership(name, pl.DataFrame(columns()))


@pytest.mark.parametrize("name", EVERY)
def test_neither_the_frame_nor_global_state_is_touched(make, name):
    df = make(columns())
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    membership(name, df)
    assert df.equals(make(columns()))
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("name", TABLES)
def test_edits_change_no_split(make, name):
    df = make(columns())
    rs = TABLES[name](df)
    before = [lines(split.analysis()) for split in rs]
    for split in [None, *rs]:
        for frame in (df, rs.data) if split is None else (split.analysis(), split.analysis(["id"])):
            (frame.iloc if make is pd.DataFrame else frame)[0, 0] = -1
        assert split is None or -1 not in col(split.analysis(), "id")
    assert [lines(split.analysis()) for split in rs] == before


@pytest.mark.parametrize("name", RANDOM)
def test_seeds(name):
    df, call = pl.DataFrame(columns()), RANDOM[name]
    drawn = call(df)
    assert call(df, seed=drawn.seed).fingerprint == drawn.fingerprint
    assert call(df, seed=1).fingerprint != call(df, seed=2).fingerprint
    assert tr.reshuffle_rset(drawn, seed=2).fingerprint == call(df, seed=2).fingerprint
    from_generator = call(df, seed=np.random.default_rng(1))
    assert call(df, seed=from_generator.seed).fingerprint == from_generator.fingerprint
    assert len({split.seed for split in drawn}) == len(drawn)


@pytest.mark.parametrize("name", [n for n in RANDOM if n != "nested_cv"])
def test_asking_for_more_keeps_the_earlier_splits(name):
    df, call = pl.DataFrame(columns()), RANDOM[name]
    count = "times" if "times" in call.keywords else "repeats"
    few, many = call(df, seed=1)[:4], call(df, seed=1, **{count: 70})
    assert many[: len(few)].fingerprint == few.fingerprint


@pytest.mark.parametrize("name", WITH_BY)
def test_segments_are_separate_and_independent(make, name):
    df = make(columns())
    with quiet():
        rs = WITH_BY[name](df, by="shop")
        alone = WITH_BY[name](take(df, np.arange(1, N, 2)), by="shop")
    assert [split.key["shop"] for split in rs] == sorted(col(rs.to_frame(), "shop"))
    for split in rs:
        assert split.id.startswith(split.key["shop"] + "/")
        for part in parts_of(name):
            assert set(col(getattr(split, part)(), "shop")) <= {split.key["shop"]}
    assert lines(rs.filter(shop="south").stack()) == lines(alone.stack())


@pytest.mark.parametrize("name", EVERY)
def test_what_is_not_a_frame_is_refused(make, name):
    df, call = make(columns()), (TABLES | SINGLE)[name]
    with pytest.raises(ValueError, match="`data` has no rows"):
        call(df.head(0))
    with pytest.raises(TypeError, match='by="shop"'):
        call(df.groupby("shop") if make is pd.DataFrame else df.group_by("shop"))
    with pytest.raises(TypeError, match="to_pandas"):
        call(pa.table(columns()))
