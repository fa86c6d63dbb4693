"""Reading whatever a user's function returns: as rows of a table, or as named numbers.

A record is one result as a small table. A term is the name of one number in it, such as a
coefficient. Labels are what a pandas index holds, or the columns that name a table's rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.frames import collected, is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import is_missing, key_text

Lists: TypeAlias = dict[Hashable, list[Any]]  # a small table, as a list for each column


class _Estimates(NamedTuple):
    """One split's named numbers, as lists of one length."""

    names: list[Any]
    estimates: list[Any]
    std_errors: list[Any]


class HasCoefficients(ABC):
    """A model of our own, which is read as its terms and their estimates."""

    @property
    @abstractmethod
    def coefficients(self) -> dict[str, float]: ...


def read(value: Any, name: str = "value") -> Lists | FrameAdapter:
    """A function's result as a small table, where `name` heads values that have no name.

    A frame stays a frame, so that it keeps its dtypes. Anything else becomes lists.
    """
    if value is None:
        return {}
    if np.isscalar(value):
        return {name: [value]}
    if isinstance(value, HasCoefficients):
        coefficients = value.coefficients
        return {"term": list(coefficients), "estimate": list(coefficients.values())}
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if _is_list_of_dicts(value):
        return concatenated([_from_mapping(row) for row in value])
    value = collected(value)
    if is_frame(value):
        return wrap(value).labels_as_columns()
    if is_series(value):
        return _from_series(value, name)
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


def length(record: Lists | FrameAdapter) -> int:
    """How many rows a result has."""
    if isinstance(record, FrameAdapter):
        return record.n
    first_column = next(iter(record.values()), ())
    return len(first_column)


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


def joined_labels(columns: Sequence[list[Any]]) -> list[Any]:
    """One label for each row of these columns, such as "north, 2024"."""
    if len(columns) == 1:
        return columns[0]
    return [", ".join(map(key_text, line)) for line in zip(*columns, strict=True)]


def _from_model(fit: Any) -> Lists:
    """A statsmodels fit's terms, as its `summary()` has them."""
    terms = parameter_names(fit)
    estimates = np.array(fit.params, dtype=float)
    std_errors = np.array(fit.bse, dtype=float)
    if hasattr(fit, "cov_re"):  # a mixed model holds its variances relative to the residual's
        estimates[fit.k_fe :] *= fit.scale  # they follow the `k_fe` fixed effects
        std_errors[fit.k_fe :] *= np.sqrt(fit.scale)
    return _from_mapping({"term": terms, "estimate": estimates, "std_error": std_errors})


def _from_series(series: Any, name: str) -> Lists:
    """`term` and `estimate` if a Series has labels, or else just its values."""
    labels = _as_frame(series).labels()
    values = _as_list(name, series)
    if not labels:
        return {name: values}
    return {"term": joined_labels(list(labels.values())), "estimate": values}


def _from_mapping(mapping: Mapping[Any, Any]) -> Lists:
    """A dict of arrays and single values. A single value is repeated beside the arrays."""
    arrays = {name: _as_list(name, item) for name, item in mapping.items() if not _is_cell(item)}
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The arrays in a returned dict must have one length, not {lengths}.")
    n_rows = max(lengths.values(), default=1)
    columns = {
        name: arrays[name] if name in arrays else [_cell(item)] * n_rows
        for name, item in mapping.items()
    }
    series = [_as_frame(item) for item in mapping.values() if is_series(item)]
    return _shared_labels(series) | columns


def _shared_labels(series: Sequence[FrameAdapter]) -> Lists:
    """The meaningful labels of a dict's Series, which must agree as rows are joined by position."""
    labels = [each.labels() for each in series if each.is_labelled()]
    distinct = {repr(list(each.values())) for each in labels}
    if len(distinct) > 1 or any(each.reorders(series[0]) for each in series):
        raise ValueError(
            "The Series in a returned dict have different labels, or the same in another order. "
            "Return `pd.DataFrame(the_dict)`, which aligns them."
        )
    return labels[0] if labels else {}


def _as_frame(series: Any) -> FrameAdapter:
    return wrap(series.to_frame("values"))


def _as_list(name: Hashable, values: Any) -> list[Any]:
    """The values of a 1-D array, a Series or a list, as a list. An error calls them `name`."""
    if not _is_column(values):
        raise TypeError(
            f"{name!r} must be a single value or a 1-D array to go into a tidy frame, not "
            f"{type(values).__name__}. Keep other objects with `rs.assign` or `rs.map`."
        )
    if is_series(values):
        return as_lists(_as_frame(values))["values"]
    # `tolist` would turn NumPy's finer dates and durations into integers.
    if hasattr(values, "tolist") and values.dtype.kind not in "mM":
        return list(values.tolist())
    return list(values)


def _is_list_of_dicts(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(row, Mapping) for row in value)


def _is_column(value: Any) -> bool:
    """Whether it is a flat sequence of single values."""
    if isinstance(value, list | tuple | range):
        return all(map(_is_cell, value))
    return getattr(value, "ndim", None) == 1 or is_series(value)


def _is_cell(value: Any) -> bool:
    """Whether it is one number, text, date, duration or missing value."""
    return (
        is_missing(value)
        or np.isscalar(value)
        or hasattr(value, "isoformat")
        or hasattr(value, "total_seconds")
        or getattr(value, "ndim", None) == 0
    )


