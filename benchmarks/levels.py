"""How often intervals and tests are right on awkward data. The truth is 0, or in `truth`.

Usage: python benchmarks/levels.py [part of a study's name]
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
import scipy.signal
from timing import heading, line

import tidyresample as tr
from tidyresample import stats

SAMPLES, TIMES = 2000, 999
MEAN, GAP = stats.mean("y"), stats.difference(stats.mean("y"), "x")


def stacked(draw):
    """Each sample is a segment of one frame."""
    rng = np.random.default_rng(2024)
    return pl.concat(pl.DataFrame(draw(rng)).with_columns(sample=i) for i in range(SAMPLES))


def arms(small, large, spread, noise="normal"):
    def draw(rng):
        x = np.arange(small + large) < small
        values = rng.normal(size=len(x)) if noise == "normal" else rng.exponential(size=len(x)) - 1
        return {"x": x * 1, "y": values * np.where(x, spread, 1)}

    return draw


def fan(n, kind):
    """The noise grows with the predictor."""

    def draw(rng):
        x = getattr(rng, kind)(size=n)
        return {"x": x, "y": x * rng.normal(size=n)}

    return draw


def clusters(treated, count, uneven=False):
    """Of 20 rows, or else of 2 to 100. Half the variance lies between them."""

    def draw(rng):
        sizes = rng.permutation(np.geomspace(2, 100, count)).astype(int) if uneven else 20
        g = np.arange(count).repeat(sizes)
        return {
            "g": g,
            "x": (g < treated) * 1,
            "y": rng.normal(size=count)[g] + rng.normal(size=len(g)),
        }

    return draw


def strata(count, size, weight, rest=260):
    def draw(rng):
        s = np.append(np.arange(count).repeat(size), [count] * rest).astype(int)
        return {
            "s": s.astype(str),
            "w": np.where(s < count, weight, 1),
            "y": rng.normal(size=len(s)),
        }

    return draw


def rows(n, kind="normal"):
    def draw(rng):
        return {"y": rng.normal(size=n) if kind == "normal" else rng.exponential(size=n) - 1}

    return draw


def skewed_clusters(count):
    def draw(rng):
        g = np.arange(count).repeat(20)
        return {"g": g, "y": rng.exponential(size=count)[g] - 1 + rng.normal(size=len(g))}

    return draw


def uneven_strata(rng):
    """The smallest stratum has most of the variance."""
    s = np.repeat([0, 1, 2], [4, 12, 60])
    return {"s": s.astype(str), "w": np.take([30, 5, 1], s), "y": rng.normal(size=len(s))}


def domain(size):
    """So many of 200 people, in 10 strata with unlike weights, are in the domain."""

    def draw(rng):
        s, inside = np.arange(200) // 20, rng.permutation(200) < size
        return {"s": s.astype(str), "w": 1 + s / 3, "inside": inside, "y": rng.normal(size=200)}

    return draw


def series(n, correlation):
    def draw(rng):
        y = scipy.signal.lfilter([1], [1, -correlation], rng.normal(size=n + 100))[100:]
        return {"t": np.arange(n), "y": y}

    return draw


def share(chance, n):
    """In a survey, there are 10 strata with weights from 1 to 4, and clusters of 5 rows."""

    def draw(rng):
        s, y = np.arange(n) * 10 // n, (rng.random(n) < chance) * 1
        return {"s": s.astype(str), "g": np.arange(n) // 5, "w": 1 + s / 3, "y": y, "truth": chance}

    return draw


def correlated(rng):
    x, noise = rng.normal(size=(2, 12))
    return {"x": x, "y": 0.6 * x + 0.8 * noise, "truth": 0.6}


def spread(rng):
    return {"y": rng.normal(size=12), "truth": 1.0}


def unlike_strata(rng):
    s = np.arange(6) // 2
    return {"s": s.astype(str), "w": np.ones(6), "y": 5 * (s - 1) + rng.normal(size=6)}


def overdispersed(rng):
    return {"x": rng.normal(size=100), "y": rng.negative_binomial(0.5, 0.1, 100)}


def events(rng):
    return {"x": rng.normal(size=100), "y": (rng.random(100) < 0.2) * 1}


def seeded(splitter, **options):
    return partial(splitter, times=TIMES, by="sample", seed=1, **options)


def interval(method, statistic, splitter=tr.bootstraps, **options):
    return lambda df: method(seeded(splitter, **options)(df), statistic)


def survey(method, **options):
    design = {"weights": "w", "strata": ["sample", "s"]}
    return interval(method, MEAN, tr.survey_bootstraps, **design, **options)


def of_domain(method):
    """A domain belongs to one survey, so each sample needs a table of its own."""

    def call(df):
        tables = (
            tr.survey_bootstraps(own, "w", TIMES, strata="s", by=["sample", "inside"], seed=seed)
            for seed, own in enumerate(df.partition_by("sample"))
        )
        return pl.concat(method(table.filter(inside=True), MEAN) for table in tables)

    return call


def regression(**options):
    return seeded(tr.reg_intervals, formula="y ~ x", **options)


def shuffled(statistic, **options):
    return lambda df: tr.p_value(seeded(tr.permutations, permute="x", **options)(df), statistic)


def compared(times):
    def call(df):
        boots = tr.bootstraps(df, times, by="sample", seed=1)
        return tr.compare_models(tr.fit_resamples(boots, {"a": "y ~ a", "b": "y ~ b"}))

    return call


def twins(rng):
    a, b, noise = rng.normal(size=(3, 200))
    return {"a": a, "b": b, "y": a + b + noise}


WEIGHTED, SLOPE = stats.mean("y", weights="w"), stats.ols("y ~ x")
SURVEY, CORRELATION = survey(tr.int_pctl), stats.corr("x", "y")
AWKWARD = [
    ("arms of 100 and 900, twice the spread", arms(100, 900, 2), "`p_value`", shuffled(GAP)),
    ("arms of 20 and 80, three times", arms(20, 80, 3), "`p_value`", shuffled(GAP)),
    ("the same", arms(20, 80, 3), "`p_value` of `stats.ols`", shuffled(SLOPE)),
    ("the same, skewed", arms(20, 80, 3, "skewed"), "`p_value`", shuffled(GAP)),
    ("the same, skewed", arms(20, 80, 3, "skewed"), "`int_t`", interval(tr.int_t, GAP)),
    ("arms of 20 and 80, five times", arms(20, 80, 5), "`p_value`", shuffled(GAP)),
    (
        "noise grows with a normal x, 50 rows",
        fan(50, "normal"),
        "`p_value` of `stats.corr`",
        shuffled(CORRELATION),
    ),
    ("the same", fan(50, "normal"), "`reg_intervals`", regression()),
    ("the same, exponential x, 100 rows", fan(100, "exponential"), "`reg_intervals`", regression()),
    ("the same, lognormal x, 50 rows", fan(50, "lognormal"), "`reg_intervals`", regression()),
    (
        "overdispersed counts, 100 rows",
        overdispersed,
        "`reg_intervals`, Poisson",
        regression(model="poisson"),
    ),
    ("20 events in 100 rows", events, "`reg_intervals`, logit", regression(model="logit")),
    ("3 of 6 clusters treated", clusters(3, 6), "`reg_intervals`", regression(group="g")),
    ("5 of 10 clusters treated", clusters(5, 10), "`reg_intervals`", regression(group="g")),
    ("3 of 20 clusters treated", clusters(3, 20), "`reg_intervals`", regression(group="g")),
    ("1 of 20 clusters treated", clusters(1, 20), "`reg_intervals`", regression(group="g")),
    (
        "5 of 10 uneven clusters treated",
        clusters(5, 10, True),
        "`reg_intervals`",
        regression(group="g"),
    ),
    ("the same", clusters(5, 10, True), "`p_value`", shuffled(GAP, group="g")),
    (
        "mean of 6 clusters",
        clusters(0, 6),
        "`int_t`",
        interval(tr.int_t, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "the same",
        clusters(0, 6),
        "`int_pctl`",
        interval(tr.int_pctl, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "the same",
        clusters(0, 6),
        "`int_bca`",
        interval(tr.int_bca, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "mean of 12 clusters",
        clusters(0, 12),
        "`int_pctl`",
        interval(tr.int_pctl, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "mean of 4 clusters",
        clusters(0, 4),
        "`int_pctl`",
        interval(tr.int_pctl, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "the same",
        clusters(0, 4),
        "`int_t`",
        interval(tr.int_t, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "mean of 10 uneven clusters",
        clusters(0, 10, True),
        "`int_t`",
        interval(tr.int_t, MEAN, tr.group_bootstraps, group="g"),
    ),
    (
        "30 strata of 2 at weight 50, one of 260",
        strata(30, 2, 50),
        "`int_pctl`",
        interval(tr.int_pctl, WEIGHTED, strata="s"),
    ),
    ("the same", strata(30, 2, 50), "`int_t`", interval(tr.int_t, WEIGHTED, strata="s")),
    ("the same", strata(30, 2, 50), "`survey_bootstraps`, `int_pctl`", SURVEY),
    (
        "3 strata of 2 at weight 1, one of 260",
        strata(3, 2, 1),
        "`int_pctl`",
        interval(tr.int_pctl, WEIGHTED, strata="s"),
    ),
    ("8 strata of 2", strata(8, 2, 1, 0), "`survey_bootstraps`, `int_pctl`", SURVEY),
    (
        "the same",
        strata(8, 2, 1, 0),
        "`survey_bootstraps`, `int_t`",
        survey(tr.int_t),
    ),
    ("3 strata of 2, with unlike means", unlike_strata, "`survey_bootstraps`, `int_pctl`", SURVEY),
    (
        "mean of 50 rows",
        fan(50, "normal"),
        "`bayesian_bootstraps`, `int_pctl`",
        interval(tr.int_pctl, MEAN, tr.bayesian_bootstraps),
    ),
    (
        "the same",
        fan(50, "normal"),
        "`bayesian_bootstraps`, `int_t`",
        interval(tr.int_t, MEAN, tr.bayesian_bootstraps),
    ),
    ("two equal models, 25 bootstraps", twins, "`compare_models`", compared(25)),
    ("the same, 200 bootstraps", twins, "`compare_models`", compared(200)),
]

ALL = [tr.int_pctl, tr.int_bca, tr.int_t]
NO_BCA = [tr.int_pctl, tr.int_t]
OF_ROWS = partial(interval, statistic=MEAN)
OF_GROUPS = partial(OF_ROWS, splitter=tr.group_bootstraps, group="g")
OF_GAP = partial(OF_GROUPS, statistic=GAP)
IN_ARMS = partial(OF_GAP, strata="x")


def of_blocks(length):
    return partial(OF_ROWS, splitter=tr.block_bootstraps, block_length=length, index="t")


# Each is the data's name, how it is drawn, the methods, and what makes a study of a method.
FEW_UNITS = [
    *((f"mean of {n} normal rows", rows(n), ALL, OF_ROWS) for n in (6, 8, 15, 30)),
    ("mean of 10 exponential rows", rows(10, "skewed"), ALL, OF_ROWS),
    ("mean of 8 skewed clusters", skewed_clusters(8), ALL, OF_GROUPS),
    *((f"{k} of 30 clusters treated, in strata", clusters(k, 30), ALL, IN_ARMS) for k in (5, 3, 2)),
    ("3 of 30 clusters treated, without strata", clusters(3, 30), ALL, OF_GAP),
    (
        "strata of 4, 12 and 60 at weights 30, 5 and 1",
        uneven_strata,
        ALL,
        partial(interval, statistic=WEIGHTED, strata="s"),
    ),
    ("those strata as a survey", uneven_strata, NO_BCA, survey),
    *((f"a survey's domain of {n} people", domain(n), NO_BCA, of_domain) for n in (5, 15)),
    ("AR(1) at 0.7, 120 rows, blocks of 12", series(120, 0.7), NO_BCA, of_blocks(12)),
    ("AR(1) at 0.7, 120 rows, blocks of 30", series(120, 0.7), NO_BCA, of_blocks(30)),
    ("AR(1) at 0.5, 60 rows, blocks of 12", series(60, 0.5), NO_BCA, of_blocks(12)),
]
BOUNDED = [
    *(
        (f"a share of {chance:.0%} in {n} rows", share(chance, n), method, call)
        for chance, n in [(0.01, 100), (0.03, 100), (0.01, 400), (0.02, 200)]
        for method, call in [
            ("`int_t`", OF_ROWS(tr.int_t)),
            ("`survey_bootstraps`, `int_t`", survey(tr.int_t, group="g")),
        ]
    ),
    ("a correlation of 0.6, 12 rows", correlated, "`int_t`", interval(tr.int_t, CORRELATION)),
    ("a standard deviation, 12 rows", spread, "`int_t`", interval(tr.int_t, stats.std("y"))),
]


def error_rate(call, draw):
    """As text. An interval that is missing is no error, and is counted apart."""
    df = stacked(draw)
    truth = df["truth"][0] if "truth" in df.columns else 0
    table = call(df).fill_nan(None).group_by("sample").last()
    if "lower" in table.columns:
        is_wrong = (table["lower"] > truth) | (table["upper"] < truth)
    else:
        is_wrong = table["p_value"] <= 0.05
    missing = is_wrong.null_count()
    return f"{is_wrong.mean():.1%}" + (f" ({missing} refused)" if missing else "")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = "".join(sys.argv[1:])
    heading("Data", *(f"`{method.__name__}`" for method in ALL))
    for name, draw, methods, study_of in FEW_UNITS:
        if wanted in name:
            line(name, *(error_rate(study_of(m), draw) if m in methods else "" for m in ALL))
    for studies in (BOUNDED, AWKWARD):
        heading("Data", "Method", "Wrong at 5%")
        for name, draw, method, call in studies:
            if wanted in name + method:
                line(name, method, error_rate(call, draw))
