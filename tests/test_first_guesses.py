"""Habits from scikit-learn, pandas and polars work, or get an error that names the right call."""

import inspect
import pickle
from importlib import import_module

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import PredefinedSplit

import tidyresample as tr
from tests.catalogue import RANDOM, WITH_BY, columns
from tests.support import lines, quiet


@pytest.mark.parametrize(
    ("function", "keyword", "advice"),
    [
        (tr.vfold_cv, "random_state", "Use `seed`"),
        (tr.rolling_origin, "random_state", "draws nothing at random"),
        (tr.initial_split, "stratify", "Use `strata`, which names a column"),
        (tr.initial_split, "test_size", "Use `prop`, the share of rows to train on"),
        (tr.rolling_origin, "test_size", "Use `assess`"),
        (tr.vfold_cv, "n_splits", "Use `v`"),
        (tr.mc_cv, "n_splits", "Use `times`"),
        (tr.vfold_cv, "groups", "group_vfold_cv"),
        (tr.group_vfold_cv, "groups", "Use `group`"),
        (tr.bootstraps, "group", "group_bootstraps"),
        (tr.hash_vfold_cv, "strata", "Use `vfold_cv`"),
        (tr.hash_vfold_cv, "group", "Use `key`"),
        (tr.fit_resamples, "scoring", "Use `metrics`"),
        (tr.initial_split, "by", "a splitter that makes a table"),
        (tr.initial_validation_split, "test_size", "to train and to validate on"),
        (tr.rolling_origin, "lag", "No row is both analysed and assessed"),
        (tr.rolling_origin, "step", "Use `skip`, which is one less"),
        (tr.loo_cv, "repeats", "To draw many splits"),
        (tr.permutations, "y", "Use `permute`"),
        (tr.reg_intervals, "y", "in `formula`"),
        (tr.collect_metrics, "by", "Use `within`"),
        (tr.error_632, "scoring", "Use `loss`"),
        (tr.fit_resamples, "random_state", "Give `seed` to the splitter"),
        (tr.int_pctl, "method", "int_bca"),
        (tr.bootstraps, "replace", "It takes 'data', 'times'"),
        (tr.vfold_cv, "strta", "Did you mean 'strata'"),
    ],
)
def test_a_foreign_keyword_names_the_right_call(function, keyword, advice):
    with pytest.raises(TypeError, match=f"`{function.__name__}` has no `{keyword}`.*{advice}"):
        function(None, **{keyword: 1})
    assert keyword not in inspect.signature(function).parameters
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("habit", ["head", "shape", "to_pandas", "columns"])
def test_a_frames_attribute_points_to_the_frames(make, habit):
    with pytest.raises(AttributeError, match=r"to_frame\(\).*collect\(\)"):
        getattr(tr.vfold_cv(make(columns())), habit)


@pytest.mark.parametrize(
    ("name", "advice"), [("splits", "to_frame"), ("fold", "to_frame"), ("x", "rs.data")]
)
def test_a_column_name_points_to_its_frame(make, name, advice):
    with pytest.raises(KeyError, match=advice):
        tr.vfold_cv(make(columns()))[name]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("x", r"split.analysis\(\)\['x'\]"),
        ("train", "Its frames are"),
        (0, "Its frames are"),
        ("model", "keep_models"),
        ("sizes", "Did you mean 'size'"),
    ],
)
def test_a_splits_item_points_to_its_frames(make, name, advice):
    rs = tr.vfold_cv(make(columns()), 2).assign(size=lambda split: 1)
    with pytest.raises(KeyError, match=advice):
        rs[0][name]


@pytest.mark.parametrize("name", WITH_BY)
def test_no_error_prints_a_series_or_a_table(make, name):
    df, call = make(columns()), WITH_BY[name]
    for parameter in list(
        inspect.signature(call.func if hasattr(call, "func") else call).parameters
    )[1:]:
        for value in (df["x"], df["x"].to_numpy()):
            with quiet(), pytest.raises((TypeError, ValueError), match="`") as caught:
                call(df, **{parameter: value})
            assert len(str(caught.value)) < 400


@pytest.mark.parametrize("name", [name for name in RANDOM if name != "nested_cv"])
def test_selectors_name_columns(make, name):
    df, call = make(columns()), RANDOM[name]
    named = {k: v for k, v in call.keywords.items() if isinstance(v, str | list)}
    selected = {
        k: [cs.by_name(each) for each in np.atleast_1d(v).tolist()] for k, v in named.items()
    }
    with quiet():
        assert (
            call(df, seed=1, by=cs.starts_with("sh"), **selected).fingerprint
            == call(df, seed=1, by="shop").fingerprint
        )


def test_selectors_work_in_models_and_on_lazy_tables(make):
    folds = tr.vfold_cv(make(columns()), 3, seed=1)
    plain = tr.collect_metrics(tr.fit_resamples(folds, Ridge(), "x", ["id", "g"]), within="shop")
    fits = tr.fit_resamples(folds, Ridge(), cs.float(), cs.integer())
    assert lines(tr.collect_metrics(fits, within=cs.starts_with("sh"))) == lines(plain)
    split = tr.hash_initial_split(pl.LazyFrame(columns()), cs.first())
    assert split.training(cs.string()).collect().columns == ["y", "shop"]


