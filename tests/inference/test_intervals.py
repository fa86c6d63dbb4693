"""Intervals, permutation tests and the .632 estimates."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_squared_error
from sklearn.neighbors import KNeighborsClassifier

import tidyresample as tr
from tests.support import col, lines, only, quiet, welch
from tidyresample import stats
from tidyresample.inference import bca

METHODS = [tr.int_pctl, tr.int_t, tr.int_bca]
MEAN = stats.mean("x")


@pytest.fixture
def skewed(make_either):
    return make_either({"x": np.random.default_rng(1).lognormal(size=40), "arm": np.arange(40) % 2})


@pytest.fixture
def accelerations(monkeypatch):
    seen, real = [], bca.bca_levels
    monkeypatch.setattr(
        bca,
        "bca_levels",
        lambda below, a, levels: seen.append(a) or real(below, a, levels),
    )
    return seen


def skewness_rule(influence):
    return (influence**3).sum() / (6 * (influence**2).sum() ** 1.5)


@pytest.mark.parametrize("interval", METHODS)
def test_a_lower_level_lies_inside_a_higher_one(skewed, interval):
    result = interval(tr.bootstraps(skewed, 4000, seed=1), MEAN, [0.02, 0.30])
    (wide_low, wide_high), (low, high) = lines(result, "lower", "upper")
    assert wide_low < low < skewed["x"].mean() < high < wide_high
    assert list(result.columns) == [
        "term",
        "estimate",
        "lower",
        "upper",
        "std_error",
        "alpha",
        "method",
        "n",
    ]


@pytest.mark.parametrize("times", [300, 2000])
def test_the_acceleration_does_not_depend_on_times(make, accelerations, times):
    tr.int_bca(tr.bootstraps(make({"x": [1, 2, 3, 4, 20]}), times, seed=1), MEAN, 0.2)
    assert accelerations == [pytest.approx(0.1063, abs=1e-4)]


def test_the_jackknife_drops_whole_groups(make, accelerations):
    totals = np.array([1.0, 2, 3, 4, 20, 7])
    tr.int_bca(
        tr.group_bootstraps(
            make({"x": totals.repeat(4), "g": np.arange(24) // 4}), "g", 500, seed=1
        ),
        MEAN,
        0.2,
    )
    assert accelerations == [pytest.approx(skewness_rule(totals - totals.mean()))]


@pytest.mark.parametrize("n_strata", [1, 3, 4000])
def test_blocks_give_nearly_the_exact_acceleration(make, accelerations, n_strata):
    rng, stratum = np.random.default_rng(1), np.arange(20_000) % n_strata
    noise = rng.lognormal(sigma=1 if n_strata < 9 else 0.5, size=20_000)
    with quiet():
        tr.int_bca(
            tr.bootstraps(
                make({"x": noise + stratum, "s": stratum.astype(str)}), 99, strata="s", seed=1
            ),
            MEAN,
        )
    centred = noise - (np.bincount(stratum, noise) / np.bincount(stratum))[stratum]
    assert accelerations == [pytest.approx(skewness_rule(centred), abs=0.0012)]


def test_a_plain_functions_jackknife_is_not_quadratic(make):
    seen = []

    def mean(split):
        seen.append(len(split.analysis_rows))
        return float(split.analysis_rows.mean())

    with quiet():
        tr.int_bca(tr.bootstraps(make({"x": np.zeros(10_000)}), 10, seed=1), mean, 0.5)
    assert sorted(seen) == [9995] * 2000 + [10_000] * 11


def test_two_stratified_arms_equal_scipy(make):
    first, second = np.tile([1.0, 2, 3, 4, 9], 5), np.tile([2.0, 6, 7], 7)
    df = make({"x": np.concatenate([first, second]), "arm": [0] * 25 + [1] * 21})
    boots, gap = tr.bootstraps(df, 1000, strata="arm", seed=1), stats.difference(MEAN, "arm")
    draws = np.array(col(boots.collect(gap), "estimate")).round(12)
    theirs = scipy.stats.bootstrap(
        (first, second),
        lambda a, b: round(b.mean() - a.mean(), 12),
        n_resamples=0,
        bootstrap_result=type("Draws", (), {"bootstrap_distribution": draws}),
    ).confidence_interval
    assert lines(tr.int_bca(boots, gap), "lower", "upper") == [pytest.approx(tuple(theirs))]
    swapped = tr.int_bca(boots, stats.difference(MEAN, "arm", treated=0))
    assert lines(swapped, "upper", "lower") == [pytest.approx((-theirs.low, -theirs.high))]


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_t_interval_turns_the_pivots_round(skewed, scale):
    pivots = dict(
        zip((f"Bootstrap{k:03}" for k in range(1, 101)), [-3] * 50 + [1.5] * 50, strict=True)
    )

    def statistic(split):
        return {"estimate": scale * (10 + 2 * pivots.get(split.id, 0)), "std_error": scale * 2}

    boots = tr.bootstraps(skewed, 100, apparent=True).assign(fit=statistic)
    assert lines(tr.int_t(boots, "fit"), "term", "lower", "upper") == [
        ("fit", 7 * scale, 16 * scale)
    ]


@pytest.mark.slow
def test_inner_bootstraps_come_close_to_the_formula(skewed):
    boots = tr.bootstraps(skewed, 1000, seed=1)
    inner, formula = (
        lines(tr.int_t(boots, MEAN, inner_times=times), "lower", "upper") for times in (200, None)
    )
    np.testing.assert_allclose(inner, formula, rtol=0.03)


def test_terms_are_matched_by_name_and_gaps_counted(skewed):
    def statistic(split):
        terms = {
            "b": float(split.analysis()["x"].mean()),
            "a": -float(split.analysis()["x"].mean()),
        }
        return (
            {"b": terms["b"]}
            if split.id.endswith("0")
            else dict(sorted(terms.items(), reverse=split.seed % 2))
        )

    with pytest.warns(tr.ResampleWarning, match="'a': 20 of 200 replicates are unusable") as caught:
        result = tr.int_pctl(tr.bootstraps(skewed, 200, seed=1), statistic)
    assert len(caught) == 1
    assert sorted((t, n, high < 0) for t, n, high in lines(result, "term", "n", "upper")) == [
        ("a", 180, True),
        ("b", 200, False),
    ]


def test_each_segment_has_its_own_interval(skewed):
    boots = tr.bootstraps(skewed, 5000, by="arm", seed=1)
    result = tr.int_bca(boots, MEAN)
    assert lines(result) == [
        line for arm in (0, 1) for line in lines(tr.int_bca(boots.filter(arm=arm), MEAN))
    ]
    assert col(result, "estimate") == pytest.approx(
        [np.mean(col(skewed, "x")[arm::2]) for arm in (0, 1)]
    )


def test_replicates_with_nothing_out_of_bag_are_kept(make):
    boots = tr.group_bootstraps(
        make({"x": np.arange(9.0), "g": np.arange(9) // 3}), "g", 900, seed=1
    )
    assert only(tr.int_pctl(boots, MEAN))["n"] == 900


@pytest.mark.parametrize("interval", METHODS)
def test_constant_data_has_an_interval_of_no_width(make, interval):
    with pytest.warns(tr.ResampleWarning, match="do not vary"):
        result = interval(tr.bootstraps(make({"x": [0.1] * 7}), 200), MEAN)
    assert lines(result, "lower", "upper") == [(0.1, 0.1)]


def test_degenerate_input_names_its_cause(make, skewed):
    with pytest.warns(tr.ResampleWarning, match="40 replicates are too few for alpha=0.05"):
        tr.int_pctl(tr.bootstraps(skewed, 40), MEAN)
    lopsided = make({"x": np.arange(12.0), "arm": [0] * 9 + [1] * 3, "site": list("aaaaaabbbbbb")})
    gap = stats.difference(MEAN, "arm")
    with pytest.warns(
        tr.ResampleWarning, match="in a: there is no estimate.*an arm of 'arm' has no rows"
    ):
        result = tr.int_pctl(tr.bootstraps(lopsided, 200, by="site", seed=1), gap)
    assert lines(result, "estimate", "lower")[0] == (None, None)
    with pytest.raises(ValueError, match="a column is constant"):
        tr.int_pctl(tr.bootstraps(lopsided.head(6), 200), stats.corr("x", "arm"))
    with pytest.raises(ValueError, match="one side of the estimate"):
        tr.int_bca(tr.bootstraps(skewed, 200), lambda split: len(set(split.analysis_rows)))
    with pytest.raises(ValueError, match="needs a `std_error`.*inner_times"):
        tr.int_t(tr.bootstraps(skewed, 200), stats.median("x"))


def test_tables_that_would_give_wrong_intervals_are_refused(skewed):
    for table in (
        tr.vfold_cv(skewed),
        tr.mc_cv(skewed),
        tr.apparent(skewed),
        tr.manual_rset(tr.vfold_cv(skewed)),
    ):
        with pytest.raises(ValueError, match="must hold bootstrap replicates"):
            tr.int_pctl(table, MEAN)
    with pytest.raises(ValueError, match="what the study's design fixed"):
        tr.int_pctl(tr.bootstraps(skewed, strata="x"), MEAN)
    with pytest.raises(ValueError, match="block bootstraps"):
        tr.int_bca(tr.block_bootstraps(skewed, 3), MEAN)
    with pytest.raises(ValueError, match="apparent=True"):
        tr.int_pctl(tr.bootstraps(skewed, 40).assign(m=MEAN), "m")
    with pytest.raises(ValueError, match="Pass the function itself"):
        tr.int_bca(tr.bootstraps(skewed, 40, apparent=True).assign(m=MEAN), "m")


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_p_values_agree_with_scipy(make, alternative):
    first, second = np.array([0.1, 0.2, 0.3, 0.3, 0.9]), np.array([0.2, 0.6, 0.7, 0.8])
    df = make({"x": np.concatenate([first, second]), "arm": [0] * 5 + [1] * 4})
    if alternative == "two-sided":
        exact = scipy.stats.permutation_test(
            (first, second), lambda a, b: abs(welch(a, b)), alternative="greater"
        )
    else:
        exact = scipy.stats.permutation_test((first, second), welch, alternative=alternative)
    ours = only(
        tr.p_value(
            tr.permutations(df, "arm", 40_000, seed=1), stats.difference(MEAN, "arm"), alternative
        )
    )
    assert (ours["estimate"], ours["p_value"]) == (
        pytest.approx(second.mean() - first.mean()),
        pytest.approx(exact.pvalue, abs=0.01),
    )


def test_a_p_value_is_never_zero(make):
    perms = tr.permutations(
        make({"x": np.arange(30), "y": np.arange(30)}), "y", 99, apparent=True, seed=1
    )
    assert lines(tr.p_value(perms, stats.corr("x", "y"), "greater"), "p_value", "n") == [(0.01, 99)]
    with pytest.raises(ValueError, match="shuffling does not change it"):
        tr.p_value(perms, MEAN)


def test_error_632_follows_the_paper(make):
    x, y = np.array([0.0, 1, 3, 7, 12, 20, 31]), np.array(list("aababbb"))
    boots, misses = tr.bootstraps(make({"x": x, "y": y.tolist()}), 30, seed=1), {}
    for split in boots:
        for row in split.assessment_rows:
            nearest = min(split.analysis_rows, key=lambda other, row=row: abs(x[other] - x[row]))
            misses.setdefault(row, []).append(y[nearest] != y[row])
    out_of_bag, no_information = (
        np.mean([np.mean(each) for each in misses.values()]),
        2 * 3 / 7 * 4 / 7,
    )
    capped = min(out_of_bag, no_information)
    rate = capped / no_information
    expected = [
        0,
        out_of_bag,
        0.632 * out_of_bag,
        0.632 * out_of_bag + capped * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
    ]
    for loss in ("zero_one", lambda truth, predicted: truth != predicted):
        result = tr.error_632(boots, KNeighborsClassifier(1), "y", loss=loss)
        assert col(result, "method") == ["apparent", "out_of_bag", ".632", ".632+"]
        assert col(result, "estimate") == pytest.approx(expected)


def test_error_632_by_segment_with_a_mean_loss(skewed):
    error = partial(
        tr.error_632, tr.bootstraps(skewed, 20, by="arm", seed=1), DummyRegressor(), "x", "arm"
    )
    result = error(loss="squared")
    assert col(result, "estimate") == pytest.approx(col(error(loss=mean_squared_error), "estimate"))
    assert col(result, "estimate")[::4] == pytest.approx(
        [np.var(col(skewed, "x")[arm::2]) for arm in (0, 1)]
    )


def test_terms_keep_their_labels_in_every_shape_of_result():
    df = pd.DataFrame({"k": [0] * 2 + [1] * 19 + [5] * 19, "x": np.arange(40.0)})
    boots = tr.bootstraps(df, 40, seed=1)

    def means(split):
        return split.analysis().groupby("k")["x"].mean()

    with quiet():
        expected = lines(tr.int_pctl(boots, means, 0.2), "lower", "upper", "n")
        for shape in (
            lambda split: pd.Series(means(split).to_dict()),
            lambda split: means(split).to_frame("estimate"),
            lambda split: means(split).to_frame("average"),
            lambda split: {"estimate": means(split), "std_error": means(split)},
        ):
            assert lines(tr.int_pctl(boots, shape, 0.2), "lower", "upper", "n") == expected
    assert expected[0][2] < expected[1][2] == 40


def test_strata_of_different_sizes_are_weighted_as_in_theory(make, accelerations):
    first, second = np.array([1.0, 2, 3, 4, 9, 1, 2]), np.array([2.0, 6, 17])
    df = make({"x": np.concatenate([first, second]), "arm": [0] * 7 + [1] * 3})
    tr.int_bca(tr.bootstraps(df, 1000, strata="arm", seed=1), stats.difference(MEAN, "arm"), 0.2)
    influence = np.concatenate([(first.mean() - first) / 7, (second - second.mean()) / 3])
    assert accelerations == [pytest.approx(skewness_rule(influence))]


def test_a_p_value_is_never_zero_in_the_lower_tail(make):
    perms = tr.permutations(make({"x": np.arange(30), "y": -np.arange(30)}), "y", 99, seed=1)
    assert only(tr.p_value(perms, stats.corr("x", "y"), "less"))["p_value"] == 0.01


def test_faint_noise_on_a_large_offset_is_not_taken_for_rounding(make):
    noise = np.random.default_rng(1).normal(scale=1e-4, size=2000)
    result = only(tr.int_pctl(tr.bootstraps(make({"x": 1e9 + noise}), 500, seed=1), MEAN))
    assert result["upper"] - result["lower"] == pytest.approx(3.92e-4 / 2000**0.5, rel=0.1)
