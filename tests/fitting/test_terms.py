"""Coefficients and importances as tidy frames, and a choice of model for each segment."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tidyresample as tr
from tests.support import col, lines, only, take

RNG = np.random.default_rng(0)
N = 240
STORE = np.arange(N) % 4 + 1
X, Z = RNG.normal(size=(2, N))
Y = np.where(STORE == 1, 9, 1) * X + RNG.normal(size=N)
GRADE = np.digitize(Y, [-1, 1])
DATA = {"store": STORE, "region": ["n"] * 120 + ["s"] * 120, "x": X, "z": Z, "y": Y, "grade": GRADE}
ONE_HOT = OneHotEncoder(handle_unknown="ignore")
XZ = np.column_stack([X, Z])


def final(df, model, target="y", features=("x", "z")):
    return tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), model, target, list(features)))


def line(rows):
    return np.polyfit(X[rows], Y[rows], 1)


def test_kept_models_are_collected_with_real_columns(make):
    folds = tr.vfold_cv(make(DATA), 2, seed=1)
    models = {"pooled": Ridge(0), "local": tr.workflow("y ~ x", by="store")}
    table = tr.fit_resamples(folds, models, "y", "x", keep_models=True).collect("model")
    assert list(table.columns)[3:] == ["model", "store", "fallback", "term", "estimate", "kind"]
    assert "int" in str(table["store"].dtype).lower()
    rows = folds[1].analysis_rows
    expected = [("pooled", None, False, line(rows))]
    expected += [("local", s, False, line(rows[STORE[rows] == s])) for s in (1, 2, 3, 4)]
    expected += [("local", None, True, line(rows))]
    assert lines(table, "model", "store", "fallback", "term", "estimate")[12:] == [
        (*keys, term, pytest.approx(estimate))
        for *keys, (slope, intercept) in expected
        for term, estimate in (("Intercept", intercept), ("x", slope))
    ]


def test_terms_have_a_pipelines_own_names(make):
    steps = make_column_transformer((ONE_HOT, ["region"]), (StandardScaler(), ["x"]))
    search = GridSearchCV(make_pipeline(steps, Ridge()), {"ridge__alpha": [1]}, cv=2)
    fitted = final(make(DATA), search, features=["region", "x"])
    pipeline = fitted.models[None].best_estimator_
    assert col(fitted.tidy(), "term") == ["Intercept", *pipeline[0].get_feature_names_out()]
    assert col(fitted.tidy(), "estimate") == [pipeline[1].intercept_, *pipeline[1].coef_]


def test_importances_say_what_they_are(make):
    table = final(make(DATA), DecisionTreeRegressor(max_depth=3, random_state=0)).tidy()
    expected = DecisionTreeRegressor(max_depth=3, random_state=0).fit(XZ, Y).feature_importances_
    assert lines(table, "term", "kind") == [("x", "importance"), ("z", "importance")]
    assert col(table, "estimate") == pytest.approx(expected)


def test_classes_and_targets_are_columns(make):
    table = final(make(DATA), LogisticRegression(), "grade").tidy()
    theirs = LogisticRegression().fit(XZ, GRADE)
    assert col(table, "class") == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    expected = np.column_stack([theirs.intercept_, theirs.coef_]).ravel()
    assert col(table, "estimate") == pytest.approx(expected, abs=1e-4)

    thresholded = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    assert set(col(final(make(DATA), thresholded, "region").tidy(), "class")) == {"s"}

    table = final(make(DATA), LinearRegression(fit_intercept=False), ["y", "z"], ["x"]).tidy()
    assert lines(table, "target", "term", "estimate") == [
        ("y", "x", pytest.approx(X @ Y / (X @ X))),
        ("z", "x", pytest.approx(X @ Z / (X @ X))),
    ]


@pytest.mark.parametrize(
    ("model", "target", "reason"),
    [
        (KNeighborsRegressor(), "y", "has no `coef_`"),
        (SVC(kernel="linear"), "grade", "pairs of classes"),
        (make_pipeline(FunctionTransformer(np.square), Ridge()), "y", "does not name the features"),
        (lambda train, new: new["x"], "y", "is a function"),
    ],
)
def test_a_model_with_no_terms_shows_how_to_collect_ones_own(model, target, reason):
    folds = tr.vfold_cv(pd.DataFrame(DATA), 2, seed=1)
    fits = tr.fit_resamples(folds, model, target, ["x", "z"], keep_models=True)
    with pytest.raises(TypeError, match=f"{reason}.*fits.collect\\(lambda split"):
        fits.collect("model")


def test_one_candidate_with_no_terms_is_named(make):
    models = {"line": "y ~ x", "near": KNeighborsRegressor()}
    fits = tr.fit_resamples(tr.vfold_cv(make(DATA), 2), models, "y", "x", keep_models=True)
    with pytest.warns(tr.ResampleWarning, match="no rows for 'near'"):
        assert set(col(fits.collect("model"), "model")) == {"line"}


def pooled_or_local(df, **options):
    models = {"pooled": "y ~ x", "local": tr.workflow("y ~ x", by="store")}
    return tr.fit_resamples(tr.vfold_cv(df, 4, seed=1, **options), models, metrics="mae")


def test_each_segment_deploys_its_own_choice(make):
    fits = pooled_or_local(make(DATA))
    assert only(tr.select_best(fits))["model"] == "local"
    choice = make({"store": [1, 2, 3], "model": ["local", "pooled", None]})
    deployed = pickle.loads(pickle.dumps(tr.refit(fits, model=choice)))
    everyone = np.arange(N)
    expected = [line(STORE == 1), line(everyone), line(STORE == 3), line(everyone)]
    new = make({"store": [1, 2, 3, 99], "x": [1.0] * 4})
    assert col(deployed.predict(new), "prediction") == pytest.approx(np.sum(expected, axis=1))
    assert lines(deployed.tidy(), "store", "model", "fallback")[::2] == [
        (1, "local", False),
        (2, "pooled", False),
        (3, "local", True),
        (4, "local", True),
        (None, "local", True),
    ]
    assert deployed.models[2].coefficients == pytest.approx(deployed.fallback.coefficients)


def test_a_choice_within_the_segments_of_a_table(make):
    df = make(DATA)
    fits = pooled_or_local(df, by="region")
    best = tr.select_best(fits, within="store")
    deployed = tr.refit(fits, model=best)
    predicted = np.array(col(deployed.predict(df), "prediction"))
    for region, store, model in lines(best, "region", "store", "model"):
        in_region = np.array(DATA["region"]) == region
        rows = in_region & (store == STORE)
        fitted = line(rows if model == "local" else in_region)
        assert predicted[rows] == pytest.approx(np.polyval(fitted, X[rows]))
        assert deployed.models[region, store].coefficients["x"] == pytest.approx(fitted[0])


def test_a_final_model_is_scored_by_any_metric_within_any_column(make):
    df = make(DATA)
    deployed = tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, by="store"), "y ~ x"))
    test = take(df, np.arange(N)[::-1])
    errors = abs(np.array(col(deployed.predict(df), "prediction")) - Y)
    assert lines(deployed.score(test, metrics="mae", within=())) == [
        ("mae", pytest.approx(errors.mean()))
    ]
    assert lines(deployed.score(test, metrics=["mae", "neg_max_error"], within="region")) == [
        (region, name, pytest.approx(value))
        for region, half in (("n", errors[:120]), ("s", errors[120:]))
        for name, value in (("mae", half.mean()), ("neg_max_error", -half.max()))
    ]
    with pytest.raises(ValueError, match="scaled by the rows that were fitted"):
        deployed.score(test, metrics=tr.scaled_error())


def test_an_intercept_for_centred_features_is_left_out(make):
    assert col(final(make(DATA), PLSRegression(1)).tidy(), "term") == ["x", "z"]


def test_a_fallbacks_segments_do_not_pass_for_chosen_ones(make):
    fits = pooled_or_local(make(DATA | {"region": np.arange(N) // 120 + 1}))
    deployed = tr.refit(fits, model=make({"region": [1], "model": ["pooled"]}))
    assert list(deployed.models) == [1]
    assert deployed.models[1].coefficients["x"] == pytest.approx(line(np.arange(N))[0])


def test_a_score_that_needs_an_output_of_every_model_says_so(make):
    df = make(DATA | {"up": Y > 0})
    models = {"tree": DecisionTreeClassifier(max_depth=1), "ridge": RidgeClassifier()}
    fits = tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), models, "up", "x")
    deployed = tr.refit(fits, model=make({"store": [1, 2], "model": ["tree", "ridge"]}))
    with pytest.warns(tr.ResampleWarning, match="from every model that it scores together"):
        assert only(deployed.score(df, metrics="roc_auc"))["estimate"] is None
