"""The hash is what docs/hashing.md says. If a value here changes, users' splits have changed."""

import datetime as dt
import re
from functools import partial
from hashlib import md5
from itertools import combinations
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tidyresample as tr
from tests.lazy.engines import ids, sides
from tests.support import held, quiet
from tidyresample.plans.hashing import POISSON_STEPS

PAGE = (Path(__file__).parents[2] / "docs" / "hashing.md").read_text("utf-8")
P = 1_401_317_209
N = 40_000
PATTERNS = {
    "in sequence": np.arange(N),
    "around zero": np.arange(N) - N // 2,
    "thousands": np.arange(N) * 1000,
    "high bits": np.arange(N) << 40,
    "days": np.datetime64("1950-01-01", "us") + np.arange(N) * np.timedelta64(1, "D"),
    "text": [f"user{i}" for i in range(N)],
}
UNLIKELY = 1e-4  # the tests below draw a few hundred p-values


def digest(text):
    return int(md5(text.encode()).hexdigest()[:15], 16)


def by_the_page(label, *key):
    x = 0
    for i, value in enumerate([*key, 0], 1):
        if isinstance(value, dt.date):
            value = (value - dt.date(1970, 1, 1)).days * 86_400 * 10**6
        number = digest(value) if isinstance(value, str) else value
        x = pow(x + number + digest(f"{label}/{i}"), 5, P)
    return x


def labels(rs):
    """For each row, the split that assesses it, or else the count of splits."""
    found = np.full(len(rs.data), len(rs))
    for k, rows in enumerate(held(rs)):
        found[rows] = k
    return found


def independence(first, second):
    return stats.chi2_contingency(stats.contingency.crosstab(first, second).count).pvalue


@pytest.mark.parametrize(
    ("key", "pinned", "side"), re.findall(r"^\| `(.+)` \| (\d+) \| (\w+) \|$", PAGE, re.MULTILINE)
)
def test_the_pinned_values(make, key, pinned, side):
    dated = key.count("-") == 2
    value = dt.date.fromisoformat(key) if dated else key[1:-1] if '"' in key else int(key)
    assert by_the_page("initial 3/4/0/1", value) == int(pinned)
    with quiet():
        assert len(getattr(tr.hash_initial_split(make({"key": [value]}), "key"), side)()) == 1


