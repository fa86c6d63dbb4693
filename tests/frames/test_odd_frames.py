"""Frames as people really load them give the rows of a clean frame, or a clear error."""

import datetime as dt
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

import tidyresample as tr
from tests.catalogue import SINGLE, TABLES, N, columns, membership
from tests.support import col, held, lines, quiet

CLEAN = pd.DataFrame(columns())
NESTED = {"list": [[i] for i in range(N)], "struct": [{"a": i} for i in range(N)]}


class Subclass(pd.DataFrame):
    @property
    def _constructor(self):
        return Subclass


ODD = {
    "repeated index": CLEAN.set_axis(np.arange(N)[::-1] // 7),
    "multi-index": CLEAN.set_index([CLEAN["y"].rename("first"), CLEAN["g"].rename(None)]),
    "keys in the index": CLEAN.set_index(["shop", "t"]),
    "nullable": CLEAN.convert_dtypes(),
    "arrow": CLEAN.convert_dtypes(dtype_backend="pyarrow"),
    "objects": CLEAN.astype(object),
    "unused categories": CLEAN.astype({"y": pd.CategoricalDtype(list("zba")), "shop": "category"}),
    "unsigned": CLEAN.astype({"g": "uint8", "id": "uint64"}),
    "decimal": CLEAN.assign(g=CLEAN["g"].map(Decimal), x=CLEAN["x"].map(Decimal)),
    "nested": CLEAN.assign(**NESTED),
    "odd names": pd.concat(
        [CLEAN, CLEAN.iloc[:, :5].set_axis([0, ("a", 1), "é", "é", "split_id"], axis=1)], axis=1
    ),
    "subclass": Subclass(CLEAN),
    "polars chunks": pl.concat(
        [pl.DataFrame(columns())[k : k + 6] for k in range(0, N, 6)], rechunk=False
    ),
    "polars dtypes": pl.DataFrame(columns()).cast(
        {"y": pl.Enum(list("zba")), "shop": pl.Categorical, "g": pl.UInt8, "t": pl.Date}
    ),
    "polars decimal": pl.DataFrame(columns()).cast({"g": pl.Decimal(10, 2)}),
    "polars nested": pl.DataFrame(
        columns() | NESTED | {"^.*$": range(N), "*": range(N), "row": range(N)}
    ),
}


def one_in_three(names, start):
    """The names as parameters, of which two in three are left to the slow tests."""
    return [
        name if place % 3 == start else pytest.param(name, marks=pytest.mark.slow)
        for place, name in enumerate(names)
    ]


@cache
def clean_membership(name):
    return membership(name, CLEAN)


@pytest.mark.parametrize("third", one_in_three(range(3), 0))
@pytest.mark.parametrize("odd", ODD)
def test_every_splitter_gives_the_clean_rows(odd, third):
    """Each kind of frame starts with another third of the splitters."""
    start = (list(ODD).index(odd) + third) % 3
    for name in [*TABLES, *SINGLE][start::3]:
        assert membership(name, ODD[odd]) == clean_membership(name), name


def summaries(df):
    folds, boots = (
        tr.vfold_cv(df, 3, strata="y", by="shop", seed=1),
        tr.bootstraps(df, 200, by="shop", seed=1),
    )
    fits = tr.fit_resamples(folds, Ridge(), "x", "id")
    with quiet():
        return [
            folds.balance(),
            folds.tidy("id")[["shop", "split_id", "repeat", "fold", "row", "part", "id", "line"]],
            fits.to_frame()[["shop", "n_analysis"]],
            tr.from_tidy(df, folds.tidy("id"), "id").stack("assessment", ["id"]),
            tr.collect_metrics(fits),
            tr.collect_predictions(fits, columns="y")[["shop", "row", "y", "prediction"]],
            tr.int_bca(boots, tr.stats.difference(tr.stats.median("x"), "y")),
            tr.int_t(boots, tr.stats.ols("x ~ g")),
            tr.p_value(tr.permutations(df, "x", 39, seed=1), tr.stats.roc_auc("y", "x")),
            tr.error_632(boots[:9], Ridge(), "x", "id", loss="squared"),
        ]


@pytest.fixture(scope="module")
def clean_summaries():
    return summaries(CLEAN)


@pytest.mark.parametrize("odd", one_in_three(ODD, 1))
def test_every_summary_gives_the_clean_values(odd, clean_summaries):
    df = ODD[odd]
    for ours, clean in zip(summaries(df), clean_summaries, strict=True):
        assert lines(ours) == [pytest.approx(line) for line in lines(clean)]
    for rs in (tr.permutations(df, "x", 5), tr.bootstraps(df, 5)):
        assert {type(split.analysis()) for split in rs} == {type(df)}
        assert rs.stack().shape == (5 * N, df.shape[1] + 1)


@pytest.mark.parametrize(
    "name", [0, ("a", 1), "größe $x$", "split_id", "fold", "estimate", "term", "row", "values"]
)
def test_any_name_can_be_a_key(name):
    df = CLEAN.rename(columns={"shop": name})
    for role in ("strata", "by"):
        assert held(tr.vfold_cv(df, 3, seed=1, **{role: name})) == held(
            tr.vfold_cv(CLEAN, 3, seed=1, **{role: "shop"})
        )
    rs = tr.vfold_cv(df, 3, by=[name], seed=1)
    fits = tr.fit_resamples(rs, Ridge(), "x", "g")
    interval = tr.int_pctl(tr.bootstraps(df, 200, by=name), tr.stats.mean("x"))
    for frame in (
        rs.tidy(),
        rs.stack(),
        fits.to_frame(),
        tr.collect_metrics(fits),
        tr.collect_predictions(fits),
        interval,
    ):
        assert frame.columns.is_unique
        assert set(frame[name]) == {"north", "south"}
    assert tr.from_tidy(df, rs.tidy()).fingerprint == rs.fingerprint


def test_columns_on_two_levels():
    df = pd.concat({"left": CLEAN[["x", "y"]], "right": CLEAN[["shop"]]}, axis=1)
    rs = tr.vfold_cv(df, 3, strata=("left", "y"), by=[("right", "shop")], seed=1)
    assert held(rs) == held(tr.vfold_cv(CLEAN, 3, strata="y", by="shop", seed=1))
    assert list(rs.stack(columns=("left", "x")).columns) == [
        ("right", "shop"),
        "split_id",
        "repeat",
        "fold",
        ("left", "x"),
    ]


def gappy(first, second, missing):
    return [first, missing, second, missing] * 3


DAY, LATER = dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2)
SAME_VALUES = {
    "text": [
        *(pd.Series(gappy("a", "é", gap), dtype=object) for gap in (None, np.nan, pd.NA)),
        *(
            pd.Series(gappy("a", "é", None), dtype=dtype)
            for dtype in ("string", "category", "string[pyarrow]")
        ),
        *(pl.Series(gappy("a", "é", None), dtype=dtype) for dtype in (pl.String, pl.Categorical)),
    ],
    "numbers": [
        *(
            pd.Series(gappy(-1, 2, None), dtype=dtype)
            for dtype in (float, "Int8", "Float32", "int64[pyarrow]", object)
        ),
        pd.Series(gappy(Decimal(-1), Decimal("2.0"), Decimal("NaN"))),
        pl.Series(gappy(-1, 2, None)),
        pl.Series([-1.0, None, 2.0, np.nan] * 3),
    ],
    "booleans": [pd.Series(gappy(False, True, None), dtype=dtype) for dtype in (object, "boolean")]
    + [pl.Series(gappy(False, True, None))],
    "dates": [
        pd.Series(gappy(DAY, LATER, pd.NaT)),
        pd.Series(gappy(DAY.date(), LATER.date(), None)),
        pd.Series(gappy(DAY, LATER, None), dtype="timestamp[ms][pyarrow]"),
        pl.Series(gappy(DAY, LATER, None)),
        pl.Series(gappy(DAY.date(), LATER.date(), None)),
    ],
}


