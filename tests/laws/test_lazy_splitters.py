"""Lazy equals eager: whatever splits a lazy table accepts are those of the collected table."""

import inspect
import math
import re
import warnings
from functools import partial
from zlib import crc32

import duckdb
import numpy as np
import polars as pl
import pytest

import tidyresample as tr
from tests.catalogue import SINGLE, TABLES, N, columns
from tests.lazy.engines import DuckDB, Polars

SPLITTERS = TABLES | SINGLE
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]
ADVICE_TO_COLLECT = re.compile(r"\.(collect|pl|to_df)\(\)")

# A splitter that takes one of these options gets one of its values, or keeps the catalogue's.
OPTIONS = {
    "anchor": ["end"],
    "apparent": [True],
    "balance": ["groups"],
    "buffer": [0, 2],
    "by": ["shop", "shop", "floor", ["shop", "floor"]],
    "complete": [False],
    "cumulative": [False],
    "draw_id": ["draw"],
    "embargo": [0, "3d"],
    "gap": [1, "2d"],
    "group": [["g", "maker"], "maker"],
    "key": [["g", "maker"], "maker", "t"],
    "label_end": ["known"],
    "last": [2],
    "lookback": [math.inf],
    "method": ["moving"],
    "repeats": [2],
    "size": [None],
    "strata": ["y", "level", ["y", "level"], "floor"],
}

# What is made from a table must follow the law too.
DERIVED = {
    "itself": lambda made: made,
    "reversed": tr.reverse_splits,
    "reshuffled": partial(tr.reshuffle_rset, seed=3),
    "picked": lambda made: tr.manual_rset([made[-1], made[0]]),
    "calibration": lambda made: tr.internal_calibration_split(made[-1]),
    "inner": lambda made: made[-1].inner,
}


def pick(rng, values):
    return values[rng.integers(len(values))]


def untidy(rng):
    """The catalogue's columns with missing keys, rare levels, holes in time and other dtypes."""

    def draw(values, chances):
        return [values[place] for place in rng.choice(len(values), N, p=chances)]

    days = np.sort(rng.choice(45, 30, replace=False))[rng.integers(30, size=N)]
    times = np.datetime64("2024-03-10", "us") + days * np.timedelta64(1, "D")
    replaced = {
        "shop": draw(["north", "South", None, "kiosk"], [0.4, 0.3, 0.27, 0.03]),
        "floor": draw([0.0, -0.0, 1.5, math.nan, None], [0.2, 0.1, 0.3, 0.2, 0.2]),
        "y": draw(["a", "b", None, "rare"], [0.5, 0.3, 0.17, 0.03]),
        "level": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
        "maker": rng.choice(list("aAbBcCéZz_"), N).tolist(),
        "t": times,
        "known": times + rng.integers(4, size=N) * np.timedelta64(1, "D"),
    }
    text = pl.col("shop", "y", "maker")
    time = pl.col("t", "known")
    backwards = pl.Enum(sorted({"north", "South", "kiosk", "rare", *"aAbBcCéZz_"}, reverse=True))
    frame = pl.DataFrame(columns() | replaced).with_columns(
        text.cast(pick(rng, [pl.String, pl.Categorical, backwards])),
        pick(rng, [time, time.cast(pl.Date), time.dt.replace_time_zone("Europe/Paris")]),
    )
    return frame[rng.permutation(N)]


def with_options(rng, name):
    """The catalogue's call of a splitter, with some more of the options that it takes."""
    call = SPLITTERS[name]
    takes = inspect.signature(call).parameters
    options = {
        option: pick(rng, values)
        for option, values in OPTIONS.items()
        if option in takes and rng.random() < 0.5
    }
    if "by" in options and "skip_small" in takes:
        options["skip_small"] = True
    if "row_id" in takes:
        options["row_id"] = "id"
    if name == "nested_cv":
        outer, inner = pick(rng, NESTINGS)
        options |= {"outside": TABLES[outer], "inside": TABLES[inner]}
    return partial(call, **options)


NESTINGS = [
    ("group_vfold_cv", "group_mc_cv"),
    ("group_bootstraps", "group_vfold_cv"),
    ("purged_cv", "rolling_origin"),
    ("hash_vfold_cv", "hash_mc_cv"),
    ("hash_bootstraps", "hash_vfold_cv"),
]


def contents(frame, read):
    """The rows, in any order, with the columns that a splitter may write."""
    if not isinstance(frame, pl.DataFrame):  # an analysis set of draws is collected to be split
        frame = read(frame)
    return sorted(frame.select(pl.col("^(id|x|draw)$")).rows())


def observed(made, name, read):
    """What a user sees of a split, or of a few splits of a table."""
    if isinstance(made, tr.ThreeWaySplit):
        return [contents(part, read) for part in made], observed(tr.validation_set(made), "", read)
    if isinstance(made, tr.Split):
        parts = [made.analysis()] if name in ("permutations", "sign_flips") else list(made)
        return made.id, made.seed, [contents(part, read) for part in parts]
    sample = sorted({0, len(made) // 2, len(made) - 1})
    return [split.id for split in made], [observed(made[k], name, read) for k in sample]


def outcome(call, derive, data, name, read):
    """The splits, or else the refusal. Any other error is a crash, and is raised."""
    with warnings.catch_warnings(action="ignore", category=tr.ResampleWarning):
        try:
            return observed(derive(call(data)), name, read)
        except (TypeError, ValueError) as error:
            # The positions that a message quotes follow the lazy table's keys.
            return "refused: " + re.sub(r"rows [\d, ]+", "rows", str(error))


def derivations(name):
    if name in SINGLE:
        return ["itself"]
    return [each for each in DERIVED if each != "inner" or name == "nested_cv"]


def may_decline(engine, name):
    """Whether the manual says that this splitter needs a collected frame."""
    if isinstance(engine, DuckDB):
        return not re.search("hash|sliding|rolling|purged|time_split", name)
    # These go by position, or their line in the catalogue can give no `row_id`.
    by_position = ("make_splits", "manual_rset", "from_tidy")
    return name in (*by_position, "validation_set", "reverse_splits", "reshuffle_rset")


@pytest.fixture(scope="module", params=["polars", pytest.param("duckdb", marks=pytest.mark.slow)])
def engine(request):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Europe/Paris'")
        yield Polars() if request.param == "polars" else DuckDB(connection)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", SPLITTERS)
def test_lazy_splits_are_those_of_the_collected_table(engine, name, seed):
    rng = np.random.default_rng([seed, crc32(name.encode())])
    lazy = engine.shuffled(untidy(rng))
    call = with_options(rng, name)
    collected = engine.read(lazy)
    for derivation in derivations(name):
        derive = DERIVED[derivation]
        from_lazy = outcome(call, derive, lazy, name, engine.read)
        if isinstance(from_lazy, str) and ADVICE_TO_COLLECT.search(from_lazy):
            assert derivation != "itself" or may_decline(engine, name), from_lazy
            continue
        assert from_lazy == outcome(call, derive, collected, name, None), f"{derivation} of {call}"
