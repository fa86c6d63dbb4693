"""What a model said about some rows, kept so that no score has to ask it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidyresample.plans.base import Array

METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True, eq=False)
class Responses:
    """`outputs` has an array for each of `METHODS` that was called."""

    outputs: dict[str, Array]
    classes: Array | None

    def for_event(self, event: Any) -> "Responses":
        """The same responses to the question "is it `event`?", with the classes 0 and 1."""
        assert self.classes is not None
        is_event = self.classes == event
        outputs = {"predict": (self.outputs["predict"] == event).astype(int)}
        if "predict_proba" in self.outputs:
            chance = self.outputs["predict_proba"][:, is_event].sum(axis=1)
            outputs["predict_proba"] = np.column_stack([1 - chance, chance])
        if "decision_function" in self.outputs:
            outputs["decision_function"] = self.outputs["decision_function"] * (
                1 if is_event[-1] else -1
            )
        return Responses(outputs, np.arange(2))

    @classmethod
    def joined(cls, each: Sequence["Responses"], truth: Array) -> "Responses":
        """End to end, with a probability of 0 for a class that a model never saw."""
        outputs = {"predict": np.concatenate([one.outputs["predict"] for one in each])}
        known = [one.classes for one in each if one.classes is not None]
        if not known:
            return cls(outputs, None)
        classes = np.array(
            sorted({*np.concatenate(known).tolist(), *truth.tolist()}), dtype=known[0].dtype
        )
        if all("predict_proba" in one.outputs for one in each):
            placed = (own[:, None] == classes for own in known)
            chances = [
                one.outputs["predict_proba"] @ place
                for one, place in zip(each, placed, strict=True)
            ]
            outputs["predict_proba"] = np.concatenate(chances)
        if all(
            "decision_function" in one.outputs and len(own) == len(classes)
            for one, own in zip(each, known, strict=True)
        ):
            outputs["decision_function"] = np.concatenate(
                [one.outputs["decision_function"] for one in each]
            )
        return cls(outputs, classes)


class Replay:
    """Stands in for a fitted model in front of a scikit-learn scorer.

    It answers from `responses` when asked about `features`. Anything else goes to the model.
    """

    def __init__(self, model: Any, features: Any, responses: Responses) -> None:
        self._model, self._features, self._responses = model, features, responses
        if responses.classes is not None:
            self.classes_ = responses.classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags

        return get_tags(self._model)

    def __getattr__(self, name: str) -> Any:
        if name not in METHODS:
            return getattr(self._model, name)
        if name not in self._responses.outputs:
            raise AttributeError(name)

        def respond(features: Any) -> Any:
            if features is not self._features:
                return getattr(self._model, name)(features)
            return self._responses.outputs[name].copy()

        respond.__name__ = name
        return respond
