"""Finding the columns that a polars selector picks, in a table of any library."""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import narwhals as nw


def require_selector(argument: str, expression: Any) -> None:
    import polars.selectors

    if not polars.selectors.is_selector(expression):
        raise TypeError(
            f"`{argument}` takes names or selectors, and no other expression. Add the column "
            "first, as in `df.with_columns(...)`, and give its name."
        )


def selected(argument: str, selector: Any, dtypes: Mapping[Hashable, Any]) -> list[Hashable]:
    """The names that the selector picks, among columns with these dtypes of narwhals'."""
    import polars.selectors

    schema = nw.Schema({str(name): _in_polars(dtype) for name, dtype in dtypes.items()})
    try:
        chosen = polars.selectors.expand_selector(schema.to_polars(), selector)
    except polars.exceptions.ColumnNotFoundError:
        chosen = ()
    if not chosen:
        raise ValueError(
            f"`{argument}` is a selector of columns that are not there: {selector}. Change it."
        )
    by_text = {str(name): name for name in dtypes}
    return [by_text[text] for text in chosen]


def _in_polars(dtype: Any) -> Any:
    """The nearest dtype that polars has. It has no seconds, fixed offsets or levels but text."""
    if isinstance(dtype, nw.Enum):
        return nw.Enum(dict.fromkeys(map(str, dtype.categories)))
    if isinstance(dtype, nw.Datetime | nw.Duration):
        unit = "ms" if dtype.time_unit == "s" else dtype.time_unit
        if isinstance(dtype, nw.Duration):
            return nw.Duration(unit)
        is_known = dtype.time_zone is None or dtype.time_zone in _named_zones()
        return nw.Datetime(unit, dtype.time_zone if is_known else "UTC")
    if isinstance(dtype, nw.List):
        return nw.List(_in_polars(dtype.inner))
    if isinstance(dtype, nw.Array):
        return nw.Array(_in_polars(dtype.inner), dtype.size)
    if isinstance(dtype, nw.Struct):
        return nw.Struct({field.name: _in_polars(field.dtype) for field in dtype.fields})
    return dtype


@cache
def _named_zones() -> set[str]:
    return available_timezones()
