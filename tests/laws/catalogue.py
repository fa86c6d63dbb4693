"""Every kind of model, table and route, on untidy data. A line here meets all six laws."""

import io
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tidyresample as tr
from tests.support import col

START = np.datetime64("2024-01-01", "us")
DAY = np.timedelta64(1, "D")


def untidy(seed, n=96):
    """Columns with missing features and keys, a rare level, a tiny store and holes in time."""
    rng = np.random.default_rng(seed)
    store = rng.choice(np.array(["05", "10", "20", None]), n, p=[0.3, 0.3, 0.25, 0.15])
    store[rng.integers(n)] = "30"
    kind = rng.choice(np.array(["u", "v", None]), n, p=[0.45, 0.4, 0.15])
    kind[rng.integers(n)] = "rare"
    x = rng.normal(size=n).round(2)
    z = rng.normal(size=n).round(2)
    size = rng.choice([0.1, 0.7, 1.3], n)
    y = x * np.where(store == "05", 4, 1) + 2 * z + 3 * size + rng.normal(size=n)
    y += 5 * (kind == "u") - 7 * pd.isna(kind)
    return {
        "id": np.arange(n),
        "day": START + np.sort(rng.choice(n + n // 8, n, replace=False)) * DAY,
        "region": rng.permutation(np.arange(n) % 2) + 1,
        "group": rng.integers(12, size=n),
        "store": store.tolist(),
        "kind": kind.tolist(),
        "size": size,
        "flag": rng.random(n) < 0.5,
        "x": x,
        "z": np.where(rng.random(n) < 0.1, np.nan, z),
        "y": y,
        "y2": y / 2 + rng.normal(size=n),
        "high": np.where(y > np.median(y), "yes", "no").tolist(),
    }


def new_rows(seed, n=12):
    """More such rows, with a new store and a new level."""
    columns = untidy(seed + 1000, n)
    columns["store"][:3] = ["77", None, "05"]
    columns["kind"][2:5] = ["new", None, "u"]
    columns["z"][5] = np.nan
    return columns


def pandas_2(columns):
    """Text as objects, with None where it is missing."""
    frame = pd.DataFrame(columns)
    for name, values in columns.items():
        if isinstance(values, list):
            frame[name] = pd.Series(values, dtype=object)
    return frame


LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas 2": pandas_2,
    "polars": partial(pl.DataFrame, nan_to_null=True),
}


class Model(NamedTuple):
    model: Any
    target: Any = "y"


def pipeline(last):
    imputed = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="none"),
        OneHotEncoder(handle_unknown="ignore"),
    )
    steps = make_column_transformer(
        (imputed, ["kind"]),
        (OneHotEncoder(handle_unknown="ignore"), ["size", "flag"]),
        (SimpleImputer(keep_empty_features=True), ["x", "z"]),
    )
    return make_pipeline(steps, last)


def level_means(train, new):
    """The mean of each row's kind. It labels its predictions, so it serves any date."""
    means = pd.Series(col(train, "y")).groupby(list(map(str, col(train, "kind")))).mean()
    predicted = [means.get(str(kind), np.nan) for kind in col(new, "kind")]
    return {"day": new["day"], "prediction": np.array(predicted) + new["x"].to_numpy()}


FEATURES = ["kind", "size", "flag", "x", "z"]
TREES = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3)
ONE_HOT = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())
CLASSIFIER = pipeline(LogisticRegression())
MODELS = {
    "estimator": Model(tr.workflow(TREES, features=["x", "z", "size"])),
    "one-hot": Model(tr.workflow(ONE_HOT, features="kind")),
    "pipeline": Model(tr.workflow(pipeline(Ridge()), features=FEATURES)),
    "classifier": Model(tr.workflow(CLASSIFIER, features=FEATURES), "high"),
    "two targets": Model(tr.workflow(pipeline(Ridge()), features=FEATURES), ["y", "y2"]),
    "formula": Model("y ~ x + z + kind + C(size) + flag"),
    "learning formula": Model("y ~ center(x) + scale(z) + I(day.dt.day_of_week)"),
    "encoded": Model(tr.workflow(TREES, formula="y ~ x + z + kind")),
    "function": Model(tr.workflow(level_means, features=["day", "kind", "x"])),
    "pipeline by store": Model(
        tr.workflow(pipeline(Ridge()), features=FEATURES, by="store", min_rows=5)
    ),
    "classifier by size": Model(tr.workflow(CLASSIFIER, features=FEATURES, by="size"), "high"),
    "formula by store": Model(tr.workflow("y ~ x + kind", by="store", min_rows=5)),
    "function by store": Model(tr.workflow(level_means, features=["day", "kind", "x"], by="store")),
}

