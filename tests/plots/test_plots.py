"""What the pictures show."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates, rc_context
from matplotlib.figure import Figure

import tidyresample as tr
from tests.catalogue import TABLES, columns
from tests.support import lines, numbered


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def painted(ax, part):
    """For each split and stripe, the share of the band that has the part's colour."""
    legend = ax.get_legend()
    colour = legend.get_patches()[
        [text.get_text() for text in legend.get_texts()].index(part)
    ].get_facecolor()
    image = np.asarray(ax.images[0].get_array())
    bands = image.reshape(round(ax.get_ylim()[0] + 0.42), -1, *image.shape[1:])
    return np.isclose(bands, colour).all(axis=3).sum(axis=1) / bands[..., 3].sum(axis=1).max()


@pytest.mark.parametrize(
    "make",
    [pl.DataFrame, pytest.param(pd.DataFrame, marks=pytest.mark.slow)],
    ids=["polars", "pandas"],
)
@pytest.mark.parametrize("name", TABLES)
def test_every_table_can_be_drawn(make, name):
    rs = TABLES[name](make(columns()))
    ax = Figure().subplots()
    assert tr.plot_splits(rs, ax=ax) is ax
    assert (labels(ax) or [ax.child_axes[0].get_title()])[0] == rs[0].id


def test_each_row_has_its_parts_colour():
    rs = tr.bootstraps(numbered(pl.DataFrame, 30), 4, seed=1)
    counts, ax = (
        np.array([np.bincount(split.analysis_rows, minlength=30) for split in rs]),
        tr.plot_splits(rs),
    )
    for part, expected in {
        "assessment": counts == 0,
        "analysis": counts == 1,
        "analysis, twice or more": counts > 1,
    }.items():
        np.testing.assert_array_equal(painted(ax, part), expected)


def test_many_rows_and_splits_are_summarised():
    ax = tr.plot_splits(tr.mc_cv(numbered(pl.DataFrame, 120_000), times=5000, seed=1))
    assert painted(ax, "assessment").shape == (40, 400)
    assert painted(ax, "assessment").mean() == pytest.approx(0.25, abs=0.01)
    assert "40 of 5,000 splits" in ax.get_title("left")


def test_one_assessed_row_in_many_is_still_visible():
    ax = tr.plot_splits(tr.rolling_origin(numbered(pl.DataFrame, 100_000), 1000, skip=20_000))
    assert (painted(ax, "assessment").max(axis=1) > 0).all()


def test_time_splits_have_a_time_axis(make):
    ax = tr.plot_splits(TABLES["sliding_period"](make(columns())))
    assert [f"{dates.num2date(end):%F %H}" for end in ax.get_xlim()] == [
        "2023-12-31 12",
        "2024-01-30 12",
    ]
    assert np.flatnonzero(painted(ax, "assessment")[0]).tolist() == list(range(7, 14))


def test_windows_are_solid_across_holes_and_shared_stripes():
    t = np.delete(np.arange(3000), np.s_[500:600])
    ax = tr.plot_splits(tr.rolling_origin(pl.DataFrame({"t": t}), 1001, 333, skip=400, index="t"))
    shares = [painted(ax, part) for part in ("analysis", "assessment", "unused")]
    assert set(np.unique(shares)) == {0, 1}
    assert (sum(shares) == 1).all()


def test_blank_stretches_are_in_the_legend():
    df = pl.DataFrame({"s": list("aaaaaabbb"), "t": [0, 1, 2, 3, 4, 5, 3, 4, 5]})
    ax = tr.plot_splits(tr.rolling_origin(df, 2, index="t", by="s"))
    assert ax.get_legend().get_texts()[-1].get_text() == "no rows"
    assert painted(ax, "analysis")[-1].tolist() == [0, 0, 0, 1, 1, 0]


def test_purged_and_embargoed_rows_are_told_apart():
    df = pl.DataFrame({"t": np.arange(12), "end": np.arange(12) + 2})[::-1]
    rs = tr.purged_cv(df, "t", 3, "end", embargo=1)
    for table in (rs, tr.from_tidy(df, rs.tidy())):
        ax, letters = tr.plot_splits(table), np.full((3, 12), " ")
        for letter, part in zip(
            "ATpe", ["analysis", "assessment", "purged", "embargoed"], strict=True
        ):
            letters[painted(ax, part) == 1] = letter
        assert list(map("".join, letters)) == ["TTTTppeAAAAA", "AAppTTTTppeA", "AAAAAAppTTTT"]


def test_short_parts_of_a_long_series_keep_their_order():
    df = pl.DataFrame({"t": np.arange(40_000), "end": np.arange(40_000) + 1})
    ax = tr.plot_splits(tr.purged_cv(df, "t", 3, "end", embargo=1)[:1])
    parts = ["assessment", "purged", "embargoed", "analysis"]
    firsts = [painted(ax, part)[0].argmax() for part in parts]
    assert firsts == sorted(set(firsts))


def test_strata_and_groups_are_drawn_as_named_blocks(make):
    df = make({"y": list("baaabaaabaaa")})
    stratified, plain = (tr.vfold_cv(df, 3, strata=strata, seed=1) for strata in ("y", None))
    axes = [tr.plot_splits(stratified), tr.plot_splits(plain, "y")]
    assert [ax.get_title("left") for ax in axes] == [
        "3-fold cross-validation, stratified by y",
        "3-fold cross-validation",
    ]
    assert painted(axes[0], "assessment")[:, 9:].sum(axis=1).tolist() == [1, 1, 1]
    axes.append(tr.plot_splits(tr.group_vfold_cv(df, "y")))
    assert painted(axes[2], "assessment")[1].tolist() == [0] * 9 + [1] * 3
    for ax in axes:
        assert [(t.get_text(), t.get_position()[0]) for t in ax.get_xticklabels()] == [
            ("a", 4),
            ("b", 10),
        ]


def test_balance_has_the_same_axis_with_and_without_strata():
    df = pl.DataFrame({"y": np.arange(600) % 5 == 0, "z": [*"abcde"] * 120})
    for name in ("y", "z"):
        tables = (tr.vfold_cv(df, 5, strata=strata, seed=1) for strata in (name, None))
        assert len({tr.plot_balance(rs, name).get_xlim() for rs in tables}) == 1


def test_balance_and_intervals_plot_their_tables(make):
    df = make(columns())
    rs = tr.vfold_cv(df, 4, seed=1)
    shares = [
        share for part, share in lines(rs.balance("y"), "part", "share") if part == "assessment"
    ]
    assert (
        tr.plot_balance(rs, "y").collections[0].get_offsets()[:, 0].tolist()
        == shares[::2] + shares[1::2]
    )
    table = tr.int_pctl(tr.bootstraps(df, 200, by="shop", seed=1), tr.stats.mean("x"))
    ax = tr.plot_intervals(table)
    assert [tuple(segment[:, 0]) for segment in ax.collections[0].get_segments()] == lines(
        table, "lower", "upper"
    )
    assert labels(ax) == ["north", "south"]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("shop", "mean(x)")


def test_users_text_is_not_read_as_mathematics():
    broken = r"$\oops{$ \$"
    df = pl.DataFrame({broken: np.arange(20.0), "k": [broken] * 20})
    for ax in (
        tr.plot_splits(tr.rolling_origin(df, index=broken, by="k")),
        tr.plot_splits(tr.permutations(df, broken)),
        tr.plot_balance(tr.vfold_cv(df, 2, strata="k")),
        tr.plot_intervals(tr.int_pctl(tr.bootstraps(df, 200), tr.stats.mean(broken))),
    ):
        with rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert broken in svg.getvalue()
