"""A `cv` inside an estimator follows the table's design."""

from functools import partial

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import tidyresample as tr
from tests.support import col, sides

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(1)
GROUP = np.arange(120) % 30
# A group's rows are near copies, and its outcome is noise: only a leak can predict it.
A, B, Y = RNG.normal(size=(3, 30))[:, GROUP] + RNG.normal(size=(3, 120)) / 1000
ENCODER_TAKES_SPLITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


@pytest.fixture
def df(make):
    df = make({"g": GROUP, "t": np.arange(120) // 2, "a": A, "b": B, "y": Y, "up": Y > 0})
    return df.set_axis(RNG.permutation(120)) if hasattr(df, "set_axis") else df


def search(cv=None):
    return GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 30]}, cv=cv)


def fit(rs, model, target="y"):
    return tr.fit_resamples(rs, model, target, ["a", "b"], keep_models=True)


def inner(split, model=None):
    """The rows of the data on each side of each split that the fitted model was given."""
    rows, cv = split.analysis_rows, (split["model"] if model is None else model).cv
    return [(rows[fitted], rows[held]) for fitted, held in cv.split(rows)]


def apart(pairs, units):
    return bool(pairs) and not any(set(units[fitted]) & set(units[held]) for fitted, held in pairs)


@pytest.mark.parametrize(
    ("cv", "v"), [(None, 5), (3, 3), (GroupKFold(4), 4), (LeaveOneGroupOut(), 15)]
)
def test_tuning_keeps_groups_whole(df, cv, v):
    for split in fit(tr.group_vfold_cv(df, "g", 2, seed=1), search(cv)):
        assert len(inner(split)) == v
        assert apart(inner(split), GROUP)
        assert split["model"].best_params_ == {"n_neighbors": 30}


def test_tuning_keeps_copies_together(df):
    for cv in (None, GroupKFold(3)):
        for split in fit(tr.bootstraps(df, 2, seed=1), search(cv)):
            assert apart(inner(split), np.arange(120))


def test_tuning_runs_forwards_in_time(df):
    rs = tr.rolling_origin(df, 40, 10, skip=9, index="t")
    for split in fit(rs, RidgeCV()):
        assert [fitted.max() // 2 < held.min() // 2 for fitted, held in inner(split)] == [True] * 5


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (StackingRegressor([("ridge", Ridge())]), "y"),
        (LassoCV(), "y"),
        (CalibratedClassifierCV(LogisticRegression(), ensemble=False, cv=2), "up"),
        (TunedThresholdClassifierCV(LogisticRegression(), cv=0.3), "up"),
    ],
)
def test_other_estimators_with_a_cv(df, model, target):
    for split in fit(tr.group_vfold_cv(df, "g", 2, seed=1), model, target):
        assert apart(inner(split), GROUP)
    for split in fit(tr.rolling_origin(df, 50, 10, index="t"), model, target):
        assert apart(inner(split), np.arange(120) // 2)


def test_independent_rows_are_left_to_scikit_learn(df):
    rs = tr.vfold_cv(df, 3, seed=1)
    fits = tr.fit_resamples(rs, search(), "y", ["a", "b"], metrics="r2")
    assert col(tr.collect_metrics(fits, summarize=False), "estimate") == pytest.approx(
        cross_val_score(search(), np.column_stack([A, B]), Y, cv=rs.as_cv())
    )


def test_a_chosen_splitter_is_kept_and_its_leak_is_named_once(df):
    windows = tr.rolling_origin(df, 100, 20)
    for rs, leak in (
        (tr.group_vfold_cv(df, "g", 3, seed=1), "divide groups of 'g'"),
        (windows, "ignore the time order"),
        (tr.bootstraps(df, 2, seed=1), "copies of a row"),
    ):
        with pytest.warns(tr.ResampleWarning, match=leak) as heard:
            assert type(fit(rs, search(KFold(3)))[0]["model"].cv) is KFold
        assert len(heard) == 1
    assert fit(windows, search(TimeSeriesSplit(2)))[0]["model"].n_splits_ == 2


def test_a_nested_table_sets_every_cv_on_the_analysis_rows(df):
    nested = tr.nested_cv(df, partial(tr.vfold_cv, v=2), partial(tr.vfold_cv, v=3), seed=1)
    renumber = StandardScaler().set_output(transform="pandas")
    steps = [*[TargetEncoder()] * ENCODER_TAKES_SPLITS, RFECV(Ridge()), renumber, search()]
    for split in fit(nested, make_pipeline(*steps)):
        given = [
            step.cv.split(split.analysis_rows) for step in split["model"] if "cv" in vars(step)
        ]
        assert [[(a.tolist(), b.tolist()) for a, b in pairs] for pairs in given] == [
            sides(split.inner)
        ] * (len(steps) - 1)


def test_a_stack_gets_folds_where_the_inner_table_has_none(df):
    outside, inside = (partial(f, group="g", times=2) for f in [tr.group_mc_cv] * 2)
    for split in fit(
        tr.nested_cv(df, outside, inside, seed=1), StackingRegressor([("r", Ridge())])
    ):
        assert apart(inner(split), GROUP)


@pytest.mark.parametrize(
    "wrap", [partial(GridSearchCV, param_grid={}), partial(BaggingRegressor, n_estimators=2)]
)
def test_a_cv_that_cannot_be_reached_is_refused_unless_it_was_chosen(df, wrap):
    folds = tr.group_vfold_cv(df, "g", 2, seed=1)
    with pytest.raises(ValueError, match="`estimator__cv` cannot follow.*KFold"):
        fit(folds, wrap(RidgeCV()))
    with pytest.warns(tr.ResampleWarning, match="`estimator__cv` cannot follow"):
        assert type(fit(folds, wrap(RidgeCV(cv=KFold(2))))[0]["model"].estimator.cv) is KFold


@pytest.mark.parametrize("model", [RidgeCV(), make_pipeline(StandardScaler(), LassoCV(cv=3))])
def test_a_final_model_has_the_cv_that_it_was_given(df, model):
    final = tr.refit(fit(tr.group_vfold_cv(df, "g", 2, seed=1), model)).models[None]
    again, theirs = (sklearn.clone(each).fit(A[:50, None], Y[:50]) for each in (final, model))
    assert again.predict(A[:, None]) == pytest.approx(theirs.predict(A[:, None]))


def test_as_cv_refuses_groups_that_it_divides(df):
    score = partial(cross_val_score, Ridge(), A[:, None], Y)
    for groups in (GROUP, df["g"], GROUP.astype(str).tolist()):
        with pytest.raises(ValueError, match="`groups` on both sides"):
            score(groups=groups, cv=tr.vfold_cv(df, seed=1).as_cv())
        whole = tr.group_vfold_cv(df, "g", 3, seed=1).as_cv()
        assert score(groups=groups, cv=whole) == pytest.approx(score(cv=whole))
