"""Replays of results recorded from rsample, with each deliberate difference named."""

import datetime as dt
import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tidyresample as tr
from tests.catalogue import part_rows
from tests.support import col, lines, numbered, quiet, sides


def replaying(topic, only=None):
    cases = json.loads((Path(__file__).parent / "rsample" / f"{topic}.json").read_text())
    cases = [case for case in cases if only is None or case["name"] in only]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def check_sizes(rs, recorded):
    ids = ["_".join(parts) for parts in zip(*recorded["ids"].values(), strict=True)]
    ours = [split.id for split in rs]
    assert (len(rs), [ours[0], ours[-1]] if recorded["ids_truncated"] else ours) == (
        recorded["n_splits"],
        ids,
    )
    sizes = [recorded["analysis_sizes"], recorded["assessment_sizes"]]
    if "exact_sizes" in recorded:  # Difference: floating point costs us no row.
        sizes = [[size] * len(rs) for size in recorded["exact_sizes"]]
    for split, analysis, assessment in zip(rs, *sizes, strict=True):
        assert len(split.analysis()) == analysis
        assert assessment is None or len(split.assessment()) == assessment


@replaying("sizes")
def test_sizes(make, case):
    df, args = numbered(make, case["n"], y=np.arange(case["n"])), dict(case["args"])
    for side in set(args) & {"outside", "inside"}:
        args[side] = partial(getattr(tr, args[side]["function"]), **args[side]["args"])
    call = partial(getattr(tr, case["function"]), df, **args)
    if case["name"] == "vfold_cv/v_equals_n":  # Difference: v == n is allowed.
        assert [len(split.assessment()) for split in call()] == [1] * case["n"]
    elif case.get("error"):
        with pytest.raises(ValueError, match=r"`(v|prop|p|permute)`"):
            call()
    elif case["function"].startswith("initial"):
        parts = [
            case[f"{part}_sizes"][0]
            for part in ("analysis", "validation", "assessment")
            if f"{part}_sizes" in case
        ]
        assert [len(frame) for frame in call()] == case.get("exact_sizes", parts)
    else:
        check_sizes(rs := call(), case)
        for split, inner in zip(rs, case.get("inner", []), strict=False):
            check_sizes(split.inner, inner)


# Each case in which we differ on purpose, with the sorted sizes of our strata.
OUR_STRATA = {
    "there is no `depth`, so small data is still cut at quartiles": {
        "numeric_breaks_reduced": [19, 20, 20, 20],
        "numeric_forty_rows": [10, 10, 10, 10],
        "numeric_too_few_rows": [9, 10, 10, 10],
        "numeric_large_depth": [32, 32, 33, 33],
    },
    "whole numbers that look like labels are classes, and there is no `nunique`": {
        "numeric_ties": [1, 1, 4, 6, 7, 9, 18, 20, 27, 27],
        "six_values_are_binned": [16, 17, 20, 20, 22, 25],
        "nunique_lowered": [20, 20, 25, 35],
    },
    "a value tied across cut points is a stratum of its own": {
        "numeric_zero_inflated": [15, 25, 60],
        "numeric_mostly_zero": [15, 85],
    },
    "rare classes are kept, or pooled with each other and never scattered": {
        "rare_class_absorbed": [5, 95],
        "all_classes_rare": [5] * 12,
        "rare_classes_scattered": [4, 6, 40, 50],
        "pool_raised": [15, 40, 45],
    },
    "missing values are a stratum": {
        "missing_strings": [15, 25, 30],
        "missing_numbers": [10, 22, 22, 23, 23],
    },
}


@replaying("strata")
def test_strata(make, case):
    values, kind = case["x"]["values"], case["x"]["type"]
    x = make({"x": [v if v is None else float(v) for v in values] if kind == "float" else values})[
        "x"
    ]
    if kind == "category":
        levels = case["x"]["levels"]
        x = (
            x.astype(pd.CategoricalDtype(levels))
            if make is pd.DataFrame
            else x.cast(pl.Enum(levels))
        )
    args = {name: value for name, value in case["args"].items() if name in ("breaks", "pool")}
    if case["name"] == "numeric_one_break":  # Difference: one bin would stratify nothing.
        with pytest.raises(ValueError, match="`breaks`"):
            tr.make_strata(x, **args)
        return
    codes = pd.factorize(pd.Series(tr.make_strata(x, **args).to_list()))[0]
    differences = [cases[case["name"]] for cases in OUR_STRATA.values() if case["name"] in cases]
    if differences:
        assert sorted(np.bincount(codes)) == differences[0]
        assert codes.tolist() != case.get("codes")
    else:
        assert codes.tolist() == case["codes"]


def time_frame(make, case):
    if "index" not in case:
        return numbered(make, case["n"])
    kind, values = case["index"]["type"], case["index"]["values"]
    if kind == "datetime":
        times = [dt.datetime.fromisoformat(text).astimezone(dt.UTC) for text in values]
        column = make({"t": times})["t"].dt
        convert = column.tz_convert if make is pd.DataFrame else column.convert_time_zone
        return make({"t": convert(case["index"]["tz"])})
    read = {"date": dt.date.fromisoformat, "float": float, "int": lambda value: value}[kind]
    return make({"t": [read(value) for value in values]})


