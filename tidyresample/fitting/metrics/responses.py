"""What a model said about some rows, kept so that no metric has to ask it again."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.frames.columns import is_missing, key_text


class Further(NamedTuple):
    """A column that a function returned beside its prediction, such as a forecast's `lower`."""

    name: Hashable


Output: TypeAlias = Literal["predict", "predict_proba", "decision_function", "naive"]
# A row that has no prediction holds NaN, even in an array of class labels.
Responses: TypeAlias = dict[Output | Further, Array]
Wanted: TypeAlias = Iterable[Sequence[Output]]  # for each metric, any one of these


@dataclass(frozen=True, eq=False)
class Classes:
    """The whole target's labels, sorted, and of two the event. A regressor has none.

    Several targets that are classified are each 0 or 1.
    """

    labels: tuple[Any, ...] = ()
    event: Any = None
    event_is_named: bool = False

    @classmethod
    def read(cls, labels: Iterable[Any], pos_label: Any = None) -> "Classes":
        labels = tuple(sorted(set(labels)))
        if pos_label is not None and (len(labels) != 2 or pos_label not in labels):
            reason = "this is no classifier"
            if labels:
                reason = f"the classes are {checks.listing(labels)}"
            raise ValueError(
                f"`pos_label` must be one of two classes, not {checks.shown(pos_label)}: {reason}."
            )
        if len(labels) != 2:
            return cls(labels)
        if pos_label is not None:
            return cls(labels, pos_label, event_is_named=True)
        return cls(labels, 1 if 1 in labels else labels[-1])


class Predictions(NamedTuple):
    """Responses beside the truth, in numbered sets that each get a score."""

    truth: Array
    responses: Responses
    classes: Classes
    weights: Array | None
    sets: Positions
    places: Positions  # among the responses that these were taken from
    pieces: Array | None = None  # for a scaled error, a number for each split's part of a series

    def take(self, chosen: Array) -> "Predictions":
        if chosen.dtype == bool and chosen.all():
            return self
        return Predictions(
            truth=self.truth[chosen],
            responses=take_responses(self.responses, chosen),
            classes=self.classes,
            weights=None if self.weights is None else self.weights[chosen],
            sets=self.sets[chosen],
            places=self.places[chosen],
            pieces=None if self.pieces is None else self.pieces[chosen],
        )

    def of_target(self, j: int) -> "Predictions":
        return self._replace(truth=self.truth[:, j], responses=target_responses(self.responses, j))

    def without(self, sets: Mask) -> "Predictions":
        return self.take(~sets[self.sets]) if sets.any() else self

    def complete(self) -> "Predictions":
        """Less the probabilities or scores that some of the rows' models did not give."""
        responses = {
            method: values
            for method, values in self.responses.items()
            if method == "predict" or not np.isnan(values).any()
        }
        return self._replace(responses=responses)

    def predicted(self) -> "Predictions":
        """Less the rows that have no prediction, or whose outcome is not known."""
        if not len(self.truth):
            return self
        kept = self.take(~(_has_nan(self.truth) | is_unpredicted(self.responses)))
        if not self.classes.labels:
            return kept
        # To hold NaN, the labels may have become floats or objects.
        labels = kept.responses["predict"].astype(self.truth.dtype, copy=False)
        return kept._replace(responses=kept.responses | {"predict": labels})

    def weighted(self) -> "Predictions":
        """Less the rows of weight 0."""
        return self if self.weights is None else self.take(self.weights > 0)


def take_responses(responses: Responses, rows: Array) -> Responses:
    return {output: values[rows] for output, values in responses.items()}


def without_further(responses: Responses) -> Responses:
    return {key: values for key, values in responses.items() if not isinstance(key, Further)}


def target_responses(responses: Responses, j: int) -> Responses:
    """The responses for one of several targets, each of which has one column of probabilities."""
    responses = without_further(responses)
    if any(values.ndim == 1 for values in responses.values()):
        raise ValueError(
            "The model gives one value for each row, so it cannot be scored on each target. Give "
            "`metrics` a function of (truth, prediction), which gets all the targets."
        )
    of_target = {output: values[:, j] for output, values in responses.items()}
    if (chances := of_target.get("predict_proba")) is not None:
        of_target["predict_proba"] = np.column_stack([1 - chances, chances])
    return of_target


