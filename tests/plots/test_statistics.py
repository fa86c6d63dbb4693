"""What the pictures of intervals and of replicates show."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure

import tidyresample as tr
from tests.catalogue import columns
from tests.support import col, lines
from tidyresample import stats

BOTH = {"mean": stats.mean("x"), "median": stats.median("x")}


def texts(artists):
    return [artist.get_text() for artist in artists]


def bars(ax):
    edges = [bar.get_x() for bar in ax.patches]
    return [bar.get_height() for bar in ax.patches], [*edges, edges[-1] + ax.patches[0].get_width()]


def test_a_few_terms_share_each_segments_line(make):
    table = tr.int_pctl(tr.bootstraps(make(columns()), 200, by="shop", seed=1), BOTH)
    ax = tr.plot_intervals(table)
    assert texts(ax.get_yticklabels()) == ["north", "south"]
    assert texts(ax.get_legend().get_texts()) == ["mean", "median"]
    drawn = [[tuple(bar[:, 0]) for bar in each.get_segments()] for each in ax.collections]
    assert drawn == [lines(table, "lower", "upper")[start::2] for start in (0, 1)]


def test_a_segment_with_many_terms_is_named_once():
    quantiles = {name: stats.quantile("x", (i + 2) / 8) for i, name in enumerate("abcde")}
    table = tr.int_pctl(tr.bootstraps(pl.DataFrame(columns()), 200, by="shop", seed=1), quantiles)
    labels = texts(tr.plot_intervals(table).get_yticklabels())
    assert labels == ["north / a", *"bcde", "south / a", *"bcde"]


def test_each_panel_holds_its_own_replicates_and_estimate():
    boots = tr.bootstraps(pl.DataFrame(columns()), 200, by="shop", seed=1)
    panels, table = tr.plot_distribution(boots, BOTH).figure.axes, tr.int_pctl(boots, BOTH)
    replicates = lines(boots.collect(BOTH), "shop", "term", "estimate")
    for ax, (*key, estimate) in zip(panels, lines(table, "shop", "term", "estimate"), strict=True):
        assert [ax.get_title("left"), ax.get_xlabel()] == key
        assert ax.lines[0].get_xdata()[0] == estimate
        heights, edges = bars(ax)
        own = [value for *own_key, value in replicates if own_key == key]
        assert (sum(heights), heights) == (200, np.histogram(own, edges)[0].tolist())


def test_proportions_leave_no_empty_bars_in_the_middle():
    boots = tr.bootstraps(pl.DataFrame({"x": np.arange(60) % 2}), 2000, seed=1)
    heights, edges = bars(tr.plot_distribution(boots, stats.mean("x"), ax=Figure().subplots()))
    np.testing.assert_allclose(np.diff(edges), 1 / 60)
    assert min(heights[5:-5]) > 0


def test_replicates_that_cannot_be_drawn_are_counted():
    boots = tr.bootstraps(pl.DataFrame({"top": [1.0] * 9, "bottom": [1.0] + [0] * 8}), 100, seed=1)
    ratio = stats.ratio("top", "bottom")
    infinite = np.isinf(col(boots.collect(ratio), "estimate")).sum()
    assert f"{infinite} of 100 not shown" in tr.plot_distribution(boots, ratio).get_xlabel()
    assert bars(tr.plot_distribution(boots, stats.mean("top")))[0] == [100]


def test_a_shuffled_regression_shows_the_tested_t_statistic():
    data = columns()
    perms = tr.permutations(pl.DataFrame(data), "g", 50, seed=1)
    (ax,) = tr.plot_distribution(perms, stats.ols("x ~ id + g")).figure.axes
    fit = sm.OLS(data["x"], sm.add_constant(np.column_stack([data["id"], data["g"]]))).fit(
        cov_type="HC1"
    )
    assert ax.get_xlabel() == "t statistic of g"
    assert ax.lines[0].get_xdata()[0] == pytest.approx(fit.tvalues[2])


def test_limits_of_the_distribution_plot():
    df = pl.DataFrame(columns())
    figure = tr.plot_distribution(tr.bootstraps(df, 9, by="g", seed=1), BOTH["mean"]).figure
    assert (len(figure.axes), figure.texts[0].get_text()[-15:]) == (12, "first 12 panels")
    with pytest.raises(ValueError, match="must hold bootstrap replicates"):
        tr.plot_distribution(tr.vfold_cv(df), BOTH)
    with pytest.raises(ValueError, match="room for one panel, but there are 2"):
        tr.plot_distribution(tr.bootstraps(df), BOTH, ax=Figure().subplots())
