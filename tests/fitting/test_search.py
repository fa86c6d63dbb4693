"""Kinds of grid, shared steps, racing, and the score of the choosing itself."""

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.support import col, lines, only

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3)) + 5
DATA = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": X @ [1, 2, 0] + RNG.normal(size=120)}
SHOPS = DATA | {"shop": np.arange(120) % 2}
ALPHAS = {"alpha": [0.01, 0.1, 1, 100, 1000]}


@pytest.fixture
def folds(make):
    return tr.vfold_cv(make(DATA), 4, seed=1)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_a_sampler_a_list_and_a_frame_give_the_same_candidates(make, folds):
    sampler = ParameterSampler(
        {"alpha": stats.loguniform(0.1, 99), "solver": ["svd", "lsqr"]}, 4, random_state=1
    )
    listed = list(sampler)
    frame = make({name: [each[name] for each in listed] for name in ("solver", "alpha")})
    tables = [
        tr.collect_metrics(tr.tune_grid(folds, Ridge(), grid, "y", metrics="mae"))
        for grid in (sampler, listed, frame)
    ]
    assert lines(tables[0]) == lines(tables[1]) == lines(tables[2])
    assert lines(tables[0], "alpha", "solver") == [
        (each["alpha"], each["solver"]) for each in listed
    ]


class Overwriting(TransformerMixin, BaseEstimator):
    """It writes into its input, and counts its fits."""

    fits = 0

    def __init__(self, power=1):
        self.power = power

    def fit(self, features, y):
        type(self).fits += 1
        self.shift_ = y.mean()
        return self

    def transform(self, features):
        features[:, 0] = (features[:, 0] + self.shift_) ** self.power
        return features


def steps(last, power=1):
    return make_pipeline(
        StandardScaler(), Overwriting(), PCA(2, copy=False), Overwriting(power), last
    )


@pytest.mark.parametrize("options", [{}, {"keep_models": True}, {"weights": "c"}])
def test_shared_steps_are_fitted_once_and_change_nothing(folds, options):
    models = {
        f"{last} {power}": steps(clone(last), power)
        for last in (Ridge(copy_X=False), Lasso(0.1, copy_X=False))
        for power in (1, 2)
    }
    Overwriting.fits = 0
    together = tr.fit_resamples(folds, models, "y", **options)
    assert Overwriting.fits == 3 * len(folds)
    apart = tr.bind_fits(
        {n: tr.fit_resamples(folds, each, "y", **options) for n, each in models.items()}
    )
    assert col(tr.collect_predictions(together), "prediction") == pytest.approx(
        col(tr.collect_predictions(apart), "prediction"), rel=1e-9
    )
    new = folds[0].assessment()
    assert lines(tr.refit(together).predict(new)) == lines(tr.refit(apart).predict(new))


def test_a_kept_model_has_all_its_steps(folds):
    pipeline, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 9]}
    split = tr.tune_grid(folds, pipeline, grid, "y", keep_models=True)[0]
    first, second = split["model"].values()
    assert first[0] is not second[0]
    assert second[0].mean_ == pytest.approx(X[split.analysis_rows].mean(axis=0))


def by_split(fits, count):
    return np.reshape(
        col(tr.collect_metrics(fits, summarize=False), "estimate"), (-1, count)
    ).astype(float)


def race_by_hand(scores):
    running, n = np.ones(scores.shape[1], bool), np.full(scores.shape[1], 3)
    for k in range(3, len(scores)):
        leader = np.where(running, scores[:k].mean(axis=0), np.inf).argmin()
        for j in set(np.flatnonzero(running)) - {leader}:
            running[j] = (
                stats.ttest_rel(scores[:k, j], scores[:k, leader], alternative="greater").pvalue
                >= 0.05
            )
        n += running
    return n


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_race_drops_those_that_a_paired_test_puts_behind(make, n_jobs):
    rs = tr.vfold_cv(make(SHOPS), 5, repeats=2, by="shop", seed=1)
    whole = tr.tune_grid(rs, Ridge(), ALPHAS, "y", metrics="mae")
    raced = tr.tune_grid(rs, Ridge(), ALPHAS, "y", metrics="mae", race=True, n_jobs=n_jobs)
    table, scores = tr.collect_metrics(raced), by_split(whole, 5).reshape(2, 10, 5)
    n = np.array(list(map(race_by_hand, scores)))
    assert n.min() < 5
    assert lines(table, "n", "n_failed") == [(each, 0) for each in n.ravel()]
    best = [shop[:, shop.mean(axis=0).argmin()] for shop in scores]
    means = [
        best[i].mean() + (scores[i, :, j] - best[i])[: n[i, j]].mean()
        for i in range(2)
        for j in range(5)
    ]
    assert col(table, "estimate") == pytest.approx(means)
    assert lines(tr.select_best(raced), "n", "corrected") == [(10, None)] * 2
    assert not any(col(tr.collect_metrics(raced, within="shop"), "n_failed"))
    assert len(raced.notes()) == 0


def test_a_race_needs_a_score_for_each_split(make):
    with pytest.raises(ValueError, match="`race` needs a score for each split"):
        tr.tune_grid(tr.loo_cv(make(DATA)), Ridge(), ALPHAS, "y", race=True)


def noise(train, new, seed=0):
    return train["y"].mean() + np.sin(new["a"].to_numpy() * 1000 * (seed + 1))