@pytest.mark.parametrize("kind", SAME_VALUES)
def test_every_spelling_of_missing_acts_alike_in_every_role(kind):
    outcomes = set()
    for column in SAME_VALUES[kind]:
        df = column.to_frame("k")
        by_key, stratified = (
            tr.vfold_cv(df, 3, by="k", seed=1),
            tr.vfold_cv(df, 3, strata="k", seed=1),
        )
        outcomes.add(
            (by_key.fingerprint, stratified.fingerprint, *col(by_key.to_frame(), "split_id"))
        )
        assert by_key[-1].key == {"k": None}
        for call in (
            lambda df: tr.group_vfold_cv(df, "k"),
            lambda df: tr.rolling_origin(df, 1, index="k"),
        ):
            with pytest.raises(ValueError, match="'k' is missing in 6 of 12 rows"):
                call(df)
    assert len(outcomes) == 1


@pytest.mark.parametrize("values", [[None] * 4, [np.nan] * 4, [0.0, -0.0] * 2, [np.inf] * 4])
def test_a_column_with_one_value_is_one_segment(make, values):
    assert held(tr.apparent(make({"k": values}), by="k")) == [[0, 1, 2, 3]]
    assert len(tr.vfold_cv(make({"k": values}), 2, strata="k").balance()) == 4


