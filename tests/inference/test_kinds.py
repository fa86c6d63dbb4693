"""Every kind of statistic gives what a plain function of each frame does, in every method."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
import scipy.stats
import statsmodels.api as sm

import tidyresample as tr
from tests.support import col, lines, quiet
from tidyresample import stats
from tidyresample.core.selection import inside_of
from tidyresample.frames.expressions import Aggregation

N = 48


def sample(make):
    """Uneven, unsorted sites. A group has one site and one arm, and `x` has gaps."""
    rng = np.random.default_rng(1)
    g = rng.permutation(N) // 2
    x = np.where(np.arange(N) % 13 == 5, np.nan, rng.normal(size=N))
    columns = {"x": x, "y": rng.exponential(size=N) + 1, "w": rng.integers(0, 9, N) / 2}
    keys = {"g": g, "arm": g % 2, "site": g // 14, "t": rng.permutation(N)}
    return make(columns | keys)


def plain(names, function):
    """`function` gives the estimates, and their standard errors or None. Some take the units."""

    def statistic(split):
        frame, rows = split.analysis(names), pd.Series(split.analysis_rows)
        units = np.arange(len(rows))
        if inside_of(split).layout.keys.group:  # each copy of a group is a unit
            units = split.analysis()["g"].to_numpy() + N * rows.groupby(rows).cumcount().to_numpy()
        table = np.column_stack([*(frame[name].to_numpy() for name in names), units]).astype(float)
        columns = table[~np.isnan(table).any(axis=1)].T
        own = (
            lift_at_null
            if function is lift and inside_of(split).layout.design.permutes
            else function
        )
        estimates, std_errors = own(*columns[: None if function in CLUSTERED else -1])
        result = {"term": list("abcd")[: np.size(estimates)], "estimate": np.ravel(estimates)}
        return result if std_errors is None else result | {"std_error": np.ravel(std_errors)}

    return statistic


def weighted_mean(x, w, units):
    x, w, units = x[w > 0], w[w > 0], units[w > 0]
    estimate = np.average(x, weights=w)
    sums = pd.Series(w * (x - estimate)).groupby(units).sum()
    return estimate, sums.std() * len(sums) ** 0.5 / w.sum()


def mean(x, units):
    return weighted_mean(x, np.ones(len(x)), units)


def weighted_line(y, x, w, units):
    y, x, w, units = y[w > 0], x[w > 0], w[w > 0], units[w > 0].astype(int)
    fit = sm.WLS(y, sm.add_constant(x), w).fit(cov_type="cluster", cov_kwds={"groups": units})
    return fit.params, fit.bse


def lift(arm, y, units):
    (a, a_error), (b, b_error) = (mean(y[arm == side], units[arm == side]) for side in (0, 1))
    return b / a - 1, abs(b / a) * np.hypot(a_error / a, b_error / b)


def lift_at_null(arm, y, units):
    """With the standard error of the difference, on the scale of the lift."""
    (a, a_error), (b, b_error) = (mean(y[arm == side], units[arm == side]) for side in (0, 1))
    return b / a - 1, np.hypot(a_error, b_error) / abs(a)


CLUSTERED = (mean, weighted_mean, weighted_line, lift)


def quartiles(x, axis):
    return np.quantile(x, [0.25, 0.75], axis=axis)


def lag_product(y, t, axis=-1):
    """It depends on the order of the rows."""
    return (y[..., 1:] * t[..., :-1]).mean(axis)


def cubes(y, axis=-1):
    return (y**3).mean(axis)


X, Y, T = pl.col("x").fill_nan(None), pl.col("y"), pl.col("t")
EITHER = {
    "weighted mean": (stats.mean("y", weights="w"), plain(["y", "w"], weighted_mean)),
    "weighted ols": (stats.ols("y ~ x", weights="w"), plain(["y", "x", "w"], weighted_line)),
    "lift": (stats.difference(stats.mean("y"), "arm", relative=True), plain(["arm", "y"], lift)),
    "array": (
        stats.vectorized(lag_product, "y", "t"),
        plain(["y", "t"], lambda y, t: (lag_product(y, t), None)),
    ),
    "array with gaps and two values": (
        stats.vectorized(quartiles, "x"),
        plain(["x"], lambda x: (quartiles(x, 0), None)),
    ),
    "array by arm": (
        stats.difference(stats.vectorized(cubes, "y"), "arm"),
        plain(["arm", "y"], lambda arm, y: (cubes(y[arm == 1]) - cubes(y[arm == 0]), None)),
    ),
}
EXPRESSIONS = {
    "expression": (
        (Y.shift(-1) * T).mean(),
        plain(["y", "t"], lambda y, t: (lag_product(y, t), None)),
    ),
    "expression by arm": (
        stats.difference(X.max(), "arm", treated=0),
        plain(["arm", "x"], lambda arm, x: (x[arm == 0].max() - x[arm == 1].max(), None)),
    ),
}
KINDS = EITHER | EXPRESSIONS
WITH_ERRORS = ["weighted mean", "weighted ols", "lift"]
BOOTSTRAPS = {
    "rows": tr.bootstraps,
    "strata, by": partial(tr.bootstraps, strata="arm", by="site", apparent=True),
    "groups, by": partial(tr.group_bootstraps, group="g", strata="arm", by="site"),
    "blocks, by": partial(tr.block_bootstraps, block_length=3, index="t", by="site"),
}
SHUFFLES = {
    "rows": partial(tr.permutations, permute=["x", "y"], apparent=True),
    "strata": partial(tr.permutations, permute="y", strata="site"),
    "groups, by": partial(tr.permutations, permute="arm", group="g", by="site"),
    "signs": partial(tr.sign_flips, columns="y"),
    "signs of groups, by": partial(tr.sign_flips, columns=["x", "y"], group="g", by="site"),
}
NUMBERS = ("estimate", "lower", "upper", "std_error", "n")


def kinds_for(make):
    return KINDS if make is pl.DataFrame else EITHER


def assert_same(method, kinds, *numbers):
    """All the kinds go in one dict, so that they share a pass over the draws."""
    with quiet():
        fast, slow = (method({name: pair[i] for name, pair in kinds.items()}) for i in (0, 1))
    ours, theirs = (np.array(lines(each, *numbers), dtype=float) for each in (fast, slow))
    assert np.isfinite(theirs[:, 0]).all()
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("design", BOOTSTRAPS)
def test_intervals(make, design):
    boots, kinds = BOOTSTRAPS[design](sample(make), times=12, seed=1), kinds_for(make)
    assert_same(partial(tr.int_pctl, boots, alpha=0.4), kinds, *NUMBERS)
    assert_same(partial(tr.int_t, boots, alpha=0.4), {k: kinds[k] for k in WITH_ERRORS}, *NUMBERS)
    assert_same(partial(tr.int_t, boots[:5], alpha=0.5, inner_times=3), kinds, *NUMBERS)
    if design != "blocks, by":
        assert_same(partial(tr.int_bca, boots, alpha=0.4), kinds, *NUMBERS)


@pytest.mark.parametrize("design", SHUFFLES)
def test_p_values(make, design):
    perms = SHUFFLES[design](sample(make), times=19, seed=1)
    # A regression's p-values are those of t statistics, which the plain function does not say.
    kinds = {name: pair for name, pair in kinds_for(make).items() if name != "weighted ols"}
    method = partial(tr.p_value, perms, alternative="less")
    assert_same(method, kinds, "estimate", "p_value", "n")


@pytest.mark.parametrize("design", [*BOOTSTRAPS.values(), *SHUFFLES.values(), tr.mc_cv])
def test_collect(make, design):
    rs = design(sample(make), times=4, seed=1)
    for table in (rs, rs[::-2]):
        assert_same(table.collect, kinds_for(make), "estimate", "std_error")
    alone = rs.collect(EITHER["lift"][0])
    assert col(alone, "split_id") == [split.id for split in rs]
    assert set(col(alone, "term")) == {"mean(y): 1 / 0 - 1"}


@pytest.mark.parametrize("permute", ["y", "t", "w", "g", "arm", ["y", "site"]])
@pytest.mark.parametrize("weights", [None, "y", "w"])
def test_shuffled_regressions_equal_a_fit_to_each_frame(make, permute, weights):
    """`arm` and its opposite leave the intercept undetermined."""
    ols = stats.ols("I(y + 1e6) ~ t + site + arm + I(1 - arm)", weights=weights)
    perms = tr.permutations(sample(make), permute, 3, seed=1)
    ours, theirs = (perms.collect(each) for each in (ols, lambda split: ols(split)))
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(ours[name].to_numpy(), theirs[name].to_numpy(), rtol=1e-7)


def test_kinds_mix_in_one_list_or_dict(make):
    boots = tr.bootstraps(sample(make), 100, True, by="site", seed=1)
    boots = boots.assign(kept=lambda split: float(split.analysis()["y"].sum()))
    each = {"own": plain(["y"], mean), "fast": stats.median("y"), "column": "kept"}
    together = tr.int_pctl(boots, each)
    assert lines(together, "site", "term") == [(site, term) for site in (0, 1) for term in each]
    for place, statistic in enumerate(each.values()):
        assert lines(together, *NUMBERS)[place::3] == lines(tr.int_pctl(boots, statistic), *NUMBERS)
    assert lines(tr.int_pctl(boots, list(each.values())), *NUMBERS) == lines(together, *NUMBERS)
    with pytest.raises(ValueError, match="Two statistics have a term named 'mean\\(y\\)'"):
        tr.int_pctl(boots, [stats.mean("y"), stats.mean("y")])


def test_weighted_least_squares_equals_statsmodels(make):
    df = sample(make)
    y, t, w = (df[name].to_numpy()[df["w"].to_numpy() > 0] for name in "ytw")
    fit, ours = (
        sm.WLS(y, sm.add_constant(t), w).fit(cov_type="HC1"),
        stats.ols("y ~ t", weights="w"),
    )
    result = ours(tr.apparent(df)[0])
    np.testing.assert_allclose([result["estimate"], result["std_error"]], [fit.params, fit.bse])


@pytest.mark.parametrize("bad", [-1.0, np.nan])
def test_bad_weights_are_refused(make_either, bad):
    boots = tr.bootstraps(make_either({"x": [1.0, 2, 3], "w": [1.0, bad, 1.0]}), 50)
    with pytest.raises(ValueError, match="`weights`.*'w'.*(negative|missing)"):
        tr.int_pctl(boots, stats.mean("x", weights="w"))


@pytest.mark.parametrize(
    "expression",
    [
        Y.filter(pl.col("w") > 3.5).mean(),
        pl.len(),
        pl.col("g").n_unique(),
        pl.corr("y", "t", method="spearman"),
        (Y - Y.mean().over("arm")).abs().median(),
        Y.sort_by("t").first(),
        (Y.quantile(0.7) < Y).any(),
        cs.ends_with("y", "t").std(),
        pl.nth(1).max(),
        Y.top_k(1),
        Y.map_batches(lambda series: series - series.min(), return_dtype=pl.Float64).sum(),
    ],
    ids=lambda expression: "",
)
def test_an_expression_equals_select(expression):
    for design in (BOOTSTRAPS["groups, by"], SHUFFLES["strata"]):
        rs = design(sample(pl.DataFrame), times=6, seed=1)
        expected = [value for split in rs for value in split.analysis().select(expression).row(0)]
        ours = rs.collect(expression)["estimate"].to_numpy()
        np.testing.assert_allclose(ours, np.array(expected, dtype=float))


@pytest.mark.parametrize(
    "expression", [Y, Y - Y.mean(), Y.head(2), Y.filter(Y > 99), pl.col("g").mode(), Y.implode()]
)
def test_an_expression_must_give_one_number(expression):
    boots = tr.bootstraps(sample(pl.DataFrame), 50, seed=1)
    for method in (boots.collect, partial(tr.int_pctl, boots)):
        with pytest.raises((TypeError, ValueError), match="must give one (value|number)"):
            method(expression)


def test_an_expression_that_gives_one_value_only_on_the_whole_data_is_refused():
    boots = tr.bootstraps(sample(pl.DataFrame), 50, seed=1)
    with pytest.raises(ValueError, match="must give one value"):
        tr.int_pctl(boots, Y.filter(Y.max() == Y))


@pytest.mark.parametrize("n", range(295, 300))
def test_an_expression_reads_only_its_own_columns(n):
    df = pl.DataFrame(np.random.default_rng(n).normal(size=(n, 3)), schema=["x", "y", "t"])
    assert Aggregation(df, Y.filter(T > 0).mean()).frame.columns == ["y", "t"]


def test_long_replicates_equal_select_too():
    boots = tr.bootstraps(pl.DataFrame({"y": np.sqrt(np.arange(20_000))}), 3, seed=1)
    expressions = [Y.std(), Y.gt(99).any().alias("any"), Y.filter(Y.lt(0)).mean().alias("none")]
    expected = np.array([split.analysis().select(expressions).row(0) for split in boots], float)
    np.testing.assert_allclose(boots.collect(expressions)["estimate"], expected.ravel())


def test_an_expression_on_pandas_points_to_vectorized():
    with pytest.raises(TypeError, match="tr.stats.vectorized"):
        tr.int_pctl(tr.bootstraps(sample(pd.DataFrame), 50), Y.mean())


@pytest.mark.parametrize(
    "function",
    [
        lambda y, axis: y.mean(),
        lambda y, axis: y.mean(axis=0),
        lambda y, axis: y,
        lambda y, axis: ((y - y.mean()) ** 2).mean(axis),
        lambda y, axis: y.mean(axis) / y.std(),
        lambda y, axis: y.mean(axis) / len(y),
        lambda y, axis: (y / y.max()).mean(axis),
    ],
)
@pytest.mark.parametrize("n", [4, N])
def test_a_function_that_ignores_axis_is_refused(make, function, n):
    boots = tr.bootstraps(sample(make).head(n), N, seed=1)
    with pytest.raises(ValueError, match="must give one value for each row"):
        tr.int_pctl(boots, stats.vectorized(function, "y"))


def test_vectorized_gives_scipys_interval_from_the_same_replicates(make_either):
    df, skew = sample(make_either), stats.vectorized(scipy.stats.skew, "y")
    boots = tr.bootstraps(df, 500, seed=1)
    draws = np.array(col(boots.collect(skew), "estimate"))
    theirs = scipy.stats.bootstrap(
        (df["y"].to_numpy(),),
        scipy.stats.skew,
        n_resamples=0,
        confidence_level=0.8,
        bootstrap_result=type("Draws", (), {"bootstrap_distribution": draws}),
    )
    (ours,) = lines(tr.int_bca(boots, skew, 0.2), "lower", "upper")
    np.testing.assert_allclose(ours, theirs.confidence_interval)
