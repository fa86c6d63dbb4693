"""How often `p_value` is at most 0.05 when the null hypothesis is true.

Usage: python benchmarks/null_rates.py
"""

import warnings
from functools import partial

import numpy as np
import polars as pl
from timing import heading, line

import tidyresample as tr
from tidyresample import stats

SAMPLES, TIMES = 1000, 199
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


def risk_ratio(split):
    y, arm = (split.analysis()[name].to_numpy() for name in ("y", "arm"))
    return y[arm].mean() / y[~arm].mean()


NORMAL = partial(arms, draw=lambda rng, n: rng.normal(size=n))
SKEWED = partial(arms, draw=lambda rng, n: rng.lognormal(size=n))
EVENTS = partial(arms, draw=lambda rng, n: rng.permutation(n) < rng.integers(3, 20))
NO_EFFECT, Z_MATTERS = (partial(regression, effect=effect) for effect in (0, 2))
SLOPES = stats.ols("y ~ z + x")

# The last term of each statistic is the one that is tested.
STUDIES = [
    ("difference of means, normal", NORMAL, GAP, "arm", None),
    ("difference of means, lognormal", SKEWED, GAP, "arm", None),
    ("difference of medians", SKEWED, stats.difference(stats.median("y"), "arm"), "arm", None),
    ("AUC", NORMAL, stats.roc_auc("arm", "y"), "y", None),
    ("own risk ratio, with ties and infinities", EVENTS, risk_ratio, "arm", None),
    ("difference of means within 40 centres of 4", centres, GAP, "arm", "centre"),
    ("correlation", NO_EFFECT, stats.corr("x", "y"), "y", None),
    ("slope beside a correlated predictor", Z_MATTERS, SLOPES, "x", None),
    ("the same, permuting the outcome", Z_MATTERS, SLOPES, "y", None),
]


def rejects(columns, statistic, permute, strata, seed):
    perms = tr.permutations(pl.DataFrame(columns), permute, TIMES, strata=strata, seed=seed)
    return tr.p_value(perms, statistic)["p_value"][-1] <= 0.05


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{SAMPLES:,} samples each, so a rate of 5% has a standard error of", end=" ")
    print(f"{(0.05 * 0.95 / SAMPLES) ** 0.5:.1%}.")
    heading("Statistic", "Permuted", "Rejected at 5%")
    for name, draw, *test in STUDIES:
        rng = np.random.default_rng(2024)
        rate = np.mean([rejects(draw(rng), *test, seed) for seed in range(SAMPLES)])
        line(name, f"`{test[1]}`", f"{rate:.1%}")