@pytest.mark.parametrize(
    "ids",
    [
        [2**63 + 1, 2**63 + 2],
        [-(2**63), 2**63 - 1],
        [10**30, 10**30 + 1],
        [Decimal(10**20), Decimal(10**20 + 1)],
    ],
)
def test_extreme_ids_stay_apart(ids):
    assert held(tr.group_vfold_cv(pd.DataFrame({"g": ids * 2}), "g")) == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("df", "message"),
    [
        (pd.DataFrame({"k": [1, "1", 2]}), "cannot be compared: int and str"),
        (pd.DataFrame({"k": [[1], [2], [3]]}), "lists, structs"),
        (pl.DataFrame({"k": [{"a": 1}] * 3}), "lists, structs"),
        (pd.DataFrame([[1, 2]] * 3, columns=["k", "k"]), "two columns have that name"),
        (pd.DataFrame(index=range(3)), "has no columns"),
        (pl.DataFrame(), "has no columns"),
    ],
)
def test_what_cannot_be_a_key_says_so(df, message):
    for role in ("strata", "by"):
        with pytest.raises((TypeError, ValueError), match=message):
            tr.bootstraps(df, **{role: "k"})


@pytest.mark.parametrize("name", [*TABLES, *SINGLE])
def test_one_row_gives_one_row_or_a_reason(make, name):
    df, call = make(columns()).head(1), (TABLES | SINGLE)[name]
    if name in ("bootstraps", "permutations", "apparent", "from_tidy"):
        assert call(df)[0].analysis().equals(df)
    elif name.startswith("hash_"):  # a key's side never depends on the other rows
        with quiet():
            made, whole = call(df), call(make(columns()))
        for one, all_rows in [(made, whole)] if name in SINGLE else zip(made, whole, strict=True):
            fitted = all_rows.training_rows if "validation" in name else all_rows.analysis_rows
            assert len(one.training()) == (fitted == 0).sum()
    elif name == "sign_flips":
        assert abs(call(df)[0].analysis()["x"]).equals(abs(df["x"]))
    else:
        with pytest.raises(ValueError, match="`"):
            call(df)


def test_a_polars_column_with_no_name_keeps_it():
    df = pl.DataFrame({"": range(6), "x": [0, 1] * 3})
    rs = tr.vfold_cv(df, 3, seed=1)
    assert rs[0].analysis(["", "x"]).columns == ["", "x"]
    assert lines(tr.from_tidy(df.reverse(), rs.tidy(""), "").stack()) == lines(rs.stack())
    assert len(tr.apparent(df, by="").stack()) == 6


def test_python_objects_ride_along_in_polars():
    df = pl.DataFrame({"x": range(6), "thing": pl.Series([object()] * 6, dtype=pl.Object)})
    assert len(tr.nested_cv(df, tr.loo_cv, tr.loo_cv)[0].inner[0].analysis()) == 4


