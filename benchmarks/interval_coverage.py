"""How often each 95% interval for a mean holds the true mean.

Usage: python benchmarks/interval_coverage.py
"""

import warnings
from functools import partial

import numpy as np
import polars as pl
import scipy.signal
import scipy.stats
from timing import heading, line

import tidyresample as tr

SAMPLES, TIMES = 2000, 2000


def skewed(rng, n):
    return {"x": rng.lognormal(size=n) - np.exp(0.5)}


def clustered(rng):
    group = np.arange(300) // 10
    return {"x": rng.normal(size=30)[group] + rng.normal(size=300), "group": group}


def autocorrelated(rng):
    return {"x": scipy.signal.lfilter([1], [1, -0.7], rng.normal(size=600))[100:]}


# Every population has a mean of 0.
STUDIES = [
    ("normal, 30 rows", lambda rng: {"x": rng.normal(size=30)}, tr.bootstraps, {}),
    ("lognormal, 30 rows", partial(skewed, n=30), tr.bootstraps, {}),
    ("lognormal, 300 rows", partial(skewed, n=300), tr.bootstraps, {}),
    ("30 clusters of 10", clustered, tr.bootstraps, {}),
    ("30 clusters of 10", clustered, tr.group_bootstraps, {"group": "group"}),
    ("AR(1) at 0.7, 500 rows", autocorrelated, tr.bootstraps, {}),
    ("AR(1) at 0.7, 500 rows", autocorrelated, tr.block_bootstraps, {"block_length": 15}),
]


def limits(columns, splitter, options, seed):
    """Our three intervals and SciPy's two, with None where a method does not apply."""
    boots = splitter(pl.DataFrame(columns), times=TIMES, seed=seed, **options)
    for interval in (tr.int_pctl, tr.int_t, tr.int_bca):
        refused = interval is tr.int_bca and splitter is tr.block_bootstraps
        yield None if refused else interval(boots, tr.stats.mean("x"))["lower", "upper"].row(0)
    for method in ("percentile", "BCa"):
        peer = partial(scipy.stats.bootstrap, (columns["x"],), np.mean, n_resamples=TIMES, rng=seed)
        yield peer(method=method).confidence_interval if splitter is tr.bootstraps else None


def coverage(intervals):
    return (
        ""
        if intervals[0] is None
        else f"{np.mean([low <= 0 <= high for low, high in intervals]):.1%}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading(
        "Data", "Splitter", "`int_pctl`", "`int_t`", "`int_bca`", "SciPy percentile", "SciPy BCa"
    )
    for name, draw, splitter, options in STUDIES:
        rng = np.random.default_rng(2024)
        found = [list(limits(draw(rng), splitter, options, seed)) for seed in range(SAMPLES)]
        line(name, f"`{splitter.__name__}`", *map(coverage, zip(*found, strict=True)))