def choose(scores, one_std_error):
    means = scores.mean(axis=0)
    margin = stats.sem(scores[:, means.argmin()]) if one_std_error and len(scores) > 1 else 0
    return (means <= means.min() + margin).argmax()


@pytest.mark.parametrize("one_std_error", [False, True])
def test_corrected_scores_a_choice_made_on_the_other_folds(make, one_std_error):
    rs = tr.vfold_cv(make(SHOPS), 4, repeats=2, by="shop", seed=1)
    fits = tr.tune_grid(rs, noise, {"seed": range(8)}, "y", metrics="mae")
    scores = by_split(fits, 8).reshape(2, 2, 4, 8)
    expected = [
        np.mean(
            [
                each[k, choose(np.delete(each, k, 0), one_std_error)]
                for each in shop
                for k in range(4)
            ]
        )
        for shop in scores
    ]
    assert col(tr.select_best(fits, one_std_error=one_std_error), "corrected") == pytest.approx(
        expected
    )


def test_corrected_chooses_on_the_earlier_windows(make):
    rs = tr.sliding_window(make(SHOPS), lookback=9, assess_stop=10, step=10, by="shop")
    fits = tr.tune_grid(rs, noise, {"seed": range(8)}, "y", metrics="mae")
    expected = [
        np.mean([shop[k, choose(shop[:k], False)] for k in range(1, 5)])
        for shop in by_split(fits, 8).reshape(2, 5, 8)
    ]
    assert col(tr.select_best(fits), "corrected") == pytest.approx(expected)
    assert col(tr.select_best(fits[::-1]), "corrected") == pytest.approx(expected)


@pytest.mark.parametrize(
    "scheme",
    [
        lambda df: tr.bootstraps(df, 4, seed=1),
        lambda df: tr.sliding_window(df, lookback=30, assess_stop=20, step=10),
        lambda df: tr.loo_cv(df)[:9],
        lambda df: tr.initial_split(df, seed=1),
    ],
)
def test_corrected_is_missing_where_it_cannot_be_known(make, scheme):
    fits = tr.fit_resamples(scheme(make(DATA)), {"a": "y ~ a", "b": "y ~ b"})
    assert only(tr.select_best(fits))["corrected"] is None


def test_one_std_error_takes_the_first_that_is_close(folds):
    fits = tr.tune_grid(folds, Ridge(), {"alpha": [1000, 100, 10, 1, 0.1]}, "y", metrics="mae")
    place = choose(by_split(fits, 5), True)
    assert 0 < place < choose(by_split(fits, 5), False)
    assert only(tr.select_best(fits, one_std_error=True))["alpha"] == [1000, 100, 10, 1, 0.1][place]


def test_two_classes_are_ranked_by_area_unless_metrics_are_named(make):
    rs, grid = tr.vfold_cv(make(DATA | {"y": DATA["y"] > 15}), 3, seed=1), {"C": [0.1, 1]}
    assert (
        only(tr.select_best(tr.tune_grid(rs, LogisticRegression(), grid, "y")))["metric"]
        == "roc_auc"
    )
    named = tr.tune_grid(rs, LogisticRegression(), grid, "y", metrics=["accuracy", "roc_auc"])
    assert only(tr.select_best(named))["metric"] == "accuracy"


def test_a_numeric_parameter_is_drawn_as_a_curve_with_the_drops(make):
    fits = tr.tune_grid(
        tr.vfold_cv(make(DATA), 8, seed=1), Ridge(), ALPHAS, "y", metrics="mae", race=True
    )
    ax, table = tr.plot_metrics(fits), tr.collect_metrics(fits)
    curve, dropped, best = ax.lines
    assert (ax.get_xlabel(), ax.get_xscale()) == ("alpha", "log")
    by_split = np.array(
        lines(tr.collect_metrics(fits, summarize=False), "alpha", "estimate"), float
    )
    scores = {alpha: by_split[by_split[:, 0] == alpha, 1] for alpha in col(table, "alpha")}
    winner = scores[only(tr.select_best(fits))["alpha"]]
    expected = [
        (alpha, winner.mean() + (scores[alpha][:n] - winner[:n]).mean())
        for alpha, n in lines(table, "alpha", "n")
    ]
    assert curve.get_xydata() == pytest.approx(np.array(expected))
    early = [(alpha, str(n)) for alpha, n in lines(table, "alpha", "n") if n < 8]
    assert (
        list(zip(dropped.get_xdata(), (each.get_text() for each in ax.texts), strict=True)) == early
    )
    assert list(best.get_xdata()) == col(tr.select_best(fits), "alpha")


def test_a_hundred_segments_or_candidates_each_get_a_line(make):
    df = make({"shop": np.arange(800) % 100, "x": RNG.normal(size=800), "y": RNG.normal(size=800)})
    fits = tr.fit_resamples(
        tr.vfold_cv(df, 2, by="shop", seed=1), {"flat": "y ~ 1", "line": "y ~ x"}
    )
    labels = [each.get_text() for each in tr.plot_metrics(fits).get_yticklabels()]
    assert labels == [
        f"{shop}: {model}" for shop, model in lines(tr.select_best(fits), "shop", "model")
    ]
    fits = tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), {f"m{i}": "y ~ 1" for i in range(100)})
    assert len(tr.plot_metrics(fits).get_yticklabels()) == 100
