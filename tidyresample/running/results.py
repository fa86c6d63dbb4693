"""Reading whatever a user's function returns: as rows of a table, or as named numbers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.frames import collected, is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import is_missing, key_text

Lists: TypeAlias = dict[Hashable, list[Any]]
# Names, estimates and standard errors.
_Named: TypeAlias = tuple[list[Any], list[Any], list[Any]]


class HasCoefficients(ABC):
    """A model of our own, which is read as its terms and their estimates."""

    @property
    @abstractmethod
    def coefficients(self) -> dict[str, float]: ...


def read(value: Any, name: str = "value") -> Lists | FrameAdapter:
    """A frame stays a frame, so that it keeps its dtypes. Anything else becomes lists."""
    if value is None:
        return {}
    if np.isscalar(value):
        return {name: [value]}
    if isinstance(value, HasCoefficients):
        found = value.coefficients
        return {"term": list(found), "estimate": list(found.values())}
    if isinstance(value, Mapping) and (terms := list(_terms_of_models(value))):
        return dict(
            zip(("model", "term", "estimate"), map(list, zip(*terms, strict=True)), strict=True)
        )
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if _is_list_of_dicts(value):
        return concatenated([_from_mapping(row) for row in value])
    if is_frame(value := collected(value)):
        return wrap(value).labels_as_columns()
    if is_series(value):
        labels = wrap(value.to_frame("values")).labels()
        if not labels:
            return {name: _as_list(name, value)}
        return {"term": joined_labels(list(labels.values())), "estimate": _as_list(name, value)}
    if is_fitted_model(value):
        return _from_model(value)
    if _is_column(value) or _is_cell(value):
        return _from_mapping({name: value})
    raise TypeError(
        f"A {type(value).__name__} cannot go into a tidy frame. Return a number, a dict, a list "
        "of dicts, a Series, a frame or a fitted statsmodels model, or keep the objects with "
        "`rs.assign` or `rs.map`."
    )


def is_fitted_model(value: Any) -> bool:
    """Whether it has the attributes of a statsmodels fit."""
    return hasattr(value, "params") and hasattr(value, "bse")


def parameter_names(fit: Any) -> list[Any]:
    """statsmodels names the parameters of a fit to arrays only in `model.data`."""
    return list(fit.params.index if is_series(fit.params) else fit.model.data.param_names)


def _terms_of_models(
    models: Mapping[Any, Any], prefix: str = ""
) -> Iterator[tuple[str, str, float]]:
    """Of a dict of models, some of which may be dicts of each segment's."""
    for key, model in models.items():
        if isinstance(model, HasCoefficients | Mapping):
            name = prefix + "/".join(map(key_text, key if isinstance(key, tuple) else [key]))
            if isinstance(model, Mapping):
                yield from _terms_of_models(model, f"{name}: ")
            else:
                yield from ((name, *term) for term in model.coefficients.items())


def _from_model(fit: Any) -> Lists:
    """The terms as the model's `summary()` has them."""
    terms = parameter_names(fit)
    estimates, std_errors = np.array(fit.params, dtype=float), np.array(fit.bse, dtype=float)
    if hasattr(fit, "cov_re"):  # a mixed model holds its variances relative to the residual's
        estimates[fit.k_fe :] *= fit.scale
        std_errors[fit.k_fe :] *= np.sqrt(fit.scale)
    return _from_mapping({"term": terms, "estimate": estimates, "std_error": std_errors})


def length(record: Lists | FrameAdapter) -> int:
    return record.n if isinstance(record, FrameAdapter) else len(next(iter(record.values()), ()))


def as_lists(record: Lists | FrameAdapter) -> Lists:
    if not isinstance(record, FrameAdapter):
        return record
    return {name: record.values(name, np.arange(record.n)) for name in record.columns}


def concatenated(records: Sequence[Lists]) -> Lists:
    """The records' rows end to end. A record that lacks a column has None there."""
    columns: Lists = {name: [] for name in chain.from_iterable(records)}
    for record in records:
        for name, column in columns.items():
            column += record[name] if name in record else [None] * length(record)
    return columns


def _is_list_of_dicts(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(row, Mapping) for row in value)


def _from_mapping(value: Mapping[Any, Any]) -> Lists:
    columns = {name: _as_list(name, item) for name, item in value.items() if not _is_cell(item)}
    lengths = {len(column) for column in columns.values()} or {1}
    if len(lengths) > 1:
        found = {name: len(column) for name, column in columns.items()}
        raise ValueError(f"The arrays in a returned dict must have one length, not {found}.")
    (n,) = lengths
    cells = {name: columns[name] if name in columns else [_cell(value[name])] * n for name in value}
    series = [wrap(each.to_frame("values")) for each in value.values() if is_series(each)]
    return _shared_labels(series) | cells