@given(
    st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.text(), st.dates()), min_size=1),
    st.integers(0, 2**40),
)
def test_splits_follow_the_page(make, keys, seed):
    df = make(dict(zip("abc", map(list, zip(*keys, strict=True)), strict=True)))
    with quiet():
        folds = tr.hash_vfold_cv(df, ["a", "b", "c"], v=7, repeats=2, seed=seed)
        holdouts = tr.hash_mc_cv(df, "a", prop=1 / 3, times=2, seed=seed)
    assert labels(folds[7:]).tolist() == [by_the_page(f"vfold 7/{seed}/2", *k) % 7 for k in keys]
    below = [by_the_page(f"mc 1/3/{seed}/2", key[0]) < P // 3 for key in keys]
    assert holdouts[1].analysis_rows.tolist() == np.flatnonzero(below).tolist()


@pytest.mark.slow
def test_the_pages_sql_gives_the_same_splits():
    rng, n = np.random.default_rng(1), 2000
    orders = pl.DataFrame(
        {
            "id": range(n),
            "customer": rng.integers(-(2**63), 2**63, n) >> rng.integers(0, 60, n),
            "shop": rng.choice(["north", "North", "süd"], n),
            "day": np.datetime64("1969-06-01") + rng.integers(0, 900, n).astype("m8[D]"),
        }
    )
    macros, *queries = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
    with duckdb.connect() as connection:
        connection.register("orders", orders).execute(macros)
        training, folds, copies = (connection.sql(each).pl().sort("id") for each in queries)
    assert ids(training) == ids(tr.hash_initial_split(orders, "customer", prop=0.8).training())
    ours = tr.hash_vfold_cv(orders, ["shop", "day"], v=5, seed=7)
    assert folds["fold"].to_list() == (labels(ours) + 1).tolist()
    drawn = tr.hash_bootstraps(orders, "customer")[2].analysis_rows
    assert copies["copies"].to_list() == np.bincount(drawn, minlength=n).tolist()
    assert list(map(int, re.findall(r"\d{9,}", queries[2]))) == POISSON_STEPS
    assert np.floor(P * stats.poisson.cdf(range(11), 1)).tolist() == POISSON_STEPS


@pytest.mark.parametrize("pattern", PATTERNS)
def test_folds_are_even_and_neighbours_independent(pattern):
    df = pl.DataFrame({"key": PATTERNS[pattern]})
    for v in (2, 10, 16):
        fold = labels(tr.hash_vfold_cv(df, "key", v))
        # A pattern that survived the hash could also make the folds too even.
        assert UNLIKELY < stats.chisquare(np.bincount(fold)).pvalue < 1 - UNLIKELY
        assert independence(fold[1 : N // 2], fold[: N // 2 : -1]) > UNLIKELY  # mirror images
        for lag in (1, 2, 10, 1000):
            assert independence(fold[lag:], fold[:-lag]) > UNLIKELY


def test_sizes_vary_between_seeds_as_random_ones_do():
    df = pl.DataFrame({"key": np.arange(1000) * 1000})
    sizes = [len(tr.hash_initial_split(df, "key", seed=seed).analysis_rows) for seed in range(300)]
    scores = (np.array(sizes) - 750) / np.sqrt(1000 * 0.75 * 0.25)
    assert stats.kstest(scores, "norm").pvalue > UNLIKELY


@pytest.mark.parametrize("pattern", ["in sequence", "thousands"])
def test_seeds_repeats_and_schemes_are_independent(pattern):
    df = pl.DataFrame({"key": PATTERNS[pattern]})
    repeats, holdouts = tr.hash_vfold_cv(df, "key", 4, 2), tr.hash_mc_cv(df, "key", times=2)
    folds = [tr.hash_vfold_cv(df, "key", v, seed=seed) for v, seed in [(4, 1), (4, 2), (2, 0)]]
    draws = [*map(labels, [repeats[:4], repeats[4:], holdouts[:1], holdouts[1:], *folds])]
    for prop, seed in [(0.75, 0), (0.75, 1), (0.8, 0)]:
        draws.append(
            np.isin(range(N), tr.hash_initial_split(df, "key", prop, seed=seed).analysis_rows)
        )
    replicate = np.bincount(tr.hash_bootstraps(df, "key")[0].analysis_rows, minlength=N)
    for first, second in combinations([*draws, replicate.clip(max=3)], 2):
        assert independence(first, second) > UNLIKELY


def test_a_key_of_two_columns_is_independent_of_each_and_of_their_order():
    a, b = np.divmod(np.arange(N), 200)
    df = pl.DataFrame({"a": a, "b": b})
    fold, *others = (
        labels(tr.hash_vfold_cv(df, key, 4)) for key in (["a", "b"], ["b", "a"], "a", "b")
    )
    for other in (*others, a, b, (a + b) % 200, np.roll(fold, 1), np.roll(fold, 200)):
        assert independence(fold[a < b], other[a < b]) > UNLIKELY


def test_bootstrap_counts_are_independent_and_poisson():
    n = 300  # so few that keys rarely share a bucket
    boots = tr.hash_bootstraps(pl.DataFrame({"key": range(n)}), "key", 200)
    counts = np.array([np.bincount(split.analysis_rows, minlength=n) for split in boots])
    capped, chances = counts.clip(max=4), stats.poisson.pmf(range(4), 1)
    expected = np.append(chances, 1 - chances.sum()) * counts.size
    assert stats.chisquare(np.bincount(capped.ravel()), expected).pvalue > UNLIKELY
    assert independence(capped[1:].ravel(), capped[:-1].ravel()) > UNLIKELY
    assert independence(capped[:, 1:].ravel(), capped[:, :-1].ravel()) > UNLIKELY
    assert held(boots) == [np.flatnonzero(each == 0).tolist() for each in counts]


@pytest.mark.parametrize("splitter", [tr.hash_vfold_cv, tr.hash_mc_cv, tr.hash_bootstraps])
def test_no_row_moves_when_others_come_go_or_change_places(make, splitter):
    later = np.random.default_rng(1).permutation(900)[:600]
    tables = (make({"id": rows, "key": rows // 3}) for rows in (np.arange(500), later))
    stayed = set(later) & set(range(500))
    before, after = (
        [[[i for i in part if i in stayed] for part in pair] for pair in sides(splitter(df, "key"))]
        for df in tables
    )
    assert before == after


def test_a_key_is_the_same_in_every_type_that_holds_it():
    df, folds = pl.DataFrame({"key": range(100)}), partial(tr.hash_vfold_cv, key="key", v=3)
    frames = [df.cast(each) for each in (pl.UInt8, pl.UInt64, pl.Float32, pl.Decimal(9, 2))]
    kinds = ("Int16", "Float64", "category", object, "int64[pyarrow]")
    frames += [df.to_pandas().astype(each) for each in kinds]
    frames.append(df.to_pandas().assign(x=0).set_index("key"))
    for frame in frames:
        assert held(folds(frame)) == held(folds(df))


@pytest.mark.parametrize(
    ("keys", "message"),
    [([1, None], "has missing values"), (["a", None], "has missing"), ([1.5], "holds fractions")],
)
def test_a_bad_key_in_a_frame_is_refused_at_once(make, keys, message):
    with pytest.raises(ValueError, match=message):
        tr.hash_bootstraps(make({"key": keys}), "key")


def test_the_same_split_of_its_own_training_set_is_warned_of(make):
    training = tr.hash_initial_split(make({"key": range(100)}), "key").training()
    with pytest.warns(tr.ResampleWarning, match="no assessment rows.*another `seed`"):
        tr.hash_initial_split(training, "key")
