"""Metrics of all splits at once equal scikit-learn's, split by split."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from tidyresample.fitting.metrics.reading import checked_metrics, read_metrics
from tidyresample.fitting.metrics.responses import Classes, Predictions

AVERAGED = [
    f"{name}_{how}"
    for name in ("precision", "recall", "f1")
    for how in ("macro", "micro", "weighted")
]
COMMON = ["accuracy", "balanced_accuracy", "neg_log_loss", *AVERAGED]
TWO = ["precision", "recall", "f1", "roc_auc", "average_precision", "neg_brier_score"]
NUMBERS = ["r2", "neg_mean_absolute_error", "neg_mean_squared_error", "neg_root_mean_squared_error"]
CASES = [
    *((2, name) for name in COMMON + TWO),
    *((4, name) for name in [*COMMON, "roc_auc_ovr", "roc_auc_ovr_weighted"]),
    *((0, name) for name in NUMBERS),
]


@pytest.mark.parametrize(("n_classes", "name"), CASES)
@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=pytest.mark.slow)])
def test_they_equal_one_call_for_each_split(n_classes, name, seeds):
    for seed in seeds:
        assert_equal_on_one_draw(n_classes, name, seed)


def assert_equal_on_one_draw(n_classes, name, seed):
    """The sets have 1, 3, 6 and 25 rows, so that some lack classes, and one more is empty."""
    rng, labels = np.random.default_rng(seed), np.array(list("abcd")[:n_classes])
    sets = rng.permutation(np.repeat(np.arange(4), [1, 3, 6, 25]))
    n, weighted = len(sets), seed % 4 > 1
    classes = Classes.read(labels.tolist(), labels[seed % 2].item() if n_classes == 2 else None)
    if n_classes:
        votes = rng.multinomial(5, np.ones(n_classes) / n_classes, n)  # so that there are ties
        truth, responses = (
            rng.choice(labels, n),
            {"predict": rng.choice(labels, n), "predict_proba": votes / 5},
        )
    else:
        truth, responses = rng.normal(size=n), {"predict": rng.normal(size=n)}
    weights = rng.random(n) + 0.1 if weighted else None
    held = Predictions(truth, responses, classes, weights, sets, np.arange(n))
    (metric,) = checked_metrics(read_metrics(name), classes, 1, weighted, False)
    assert metric.of_sets is not None
    with warnings.catch_warnings(action="ignore"):
        expected = replace(metric, of_sets=None).scores(held, 5)
    assert metric.scores(held, 5) == pytest.approx(expected, nan_ok=True)
