"""A formula as the estimator, against statsmodels fitted to each analysis set."""

import pickle
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.metrics import median_absolute_error

import tidyresample as tr
from tests.support import col, lines, quiet
from tidyresample.frames import wrap
from tidyresample.frames.formulas import Formula

pytestmark = pytest.mark.numerical
RNG, N = np.random.default_rng(1), 90
X, Z = RNG.normal(size=(2, N))
COLUMNS = {
    "shop": RNG.permutation(np.repeat([0, 1], [54, 36])),
    "t": RNG.permutation(N),
    "x": X,
    "z": Z,
    "kind": RNG.permutation(list("abc") * 30).tolist(),
    "w": RNG.integers(0, 4, N),
    "y": 9 + X + Z**2 + RNG.normal(size=N),
}
SCHEMES = {
    "folds": partial(tr.vfold_cv, v=3, repeats=2, seed=1),
    "holdouts": partial(tr.mc_cv, times=2, seed=1),
    "bootstraps": partial(tr.bootstraps, times=2, apparent=True, seed=1),
    "one out": lambda df, by: tr.loo_cv(df, by=by)[::-13],
    "windows": partial(
        tr.rolling_origin, initial=24, assess=4, skip=6, gap=1, cumulative=False, index="t"
    ),
    "purged": partial(tr.purged_cv, index="t", v=3, embargo=6),
    "reversed": lambda df, by: tr.reverse_splits(tr.vfold_cv(df, 2, by=by, seed=1)),
}


def predictions(rs, formula, **options):
    fits = tr.fit_resamples(rs, formula, metrics=[], **options)
    return np.array(col(tr.collect_predictions(fits), "prediction"), dtype=float)


def theirs(rs, formula, columns=COLUMNS, weights=None):
    data, found = pd.DataFrame(columns), []
    for split in rs.filter(lambda split: not split.id.endswith("Apparent")):
        train, test = data.iloc[split.analysis_rows], data.iloc[split.assessment_rows]
        model = smf.wls(formula, train, weights=train[weights] if weights else 1)
        found += model.fit().predict(test).tolist()
    return pytest.approx(found, rel=1e-9, nan_ok=True)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_design_equals_statsmodels(make, scheme, weights):
    rs = SCHEMES[scheme](make(COLUMNS), by="shop")
    for formula in ("y ~ x + z", "y ~ x + C(kind)"):
        assert predictions(rs, formula, weights=weights) == theirs(rs, formula, weights=weights)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ 0 + x",
        "y ~ 0 + kind + x",
        "np.log(y) ~ x * kind + I(z**2)",
        "y ~ center(x) : z",
        "y ~ bs(z, df=5, lower_bound=-4, upper_bound=4)",
        "y ~ x.clip(0, 1) + abs(z)",
        "y ~ x + I(2 * x) + shop",
    ],
)
def test_formulas_equal_statsmodels(make, formula):
    rs = tr.vfold_cv(make(COLUMNS), 2, by="shop", seed=1)
    with warnings.catch_warnings(action="ignore"):  # statsmodels notes a deficient rank
        assert predictions(rs, formula) == theirs(rs, formula)


def test_only_what_is_sure_to_learn_nothing_is_evaluated_once(make):
    source = wrap(make(COLUMNS))
    plain = ["x", "C(kind, Treatment('b'))", "np.log(abs_)", "I(x > 0):Q('z')", "np.where(x, 1, z)"]
    learned = ["scale(x)", "I(x / np.max(x))", "x.rank()", "I(x @ x)", "np.add.accumulate(x)"]
    found = [Formula(f"y ~ {term}", source).is_row_wise for term in plain + learned]
    assert found == [True] * 5 + [False] * 5


def test_scores_are_those_of_the_same_estimator(make):
    metrics = ["rmse", "rsq", median_absolute_error]
    models = {"formula": "y ~ x + z", "estimator": LinearRegression()}
    for rs in (tr.vfold_cv(make(COLUMNS), 3, seed=1), tr.loo_cv(make(COLUMNS).head(12))):
        fits = tr.fit_resamples(rs, models, "y", ["x", "z"], metrics=metrics, weights="w")
        ours, reference = np.reshape(col(tr.collect_metrics(fits), "estimate"), (2, 3))
        assert ours == pytest.approx(reference)


