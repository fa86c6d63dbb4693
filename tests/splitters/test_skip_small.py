"""A small segment that is skipped changes nothing for the others."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import tidyresample as tr
from tests import catalogue
from tests.splitters.marks import pandas_when_slow

SPLITTERS = [name for name in catalogue.WITH_BY if name != "apparent"]


@pytest.fixture
def frames(make):
    """The catalogue's frame with a one-row segment at its end, and without it."""
    columns = catalogue.columns()
    longer = {name: [*values, values[0]] for name, values in columns.items()}
    longer["shop"][-1], longer["t"] = "kiosk", np.array(longer["t"])
    return make(longer), make(columns)


@pandas_when_slow
@pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
@pytest.mark.parametrize("name", SPLITTERS)
def test_the_other_segments_keep_their_splits(frames, name):
    splitter = catalogue.WITH_BY[name]
    rs, expected = splitter(frames[0], by="shop", skip_small=True), splitter(frames[1], by="shop")
    assert rs.fingerprint == expected.fingerprint
    assert [(split.id, split.seed) for split in rs] == [(s.id, s.seed) for s in expected]
    assert "# skipped: 1 small segment ('kiosk')" in repr(rs)
    assert (list(rs.notes()["shop"]), list(rs.notes()["kind"])) == (["kiosk"], ["skipped"])
    if name not in (*catalogue.REARRANGED, "nested_cv"):
        reloaded = tr.from_tidy(frames[0], rs.tidy())
        assert reloaded.fingerprint == rs.fingerprint
        for table in (reloaded, tr.manual_rset(rs[:1]), tr.manual_rset([rs[0], reloaded[1]])):
            assert list(table.notes()["shop"]) == ["kiosk"]


def test_the_error_offers_to_skip(frames):
    with pytest.raises(ValueError, match="'shop' is kiosk.*1 small segment with `skip_small=True`"):
        tr.vfold_cv(frames[0], 3, by="shop")
    with pytest.raises(ValueError, match="Use fewer folds.$"):
        tr.vfold_cv(frames[0], 31, by="shop", skip_small=True)
    with pytest.raises(ValueError, match="no effect without `by`"):
        tr.vfold_cv(frames[0], 3, skip_small=True)


def test_segments_can_be_small_in_different_ways(make):
    df = make({"s": list("abbbcccc"), "x": [0.0, 1, 1, 1, 1, 2, 8, 9]})
    rs = tr.clustering_cv(df, "x", v=2, by="s", skip_small=True, seed=1)
    first, second = rs.notes()["message"]
    assert ("number of rows, 1" in first, "distinct points" in second) == (True, True)
    assert [split.assessment_rows.tolist() for split in rs] == [[4, 5], [6, 7]]


def test_what_is_made_from_the_table_leaves_the_segment_out(frames):
    rs, expected = (tr.vfold_cv(df, 3, by="shop", skip_small=True, seed=1) for df in frames)
    assert list(rs.fold_column())[:-1] == list(expected.fold_column())
    assert np.isnan(rs.fold_column().to_numpy()[-1:].astype(float)).all()
    assert tr.reshuffle_rset(rs, 2).fingerprint == tr.reshuffle_rset(expected, 2).fingerprint
    assert tr.reverse_splits(rs).fingerprint == tr.reverse_splits(expected).fingerprint
    fits, same = (tr.fit_resamples(table, Ridge(), "x", ["g"]) for table in (rs, expected))
    assert list(tr.collect_metrics(fits)["estimate"]) == list(tr.collect_metrics(same)["estimate"])
    assert len(tr.collect_predictions(fits)) == catalogue.N
    assert list(fits.notes()["shop"]) == ["kiosk"]
