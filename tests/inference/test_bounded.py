"""Intervals for shares, correlations, standard deviations and quantiles."""

import numpy as np
import polars as pl
import pytest
import scipy.stats

import tidyresample as tr
from tests.support import col, lines, only, quiet
from tidyresample import stats

SHARE = stats.mean("y")
ROW = np.arange(240)
SURVEY = {
    "s": ROW // 8,
    "u": ROW // 4,
    "w": 1 + ROW * 7 % 5,
    "y": (ROW**2 + 3 * ROW) % 37 < 3,
    "N": np.full(240, 10),
}


def limits(result):
    return lines(result, "lower", "upper")[0]


@pytest.mark.parametrize("events", [0, 1, 97, 100])
def test_a_share_of_independent_rows_has_wilsons_interval(make_either, events):
    y = np.append(np.arange(100) < events, [np.nan] * 20)
    found = tr.int_t(tr.bootstraps(make_either({"y": y}), 200, seed=1), SHARE)
    expected = scipy.stats.binomtest(events, 100).proportion_ci(method="wilson")
    assert limits(found) == pytest.approx(expected)
    assert lines(found, "method", "n") == [("Wilson", 200)]


# From svyciprop(method = "wilson"), in version 4.5 of R's survey package.
@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ({"strata": "s", "group": "u"}, (0.034564451, 0.088130914)),
        ({"strata": "s", "group": "u", "fpc": "N"}, (0.036325702, 0.084077030)),
        ({}, (0.030802223, 0.098185981)),
    ],
)
def test_a_surveys_share_equals_rs(design, expected):
    boots = tr.survey_bootstraps(pl.DataFrame(SURVEY), "w", 10_000, seed=1, **design)
    assert limits(tr.int_t(boots, SHARE, expand=False)) == pytest.approx(expected, rel=0.01)


def test_groups_and_weights_lower_a_shares_effective_size():
    group = np.arange(400) // 10
    df = pl.DataFrame({"g": group, "y": group < 8, "none": np.zeros(400), "w": group % 2})
    boots = tr.group_bootstraps(df, "g", 4000, seed=1)
    for statistic, events, n in [
        (SHARE, 8, 40),
        (stats.mean("none"), 0, 40),
        (stats.mean("none", weights="w"), 0, 20),
    ]:
        expected = scipy.stats.binomtest(events, n).proportion_ci(method="wilson")
        assert limits(tr.int_t(boots, statistic)) == pytest.approx(expected, rel=0.03)


def test_only_a_mean_of_0s_and_1s_is_a_share():
    y = np.arange(300) % 2
    df = pl.DataFrame({"y": y, "count": np.append(y[1:], 2), "arm": np.arange(300) % 3 == 0})
    statistics = [SHARE, stats.mean("count"), stats.difference(SHARE, "arm")]
    found = tr.int_t(tr.bootstraps(df, 200, seed=1), statistics)
    assert col(found, "method") == ["Wilson", "student-t", "student-t"]


def test_a_percentile_interval_of_no_events_points_to_wilsons():
    with pytest.warns(tr.ResampleWarning, match="share of 0 or 1, use `int_t`"):
        tr.int_pctl(tr.bootstraps(pl.DataFrame({"y": [0] * 50}), 200), SHARE)


@pytest.mark.parametrize(
    ("statistic", "forward", "back", "slope", "name"),
    [
        (stats.corr("x", "y"), np.arctanh, np.tanh, lambda r: 1 / (1 - r**2), "Fisher's scale"),
        (stats.std("x"), np.log, np.exp, lambda s: 1 / s, "log scale"),
    ],
)
def test_a_bounded_statistic_is_studentized_on_its_scale(statistic, forward, back, slope, name):
    x, noise = np.random.default_rng(1).normal(size=(2, 12))
    boots = tr.bootstraps(pl.DataFrame({"x": x, "y": x + noise / 2}), 500, apparent=True, seed=1)
    values, errors = np.array(lines(boots.collect(statistic), "estimate", "std_error")).T
    values, errors = forward(values), errors * slope(values)
    pivots = (values[:-1] - values[-1]) / errors[:-1]
    expected = back(values[-1] - errors[-1] * np.quantile(pivots, [0.975, 0.025]))
    for found in (tr.int_t(boots, statistic), tr.int_t(boots.assign(kept=statistic), "kept")):
        assert limits(found) == pytest.approx(expected)
        assert only(found)["method"] == f"student-t, {name}"


@pytest.mark.parametrize("interval", [tr.int_pctl, tr.int_t, tr.int_bca])
def test_no_limit_is_impossible_in_tiny_samples(interval):
    x, noise = np.random.default_rng(1).normal(size=(2, 250))
    df = pl.DataFrame({"x": x, "z": x + noise, "y": x > 0, "sample": np.arange(250) // 5})
    boots = tr.bootstraps(df, 400, by="sample", seed=1)
    for statistic, lowest, highest in [
        (stats.corr("x", "z"), -1, 1),
        (stats.std("x"), 0, np.inf),
        (SHARE, 0, 1),
    ]:
        with quiet():
            found = interval(boots, statistic)
        assert lowest <= found["lower"].min() < found["upper"].max() <= highest


@pytest.mark.parametrize(("q", "limit"), [(0.99, "upper"), (0.01, "lower")])
def test_a_quantile_beyond_most_samples_says_so(q, limit):
    def interval(n):
        boots = tr.bootstraps(pl.DataFrame({"x": np.arange(n)}), 200, seed=1)
        return tr.int_pctl(boots, stats.quantile("x", q))

    with pytest.warns(tr.ResampleWarning, match=f"no valid {limit} limit, as 37%.*needs 368 rows"):
        interval(100)
    assert only(interval(368))["n"] == 200


def test_bca_of_a_tied_median_has_no_acceleration_and_no_warning():
    boots = tr.bootstraps(pl.DataFrame({"x": np.repeat([1, 2, 3, 4], [25, 9, 20, 6])}), 999, seed=1)
    assert limits(tr.int_bca(boots, stats.median("x"))) == (1, 3)
