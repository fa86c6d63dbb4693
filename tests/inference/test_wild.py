"""The wild bootstrap against refitting every replicate, and robust standard errors."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import tidyresample as tr
from tests.support import col, lines, only
from tidyresample import stats
from tidyresample.inference.wild import _draws
from tidyresample.table.resamples import splits_of

RNG = np.random.default_rng(0)
G = np.arange(8).repeat(np.arange(2, 10))
X, Z = RNG.lognormal(size=(2, len(G)))
Y = 0.5 * X + X * RNG.normal(size=len(G)) + RNG.normal(size=8)[G]
ARM = np.arange(len(G)) % 2
DATA = {"g": G, "x": X, "z": Z, "y": Y, "arm": ARM}
DESIGN = sm.add_constant(np.column_stack([X, Z]))


def robust(y, groups):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    return sm.OLS(y, DESIGN).fit(**options)


def refitted_p_value(term, null, groups, draws):
    restricted = sm.OLS(Y - null * DESIGN[:, term], np.delete(DESIGN, term, axis=1)).fit()

    def t(y):
        fit = robust(y, groups)
        return abs(fit.params[term] - null) / fit.bse[term]

    drawn = [t(Y - restricted.resid + restricted.resid * v[groups]) for v in draws]
    return (1 + np.count_nonzero(np.array(drawn) >= t(Y) * (1 - 1e-10))) / (len(draws) + 1)


@pytest.mark.parametrize("group", [None, "g"])
def test_the_limits_are_where_refitted_replicates_reject(make, group):
    table = tr.reg_intervals(make(DATA), "y ~ x + z", times=99, alpha=0.2, group=group, seed=1)
    groups, stream = (
        G if group else np.arange(len(G)),
        splits_of(tr.bootstraps(make(DATA), seed=1)).layout.segments.stream,
    )
    (draws,) = _draws(stream.child("wild"), 99, groups.max() + 1)
    assert set(draws.ravel() ** 2 * 2 // 0.999) == {1, 2, 3}
    assert col(table, "std_error") == pytest.approx(robust(Y, groups).bse[1:])
    for term, (lower, upper, p) in enumerate(lines(table, "lower", "upper", "p_value"), 1):
        assert p == refitted_p_value(term, 0, groups, draws)
        for limit, inwards in ((lower, 1e-6), (upper, -1e-6)):
            outside, inside = (
                refitted_p_value(term, limit + step, groups, draws) for step in (-inwards, inwards)
            )
            assert outside <= 0.2 < inside


def test_wild_is_the_default_for_least_squares_alone(make):
    df = make(DATA)
    plain = tr.reg_intervals(df, "y ~ x", seed=1)
    assert lines(plain) == lines(tr.reg_intervals(df, "y ~ x", method="wild", strata="arm", seed=1))
    assert only(tr.reg_intervals(df, "arm ~ x", "logit", seed=1))["method"] == "student-t"
    with pytest.raises(ValueError, match="is for least squares"):
        tr.reg_intervals(df, "arm ~ x", "logit", "wild")


def test_a_segment_gets_the_interval_that_it_would_get_alone(make_either):
    both = tr.reg_intervals(make_either(DATA), "y ~ x", by="arm", seed=1)
    alone = tr.reg_intervals(
        make_either({n: v[ARM == 1] for n, v in DATA.items()}), "y ~ x", by="arm", seed=1
    )
    assert lines(both, "lower", "upper")[1] == pytest.approx(lines(alone, "lower", "upper")[0])


@pytest.mark.parametrize(("formula", "group"), [("I(3 * x) ~ x", None), ("y ~ C(g)", "g")])
def test_a_term_with_no_residuals_to_learn_from_has_no_interval(make, formula, group):
    with pytest.raises(ValueError, match="no residual shows how it varies"):
        tr.reg_intervals(make(DATA), formula, group=group, seed=1)


def mean(values, w):
    return np.average(values, weights=w)


def correlation(w):
    (xx, xy), (_, yy) = np.cov(X, Y, aweights=w)
    return xy / np.sqrt(xx * yy)


@pytest.mark.parametrize("group", ["g", "row"])
@pytest.mark.parametrize(
    ("statistic", "reference"),
    [
        (stats.mean("y"), lambda w: mean(Y, w)),
        (stats.mean("y", weights="z"), lambda w: mean(Y, w * Z)),
        (stats.ratio("y", "x"), lambda w: mean(Y, w) / mean(X, w)),
        (stats.std("y"), lambda w: np.sqrt(mean((Y - mean(Y, w)) ** 2, w) * len(Y) / (len(Y) - 1))),
        (stats.corr("x", "y"), correlation),
        (
            stats.difference(stats.mean("y"), "arm"),
            lambda w: mean(Y, w * ARM) - mean(Y, w * (1 - ARM)),
        ),
        (
            stats.difference(stats.mean("x"), "arm", relative=True),
            lambda w: mean(X, w * ARM) / mean(X, w * (1 - ARM)),
        ),
    ],
)
def test_a_standard_error_is_the_infinitesimal_jackknifes(make, statistic, reference, group):
    units = G if group == "g" else np.arange(len(G))
    slopes = [
        (reference(1 + 1e-6 * (units == u)) - reference(1 - 1e-6 * (units == u))) / 2e-6
        for u in range(units.max() + 1)
    ]
    count = len(slopes) / (2 if group == "row" and "Difference" in repr(statistic) else 1)
    whole = tr.group_bootstraps(make(DATA | {"row": units}), group, 1, apparent=True, seed=1)[-1]
    expected = np.sqrt(np.sum(np.square(slopes)) * count / (count - 1))
    assert statistic(whole)["std_error"] == pytest.approx([expected], rel=1e-6)


def test_each_copy_of_a_group_is_a_unit_of_its_own(make):
    split = tr.group_bootstraps(make(DATA), "g", draw_id="draw", seed=1)[0]
    rows, draws = split.analysis_rows, split.analysis()["draw"].to_numpy()
    fit = sm.OLS(Y[rows], DESIGN[rows]).fit(cov_type="cluster", cov_kwds={"groups": draws})
    assert stats.ols("y ~ x + z")(split)["std_error"] == pytest.approx(fit.bse)


@pytest.mark.filterwarnings("ignore:Maximum Likelihood")
def test_a_fit_that_did_not_converge_is_no_replicate(make):
    def fit(split):
        rows = split.analysis_rows
        return sm.Logit(ARM[rows], DESIGN[rows]).fit(
            disp=0, maxiter=1 if split.id.endswith("07") else 35
        )

    with pytest.warns(tr.ResampleWarning, match="1 of 30 replicates are unusable"):
        table = tr.int_pctl(tr.bootstraps(make(DATA), 30, seed=1), fit, 0.5)
    assert col(table, "n") == [29] * 3


@pytest.mark.peers
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("group", [None, "g"])
def test_p_values_equal_wildboottests(group):
    peer, df = import_module("wildboottest.wildboottest").wildboottest, pd.DataFrame(DATA)
    model = sm.OLS(df["y"], sm.add_constant(df[["x", "z"]]))
    theirs = peer(
        model, 19_999, G if group else np.arange(len(G)), weights_type="webb", seed=1, show=False
    )
    ours = tr.reg_intervals(df, "y ~ x + z", times=19_999, intercept=True, group=group, seed=1)
    assert col(ours, "p_value") == pytest.approx(theirs["p-value"].astype(float).tolist(), abs=0.02)
