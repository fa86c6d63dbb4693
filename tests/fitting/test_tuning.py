"""Grids, winners and comparisons."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from statsmodels.stats.multitest import multipletests

import tidyresample as tr
from tests.fitting.test_inner_cv import GROUP, apart, inner
from tests.support import col, lines, only, quiet

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(2)
X, SHOP = RNG.normal(size=(120, 2)), RNG.permutation(120) % 3
Y = SHOP * X[:, 0] + RNG.normal(size=120)
COLUMNS = {"shop": SHOP, "a": X[:, 0], "b": X[:, 1], "y": Y}
FORMULAS = {"flat": "y ~ 1", "a": "y ~ a", "both": "y ~ a + b"}


@pytest.fixture(scope="module")
def folds():
    return tr.vfold_cv(pd.DataFrame(COLUMNS), 4, by="shop", seed=1)


def test_each_segment_equals_a_grid_search(folds):
    grid = {"alpha": [0.1, 5, 500], "fit_intercept": [True, False]}
    fits = tr.tune_grid(folds, Ridge(), grid, "y", metrics=["mae", "r2"])
    summary, final = tr.collect_metrics(fits), tr.refit(fits, "r2")
    assert list(summary.columns)[:5] == ["shop", "model", "alpha", "fit_intercept", "metric"]
    assert col(summary, "model")[0] == "alpha=0.1, fit_intercept=True"
    best = lines(tr.select_best(fits, "r2"), "alpha", "fit_intercept", "estimate")
    for shop in range(3):
        own = tr.vfold_cv(folds.data, 4, by="shop", seed=1).filter(shop=shop).as_cv()
        search = GridSearchCV(Ridge(), grid, cv=own, refit=False).fit(X, Y)
        found = col(summary, "estimate")[12 * shop + 1 : 12 * shop + 12 : 2]
        assert found == pytest.approx(search.cv_results_["mean_test_score"])
        assert best[shop] == (*search.best_params_.values(), pytest.approx(search.best_score_))
        theirs = Ridge(**search.best_params_).fit(X[shop == SHOP], Y[shop == SHOP])
        assert final.models[shop].coef_ == pytest.approx(theirs.coef_)
    assert len({line[0] for line in best}) > 1
    least = np.reshape(col(summary, "estimate")[::2], (3, 6)).min(axis=1)
    assert col(tr.select_best(fits), "estimate") == least.tolist()


def test_a_bad_parameter_or_value_fails_in_every_split(make):
    rs = tr.vfold_cv(make(COLUMNS | {"b": np.where(np.arange(120) == 0, np.inf, 0)}), 3, seed=1)
    for alpha, features, message in ((-1, "a", "'alpha' parameter"), (1, "b", "infinity")):
        with quiet():
            fits = tr.tune_grid(rs, Ridge(), {"alpha": [alpha]}, "y", features, on_error="record")
        assert [message in text for text in col(fits.notes(), "message")] == [True] * 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_tuning_and_refits_on_dask_with_progress_and_failures(folds, capsys):
    from dask.distributed import Client, LocalCluster

    def work():
        options = {"on_error": "record", "progress": True}
        with quiet():
            grid = tr.tune_grid(folds, Ridge(), {"alpha": [-1, 1, 50]}, "y", **options)
            tables = grid, tr.fit_resamples(folds, FORMULAS, **options)
            finals = [tr.refit(fits, **options).predict(folds.data) for fits in tables]
            return [*map(lines, [*finals, *map(tr.compare_models, tables), grid.notes()])]

    serial = work()
    assert len(serial[-1]) == 12
    assert "12/12" in capsys.readouterr().err
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        assert work() == serial
        assert cluster.scheduler.n_tasks > 0


def test_parameters_of_any_kind_and_name_get_a_column(make):
    folds = tr.vfold_cv(make(COLUMNS), 4, by="shop", seed=1)
    ridge = Ridge()
    grid = [
        {"model": [ridge], "model__alpha": np.array([2, 2])},
        {"model": [KNeighborsRegressor(3)]},
    ]
    fits = tr.tune_grid(folds[:4], Pipeline([("model", Ridge())]), grid, "y", metrics="mae")
    assert lines(tr.collect_metrics(fits), "model", "model_", "model__alpha") == [
        ("model=Ridge(), model__alpha=2", "Ridge()", 2),
        ("model=Ridge(), model__alpha=2_", "Ridge()", 2),
        ("model=KNeighborsRegressor(n_neighbors=3)", "KNeighborsRegressor(n_neighbors=3)", None),
    ]
    assert vars(ridge) == vars(Ridge())


def test_a_cv_in_a_grid_follows_the_design_or_is_refused():
    rs = tr.group_vfold_cv(pd.DataFrame({"g": GROUP, "a": X[:, 0], "y": Y}), "g", 2, seed=1)
    pipeline = Pipeline([("last", Ridge())])
    for model, grid in ((RidgeCV(), {"cv": [3]}), (pipeline, {"last": [RidgeCV(cv=3)]})):
        for split in tr.tune_grid(rs, model, grid, "y", keep_models=True):
            (fitted,) = split["model"].values()
            assert apart(inner(split, fitted[-1] if model is pipeline else fitted), GROUP)
    with pytest.raises(ValueError, match="`estimator__last__cv` cannot follow.*tune_grid"):
        tr.fit_resamples(rs, GridSearchCV(pipeline, grid, cv=2), "y")


class Shirker(Ridge):
    """Exact where it answers."""

    def predict(self, features):
        if Y.max() in features["copy"].to_list():
            raise ValueError("too hard")
        return features["copy"].to_numpy()


def test_a_candidate_cannot_win_by_failing_on_a_split():
    rs = tr.vfold_cv(pd.DataFrame(COLUMNS | {"copy": Y}), 4)
    models = {"shirker": Shirker(), "honest": "y ~ a"}
    with quiet():
        fits = tr.fit_resamples(rs, models, "y", "copy", on_error="record")
    assert only(tr.compare_models(fits))["n"] == 3
    with pytest.warns(tr.ResampleWarning, match="passed over"):
        assert only(tr.select_best(fits))["model"] == "honest"


def test_parameters_keep_their_types_beside_a_segment_without_a_winner(make):
    def constant(train, new, value=0):
        return np.full(len(new), value) if len(train) > 5 else 1 / 0

    rs = tr.vfold_cv(make({"small": np.arange(30) < 4, "y": [1.0] * 30}), 2, by="small", seed=1)
    with quiet():
        fits = tr.tune_grid(
            rs, constant, {"value": [1, 1.0]}, "y", metrics="mae", on_error="record"
        )
        assert list(map(repr, col(tr.select_best(fits), "value"))) == ["1", "None"]


def test_a_segment_without_a_winner(make):
    df = make(COLUMNS | {"a": np.where(SHOP == 1, np.nan, X[:, 0])})
    with quiet():
        rs = tr.vfold_cv(df, 2, by="shop", seed=1)
        fits = tr.tune_grid(rs, Ridge(), {"alpha": [1, 2]}, "y", on_error="record")
        assert list(tr.refit(fits, on_error="record").models) == [0, 2]
    with pytest.warns(tr.ResampleWarning, match="No candidate can be chosen in '1'"):
        assert lines(tr.select_best(fits), "model", "alpha", "estimate", "n")[1] == (
            None,
            None,
            None,
            0,
        )
    with pytest.raises(ValueError, match="No candidate can be chosen in '1'"):
        tr.refit(fits)


@pytest.mark.parametrize(
    ("reference", "pairs"), [(None, [(1, 0), (2, 0), (2, 1)]), ("a", [(0, 1), (2, 1)])]
)
def test_comparisons_equal_the_corrected_t_test(reference, pairs):
    rs = tr.vfold_cv(pd.DataFrame(COLUMNS), 4, 3, by="shop", seed=1)
    fits, names, expected = tr.fit_resamples(rs, FORMULAS, metrics="mae"), list(FORMULAS), []
    scores = np.reshape(col(tr.collect_metrics(fits, summarize=False), "estimate"), (3, 12, 3))
    for own in scores:
        differences = np.array([own[:, a] - own[:, b] for a, b in pairs])
        mean, error = differences.mean(1), np.sqrt(differences.var(1, ddof=1) * (1 / 12 + 1 / 3))
        adjusted = multipletests(2 * stats.t.sf(abs(mean) / error, 11), method="holm")[1]
        expected += [np.array([mean, *stats.t.interval(0.9, 11, mean, error), adjusted]).T]
    table = tr.compare_models(fits, reference=reference, alpha=0.1)
    found = np.array(lines(table, "difference", "lower", "upper", "p_value"))
    assert found == pytest.approx(np.vstack(expected))
    labels = [(shop, names[a], names[b], 12) for shop in range(3) for a, b in pairs]
    assert lines(table, "shop", "model", "reference", "n") == labels


def test_repeats_do_not_make_a_difference_significant():
    models = {"a": "y ~ a", "both": "y ~ a + b", "same": "y ~ a"}
    fits = tr.fit_resamples(
        tr.vfold_cv(pd.DataFrame(COLUMNS), 5, 300, seed=1), models, metrics="rmse"
    )
    scores = np.reshape(col(tr.collect_metrics(fits, summarize=False), "estimate"), (-1, 3)).T
    assert stats.ttest_rel(*scores[:2]).pvalue < 1e-9
    both, same = col(tr.compare_models(fits, reference="a"), "p_value")
    assert (both > 0.3, same) == (True, 1)


def test_a_segment_whose_splits_are_scored_together_is_not_tested():
    rs = tr.vfold_cv(pd.DataFrame(COLUMNS | {"shop": np.arange(120) < 5}), 5, by="shop", seed=1)
    with pytest.warns(tr.ResampleWarning, match="1 segment cannot be tested"):
        table = tr.compare_models(tr.fit_resamples(rs, FORMULAS))
    assert [p is None for p in col(table, "p_value")] == [False] * 3 + [True] * 3


def test_the_picture_shows_each_estimate_its_error_and_the_winner(folds):
    from matplotlib import pyplot

    fits = tr.fit_resamples(folds, FORMULAS, metrics=["rmse", "rsq"])
    ax, summary = tr.plot_metrics(fits, "rsq"), tr.collect_metrics(fits)
    pyplot.close("all")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == [f"{shop}: {name}" for shop in range(3) for name in FORMULAS]
    bars = sorted((y, a, b) for each in ax.collections for (a, y), (b, _) in each.get_segments())
    expected = [(e - s, e + s) for e, s in lines(summary, "estimate", "std_error")[1::2]]
    assert np.array(bars)[:, 1:] == pytest.approx(np.array(expected))
    winners = [
        f"{shop}: {name}" for shop, name in lines(tr.select_best(fits, "rsq"), "shop", "model")
    ]
    assert [labels[int(y)] for y in ax.lines[-1].get_ydata()] == winners
