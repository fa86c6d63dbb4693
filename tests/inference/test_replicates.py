"""Too few replicates, infinite ones, and stopping part of the way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidyresample as tr
from tests.support import lines, only, quiet
from tidyresample import stats
from tidyresample.plans.bootstraps import Multinomial
from tidyresample.running.runner import Runner
from tidyresample.statistics.replicates import quantiles

METHODS = [tr.int_pctl, tr.int_t, tr.int_bca]
MEAN = stats.mean("x")


@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(0, 1))
def test_finite_quantiles_equal_numpy(values, level):
    expected = np.quantile(values, [level])
    (ours,) = quantiles(np.sort([[*values, np.nan]]), np.array([len(values)]), np.array([level]))
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize("interval", METHODS)
def test_levels_that_the_replicates_cannot_give_are_refused(make, interval):
    df = make({"x": np.arange(20.0), "y": np.arange(20) % 3})
    with pytest.raises(ValueError, match="25 replicates are too few.*`times` to 1,000"):
        interval(tr.bootstraps(df), MEAN)
    with pytest.raises(ValueError, match="`times` to 50,000"):
        interval(tr.bootstraps(df, 1000), MEAN, [0.05, 0.001])
    with pytest.raises(ValueError, match="for a 95% interval, pass alpha=0.05"):
        interval(tr.bootstraps(df, 1000), MEAN, 0.95)


def test_too_few_usable_replicates_give_no_limits(make):
    def statistic(split):
        return {"all": split.seed, "few": split.seed if split.id[-1] in "0t" else np.nan}

    with pytest.warns(tr.ResampleWarning, match="'few': 20 replicates are too few"):
        result = tr.int_pctl(tr.bootstraps(make({"x": [1, 2, 3]}), 200, seed=1), statistic)
    assert lines(result, "lower", "upper", "n")[1] == (None, None, 20)


@pytest.mark.parametrize("interval", METHODS)
def test_a_risk_ratio_can_have_no_upper_limit(make, interval):
    treated, control = (np.arange(30) < 6) * 1.0, (np.arange(30) == 29) * 1.0
    boots = tr.bootstraps(make({"treated": treated, "control": control}), 1000, seed=1)
    built_in = stats.ratio("treated", "control")

    def own(split):
        top, bottom = (each[split.analysis_rows].mean() for each in (treated, control))
        with np.errstate(all="ignore"):
            return {"estimate": top / bottom, "std_error": 1.0}

    with quiet():
        for result in (only(interval(boots, each)) for each in (built_in, own)):
            assert (result["estimate"], result["upper"]) == (pytest.approx(6), np.inf)
            assert -np.inf < result["lower"] < 6
            assert result["n"] > 990


def test_an_infinite_limit_is_drawn_as_an_arrow(make):
    row = {"term": "ratio", "estimate": 6.0, "lower": 1.0, "upper": np.inf, "alpha": 0.05}
    ax = tr.plot_intervals(make({name: [cell] for name, cell in row.items()} | {"method": ["BCa"]}))
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [1, 6.5]
    assert ax.lines[0].get_marker() == ">"
    pytest.importorskip("matplotlib.pyplot").close(ax.figure)


def test_a_replicate_with_no_variance_has_an_infinite_t_statistic(make):
    result = only(tr.int_t(tr.bootstraps(make({"x": [2] + [0] * 29}), 500, seed=1), MEAN))
    assert (result["upper"], result["n"]) == (np.inf, 500)


def test_a_missing_standard_error_shows_the_shape_to_return(make):
    boots = tr.bootstraps(make({"x": [1, 2, 3]}), 100, seed=1)
    with pytest.raises(ValueError, match=r'\{"estimate": \.\.\., "std_error": \.\.\.\}'):
        tr.int_t(boots, lambda split: {"mean": split.seed, "std_error": split.seed / 2})


def test_an_interrupt_drops_the_queued_batches(make, monkeypatch):
    drawn, counts = [], Multinomial.counts

    def interrupt(self, outcomes, total, step, unit):
        if unit == "batch":
            raise KeyboardInterrupt
        return outcomes

    monkeypatch.setattr(Multinomial, "counts", lambda *a: drawn.extend(a[1]) or counts(*a))
    monkeypatch.setattr(Runner, "with_progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tr.int_pctl(tr.bootstraps(make({"x": np.arange(200_000.0)}), 5000), MEAN, n_jobs=2)
    assert len(drawn) < 2500


def test_infinite_replicates_never_narrow_a_t_interval(make):
    df = make({"treated": (np.arange(30) < 6) * 1.0, "control": (np.arange(30) >= 27) * 1.0})
    boots, ratio = tr.bootstraps(df, 2000, seed=1), stats.ratio("treated", "control")
    with pytest.warns(tr.ResampleWarning, match="infinite and have no t statistic"):
        result = only(tr.int_t(boots, ratio))
    assert result["lower"] <= only(tr.int_pctl(boots, ratio))["lower"]
    assert (result["upper"], result["n"]) == (np.inf, 2000)
