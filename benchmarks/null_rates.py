"""How often `p_value` is at most 0.05 when the null hypothesis is true.

Usage: python benchmarks/null_rates.py [part of a study's name]
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from levels import SAMPLES, stacked
from timing import heading, line

import tidyresample as tr
from tidyresample import stats

TIMES = 199
GAP = stats.difference(stats.mean("y"), "arm")


def arms(rng, draw):
    return {"y": draw(rng, 40), "arm": np.arange(40) < 12}


def centres(rng):
    """Centres differ in their outcomes, and in how many they treat."""
    centre = np.arange(160) // 4
    treated = np.arange(160) % 4 <= centre // 14
    return {"y": centre / 4 + rng.normal(size=160), "arm": treated, "centre": centre}


def regression(rng, effect):
    """`x` has no effect on `y`, but has a correlation of 0.9 with `z`."""
    z, noise, error = rng.normal(size=(3, 40))
    return {"y": effect * z + error, "x": 0.9 * z + 0.44 * noise, "z": z}


def clusters(rng):
    """Half of 16 clusters of 5 to 20 rows are treated."""
    cluster = np.arange(16).repeat(np.arange(5, 21))
    y = rng.normal(size=16)[cluster] / 2 + rng.normal(size=len(cluster))
    return {"y": y, "arm": (rng.permutation(16) < 8)[cluster], "cluster": cluster}


def outcomes(rng, shift=0):
    """Eight correlated outcomes, on scales from 1 to ten million. Only the first may be shifted."""
    arm = np.arange(40) < 12
    values = rng.normal(size=40) + rng.lognormal(size=(8, 40))
    values[0] += shift * arm
    return {f"y{i}": 10.0**i * each for i, each in enumerate(values)} | {"arm": arm}


def risk_ratio(y, arm, axis):
    return np.average(y, axis, arm) / np.average(y, axis, 1 - arm)


NORMAL = partial(arms, draw=lambda rng, n: rng.normal(size=n))
SKEWED = partial(arms, draw=lambda rng, n: rng.lognormal(size=n))
EVENTS = partial(arms, draw=lambda rng, n: rng.permutation(n) < rng.integers(3, 20))
NO_EFFECT, Z_MATTERS = (partial(regression, effect=effect) for effect in (0, 2))
SLOPES = stats.ols("y ~ z + x")
MEAN, MEDIAN_GAP = stats.mean("y"), stats.difference(stats.median("y"), "arm")
GAPS = [stats.difference(stats.mean(f"y{i}"), "arm") for i in range(8)]
RISK_RATIO = stats.vectorized(risk_ratio, "y", "arm")
HEAVY = partial(arms, draw=lambda rng, n: rng.standard_t(2, size=n))


def shuffling(column, **options):
    return partial(tr.permutations, permute=column, **options)


ARM, FLIPS = shuffling("arm"), partial(tr.sign_flips, columns="y")


class Study(NamedTuple):
    name: str
    draw: Callable
    statistic: object
    splitter: partial
    nulls: int = 1  # so many of the last terms have no effect
    adjust: str | None = None


STUDIES = [
    Study("difference of means, normal", NORMAL, GAP, ARM),
    Study("difference of means, lognormal", SKEWED, GAP, ARM),
    Study("difference of medians", SKEWED, MEDIAN_GAP, ARM),
    Study("AUC", NORMAL, stats.roc_auc("arm", "y"), shuffling("y")),
    Study("own risk ratio, with ties and infinities", EVENTS, RISK_RATIO, ARM),
    Study(
        "difference of means within 40 centres of 4", centres, GAP, partial(ARM, strata="centre")
    ),
    Study("correlation", NO_EFFECT, stats.corr("x", "y"), shuffling("y")),
    Study("slope beside a correlated predictor", Z_MATTERS, SLOPES, shuffling("x")),
    Study("the same, permuting the outcome", Z_MATTERS, SLOPES, shuffling("y")),
    Study("16 randomised clusters", clusters, GAP, partial(ARM, group="cluster")),
    Study("the same, wrongly shuffled by rows", clusters, GAP, ARM),
    Study("mean of heavy-tailed differences", HEAVY, MEAN, FLIPS),
    Study("mean of differences in 16 clusters", clusters, MEAN, partial(FLIPS, group="cluster")),
    Study("the same, wrongly flipped by rows", clusters, MEAN, FLIPS),
    Study("any of 8 outcomes, with max-T", outcomes, GAPS, ARM, 8, "max_t"),
    Study("any of 7 beside a real effect", partial(outcomes, shift=4), GAPS, ARM, 7, "max_t"),
    Study("any of 8 outcomes, unadjusted", outcomes, GAPS, ARM, 8),
]


def rejected(study):
    """The share of the samples in which any term that has no effect is significant."""
    table = study.splitter(stacked(study.draw), times=TIMES, by="sample", seed=1)
    tests = tr.p_value(table, study.statistic, adjust=study.adjust)
    p_values = tests["p_value"].to_numpy().reshape(SAMPLES, -1)[:, -study.nulls :]
    return np.mean(p_values.min(axis=1) <= 0.05)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{SAMPLES:,} samples each, so a rate of 5% has a standard error of", end=" ")
    print(f"{(0.05 * 0.95 / SAMPLES) ** 0.5:.1%}.")
    heading("Statistic", "Splitter", "Rejected at 5%")
    for study in (study for study in STUDIES if "".join(sys.argv[1:]) in study.name):
        options = ", ".join(f'{key}="{value}"' for key, value in study.splitter.keywords.items())
        line(study.name, f"`{study.splitter.func.__name__}({options})`", f"{rejected(study):.1%}")
