"""Standard errors and comparisons on time splits, whose windows are correlated."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from sklearn import metrics
from statsmodels.tsa import stattools

import tidyresample as tr
from tests.support import col, lines, only, quiet


def forecasts(n, series=1, correlation=0.9, seed=0):
    """Two equally good forecasts of each series, whose errors are autocorrelated."""
    noise = np.random.default_rng(seed).normal(size=(2, series, n + 50))
    a, b = signal.lfilter([1], [1, -correlation], noise)[..., 50:].reshape(2, -1)
    row = np.arange(series * n)
    return pl.DataFrame({"id": row // n, "t": row % n, "y": 0.0, "a": a, "b": b, "w": 1 + row % 3})


MODELS = {"a": lambda train, new: new["a"], "b": lambda train, new: new["b"]}


def backtest(df, metrics="rmse", weights=None, **options):
    rs = tr.rolling_origin(df, initial=1, index="t", **options)
    return tr.fit_resamples(rs, MODELS, "y", metrics=metrics, weights=weights)


def by_cosines(values, count=None):
    """The standard error of the mean and its degrees of freedom, as in the paper's equation."""
    n = len(values)
    count = count or max(int(0.4 * n ** (2 / 3)), 1)
    times = (np.arange(n) + 0.5) / n
    sums = [np.sqrt(2 / n) * values @ np.cos(np.pi * j * times) for j in range(1, count + 1)]
    return np.sqrt(np.mean(np.square(sums)) / n), count


def expected_test(differences):
    """The limits and p-value by cosines, or by a paired t test where that is more cautious."""
    mean = differences.mean()
    tests = [by_cosines(differences), (stats.sem(differences), len(differences) - 1)]
    margin = max(stats.t.ppf(0.975, freedom) * error for error, freedom in tests)
    p_value = max(2 * stats.t.sf(abs(mean) / error, freedom) for error, freedom in tests)
    return pytest.approx((mean, mean - margin, mean + margin, p_value))


def numbers(table):
    return lines(table, "difference", "lower", "upper", "p_value")


def test_each_series_is_tested_by_its_own_cosines_in_any_order():
    df = forecasts(91, 3).filter(pl.col("t") < 91 - 30 * pl.col("id"))
    fits = backtest(df, assess=3, skip=2, by="id")
    scores = tr.collect_metrics(fits, summarize=False).partition_by("id")
    scores = [each["estimate"].to_numpy().reshape(-1, 2).T for each in scores]
    for table in (fits, fits[::-1]):
        assert numbers(tr.compare_models(table)) == [expected_test(b - a) for a, b in scores]
        errors = [max(by_cosines(each)[0], stats.sem(each)) for pair in scores for each in pair]
        assert col(tr.collect_metrics(table), "std_error") == pytest.approx(errors)


def test_overlapping_windows_get_only_the_slow_cosines():
    fits = backtest(forecasts(72), assess=12)
    a, b = tr.collect_metrics(fits, summarize=False)["estimate"].to_numpy().reshape(-1, 2).T
    without_overlap = 71 / 12
    tests = [
        by_cosines(b - a, 2),
        ((b - a).std(ddof=1) / without_overlap**0.5, without_overlap - 1),
    ]
    margin = max(stats.t.ppf(0.975, freedom) * error for error, freedom in tests)
    assert only(tr.compare_models(fits))["upper"] == pytest.approx((b - a).mean() + margin)


def test_scores_that_no_cosine_sees_are_not_taken_for_certain():
    df = pl.DataFrame({"t": range(7), "y": 0.0, "a": 1.0, "b": [0.0, 1, 1, 2, 2, 1, 1]})
    fits = backtest(df, assess=2, skip=1)
    assert only(tr.compare_models(fits))["p_value"] > 0.4
    assert col(tr.collect_metrics(fits), "std_error") == pytest.approx([0, 1 / 3])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("metric", "power"),
    [("rmse", 2), ("mae", 1), ("neg_root_mean_squared_error", 2), (metrics.mean_squared_error, 2)],
)
def test_windows_of_one_row_are_compared_by_their_losses(metric, power, weights):
    df = forecasts(61)
    fits = backtest(df, metric, weights)
    shares = df["w"].to_numpy()[1:] / 2 if weights else 1
    losses = shares * (df["b"].abs() ** power - df["a"].abs() ** power).to_numpy()[1:]
    a, b = col(tr.collect_metrics(fits), "estimate")
    assert numbers(tr.compare_models(fits)) == [expected_test(losses * (b - a) / losses.mean())]


def test_each_horizon_of_one_series_is_compared_by_its_losses():
    fits = backtest(forecasts(61), assess=3, skip=2)
    scores = np.reshape(col(tr.collect_metrics(fits, within="horizon"), "estimate"), (3, 2))
    table = tr.compare_models(fits, within="horizon")
    assert col(table, "difference") == pytest.approx(scores[:, 1] - scores[:, 0])


def test_one_row_windows_are_refused_for_a_metric_that_is_no_mean_of_losses():
    with pytest.raises(ValueError, match="'median_absolute_error' is not a mean of the rows'"):
        tr.compare_models(backtest(forecasts(20), metrics.median_absolute_error))


def test_a_forecast_that_one_model_lacks_is_left_out_for_both():
    df = forecasts(41).with_columns(a=pl.when(pl.col("t") % 7 > 0).then("a").otherwise(np.nan))
    losses = (df["b"].abs() - df["a"].abs()).drop_nans().to_numpy()
    with quiet():
        fits = backtest(df, "mae")
    assert numbers(tr.compare_models(fits)) == [expected_test(losses)]


@pytest.mark.skipif(not hasattr(stattools, "diebold_mariano_test"), reason="statsmodels 0.15")
def test_one_step_comparisons_agree_with_statsmodels():
    def theirs(df, **options):
        y, a, b = df[1:].select("y", "a", "b").to_numpy().T
        return stattools.diebold_mariano_test(y, a, b, harvey_adj=True, **options).pvalue

    # Errors that alternate in size hide from the slow cosines, which leaves the plain test.
    df = forecasts(41).with_columns(a=1.0, b=0.5 + pl.col("t") % 2)
    assert only(tr.compare_models(backtest(df)))["p_value"] == pytest.approx(theirs(df, lags=0))
    # On a long series, cosines and Newey and West's weights estimate the same variance.
    df = forecasts(1600, correlation=0.6).with_columns(y=pl.col("a") + 0.9 * pl.col("b"))
    rs = tr.rolling_origin(df, initial=100, index="t")
    fits = tr.fit_resamples(rs, {"a": "y ~ a", "b": "y ~ b"})
    by_row = tr.collect_predictions(fits).pivot("model", index=["row", "y"], values="prediction")
    ours = only(tr.compare_models(fits))["p_value"]
    assert stats.norm.isf(ours / 2) == pytest.approx(stats.norm.isf(theirs(by_row) / 2), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("windows", [{"assess": 3, "skip": 2}, {}, {"assess": 12}], ids=str)
def test_equal_forecasters_are_seldom_called_different(windows):
    df = forecasts(100, 500).with_columns(y=pl.col("a") + pl.col("b"))
    splitter = partial(tr.rolling_origin, initial=40, index="t", by="id", **windows)
    fits = tr.fit_resamples(splitter(df), {"a": "y ~ 0 + a", "b": "y ~ 0 + b"}, metrics="rmse")
    assert 0.005 < (tr.compare_models(fits)["p_value"] <= 0.05).mean() < 0.12
