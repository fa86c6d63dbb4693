"""The methods of the resample table."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import tidyresample as tr
from tests.catalogue import columns
from tests.support import col, lines, numbered, sides, take


@pytest.fixture
def folds(make):
    return tr.vfold_cv(numbered(make, 6), 3, 2, seed=1)


def test_picking_and_filtering(folds):
    def ids(rs):
        return [split.id for split in rs]

    assert ids(folds[1::2]) == ["Repeat1_Fold2", "Repeat2_Fold1", "Repeat2_Fold3"]
    assert ids(folds.filter(repeat=2, fold=[1, 3])) == ids(folds[3::2])
    assert ids(folds.filter(lambda split: split.id.endswith("2"))) == ids(folds[1::3])
    named = folds.assign(name=lambda split: split.id)
    assert named[1:].filter(fold=1)["Repeat2_Fold1"]["name"] == "Repeat2_Fold1"
    assert (
        ids(named.filter(name="Repeat1_Fold2"))
        == ids(folds.filter(split_id="Repeat1_Fold2"))
        == ids(folds[1:2])
    )
    assert folds.pipe(lambda rs, k: rs[k].id, k=-1) == "Repeat2_Fold3"
    with pytest.raises(KeyError, match="No split has the id"):
        folds[1:]["Repeat1_Fold1"]


def test_an_empty_table_still_answers(folds):
    empty = folds.filter(repeat=9)
    assert "0 splits" in repr(empty)
    for frame in (
        empty.tidy(),
        empty.stack(),
        empty.to_frame(),
        empty.notes(),
        empty.collect(len),
        empty.balance("row"),
    ):
        assert (len(frame), next(iter(frame.columns))) == (0, "split_id")


def test_result_columns_hold_any_object(folds):
    rs = folds.assign(
        model=lambda split: Ridge(alpha=split.seed), alpha=lambda split: split["model"].alpha
    )
    frame = rs.to_frame()
    assert list(frame.columns) == [
        "split_id",
        "repeat",
        "fold",
        "n_analysis",
        "n_assessment",
        "model",
        "alpha",
        "splits",
    ]
    assert (
        col(frame, "alpha")
        == [model.alpha for model in frame["model"]]
        == [split.seed for split in frame["splits"]]
    )
    assert "model" not in folds.to_frame().columns


def ols_fit():
    return sm.OLS(pd.Series([1.0, 2, 3]), pd.DataFrame({"one": [1.0, 1, 1]})).fit()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32(1.5), {"value": [1.5]}),
        (dt.date(2024, 1, 1), {"value": [dt.date(2024, 1, 1)]}),
        ({"a": 1, "b": "x"}, {"a": [1], "b": ["x"]}),
        (
            {"a": np.array([1, 2]), "b": ["x", None], "c": 0},
            {"a": [1, 2], "b": ["x", None], "c": [0, 0]},
        ),
        (pl.DataFrame({"a": [1, 2]}), {"a": [1, 2]}),
        (pd.DataFrame({"a": [1, 2]}, index=[7, 3]), {"a": [1, 2]}),
        (pd.DataFrame({"a": [1, 2]}, index=["p", "q"]), {"term": ["p", "q"], "a": [1, 2]}),
        (pd.DataFrame({"a": [1]}, index=pd.Index([5], name="k")), {"k": [5], "a": [1]}),
        (pd.Series({"p": 0.5, "q": 1.5}), {"term": ["p", "q"], "estimate": [0.5, 1.5]}),
        (
            ols_fit(),
            {
                "term": ["one"],
                "estimate": [pytest.approx(2)],
                "std_error": [pytest.approx(3**-0.5)],
            },
        ),
    ],
)
def test_what_collect_makes_of_a_result(make, value, expected):
    frame = tr.mc_cv(numbered(make, 4), times=2).collect(lambda split: value)
    assert type(frame) is make
    assert list(frame.columns) == ["split_id", *expected]
    assert {name: col(frame, name) for name in expected} == {
        name: cells * 2 for name, cells in expected.items()
    }


def test_collect_matches_columns_by_name(folds):
    results = {"Repeat1_Fold1": {"a": 1, "b": 2}, "Repeat1_Fold3": {"b": 3.5}}
    frame = folds.collect(lambda split: results.get(split.id))
    assert lines(frame, "fold", "a", "b") == [(1, 1, 2), (3, None, 3.5)]
    assert list(folds.assign(n=lambda split: 1).collect("n").columns)[-1] == "n"


def test_our_columns_give_way_to_the_users(make):
    df = make({"fold": list("aabb"), "split_id": [1, 2, 3, 4], "row": [5, 6, 7, 8]})
    rs = tr.vfold_cv(df, 2, by="fold", seed=1)
    assert list(rs.stack().columns) == ["split_id_", "repeat", "fold_", "fold", "split_id", "row"]
    assert list(rs.tidy("row").columns) == [
        "fold",
        "split_id",
        "repeat",
        "fold_",
        "row_",
        "part",
        "row",
        "line",
        "design",
    ]
    clash = rs[:1].collect(lambda split: {"fold": "mine"})
    assert dict(zip(clash.columns, *lines(clash), strict=True)) == {
        "fold_": "a",
        "split_id": "a/Fold1",
        "repeat": 1,
        "fold__": 1,
        "fold": "mine",
    }


def test_segments_are_sorted_with_missing_last_and_ids_unique(make):
    rs = tr.apparent(make({"k": [10, None, 9, 10]}), by="k")
    assert [(split.id, split.key["k"]) for split in rs] == [
        ("9/Apparent", 9),
        ("10/Apparent", 10),
        ("<missing>/Apparent", None),
    ]
    assert rs.filter(k=np.nan)[0].analysis_rows.tolist() == [1]
    glued = tr.apparent(make({"a": ["x/y", "x"], "b": ["z", "y/z"]}), by=["a", "b"])
    assert [glued[split.id].key["a"] for split in glued] == ["x", "x/y"]


def test_segments_of_one_size_get_different_draws(make):
    first, second = tr.bootstraps(make({"k": [0] * 30 + [1] * 30}), 1, by="k", seed=1)
    assert first.analysis_rows.tolist() != (second.analysis_rows - 30).tolist()


def test_printing(make):
    rs = tr.mc_cv(make(columns()), times=20, strata=["y", "x"], seed=7).assign(
        score=lambda split: 1 / 3
    )
    assert repr(rs).splitlines()[:5] == [
        "# Monte Carlo cross-validation (75% analysis): 20 splits of 60 rows",
        "# strata: y (2 classes), x (4 quantile bins)",
        "# seed: 7",
        "split_id    n_analysis  n_assessment     score",
        "Resample01          45            15  0.333333",
    ]
    assert len(repr(rs).splitlines()) == 15


def test_users_text_stays_text_in_html(make):
    markup = "<b>&"
    rs = tr.vfold_cv(make({markup: [markup] * 4}), 2, strata=markup, by=markup).assign(
        **{markup: lambda s: markup}
    )
    assert markup not in rs._repr_html_()
    assert rs._repr_html_().count("&lt;b&gt;&amp;") == 7


def test_a_pickle_holds_the_frame_once(make):
    df = make({f"x{i}": np.random.default_rng(i).random(5000) for i in range(10)})
    rs = tr.bootstraps(df, 50, seed=1)
    splits = [split for split in rs if len(split.analysis())]
    assert len(pickle.dumps([rs, splits])) < 1.1 * len(pickle.dumps(df))


def test_as_cv_in_scikit_learn(make):
    df = make(columns())
    rs, features = tr.bootstraps(df, 4, apparent=True, seed=1), df[["g", "id"]]
    expected = cross_val_score(
        Ridge(), features, df["x"], cv=[tuple(map(np.array, s)) for s in sides(rs[:4])]
    )
    np.testing.assert_array_equal(
        cross_val_score(Ridge(), features, df["x"], cv=rs.as_cv()), expected
    )
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=rs.as_cv()).fit(features, df["x"])
    assert search.best_score_ == pytest.approx(expected.mean())
    assert b"north" not in pickle.dumps(search)


def test_as_cv_refuses_what_would_mislead(make):
    df = make(columns())
    rs = tr.vfold_cv(df, 3)
    with pytest.raises(TypeError, match=r"cv=rs\.as_cv\(\)"):
        cross_val_score(Ridge(), df[["g"]], df["x"], cv=rs)
    with pytest.raises(ValueError, match="made for 60 rows, but X has 59"):
        rs.as_cv().split(take(df, range(59)))
    with pytest.raises(ValueError, match="needs one segment"):
        tr.vfold_cv(df, by="shop").as_cv()
    with pytest.raises(ValueError, match="no assessment set"):
        tr.permutations(df, "x").as_cv()


def test_as_cv_notices_reordered_rows():
    df = pd.DataFrame(columns())
    with pytest.raises(ValueError, match="another index"):
        tr.vfold_cv(df).as_cv().split(df.sort_values("x"))


def test_the_fingerprint_depends_on_membership_alone(make):
    rs = tr.vfold_cv(numbered(make, 9), 3, seed=1)
    other = make({"z": list("abcdefghi")})
    assert (
        tr.manual_rset([tr.make_splits(other, a[::-1], b) for a, b in sides(rs)]).fingerprint
        == rs.fingerprint
    )
    assert tr.reverse_splits(rs).fingerprint != rs.fingerprint


def test_filter_takes_any_collection_and_any_spelling_of_a_key(make):
    df = make({"day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2), None], "k": list("abc")})
    by_text, by_day = tr.apparent(df, by="k"), tr.apparent(df, by="day")
    assert all(
        len(by_text.filter(k=wanted)) == 2
        for wanted in (("a", "b"), df["k"][:2], df["k"].unique()[:2])
    )
    for wanted in (pd.NA, pd.NaT, np.datetime64("2024-01-02"), pd.Timestamp("2024-01-01")):
        assert len(by_day.filter(day=wanted)) == 1


@pytest.mark.parametrize("splitter", [tr.initial_split, tr.initial_validation_split])
def test_an_initial_split_records_the_seed_that_it_drew(make, splitter):
    split = splitter(numbered(make, 50))
    assert splitter(numbered(make, 50), seed=split.seed).testing().equals(split.testing())
    assert repr(split).endswith(f"# seed: {split.seed}")


def test_series_in_a_dict_keep_their_labels_and_must_agree(folds):
    first, second = pd.Series({"p": 1, "q": 2}), pd.Series({"q": 4, "p": 3})
    frame = folds[:1].collect(lambda split: {"a": first, "b": second.sort_index()})
    assert lines(frame, "term", "a", "b") == [("p", 1, 3), ("q", 2, 4)]
    with pytest.raises(ValueError, match="(?s)different labels.*Repeat1_Fold1"):
        folds.collect(lambda split: {"a": first, "b": second})


def test_a_slices_heading_counts_its_own_segments(make):
    rs = tr.vfold_cv(make({"s": list(range(9)) * 2}), 2, by="s")
    assert "by: s (2 segments)" in repr(rs[-3:])


def test_a_list_of_dicts_is_collected_as_rows(make):
    def rows(split):
        if split.id == "Resample2":
            return []
        return [{"name": "a", "size": 1}, {"name": "b", "share": 0.5}]

    frame = tr.loo_cv(make({"x": [1, 2, 3]})).collect(rows)
    assert list(frame.columns) == ["split_id", "name", "size", "share"]
    assert lines(frame) == [
        (split_id, *row)
        for split_id in ("Resample1", "Resample3")
        for row in [("a", 1, None), ("b", None, 0.5)]
    ]
