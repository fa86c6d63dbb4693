"""Built-in statistics, against plain functions of the frames."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import tidyresample as tr
from tests.support import col, lines, only, quiet
from tidyresample import stats


def sample(make, n, seed, offset=0.0):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(1, 9, n) / 2, rng.exponential(size=n) + 1
    x[rng.random(n) < 0.1] = y[rng.random(n) < 0.1] = np.nan
    g = rng.permutation(n) // 3
    return make({"x": x + offset, "y": y + offset, "arm": np.arange(n) % 2, "g": g, "site": g % 2})


def plain(names, function):
    def statistic(split):
        table = np.column_stack([split.analysis()[name].to_numpy() for name in names]).astype(float)
        return function(*table[~np.isnan(table).any(axis=1)].T)

    return statistic


def gap(function):
    return lambda arm, *values: (
        function(*(v[arm == 1] for v in values)) - function(*(v[arm == 0] for v in values))
    )


def line_fit(y, x):
    return np.polyfit(x, y, 1)[::-1]


PAIRS = {
    "mean": (stats.mean("x"), plain("x", np.mean)),
    "std": (stats.std("x"), plain("x", partial(np.std, ddof=1))),
    "median": (stats.median("x"), plain("x", np.median)),
    "quantile": (stats.quantile("y", 0.83), plain("y", partial(np.quantile, q=0.83))),
    "ratio": (stats.ratio("y", "x"), plain("yx", lambda y, x: y.mean() / x.mean())),
    "corr": (stats.corr("x", "y"), plain("xy", lambda x, y: np.corrcoef(x, y)[0, 1])),
    "roc_auc": (
        stats.roc_auc("arm", "x"),
        plain(
            ["arm", "x"], lambda arm, x: (np.sign(x[arm == 1, None] - x[arm == 0]).mean() + 1) / 2
        ),
    ),
    "ols": (stats.ols("y ~ x"), plain("yx", line_fit)),
    "vectorized": (stats.vectorized(np.var, "y"), plain("y", np.var)),
    "mean gap": (stats.difference(stats.mean("y"), "arm"), plain(["arm", "y"], gap(np.mean))),
    "median gap": (stats.difference(stats.median("y"), "arm"), plain(["arm", "y"], gap(np.median))),
    "slope gap": (
        stats.difference(stats.ols("y ~ x"), "arm"),
        plain(["arm", "y", "x"], gap(line_fit)),
    ),
}
DESIGNS = [
    tr.bootstraps,
    partial(tr.bootstraps, strata="arm", by="site"),
    partial(tr.group_bootstraps, group="g", strata="site"),
]
NUMBERS = ("estimate", "lower", "upper", "std_error", "n")


def test_every_built_in_has_a_plain_twin():
    assert set(stats.__all__) - set(PAIRS) == {"difference"}


@pytest.mark.parametrize("name", PAIRS)
@settings(max_examples=5)
@given(n=st.integers(70, 90), seed=st.integers(0, 1000), design=st.sampled_from(DESIGNS))
def test_built_ins_equal_plain_functions(make, name, n, seed, design):
    built_in, function = PAIRS[name]
    boots = design(sample(make, n, seed), times=25, seed=seed)
    np.testing.assert_allclose(built_in(boots[3])["estimate"], function(boots[3]), atol=1e-9)
    with quiet():
        ours, theirs = (lines(tr.int_bca(boots, each, 0.3), *NUMBERS) for each in PAIRS[name])
    np.testing.assert_allclose(
        np.array(ours, dtype=float), np.array(theirs, dtype=float), atol=1e-9
    )


@pytest.mark.parametrize("name", [name for name in PAIRS if name not in ("ols", "slope gap")])
@pytest.mark.parametrize(
    "permute", ["x", pytest.param("y", marks=pytest.mark.slow), "arm", ["x", "y"]]
)
def test_built_ins_equal_plain_functions_under_permutation(make, name, permute):
    perms = tr.permutations(sample(make, 50, 1), permute, 40, strata="site", seed=1)

    def outcome(statistic):
        try:
            return lines(tr.p_value(perms, statistic), "estimate", "p_value")[0]
        except ValueError as error:
            return "shuffling does not change it" in str(error)

    def plain(split):
        """The function's own estimate, with any standard error that the built-in one gives."""
        built, function = PAIRS[name]
        return {"estimate": function(split), "std_error": built(split).get("std_error", [None])[0]}

    ours, theirs = map(outcome, (PAIRS[name][0], plain))
    assert ours
    assert ours == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize(
    "design", [*DESIGNS, partial(tr.block_bootstraps, block_length=3, index="g")]
)
def test_inner_bootstraps_are_the_same_either_way(make, design):
    boots = design(sample(make, 60, 1), times=12, seed=1)[2:]
    with quiet():
        ours, theirs = (
            lines(tr.int_t(boots, each, 0.4, inner_times=6), *NUMBERS) for each in PAIRS["mean"]
        )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("name", ["mean", "quantile"])
