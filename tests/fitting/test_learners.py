"""One contract for every kind of model. Each of these fits the same weighted line."""

import pickle
import pickletools

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.catalogue import REARRANGED, TABLES, N, columns
from tests.support import col, lines, quiet, take

pytestmark = pytest.mark.numerical
RNG = np.random.default_rng(1)
DATA = columns() | {"w": RNG.integers(1, 5, N), "kind": np.array(["p", "q", "q"] * (N // 3))}
DATA["z"] = DATA["x"] * np.where(DATA["kind"] == "p", 3, -1) + RNG.normal(size=N)
X, Z, KIND = DATA["x"], DATA["z"], DATA["kind"]
MIN_ROWS = 6


def line(x, z, new, weights=None):
    return np.polyval(np.polyfit(x, z, 1, w=None if weights is None else np.sqrt(weights)), new)


def function(train, new):
    weights = train["w"].to_numpy() if "w" in train.columns else None
    return line(train["x"].to_numpy(), train["z"].to_numpy(), new["x"].to_numpy(), weights)


POOLED = {
    "estimator": (LinearRegression(), {"features": "x"}),
    "pipeline": (make_pipeline(StandardScaler(), LinearRegression()), {"features": "x"}),
    "formula": ("z ~ x", {}),
    "encoded": (LinearRegression(), {"formula": "z ~ x"}),
    "function": (function, {"features": "x"}),
}
KINDS = [(name, by) for name in POOLED for by in (None, "kind")]


def model_of(name, by, **settings):
    model, own = POOLED[name]
    segments = {"by": by, "min_rows": MIN_ROWS, "fallback": True} if by else {}
    return tr.workflow(model, **segments, **own, **settings)


def by_hand(fitted, held, by, weights=None):
    def predict(row):
        own = fitted[KIND[fitted] == KIND[row]]
        rows = own if by and len(own) >= MIN_ROWS else fitted
        return line(X[rows], Z[rows], X[row], None if weights is None else weights[rows])

    return np.array(list(map(predict, held)))


def held_out(rs, by, weights=None):
    regular = (split for split in rs if not split.id.endswith("Apparent"))
    return [by_hand(*(part["id"].to_numpy() for part in each), by, weights) for each in regular]


@pytest.fixture(params=KINDS, ids=lambda kind: f"{kind[0]}-{kind[1]}")
def kind(request):
    return request.param


QUICK_SCHEMES = ("vfold_cv", "bootstraps", "group_mc_cv", "loo_cv", "sliding_index", "manual_rset")
SCHEMES = [
    pytest.param(name, marks=() if name in QUICK_SCHEMES else pytest.mark.slow)
    for name in TABLES
    if name not in (*REARRANGED, "apparent", "nested_cv")
]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_gives_the_predictions_of_a_loop(make, scheme):
    with quiet():
        rs = TABLES[scheme](make(DATA))
    rs = rs[2:8] if len(rs) > 8 else rs[:1] if scheme == "manual_rset" else rs
    if scheme == "manual_rset":
        rs = tr.manual_rset([tr.make_splits(make(DATA), range(20))])
    models = {f"{name} {by}": model_of(name, by) for name, by in KINDS}
    found = tr.collect_predictions(tr.fit_resamples(rs, models, "z", metrics="rmse"))
    expected = [np.concatenate(held_out(rs, by)) for _, by in KINDS]
    assert col(found, "prediction") == pytest.approx(np.concatenate(expected))


@pytest.mark.parametrize("argument", ["weights", "fit_weights"])
def test_weights_reach_the_fit_and_only_weights_reach_the_scores(make, kind, argument):
    rs, weights = tr.vfold_cv(make(DATA), 3, seed=1), DATA["w"]
    if argument == "weights":
        fits = tr.fit_resamples(rs, model_of(*kind), "z", weights="w", metrics="mae")
    else:
        fits = tr.fit_resamples(rs, model_of(*kind, fit_weights="w"), "z", metrics="mae")
    expected = [
        np.average(abs(Z[rows] - own), weights=weights[rows] if argument == "weights" else None)
        for rows, own in zip(
            (s.assessment_rows for s in rs), held_out(rs, kind[1], weights), strict=True
        )
    ]
    assert col(tr.collect_metrics(fits, summarize=False), "estimate") == pytest.approx(expected)


@pytest.mark.slow
def test_workers_change_nothing(make):
    rs = tr.vfold_cv(make(DATA), 3, by="shop", seed=1)
    models = {f"{name} {by}": model_of(name, by) for name, by in KINDS}
    alone, shared = (tr.fit_resamples(rs, models, "z", n_jobs=n) for n in (1, 2))
    assert col(tr.collect_predictions(shared), "prediction") == pytest.approx(
        col(tr.collect_predictions(alone), "prediction")
    )
    assert lines(shared.notes()) == lines(alone.notes())


def test_it_is_compared_chosen_refitted_and_pickled(make, kind):
    df, rows = make(DATA), np.arange(N)
    models = {"flat": "z ~ 1", "line": model_of(*kind)}
    fits = tr.fit_resamples(tr.vfold_cv(df, 4, seed=1), models, "z", metrics="rmse")
    flat, own = col(tr.collect_metrics(fits), "estimate")
    assert col(tr.compare_models(fits), "difference") == pytest.approx([own - flat])
    assert col(tr.select_best(fits), "estimate") == pytest.approx([min(own, flat)])
    stored = pickle.dumps(tr.refit(fits, model="line"))
    assert not any("tidyresample." in str(value) for _, value, _ in pickletools.genops(stored))
    final, expected = pickle.loads(stored), by_hand(rows, rows, kind[1])
    assert col(final.predict(take(df, rows[::-1])), "prediction") == pytest.approx(expected[::-1])
    assert col(final.score(df), "estimate") == pytest.approx(
        [np.sqrt(np.mean((Z - expected) ** 2))]
    )
    assert repr(final).endswith(f"line; held-out rmse {own:.4g}")


def test_it_is_refitted_on_other_rows_with_a_fallback(make, kind):
    df, north = make(DATA), np.arange(0, N, 2)
    fits = tr.fit_resamples(
        tr.vfold_cv(take(df, north[:20]), 2, by="shop", seed=1), model_of(*kind), "z"
    )
    found = np.array(col(tr.refit(fits, data=df, fallback=True).predict(df), "prediction"))
    assert found[north] == pytest.approx(by_hand(north, north, kind[1]))
    assert found[north + 1] == pytest.approx(by_hand(np.arange(N), north + 1, kind[1]))


def test_its_632_error_is_that_of_its_predictions(make, kind):
    boots, rows = tr.bootstraps(make(DATA), 5, seed=1), np.arange(N)
    found = col(tr.error_632(boots, model_of(*kind), "z", loss="squared"), "estimate")
    held = np.concatenate([split.assessment_rows for split in boots])
    losses = np.bincount(held, (Z[held] - np.concatenate(held_out(boots, kind[1]))) ** 2)
    counts = np.bincount(held)
    apparent = np.mean((Z - by_hand(rows, rows, kind[1])) ** 2)
    assert found[:2] == pytest.approx([apparent, np.mean(losses[counts > 0] / counts[counts > 0])])


def test_a_checkpoint_gives_it_back(make, kind, tmp_path):
    rs = tr.vfold_cv(make(DATA), 3, seed=1)
    for _ in range(2):
        fits = tr.fit_resamples(rs, model_of(*kind), "z", checkpoint=tmp_path, keep_models=True)
        found = col(tr.collect_predictions(fits), "prediction")
        assert found == pytest.approx(np.concatenate(held_out(rs, kind[1])))
    assert len(list(tmp_path.iterdir())) == (0 if kind == ("formula", None) else 3)