TABLES = {
    "plain": partial(tr.vfold_cv, v=2, seed=1),
    "segmented": partial(tr.vfold_cv, v=2, by="region", seed=1),
    "grouped": partial(tr.group_vfold_cv, group="group", v=2, seed=1),
    "time": partial(tr.rolling_origin, initial=60, assess=16, skip=15, index="day"),
}
# The same kinds of table, as a lazy query can make them.
LAZY_TABLES = {
    "plain": partial(tr.vfold_cv, v=2, row_id="id", seed=1),
    "segmented": partial(tr.hash_vfold_cv, key="id", v=2, by="region"),
    "grouped": partial(tr.hash_vfold_cv, key="group", v=2),
    "time": TABLES["time"],
}


def cases():
    """Each model on each table, with the library that it is fitted on."""
    for i, j in product(range(len(MODELS)), range(len(TABLES))):
        yield list(MODELS)[i], list(TABLES)[j], list(LIBRARIES)[(i + j) % len(LIBRARIES)]


def each_case(cases):
    """Run a test on these cases. All but one table for each model are marked slow."""
    marked = []
    for place, case in enumerate(cases):
        model_number, table_number = divmod(place, len(TABLES))
        is_quick = table_number == model_number % len(TABLES)
        marks = () if is_quick else pytest.mark.slow
        marked.append(pytest.param(case, id="-".join(case), marks=marks))
    return pytest.mark.parametrize("case", marked)


def as_csv(columns):
    return io.BytesIO(pd.DataFrame(columns).to_csv(index=False).encode())


def as_parquet(columns):
    return io.BytesIO(pd.DataFrame(columns).to_parquet())


def narrow(columns):
    types = {"size": "float32", "region": "int8", "kind": "category", "store": "category"}
    return pd.DataFrame(columns).astype(types | {"day": "datetime64[ms]"})


def relabelled(columns):
    """Other row labels, and the columns in another order."""
    frame = pd.DataFrame(columns).iloc[:, ::-1]
    return frame.set_axis(np.arange(len(frame))[::-1] // 2)


def narrow_polars(columns):
    types = {"size": pl.Float32, "region": pl.UInt8, "kind": pl.Categorical, "day": pl.Date}
    return pl.DataFrame(columns).cast(types)


# Ways in which the same values reach a model.
ROUTES = LIBRARIES | {
    "polars with NaN": pl.DataFrame,
    "narrow dtypes": narrow,
    "narrow polars dtypes": narrow_polars,
    "relabelled": relabelled,
    "CSV": lambda columns: pd.read_csv(as_csv(columns)),
    "nullable CSV": lambda columns: pd.read_csv(as_csv(columns), dtype_backend="numpy_nullable"),
    "Arrow CSV": lambda columns: pd.read_csv(as_csv(columns), dtype_backend="pyarrow"),
    "polars CSV": lambda columns: pl.read_csv(as_csv(columns)),
    "Parquet": lambda columns: pd.read_parquet(as_parquet(columns)),
    "nullable Parquet": lambda columns: pd.read_parquet(
        as_parquet(columns), dtype_backend="numpy_nullable"
    ),
    "Arrow Parquet": lambda columns: pd.read_parquet(as_parquet(columns), dtype_backend="pyarrow"),
    "polars Parquet": lambda columns: pl.read_parquet(as_parquet(columns)),
}
LAZY_ROUTES = {
    "LazyFrame": lambda columns: LIBRARIES["polars"](columns).lazy(),
    "DuckDB": lambda columns: duckdb.from_arrow(LIBRARIES["polars"](columns).to_arrow()),
}
