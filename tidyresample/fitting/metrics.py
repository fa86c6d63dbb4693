"""Reading the `metrics` argument. The metrics themselves are scikit-learn's."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tidyresample import checks
from tidyresample.fitting.responses import Replay, Responses
from tidyresample.plans.base import Array

_OUR_NAMES = {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error", "rsq": "r2_score"}
_RANKING = re.compile("roc_auc|average_precision")
_METHODS_BY_PARAMETER = {
    **dict.fromkeys(("y_proba", "y_prob", "probas_pred"), ("predict_proba",)),
    "y_score": ("predict_proba", "decision_function"),
    "pred_decision": ("decision_function",),
}


@dataclass(frozen=True)
class Metric:
    name: str
    score: Callable[..., Any]
    takes_model: bool  # a scorer of (model, X, y), not a function of (y_true, y_pred)
    follows_event: bool = False  # `pos_label` says which class it treats as the event
    ranks: bool = False
    sees_features: bool = False
    assumes_last_class: bool = False  # it gets the target's own labels, and that class's scores

    def __call__(
        self, model: Any, features: Any, truth: Array, responses: Responses, event: Any
    ) -> float:
        if event is not None and self.follows_event:
            truth, responses = (truth == event).astype(int), responses.for_event(event)
        if self.takes_model:
            return float(self.score(Replay(model, features, responses), features, truth))
        return float(self.score(truth, responses.outputs["predict"]))


def read_metrics(metrics: Any) -> list[Metric]:
    if isinstance(metrics, Mapping):
        return [_read(metric, str(name)) for name, metric in metrics.items()]
    listed = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
    read = [_read(metric) for metric in listed]
    if len({metric.name for metric in read}) < len(read):
        raise ValueError(
            f"`metrics` must have distinct names, not {[metric.name for metric in read]}. "
            'Name them in a dict, such as {"cost": function}.'
        )
    return read


def _read(metric: Any, name: str | None = None) -> Metric:
    from sklearn import metrics

    if isinstance(metric, str):
        if metric in _OUR_NAMES:
            return Metric(name or metric, getattr(metrics, _OUR_NAMES[metric]), takes_model=False)
        known = [*_OUR_NAMES, *metrics.get_scorer_names()]
        if metric not in known:
            raise ValueError(
                f"`metrics` names {metric!r}, which is not a metric. "
                f"{checks.suggestion(metric, known)}"
            )
        return Metric(
            name or metric, metrics.get_scorer(metric), True, True, bool(_RANKING.search(metric))
        )
    checks.function("metrics", metric, "sklearn.metrics.mean_absolute_error")
    parameters = inspect.signature(metric).parameters.values()
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if sum(each.default is each.empty for each in positional) == 3:
        return _read_scorer(metric, name)
    return _read_function(metric, name, positional[1].name if len(positional) > 1 else "")


def _read_scorer(scorer: Any, name: str | None) -> Metric:
    from sklearn import metrics

    # A scorer shows its function and options nowhere else in public.
    made = re.fullmatch(r"make_scorer\((\w+)(.*)\)", repr(scorer), re.DOTALL)
    if made is None:
        own_name = getattr(scorer, "__name__", "score").strip("<>")
        return Metric(name or own_name, scorer, takes_model=True, sees_features=True)
    follows = hasattr(metrics, made[1]) and "label" not in made[2]
    return Metric(name or made[1], scorer, True, follows, ranks=bool(_RANKING.search(made[1])))


def _read_function(metric: Any, name: str | None, second: str) -> Metric:
    """The name of a function's second parameter says whether it needs more than labels."""
    from sklearn.metrics import make_scorer

    plain, options = getattr(metric, "func", metric), getattr(metric, "keywords", {})
    own_name = getattr(plain, "__name__", "score").strip("<>")
    from_sklearn = getattr(plain, "__module__", "").startswith("sklearn.")
    has_event = bool({"pos_label", "labels"} & set(options))
    methods = _METHODS_BY_PARAMETER.get(
        "y_proba" if from_sklearn and "log_loss" in own_name else second
    )
    return Metric(
        name or own_name,
        make_scorer(plain, response_method=methods, **options) if methods else metric,
        takes_model=bool(methods),
        follows_event=from_sklearn and not has_event,
        ranks=bool(_RANKING.search(own_name)) or (second == "y_score" and not from_sklearn),
        assumes_last_class=bool(methods) and not from_sklearn and not has_event,
    )
