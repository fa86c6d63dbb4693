"""Scores on awkward classes and folds, against values worked out by hand or by scikit-learn."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import tidyresample as tr
from tests.support import col, lines, only, quiet
from tidyresample.fitting.metrics.reading import read_metrics
from tidyresample.fitting.metrics.responses import Classes, Predictions

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(1)
X = RNG.normal(size=120)
Y = (X + RNG.normal(size=120) > 0.6).astype(int)


def scores(*args, **options):
    return col(tr.collect_metrics(tr.fit_resamples(*args, **options), summarize=False), "estimate")


def theirs(rs, model, y, scoring):
    return pytest.approx(cross_val_score(model, X[:, None], y, cv=rs.as_cv(), scoring=scoring))


@pytest.fixture(scope="module")
def folds():
    return tr.vfold_cv(pd.DataFrame({"x": X, "y": Y}), 3, strata="y", seed=1)


def test_probabilities_are_matched_to_classes_by_label(make):
    df = make({"site": [1, 1, 1, 2, 2, 2], "y": list("abcabd"), "x": [0, 1, 2, 0, 1, 2]})
    fit = partial(scores, tr.group_vfold_cv(df, "site"), DecisionTreeClassifier(), "y")
    assert fit(metrics=["neg_log_loss", metrics.log_loss]) == pytest.approx(
        [-12.0146, 12.0146] * 2, abs=1e-3
    )
    assert fit(metrics="roc_auc_ovr") == [None, None]
    assert fit(metrics="roc_auc_ovo") == pytest.approx([5 / 6] * 2)


def test_a_class_that_a_fold_lacks_is_still_a_class():
    y = np.repeat([0, 1, 2], [20, 20, 3])
    with pytest.warns(tr.ResampleWarning, match="too rare"):
        rs = tr.vfold_cv(
            pd.DataFrame({"x": X[:43], "y": y.astype(str).tolist()}), 5, strata="y", seed=1
        )
    expected = []
    for split in rs:
        fitted, held = split.analysis_rows, split.assessment_rows
        chances = GaussianNB().fit(X[fitted, None], y[fitted]).predict_proba(X[held, None])
        expected.append(np.log(chances[range(len(held)), y[held]].clip(2**-52)).mean())
    assert scores(rs, GaussianNB(), "y", metrics="neg_log_loss") == pytest.approx(expected)


def test_a_segments_auc_is_over_its_own_classes():
    y = np.concatenate([Y[:60], 1 + np.arange(60) % 3])
    rs = tr.vfold_cv(pd.DataFrame({"s": np.arange(120) // 60, "x": X, "y": y}), 2, by="s", seed=1)
    for own in (rs.filter(s=0), rs.filter(s=1)):
        expected = theirs(own, GaussianNB(), y, "roc_auc_ovr")
        assert scores(own, GaussianNB(), "y", metrics="roc_auc_ovr") == expected


def test_dates_can_be_classes(make):
    days = np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[ns]")
    odd, plain = (
        tr.collect_predictions(
            tr.fit_resamples(tr.vfold_cv(df, 3, 2, seed=1), GaussianNB(), "y", metrics=[]),
            summarize=True,
        )
        for df in (make({"x": X, "y": days[Y]}), make({"x": X, "y": Y}))
    )
    assert [day.year - 2020 for day in col(odd, "prediction")] == col(plain, "prediction")
    assert col(odd, "probability_2021-01-01") == col(plain, "probability_1")


def test_weighted_kappa_keeps_the_distance_between_classes():
    y, guess = [0, 1, 3, 3, 0, 1, 2, 3], [0, 3, 1, 3, 0, 1, 2, 3]
    rs = tr.manual_rset(
        [tr.make_splits(pd.DataFrame({"x": guess, "y": y}), [4, 5, 6, 7], [0, 1, 2, 3])]
    )
    kappa = partial(metrics.cohen_kappa_score, weights="linear")
    assert scores(rs, DecisionTreeClassifier(), "y", metrics=kappa) == pytest.approx(
        [kappa(y[:4], guess[:4], labels=range(4))]
    )


def test_the_event_is_chosen_once():
    df = pd.DataFrame({"g": [1, 1, 2, 2, 3, 3], "y": [2, 2, 1, 1, 1, 2], "x": range(6)})
    assert scores(
        tr.group_vfold_cv(df, "g"), DummyClassifier(), "y", metrics="neg_brier_score"
    ) == pytest.approx([-0.5625, -0.5625, -0.25])


def test_a_class_name_is_never_cut_short(make):
    df = make({"x": X[:30], "y": ["low", "mid"] * 10 + ["very high"] * 10})
    fits = tr.fit_resamples(tr.rolling_origin(df, 10, 5, skip=4), GaussianNB(), "y")
    names = ["probability_low", "probability_mid", "probability_very high"]
    chances = np.array(lines(tr.collect_predictions(fits), *names))
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[:, 2].any()


@pytest.mark.parametrize("first", ["no", "yes"])
def test_lightgbm_fitted_on_one_class(first):
    df = pd.DataFrame({"x": X[:40], "y": [first] * 20 + ["no", "yes"] * 10})
    model = LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1)
    fits = tr.fit_resamples(tr.rolling_origin(df, 20, 10, skip=9), model, "y")
    predicted = lines(tr.collect_predictions(fits), "prediction", f"probability_{first}")
    assert predicted[:10] == [(first, 1)] * 10
    assert col(tr.collect_metrics(fits), "n") == [2, 2]


@pytest.mark.parametrize(
    "name",
    [
        "recall",
        "f1",
        "average_precision",
        "roc_auc",
        "r2",
        "balanced_accuracy",
        "explained_variance",
    ],
)
def test_an_undefined_score_is_counted_and_left_out(name):
    y = np.where(np.arange(120) < 30, 0, Y)
    rs = tr.group_vfold_cv(pd.DataFrame({"g": np.arange(120) // 30, "x": X, "y": y}), "g")
    model = LogisticRegression(class_weight="balanced")
    summary = only(tr.collect_metrics(tr.fit_resamples(rs, model, "y", metrics=name)))
    rest = cross_val_score(model, X[:, None], y, cv=rs[1:].as_cv(), scoring=name)
    assert (summary["n"], summary["n_failed"]) == (3, 1)
    assert summary["estimate"] == pytest.approx(rest.mean())


def test_precision_is_undefined_when_no_event_is_predicted(folds):
    fit = partial(scores, folds, DummyClassifier(), "y")
    assert fit(metrics="precision") == [None] * 3
    assert fit(metrics=partial(metrics.precision_score, zero_division=0)) == [0] * 3


def test_a_score_that_is_mostly_undefined_is_not_summarised():
    y = np.append(np.arange(80) // 2 % 2, [0, 1] * 3)
    rs = tr.group_vfold_cv(pd.DataFrame({"g": np.arange(86) // 2, "x": X[:86], "y": y}), "g")
    for args in ([tr.fit_resamples(rs, GaussianNB(), "y")], [rs, tr.stats.roc_auc("y", "x")]):
        with pytest.warns(tr.ResampleWarning, match="undefined in 40 of 43.*collect_predictions"):
            *others, auc = lines(
                tr.collect_metrics(*args), "estimate", "std_error", "n", "n_failed"
            )
        assert auc == (None, None, 3, 40)
        assert all(line[0] > 0 for line in others)


def test_rsq_divides_by_the_variance_of_all_that_a_segment_assesses():
    shop = np.arange(64) % 2
    y = 2 * X[:64] + X[56:] + 100 * shop
    df = pd.DataFrame({"shop": shop, "x": X[:64], "y": y})
    for rs in (tr.vfold_cv(df, 10, by="shop", seed=1), tr.mc_cv(df, 0.9, 5, by="shop", seed=1)):
        fits = tr.fit_resamples(rs, LinearRegression(), "y")
        for key in (0, 1):
            own = fits.filter(shop=key)
            rmse, rsq = np.reshape(
                col(tr.collect_metrics(own, summarize=False), "estimate"), (-1, 2)
            ).T
            assert rsq == pytest.approx(1 - rmse**2 / np.var(col(tr.collect_predictions(own), "y")))
    constant = tr.vfold_cv(pd.DataFrame({"x": X[:9], "y": [0.1] * 9}), 3)
    assert scores(constant, Ridge(), "y", metrics="rsq") == [None] * 3


def test_a_metric_that_raises_loses_only_its_own_score(folds):
    first = folds[0].assessment_rows

    def fussy(truth, prediction):
        if np.array_equal(truth, Y[first]):
            raise ArithmeticError("no")
        return 1

    with pytest.warns(tr.ResampleWarning, match="1 of 3 splits failed"):
        fits = tr.fit_resamples(folds, Ridge(), "y", metrics=[fussy, "mae"], on_error="record")
    assert lines(tr.collect_metrics(fits), "metric", "n") == [("fussy", 2), ("mae", 3)]
    assert len(tr.collect_predictions(fits)) == 120
    assert lines(fits.notes(), "split_id", "message") == [("Fold1", "fussy: no")]
    with pytest.raises(ArithmeticError, match="Raised by fussy"):
        tr.fit_resamples(folds, Ridge(), "y", metrics=fussy)


@pytest.mark.parametrize(
    "auc",
    [
        lambda y, p: metrics.roc_auc_score(y, p),
        lambda y_true, y_score: metrics.roc_auc_score(y_true, y_score),
        lambda y, p, weights=None: metrics.roc_auc_score(y, p, sample_weight=weights),
    ],
)
def test_a_classifiers_metric_must_say_what_it_needs(folds, auc):
    fit = partial(scores, folds, LogisticRegression(), "y")
    with pytest.raises(TypeError, match=r"tr\.metric\(fn, response="):
        fit(metrics=auc)
    for response in ("probability", "score"):
        for event in (0, 1):
            got = fit(metrics=tr.metric(auc, response=response), pos_label=event)
            assert got == theirs(folds, LogisticRegression(), Y, "roc_auc")


def test_pos_label_gives_the_right_value_or_is_refused(folds):
    def recall_score(truth, predicted):
        return np.mean(predicted[truth == 1])

    fit, f2 = partial(scores, folds, GaussianNB(), "y"), partial(metrics.fbeta_score, beta=2)
    for form in (f2, metrics.make_scorer(f2), metrics.make_scorer(metrics.fbeta_score, beta=2)):
        expected = theirs(folds, GaussianNB(), 1 - Y, metrics.make_scorer(f2.func, beta=2))
        assert fit(metrics=form, pos_label=0) == expected
    declared = tr.metric(recall_score, response="class")
    assert fit(metrics=declared, pos_label=0) == theirs(folds, GaussianNB(), 1 - Y, "recall")
    made = metrics.make_scorer(recall_score)
    assert fit(metrics=made) == theirs(folds, GaussianNB(), Y, "recall")
    for form in (made, partial(metrics.recall_score, labels=[0, 1])):
        with pytest.raises(ValueError, match="`pos_label` cannot reach into 'recall_score'"):
            fit(metrics=form, pos_label=0)


def test_scikit_learn_checks_its_own_options(folds):
    with pytest.raises(ValueError, match="'weights' parameter of cohen_kappa_score"):
        scores(
            folds, GaussianNB(), "y", metrics=partial(metrics.cohen_kappa_score, weights="Linear")
        )


def test_a_metric_may_overwrite_its_arguments(folds):
    def vandal(truth, prediction, value=0):
        truth[:], prediction[:] = value, value
        return 0

    got = scores(folds, Ridge(), "y", metrics=[vandal, "neg_mean_absolute_error"])
    assert got[1::2] == theirs(folds, Ridge(), Y, "neg_mean_absolute_error")


def test_metrics_know_their_direction_and_take_weights():
    read = read_metrics(["rmse", "mae", metrics.max_error, "rsq", "neg_log_loss", np.vdot])
    assert [each.better for each in read] == ["lower"] * 3 + ["higher"] * 2 + [None]
    assert tr.metric(np.dot, better="lower").better == "lower"
    rows = Predictions(Y, {"predict": X}, Classes(), abs(X), 0 * Y, 0 * Y)
    assert [each.score(rows) for each in read[:2]] == pytest.approx(
        [
            function(Y, X, sample_weight=abs(X))
            for function in (metrics.root_mean_squared_error, metrics.mean_absolute_error)
        ]
    )


@pytest.mark.parametrize("event", [0, 1])
def test_disagreements_are_settled_by_the_models_threshold(event):
    rs = tr.vfold_cv(pd.DataFrame({"x": X, "y": Y}), 3, 2, seed=1)
    tree = DecisionTreeClassifier(min_samples_leaf=8)
    model = make_pipeline(FixedThresholdClassifier(tree, threshold=0.25, pos_label=event))
    fits = tr.fit_resamples(rs, model, "y")
    by_row = tr.collect_predictions(fits, summarize=True)
    chance = np.array(col(by_row, f"probability_{event}"))
    assert col(by_row, "prediction") == np.where(chance >= 0.25, event, 1 - event).tolist()
    assert len(set(lines(tr.collect_predictions(fits), "row", "prediction"))) > 120


def test_a_tuned_threshold_is_averaged_with_the_probabilities():
    rs = tr.vfold_cv(pd.DataFrame({"x": X, "y": Y}), 2, 2, seed=1)
    model = TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=10)
    fits = tr.fit_resamples(rs, model, "y", keep_models=True)
    threshold = np.zeros(120)
    for split in fits:
        threshold[split.assessment_rows] += split["model"].best_threshold_ / 2
    by_row = tr.collect_predictions(fits, summarize=True)
    assert col(by_row, "prediction") == (col(by_row, "probability_1") >= threshold).tolist()


class Cautious(DecisionTreeClassifier):
    def predict(self, features):
        return (self.predict_proba(features)[:, 1] > 0.2).astype(int)


def test_an_unknown_rule_is_put_to_a_vote():
    rs = tr.vfold_cv(pd.DataFrame({"x": X, "y": Y}), 3, 3, seed=1)
    fits = tr.fit_resamples(rs, Cautious(min_samples_leaf=8), "y")
    votes = np.bincount(*np.array(lines(tr.collect_predictions(fits), "row", "prediction")).T)
    assert col(tr.collect_predictions(fits, summarize=True), "prediction") == (votes > 1).tolist()


def test_a_built_in_statistic_scores_the_assessment_rows(folds):
    got = col(tr.collect_metrics(folds, tr.stats.roc_auc("y", "x"), summarize=False), "estimate")
    held = [split.assessment_rows for split in folds]
    assert got == pytest.approx([metrics.roc_auc_score(Y[rows], X[rows]) for rows in held])


LABELS = [[0, 1], [1, 2], [-1, 1], [False, True], [0.0, 1.0], ["b", "a"], [3, 1, 7], list("zxyw")]
ANY = ["accuracy", "balanced_accuracy", "f1_macro", "recall_weighted", "matthews_corrcoef"]
OF_TWO = ["roc_auc", "recall", "precision", "f1", "jaccard", "average_precision"]


@pytest.mark.parametrize("seed", range(len(LABELS)))
@pytest.mark.parametrize("model", [GaussianNB(), LinearSVC()])
def test_scores_equal_scikit_learns_where_folds_hold_every_class(model, seed):
    labels, rng = LABELS[seed], np.random.default_rng(seed)
    codes = rng.choice(len(labels), 40, p=rng.dirichlet([5] * len(labels)))
    codes[:24] = np.arange(24) % len(labels)
    x, y = codes + rng.normal(size=40), np.array(labels)[codes]
    make = (pd.DataFrame, pl.DataFrame)[seed % 2 == isinstance(model, LinearSVC)]
    rs = tr.group_vfold_cv(make({"x": x, "y": y.tolist(), "g": np.arange(40) // 4}), "g", 3, seed=1)
    names = ANY + (OF_TWO[: None if 1 in labels else 1] if len(labels) == 2 else [])
    names += ["neg_log_loss", "roc_auc_ovr", "roc_auc_ovo"] * hasattr(model, "predict_proba")
    with warnings.catch_warnings(action="ignore"):
        ours = np.reshape(scores(rs, model, "y", metrics=names), (3, -1))
        for name, got in zip(names, ours.T, strict=True):
            # One at a time, since `cross_validate` shares one event among several scorers.
            want = cross_val_score(model, x[:, None], y, cv=rs.as_cv(), scoring=name)
            if name == "precision":
                got = [score or 0 for score in got]
            assert list(got) == pytest.approx(want), name


@pytest.mark.parametrize("dtype", ["category", "string", "Int8", "boolean", "object", "uint8"])
def test_a_targets_dtype_changes_nothing(dtype):
    clean = pd.DataFrame({"x": X, "y": Y})
    for model in (GaussianNB(), Ridge())[: 1 if dtype == "string" else 2]:
        odd, plain = (
            scores(tr.vfold_cv(df, 3, seed=1), model, "y")
            for df in (clean.astype({"y": dtype}), clean)
        )
        assert odd == pytest.approx(plain)


@pytest.mark.slow
def test_workers_give_the_serial_result_and_fits_pickle():
    rs = tr.group_vfold_cv(pd.DataFrame({"x": X, "y": Y, "g": np.arange(120) // 6}), "g", 4, seed=1)
    chosen = ["recall", metrics.log_loss, tr.metric(np.dot, response="probability")]
    models = {"bayes": GaussianNB(), "tuned": TunedThresholdClassifierCV(GaussianNB(), cv=2)}
    serial, parallel = (
        tr.fit_resamples(rs, models, "y", metrics=chosen, pos_label=0, n_jobs=n) for n in (1, 2)
    )
    for collect in (tr.collect_metrics, tr.collect_predictions):
        assert lines(collect(pickle.loads(pickle.dumps(parallel)))) == lines(collect(serial))


def test_a_metric_that_raises_is_a_failure_and_not_undefined(folds):
    for model in ([Ridge(), "y"], ["y ~ x"]):
        with pytest.warns(tr.ResampleWarning, match="3 of 3 splits failed.*ZeroDivisionError"):
            fits = tr.fit_resamples(folds, *model, metrics=lambda y, p: 1 / 0, on_error="record")
        assert lines(tr.collect_metrics(fits), "estimate", "n_failed") == [(None, 3)]
        with pytest.raises(ZeroDivisionError, match="Raised in split Fold1"):
            tr.fit_resamples(folds, *model, metrics=lambda y, p: 1 / 0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_predicted_label_outside_the_classes_is_wrong(n_classes):
    y = np.digitize(X, [0, 1][: n_classes - 1])
    rs = tr.vfold_cv(pd.DataFrame({"x": X, "y": y}), 2, 2, seed=1)
    model = RadiusNeighborsClassifier(0.02, outlier_label=-1)
    kappa = metrics.make_scorer(metrics.cohen_kappa_score)
    jaccard = metrics.make_scorer(metrics.jaccard_score, average="macro")
    names = ["accuracy", "balanced_accuracy", "f1_macro", "f1_micro", "precision_macro"]
    with warnings.catch_warnings(action="ignore"):
        for scoring in (*names, kappa, jaccard):
            assert scores(rs, model, "y", metrics=scoring) == theirs(rs, model, y, scoring), scoring
        fits = tr.fit_resamples(rs, model, "y", metrics="neg_log_loss")
    assert -1 in col(tr.collect_predictions(fits, summarize=True), "prediction")


@pytest.mark.parametrize("function", [metrics.mean_absolute_error, metrics.median_absolute_error])
def test_a_scorer_may_decline_the_weights_by_metadata_routing(function):
    rs = tr.vfold_cv(pd.DataFrame({"x": X, "y": Y, "w": np.exp(X)}), 3, seed=1)
    for request in (False, True):
        with sklearn.config_context(enable_metadata_routing=True):
            model = Ridge().set_fit_request(sample_weight=True)
            scorer = metrics.make_scorer(function).set_score_request(sample_weight=request)
            weights = {"sample_weight": np.exp(X)}
            expected = cross_val_score(
                model, X[:, None], Y, cv=rs.as_cv(), scoring=scorer, params=weights
            )
            assert scores(rs, model, "y", metrics=scorer, weights="w") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("guess", "ours"),
    [
        ("mape", "mean_absolute_percentage_error"),
        ("pr_auc", "average_precision"),
        ("sens", "recall"),
    ],
)
def test_a_metrics_name_from_elsewhere_leads_to_the_same_metric(folds, guess, ours):
    with pytest.raises(ValueError, match=f"For that metric, pass .*{ours}"):
        scores(folds, Ridge(), "y", metrics=guess)


def test_a_functions_further_columns_are_not_taken_for_probabilities(make):
    def classify(train, new):
        chance = 1 / (1 + np.exp(train["x"].mean() * 5 - new["x"].to_numpy()))
        return {
            "prediction": (chance > 0.5).astype(int),
            "probability_0": 1 - chance,
            "probability_1": chance,
            "margin": 9 * chance,
            "source": ["rule"] * len(new),
        }

    rs = tr.vfold_cv(make({"x": X, "y": Y}), 2, 2, seed=1)
    model = tr.workflow(classify, mode="classification")
    fits = tr.fit_resamples(rs, {"a": model, "b": GaussianNB()}, "y", metrics="neg_log_loss")
    by_row = tr.collect_predictions(fits, summarize=True)[:120]
    chance = np.array(col(by_row, "probability_1"))
    assert col(by_row, "prediction") == (chance > 0.5).tolist()
    assert col(by_row, "margin") == pytest.approx(9 * chance)
    assert set(col(by_row, "source")) == {"rule"}
    assert None not in col(tr.select_best(fits, within="y"), "corrected")


def test_a_row_that_no_classifier_predicts_is_summarised_as_missing(make):
    store = np.minimum(np.arange(120) // 59, 2)
    df = make({"x": X, "y": np.array(["no", "yes"])[Y].tolist(), "store": store})
    model = tr.workflow(GaussianNB(), by="store", min_rows=5, fallback=False)
    with quiet():
        fits = tr.fit_resamples(tr.vfold_cv(df, 2, 3, seed=1), model, "y")
    by_row = tr.collect_predictions(fits, summarize=True)
    chances = col(by_row, "probability_yes")[:118]
    assert col(by_row, "prediction") == ["yes" if p > 0.5 else "no" for p in chances] + [None] * 2
