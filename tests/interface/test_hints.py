"""Whatever a hint names exists, and a metric's recipe gives that metric."""

import inspect
import re
from functools import cache, reduce

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import tidyresample as tr
from tests.catalogue import SINGLE, TABLES, columns
from tests.support import only
from tidyresample import hints

FUNCTIONS = {
    name: getattr(tr, name) for name in tr.__all__ if inspect.isfunction(getattr(tr, name))
}
FUNCTIONS["score"] = tr.FinalModel.score
PARAMETERS = {name: list(inspect.signature(each).parameters) for name, each in FUNCTIONS.items()}
OWNERS = {
    "TABLE": tr.Resamples,
    "SPLIT": tr.Split,
    "THREE_WAY_SPLIT": tr.ThreeWaySplit,
    "WORKFLOW": tr.Workflow,
    "FINAL_MODEL": tr.FinalModel,
}
# What the variables in a hint stand for.
VARIABLES = {
    "tr": [tr],
    "rs": [tr.Resamples],
    "fits": [tr.Resamples],
    "split": [tr.Split, tr.ThreeWaySplit],
    "final": [tr.FinalModel],
}


def sentences():
    for table in ("MEANINGS", "NOT_IN_SPLITTER", "NOT_AFTER_SPLITTING", "IN_ONE_FUNCTION", "NAMES"):
        yield from getattr(hints, table).values()
    for table in ("TOO_MANY_ARGUMENTS", "TABLE_ARGUMENTS", "TABLE_COLUMNS"):
        yield from getattr(hints, table).values()
    for guesses in (getattr(hints, name) for name in OWNERS):
        yield from (*guesses.advice.values(), guesses.otherwise)


def has(owner, path):
    return reduce(lambda each, name: getattr(each, name, None), path, owner) is not None


def test_whatever_a_hint_names_exists():
    words = {word for each in (tr, *OWNERS.values()) for word in dir(each)}
    words |= {word for each in PARAMETERS.values() for word in each}
    words |= {"group_", "random_state", "len", "list"}
    snippets = {code for text in sentences() for code in re.findall("`(.+?)`", text)}
    assert len(snippets) > 100
    for code in snippets:
        for variable, path in re.findall(r"\b(tr|rs|fits|split|final)\.([\w.]+)", code):
            assert any(has(owner, path.split(".")) for owner in VARIABLES[variable]), code
        for word in re.findall(r"^\.?(\w+)(?:$|\()", code):
            assert word in words, code
        for function, arguments in re.findall(r"(\w+)\((.*?)\)", code):
            if function in FUNCTIONS:
                assert set(re.findall(r"(\w+)=", arguments)) <= set(PARAMETERS[function]), code


def test_no_hint_is_for_something_that_exists():
    assert not set(hints.NAMES) & set(tr.__all__)
    for name, owner in OWNERS.items():
        assert set(getattr(hints, name).advice) & set(dir(owner)) <= {"inner", "split"}
    for function, keyword in hints.IN_ONE_FUNCTION:
        assert keyword not in PARAMETERS[function]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_keyword_that_is_offered_is_the_functions_own(function):
    parameters = PARAMETERS[function]
    guesses = {*hints.KEYWORDS, *(word for each in PARAMETERS.values() for word in each)}
    for guess in guesses - set(parameters):
        advice = hints.for_keyword(function, guess, parameters)
        assert set(re.findall(r"^Use `(\w+)`", advice)) <= set(parameters)
        # A keyword of another function is no slip, unless one name holds the other.
        for offered in re.findall(r"'(\w+)'", advice) if "Did you mean" in advice else []:
            assert offered in guess.lower() or guess in offered, (guess, advice)


def test_a_splitter_that_is_said_to_draw_nothing_has_no_seed():
    df = pd.DataFrame(columns())
    for name, call in TABLES.items():
        if "draws nothing" in hints.for_keyword(name, "random_state", PARAMETERS[name]):
            assert name == "from_tidy" or call(df).seed is None
    for name, call in SINGLE.items():
        if "draws nothing" in hints.for_keyword(name, "random_state", PARAMETERS[name]):
            assert call(df).training().equals(call(df).training())


