"""Formulas, against formulaic and statsmodels on the whole frame."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import tidyresample as tr
from tests.support import col, lines
from tidyresample.frames import wrap
from tidyresample.frames.formulas import Encoder, Formula
from tidyresample.frames.schema import Schema


def columns(seed=1, n=60, gaps=("y", "z", "degree", "note")):
    rng = np.random.default_rng(seed)
    names = ["y", "x", "z", "degree", "note", "mass [kg]", "a.b"]
    table = {name: rng.uniform(1, 5, n) for name in names}
    for name in gaps:
        table[name][rng.random(n) < 0.15] = np.nan
    return table | {"am": np.arange(n) % 2, "kind": rng.choice(list("abc"), n).tolist()}


def coefficients(df, formula):
    result = tr.stats.ols(formula)(tr.apparent(df)[0])
    return dict(zip(result["term"], result["estimate"], strict=True))


OUTCOMES = ["y", "np.log(y)", "`mass [kg]`", "I(y - x)", "np.log(`mass [kg]`)"]
TERMS = [
    *("x", "z", "kind", "C(am)", "x:kind", "z * am", "lag(x)", "lag(z, 2)", "poly(x, degree=2)"),
    *("bs(x, df=4)", "center(x)", "scale(x)", "I(x > 2)", "{(z + 1).abs()}", "{z.fillna(0)}"),
    *("`a.b`", "np.sqrt(`mass [kg]`)", "Q('mass [kg]')", "C(kind, contr.sum)", "(. - note)", "0"),
    *("kind:C(am, contr.helmert)", "bs(x, df=5, include_intercept=True)", "cr(x, df=3):kind"),
]


@pytest.mark.parametrize("make", [pd.DataFrame, pytest.param(pl.DataFrame, marks=pytest.mark.slow)])
@given(
    outcome=st.sampled_from(OUTCOMES),
    terms=st.lists(st.sampled_from(TERMS), min_size=2, max_size=4, unique=True),
    seed=st.integers(0, 100),
)
def test_formulaic_decides_the_columns_and_the_rows(make, outcome, terms, seed):
    text, table = f"{outcome} ~ {' + '.join(terms)}", columns(seed)
    left, right = formulaic.model_matrix(text, pd.DataFrame(table), context={})
    design = Formula(text, wrap(make(table))).design_matrix(slice(0, 60))
    assert (design.terms, design.rows.tolist()) == (list(right.columns), right.index.tolist())
    np.testing.assert_allclose(design.outcome, left.to_numpy(float))
    np.testing.assert_allclose(design.predictors, right.to_numpy(float))


@pytest.mark.parametrize(
    "formula", ["y ~ x * kind", "np.log(y) ~ z + C(am)", "y ~ 0 + kind + I(x ** 2)", "y ~ x:z"]
)
def test_coefficients_equal_statsmodels(make, formula):
    theirs = smf.ols(formula, pd.DataFrame(columns())).fit().params
    assert sorted(coefficients(make(columns()), formula).values()) == pytest.approx(sorted(theirs))


@pytest.mark.parametrize(
    "formula", ["y ~ poly(x, degree=2) + z", "y ~ . - note", "y ~ lag(x)", "`mass [kg]` ~ x"]
)
def test_only_the_columns_that_are_read_cost_rows(make, formula):
    left, right = formulaic.model_matrix(formula, pd.DataFrame(columns()))
    theirs = dict(zip(right.columns, np.linalg.lstsq(right, left, None)[0][:, 0], strict=True))
    assert coefficients(make(columns()), formula) == pytest.approx(theirs)


def test_a_dot_takes_part_in_interactions(make):
    df = make({name: columns()[name] for name in ("y", "x", "z", "am")})
    assert col(tr.reg_intervals(df, "y ~ . * am", seed=1), "term") == [
        "x",
        "z",
        "am",
        "x:am",
        "z:am",
    ]


@pytest.mark.parametrize("outcome", ["y", "Q('y')", "{(y + 1).abs()}"])
def test_a_dot_leaves_out_the_outcome_and_the_keys(make, outcome):
    df = make({name: columns()[name] for name in ("y", "x", "am")} | {"id": np.arange(60) // 3})
    result = tr.reg_intervals(df, f"{outcome} ~ .", group="id", by="am", seed=1)
    assert lines(result, "am", "term") == [(0, "x"), (1, "x")]
    split, ols = tr.group_bootstraps(df, "id", seed=1)[0], tr.stats.ols(f"{outcome} ~ .")
    assert ols(split)["term"] == ["Intercept", "x", "am"]
    assert tr.stats.difference(ols, "am")(split)["term"] == ["Intercept: 1 - 0", "x: 1 - 0"]
    assert "id" in tr.stats.ols(f"{outcome} ~ . + id")(split)["term"]


def test_a_comparison_with_a_missing_value_is_missing(make):
    table = columns()
    design = Formula("x ~ I(lag(z) > 2)", wrap(make(table))).design_matrix(slice(0, 60))
    assert design.rows.tolist() == (np.flatnonzero(~np.isnan(table["z"][:-1])) + 1).tolist()


def test_gaps_change_no_term(make):
    table = {name: columns(gaps=())[name].tolist() for name in ("y", "am")}
    table["flag"] = (np.arange(60) % 3 == 0).tolist()
    clean, gappy = make(table), make({name: [*cells, None] for name, cells in table.items()})
    for formula in ("y ~ flag + np.exp(am)", "flag ~ y"):
        assert coefficients(gappy, formula) == pytest.approx(coefficients(clean, formula))


def test_a_category_of_dropped_rows_is_no_baseline():
    df = pd.DataFrame(columns(gaps=()))
    df.loc[df["kind"] == "a", "y"] = np.nan
    expected = coefficients(df.dropna(), "y ~ kind")
    assert coefficients(df.astype({"kind": "category"}), "y ~ kind") == pytest.approx(expected)


def test_small_integers_do_not_wrap_around(make):
    x = np.arange(100)
    df = make({"x": x.astype(np.uint8), "y": 3.0 * x**2})
    assert coefficients(df, "y ~ I(x**2)")["I(x ** 2)"] == pytest.approx(3)


@pytest.mark.parametrize("formula", ["~ x", "x", "y ~ x +", "y ~ I(x +)", 3, ""])
def test_a_malformed_formula_is_refused_at_once(formula):
    with pytest.raises((TypeError, ValueError), match="`formula`"):
        tr.stats.ols(formula)


def test_a_column_named_1_is_not_lost_in_the_intercept(make):
    df = make({"y": columns()["y"], "0": columns()["x"], "1": columns()["z"]})
    assert list(coefficients(df, "y ~ `0`")) == ["Intercept", "0"]
    with pytest.raises(ValueError, match="column named 1"):
        coefficients(df, "y ~ .")


def test_the_undocumented_parts_of_formulaic_are_where_we_read_them():
    """Each line reaches one: the names for `.`, quoted names, and evaluating a piece of code."""
    from tidyresample.frames.formulas.code import variables
    from tidyresample.frames.formulas.syntax import parse

    assert [str(term) for term in parse("y ~ .", "a", "b").rhs] == ["1", "a", "b"]
    assert variables(parse("y ~ I(`a b` + 1)").rhs[1].factors[0]) == {"a b"}
    source = wrap(pd.DataFrame({"x": [1, None, 3], "y": [1, 2, 3]}))
    assert Formula("y ~ I(x > 2)", source).design_matrix(slice(0, 3)).rows.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("sqrt(x) + log1p(z) + abs(x - 3)", "np.sqrt(x) + np.log1p(z) + np.abs(x - 3)"),
        ("factor(am) + exp10(x)", "C(am) + I(10 ** x)"),
        (".^2", "(x + z + am)**2"),
        ("C(`class`)", "C(am)"),
        ("I((x > 2) ^ (x > 3))", "I(((x > 2) & (x <= 3)) * 1)"),
    ],
)
def test_habits_from_r_give_the_fit_of_statsmodels(make, written, meant):
    table = {name: columns(gaps=())[name] for name in ("y", "x", "z", "am")}
    df = make(table | {"class": table["am"]} if "class" in written else table)
    final = tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), f"y ~ {written}"))
    theirs = smf.ols(f"y ~ {meant}", pd.DataFrame(table)).fit()
    assert col(final.predict(df), "prediction") == pytest.approx(theirs.fittedvalues.tolist())


@pytest.mark.parametrize(
    "names", [("a b", "a-b"), ("my x", "my_x"), ("a b c", "a b"), ("p", "e"), ("if", "it's")]
)
def test_any_name_in_backticks_is_its_own_column(names):
    table = {name: columns(gaps=())[name] for name in ("y", "x", "z")}
    formula = "y ~ center({0}) + center({1}) + np.exp({0} / {1})"
    theirs = smf.ols(formula.format("x", "z"), pd.DataFrame(table)).fit().params
    df = pd.DataFrame(table).set_axis(["y", *names], axis=1)
    ours = coefficients(df, formula.format(*(f"`{name}`" for name in names)))
    assert list(ours.values()) == pytest.approx(theirs.tolist())
    assert list(ours)[1] == f"center(`{names[0]}`)"


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("ns(x, 3)", r"'ns', which is not defined. For a natural spline, write `cr\("),
        ("centre(x)", "'centre', which is not defined. Did you mean `center`"),
        ("np.lgo(x)", "'np.lgo', which is not defined. Did you mean `np.log`"),
        ("sin(x)", "Write `np.sin`"),
        ("I(degre + 1)", "'degre'.* is not a column. Did you mean 'degree'"),
        *((f"I({power})", r"write `\*\*`") for power in ("x^2", "am^2 + x", "x^(1/2)", "x^z")),
        *((term, "too many to fit") for term in ("bs(x, df=6000)", "cr(x, 10**9)")),
        *((term, "too many to fit") for term in ("poly(x, 10**9)", "hashed(kind, 10**9)")),
        ("C(am, levels=range(10**9))", "too many to fit"),
        ("bs(x, df=80):bs(z, df=80)", "about 6,401 terms"),
    ],
)
def test_a_mistaken_term_is_refused_with_its_cause(term, message):
    df, formula = pd.DataFrame(columns()), f"y ~ {term}"
    with pytest.raises(ValueError, match=message):
        tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), formula)
    with pytest.raises(ValueError, match=message):
        tr.reg_intervals(df, formula)


def test_rows_that_a_term_cannot_code_are_not_its_baseline():
    df = pd.DataFrame(columns())
    steps = "y ~ bs(z, df=2, degree=0)"
    assert coefficients(df, steps) == pytest.approx(coefficients(df.dropna(subset="z"), steps))
    with pytest.warns(formulaic.errors.DataMismatchWarning):
        ours = coefficients(df, "y ~ C(kind, levels=['a', 'b'])")
    theirs = smf.ols("y ~ kind", df[df["kind"] != "c"]).fit().params
    assert list(ours.values()) == pytest.approx(theirs.tolist())


@pytest.mark.parametrize(
    "terms",
    [
        "center(`mass [kg]`):kind + bs(`mass [kg]`, df=4) + poly(`a.b`, 2)",
        "center(`a.b`) + center(a_b) + Q('a.b')",
        "0 + C(kind, contr.helmert) * C(am) + hashed(kind, levels=4)",
    ],
)
def test_a_spec_that_formulaic_fitted_gives_its_matrix(terms):
    """Saved models of earlier releases hold such specs."""
    df = pd.DataFrame(columns(gaps=())).assign(a_b=lambda frame: frame["x"] * 10)
    theirs = formulaic.model_matrix(terms, df, context={})
    schema = Schema.of(wrap(df), list(df.columns))
    encoder = Encoder.restored({"text": terms, "schema": schema.state, "spec": theirs.model_spec})
    np.testing.assert_allclose(encoder.matrix(wrap(df), slice(3, 5)), theirs.to_numpy(float)[3:5])
