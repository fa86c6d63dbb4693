"""Reading whatever a user's function returns as lines of a table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array

Lists: TypeAlias = dict[Hashable, list[Any]]


def read(value: Any, name: str = "value") -> Lists | Source:
    """A frame stays a frame, so that it keeps its dtypes. Anything else becomes lists."""
    if value is None:
        return {}
    if np.isscalar(value):
        return {name: [value]}
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if is_frame(value):
        return wrap(value).labels_as_columns()
    if is_series(value):
        labelled = wrap(value.to_frame("estimate")).labels_as_columns()
        *labels, estimates = as_lists(labelled).values()
        if not labels:
            return {name: estimates}
        terms = (
            labels[0]
            if len(labels) == 1
            else [", ".join(map(str, t)) for t in zip(*labels, strict=True)]
        )
        return {"term": terms, "estimate": estimates}
    if hasattr(value, "params") and hasattr(value, "bse"):  # a fitted statsmodels model
        terms = value.params.index if is_series(value.params) else value.model.data.param_names
        return _from_mapping({"term": terms, "estimate": value.params, "std_error": value.bse})
    if _is_column(value) or _is_cell(value):
        return _from_mapping({name: value})
    raise TypeError(
        f"A {type(value).__name__} cannot go into a tidy frame. Return a number, a dict, a Series, "
        "a frame or a fitted statsmodels model, or keep the objects with `rs.assign` or `rs.map`."
    )


def length(record: Lists | Source) -> int:
    return record.n if isinstance(record, Source) else len(next(iter(record.values()), ()))


def as_lists(record: Lists | Source) -> Lists:
    if not isinstance(record, Source):
        return record
    return {name: record.values(name, np.arange(record.n)) for name in record.columns}


def _from_mapping(value: Mapping[Any, Any]) -> Lists:
    columns = {name: _as_list(name, item) for name, item in value.items() if not _is_cell(item)}
    lengths = {len(column) for column in columns.values()} or {1}
    if len(lengths) > 1:
        found = {name: len(column) for name, column in columns.items()}
        raise ValueError(f"The arrays in a returned dict must have one length, not {found}.")
    (n,) = lengths
    return {name: columns[name] if name in columns else [_cell(value[name])] * n for name in value}


def _as_list(name: Hashable, values: Any) -> list[Any]:
    if not _is_column(values):
        raise TypeError(
            f"{name!r} must be a single value or a 1-D array to go into a tidy frame, not "
            f"{type(values).__name__}. Keep other objects with `rs.assign` or `rs.map`."
        )
    if is_series(values):
        return as_lists(wrap(values.to_frame("values")))["values"]
    return (
        values.tolist()
        if hasattr(values, "tolist") and values.dtype.kind not in "mM"
        else list(values)
    )


def _is_column(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return all(map(_is_cell, value))
    return getattr(value, "ndim", None) == 1 or is_series(value)


def _is_cell(value: Any) -> bool:
    """A number, text, date or missing value."""
    return (
        value is None
        or np.isscalar(value)
        or hasattr(value, "isoformat")
        or hasattr(value, "total_seconds")
        or getattr(value, "ndim", None) == 0
        or type(value).__name__ == "NAType"
    )


def _cell(value: Any) -> Any:
    if type(value).__name__ == "NAType":
        return None
    return value[()] if isinstance(value, np.ndarray) else value


class Terms(NamedTuple):
    """`values` has the shape (estimate or standard error, split, name), with NaN for none."""

    names: list[Any]
    values: Array


def read_terms(values: Sequence[Any], name: str = "value") -> Terms:
    """Match each split's numbers by name."""
    if all(isinstance(value, float) for value in values):
        return Terms([name], np.array([values, [np.nan] * len(values)])[:, :, None])
    places: dict[Any, int] = {}
    lines, columns, estimates, errors = [], [], [], []
    for line, value in enumerate(values):
        names, numbers, std_errors = _terms_of(as_lists(read(value, name)), name)
        lines += [line] * len(names)
        columns += [places.setdefault(term, len(places)) for term in names]
        estimates += numbers
        errors += std_errors
    tables = np.full((2, len(values), len(places)), np.nan)
    try:
        tables[:, lines, columns] = np.array([estimates, errors], dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Each estimate must be a number: {error}. Return numbers only.") from None
    return Terms(list(places), tables)


def _terms_of(record: Lists, name: str) -> tuple[list[Any], list[Any], list[Any]]:
    n = length(record)
    label = next((column for column in ("term", "metric") if column in record), None)
    if "estimate" in record and (label or set(record) <= {"estimate", "std_error"}):
        names = record[label] if label else [name] * n
        estimates, errors = record["estimate"], record.get("std_error", [None] * n)
    elif list(record) == [name] and n > 1:
        names, estimates, errors = [f"{name}[{i}]" for i in range(n)], record[name], [None] * n
    elif n <= 1:
        names = [column for column in record if n]
        estimates, errors = [record[column][0] for column in names], [None] * len(names)
    else:
        raise ValueError(
            f"A result with several lines needs `term` and `estimate` columns, not {list(record)}."
        )
    if len(set(names)) < len(names):
        raise ValueError(f"A result must name each term once, not {names}. Give each its own name.")
    return names, estimates, errors
