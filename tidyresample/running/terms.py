"""Reading results as named numbers, so that they can be matched from split to split."""

from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.frames import is_series, wrap
from tidyresample.frames.columns import key_text
from tidyresample.plans.arrays import Array
from tidyresample.running.records import Lists, as_lists, joined_labels, length, read

# Names, estimates and standard errors.
_Named: TypeAlias = tuple[list[Any], list[Any], list[Any]]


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
