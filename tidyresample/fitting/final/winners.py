"""A candidate that a final model deploys, and how it is saved."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tidyresample import checks
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EncodedLearner, EstimatorLearner
from tidyresample.fitting.learners.formula import FormulaLearner
from tidyresample.fitting.learners.function import FunctionLearner
from tidyresample.fitting.metrics.catalogue import restored_metric, saved_metric
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Classes

_LEARNERS = {
    learner.kind: learner
    for learner in (EncodedLearner, EstimatorLearner, FormulaLearner, FunctionLearner)
}


@dataclass(eq=False)
class Winner:
    learner: Learner  # of its single models
    label: str | None  # None in a pickle from before labels were kept
    # Pickled metrics are opened only to score, since they may be code.
    stored_metrics: Sequence[Metric] | bytes

    @property
    def metrics(self) -> Sequence[Metric]:
        if isinstance(self.stored_metrics, bytes):
            return list(map(restored_metric, pickle.loads(self.stored_metrics)))
        return self.stored_metrics

    @property
    def state(self) -> dict[str, Any]:
        import cloudpickle  # which can pickle a lambda

        metrics = self.stored_metrics
        if not isinstance(metrics, bytes):
            metrics = cloudpickle.dumps(list(filter(_pickles, map(saved_metric, metrics))))
        learner = cloudpickle.dumps(self.learner.state)
        return {"learner": learner, "label": self.label, "metrics": metrics}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Winner":
        saved = pickle.loads(state["learner"])
        saved = saved.get("inner", saved)  # format 2 saved a workflow around its learner
        learner = _LEARNERS[saved["kind"]](**saved["fields"], classes=Classes(**saved["classes"]))
        return cls(learner, state.get("label"), state["metrics"])


def _pickles(metric: Mapping[str, Any]) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(metric)
    except (TypeError, pickle.PicklingError) as error:
        checks.warn(f"The metric {metric['name']!r} is left out of the pickle: {error}")
        return False
    return True
