"""Replicate weights: their draws, every built-in statistic on them, and what refuses them."""

import numpy as np
import polars as pl
import pytest
import scipy.stats
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

import tidyresample as tr
from tests.support import col, lines, only
from tidyresample import stats

RNG = np.random.default_rng(0)
N = 96
DATA = {
    "stratum": np.arange(N) // 24 * 0.5,
    "unit": np.arange(N) // 6 % 4,
    "w": RNG.uniform(0.001, 0.03, N),
    "x": RNG.normal(size=N),
    "y": RNG.lognormal(size=N),
    "arm": np.arange(N) % 2,
    "size": np.full(N, 16),
}
X, Y, W, ARM = (DATA[name] for name in ("x", "y", "w", "arm"))
TABLES = {
    "survey": lambda df, **more: tr.survey_bootstraps(
        df, "w", 40, strata="stratum", group="unit", seed=1, **more
    ),
    "bayesian": lambda df, **more: tr.bayesian_bootstraps(df, 40, weights="w", seed=1, **more),
}


def mean(values, w):
    return np.average(values, weights=w)


def correlation(w):
    (xx, xy), (_, yy) = np.cov(X, Y, aweights=w)
    return xy / np.sqrt(xx * yy)


def quantile(q, w):
    order = Y.argsort()
    return Y[order][(w[order].cumsum() / w.sum()).searchsorted(q)]


STATISTICS = [
    (stats.mean("y"), lambda w: mean(Y, w)),
    (stats.mean("y", weights="w"), lambda w: mean(Y, w)),
    (stats.mean("x", weights="y"), lambda w: mean(X, w * Y)),
    (stats.std("y"), lambda w: np.sqrt(mean((Y - mean(Y, w)) ** 2, w) * N / (N - 1))),
    (stats.ratio("x", "y"), lambda w: mean(X, w) / mean(Y, w)),
    (stats.corr("x", "y"), correlation),
    (stats.median("y"), lambda w: quantile(0.5, w)),
    (stats.quantile("y", 0.9), lambda w: quantile(0.9, w)),
    (stats.quantile("y", 0), lambda w: Y[w > 0].min()),
    (stats.quantile("y", 1), lambda w: Y[w > 0].max()),
    (stats.roc_auc("arm", "y"), lambda w: roc_auc_score(ARM, Y, sample_weight=w)),
    (stats.ols("y ~ x"), lambda w: np.polyfit(X, Y, 1, w=np.sqrt(w))[::-1]),
    (stats.ols("y ~ x", weights="w"), lambda w: np.polyfit(X, Y, 1, w=np.sqrt(w))[::-1]),
    (stats.difference(stats.mean("y"), "arm"), lambda w: mean(Y, w * ARM) - mean(Y, w * (1 - ARM))),
    (
        stats.difference(stats.median("y"), "arm"),
        lambda w: quantile(0.5, w * ARM) - quantile(0.5, w * (1 - ARM)),
    ),
]


@pytest.fixture(params=TABLES)
def table(request):
    return TABLES[request.param]


def weights_of(boots, name="w"):
    return np.array([split.analysis()[name].to_numpy() for split in boots])


@pytest.mark.parametrize(("statistic", "reference"), STATISTICS)
def test_built_in_statistics_use_the_weights(make, table, statistic, reference):
    boots = table(make(DATA))
    expected = np.array([np.ravel(reference(w)) for w in weights_of(boots)])
    assert col(boots.collect(statistic), "estimate") == pytest.approx(expected.ravel())
    with pytest.warns(tr.ResampleWarning, match="too few"):
        found = tr.int_pctl(boots, statistic)
    assert col(found, "estimate") == pytest.approx(np.ravel(reference(W)))
    assert col(found, "std_error") == pytest.approx(expected.std(axis=0, ddof=1))


def test_a_survey_draws_all_but_one_unit_of_each_stratum(make_either):
    factors = (weights_of(TABLES["survey"](make_either(DATA))) / W).reshape(40, 4, 4, 6)
    draws = factors[..., 0] * 3 / 4
    assert np.ptp(factors, axis=3) == pytest.approx(0)
    assert draws == pytest.approx(draws.round())
    assert draws.sum(axis=2) == pytest.approx(3)
    finite = weights_of(TABLES["survey"](make_either(DATA), fpc="size")) / W
    assert finite - 1 == pytest.approx((factors.reshape(40, -1) - 1) * np.sqrt(1 - 4 / 16))


@pytest.mark.parametrize("fpc", [None, "size"])
def test_a_means_variance_is_the_textbook_one(make, fpc):
    boots = tr.survey_bootstraps(
        make(DATA), "w", 4000, strata="stratum", group="unit", fpc=fpc, seed=1
    )
    scores = (W * (Y - mean(Y, W)) / W.sum()).reshape(4, 4, 6).sum(axis=2)
    variance = (4 * scores.var(axis=1, ddof=1)).sum() * (0.75 if fpc else 1)
    assert only(tr.int_pctl(boots, stats.mean("y")))["std_error"] == pytest.approx(
        variance**0.5, rel=0.05
    )


def test_domains_share_the_draws_of_the_whole_design(make_either):
    df = make_either(DATA | {"domain": np.arange(N) < 15})
    whole, domains = TABLES["survey"](df), TABLES["survey"](df, by="domain")
    assert weights_of(domains[40:]) == pytest.approx(weights_of(whole)[:, :15])
    assert weights_of(domains[:40]) == pytest.approx(weights_of(whole)[:, 15:])


