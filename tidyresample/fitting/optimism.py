"""The .632 and .632+ estimates of prediction error (Efron and Tibshirani, 1997).

Each *segment*, the rows that share their `by` keys, gets estimates of its own.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array
from tidyresample.core.selection import Selection
from tidyresample.fitting.fit import read_task
from tidyresample.fitting.learners.fit_params import FitParams
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.reading import read_function
from tidyresample.fitting.metrics.responses import Classes, Predictions
from tidyresample.fitting.results import Candidate, Results
from tidyresample.fitting.run import run
from tidyresample.fitting.task import Task
from tidyresample.fitting.workflows import read_learners
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.streams import Stream
from tidyresample.reports.output import Ours, build_frame, key_columns
from tidyresample.running.runner import OnError, Runner, report
from tidyresample.table.resamples import FrameT, Resamples, splits_of

Loss = Callable[[Array, Array], Any]

_METHODS = ["apparent", "out_of_bag", ".632", ".632+"]
_LOSSES: dict[str, Loss] = {
    "zero_one": np.not_equal,
    "squared": lambda y, p: (y.astype(float) - p) ** 2,
}
_MOST_PAIRINGS = 2000


class _Predicted(NamedTuple):
    """One segment's predictions. A row of the data appears once for each fit that predicted it."""

    rows: Array
    truth: Array
    predicted: Array


