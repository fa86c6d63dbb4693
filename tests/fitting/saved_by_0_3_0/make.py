"""Wrote the files in this folder, with release 0.3.0 and the versions in .ci/manual.txt."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tidyresample as tr


def data():
    row = np.arange(60)
    x = row * 37 % 23 / 4
    k = row % 3 * 2 + 4
    y = x + k + row * 11 % 7 + row // 30 * x
    return pd.DataFrame(
        {
            "shop": np.where(row < 30, "05", "10"),
            "day": pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(row % 30, "D"),
            "aisle": np.where(row < 2, "tiny", np.where(row % 2, "odd", "even")),
            "x": x,
            "k": pd.Categorical(k),
            "w": 1 + row % 4,
            "y": y,
            "big": np.where(y > 13, "yes", "no"),
        }
    )


def new_rows():
    """With a shop and an aisle that are new."""
    return data().replace({"shop": {"10": "99"}, "aisle": {"odd": "new"}})


def finals(df):
    plain = tr.vfold_cv(df, 2, strata="big", seed=1)
    shops = tr.vfold_cv(df, 2, by="shop", strata="big", seed=1)
    windows = tr.rolling_origin(df, 20, 5, skip=4, index="day", by="shop")
    polars_folds = tr.vfold_cv(pl.from_pandas(df.drop(columns="k")), 2, seed=1)
    one_hot = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["aisle"]))
    local = tr.workflow("y ~ x", by="aisle", min_rows=5)
    mixed = tr.fit_resamples(shops, {"local": local, "ridge": Ridge()}, "y", "x")
    choice = pd.DataFrame({"shop": ["05", "10"], "model": ["local", "ridge"]})
    classifier = tr.workflow(LogisticRegression(), features="x", by="aisle", min_rows=5)
    encoded = tr.workflow(Ridge(), formula="np.log(y) ~ scale(x) + k + I(day.dt.day)")
    scaled = ["rmse", tr.scaled_error()]
    return {
        "workflow": tr.refit(tr.fit_resamples(plain, local, weights="w")),
        "classifier": tr.refit(tr.fit_resamples(plain, classifier, "big")),
        "encoded": tr.refit(tr.fit_resamples(plain, encoded)),
        "fallback": tr.refit(mixed, model=choice, fallback=True),
        "targets": tr.refit(tr.fit_resamples(plain, Ridge(), ["y", "w"], "x")),
        "polars": tr.refit(
            tr.fit_resamples(polars_folds, make_pipeline(one_hot, Ridge()), "y", "aisle")
        ),
        "scaled": tr.refit(tr.fit_resamples(windows, "y ~ x + k", metrics=scaled)),
    }


def rows_for(name):
    return data() if name == "scaled" else new_rows()


if __name__ == "__main__":
    assert tr.__version__ == "0.3.0"
    answers = {}
    for name, final in finals(data()).items():
        Path(__file__).with_name(f"{name}.pickle").write_bytes(pickle.dumps(final))
        answers[name] = {
            "predict": final.predict(rows_for(name)[::7]).to_dict("list"),
            "score": final.score(rows_for(name)).to_dict("list"),
        }
    Path(__file__).with_name("answers.json").write_text(json.dumps(answers))