def _shared_labels(series: Sequence[FrameAdapter]) -> Lists:
    """The meaningful labels of a dict's Series, which are joined by position."""
    labels = [each.labels() for each in series if each.is_labelled()]
    found = {repr(list(each.values())) for each in labels}
    if len(found) > 1 or any(each.reorders(series[0]) for each in series):
        raise ValueError(
            "The Series in a returned dict have different labels, or the same in another order. "
            "Return `pd.DataFrame(the_dict)`, which aligns them."
        )
    return labels[0] if labels else {}


def joined_labels(columns: Sequence[list[Any]]) -> list[Any]:
    if len(columns) == 1:
        return columns[0]
    return [", ".join(map(key_text, line)) for line in zip(*columns, strict=True)]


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
        is_missing(value)
        or np.isscalar(value)
        or hasattr(value, "isoformat")
        or hasattr(value, "total_seconds")
        or getattr(value, "ndim", None) == 0
    )


def _cell(value: Any) -> Any:
    if is_missing(value) and not isinstance(value, float):
        return None
    return value[()] if isinstance(value, np.ndarray) else value


class Terms(NamedTuple):
    """`values` has the shape (estimate or standard error, split, name), with NaN for none."""

    names: list[Any]
    values: Array
    present: Array  # for each split and name, whether the result has that term


def read_terms(values: Sequence[Any], name: str = "value") -> Terms:
    """`name` is for numbers that have none."""
    if all(isinstance(value, float | int) for value in values):
        tables = np.array([values, [np.nan] * len(values)])[:, :, None]
        return Terms([name], tables, np.ones(tables.shape[1:], dtype=bool))
    records = [as_lists(read(value, name)) for value in values]
    if len({length(record) for record in records if list(record) == [name]}) > 1:
        raise ValueError(
            "The results are lists of different lengths, so their numbers cannot be matched. "
            "Return a dict, which names them."
        )
    places: dict[Any, int] = {}
    lines, columns, estimates, errors = [], [], [], []
    for line, record in enumerate(records):
        names, numbers, std_errors = _named(record, name)
        if len(set(names)) < len(names):
            raise ValueError(f"A result must name each term once, not {names}. Rename them.")
        lines += [line] * len(names)
        columns += [places.setdefault(term, len(places)) for term in names]
        estimates += numbers
        errors += std_errors
    tables = np.full((2, len(values), len(places)), np.nan)
    try:
        tables[:, lines, columns] = np.array([estimates, errors], dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Each estimate must be a number: {error}. Return numbers only.") from None
    present = np.zeros(tables.shape[1:], dtype=bool)
    present[lines, columns] = True
    all_alike = len(set(map(type, places))) <= 1
    return Terms([term if all_alike else key_text(term) for term in places], tables, present)


def has_model_terms(value: Any) -> bool:
    """Whether a result is laid out as coefficients are, with text in `term`.

    A fitted model and its `params` are. A dict of numbers is not, and nor is the result of a
    group-by, whose index is named after its column.
    """
    record = wrap(value.to_frame("values")).labels() if is_series(value) else as_lists(read(value))
    return all(isinstance(term, str) for term in record.get("term", [None]))


def _named(record: Lists, name: str) -> _Named:
    n, headings = length(record), list(record)
    if not n:
        return [], [], []
    if headings in ([name], ["estimate"]):
        return _numbered(name, n), record[headings[0]], [None] * n
    if "estimate" not in record or (n == 1 and not {"term", "metric", "std_error"} & set(record)):
        return _from_wide(record, n)
    labels = _labels(record, headings[: headings.index("estimate")], n)
    names = joined_labels(labels) if labels else _numbered(name, n)
    return names, record["estimate"], record.get("std_error", [None] * n)


def _from_wide(record: Lists, n: int) -> _Named:
    """Leading columns label the lines, and each of the rest is a term."""

    def labels_lines(column: list[Any]) -> bool:
        return isinstance(column[0], str) or (n > 1 and not isinstance(column[0], float))

    labels = list(takewhile(labels_lines, list(record.values())[:-1]))
    if n > 1 and not labels:
        raise ValueError(
            f"A result with several lines needs `term` and `estimate`, not {list(record)}."
        )
    headings = list(record)[len(labels) :]
    names: list[Any] = headings
    if labels:
        names = [f"{key_text(line)}: {each}" for each in headings for line in joined_labels(labels)]
    return names, [cell for each in headings for cell in record[each]], [None] * len(names)


def _labels(record: Lists, before: Sequence[Hashable], n: int) -> list[list[Any]]:
    """`term` or `metric` if it tells the lines apart, or else the columns before `estimate`."""
    for heading in ("term", "metric"):
        if len(set(record.get(heading, ()))) == n:
            return [record[heading]]
    return [record[heading] for heading in before]


def _numbered(name: str, n: int) -> list[Any]:
    return [name] if n == 1 else [f"{name}[{i}]" for i in range(n)]