def test_a_transformed_outcome_is_shown_and_a_dot_skips_keys_and_weights(make):
    df = make({name: COLUMNS[name] for name in ("shop", "x", "w", "y")})
    rs = tr.vfold_cv(df, 2, by="shop", seed=1)
    fits = tr.fit_resamples(rs, "np.log(y) ~ .", weights="w", keep_models=True)
    assert set(col(fits.collect("model"), "term")) == {"Intercept", "x"}
    by_row = tr.collect_predictions(fits, summarize=True)
    assert col(by_row, "np.log(y)") == pytest.approx(np.log(COLUMNS["y"]))


def test_missing_values_are_dropped_from_the_fit_and_counted(make):
    columns = COLUMNS | {"x": np.where(Z > 1, np.nan, X), "y": np.where(X > 1, np.nan, Z + X)}
    columns["z"] = Z**2
    for rs in (tr.vfold_cv(make(columns), 3, seed=1), tr.loo_cv(make(columns))[:12]):
        with pytest.warns(tr.ResampleWarning, match="No prediction for"):
            assert predictions(rs, "y ~ x + z") == theirs(rs, "y ~ x + z", columns)
    with quiet():
        fits = tr.fit_resamples(rs, "y ~ x + z", metrics="mae")
    y, predicted = np.array(lines(tr.collect_predictions(fits), "y", "prediction"), float).T
    assert col(tr.collect_metrics(fits), "estimate") == pytest.approx(
        [np.nanmean(abs(y - predicted))]
    )
    assert len(fits.notes()) == np.isnan(predicted).sum() > 0


@pytest.mark.parametrize("scheme", SCHEMES)
def test_ill_conditioned_columns_keep_their_digits(make, scheme):
    x = np.round(X * 64)
    clean = COLUMNS | {"x": x, "z": np.round(Z * 64)}
    hard = clean | {"x": 1e7 + x, "z": 1e7 + x + clean["z"] / 2**16}
    easy, rs = (SCHEMES[scheme](make(each), by="shop") for each in (clean, hard))
    assert predictions(rs, "y ~ x") == theirs(easy, "y ~ x", clean)
    assert predictions(rs, "y ~ x + z") == pytest.approx(predictions(easy, "y ~ x + z"), rel=1e-8)
    curve = "y ~ x + I(x**2)"
    assert predictions(rs, curve) == pytest.approx(predictions(easy, curve), rel=1e-7)


@pytest.mark.parametrize("column", ["x", "y"])
def test_an_outlier_does_not_spoil_the_fit_that_leaves_it_out(make, column):
    for row in (0, 5):
        columns = COLUMNS | {column: np.where(np.arange(N) == row, 1e13, COLUMNS[column])}
        for rs in (tr.vfold_cv(make(columns), 3, seed=1), tr.loo_cv(make(columns))):
            rs = rs.filter(lambda split, row=row: row in split.assessment_rows)
            assert predictions(rs, "y ~ x + z") == theirs(rs, "y ~ x + z", columns)


@pytest.mark.parametrize("level", ["0", "zebra"])
@pytest.mark.parametrize("formula", ["y ~ x + kind", "y ~ scale(x) + C(kind)", "y ~ 0 + kind"])
def test_an_unseen_level_has_no_prediction(make, formula, level):
    df = make(COLUMNS | {"kind": [level, *COLUMNS["kind"][1:]]})
    for rs in (tr.vfold_cv(df, 2, by="shop", seed=1), tr.loo_cv(df)[:2]):
        with pytest.warns(tr.ResampleWarning, match="No prediction for 1 of"):
            table = tr.collect_predictions(tr.fit_resamples(rs, formula))
        assert [row for row, value in lines(table, "row", "prediction") if value is None] == [0]


def test_a_spline_has_no_value_beyond_the_rows_that_it_learned_from(make):
    with quiet():
        fits = tr.fit_resamples(tr.vfold_cv(make(COLUMNS), 3, seed=1), "y ~ bs(z, df=4)")
    beyond = [
        not Z[split.analysis_rows].min() <= z <= Z[split.analysis_rows].max()
        for split in fits
        for z in Z[split.assessment_rows]
    ]
    assert [value is None for value in col(tr.collect_predictions(fits), "prediction")] == beyond


