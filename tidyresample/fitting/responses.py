"""What a model said about some rows, kept so that no metric has to ask it again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.plans.arrays import Array

Method: TypeAlias = Literal["predict", "predict_proba", "decision_function"]
Responses: TypeAlias = dict[Method, Array]


@dataclass(frozen=True, eq=False)
class Classes:
    """The whole target's labels, sorted, and of two the event. A regressor has none."""

    labels: tuple[Any, ...] = ()
    event: Any = None
    event_is_named: bool = False

    @classmethod
    def read(cls, labels: Iterable[Any], pos_label: Any = None) -> "Classes":
        labels = tuple(sorted(set(labels)))
        if pos_label is not None and (len(labels) != 2 or pos_label not in labels):
            found = (
                f"the classes are {checks.listing(labels)}" if labels else "this is no classifier"
            )
            raise ValueError(f"`pos_label` must be one of two classes, not {pos_label!r}: {found}.")
        if len(labels) != 2:
            return cls(labels)
        event = 1 if pos_label is None else pos_label
        return cls(labels, event if event in labels else labels[-1], pos_label is not None)


def labels_in(values: Array) -> list[Any]:
    """`tolist` would turn nanosecond dates into integers."""
    return list(values) if values.dtype.kind in "mM" else list(values.tolist())


def ask(
    model: Any,
    features: Callable[[], Any],
    n: int,
    wanted: Iterable[Sequence[Method]],
    classes: Classes,
) -> Responses:
    """Predictions, any probabilities, and the first method that it has of each `wanted` list.

    Probabilities get a column for each class of the whole target, with 0 for one that the model
    never saw. No decision value can stand for such a class, so then the model gives none.
    """
    seen = labels_in(np.asarray(model.classes_)) if classes.labels else []
    responses: Responses = {}
    kept: list[list[Method]] = [["predict"], ["predict_proba"]] if classes.labels else [["predict"]]
    for methods in (*kept, *wanted):
        if seen != list(classes.labels):
            methods = [method for method in methods if method != "decision_function"]
        method = next((method for method in methods if hasattr(model, method)), None)
        if method is None or method in responses:
            continue
        values = np.asarray(getattr(model, method)(features()))
        if method == "predict":
            values = one_a_row(values, n)
        elif method == "predict_proba" and seen != list(classes.labels):
            known, values = values, np.zeros((n, len(classes.labels)), dtype=values.dtype)
            # LightGBM gives two columns even if it saw one class.
            values[:, list(map(classes.labels.index, seen))] = known if len(seen) > 1 else 1
        responses[method] = values
    return responses


def joined(each: Sequence[Responses]) -> Responses:
    """End to end, with NaN for the rows of a model that lacks some method."""
    each, together = [one for one in each if one], {}
    for method, example in {m: values for one in each for m, values in one.items()}.items():
        together[method] = np.concatenate(
            [
                one[method]
                if method in one
                else np.full((len(next(iter(one.values()))), *example.shape[1:]), np.nan)
                for one in each
            ]
        )
    return together


def one_a_row(predictions: Array, n: int) -> Array:
    if predictions.shape in ((n,), (n, 1)):
        return predictions.reshape(n)
    remedy = (
        "Return one column, such as `predict_proba(X)[:, 1]`, or a dict or frame that names each."
        if predictions.shape[:1] == (n,)
        else "If the model drops rows with missing predictors, impute them or return NaN for them."
    )
    raise ValueError(
        f"There must be one prediction for each of the {checks.counted(n, 'assessment row')}, "
        f"not an array of shape {predictions.shape}. {remedy}"
    )
