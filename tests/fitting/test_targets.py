"""Several target columns, against scikit-learn and statsmodels."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from statsmodels.duration.hazard_regression import PHReg

import tidyresample as tr
from tests.support import col, lines, sides

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X @ RNG.normal(size=(2, 3)) + RNG.normal(size=(120, 3))
TARGETS = ["a", "b", "c"]
REGRESSION = [
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "r2",
    "neg_median_absolute_error",
]
LABELS = ["accuracy", "f1_macro", "f1_micro", "recall_weighted", "roc_auc", "average_precision"]
CASES = {
    "ridge": (Ridge(), Y, REGRESSION),
    "forest": (RandomForestClassifier(5, random_state=0), (Y > 0) * 1, LABELS),
    "one against the rest": (OneVsRestClassifier(LogisticRegression()), Y > 0, LABELS),
    "one for each": (MultiOutputClassifier(LogisticRegression()), (Y > 0) * 1, LABELS),
}


def folds_of(make, y):
    return tr.vfold_cv(
        make({"u": X[:, 0], "v": X[:, 1]} | dict(zip(TARGETS, y.T, strict=True))), 3, seed=1
    )


@pytest.mark.parametrize("case", CASES)
def test_scores_and_predictions_equal_scikit_learns(make, case):
    model, y, scoring = CASES[case]
    rs = folds_of(make, y)
    fits, theirs = (
        tr.fit_resamples(rs, model, TARGETS, metrics=scoring),
        cross_validate(model, X, y, cv=sides(rs), scoring=scoring),
    )
    assert col(tr.collect_metrics(fits), "estimate") == pytest.approx(
        [theirs[f"test_{name}"].mean() for name in scoring]
    )
    names = [f"prediction_{name}" for name in TARGETS]
    found = np.array(lines(tr.collect_predictions(fits, summarize=True), *names))
    assert found == pytest.approx(cross_val_predict(model, X, y, cv=sides(rs)) * 1)
    final = tr.refit(fits).predict(make({"u": X[:, 0], "v": X[:, 1]}))
    assert np.array(lines(final, *names)) == pytest.approx(model.fit(X, y).predict(X) * 1)


@pytest.mark.parametrize(
    ("case", "alone", "scoring", "own"),
    [
        ("ridge", Ridge(), ["rmse", "rsq"], ["rmse", "rsq"]),
        (
            "one for each",
            LogisticRegression(),
            ["accuracy", "f1_macro", "roc_auc"],
            ["accuracy", "f1", "roc_auc"],
        ),
    ],
)
def test_each_target_is_scored_as_if_it_were_alone(make, case, alone, scoring, own):
    model, y, _ = CASES[case]
    rs = folds_of(make, y)
    table = tr.collect_metrics(
        tr.fit_resamples(rs, model, TARGETS, metrics=scoring), within="target"
    )
    each = (
        tr.collect_metrics(tr.fit_resamples(rs, alone, name, ["u", "v"], metrics=own))
        for name in TARGETS
    )
    expected = [lines(one, "estimate", "std_error") for one in each]
    assert lines(table, "target", "metric") == [(a, b) for a in TARGETS for b in scoring]
    assert np.ravel(lines(table, "estimate", "std_error")) == pytest.approx(np.ravel(expected))


def test_models_are_compared_on_each_target(make):
    rs, models = folds_of(make, Y), {"light": Ridge(), "heavy": Ridge(200)}
    table = tr.compare_models(tr.fit_resamples(rs, models, TARGETS), within="target")
    each = [
        lines(
            tr.compare_models(tr.fit_resamples(rs, models, name, ["u", "v"])), "difference", "lower"
        )
        for name in TARGETS
    ]
    assert col(table, "target") == TARGETS
    assert np.ravel(lines(table, "difference", "lower")) == pytest.approx(np.ravel(each))


def concordance(truth, risk):
    """Harrell's C."""
    time, died = truth.T
    comparable = (time[:, None] < time) & (died[:, None] == 1)
    return (risk[:, None] > risk)[comparable].mean()


def test_a_survival_model_is_a_function_with_a_metric_of_both_targets(make):
    time, died = np.exp(-X[:, 0] + RNG.gumbel(size=120)), RNG.random(120) < 0.7

    def cox(train, new):
        fit = PHReg(
            train["time"].to_numpy(), train[["x"]].to_numpy(), train["died"].to_numpy()
        ).fit()
        return new["x"] * fit.params[0]

    rs = tr.vfold_cv(make({"x": X[:, 0], "time": time, "died": died}), 3, strata="died", seed=1)
    models = {"cox": cox, "backwards": lambda train, new: -new["x"]}
    fits = tr.fit_resamples(
        rs, models, ["time", "died"], metrics=tr.metric(concordance, better="higher")
    )
    truth = np.column_stack([time, died])
    expected = np.mean([concordance(truth[held], X[held, 0]) for _, held in sides(rs)])
    assert lines(tr.select_best(fits), "model", "estimate") == [("cox", pytest.approx(expected))]
    assert list(tr.refit(fits).predict(make({"x": [0.0]})).columns) == ["prediction"]
    with pytest.raises(ValueError, match="one value for each row"):
        tr.fit_resamples(rs, cox, ["time", "died"])


def test_weights_reach_each_target(make):
    weights = np.arange(120) % 3 + 1
    rs = tr.vfold_cv(make({"u": X[:, 0], "w": weights, "a": Y[:, 0], "b": Y[:, 1]}), 2, seed=1)
    fitted, held = sides(rs)[0]
    model = Ridge().fit(X[fitted, :1], Y[fitted, :2], weights[fitted])
    expected = metrics.root_mean_squared_error(
        Y[held, :2], model.predict(X[held, :1]), sample_weight=weights[held]
    )
    fits = tr.fit_resamples(rs[:1], Ridge(), ["a", "b"], weights="w", metrics="rmse")
    assert col(tr.collect_metrics(fits), "estimate") == pytest.approx([expected])
