"""A fitted model reads new rows as it read its own, or refuses them."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tidyresample as tr
from tests.support import col

Y = [30, 20, 15] * 30
ONE_HOT = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
TREES = HistGradientBoostingRegressor(
    categorical_features="from_dtype", learning_rate=1, max_iter=2, min_samples_leaf=5
)


def final(df, model):
    return tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), model, "y"))


def predicted(model, frame):
    return col(model.predict(frame), "prediction")


@pytest.mark.parametrize("model", ["y ~ k", "y ~ C(k)", ONE_HOT, TREES])
@pytest.mark.parametrize(
    "df",
    [
        pd.DataFrame({"k": pd.Categorical([4, 6, 8] * 30), "y": Y}),
        pd.DataFrame({"k": pd.Categorical(list("468") * 30, list("864"), ordered=True), "y": Y}),
        pl.DataFrame({"k": list("468") * 30, "y": Y}).cast({"k": pl.Categorical}),
        pl.DataFrame({"k": list("468") * 30, "y": Y}).cast({"k": pl.Enum(list("864"))}),
    ],
)
def test_new_values_are_matched_with_the_fitted_categories(make, df, model):
    fitted = final(df, model)
    for new in ([8, 4], [8.0, 4.0], ["8", "4"]):
        assert predicted(fitted, make({"k": new})) == pytest.approx([15, 30], abs=1e-3)
    other = pd.DataFrame({"k": pd.Categorical([8, 6], [8, 7, 6])})
    assert predicted(fitted, other) == pytest.approx([15, 20], abs=1e-3)


@pytest.mark.parametrize("model", ["y ~ C(k)", "y ~ k", ONE_HOT])
@pytest.mark.parametrize(("old", "new"), [([True, False], [1, 0]), ([1, 0], [True, False])])
def test_booleans_are_ones_and_zeros(make, model, old, new):
    fitted = final(make({"k": old * 20, "y": [7, 3] * 20}), model)
    assert predicted(fitted, make({"k": new})) == pytest.approx([7, 3])


def test_numbers_that_arrive_as_categories_are_numbers():
    fitted = final(pd.DataFrame({"k": [1, 2, 3] * 30, "y": [2, 4, 6] * 30}), "y ~ k")
    assert predicted(fitted, pd.DataFrame({"k": pd.Categorical([3, 5])})) == pytest.approx([6, 10])


@pytest.mark.parametrize("model", ["y ~ C(k)", ONE_HOT])
@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ([1, 2, 3], ["1", "2"], "numbers .* text"),
        (list("123"), [1, 2], "text .* numbers"),
        ([True, False, True], [2], "booleans .* numbers"),
        ([dt.date(2024, 1, day) for day in (1, 2, 3)], ["01/02/2024"], "dates .* text"),
    ],
)
def test_another_kind_of_value_is_refused(make, model, old, new, kinds):
    with pytest.raises(TypeError, match=f"'k' held {kinds}"):
        final(make({"k": old * 30, "y": Y}), model).predict(make({"k": new}))


@pytest.mark.parametrize(
    "term",
    [
        *("I(x - x.mean())", "I(x / x.max())", "I(x > np.median(x))", "lag(x)", "x.rank()"),
        *("np.cumsum(x)", "center(x.diff())", "x.isin(x + 1)", "x.values[::-1]", "I(x / len(x))"),
    ],
)
def test_a_term_that_depends_on_other_rows_is_refused(make, term):
    with pytest.raises(ValueError, match="may depend on other rows.*`center`"):
        final(make({"x": range(30), "y": range(30)}), f"y ~ {term}")


@pytest.mark.parametrize(
    "term",
    [
        *("center(x)", "I(scale(x) ** 2)", "poly(x, 2)", "x.clip(3, 9)", "np.round(x / 4)"),
        *("x.isin([1, 2, 3, 4, 5, 6])", "I(day.dt.day)", "word.str.len()", "C(word.str[0])"),
    ],
)
def test_a_row_is_predicted_the_same_alone(make, term):
    days = pd.date_range("2024-01-01", periods=30).to_numpy()
    df = make({"x": range(30), "day": days, "word": ["a", "bb"] * 15, "y": np.sqrt(range(30))})
    fitted = final(df, f"y ~ {term}")
    assert predicted(fitted, df[:1]) == pytest.approx(predicted(fitted, df)[:1])


@pytest.mark.parametrize(
    ("formula", "low", "dtype"),
    [("y ~ a*b", 5e9, "i8"), ("y ~ I(a**4)", 9e4, "i8"), ("y ~ I(a - b)", 50, "u8")],
)
def test_integers_give_what_floats_give(make, formula, low, dtype):
    rng = np.random.default_rng(0)
    a, b = np.round(low * rng.uniform(1, 2, (2, 40)))
    y = rng.normal(size=40)
    whole, real = (make({"a": a.astype(t), "b": b.astype(t), "y": y}) for t in (dtype, float))
    assert predicted(final(whole, formula), whole) == pytest.approx(
        predicted(final(real, formula), real)
    )
    ols = tr.stats.ols(formula)
    assert ols(tr.apparent(whole)[0]) == ols(tr.apparent(real)[0])


def test_an_id_in_a_formula_is_refused_before_it_is_encoded(make):
    df = make({"id": [f"r{i}" for i in range(20_000)], "x": range(20_000), "y": range(20_000)})
    for call in (lambda: final(df, "y ~ ."), lambda: tr.reg_intervals(df, "y ~ .")):
        with pytest.raises(ValueError, match="'id' has [\\d,]+ levels"):
            call()


@pytest.mark.slow
def test_memory_does_not_grow_with_splits_times_terms(make):
    rng = np.random.default_rng(0)
    df = make({"g": [f"h{i % 100}" for i in range(1700)], "y": rng.normal(size=1700)})
    tracemalloc.start()
    tr.fit_resamples(tr.rolling_origin(df, 200, 1), "y ~ g", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 101**2 * 8  # less than one copy of every split's sums


def test_summarized_predictions_can_be_assigned_to_the_data():
    train = tr.initial_split(pd.DataFrame({"x": range(40), "y": range(40)}), seed=1).training()
    fits = tr.fit_resamples(tr.vfold_cv(train, 3, 2, seed=1), "y ~ x")
    train = train.assign(oof=tr.collect_predictions(fits, summarize=True)["prediction"])
    assert train["oof"].tolist() == pytest.approx(train["y"].tolist())


def test_predictions_are_no_scores(make):
    rs = tr.rolling_origin(make({"t": range(30), "y": np.arange(30.0)}), 10, 5, index="t")
    for result in (lambda split: split.assessment(), lambda split: split.assessment()["y"]):
        with pytest.raises(ValueError, match="For predictions, use `collect_predictions`"):
            tr.collect_metrics(rs.assign(forecast=result), "forecast")


HOURS = pl.Series("k", np.datetime64("2024-01-01", "us") + np.arange(48) * np.timedelta64(1, "h"))
DAYS = pl.Series("k", np.datetime64("2024-01-01") + np.arange(48))


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        (LinearRegression(), DAYS, DAYS.cast(pl.Datetime("ns"))),
        (LinearRegression(), HOURS - HOURS[0], (HOURS - HOURS[0]).cast(pl.Duration("ms"))),
        ("y ~ k.astype('int64')", HOURS, HOURS.cast(pl.Datetime("ns"))),
        (
            "y ~ I(k.dt.hour + 24 * k.dt.day)",
            HOURS.dt.replace_time_zone("America/New_York"),
            HOURS.dt.replace_time_zone("America/New_York").dt.convert_time_zone("UTC"),
        ),
    ],
)
@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_times_are_read_in_the_fitted_unit_and_zone(model, old, new, convert):
    df = old.to_frame().with_columns(x=0.0, y=np.arange(48.0))
    fitted = final(convert(df) if isinstance(model, str) else df, model)
    assert predicted(fitted, convert(new.to_frame().with_columns(x=0.0))) == pytest.approx(
        range(48), abs=1e-3
    )


def test_times_that_lost_their_zone_are_refused():
    df = HOURS.dt.replace_time_zone("UTC").to_frame().with_columns(y=1.0)
    with pytest.raises(TypeError, match="had the time zone UTC"):
        final(df, "y ~ I(k.dt.hour)").predict(HOURS.to_frame())


def by_key(df):
    return tr.fit_resamples(tr.vfold_cv(df, 2, by="k", seed=1), "y ~ 1", metrics="mae")


@pytest.mark.parametrize(
    ("keys", "new"),
    [
        (["00", "05"], [0, 5]),
        ([False, True], [0, 1]),
        (["false", "true"], [False, True]),
        ([0.1, 1 / 3], np.array([0.1, 1 / 3], dtype=np.float32)),
        (np.array([0.1, 1 / 3], dtype=np.float32), [0.1, 1 / 3]),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], ["2024-01-01", "2024-01-02"]),
    ],
)
def test_a_key_in_another_form_reaches_its_own_model(make, keys, new):
    fits = by_key(
        make({"k": np.tile(keys, 9) if hasattr(keys, "dtype") else keys * 9, "y": [1.0, 5.0] * 9})
    )
    assert predicted(tr.refit(fits, fallback=True), make({"k": new})) == pytest.approx([1, 5])
    refitted = tr.refit(fits, data=make({"k": new, "y": [2.0, 7.0]}))
    assert predicted(refitted, make({"k": keys})) == pytest.approx([2, 7])


@pytest.mark.parametrize(
    ("keys", "new", "message"),
    [
        (["5", "05"], [5], "here it holds numbers"),
        (["east", "west"], [0], "here it holds numbers"),
        (DAYS[:2].to_list(), [dt.datetime(2024, 1, 1, tzinfo=dt.UTC)], "time zone"),
        (DAYS[:2].to_list(), [dt.datetime(2024, 1, 1, 9)], "times of day"),
    ],
)
def test_a_key_that_is_in_doubt_does_not_go_to_the_fallback(make, keys, new, message):
    final = tr.refit(by_key(make({"k": keys * 9, "y": [1.0, 5.0] * 9})), fallback=True)
    with pytest.raises(TypeError, match=message):
        final.predict(make({"k": new}))


def test_a_column_is_not_judged_by_its_first_value():
    fitted = final(pd.DataFrame({"k": list("123") * 30, "y": Y}), ONE_HOT)
    with pytest.raises(TypeError, match="'k' holds values that cannot be compared"):
        fitted.predict(pd.DataFrame({"k": ["1", 2]}))


@pytest.mark.skipif(pd.__version__ < "3", reason="it cannot read every system's zone files")
def test_a_zone_from_dateutil_is_kept(make):
    hours = pd.date_range("2024-01-01", periods=48, freq="h", tz="dateutil/Europe/Paris")
    fitted = final(pd.DataFrame({"k": hours, "y": hours.hour}), "y ~ I(k.dt.hour)")
    new = make({"k": list(hours[:2].tz_convert("UTC").to_pydatetime())})
    assert predicted(fitted, new) == pytest.approx([0, 1], abs=1e-9)


def test_other_rows_are_refitted_with_the_categories_that_were_scored(make):
    df = pd.DataFrame({"k": pd.Categorical([4, 6, 8] * 30), "y": Y})
    fits = tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), "y ~ k")
    refitted = tr.refit(fits, data=make({"k": [4, 6, 8], "y": [1, 9, 2]}))
    assert predicted(refitted, df[:3]) == pytest.approx([1, 9, 2])


def test_a_model_of_polars_text_predicts_pandas():
    df = pl.DataFrame({"k": [1, 2, 3] * 30, "g": ["a", "b"] * 45, "y": Y})
    assert predicted(final(df, ONE_HOT), df.to_pandas()) == pytest.approx(Y)


def test_bins_that_come_back_as_text_are_matched_and_other_objects_are_refused(make):
    bins = pd.cut([1, 5, 9] * 30, [0, 3, 6, 9])
    fitted = final(pd.DataFrame({"k": bins, "y": Y}), ONE_HOT)
    assert predicted(fitted, make({"k": ["(6, 9]", "(0, 3]"]})) == pytest.approx([15, 30])
    times = [dt.time(hour) for hour in (1, 5, 9)]
    fitted = final(pd.DataFrame({"k": times * 30, "y": Y}), ONE_HOT)
    assert predicted(fitted, make({"k": times})) == pytest.approx(Y[:3])
    with pytest.raises(TypeError, match="here it holds text"):
        fitted.predict(make({"k": ["01:00:00"]}))