def test_large_samples_see_the_same_draws_on_any_threads(make, name):
    boots = tr.bootstraps(sample(make, 40_001, 1), 110, strata="arm", seed=1)
    threaded = tr.int_pctl(boots, PAIRS[name][0], n_jobs=2)
    assert threaded.equals(tr.int_pctl(boots, PAIRS[name][0], n_jobs=1))
    np.testing.assert_allclose(
        lines(threaded, *NUMBERS), lines(tr.int_pctl(boots, PAIRS[name][1]), *NUMBERS)
    )


@pytest.mark.parametrize("name", ["mean", "std", "median", "corr", "ols", "mean gap"])
def test_a_large_offset_costs_no_accuracy(make, name):
    near, far = (tr.bootstraps(sample(make, 300, 1, offset), 500, seed=1) for offset in (0, 1e9))
    with quiet():
        near, far = (
            np.array(lines(tr.int_bca(boots, PAIRS[name][0]), *NUMBERS)[-1])
            for boots in (near, far)
        )
    far[:3] -= 1e9 * (name in ("mean", "median"))
    np.testing.assert_allclose(far, near, atol=1e-5)


def test_an_outlier_does_not_spoil_the_replicates_without_it(make):
    boots = tr.bootstraps(make({"x": [1e12, *np.linspace(0, 1, 20)]}), 30, seed=1)
    assert col(boots.collect(stats.std("x")), "estimate") == pytest.approx(
        boots.map(PAIRS["std"][1]), rel=1e-9
    )


def test_auc_and_differences_say_which_way_they_go(make_either):
    df = make_either({"status": ["bad", "good", "bad", "good", "good"], "x": [3, 1, 2, 2, 0]})
    whole = tr.apparent(df)[0]
    assert stats.roc_auc("status", "x")(whole)["estimate"] == [
        pytest.approx(roc_auc_score(col(df, "status"), col(df, "x")))
    ]
    assert stats.roc_auc("status", "x", pos_label="bad")(whole)["estimate"] == [
        pytest.approx(11 / 12)
    ]
    result = stats.difference(stats.median("x"), "status", treated="bad")(whole)
    assert result == {"term": ["median(x): bad - good"], "estimate": [1.5]}


FAMILIES = {"ols": sm.OLS, "logit": sm.Logit, "poisson": sm.Poisson}


@pytest.mark.parametrize("model", FAMILIES)
@pytest.mark.parametrize("method", ["t", "percentile", "bca"])
def test_regressions_equal_statsmodels_on_the_same_rows(make, model, method):
    rng = np.random.default_rng(1)
    x, kind = rng.normal(size=80), rng.choice(list("abc"), 80)
    y = rng.poisson(np.exp(x / 2)).clip(0, 1 if model == "logit" else None)
    df = make({"x": np.where(np.arange(80) == 4, np.nan, x), "kind": kind.tolist(), "y": y})
    design = np.column_stack([np.ones(80), x, kind == "b", kind == "c"])

    def theirs(split):
        rows = split.analysis_rows[split.analysis_rows != 4]
        fit = FAMILIES[model](y[rows], design[rows]).fit(
            cov_type="HC0", **({} if model == "ols" else {"disp": 0})
        )
        errors = fit.bse * np.sqrt(len(rows) / (len(rows) - 4))
        return {"term": list("0123"), "estimate": fit.params, "std_error": errors}

    interval = {"t": tr.int_t, "percentile": tr.int_pctl, "bca": tr.int_bca}[method]
    ours = tr.reg_intervals(df, "y ~ x + kind", model, method, 40, 0.3, seed=1)
    assert col(ours, "term") == ["x", "kind[T.b]", "kind[T.c]"]
    expected = lines(interval(tr.bootstraps(df, 40, seed=1), theirs, 0.3), *NUMBERS)[1:]
    np.testing.assert_allclose(lines(ours, *NUMBERS), expected, atol=1e-6)


