"""The .632 and .632+ estimates of prediction error (Efron and Tibshirani, 1997)."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.fitting.fit import named_estimators
from tidyresample.fitting.metrics import read_metrics
from tidyresample.fitting.scoring import Scoring
from tidyresample.fitting.task import Problem, Task, one_a_row
from tidyresample.frames.source import Names
from tidyresample.plans.base import Array, positions
from tidyresample.plans.codes import factorize
from tidyresample.plans.streams import Stream
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner
from tidyresample.table.selection import named_apart
from tidyresample.table.split import FrameT

Loss = Callable[[Array, Array], Any]

_METHODS = ["apparent", "out_of_bag", ".632", ".632+"]
_LOSSES: dict[str, Loss] = {
    "zero_one": np.not_equal,
    "squared": lambda y, p: (y.astype(float) - p) ** 2,
}
_MOST_PAIRINGS = 2000


def error_632(
    boots: Resamples[FrameT],
    estimator: Any,
    target: Names,
    features: Names = None,
    *,
    loss: str | Loss,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """A model's prediction error, corrected for a replicate holding only 63.2% of the rows.

    The frame has the `by` keys, `method` and `estimate`. The `apparent` error, on the rows that
    were fitted, is too low. The `out_of_bag` error, each row's mean loss over the fits that did
    not see it, is too high. `.632` mixes them, and `.632+` leans further on the second as the
    model overfits more.

    Parameters
    ----------
    boots : table from `bootstraps` or `group_bootstraps`
    loss : "zero_one", "squared" or function
        A function of `(y_true, y_pred)` gives each row's loss, or their mean.
    estimator, target, features, n_jobs, progress, on_error
        As in `fit_resamples`, for one estimator.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> boots = tr.bootstraps(cars, 50, seed=1)
    >>> tr.error_632(boots, LinearRegression(), "mpg", ["weight"], loss="squared").round(2)
           method  estimate
    0    apparent      1.93
    1  out_of_bag      3.66
    2        .632      3.02
    3       .632+      3.03
    """
    checks.extra("sklearn", "models")
    from sklearn.base import clone

    splits, runner = (
        splits_of(boots, "boots").without_apparent(),
        Runner(n_jobs, progress, on_error),
    )
    if not splits.layout.design.replicates or splits.layout.design.ordered or not len(splits):
        raise ValueError(
            f"`boots` must hold replicates from `bootstraps`, not: {splits.layout.scheme.title}."
        )
    if not callable(loss):
        checks.one_of("loss", loss, _LOSSES)
    elif read_metrics(loss)[0].takes_model:
        raise ValueError(
            "`loss` needs probabilities or a model, but gets only predictions. Use a loss of those."
        )
    if None not in named_estimators(estimator):
        raise TypeError("`estimator` must be one estimator, not a dict. Call `error_632` for each.")
    problem = Problem.read(splits, target, features)
    if loss == "squared" and problem.truth.dtype.kind not in "biuf":
        raise ValueError(
            f'The "squared" loss needs a numeric target, and {problem.target!r} is not. Use '
            '"zero_one".'
        )
    fits = runner.values(splits, "estimator", Task(problem, Scoring(estimator, [])))
    segments, estimates = [], list[float]()
    for segment, places, _ in splits.layout.by_segment(splits.numbers):
        done = np.array([place for place in places if fits[place]], dtype=np.intp)
        if not len(done):
            raise ValueError(
                f"No replicate {segment.label}* was fitted and had rows out of bag. Raise `times`."
            )
        rows = np.concatenate([positions(rows) for rows in splits[done].rows("assessment")])
        predicted = np.concatenate([fits[place].responses.outputs["predict"] for place in done])
        out_of_bag = _mean_by_row(loss, rows, problem.truth[rows], predicted)

        truth, whole = (
            problem.truth[segment.rows],
            partial(splits.source.take, segment.rows, problem.features),
        )
        fitted = one_a_row(
            np.asarray(clone(estimator).fit(whole(), truth).predict(whole())), len(truth)
        )
        apparent = float(np.mean((loss if callable(loss) else _LOSSES[loss])(truth, fitted)))
        segments += [segment] * len(_METHODS)
        estimates += [
            apparent,
            out_of_bag,
            *_blends(apparent, out_of_bag, _no_information(loss, truth, fitted)),
        ]
    keys = splits.keys(segments)
    body = {"method": _METHODS * (len(segments) // len(_METHODS)), "estimate": np.array(estimates)}
    frame: FrameT = splits.source.build(keys | named_apart(body, keys))
    return frame


def _mean_by_row(loss: str | Loss, rows: Array, truth: Array, predicted: Array) -> float:
    """The leave-one-out bootstrap error: each row counts once, however often it is out of bag."""
    codes = factorize(rows)
    if not callable(loss):
        return float(
            (np.bincount(codes.of_row, _LOSSES[loss](truth, predicted)) / codes.sizes).mean()
        )
    means = [np.mean(loss(truth[lines], predicted[lines])) for lines in codes.members()]
    if not np.isclose(
        np.average(means, weights=codes.sizes), np.mean(loss(truth, predicted)), atol=0
    ):
        raise ValueError(
            "`loss` must be a mean over rows, as squared error is and its root is not. Pass the "
            "mean loss, and transform the result."
        )
    return float(np.mean(means))


def _no_information(loss: str | Loss, truth: Array, fitted: Array) -> float:
    """The mean loss over every pairing of a true value with a prediction."""
    n = len(truth)
    if loss == "squared":
        return float(truth.var() + fitted.var() + (truth.mean() - fitted.mean()) ** 2)
    if not callable(loss):
        predicted = Counter(fitted.tolist())
        return (
            1
            - sum(count * predicted[label] for label, count in Counter(truth.tolist()).items())
            / n**2
        )
    shuffled = fitted[Stream().child("pairings").open().permutation(n)]
    return float(
        np.mean([np.mean(loss(truth, np.roll(shuffled, k))) for k in range(min(n, _MOST_PAIRINGS))])
    )


def _blends(apparent: float, out_of_bag: float, no_information: float) -> tuple[float, float]:
    """The .632 and .632+ rules, with the relative overfitting rate kept between 0 and 1."""
    plain, capped = 0.368 * apparent + 0.632 * out_of_bag, min(out_of_bag, no_information)
    overfit = (capped - apparent) / (no_information - apparent) if capped > apparent else 0.0
    return plain, plain + (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
