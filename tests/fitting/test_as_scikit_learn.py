"""An estimator gets what scikit-learn would give it, and a grid's values can be passed back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import BaggingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LassoCV, Ridge, RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tidyresample as tr
from tests.support import col
from tidyresample.fitting.learners.sklearn_parts import sklearn_version

RNG = np.random.default_rng(0)
N = 200
X, Z = RNG.normal(size=(2, N))
Y = X + RNG.normal(size=N)
GROUP = np.arange(N) % 8
DATA = {"g": GROUP, "kind": list("ab") * 100, "x": X, "z": Z, "y": Y, "w": GROUP + 1}
LIGHT = {"verbose": -1, "n_jobs": 1}


def predictions(rs, *model, **options):
    return col(tr.collect_predictions(tr.fit_resamples(rs, *model, **options)), "prediction")


class MeansByKind(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = y.groupby(X["kind"]).mean()
        return self

    def transform(self, X):
        return X["kind"].map(self.means_).to_frame()


def test_the_target_is_a_series_with_the_labels_of_the_features():
    split = tr.bootstraps(pd.DataFrame(DATA, index=np.arange(N)[::-1]), 1, seed=1)[0]
    model = make_pipeline(MeansByKind(), Ridge())
    train, test = split
    expected = model.fit(train[["kind"]], train["y"]).predict(test[["kind"]])
    assert predictions(split, model, "y", "kind") == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["b", "a"])])
def test_lightgbm_takes_a_polars_categorical(dtype):
    df = pl.DataFrame(DATA | {"y": Y + 5 * (np.arange(N) % 2)}).cast({"kind": dtype})
    model = LGBMRegressor(n_estimators=5, **LIGHT)
    final = tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), model, "y", ["kind", "x"]))
    features = df.to_pandas()[["kind", "x"]]
    expected = model.fit(features, df["y"].to_numpy()).predict(features)
    assert col(final.predict(df), "prediction") == pytest.approx(expected)
    assert col(final.predict(df[1:2]), "prediction") == pytest.approx(expected[1:2])


@pytest.mark.parametrize("classes", [["no", "yes"], [-1, 0], [1, 2]])
def test_lightgbm_stops_early_at_the_same_tree_whatever_the_classes(make, classes):
    def stopped(labels):
        df = make({"x": X, "up": np.array(labels)[(Y > 0) * 1].tolist()})
        fits = tr.fit_resamples(
            tr.manual_rset([tr.make_splits(df, range(190))]),
            LGBMClassifier(early_stopping_round=3, **LIGHT),
            "up",
            fit_params=lambda X, y: {"eval_X": X, "eval_y": y},
            validation=0.3,
            keep_models=True,
        )
        return fits[0]["model"].best_iteration_

    assert stopped(classes) == stopped([0, 1]) > 1


def test_a_cv_that_is_frozen_or_fitted_to_each_target_follows_groups(make):
    folds = tr.group_vfold_cv(make(DATA), "g", 2, seed=1)
    frozen = LassoCV().fit(pd.DataFrame({"x": X}), Y)
    rows = folds[0].assessment_rows
    assert predictions(folds[:1], FrozenEstimator(frozen), "y", "x") == pytest.approx(
        frozen.intercept_ + frozen.coef_[0] * X[rows]
    )
    both = tr.fit_resamples(folds, MultiOutputRegressor(LassoCV()), ["y", "z"], "x")
    assert col(tr.collect_predictions(both), "prediction_y") == pytest.approx(
        predictions(folds, LassoCV(), "y", "x")
    )


@pytest.mark.skipif(sklearn_version() < (1, 8), reason="bagging did not yet draw by weight")
def test_bagged_neighbours_take_weights(make):
    split = tr.initial_split(make(DATA), seed=1)
    model = BaggingRegressor(KNeighborsRegressor(), 3, max_samples=99, random_state=0)
    fitted = split.analysis_rows
    found = predictions(split, model, "y", "x", weights="w")
    model.fit(X[fitted, None], Y[fitted], sample_weight=DATA["w"][fitted])
    assert found == pytest.approx(model.predict(X[split.assessment_rows, None]))


def test_a_cv_that_can_only_leave_out_rows_is_refused_on_groups(make):
    folds = tr.group_vfold_cv(make(DATA), "g", 2, seed=1)
    with pytest.raises(ValueError, match="`store_cv_results` works only by leaving out single"):
        tr.fit_resamples(folds, RidgeCV(store_cv_results=True), "y", "x")


class Halve(BaseEstimator):
    def fit(self, X, y):
        return self

    def fit_resample(self, X, y):
        return X[::2], y[::2]


def test_a_resampler_in_scikit_learns_pipeline_is_refused_before_any_fit(make):
    grid = {"ridge__alpha": [1, 2]}
    with pytest.raises(TypeError, match="Use `imblearn.pipeline.Pipeline`"):
        tr.tune_grid(tr.vfold_cv(make(DATA)), make_pipeline(Halve(), Ridge()), grid, "y", "x")


def test_text_with_na_is_explained():
    df = pd.DataFrame(DATA | {"kind": ["a", None] * 100}).convert_dtypes()
    with pytest.raises(TypeError, match="'kind' hold text with `pd.NA`"):
        tr.fit_resamples(tr.vfold_cv(df), make_pipeline(OneHotEncoder(), Ridge()), "y", "kind")


class Watched(StandardScaler):
    reads = 0

    def __getstate__(self):
        Watched.reads += 1
        return super().__getstate__()


def test_a_frozen_step_is_not_read_for_each_candidate(monkeypatch):
    df = pd.DataFrame(DATA)
    pipeline = make_pipeline(FrozenEstimator(Watched().fit(df[["x"]])), Ridge())
    monkeypatch.setattr(Watched, "reads", 0)
    tr.tune_grid(tr.vfold_cv(df, 2), pipeline, {"ridge__alpha": range(10)}, "y", "x")
    assert Watched.reads <= 1


@pytest.mark.parametrize(
    "grid",
    [
        {"max_depth": [3, None]},
        {"max_features": [1, 1.0]},
        {"min_samples_leaf": [0.1, 5]},
        {"ccp_alpha": [0.0, 0.5]},
    ],
)
def test_a_grids_values_come_back_as_they_were_given(make, grid):
    ((name, values),) = grid.items()
    folds = tr.vfold_cv(make(DATA), 2, seed=1)
    fits = tr.tune_grid(folds, DecisionTreeRegressor(), grid, "y", ["x", "z"], metrics="mae")
    table = tr.collect_metrics(fits)
    assert list(map(repr, table[name].to_list())) == list(map(repr, values))
    assert not any(label.endswith("_") for label in col(table, "model"))
    assert repr(tr.select_best(fits)[name].to_list()[0]) in map(repr, values)


def test_one_filtered_lazy_table_is_bound_to_itself():
    folds = tr.hash_vfold_cv(pl.DataFrame(DATA).lazy(), "g", 2, by="kind")
    runs = [tr.fit_resamples(folds.filter(kind="a"), f"y ~ {term}") for term in ("x", "z")]
    together = tr.fit_resamples(folds.filter(kind="a"), {"y ~ x": "y ~ x", "y ~ z": "y ~ z"})
    assert col(tr.compare_models(tr.bind_fits(*runs)), "difference") == pytest.approx(
        col(tr.compare_models(together), "difference")
    )
