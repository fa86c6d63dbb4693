"""A user's script, for mypy: the frame type that goes in is the one that comes out."""

from typing import assert_type

import pandas as pd
import polars as pl

import tidyresample as tr

polars_frame, pandas_frame = pl.DataFrame({"x": range(20)}), pd.DataFrame({"x": range(20)})

assert_type(tr.vfold_cv(polars_frame)[0].analysis(), pl.DataFrame)
assert_type(tr.vfold_cv(pandas_frame)[0].analysis(), pd.DataFrame)
assert_type(tr.testing(tr.initial_validation_split(pandas_frame)), pd.DataFrame)
assert_type(tr.bootstraps(polars_frame)[:5].map(lambda split: split.analysis().height), list[int])
assert_type(tr.int_bca(tr.bootstraps(polars_frame), tr.stats.mean("x")), pl.DataFrame)
