"""What the rest of the package needs from a frame.

A *key* is a column, or a level of a pandas index, by which rows are grouped or ordered. *Labels*
are a pandas index. An `argument` is the name of the user's parameter, for an error to show.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import narwhals as nw
import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.frames.columns import Column, Times
from tidyresample.frames.expressions import is_expression
from tidyresample.frames.hash_keys import key_number, missing_key, whole_numbers
from tidyresample.frames.selectors import require_selector, selected

Names: TypeAlias = Hashable | Sequence[Hashable]
T = TypeVar("T")


class Implicit(Enum):
    """Stands for a pandas index that has no name."""

    INDEX = "the frame's index"

    def __repr__(self) -> str:
        return str(self.value)

    __str__ = __repr__


class Categories(NamedTuple):
    levels: list[Any]
    ordered: bool


class FrameAdapter(ABC):
    """A frame of either library. Rows are chosen by position, never by label."""

    library: ClassVar[str]
    lazy = False  # it stands for a query, whose columns are collected when they are asked for
    keys: tuple[Hashable, ...] = ()  # the columns that a lazy table's positions follow
    has_row_order = True  # users can tell which row a position means

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.n: int = frame.shape[0]
        self.width: int = frame.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.frame,)  # without what is cached

    @cached_property
    def columns(self) -> list[Hashable]:
        return list(self.frame.columns)

    @cached_property
    def places(self) -> dict[Hashable, list[int]]:
        """Where each column name stands. pandas lets a name repeat."""
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.columns):
            places.setdefault(name, []).append(place)
        return places

    def names(self, argument: str, value: Any, *, keys: bool = True) -> tuple[Hashable, ...]:
        """The user's `value` as a tuple of checked names, from one name, a list or a selector.

        With `keys`, a name may be an index level's, and must not be that of two columns.
        """
        if value is None:
            return ()
        levels = self.index_levels() if keys else []

        def is_known(name: object) -> bool:
            return _is_hashable(name) and (name in self.places or name in levels)

        # In pandas, a tuple may be one column's name.
        is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes)
        entries = tuple(value) if is_list and not is_known(value) else (value,)
        most = self.width + len(levels)  # any more must be values, and not names
        names = tuple(
            name for entry in entries[: most + 1] for name in self._expanded(argument, entry)
        )
        if isinstance(value, set | frozenset) or not 0 < len(names) <= most:
            raise TypeError(
                f"`{argument}` must be a column name or a list of names, not "
                f"{type(value).__name__} of length {len(entries):,}. "
                "To use values that are not in the frame, add them as a column first."
            )
        for name in names:
            if not is_known(name):
                hint = checks.suggestion(name, [*self.places, *levels])
                raise ValueError(
                    f"`{argument}` names {checks.shown(name)}, which is not a column. {hint}"
                )
            if keys and len(self.places.get(name, ())) > 1:
                raise ValueError(
                    f"`{argument}` names {name!r}, but two columns have that name. Rename one."
                )
        if len(set(names)) < len(names):
            raise ValueError(f"`{argument}` names a column twice: {list(names)!r}. Name each once.")
        return names

    def _expanded(self, argument: str, value: Any) -> Sequence[Any]:
        """The columns that a polars selector picks, or else the value alone."""
        if not is_expression(value):
            return [value]
        require_selector(argument, value)
        return selected(argument, value, self._dtypes())

    def _dtypes(self) -> Mapping[Hashable, Any]:
        """Each column's dtype, as narwhals names it."""
        return dict(nw.from_native(self.snapshot()).collect_schema().items())

    def name(self, argument: str, value: Any) -> Hashable:
        """Check that the user's `argument` names exactly one key."""
        names = self.names(argument, value)
        if len(names) != 1:
            raise TypeError(
                f"`{argument}` must name one column, not {checks.listing(names) or None}."
            )
        return names[0]

    def has_key(self, name: Hashable) -> bool:
        """Whether a column or an index level has this name."""
        return name in self.places or name in self.index_levels()

    def holds_the_same(self, other: "FrameAdapter") -> bool:
        """Whether both have the same rows at the same positions."""
        if other is self:
            return True
        return type(other) is type(self) and bool(self.frame.equals(other.frame))

    def load(self, names: Iterable[Hashable]) -> None:  # noqa: B027
        """Say which columns will be read, so that a lazy table collects them in one query."""

    def when_needed(self, read: Callable[[], T]) -> Callable[[], T]:
        """A function that gives what `read` does. A frame is read now, and a query when asked."""
        return partial(copy, read())

    @property
    def columns_at_hand(self) -> list[Hashable]:
        """The distinct columns that can be read without running a query."""
        return list(self.places)

    def default_row_id(self, caller: str) -> Hashable | None:
        """The column by which saved rows are found again, or None if their positions will do."""
        return None

    def as_split_by(self, inner: "FrameAdapter", by: Sequence[Hashable]) -> "FrameAdapter":
        """The adapter to keep for an analysis set, whose inner splits were made on `inner`.

        The `by` columns of the outer splits are constant in it, and so do not order its rows.
        """
        return self

    def require_row_order(self, caller: str) -> None:  # noqa: B027
        """Refuse a lazy table whose rows cannot be told apart."""

    def require_eager(self, caller: str) -> None:  # noqa: B027
        """Refuse any lazy table."""

    def in_order(self) -> Any:
        """The frame that positions refer to."""
        return self.snapshot()

    def index_levels(self) -> list[Hashable]:
        """The names of a pandas index's levels, which can be read as columns are."""
        return []

    def time_index(self, index: Any, by: Any = None) -> Hashable | None:
        """The name that orders rows in time, or None for row order. Takes the user's arguments."""
        if index is False or index is np.False_:
            return None
        if index is not None:
            return self.name("index", index)
        from_frame_index = self.own_time_index()
        if from_frame_index is None:
            self._require_rows_in_time_order(by)
        return from_frame_index

    def _require_rows_in_time_order(self, by: Any) -> None:
        """Refuse a frame that has dates, if none of its date columns ascends within `by`."""
        series_keys = [self.column(name) for name in self.names("by", by)]
        disordered = []
        for name, column in self.date_columns():
            rises, falls = column.directions(within=series_keys)
            if falls:
                disordered.append(name)
            elif rises:  # a constant date says nothing about the order
                return
        if disordered:
            raise ValueError(
                "`index` must name the column that holds the time, because the rows are not in "
                f"ascending order of {checks.listing(disordered)}, so a model could train on the "
                f"future. Pass `index={disordered[0]!r}`, or `index=False` if row order is meant."
            )

    def own_time_index(self) -> Hashable | None:
        """The name under which to read the frame's own index, if that holds times."""
        return None

    def index_hash(self) -> str | None:
        """A digest of the row labels, or None if the library has none."""
        return None

    def reorders(self, other: "FrameAdapter") -> bool:
        """Whether this frame has the other's row labels, but in another order."""
        return False

    def mislabels(self, rows: object) -> bool:
        """Whether `rows` are index labels, or a mask with other labels, posing as positions."""
        return False

    def floats(self, name: Hashable) -> Array:
        """A numeric or boolean column, with NaN where it is missing."""
        column = self.column(name)
        present = column.present
        floats = np.full(self.n, np.nan)
        if column.kind == "number":
            values = column.values[present]
            # Numbers that 64 bits cannot hold are stored as their places in `ranked`.
            floats[present] = values if column.ranked is None else column.ranked[values]
            return floats
        # Of the other kinds only booleans will do, which the first value shows.
        first = self.values(name, np.arange(self.n)[present][:1])
        if first and not isinstance(first[0], bool | np.bool_):
            raise TypeError(f"Column {name!r} must hold numbers, not {first[0]!r}. Convert it.")
        floats[present] = self.array(name)[present]
        return floats

    def weights(self, name: Hashable) -> Array:
        """A column of weights as floats, which must be finite, not negative and not all 0."""
        self.column(name).require_complete("weights", name)
        weights = self.floats(name)
        wrong = weights[(weights < 0) | np.isinf(weights)]
        if len(wrong):
            raise ValueError(
                f"`weights` column {name!r} must be finite and not negative, but it holds "
                f"{wrong[0]:g}. Drop or correct those rows."
            )
        if not weights.any():
            raise ValueError(f"`weights` column {name!r} is 0 in every row. Give some rows weight.")
        return weights

    def row_order(self, name: Hashable) -> Array | None:
        """The rows in the order of a column that identifies them, or None if they are in it."""
        column = self.column(name)
        column.require_complete("row_id", name)
        if (column.values[1:] > column.values[:-1]).all():
            return None
        order = column.values.argsort()
        ids = column.values[order]
        if repeats := np.count_nonzero(ids[1:] == ids[:-1]):
            raise ValueError(
                f"`row_id` column {name!r} must identify each row, but {repeats:,} of its values "
                "are repeats. Name a column that is unique."
            )
        return order

    def key_numbers(self, name: Hashable, modulus: int) -> Array:
        """The whole number by which each row's value is hashed.

        It is the value's `key_number`, or a 64-bit integer with the same remainder by `modulus`.
        """
        column = self.column(name)
        if column.missing is not None:
            raise ValueError(missing_key(name))
        if column.kind == "number" and column.ranked is None:
            return whole_numbers(name, column.values, modulus)
        if column.kind == "time":
            times = self._moments(name)
            if times is not None and times.dated and times.per_second is not None:
                return times.keys // (times.per_second // 10**6)  # microseconds since 1970
        _, examples, codes = np.unique(column.values, return_index=True, return_inverse=True)
        numbers = [key_number(name, value) % modulus for value in self.values(name, examples)]
        return np.array(numbers, dtype=np.int64)[codes]

    def times(self, name: Hashable, argument: str = "index") -> Times:
        """A complete column of numbers, dates or durations, read as points in time."""
        column = self.column(name)
        column.require_complete(argument, name)
        if column.kind == "number":
            return _numbers_as_times(column, name, argument)
        times = self._moments(name)
        if times is None:
            raise TypeError(
                f"`{argument}` column {name!r} must hold numbers, dates or datetimes, not "
                f"{self.values(name, np.array([0]))[0]!r}. Parse it first: {self._parsing(name)}"
            )
        return times

    # Reading

    @abstractmethod
    def snapshot(self) -> Any:
        """The whole frame, safe from edits in either direction."""

    @abstractmethod
    def take(self, rows: slice | Array, columns: Sequence[Hashable] | None = None) -> Any:
        """A frame of these rows and columns, whose edits cannot reach the data."""

    def slicer(self) -> Callable[[slice], Any]:
        """`take` of a slice, for a caller that will want thousands."""
        return self.take

    @abstractmethod
    def series(self, name: Hashable, rows: slice | Array | None = None) -> Any:
        """A column in its own dtype, with no row labels."""

    @abstractmethod
    def column(self, name: Hashable) -> Column:
        """A column as numbers that compare and sort as its values do."""

    @abstractmethod
    def values(self, name: Hashable, rows: Array) -> list[Any]:
        """Python objects, with None for every kind of missing value."""

    @abstractmethod
    def array(self, name: Hashable) -> Array:
        """The values that an estimator takes as its target."""

    @abstractmethod
    def categories(self, name: Hashable) -> Categories | None:
        """The levels of a categorical column, and None for any other."""

    @abstractmethod
    def is_matrix(self, columns: Sequence[Hashable]) -> bool:
        """Whether `to_numpy` gives these columns as plain numbers."""

    @abstractmethod
    def plain(self, name: Hashable, rows: slice | Array) -> Any:
        """Some rows of a column for a formula, as an array that may share the frame's memory.

        It is NumPy's, with text as objects. Categories, times with a zone, and booleans or
        integers that keep their type across gaps, are in an array of pandas'.
        """

    @abstractmethod
    def date_columns(self) -> Iterator[tuple[Hashable, Column]]:
        """Each column that holds dates, or text that spells them, with its name."""

    @abstractmethod
    def _moments(self, name: Hashable) -> Times | None:
        """A column of dates, datetimes or durations. None if it holds something else."""

    @abstractmethod
    def _parsing(self, name: Hashable) -> str:
        """Code that would turn a column of text into times, for an error to show."""

    # Making frames of the same library

    @staticmethod
    @abstractmethod
    def build(columns: Mapping[Hashable, Any]) -> Any:
        """A frame of Series without labels, arrays and lists. An object array stays objects."""

    @abstractmethod
    def new_series(self, values: Any, rows: Array) -> Any:
        """Some rows of the column that `build` would make of `values`."""

    @abstractmethod
    def categorical(self, codes: Array, categories: Categories) -> Any:
        """A Series of the levels at these places, with -1 for a missing value."""

    @abstractmethod
    def later(self, times: Any, amounts: Array) -> Any:
        """A Series of times plus numbers or timedeltas, in its own dtype if that can hold them."""

    @abstractmethod
    def as_series(self, name: str, values: Array) -> Any:
        """One value a row, ready to be added to the frame. Masked values are missing."""

    @abstractmethod
    def with_column(self, frame: Any, name: Hashable, values: Any) -> Any:
        """The frame with a column added or replaced, by position. It may be changed in place."""

    @abstractmethod
    def renumbered(self, frame: Any) -> Any:
        """The frame with its rows labelled from 0. It may be changed in place."""

    @abstractmethod
    def beside(self, left: Any, right: Any) -> Any:
        """Two frames side by side, matched by position. `left` must have no labels."""

    @abstractmethod
    def stacked(self, frames: Sequence[Any]) -> Any:
        """The frames one under another. A column that some lack is missing there."""

    def labelled(self, frame: Any, rows: Array) -> Any:
        """Another frame, with the labels that these rows have."""
        return frame

    def labels(self) -> dict[Hashable, list[Any]]:
        """Each level of a pandas index, under a name that no column has."""
        return {}

    def is_labelled(self) -> bool:
        """Whether the labels say more than which rows these were."""
        return False

    def labels_as_columns(self) -> "FrameAdapter":
        """A result frame with any meaningful labels moved into columns."""
        if not self.is_labelled():
            return self
        return type(self)(self.beside(self.build(self.labels()), self.frame))


def _numbers_as_times(column: Column, name: Hashable, argument: str) -> Times:
    """A column of finite numbers as times. It has `ranked` if 64 bits cannot hold them exactly."""
    amounts = column.values if column.ranked is None else column.ranked.astype(float)
    if not np.isfinite(amounts).all():
        raise ValueError(f"`{argument}` column {name!r} has infinite values. Drop those rows.")
    if column.ranked is not None:
        return Times(_distances(name, column.ranked)[column.values])
    fits_signed = amounts.dtype == np.uint64 and amounts.max() < 2**63
    return Times(amounts.view(np.int64) if fits_signed else amounts)


def _distances(name: Hashable, ascending: Array) -> Array:
    """Each number less the first. Windows need only these, and they have fewer digits."""
    first = Fraction(ascending[0])
    distances = np.array([float(Fraction(value) - first) for value in ascending])
    if not np.diff(distances).all():
        raise ValueError(f"`index` column {name!r} has more digits than a float holds. Round it.")
    return distances


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
