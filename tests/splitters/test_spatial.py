"""Blocks and buffers, against every pairwise distance."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import tidyresample as tr
from tests.splitters.marks import on_one_library
from tests.support import col, inner_folds, sides, take

RNG = np.random.default_rng(0)
XY = RNG.uniform(-50, 50, (300, 2))
DATA = {"x": XY[:, 0], "y": XY[:, 1], "kind": np.where(XY[:, 0] > 0, "a", "b").tolist()}
FOLDS = partial(tr.spatial_block_cv, coords=["x", "y"], v=3, size=25, buffer=4, seed=1)


def assert_buffered(splits, distances, buffer):
    for fitted, held in splits:
        assert fitted == np.flatnonzero(distances[:, held].min(axis=1) > buffer).tolist()


def assert_whole_blocks(splits, points):
    for fitted, held in splits:
        assert {*map(tuple, points[fitted] // 25)}.isdisjoint(map(tuple, points[held] // 25))


@on_one_library
@given(seed=st.integers(0, 99), buffer=st.sampled_from([0.5, 1, 2, 3]))
def test_a_buffer_drops_the_rows_within_its_distance(make, seed, buffer):
    points = np.random.default_rng(seed).integers(-50, 50, (200, 2))  # some are exactly that far
    splits = sides(FOLDS(make({"x": points[:, 0], "y": points[:, 1]}), buffer=buffer, seed=seed))
    assert_buffered(splits, cdist(points, points), buffer)
    assert_whole_blocks(splits, points)
    assert sorted(row for _, held in splits for row in held) == list(range(200))


@pytest.mark.parametrize(("latitude", "spread"), [(-20, 0.1), (84, 3)])
def test_buffers_reach_across_the_date_line_and_the_pole(make, latitude, spread):
    lon, lat = (XY[:, 0] * spread + 360) % 360 - 180, latitude + XY[:, 1] / 10
    rs = FOLDS(make({"x": lon, "y": lat}), size=250, buffer=60, lonlat=True)
    distances = haversine_distances(np.radians(np.column_stack([lat, lon]))) * 6371.0088
    assert_buffered(sides(rs), distances, 60)
    assert sides(
        FOLDS(make({"x": lon % 360, "y": lat}), size=250, buffer=60, lonlat=True)
    ) == sides(rs)
    assert "with blocks of 250 km and a buffer of 60 km" in repr(rs)


def test_clusters_take_a_buffer(make):
    rs = tr.clustering_cv(make(DATA), ["x", "y"], 4, 2, buffer=6, seed=1)
    assert_buffered(sides(rs), cdist(XY, XY), 6)
    points = XY[rs[0].analysis_rows]
    assert_buffered(sides(inner_folds(rs[0], 2)), cdist(points, points), 6)


@pytest.mark.parametrize(
    "via",
    [
        lambda rs: rs,
        lambda rs: tr.from_tidy(rs.data, rs.tidy()),
        lambda rs: tr.manual_rset(list(rs)),
    ],
)
def test_inner_splits_keep_the_blocks_and_the_buffer(make, via):
    split = via(FOLDS(make(DATA)))[1]
    points = XY[split.analysis_rows]
    for inner in (inner_folds(split, 3), [tr.internal_calibration_split(split)]):
        assert_buffered(sides(inner), cdist(points, points), 4)
        assert_whole_blocks(sides(inner), points)


def test_random_inner_splits_are_called_a_leak(make):
    outer = FOLDS(make(DATA))
    assert len(tr.nested_cv(outer.data, outer, partial(FOLDS, seed=None))[0].inner) == 3
    with pytest.warns(tr.ResampleWarning, match="fit on neighbours"):
        _ = tr.nested_cv(outer.data, outer, partial(tr.vfold_cv, v=3))[0].inner


def test_formulas_are_fitted_without_the_buffer(make):
    rs = FOLDS(make(DATA))
    expected = [np.polyval(np.polyfit(*XY[fitted].T, 1), XY[held, 0]) for fitted, held in sides(rs)]
    assert col(
        tr.collect_predictions(tr.fit_resamples(rs, "y ~ x")), "prediction"
    ) == pytest.approx(np.concatenate(expected))


def test_strata_are_balanced_and_segments_stand_alone(make):
    df = make(DATA)
    shares = col(FOLDS(df, size=10, buffer=0, strata="kind").balance(), "share")
    assert shares == pytest.approx([np.mean(XY[:, 0] > 0), np.mean(XY[:, 0] <= 0)] * 6, abs=0.02)
    rows = np.flatnonzero(XY[:, 0] <= 0)
    alone = [
        (rows[a].tolist(), rows[b].tolist()) for a, b in sides(FOLDS(take(df, rows), by="kind"))
    ]
    assert sides(FOLDS(df, by="kind")[3:]) == alone


def test_a_lazy_table_has_the_default_blocks_of_its_frame():
    df = pl.DataFrame(DATA).with_row_index("id")
    lazy, eager = (FOLDS(data, size=None, row_id="id") for data in (df.lazy(), df))
    assert sides(lazy) == sides(eager)


def test_the_default_block_is_a_tenth_of_the_map(make):
    assert "blocks of 9.9\n" in repr(tr.spatial_block_cv(make(DATA), ["x", "y"]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("first", [0, -20, 12_340])
def test_blocks_of_a_decimal_grid_are_even(make, dtype, first):
    tenths = np.arange(first, first + 40)
    df = make({"x": (tenths * 0.1).astype(dtype), "y": np.zeros(40)})
    rs = tr.spatial_block_cv(df, ["x", "y"], v=20, size=0.2, seed=1)
    assert [held for _, held in sides(rs)] == np.arange(40).reshape(20, 2).tolist()


def test_a_whole_number_just_below_an_edge_stays_below_it(make):
    df = make({"x": [17_000_000, 17_000_024, 17_000_025], "y": [0, 0, 0]})
    assert [held for _, held in sides(FOLDS(df, v=2, buffer=0))] == [[0, 1], [2]]


def test_a_decimal_buffer_is_the_same_far_from_zero(make):
    tenths = np.arange(5_000_000, 5_000_060)[:, None]
    rs = FOLDS(make({"x": tenths[:, 0] / 10, "y": np.zeros(60)}), size=0.5, buffer=0.1)
    assert_buffered(sides(rs), cdist(tenths, tenths), 1)


def test_repeats_deal_the_same_blocks_afresh(make):
    rs = FOLDS(make(DATA), repeats=3)
    splits = sides(rs)
    assert rs[-1].id == "Repeat3_Fold3"
    assert splits[:3] == sides(FOLDS(make(DATA))) != splits[3:6]
    assert_buffered(splits, cdist(XY, XY), 4)
    assert_whole_blocks(splits, XY)
    assert sorted(row for _, held in splits[6:] for row in held) == list(range(300))


def test_the_map_shows_each_splits_rows(make):
    rs = FOLDS(make(DATA))
    panels = tr.plot_splits(rs).child_axes
    pyplot.close("all")
    for panel, (fitted, held) in zip(panels, sides(rs), strict=True):
        first, buffer, last = (np.array(each.get_offsets()) for each in panel.collections)
        assert (first.tolist(), last.tolist()) == (XY[fitted].tolist(), XY[held].tolist())
        assert len(buffer) == len(XY) - len(fitted) - len(held)


@pytest.mark.parametrize(
    ("changed", "options", "message"),
    [
        ({"x": np.append(XY[1:, 0], np.nan)}, {}, "'x' is missing or infinite in 1 row"),
        ({"y": XY[:, 1] * 2}, {"lonlat": True}, "longitude and then the latitude"),
        ({}, {"buffer": 80}, "nothing to analyse"),
        ({}, {"buffer": -1}, "a distance of 0 or more"),
        ({}, {"size": 0}, "above 0"),
        ({}, {"size": 1000, "v": 5}, "lie in 4 of"),
        ({}, {"size": 1000, "v": 4, "repeats": 2}, "each of the 4 blocks is a fold"),
        ({}, {"coords": "x"}, "two columns"),
        ({}, {"size": None, "by": "kind"}, "required with `by`"),
    ],
)
def test_mistakes(make, changed, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FOLDS(make(DATA | changed), **options)
