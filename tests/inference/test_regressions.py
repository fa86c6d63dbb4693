"""Coefficients that some replicates cannot determine."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidyresample as tr
from tests.support import col, lines, only, quiet
from tidyresample import stats

NUMBERS = ("estimate", "lower", "upper", "std_error", "n")


def as_pandas(frame):
    return pd.DataFrame({name: frame[name].to_list() for name in frame.columns})


def rare_level(make, rare="d"):
    rng = np.random.default_rng(1)
    kind = np.array([rare] * 2 + ["b", "c"] * 24)
    x = rng.normal(size=50)
    y = x + 100 * (kind == "c") + 10 * (kind == "b") + rng.normal(size=50)
    return make({"y": y, "x": x, "kind": kind.tolist(), "g": np.arange(50) // 2})


@pytest.mark.parametrize("interval", [tr.int_pctl, tr.int_t, tr.int_bca])
@pytest.mark.parametrize("rare", ["a", "d"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_rare_level_costs_only_the_terms_that_need_it(make, interval, rare, grouped):
    df = rare_level(make, rare)
    boots = tr.group_bootstraps(df, "g", 60, seed=1) if grouped else tr.bootstraps(df, 60, seed=1)
    y, x, kind = (np.array(col(df, name)) for name in ("y", "x", "kind"))

    def slope(split):
        rows = split.analysis_rows
        design = np.column_stack([x[rows], kind[rows, None] == np.unique(kind[rows])])
        copy = np.arange(len(rows)) - rows.searchsorted(rows)
        units = np.array(col(df, "g"))[rows] + 1000 * copy if grouped else np.arange(len(rows))
        fit = sm.OLS(y[rows], design).fit(cov_type="cluster", cov_kwds={"groups": units})
        return {"estimate": fit.params[0], "std_error": fit.bse[0]}

    with pytest.warns(tr.ResampleWarning, match="do not determine the term"):
        result = interval(boots, stats.ols("y ~ x + kind"), 0.3)
    with quiet():
        assert lines(result, *NUMBERS)[1] == pytest.approx(
            *lines(interval(boots, slope, 0.3), *NUMBERS)
        )
    drawn = sum(split.analysis_rows[0] < 2 for split in boots)
    assert drawn < 60
    assert col(result, "n") == ([drawn, 60, drawn, drawn] if rare == "a" else [60, 60, 60, drawn])


@pytest.mark.parametrize("model", ["ols", "poisson"])
def test_an_empty_cell_costs_only_its_own_term(make, model):
    rng = np.random.default_rng(1)
    a, b = np.array([("p", "u"), ("p", "v"), ("q", "u")] * 40).T
    df = make({"a": a.tolist(), "b": b.tolist(), "y": rng.poisson(5, 120)})
    with pytest.warns(tr.ResampleWarning, match=r"b\[T.v\]': there is no estimate"):
        result = tr.reg_intervals(df, "y ~ a * b", model, times=200, seed=1)
    additive = tr.reg_intervals(df, "y ~ a + b", model, times=200, seed=1)
    np.testing.assert_allclose(lines(result, *NUMBERS)[:2], lines(additive, *NUMBERS), rtol=1e-6)
    assert lines(result, "estimate", "lower", "n")[2] == (None, None, 0)


def test_a_level_with_no_events_leaves_the_other_terms_finite(make):
    rng = np.random.default_rng(1)
    x, rare = rng.normal(size=200), np.arange(200) < 12
    y = (rng.random(200) < 1 / (1 + np.exp(-x))) & ~rare
    table = {"x": x, "rare": rare, "y": y.astype(int)}
    with pytest.warns(tr.ResampleWarning, match="separated fit"):
        result = tr.reg_intervals(make(table), "y ~ x + rare", "logit", times=200, seed=1)
    slope = smf.logit("y ~ x", pd.DataFrame(table)[~rare]).fit(disp=0).params["x"]
    assert lines(result, "estimate", "n") == [(pytest.approx(slope), 200), (-np.inf, 0)]


@pytest.mark.parametrize(
    "shape", ["model", "params", pytest.param("categorical", marks=pytest.mark.slow)]
)
def test_ones_own_model_is_unusable_without_its_baseline(make, shape):
    boots = tr.bootstraps(rare_level(make, "a"), 60, seed=1)
    dtype = pd.CategoricalDtype(list("abc")) if shape == "categorical" else object

    def own(split):
        with warnings.catch_warnings(action="ignore"):
            fit = smf.ols("y ~ kind + x", as_pandas(split.analysis()).astype({"kind": dtype})).fit()
        return fit.params if shape == "params" else fit

    with pytest.warns(tr.ResampleWarning, match="unusable"):
        ours, theirs = (tr.int_pctl(boots, each, 0.2) for each in (stats.ols("y ~ kind + x"), own))
    np.testing.assert_allclose(lines(theirs, *NUMBERS)[:3], lines(ours, *NUMBERS)[:3])


def test_a_mixed_model_has_the_values_of_its_summary(make):
    rng, g = np.random.default_rng(1), np.arange(120) // 6
    df = make({"y": 30 * rng.normal(size=20)[g] + 20 * rng.normal(size=120), "g": g})
    fit = smf.mixedlm("y ~ 1", as_pandas(df), groups="g").fit()
    summary = fit.summary().tables[1][["Coef.", "Std.Err."]].to_numpy(float)
    result = tr.apparent(df).collect(lambda split: fit)
    np.testing.assert_allclose(lines(result, "estimate", "std_error"), summary, atol=1e-3)


@pytest.mark.slow
def test_memory_is_bounded_whatever_the_terms(make):
    rng = np.random.default_rng(1)
    df = make({"y": rng.normal(size=2000), "kind": (np.arange(2000) % 100).astype(str)})
    tr.stats.ols("y ~ kind")  # the imports are not the fit's memory
    tracemalloc.start()
    with quiet():
        tr.reg_intervals(df, "y ~ kind", method="bca", times=40, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 100**2 * 8 / 2  # half of a matrix for each row left out


@pytest.mark.parametrize("method", ["t", "percentile", "bca"])
def test_a_results_label_names_its_method(make, method):
    result = tr.reg_intervals(rare_level(make), "y ~ x", method=method, seed=1)
    again = tr.reg_intervals(rare_level(make), "y ~ x", method=only(result)["method"], seed=1)
    assert again.equals(result)
