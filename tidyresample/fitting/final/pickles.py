"""Opening a pickled final model. One from release 0.2.0 named our private classes: format 1."""

import os
import pickle
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tidyresample.fitting.final.model import FinalModel
from tidyresample.fitting.learners.least_squares.model import LeastSquaresFit
from tidyresample.fitting.learners.routing import shown_key
from tidyresample.fitting.metrics.catalogue import restored_metric
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.frames.column_types import kind_of_values


def load(path: str | os.PathLike[str]) -> FinalModel:
    """Open a final model that any release pickled.

    It needs the versions of scikit-learn and formulaic that it was fitted with. A pickle can run
    any code, so open only files that you trust.

    A model from an earlier release predicts as it did. Refit it to get the later checks of new
    rows, since those rest on what was recorded when it was fitted.

    Returns
    -------
    FinalModel
        The model, ready to predict.

    See Also
    --------
    refit : Make a final model, which `pickle.dump` saves.

    Examples
    --------
    >>> import pathlib, pickle, tempfile
    >>> final = tr.refit(tr.fit_resamples(tr.loo_cv(cars), "mpg ~ weight"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "final.pickle")
    ...     _ = path.write_bytes(pickle.dumps(final))
    ...     round(tr.load(path).models[None].coefficients["weight"], 1)
    -15.7
    """
    try:
        with Path(path).open("rb") as file:
            model = _Unpickler(file).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(
            f"{path} is not a whole pickle: {error}. Save the model with `pickle.dump`."
        ) from None
    if isinstance(model, _Stored) and model.stored_as == "FinalModel":
        model = _restored(FinalModel, _from_format_1(model.state))
    if not isinstance(model, FinalModel):
        raise TypeError(
            f"{path} must hold a pickled final model, as `refit` gives, and nothing else."
        )
    return model


class _Stored:
    """What format 1 held for one of our objects or functions."""

    stored_as: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any) -> Self:
        stored = super().__new__(cls)
        stored.arguments = arguments
        return stored

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __reduce__(self) -> tuple[Any, ...]:
        """Inner splits that a fitted part still holds are of no more use, and are saved as None."""
        return type(None), ()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("tidyresample."):
            return type(name, (_Stored,), {"stored_as": name})
        return super().find_class(module, name)


def _restored(kind: Any, state: Mapping[str, Any]) -> Any:
    model = kind.__new__(kind)
    model.__setstate__(state)
    return model


def _from_format_1(old: Mapping[str, Any]) -> dict[str, Any]:
    """The state in format 2. Format 1 did not record the kinds of an estimator's features."""
    models = old["_models"].copy()
    schema: dict[str, Any] = {"library": "pandas", "kinds": {}, "categories": {}, "times": {}}
    winners = {}
    for number, recipe in old["_recipes"].items():
        candidate, form = recipe.arguments
        estimator = candidate.state["estimator"]
        places = np.flatnonzero(old["_winners"] == number)
        if form is None:
            learner = {"kind": "formula", "fields": {"text": estimator}}
            models[places] = _formulas(old["_models"][places], schema)
        else:
            learner = {"kind": "estimator", "fields": {"names": old["_features"], "form": form}}
            schema["kinds"] = dict.fromkeys(old["_features"]) | schema["kinds"]
            for model in models[places]:
                _restore_cvs(model, estimator)
        learner["classes"] = candidate.state["classes"].state
        metrics = [_metric(metric.state) for metric in candidate.state["metrics"]]
        winners[number] = {"learner": pickle.dumps(learner), "metrics": metrics}
    return {
        "format": 2,
        "targets": (old["_target"],),
        "weighted_by": () if old["_weights"] is None else (old["_weights"],),
        "schema": schema,
        "by": old["_by"],
        "keys": list(map(shown_key, old["_keys"])),
        "models": models,
        "won": old["_winners"],
        "winners": winners,
        "verdict": "",
    }


def _formulas(fits: Iterable[_Stored], schema: dict[str, Any]) -> list[LeastSquaresFit]:
    """The fits as today's objects. The kinds and levels of their columns are added to `schema`."""
    encoders: dict[int, dict[str, Any]] = {}  # by id, since many fits share one
    models = []
    for fit in fits:
        encoder, solutions, place = fit.state
        if id(encoder) not in encoders:
            spec = encoder.state["spec"]
            inputs = _schema(encoder.state["columns"], spec)
            encoders[id(encoder)] = {"text": encoder.state["text"], "schema": inputs, "spec": spec}
            _add_columns(schema, inputs)
        state = {"encoder": encoders[id(encoder)], "solutions": solutions.state, "place": place}
        models.append(_restored(LeastSquaresFit, state))
    return models


def _add_columns(schema: dict[str, Any], other: Mapping[str, Any]) -> None:
    schema["kinds"] |= other["kinds"]
    for name, (levels, is_ordered) in other["categories"].items():
        known, _ = schema["categories"].get(name, ((), False))
        schema["categories"][name] = list(dict.fromkeys([*known, *levels])), is_ordered


def _schema(columns: Sequence[Hashable], spec: Any) -> dict[str, Any]:
    """What levels show of a formula's columns. Bare numbers with levels were categories."""
    levels = {factor.expr: list(each.levels) for factor, each in spec.factor_contrasts.items()}
    kinds = {}
    categories = {}
    for name in columns:
        kinds[name] = kind_of_values(levels.get(str(name)) or levels.get(f"C({name})", []))
        if str(name) in levels and kinds[name] != "text":
            categories[name] = levels[str(name)], False
    return {"library": "pandas", "kinds": kinds, "categories": categories, "times": {}}


def _restore_cvs(model: Any, unfitted: Any) -> None:
    """Put the user's own `cv` back wherever a model still holds our inner splits."""
    original = unfitted.get_params()
    inner = (name for name, value in model.get_params().items() if isinstance(value, _Stored))
    model.set_params(**{name: original[name] for name in inner})


def _metric(old: Mapping[str, Any]) -> Metric:
    state = {name: each for name, each in old.items() if name not in ("is_defined", "of_errors")}
    if old["of_errors"] is not None:
        state["function"] = old["of_errors"].stored_as.removeprefix("_")
    return restored_metric(state)