def _cell(value: Any) -> Any:
    """A single value, with None for any missing marker but NaN, and out of any 0-D array."""
    if is_missing(value) and not isinstance(value, float):
        return None
    # An empty tuple as the index takes the scalar out of a 0-D array, and keeps its dtype.
    return value[()] if isinstance(value, np.ndarray) else value


class Terms(NamedTuple):
    """The named numbers of many splits."""

    names: list[Any]
    values: Array  # (estimate or standard error, split, name), with NaN for none
    present: Array  # for each split and name, whether the result has that term


def read_terms(values: Sequence[Any], name: str = "value") -> Terms:
    """Line up each split's result by term. `name` is for numbers that have none."""
    if all(isinstance(value, float | int) for value in values):
        no_std_errors = [np.nan] * len(values)
        tables = np.array([values, no_std_errors])[:, :, None]
        return Terms([name], tables, np.ones(tables.shape[1:], dtype=bool))
    records = [as_lists(read(value, name)) for value in values]
    unnamed_lengths = {length(record) for record in records if list(record) == [name]}
    if len(unnamed_lengths) > 1:
        raise ValueError(
            "The results are lists of different lengths, so their numbers cannot be matched. "
            "Return a dict, which names them."
        )
    return _lined_up([_estimates_in(record, name) for record in records])


def _lined_up(results: Sequence[_Estimates]) -> Terms:
    """Tables with a row for each result, and a column for each term that any of them has."""
    column_of: dict[Any, int] = {}
    # These have an entry for each number.
    rows = []
    columns = []
    estimates = []
    std_errors = []
    for row, result in enumerate(results):
        names = result.names
        if len(set(names)) < len(names):
            raise ValueError(f"A result must name each term once, not {names}. Rename them.")
        rows += [row] * len(names)
        columns += [column_of.setdefault(term, len(column_of)) for term in names]
        estimates += result.estimates
        std_errors += result.std_errors
    tables = np.full((2, len(results), len(column_of)), np.nan)
    try:
        tables[:, rows, columns] = np.array([estimates, std_errors], dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Each estimate must be a number: {error}. Return numbers only.") from None
    present = np.zeros(tables.shape[1:], dtype=bool)
    present[rows, columns] = True
    terms = list(column_of)
    if len(set(map(type, terms))) > 1:  # one column cannot hold them as they are
        terms = [key_text(term) for term in terms]
    return Terms(terms, tables, present)


def has_model_terms(value: Any) -> bool:
    """Whether a result is laid out as coefficients are, with text in `term`.

    A fitted model and its `params` are. A dict of numbers is not, and nor is the result of a
    group-by, whose index is named after its column.
    """
    record = _as_frame(value).labels() if is_series(value) else as_lists(read(value))
    return "term" in record and all(isinstance(term, str) for term in record["term"])


def _estimates_in(record: Lists, name: str) -> _Estimates:
    """One result's numbers, whether it is a bare column, long with `estimate`, or wide."""
    n_rows = length(record)
    headings = list(record)
    no_std_errors = [None] * n_rows
    if not n_rows:
        return _Estimates([], [], [])
    if headings in ([name], ["estimate"]):
        return _Estimates(_numbered(name, n_rows), record[headings[0]], no_std_errors)
    # In a lone row such as {"estimate": 1, "bias": 0}, "estimate" is just another name.
    is_plain_row = n_rows == 1 and not {"term", "metric", "std_error"} & set(record)
    if "estimate" not in record or is_plain_row:
        return _from_wide(record, n_rows)
    labels = _label_columns(record, n_rows)
    names = joined_labels(labels) if labels else _numbered(name, n_rows)
    return _Estimates(names, record["estimate"], record.get("std_error", no_std_errors))


def _from_wide(record: Lists, n_rows: int) -> _Estimates:
    """Read a result whose leading columns label the rows, and whose others are each a term."""

    def holds_labels(column: list[Any]) -> bool:
        return isinstance(column[0], str) or (n_rows > 1 and not isinstance(column[0], float))

    all_but_last = list(record.values())[:-1]
    labels = list(takewhile(holds_labels, all_but_last))
    if n_rows > 1 and not labels:
        raise ValueError(
            f"A result with several lines needs `term` and `estimate`, not {list(record)}."
        )
    terms = list(record)[len(labels) :]
    names: list[Any] = terms
    if labels:
        names = [f"{key_text(label)}: {term}" for term in terms for label in joined_labels(labels)]
    estimates = [cell for term in terms for cell in record[term]]
    return _Estimates(names, estimates, [None] * len(names))


def _label_columns(record: Lists, n_rows: int) -> list[list[Any]]:
    """`term` or `metric` if it tells the rows apart, or else the columns before `estimate`."""
    for heading in ("term", "metric"):
        if len(set(record.get(heading, ()))) == n_rows:
            return [record[heading]]
    headings = list(record)
    return [record[heading] for heading in headings[: headings.index("estimate")]]


def _numbered(name: str, n: int) -> list[Any]:
    """Names for `n` numbers that have none: `value`, or `value[0]`, `value[1]` and so on."""
    return [name] if n == 1 else [f"{name}[{i}]" for i in range(n)]
