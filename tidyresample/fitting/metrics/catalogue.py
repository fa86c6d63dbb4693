"""The metrics that need no declaring: our own, and scikit-learn's, which are known by identity.

A *kernel*, `of_sets`, scores many sets of predictions at once. The *event* is the positive one of
two classes. A metric that `recodes` gets 1 for the event and 0 for the other class.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.fitting.metrics.batched import mae, rmse, rsq
from tidyresample.fitting.metrics.metric import Better, Call, Metric, OfSets
from tidyresample.fitting.metrics.responses import Classes, Predictions
from tidyresample.fitting.metrics.scaled import SCALED


def _of_one_set(
    of_sets: OfSets, truth: Array, prediction: Array, sample_weight: Any = None
) -> float:
    """A kernel's score of these rows, so that it can serve as a plain metric function."""
    sets = np.zeros(len(truth), dtype=np.intp)
    held = Predictions(truth, {"predict": prediction}, Classes(), sample_weight, sets, sets)
    with np.errstate(invalid="ignore"):
        return float(of_sets(held, 1, None).item())


def _built_in(name: str, of_sets: OfSets, better: Better) -> Metric:
    function = partial(_of_one_set, of_sets)
    return Metric(name, function, better=better, by_target=True, builtin=name, of_sets=of_sets)


OURS = {
    "rmse": _built_in("rmse", rmse, "lower"),
    "mae": _built_in("mae", mae, "lower"),
    "rsq": _built_in("rsq", rsq, "higher"),
}


def known(function: Callable[..., Any], options: Mapping[str, Any]) -> Metric | None:
    """The metric of `function` with these options, or None if it is not scikit-learn's."""
    from sklearn.metrics import recall_score

    metric = _sklearn_metrics().get(id(function))
    if metric is None:
        return None
    pos_label = options.get("pos_label")
    one_class = options.get("average", "binary") == "binary"
    if function is recall_score and not one_class:
        # A class with no rows has no recall, so it is left out of the average.
        options = {"zero_division": np.nan, **options}
    return replace(
        metric,
        options=options,
        pos_label=pos_label,
        # These options say how scikit-learn is to combine several targets.
        by_target=metric.by_target and one_class and "multioutput" not in options,
        # Options that name classes need the target's own labels.
        recodes=metric.recodes and pos_label is None and options.get("labels") is None,
        needs_event=metric.needs_event and pos_label is None and (one_class or metric.ranks),
    )


def for_one_target(metric: Metric) -> Metric:
    """The metric for one of several targets. An average over labels becomes that label's score."""
    if "average" not in metric.options:
        return metric
    options = dict(metric.options)
    del options["average"]
    options.pop("zero_division", None)
    unaveraged = known(metric.function, options)
    if unaveraged is None:
        return metric
    kept = ("name", "methods", "sign", "better", "takes_weights")
    return replace(unaveraged, **{field: getattr(metric, field) for field in kept})


def scorer_parts(scorer: Any) -> tuple[Any, Mapping[str, Any], Any, int, Any]:
    """What `make_scorer` was given, which scikit-learn keeps in no public place.

    That is the function, its options, the response methods, the sign and the event.
    """
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return scorer._score_func, scorer._kwargs, methods, scorer._sign, scorer._get_pos_label()


# Whether a score is defined. Where these are false, scikit-learn would put in a 0 or a 1, or raise.


def _varies(call: Call) -> bool:
    return bool((call.truth != call.truth[0]).any(axis=0).all())


def _has_every_class(call: Call) -> bool:
    if call.options.get("multi_class") == "ovo":  # which needs only one pair of classes
        return _varies(call)
    return _varies(call) and len(set(call.truth.ravel().tolist())) >= call.n_classes


def _has_events(call: Call) -> bool:
    """Whether the event occurs. An average over classes, or `zero_division`, can do without."""
    is_averaged = call.options.get("average", "binary") != "binary" or call.n_classes > 2
    if is_averaged or "zero_division" in call.options:
        return True
    return call.options.get("pos_label", 1) in call.truth


