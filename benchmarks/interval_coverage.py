"""How often each 95% interval for a mean holds the true mean, and a band the true curve.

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


def in_strata(rng):
    return {"x": rng.normal(size=200), "stratum": [f"s{row // 4}" for row in range(200)]}


# Every population has a mean of 0.
STUDIES = [
    ("normal, 30 rows", lambda rng: {"x": rng.normal(size=30)}, tr.bootstraps, {}),
    ("lognormal, 30 rows", partial(skewed, n=30), tr.bootstraps, {}),
    ("lognormal, 300 rows", partial(skewed, n=300), tr.bootstraps, {}),
    ("30 clusters of 10", clustered, tr.bootstraps, {}),
    ("30 clusters of 10", clustered, tr.group_bootstraps, {"group": "group"}),
    ("AR(1) at 0.7, 500 rows", autocorrelated, tr.bootstraps, {}),
    ("AR(1) at 0.7, 500 rows", autocorrelated, tr.block_bootstraps, {"block_length": 15}),
    ("50 strata of 4", in_strata, tr.bootstraps, {"strata": "stratum"}),
]


def limits(columns, splitter, options, seed):
    """Our three intervals and SciPy's two, with None where a method does not apply."""
    boots = splitter(pl.DataFrame(columns), times=TIMES, seed=seed, **options)
    for interval in (tr.int_pctl, tr.int_t, tr.int_bca):
        refused = interval is tr.int_bca and splitter is tr.block_bootstraps
        yield None if refused else interval(boots, tr.stats.mean("x"))["lower", "upper"].row(0)
    for method in ("percentile", "BCa"):
        peer = partial(scipy.stats.bootstrap, (columns["x"],), np.mean, n_resamples=TIMES, rng=seed)
        yield None if options else peer(method=method).confidence_interval


def coverage(intervals):
    return (
        ""
        if intervals[0] is None
        else f"{np.mean([low <= 0 <= high for low, high in intervals]):.1%}"
    )


def readings(rng, points, correlation):
    """100 subjects, each read at so many times. The true curve is 0 throughout."""
    noise = rng.normal(size=(points, 100))
    curves = scipy.signal.lfilter([1], [1, -correlation], noise, axis=0)
    return {f"t{i}": values for i, values in enumerate(curves)}


BANDS = [(20, 0.9), (5, 0.0), (50, 0.0)]
BAND_SAMPLES = 1000


def holds_the_curve(columns, seed):
    """For pointwise intervals, and for simultaneous ones."""
    boots = tr.bootstraps(pl.DataFrame(columns), TIMES, seed=seed)
    for simultaneous in (False, True):
        band = tr.int_pctl(boots, list(map(tr.stats.mean, columns)), simultaneous=simultaneous)
        yield band["lower"].max() <= 0 <= band["upper"].min()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading(
        "Data", "Splitter", "`int_pctl`", "`int_t`", "`int_bca`", "SciPy percentile", "SciPy BCa"
    )
    for name, draw, splitter, options in STUDIES:
        rng = np.random.default_rng(2024)
        found = [list(limits(draw(rng), splitter, options, seed)) for seed in range(SAMPLES)]
        line(name, f"`{splitter.__name__}`", *map(coverage, zip(*found, strict=True)))
    heading("Points on the curve", "Correlation of neighbours", "Pointwise", "Simultaneous")
    for shape in BANDS:
        rng = np.random.default_rng(2024)
        found = [list(holds_the_curve(readings(rng, *shape), seed)) for seed in range(BAND_SAMPLES)]
        line(*shape, *(f"{share:.1%}" for share in np.mean(found, axis=0)))
