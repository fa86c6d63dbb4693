"""Each mistake gets an error at the call, which names the cause and the remedy."""

import numpy as np
import pytest

import tidyresample as tr
from tests.support import assert_refused

BROOM = {"term": "slope", "estimate": 1.0, "std.error": 1.0}
MISTAKES = [
    (lambda df: tr.int_pctl(tr.bootstraps(df), np.mean), "`mean` takes an array"),
    (lambda df: tr.int_pctl(tr.bootstraps(df), tr.stats.mean), "call it with its columns"),
    (lambda df: tr.int_t(tr.bootstraps(df, 40), lambda split: BROOM), "named 'std_error'"),
    (lambda df: tr.int_bca(tr.bootstraps(df), tr.stats.mean("x"), expand=0.1), "`expand` must"),
    (lambda df: tr.reg_intervals("x ~ g", df), "The data comes first"),
    (lambda df: tr.int_pctl(tr.bootstraps(df), tr.stats.mean("y")), "'y' must hold numbers"),
    (lambda df: tr.int_pctl(tr.bootstraps(df), tr.stats.mean("x"), 95), "`alpha` must be"),
    (lambda df: tr.int_pctl(tr.bootstraps(df), tr.stats.roc_auc("g", "x")), "exactly two values"),
    (lambda df: tr.p_value(tr.bootstraps(df), tr.stats.mean("x")), "must hold permutations"),
    (lambda df: tr.reg_intervals(df, "x ~ missing"), "cannot be evaluated"),
    (lambda df: tr.reg_intervals(df, "x ~ t"), "if they hold numbers or classes"),
    (lambda df: tr.reg_intervals(df, "x ~ g | y"), "cannot have a"),
    (lambda df: tr.reg_intervals(df, "y ~ x"), "must be one column of numbers"),
    (lambda df: tr.reg_intervals(df, "g ~ x", "logit"), "two classes, or 0 and 1"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make_either, call, message):
    assert_refused(make_either, call, message)


def test_completion_offers_only_the_statistics():
    assert dir(tr.stats) == sorted(tr.stats.__all__)
