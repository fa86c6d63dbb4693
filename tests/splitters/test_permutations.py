"""Which rows a permutation may move values between."""

import numpy as np
import pytest
import scipy.stats

import tidyresample as tr
from tests.splitters.marks import on_one_library
from tests.support import col, lines, only, welch

GAP = tr.stats.difference(tr.stats.mean("x"), "arm")


def test_numeric_ids_are_never_binned(make):
    subject, after = np.arange(24) // 2, np.arange(24) % 2
    df = make({"id": subject, "after": after, "x": 10.0 * subject + after * (1 + subject / 9)})
    perms = tr.permutations(df, "after", 9999, strata="id", seed=1)
    assert (np.reshape(col(perms[0].analysis(), "after"), (12, 2)).sum(axis=1) == 1).all()
    assert only(tr.p_value(perms, tr.stats.difference(tr.stats.mean("x"), "after")))[
        "p_value"
    ] == pytest.approx(2 / 2**12, abs=6e-4)


def test_measurements_need_breaks(make):
    df = make({"age": np.arange(40) / 3, "y": np.arange(40)})
    with pytest.raises(ValueError, match="40 of 40 rows are alone.*`breaks`"):
        tr.permutations(df, "y", strata="age")
    moved = col(tr.permutations(df, "y", strata="age", breaks=4, seed=1)[0].analysis(), "y")
    assert moved != sorted(moved)
    assert np.array_equal(np.array(moved) // 10, np.arange(40) // 10)


@on_one_library
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_many_shuffles_come_to_scipys_exact_test(make, alternative):
    first, second = np.array([1.0, 2, 2, 4, 7]), np.array([3.0, 4, 6, 9])
    df = make({"x": [*first, *second], "arm": [0] * 5 + [1] * 4})
    if alternative == "two-sided":
        exact = scipy.stats.permutation_test(
            (first, second), lambda a, b: abs(welch(a, b)), alternative="greater"
        )
    else:
        exact = scipy.stats.permutation_test((first, second), welch, alternative=alternative)
    for permute in ("x", "arm"):
        ours = tr.p_value(tr.permutations(df, permute, 99_999, seed=1), GAP, alternative)
        assert only(ours)["p_value"] == pytest.approx(exact.pvalue, abs=0.006)


@on_one_library
def test_shuffling_groups_is_the_exact_test_of_the_groups(make):
    rng = np.random.default_rng(1)
    g = rng.permutation(np.arange(8).repeat([2, 9, 4, 4, 7, 3, 5, 6]))
    x = rng.normal(size=8)[g] + rng.normal(size=40) / 3 + (g < 3)

    def gap(control, treated):
        return abs(welch(x[np.isin(g, control)], x[np.isin(g, treated)]))

    exact = scipy.stats.permutation_test(
        (np.arange(3, 8), np.arange(3)), gap, alternative="greater"
    )
    perms = tr.permutations(make({"x": x, "g": g, "arm": g < 3}), "arm", 49_999, group="g", seed=1)
    assert only(tr.p_value(perms, GAP))["p_value"] == pytest.approx(exact.pvalue, abs=0.008)


def test_values_move_between_whole_groups_within_strata(make):
    g = np.random.default_rng(1).permutation(np.arange(10).repeat(np.arange(1, 11)))
    df = make({"g": g, "from": g, "s": g % 3})
    for split in tr.permutations(df, "from", 5, group="g", strata="s", seed=1):
        takers, donors = zip(*sorted(set(lines(split.analysis(), "g", "from"))), strict=True)
        assert list(takers) == sorted(donors) == list(range(10)) != list(donors)
        assert [each % 3 for each in takers] == [each % 3 for each in donors]


def test_a_column_that_varies_in_a_group_cannot_move_with_it(make):
    with pytest.raises(ValueError, match="'x' varies within a group"):
        tr.permutations(make({"g": [0, 0, 1, 1], "x": [1, 1, 2, None]}), "x", group="g")
