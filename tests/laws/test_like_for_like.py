"""Like for like: candidates are compared on the same rows and splits, in a race or not.

The reference is a plain loop over the frame of `collect_predictions`.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Lasso

import tidyresample as tr
from tests.laws.catalogue import LIBRARIES, MODELS, TABLES, cases, untidy
from tests.support import col, lines, only, quiet

pytestmark = pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")


def as_pandas(frame):
    return pd.DataFrame(lines(frame), columns=list(frame.columns))


def score(rows, metric="rmse"):
    if metric == "accuracy":
        return (rows["high"] == rows["prediction"]).mean()
    if "y2" in rows:
        errors = [rows[name] - rows[f"prediction_{name}"] for name in ("y", "y2")]
        return np.mean([np.sqrt((each**2).mean()) for each in errors])
    return np.sqrt(((rows["y"] - rows["prediction"]) ** 2).mean())


def on_common_rows(predictions):
    """The rows of each model that predicts half of them, less those that any of these lacks."""
    is_predicted = predictions.filter(like="prediction").notna().all(axis=1)
    shares = is_predicted.groupby(predictions["model"], sort=False).mean()
    least = 0.5 if shares.max() >= 0.5 else shares.max() / 2
    compared = predictions[predictions["model"].isin(shares.index[shares >= least])]
    by_all = is_predicted.groupby([compared["split_id"], compared["row"]]).transform("all")
    common = compared[by_all[compared.index].astype(bool)]
    return {name: common[common["model"] == name] for name in shares.index[shares >= least]}


def by_split(rows, metric="rmse"):
    return np.array([score(each, metric) for _, each in rows.groupby("split_id")])


def first_best(scores, metric="rmse"):
    best = (max if metric == "accuracy" else min)(scores.values())
    return next(name for name, each in scores.items() if np.isclose(each, best, rtol=1e-12, atol=0))


def peeking(train, new, hard=0.2, noise=1.0):
    """It errs by `noise` times a row's difficulty, and skips the `hard` share of the rows."""
    difficulty = new["difficulty"].to_numpy()
    return np.where(difficulty > 1 - hard, np.nan, new["copy"].to_numpy() + noise * difficulty**3)


def with_difficulty(columns, seed):
    n = len(columns["y"])
    return columns | {"copy": columns["y"], "difficulty": np.random.default_rng(seed).random(n)}


def rivals(model):
    """Models that predict every row, and that skip some or most."""
    if model.target == "high":
        return {"flat": tr.workflow(DummyClassifier(), features="x")}
    flat = {"flat": tr.workflow(DummyRegressor(), features="x")}
    if model.target != "y":
        return flat
    peek = partial(tr.workflow, features=["copy", "difficulty"])
    return flat | {
        "skips some": peek(partial(peeking, noise=12)),
        "skips most": peek(partial(peeking, hard=0.75)),
    }


def is_quick(model, table):
    """The quick run meets each model once, on the tables in turn."""
    return list(MODELS).index(model) % len(TABLES) == list(TABLES).index(table)


CASES = [
    pytest.param(seed, case, marks=() if is_quick(*case[:2]) else pytest.mark.slow)
    for seed, case in enumerate(cases())
]


@pytest.mark.parametrize(("seed", "case"), CASES, ids=str)
def test_models_are_ranked_and_compared_on_the_rows_that_all_predict(seed, case):
    model, table, library = MODELS[case[0]], TABLES[case[1]], LIBRARIES[case[2]]
    metric = "accuracy" if model.target == "high" else "rmse"
    rs = table(library(with_difficulty(untidy(seed), seed)))
    fits = tr.fit_resamples(
        rs, {"model": model.model} | rivals(model), model.target, metrics=metric
    )
    predictions = as_pandas(tr.collect_predictions(fits, columns="flag"))
    by = ["region"] if case[1] == "segmented" else []
    winners, by_flag, differences = [], [], []
    for _, segment in predictions.groupby(by or (lambda _: 0)):
        scores = {name: by_split(rows, metric) for name, rows in on_common_rows(segment).items()}
        means = {name: each.mean() for name, each in scores.items()}
        name = first_best(means, metric)
        winners.append((name, pytest.approx(means[name])))
        others = [name for name in segment["model"].unique() if name != "flat"]
        differences += [means.get(name, np.nan) - means["flat"] for name in others]
        for _, value in segment.groupby("flag"):
            common = on_common_rows(value)
            joint = {name: score(rows, metric) for name, rows in common.items()}
            name = first_best(joint, metric)
            by_flag.append((name, pytest.approx(joint[name]), len(common[name])))
    best = tr.select_best(fits)
    assert lines(best, "model", "estimate") == winners
    compared = np.array(col(tr.compare_models(fits, reference="flat"), "difference"), dtype=float)
    assert compared == pytest.approx(differences, nan_ok=True)
    assert repr(tr.refit(fits)) == repr(tr.refit(fits, model=best))
    assert lines(tr.select_best(fits, within="flag"), "model", "estimate", "n") == by_flag


