"""Coefficients from one's own regression mean what those of `stats.ols` do."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import tidyresample as tr
from tests.support import col, lines
from tidyresample import stats

pytestmark = pytest.mark.filterwarnings("ignore")


def sample(make):
    """`x` is close to `z`. The baseline of `k` is rare, and far from the other levels."""
    z, noise, error = np.random.default_rng(1).normal(size=(3, 30))
    k = np.array(["a"] + ["b", "c"] * 14 + ["c"])
    return make({"z": z, "x": z + noise / 3, "k": k.tolist(), "y": z + error + 20 * (k == "a")})


def fit(formula, split):
    return smf.ols(formula, pd.DataFrame({k: col(split.analysis(), k) for k in "yxzk"})).fit()


def test_a_fitted_model_has_p_values_only_where_tested(make):
    perms = tr.permutations(sample(make), "x", 19, seed=1)
    own = tr.p_value(perms, lambda split: fit("y ~ z + x", split), "less")
    assert [p is None for p in col(own, "p_value")] == [True, True, False]
    assert col(own, "method") == ["studentized"] * 3


@pytest.mark.parametrize("read", [lambda fit: fit.params, lambda fit: dict(fit.params)])
def test_bare_coefficients_with_an_intercept_are_refused(make, read):
    perms = tr.permutations(sample(make), "x", 19, True, seed=1)
    perms = perms.assign(stored=lambda split: read(fit("y ~ z + x", split)))
    for statistic in (lambda split: split["stored"], "stored"):
        with pytest.raises(ValueError, match="'Intercept'.*Return the fitted model"):
            tr.p_value(perms, statistic, "less")


def test_a_statistic_is_studentized_if_it_has_a_standard_error(make):
    def slope(split):
        model = fit("y ~ z + x", split)
        assert sys.getprofile() is None
        return {"estimate": model.params["x"], "std_error": model.bse["x"]}

    statistics = {
        "both": slope,
        "ratio": lambda split: fit("y ~ z + x", split).tvalues["x"],
    }
    found = tr.p_value(tr.permutations(sample(make), "x", 39, seed=1), statistics, "less")
    assert col(found, "method") == ["studentized", "plain"]
    assert len(set(col(found, "p_value"))) == 1


@pytest.mark.parametrize("formula", ["y ~ k", "y ~ C(k, levels=['a', 'b', 'c'])"])
def test_a_replicate_without_the_baseline_is_left_out(make, formula):
    boots = tr.bootstraps(sample(make), 20, seed=1)
    expected = lines(tr.int_pctl(boots, stats.ols("y ~ k"), 0.4), "lower", "upper", "n")
    assert expected[2][2] == sum(0 in split.analysis_rows for split in boots) < 20
    # Bare coefficients show a missing baseline only if their names change.
    for read in (lambda fit: fit, *[lambda fit: fit.params] * (formula == "y ~ k")):
        own = tr.int_pctl(boots, lambda split, read=read: read(fit(formula, split)), 0.4)
        np.testing.assert_allclose(lines(own, "lower", "upper", "n")[-1], expected[-1])