def is_unpredicted(responses: Responses) -> Mask:
    return _has_nan(responses["predict"])


def _has_nan(values: Array) -> Mask:
    """For each row, whether any of its values is NaN."""
    is_nan = np.asarray(values != values)
    return np.asarray(is_nan.any(axis=1)) if is_nan.ndim > 1 else is_nan


def no_predictions(n_rows: int, n_targets: int) -> Responses:
    shape = (n_rows, n_targets) if n_targets > 1 else (n_rows,)
    return {"predict": np.full(shape, np.nan)}


def labels_in(values: Array) -> list[Any]:
    """The values as a list. `tolist` would turn nanosecond dates into integers."""
    return list(values) if values.dtype.kind in "mM" else list(values.tolist())


def joined_responses(parts: Sequence[Responses]) -> Responses:
    """The parts end to end, with NaN for the rows of a model that lacks some output."""
    parts = [part for part in parts if part]
    if len(parts) == 1:
        return parts[0]
    row_shapes = {output: values.shape[1:] for part in parts for output, values in part.items()}
    joined = {}
    for output, shape in row_shapes.items():
        arrays = [part[output] if output in part else _blank(part, shape) for part in parts]
        kinds = {array.dtype.kind for array in arrays}
        if "f" in kinds and not kinds <= set("biuf"):  # NumPy would spell NaN as text
            arrays = [array.astype(object) for array in arrays]
        joined[output] = np.concatenate(arrays)
    return joined


def _blank(part: Responses, row_shape: tuple[int, ...]) -> Array:
    n_rows = len(next(iter(part.values())))
    return np.full((n_rows, *row_shape), np.nan)


def one_a_row(predictions: Array, n: int, n_targets: int = 1) -> Array:
    """The predictions, with a value for each of `n` rows and each target, or else an error."""
    if n_targets > 1 and predictions.shape == (n, n_targets):
        return predictions
    if predictions.shape in ((n,), (n, 1)):
        return predictions.reshape(n)
    remedy = "If the model drops rows with missing predictors, impute them or return NaN for them."
    if predictions.shape[:1] == (n,):
        remedy = "Return one column, such as `predict_proba(X)[:, 1]`, or a frame that names each."
    elif predictions.shape[:1] > (n,):
        remedy = "Return only theirs, or a frame with columns that identify rows, such as the time."
    raise ValueError(
        f"There must be one prediction for each of the {checks.counted(n, 'assessment row')}, "
        f"not an array of shape {predictions.shape}. {remedy}"
    )


def prediction_columns(
    responses: Responses, labels: Sequence[Any], targets: Sequence[Hashable]
) -> dict[Hashable, Array]:
    """The predictions, then any probabilities, then any further columns, by their headings."""
    if "predict" not in responses:
        raise ValueError("The estimator has no `predict`, so there are no predictions to collect.")
    predicted = responses["predict"]
    if labels and is_unpredicted(responses).any():
        predicted = _labels_or_none(predicted, labels)
    columns: dict[Hashable, Array] = {}
    if predicted.ndim == 1:
        columns["prediction"] = predicted
    else:
        columns.update(zip((f"prediction_{name}" for name in targets), predicted.T, strict=True))
    if labels and "predict_proba" in responses:
        names = probability_names(labels, targets)
        columns.update(zip(names, responses["predict_proba"].T, strict=True))
    for output, values in responses.items():
        if isinstance(output, Further):
            columns[output.name] = with_none_for_missing(values)
    return columns


def with_none_for_missing(values: Array) -> Array:
    """Objects with None for any missing marker, which both libraries take among text."""
    if values.dtype != object:
        return values
    objects = values.copy()
    objects[np.array(list(map(is_missing, values)), dtype=bool)] = None
    return objects


def _labels_or_none(predicted: Array, labels: Sequence[Any]) -> Array:
    """The classes as objects of their own type again, with None for NaN."""
    objects = np.full(predicted.shape, None)
    for label in labels:
        objects[predicted.astype(object) == label] = label
    return objects


def probability_names(labels: Sequence[Any], targets: Sequence[Hashable]) -> list[str]:
    return [f"probability_{key_text(each)}" for each in (targets if len(targets) > 1 else labels)]
