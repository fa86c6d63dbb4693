"""Sign flips, against exact tests."""

import numpy as np
import pytest
import scipy.stats

import tidyresample as tr
from tests.support import col, only

MEAN = tr.stats.mean("d")


def test_students_sleep_data(make):
    """Extra hours of sleep with two drugs (Cushny and Peebles, 1905; Student, 1908)."""
    first = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
    second = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
    for seed in range(3):
        result = only(
            tr.p_value(tr.sign_flips(make({"d": second - first}), "d", 1023, seed=seed), MEAN)
        )
        assert (result["estimate"], result["p_value"]) == (pytest.approx(1.58), 4 / 1024)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("function", [np.mean, np.median])
def test_every_pattern_gives_scipys_exact_test(make, alternative, function):
    d = np.array([0.3, -0.1, 0.2, 0.2, -0.4, 0.9, 0.0, 0.6])
    flips = tr.sign_flips(make({"d": d}), "d", 255, seed=1)
    exact = scipy.stats.permutation_test(
        (d,), function, permutation_type="samples", alternative=alternative
    )
    for statistic in (
        getattr(tr.stats, function.__name__)("d"),
        tr.stats.vectorized(function, "d"),
    ):
        assert only(tr.p_value(flips, statistic, alternative))["p_value"] == exact.pvalue


def test_flipping_groups_is_flipping_their_totals(make):
    rng = np.random.default_rng(1)
    d, g = rng.normal(0.4, size=40), rng.permutation(40) % 7
    exact = scipy.stats.permutation_test((np.bincount(g, d),), np.sum, permutation_type="samples")
    flips = tr.sign_flips(make({"d": d, "g": g}), "d", 127, "g", seed=1)
    assert only(tr.p_value(flips, MEAN))["p_value"] == exact.pvalue


def test_signs_are_fair_independent_and_shared_by_the_columns(make):
    df = make({"a": np.ones(70, dtype=np.int32), "b": np.full(70, 2.0), "c": np.ones(70)})
    flips = tr.sign_flips(df, ["a", "b"], 400, seed=1)
    stacked = flips.stack()
    a, b, c = (stacked[name].to_numpy().reshape(400, 70) for name in "abc")
    assert (np.array_equal(b, 2 * a), set(c.ravel())) == (True, {1})
    assert list(flips[0].analysis().dtypes) == list(df.dtypes)
    assert abs(a.mean(axis=0)).max() < 0.2
    assert abs(np.corrcoef(a.T) - np.eye(70)).max() < 0.25


@pytest.mark.parametrize("values", [np.array([-128, 1], dtype=np.int8), [True, False], ["a", "b"]])
def test_a_column_that_has_no_negatives_is_refused(make, values):
    with pytest.raises((TypeError, ValueError), match="Convert it"):
        tr.sign_flips(make({"d": values}), "d")


def test_unsigned_numbers_do_not_wrap_round(make):
    flips = tr.sign_flips(make({"d": np.array([1, 200], dtype=np.uint8)}), "d", 3, seed=1)
    assert sorted(col(flips.stack(), "d")) == [-200, -200, -1, -1, 1, 200]


@pytest.mark.parametrize("statistic", [tr.stats.mean("d"), lambda s: s.analysis()["d"].sum()])
def test_differences_that_are_all_zero_show_no_effect(make, statistic):
    flips = tr.sign_flips(make({"d": [0.0] * 12}), "d", 99, seed=1)
    assert tr.p_value(flips, statistic)["p_value"].to_list() == [1]