def test_dirichlet_weights_are_positive_with_a_mean_of_one(make_either):
    boots = tr.bayesian_bootstraps(
        make_either({"g": np.arange(8) // 2, "weight": np.arange(8)}), 2000, group="g", seed=1
    )
    weights = np.reshape(col(boots.stack("analysis"), "weight_"), (2000, 4, 2))
    assert (weights[..., 0] == weights[..., 1]).all()
    assert weights.min() > 0
    assert weights.mean(axis=(1, 2)) == pytest.approx(1)
    assert weights.var() == pytest.approx(3 / 5, rel=0.05)


def test_equal_weights_give_the_usual_estimates(make):
    whole = tr.bayesian_bootstraps(make(DATA), 1, apparent=True, seed=1)[-1]
    assert col(whole.analysis(), "weight") == [1] * N
    for statistic in (stats.median("y"), stats.std("y"), stats.ols("y ~ x")):
        plain = statistic(tr.apparent(make(DATA))[0])
        assert statistic(whole)["estimate"] == pytest.approx(plain["estimate"])
        assert statistic(whole).get("std_error") == pytest.approx(plain.get("std_error"))


def test_a_weighted_regression_has_the_clustered_standard_error(make):
    fit = sm.WLS(Y, sm.add_constant(X), W).fit(
        cov_type="cluster", cov_kwds={"groups": np.arange(N) // 6}
    )
    assert stats.ols("y ~ x")(TABLES["survey"](make(DATA), apparent=True)[-1])[
        "std_error"
    ] == pytest.approx(fit.bse)


def test_functions_and_expressions_read_the_weight_column(table):
    boots = table(pl.DataFrame(DATA))
    own = {
        "built in": stats.mean("y"),
        "function": lambda split: mean(*split.analysis()["y", "w"]),
        "expression": (pl.col("y") * pl.col("w")).sum() / pl.col("w").sum(),
        "vectorized": stats.vectorized(lambda y, w, axis: np.average(y, axis, w), "y", "w"),
    }
    first, *others = lines(tr.int_pctl(boots, own, 0.2), "estimate", "lower", "upper")
    assert others == [pytest.approx(first)] * 3


@pytest.mark.parametrize(("group", "freedom"), [("arm", 4), ("unit", 12), (None, 92)])
def test_a_surveys_t_interval_has_the_designs_degrees_of_freedom(make, group, freedom):
    boots = tr.survey_bootstraps(make(DATA), "w", 200, strata="stratum", group=group, seed=1)
    spread = np.std([mean(*columns_of(split)) for split in boots], ddof=1)
    expected = scipy.stats.t.interval(0.95, freedom, mean(Y, W), spread)
    statistics = {"ours": stats.mean("y"), "own": lambda split: mean(*columns_of(split))}
    found = tr.int_t(boots, statistics, expand=False)
    assert lines(found, "lower", "upper") == [pytest.approx(expected, rel=1e-4)] * 2


def columns_of(split):
    return np.array(lines(split.analysis(), "y", "w")).T


@pytest.mark.parametrize("group", [None, "unit"])
def test_a_dot_leaves_out_a_surveys_design(make_either, group):
    df = make_either(
        {name: DATA[name] for name in ("y", "x", "w", "size", "stratum", group) if name}
        | {"size": DATA["stratum"] * 2 + 50}
    )
    boots = tr.survey_bootstraps(df, "w", 200, strata="stratum", group=group, fpc="size", seed=1)
    assert col(tr.int_pctl(boots, stats.ols("y ~ .")), "term") == ["Intercept", "x"]


def test_a_functions_own_standard_error_is_refused_on_bayesian_weights(make):
    with pytest.raises(ValueError, match="use `int_pctl`"):
        tr.int_t(TABLES["bayesian"](make(DATA)), lambda split: 0)


def test_seeds_give_the_same_weights(make_either, table):
    boots = table(make_either(DATA))
    assert (
        boots.fingerprint
        == table(make_either(DATA)).fingerprint
        != tr.reshuffle_rset(boots, seed=2).fingerprint
    )
    assert weights_of(boots[7:9]) == pytest.approx(weights_of(boots)[7:9])
    assert "n_assessment" not in repr(boots)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda boots: boots[0].assessment(), "no assessment set"),
        (lambda boots: tr.fit_resamples(boots, "y ~ x"), "no assessment set"),
        (lambda boots: tr.collect_metrics(boots, len), "no assessment set"),
        (lambda boots: boots.as_cv(), "no assessment set"),
        (lambda boots: boots.tidy(), "seed=1 makes them again"),
        (lambda boots: tr.manual_rset(list(boots)), "cannot change columns"),
        (lambda boots: tr.int_bca(boots, stats.mean("y")), "use `int_pctl`"),
        (lambda boots: tr.int_t(boots, stats.mean("y"), inner_times=9), "use `int_pctl`"),
        (
            lambda boots: tr.int_pctl(boots, lambda split: split.analysis()["y"].mean()),
            "column 'w'",
        ),
        (lambda boots: tr.int_pctl(boots, stats.vectorized(np.mean, "y")), "column 'w'"),
    ],
)
def test_what_cannot_use_weights_refuses_them(make_either, table, call, message):
    with pytest.raises(ValueError, match=message):
        call(table(make_either(DATA)))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"w": np.append(W[1:], np.nan)}, "missing"),
        ({"w": -W}, "not negative"),
        ({"w": W * np.inf}, "finite"),
        ({"size": np.full(N, 3)}, "more sampling units than `fpc`"),
        ({"size": np.arange(N) + 9}, "several values"),
        ({"stratum": np.append(DATA["stratum"][1:], np.nan)}, "missing"),
        (
            {"unit": DATA["unit"] * (np.arange(N) >= 24)},
            "where 'stratum' is 0 has one sampling unit",
        ),
    ],
)
def test_a_bad_design_is_refused(make_either, changed, message):
    with pytest.raises(ValueError, match=message):
        TABLES["survey"](make_either(DATA | changed), fpc="size")
