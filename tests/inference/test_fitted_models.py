"""Coefficients from one's own regression mean what those of `stats.ols` do."""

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


@pytest.mark.parametrize("read", [lambda fit: fit.params, lambda fit: fit.params.to_numpy()])
def test_bare_coefficients_have_p_values_only_where_tested(make, read):
    perms = tr.permutations(sample(make), "x", 19, seed=1)
    own = tr.p_value(perms, lambda split: read(fit("y ~ z + x", split)), "less")
    expected = col(tr.p_value(perms, stats.ols("y ~ z + x"), "less"), "p_value")
    assert col(own, "p_value") == expected == [None, None, expected[2] or np.nan]


@pytest.mark.parametrize("formula", ["y ~ k", "y ~ C(k, levels=['a', 'b', 'c'])"])
def test_a_replicate_without_the_baseline_is_left_out(make, formula):
    boots = tr.bootstraps(sample(make), 20, seed=1)
    expected = lines(tr.int_pctl(boots, stats.ols("y ~ k"), 0.4), "lower", "upper", "n")
    assert expected[2][2] == sum(0 in split.analysis_rows for split in boots) < 20
    for read in (lambda fit: fit, lambda fit: fit.params, lambda fit: fit.params.iloc[-1]):
        own = tr.int_pctl(boots, lambda split, read=read: read(fit(formula, split)), 0.4)
        np.testing.assert_allclose(lines(own, "lower", "upper", "n")[-1], expected[-1])
