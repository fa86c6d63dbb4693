"""Which metrics an estimator is scored by, checked before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tidyresample import checks
from tidyresample.fitting.metrics import Metric, read_metrics
from tidyresample.fitting.responses import Responses
from tidyresample.plans.base import Array


@dataclass(frozen=True, eq=False)
class Scoring:
    """`estimator` is unfitted. It tells a scorer what kind of model gave pooled responses."""

    estimator: Any
    metrics: Sequence[Metric]
    event: Any = None

    @classmethod
    def read(
        cls, estimator: Any, truth: Array, metrics: Any, event: Any, pooled: bool
    ) -> "Scoring":
        from sklearn.base import clone, is_classifier

        classifies = is_classifier(estimator)
        classes = sorted(set(truth.tolist())) if classifies else []
        if metrics is None:
            scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
            ranked = len(classes) == 2 and scores and not pooled
            metrics = ["accuracy", *["roc_auc"] * ranked] if classifies else ["rmse", "rsq"]
        read = read_metrics(metrics)
        if event is not None:
            _check_event(event, classes, read)
        if pooled:
            _check_pooling(read)
        return cls(clone(estimator), read, event)

    def scores(
        self, model: Any, features: Any, truth: Array, responses: Responses
    ) -> dict[str, float]:
        from sklearn import config_context

        with config_context(skip_parameter_validation=True):
            return {m.name: m(model, features, truth, responses, self.event) for m in self.metrics}


def _check_event(event: Any, classes: list[Any], metrics: Sequence[Metric]) -> None:
    if len(classes) != 2 or event not in classes:
        found = f"the classes are {checks.listing(classes)}" if classes else "this is no classifier"
        raise ValueError(f"`pos_label` must be one of two classes, not {event!r}: {found}.")
    if event != classes[-1] and (own := [m.name for m in metrics if m.assumes_last_class]):
        raise ValueError(
            f"{checks.listing(own)} would get the probability of {classes[-1]!r}, as `pos_label` "
            "cannot reach into a function of your own. Make the target True for the event, or give "
            "the function a `pos_label` parameter and set it with `functools.partial`."
        )


def _check_pooling(metrics: Sequence[Metric]) -> None:
    for refused, reason in (
        ([m.name for m in metrics if m.ranks], "ranking rows across different fits is biased"),
        ([m.name for m in metrics if m.sees_features], "there is no one model to give it"),
    ):
        if refused:
            raise ValueError(
                f"{checks.listing(refused)} cannot be used when splits assess so few rows that "
                f"predictions are pooled: {reason}. Use `vfold_cv`, or a metric such as accuracy "
                "or neg_brier_score."
            )
