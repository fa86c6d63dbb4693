"""Fitting and applying once, for each split, the leading steps that pipelines have in common."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tidyresample.fitting.learners.fit_params import Examples, Stage
from tidyresample.fitting.learners.sklearn_parts import is_resampler
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.task import Fresh, Remembering

T = TypeVar("T")


class _FittedStep(NamedTuple):
    step: Any
    stage: Stage  # the rows, as it leaves them


def unfitted(estimator: Any, n_shared: int) -> Any:
    """A clone, apart from so many leading steps, which `fit_shared` replaces."""
    from sklearn.base import clone

    if not n_shared:
        return clone(estimator)
    model = copy(estimator)
    later = [(name, clone(step, safe=False)) for name, step in model.steps[n_shared:]]
    model.steps = [*model.steps[:n_shared], *later]
    return model


def after(model: Any, n_shared: int) -> Any:
    """The rest of a pipeline, after so many leading steps."""
    if not n_shared:
        return model
    return model.steps[-1][1] if len(model.steps) == n_shared + 1 else model[n_shared:]


def fit_shared(
    model: Any, keys: Sequence[str], start: Callable[[], Stage], training: Training
) -> Stage:
    """Put the fitted steps in the model, and give its own copy of what they make of the rows."""
    from sklearn.base import clone

    def fit_step(earlier: _FittedStep, depth: int) -> _FittedStep:
        step = clone(model.steps[depth][1], safe=False)
        stage = earlier.stage if _is_off(step) else _copied(earlier.stage).through(step)
        return _FittedStep(step, stage)

    fitted = _chain(training, keys, lambda: _FittedStep(None, start()), fit_step)
    for depth, (step, _) in enumerate(fitted):
        name = model.steps[depth][0]
        # A model that is kept owns its steps.
        model.steps[depth] = name, deepcopy(step) if training.keeps_model else step
    return cast(Stage, _copied(fitted[-1].stage))


def transform_shared(model: Any, keys: Sequence[str], features: Fresh, sample: Sample) -> Fresh:
    """The features as the model's shared steps leave them."""

    def apply_step(earlier: Any, depth: int) -> Any:
        step = model.steps[depth][1]
        if _is_off(step) or is_resampler(step):
            return earlier
        return step.transform(_copied(earlier))

    return partial(_copied, _chain(sample, keys, features, apply_step)[-1])


def _chain(
    memory: Remembering, keys: Sequence[str], start: Callable[[], T], advance: Callable[[T, int], T]
) -> list[T]:
    """Each step's result, which `advance` makes from the one before unless it is remembered.

    Only the latest chain is remembered, so memory does not grow with a grid.
    """
    results: dict[str, T] = memory.once("steps", dict)
    for stale in results.keys() - set(keys):
        del results[stale]
    for depth, key in enumerate(keys):
        if key not in results:
            earlier = results[keys[depth - 1]] if depth else start()
            results[key] = advance(earlier, depth)
    return [results[key] for key in keys]


def _is_off(step: Any) -> bool:
    return step is None or isinstance(step, str)


def _copied(value: Any) -> Any:
    """A deep copy. `deepcopy` alone would visit each value in an array of text."""
    if isinstance(value, Stage | Examples):
        return type(value)(*map(_copied, value))
    return value.copy("K") if isinstance(value, np.ndarray) else deepcopy(value)
