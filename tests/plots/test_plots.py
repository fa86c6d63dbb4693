"""What the pictures show."""

import io

import numpy as np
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


@pytest.mark.parametrize("name", TABLES)
def test_every_table_can_be_drawn(make, name):
    rs, ax = TABLES[name](make(columns())), Figure().subplots()
    assert tr.plot_splits(rs, ax=ax) is ax
    assert labels(ax)[0] == rs[0].id


def test_each_row_has_its_parts_colour(make):
    rs = tr.bootstraps(numbered(make, 30), 4, seed=1)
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


def test_many_rows_and_splits_are_summarised(make):
    ax = tr.plot_splits(tr.mc_cv(numbered(make, 120_000), times=5000, seed=1))
    assert painted(ax, "assessment").shape == (40, 400)
    assert painted(ax, "assessment").mean() == pytest.approx(0.25, abs=0.01)
    assert "40 of 5,000 splits" in ax.get_title("left")


def test_one_assessed_row_in_many_is_still_visible(make):
    ax = tr.plot_splits(tr.rolling_origin(numbered(make, 100_000), 1000, skip=20_000))
    assert (painted(ax, "assessment").max(axis=1) > 0).all()


def test_time_splits_have_a_time_axis(make):
    ax = tr.plot_splits(TABLES["sliding_period"](make(columns())))
    assert [f"{dates.num2date(end):%F %H}" for end in ax.get_xlim()] == [
        "2023-12-31 12",
        "2024-01-30 12",
    ]
    assert np.flatnonzero(painted(ax, "assessment")[0]).tolist() == list(range(7, 14))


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
    assert labels(ax) == ["north / mean(x)", "south / mean(x)"]


def test_users_text_is_not_read_as_mathematics(make):
    broken = r"$\oops{$ \$"
    df = make({broken: np.arange(20.0), "k": [broken] * 20})
    for ax in (
        tr.plot_splits(tr.rolling_origin(df, index=broken, by="k")),
        tr.plot_splits(tr.permutations(df, broken)),
        tr.plot_balance(tr.vfold_cv(df, 2, strata="k")),
        tr.plot_intervals(tr.int_pctl(tr.bootstraps(df, 200), tr.stats.mean(broken))),
    ):
        with rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert broken in svg.getvalue()