def gappy(seed, missing, n=300):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    y = x + 2.5 * z + rng.normal(size=n)
    return {"x": x, "z": np.where(rng.permutation(n) < missing, np.nan, z), "y": y}


FORMULAS = {"short": "y ~ x", "long": "y ~ x + z"}


@pytest.mark.parametrize(("missing", "share"), [(1, "0.33%"), (30, "10%"), (150, "50%")])
@pytest.mark.parametrize("splitter", [partial(tr.vfold_cv, seed=1), tr.loo_cv])
def test_a_winner_that_leaves_rows_unpredicted_is_named_once(splitter, missing, share):
    fits = tr.fit_resamples(splitter(pd.DataFrame(gappy(0, missing))), FORMULAS)
    for choose in (tr.select_best, tr.refit):
        with warnings.catch_warnings(record=True, action="always") as heard:
            assert "long" in str(choose(fits))
        (message,) = [str(each.message) for each in heard if "winner" in str(each.message)]
        assert f"'long', leaves {share} of" in message
    common = on_common_rows(as_pandas(tr.collect_predictions(fits)))["long"]
    expected = score(common) if splitter is tr.loo_cv else by_split(common).mean()
    assert only(tr.select_best(fits))["estimate"] == pytest.approx(expected)


def test_a_model_that_predicts_under_half_is_out_and_costs_the_others_no_rows():
    rs = tr.vfold_cv(pd.DataFrame(gappy(0, 151)), seed=1)
    fits = tr.fit_resamples(rs, FORMULAS | {"flat": "y ~ 1"})
    with pytest.warns(tr.ResampleWarning, match="passed over.*under half"):
        best = tr.select_best(fits)
    assert lines(best) == lines(tr.select_best(tr.fit_resamples(rs, {"short": "y ~ x"})))
    with pytest.warns(tr.ResampleWarning, match="Under half of the rows are predicted by 'long'"):
        assert col(tr.compare_models(fits), "n") == [0, 10, 0]


def test_if_all_predict_under_half_they_are_still_ranked():
    rs = tr.vfold_cv(pd.DataFrame(gappy(0, 200)), 5, seed=1)
    fits = tr.fit_resamples(rs, {"short": "y ~ z", "long": "y ~ x + z"})
    assert only(tr.select_best(fits))["model"] == "long"


def test_rsq_and_weights_are_of_the_common_rows_too():
    weights = np.arange(300) % 4
    rs = tr.vfold_cv(pd.DataFrame(gappy(1, 60) | {"w": weights}), 5, seed=1)
    fits = tr.fit_resamples(rs, FORMULAS, weights="w", metrics="rsq")
    common = on_common_rows(as_pandas(tr.collect_predictions(fits, columns="w")))

    def rsq(rows):
        variance = np.cov(rows["y"], aweights=rows["w"], ddof=0)
        splits = [each for _, each in rows.groupby("split_id")]
        errors = [np.average((s["y"] - s["prediction"]) ** 2, weights=s["w"]) for s in splits]
        return 1 - np.mean(errors) / variance

    expected = rsq(common["long"]) - rsq(common["short"])
    assert only(tr.compare_models(fits))["difference"] == pytest.approx(expected)


# Races


def both_ways(*args, **options):
    with quiet():
        return [tr.tune_grid(*args, race=race, **options) for race in (True, False)]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hard", [0.3, 0.7])
def test_a_leader_that_skips_the_hard_rows_does_not_spoil_a_race(seed, hard):
    rs = tr.vfold_cv(pd.DataFrame(with_difficulty(untidy(seed, 200), seed)), 6, seed=seed)
    grid = [{"hard": hard, "noise": 1.5}, {"hard": 0, "noise": 1}, {"hard": 0, "noise": 3}]
    raced, whole = both_ways(rs, peeking, grid, "y", ["copy", "difficulty"], metrics="rmse")
    assert lines(tr.select_best(raced), "hard", "noise") == [(0, 1)]
    assert lines(tr.select_best(whole), "hard", "noise") == [(0, 1)]
    assert col(tr.collect_metrics(raced), "n")[2] < 6


