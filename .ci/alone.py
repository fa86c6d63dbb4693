"""Use the installed package with one frame library, and neither the other nor pyarrow."""

import datetime as dt
import sys
from importlib import import_module
from importlib.util import find_spec

import tidyresample as tr

library = sys.argv[1]
assert [name for name in ("pandas", "polars", "pyarrow") if find_spec(name)] == [library]
assert "site-packages" in tr.__file__

days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(60)]
df = import_module(library).DataFrame({"x": range(60), "y": ["a", "b", None] * 20, "day": days})

folds = tr.vfold_cv(df, 5, strata=["x", "y"], seed=1)
assert tr.from_tidy(df, folds.tidy()).fingerprint == folds.fingerprint
assert folds.map(lambda split: len(split.assessment()), n_jobs=2) == [12] * 5
assert len(folds.balance()) == 70
assert len(folds.to_frame()) == 5
assert "Fold5" in folds._repr_html_()
assert list(tr.collect_metrics(folds, lambda split: len(split.analysis()))["estimate"]) == [48]
assert list(tr.sliding_period(df, "day", "month").to_frame()["n_assessment"]) == [29]
boots = tr.bootstraps(df, 2000, by="y", seed=1)
assert list(tr.int_bca(boots, tr.stats.mean("x"))["estimate"]) == [28.5, 29.5, 30.5]
print(f"Works with {library} alone.")