@given(seed=st.integers(0, 2**32), scheme=st.sampled_from([tr.loo_cv, partial(tr.vfold_cv, v=2)]))
def test_a_row_is_predicted_only_if_the_fitted_rows_span_it(make, seed, scheme):
    rng = np.random.default_rng(seed)
    shop = np.arange(4).repeat(rng.integers(2, 9, 4))
    a, b, y = rng.integers(0, 2, (3, len(shop))) * [[1], [3], [1]] + [[0], [0], [0.5]]
    rs = scheme(make({"shop": shop, "a": a, "b": b, "y": y}), by="shop")
    design, expected = np.column_stack([a * 0 + 1, a, b]), []
    for split in rs:
        fitted, held = design[split.analysis_rows], design[split.assessment_rows]
        inverse = np.linalg.pinv(fitted, 1e-10)
        spanned = np.isclose(held @ inverse @ fitted, held).all(axis=1)
        expected += np.where(spanned, held @ inverse @ y[split.analysis_rows], np.nan).tolist()
    with quiet():
        assert predictions(rs, "y ~ a + b") == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_coefficients_are_those_of_each_splits_own_levels(make):
    kind = np.where(
        COLUMNS["shop"] == 1, np.char.replace(COLUMNS["kind"], "a", "d"), COLUMNS["kind"]
    )
    columns, models = COLUMNS | {"kind": kind.tolist()}, {"a": "y ~ x + kind", "b": "y ~ x + z"}
    for rs in (SCHEMES[name](make(columns), by="shop") for name in ("holdouts", "one out")):
        fits = tr.fit_resamples(rs, models, keep_models=True)
        found = lines(fits.collect("model"), "split_id", "model", "term", "estimate")
        data = pd.DataFrame(columns)
        expected = {
            (split.id, name, term): estimate
            for split in rs
            for name, text in models.items()
            for term, estimate in smf.ols(text, data.iloc[split.analysis_rows]).fit().params.items()
        }
        assert {line[:3]: line[3] for line in found} == pytest.approx(expected)


def test_levels_that_belong_to_segments_do_not_widen_the_design(make):
    shop = np.arange(1800) // 60
    df = make({"shop": shop, "item": np.arange(1800) // 6, "y": np.arange(1800) // 6 * 1.0})
    rs = tr.loo_cv(df, by="shop")
    tracemalloc.start()
    found = predictions(rs, "y ~ C(item)")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(col(df, "y"))
    assert peak < 1800 * 300 * 8


def test_a_split_that_cannot_be_evaluated_fails_alone(make):
    kind = np.where(COLUMNS["shop"], np.char.replace(COLUMNS["kind"], "b", "c"), COLUMNS["kind"])
    df = make(COLUMNS | {"kind": kind.tolist()})
    rs, formula = tr.vfold_cv(df, 2, by="shop", seed=1), "y ~ scale(x) + C(kind, Treatment('b'))"
    with pytest.raises(ValueError, match="Raised in split 1/Fold1"):
        tr.fit_resamples(rs, formula)
    with pytest.warns(tr.ResampleWarning, match="2 of 4 splits failed"):
        fits = tr.fit_resamples(rs, formula, metrics="mae", on_error="record")
    assert lines(tr.collect_metrics(fits), "shop", "n") == [(0, 2), (1, 0)]


@pytest.mark.slow
def test_threads_give_the_serial_result(make, monkeypatch):
    monkeypatch.setattr("tidyresample.fitting.learners.least_squares.batches._BATCH_ROWS", 1)
    for scheme in (tr.vfold_cv, tr.bootstraps):
        rs = scheme(make(COLUMNS | {"shop": np.arange(N) % 6}), 10, by="shop", seed=1)
        for formula in ("y ~ x + z", "y ~ np.exp(x)"):
            assert predictions(rs, formula).tolist() == predictions(rs, formula, n_jobs=1).tolist()
    assert predictions(rs, formula) == theirs(rs, formula)


@pytest.mark.slow
def test_workers_give_the_serial_result(make, capsys):
    rs = tr.vfold_cv(make(COLUMNS), 2, by="shop", seed=1)
    models = {"plain": "y ~ x + kind", "learned": "y ~ cr(x, df=3)"}
    serial, parallel = (tr.fit_resamples(rs, models, n_jobs=n, progress=True) for n in (1, 2))
    assert "batch" in capsys.readouterr().err
    for collect in (tr.collect_metrics, tr.collect_predictions):
        assert lines(collect(pickle.loads(pickle.dumps(parallel)))) == lines(collect(serial))
