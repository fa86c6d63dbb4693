"""Which terms a permutation tests, and how ties and infinities count."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.formula.api as smf

import tidyresample as tr
from tests.support import col, only
from tidyresample import stats

GAP = stats.difference(stats.mean("x"), "arm")


def correlated(seed=1, gaps=False):
    """`x` has no effect, but is close to `z`, which has."""
    z, noise, error, w = np.random.default_rng(seed).normal(size=(4, 40))
    x = np.where(gaps & (np.arange(40) % 9 == 0), np.nan, z + noise / 4)
    return {"y": z + error, "x": x, "z": z, "w": w, "arm": np.arange(40) % 2}


def by_arm(split):
    x, arm = (split.analysis()[name].to_numpy() for name in ("x", "arm"))
    return x[arm == 0], x[arm == 1]


@pytest.mark.parametrize("gaps", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize(
    ("permute", "tested"),
    [("x", ["x", "x:w"]), ("y", ["z", "x", "w", "x:w"]), (["y", "z"], ["x", "w", "x:w"])],
)
def test_only_the_tested_coefficients_have_p_values(make, gaps, permute, tested):
    perms, formula = (
        tr.permutations(make(correlated(1, gaps)), permute, 39, seed=1),
        "y ~ z + x * w",
    )

    fit_of_split = {}

    def own(split):
        if split.id not in fit_of_split:
            rows = pd.DataFrame({name: col(split.analysis(), name) for name in "yxzw"})
            fit_of_split[split.id] = smf.ols(formula, rows).fit(cov_type="HC1")
        return fit_of_split[split.id]

    fits = [own(tr.apparent(perms.data)[0]), *perms.map(own)]
    t = pd.DataFrame([fit.tvalues for fit in fits])
    expected = (t.abs() >= t.abs().iloc[0]).mean()
    for statistic in (stats.ols(formula), own):
        assert col(tr.p_value(perms, statistic), "p_value") == [
            pytest.approx(p) if term in tested else None for term, p in expected.items()
        ]


def test_a_result_column_knows_what_was_tested(make_either):
    perms, ols = (
        tr.permutations(make_either(correlated()), "x", 39, True, seed=1),
        stats.ols("y ~ z + x"),
    )
    stored, direct = (tr.p_value(perms.assign(fit=ols), each) for each in ("fit", ols))
    assert col(stored, "p_value") == col(direct, "p_value")
    assert col(stored, "n") == [0, 0, 39]


def test_permuting_the_arms_tests_every_difference(make_either):
    perms = tr.permutations(make_either(correlated()), "arm", 39, seed=1)
    assert col(tr.p_value(perms, stats.difference(stats.ols("y ~ x"), "arm")), "n") == [39, 39]
    with pytest.raises(ValueError, match="does not test it"):
        tr.p_value(perms, stats.ols("y ~ x"))


def test_a_predictor_without_effect_is_not_made_significant_by_its_neighbour(make):
    tables = (tr.permutations(make(correlated(seed)), "x", 39, seed=1) for seed in range(30))
    found = [col(tr.p_value(perms, stats.ols("y ~ z + x")), "p_value")[2] for perms in tables]
    assert sum(p <= 0.05 for p in found) <= 4


@pytest.mark.parametrize("offset", [0, 1e3, 1e7])
def test_rounding_loses_no_ties(make, offset):
    arm = [0, 0, 1, 1, 0, 1, 0, 1]
    exact, shifted = (
        tr.permutations(make({"x": x, "arm": arm}), "arm", 300, seed=1)
        for x in (np.tile([1, 2, 3, 4], 2), offset + np.tile([0.1, 0.2, 0.3, 0.4], 2))
    )

    def own(split):
        first, second = by_arm(split)
        return second.mean() - first.mean()

    for statistic in (own, GAP):
        expected = only(tr.p_value(exact, statistic))["p_value"]
        assert only(tr.p_value(shifted, statistic))["p_value"] == expected


@pytest.mark.parametrize("events", [0, 1])
def test_an_infinite_ratio_counts(make, events):
    x = [1] * events + [0] * (10 - events) + [1] * 3 + [0] * 7
    perms = tr.permutations(make({"x": x, "arm": [0] * 10 + [1] * 10}), "arm", 300, seed=1)

    def risk_ratio(split):
        first, second = by_arm(split)
        return second.mean() / first.mean() if first.any() else np.inf

    ratio, gap = (only(tr.p_value(perms, each, "greater")) for each in (risk_ratio, GAP))
    assert (ratio["p_value"], ratio["n"]) == (gap["p_value"], 300)


def test_too_few_permutations_are_refused(make):
    perms = tr.permutations(make(correlated()), "arm")
    with pytest.raises(ValueError, match="needs at least 39. Raise `times` to 999"):
        tr.p_value(perms, GAP)
    assert only(tr.p_value(perms, GAP, "less"))["n"] == 25


@pytest.mark.parametrize("group", [None, "pair"])
def test_a_lift_is_as_significant_as_its_difference(make, group):
    events = (np.arange(400) < 2) | (np.arange(400) >= 360)
    df = make({"arm": np.arange(400) // 200, "y": events * 1.0, "pair": np.arange(400) // 2})
    perms = tr.permutations(df, "arm", 199, group=group, seed=1)
    gap, lift = (stats.difference(stats.mean("y"), "arm", relative=each) for each in (False, True))
    found = tr.p_value(perms, {"gap": gap, "lift": lift, "by split": lambda split: lift(split)})
    assert col(found, "p_value") == [0.005] * 3


def odds_ratio(split):
    control, treated = by_arm(split)
    cells = np.array([treated.sum(), (1 - treated).sum(), control.sum(), (1 - control).sum()])
    ratio = cells[0] / cells[1] / (cells[2] / cells[3])
    return {"estimate": ratio, "std_error": ratio * np.sqrt((1 / cells).sum())}


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_an_odds_ratio_needs_its_null(make, alternative):
    events = np.append(np.arange(100) < 10, np.arange(100) < 30) * 1.0
    df = make({"x": events, "arm": np.arange(200) // 100, "site": np.arange(200) % 2})
    perms = tr.permutations(df, "arm", 499, seed=1)
    with pytest.raises(ValueError, match="not around null=0, as their median is 1. Pass"):
        tr.p_value(perms, odds_ratio, alternative)
    assert scipy.stats.fisher_exact([[30, 70], [10, 90]], alternative).pvalue < 0.001
    assert only(tr.p_value(perms, odds_ratio, alternative, null=1))["p_value"] < 0.01
    within_sites = tr.permutations(df, "arm", 499, strata="site", seed=1)
    assert only(tr.p_value(within_sites, odds_ratio, alternative))["p_value"] < 0.01


def test_null_cannot_test_an_effect_of_another_size(make):
    flips = tr.sign_flips(make(correlated()), "x", 999, seed=1)
    for statistic in (stats.mean("x"), stats.median("x")):
        with pytest.raises(ValueError, match="not around null=0.1"):
            tr.p_value(flips, statistic, null=0.1)
    with pytest.raises(ValueError, match="`null` must be one finite number"):
        tr.p_value(flips, stats.mean("x"), null=None)


def test_one_event_and_a_small_arm_are_still_around_zero(make):
    df = make({"x": np.arange(200) == 0, "arm": np.arange(200) >= 197})
    assert only(tr.p_value(tr.permutations(df, "arm", 999, seed=1), GAP))["p_value"] > 0.9


@pytest.mark.parametrize("effect", [-1, 1])
def test_strata_that_differ_hide_an_effect_in_neither_direction(make, effect):
    site = np.arange(160) // 4
    arm = np.arange(160) % 4 <= site // 14
    x = site / 4 + effect * arm + np.random.default_rng(1).normal(size=160)
    perms = tr.permutations(
        make({"x": x, "arm": arm, "s": site.astype(str)}), "arm", 199, strata="s", seed=1
    )
    assert only(tr.p_value(perms, GAP))["p_value"] <= 0.02
