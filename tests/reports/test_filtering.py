"""`filter` finds the matching splits, or says why it cannot."""

import datetime as dt

import numpy as np
import pytest

import tidyresample as tr


def test_keys_match_by_value_whatever_their_dtype(make):
    keys = {"f": np.array([0.1, 0.2, 0.2], np.float32), "b": [0, 1, 1], "t": [True, False, False]}
    for name, wanted, rows in [("f", 0.1, [0]), ("b", True, [1, 2]), ("t", 1, [0])]:
        (split,) = tr.apparent(make(keys), by=name).filter(**{name: wanted})
        assert split.analysis_rows.tolist() == rows
    near = tr.apparent(make({"f": [0.1, float(np.float32(0.1))]}), by="f")
    assert [split.key["f"] for split in near.filter(f=0.1)] == [0.1]


@pytest.mark.parametrize("name", ["progress", "n_jobs", "on_error", "fold"])
def test_a_key_may_share_its_name_with_an_option(make, name):
    rs = tr.vfold_cv(make({name: [1, 2] * 4}), 2, by=name, seed=1)
    assert [split.id for split in rs.filter(**{name: 1})] == ["1/Fold1", "1/Fold2"]
    assert len(rs.filter(**{"fold_" if name == "fold" else "fold": 1})) == 2


def test_values_that_could_never_match_are_refused(make):
    df = make({"day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)] * 2})
    rs = tr.vfold_cv(df, 2, by="day").assign(model=lambda split: {"r": 1}, name=lambda split: "r")
    assert (len(rs.filter(day="2024-01-02")), len(rs.filter(name="s"))) == (2, 0)
    zoned = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    for equals in ({"model": "r"}, {"day": "01/02/2024"}, {"day": zoned}, {"fold": "Fold1"}):
        with pytest.raises(TypeError, match="cannot compare"):
            rs.filter(**equals)
