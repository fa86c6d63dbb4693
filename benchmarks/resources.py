"""Memory, workers, import time and evenness.

Usage: python benchmarks/resources.py
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import StratifiedGroupKFold
from timing import LIBRARIES, best, floats, heading, line, ms, peak_megabytes

import tidyresample as tr


def costs(make):
    large, middling = make(floats(1_000_000)), make(floats(100_000))
    folds, forest = tr.vfold_cv(make(floats(5000)), 8, seed=1), RandomForestRegressor(20)

    def create():
        return repr(tr.bootstraps(large, 10_000, seed=1))

    def means(times):
        boots = tr.bootstraps(middling, times, seed=1)
        return peak_megabytes(lambda: boots.map(lambda split: split.analysis()["x0"].mean()))

    def interval():
        return tr.int_bca(tr.bootstraps(large, 2000, seed=1), tr.stats.mean("x0"))

    one, two = best(*(lambda n=n: tr.fit_resamples(folds, forest, "x0", n_jobs=n) for n in (1, 2)))
    created = f"{ms(*best(create))} ms, {peak_megabytes(create):.0f} MB"
    mapped = f"{means(100):.1f} and {means(1000):.1f} MB"
    return {
        "create and print 10,000 bootstraps of 1M rows": created,
        "`map` over 100 and 1,000 bootstraps of 100,000 rows": mapped,
        "BCa of a mean, 1M rows, 2,000 replicates": f"{peak_megabytes(interval):.0f} MB",
        "a forest on 8 folds, 1 and 2 workers": f"{one:.1f} and {two:.1f} s ({one / two:.1f}x)",
    }


def import_time():
    with tempfile.TemporaryDirectory() as cache:  # bytecode is cached, as in any installation
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        scripts = ([sys.executable, "-c", f"import {name}"] for name in ("tidyresample", "numpy"))
        ours, numpy = best(
            *(lambda s=s: subprocess.run(s, check=True, env=env) for s in scripts),
            runs=10,
            budget=30,
        )
    print(f"\n`import tidyresample` takes {ms(ours - numpy)} ms more than `import numpy`.")


def worst_miss(columns, folds):
    """How many rows the worst level in the worst fold is from an even share."""
    tables = (
        [np.bincount(each[rows], minlength=each.max() + 1) for rows in folds] for each in columns
    )
    return max(np.abs(table - np.mean(table, axis=0)).max() for table in tables)


def grouped_evenness(n, n_groups, v):
    rng = np.random.default_rng(1)
    g = rng.choice(n_groups, n, p=rng.dirichlet(np.ones(n_groups)))
    y = rng.binomial(2, rng.beta(1, 3, n_groups)[g])
    rs = tr.group_vfold_cv(pd.DataFrame({"g": g, "y": y}), "g", v, strata="y", seed=1)
    both = (
        [split.assessment_rows for split in rs],
        [test for _, test in StratifiedGroupKFold(v).split(g, y, g)],
    )
    cells = (f"{worst_miss([0 * y], folds):.1f}, {worst_miss([y], folds):.1f}" for folds in both)
    line(
        f"{n:,} rows in {n_groups:,} groups, {v} folds: size, class",
        "`StratifiedGroupKFold`",
        *cells,
    )


def column_evenness():
    rng = np.random.default_rng(1)
    df = pd.DataFrame({f"s{k}": rng.geometric(0.4, 1470) % k for k in (2, 3, 4, 5, 6, 9)})
    labels = pd.get_dummies(df.astype(str)).to_numpy()
    ours = [split.assessment_rows for split in tr.vfold_cv(df, strata=list(df), seed=1)]
    peer = MultilabelStratifiedKFold(10, shuffle=True, random_state=1).split(labels, labels)
    cells = (
        f"{worst_miss(df.to_numpy().T, folds):.1f}" for folds in (ours, [test for _, test in peer])
    )
    line("1,470 rows, 6 strata columns, 10 folds: level", "iterative-stratification", *cells)


def main():
    import_time()
    heading("Work", *LIBRARIES)
    results = [costs(make) for make in LIBRARIES.values()]
    for name in results[0]:
        line(name, *(result[name] for result in results))
    heading("Worst miss from an even share (rows)", "Peer", "Ours", "Peer's")
    column_evenness()
    grouped_evenness(3000, 28, 5)
    grouped_evenness(1_000_000, 20_000, 10)


if __name__ == "__main__":
    main()