PRICES = [Decimal("19.99"), Decimal("250.50"), Decimal("99.95"), 19.99, 300.0, 120.0]


def objects(make, values):
    if make is pd.DataFrame:
        return pd.Series(values, dtype=object)
    return pl.Series(values, dtype=pl.Object)


@pytest.mark.parametrize(
    "values", [PRICES, PRICES[::-1], [10**30, 10**30 + 1, 5, 6], [2**62, 2**62 + 1, None, 5, 6]]
)
def test_numbers_held_as_objects_keep_their_amounts(make, values):
    df = make({"price": objects(make, values)})
    interval = tr.int_pctl(tr.bootstraps(df, 1000, seed=1), tr.stats.mean("price"))
    mean = np.mean([float(value) for value in values if value is not None])
    assert col(interval, "estimate") == [pytest.approx(mean)]


@pytest.mark.parametrize("values", [PRICES, PRICES[::-1]])
def test_a_decimal_and_its_float_are_one_value(make, values):
    df = make({"price": objects(make, values), "x": [float(value) for value in values]})
    assert held(tr.group_vfold_cv(df, "price")) == held(tr.group_vfold_cv(df, "x"))
    fits = tr.fit_resamples(tr.loo_cv(df), Ridge(1e-9), "price", "x", metrics="mae")
    assert col(tr.collect_metrics(fits), "estimate") == [pytest.approx(0, abs=1e-6)]


@pytest.mark.parametrize("make", [pl.DataFrame, pytest.param(pd.DataFrame, marks=pytest.mark.slow)])
@pytest.mark.parametrize("column", ["shop", "g", "t", "x"])
def test_a_name_is_never_a_pattern(make, column):
    """Only polars reads some names as patterns."""

    def results(key):
        df = make({key if old == column else old: values for old, values in columns().items()})
        shop, g, t, x = (key if old == column else old for old in ("shop", "g", "t", "x"))
        folds = tr.vfold_cv(df, 3, by=shop, strata=x, seed=1)
        fits = tr.fit_resamples(folds, Ridge(), x, [g, "id"])
        frames = [
            folds.stack(),
            folds.collect(lambda split: split.assessment()),
            tr.group_vfold_cv(df, g, 3, seed=1).stack(),
            tr.sliding_period(df, t, "week").to_frame(),
            tr.permutations(df, x, 2, strata=shop, seed=1).stack(),
            tr.collect_metrics(fits),
            tr.collect_predictions(fits),
        ]
        return [frame.to_numpy().tolist() for frame in frames]

    with quiet():
        expected = repr(results(column))
        for name in ["^a$", "^.*$", "*", ""]:
            assert repr(results(name)) == expected, name


@pytest.mark.parametrize("unit", ["ns", "us", "s", "h"])
def test_numpy_times_are_collected_as_times(make, unit):
    def result(split):
        first = split.assessment_rows[0] == 0
        when, long = np.datetime64(DAY, unit), np.timedelta64(1, "h").astype(f"m8[{unit}]")
        return {"when": when, "long": None if first else long, "mixed": when if first else DAY}

    frame = tr.loo_cv(make({"x": [1, 2]})).collect(result)
    assert lines(frame, "when", "long", "mixed") == [
        (DAY, None, DAY),
        (DAY, dt.timedelta(hours=1), DAY),
    ]


@pytest.mark.parametrize(
    ("table", "method"),
    [
        (pa.table(CLEAN), "to_pandas"),
        (pl.Series("x", [1, 2]), "to_frame"),
        (CLEAN["x"], "to_frame"),
    ],
)
def test_another_kind_of_table_is_told_a_conversion_that_works(table, method):
    with pytest.raises(TypeError, match=rf"not \w+\.\w+\. Call `\.{method}\(\)`"):
        tr.apparent(table)
    assert "x" in tr.apparent(getattr(table, method)()).data.columns


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]"])
def test_text_keys_that_differ_after_a_nul_are_distinct(dtype):
    df = pd.DataFrame({"g": pd.Series(["a\0b", "a\0c", "a"] * 2, dtype=dtype)})
    assert len(tr.group_vfold_cv(df, "g")) == 3
