"""A formula's prediction for a row does not depend on the other rows that are predicted with it."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import tidyresample as tr

# a and b are numbers, k is integers, g is text, f is booleans, and t is times.
TERMS = [
    *("$a", "$g", "$f", "$a:$g", "$g * $f", "C($k)", "factor($k)", "C($f)", "C($g, contr.sum):$a"),
    *("center($a)", "center($a) + $b", "center($a) + center($b)", "scale($a):standardize($b)"),
    *("I(center($a) * center($a))", "I(scale($a) * scale($b))", "center(scale($a) ** 2)"),
    *("I(scale($a) > 0)", "C(center($a) > 0)", "np.where(center($a) > center($b), $a, 0)"),
    *("poly($a, 2)", "poly($a, 2, raw=True)", "I(poly($a, 2)[:, 0] > 0)", "center(bs($a, df=4))"),
    *("bs($a, df=4)", "bs($a, df=4) + bs($b, df=4)", "bs($a, df=3, degree=0)", "cr($a, df=3)"),
    *("cc($a, df=3)", "bs($a, knots=[$a.median()]):$f", "scale($a, center=$b)"),
    *("sqrt($a)", "log1p($a + $b)", "abs($a - 3)", "np.exp($b / $a)", "I($a > $b)", "I($k > 1)"),
    *("{$a.fillna(0)}", "{$a.fillna(0, limit=1)}", "{$a.isna()}", "{$a.clip(2, $b)}"),
    *("{$a.apply('rank')}", "{$a.apply(lambda v: v * v)}", "{$k.isin([1, 2])}", "I($f * $a)"),
    *("C($k.astype(str))", "C(np.where($k > 1, 'u', 'v'))", "C($k // 2)", "I(~$f)"),
    *("hashed($g, levels=5)", "hashed($k, levels=7)", "hashed($g, levels=5) + $a"),
    *("I($g == 'u')", "{$g.str.len()}", "{$g.str.startswith('v')}", "C($g.str[0])"),
    *("{$g.str.get_dummies()}", "{$g.fillna('u')}", "{$g.map({'u': 1, 'vv': 5, 'w': 2})}"),
    *("C($g, levels=['u', 'vv'])", "{$t.dt.hour}", "C($t.dt.dayofweek)"),
]
REFUSED = ["[:, 0]", "center=$b", "limit=1", "'rank'", "get_dummies"]
NAMES = [
    ("a", "b", "k", "g", "f", "t"),
    ("my x", "my_x", "my-x", "my x y", "my.x", "my  x"),
    ("a b", "a-b", "class", "if", "None", "lambda"),
    ("p", "e", "factor", "scale", "abs", "C"),
    ("it's", 'a "b"', "1st", "größe (m²)", "a~b", "{t}"),
]


def table(rng, n, gaps):
    start = dt.datetime(2024, 1, 1)
    columns = [
        *rng.uniform(1, 5, (2, n)).tolist(),
        rng.integers(0, 4, n).tolist(),
        rng.choice(["u", "vv", "w"], n).tolist(),
        (rng.random(n) < 0.5).tolist(),
        [start + dt.timedelta(hours=hours) for hours in rng.integers(0, 500, n).tolist()],
    ]
    return [[None if rng.random() < gaps else cell for cell in column] for column in columns]


def predicted(final, make, names, columns, rows):
    """Each frame is built from its own values, so that they alone decide its dtypes."""
    frame = make(
        {name: [cells[i] for i in rows] for name, cells in zip(names, columns, strict=True)}
    )
    return final.predict(frame)["prediction"].to_numpy().astype(float)


def predictions(terms, names, seed, make, in_workflow):
    """Those of some new rows, all together and then one at a time."""
    rng = np.random.default_rng(seed)
    formula = f"y ~ {terms}"
    for letter, name in zip("abkgft", names, strict=True):
        formula = formula.replace(f"${letter}", f"`{name}`")
    old = table(rng, 80, gaps=rng.choice([0, 0.05]))
    df = make({"y": rng.normal(size=80), **dict(zip(names, old, strict=True))})
    model = formula
    if in_workflow:
        model = tr.workflow(make_pipeline(SimpleImputer(), Ridge()), formula=formula)
    new = table(rng, 5, gaps=0.15)
    for cells, first, last in zip(
        new, [3.0, 2.0, 1, "u", True, old[5][0]], [9.0, 0.5, 7, "new", False, None], strict=True
    ):
        cells += [first, None, last]
    with warnings.catch_warnings(action="ignore"):  # of the rows that have no prediction
        final = tr.refit(tr.fit_resamples(tr.initial_split(df, seed=1), model), data=df)
        together = predicted(final, make, names, new, range(8))
        alone = [predicted(final, make, names, new, [i])[0] for i in range(8)]
    return together, alone


@pytest.mark.parametrize("place", range(len(TERMS)), ids=TERMS)
def test_each_term_predicts_a_row_alone_as_among_others(place):
    term, make = TERMS[place], [pd.DataFrame, pl.DataFrame][place % 2]
    if any(piece in term for piece in REFUSED):
        with pytest.raises(ValueError, match="may depend on other rows"):
            predictions(term, NAMES[0], place, make, in_workflow=False)
        return
    together, alone = predictions(term, NAMES[place % len(NAMES)], place, make, in_workflow=False)
    assert np.isfinite(together).any()
    np.testing.assert_allclose(alone, together, atol=1e-9)


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 200))]
)
def test_random_formulas_predict_a_row_alone_as_among_others(seed):
    rng = np.random.default_rng(seed)
    allowed = [term for term in TERMS if not any(piece in term for piece in REFUSED)]
    terms = " + ".join(rng.choice(allowed, 3, replace=False))
    make = [pd.DataFrame, pl.DataFrame][rng.integers(2)]
    together, alone = predictions(terms, NAMES[seed % len(NAMES)], seed, make, rng.random() < 0.5)
    np.testing.assert_allclose(alone, together, atol=1e-9)


def final_of(df, term):
    with warnings.catch_warnings(action="ignore", category=tr.ResampleWarning):
        return tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), f"y ~ {term}"))


def predictions_of(final, df):
    with warnings.catch_warnings(action="ignore", category=tr.ResampleWarning):
        return final.predict(df)["prediction"].to_numpy()


@pytest.mark.parametrize("term", ["hashed(t.dt.month, levels=5)", "I(t.dt.month.astype(str))"])
def test_a_missing_date_changes_no_other_rows_text(term):
    times = pd.date_range("2024-01-01", periods=90)
    df = pd.DataFrame({"t": times, "y": times.month**2})
    final = final_of(df, term)
    with_gap = predictions_of(final, df.assign(t=df["t"].where(df.index > 0)))
    assert with_gap[1:] == pytest.approx(predictions_of(final, df)[1:])
    assert np.isnan(with_gap[0])


@pytest.mark.parametrize(
    "term", ["I(x.gt(20))", "I(x.between(21, 99))", "np.greater(x, 20)", "np.digitize(x, [20.5])"]
)
def test_a_comparison_that_is_a_call_gives_a_missing_value_no_class(term):
    df = pd.DataFrame({"x": np.where(np.arange(40) % 7, np.arange(40), np.nan), "y": range(40)})
    expected = predictions_of(final_of(df, "I(x > 20)"), df)
    assert predictions_of(final_of(df, term), df) == pytest.approx(expected, nan_ok=True)


def test_a_centred_spline_learns_from_the_rows_that_have_a_value():
    df = pd.DataFrame({"x": np.where(np.arange(40) % 7, np.arange(40), np.nan), "y": range(40)})
    term = "cr(x, df=3, constraints='center')"
    expected = predictions_of(final_of(df.dropna(), term), df)
    assert np.isfinite(expected).sum() == 34
    assert predictions_of(final_of(df, term), df) == pytest.approx(expected, nan_ok=True)
