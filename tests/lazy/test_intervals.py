"""On a lazy table, intervals come from one pass of the engine, and equal those of the frame."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tidyresample as tr
from tests.support import only
from tidyresample import stats
from tidyresample.frames import lazy_adapter

STATISTICS = {
    "mean": stats.mean("x"),
    "share": stats.mean("flag"),
    "weighted": stats.mean("x", weights="w"),
    "ratio": stats.ratio("x", "w"),
    "std": stats.std("x"),
    "corr": stats.corr("x", "count"),
    "gap": stats.difference(stats.mean("x"), "sum1", treated="A"),
    "lift": stats.difference(stats.ratio("x", "count"), "flag", relative=True),
}


@pytest.fixture
def df():
    """More buckets than the jackknife has blocks, and keys with several rows."""
    rng, n = np.random.default_rng(1), 6000

    def gaps(values):
        return pl.Series(values).scatter(np.unique(rng.integers(0, n, 50)), None)

    return pl.DataFrame(
        {
            "user": rng.integers(0, 4000, n),
            "x": gaps(np.where(rng.random(n) < 0.01, np.nan, rng.exponential(size=n))),
            "w": rng.integers(0, 4, n) / 2,
            "count": gaps(rng.integers(1, 100, n, dtype=np.int8)),
            "flag": gaps(rng.random(n) < 0.3),
            "sum1": gaps(rng.choice(["a", "A"], n)),
        }
    )


@pytest.fixture
def rows_stay_in_the_engine(monkeypatch):
    monkeypatch.setattr(lazy_adapter, "MAX_ROWS", 0)


def assert_same(call, query, df, times=400):
    lazy, eager = (call(tr.hash_bootstraps(each, "user", times, seed=2)) for each in (query, df))
    assert_frame_equal(lazy, eager, check_exact=False)
    for name in {"estimate", "lower", "upper", "std_error"} & set(eager.columns):
        np.testing.assert_allclose(lazy[name], eager[name], rtol=1e-8, atol=1e-12)


@pytest.mark.usefixtures("rows_stay_in_the_engine")
@pytest.mark.parametrize("method", [tr.int_pctl, tr.int_t, tr.int_bca, tr.Resamples.collect])
def test_the_numbers_are_those_of_the_frame(engine, df, method):
    assert_same(lambda boots: method(boots[5:], STATISTICS), engine.table(df), df, times=210)


def test_each_replicate_is_the_statistic_of_its_own_query(engine, df):
    boots = tr.hash_bootstraps(engine.table(df), "user", 2)
    means = [engine.read(split.analysis())["count"].mean() for split in boots]
    assert boots.collect(stats.mean("count"))["estimate"].to_list() == pytest.approx(means)


@pytest.mark.slow
def test_the_standard_error_allows_for_shared_keys():
    rng = np.random.default_rng(1)
    users = rng.normal(size=100_000)  # three to a bucket
    query = pl.LazyFrame({"user": np.arange(len(users)).repeat(3), "x": users.repeat(3)})
    found = only(tr.int_pctl(tr.hash_bootstraps(query, "user", 1000), stats.mean("x")))
    assert found["estimate"] == pytest.approx(users.mean())
    assert found["std_error"] == pytest.approx(users.std() / len(users) ** 0.5, rel=0.07)


@pytest.mark.parametrize(("offset", "passes"), [(0, 1), (1e9, 2)])
def test_the_data_is_read_once_unless_digits_would_be_lost(df, offset, passes):
    df, read = df.with_columns(pl.col("x") + offset), []

    def watch(rows):
        read.append(len(rows))
        return rows

    boots = tr.hash_bootstraps(df.lazy().map_batches(watch), "user", 2000)
    tr.int_bca(boots, STATISTICS)
    assert sum(read) == passes * len(df)


@pytest.mark.usefixtures("rows_stay_in_the_engine")
def test_a_column_far_from_zero_keeps_its_spread(engine, df):
    df = df.with_columns(pl.col("x") + 1e8)
    wanted = {name: STATISTICS[name] for name in ("mean", "weighted", "ratio", "std", "corr")}
    assert_same(lambda boots: boots.collect(wanted), engine.table(df), df, times=5)


def test_other_statistics_collect_their_columns(engine, df):
    both = [stats.mean("x"), stats.median("x")]
    assert_same(lambda boots: tr.int_pctl(boots, both), engine.table(df), df)


@pytest.mark.usefixtures("rows_stay_in_the_engine")
def test_the_replicates_can_be_drawn(df):
    ax = tr.plot_distribution(tr.hash_bootstraps(df.lazy(), "user", 200), stats.mean("count"))
    assert ax.lines[0].get_xdata()[0] == pytest.approx(df["count"].mean())


@pytest.mark.parametrize(
    ("values", "statistic", "message"),
    [
        ([1, np.inf, -np.inf], stats.mean("v"), "'v' is infinite in 2 rows"),
        ([1, 2, None], stats.mean("user", weights="v"), "`weights` column 'v' is missing in 1 "),
        ([1, 2, -1], stats.mean("user", weights="v"), "`weights` column 'v' .* negative"),
        (["1", "2", "3"], stats.mean("v"), "'v' must hold numbers"),
        ([1, 2, 3], stats.difference(stats.mean("user"), "v"), "exactly two values, not 3"),
        ([1, 2, 3], stats.mean("z"), "'z', which is not a column"),
    ],
)
def test_bad_columns_are_refused_as_in_a_frame(engine, values, statistic, message):
    df = pl.DataFrame({"user": range(3), "v": values}, strict=False)
    for data in (df, engine.table(df)):
        with pytest.raises((TypeError, ValueError), match=message):
            tr.int_pctl(tr.hash_bootstraps(data, "user", 100), statistic)


def test_bad_tables_are_refused(polars, df):
    def interval(query, statistic=STATISTICS["mean"], times=100):
        return tr.int_pctl(tr.hash_bootstraps(query, "user", times), statistic)

    with pytest.raises(ValueError, match="25 replicates are too few"):
        interval(polars.unreadable(df), times=25)
    with pytest.raises(ValueError, match="has no rows"):
        interval(df.lazy().head(0))
    with pytest.raises(Exception, match="'user' has missing values"):
        interval(df.lazy().with_columns(user="count"))
    with pytest.raises(ValueError, match="exactly two values, and has more"):
        interval(
            pl.LazyFrame({"user": range(100_000)}), stats.difference(stats.mean("user"), "user")
        )
