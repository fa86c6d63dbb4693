"""Reading the `metrics` argument, and checking it against a model before anything is fitted.

A *response* is what a metric takes from a model: classes, probabilities or scores. The *event* is
the positive one of two classes. A metric that `recodes` gets 1 for it and 0 for the other class.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

from tidyresample import checks, hints
from tidyresample.fitting.metrics.batched import with_kernel
from tidyresample.fitting.metrics.catalogue import OURS, known, scorer_parts
from tidyresample.fitting.metrics.metric import WEIGHT, Better, Metric
from tidyresample.fitting.metrics.responses import Classes, Output
from tidyresample.fitting.metrics.scaled import SCALED, scaled_error

Response: TypeAlias = Literal["class", "probability", "score"]

_METHODS: dict[str, tuple[Output, ...]] = {
    "class": ("predict",),
    "probability": ("predict_proba",),
    "score": ("decision_function", "predict_proba"),
}


def metric(
    fn: Callable[..., Any],
    *,
    response: Response | None = None,
    better: Better | None = None,
    name: str | None = None,
) -> Metric:
    """Declare what a function of `(truth, response)` needs, so that it can go in `metrics`.

    Your own function needs this to score a classifier. scikit-learn's functions do not.

    With two classes, the truth and a predicted class are 1 for the event and 0 for the other, and
    a probability or score is the event's. Name it in `pos_label`, unless the classes are 0 and
    1, -1 and 1, or False and True. With more classes, the labels are the target's own, and there is
    a column of probabilities or scores for each class of the whole target, in sorted order.

    Return NaN where the metric is undefined. To be used with `weights`, take `sample_weight`.

    Parameters
    ----------
    response : {"class", "probability", "score"}, optional
        What the function gets from a classifier. A score serves only to rank rows: it comes from
        `decision_function`, or else `predict_proba`, and is refused for splits of one row.
    better : {"higher", "lower"}, optional
        Which way the metric improves.
    name : str, optional
        Its label in results. By default, the function's name.

    Returns
    -------
    Metric
        For the `metrics` of `fit_resamples`, `tune_grid` or `collect_metrics`.

    See Also
    --------
    fit_resamples : score models by it
    scaled_error : MASE and RMSSE, for forecasts

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> bias = tr.metric(lambda y, p: (p - y).mean(), response="probability", name="bias")
    >>> folds = tr.vfold_cv(cars, v=2, strata="gearbox", seed=1)
    >>> model = GaussianNB()
    >>> fits = tr.fit_resamples(folds, model, "gearbox", "mpg", metrics=bias, pos_label="auto")
    >>> tr.collect_metrics(fits)[["metric", "n"]]
      metric  n
    0   bias  2
    """
    checks.require_extra("sklearn", "models")
    checks.function("fn", fn, "lambda truth, response: abs(truth - response).mean()")
    declared = read_function(fn)
    if declared.takes_model or _is_made_scorer(fn):
        raise TypeError(
            "`fn` must be a function of (truth, response). Put a scorer in `metrics` as it is."
        )
    if response is not None:
        checks.one_of("response", response, _METHODS)
        declared = _with_response(declared, response)
    if better is not None:
        checks.one_of("better", better, ("higher", "lower"))
    return replace(declared, better=better or declared.better, name=str(name or declared.name))


def _with_response(metric: Metric, response: Response) -> Metric:
    """The metric, set to take this kind of response from a classifier."""
    metric = replace(metric, methods=_METHODS[response], ranks=metric.ranks or response == "score")
    if metric.response_is_declared:
        return metric
    # Nothing is known of a user's function, so it gets 1 for an event that must be named.
    return replace(
        metric, response_is_declared=True, recodes=True, needs_event=True, assumes_event=False
    )


def read_function(value: Any) -> Metric:
    """A metric whose function, if it can take two arguments, is one of `(truth, response)`."""
    return _read(value, may_take_model=not (callable(value) and checks.takes(value, 2)))


def read_metrics(metrics: Any) -> list[Metric]:
    """The `metrics` argument: one metric in any form, a list of them, or a dict that names them."""
    if isinstance(metrics, Mapping):
        return [replace(_read(each), name=str(name)) for name, each in metrics.items()]
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        return [_read(metrics)]
    listed = [_read(each) for each in metrics]
    names = [each.name for each in listed]
    if len(set(names)) < len(names):
        raise ValueError(
            f"`metrics` must have distinct names, not {names}. "
            'Name them in a dict, such as {"cost": function}.'
        )
    return listed


def checked_metrics(
    metrics: Sequence[Metric],
    classes: Classes,
    n_targets: int,
    weighted: bool,
    scored_together: Any,
) -> list[Metric]:
    """The metrics, ready for these classes and targets, or else an error."""
    for metric in metrics:
        if classes.labels and not metric.response_is_declared:
            raise TypeError(
                f"{metric.name!r} does not say what it needs from a classifier. Wrap it, as in "
                'tr.metric(fn, response="probability"). The others are "class" and "score". '
                "With two classes, `tr.metric` recodes the truth and a predicted class to 1 for "
                "the event and 0 for the other, so the function must compare them with 1 and 0, "
                "and not with your labels."
            )
        if scored_together and (metric.ranks or metric.takes_model):
            reason = (
                "ranking rows across different fits is biased"
                if metric.ranks
                else "there is no one model to give it"
            )
            raise ValueError(
                f"{metric.name!r} cannot be used when splits assess so few rows that they are "
                f"scored together: {reason}. Use `vfold_cv`, or a metric such as accuracy or "
                "neg_brier_score."
            )
        if len(classes.labels) == 2:
            _require_event(metric, classes)
        if weighted and metric.takes_weights and not checks.accepts(metric.function, WEIGHT):
            raise TypeError(
                f"The metric {metric.name!r} cannot take `weights`, as it has no `{WEIGHT}` "
                "parameter. Give it one, or choose another metric."
            )
    return [with_kernel(metric, classes, n_targets) for metric in metrics]


def _require_event(metric: Metric, classes: Classes) -> None:
    """Refuse a metric that might take the wrong one of two classes for the event."""
    if metric.pos_label is not None and metric.pos_label not in classes.labels:
        raise ValueError(
            f"{metric.name!r} takes {metric.pos_label!r} as the event, but the classes are "
            f"{checks.listing(classes.labels)}. Give it one of them as its `pos_label`."
        )
    if not metric.needs_event:
        return
    if metric.recodes and not metric.knows_event(classes):
        raise ValueError(
            f"{metric.name!r} depends on which class is the event. Name one of "
            f"{checks.listing(classes.labels)} in `pos_label`, when you fit the models."
        )
    # Left alone, scikit-learn gives a function the scores of the last class, and looks for 1s.
    assumed = {classes.labels[-1]}
    if 1 in classes.labels:
        assumed.add(1)
    if not metric.recodes and classes.event_is_named and assumed != {classes.event}:
        raise ValueError(
            f"`pos_label` cannot reach into {metric.name!r}, which is used as given. Give it a "
            "`pos_label` of its own, or declare its function with `tr.metric`."
        )


def _read(value: Any, may_take_model: bool = True) -> Metric:
    """One metric, from a name, a scorer or a function. `may_take_model` allows (model, X, y)."""
    if isinstance(value, Metric):
        return value
    if value is scaled_error or (isinstance(value, str) and value in SCALED):
        raise ValueError(
            'For MASE or RMSSE, pass a call such as `tr.scaled_error("mae", season=7)`.'
        )
    if isinstance(value, str):
        return OURS.get(value) or _named_scorer(value)
    checks.function("metrics", value, "sklearn.metrics.mean_absolute_error")
    if _is_made_scorer(value):
        return _unpacked(value)
    if of_sklearn := known(*_unwrapped(value, {})):
        return of_sklearn
    if may_take_model and _takes_model(value):
        name = checks.name_of(value, "score")
        return Metric(name, value, methods=(), better="higher", takes_model=True)
    return Metric(checks.name_of(value, "score"), value, response_is_declared=False)


def _named_scorer(name: str) -> Metric:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        hint = hints.for_metric(name, [*OURS, *get_scorer_names()])
        raise ValueError(f"`metrics` names {name!r}, which is not a metric. {hint}")
    return replace(_unpacked(get_scorer(name)), name=name)


def _is_made_scorer(value: object) -> bool:
    from sklearn.metrics import make_scorer

    return type(value) is type(make_scorer(len))


def _unpacked(scorer: Any) -> Metric:
    """A metric from the parts of a `make_scorer`, so that it can score stored predictions."""
    function, options, methods, sign, event = scorer_parts(scorer)
    function, options = _unwrapped(function, options)
    read = known(function, options) or Metric(
        checks.name_of(function, "score"),
        function,
        options=options,
        needs_event="pos_label" not in options,
        pos_label=event,
    )
    # `make_scorer` calls even a loss better when higher, unless it is told otherwise.
    is_in_doubt = read.better == "lower" and sign > 0
    better: Better | None = None if is_in_doubt else "higher"
    takes_weights = not _declines_weights(scorer)
    return replace(read, methods=methods, sign=sign, better=better, takes_weights=takes_weights)


def _declines_weights(scorer: Any) -> bool:
    """Whether metadata routing is on, and `set_score_request` said to give it no weights."""
    from sklearn import get_config

    if not get_config()["enable_metadata_routing"]:
        return False
    return scorer.get_metadata_routing().score.requests.get(WEIGHT) is False


def _unwrapped(function: Any, options: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """The function inside a `partial` of keywords, and all of its options."""
    if type(function) is partial and not function.args:
        return function.func, {**function.keywords, **options}
    return function, options


def _takes_model(function: Callable[..., Any]) -> bool:
    """Whether it is a scorer of `(model, X, y)`, rather than a function of `(truth, response)`."""
    if not checks.takes(function, 3):
        return False
    if not checks.takes(function, 2):
        return True
    parameters = list(inspect.signature(function).parameters.values())
    third = parameters[2] if len(parameters) > 2 else parameters[-1]  # which is then `*args`
    if third.name == WEIGHT or not (third.default is None or third.default is third.empty):
        return False  # an option such as `k=10`, which no scorer's `y` would be
    raise TypeError(
        f"The metric {checks.name_of(function, 'score')!r} takes two or three arguments, so it "
        "could be a function of (truth, prediction) or a scorer of (model, X, y). For the first, "
        "wrap it in `tr.metric(fn)`, or for a classifier `tr.metric(fn, response=...)`. "
        "For a scorer, make all three arguments required."
    )