@explains_keywords
def error_632(
    boots: Resamples[FrameT],
    estimator: Any,
    target: Names = None,
    features: Names = None,
    *,
    loss: Literal["zero_one", "squared"] | Loss | Metric,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """A model's prediction error, corrected for a replicate holding only 63.2% of the rows.

    The `apparent` error, on the rows that were fitted, is too low. The `out_of_bag` error, each
    row's mean loss over the fits that did not see it, is too high. `.632` mixes them, and `.632+`
    leans further on the second as the model overfits more (Efron and Tibshirani, 1997).

    Parameters
    ----------
    boots : table from `bootstraps` or `group_bootstraps`
    estimator : scikit-learn estimator, formula, function or `workflow`
    target, features : column names
        One target, and by default every other column. A formula needs neither.
    loss : "zero_one", "squared" or function
        A function of `(truth, prediction)` gives each row's loss, or their mean. It gets a
        classifier's classes, never probabilities. If those are numbers, confirm it with
        `metric(fn, response="class")`.
    n_jobs, progress, on_error
        As in `fit_resamples`.

    Returns
    -------
    frame
        The `by` keys, `method` ("apparent", "out_of_bag", ".632" or ".632+") and `estimate`.

    See Also
    --------
    fit_resamples : any metric on the out-of-bag rows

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
    checks.require_extra("sklearn", "models")
    splits = splits_of(boots, "boots").without_apparent()
    runner = Runner(n_jobs, progress, on_error)
    layout = splits.layout
    if not layout.design.replicates or layout.design.ordered or not len(splits):
        raise ValueError(
            f"`boots` must hold replicates from `bootstraps`, not: {layout.scheme.title}."
        )
    if isinstance(estimator, Mapping):
        raise TypeError("`estimator` must be one model, not a dict. Call `error_632` for each.")
    (learner,) = read_learners([estimator], splits, features, None, FitParams())
    task = read_task(splits, [learner], target, None)
    if len(task.targets) > 1:
        raise ValueError("`error_632` takes one `target`. Call it for each.")
    learner = learner.with_classes(task).prepared(task, splits, (), False)
    rule = _read_loss(loss, task, learner.classes)
    study = Results(task, {None: Candidate(learner)}, np.zeros(len(layout.segments), bool))
    held_out = _predictions(study, splits, runner)
    whole = _predictions(study, splits.apparent(), replace(runner, on_error="raise"))
    segments = [segment for segment, _ in splits.by_segment()]
    estimates = []
    for segment in segments:
        if segment not in held_out:
            raise ValueError(
                f"No replicate {layout.segments.labels[segment]}* was fitted and had rows out of "
                "bag. Raise `times`."
            )
        estimates += _errors(rule, held_out[segment], whole[segment])
    keys = key_columns(splits, np.repeat(segments, len(_METHODS)))
    body = Ours(method=_METHODS * len(segments), estimate=np.array(estimates))
    frame: FrameT = build_frame(splits.source, keys, body)
    return frame


def _read_loss(loss: Any, task: Task, classes: Classes) -> str | Loss:
    """The name of one of our losses, or a function of (truth, prediction)."""
    if not (callable(loss) or isinstance(loss, Metric)):
        checks.one_of("loss", loss, _LOSSES)
        if loss == "squared" and task.truth.dtype.kind not in "biuf":
            raise ValueError(
                f'The "squared" loss needs a numeric target, and {task.targets[0]!r} is not. Use '
                '"zero_one".'
            )
        return str(loss)
    metric = read_function(loss)
    if metric.methods != ("predict",):
        needs = "the fitted model" if metric.takes_model else "probabilities or scores"
        raise ValueError(
            f"`loss` needs {needs}, but `error_632` gives it only what `predict` returns. Use "
            '"zero_one" or "squared". For a Brier score or log loss on the out-of-bag rows, pass '
            "the bootstraps to `fit_resamples`."
        )
    if metric.better == "higher":
        raise ValueError(
            f"`loss` must be lower for a better model, and {metric.name!r} is higher. Use an "
            'error, such as "zero_one" in place of accuracy.'
        )
    # Classes that are numbers would pass for probabilities, where text would raise.
    if classes.labels and task.truth.dtype.kind in "biuf" and not metric.response_is_declared:
        raise TypeError(
            "`loss` would get predicted classes, not probabilities. If that is what it takes, "
            'wrap it as tr.metric(fn, response="class").'
        )
    if len(classes.labels) == 2 and metric.recodes and not metric.knows_event(classes):
        raise ValueError(
            f"`loss` would get 1 for the event, and neither of {checks.listing(classes.labels)} is "
            "known to be it. Recode the target to 1 and 0, or pass a bare function of text labels."
        )
    return partial(_apply, metric, classes)


def _apply(loss: Metric, classes: Classes, truth: Array, predicted: Array) -> Any:
    """Call a metric's function as it expects, but keep its value for each row if it gives them."""
    rows = np.arange(len(truth))
    call = loss.call(Predictions(truth, {"predict": predicted}, classes, None, rows, rows))
    assert call is not None
    return loss.function(call.truth, call.response, **call.options)


def _predictions(study: Results, splits: Selection, runner: Runner) -> dict[int, _Predicted]:
    """Fit the study's one model, labelled None, and give each segment's predictions, if any."""
    fits, notes = run(study, splits, runner)
    report(splits, notes, "Use `fit_resamples` and `notes()` to see them all.")
    scored = fits.predictions(None)  # less any rows that have no prediction
    if not len(scored.truth):
        return {}
    assessed_rows = fits.outcomes[None].held.rows
    rows = assessed_rows[scored.places]
    predicted = scored.responses["predict"]
    split_of_prediction = scored.sets
    segments = splits.segment_places()[split_of_prediction]
    return {
        int(segments[members[0]]): _Predicted(
            rows[members], scored.truth[members], predicted[members]
        )
        for members in factorize(segments).members()
    }


def _errors(loss: str | Loss, held_out: _Predicted, whole: _Predicted) -> list[float]:
    """One segment's error by each of the methods. `whole` is from a fit to all of its rows."""
    out_of_bag = _mean_by_row(loss, held_out)
    function = loss if callable(loss) else _LOSSES[loss]
    apparent = float(np.mean(function(whole.truth, whole.predicted)))
    no_information = _no_information(loss, whole.truth, whole.predicted)
    return [apparent, out_of_bag, *_blends(apparent, out_of_bag, no_information)]


def _mean_by_row(loss: str | Loss, held_out: _Predicted) -> float:
    """The leave-one-out bootstrap error: each row counts once, however often it is out of bag."""
    rows, truth, predicted = held_out
    codes = factorize(rows)
    if not callable(loss):
        totals = np.bincount(codes.of_row, _LOSSES[loss](truth, predicted))
        return float((totals / codes.sizes).mean())
    means = [np.mean(loss(truth[members], predicted[members])) for members in codes.members()]
    overall = np.mean(loss(truth, predicted))
    # Only for a loss that is a mean over rows do the rows' own means give back the overall one.
    if not np.isclose(np.average(means, weights=codes.sizes), overall, atol=0):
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
    if not callable(loss):  # "zero_one"
        actual = Counter(truth.tolist())
        called = Counter(fitted.tolist())
        return 1 - sum(actual[label] * called[label] for label in actual) / n**2
    # The n rotations make every pairing. After a shuffle, the first few are a fair sample of them.
    shuffled = fitted[Stream().child("pairings").open().permutation(n)]
    shifts = range(min(n, _MOST_PAIRINGS))
    return float(np.mean([np.mean(loss(truth, np.roll(shuffled, shift))) for shift in shifts]))


def _blends(apparent: float, out_of_bag: float, no_information: float) -> tuple[float, float]:
    """The .632 and .632+ rules, with the relative overfitting rate kept between 0 and 1."""
    plain = 0.368 * apparent + 0.632 * out_of_bag
    capped = min(out_of_bag, no_information)
    overfit = (capped - apparent) / (no_information - apparent) if capped > apparent else 0.0
    return plain, plain + (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
