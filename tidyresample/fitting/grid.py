"""From an estimator and a grid of its parameters to labelled candidates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.core.segments import distinct_texts
from tidyresample.fitting.learners.sklearn_parts import is_estimator
from tidyresample.fitting.log import Label
from tidyresample.fitting.workflows import Workflow, as_workflow
from tidyresample.frames import is_frame, wrap
from tidyresample.running.results import as_lists

_MOST_CANDIDATES = 100_000
_OUR_COLUMNS = {
    *("model", "metric", "estimate", "std_error", "n", "n_failed"),
    *("row", "prediction", "corrected"),
}


class Entry(NamedTuple):
    """A model that is to be fitted."""

    label: Label
    model: Any
    parameters: Mapping[str, Any] = {}  # its value in each of a grid's columns


def entries_of(model: Any, grid: Any) -> list[Entry]:
    """A workflow for each of the grid's settings."""
    settings = _settings(grid)
    flow = as_workflow(model)
    flows = [_configured(flow, setting) for setting in settings]
    columns = {}
    for name in dict.fromkeys(name for setting in settings for name in setting):
        heading = f"{name}_" if name in _OUR_COLUMNS else name
        columns[heading] = _column(name, [setting.get(name) for setting in settings], flows)
    return [
        Entry(label, flows[i], {heading: values[i] for heading, values in columns.items()})
        for i, label in enumerate(_labels(settings))
    ]


def _labels(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Short labels, unless two would be the same, as those of 1 and 1.0 would."""

    def label(setting: Mapping[str, Any], spell: Any) -> str:
        return ", ".join(f"{name}={spell(value)}" for name, value in setting.items()) or "default"

    short = [label(setting, _short_text) for setting in settings]
    counts = Counter(short)
    pairs = zip(short, settings, strict=True)
    return distinct_texts([text if counts[text] == 1 else label(s, _text) for text, s in pairs])


def _settings(grid: Any) -> list[dict[str, Any]]:
    """Each candidate's values, by the sorted names of the parameters."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    if is_frame(grid):
        settings = _rows_of(grid)
    elif isinstance(grid, ParameterGrid | ParameterSampler) or _lists_settings(grid):
        settings = grid
    else:
        settings = _combinations_of(grid)
    if not 0 < len(settings) <= _MOST_CANDIDATES:
        raise ValueError(
            f"`grid` must have from 1 to {_MOST_CANDIDATES:,} combinations, not "
            f"{len(settings):,}. Change the lists of values."
        )
    return [dict(sorted(setting.items())) for setting in settings]


def _rows_of(frame: Any) -> Any:
    columns = as_lists(wrap(frame))
    for name, values in columns.items():
        if _may_be_integers(values):
            raise ValueError(
                f"`grid` column {name!r} holds whole floats and missing values, as pandas makes of "
                "integers and None. Give the settings as a list of dicts."
            )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _combinations_of(grid: Any) -> Any:
    from sklearn.model_selection import ParameterGrid

    try:
        return ParameterGrid(grid)
    except (TypeError, ValueError) as error:
        raise type(error)(
            '`grid` must list the values of each parameter, as {"alpha": [0.1, 1]} does. To '
            "draw them from distributions, pass `ParameterSampler(grid, 20, random_state=1)`. "
            f"{error}"
        ) from None


def _may_be_integers(values: list[Any]) -> bool:
    """Whether a column of whole floats has gaps, and so may have been integers and None."""
    present = [value for value in values if value is not None]
    are_whole = all(isinstance(value, float) and value.is_integer() for value in present)
    return 0 < len(present) < len(values) and are_whole


def _lists_settings(grid: Any) -> bool:
    """Whether it is a list of dicts, some of whose values are not lists of values."""
    if not (isinstance(grid, list | tuple) and all(isinstance(each, Mapping) for each in grid)):
        return False
    values = [value for each in grid for value in each.values()]
    have_same_names = len(grid) > 1 and len({frozenset(each) for each in grid}) == 1
    if have_same_names and values and all(isinstance(value, tuple) for value in values):
        raise ValueError(
            "Each tuple in `grid` could be one value, or several to try. Put the values to try in "
            'a list, as in {"hidden_layer_sizes": [(8, 4), (16, 2)]}.'
        )
    return any(
        isinstance(value, str) or not isinstance(value, Sequence | np.ndarray) for value in values
    )


def _configured(flow: Workflow, setting: Mapping[str, Any]) -> Workflow:
    """A grid sets an estimator's parameters, a function's keywords, and `min_rows` with `by`."""
    model = flow.model
    setting = dict(setting)
    if flow.by is not None and "min_rows" in setting:
        flow = replace(flow, min_rows=checks.integer("min_rows", setting.pop("min_rows")))
    if is_estimator(model):
        return replace(flow, model=_with_parameters(model, setting))
    for name in setting:
        if not (callable(model) and checks.accepts(model, name)):
            raise ValueError(
                f"`grid` names {name!r}, which the model does not take. To compare formulas or "
                "different models, pass a dict of them to `fit_resamples`."
            )
    return replace(flow, model=partial(model, **setting)) if setting else flow


def _with_parameters(estimator: Any, settings: Mapping[str, Any]) -> Any:
    from sklearn.base import clone

    model = clone(estimator)
    # A step is put in place before its own parameters are set.
    for name in sorted(settings, key=lambda name: name.count("__")):
        try:
            model.set_params(**{name: clone(settings[name], safe=False)})
        except ValueError as error:
            known = model.get_params()
            if name in known:
                raise
            longer = [each for each in known if each.endswith(f"__{name}")]
            hint = f"Did you mean {longer[0]!r}?" if longer else checks.suggestion(name, known)
            raise ValueError(
                f"`grid` names {name!r}, which is not a parameter of {type(model).__name__}. {hint}"
            ) from error
    return model


def _text(value: Any) -> str:
    return " ".join(str(getattr(value, "__name__", value)).split())


def _short_text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float | np.floating) else _text(value)


def _column(name: str, values: list[Any], flows: Sequence[Workflow]) -> list[Any]:
    """A parameter's values. Numbers, booleans or text can be passed back. Others become text."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int, float}:
        integers = {value for value in values if type(value) is int}
        has_twins = any(type(value) is float and value in integers for value in values)
        if has_twins or any(_needs_integers(flow.model, name) for flow in flows):
            return values
        return [value if value is None else float(value) for value in values]
    if len(kinds) == 1 and kinds <= {int, float, bool, str}:
        return values
    return [value if value is None else _short_text(value) for value in values]


def _needs_integers(model: Any, name: str) -> bool:
    """Whether scikit-learn declares that a parameter reads 3 as a count, and 0.3 as a share."""
    if not is_estimator(model):
        return False
    path, _, parameter = name.rpartition("__")
    owner = model.get_params().get(path) if path else model
    constraints = getattr(owner, "_parameter_constraints", {}).get(parameter, ())
    return any(getattr(each, "type", each) is Integral for each in constraints)