def test_python_adds_no_guess_of_its_own():
    with pytest.raises(AttributeError) as caught:
        tr.loo_cv(pd.DataFrame(columns())).splits  # noqa: B018
    assert caught.value.obj is None


@cache
def split():
    rng = np.random.default_rng(1)
    x = rng.normal(size=120)
    amount = 9 + x + rng.normal(size=120)
    # The event comes first in sorted order, where scikit-learn would take the last.
    label = np.where(amount > 9.3, "ill", "well")
    return tr.initial_split(pd.DataFrame({"x": x, "amount": amount, "label": label}), 0.5, seed=1)


@cache
def of_amounts():
    train, test = split()
    y = test["amount"].to_numpy()
    p = LinearRegression().fit(train[["x"]], train["amount"]).predict(test[["x"]])
    error, log_error = abs(y - p), np.log((1 + y) / (1 + p))
    return {
        "mse": np.mean(error**2),
        "mape": np.mean(error / y),
        "smape": 100 * np.mean(error / ((y + p) / 2)),
        "msle": np.mean(log_error**2),
        "rmsle": np.mean(log_error**2) ** 0.5,
        "medae": np.median(error),
        "max_error": error.max(),
        "rsq_trad": 1 - np.mean(error**2) / y.var(),
    }


@cache
def of_classes():
    train, test = split()
    y = (test["label"] == "ill").to_numpy()
    p = LogisticRegression().fit(train[["x"]], train["label"]).predict_proba(test[["x"]])[:, 0]
    tn, fp, fn, tp = np.bincount(2 * y + (p > 0.5)) / len(y)
    sens, spec = tp / (tp + fn), tn / (tn + fp)
    chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    return {
        "acc": tp + tn,
        "auc": np.mean(p[y][:, None] > p[~y]),
        "pr_auc": np.mean([y[p >= cut].mean() for cut in p[y]]),
        "sens": sens,
        "spec": spec,
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "f_meas": 2 * tp / (2 * tp + fp + fn),
        "j_index": sens + spec - 1,
        "bal_accuracy": (sens + spec) / 2,
        "kap": (tp + tn - chance) / (1 - chance),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "mn_log_loss": -np.mean(np.log(np.where(y, p, 1 - p))),
        "brier_class": np.mean((y - p) ** 2),
    }


@pytest.mark.parametrize(
    "recipe", dict.fromkeys(hints.METRICS.values()), ids=lambda each: each.code
)
def test_a_recipe_gives_the_metric_that_was_asked_for(recipe):
    expected = of_amounts() | of_classes()
    (name,) = (name for name in expected if hints.METRICS[name] == recipe)
    metric = eval(recipe.code, {"tr": tr, "sklearn": sklearn})
    if name in of_amounts():
        fits = tr.fit_resamples(split(), LinearRegression(), "amount", "x", metrics=metric)
    else:
        model = LogisticRegression()
        fits = tr.fit_resamples(split(), model, "label", "x", metrics=metric, pos_label="ill")
    assert only(tr.collect_metrics(fits))["estimate"] == pytest.approx(expected[name], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("MSE", "sklearn.metrics.mean_squared_error"),
        ("RMSE", '`"rmse"`'),
        ("f1_score", '`"f1"`'),
        ("mean_absolute_error", 'negated .* `"neg_mean_absolute_error"`'),
        ("acuracy", "Did you mean 'accuracy'"),
        ("mpe", "^Pass .* your own function"),
    ],
)
def test_a_metrics_name_leads_to_no_other_metric(name, advice):
    known = ["rmse", "mae", "rsq", *sklearn.metrics.get_scorer_names()]
    assert re.search(advice, hints.for_metric(name, known))