def _predicts_events(call: Call) -> bool:
    return _has_events(call._replace(truth=call.response))


def _has_false_positives(call: Call) -> bool:
    return _varies(call) and 1 in call.response[call.truth == 0]


def _has_true_negatives(call: Call) -> bool:
    return _varies(call) and 0 in call.response[call.truth == 0]


@cache
def _sklearn_metrics() -> dict[int, Metric]:
    """scikit-learn's metric functions by `id`, with what each needs and when it is defined."""
    from sklearn import metrics

    by_id: dict[int, Metric] = {}

    def add(function: Any, **traits: Any) -> None:
        metric = Metric(
            function.__name__, function, **{"better": "higher", "by_target": True, **traits}
        )
        if "labels" not in inspect.signature(function).parameters:  # it varies with the version
            metric = replace(metric, takes_labels=False)
        by_id[id(function)] = metric

    def declare(names: str, **traits: Any) -> None:
        for name in names.split():
            if name in vars(metrics):  # older versions lack some
                add(getattr(metrics, name), **traits)

    declare(
        """max_error mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance
        mean_pinball_loss mean_poisson_deviance mean_squared_error mean_squared_log_error
        mean_tweedie_deviance median_absolute_error root_mean_squared_error
        root_mean_squared_log_error hamming_loss""",
        better="lower",
    )
    # Of several targets, these count a row as right only if all are.
    declare("accuracy_score", by_target=False)
    declare("zero_one_loss", by_target=False, better="lower")
    declare(
        """adjusted_mutual_info_score adjusted_rand_score completeness_score
        fowlkes_mallows_score homogeneity_score mutual_info_score normalized_mutual_info_score
        rand_score v_measure_score"""
    )
    declare(
        """r2_score explained_variance_score d2_absolute_error_score d2_pinball_score
        d2_tweedie_score balanced_accuracy_score matthews_corrcoef""",
        is_defined=_varies,
    )
    declare("cohen_kappa_score", takes_labels=True, is_defined=_varies)

    of_event = {"recodes": True, "needs_event": True}
    declare("f1_score fbeta_score jaccard_score recall_score", **of_event, is_defined=_has_events)
    declare("precision_score", **of_event, is_defined=_predicts_events)
    # These two functions are public only inside their scorers.
    positive = scorer_parts(metrics.get_scorer("positive_likelihood_ratio"))[0]
    negative = scorer_parts(metrics.get_scorer("neg_negative_likelihood_ratio"))[0]
    add(positive, **of_event, is_defined=_has_false_positives)
    add(negative, **of_event, is_defined=_has_true_negatives, better="lower")

    by_class = {"recodes": True, "takes_labels": True}
    chances = {**by_class, "methods": ("predict_proba",)}
    declare("log_loss brier_score_loss", **chances, better="lower")
    declare("d2_log_loss_score d2_brier_score", **chances, is_defined=_varies)
    declare("hinge_loss", **by_class, methods=("decision_function",), better="lower")
    scores = {**by_class, "methods": ("predict_proba", "decision_function")}
    declare("top_k_accuracy_score", **scores)
    ranks = {**scores, "ranks": True, "is_defined": _has_every_class}
    declare("roc_auc_score", **ranks, drops_absent=True)
    declare("average_precision_score", **ranks, needs_event=True)
    return by_id


def saved_metric(metric: Metric) -> dict[str, Any]:
    """A metric's fields for a pickle, with none of our functions, which may move or be renamed."""
    state = dict(vars(metric))
    del state["is_defined"], state["of_sets"]
    state["function"] = metric.builtin or metric.function
    return state


def restored_metric(state: Mapping[str, Any]) -> Metric:
    """The metric that `saved_metric` described, with our functions found again."""
    fields = dict(state)
    function = fields["function"]
    if isinstance(function, str):  # the name of one of ours
        del fields["function"]
        return replace((OURS | SCALED)[function], **fields)
    return replace(known(function, fields["options"]) or Metric("", function), **fields)