@pytest.mark.parametrize(
    ("strata", "advice"), [(pl.col("x") > 0, "Add the column first"), (cs.boolean(), "not there")]
)
def test_other_expressions_are_refused(make, strata, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        tr.vfold_cv(make(columns()), strata=strata)


@pytest.mark.peers
def test_mapie_takes_a_table(make):
    conformal, data = import_module("mapie.regression").CrossConformalRegressor, columns()
    folds, features = tr.group_vfold_cv(make(data), "g", 4, seed=1), data["id"][:, None]
    ours, theirs = (
        conformal(Ridge(), cv=cv)
        .fit_conformalize(features, data["x"])
        .predict_interval(features)[1]
        for cv in (folds.as_cv(), PredefinedSplit(folds.fold_column()))
    )
    assert ours == pytest.approx(theirs)


def test_a_selector_keeps_the_order_that_it_names(make):
    df = make({"a": np.arange(30), "b": np.arange(30) ** 2})
    listed, selected = (tr.hash_vfold_cv(df, key, 3) for key in (["b", "a"], cs.by_name("b", "a")))
    assert listed.fingerprint == selected.fingerprint


def fitted(df, model="x ~ id", **options):
    return tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), model, **options)


GUESSES = {
    "at most 0.5": lambda df: tr.compare_models(
        fitted(df, {"a": "x ~ 1", "b": "x ~ id"}), alpha=0.95
    ),
    r"write `I\(id\*\*2\)`": lambda df: fitted(df, "x ~ id + id**2"),
    "crosses terms": lambda df: tr.reg_intervals(df, "x ~ id^2"),
    "which way is better": lambda df: tr.select_best(
        fitted(df, {"a": "x ~ 1", "b": "x ~ id"}, metrics=make_scorer(mean_squared_error))
    ),
    "tr.scaled_error": lambda df: fitted(df, metrics="mase"),
    "joins two": lambda df: tr.compare_models([fitted(df), fitted(df)]),
    "`model=` or `data=`": lambda df: tr.refit(fitted(df), df),
    "pass a dict": lambda df: tr.bind_fits(line=fitted(df)),
    r"workflow\(estimator, formula": lambda df: fitted(df, Ridge(), target="x ~ id"),
    "To classify": lambda df: fitted(df, "y ~ x"),
    "hold text": lambda df: fitted(df, Ridge(), target="x"),
    "Pass its `.data`": lambda df: tr.reg_intervals(tr.bootstraps(df), "x ~ id"),
    r"`split.testing\(\)` to score": lambda df: tr.refit(fitted(df)).score(tr.initial_split(df)),
    r"`split.training\(\)` to resample": lambda df: tr.vfold_cv(tr.initial_split(df)),
    "The table comes first": lambda df: tr.fit_resamples(Ridge(), tr.vfold_cv(df)),
    "another bootstrap": lambda df: tr.int_pctl(df, tr.stats.mean("x")),
    "validation_set": lambda df: tr.plot_splits(tr.initial_validation_split(df)),
    "final.score": lambda df: tr.collect_metrics(tr.refit(fitted(df))),
    "holds the target too": lambda df: tr.initial_split(df, df["y"]),
    "only `data`, `prop` by position": lambda df: tr.initial_split(df, 0.8, "y"),
    "must take one argument": lambda df: tr.vfold_cv(df).map(lambda train, test: 1),
    "`train, test = split`": lambda df: tr.vfold_cv(df).collect(lambda train, test: 1),
    "or else name a column": lambda df: tr.vfold_cv(df).filter("fold == 1"),
    "keep_models=True": lambda df: fitted(df).collect("model"),
    "Read the column 'fit' with": lambda df: fitted(df).collect("fit"),
    "one frame that holds the features": lambda df: tr.refit(fitted(df)).score(df, df["x"]),
    "final.tidy": lambda df: tr.refit(fitted(df)).coef_,
    "matthews_corrcoef": lambda df: fitted(df, metrics="mcc"),
    "Make a three-way split": lambda df: tr.validation(tr.initial_split(df)),
    "select_best": lambda df: fitted(df).best_params_,
    r"tr.collect_metrics\(fits\)": lambda df: fitted(df).cv_results_,
    r"tr.refit\(fits\).predict": lambda df: fitted(df).predict,
    "It is a function.*tr.collect_metrics": lambda df: fitted(df).collect_metrics,
    r"list\(rs\)": lambda df: tr.vfold_cv(df).splits,
    r"Use `split.training\(\)`": lambda df: tr.initial_split(df).train,
    "Its frames are": lambda df: tr.initial_split(df).data,
    r"Use `split.validation\(\)`": lambda df: tr.initial_validation_split(df).val,
    "tr.initial_split": lambda df: tr.train_test_split,
    "Use `tr.bootstraps`": lambda df: tr.bootstrap,
    "Did you mean 'vfold_cv'": lambda df: tr.vfoldcv,
    "`predict` gives": lambda df: tr.refit(fitted(df)).predict_proba,
    "then call `refit`": lambda df: tr.workflow("x ~ id").fit,
    "not their values": lambda df: tr.workflow("x ~ id", by=df["shop"]),
    "pass them as `ax`": lambda df: tr.plot_metrics(fitted(df), figsize=(4, 3)),
    "one matplotlib Axes": lambda df: tr.plot_splits(tr.vfold_cv(df), ax=[]),
    "Use `assess_start`": lambda df: tr.sliding_window(df, gap=1),
    "Swap them": lambda df: tr.spatial_block_cv(
        type(df)({"Lat": np.arange(40), "Long": np.arange(40)}), ["Lat", "Long"], lonlat=True
    ),
}


@pytest.mark.parametrize("advice", GUESSES)
def test_a_guess_gets_advice(make, advice):
    with pytest.raises((AttributeError, TypeError, ValueError), match=advice):
        GUESSES[advice](make(columns()))
