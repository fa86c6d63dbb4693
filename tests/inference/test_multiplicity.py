"""Max-T and simultaneous intervals, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidyresample as tr
from tests.support import col, lines
from tidyresample import stats


def outcomes(make, seed, scales=(1, 1, 1, 1)):
    rng, arm = np.random.default_rng(seed), np.arange(60) % 2
    values = rng.normal(size=60) + rng.normal(size=(4, 60)) + np.outer([1.5, -0.8, 0.4, 0], arm)
    columns = dict(zip("abcd", values * np.array(scales)[:, None], strict=True))
    return make({**columns, "arm": arm, "site": np.arange(60) // 34})


GAPS = [stats.difference(stats.mean(name), "arm") for name in "abcd"]


def replicates(rs, statistics, site, studentized=False):
    found = lines(rs.collect(statistics), "site", "estimate", "std_error")
    values = [value / error**studentized for key, value, error in found if key == site]
    return np.reshape(values, (-1, len(statistics)))


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_max_t_steps_down(make, alternative, seed):
    perms = tr.permutations(outcomes(make, seed), "arm", 199, True, by="site", seed=seed)
    alone = np.reshape(col(tr.p_value(perms, GAPS, alternative), "p_value"), (2, 4))
    expected = np.empty((2, 4))
    for site in (0, 1):
        values = replicates(perms, GAPS, site, True)  # the real data is last
        z = (values - values.mean(axis=0)) / values.std(axis=0)
        z = {"two-sided": abs(z), "less": -z, "greater": z}[alternative]
        left, so_far = list(np.argsort(-z[-1])), 0
        while left:
            joint = np.mean(z[:, left].max(axis=1) >= z[-1, left[0]]) if len(left) > 1 else 0
            expected[site, left[0]] = so_far = max(so_far, joint, alone[site, left[0]])
            left.pop(0)
    ours = tr.p_value(perms, GAPS, alternative, adjust="max_t")
    np.testing.assert_allclose(col(ours, "p_value"), expected.ravel())


def test_max_t_ignores_scales_and_copies(make):
    def adjusted(statistics, *scales):
        perms = tr.permutations(outcomes(make, 1, *scales), "arm", 199, seed=1)
        return col(tr.p_value(perms, statistics, "greater", adjust="max_t"), "p_value")

    assert adjusted(GAPS, (1e-6, 1, 1e6, 3)) == adjusted(GAPS)
    assert adjusted({"one": GAPS[2], "copy": GAPS[2]}) == adjusted(GAPS[2]) * 2


@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_a_band_is_the_narrowest_that_holds_enough_replicates(make, seed):
    boots = tr.bootstraps(outcomes(make, seed), 400, by="site", seed=seed)
    band = lines(tr.int_pctl(boots, GAPS, 0.1, simultaneous=True, expand=False), "lower", "upper")
    for site, limits in enumerate(np.reshape(band, (2, 4, 2))):
        values = replicates(boots, GAPS, site)
        ordered = np.sort(values, axis=0)
        held = [
            ((values >= ordered[k]) & (values <= ordered[-1 - k])).all(axis=1).sum()
            for k in range(20)
        ]
        # Each limit is itself a replicate, which a new one has no such claim to: so one more.
        k = np.flatnonzero(np.array(held) >= 360)[-1] - 1
        np.testing.assert_allclose(limits.T, ordered[[k, -1 - k]])


def test_one_term_needs_no_widening(make):
    boots = tr.bootstraps(outcomes(make, 1), 200, seed=1)
    joint, alone = (tr.int_pctl(boots, GAPS[0], simultaneous=flag) for flag in (True, False))
    assert lines(joint, "lower", "upper") == lines(alone, "lower", "upper")


def test_more_terms_than_ranks_can_serve_are_still_covered(make):
    columns = {f"x{i}": x for i, x in enumerate(np.random.default_rng(1).normal(size=(60, 200)))}
    df, means = make(columns), [stats.mean(name) for name in columns]
    band = tr.int_pctl(tr.bootstraps(df, 200, seed=1), means, 0.1, simultaneous=True)
    fresh = np.reshape(col(tr.bootstraps(df, 1000, seed=2).collect(means), "estimate"), (1000, 60))
    inside = (fresh >= col(band, "lower")) & (fresh <= col(band, "upper"))
    assert 0.85 < inside.all(axis=1).mean() < 0.96
