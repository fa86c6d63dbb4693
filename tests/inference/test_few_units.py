"""The one rule for few rows, groups and blocks, against Hesterberg's and Welch's formulas."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import scipy.stats

import tidyresample as tr
from tests.support import col, lines, only, quiet
from tidyresample import stats
from tidyresample.inference.distributions import t_quantile

METHODS = [tr.int_pctl, tr.int_t, tr.int_bca]
MEAN = stats.mean("x")
GAP = stats.difference(MEAN, "arm")
X = np.random.default_rng(0).normal(size=400)


def limits(result):
    return np.array(lines(result, "lower", "upper")[0])


def replicates(boots, statistic=MEAN):
    return np.array(col(boots.collect(statistic), "estimate"))


def hesterberg(n, alpha=0.05):
    """The normal score that stands in for z."""
    return np.sqrt(n / (n - 1)) * scipy.stats.t.ppf(1 - alpha / 2, n - 1)


def at_score(values, score):
    return np.quantile(values, scipy.stats.norm.cdf([-score, score]))


@pytest.mark.parametrize("freedom", [1, 1.15, 2.5, 7, 29, 480, np.inf])
def test_t_quantiles_equal_scipy(freedom):
    levels = np.array([0.0005, 0.025, 0.3, 0.95])
    expected = scipy.stats.t.ppf(levels, freedom)
    assert t_quantile(np.array(freedom), levels) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("n", [7, 12, 30])
def test_few_rows_give_hesterbergs_expanded_percentiles(n):
    boots = tr.bootstraps(pl.DataFrame({"x": X[:n]}), 1000, seed=1)
    values, found = replicates(boots), tr.int_pctl(boots, MEAN, [0.05, 0.2])
    expected = [at_score(values, hesterberg(n, alpha)) for alpha in (0.05, 0.2)]
    np.testing.assert_allclose(lines(found, "lower", "upper"), expected, atol=1e-4)
    assert col(found, "method") == ["percentile, expanded"] * 2
    assert col(found, "std_error")[0] == pytest.approx(values.std(ddof=1) * (n / (n - 1)) ** 0.5)


@pytest.mark.parametrize("interval", [tr.int_pctl, tr.int_bca])
@pytest.mark.parametrize("n", [2, 4, 6])
def test_beyond_the_replicates_reach_the_usual_limits_are_rescaled(interval, n):
    boots = tr.bootstraps(pl.DataFrame({"x": X[:n]}), 2000, seed=1)
    usual = limits(interval(boots, MEAN, expand=False)) - X[:n].mean()
    found = limits(interval(boots, MEAN)) - X[:n].mean()
    assert found == pytest.approx(usual * hesterberg(n) / 1.959964, rel=1e-4)


def test_bca_corrects_the_expanded_level():
    boots = tr.bootstraps(pl.DataFrame({"x": np.exp(X[:15])}), 4000, seed=1)
    draws = type("Draws", (), {"bootstrap_distribution": replicates(boots)})
    level = 1 - 2 * scipy.stats.norm.sf(hesterberg(15))
    for expand, confidence in {True: level, False: 0.95}.items():
        theirs = scipy.stats.bootstrap(
            (np.exp(X[:15]),),
            np.mean,
            n_resamples=0,
            bootstrap_result=draws,
            confidence_level=confidence,
        )
        ours = limits(tr.int_bca(boots, MEAN, expand=expand))
        assert ours == pytest.approx(theirs.confidence_interval, rel=1e-3)


@pytest.mark.parametrize("interval", METHODS)
@pytest.mark.parametrize("n", [5, 12])
def test_rows_and_groups_of_one_row_agree(interval, n):
    df = pl.DataFrame({"x": X[:n], "g": range(n)})
    rows = interval(tr.bootstraps(df, 20_000, seed=1), MEAN)
    groups = interval(tr.group_bootstraps(df, "g", 20_000, seed=1), MEAN)
    assert limits(rows) == pytest.approx(limits(groups), abs=0.06 * np.ptp(limits(rows)))
    assert col(rows, "method") == col(groups, "method")


@pytest.mark.parametrize("alpha", [0.05, 0.01])
def test_over_30_rows_and_hand_made_draws_keep_the_textbook_limits(alpha):
    small = pl.DataFrame({"x": X[:8]})
    draws = np.random.default_rng(1).integers(0, 8, (500, 8))
    by_hand = tr.manual_rset([tr.make_splits(small, rows) for rows in draws])
    for boots in (tr.bootstraps(pl.DataFrame({"x": X[:31]}), 500, seed=1), by_hand):
        found = tr.int_pctl(boots, MEAN, alpha)
        expected = np.quantile(replicates(boots), [alpha / 2, 1 - alpha / 2])
        assert limits(found) == pytest.approx(expected)
        assert col(found, "method") == ["percentile"]


def test_a_saved_table_is_expanded_as_its_original_is():
    df = pl.DataFrame({"x": X[:12], "t": range(12)})
    blocks = tr.block_bootstraps(df, 2, 200, index="t", seed=1)
    for boots in (tr.bootstraps(df, 200, seed=1), blocks):
        loaded = tr.from_tidy(df, boots.tidy())
        assert lines(tr.int_pctl(loaded, MEAN)) == lines(tr.int_pctl(boots, MEAN))


def test_a_series_has_its_length_over_its_block_length():
    boots = tr.block_bootstraps(pl.DataFrame({"x": X[:120], "t": range(120)}), 12, 999, index="t")
    expected = at_score(replicates(boots), hesterberg(10))
    assert limits(tr.int_pctl(boots, MEAN)) == pytest.approx(expected, abs=1e-4)
    lower, upper = limits(tr.int_t(boots, MEAN))
    assert lower <= expected[0] + 1e-4
    assert upper >= expected[1] - 1e-4


@pytest.mark.parametrize("n_control", [20, 380])
def test_two_strata_give_welchs_degrees_of_freedom(n_control):
    treated, control = X[:10] * 2, X[10 : 10 + n_control] * (n_control / 20) ** 0.5
    df = pl.DataFrame({"x": np.append(treated, control), "arm": [1] * 10 + [0] * n_control})
    boots = tr.bootstraps(df, 4000, strata="arm", seed=1)
    welch = scipy.stats.ttest_ind(treated, control, equal_var=False)
    std_error = (treated.mean() - control.mean()) / welch.statistic
    found = tr.int_pctl(boots, GAP)
    values = replicates(boots, GAP)
    score = scipy.stats.t.ppf(0.975, welch.df) * std_error / values.std()
    assert limits(found) == pytest.approx(at_score(values, score), abs=0.1 * std_error)
    assert only(found)["std_error"] == pytest.approx(std_error, rel=0.03)


@pytest.mark.parametrize(
    "interval", [*METHODS, pytest.param(partial(tr.int_t, inner_times=20), marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("size", [2, 4])
def test_many_small_strata_get_back_their_variance(interval, size):
    df = pl.DataFrame({"x": X, "s": (np.arange(400) // size).astype(str)})
    expected = np.sqrt(X.reshape(-1, size).var(axis=1, ddof=1).mean() / 400)
    with quiet():
        found = interval(tr.bootstraps(df, 1000, strata="s", seed=1), MEAN)
    assert only(found)["std_error"] == pytest.approx(expected, rel=0.06)
    # With pairs it would be 0.71 uncorrected, and 1.41 corrected twice. Inner errors add noise.
    assert 0.92 < np.ptp(limits(found)) / (2 * 1.99 * expected) < 1.13


def test_small_strata_matter_by_their_share_of_the_variance():
    stratum = np.append(np.arange(36) // 3, np.full(60, 12))
    for scale, method in {50: "percentile, expanded", 0.02: "percentile"}.items():
        x = X[:96] * np.where(stratum < 12, scale, 1)
        with quiet():
            df = pl.DataFrame({"x": x, "s": stratum.astype(str)})
            found = only(tr.int_pctl(tr.bootstraps(df, 4000, strata="s", seed=1), MEAN))
        variance = sum(x[stratum == s].var(ddof=1) * (stratum == s).sum() for s in range(13))
        assert found["std_error"] == pytest.approx(variance**0.5 / 96, rel=0.05)
        assert found["method"] == method


def test_a_survey_with_uneven_strata_has_satterthwaites_degrees_of_freedom():
    stratum = np.repeat([0, 1, 2], [4, 12, 60])
    weights = np.take([30.0, 5, 1], stratum)
    df = pl.DataFrame({"x": X[:76], "s": stratum, "w": weights})
    found = only(tr.int_t(tr.survey_bootstraps(df, "w", 2000, strata="s", seed=1), MEAN))
    totals = [(weights * X[:76])[stratum == s] for s in range(3)]
    parts = np.array([len(each) * each.var(ddof=1) for each in totals])
    freedom = parts.sum() ** 2 / (parts**2 / [3, 11, 59]).sum()
    critical = (found["upper"] - found["estimate"]) / found["std_error"]
    assert critical == pytest.approx(scipy.stats.t.ppf(0.975, freedom), rel=0.03)
    assert found["method"] == "survey t, expanded"


def test_a_band_is_expanded_and_holds_the_pointwise_intervals():
    boots = tr.bootstraps(pl.DataFrame({"x": X[:10], "y": X[10:20]}), 2000, seed=1)
    both = [MEAN, stats.mean("y")]
    band = tr.int_pctl(boots, both, simultaneous=True)
    assert set(col(band, "method")) == {"simultaneous, expanded"}
    for narrower in (
        tr.int_pctl(boots, both),
        tr.int_pctl(boots, both, simultaneous=True, expand=False),
    ):
        assert (band["lower"] < narrower["lower"]).all()
        assert (band["upper"] > narrower["upper"]).all()


def own_gap(split):
    rows = split.analysis()
    return rows.filter(arm=1)["x"].mean() - rows.filter(arm=0)["x"].mean()


@pytest.mark.parametrize("interval", METHODS)
@pytest.mark.parametrize("statistic", [GAP, stats.ols("x ~ 0 + arm"), own_gap])
def test_one_treated_cluster_is_refused(interval, statistic):
    cluster = np.arange(60) // 5
    df = pl.DataFrame({"x": X[:60], "g": cluster, "arm": (cluster == 3) * 1})
    with pytest.raises(ValueError, match="stratum of only one row or group"):
        interval(tr.group_bootstraps(df, "g", 50, strata="arm", seed=1), statistic)


def test_only_the_estimates_that_rest_on_a_lone_unit_are_refused():
    df = pl.DataFrame({"x": X, "arm": np.arange(400) % 200 == 7, "site": np.arange(400) // 200})
    df = df.with_columns(pl.col("arm") | (pl.int_range(400) > 350))
    boots = tr.bootstraps(df, 200, strata="arm", by="site", seed=1)
    with pytest.warns(tr.ResampleWarning, match="in 0: it may rest on a stratum of only one"):
        found = tr.int_pctl(boots, [MEAN, GAP])
    assert [lower is None for lower in col(found, "lower")] == [False, True, False, False]
    assert None not in col(tr.int_pctl(boots, [MEAN, GAP], expand=False), "lower")


def test_a_census_stratum_of_one_unit_adds_no_variance():
    row = np.arange(240)
    df = pl.DataFrame({"s": row // 8, "u": row // 4, "w": 1 + row * 7 % 5, "x": np.sin(row)})
    df = df.filter(pl.col("u") != 1).with_columns(N=pl.when(s=0).then(1).otherwise(10))
    boots = tr.survey_bootstraps(df, "w", 5000, strata="s", group="u", fpc="N", seed=1)
    found = only(tr.int_t(boots, MEAN))
    # From svymean, in version 4.5 of R's survey package.
    assert found["estimate"] == pytest.approx(0.0056668987)
    assert found["std_error"] == pytest.approx(0.0526224692, rel=0.03)