def time_arguments(case):
    args = {name: math.inf if value == "inf" else value for name, value in case["args"].items()}
    if "index" in case:
        args["index"] = "t"
    unit = {"date": "d", "datetime": "s"}.get(case.get("index", {}).get("type"))
    if case["function"] == "sliding_index" and unit:  # Difference: offsets on times need a unit.
        for name in {"lookback", "assess_start", "assess_stop"} & set(args):
            args[name] = args[name] if args[name] == math.inf else f"{args[name]}{unit}"
    if args.get("period") == "week":  # Difference: our weeks start on Monday, not Thursday.
        args.setdefault("origin", "1970-01-01")
    return args


@pytest.mark.filterwarnings("ignore:.*The last period is partial")
@replaying("time")
def test_time(make, case):
    df, args, quirks = time_frame(make, case), time_arguments(case), case.get("quirks", [])
    call = partial(getattr(tr, case["function"]), df, **args)
    if "lag" in args:  # Difference: there is no `lag`, which assesses rows that were analysed.
        with pytest.raises(TypeError, match="lag"):
            call()
    elif case["name"].endswith("/unsorted"):  # Difference: we sort.
        with quiet():
            assert all(max(col(s.analysis(), "t")) < min(col(s.assessment(), "t")) for s in call())
    elif case.get("error") or {"overlap", "no_splits"} & set(
        quirks
    ):  # Difference: both are errors.
        with pytest.raises(ValueError, match="`"):
            call()
    elif "exact_sizes" in case:  # Difference: floating point costs us no row.
        assert [len(frame) for frame in call()] == case["exact_sizes"]
    elif case["function"].startswith("initial"):
        assert [rows.tolist() for rows in part_rows(call())] == list(case["splits"][0].values())
    else:
        check_windows(call, case)


def check_windows(call, case):
    recorded = [(split["analysis"], split["assessment"]) for split in case["splits"]]
    # Difference: one split for each distinct time, and none with nothing to assess.
    expected = [split for i, split in enumerate(recorded) if split[1] and split not in recorded[:i]]
    if case["name"] == "sliding_index/duplicates_skip_step":  # so `skip` and `step` count times
        every = sides(call(skip=0, step=1))
        assert all(split in every for split in recorded)
        expected = every[case["args"]["skip"] :: case["args"]["step"]]
    if "empty_assessment" in case["quirks"]:
        with pytest.warns(tr.ResampleWarning, match="nothing to assess"):
            rs = call()
    else:
        rs = call()
    assert sides(rs) == expected
    assert len(expected) != len(recorded) or [split.id for split in rs] == case["ids"]


def with_recorded_errors(case, statistic, ids, split):
    errors = [
        term["std_errors"][ids.index(split.id)] if split.id in ids else term["observed_std_error"]
        for term in case["terms"]
    ]
    return {**statistic(split), "std_error": errors}


def recorded_statistic(case):
    if case["statistic"] == "ols":
        return tr.stats.ols("y ~ " + " + ".join(name for name in case["data"] if name != "y"))
    return {
        "mean": tr.stats.mean("x"),
        "median": tr.stats.median("x"),
        "sd": tr.stats.std("x"),
        "ratio_of_means": tr.stats.ratio("y", "x"),
        "correlation": tr.stats.corr("x", "y"),
    }[case["statistic"]]


ONE_OF_EACH_KIND = [
    "mean_whole_ranks",
    "median_flat_jackknife",
    "sd_far_tail",
    "ratio_of_means",
    "correlation",
    "ols_one_predictor",
]


@replaying("intervals", only=ONE_OF_EACH_KIND)
def test_intervals(case):
    check_intervals(pl.DataFrame, case, through_frames=False)


@replaying("intervals", only=["mean_skewed", "median_even"])
def test_intervals_of_ones_own_function(case):
    check_intervals(pl.DataFrame, case, through_frames=True)


@pytest.mark.slow
@replaying("intervals")
def test_every_interval_by_both_routes(case):
    check_intervals(pl.DataFrame, case, through_frames=False)
    check_intervals(pd.DataFrame, case, through_frames=True)


def check_intervals(make, case, through_frames):
    df = make({name: np.array(values, dtype=float) for name, values in case["data"].items()})
    boots = tr.manual_rset([tr.make_splits(df, rows) for rows in case["indices"]])
    built_in = recorded_statistic(case)
    statistic = (lambda split: built_in(split)) if through_frames else built_in
    references = {
        tr.int_pctl: ("rsample", "int_pctl"),
        tr.int_t: ("rsample", "int_t"),
        tr.int_bca: ("scipy", "bca"),
    }
    for interval, (library, method) in references.items():
        limits = [term[library][method] for term in case["terms"]]
        if limits[0] is None:
            continue
        if limits[0]["lower"] is None:  # Difference: a flat jackknife gives limits, not NaN.
            ((lower, upper),) = lines(interval(boots, statistic, case["alpha"]), "lower", "upper")
            assert lower <= case["terms"][0]["observed"] <= upper
            continue
        own = statistic
        if interval is tr.int_t and case["statistic"] in ("sd", "correlation", "ols"):
            # Difference: our standard errors are robust, so these replicates get R's.
            own = partial(with_recorded_errors, case, built_in, [split.id for split in boots])
        with quiet():
            ours = lines(interval(boots, own, case["alpha"]), "estimate", "lower", "upper")
        # Difference: the estimate is the observed value, not the mean of the replicates.
        expected = [
            (t["observed"], each["lower"], each["upper"])
            for t, each in zip(case["terms"], limits, strict=True)
        ]
        np.testing.assert_allclose(ours, expected, rtol=1e-9)