def scripted(errors):
    """A race on one table in which candidate i errs by `errors[i][k]` in split k."""
    n = len(errors[0])

    def model(train, new, i=0):
        error = errors[i][new["k"].iloc[0]]
        if error is None:
            raise ArithmeticError("too hard")
        return np.full(len(new), error)

    df = pd.DataFrame({"k": np.arange(2 * n) // 2, "y": 0.0})
    rs = tr.manual_rset(
        [tr.make_splits(df, np.flatnonzero(df["k"] != k), [2 * k, 2 * k + 1]) for k in range(n)]
    )
    return both_ways(rs, model, {"i": range(len(errors))}, "y", metrics="mae", on_error="record")


@pytest.mark.parametrize(
    "errors",
    [
        [[1, 1, 1, 1, None], [2, 2.1, 2, 2, 2], [3, 3, 3.1, 3, 3]],
        [[1, 1, 1, 1, None], [2, 2.1, 2, 2, 2], [0, 0.5, 5, 3, 3]],
        [[1, 1, 1, 9, 9], [2, 2.1, 2, 2, 2], [0, 1, 8, 2, 2]],
    ],
    ids=["the leader fails", "and another is left", "the winner was behind a dropped one"],
)
def test_a_defeat_that_later_splits_put_in_doubt_is_undone(errors):
    raced, whole = scripted(errors)
    assert lines(tr.select_best(raced), "i", "estimate") == [(1, pytest.approx(2.02))]
    assert lines(tr.select_best(whole), "i", "estimate") == [(1, pytest.approx(2.02))]


def lasso_race(seed, **options):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(160, 4))
    y = x @ [1, 0.5, 0, 0] + rng.standard_t(6, size=160)
    df = pd.DataFrame(x, columns=list("abcd")).assign(y=y, side=np.arange(160) % 2)
    grid = {"alpha": [1, 0.3, 0.2, 0.1, 0.01]}
    return both_ways(tr.vfold_cv(df, 8, seed=seed), Lasso(), grid, "y", list("abcd"), **options)


@pytest.mark.parametrize("seed", range(4))
def test_a_dropped_candidate_is_as_far_from_the_winner_as_it_was(seed):
    raced, whole = lasso_race(seed)
    table = as_pandas(tr.collect_metrics(raced))
    scores = as_pandas(tr.collect_metrics(whole, summarize=False))
    assert table["n"].min() < 8
    ran = as_pandas(tr.collect_metrics(raced, summarize=False))["estimate"].dropna()
    assert ran.to_numpy() == pytest.approx(scores["estimate"][ran.index].to_numpy())
    for metric, sign in (("rsq", -1), ("rmse", 1)):
        summary = table[table["metric"] == metric]
        full = scores[scores["metric"] == metric]["estimate"].to_numpy().reshape(8, -1).T
        counts = summary["n"].to_numpy()
        winner = full[np.where(counts == 8, sign * full.mean(axis=1), np.inf).argmin()]
        expected = np.array(
            [
                winner.mean() + (each - winner)[:n].mean()
                for each, n in zip(full, counts, strict=True)
            ]
        )
        assert summary["estimate"].to_numpy() == pytest.approx(expected)
    assert counts[expected.argmin()] == 8
    close = expected <= winner.mean() + winner.std(ddof=1) / np.sqrt(8)
    simplest = only(tr.select_best(raced, one_std_error=True))
    assert simplest["alpha"] == summary["alpha"].iloc[close.argmax()]


def test_within_each_value_a_dropped_candidate_is_scored_on_what_it_predicted():
    raced, _ = lasso_race(0, metrics="rmse")
    predictions = as_pandas(tr.collect_predictions(raced, columns="side"))
    expected = [
        score(rows)
        for _, side in predictions.groupby("side")
        for _, rows in side.groupby("model", sort=False)
    ]
    assert col(tr.collect_metrics(raced, within="side"), "estimate") == pytest.approx(expected)
    with pytest.warns(tr.ResampleWarning, match="tune without `race`"):
        tr.select_best(raced, within="side")


def uneven_noise():
    """The rows with `z` missing vary far more than the others."""
    rng = np.random.default_rng(0)
    z = np.where(np.arange(100) % 4, rng.normal(size=100), np.nan)
    y = np.where(np.isnan(z), 30, 1) * rng.normal(size=100)
    return tr.vfold_cv(pd.DataFrame({"id": np.arange(100), "z": z, "y": y}), 5, seed=1)


def skips_and_fails(train, new):
    assert 0 in train["id"].to_list()
    return np.where(new["z"].isna(), np.nan, 0.5)


@pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
def test_rows_that_a_model_would_skip_do_not_flatter_its_rsq():
    fits = tr.fit_resamples(uneven_noise(), skips_and_fails, "y", metrics="rsq", on_error="record")
    rows = tr.collect_predictions(fits).dropna()
    errors = ((rows["y"] - 0.5) ** 2).groupby(rows["split_id"]).mean()
    expected = (1 - errors / rows["y"].var(ddof=0)).mean()
    assert only(tr.collect_metrics(fits))["estimate"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
def test_a_candidate_that_failed_takes_no_rows_from_a_comparison_of_others():
    models = {"flat": "y ~ 1", "line": "y ~ id"}
    alone, beside = (
        tr.compare_models(tr.fit_resamples(uneven_noise(), each, "y", on_error="record"))
        for each in (models, models | {"failed": skips_and_fails})
    )
    assert col(beside, "difference")[0] == pytest.approx(only(alone)["difference"])