def test_a_replicate_without_the_baseline_is_unusable(make):
    df = make({"kind": ["a"] * 2 + ["b", "c"] * 19, "y": np.random.default_rng(1).normal(size=40)})
    boots = tr.bootstraps(df, 300, seed=1)
    with pytest.warns(tr.ResampleWarning, match="rank-deficient"):
        result = tr.int_pctl(boots, stats.ols("y ~ kind"))
    assert set(col(result, "n")) == {sum(split.analysis_rows[0] < 2 for split in boots)}


def test_a_separated_replicate_is_infinite(make_either):
    x, y = np.arange(24.0), np.array([0] * 9 + [1, 0, 1, 0, 1, 0] + [1] * 9)
    df = make_either({"x": x, "y": np.where(y, "yes", "no").tolist()})
    result = only(tr.reg_intervals(df, "y ~ x", "logit", "percentile", 400, seed=1))

    def slope(split):
        xs, ys = x[split.analysis_rows], y[split.analysis_rows]
        if xs[ys == 0].max() < xs[ys == 1].min():
            return np.inf
        return sm.Logit(ys, sm.add_constant(xs)).fit(disp=0).params[1]

    with warnings.catch_warnings(action="ignore"):
        expected = only(tr.int_pctl(tr.bootstraps(df, 400, seed=1), slope))
    assert expected["upper"] == np.inf
    assert [result[name] for name in NUMBERS] == pytest.approx([expected[name] for name in NUMBERS])


def test_a_formula_reads_any_dtype_and_index():
    df = pd.DataFrame({"y": np.arange(30.0) ** 2, "x": np.arange(30), "a b": ["u", "v", "w"] * 10})
    odd = df.convert_dtypes().astype({"a b": pd.CategoricalDtype(list("tuvw"))}).set_axis([0] * 30)
    with warnings.catch_warnings(action="ignore"):
        clean, result = (
            tr.reg_intervals(each, "y ~ np.log(x + 1) + `a b`", times=99, seed=1)
            for each in (df, odd)
        )
    assert result.equals(clean)


def test_memory_is_bounded_whatever_the_replicates(make):
    boots = tr.bootstraps(make({"x": np.random.default_rng(1).random(200_000)}), 1000, seed=1)
    tracemalloc.start()
    tr.int_bca(boots, stats.mean("x"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * 200_000


@pytest.mark.parametrize("formula", ["y ~ I(x > 2)", "y ~ center(x)", 'y ~ Q("x") + C(arm)'])
def test_a_formula_skips_missing_values_inside_expressions(make_either, formula):
    df = pd.DataFrame(sample(dict, 80, 1)).assign(C=np.nan)
    gappy, complete = (
        make_either({name: each[name].to_numpy() for name in df})
        for each in (df, df.dropna(subset=["x", "y"]))
    )
    estimates = [stats.ols(formula)(tr.apparent(each)[0])["estimate"] for each in (gappy, complete)]
    assert estimates[0] == pytest.approx(estimates[1])


@pytest.mark.parametrize("name", PAIRS)
def test_a_built_in_computes_on_either_part(make_either, name):
    built_in, function = PAIRS[name]
    df = sample(make_either, 90, 1)
    split = tr.vfold_cv(df, 3, seed=1)[1]
    swapped = tr.make_splits(df, split.assessment_rows, split.analysis_rows)
    assert built_in.on(split, "analysis") == built_in(split)
    np.testing.assert_allclose(built_in.on(split, "assessment")["estimate"], function(swapped))
